"""Which engine computes each point of a sweep, under which key."""

import dataclasses
import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from learndyn.config.sweep import Sweep
from learndyn.model.curves import Request
from learndyn.model.engine import Engine
from learndyn.model.point import Point
from learndyn.sweep import grid
from learndyn.sweep.cache import KEY, point_key
from learndyn.sweep.engines import choose


@dataclass
class Share:
    """The distinct points that one engine takes. Row r is point r // len(seeds) with seeds r % len(seeds)."""

    engine: Engine
    request: Request
    points: list[Point] = field(default_factory=list)
    keys: np.ndarray = field(default_factory=lambda: np.empty(0, KEY))
    cells: list[int] = field(default_factory=list)  # the seedless cells of the grid that it fills
    sources: list[int] = field(default_factory=list)  # for each of them, the point

    @property
    def seed_count(self) -> int:
        return len(self.keys) // len(self.points)


@dataclass
class Part:
    """One group of the store; or for `phase`, one error of it."""

    group: str
    request: Request
    cell_count: int
    seed_count: int
    shares: list[Share]
    unsupported: dict[str, list[int]]  # seedless cells, by reason


@dataclass
class Plan:
    sweep: Sweep
    parts: list[Part]
    notes: list[str]

    def shares(self, *groups: str) -> list[Share]:
        """The shares of the groups named, or of all."""
        return [share for part in self.parts if not groups or part.group in groups for share in part.shares]


def _part(group: str, points: list[Point], seeds: list[tuple[int, ...]], request: Request) -> Part:
    shares: dict[Engine, tuple[Share, dict[bytes, int]]] = {}
    unsupported: dict[str, list[int]] = {}
    for cell, point in enumerate(points):
        engine = choose(group, point, request)
        if isinstance(engine, str):
            unsupported.setdefault(engine, []).append(cell)
            continue
        if engine not in shares:
            shares[engine] = Share(engine, dataclasses.replace(request, outputs=request.outputs & engine.outputs)), {}
        share, numbers = shares[engine]
        number = numbers.setdefault(point_key(engine, point), len(numbers))
        if number == len(share.points):
            share.points.append(point)
        share.cells.append(cell)
        share.sources.append(number)
    for share, numbers in shares.values():
        keys = np.empty((len(numbers), len(seeds)), KEY)
        keys["point"] = np.frombuffer(b"".join(numbers), "V16")[:, None]
        keys["seed"], keys["noise_seed"] = np.transpose(seeds)
        share.keys = keys.ravel()
    return Part(group, request, len(points), len(seeds), [share for share, _ in shares.values()], unsupported)


def _notes(sweep: Sweep, parts: list[Part]) -> list[str]:
    notes = []
    for share in (share for part in parts if part.group != "phase" for share in part.shares):
        name = share.engine.name
        if not share.engine.exact:
            notes.append(f"{name} is an approximation, not an exact theory")
        notes += [f"{name} has no output '{output}'" for output in sorted(sweep.request.outputs - share.engine.outputs)]
    if sweep.compute == ("simulation", "theory"):
        fresh = Counter(
            part.group
            for part in parts
            for share in part.shares
            for point in share.points
            if point.step > 0 and point.complete_set and point.batch_ratio == math.inf
        )
        if fresh["theory"]:
            notes.append(
                "at alpha = inf a simulated batch step is a finite sample, and the theory's is not; "
                "set batch_ratio = batch_size/N (10 by default) to give the theory the same noise"
            )
    return notes


def make_plan(sweep: Sweep) -> Plan:
    """Plan a sweep. Raises InputError for a point that defines no model."""
    parts, notes = [], []
    for group in sweep.compute:
        points, remarks = grid.expand(sweep, group)
        notes += remarks
        parts.append(_part(group, points, grid.seeds(sweep, group), sweep.request))
    if sweep.phase and "theory" in sweep.compute:
        points, _ = grid.expand(sweep, "phase")
        parts += [_part("phase", points, [(0, 0)], Request((math.inf,), error=error)) for error in sweep.phase]
    return Plan(sweep, parts, list(dict.fromkeys(notes + _notes(sweep, parts))))
