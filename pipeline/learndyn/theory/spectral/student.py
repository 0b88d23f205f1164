"""The Adaline student at N = inf, as integrals over the spectrum of W = XᵀX/N.

In the mode of eigenvalue u and rate k = gu + λ, J is r·B, plus h·(Xᵀ residual/N), plus j·(Xᵀ1/N), plus
a part of variance V from the start and the heat. These four are uncorrelated, and with `modes.Mode`

    h = g (1 − e)/k        r = c u h + R₀ e        V = P₀² e² + 2T v
    R = ∫ρ r               P² = Q − R² = ∫ρ [(r − R)² + residual·u h² + u j² + V]

Every variance is summed as squares, so that small errors keep their relative accuracy.
"""

from typing import NamedTuple

import numpy as np

from learndyn.theory.spectral.band import Band
from learndyn.theory.spectral.bias import BiasModes
from learndyn.theory.spectral.modes import evolve
from learndyn.theory.spectral.setting import Setting


class Student(NamedTuple):
    """On a training example the field is x = μ + aS + bz + σw, with w standard normal (WLT eq. 7)."""

    R: np.ndarray
    P: np.ndarray
    theta: np.ndarray
    mu: np.ndarray
    a: np.ndarray
    b: np.ndarray
    sigma: np.ndarray


class Parts(NamedTuple):
    """The amplitudes (nodes, points, times). `j` is None where it is 0 throughout."""

    r: np.ndarray
    h: np.ndarray
    j: np.ndarray | None
    e: np.ndarray
    heat: np.ndarray
    theta: np.ndarray


def parts(s: Setting, band: Band, t: np.ndarray, bias: BiasModes | None = None) -> Parts:
    """The amplitudes at times t, which are all finite or all inf. A bias that moves needs its modes."""
    mode = evolve(s.g * band.u + s.decay, t, s)
    h = s.g * mode.h
    j: np.ndarray | None
    if bias is not None:
        theta, j = bias.at(t)
    else:
        theta, j = s.theta0, (s.m - s.theta0) * h if np.any(s.m != s.theta0) else None
    return Parts(s.c * band.u * h + s.R0 * mode.e, h, j, mode.e, 2 * s.T * mode.v, theta)


def _over_examples(s: Setting, band: Band, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of f over the spectrum of XXᵀ/N: ρ/α on the band and the rest at u = 0, where f = 0."""
    weight = band.weight / s.alpha
    weight[0] = np.maximum(1 - 1 / s.alpha, 0)
    mean = band.integral(f, weight)
    return mean, band.integral((f - mean) ** 2, weight)


def student(s: Setting, band: Band, amplitudes: Parts) -> Student:
    r, h, j, e, heat, theta = amplitudes
    V = (s.P0 * e) ** 2 + heat
    seen = band.weight * band.u  # the measure as the training fields see it, of mass α
    unit = seen / seen.sum(axis=0)

    R = band.integral(r)
    P2 = band.integral((r - R) ** 2 + V) + s.residual * band.integral(h * h, seen)
    slope = band.integral(r, unit)
    a, spread = _over_examples(s, band, band.u * h)
    variance = band.integral((r - slope) ** 2 + V, unit) + s.residual * spread
    mu = theta - a * s.m
    if j is not None:
        mean, spread = _over_examples(s, band, band.u * j)
        P2, mu, variance = P2 + band.integral(j * j, seen), mu + mean, variance + spread
    return Student(R, np.sqrt(P2), np.broadcast_to(theta, R.shape), mu, a, slope - a * s.c, np.sqrt(variance))
