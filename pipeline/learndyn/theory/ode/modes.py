"""The equations of motion with a spectrum or momentum, mode by mode.

In a mode of variance s the weights are m times the teacher's, plus noise of variance v/N. With x = θ + Rz + Pe,

    g = ⟨fe⟩/P        h = ⟨fz⟩ − gR        k = λ − ηsg        q = Dη²s⟨f²⟩ + 2T
    dm/dt = ηsh − km        dv/dt = q − 2kv        R = Σ w m        P² = Σ w (m − R)² + Σ ν v

The sums run over the teacher's nodes, of weights w, and the noise's nodes, of weights ν (`theory.binning`).
A state is (m, v, θ). With momentum it goes on with the velocities of m and θ, the covariance X of the noise with its
velocity, and the variance Z of that velocity.
"""

import math
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.reasons import STEP_TOO_LONG
from learndyn.model.rates import ScheduleTable
from learndyn.theory.binning import Binned
from learndyn.theory.ode.flow import LEAST_SIN, Flow, ScheduleValues, Terms
from learndyn.theory.ode.quadrature import FF, FU, FV, F

LEAST_ANGLE = 1e-7  # that the averages resolve
_LONGEST = 1e20  # a solver's trial states may lie far beyond a blow-up


class Forces(NamedTuple):
    """All that the examples tell the modes."""

    drive: float  # ηh
    gain: float  # ηg
    noise: float  # η²⟨f²⟩
    push: float  # bias_rate·η⟨f⟩


class ModeFlow:
    """The velocity of on-line learning or of the batch flow. States lie along the last axis, and may be complex.

    With momentum, τm″ + m′ = ηsh − km. Velocities are kept in units of 1/τ, so that they share the weights' scale.
    """

    def __init__(self, flow: Flow, nodes: Binned) -> None:
        if flow.singular:
            raise Unsupported("with a spectrum or momentum, this force needs init_error below 0.5, where it is finite")
        self.flow, self.point, self.nodes = flow, flow.point, nodes
        self.decay = self.point.weight_decay if self.point.constraint == "none" else 0.0
        teacher, noise = len(nodes.teacher.weights), len(nodes.noise.weights)
        self._sizes = [teacher, noise, 1] + [teacher, 1, noise, noise] * bool(self.point.has_momentum or self.step)
        ends = np.cumsum(self._sizes).tolist()
        self._slices = [slice(end - size, end) for size, end in zip(self._sizes, ends, strict=True)]
        R, P = self.point.start_overlaps
        self.start = self.filled(R, P * P, self.point.init_bias, 0.0, 0.0, 0.0, 0.0)
        self.terms: Terms  # those of the latest call of `forces`

    @property
    def step(self) -> float:
        """The time of a finite step, or 0."""
        return 0.0

    def filled(self, *values: float) -> np.ndarray:
        """A state with one value for each of its seven parts."""
        return np.repeat(np.array(values[: len(self._sizes)], float), self._sizes)

    def parts(self, y: np.ndarray) -> list[np.ndarray]:
        return [y[..., part] for part in self._slices]

    def student(self, y: np.ndarray) -> np.ndarray:
        """(R, P², θ)."""
        return self._summed(*self.parts(y)[:3])

    def _summed(self, m: np.ndarray, v: np.ndarray, bias: np.ndarray) -> np.ndarray:
        w, nu = self.nodes.teacher.weights, self.nodes.noise.weights
        R = m @ w
        return np.array([R, (m - R[..., None]) ** 2 @ w + v @ nu, bias[..., 0]])

    def _probed(self, y: np.ndarray) -> np.ndarray:
        """The student at which the force is taken."""
        return self.student(y)

    def _told(self, time: float) -> ScheduleValues | None:
        return None

    def forces(self, time: float, R: float, P2: float, bias: float) -> Forces:
        """With real labels, g is lost to rounding near the teacher's axis. There all is continued linearly in P²."""
        least = 0.0 if self.flow.averages.steps else (LEAST_ANGLE * R) ** 2
        if least and least > P2:
            far, near = (np.array(self._forces(time, R, math.sqrt(n * least), bias)) for n in (2, 1))
            return Forces(*(near + (far - near) * (P2 / least - 1)).tolist())
        return self._forces(time, R, math.sqrt(max(P2, 0.0)), bias)

    def _forces(self, time: float, R: float, P: float, bias: float) -> Forces:
        norm = math.hypot(R, P)
        if not norm + abs(bias) < _LONGEST:
            return Forces(0.0, 0.0, 0.0, 0.0)
        cos, sin = (R / norm, max(P / norm, LEAST_SIN)) if norm else (0.0, 1.0)
        self.terms = self.flow.terms(time, norm, cos, sin, bias, self._told(time))
        eta, moments = self.terms.eta, self.terms.moments
        g = (moments[FU] - cos * moments[FV] / sin) / norm if norm else 0.0
        h = cos * moments[FU] + sin * moments[FV] - g * R
        return Forces(eta * h, eta * g, eta * eta * moments[FF], self.point.bias_rate * eta * moments[F])

    def rates(self, y: np.ndarray, forces: Forces) -> np.ndarray:
        """dy/dt under given forces."""
        point, ((s, w), (s_noise, nu)), (m, v, bias, *velocities) = self.point, self.nodes, self.parts(y)
        dm, dbias = s * (forces.drive + forces.gain * m) - self.decay * m, forces.push + 0 * bias
        k, q = self.decay - s_noise * forces.gain, s_noise * (self.flow.online * forces.noise) + 2 * point.temperature
        if velocities:
            (V, V_bias, X, Z), tau = velocities, point.memory_time
            dX, dZ = (Z - X) / tau - k * v, q - 2 * Z / tau - 2 * k * X
            return np.concatenate([V / tau, 2 * X / tau, V_bias / tau, dm - V / tau, dbias - V_bias / tau, dX, dZ], -1)
        dv = q - 2 * k * v
        if point.constraint != "none":  # the second term is 0 on the sphere, and keeps errors from leading off it
            Q = (m * m) @ w + v @ nu
            holding = (((m * dm) @ w + dv @ nu / 2) / Q + point.eta * (Q / point.init_norm**2 - 1))[..., None]
            dm, dv = dm - holding * m, dv - 2 * holding * v
        return np.concatenate([dm, dv, dbias], -1)

    def velocity(self, time: float, y: np.ndarray) -> np.ndarray:
        return self.rates(y, self.forces(time, *self._probed(y).tolist()))

    def jacobian(self, time: float, y: np.ndarray) -> np.ndarray:
        """The forces are differenced in R, P² and θ. All else is a formula, of which a complex step is exact."""
        student, slopes = self._probed(y), np.zeros((len(Forces._fields), 3))
        norm = math.sqrt(student[0] ** 2 + max(student[1], 0.0))
        P = math.sqrt(max(student[1], (LEAST_ANGLE * norm) ** 2))
        if P:
            centre = np.array([student[0], P * P, student[2]])
            width = P if self.flow.narrow else norm
            for i, h in enumerate(1e-4 * np.array([width, P * P, width][: 3 if self.point.bias_rate else 2])):
                above, below = (self.forces(time, *(centre + side * h * np.eye(3)[i]).tolist()) for side in (1, -1))
                slopes[:, i] = np.subtract(above, below) / (2 * h)
        h = 1e-30 * min(P * P or 1.0, 1.0)
        shifted = y + 1j * h * np.eye(len(y))
        forces = np.array(self.forces(time, *student.tolist()))[:, None] + 1j * slopes @ self._probed(shifted).imag
        return self.rates(shifted, Forces(*forces[..., None])).imag.T / h


class ModeMap(ModeFlow):
    """Batch steps, V ← βV + (1 − β)Δ and J ← J + V. The velocity is the change in one step, over its time.

    `table` gives E(t) to a rule that asks for it.
    """

    def __init__(self, flow: Flow, nodes: Binned, table: ScheduleTable | None = None) -> None:
        self._table, self._beta = table, flow.point.beta(flow.point.step)
        self._lookahead = self._beta if flow.point.momentum_kind == "nesterov" else 0.0
        super().__init__(flow, nodes)

    @property
    def step(self) -> float:
        return self.point.step

    def _probed(self, y: np.ndarray) -> np.ndarray:
        if not (a := self._lookahead):
            return self.student(y)
        m, v, bias, V, V_bias, X, Z = self.parts(y)
        return self._summed(m + a * V, v + 2 * a * X + a * a * Z, bias + a * V_bias)

    def _told(self, time: float) -> ScheduleValues | None:
        table = self._table
        return ScheduleValues(1.0, 0.0, float(np.interp(time, table.times, table.error))) if table else None

    def rates(self, y: np.ndarray, forces: Forces) -> np.ndarray:
        point, dt, beta, a = self.point, self.step, self._beta, self._lookahead
        ((s, _), (s_noise, _)), (m, v, _, V, V_bias, X, Z) = self.nodes, self.parts(y)
        dose = dt * dt / (point.memory_time + dt)  # (1 − β)·dt
        ahead = m + a * V
        dm = beta * V + dose * (s * (forces.drive + forces.gain * ahead) - self.decay * ahead)
        dbias = beta * V_bias + dose * forces.push
        # The noise's new velocity is bV − uJ + a kick. C is its covariance with the old J, and W its variance.
        u = dose * (self.decay - s_noise * forces.gain)
        b = beta - a * u
        kick = dose * dose * (s_noise * (forces.noise / point.batch_ratio) + 2 * point.temperature / dt)
        C = b * X - u * v
        W = b * (b * Z - u * X) - u * C + kick
        moved = (dm, 2 * C + W) if point.constraint == "none" else self._held(m, v, dm, C, W)
        return np.concatenate([*moved, dbias, dm - V, dbias - V_bias, C + W - X, W - Z], -1) / dt

    def _held(self, m: np.ndarray, v: np.ndarray, dm: np.ndarray, C: np.ndarray, W: np.ndarray) -> list[np.ndarray]:
        """The changes of m and v in a step without momentum that ends at the length init_norm."""
        (_, w), (_, nu) = self.nodes
        Q, JV, VV = ((a @ w + b @ nu)[..., None] for a, b in ((m * m, v), (m * dm, C), (dm * dm, W)))
        if self.point.constraint == "normalize":
            kept = scale = self.point.init_norm / np.sqrt(Q + 2 * JV + VV)
        else:
            room = JV * JV + Q * (self.point.init_norm**2 - VV)
            if room.real.min() < 0:
                raise Unsupported(STEP_TOO_LONG)
            kept, scale = (np.sqrt(room) - JV) / Q, 1.0
        return [(kept - 1) * m + scale * dm, (kept * kept - 1) * v + 2 * kept * scale * C + scale * scale * W]


class SmoothedModeMap(ModeMap):
    """The flow whose time-dt map is the true one up to dt³: the map's velocity, taken half a step back."""

    def velocity(self, time: float, y: np.ndarray) -> np.ndarray:
        return super().velocity(time, y - self.step / 2 * super().velocity(time, y))

    def jacobian(self, time: float, y: np.ndarray) -> np.ndarray:
        plain = super().jacobian(time, y)
        return plain - self.step / 2 * plain @ plain
