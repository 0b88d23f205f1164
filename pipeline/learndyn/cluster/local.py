"""Workers on this machine, which may be a node granted by SLURM. They end when this process does."""

import os
from multiprocessing import resource_tracker

from distributed import Client, Security
from distributed.core import Status

from learndyn.cluster import allocation
from learndyn.cluster.workers import Workers, start_scheduler

IDLE_WORKER_BYTES = 400e6


def _start_quiet_tracker() -> None:
    """After a kill, Python's helper process frees the workers' semaphores. It need not warn of that."""
    before = os.environ.get("PYTHONWARNINGS")
    os.environ["PYTHONWARNINGS"] = "ignore"
    resource_tracker.ensure_running()
    os.environ.pop("PYTHONWARNINGS")
    if before is not None:
        os.environ["PYTHONWARNINGS"] = before


class LocalWorkers(Workers):
    """One process per core, started as the work needs them."""

    def __init__(self, size: int | None) -> None:
        _start_quiet_tracker()
        self.size, self.memory = size or allocation.cores(), allocation.memory()
        self._started = 0
        super().__init__(Client(start_scheduler("127.0.0.1", Security.temporary()), set_as_default=False))

    def make_room(self, memory: float) -> None:
        self.size = max(1, min(self.size, int(self.memory // (memory + IDLE_WORKER_BYTES))))

    def _provide(self, tasks: int) -> None:
        wanted = min(self.size, max(self._started, tasks))
        cluster = self.client.cluster
        # A nanny restarts a worker that dies, but closes if that fails, or if the worker loses the scheduler.
        closed = [name for name, nanny in list(cluster.workers.items()) if nanny.status == Status.closed]
        for name in closed:
            cluster.workers.pop(name, None)
        if closed or wanted != self._started:
            self._started = wanted
            cluster.scale(wanted)

    def _why_none(self) -> str:
        return "the local worker processes do not start. Check the free memory and the limit on processes."
