"""What `dynamics.solve` needs to know of committee machines, and the forecast of its cost."""

import bisect
import math

import numpy as np

from learndyn.engine.base import Cost
from learndyn.engine.curves import Request
from learndyn.model import committee_measures
from learndyn.model.point import Point
from learndyn.theory.dmft import dynamics, work
from learndyn.theory.dmft.committee import draws, estimate
from learndyn.theory.dmft.committee.process import start_committee
from learndyn.theory.dmft.process import is_stochastic
from learndyn.theory.dmft.run import Record

MOST_SCATTER = 0.05  # of the replicas' overlaps, up to which their mean is trusted
_HOPELESS_SCATTER = 0.2  # more samples would not bring this down
PARTED = (
    "the sampling noise of committee_dmft would decide which way the units go, as a finite network's own noise does. "
    "Ask for earlier times, raise init_overlap, or use the simulation"
)

# For the forecast only: a typical g′², and whether g is smooth.
_KNOWN_ACTIVATIONS = {"erf": (0.46, True), "tanh": (0.65, True), "linear": (1.0, True), "square": (4.0, True)}


class Committees(dynamics.Method):
    """A sample's size counts its independent examples."""

    start = staticmethod(start_committee)
    replica = staticmethod(estimate.replica)
    combine = staticmethod(estimate.combine)
    largest_ratio = 4  # on a plateau the bias does not go as 1/M
    seeded = PARTED

    def decided_by_noise(self, point: Point, replicas: list[Record]) -> np.ndarray:
        scatter = estimate.scatter(replicas)
        return (scatter > MOST_SCATTER) & (scatter[-1] > _HOPELESS_SCATTER)

    def units(self, point: Point, values: Record) -> Record:
        name = next(name for name in ("loss", "gen_error", "Q") if name in values)
        result: Record = {name: np.fmax(1, np.abs(values[name]))}
        if "scatter" in values:
            result["scatter"] = np.full(len(values[name]), 0.7 * MOST_SCATTER**2 / point.tolerance)
        return result

    def cost(self, point: Point, request: Request, load: work.Load, size: int, replicas: int) -> Cost:
        (K, M), reports, total = point.units, len(request.times), size * len(draws.images(point))
        running = super().cost(point, request, load, total, replicas)
        measuring = (2 if point.step else 4) * min(reports, estimate.MOST_MEASURED) * committee_measures.seconds(point)
        states = 300 * replicas * reports * K * (K + M)
        return Cost(running.seconds + measuring, memory=running.memory + 40 * K * total + states)


COMMITTEES = Committees()


def _guessed_load(point: Point, request: Request, reports: int) -> work.Load:
    (slope, smooth), K = work.known_force(point), point.hidden
    gain, has_no_kink = _KNOWN_ACTIVATIONS.get(point.activation.name, (0.6, False))
    slope = K * gain * (max(slope, 0.1) * (point.init_head**2 + point.head_rate))
    load = work.guessed_load(point, request, reports, slope)
    rank = load.steps + 1
    if smooth and has_no_kink and not is_stochastic(point):
        rank = int(min(rank, 20 + 0.6 * load.horizon * point.eta * point.kappa * slope / math.sqrt(K / 2)))
    return load._replace(rank=K * rank)


def forecast(point: Point, request: Request) -> Cost:
    """The cost of the finite times, guessed from the parameters alone."""

    def cost(reports: int, size: int = 0) -> Cost:
        load = _guessed_load(point, request, reports)
        one = COMMITTEES.cost(point, request, load, max(size, work.least_size(point, load)), work.LEAST_REPLICAS)
        return one._replace(seconds=work.LEAST_REPLICAS * one.seconds)

    def too_far(reports: int) -> bool:
        return cost(reports).seconds > work.WORK_LIMIT or cost(reports).memory > work.MEMORY_LIMIT

    reports, trial = len(request.finite_times), 0.05
    if too_far(reports):
        reports, trial = bisect.bisect(range(1, reports), False, key=too_far), 3.0
        if not reports:
            return Cost(trial, memory=1e8)
    # Samples in all, for an uncertainty of 1e-3.
    samples = 2e4 * point.alpha * min(point.alpha, 4) if point.mode == "online" else 1e4
    samples += 3e5 * (point.activation.name == "square" or bool(point.labels.function))
    first = cost(reports)
    size = samples * (1e-3 / point.tolerance) ** 2 / work.LEAST_REPLICAS
    last = cost(reports, 2 ** round(math.log2(min(max(size, 1), 2**21))))
    seconds = min(last.seconds + first.seconds * (last != first), work.WORK_LIMIT)
    measuring = estimate.scramblings(point) * reports * committee_measures.seconds(point)
    return Cost(trial + seconds + measuring, memory=min(last.memory, work.MEMORY_LIMIT))
