"""Workers in the jobs of SLURM, PBS, SGE or LSF, which come and go with the work.

Dask's own adaptive scaling never replaces a job that ends before its workers connect, and cannot say why
none arrives, so the jobs are tended here.
"""

import itertools
import math
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from distributed import Client, Security

from learndyn.cluster.address import scheduler_host
from learndyn.cluster.cluster_file import ClusterFile
from learndyn.cluster.job_commands import COMMANDS, JobId, Refused
from learndyn.cluster.job_script import job_script, share_key
from learndyn.cluster.workers import Workers, start_scheduler
from learndyn.exceptions import RunError

GRACE = 10.0  # seconds for which a job may be without workers (one is restarting) or without work
MOST_FALSE_STARTS = 3  # jobs in a row that end without a worker, or submissions in a row that are refused
SUBMISSIONS_AT_ONCE = 10


@dataclass
class _Job:
    id: JobId
    log: Path
    last_seen: float | None = None
    last_busy: float = 0.0
    state: str = "no reason is known"


class JobWorkers(Workers):
    """As many jobs as the unfinished tasks can fill, up to `max_jobs`."""

    def __init__(self, file: ClusterFile, most_workers: int | None, scratch: Path, say: Callable[[str], None]) -> None:
        self.file, self.say, self.commands = file, say, COMMANDS[file.system]
        self.most_jobs = min(file.max_jobs, math.ceil((most_workers or 10**9) / file.cores))
        self.size, self.memory, self.longest_wait = self.most_jobs * file.cores, file.memory / file.cores, file.wait
        self._jobs: dict[str, _Job] = {}
        self._uncancelled: list[JobId] = []
        self._numbers = itertools.count()
        self._false_starts = 0
        self._next_poll = self._next_submission = self._last_note = 0.0
        self._began = time.monotonic()

        security = Security.temporary()
        try:
            cluster = start_scheduler(scheduler_host(file, say), security)
        except Exception as error:
            raise RunError(
                f"cannot listen on {file.interface or file.host or 'its host name'} ({error.__cause__ or error}). "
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
        script, log = self.logs / f"{name}.sh", self.logs / f"{name}.log"
        script.write_text(job_script(self.file, self.client.cluster.scheduler_address, name, self._key_flags, log))
        try:
            self._jobs[name] = _Job(self.commands.submit(script), log)
        except Refused as answer:
            self._false_start(f"{answer}. Mend the cluster file.")

    def _cancel(self, names: list[str]) -> None:
        """No job is forgotten before the system has taken its cancellation."""
        self._uncancelled += self.commands.cancel([self._jobs.pop(name).id for name in names])

    def _poll(self, now: float) -> None:
        """Ask after the jobs that have sent no worker yet; ever more rarely, to spare the controller."""
        waiting = {name: job for name, job in self._jobs.items() if job.last_seen is None}
        if not (waiting or self._uncancelled) or now < self._next_poll:
            return
        self._next_poll = now + min(60, 2 + (now - self._began) / 10)
        self._uncancelled = self.commands.cancel(self._uncancelled)
        states = self.commands.states(job.id for job in waiting.values())
        for name, job in waiting.items() if states is not None else ():
            job.state = (states or {}).get(job.id, "")
            if not job.state:
                self._cancel([name])  # it may be held in an error state, or hidden from the listing
                ending = job.log.read_text(errors="replace").strip().splitlines()[-1:] if job.log.exists() else None
                self._false_start(
                    f"the jobs ended before their workers connected. {job.log} ends with: {''.join(ending)}"
                    if ending is not None
                    else f"the jobs ended without a log. Were they cancelled, or can the nodes not see {self.logs}?"
                )
        if self._jobs and now - max(self._last_seen, self._last_note) > max(20, (now - self._began) / 2):
            self._last_note = now
            self.say(f"waiting for workers: {self._why_none()}")

    def _provide(self, tasks: int) -> None:
        now = time.monotonic()
        for worker in list(self.client.cluster.scheduler.workers.values()):
            if job := self._jobs.get(str(worker.name).partition("-")[0]):
                if job.last_seen is None:
                    self._false_starts = 0
                job.last_busy = now if worker.processing or job.last_seen is None else job.last_busy
                job.last_seen = now
        self._cancel([name for name, job in self._jobs.items() if job.last_seen and now - job.last_seen > GRACE])
        self._poll(now)
        wanted = min(self.most_jobs, math.ceil(tasks / self.file.cores))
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
        left = self.commands.cancel([*self._uncancelled, *(job.id for job in self._jobs.values())])
        self._jobs, self._uncancelled = {}, []
        if left:
            self.say(f"note: some jobs could not be cancelled. Run: {self.commands.cancel_line(left)}")
        shutil.rmtree(self._keys, ignore_errors=True)
