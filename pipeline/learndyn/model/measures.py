"""The errors of a given student on fresh examples, whose fields are jointly Gaussian.

The student enters through R = J·B, P = √(Q − R²) and its bias θ: x = Rz + Pw + θ and y = z + φ, with z
and w standard normal. Taking P, not Q, keeps small errors accurate. A field of exactly 0 is half an error.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, ndtr, owens_t

from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, SIGN

_PANEL = np.polynomial.legendre.leggauss(10)


def disagreement(R: ArrayLike, P: ArrayLike, bias: ArrayLike = 0.0, teacher_bias: ArrayLike = 0.0) -> np.ndarray:
    """The chance that x and y differ in sign: arccos(R/√Q)/π without biases, else by Owen's T function."""
    R, P, theta, k = np.broadcast_arrays(*(np.asarray(a, float) + 0.0 for a in (R, P, bias, teacher_bias)))
    norm = np.hypot(R, P)
    unbiased = np.where(norm == 0, 0.5, np.arctan2(P, R) / np.pi)
    if not (theta.any() or k.any()):
        return unbiased
    with np.errstate(all="ignore"):
        h, cosine, sine = theta / norm, R / norm, P / norm
        versine = np.where(cosine > 0, sine**2 / (1 + cosine), 1 - cosine)  # 1 − cos without cancellation
        general = 2 * sum(owens_t(a, (b - a + versine * a) / (a * sine)) for a, b in ((h, k), (k, h)))
        general += (h < 0) != (k < 0)
        parallel = np.abs(ndtr(cosine * h) - ndtr(k))
    constant = 0.5 - 0.5 * np.sign(theta) * erf(k / np.sqrt(2))
    return np.select(
        [(theta == 0) & (k == 0), norm == 0, (P == 0) & (R > 0), (P == 0) & (R < 0)],
        [unbiased, constant, parallel, 1 - parallel],
        np.clip(general, 0, 1),
    )


def _label_moments(point: Point) -> tuple[float, float, float]:
    """⟨S⟩, ⟨S z⟩ and ⟨S²⟩ of the training labels."""
    phi, kept = point.teacher_bias, 1 - 2 * point.label_noise
    if point.labels == LINEAR:
        return kept * phi, kept, 1 + phi**2
    if point.labels == SIGN:
        return kept * erf(phi / np.sqrt(2)), kept * np.sqrt(2 / np.pi) * np.exp(-(phi**2) / 2), 1.0
    return 0.0, 0.0, 1.0


def _tanh_loss(point: Point, R: float, P: float, bias: float) -> float:
    """½⟨(S − tanh x)²⟩ over u = (x − θ)/|J|, on panels that shrink towards x = 0 and ⟨y|u⟩ = 0."""
    norm, phi = np.hypot(R, P), point.teacher_bias
    if not np.isfinite(norm + bias):
        return np.nan
    cosine, sine = (R / norm, max(P / norm, 1e-300)) if norm else (0.0, 1.0)
    centres = [-bias / norm if norm else 0.0, -phi / cosine if cosine else 0.0]
    ladder = 2.0 ** -np.arange(24.0)
    edges = np.concatenate([np.arange(-9.0, 10), *(c + np.r_[0, ladder, -ladder] for c in centres)])
    edges = np.unique(np.clip(edges, -9, 9))
    nodes, weights = _PANEL
    half = np.diff(edges)[:, None] / 2
    u = edges[:-1, None] + half * (nodes + 1)
    y = cosine * u + phi
    clean = {LINEAR: y, SIGN: erf(y / (np.sqrt(2) * sine))}.get(point.labels, 0.0)
    output = np.tanh(norm * u + bias)
    integrand = output * (output - 2 * (1 - 2 * point.label_noise) * clean) * np.exp(-(u**2) / 2)
    return 0.5 * (_label_moments(point)[2] + np.sum(half * weights * integrand) / np.sqrt(2 * np.pi))


def loss(point: Point, R: np.ndarray, P: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """½⟨(S − output)²⟩, label noise included. NaN for a rule whose output is a sign."""
    if point.rule.output == "linear":
        mean, overlap, square = _label_moments(point)
        return 0.5 * (square - 2 * (overlap * R + mean * bias) + R**2 + P**2 + bias**2)
    if point.rule.output == "tanh":
        return np.vectorize(lambda *student: _tanh_loss(point, *student), otypes=[float])(R, P, bias)
    return np.full(R.shape, np.nan)


def measure(point: Point, R: ArrayLike, P: ArrayLike, bias: ArrayLike = 0.0) -> dict[str, np.ndarray]:
    """Every observable that (R, P, θ) fixes. At α = inf these include `train_error` and `test_error`."""
    R, P, bias = np.broadcast_arrays(*(np.asarray(a, float) for a in (R, P, bias)))

    kept = 1 - 2 * point.label_noise if point.has_teacher else 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        clean = noisy = disagreement(R, P, bias, point.teacher_bias)
        values = {"Q": R**2 + P**2, "R": R, "bias": bias, "loss": loss(point, R, P, bias)}
        values["gen_error"] = clean if point.has_teacher else np.full(R.shape, np.nan)
        if point.complete_set:
            if point.input_noise:
                noisy = disagreement(R, np.hypot(P, point.input_noise * np.hypot(R, P)), bias, point.teacher_bias)
            values["train_error"] = (1 - kept) / 2 + kept * clean
            values["test_error"] = (1 - kept) / 2 + kept * noisy
    return values
