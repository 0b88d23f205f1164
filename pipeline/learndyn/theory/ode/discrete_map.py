"""Batch gradient descent with a finite step s: the exact map at N = inf.

The mean force lies in the plane of student and teacher. The sampling noise of M examples and the heat are
orthogonal to both, and add to P² alone:

    R' = R + s(η⟨fz⟩ − λR)        P'² = (1 + sγ)² P² + s²η²⟨f²⟩ N/M + 2Ts        θ' = θ + s·bias_rate·η⟨f⟩
"""

import math
from array import array
from collections.abc import Iterator

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Status
from learndyn.engine.reasons import STEP_TOO_LONG
from learndyn.model.rates import ScheduleTable
from learndyn.theory.ode.flow import ANGLE, BIAS, LEAST_SIN, ON_AXIS, Flow, ScheduleValues, State, Terms, coordinates
from learndyn.theory.ode.quadrature import FF, FU, FV, F
from learndyn.theory.ode.schedule import ending
from learndyn.theory.ode.steady import GROWS, Limit, Watch, late_time, limit
from learndyn.theory.ode.students import SMALL, Students
from learndyn.theory.ode.trajectory import Trajectory

MOST_STEPS = 2_000_000
OSCILLATES = "no steady state: gradient descent keeps oscillating at this step; lower step or eta"
STILL_CHANGING = f"the schedule still changes after {MOST_STEPS:,} steps; use finite times, or set step to 0"
_STILL_SETTLING = "gradient descent oscillates, and settles too slowly to follow; lower step or eta a little"
_SEARCH_STEPS = 100_000  # in search of smooth motion


def _noise(flow: Flow, terms: Terms) -> float:
    """What one step adds to P²."""
    s = flow.point.step
    return (s * terms.eta) ** 2 * terms.moments[FF] / flow.point.batch_ratio + 2 * flow.point.temperature * s


def _decay_and_scale(flow: Flow, terms: Terms) -> tuple[float, float]:
    """(δ, c): a step is J' = c·(J + δJ + push). With a constraint, one of the two holds the length."""
    point, s = flow.point, flow.point.step
    if point.constraint == "none":
        return -s * point.weight_decay, 1.0
    along = s * terms.eta * terms.moments[FU] / terms.norm
    across = ((s * terms.eta * terms.moments[FV]) ** 2 + _noise(flow, terms)) / terms.norm**2
    if point.constraint == "normalize":
        return 0.0, 1 / math.sqrt((1 + along) ** 2 + across)
    if across > 1:
        raise Unsupported(STEP_TOO_LONG)
    return -across / (1 + math.sqrt(1 - across)) - along, 1.0


class Descent:
    """The iterates of one point. `table` gives E(t) to a rule that asks for it."""

    def __init__(self, flow: Flow, steps: int, table: ScheduleTable | None = None) -> None:
        self.flow, self._table = flow, table
        self.status, self.reason = Status.OK, ""
        # Each iterate is (R, P, θ, shift, the factor that took the part across the teacher here from the last one).
        self._iterates = array("d", (*flow.point.start_overlaps, flow.point.init_bias, 0.0, 1.0))
        self.steps, self.collapsed = 0, False
        self._advance(steps)

    def _terms(self, k: int) -> Terms:
        R, P, bias = self._iterates[5 * k : 5 * k + 3]
        time, norm = (k + 0.5) * self.flow.point.step, math.hypot(R, P)
        error = float(np.interp(time, self._table.times, self._table.error)) if self._table else math.nan
        least = 1e-7 if not self.flow.averages.steps and P == 0 else LEAST_SIN
        cos, sin = (R / norm, max(P / norm, least)) if norm else (0.0, 1.0)
        return self.flow.terms(time, norm, cos, sin, bias, ScheduleValues(1.0, 0.0, error))

    def _advance(self, steps: int) -> None:
        point, s = self.flow.point, self.flow.point.step
        R, P, bias, shift, _ = self._iterates[-5:]
        scalable = point.bias_rate or not point.init_bias
        try:
            while self.steps < steps and self.status == Status.OK:
                terms = self._terms(self.steps)
                (decay, scale), push = _decay_and_scale(self.flow, terms), s * terms.eta
                fu, fv = terms.moments[FU] if terms.norm else 0.0, terms.moments[FV]
                factor = 1 + decay + push * (fu - terms.cos * fv / terms.sin) / terms.norm if terms.norm else math.nan
                R = scale * (R + decay * R + push * (terms.cos * fu + terms.sin * fv))
                P = scale * math.hypot(factor * P if P else 0.0, math.sqrt(_noise(self.flow, terms)))
                bias += point.bias_rate * push * terms.moments[F]
                size = math.hypot(R, P, bias)
                if scalable and size and (shift < 0 or size < math.exp(SMALL)):
                    # A force that does not shrink with the student brings it back at once.
                    lift = max(SMALL - math.log(size), shift) if size < 1e-30 else 0.0
                    R, P, bias = (value * math.exp(lift) for value in (R, P, bias))
                    shift = shift - lift if size < 1e-30 else 0.0
                if not size * size <= LARGEST_Q:
                    self.status, self.reason = Status.DIVERGED, BLOWN_UP
                    return
                self._iterates.extend((R, P, bias, shift, scale * factor))
                self.steps += 1
        except Unsupported as obstacle:
            self.status, self.reason = Status.UNSUPPORTED, str(obstacle)

    def _columns(self, which: slice | np.ndarray) -> np.ndarray:
        return np.frombuffer(self._iterates).reshape(-1, 5)[which].T.copy()

    def samples(self, count: int) -> Iterator[Terms]:
        for k in np.unique(np.geomspace(1, self.steps, count).astype(int) - 1).tolist() if self.steps else ():
            yield self._terms(k)

    def students(self, steps: np.ndarray) -> Students:
        return Students(*self._columns(steps)[:4])

    def average(self, first: int, last: int) -> tuple[float, ...]:
        """The plain mean of the iterates first, ..., last, as a row of Students."""
        *columns, factors = self._columns(slice(first, last + 1))
        shift = columns[3].max()
        R, P, bias = Students(*columns).unshifted(shift)
        inner = total = 0.0  # the overlaps across the teacher of this iterate with those up to it, and of all pairs
        for square, factor in zip((P**2).tolist(), factors.tolist(), strict=True):
            inner = square + (factor * inner if inner else 0.0)
            total += 2 * inner - square
        return R.mean(), math.sqrt(max(total, 0.0)) / len(R), bias.mean(), shift

    def carried(self, sources: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The factor (step, source) by which a part across the teacher goes from a source to a step not before it."""
        marks = np.union1d(sources, steps)
        marks = marks[marks <= self.steps]
        factors = self._columns(slice(0, marks[-1] + 1))[4]
        pieces = np.multiply.reduceat(factors, np.r_[0, marks[:-1] + 1])
        products = np.cumprod(np.where(np.tri(len(marks), k=-1, dtype=bool), pieces[:, None], 1.0), axis=0)
        matrix = products[
            np.ix_(np.searchsorted(marks, steps), np.searchsorted(marks, sources).clip(0, len(marks) - 1))
        ]
        return np.where(steps[:, None] >= sources, matrix, 0.0)

    def steady_state(self) -> tuple[Limit, float]:
        """The limit, and the factor per step there.

        The map runs until its motion is smooth. From there a flow with the same fixed points takes over.
        """
        if self.flow.rate:
            since = ending(self.flow.point.schedule)[0] / self.flow.point.step
            if since > MOST_STEPS:
                return Limit(Status.UNSUPPORTED, STILL_CHANGING), math.nan
            self._advance(math.ceil(since))
        last_step = self.steps + (_SEARCH_STEPS if self.flow.averages.steps else _SEARCH_STEPS // 10)
        while self.status == Status.OK and self.steps < last_step:
            self._advance(self.steps + 16 + self.steps // 8 if self.steps < _SEARCH_STEPS else self.steps + 5000)
            if self.status != Status.OK or self._cycling():
                break
            R, P, bias, shift, _ = self._columns(slice(-3, None))
            if not (R.any() or P.any()):
                if np.ptp(bias) <= 1e-13 * abs(bias[-1]) or abs(bias[-1]) < 1e-30:
                    return Limit(Status.OK, "", np.array([-np.inf, 0, 0, bias[-1] * math.exp(shift[-1])])), math.nan
            elif np.hypot(R, P).all():
                y = np.array([coordinates(*student) for student in zip(R, P, bias, strict=True)])
                y[:, 0] += shift
                y[:, BIAS] *= bool(self.flow.point.bias_rate)
                if np.abs(y[0] - 2 * y[1] + y[2]).max() < 1e-8:
                    return self._continue(y[-1].tolist())
                if np.hypot(R, P).max() < 1e-13 * min(math.sqrt(self._terms(self.steps).moments[FF]), self._longest()):
                    self.collapsed = True  # the force cancels, to rounding, while the student shrinks
                    return Limit(Status.OK, "", np.array([-np.inf, 0, 0, bias[-1] * math.exp(shift[-1])])), math.nan
        if self.status == Status.OK:
            if self.steps >= last_step and self._swing(self.steps) < 0.9 * self._swing(self.steps // 2):
                return Limit(Status.UNSUPPORTED, _STILL_SETTLING), math.nan
            return Limit(Status.DIVERGED, OSCILLATES), math.nan
        return Limit(self.status, GROWS if self.reason == BLOWN_UP else self.reason), math.nan

    def _cycling(self) -> bool:
        """Whether the last iterate repeats one shortly before it, though not the one just before."""
        recent = self._columns(slice(-16, None))[:4]
        distances = np.abs(recent[:, :-1] - recent[:, -1:]).max(axis=0) / np.abs(recent[:3]).max()
        return bool(distances[-1] > 1e-4 and distances.min() < 1e-12) and "time" not in self.flow.point.rule.asks

    def _swing(self, step: int) -> float:
        """The size of the oscillation over the last quarter of so many steps."""
        R, P, bias, shift, _ = self._columns(slice(step - step // 4, step))
        return float(np.abs(np.diff(np.array([R, P, bias]) * np.exp(shift), 2)).max())

    def _longest(self) -> float:
        return float(np.hypot(*self._columns(slice(None))[:2]).max())

    def _continue(self, y: list[float]) -> tuple[Limit, float]:
        setting = self.flow.point, self.flow.averages.fineness, self.flow.averages.nodes
        s, flow = self.flow.point.step, _SmoothedMap(*setting)
        now = self.steps * s
        path = Trajectory(flow, late_time(flow, now), Watch(flow, now), now, y)
        found, self.collapsed = limit(path, now), path.collapse < math.inf
        last = path(np.array([path.end]))[0, :3].tolist()
        if found.status != Status.OK or last[0] == -math.inf:
            return found, math.nan
        terms = flow.at(path.end, last)
        decay, scale = _decay_and_scale(flow, terms)
        factor = scale * (1 + decay + s * (flow.damping(path.end, last) + terms.decay))
        multipliers = 1 + s * np.linalg.eigvals(_PlainMap(flow.point, nodes=setting[2]).jacobian(path.end, last))
        if abs(multipliers).max() > 1 + 1e-6 or factor < -1 - 1e-9:
            return Limit(Status.DIVERGED, OSCILLATES), math.nan
        return found, factor


class _PlainMap(Flow):
    """The velocity (y' − y)/s, without the cancellation of that difference."""

    def rates(self, y: State, terms: Terms) -> list[float]:
        s, (norm, cos, sin, bias, moments, eta, *_) = self.point.step, terms
        decay, _ = _decay_and_scale(self, terms)
        along, across = decay + s * eta * moments[FU] / norm, s * eta * moments[FV] / norm
        noise = _noise(self, terms) / norm**2
        length = math.log1p(max(along * (2 + along) + across**2 + noise, -1 + 1e-16)) / 2
        turn = tilt = 0.0
        if abs(y[ANGLE]) < ON_AXIS / 2:  # tan(a/2) = P/(J + R) = (J − R)/P
            side, gamma = math.copysign(1, cos), along - cos * across / sin
            wide = (math.expm1(length) + side * (cos * along + sin * across)) / (1 + abs(cos))
            narrow = gamma * (2 + gamma) + noise / sin**2
            turn = side * (math.log1p(max(narrow, -1 + 1e-16)) / 2 - math.log1p(max(wide, -1 + 1e-16)))
        if self.point.constraint != "none":
            length = 0.0
        if self.point.bias_rate:
            change = s * self.point.bias_rate * eta * moments[F] - bias * math.expm1(length)
            h, dh = bias / norm, change * math.exp(-length) / norm
            tilt = dh / math.hypot(1, h + dh / 2)
        return [length / s, turn / s, tilt / s]


class _SmoothedMap(_PlainMap):
    """The flow whose time-s map is the true one up to s³: the plain velocity, taken half a step back."""

    def rates(self, y: State, terms: Terms) -> list[float]:
        back = [value - self.point.step * rate / 2 for value, rate in zip(y, super().rates(y, terms), strict=True)]
        return super().rates(back, self.at(terms.time, back))
