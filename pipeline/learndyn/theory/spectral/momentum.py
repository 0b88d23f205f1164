"""One mode with momentum, for one point. The rates k may be complex, and the memory τ may be 0 if there are steps.

    flow:   τ j″ + j′ = drive − kj + noise
    steps:  V ← bV + (1 − β)(step·(drive − kj) + noise),   j ← j + V

Here b is β for the heavy ball and β(1 − u) for Nesterov, with u = (1 − β) k·step. The closed forms cancel at short
times, for slow modes and at critical damping. So an interval is composed of its binary digits, each found by doubling.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from learndyn.theory.spectral.setting import Setting

_TERMS = 18  # of Taylor's series, over an interval in which nothing changes by more than a half

_times = functools.partial(np.einsum, "ij...,jk...->ik...")


class Transition(NamedTuple):
    """The state x = (j, V), and with a window the sum of j, becomes E x + h·drive + noise of covariance 2T·C.

    The axes are (row, column, rate, time). C is None without heat.
    """

    E: np.ndarray
    h: np.ndarray
    C: np.ndarray | None

    def then(self, later: "Transition") -> "Transition":
        C = None if self.C is None else _times(_times(later.E, self.C), later.E.swapaxes(0, 1)) + later.C
        return Transition(_times(later.E, self.E), _times(later.E, self.h) + later.h, C)


def _step_factors(k: np.ndarray, s: Setting) -> tuple[np.ndarray, np.ndarray]:
    u = s.fresh_share * k * s.step
    return u, (1 - s.fresh_share) * (1 - s.nesterov * u)


def growth(k: np.ndarray, s: Setting) -> np.ndarray:
    """The rate at which the faster growing of a mode's two solutions grows. It is negative for a stable mode."""
    k = np.asarray(k, complex)
    if not s.step:
        return (-2 * k / (1 + np.sqrt(1 - 4 * k * s.memory))).real
    u, _ = _step_factors(k, s)
    total = s.fresh_share + u * (1 + s.nesterov * (1 - s.fresh_share))  # of the two values of 1 − multiplier
    larger = total / 2 * (1 + np.sqrt(1 - 4 * u / total**2))
    change = np.maximum(*(abs(y) ** 2 - 2 * y.real for y in (larger, u / larger)))
    return np.log1p(np.maximum(change, -1)) / (2 * s.step)


def _matrix(rows: list[list], k: np.ndarray, s: Setting) -> np.ndarray:
    size = 3 if s.window else 2
    return np.array([[entry + 0 * k for entry in row[:size]] for row in rows[:size]])


def _one_step(k: np.ndarray, s: Setting) -> Transition:
    u, b = _step_factors(k, s)
    h = _matrix([[s.fresh_share * s.step]] * 3, k, s)
    E = _matrix([[1 - u, b, 0], [-u, b, 0], [1 - u, b, 1]], k, s)
    return Transition(E, h, h * h.swapaxes(0, 1) / s.step if s.T else None)


def _short_flow(k: np.ndarray, t: np.ndarray, s: Setting) -> Transition:
    A = _matrix([[0, 1, 0], [-k / s.memory, -1 / s.memory, 0], [1, 0, 0]], k, s)
    force, identity = _matrix([[0], [1 / s.memory], [0]], k, s), np.eye(len(A))[..., None, None]
    mean, C = identity, np.zeros(A.shape)  # Horner's rule for the mean of exp(At), and for C
    for n in range(_TERMS, 0, -1):
        mean = identity + _times(A, mean) * (t / (n + 1))
        if s.T:
            half = _times(A, C)
            C = (force * force.swapaxes(0, 1) + half + half.swapaxes(0, 1)) * (t / n)
    return Transition(identity + _times(A, mean) * t, _times(mean, force) * t, C if s.T else None)


def _steady(k: np.ndarray, s: Setting) -> Transition:
    """Over an infinite time. A mode with k = 0 keeps its start: it has no drive, and with noise no steady state."""
    h = np.where(k == 0, 0, 1 / k)
    if s.step:
        u, b = _step_factors(k, s)
        VV = s.fresh_share**2 * s.step / ((1 - b) * (1 + b - u / 2))
        jj, jV = VV * (1 + b) * h / (2 * s.fresh_share * s.step), VV / 2
    else:
        jj, jV, VV = h / 2, 0, 1 / (2 * s.memory)
    E, C = _matrix([[k == 0, 0, 0], [0] * 3, [0] * 3], k, s), _matrix([[jj, jV, 0], [jV, VV, 0], [0] * 3], k, s)
    return Transition(E, _matrix([[h], [0], [0]], k, s), C if s.T else None)


def transition(k: np.ndarray, t: np.ndarray, s: Setting) -> Transition:
    """For rates (nodes, 1), over times t that are all finite or all inf. With steps, t is their number."""
    if np.isinf(t).any():
        return _steady(k, s)
    if s.step:
        power, count = _one_step(k, s), t
        identity = np.eye(len(power.E))[..., None, None]
        whole = Transition(identity + 0 * power.E * t, 0 * power.h * t, 0 * power.E * t if s.T else None)
    else:
        unit = 2.0 ** math.floor(-math.log2(4 * (1 / s.memory + math.sqrt(abs(k).max() / s.memory))))
        count, rest = np.divmod(t, unit)
        power, whole = _short_flow(k, np.array([unit]), s), _short_flow(k, rest, s)
    while count.any():
        count, digit = np.divmod(count, 2)
        if len(odd := np.flatnonzero(digit)):
            C = None if whole.C is None else whole.C[..., odd]
            longer = Transition(whole.E[..., odd], whole.h[..., odd], C).then(power)
            for old, new in zip(whole, longer, strict=True):
                if old is not None:
                    old[..., odd] = new
        power = power.then(power)
        lost = k * power.h[0, 0]  # squaring a number near 1 would double its error each time
        power.E[0, 0] = np.where(abs(lost) < 0.5, 1 - lost, power.E[0, 0])
    return whole


def mode(k: np.ndarray, t: np.ndarray, window: np.ndarray, s: Setting) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `modes.Mode`, for the mean over a window that opens at t."""
    found, row, length = transition(k, t, s), 0, np.ones(1)
    if s.window:
        starts_with_j = (window == 0) | (s.step > 0)
        opening = _matrix([[1, 0, 0], [0, 1, 0], [starts_with_j, 0, 0]], 0 * window[None], s)
        found = found.then(Transition(opening, np.zeros(1), np.zeros(1))).then(transition(k, window, s))
        row, length = 2, window + starts_with_j
    e, h = found.E[row, 0] / length, found.h[row, 0] / length
    return e, h, 0 * h if found.C is None else found.C[row, row] / length**2


def lagged(k: np.ndarray, t: np.ndarray, lags: np.ndarray, s: Setting) -> tuple[np.ndarray, np.ndarray]:
    """See `modes.lagged`. A push enters through V."""
    cold = s._replace(T=0 * s.T)
    E, C = transition(k, lags, cold).E[0], transition(k, t, s).C if s.T else None
    if s.step:
        impulse = s.fresh_share * transition(k, np.maximum(lags - 1, 0), cold).E[0].sum(axis=0)
    else:
        impulse = E[1] / s.memory
    return 0 * impulse if C is None else (E * C[0]).sum(axis=0), impulse
