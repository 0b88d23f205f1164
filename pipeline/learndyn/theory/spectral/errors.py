"""The errors and the field distribution on the training set, where x = μ + aS + bz + σw and y = z + φ."""

import numpy as np
from scipy.special import ndtr, owens_t

from learndyn.model.measures import disagreement
from learndyn.theory.spectral.setting import Setting
from learndyn.theory.spectral.student import Student


def _below(mean: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The chance that a Gaussian is negative. Exactly 0 counts half."""
    return np.where(mean == 0, 0.5, ndtr(-mean / width))


def _both_below(mean: np.ndarray, b: np.ndarray, sigma: np.ndarray, y_mean: np.ndarray) -> np.ndarray:
    """The chance that mean + bz + σw and y_mean + z are both negative."""
    return (_below(mean, np.hypot(b, sigma)) + ndtr(-y_mean) - disagreement(b, sigma, mean, y_mean)) / 2


def _linear(s: Setting, x: Student) -> np.ndarray:
    kept = disagreement(x.b + x.a, x.sigma, x.mu + x.a * s.phi, s.phi)
    flipped = disagreement(x.a - x.b, x.sigma, x.a * s.phi - x.mu, s.phi)
    return (1 - s.flips) * kept + s.flips * flipped


def _binary(s: Setting, x: Student) -> np.ndarray:
    """The sum over the sign of y and the label S of the chance that Sx = a + S(μ + bz + σw) is negative."""
    total = np.zeros(x.a.shape)
    for side in (1, -1):
        for label in (1, -1):
            chance = 1 - s.flips if label == side else s.flips
            if chance.any():
                total += chance * _both_below(x.a + label * x.mu, -label * side * x.b, x.sigma, -side * s.phi)
    return total


def _binary_unbiased(s: Setting, x: Student) -> np.ndarray:
    """⟨H((a ± b|z|)/σ)⟩ = H(h) ∓ 2T(h, b/σ), with h = a/√(b² + σ²) and Owen's T."""
    h = np.where(x.a == 0, 0, x.a / np.sqrt(x.b**2 + x.sigma**2))
    return ndtr(-h) - 2 * (1 - 2 * s.flips) * owens_t(h, np.where(x.b == 0, 0, x.b / x.sigma))


def set_error(s: Setting, x: Student) -> np.ndarray:
    """The chance that x and S differ in sign."""
    error = np.empty(x.a.shape)
    biased = (s.phi != 0) | (s.theta0 != 0)
    for formula, chosen in (
        (_linear, s.linear),
        (_binary, ~s.linear & biased),
        (_binary_unbiased, ~s.linear & ~biased),
    ):
        rows = np.flatnonzero(chosen)
        if len(rows) == len(error):
            error = formula(s, x)
        elif len(rows):
            error[rows] = formula(s.take(rows), Student(*(a[rows] for a in x)))
    return np.clip(error, 0, 1)


def with_input_noise(s: Setting, x: Student) -> Student:
    """Input noise Δ adds a Gaussian of variance Δ²Q to each field."""
    return x._replace(sigma=np.sqrt(x.sigma**2 + s.input_noise**2 * (x.R**2 + x.P**2)))


def observables(s: Setting, x: Student) -> dict[str, np.ndarray]:
    train_error = set_error(s, x)
    Q = x.R**2 + x.P**2
    return {
        "Q": np.where(np.isnan(Q), np.inf, Q),  # only overflow makes a NaN
        "R": x.R,
        "bias": x.theta,
        "gen_error": np.where(s.teacher, disagreement(x.R, x.P, x.theta, s.phi), np.nan),
        "train_error": train_error,
        "test_error": set_error(s, with_input_noise(s, x)) if s.input_noise.any() else train_error,
        "loss": (s.residual + (x.R - s.c) ** 2 + x.P**2 + (x.theta - s.m) ** 2) / 2,
    }


def field_density(s: Setting, x: Student, edges: np.ndarray) -> np.ndarray:
    """One point's density of (x/|J|, y), averaged over each bin: (times, x, y). NaN where J = 0."""
    R, P, _, mu, a, b, sigma = (value.reshape(-1, 1, 1) for value in x)
    norm, phi, flips = np.hypot(R, P), s.phi.item(), s.flips.item()
    mu = mu - norm * edges[:, None]
    cumulative = np.zeros((len(norm), len(edges), len(edges)))
    for sign, chance in ((1, 1 - flips), (-1, flips)):
        if s.linear.item():
            cumulative += chance * _both_below(mu + sign * a * phi, b + sign * a, sigma, phi - edges)
        else:  # each half of the y axis has its own label, and is right up to a term that the differences remove
            cumulative += chance * _both_below(mu - sign * a, b, sigma, phi - np.minimum(edges, 0))
            cumulative += chance * _both_below(mu + sign * a, b, sigma, phi - np.maximum(edges, 0))
    density = np.diff(np.diff(cumulative, axis=1), axis=2) / (edges[1] - edges[0]) ** 2
    return np.where(norm > 0, np.maximum(density, 0), np.nan)
