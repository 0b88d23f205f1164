"""The gradient flow on a fixed set at T = 0, with error control.

A step is the third-order Runge-Kutta step of Bogacki & Shampine (1989) where that is stable. A longer one is the
second-order Chebyshev step of Sommeijer, Shampine & Verwer (1998), whose s stages are stable up to 0.65 s² times
the fastest relaxation time. Both are judged by their defect in the trapezoidal rule, relative to |J|, which bounds
the angle that gen_error measures. Times in between come from the cubic through both ends and their velocities.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.simulation.batch.learner import Learner, Work, length
from learndyn.simulation.batch.reasons import COLLAPSE, JUMPS
from learndyn.simulation.batch.stepper import Stepper

_STABLE = 2.2  # h·rate, short of the third-order step's limit of 2.51
_MOST_STAGES = 200


@functools.cache
def _chebyshev(stages: int) -> tuple[float, list[tuple[float, ...]]]:
    """The first stage's time, and (μ, ν, μ̃, γ̃, c) of each later stage, as in the paper."""
    w0 = 1 + 2 / (13 * stages**2)
    T, dT, ddT = [1.0, w0], [0.0, 1.0], [0.0, 0.0]
    for _ in range(stages - 1):
        ddT.append(2 * w0 * ddT[-1] - ddT[-2] + 4 * dT[-1])
        dT.append(2 * w0 * dT[-1] - dT[-2] + 2 * T[-1])
        T.append(2 * w0 * T[-1] - T[-2])
    w1 = dT[-1] / ddT[-1]
    b = [ddT[max(j, 2)] / dT[max(j, 2)] ** 2 for j in range(stages + 1)]
    later: list[tuple[float, ...]] = []
    for j in range(2, stages + 1):
        mu = 2 * b[j] / b[j - 1]
        later.append((mu * w0, -b[j] / b[j - 2], mu * w1, (b[j - 1] * T[j - 1] - 1) * mu * w1, w1 * ddT[j] / dT[j]))
    return b[1] * w1, later


def _grid_value(h: float) -> float:
    """h rounded down to a power of 2^¼, so that rounding errors, which vary with the task, leave it unchanged."""
    return 2 ** (math.floor(4 * math.log2(h)) / 4)


class Trial(NamedTuple):
    """A step that is yet to be judged: the state and the drift at its end, its defect's length, and its path."""

    w: np.ndarray
    v: np.ndarray
    defect: float
    cubic: np.ndarray


class AdaptiveFlow(Stepper):
    """`cubic` holds the coefficients of the last step, from `began` to `clock`; `area` reaches to `summed`."""

    saved = (*Stepper.saved, "v", "rate", "h", "reach", "cubic", "began", "summed")
    has_chebyshev_steps = True

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.v, self.cubic = np.zeros_like(self.w), np.zeros((4, len(self.w)))
        self.rate = self.h = self.began = self.summed = 0.0
        self.reach = self.point.init_norm  # the scale of |J|: its largest value so far
        self.allowed = math.pi * self.point.flow_tolerance / 2
        self.allowed /= max(self.point.teacher_length, 1)  # distant clusters make gen_error that much steeper in J
        if learner.jumps:
            # The defect is then mostly chatter about the jump, which points in no direction and does not add up.
            self.caveat, self.allowed = JUMPS, 10 * max(self.point.flow_tolerance, 1e-6)

    def _stiffness(self, w: np.ndarray) -> float:
        rate = self.learner.stiffness(1e-4 * self.learner.norm(w), skip_jumps=self.learner.jumps)
        return 1 / _grid_value(1 / (1.05 * rate)) if 1e-300 < rate < math.inf else 1e-300

    def _third_order(self, h: float) -> Work[np.ndarray]:
        w, v, t = self.w, self.v, self.clock
        second = yield from self.learner.velocity(w + h / 2 * v, t + h / 2)
        third = yield from self.learner.velocity(w + 3 * h / 4 * second, t + 3 * h / 4)
        return w + h / 9 * (2 * v + 3 * second + 4 * third)

    def _stabilised(self, h: float) -> Work[np.ndarray]:
        c, later = _chebyshev(1 + int(math.sqrt(1 + 1.54 * h * self.rate)))
        before, moved = np.zeros_like(self.w), c * h * self.v
        for mu, nu, mu_tilde, gamma_tilde, next_c in later:
            v = yield from self.learner.velocity(self.w + moved, self.clock + c * h)
            before, moved, c = moved, mu * moved + nu * before + h * (mu_tilde * v + gamma_tilde * self.v), next_c
        return self.w + moved

    def _try(self, h: float, stiff: bool) -> Work[Trial]:
        w = self.learner.on_sphere((yield from (self._stabilised(h) if stiff else self._third_order(h))))
        v = yield from self.learner.velocity(w, self.clock + h)
        moved = w - self.w
        defect = moved - h / 2 * (self.v + v)
        cubic = np.array([self.w, h * self.v, 3 * moved - h * (2 * self.v + v), -2 * defect])
        return Trial(w, v, length(defect), cubic)

    def _begin(self, mark: float) -> Work[None]:
        self.v = yield from self.learner.velocity(self.w, 0.0)
        self.rate = self._stiffness(self.w)
        self.h = _grid_value(min(mark, 1 / self.rate) / 16)
        if not self.reach:
            v, rate = self.v, self.learner.rate
            if self.learner.scheduled:  # its first rate may be 0
                rate = self.learner.scheduled.base
                v = yield from self.learner.mean_force(self.w, rate)
            self.reach = length(v) * min(self.h, 1 / (rate or 1))

    def _shortest(self) -> float:
        """A force with jumps looks alike at every scale near J = 0, where error control alone would never move."""
        speed = length(self.v)
        return (
            _grid_value(0.05 * self.allowed * self.reach / speed)
            if self.learner.jumps and 0 < speed < math.inf
            else 0.0
        )

    def step(self, mark: float, end: float) -> Work[None]:
        learner, t = self.learner, self.clock
        if not self.h:
            yield from self._begin(mark)
        shortest = self._shortest()
        h = max(self.h, shortest)
        if "time" in self.point.rule.asks:  # nothing in the present state tells when such a rule will act
            h = min(h, max(t, mark) / 32)
        if h >= end - t and not self.is_near_end:
            self.is_near_end = True
            return
        h = unscheduled = min(h, end - t)
        tolerance = min(self.point.flow_tolerance, 1e-4)
        while learner.scheduled and not learner.scheduled.allows(t, h, learner.norm(self.w), 0.0, tolerance, t + h):
            h /= 2
        stiff = self.has_chebyshev_steps and h * self.rate > _STABLE
        w, v, defect, cubic = yield from self._try(h, stiff)

        norm = max(learner.norm(w), learner.norm(self.w))
        error = max(defect / (self.allowed * norm), 1e-12) if norm else 1e-12
        if learner.scheduled and h * (learner.rate + self.rate) <= 1e-3 * tolerance:
            # A rate that sets in at J = 0 has a defect of the size of J, however short the step.
            error = min(error, 0.1)
        if not math.isfinite(error + norm):
            error, h = math.inf, h / 4
            if h < 1e-200:  # the velocity itself is infinite
                self.w = np.full_like(w, math.inf)
                return
        # The second-order step's errors add up, so they are allowed per e-fold of time.
        stiff_error = error * max(1, (t + h) / (4 * h))
        if (stiff_error if stiff else error) <= 1 or (h <= shortest and error < math.inf):
            # Only chatter is left, or all that ever moved J from 0 was chatter.
            lost = h <= shortest and defect > 0.03 * norm and t > 100 * shortest
            stuck = learner.jumps and not self.point.init_norm and t + h >= mark and norm < self.allowed * self.reach
            if learner.scheduled:  # J may be small because the rate was
                stuck = stuck and h <= shortest and defect > 0.03 * norm
            if stuck or (lost and norm < 0.1 * self.reach):
                raise Unsupported(COLLAPSE)
            if self.point.averaging_time:
                self._sum_to(t)
            self.cubic = cubic
            self.w, self.v, self.began, self.clock = w, v, t, end if h == end - t else t + h
            self.rate, self.reach = self._stiffness(w), max(self.reach, norm)
            if h < unscheduled and error < 0.1:  # the schedule cut it short, which says nothing about the next
                return
        plain = min(h * max(0.85 * error ** (-1 / 3), 0.2), _STABLE / self.rate)
        stabilised = min(h * max(0.85 * stiff_error ** (-1 / 2), 0.2), _MOST_STAGES**2 / 1.6 / self.rate)
        self.h = _grid_value(min(max(plain, stabilised * self.has_chebyshev_steps), 4.001 * h))

    def _state_at(self, time: float) -> np.ndarray:
        return ((time - self.began) / (self.clock - self.began)) ** np.arange(4) @ self.cubic

    def _area_between(self, start: float, end: float) -> np.ndarray:
        h, powers = self.clock - self.began, np.arange(1, 5)
        lower, upper = (((t - self.began) / h) ** powers for t in (start, end))
        return h * (upper - lower) / powers @ self.cubic

    def _sum_to(self, time: float) -> None:
        if time > self.summed:
            self.area += self._area_between(self.summed, time)
            self.summed = time

    def read(self, mark: float) -> tuple[np.ndarray, np.ndarray]:
        if self.point.averaging_time:
            self._sum_to(mark)
        w, area = super().read(mark)
        if mark < self.clock:
            w = self.learner.on_sphere(self._state_at(mark))
        return w, area
