"""What all simulators of committee machines share: their coverage, their measurements and their caveats."""

from collections.abc import Mapping

import numpy as np

from learndyn.engine.base import choices
from learndyn.engine.curves import Curves, Request
from learndyn.model import committee_measures
from learndyn.model.activations import ACTIVATIONS, TEACHER_ACTIVATIONS
from learndyn.model.components import Trait
from learndyn.model.labels import are_real
from learndyn.model.point import Point
from learndyn.simulation import problem
from learndyn.simulation.caveats import add_caveat
from learndyn.simulation.observe import mean_loss
from learndyn.simulation.stationarity import SAMPLES

MOST_WEIGHTS = 10**8

OUTPUTS = frozenset({"train_loss", "overlaps"})
PARAMETERS = frozenset(
    {"hidden", "teacher_hidden", "init_head", "teacher_head", "head_rate", "eta", "weight_decay", "temperature", "N"}
    | {"init_norm", "init_error", "label_noise", "teacher_noise", "schedule_offset"}
)
ACCEPTS = choices(
    network={"committee"},
    activation={*ACTIVATIONS, Trait.ACTIVATION},
    teacher_activation={*TEACHER_ACTIVATIONS, Trait.ACTIVATION},
    labels=problem.LABELS | {Trait.MULTI_INDEX},
    start=problem.STARTS,
    schedule={"constant", "inverse_time", Trait.EXPLICIT},
    inputs={"gaussian", "binary"},
)

PLATEAU = (
    "the values at time inf are those of the first state that looked stationary, which in a committee machine may be "
    "a plateau that ends later. Compare them with a long finite time"
)


def refusal(point: Point, *, keeps_weights: bool = True) -> str | None:
    """What no simulator of a committee machine can do."""
    K, M = point.units
    if "error" in point.rule.asks:
        return "no theory tells a committee machine its error. Use a rule that does not ask for it"
    if point.N < K + M:
        return "the start needs a direction for each unit and each teacher. Raise N to at least hidden + teacher_hidden"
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


def variables(
    point: Point, request: Request, R: np.ndarray, P: np.ndarray, a: np.ndarray, of_set: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """All that is reported of some states, one row each."""
    scrambling = 1 + point.seed + 2**32 * point.noise_seed  # so that the integrals' error is part of the runs' scatter
    return committee_measures.measure(point, R, P, a, "overlaps" in request.outputs, scrambling) | dict(of_set)


def measuring_seconds(point: Point) -> float:
    """About what `variables` takes for one state."""
    return 3e-5 + committee_measures.seconds(point)


def memory(point: Point, request: Request) -> float:
    """The bytes that the measurements take, with the copies made in measuring them."""
    (K, M), rows = point.units, len(request.times) + 12 * SAMPLES * request.wants_steady_state
    return 8 * (K + M) * 5 * (rows * K + committee_measures.POINTS)


def add_caveats(curves: Curves, row: int) -> None:
    if curves.request.wants_steady_state:
        add_caveat(curves, row, PLATEAU, -1)
