"""A Dask cluster that someone else started, and that we leave running."""

from distributed import Client

from learndyn.cluster.workers import Workers
from learndyn.exceptions import RunError


class RunningWorkers(Workers):
    """TLS keys and the time allowed for connecting come from Dask's own configuration."""

    def __init__(self, address: str) -> None:
        self.address = address
        try:
            client = Client(address, set_as_default=False)
        except Exception as error:
            raise RunError(
                f"cannot join the scheduler at {address} ({error}). Check the address, that it is running, "
                "and for tls:// that Dask's configuration names the keys."
            ) from None
        super().__init__(client)
        self.size = max(1, sum(client.nthreads().values()))

    def names(self) -> list[str]:
        try:
            threads = self.client.nthreads()
        except Exception:
            raise RunError(
                f"lost the scheduler at {self.address}. Start it and run again; finished points are kept."
            ) from None
        self.size = max(1, sum(threads.values()))
        return list(threads)

    def _why_none(self) -> str:
        return f"the scheduler at {self.address} has none. Start some with: dask worker {self.address}"
