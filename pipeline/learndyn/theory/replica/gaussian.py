"""The conditionally Gaussian closure: P(u|y) is normal, with mean m(y) and variance D(y).

In the notation of `closure`, with f₀ = ⟨F⟩_y, f₁ = ⟨(u − m)F⟩_y and f₂ = ⟨F²⟩_y, the saddle point and the motion are

    Φ = k (u − m)/D      k = 2(D/C)/[1 − r + √((1 − r)² + 4rD/C)]      r = α⟨(m − Ry)²/C + r(k − 1)²⟩
    dm/dt = η[f₀/α + Wy + U(m − Ry)] − λm
    dD/dt = (2ηf₁ + Δη²f₂)/α + Δη²Z + 2T + 2η(UD + Kk) − 2λD

The variables integrated are ln C, R/√C, (m − Ry)/√C and ln(D/C), which makes the tolerance independent of |J|.
"""

import math

import numpy as np
from scipy.special import ndtr

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import LARGEST_Q
from learndyn.model.point import Point
from learndyn.theory.replica.breakpoints import FoldedForce
from learndyn.theory.replica.closure import Closure, teacher_nodes

_MOST_EVALUATIONS = 40_000
_PANELS = np.array([-8, -6, -4.5, -3, -2, -1, 0, 1, 2, 3, 4.5, 6, 8])
_LEGENDRE = np.polynomial.legendre.leggauss(6)
_LADDER = np.outer([-1, 1], 4.0 ** -np.arange(1, 6)).ravel()
# A density that collapses onto a zero of F would take D below the rounding error of u.
_LEAST_RATIO = 1e-12


class ConditionallyGaussian(Closure):
    least_error = 1e-4
    unresolved = f"the nodes do not resolve gen_error within {least_error} of 0 or 1; use solver 'dmft'"

    def __init__(self, point: Point) -> None:
        super().__init__(point)
        self.y, self.weights = teacher_nodes(56, 0.003, 6.5)
        self.folded = FoldedForce(point)
        self._evaluations = 0
        self._step: float | None = None
        self._state = np.r_[math.log(self.C), self.R / math.sqrt(self.C), np.zeros(2 * self.y.size)]
        self._rates(0.0, self._state)  # a rule out of reach is so from the start

    def _unpack(self, state: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
        """R, C, m and D. The bounds act only on trial steps that are then rejected."""
        C = math.exp(min(max(state[0], -600), 150))
        R = state[1] * math.sqrt(C)
        shift, ratio = np.split(state[2:], 2)
        return R, C, R * self.y + shift * math.sqrt(C), C * (np.exp(np.minimum(ratio, 60)) + _LEAST_RATIO)

    def _moments(self, m: np.ndarray, s: np.ndarray, scale: float) -> tuple[np.ndarray, ...]:
        """f₀, f₁ and f₂, by Gauss-Legendre panels that end at the force's breakpoints."""
        scale = max(scale, s.max())
        low, high = (m - 8 * s).min(), (m + 8 * s).max()
        near = max(low, -50 * scale), min(high, 50 * scale)
        marks = self.folded.breakpoints(*near, scale, max(near[0] - low, high - near[1]))
        places = np.r_[marks.sharp, (marks.steep[:, None] + scale * _LADDER).ravel()]
        edges = np.hstack([np.tile(_PANELS, (m.size, 1)), np.clip((places - m[:, None]) / s[:, None], -8, 8)])
        edges.sort(axis=1)
        half = np.diff(edges)[..., None] / 2
        z = (edges[:, :-1, None] + half * (_LEGENDRE[0] + 1)).reshape(m.size, -1)
        measure = (half * _LEGENDRE[1]).reshape(m.size, -1) * np.exp(-(z**2) / 2)
        measure /= measure.sum(axis=1, keepdims=True)
        u = m[:, None] + s[:, None] * z
        F = self.folded(u)
        self.folded.check(u, self.weights[:, None] * measure)
        f0 = np.vecdot(measure, F)
        return f0, s * np.vecdot(measure * z, F - f0[:, None]), np.vecdot(measure * F, F)

    def _gain(self, displacement: float, ratio: np.ndarray) -> np.ndarray:
        """k at the saddle point, for displacement = ⟨(m − Ry)²⟩/C and ratio = D/C. Without a root, r = 1."""
        from scipy.optimize import brentq

        def k(r: float) -> np.ndarray:
            return 2 * ratio / (1 - r + np.sqrt((1 - r) ** 2 + 4 * r * ratio))

        def excess(r: float) -> float:
            return self.dynamics.alpha * (displacement + r * (self.weights @ (k(r) - 1) ** 2)) - r

        return k(1.0 if excess(1.0) >= 0 else brentq(excess, 0, 1, xtol=1e-10))

    def _rates(self, time: float, state: np.ndarray) -> np.ndarray:
        self._evaluations += 4 if self.folded.varies else 1
        if self._evaluations > _MOST_EVALUATIONS:
            raise Unsupported(
                "the equations need too many steps, as the weights move fast for their length; ask for earlier "
                "times, or lower eta or weight_decay"
            )
        eta, alpha, decay, temperature, online = self.dynamics
        R, C, m, D = self._unpack(state)
        self.folded.follow(R, C, time)
        scale, mean, shift = math.sqrt(C), self.weights.dot, state[2 : 2 + m.size]
        f0, f1, f2 = self._moments(m, np.sqrt(D), scale)
        k = self._gain(mean(shift**2), D / C)
        W, U, across = mean(self.y * f0), mean(k * f1 / D), mean(scale * shift * f0 + f1)  # across = V − RW
        noise = online * eta**2 * mean(f2) + 2 * temperature
        growth = (eta * across + noise / 2) / C  # of √C, without the decay, which cancels from the ratios
        d_shift = eta * f0 / (alpha * scale) + (eta * U - growth) * shift
        d_ratio = ((2 * eta * f1 + online * eta**2 * f2) / alpha + noise + 2 * eta * (across - C * U) * k) / D
        d_ratio += 2 * (eta * U - growth)
        return np.concatenate(([2 * (growth - decay), eta * W / scale - growth * state[1]], d_shift, d_ratio))

    def advance(self, time: float) -> None:
        from scipy.integrate import RK45

        if time <= self.time:
            return
        if self._step is None:
            self._step = 1e-3 / max(np.abs(self._rates(self.time, self._state)).max(), 1e-100)
        solver = RK45(
            self._rates,
            self.time,
            self._state,
            time,
            rtol=1e-7,
            atol=1e-7,
            first_step=min(self._step, time - self.time),
        )
        while solver.status == "running" and self.Q <= LARGEST_Q:
            if "time" in self.folded.force.definition.asks:
                solver.max_step = 0.02 * (1 + self.time)
            solver.step()
            if solver.status == "failed":
                raise Unsupported("the equations become singular; ask for earlier times, or use solver 'dmft'")
            self.time, self._state, self._step = solver.t, solver.y, solver.h_abs
            self.R, self.C = self._unpack(self._state)[:2]
            self.check_resolution()

    def error(self, noise: float = 0.0) -> float:
        m, D = self._unpack(self._state)[2:]
        return float(self.weights @ ndtr(-m / np.hypot(np.sqrt(D), noise)))

    def quantiles(self, z: np.ndarray) -> np.ndarray:
        m, D = self._unpack(self._state)[2:]
        return m + np.sqrt(D) * z[:, None]
