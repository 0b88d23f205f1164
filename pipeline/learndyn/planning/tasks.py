"""Cut the points that are still to be computed into tasks of a few seconds."""

import dataclasses
import heapq
import itertools
import math
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import Cost, Engine, Progress
from learndyn.engine.curves import Request
from learndyn.model.point import Point
from learndyn.planning.blocks import grouped
from learndyn.planning.keys import row_ids
from learndyn.planning.plan import EnginePlan

TASK_SECONDS = 2.0  # long beside Dask's 4 ms a task, short beside what a kill may lose
MOST_TASKS = 3000  # each is a file
MOST_BYTES = 2**26  # of results in one task
SMALL_MEMORY = 2**28  # any worker has this much
SECONDS_PER_SETUP = 10  # work that shares a setup may run this many times as long as the setup
OPENING_SECONDS, OPENING_SHARE = 120.0, 0.1  # the cheapest tasks go first for so long, or so much of a longer run


class KeptState(NamedTuple):
    """The file that holds the state of a shorter run of a point, and how far that run came."""

    file: str
    progress: Progress


class Work(NamedTuple):
    """An engine plan, a mask of its missing rows, and the states from which some of those rows go on."""

    engine_plan: EnginePlan
    missing: np.ndarray
    kept: Mapping[int, KeptState] = {}


@dataclass
class Call:
    """One call of an engine. The points are seedless; `keys` has their seeds. `earlier` names files of kept states."""

    points: Sequence[Point]
    keys: np.ndarray
    cost: Cost
    earlier: dict[bytes, str] = field(default_factory=dict)  # by row id


@dataclass
class Task:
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

    def split(self, pieces: int) -> list["Task"]:
        """Smaller tasks that hold the same points."""
        length = math.ceil(self.size / pieces)
        tasks = []
        for call in self.calls:
            for start in range(0, len(call.points), length):
                points = call.points[start : start + length]
                cost = call.cost._replace(seconds=call.cost.seconds * len(points) / len(call.points))
                keys = call.keys[start : start + length]
                earlier = {row: call.earlier[row] for row in row_ids(keys) if row in call.earlier}
                tasks.append(Task(self.engine, self.request, [Call(points, keys, cost, earlier)]))
        return tasks


def too_large(task: Task, memory: float) -> str | None:
    """Why the task cannot run in so many bytes."""
    if task.memory <= memory:
        return None
    return f"needs about {task.memory / 1e9:.3g} GB of memory and has {memory / 1e9:.3g}; lower N or alpha, or get more"


def _remaining(engine: Engine, point: Point, request: Request, progress: Progress) -> Cost:
    """The cost of going on from a state: that of the whole run less that of the part done, but for the fixed costs."""
    whole, fixed = engine.cost(point, request), engine.cost(point, dataclasses.replace(request, times=(0.0,)))
    times = (*(time for time in request.finite_times if time < progress.time), progress.time)
    times += (math.inf,) * (progress.has_steady_state and request.wants_steady_state)
    done = whole if progress.time == math.inf else engine.cost(point, dataclasses.replace(request, times=times))
    seconds, setup = max(whole.seconds - done.seconds, 0), max(whole.setup - done.setup, 0)
    return Cost(fixed.seconds + seconds, fixed.setup + setup, whole.memory)


class _Costs:
    """Gives the Cost of rows, as an array (rows, 3). The seeds of a point cost the same, unless some are continued."""

    def __init__(self, work: Work, of_points: np.ndarray) -> None:
        plan = work.engine_plan
        self.of_points, self.seed_count = of_points, plan.seed_count
        self.continued = np.array(sorted(work.kept), int)
        points = plan.points[self.continued // plan.seed_count]
        self.remaining = np.array(
            [
                _remaining(plan.engine, point, plan.request, work.kept[row].progress)
                for row, point in zip(self.continued.tolist(), points, strict=True)
            ]
        )

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        costs = self.of_points[rows // self.seed_count]
        if len(self.continued):
            places = np.minimum(np.searchsorted(self.continued, rows), len(self.continued) - 1)
            found = self.continued[places] == rows
            costs[found] = self.remaining[places[found]]
        return costs


def _families(work: Work) -> tuple[list[np.ndarray], _Costs]:
    """The missing rows, in sets that share work; and their costs."""
    engine_plan = work.engine_plan
    missing = work.missing.reshape(len(engine_plan.points), -1)
    costs = np.zeros((len(engine_plan.points), 3))
    numbers = np.flatnonzero(missing.any(axis=1))

    def estimate(point: Point) -> tuple[tuple[float, ...], Hashable]:
        cost = Cost._make(map(float, engine_plan.engine.cost(point, engine_plan.request)))
        # Points of very different size stay apart, so that one that is too large takes no other with it.
        family = engine_plan.engine.shared(point), math.frexp(max(cost.memory, SMALL_MEMORY))[1]
        hash(family)  # divides a block whose cells do not share their work
        return cost, family

    related: dict[Hashable, int] = {}
    labels = np.empty(len(numbers), int)
    for places, (cost, family) in engine_plan.points[numbers].map(estimate):
        costs[numbers[places]], labels[places] = cost, related.setdefault(family, len(related))
    families = []
    for members in grouped(numbers, labels):
        rows = np.flatnonzero(missing[members])
        rows = members[rows // engine_plan.seed_count] * engine_plan.seed_count + rows % engine_plan.seed_count
        if costs[members, 1].any():
            rows = rows[np.argsort(engine_plan.keys["seed"][rows], kind="stable")]
            families += np.split(rows, np.flatnonzero(np.diff(engine_plan.keys["seed"][rows])) + 1)
        else:
            families.append(rows)
    return families, _Costs(work, costs)


def _most_rows(request: Request) -> int:
    times = len(request.times)
    extra = 2 * times * ("two_time" in request.outputs) + request.field_bins**2 * ("fields" in request.outputs)
    extra += 2 * request.units[0] * (sum(request.units) + 1) * ("overlaps" in request.outputs)
    return max(1, MOST_BYTES // (8 * times * (20 + extra)))


def _calls(work: Work, rows: np.ndarray, costs: _Costs, seconds: float, together: int) -> Iterator[Call]:
    """One family, cut into pieces of about equal cost."""
    engine_plan, kept = work.engine_plan, work.kept
    each, setup, memory = costs[rows].T
    pieces = math.ceil(each.sum() / max(seconds, SECONDS_PER_SETUP * setup.max()))
    if together > 1:  # otherwise there may be more cuts than rows, which keeps a cheap point apart from a long one
        pieces = min(pieces, math.ceil(len(rows) / together))
    cuts = np.searchsorted(np.cumsum(each) - each / 2, np.linspace(0, each.sum(), max(pieces, 1) + 1)[1:-1])
    for chosen in np.split(np.arange(len(rows)), np.unique(cuts)):
        for start in range(0, len(chosen), _most_rows(engine_plan.request)):
            part = chosen[start : start + _most_rows(engine_plan.request)]
            points = engine_plan.points[rows[part] // engine_plan.seed_count]
            cost = Cost(float(each[part].sum()), float(setup[part].max()), float(memory[part].max()))
            keys = engine_plan.keys[rows[part]]
            ids = zip(rows[part].tolist(), row_ids(keys), strict=True) if kept else ()
            yield Call(points, keys, cost, {row_id: kept[row].file for row, row_id in ids if row in kept})


def _cheap_first(tasks: list[Task], workers: int) -> list[Task]:
    """The order in which to start them, for early results and an even end.

    Giving the longest task to the least loaded worker evens out the loads (Graham 1969), in whatever order a worker
    then takes its own. It opens with its cheapest. The rest go longest first, as their estimates may be far out.
    """
    loads = [(0.0, worker) for worker in range(min(workers, len(tasks)))]
    queues: list[deque[Task]] = [deque() for _ in loads]
    for task in sorted(tasks, key=lambda task: -task.seconds):
        load, worker = loads[0]
        heapq.heapreplace(loads, (load + task.seconds, worker))
        queues[worker].append(task)
    starts = []
    for load, worker in loads:
        time, queue, opening = 0.0, queues[worker], max(OPENING_SECONDS, OPENING_SHARE * load)
        while queue:
            task = queue.pop() if time + queue[-1].seconds <= opening else queue.popleft()
            starts.append((time, task.seconds, task))
            time += task.seconds
    return [task for *_, task in sorted(starts, key=lambda start: start[:2])]


def make_tasks(work: Sequence[Work | tuple[EnginePlan, np.ndarray]], workers: int = 1) -> list[Task]:
    """Tasks for each engine plan's missing rows (a mask), in the order in which to start them."""
    parts = [(part, *_families(part)) for part in itertools.starmap(Work, work) if part.missing.any()]
    total = setups = 0.0
    for family in (costs[rows] for _, families, costs in parts for rows in families):
        total, setups = total + family[:, 0].sum(), setups + family[0, 1]
    seconds = max(min(TASK_SECONDS, total / (4 * workers)), (total + setups) / MOST_TASKS, 0.2)
    tasks: list[Task] = []
    for part, families, costs in parts:
        engine_plan, missing, _ = part
        together = min(engine_plan.engine.best_task_size, math.ceil(missing.sum() / workers))
        room, space = -1.0, 0
        for call in (call for rows in families for call in _calls(part, rows, costs, seconds, together)):
            length = call.cost.seconds + call.cost.setup
            if call.cost.memory > SMALL_MEMORY:
                length = math.inf
            if length > room or len(call.points) > space:
                tasks.append(Task(engine_plan.engine, engine_plan.request))
                room, space = seconds, _most_rows(engine_plan.request)
            tasks[-1].calls.append(call)
            room, space = room - length, space - len(call.points)
    return _cheap_first(tasks, workers)
