"""Two-time quantities of the flow: the response, the correlation, and weights averaged over a window.

A fresh example knows nothing of earlier weights, so any part of J across the teacher changes at the one rate
γ = η⟨∂f/∂x⟩ − λ, and new noise is orthogonal to it. For t ≥ s,

    G(t, s) = exp ∫ₛᵗ γ        C(t, s) = R(t) R(s) + P(s)² G(t, s)
"""

import math

import numpy as np

from learndyn.theory.ode.flow import LENGTH
from learndyn.theory.ode.linear import propagate, stage_times, subdivide
from learndyn.theory.ode.students import Students
from learndyn.theory.ode.trajectory import Trajectory

_FORGOTTEN = -1e15  # γ once the weights have vanished
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


class Memory:
    """γ along one trajectory."""

    def __init__(self, path: Trajectory) -> None:
        self.path, self.knots = path, np.unique(path.knots)
        self._known: dict[float, float] = {}

    def _sample(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The trajectory's rows and γ. Windows that overlap share most of their times."""
        rows = self.path(times)
        for time, y in zip(times.tolist(), rows[:, :3].tolist(), strict=True):
            if time not in self._known:
                self._known[time] = self.path.flow.damping(time, y) if y[LENGTH] > -math.inf else _FORGOTTEN
        return rows, np.array([self._known[time] for time in times.tolist()])

    def damping(self, time: float) -> float:
        return float(self._sample(np.array([time]))[1][0])

    def response(self, times: np.ndarray) -> np.ndarray:
        """G (t, s) at ascending finite times; 0 for t < s."""
        grid = np.union1d(times, self.knots[(self.knots > times[0]) & (self.knots < times[-1])])
        grid = subdivide(grid, np.log((grid[1:] + 1) / (grid[:-1] + 1)) / 0.3)
        half = np.diff(grid)[:, None] / 2
        gamma = self._sample((grid[:-1, None] + half * (1 + _NODES)).ravel())[1].reshape(-1, len(_NODES))
        pieces = np.bincount(np.searchsorted(times, grid[1:]), (half * gamma) @ _WEIGHTS, len(times))
        later = np.tri(len(times), k=-1, dtype=bool)
        return np.tril(np.exp(np.cumsum(np.where(later, pieces[:, None], 0), axis=0)))

    def averaged(self, times: np.ndarray, window: float) -> Students:
        """The weights and bias averaged over [max(0, t − τ), t]."""
        return Students(*np.reshape([self._average(max(0.0, t - window), t) for t in times.tolist()], (-1, 4)).T)

    def _average(self, begin: float, end: float) -> tuple[float, ...]:
        """P² of the average is the double mean of P(s)² G(t, s). Its inner integral M obeys dM/dt = P² + γM."""
        point, width = self.path.flow.point, end - begin
        if width <= 1e-12 * end:
            return tuple(np.ravel(Students.of(point, self.path(np.array([end])))))
        # M starts from 0 and settles at the rate γ, as fast as any decay of the weights themselves.
        first = min(max(0.05 / (abs(self.damping(begin)) + point.weight_decay + 1 / width), 1e-9 * width), width)
        ladder = begin + np.geomspace(first, width, 2 + int(math.log(width / first) / 0.12))[:-1]
        grid = np.unique(np.r_[begin, ladder, self.knots[(self.knots > begin + first) & (self.knots < end)], end])
        growth = np.diff(np.maximum(self.path(grid)[:, LENGTH], -1e300))
        grid = subdivide(grid, np.clip(growth / 0.04, 1, 500))
        rows, gamma = self._sample(stage_times(grid).ravel())
        students = Students.of(point, rows)
        shift = students.shift.max()
        R, P, bias = students.unshifted(shift)
        A = np.zeros((len(gamma), 4, 4))
        A[:, 0, 0], A[:, 1, 0] = gamma, 2 / width
        b = np.column_stack([P**2, 0 * P, R, bias]) / width
        _, square, R, bias, _ = propagate(grid, A.reshape(-1, 3, 4, 4), b.reshape(-1, 3, 4))[-1, :, -1]
        return R, math.sqrt(max(square, 0.0)), bias, shift


def steady_shrinkage(rate: float, window: float) -> float:
    """The factor on P² of averaging in a steady state, where G = exp(−rate·(t − s))."""
    x = rate * window
    return 1 - x / 3 + x * x / 12 if x < 1e-3 else 2 * (x + math.expm1(-x)) / x**2


def correlation(students: Students, memory: np.ndarray) -> np.ndarray:
    """C (t, s) from the lower triangle of `memory`, which carries the weights from s to t."""
    R, P, _ = students.unshifted()
    across = np.where(P > 0, memory * P**2, 0.0)
    return np.outer(R, R) + across + np.tril(across, -1).T
