"""The errors and the field distribution on the training set, where x = μ + aS + bz + σw and y = z + φ."""

import numpy as np
from scipy.special import ndtr, owens_t

from learndyn.engine.curves import LARGEST_Q
from learndyn.model.inputs import mixture_of
from learndyn.model.measures import disagreement, measure
from learndyn.model.point import Point
from learndyn.model.teachers import SIGN
from learndyn.theory import linear_field
from learndyn.theory.spectral.setting import Setting
from learndyn.theory.spectral.student import Student


def _both_below(mean: np.ndarray, b: np.ndarray, sigma: np.ndarray, y_mean: np.ndarray) -> np.ndarray:
    """The chance that mean + bz + σw and y_mean + z are both negative."""
    return (linear_field.below(mean, np.hypot(b, sigma)) + ndtr(-y_mean) - disagreement(b, sigma, mean, y_mean)) / 2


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


def _without_teacher_noise(s: Setting, x: Student) -> tuple[Setting, Student]:
    """y + σg is √(1 + σ²) times the field of a teacher without noise, who stands at a wider angle."""
    width = np.hypot(1, s.teacher_noise)
    a, sigma = np.where(s.linear, x.a * width, x.a), np.hypot(x.sigma, x.b * s.teacher_noise / width)
    return s._replace(phi=s.phi / width), x._replace(a=a, b=x.b / width, sigma=sigma)


def set_error(s: Setting, x: Student) -> np.ndarray:
    """The chance that x and S differ in sign, with a built-in teacher."""
    if s.teacher_noise.any():
        s, x = _without_teacher_noise(s, x)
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


def _mean_square(s: Setting, constant: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Of constant + slope·z."""
    return (constant + slope * s.z_mean) ** 2 + slope**2 * s.z_variance


def loss(s: Setting, x: Student) -> np.ndarray:
    return (s.residual + _mean_square(s, x.theta - s.m, x.R - s.c) + x.P**2) / 2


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
        "loss": loss(s, x),
    }


def train_loss(s: Setting, x: Student) -> np.ndarray:
    """½⟨(S − x)²⟩, from the parts of S − x along 1, z, the labels' residual and w."""
    unfitted = 1 - x.a
    return (_mean_square(s, unfitted * s.m - x.mu, unfitted * s.c - x.b) + unfitted**2 * s.residual + x.sigma**2) / 2


def _fields(x: Student) -> list[linear_field.Field | None]:
    """One point's field at each time, unless it has blown up."""
    return [
        linear_field.Field(mu, np.array([a]), b, sigma) if R * R + P * P + theta * theta <= LARGEST_Q**2 else None
        for R, P, theta, mu, a, b, sigma in zip(*map(np.ravel, x), strict=True)
    ]


def _mixture_error(point: Point, x: linear_field.Field) -> float:
    z, labels, chances, width = mixture_of(point)
    kept, flipped = (
        chances @ linear_field.below(np.sign(S) * x.mean(z, S)[:, 0], np.hypot(x.sigma, x.b * width))
        for S in (labels, -labels)
    )
    return (1 - point.label_noise) * kept + point.label_noise * flipped


def own_errors(point: Point, s: Setting, x: Student, on_the_set: bool) -> dict[str, np.ndarray]:
    """One point's errors with a user's teacher, clusters or data. Those on the set take a sum or quadrature each."""
    of_field = _mixture_error if point.is_mixture else linear_field.set_error

    def error(x: Student) -> np.ndarray:
        return np.array([of_field(point, one) if one and on_the_set else np.nan for one in _fields(x)])

    train_error = error(x)
    test_error = error(with_input_noise(s, x)) if point.input_noise else train_error
    fresh = measure(point, *x[:3])
    return {"R": fresh["R"], "gen_error": fresh["gen_error"], "train_error": train_error, "test_error": test_error}


def _mixture_density(point: Point, x: linear_field.Field, norm: float, edges: np.ndarray) -> np.ndarray:
    z, labels, chances, width = mixture_of(point)
    cumulative = np.zeros((len(edges), len(edges)))
    for S, share in ((labels, 1 - point.label_noise), (-labels, point.label_noise)):
        mean, y = x.mean(z, S) - norm * edges, z[:, None] - edges
        if width:
            both = _both_below(mean[..., None], np.array(x.b * width), np.array(x.sigma), y[:, None] / width)
            cumulative += share * np.tensordot(chances, both, 1)
        else:
            cumulative += share * (chances * linear_field.below(mean, x.sigma).T) @ (y < 0)
    return np.maximum(np.diff(np.diff(cumulative, axis=0), axis=1), 0) / (edges[1] - edges[0]) ** 2


def field_density(point: Point, s: Setting, x: Student, edges: np.ndarray) -> np.ndarray:
    """One point's density of (x/|J|, y), averaged over each bin: (times, x, y). NaN where J = 0."""
    if s.own.item() or (point.teacher_noise and point.labels == SIGN):
        of_field = _mixture_density if point.is_mixture else linear_field.field_density
        density = np.full((len(x.R), len(edges) - 1, len(edges) - 1), np.nan)
        for when, (one, length) in enumerate(zip(_fields(x), np.hypot(x.R, x.P), strict=True)):
            if one and length:
                density[when] = of_field(point, one, length, edges)
        return density
    if s.linear.item():
        x = x._replace(sigma=np.hypot(x.sigma, x.a * point.teacher_noise))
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
