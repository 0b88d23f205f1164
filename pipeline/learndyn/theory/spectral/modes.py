"""One mode dj/dt = drive − kj + noise, in continuous time or in steps, at an instant or averaged over a window."""

import math
from typing import NamedTuple

import numpy as np

from learndyn.theory.spectral import momentum
from learndyn.theory.spectral.setting import Setting

_GONE = 300.0  # exp(−300) stands for 0: squares of smaller numbers are subnormal, and slow


class Mode(NamedTuple):
    """j = e·j(0) + h·drive + noise of variance 2T·v."""

    e: np.ndarray
    h: np.ndarray
    v: np.ndarray


def nearest_steps(time: np.ndarray, step: np.ndarray) -> np.ndarray:
    """`model.clock.nearest_step` for arrays, as floats."""
    return np.floor(time / step * (1 + 1e-13) + 0.5)


def _flow(k: np.ndarray, t: np.ndarray) -> Mode:
    exponent = k * -t
    e = np.exp(np.maximum(exponent, -_GONE, out=exponent))
    h = np.expm1(exponent, out=exponent)
    h *= -1 / k
    if not k.all():
        np.copyto(h, t, where=k == 0)
    return Mode(e, h, h * (0.5 + 0.5 * e))


def _descent(k: np.ndarray, n: np.ndarray, step: np.ndarray) -> Mode:
    """After n steps, each of which multiplies j by a = 1 − k·step."""
    loss = k * step
    log_a = np.maximum(np.log1p(-np.minimum(loss, 2 - loss)), -_GONE)  # of |a|
    exponent = np.maximum(n * log_a, -_GONE)
    negative = (loss > 1) & (n % 2 == 1)
    e = np.where(negative, -1, 1) * np.exp(exponent)
    h = np.where(k == 0, n * step, np.where(negative, 1 - e, -np.expm1(exponent)) / k)
    return Mode(e, h, step * np.where(log_a == 0, n, np.expm1(2 * exponent) / np.expm1(2 * log_a)))


def _steady(k: np.ndarray, step: np.ndarray) -> Mode:
    """A mode with k = 0 keeps its start. It has no drive, and with noise there is no steady state."""
    h = np.where(k == 0, 0, 1 / k)
    return Mode(1.0 * (k == 0), h, h / (2 - k * step))


_MEAN_SERIES = [(-1) ** j / math.factorial(j + 2) for j in range(12)][::-1]
_SQUARE_SERIES = [(-1) ** j * (2 ** (j + 2) - 2) / math.factorial(j + 3) for j in range(12)][::-1]


def _flow_window(k: np.ndarray, tau: np.ndarray) -> Mode:
    """The mean of a mode over [0, τ]: with x = kτ, h = ∫h(s) ds/τ and v = ∫h(s)² ds/τ²."""
    x = k * tau
    e = np.where(x == 0, 1, -np.expm1(-x) / x)
    small = abs(x) < 0.1
    h = np.where(small, np.polyval(_MEAN_SERIES, x), (1 - e) / x)
    v = np.where(small, np.polyval(_SQUARE_SERIES, x), (h - e**2 / 2) / x)
    return Mode(e, tau * h, tau * v)


def _descent_window(k: np.ndarray, m: np.ndarray, step: np.ndarray) -> Mode:
    """The mean of the iterates 0, ..., m.

    The closed forms of Σh and Σh² cancel badly for slow modes, so they are built from the binary digits of m,
    with h(n + l) = h(n) + e(n) h(l).
    """
    n = np.zeros(m.shape)
    h, first, second = np.zeros((3, *np.broadcast_shapes(k.shape, m.shape)))
    for place in range(int(m.max()).bit_length() - 1, -1, -1):
        e = 1 - k * h
        first, second = first + n * h + e * first, second + n * h**2 + 2 * h * e * first + e**2 * second
        digit = np.floor(m / 2.0**place) % 2
        n, h = 2 * n + digit, h + e * h
        h = h + digit * step * (1 - k * h)
        first, second = first + digit * h, second + digit * h**2
    return Mode((h / step + 1 - k * h) / (m + 1), first / (m + 1), second / (step * (m + 1) ** 2))


def _then(start: Mode, window: Mode) -> Mode:
    return Mode(start.e * window.e, start.h * window.e + window.h, start.v * window.e**2 + window.v)


def _needs_doubling(k: np.ndarray, s: Setting) -> bool:
    return bool(s.memory.any() or (s.step.any() and np.iscomplexobj(k)))


def evolve(k: np.ndarray, t: np.ndarray, s: Setting) -> Mode:
    """Modes of rates k (nodes, points, 1) at times t, which are all finite or all inf.

    The points have all a step or none. With momentum or complex rates there is only one, and it needs no axis.
    """
    step, window = s.step, s.window
    stepped, averaged, steady = step.any(), window.any(), np.isinf(t).any()
    if stepped:
        t, window = nearest_steps(t, step), nearest_steps(window, step)
    if averaged:
        window = window if steady else np.minimum(window, t)
        t = t - window
    if _needs_doubling(k, s):
        found = momentum.mode(k.reshape(-1, 1), t.ravel(), np.ravel(window), s.single)
        return Mode(*(a.reshape(*k.shape[:-1], -1) for a in found))
    start = _steady(k, step) if steady else _descent(k, t, step) if stepped else _flow(k, t)
    if not averaged:
        return start
    return _then(start, _descent_window(k, window, step) if stepped else _flow_window(k, window))


def lagged(k: np.ndarray, waiting_time: float, lags: np.ndarray, s: Setting) -> tuple[np.ndarray, np.ndarray]:
    """For one point without a window: the covariance of j between two times over 2T, and its response to a push."""
    ended, t = np.isinf(lags), np.array([waiting_time])
    lags = np.where(ended, 0, lags)
    if not _needs_doubling(k, s):
        impulse = evolve(k, np.maximum(lags - s.step, 0), s).e
        kept = np.where(lags > s.step / 2, impulse * (1 - k * s.step), 1) if s.step else impulse
        covariance = evolve(k, t, s).v * kept
    elif s.step:
        covariance, impulse = momentum.lagged(k, nearest_steps(t, s.step), nearest_steps(lags, s.step), s)
    else:
        covariance, impulse = momentum.lagged(k, t, lags, s)
    return np.where(ended, 0, covariance), np.where(ended, k == 0, impulse)
