"""The drift of a batch student, whatever its examples and however it is integrated.

A state is one vector w = (J, θ). Whatever needs the examples is a generator: it yields vectors to be
multiplied by the inputs, so that the caller can do this for many students in one matrix product.
With a spectrum, J and the inputs are whitened (`simulation.problem`).
"""

import abc
import contextlib
import functools
import math
from collections.abc import Generator
from typing import TypeAlias, TypeVar

import numpy as np

from learndyn.engine.base import ANY_MOMENTUM, ANY_SPECTRUM, CLUSTER_SHAPE, MOMENTUM, SPECTRUM, choices
from learndyn.engine.curves import Request
from learndyn.exceptions import RuleError
from learndyn.functions.compiled import ERROR, NORM, TIME
from learndyn.functions.jit import kernel
from learndyn.model.components import Trait
from learndyn.model.force import Force, force_at
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable, inverse_time
from learndyn.model.rules import Rule
from learndyn.model.schedules import CONSTANT, INVERSE_TIME
from learndyn.model.teachers import LINEAR
from learndyn.simulation import problem
from learndyn.simulation.scheduling import ScheduledRate

_Result = TypeVar("_Result")
Work: TypeAlias = Generator[np.ndarray, np.ndarray, _Result]

# What both stepping engines honour.
PARAMETERS = frozenset(
    {"eta", "alpha", "weight_decay", "temperature", "N", "init_norm", "init_error", "label_noise"}
    | {"teacher_bias", "bias_rate", "init_bias", "schedule_offset", "step", "input_noise"}
    | {"averaging_time", "teacher_noise", *MOMENTUM, *SPECTRUM, *CLUSTER_SHAPE}
)
ACCEPTS = choices(
    labels=problem.LABELS | {Trait.MIXTURE},
    start=problem.STARTS,
    schedule={"constant", "inverse_time", Trait.EXPLICIT},
    constraint={"none", "decay", "normalize"},
    inputs={"gaussian", "binary"},
    **ANY_MOMENTUM,
    **ANY_SPECTRUM,
)

# Beside the variables of a state: whether numerical error decides its train_error.
UNDECIDED = "undecided"


def length(vector: np.ndarray) -> float:
    """np.linalg.norm without its overhead."""
    return math.sqrt(vector.dot(vector))


@kernel
def _forces(address: int, state: np.ndarray, x: np.ndarray, bias: float, S: np.ndarray, f: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        value = force_at(address, state, x[i] + bias, S[i])
        f[i] = value
        total += value
    return total


@kernel
def _slopes(
    address: int, state: np.ndarray, x: np.ndarray, bias: float, S: np.ndarray, width: float, gentler: bool
) -> tuple[float, float]:
    total = steepest = 0.0
    for i in range(len(x)):
        field = x[i] + bias
        f = force_at(address, state, field, S[i])
        left = abs(force_at(address, state, field - width, S[i]) - f)
        right = abs(force_at(address, state, field + width, S[i]) - f)
        total += min(left, right) if gentler else (left + right) / 2
        steepest = max(steepest, min(left, right) if gentler else max(left, right))
    return total / (len(x) * width), steepest / width


@functools.lru_cache(maxsize=256)
def _jumps(rule: Rule, arguments: tuple[float, ...], labels: tuple[float, ...]) -> bool:
    """Whether the force is discontinuous in x: bisect each cell of a grid towards its larger change."""
    force = functools.partial(Force(Point("batch", rule, arguments)), norm=1.0, time=1.0, error=0.25)
    reach = 30 + 2 * max((abs(a) for a in arguments if abs(a) < 1e6), default=0)
    S = np.array(labels)[:, None]
    grid = np.sinh(np.linspace(-4, 4.01, 200)) * max(reach, 2 * abs(S).max()) / math.sinh(4)
    low, width = np.tile(grid[:-1], (len(S), 1)), np.diff(grid)
    try:
        with np.errstate(all="ignore"):
            for _ in range(40):
                width = width / 2
                left, middle, right = force(low + np.arange(3)[:, None, None] * width, S)
                low = low + width * (abs(right - middle) > abs(middle - left))
            return bool((abs(right - left) > 1e-6 * (abs(left) + abs(right)) + 1e-9).any())
    except RuleError:  # it matters only if the run meets that field
        return False


class Learner(abc.ABC):
    """One point's force on its examples. A subclass supplies the examples."""

    saved: tuple[str, ...] = ("evaluations",)  # what a checkpoint keeps
    block = 1  # how many states are best measured at once
    smallest_norm = 1e-140  # below it, squares underflow
    deterministic = False
    undecayed = 1  # so many numbers at the end of a state feel neither decay nor heat
    start: np.ndarray

    def __init__(self, point: Point, schedule_table: ScheduleTable | None = None) -> None:
        self.point, self.schedule_table, self.force = point, schedule_table, Force(point)
        self.evaluations = 0
        self.rate = self._base_rate = point.eta * point.kappa  # `rate` is the size of the latest one
        self.scheduled = ScheduledRate(point) if point.schedule.function else None
        self._varies = bool(point.rule.asks) or point.schedule != CONSTANT
        self.multiplier = 0.0  # λ in the latest `velocity`

    @functools.cached_property
    def jumps(self) -> bool:
        """Whether the force is discontinuous in x."""
        point = self.point
        labels = [-1.7, -0.4, 0.4, 1.7] if point.labels == LINEAR else [-1.0, 1.0]
        if point.labels.function or point.data:  # a rule may be defined for its teacher's labels alone
            with contextlib.suppress(RuleError):
                labels = np.unique(self.typical_labels(256)[::51]).tolist()
        return _jumps(point.rule, point.rule_arguments, tuple(labels))

    @functools.cached_property
    def variances(self) -> np.ndarray | None:
        """The factor s on the force, and on the variance of the heat, of each number in a state. None if all are 1."""
        if not self.point.has_spectrum:
            return None
        of_weights = np.resize(problem.variances(self.point), len(self.start) - self.undecayed)
        return np.append(of_weights, np.ones(self.undecayed))

    @functools.cached_property
    def _widths(self) -> np.ndarray | None:
        return None if self.variances is None else np.sqrt(self.variances)

    def typical_labels(self, size: int) -> np.ndarray:
        """Labels of a user's teacher or of data, in ascending order."""
        return problem.typical_labels(self.point, size)

    def overlap(self, w: np.ndarray, other: np.ndarray) -> float:
        """The product of the weights of two states."""
        return w[:-1].dot(other[:-1])

    def norm(self, w: np.ndarray) -> float:
        """|J|, as rules and schedules are told it."""
        return math.sqrt(self.overlap(w, w))

    @abc.abstractmethod
    def mean_force(self, w: np.ndarray, scale: float) -> Work[np.ndarray]:
        """scale · (⟨fξ⟩, bias_rate·⟨f⟩), as a new array."""

    @abc.abstractmethod
    def curvature(self, mean: float, steepest: float) -> float:
        """About the largest eigenvalue of ⟨|f′| ξξᵀ⟩ before whitening, from the mean and the largest |f′|."""

    @abc.abstractmethod
    def observe(self, w: np.ndarray, request: Request) -> dict[str, np.ndarray]:
        """The variables of several states, one row each."""

    def no_steady_state(self) -> str | None:
        """Why there is no steady state, if that is known without a run."""
        return None

    def isotropic(self, random: np.random.Generator) -> np.ndarray:
        """A standard normal vector of weights, as a state."""
        z = np.zeros(len(self.start))
        random.standard_normal(out=z[: -self.undecayed])
        return z

    def heat(self, random: np.random.Generator) -> np.ndarray:
        """The same before whitening, which is how the heat acts."""
        z = self.isotropic(random)
        if self._widths is not None:
            z *= self._widths
        return z

    def canonical_state(self, w: np.ndarray) -> np.ndarray:
        """The state in the form in which the next step starts from it."""
        return w

    def forces(self, x: np.ndarray, bias: float, S: np.ndarray) -> tuple[np.ndarray, float]:
        """f at the fields x + bias, and its sum."""
        f = np.empty_like(x)
        total = _forces(self.force.address, self.force.state, x, bias, S, f)
        self.force.check()
        self._fields = x, bias, S
        return f, total

    def force_term(self, w: np.ndarray, time: float, step: float = 1.0) -> Work[np.ndarray]:
        """step · ηκ(s⟨fξ⟩, bias_rate·⟨f⟩): the drift without decay or constraint."""
        self.evaluations += 1
        mean_force = self.mean_force if self.variances is None else self._whitened_force
        if self._varies:
            state, norm = self.force.state, self.norm(w)
            state[NORM], state[TIME] = norm, time
            if self.schedule_table:
                state[ERROR] = np.interp(time, self.schedule_table.times, self.schedule_table.error)
            if self.point.schedule == INVERSE_TIME:
                self.rate = self._base_rate * inverse_time(norm, time, self.point.schedule_offset)
            if self.scheduled:
                rate = self.scheduled(time, norm)
                self.rate = abs(rate)
                return mean_force(w, step * rate)
        return mean_force(w, step * self.rate)

    def _whitened_force(self, w: np.ndarray, scale: float) -> Work[np.ndarray]:
        v = yield from self.mean_force(w, scale)
        v *= self.variances
        return v

    def velocity(self, w: np.ndarray, time: float, outward: float | None = None) -> Work[np.ndarray]:
        """The drift of the flow. Under a constraint, λ is that of Mace & Coolen eq. 36: it makes dQ/dt = 0.

        It must also balance the heat's push T on Q/2, or with momentum the centrifugal one, `outward`.
        """
        v = yield from self.force_term(w, time)
        J, self.multiplier = w[: -self.undecayed], self.point.weight_decay
        if self.point.constraint != "none":
            self.multiplier = float(
                (J.dot(v[:-1]) + (self.point.temperature if outward is None else outward)) / J.dot(J)
            )
        v[: len(J)] -= self.multiplier * J
        return v

    def on_sphere(self, w: np.ndarray) -> np.ndarray:
        """The state with |J| put back to init_norm, in place, if there is a constraint."""
        if self.point.constraint != "none":
            w[:-1] *= np.divide(self.point.init_norm, length(w[:-1]))
        return w

    def stiffness(self, width: float, skip_jumps: bool = False) -> float:
        """About the fastest relaxation rate at the latest `velocity`, with f′ taken over `width` in x."""
        x, bias, S = self._fields
        width = max(width, 1e-9 * abs(bias)) or 1e-8
        mean, steepest = _slopes(self.force.address, self.force.state, x, bias, S, width, skip_jumps)
        return abs(self.multiplier) + self.rate * (self.curvature(mean, steepest) + self.point.bias_rate * mean)
