"""What all simulators of committee machines share: their coverage, their measurements and their caveats."""

import functools
from collections.abc import Mapping

import numpy as np

from learndyn.engine.base import ANY_MOMENTUM, ANY_SPECTRUM, CLUSTER_SHAPE, MOMENTUM, SPECTRUM, choices
from learndyn.engine.curves import Curves, Request
from learndyn.model import committee_measures
from learndyn.model.activations import ACTIVATIONS, TEACHER_ACTIVATIONS
from learndyn.model.components import Tabulated, Trait
from learndyn.model.data import rows_of
from learndyn.model.inputs import spectrum_of
from learndyn.model.labels import are_real
from learndyn.model.point import Point
from learndyn.model.units import Activation
from learndyn.simulation import problem
from learndyn.simulation.caveats import add_caveat
from learndyn.simulation.committee.problem import has_few_copies
from learndyn.simulation.observe import held_out, mean_loss
from learndyn.simulation.problem import MOST_WEIGHTS
from learndyn.simulation.stationarity import SAMPLES

OUTPUTS = frozenset({"train_loss", "overlaps"})
PARAMETERS = frozenset(
    {"hidden", "teacher_hidden", "init_head", "teacher_head", "head_rate", "eta", "weight_decay", "temperature", "N"}
    | {"init_norm", "init_error", "label_noise", "teacher_noise", "schedule_offset"}
    | CLUSTER_SHAPE
)
ACCEPTS = choices(
    network={"committee"},
    activation={*ACTIVATIONS, Trait.ACTIVATION},
    teacher_activation={*TEACHER_ACTIVATIONS, Trait.ACTIVATION},
    labels=problem.LABELS | {Trait.MULTI_INDEX, "clusters"},
    start=problem.STARTS,
    schedule={"constant", "inverse_time", Trait.EXPLICIT},
    inputs={"gaussian", "binary"},
)
# For the engines that keep all the weights.
WEIGHTS_PARAMETERS = PARAMETERS | MOMENTUM | SPECTRUM | {"data"}
WEIGHTS_ACCEPTS = ACCEPTS | ANY_MOMENTUM | ANY_SPECTRUM | choices(labels=ACCEPTS["labels"] | {"data"})

PLATEAU = (
    "the values at time inf are those of the first state that looked stationary, which in a committee machine may be "
    "a plateau that ends later. Compare them with a long finite time"
)
FEW_COPIES = (
    "a mode has fewer copies than the teacher has units, so these overlap within it and may miss its teacher_power. "
    "Raise N to teacher_hidden times the number of modes"
)


@functools.lru_cache(64)
def _rank(data: Tabulated) -> int:
    return int(np.count_nonzero(rows_of(data).variances))


def _lack_of_room(point: Point) -> str | None:
    """Why the teachers, or the units at the start, cannot be orthogonal. A mode without variance holds neither."""
    (K, M), directions, for_teachers = point.units, point.N, point.N
    if isinstance(point.spectrum, Tabulated):
        directions, for_teachers = (int((part > 0).sum()) * point.N // len(part) for part in spectrum_of(point))
    if not point.has_spectrum and directions < K + M:
        return "the start needs a direction for each unit and each teacher. Raise N to at least hidden + teacher_hidden"
    if for_teachers < M:
        return f"the modes that have a teacher_power hold only {for_teachers} of the teacher's {M} units. Raise N"
    if point.start == "random" or not point.init_norm:
        return None
    if (directions := _rank(point.data) if point.data else directions) < K + M:
        return (
            f"an exact start needs {K + M} directions for the units and the teacher, and the inputs vary in only "
            f"{directions}. Set start: random, or lower hidden"
        )
    return None


def refusal(point: Point, *, keeps_weights: bool = True) -> str | None:
    """What no simulator of a committee machine can do."""
    K, M = point.units
    if "error" in point.rule.asks:
        return "no theory tells a committee machine its error. Use a rule that does not ask for it"
    if reason := _lack_of_room(point):
        return reason
    if keeps_weights and (K + M) * point.N > MOST_WEIGHTS:
        return f"it keeps at most {MOST_WEIGHTS:g} weights, the teacher's included. Lower N or hidden"
    return None


def overlaps(J: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(R, P) of weights (..., K, N). P comes from the parts across B themselves, so it is accurate when small."""
    R = J @ B.T
    across = J - R @ B
    return R, across @ across.swapaxes(-1, -2)


def set_variables(point: Point, request: Request) -> tuple[str, ...]:
    """What is measured on the training set."""
    errors = ("train_error",) * (not are_real(point))
    return () if point.complete_set else errors + ("train_loss",) * request.wants_train_loss(point)


def on_set(point: Point, request: Request, output: np.ndarray, S: np.ndarray) -> dict[str, np.ndarray]:
    """The `set_variables`, from the network's outputs (..., p)."""
    error = 0.5 - 0.5 * np.mean(np.sign(S) * np.sign(output), axis=-1)
    names = set_variables(point, request)
    return {name: mean_loss(point, output, S) if name == "train_loss" else error for name in names}


def held_out_variables(point: Point) -> tuple[str, ...]:
    """What is measured on the rows of the data that are left out."""
    return ("gen_error",) * (not are_real(point)) + ("loss",) * point.rule.has_loss if point.data else ()


def on_held_out(point: Point, J: np.ndarray, a: np.ndarray) -> dict[str, np.ndarray]:
    """The `held_out_variables` of the students J (states, K, N) and a (states, K)."""
    if not point.data:
        return {}
    g, X = Activation.of(point.activation), rows_of(point.data).inputs
    found = held_out(point, np.array([g(X @ units.T) @ head for units, head in zip(J, a, strict=True)]))
    return {name: found[name] for name in held_out_variables(point)}


def variables(
    point: Point, request: Request, R: np.ndarray, P: np.ndarray, a: np.ndarray, of_set: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """All that is reported of some states, one row each."""
    scrambling = 1 + point.seed + 2**32 * point.noise_seed  # so that the integrals' error is part of the runs' scatter
    return committee_measures.measure(point, R, P, a, "overlaps" in request.outputs, scrambling) | dict(of_set)


def measuring_seconds(point: Point) -> float:
    """About what `variables` takes for one state."""
    rows = point.data.shape[0] if point.data else 0
    return 3e-5 + committee_measures.seconds(point) + rows * (5e-10 * point.N + point.hidden * (2e-8 + 5e-11 * point.N))


def memory(point: Point, request: Request) -> float:
    """The bytes that the measurements take, with the copies made in measuring them."""
    (K, M), rows = point.units, len(request.times) + 12 * SAMPLES * request.wants_steady_state
    of_data = 8 * point.data.shape[0] * (4 * point.N + 3 * K) if point.data else 0
    return 8 * (K + M) * 5 * (rows * K + committee_measures.POINTS) + of_data


def add_caveats(curves: Curves, row: int, point: Point) -> None:
    if has_few_copies(point):
        add_caveat(curves, row, FEW_COPIES)
    if curves.request.wants_steady_state:
        add_caveat(curves, row, PLATEAU, -1)
