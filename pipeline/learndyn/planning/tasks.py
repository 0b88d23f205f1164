"""Cut the points that are still to be computed into batches of a few seconds."""

import heapq
import math
from array import array
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from learndyn.engine.base import Cost, Engine
from learndyn.engine.curves import Request
from learndyn.model.point import Point
from learndyn.planning.plan import Share

BATCH_SECONDS = 2.0  # long beside Dask's 4 ms a task, short beside what a kill may lose
MOST_BATCHES = 3000  # each is a file
MOST_BYTES = 2**26  # of results in one batch
SMALL_MEMORY = 2**28  # any worker has this much
SECONDS_PER_SETUP = 10  # work that shares a setup may run this many times as long as the setup
OPENING_SECONDS, OPENING_SHARE = 120.0, 0.1  # the cheapest batches go first for so long, or so much of a longer run


@dataclass
class Call:
    """One call of an engine. The points are seedless; `keys` has their seeds."""

    points: Sequence[Point]
    keys: np.ndarray
    cost: Cost


@dataclass
class Batch:
    """One task of a worker, and one file of the cache."""

    engine: Engine
    request: Request
    calls: list[Call] = field(default_factory=list)

    @property
    def keys(self) -> np.ndarray:
        return np.concatenate([call.keys for call in self.calls])

    @property
    def size(self) -> int:
        return sum(len(call.points) for call in self.calls)

    @property
    def seconds(self) -> float:
        return sum(call.cost.seconds + call.cost.setup for call in self.calls)

    @property
    def memory(self) -> float:
        return max(call.cost.memory for call in self.calls)

    def split(self, pieces: int) -> list["Batch"]:
        """Smaller batches that hold the same points."""
        length = math.ceil(self.size / pieces)
        batches = []
        for call in self.calls:
            for start in range(0, len(call.points), length):
                points = call.points[start : start + length]
                cost = call.cost._replace(seconds=call.cost.seconds * len(points) / len(call.points))
                batches.append(
                    Batch(self.engine, self.request, [Call(points, call.keys[start : start + length], cost)])
                )
        return batches


def too_large(batch: Batch, memory: float) -> str | None:
    """Why the batch cannot run in so many bytes."""
    if batch.memory <= memory:
        return None
    return (
        f"needs about {batch.memory / 1e9:.3g} GB of memory and has {memory / 1e9:.3g}; lower N or alpha, or get more"
    )


def _families(share: Share, missing: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The missing rows, in sets that share work; and each point's Cost."""
    missing = missing.reshape(len(share.points), -1)
    costs = np.zeros((len(share.points), 3))
    numbers = np.flatnonzero(missing.any(axis=1))
    related: dict[Hashable, array[int]] = defaultdict(lambda: array("q"))
    estimates = array("d")
    for number, point in zip(numbers.tolist(), share.points[numbers], strict=True):
        cost = share.engine.cost(point, share.request)
        estimates.extend(cost)
        # Points of very different size stay apart, so that one that is too large takes no other with it.
        related[share.engine.shared(point), math.frexp(max(cost.memory, SMALL_MEMORY))[1]].append(number)
    costs[numbers] = np.reshape(estimates, (-1, 3))
    families = []
    for members in map(np.array, related.values()):
        rows = np.flatnonzero(missing[members])
        rows = members[rows // share.seed_count] * share.seed_count + rows % share.seed_count
        if costs[members, 1].any():
            rows = rows[np.argsort(share.keys["seed"][rows], kind="stable")]
            families += np.split(rows, np.flatnonzero(np.diff(share.keys["seed"][rows])) + 1)
        else:
            families.append(rows)
    return families, costs


def _most_rows(request: Request) -> int:
    times = len(request.times)
    extra = 2 * times * ("two_time" in request.outputs) + request.field_bins**2 * ("fields" in request.outputs)
    return max(1, MOST_BYTES // (8 * times * (20 + extra)))


def _calls(share: Share, rows: np.ndarray, costs: np.ndarray, seconds: float, together: int) -> Iterator[Call]:
    """One family, cut into pieces of about equal cost."""
    each, setup, memory = costs[rows // share.seed_count].T
    pieces = math.ceil(each.sum() / max(seconds, SECONDS_PER_SETUP * setup.max()))
    if together > 1:  # otherwise there may be more cuts than rows, which keeps a cheap point apart from a long one
        pieces = min(pieces, math.ceil(len(rows) / together))
    cuts = np.searchsorted(np.cumsum(each) - each / 2, np.linspace(0, each.sum(), max(pieces, 1) + 1)[1:-1])
    for chosen in np.split(np.arange(len(rows)), np.unique(cuts)):
        for start in range(0, len(chosen), _most_rows(share.request)):
            part = chosen[start : start + _most_rows(share.request)]
            points = share.points[rows[part] // share.seed_count]
            cost = Cost(float(each[part].sum()), float(setup[part].max()), float(memory[part].max()))
            yield Call(points, share.keys[rows[part]], cost)


def _cheap_first(batches: list[Batch], workers: int) -> list[Batch]:
    """The order in which to start them, for early results and an even end.

    Giving the longest batch to the least loaded worker evens out the loads (Graham 1969), in whatever order a worker
    then takes its own. It opens with its cheapest. The rest go longest first, as their estimates may be far out.
    """
    loads = [(0.0, worker) for worker in range(min(workers, len(batches)))]
    queues: list[deque[Batch]] = [deque() for _ in loads]
    for batch in sorted(batches, key=lambda batch: -batch.seconds):
        load, worker = loads[0]
        heapq.heapreplace(loads, (load + batch.seconds, worker))
        queues[worker].append(batch)
    starts = []
    for load, worker in loads:
        time, queue, opening = 0.0, queues[worker], max(OPENING_SECONDS, OPENING_SHARE * load)
        while queue:
            batch = queue.pop() if time + queue[-1].seconds <= opening else queue.popleft()
            starts.append((time, batch.seconds, batch))
            time += batch.seconds
    return [batch for *_, batch in sorted(starts, key=lambda start: start[:2])]


def make_batches(work: Sequence[tuple[Share, np.ndarray]], workers: int = 1) -> list[Batch]:
    """Batches for each share's missing rows (a mask), in the order in which to start them."""
    grouped = [(share, missing, *_families(share, missing)) for share, missing in work if missing.any()]
    total = sum(costs[rows // s.seed_count, 0].sum() for s, _, families, costs in grouped for rows in families)
    setups = sum(costs[rows[0] // s.seed_count, 1] for s, _, families, costs in grouped for rows in families)
    seconds = max(min(BATCH_SECONDS, total / (4 * workers)), (total + setups) / MOST_BATCHES, 0.2)
    batches: list[Batch] = []
    for share, missing, families, costs in grouped:
        together = min(share.engine.best_batch, math.ceil(missing.sum() / workers))
        room, space = -1.0, 0
        for call in (call for rows in families for call in _calls(share, rows, costs, seconds, together)):
            length = call.cost.seconds + call.cost.setup
            if call.cost.memory > SMALL_MEMORY:
                length = math.inf
            if length > room or len(call.points) > space:
                batches.append(Batch(share.engine, share.request))
                room, space = seconds, _most_rows(share.request)
            batches[-1].calls.append(call)
            room, space = room - length, space - len(call.points)
    return _cheap_first(batches, workers)
