"""Which engine computes each point of a sweep, under which key."""

import dataclasses
import functools
import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from learndyn.analysis.theory_search import has_effect
from learndyn.config.sweep import Sweep
from learndyn.engine.base import Engine
from learndyn.engine.curves import Request
from learndyn.model.parameters import PARAMETERS
from learndyn.model.point import Point
from learndyn.model.students import COMMITTEE
from learndyn.planning.audit import Audit
from learndyn.planning.blocks import grouped
from learndyn.planning.engines import choose
from learndyn.planning.grid import Grid, Points, seeds
from learndyn.planning.keys import KEY, cache_folder_name, point_key
from learndyn.planning.probing import judging_attributes, model_notes, plateau_notes

SAMPLING_NOISE = (
    "at alpha = inf a simulated batch is a finite sample, and the theory's is not, so small errors will differ; "
    "set a step, and batch_ratio = batch_size/N (10 by default), to give the theory the same noise"
)
GAUSSIAN_MODEL = "the theory of data is that of their Gaussian model, and so an approximation"


@dataclass
class EnginePlan:
    """The distinct points that one engine takes. Row r is point r // seed_count with seeds r % seed_count."""

    engine: Engine
    request: Request
    points: Points
    keys: np.ndarray
    cells: np.ndarray  # the seedless cells of the grid that it fills
    sources: np.ndarray  # for each of them, the point

    @property
    def seed_count(self) -> int:
        return len(self.keys) // len(self.points)

    @property
    def folder_name(self) -> str:
        """Where in the cache its results lie."""
        return cache_folder_name(self.engine, self.request)

    @property
    def revisions(self) -> dict[str, int]:
        """Of the engine, and of those that it relies on. Only those of `phase` and `search` have any."""
        others = map(self.engine.relies_on, self.points if self.request.error else ())
        return {engine.name: engine.revision for engine in itertools.chain([self.engine], *filter(None, others))}


@dataclass
class GroupPlan:
    """One group of the store; or for `phase`, one of its requests."""

    path: str  # in the store, such as "theory" or "search/best_eta"
    request: Request
    cell_count: int
    seed_count: int
    engine_plans: list[EnginePlan]
    unsupported: dict[str, np.ndarray]  # seedless cells, by reason
    typical: list[Point]  # one point of each kind of model

    @property
    def group(self) -> str:
        """The kind of its engines: simulation, theory, phase or search."""
        return self.path.partition("/")[0]

    @property
    def name(self) -> str:
        """Tells the part from the others of its plan."""
        return phase_plan_name(self.request) if self.path == "phase" else self.path


def phase_plan_name(request: Request) -> str:
    """The name of the part of `phase` that has this request."""
    return f"{request.error} ({request.find})" if request.find else request.error


@dataclass
class Plan:
    sweep: Sweep
    group_plans: list[GroupPlan]
    notes: list[str]

    @functools.cached_property
    def judging(self) -> dict[str, str]:
        """The store's attributes that say by which quantities its points are judged."""
        return judging_attributes(self.group_plans[0].typical)

    def engine_plans(self, *groups: str) -> list[EnginePlan]:
        """The engine plans of the groups named, or of all."""
        return [
            engine_plan
            for group_plan in self.group_plans
            if not groups or group_plan.group in groups
            for engine_plan in group_plan.engine_plans
        ]


class _Assignment(NamedTuple):
    """Who computes a point or a block."""

    engine: Engine
    units: tuple[int, int]
    digests: bytes
    is_noiseless: bool


def _engine_plan(engine: Engine, request: Request, points: Points, every: np.ndarray, pairs: np.ndarray) -> EnginePlan:
    """Cells with the same key become one point. `every` has each cell's digest. Points keep the grid's order."""
    _, first, same = np.unique(every, return_index=True, return_inverse=True)
    kept = np.sort(first)
    keys = np.empty((len(kept), len(pairs)), KEY)
    keys["point"] = every[kept, None]
    keys["seed"], keys["noise_seed"] = pairs.T
    request = dataclasses.replace(request, outputs=request.outputs & engine.outputs)
    return EnginePlan(engine, request, points[kept], keys.ravel(), points.cells, np.searchsorted(kept, first[same]))


def _search_notes(sweep: Sweep, path: str, audit: Audit) -> list[str]:
    """Without curves, it falls to the searches to say which settings have no effect."""
    search = sweep.searches[path]
    if not any(has_effect(point, search) for point in audit.typical):
        raise sweep.error(
            path, f"{search.over} has no effect here, as it applies only to {audit.reach(search.over)}. Vary another."
        )
    if sweep.compute:
        return []
    unused = [n for n in sweep.given() if all(n in sweep.group(other).consumes for other in sweep.searches)]
    # What has no effect in one search may have some in another, over another parameter.
    is_alone = all(other.over == search.over for other in sweep.searches.values())
    return [
        *audit.notes(refuse=is_alone),
        *model_notes(audit.typical, Request(search.request.times), True),
        *(f"the value given for {name} is not used, since the search varies it" for name in unused),
    ]


def _group_plan(sweep: Sweep, group: str, request: Request, notes: list[str]) -> GroupPlan:
    grid, pairs = Grid(sweep, group, request), seeds(sweep, group)
    audit = Audit(grid, simulated=group == "simulation")
    sized = functools.cache(lambda units: dataclasses.replace(request, units=units))

    def assign(point: Point) -> _Assignment | str:
        own = sized(point.units) if "overlaps" in request.outputs and point.network == COMMITTEE else request
        if isinstance(engine := choose(sweep.searches.get(group, group), point, own), str):
            return engine
        is_noiseless = point.mode == "batch" and point.complete_set and point.batch_ratio == math.inf
        return _Assignment(engine, own.units, point_key(engine, point), is_noiseless)

    # Each cell gets the number of its outcome: why it is refused, or its engine and the shape of its overlaps.
    outcomes: dict[str | tuple[Engine, tuple[int, int]], int] = {}
    numbers, digests, is_noiseless = np.empty(grid.size, np.int32), np.empty(grid.size, "V16"), False
    for cells, found in audit.map(assign):
        numbers[cells] = outcomes.setdefault(found if isinstance(found, str) else found[:2], len(outcomes))
        if not isinstance(found, str):
            digests[cells] = found.digests if isinstance(cells, int) else np.frombuffer(found.digests, "V16")
            is_noiseless |= found.is_noiseless
    members = dict(zip(outcomes, grouped(np.arange(grid.size), numbers), strict=True))
    unsupported = {reason: cells for reason, cells in members.items() if isinstance(reason, str)}
    taken = {outcome: cells for outcome, cells in members.items() if not isinstance(outcome, str)}
    engine_plans = [
        _engine_plan(engine, sized(units), Points(grid, cells), digests[cells], pairs)
        for (engine, units), cells in taken.items()
    ]
    engines = [engine for engine, _ in taken]
    notes += [GAUSSIAN_MODEL] * (sweep.has_data and group != "simulation" and bool(engines))
    if group in sweep.searches:
        notes += _search_notes(sweep, group, audit)
        notes += [f"{e.name} rests on an approximation, not an exact theory" for e in engines if not e.exact]
    elif group != "phase":
        notes += [*audit.notes(), *model_notes(audit.typical, request, group == "theory")]
        notes += [*plateau_notes(audit.typical)] * (group == "simulation" and "theory" in sweep.compute)
        notes += [f"{e.name} is an approximation, not an exact theory" for e in engines if not e.exact]
        notes += [
            f"{e.name} has no output '{output}'" for e in engines for output in sorted(request.outputs - e.outputs)
        ]
        notes += [SAMPLING_NOISE] * (is_noiseless and group == "theory" and "simulation" in sweep.compute)
    return GroupPlan(group, request, grid.size, len(pairs), engine_plans, unsupported, audit.typical)


def make_plan(sweep: Sweep) -> Plan:
    """Plan a sweep. Raises InputError for a grid in which no point defines a model."""
    notes = list(sweep.notes)
    group_plans = [_group_plan(sweep, group, sweep.request, notes) for group in sweep.compute]
    for name, other in (("batch_size", "batch_ratio"), ("batch_ratio", "batch_size")):
        if name in sweep.given() and PARAMETERS[name].side not in sweep.compute:
            notes.append(f"{name} applies only to the {PARAMETERS[name].side}; its counterpart here is {other}")
    if "theory" in sweep.compute:
        group_plans += [
            _group_plan(sweep, "phase", r, notes) for error in sweep.phase for r in sweep.phase_requests(error)
        ]
    if sweep.compute != ("simulation",):
        group_plans += [_group_plan(sweep, path, search.request, notes) for path, search in sweep.searches.items()]
    return Plan(sweep, group_plans, list(dict.fromkeys(notes)))
