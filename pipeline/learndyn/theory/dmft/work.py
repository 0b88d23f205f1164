"""What a solution costs. The figures are nominal: choices made from a real clock would not be reproducible."""

import bisect
import math
from typing import NamedTuple

from learndyn.engine.base import Cost
from learndyn.engine.curves import Request
from learndyn.model.labels import are_real
from learndyn.model.measures import loss_function
from learndyn.model.point import Point
from learndyn.model.students import COMMITTEE
from learndyn.theory.dmft.draws import is_nearly_even
from learndyn.theory.dmft.estimate import LEVELS
from learndyn.theory.dmft.nodes import top_variance
from learndyn.theory.dmft.pilot_run import stiff_damping, with_momentum
from learndyn.theory.dmft.process import hidden_units, is_stochastic

WORK_LIMIT = 120.0  # seconds on one core, for the finite times of a point; as much again for its steady state
MEMORY_LIMIT = 1.5e9  # bytes
MOST_STEPS = 20_000
LEAST_REPLICAS = 8
_FAR_RANK = 1200  # about where the trial run or the work limit ends the reach
_NODES = 24  # of a spectrum, typically

# For the forecast only: a typical slope, and whether the force is smooth.
_KNOWN_FORCES = {
    "hebb": (0.0, True),
    "adaline": (1.0, True),
    "logistic": (0.17, True),
    "backprop": (0.5, True),
    "perceptron": (0.55, False),
}


class Load(NamedTuple):
    """The finest run of a replica: its steps, the directions that W takes, its last time, and its measurements."""

    steps: int
    rank: int
    horizon: float
    reports: int


def controls_size(point: Point) -> bool:
    """Whether the tolerance also holds for R, Q and the losses, since `gen_error` says little."""
    return point.is_extended and (are_real(point) or is_nearly_even(point.labels))


def measuring_seconds(point: Point) -> float:
    """Of the mean of a loss function for one student, which takes nested integrals under a user's teacher."""
    if not loss_function(point):
        return 0.0
    return 1e-4 if not point.labels.function else 0.1 if point.labels.asks and are_real(point) else 3e-3


def least_size(point: Point, load: Load, crowding: float = 0.0) -> int:
    """The fewest samples M. They stand for M/α weights, which must far outnumber the directions.

    A spectrum may need more: `crowding` for each direction.
    """
    return 2 ** math.ceil(math.log2(max(2048, max(16 * max(point.alpha, 1), crowding) * load.rank)))


def _run_seconds(point: Point, request: Request, load: Load, size: int) -> float:
    steps, rank, horizon, reports = load
    units = hidden_units(point)
    width = rank * (2 - min(1, rank / (units * (steps + 1))))  # the mean number of stored vectors
    kicked = forces = steps * point.batch_fraction
    if point.mode == "online":
        forces = horizon / point.alpha
        kicked = -steps * math.expm1(-forces / max(steps, 1))
    dense = steps if point.mode == "batch" and point.batch_fraction == 1 else 0
    per_sample = 8 * forces + units * (kicked + dense) * (4 + 0.16 * width) + rank * (9 + 0.03 * width) + steps
    per_sample += reports * (3 + 0.04 * width + 12 * (point.input_noise > 0) + 60 * ("fields" in request.outputs))
    if point.network == COMMITTEE:  # the activations, and the fields at each report
        per_sample += units * (8 * forces + reports * (6 + 0.05 * width))
    per_step = units * (7e4 + 2.2 * width**2)
    if point.has_spectrum:
        per_step += 3e4 + 0.3 * _NODES * width**2
    if "two_time" in request.outputs:
        per_sample += 8 * forces + kicked * (4 + 0.2 * steps) + 3 * steps
        per_step += 2e4 + 0.1 * steps**2 * (_NODES if point.has_spectrum else 1)
    return 2e-9 * (5e5 + 1.6 * size * per_sample + steps * per_step + 2e4 * reports)


def replica_seconds(point: Point, request: Request, load: Load, size: int) -> float:
    """All the runs of one replica."""
    seconds = 0.0
    for parts in (LEVELS[-1],) if point.step else LEVELS:
        steps = load.steps * parts // LEVELS[-1]
        level = Load(steps, min(load.rank, hidden_units(point) * (steps + 1)), load.horizon, load.reports)
        seconds += _run_seconds(point, request, level, size) + _run_seconds(point, request, level, size // 4)
    measuring = len(request.times) * (1e-3 if point.rule.output == "tanh" else 8e-6)
    return seconds + measuring + 4e-3 + 8e-7 * size


def memory(request: Request, load: Load, size: int, replicas: int, has_spectrum: bool = False) -> float:
    """The peak, in bytes."""
    running, results = size * (600 + 16 * load.rank) + (100.0 + 50 * _NODES * has_spectrum) * load.rank**2, 0
    if "two_time" in request.outputs:
        running += 40 * load.steps * (size + load.steps * (_NODES if has_spectrum else 1))
        results += 2 * load.reports**2
    if "fields" in request.outputs:
        results += load.reports * request.field_bins**2
    return running + 80 * replicas * results


def known_force(point: Point) -> tuple[float, bool]:
    """A typical slope of the force, and whether it is smooth."""
    return _KNOWN_FORCES.get(point.rule.name, (0.5, False))


def guessed_load(point: Point, request: Request, reports: int, slope: float | None = None) -> Load:
    """A perceptron's load up to the given number of times, without a trial run."""
    typical, smooth = known_force(point)
    slope = typical if slope is None else slope
    eta, alpha, horizon = point.eta * point.kappa, point.alpha, request.times[reports - 1]
    top = top_variance(point)
    if point.mode == "online":
        if point.rule.name == "perceptron" and eta:  # its slope goes as 1/|J|, and decay holds |J| near 0.3η/√λ
            slope = max(slope, 2 * math.sqrt(point.weight_decay) / eta)
        rate = eta * slope * (top + 2 / math.sqrt(max(alpha, 1) / top)) + eta * eta * slope * slope + point.weight_decay
    else:
        rate = eta * slope * (math.sqrt(top) + alpha**-0.5) ** 2 + point.weight_decay * (
            1 if point.temperature else 0.25
        )
    if point.step:
        steps = horizon / point.step
    else:
        coarse = 1.25 * horizon * with_momentum(point, rate) + 2.5 * math.log1p(2 * horizon * eta * top)
        if stiff_damping(point, horizon):
            coarse = 5 * math.log1p(horizon * rate)
        reports = reports if request.has_large_outputs else int(min(reports, 24 + coarse))
        anchors = reports * (1 + (point.averaging_time > 0))
        steps = LEVELS[-1] * max(coarse * max(1, (1e-3 / point.tolerance) ** 0.4) + 0.3 * anchors, anchors)
    count = int(min(steps, 1e9))
    return Load(count, min(count + 1, 30) if smooth and not is_stochastic(point) else count + 1, horizon, reports)


def forecast(point: Point, request: Request) -> Cost:
    """The cost of the finite times, guessed from the parameters alone."""

    def too_far(reports: int) -> bool:
        load = guessed_load(point, request, reports)
        return load.steps > MOST_STEPS or load.rank > _FAR_RANK

    reports, trial = len(request.finite_times), 0.02
    if too_far(reports):
        reports, trial = bisect.bisect(range(1, reports), False, key=too_far), 2.0
        if not reports:
            return Cost(trial, memory=1e8)
    load, alpha, accuracy = guessed_load(point, request, reports), point.alpha, 1e-3 / point.tolerance
    smooth = known_force(point)[1]

    # Samples in all, for an uncertainty of 1e-3.
    if point.mode == "online":
        samples = (1e5 if point.rule.name == "perceptron" else 4e4) * alpha
    else:
        samples = (1e3 if smooth else 4e4) + 1e4 * (1 / point.batch_fraction - 1) * point.step
    if is_nearly_even(point.labels):  # the escape from R = 0 amplifies the noise
        samples += 1e6
    elif controls_size(point) and is_stochastic(point):
        samples = 3 * samples + 1e5
    size = least_size(point, load, 0.1 * alpha * min(point.mode_count, 1e4))
    wanted = (samples if point.has_teacher else 3e5 + samples) * accuracy**2 / LEAST_REPLICAS
    seconds = replica_seconds(point, request, load, size)
    if wanted > size:
        size = int(min(wanted, 2**21))
        seconds += replica_seconds(point, request, load, size)
    peak = memory(request, load, size, LEAST_REPLICAS, point.has_spectrum)
    trial += 3 * reports * measuring_seconds(point)
    return Cost(trial + min(LEAST_REPLICAS * seconds, WORK_LIMIT), memory=min(peak, MEMORY_LIMIT))
