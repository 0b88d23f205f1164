"""Paths around the relaxation rates, for f(K) = ∮ f(k)/(K − k) dk/2πi, taken clockwise.

A path must keep away from the real axis, where the resolvent is singular, and from the rates at which a mode would grow
before the last time. It runs halfway between the two, in straight panels that are about twice as long as they are high.
For a plain flow this is a wedge, as in Talbot's inversion of a Laplace transform. Momentum and steps flatten it.
"""

import functools
from typing import NamedTuple

import numpy as np

from learndyn.theory.spectral.momentum import growth
from learndyn.theory.spectral.setting import Setting

MOST_PANELS = 120
_LADDER = 2.0 ** (-np.arange(400.0) / 4)

_legendre = functools.cache(np.polynomial.legendre.leggauss)


class Loop(NamedTuple):
    """The upper half of a path, on which an integral is 2 Re Σ weight·f(k). It begins on the real axis, at `start`."""

    start: float
    k: np.ndarray
    weight: np.ndarray


def corners(low: float, high: float, horizon: float, s: Setting) -> np.ndarray | None:
    """Of a path around the rates from low to high, which stays within 3/4 of low and 2 times high. None if too many."""
    allowed = max(growth(np.array(high), s).item(), 0) + 2 / horizon

    def reach(k: float, direction: complex, most: float) -> float:
        growing = np.flatnonzero(growth(k + 2 * most * direction * _LADDER, s) > allowed)
        return most * (np.append(_LADDER, 0)[growing[-1] + 1] if len(growing) else 1)

    # Close to the slowest rate, the integrand is no larger than the transient that it leaves at the last time.
    below = min(low / 4, max(1 / horizon, low / 1000)) if low else min(high, 1e9 / horizon)
    below, above = min(reach(low, -1, below), reach(low, 1j, below)), min(reach(high, 1, high), reach(high, 1j, high))

    def height(k: float) -> float:
        return reach(k, 1j, min(k - low + below, high - k + above))

    path = [complex(low - below), complex(low, height(low))]
    while (k := path[-1].real) < high:
        length = min(2 * path[-1].imag, high - k)
        while 2 * (following := height(k + length)) < length:
            length *= 0.7
        path.append(complex(high if length == high - k else k + length, following))
        if len(path) > MOST_PANELS:
            return None
    return np.array([*path, high + min(above, path[-1].imag)]) if below and above else None


def loop(path: np.ndarray, order: int) -> Loop:
    """Gauss-Legendre nodes on each panel."""
    x, weights = _legendre(order)
    half = np.diff(path)[:, None] / 2
    return Loop(path[0].real, (path[:-1, None] + half * (1 + x)).ravel(), (half * weights).ravel() / (2j * np.pi))


def residue_at_zero(slowest: float) -> Loop:
    """One node that stands for a small circle around k = 0, where the integrand has at most a simple pole."""
    tiny = 1e-100 * slowest
    return Loop(-tiny, np.array([-tiny + 0j]), np.array([tiny / 2 + 0j]))
