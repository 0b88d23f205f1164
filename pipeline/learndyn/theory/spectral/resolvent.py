"""The resolvent of the training inputs' covariance W = XᵀX/N at N = inf, for any spectrum.

Between fixed vectors, 1/(ζ + W) acts on a mode of variance s as κ/(ζ (κ + s)). The effective decay κ solves

    ζ = κ (α − Σ ν/(s + κ)),        ν = s/L

which is the equation of Marchenko and Pastur. Its root has an imaginary part of the same sign as ζ.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point
from learndyn.theory.binning import Nodes, nodes, spectrum_key

_FEW = 100  # modes, which are quicker to sum than to bin


class Covariance(NamedTuple):
    """The measures w and ν of `theory.binning`, and the share of the modes whose variance is above 0."""

    teacher: Nodes
    noise: Nodes
    rank: float


def _bin(s: np.ndarray, weights: np.ndarray, per_decade: int) -> Nodes:
    """Bins that narrow towards both ends of the ascending s, since W's edges depend on the last few modes."""
    if len(s) <= _FEW:
        return Nodes(s, weights)
    inner = s[1:-1]
    if not weights[1:-1].any():
        return Nodes(s[[0, -1]], weights[[0, -1]])
    odds, mass = nodes((inner - s[0]) / (s[-1] - inner), weights[1:-1], per_decade)
    return Nodes(np.r_[s[0], (s[0] + odds * s[-1]) / (1 + odds), s[-1]], np.r_[weights[0], mass, weights[-1]])


@functools.lru_cache(32)
def _covariance(point: Point, per_decade: int) -> Covariance:
    variances, powers = spectrum_of(point)
    kept = variances > 0
    s, same, counts = np.unique(variances[kept], return_inverse=True, return_counts=True)
    measures = np.bincount(same, powers[kept]), s * counts / len(kept)
    teacher, noise = (_bin(s, weights, per_decade) for weights in measures)
    return Covariance(teacher, noise, np.count_nonzero(kept) / len(kept))


def covariance(point: Point, per_decade: int) -> Covariance:
    """Callers share the nodes, and must not change them."""
    return _covariance(spectrum_key(point), per_decade)


@kernel
def _follow(s: np.ndarray, nu: np.ndarray, rank: float, alpha: float, zeta: np.ndarray) -> np.ndarray:
    found = np.empty_like(zeta)
    kappa = complex((abs(zeta[0]) + 1) / alpha)  # ζ(κ) is convex on the real axis, so Newton descends from here
    for i in range(len(zeta)):
        found[i] = np.nan
        for _ in range(2000):
            used = spare = slope = 0j
            for j in range(len(s)):
                d = 1 / (s[j] + kappa)
                used, spare, slope = used + nu[j] * d, spare + nu[j] / s[j] * d, slope + nu[j] * d * d
            free = alpha - used if alpha < rank / 2 else alpha - rank + kappa * spare  # whichever cancels less
            change = (kappa * free - zeta[i]) / (free + kappa * slope)
            kappa -= change
            if not abs(change) > 1e-10 * abs(kappa):
                found[i] = kappa
                break
    return found


def effective_decay(inputs: Covariance, alpha: float, zeta: np.ndarray) -> np.ndarray:
    """κ along a path of small steps that begins on the real axis, with −ζ below W's band. NaN on a wrong branch."""
    kappa = _follow(*inputs.noise, inputs.rank, float(alpha), zeta.astype(complex))
    return np.where(kappa.imag * zeta.imag < 0, np.nan, kappa)


def eigenvalue(inputs: Covariance, alpha: float, kappa: float) -> float:
    """The u = −ζ outside W's band that belongs to a real κ."""
    s, nu = inputs.noise
    if alpha < inputs.rank / 2:
        return kappa * (nu @ (1 / (s + kappa)) - alpha)
    return kappa * (inputs.rank - alpha - kappa * (nu / s @ (1 / (s + kappa))))


def root_beyond(f: Callable[[float], float], least: float) -> float:
    """Where a function turns positive for good, above `least`."""
    from scipy.optimize import brentq

    if f(least) >= 0:
        return least
    while f(16 * least) < 0:
        least *= 16
    return brentq(f, least, 16 * least, xtol=1e-15 * least)


def edge_decays(inputs: Covariance, alpha: float) -> tuple[float, float]:
    """κ at the lower and the upper edge of W's band, where dζ/dκ = α − Σ νs/(s + κ)² is 0."""
    s, nu = inputs.noise

    def distance(end: int) -> float:
        gaps = abs(s - s[end])
        return root_beyond(lambda x: alpha - (nu * s) @ (gaps + x) ** -2, np.sqrt(nu[end] * s[end] / alpha))

    return 0.0 if alpha == inputs.rank else distance(0) - s[0], -s[-1] - distance(-1)
