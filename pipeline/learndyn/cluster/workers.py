"""What the sweep needs of a Dask cluster, whatever its kind."""

import logging
import math
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster, Security

import learndyn
from learndyn.cluster.shared_folder import longest_lag
from learndyn.cluster.tls import isolate_failures
from learndyn.exceptions import RunError

LOOPBACK_PORT = "127.0.0.1:0"

# For clusters that we start. Their status pages have no login, so they stay on loopback and serve nothing.
# A worker holds no data that it could spill, so pausing it when short of memory would only hang the run.
DASK_SETTINGS: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.admin.large-graph-warning-threshold": "1GB",
    # The scheduler and every local worker's nanny live in the run's process, and each would wake it 50 times a second.
    "distributed.admin.tick.interval": "10s",
    "distributed.admin.tick.cycle": "60s",
    "distributed.admin.tick.limit": "60s",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.client.scheduler-info-interval": "60s",
    "distributed.scheduler.active-memory-manager.start": False,
    # A local worker that took longer than this to restart would be closed for good.
    "distributed.deploy.lost-worker-timeout": "1000 days",
}


def start_scheduler(host: str, security: Security) -> LocalCluster:
    """A cluster without workers, open only to holders of the key: whoever reaches a scheduler can run code.

    The host is always explicit, or Dask would probe a public address to learn its own.
    """
    dask.config.set(DASK_SETTINGS)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # silence_logs ends before the last connection does
    return LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        memory_limit=0,
        host=host,
        protocol="tls://",
        security=security,
        dashboard_address=LOOPBACK_PORT,
        worker_dashboard_address=LOOPBACK_PORT,
        scheduler_kwargs={"dashboard": False},
        scheduler_sync_interval=60,
        silence_logs=logging.CRITICAL,
    )


class Workers:
    """A client and its workers. Stages that run at the same time share them."""

    size: int  # workers at most
    memory: float = math.inf  # bytes that one task can have
    longest_wait: float = 120.0  # seconds with work but no worker before the run gives up
    lacks_workers = True

    def __init__(self, client: Client) -> None:
        isolate_failures()
        self.client = client
        self._lock = threading.RLock()
        self._demand: dict[str, int] = {}
        self._last_seen = time.monotonic()
        self._closed = False

    def names(self) -> list[str]:
        """The names of the workers that are connected."""
        return [str(w.name) for w in list(self.client.cluster.scheduler.workers.values())]

    def verify(self, file: Path) -> None:
        """Check that the workers now connected have this version and can see a file."""
        path, lag = os.fspath(file), longest_lag()

        async def probe() -> tuple[str, bool]:  # local, so that it travels by value to a worker without learndyn
            import asyncio
            import os
            import time

            try:
                from learndyn import __version__ as version
            except ImportError:
                version = "none"
            deadline = time.monotonic() + lag
            while not os.access(path, os.W_OK) and time.monotonic() < deadline:
                await asyncio.sleep(0.5)
            return version, os.access(path, os.W_OK)

        for worker, (version, sees) in self.client.run(probe, on_error="ignore").items():
            if version != learndyn.__version__:
                raise RunError(
                    f"worker {worker} has learndyn version {version}, and this run has {learndyn.__version__}. "
                    "Start the workers from the same environment."
                )
            if not sees:
                raise RunError(
                    f"worker {worker} cannot write in {file.parent}. Choose an output folder that all nodes share."
                )

    def make_room(self, memory: float) -> None:
        """Prepare for tasks that need so many bytes each."""

    def tend(self, stage: str, tasks: int) -> None:
        """Called about twice a second by each stage, with the number of its unfinished tasks."""
        with self._lock:
            if self._closed:
                raise RunError("the run was stopped.")
            if (names := self.names()) or not self._demand:
                self._last_seen = time.monotonic()
            self._demand[stage], self.lacks_workers = tasks, not names
            self._provide(sum(self._demand.values()))
            if time.monotonic() - self._last_seen > self.longest_wait:
                raise RunError(f"no worker arrived in {self.longest_wait:.0f} s: {self._why_none()}")

    def forget(self, stage: str) -> None:
        with self._lock:
            self._demand.pop(stage, None)

    def _provide(self, tasks: int) -> None:
        """Bring the number of workers into line with the work."""

    def _why_none(self) -> str:
        raise NotImplementedError

    def _release(self) -> None:
        """End whatever would outlive this process."""

    def abort(self) -> None:
        """Prepare, quickly, for this process to exit."""
        with self._lock:
            self._closed = True
            self._release()

    def close(self) -> None:
        self.abort()
        cluster = self.client.cluster
        with suppress(Exception):  # the results are safe, and the process is about to end
            self.client.close()
            if cluster:
                cluster.close()
