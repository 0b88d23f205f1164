"""Which engine computes each point of a sweep, under which key."""

import dataclasses
import math
from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from learndyn.config.sweep import Sweep
from learndyn.engine.base import Engine
from learndyn.engine.curves import Request
from learndyn.model.parameters import PARAMETERS
from learndyn.planning.audit import Audit
from learndyn.planning.engines import choose
from learndyn.planning.grid import Grid, Points, seeds
from learndyn.planning.keys import KEY, point_key

SAMPLING_NOISE = (
    "at alpha = inf a simulated batch is a finite sample, and the theory's is not, so small errors will differ; "
    "set a step, and batch_ratio = batch_size/N (10 by default), to give the theory the same noise"
)


@dataclass
class Share:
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


@dataclass
class Part:
    """One group of the store; or for `phase`, one of its requests."""

    group: str
    request: Request
    cell_count: int
    seed_count: int
    shares: list[Share]
    unsupported: dict[str, np.ndarray]  # seedless cells, by reason

    @property
    def name(self) -> str:
        """Tells the part from the others of its plan."""
        return part_name(self.request) or self.group


def part_name(request: Request) -> str:
    """The name of the part of `phase` that has this request."""
    return f"{request.error} ({request.find})" if request.find else request.error


@dataclass
class Plan:
    sweep: Sweep
    parts: list[Part]
    notes: list[str]

    def shares(self, *groups: str) -> list[Share]:
        """The shares of the groups named, or of all."""
        return [share for part in self.parts if not groups or part.group in groups for share in part.shares]


def _share(engine: Engine, request: Request, points: Points, digests: bytearray, pairs: np.ndarray) -> Share:
    """Cells with the same key become one point. Points keep the grid's order."""
    every = np.frombuffer(digests, "V16")
    _, first, same = np.unique(every, return_index=True, return_inverse=True)
    kept = np.sort(first)
    keys = np.empty((len(kept), len(pairs)), KEY)
    keys["point"] = every[kept, None]
    keys["seed"], keys["noise_seed"] = pairs.T
    request = dataclasses.replace(request, outputs=request.outputs & engine.outputs)
    return Share(engine, request, points[kept], keys.ravel(), points.cells, np.searchsorted(kept, first[same]))


def _part(sweep: Sweep, group: str, request: Request, notes: list[str]) -> Part:
    grid, pairs = Grid(sweep, group), seeds(sweep, group)
    audit = Audit(grid, simulated=group == "simulation")
    cells: dict[Engine | str, array[int]] = defaultdict(lambda: array("q"))
    digests: dict[Engine, bytearray] = defaultdict(bytearray)
    is_noiseless = False
    for cell, point in enumerate(audit.points()):
        engine = choose(group, point, request)
        cells[engine].append(cell)
        if not isinstance(engine, str):
            digests[engine] += point_key(engine, point)
            is_noiseless |= point.mode == "batch" and point.complete_set and point.batch_ratio == math.inf
    shares = [_share(e, request, Points(grid, np.array(cells[e])), digests[e], pairs) for e in digests]
    if group != "phase":
        notes += audit.notes()
        notes += [f"{e.name} is an approximation, not an exact theory" for e in digests if not e.exact]
        notes += [
            f"{e.name} has no output '{output}'" for e in digests for output in sorted(request.outputs - e.outputs)
        ]
        notes += [SAMPLING_NOISE] * (is_noiseless and group == "theory" and "simulation" in sweep.compute)
    unsupported = {reason: np.array(found) for reason, found in cells.items() if isinstance(reason, str)}
    return Part(group, request, grid.size, len(pairs), shares, unsupported)


def make_plan(sweep: Sweep) -> Plan:
    """Plan a sweep. Raises InputError for a point that defines no model."""
    notes = list(sweep.notes)
    parts = [_part(sweep, group, sweep.request, notes) for group in sweep.compute]
    for name, other in (("batch_size", "batch_ratio"), ("batch_ratio", "batch_size")):
        if name in sweep.given() and PARAMETERS[name].side not in sweep.compute:
            notes.append(f"{name} applies only to the {PARAMETERS[name].side}; its counterpart here is {other}")
    if "theory" in sweep.compute:
        parts += [_part(sweep, "phase", r, notes) for error in sweep.phase for r in sweep.phase_requests(error)]
    return Plan(sweep, parts, list(dict.fromkeys(notes)))
