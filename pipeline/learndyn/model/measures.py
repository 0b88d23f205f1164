"""The errors of a given student on fresh examples, whose fields are jointly Gaussian.

The student enters through R = J·B, P = √(Q − R²) and its bias θ: x = Rz + Pw + θ and y = z + φ, with z
and w standard normal. Taking P, not Q, keeps small errors accurate. A field of exactly 0 is half an error.
With a spectrum, J and B are whitened. For clusters and data, z is a mixture (`model.inputs`).
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, ndtr, owens_t

from learndyn.functions.definition import UserFunction
from learndyn.functions.jit import kernel
from learndyn.model import labels
from learndyn.model.costs import TANH_COST
from learndyn.model.inputs import mixture_of
from learndyn.model.losses import mean_loss
from learndyn.model.panels import series
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, SIGN

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)


def disagreement(R: ArrayLike, P: ArrayLike, bias: ArrayLike = 0.0, teacher_bias: ArrayLike = 0.0) -> np.ndarray:
    """The chance that x and y differ in sign: arccos(R/√Q)/π without biases, else by Owen's T function."""
    R, P, theta, k = (np.asarray(a, float) + 0.0 for a in (R, P, bias, teacher_bias))
    norm = np.hypot(R, P)
    unbiased = np.where(norm == 0, 0.5, np.arctan2(P, R) / np.pi)
    if not (np.count_nonzero(theta) or np.count_nonzero(k)):
        return unbiased + theta + k  # for their shapes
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


@kernel
def _mismatch(edges: np.ndarray, coefficients: np.ndarray, students: np.ndarray) -> np.ndarray:
    """For each row (R, P, θ), the chance that x and S differ in sign, from a table of ⟨sgn S⟩ against z."""
    found = np.zeros(len(students))
    for i in range(len(students)):
        R, P, bias = students[i, 0], students[i, 1], students[i, 2]
        turn, width = (-bias / R, P / abs(R)) if 1e6 * abs(R) > P else (0.0, 1e6)  # where and how fast x changes sign
        cuts = (-math.inf, turn - 9 * width, turn + 9 * width, math.inf)
        for panel in range(len(edges) - 1):
            for side in range(3):
                low, high = max(edges[panel], cuts[side]), min(edges[panel + 1], cuts[side + 1])
                if not high > low:
                    continue
                pieces = math.ceil((high - low) / (2 * min(width, 1.0) if side == 1 else 2.0))
                half = (high - low) / (2 * pieces)
                for k in range(pieces * len(_NODES)):
                    z = low + half * (2 * (k // len(_NODES)) + 1 + _NODES[k % len(_NODES)])
                    x, sign = R * z + bias, series(edges, coefficients, panel, z)
                    crossing = 0.5 * math.erfc(abs(x) / (P * math.sqrt(2))) if P and side == 1 else 0.0
                    agreement = sign * np.sign(x)
                    chance = (1 - agreement) / 2 + agreement * crossing
                    found[i] += half * _WEIGHTS[k % len(_NODES)] * math.exp(-z * z / 2) * chance
    return found / math.sqrt(2 * math.pi)


def _of_finite(function: Callable[..., np.ndarray], R: np.ndarray, P: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """A function of students in a row. NaN for those that have blown up."""
    found, finite = np.full(R.shape, np.nan), np.hypot(R, P) + abs(bias) < 1e100
    if finite.any():
        found[finite] = function(R[finite], P[finite], bias[finite])
    return found


def mixture_error(point: Point, R: float, P: float, bias: float) -> float:
    """`gen_error` for clusters or data."""
    z, S, chance, width = mixture_of(point)
    stability, spread = np.sign(S) * (R * z + bias), math.hypot(P, width * R)
    return chance @ (ndtr(-stability / spread) if spread else 0.5 - 0.5 * np.sign(stability))


def _error(point: Point, R: np.ndarray, P: np.ndarray, bias: np.ndarray, sigma: float | None) -> np.ndarray:
    """The chance that x and the label differ in sign, before any flip. With `sigma` None there is no noise at all."""
    phi = point.teacher_bias
    if point.is_mixture:
        return np.vectorize(functools.partial(mixture_error, point), otypes=[float])(R, P, bias)
    if point.labels.function and (sigma is not None or labels.gives_signs(point.labels)):
        table = labels.mean_sign(point.labels, phi, sigma if sigma or point.labels.asks else None)
        return _of_finite(lambda *student: _mismatch(*table, np.column_stack(student)).clip(0, 1), R, P, bias)
    if not sigma:
        return disagreement(R, P, bias, phi)
    spread = math.hypot(1, sigma)  # the noisy y is the field of a teacher at a wider angle
    return disagreement(R / spread, np.hypot(P, R * sigma / spread), bias, phi / spread)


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
    half = np.diff(edges)[:, None] / 2
    u = edges[:-1, None] + half * (_NODES + 1)
    y = cosine * u + phi
    clean = {LINEAR: y, SIGN: erf(y / (np.sqrt(2) * sine))}.get(point.labels, 0.0)
    output = np.tanh(norm * u + bias)
    integrand = output * (output - 2 * (1 - 2 * point.label_noise) * clean) * np.exp(-(u**2) / 2)
    return 0.5 * (labels.moments(point)[2] + np.sum(half * _WEIGHTS * integrand) / np.sqrt(2 * np.pi))


def loss_function(point: Point) -> UserFunction | None:
    """The function whose mean `loss` is, where that takes adaptive integrals."""
    return point.rule.loss or (TANH_COST if point.rule.output == "tanh" and point.is_extended else None)


def loss(point: Point, R: np.ndarray, P: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """The mean of the rule's loss, or else ½⟨(S − output)²⟩, with noisy labels. NaN if the output is a sign."""
    if function := loss_function(point):
        return _of_finite(functools.partial(mean_loss, point, function), R, P, bias)
    if point.rule.output == "linear":
        mean, overlap, square = labels.moments(point)
        loss = 0.5 * (square - 2 * (overlap * R + mean * bias) + R**2 + P**2 + bias**2)
        if point.is_mixture:  # whose z may have a mean, and a mean square other than 1
            z, _, chance, width = mixture_of(point)
            loss = loss + R * bias * (chance @ z) + 0.5 * R**2 * (chance @ z**2 + width**2 - 1)
        return loss
    if point.rule.output == "tanh":
        return np.vectorize(lambda *student: _tanh_loss(point, *student), otypes=[float])(R, P, bias)
    return np.full(R.shape, np.nan)


def measure(point: Point, R: ArrayLike, P: ArrayLike, bias: ArrayLike = 0.0) -> dict[str, np.ndarray]:
    """Every observable that (R, P, θ) fixes. At α = inf these include `train_error` and `test_error`.

    R is the overlap with the unit vector B̂, also for clusters, whose reported R is `teacher_length` times that.
    """
    R, P, bias = np.asarray(R, float), np.asarray(P, float), np.asarray(bias, float)
    if not R.shape == P.shape == bias.shape:  # broadcasting is slow beside a short simulation
        R, P, bias = np.broadcast_arrays(R, P, bias)

    kept, sigma = 1 - 2 * point.label_noise if point.has_teacher else 0.0, point.teacher_noise
    with np.errstate(over="ignore", invalid="ignore"):
        clean = _error(point, R, P, bias, None)
        values = {"Q": R**2 + P**2, "R": point.teacher_length * R, "bias": bias, "loss": loss(point, R, P, bias)}
        values["gen_error"] = clean if point.has_teacher else np.full(R.shape, np.nan)
        if point.complete_set:
            train = test = _error(point, R, P, bias, sigma) if sigma or point.labels.function else clean
            if point.input_noise:
                test = _error(point, R, np.hypot(P, point.input_noise * np.hypot(R, P)), bias, sigma)
            values["train_error"] = (1 - kept) / 2 + kept * train
            values["test_error"] = (1 - kept) / 2 + kept * test
    return values
