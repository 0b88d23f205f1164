"""The error of a field x = aS + bz + σw, and its gradient, to a relative accuracy even where it is tiny.

Training errors below α = 1 fall as exp(−1/λ²), and the sign of their change still decides a boundary.
"""

import numpy as np
from scipy.special import ndtr, owens_t

_LAGUERRE = np.polynomial.laguerre.laggauss(24)


def _sign_error(a: np.ndarray, b: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """⟨H((a + b|z|)/σ)⟩ = H(h) − 2T(h, β) = ∫ exp(−h²(1 + x²)/2)/(π(1 + x²)) dx over x > β = b/σ."""
    h, beta = a / np.sqrt(b**2 + variance), b / np.sqrt(variance)
    error = ndtr(-h) - 2 * owens_t(h, beta)
    tail = (h > 0) & (h * beta > 2)  # the difference cancels
    h, beta = h[tail], beta[tail]
    x2 = beta[:, None] ** 2 + 2 * _LAGUERRE[0] / h[:, None] ** 2
    integral = (_LAGUERRE[1] / (np.sqrt(x2) * (1 + x2))).sum(axis=1)
    error[tail] = np.exp(-(h**2) * (1 + beta**2) / 2) * integral / (np.pi * h**2)
    return error


def _sign_gradient(a: np.ndarray, b: np.ndarray, variance: np.ndarray) -> np.ndarray:
    norm, sigma = np.sqrt(b**2 + variance), np.sqrt(variance)
    h, beta = a / norm, b / sigma
    by_h = -np.sqrt(2 / np.pi) * np.exp(-(h**2) / 2) * ndtr(-h * beta)
    by_beta = -np.exp(-(a**2) / (2 * variance)) / (np.pi * (1 + beta**2))
    by_variance = -by_h * h / (2 * norm**2) - by_beta * beta / (2 * variance)
    return np.array([by_h / norm, by_beta / sigma - by_h * h * b / norm**2, by_variance])


def _linear_error(a: np.ndarray, b: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.arctan2(np.sqrt(variance), a + b) / np.pi


def _linear_gradient(a: np.ndarray, b: np.ndarray, variance: np.ndarray) -> np.ndarray:
    scale = np.sqrt(variance) / (np.pi * ((a + b) ** 2 + variance))
    return np.array([-scale, -scale, scale * (a + b) / (2 * variance)])


def error(linear: bool, flips: np.ndarray, a: np.ndarray, b: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The chance that Sx < 0, where S is z or else its sign, and is flipped with the chance `flips`."""
    formula = _linear_error if linear else _sign_error
    kept = formula(a, b, variance)
    return (1 - flips) * kept + flips * formula(a, -b, variance) if flips.any() else kept


def gradient(linear: bool, flips: np.ndarray, a: np.ndarray, b: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The derivatives of `error` by a, b and σ², along a new first axis."""
    formula = _linear_gradient if linear else _sign_gradient
    flipped = formula(a, -b, variance)
    flipped[1] *= -1
    return (1 - flips) * formula(a, b, variance) + flips * flipped
