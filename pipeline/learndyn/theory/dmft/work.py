"""What a solution costs. The figures are nominal: choices made from a real clock would not be reproducible."""

import math
from typing import NamedTuple

from learndyn.model.curves import Request
from learndyn.model.point import Point
from learndyn.theory.dmft.estimate import LEVELS

WORK_LIMIT = 60.0  # seconds on one core, for the finite times of a point; as much again for its steady state
MEMORY_LIMIT = 1.5e9  # bytes
MOST_STEPS = 20_000
LEAST_REPLICAS = 8


class Load(NamedTuple):
    """The finest run of a replica: its steps, the directions that W takes, its last time, and its measurements."""

    steps: int
    rank: int
    horizon: float
    reports: int


def least_size(point: Point, load: Load) -> int:
    """The fewest samples M. They stand for M/α weights, which must far outnumber the directions."""
    return 2 ** math.ceil(math.log2(max(2048, 16 * max(point.alpha, 1) * load.rank)))


def _run_seconds(point: Point, request: Request, load: Load, size: int) -> float:
    steps, rank, horizon, reports = load
    width = rank * (2 - min(1, rank / (steps + 1)))  # the mean number of stored vectors
    kicked, forces = steps * point.batch_fraction, steps * point.batch_fraction
    if point.mode == "online":
        forces = horizon / point.alpha
        kicked = -steps * math.expm1(-forces / max(steps, 1))
    dense = steps if point.mode == "batch" and point.batch_fraction == 1 else 0
    per_sample = 8 * forces + (kicked + dense) * (4 + 0.16 * width) + rank * (9 + 0.03 * width) + steps
    per_sample += reports * (3 + 0.04 * width + 12 * (point.input_noise > 0) + 60 * ("fields" in request.outputs))
    per_step = 7e4 + 2.2 * width**2
    if "two_time" in request.outputs:
        per_sample += 8 * forces + kicked * (4 + 0.2 * steps) + 3 * steps
        per_step += 2e4 + 0.1 * steps**2
    return 1e-9 * (5e5 + size * per_sample + steps * per_step + 2e4 * reports)


def replica_seconds(point: Point, request: Request, load: Load, size: int) -> float:
    """All the runs of one replica."""
    seconds = 0.0
    for parts in (LEVELS[-1],) if point.step else LEVELS:
        steps = load.steps * parts // LEVELS[-1]
        level = Load(steps, min(load.rank, steps + 1), load.horizon, load.reports)
        seconds += _run_seconds(point, request, level, size) + _run_seconds(point, request, level, size // 4)
    return seconds + 2e-3 + 4e-7 * size


def replica_memory(request: Request, load: Load, size: int) -> float:
    """The peak, in bytes."""
    replayed = 40 * load.steps * (size + load.steps) if "two_time" in request.outputs else 0
    return size * (600 + 16 * load.rank) + 100.0 * load.rank**2 + replayed
