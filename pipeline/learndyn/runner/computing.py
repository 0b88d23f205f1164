"""The work of the stages simulate and solve: compute what the cache lacks, in this process or on workers."""

from __future__ import annotations

import abc
import math
import threading
from collections import Counter
from typing import TYPE_CHECKING, Protocol

from learndyn.runner.job import Job
from learndyn.runner.progress import Activity, Display
from learndyn.runner.report import Report
from learndyn.storage.files import write_atomically, write_json

if TYPE_CHECKING:
    from learndyn.execution.outcome import Outcome

GROUPS_OF = {"simulate": ("simulation",), "solve": ("theory", "phase", "search")}

SMALL_SECONDS = 5.0  # about what it takes to start local workers
OVERRUN = 4  # a small sweep that takes this many times that limit goes on with workers
MOST_SMALL_POINTS = 10_000  # more are not worth a forecast of their own


def _points(report: Report) -> int:
    return sum(int(mask.sum()) for *_, mask in report.missing)


class Observer(Protocol):
    """Hears how the computing goes."""

    def expect(self, seconds: float) -> None:
        """Tasks with this forecast in all are about to start."""

    def note(self, outcome: Outcome) -> None:
        """A task has ended."""


class Host(abc.ABC):
    """What the stages need of the process in which they run: the command's own, or that of a Python caller.

    A sweep whose missing points are forecast to take at most `seconds_here` is computed without workers.
    """

    def __init__(self, display: Display, seconds_here: float = 0.0) -> None:
        self.display, self.seconds_here = display, seconds_here
        self.verbose = True
        # Stages may be threads. Only waiting for workers gains from that, and neither imports nor Matplotlib are safe.
        self.exclusive = threading.RLock()
        self._is_small: dict[Job, bool] = {}

    def claim(self, job: Job) -> None:
        """Check a sweep and lock it."""
        with self.display.doing(f"{job.name}: check"):
            job.check()
        with self.display.doing(f"{job.name}: waiting for the lock"):
            job.lock()
            job.check()  # the run that held the lock may have just written the store

    def computes_here(self, job: Job) -> bool:
        """Decided once, for all the stages of a sweep."""
        if self.seconds_here in (0, math.inf):
            return bool(self.seconds_here)
        if job not in self._is_small:
            self._is_small[job] = self._has_little_to_do(job)
        return self._is_small[job]

    def _has_little_to_do(self, job: Job) -> bool:
        report = Report.of(job)
        return (
            not job.crash_marker.exists()
            and _points(report) <= MOST_SMALL_POINTS
            and sum(task.seconds for task in report.tasks()) <= self.seconds_here
        )

    def is_brief(self, job: Job) -> bool:
        """Whether all the stages of a sweep are forecast to take only seconds."""
        points = sum(len(engine_plan.keys) for engine_plan in job.plan.engine_plans())
        return self.seconds_here > 0 and points <= MOST_SMALL_POINTS and self._has_little_to_do(job)

    @abc.abstractmethod
    def dispatch(self, report: Report, observer: Observer) -> None:
        """Have workers compute the report's missing points."""


class _Record:
    """What some stages have computed, as the later ones and `learndyn status` read it."""

    def __init__(self, job: Job, stages: tuple[str, ...]) -> None:
        self.paths = [job.record(stage) for stage in stages]
        self.activity = Activity("")
        self.computed: Counter[str] = Counter()
        self.continued = 0
        self.failures: dict[str, str] = {}
        self.written: list[str] = []

    def expect(self, seconds: float) -> None:
        self.activity.cost = self.activity.spent + seconds

    def note(self, outcome: Outcome) -> None:
        repeated = len(outcome.failures.keys() & self.failures.keys())  # here, and then again on a worker
        self.activity.advance(outcome.points - repeated, outcome.seconds)
        self.computed[outcome.group] += outcome.points - len(outcome.failures)
        self.continued += outcome.continued
        self.written += [outcome.file] * bool(outcome.file)
        if outcome.failures:
            self.failures |= outcome.failures
            self.write()

    def write(self, **facts: object) -> None:
        for path in self.paths:
            write_json(path, {"failures": self.failures, **facts})


def _compute_here(report: Report, host: Host, record: _Record) -> bool:
    """False if it took so much longer than forecast that workers should do the rest."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    from learndyn.execution.in_process import compute_into_cache

    job, tasks = report.job, report.tasks()
    record.expect(sum(task.seconds for task in tasks))
    write_atomically(job.crash_marker, b"")
    try:
        # Where the forecast chooses the place, the last digits must not depend on it: a worker has one thread.
        with threadpool_limits(1 if host.seconds_here < math.inf else None):
            return compute_into_cache(tasks, job.cache, job.running, record.note, OVERRUN * host.seconds_here)
    finally:
        job.crash_marker.unlink(missing_ok=True)


def compute(job: Job, host: Host, *stages: str) -> None:
    """Do the work of `simulate` or of `solve`, or of both as one."""
    groups = [group for stage in stages for group in GROUPS_OF[stage]]
    with host.exclusive:
        report = Report.of(job, *groups)
        is_here = not report.is_complete and host.computes_here(job)
    record = _Record(job, stages)
    if points := _points(report):
        lacking = {group_plan.group for group_plan, _, mask in report.missing if mask.any()}
        title = " and ".join(stage for stage in stages if lacking.intersection(GROUPS_OF[stage]))
        with host.display.track(f"{job.name}: {title}" if job.name else title, points) as record.activity:
            is_done = False
            if is_here:
                with host.exclusive:
                    is_done = _compute_here(report, host, record)
                    report = report if is_done else Report.of(job, *groups)
            if not is_done:
                host.dispatch(report, record)
        report.tidy_states()
    continued = {"simulation": record.continued} if "simulate" in stages else {}
    record.write(computed=record.computed, continued=continued, written=record.written)
