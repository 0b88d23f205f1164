"""Workers in the jobs of SLURM, PBS, SGE or LSF, which come and go with the work.

Dask's own adaptive scaling never replaces a job that ends before its workers connect, and cannot say why
none arrives, so the jobs are tended here.
"""

import itertools
import math
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Client, Security
from distributed.utils import get_ip_interface

from learndyn.cluster.cluster_file import ClusterFile
from learndyn.cluster.job_script import make_job, share_key
from learndyn.cluster.workers import Workers, start_scheduler
from learndyn.model.exceptions import RunError

GRACE = 10.0  # seconds for which a job may be without workers (one is restarting) or without work
MOST_FALSE_STARTS = 3  # jobs in a row that end without a worker, or submissions in a row that are refused
SUBMISSIONS_AT_ONCE = 10


@dataclass
class _Job:
    handle: Any
    log: Path
    last_seen: float | None = None
    last_busy: float = 0.0
    state: str = "no reason is known"


def _slurm_states(ids: list[str]) -> dict[str, str] | None:
    """State and reason of the jobs that SLURM still holds. None if it does not answer."""
    try:
        listing = subprocess.run(
            ["squeue", "--noheader", "--format=%i %T (%r)", f"--jobs={','.join(ids)}"],
            capture_output=True, text=True, timeout=30, check=False,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired):
        return None
    if listing.returncode and "Invalid job id" not in listing.stderr:
        return None
    return {line.split()[0]: line.partition(" ")[2] for line in listing.stdout.splitlines() if line.strip()}


class JobWorkers(Workers):
    """As many jobs as the unfinished batches can fill, up to `max_jobs`."""

    def __init__(self, file: ClusterFile, most_workers: int | None, scratch: Path, say: Callable[[str], None]) -> None:
        self.file, self.say = file, say
        self.most_jobs = min(file.max_jobs, math.ceil((most_workers or 10**9) / file.cores))
        self.size, self.memory, self.patience = self.most_jobs * file.cores, file.memory / file.cores, file.wait
        self._jobs: dict[str, _Job] = {}
        self._numbers = itertools.count()
        self._false_starts = 0
        self._next_poll = self._next_submission = self._last_note = 0.0
        self._began = time.monotonic()

        security = Security.temporary()
        try:
            cluster = start_scheduler(get_ip_interface(file.interface) if file.interface else file.host, security)
        except Exception as error:
            raise RunError(
                f"cannot listen on {file.interface or file.host} ({error.__cause__ or error}). "
                "Set 'host' or 'interface' in the cluster file to where the nodes can reach this machine."
            ) from None
        super().__init__(Client(cluster, set_as_default=False))
        self.logs = scratch / "jobs"
        shutil.rmtree(self.logs, ignore_errors=True)  # of an earlier run, with its key if it was killed
        self.logs.mkdir(parents=True)
        self._keys = Path(tempfile.mkdtemp(prefix="key-", dir=self.logs))
        self._key_flags = share_key(security, self._keys)

    def _false_start(self, message: str) -> None:
        """Once workers have run, a busy controller or a limit on jobs must not end the run."""
        self._false_starts += 1
        self._next_submission = time.monotonic() + min(60, 2**self._false_starts / 2)
        if self._false_starts >= MOST_FALSE_STARTS and not self._jobs:
            raise RunError(f"no worker arrived: {message}")

    def _submit(self) -> None:
        name = f"job{next(self._numbers)}"
        log = self.logs / f"{name}.log"
        handle = make_job(self.file, self.client.cluster.scheduler_address, name, self._key_flags, log)
        try:
            self.client.sync(handle.start)
        except FileNotFoundError:
            raise RunError(
                f"no worker arrived: there is no '{handle.submit_command}' here. Run on a node that can submit jobs."
            ) from None
        except (RuntimeError, ValueError) as error:
            answer = " ".join(str(error).rpartition("stderr:")[2].split())
            self._false_start(f"{handle.submit_command} refused the job ({answer}). Mend the cluster file.")
        else:
            self._jobs[name] = _Job(handle, log)

    def _cancel(self, names: list[str]) -> None:
        if handles := [self._jobs.pop(name).handle for name in names]:
            command = [*shlex.split(handles[0].cancel_command), *(handle.job_id for handle in handles)]
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(command, capture_output=True, timeout=30, check=False)

    def _poll(self, now: float) -> None:
        """Ask after the jobs that have sent no worker yet; ever more rarely, to spare the controller."""
        waiting = {name: job for name, job in self._jobs.items() if job.last_seen is None}
        if not waiting or now < self._next_poll:
            return
        self._next_poll = now + min(60, 2 + (now - self._began) / 10)
        states = _slurm_states([j.handle.job_id for j in waiting.values()]) if self.file.system == "slurm" else None
        for name, job in waiting.items() if states is not None else ():
            job.state = (states or {}).get(job.handle.job_id, "")
            if not job.state:
                del self._jobs[name]
                ending = job.log.read_text(errors="replace").strip().splitlines()[-1:] if job.log.exists() else None
                self._false_start(
                    f"the jobs ended before their workers connected. {job.log} ends with: {''.join(ending)}"
                    if ending is not None
                    else f"the jobs ended without a log. Were they cancelled, or can the nodes not see {self.logs}?"
                )
        if self._jobs and now - max(self._last_seen, self._last_note) > max(20, (now - self._began) / 2):
            self._last_note = now
            self.say(f"waiting for workers: {self._why_none()}")

    def _provide(self, batches: int, names: list[str]) -> None:
        now = time.monotonic()
        for worker in list(self.client.cluster.scheduler.workers.values()):
            if job := self._jobs.get(str(worker.name).partition("-")[0]):
                if job.last_seen is None:
                    self._false_starts = 0
                job.last_busy = now if worker.processing or job.last_seen is None else job.last_busy
                job.last_seen = now
        self._cancel([name for name, job in self._jobs.items() if job.last_seen and now - job.last_seen > GRACE])
        self._poll(now)
        wanted = min(self.most_jobs, math.ceil(batches / self.file.cores))
        spare = [name for name, job in self._jobs.items() if job.last_seen is None or now - job.last_busy > GRACE]
        self._cancel(spare[::-1][: max(0, len(self._jobs) - wanted)])
        for _ in range(min(SUBMISSIONS_AT_ONCE, wanted - len(self._jobs))):
            if time.monotonic() >= self._next_submission:
                self._submit()

    def _why_none(self) -> str:
        states = sorted({job.state for job in self._jobs.values()})
        return (
            f"{len(self._jobs)} jobs are submitted: {', '.join(states)}. If they stay pending, ask for less; "
            f"if they run, check 'host' or 'interface' and the logs in {self.logs}."
        )

    def _release(self) -> None:
        self._cancel(list(self._jobs))
        shutil.rmtree(self._keys, ignore_errors=True)
