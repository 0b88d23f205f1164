"""The equations of a committee machine on fresh examples (Saad & Solla 1995, for any force):

    dR/dt = η⟨d yᵀ⟩ − λR        da/dt = head_rate η⟨f g(x)⟩
    dP/dt = η⟨d uᵀ + u dᵀ⟩ − 2λP + D η²⟨d dᵀ⟩ + 2T

D is 1 on-line and 0 for the gradient flow. A batch step s changes the state by s times this, with D = s/batch_ratio,
and P gains the square of the step's part across the teachers.
"""

import math

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.functions.jit import kernel
from learndyn.model.committee import aligned_start
from learndyn.model.point import Point
from learndyn.model.rates import inverse_time
from learndyn.model.schedules import INVERSE_TIME
from learndyn.theory.committee import averages
from learndyn.theory.committee.symmetry import Coordinates
from learndyn.theory.ode.schedule import Rate

_NEAR_PLATEAU = 0.03  # an asymmetry, relative to the units' length
_UNRESOLVED = "the activation varies too finely for units of this length; smooth it, or keep the weights shorter"


@kernel
def _velocity(R: np.ndarray, P: np.ndarray, means: averages.Averages, eta: float, constants: tuple) -> np.ndarray:
    (K, M), (decay, T, D, s, head_rate) = R.shape, constants
    v = np.empty(K * (M + K + 1))
    for k in range(K):
        for m in range(M):
            v[k * M + m] = eta * means.dy[k, m] - decay * R[k, m]
        for j in range(K):
            drift = eta * (means.du[k, j] + means.du[j, k])
            square = eta**2 * means.across[k, j] - decay * drift + decay**2 * P[k, j]
            v[K * (M + k) + j] = (
                drift - 2 * decay * P[k, j] + s * square + D * eta**2 * means.dd[k, j] + 2 * T * (k == j)
            )
        v[K * (M + K) + k] = head_rate * eta * means.fg[k]
    return v


class Flow:
    """The velocity in `coordinates`. A sampled one takes `count` Sobol points. `work` estimates the seconds spent."""

    def __init__(self, point: Point, coordinates: Coordinates, count: int = 0, scrambling: int = 0) -> None:
        self.point, self.coordinates, self.count = point, coordinates, count
        self.start, self.work = coordinates.of_student(*aligned_start(point)), 0.0
        self._seconds = averages.seconds(point, count, int(coordinates.is_P.sum()))
        self._tabulated = averages.Tabulated(point, coordinates.like) if averages.has_tables(point) else None
        self._sampled = averages.Sampled(point, count, scrambling) if count else None
        self._rate = Rate(point.schedule) if point.schedule.function else None
        self._needs_norm = bool(point.schedule == INVERSE_TIME or point.schedule.asks or "norm" in point.rule.asks)
        constants = point.weight_decay, point.temperature, averages.diffusion(point), point.step, point.head_rate
        self._constants = tuple(map(float, constants))
        self._side, self._signal, self._is_analytic = (-1) ** scrambling, 1.0, averages.is_analytic(point)
        is_rough = self._sampled and not self._tabulated and self._sampled.has_jumps()
        self._least_seen = 1 / math.sqrt(count) if is_rough else 0.0
        noisy = coordinates.is_asymmetry & (coordinates.is_P if self._tabulated else True)
        self._has_noisy_asymmetry = bool(count and coordinates.leaning and noisy.any())

    def norm(self, y: np.ndarray) -> float:
        """√(mean Q_kk)."""
        R, P, _ = self.coordinates.student(y)
        return math.sqrt(max(np.vdot(R, R) + P.trace(), 0.0) / len(P))

    def eta(self, time: float, norm: float) -> float:
        point = self.point
        if point.schedule == INVERSE_TIME:
            return point.eta * inverse_time(norm, time, point.schedule_offset)
        return point.eta * self._rate(time, norm) if self._rate else float(point.eta)

    def _plain(self, time: float, y: np.ndarray) -> np.ndarray:
        self.work += self._seconds
        if not y @ y < 1e120:  # a trial step of the integrator, which will be rejected
            return np.full(len(y), np.nan)
        student, norm = self.coordinates.student(y), self.norm(y) if self._needs_norm else math.nan
        source = self._tabulated or self._sampled
        assert source
        means = source(*student, time, norm)
        if self._tabulated and self._sampled:
            means = means._replace(dd=self._sampled(*student, time, norm).dd)
        if self._sampled:
            self._signal = math.sqrt(means.dd.trace() / len(means.dd))
        return self.coordinates.of(_velocity(*student[:2], means, self.eta(time, norm), self._constants))

    def check(self, y: np.ndarray) -> None:
        """Raise Unsupported if the averages are not to be trusted for this student."""
        if self._tabulated and self._tabulated.pairs.error > 1e-5:
            self._tabulated.pairs.error = 0.0  # it may have come from a trial step
            self._plain(0.0, y)
            if self._tabulated.pairs.error > 1e-5:
                raise Unsupported(_UNRESOLVED)

    def _asymmetry(self, y: np.ndarray) -> float:
        return abs(y[self.coordinates.is_asymmetry]).max(initial=0.0) / (self.norm(y) or 1.0)

    def __call__(self, time: float, y: np.ndarray) -> np.ndarray:
        """Sampling error would push a student off the plateau. So near it, the push on its symmetric twin is removed.

        Where the signal jumps, a small asymmetry moves too few points across the jump. It is then magnified, and its
        effect scaled back. Every other scrambling also reverses it, which cancels the error of second order.
        """
        if not self._has_noisy_asymmetry or not (size := self._asymmetry(y)) < 2 * _NEAR_PLATEAU:
            return self._plain(time, y)
        asymmetry = y * self.coordinates.is_asymmetry
        twin = self._plain(time, y - asymmetry)
        push = twin * self.coordinates.is_asymmetry
        if 0 < size < self._least_seen:
            factor = self._side * self._least_seen / size
            return twin - push + (self._plain(time, y + (factor - 1) * asymmetry) - twin) / factor
        return self._plain(time, y) - min(2 - size / _NEAR_PLATEAU, 1.0) * push

    def noise(self, y: np.ndarray) -> np.ndarray:
        """For a sampled flow, the error in each coordinate below which a step's accuracy would be wasted."""
        level, is_P = min(self._signal, 1.0) / (20 * self.count), self.coordinates.is_P
        levels = np.where(is_P, level * min(math.sqrt(abs(y[is_P]).max()), 1.0), level)
        levels[self.coordinates.is_asymmetry] *= min(self._asymmetry(y) / _NEAR_PLATEAU, 1.0)
        return levels + 1e-12

    def jacobian(self, time: float, y: np.ndarray) -> np.ndarray:
        """For a flow that is not sampled. An integrator's own differences are lost in rounding where P is near 0."""
        (R, P, a), norm = self.coordinates.student(y), self.norm(y)
        h, length = (1e-5, max(norm, 1.0)) if self._is_analytic else (1e-7, norm or 1.0)
        if not self._is_analytic:  # the tables exist only while P stays positive
            y = self.coordinates.of_student(R, P + 2 * h * length**2 * len(P) * np.eye(len(P)), a)
        steps = h * np.where(self.coordinates.is_P, length**2, length)
        columns = [self(time, y + push) - self(time, y - push) for push in np.diag(steps)]
        return np.nan_to_num(np.transpose(columns) / (2 * steps))

    def is_unstable(self, time: float, y: np.ndarray, among: np.ndarray | slice = slice(None)) -> bool:
        """Whether a small push on some of the coordinates would grow."""
        rates, s = np.linalg.eigvals(self.jacobian(time, y)[among][:, among]), self.point.step
        growth = (abs(1 + s * rates) - 1) / s if s else rates.real
        doubt = (1e-6 if self._is_analytic else 5e-3) * abs(self.eta(time, self.norm(y)))
        return bool(growth.max(initial=0.0) > doubt + 1e-12)
