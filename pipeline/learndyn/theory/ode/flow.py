"""The equations of motion on a complete training set (Mace & Coolen 1998, eqs. 12, 13, 87 and 88).

With J = |J|, a the angle to the teacher, and noise n = Dη²⟨f²⟩ + 2T (D = 1 on-line, 0 in batch):

    dJ/dt = η⟨fu⟩ + n/2J − λJ        da/dt = −η⟨fv⟩/J + n cot(a)/2J²        dθ/dt = bias_rate·η⟨f⟩

They are solved for y = (ln J, ln tan(a/2), asinh(θ/J)). An absolute error in y is a relative one in a small angle,
and power laws and exponentials are straight lines.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import owens_t

from learndyn.engine.base import Unsupported
from learndyn.model import rates
from learndyn.model.labels import are_real, is_even
from learndyn.model.measures import disagreement, mixture_error
from learndyn.model.point import Point
from learndyn.model.schedules import CONSTANT, INVERSE_TIME, NORMALIZING, OPTIMAL
from learndyn.theory.ode import teacher
from learndyn.theory.ode.averages import Averages, homogeneity
from learndyn.theory.ode.quadrature import FF, FU, FV, F
from learndyn.theory.ode.schedule import Rate

LENGTH, ANGLE, BIAS = range(3)
ON_AXIS = 1000.0  # |y[ANGLE]| of a student parallel to the teacher, or opposite to it
LEAST_SIN = 1e-100
_LEAST_LOG_SIZE = -92.0  # a student this small is far below any scale that a rule can have
_HUGE_NORM = 1e20
NEAR_HALF = 1e-7  # the cos a that stands for E = 1/2 where the rate diverges; it is reached at t of order 1e-14

State = Sequence[float]


class ScheduleValues(NamedTuple):
    """What a student is told as a function of time: see `model.rates.ScheduleTable`."""

    rate: float
    decay: float
    error: float


class Terms(NamedTuple):
    """The parts of the equations at one state. `growth` is d ln J/dt before decay."""

    norm: float
    cos: float
    sin: float
    bias: float
    moments: list[float]
    eta: float
    noise: float
    growth: float
    rate: float
    decay: float
    error: float
    time: float

    @property
    def told(self) -> ScheduleValues:
        return ScheduleValues(self.rate, self.decay, self.error)

    @property
    def damping(self) -> float:
        """γ = η⟨∂f/∂x⟩ − λ: the growth rate of any part of the weights across the teacher."""
        return self.eta * (self.moments[FU] - self.cos * self.moments[FV] / self.sin) / self.norm - self.decay


def coordinates(R: float, P: float, bias: float) -> list[float]:
    """y of a student that is not zero."""
    norm = math.hypot(R, P)
    angle = math.copysign(ON_AXIS, -R) if norm * LEAST_SIN >= P else -math.asinh(R / P)
    return [math.log(norm), angle, math.asinh(bias / norm)]


def undefined(point: Point) -> str | None:
    """Why the point's schedule or rule has no meaning, as far as its parameters tell."""
    if not point.has_teacher and ("error" in point.rule.asks or point.schedule == OPTIMAL):
        return "this rule or schedule needs the error, which needs a teacher; use sign or linear labels"
    if point.schedule not in (NORMALIZING, OPTIMAL):
        return None
    if point.mode != "online":
        return f"the {point.schedule} schedule balances the noise of on-line learning; set mode: online"
    if point.init_norm == 0:
        return f"the {point.schedule} schedule needs a student with a direction; set init_norm above 0"
    if point.schedule == OPTIMAL:
        if point.init_error > 0.5 or point.label_noise > 0.5:
            return "no positive rate is optimal at an error or a label_noise above 1/2; lower it"
        if point.bias_rate or point.init_bias:
            return "the optimal schedule is that of a student without a bias; set bias_rate and init_bias to 0"
    return None


class Flow:
    """The velocity of one point.

    `singular`: the rate or the force diverges at the start, E = 1/2. If then J is `unbounded`, it grows with N in
    the first steps. Its direction still obeys the equations at J = inf, and y holds ln J up to a constant.
    Under `constraint: decay` those steps leave J `adrift`, at an unknown length, if the force grows in proportion to J.
    """

    def __init__(self, point: Point, fineness: int = 1, nodes: int = 3) -> None:
        self.point = point
        self.averages = Averages(point, fineness, nodes)
        self.rate = Rate(point.schedule) if point.schedule.function else None
        self.online = point.mode == "online"
        self.moving = [LENGTH, ANGLE, BIAS] if point.bias_rate else [LENGTH, ANGLE]
        self.boundary, steps = teacher.boundary(point), self.averages.steps
        # With a bias or real labels, the student can fit the teacher on the scale of the angle alone.
        self.narrow = bool(point.bias_rate or point.init_bias or not steps or any(steps.biases))
        self._asks_error = "error" in point.rule.asks
        if (self._asks_error or point.schedule == OPTIMAL) and not (self.boundary and self.boundary.is_threshold):
            raise Unsupported(
                "this rule or schedule needs an error that falls with the angle, which that of "
                f"teacher '{point.labels}' does not; use another rule or schedule"
            )
        self._on_equator = bool(point.labels.function and point.init_error == 0.5)
        self.norm_power = self._norm_power()
        self.singular = self.unbounded = self.adrift = False
        if point.init_error == 0.5 and point.init_norm > 0 and (self._asks_error or point.schedule == OPTIMAL):
            self._examine_start()

    def _norm_power(self) -> float:
        """The power of J in the rate that makes the angle's motion independent of J (eqs. 46, 47)."""
        point = self.point
        if point.schedule not in (NORMALIZING, OPTIMAL) or point.constraint != "none":
            return 0.0
        degree = homogeneity(point.rule, point.rule_arguments, are_real(point))
        if degree is None and point.schedule == OPTIMAL:
            raise Unsupported(
                "the optimal schedule needs a force that keeps its shape as |J| changes (Mace & Coolen eq. 45), "
                "and this one does not; set a constraint"
            )
        return 0.0 if degree is None or math.isnan(degree) else 1 - degree

    def _examine_start(self) -> None:
        idle = self.rate and not self.rate(0.0, self.point.init_norm) > 0

        def kick(norm: float, cos: float) -> float:
            terms = self.terms(0.0, norm, cos, math.sqrt(1 - cos * cos), self.point.init_bias)
            return ((1.0 if idle else terms.eta) / norm) ** 2 * terms.moments[FF]

        near, far = kick(self.point.init_norm, NEAR_HALF), kick(self.point.init_norm, 100 * NEAR_HALF)
        self.singular = near > 2 * far
        if self.singular and idle:
            raise Unsupported("the force diverges at E = 1/2 while the rate starts from 0; set init_error below 0.5")
        leaps = near > 5000 * far and self.online
        self.unbounded = leaps and self.point.constraint == "none"
        if leaps and self.point.constraint == "decay":
            on_sphere = self.terms(0.0, self.point.init_norm, NEAR_HALF, 1.0, self.point.init_bias)
            longer = self.terms(0.0, 2 * on_sphere.norm, NEAR_HALF, 1.0, on_sphere.bias, on_sphere.told)
            self.adrift = longer.moments[FF] > 3.999 * on_sphere.moments[FF]
        if self.unbounded and self.point.weight_decay and (self.point.temperature or self.point.init_bias):
            raise Unsupported(
                "from E = 1/2 this rate makes |J| grow with N, and decay undoes that by t ~ ln N, after which heat "
                "or the bias acts; set init_error below 0.5, or a constraint"
            )
        if self.unbounded and not math.isclose(kick(_HUGE_NORM, 0.5), kick(_HUGE_NORM / 1e8, 0.5), rel_tol=1e-6):
            raise Unsupported(
                "the force diverges at E = 1/2 and does not scale with |J|, so no limit N = inf exists; "
                "set init_error below 0.5, or a constraint"
            )

    def student(self, y: State) -> tuple[float, float, float, float]:
        """(J, cos a, sin a, θ), kept within the range of floating-point numbers."""
        length, angle, tilt = y
        if self.unbounded:
            length = math.log(_HUGE_NORM)
        length = min(max(length, _LEAST_LOG_SIZE - abs(tilt)), 50.0)
        norm = math.exp(max(length, -300.0))
        if not self.point.bias_rate:
            bias = self.point.init_bias
        elif abs(tilt) < 20:
            bias = norm * math.sinh(tilt)
        else:
            bias = math.copysign(math.exp(min(length + abs(tilt), 60.0)) / 2, tilt)
        return norm, -math.tanh(angle), max(1 / math.cosh(min(abs(angle), 300.0)), LEAST_SIN), bias

    def error(self, norm: float, cos: float, sin: float, bias: float) -> float:
        """E. The integrator needs it smooth at small angles, so 1 − cos a is not formed by subtraction."""
        if self.point.is_mixture:
            return float(mixture_error(self.point, norm * cos, norm * sin, bias))
        assert self.boundary
        (k,) = self.boundary.biases
        if norm and not (bias or k):
            return math.atan2(sin, cos) / math.pi
        if not norm:
            return float(disagreement(0.0, 0.0, bias, k))
        h, versine = bias / norm, sin * sin / (1 + cos) if cos > 0 else 1 - cos
        both = sum(
            owens_t(a, (b - a + versine * a) / a / sin) if a else math.copysign(0.25, b) for a, b in ((h, k), (k, h))
        )
        return max(0.0, 2 * float(both) + ((h < 0) != (k < 0)))

    def terms(
        self, time: float, norm: float, cos: float, sin: float, bias: float, told: ScheduleValues | None = None
    ) -> Terms:
        """With `told`, of a student that strays from the theory's curve but is told what holds on it."""
        point = self.point
        if cos < NEAR_HALF / 2 and not told and (self.singular or point.schedule == OPTIMAL):
            raise Unsupported("the error is driven to 1/2, where this rate or force diverges; lower eta or temperature")
        error = told.error if told else self.error(norm, cos, sin, bias) if self._asks_error else math.nan
        moments = self.averages(norm, cos, sin, bias, time, error)
        if point.bias_rate:  # a mean force that cancels must not drive the bias by its rounding error
            moments[F] = math.copysign(max(abs(moments[F]) - 1e-14 * math.sqrt(moments[FF]), 0.0), moments[F])
        if self._on_equator and abs(cos) < 1e-20 and self._is_balanced(moments):
            moments[FV] = 0.0
        eta, rate = point.eta, 1.0
        if self.rate:
            eta *= self.rate(time, norm)
        elif point.schedule == INVERSE_TIME:
            eta *= rates.inverse_time(norm, time, point.schedule_offset)
        elif point.schedule != CONSTANT:
            scale = norm**self.norm_power
            rate = told.rate if told else self._scheduled(norm, cos, sin, moments) / scale
            eta *= rate * scale
        noise = (eta * eta * moments[FF] if self.online else 0.0) + 2 * point.temperature
        growth = (eta * moments[FU] + noise / (2 * norm)) / norm if norm else math.nan
        if point.constraint == "none":
            decay = point.weight_decay
        else:
            decay = told.decay if told and point.constraint == "decay" else growth
        return Terms(norm, cos, sin, bias, moments, eta, noise, growth, rate, decay, error, time)

    def _is_balanced(self, moments: list[float]) -> bool:
        """Whether nothing but the error of the quadrature would lead a student away from R = 0."""
        even = is_even(self.point.labels) and not self.point.teacher_bias
        return abs(moments[FV]) <= (1e-8 if even else 1e-13) * math.sqrt(moments[FF])

    def _scheduled(self, norm: float, cos: float, sin: float, moments: list[float]) -> float:
        if moments[FF] == 0:
            return 0.0
        if self.point.schedule == NORMALIZING:
            if moments[FU] > 1e-12 * math.sqrt(moments[FF]):
                raise Unsupported(
                    "the force lengthens the weights, so no positive rate keeps |J| fixed; "
                    "use a constraint in place of the normalizing schedule"
                )
            return max(0.0, rates.normalizing(norm * moments[FU], moments[FF]))
        if self.point.labels.function and moments[FV] < -1e-12 * math.sqrt(moments[FF]):
            raise Unsupported("the force turns the student away from the teacher, so no positive rate is optimal")
        return rates.optimal(norm, cos, sin * moments[FV], moments[FF])

    def rates(self, y: State, terms: Terms) -> list[float]:
        """dy/dt from the terms at y."""
        norm, cos, sin, bias, moments, eta, noise, growth, _, decay, _, _ = terms
        stretch, turn, tilt = growth - decay, 0.0, 0.0
        if abs(y[ANGLE]) < ON_AXIS / 2:
            turn = (noise * cos / (2 * norm * sin) - eta * moments[FV]) / (norm * sin)
        if self.point.bias_rate:
            tilt = self.point.bias_rate * eta * moments[F] / math.hypot(norm, bias) - math.tanh(y[BIAS]) * stretch
        return [stretch, turn, tilt]

    def at(self, time: float, y: State, told: ScheduleValues | None = None) -> Terms:
        return self.terms(time, *self.student(y), told)

    def velocity(self, time: float, y: State, told: ScheduleValues | None = None) -> list[float]:
        return self.rates(y, self.at(time, y, told))

    def jacobian(self, time: float, y: State, told: ScheduleValues | None = None) -> np.ndarray:
        """∂(dy/dt)/∂y by central differences."""
        _, _, sin, _ = self.student(y)
        narrow = max(sin, 1e-8) if self.narrow else 1.0
        turn = min(1.0, max(abs(y[ANGLE]), NEAR_HALF)) if self.singular and not told else 1.0
        matrix = np.zeros((3, 3))
        for k in self.moving:
            h = max(1e-4 * (turn if k == ANGLE else narrow), 1e-14 * abs(y[k]))
            above, below = list(y), list(y)
            above[k] += h
            below[k] -= h
            pairs = zip(self.velocity(time, above, told), self.velocity(time, below, told), strict=True)
            matrix[:, k] = [(a - b) / (above[k] - below[k]) for a, b in pairs]
        return matrix

    def damping(self, time: float, y: State) -> float:
        """γ, which on the axis is the limit of small angles."""
        furthest = 200.0 if self.averages.steps else 13.0  # nearer in, real labels lose it to rounding
        return self.at(time, [y[LENGTH], min(max(y[ANGLE], -furthest), furthest), y[BIAS]]).damping
