"""Send tasks to workers and see them through, whatever happens to the workers."""

import queue
import shutil
import time
import uuid
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from distributed import Future, KilledWorker

from learndyn.cluster.shared_folder import longest_lag
from learndyn.cluster.workers import Workers
from learndyn.exceptions import RunError
from learndyn.execution.outcome import Listener, Outcome
from learndyn.execution.worker import TaskResult, TaskSpec, checkpoint_interval, run_task
from learndyn.planning.keys import row_ids
from learndyn.planning.tasks import Task, too_large
from learndyn.storage.cache import Cache
from learndyn.storage.copies import pickled
from learndyn.storage.files import write_atomically

# A task that loses its worker is sent again as it is, then in pieces; a single point has this many tries.
MOST_TRIES = 3
PIECES = 16
LONGEST_TURN = 30.0  # seconds of another stage's work that may go ahead of one task
KILLER = (
    f"its worker died {MOST_TRIES} times while computing it: it crashes the process, runs out of memory, "
    "keeps the worker from answering for minutes, or reaches no checkpoint within the wall time"
)


@dataclass(frozen=True)
class _Attempt:
    spec: TaskSpec
    deaths: int
    checkpoint: float  # when the task had last saved one, as the attempt began


def _last_checkpoint(spec: TaskSpec) -> float:
    if not spec.cache_folder.checkpoints.exists():
        return 0.0
    paths = map(spec.cache_folder.checkpoint, row_ids(spec.task.keys))
    return max((path.stat().st_mtime for path in paths if path.exists()), default=0.0)


class _Dispatch:
    def __init__(self, workers: Workers, cache: Cache, markers: Path, listener: Listener, copies: Path) -> None:
        self.workers, self.cache, self.markers, self.listener = workers, cache, markers, listener
        self.copies = copies
        self.waiting: deque[tuple[Task, int]] = deque()
        self.attempts: dict[Future, _Attempt] = {}
        self.ended: queue.Queue[Future] = queue.Queue()
        self.turn = 0.0

    def submit(self, tasks: list[Task], deaths: int) -> None:
        self.waiting.extendleft((task, deaths) for task in reversed(tasks))

    def feed(self) -> None:
        """Keep the scheduler a few tasks ahead of the workers. Those that wait here take little memory."""
        while self.waiting and len(self.attempts) < 2 * self.workers.size + 8:
            task, deaths = self.waiting.popleft()
            cache_folder = self.cache.cache_folder(task.engine, task.request)
            spec = TaskSpec(task, cache_folder, self.markers / uuid.uuid4().hex, checkpoint_interval(), longest_lag())
            attempt = _Attempt(spec, deaths, _last_checkpoint(spec))
            # Stages take turns by the work that they have sent, so cheap tasks overtake another stage's long ones.
            self.turn += min(task.seconds, LONGEST_TURN)
            key = f"task-{spec.marker.name}"
            future = self.workers.client.submit(run_task, pickled(spec, self.copies), key=key, priority=-self.turn)
            self.attempts[future] = attempt
            future.add_done_callback(self.ended.put)

    def retry(self, attempt: _Attempt) -> None:
        """Blame a task only if it was running, and made no headway."""
        spec, task = attempt.spec, attempt.spec.task
        to_blame = spec.marker.exists() and _last_checkpoint(spec) <= attempt.checkpoint
        deaths = attempt.deaths + to_blame
        if task.size > 1 and deaths >= MOST_TRIES - 1:
            self.submit(task.split(PIECES), 1)
        elif deaths >= MOST_TRIES:
            self.listener(Outcome.failed(task, KILLER))
        else:
            self.submit([task], deaths)

    def handle_result(self, future: Future) -> None:
        try:
            result: TaskResult = future.result(timeout=5)
        except TimeoutError:  # the worker died with the result, and waiting here would keep its replacement away
            future.add_done_callback(self.ended.put)
            return
        except KilledWorker:
            result = TaskResult(was_cut_short=True)
        except RunError:
            raise
        except Exception as error:
            raise RunError(
                f"a task was lost ({type(error).__name__}: {error}). Check that the scheduler is up and that "
                "every worker has this version of learndyn, then run again; finished points are kept."
            ) from error
        attempt = self.attempts.pop(future)
        future.release()
        if result.was_cut_short:
            self.retry(attempt)
        else:
            self.listener(Outcome.of(attempt.spec.task, result))


def dispatch(
    tasks: list[Task], workers: Workers, cache: Cache, scratch: Path, listener: Listener, copies: Path | None = None
) -> None:
    """Return when every task is in the cache or has failed. RunError if the run cannot go on.

    `copies` is a folder that may already hold the tables which the workers need.
    """
    markers = scratch / uuid.uuid4().hex
    write_atomically(markers / "probe", b"")
    work = _Dispatch(workers, cache, markers, listener, copies or markers)
    try:
        workers.verify(markers / "probe")
        fitting = []
        for task in tasks:
            if reason := too_large(task, workers.memory):
                listener(Outcome.failed(task, reason))
            else:
                fitting.append(task)
        workers.make_room(max((task.memory for task in fitting), default=0))
        work.submit(fitting, 0)
        tended = 0.0
        while work.attempts or work.waiting:
            work.feed()
            if time.monotonic() - tended > 0.5:
                workers.tend(markers.name, len(work.attempts) + len(work.waiting))
                tended = time.monotonic()
            try:
                work.handle_result(work.ended.get(timeout=0.5))
            except queue.Empty:
                continue
    finally:
        workers.forget(markers.name)
        for future in work.attempts:
            future.release()
        shutil.rmtree(markers, ignore_errors=True)
