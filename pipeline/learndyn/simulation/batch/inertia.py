"""The flow with momentum, τJ″ + J′ = F(J) + heat, where F is the drift without momentum. V = J′ starts at 0.

For a force that is a polynomial in time the solution is known, so friction sets no limit on a step, however small τ is.
The polynomial comes from the four stages of Krogstad (2005), which become the classical Runge-Kutta step as τ → 0.
The heat's effect on J and V is drawn exactly, at the middle and at the end of the step.

Under a constraint, V is the velocity along the sphere and λ = (J·F + τV²)/Q. `normalize` also lets a radial velocity
μJ build up, with τμ′ + μ = λ, which turns with J and so adds the friction τμV. A motion is the array
[[J, θ, unused], [V, θ′, μ]], and a force is [F, force on θ, λ].
"""

import functools
import math

import numpy as np

from learndyn.simulation.batch.flow import AdaptiveFlow, Trial
from learndyn.simulation.batch.langevin import NoisyFlow
from learndyn.simulation.batch.learner import Learner, Work, length

SHORTEST_MEMORY = 1e-100  # a shorter one changes no digit, and V² would overflow

# For the second to the fourth stage: its time, and the force up to then, in powers of t/h, from the earlier stages'.
_STAGES = (
    (0.5, [[1], [0], [0]]),
    (0.5, [[1, 0], [-4, 4], [0, 0]]),
    (1.0, [[1, 0, 0], [-2, 0, 2], [0, 0, 0]]),
)
_PARABOLA = np.array([[1.0, 0, 0, 0], [-3, 2, 2, -1], [2, -2, -2, 2]])


def _phi(x: float) -> list[float]:
    """φ_n(−x) for n = 0 to 5, where φ_0 = exp(−x) and φ_n = 1/n! − x φ_(n+1). Each recurrence is stable where used."""
    if x > 1:
        phi = [math.exp(-x)]
        for n in range(5):
            phi.append((1 / math.factorial(n) - phi[-1]) / x)
        return phi
    phi = [0.0]
    for n in range(20, -1, -1):
        phi.append(1 / math.factorial(n) - x * phi[-1])
    return phi[:-7:-1]


@functools.lru_cache(maxsize=1024)
def _solution(t: float, h: float, tau: float) -> np.ndarray:
    """The matrix that takes (J, V, F₀, F₁, F₂) at time 0 to (J, V, ∫J) at time t, under the force Σ F_j (t/h)^j."""
    x, share = t / tau, t / h
    phi = _phi(x)

    def row(n: int) -> list[float]:
        driven = (math.factorial(j) * share**j * x * phi[n + j + 1] for j in range(3))
        return [(0.0, 1.0, t)[n], *(t**n * value for value in (phi[n], *driven))]

    return np.array([row(1), row(0), row(2)])


@functools.lru_cache(maxsize=1024)
def _stages(h: float, tau: float) -> list[tuple[float, np.ndarray]]:
    """Each later stage's time, and the matrix that gives its motion from J, V and the forces found so far."""
    solutions = ((share * h, _solution(share * h, h, tau)[:2], force) for share, force in _STAGES)
    return [(t, np.hstack([matrix[:, :2], matrix[:, 2:] @ force])) for t, matrix, force in solutions]


@functools.lru_cache(maxsize=1024)
def _kick(h: float, tau: float) -> np.ndarray:
    """The matrix that gives what a Wiener process W adds to (J, V) in the time h, from W(h)/√h and another normal.

    τV gains ∫ exp((t − h)/τ) dW, and J + τV gains W(h).
    """
    x = h / tau
    phi = _phi(x)
    rest = x / math.sqrt(12) * (1 - x / 2) if x < 1e-3 else math.sqrt(_phi(2 * x)[1] - phi[1] ** 2)
    return math.sqrt(h) * np.array([[x * phi[2], rest], [phi[1] / tau, -rest / tau]])


class _Inertia:
    """What the flows with and without noise share."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.constraint = learner, learner.point.constraint
        self.tau = max(learner.point.memory_time, SHORTEST_MEMORY)

    def force(self, motion: np.ndarray, time: float) -> Work[np.ndarray]:
        learner, (w, V), F = self.learner, motion[:, :-1], np.zeros(motion.shape[1])
        outward = 0.0 if self.constraint == "none" else self.tau * learner.overlap(V, V)
        F[:-1] = yield from learner.velocity(w, time, outward)
        if self.constraint == "normalize":
            F[:-2] -= self.tau * motion[1, -1] * V[:-1]
            F[-1] = learner.multiplier
        return F

    def rate(self, stiffness: float, V: np.ndarray) -> float:
        """The fastest rate that the stages must follow. A stiff mode oscillates, with the frequency √(stiffness/τ)."""
        return min(stiffness, math.sqrt(stiffness / self.tau) + abs(V[-1]))

    def step(
        self, start: np.ndarray, F: np.ndarray, time: float, h: float, heat: tuple[np.ndarray, np.ndarray] | None = None
    ) -> Work[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
        """The motion after a step, the (J, V, F₀, F₁, F₂) of its path, and the state at each later stage."""
        known, states = np.empty((6, len(F))), []
        known[:2], known[2] = start, F
        for i, (t, matrix) in enumerate(_stages(h, self.tau), 3):
            motion = matrix @ known[:i]
            if heat:
                motion += heat[t == h]
            known[i] = yield from self.force(motion, time + t)
            states.append(motion[0, :-1])
        known[2:5] = _PARABOLA @ known[2:]
        motion = _solution(h, h, self.tau)[:2] @ known[:5]
        return self._on_sphere(motion + heat[1] if heat else motion), known[:5], states

    def _on_sphere(self, motion: np.ndarray) -> np.ndarray:
        if self.constraint != "none":
            J, V = self.learner.on_sphere(motion[0, :-1])[:-1], motion[1, :-2]
            radial = J.dot(V) / J.dot(J)
            V -= radial * J
            motion[1, -1] += radial * (self.constraint == "normalize")
        return motion


class AdaptiveMomentumFlow(AdaptiveFlow):
    """At T = 0. `cubic` holds the (J, V, F₀, F₁, F₂) of the last step and then V at its end, and `v` is the force.

    A step is compared with one under a force that is linear in time. An error in V goes on to move J, for the time τ
    or, early on, for about the time that has passed.
    """

    has_chebyshev_steps = False  # they are unstable for oscillations

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.inertia, self.cubic = _Inertia(learner), np.zeros((6, len(self.w) + 1))

    def _stiffness(self, w: np.ndarray) -> float:
        return self.inertia.rate(super()._stiffness(w), self.cubic[-1])

    def _begin(self, mark: float) -> Work[None]:
        yield from super()._begin(mark)
        self.v = np.append(self.v, self.learner.multiplier * (self.point.constraint == "normalize"))
        if not self.point.init_norm:
            self.reach *= _solution(self.h, self.h, self.inertia.tau)[0, 2] / self.h

    def _try(self, h: float, stiff: bool) -> Work[Trial]:
        t, tau, start = self.clock, self.inertia.tau, np.array([np.append(self.w, 0.0), self.cubic[-1]])
        motion, path, _ = yield from self.inertia.step(start, self.v, t, h)
        F = yield from self.inertia.force(motion, t + h)
        in_J, in_V = _solution(h, h, tau)[:2, 3:] @ np.array([path[3] - (F - self.v), path[4]])
        defect = length(in_J[:-1]) + min(tau, t + h) * length(in_V[:-1])
        return Trial(motion[0, :-1], F, defect, np.vstack([path, motion[1]]))

    def _state_at(self, time: float) -> np.ndarray:
        return _solution(time - self.began, self.clock - self.began, self.inertia.tau)[0] @ self.cubic[:5, :-1]

    def _area_between(self, start: float, end: float) -> np.ndarray:
        lower, upper = (_solution(t - self.began, self.clock - self.began, self.inertia.tau)[2] for t in (start, end))
        return (upper - lower) @ self.cubic[:5, :-1]


class NoisyMomentumFlow(NoisyFlow):
    """With heat or fresh samples. `V` is the second row of the motion."""

    saved = (*NoisyFlow.saved, "V")

    def __init__(self, learner: Learner, longest: float = math.inf, one_path: bool = True, caveat: str = "") -> None:
        super().__init__(learner, longest, one_path, caveat)
        self.inertia, self.V = _Inertia(learner), np.zeros(len(self.w) + 1)

    def _motion(self) -> np.ndarray:
        return np.array([np.append(self.w, 0.0), self.V])

    def _force(self) -> Work[np.ndarray]:
        return self.inertia.force(self._motion(), self.clock)

    def _travel(self, F: np.ndarray, h: float) -> tuple[np.ndarray, float]:
        tau = self.inertia.tau
        of_V, of_F = _solution(h, h, tau)[0, 1:3] / h
        return (of_V * self.V + of_F * F)[:-1], self.point.temperature * length(_kick(h, tau)[0]) ** 2 / h

    def _rate(self, stiffness: float, h: float) -> float:
        """Errors of an oscillation add up until friction erases them, so it needs shorter steps the longer it lasts."""
        tau, decay = self.inertia.tau, abs(self.learner.multiplier)
        rate = self.inertia.rate(stiffness, self.V)
        rate *= max(rate * min(tau, self.clock + h), 1) ** 0.25
        if self.point.constraint == "normalize" and self.point.temperature and tau * decay > 0.005:
            return max(rate, 1 / (8 * tau))  # the friction τμV then matters, and V forgets in the time τ
        return rate

    def _heat(self, node: int, span: float, h: float) -> tuple[np.ndarray, np.ndarray]:
        """What the heat has added to the motion at the middle and at the end."""
        tau, halves = self.inertia.tau, np.zeros((2, 2, len(self.V)))
        for half, normals in enumerate(halves):
            normals[:, :-1] = self._normals(2 * node + half, span, h / 2)
        first, second = math.sqrt(2 * self.point.temperature / self.point.N) * _kick(h / 2, tau) @ halves
        return first, _solution(h / 2, h, tau)[:2, :2] @ first + second

    def _advance(self, F: np.ndarray, node: int, span: float, h: float) -> Work[list[np.ndarray]]:
        heat = self._heat(node, span, h) if self.point.temperature else None
        motion, _, states = yield from self.inertia.step(self._motion(), F, self.clock, h, heat)
        self.w, self.V = motion[0, :-1], motion[1]
        return states
