"""Send batches to workers and see them through, whatever happens to the workers."""

import pickle
import queue
import shutil
import time
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from distributed import Future, KilledWorker

from learndyn.cluster.shared_folder import longest_lag
from learndyn.cluster.workers import Workers
from learndyn.exceptions import RunError
from learndyn.execution.worker import Order, Receipt, carry_out, checkpoint_interval
from learndyn.planning.keys import row_ids
from learndyn.planning.tasks import Batch, too_large
from learndyn.storage.cache import Cache
from learndyn.storage.collect import failure_id
from learndyn.storage.files import write_atomically

# A batch that loses its worker is sent again as it is, then in pieces; a single point has this many tries.
MOST_TRIES = 3
PIECES = 16
LONGEST_TURN = 30.0  # seconds of another stage's work that may go ahead of one batch
KILLER = (
    f"its worker died {MOST_TRIES} times while computing it: it crashes the process, runs out of memory, "
    "keeps the worker from answering for minutes, or reaches no checkpoint within the wall time"
)

# Told of each batch that ends, with the reasons of its failed points.
Listener = Callable[[Batch, dict[str, str]], None]


@dataclass(frozen=True)
class _Attempt:
    order: Order
    deaths: int
    checkpoint: float  # when the batch had last saved one, as the attempt began


def _last_checkpoint(order: Order) -> float:
    if not order.shelf.checkpoints.exists():
        return 0.0
    paths = map(order.shelf.checkpoint, row_ids(order.batch.keys))
    return max((path.stat().st_mtime for path in paths if path.exists()), default=0.0)


class _Dispatch:
    def __init__(self, workers: Workers, cache: Cache, markers: Path, listener: Listener) -> None:
        self.workers, self.cache, self.markers, self.listener = workers, cache, markers, listener
        self.waiting: deque[tuple[Batch, int]] = deque()
        self.attempts: dict[Future, _Attempt] = {}
        self.ended: queue.Queue[Future] = queue.Queue()
        self.written: list[str] = []
        self.turn = 0.0

    def submit(self, batches: list[Batch], deaths: int) -> None:
        self.waiting.extendleft((batch, deaths) for batch in reversed(batches))

    def feed(self) -> None:
        """Keep the scheduler a few batches ahead of the workers. Those that wait here take little memory."""
        while self.waiting and len(self.attempts) < 2 * self.workers.size + 8:
            batch, deaths = self.waiting.popleft()
            shelf = self.cache.shelf(batch.engine, batch.request)
            order = Order(batch, shelf, self.markers / uuid.uuid4().hex, checkpoint_interval(), longest_lag())
            attempt = _Attempt(order, deaths, _last_checkpoint(order))
            # Stages take turns by the work that they have sent, so cheap batches overtake another stage's long ones.
            self.turn += min(batch.seconds, LONGEST_TURN)
            key = f"batch-{order.marker.name}"
            future = self.workers.client.submit(carry_out, pickle.dumps(order), key=key, priority=-self.turn)
            self.attempts[future] = attempt
            future.add_done_callback(self.ended.put)

    def report(self, batch: Batch, failures: dict[bytes, str]) -> None:
        shelf = self.cache.shelf(batch.engine, batch.request).folder.name
        self.listener(batch, {failure_id(shelf, row): reason for row, reason in failures.items()})

    def fail(self, batch: Batch, reason: str) -> None:
        self.report(batch, dict.fromkeys(row_ids(batch.keys), reason))

    def retry(self, attempt: _Attempt) -> None:
        """Blame a batch only if it was running, and made no headway."""
        order, batch = attempt.order, attempt.order.batch
        to_blame = order.marker.exists() and _last_checkpoint(order) <= attempt.checkpoint
        deaths = attempt.deaths + to_blame
        if batch.size > 1 and deaths >= MOST_TRIES - 1:
            self.submit(batch.split(PIECES), 1)
        elif deaths >= MOST_TRIES:
            self.fail(batch, KILLER)
        else:
            self.submit([batch], deaths)

    def settle(self, future: Future) -> None:
        try:
            receipt: Receipt = future.result(timeout=5)
        except TimeoutError:  # the worker died with the receipt, and waiting here would keep its replacement away
            future.add_done_callback(self.ended.put)
            return
        except KilledWorker:
            receipt = Receipt(was_cut_short=True)
        except RunError:
            raise
        except Exception as error:
            raise RunError(
                f"a batch was lost ({type(error).__name__}: {error}). Check that the scheduler is up and that "
                "every worker has this version of learndyn, then run again; finished points are kept."
            ) from None
        attempt = self.attempts.pop(future)
        future.release()
        if receipt.was_cut_short:
            self.retry(attempt)
            return
        if receipt.file:
            self.written.append(str(receipt.file.relative_to(self.cache.folder)))
        self.report(attempt.order.batch, receipt.failures)


def dispatch(batches: list[Batch], workers: Workers, cache: Cache, scratch: Path, listener: Listener) -> list[str]:
    """Return the new files of the cache, when every batch is there or has failed. RunError if the run cannot go on."""
    markers = scratch / uuid.uuid4().hex
    write_atomically(markers / "probe", b"")
    work = _Dispatch(workers, cache, markers, listener)
    try:
        workers.verify(markers / "probe")
        fitting = []
        for batch in batches:
            if reason := too_large(batch, workers.memory):
                work.fail(batch, reason)
            else:
                fitting.append(batch)
        workers.make_room(max((batch.memory for batch in fitting), default=0))
        work.submit(fitting, 0)
        tended = 0.0
        while work.attempts or work.waiting:
            work.feed()
            if time.monotonic() - tended > 0.5:
                workers.tend(markers.name, len(work.attempts) + len(work.waiting))
                tended = time.monotonic()
            try:
                work.settle(work.ended.get(timeout=0.5))
            except queue.Empty:
                continue
    finally:
        workers.forget(markers.name)
        for future in work.attempts:
            future.release()
        shutil.rmtree(markers, ignore_errors=True)
    return work.written
