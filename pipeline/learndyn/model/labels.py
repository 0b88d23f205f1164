"""The label of an example, from its teacher's field y = z + φ and two more standard normals.

    sign:  S = sgn(y + σg)        linear:  S = y + σg        a function T:  S = T(y, noise) + σg

σ is `teacher_noise`. After that, `label_noise` is the chance that S turns into −S.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf

from learndyn.exceptions import RuleError
from learndyn.functions.compiled import Compiled
from learndyn.model import panels
from learndyn.model.components import Component, Trait
from learndyn.model.force import compiled
from learndyn.model.inputs import mixture_of
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, SIGN

_FIELDS = np.linspace(0.00123, 8, 2000)[:, None]
_FAR = 7.5
_NOISES = np.linspace(-5, 5, 21)


def unflipped(point: Point, z: np.ndarray, noise: ArrayLike = 0.0, g: ArrayLike = 0.0) -> np.ndarray:
    """S before `label_noise`, for a point that has a teacher and is no mixture."""
    y, added = z + point.teacher_bias, point.teacher_noise * np.asarray(g)
    if point.labels == SIGN:
        return np.where(y + added > 0, 1.0, -1.0)
    return (y if point.labels == LINEAR else compiled(point.labels)(y, noise)) + added


@functools.lru_cache(256)
def _probed(teacher: Component) -> np.ndarray:
    """T at y and at −y. Where it is no number it is NaN, which a run reports if it gets there."""
    assert teacher.function
    y = _FIELDS
    if fields := teacher.function.signature.fields:
        y = 2 * np.random.default_rng(0).standard_normal((len(y), 1, fields))
    return compiled(teacher).unchecked([y, -y], _NOISES if teacher.asks else 0.0)


@functools.lru_cache(256)
def gives_signs(teacher: Component) -> bool:
    """Whether a teacher's own output is ±1 wherever it was probed."""
    return bool((abs(_probed(teacher)) == 1).all()) if teacher.function else teacher != LINEAR


def gives_zero_or_one(teacher: Component) -> bool:
    return bool(teacher.function and set(np.unique(_probed(teacher))) == {0, 1})


def are_real(point: Point) -> bool:
    """Whether the labels take other values than ±1."""
    if point.data:
        return Trait.CLASSES not in point.data.traits
    return not gives_signs(point.labels) or bool(point.teacher_noise and point.labels.function)


def is_even(teacher: Component) -> bool:
    """Whether y and −y have the same labels, at the same noise or at its opposite."""
    if not teacher.function:
        return False
    right, left = _probed(teacher)
    return np.allclose(right, left, 1e-9, 1e-12) or np.allclose(right, left[:, ::-1], 1e-9, 1e-12)


def _finite(T: Compiled, y: ArrayLike, noise: ArrayLike) -> np.ndarray:
    """T(y, noise), continued from _FAR where ndtr(noise) has rounded to 1. No example lies out there."""
    values = T(y, noise)
    if not np.isfinite(values).all():
        values = np.where(np.isfinite(values), values, T(np.clip(y, -_FAR, _FAR), np.clip(noise, -_FAR, _FAR)))
    if not np.isfinite(values).all():
        raise RuleError(f"{T.definition.origin} returned an infinite label. Make it finite for every field.")
    return values


def _faded(T: Compiled, y: float, noise: np.ndarray) -> np.ndarray:
    return np.arctan(_finite(T, y, noise)) * np.exp(-(noise**2) / 2)


def has_no_mean(teacher: Component, h: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether the tails of a teacher's noise are too heavy for h(label) to have a mean, as Cauchy's are for |S|."""
    if not teacher.asks:
        return False
    noise = np.linspace(-_FAR, _FAR, 151)
    y = np.array([[-1.5], [0.1], [1.5]])
    if teacher.function and (fields := teacher.function.signature.fields):
        y = y[..., None] + 0.3 * np.arange(fields)
    density = abs(h(_finite(compiled(teacher), y, noise))) * np.exp(-(noise**2) / 2)
    return bool(density[:, [0, -1]].max() > 0.05 * density.max())


@functools.lru_cache(256)
def _edges(teacher: Component, phi: float) -> tuple[np.ndarray, np.ndarray]:
    """Panels in z and in the noise, with edges on the features along a few lines. Others are found as they come."""
    T = compiled(teacher)
    along = panels.tabulate(lambda z: _finite(T, z + phi, 0.0)).edges
    if not teacher.asks:
        return along, panels.EDGES
    # Faded, since a formula such as ndtr(noise) is rounding error far out.
    right, left = (panels.tabulate(functools.partial(_faded, T, y)).edges for y in (0.83, -0.59))
    return along, right[np.isclose(right[:, None], left, 0, 1e-9).any(axis=1)]


def z_edges(point: Point) -> np.ndarray:
    """Panels in z on which a teacher's function is smooth, at noise = 0."""
    return _edges(point.labels, point.teacher_bias)[0]


def features(point: Point) -> np.ndarray:
    """The z at which the labels jump, have a kink or turn sharply, at noise = 0."""
    if point.labels.function:
        return np.setdiff1d(z_edges(point), panels.EDGES)
    return np.array([-point.teacher_bias] if point.labels == SIGN else [])


def given_z(teacher: Component, phi: float, z: np.ndarray, h: panels.Family, tolerance: float) -> np.ndarray:
    """For each z, the mean over the noise of h(the position in `z`, T(z + φ, noise))."""
    T = compiled(teacher)
    if not teacher.asks:
        return h(np.arange(len(z)), _finite(T, z + phi, 0.0))
    return panels.means(
        lambda i, noise: h(i, _finite(T, z[i] + phi, noise)), len(z), tolerance, _edges(teacher, phi)[1]
    )


@functools.lru_cache(256)
def _moments(teacher: Component, phi: float) -> tuple[float, ...]:
    def integrand(which: np.ndarray, z: np.ndarray) -> np.ndarray:
        powers = given_z(teacher, phi, z, lambda i, T: np.where(which[i] == 2, T * T, T), 1e-13)
        return np.where(which == 1, z, 1.0) * powers

    if has_no_mean(teacher, np.square):
        raise RuleError(
            f"the labels of teacher '{teacher}' have no finite variance, so neither has a squared error. "
            "Use a rule with a bounded force, or noise with lighter tails."
        )
    found = panels.means(integrand, 3, 1e-11, _edges(teacher, phi)[0])
    return tuple(np.where(abs(found) < 1e-12 * math.sqrt(found[2]), 0.0, found).tolist())  # keeps a symmetry exact


def moments(point: Point) -> tuple[float, float, float]:
    """⟨S⟩, ⟨S z⟩ and ⟨S²⟩ of the training labels."""
    phi, sigma, kept = point.teacher_bias, point.teacher_noise, 1 - 2 * point.label_noise
    if point.labels == LINEAR:
        return kept * phi, kept, 1 + phi**2 + sigma**2
    if point.labels == SIGN:
        width = math.hypot(1, sigma)
        phi /= width
        return kept * erf(phi / np.sqrt(2)), kept * np.sqrt(2 / np.pi) * np.exp(-(phi**2) / 2) / width, 1.0
    if not point.has_teacher:
        return 0.0, 0.0, 1.0
    if point.is_mixture:
        z, S, chance, _ = mixture_of(point)
        return kept * (chance @ S), kept * (chance @ (S * z)), chance @ S**2
    mean, overlap, square = _moments(point.labels, phi)
    return kept * mean, kept * overlap, square + sigma**2


@functools.lru_cache(256)
def mean_sign(teacher: Component, phi: float, sigma: float | None) -> panels.Table:
    """⟨sgn S⟩ before any flip, as a function of z. With `sigma` None, the teacher's own noise is 0 too."""
    if sigma is None:
        return panels.tabulate(lambda z: np.sign(compiled(teacher)(z + phi, 0.0)))

    def sign(_: np.ndarray, T: np.ndarray) -> np.ndarray:
        return erf(T / (sigma * math.sqrt(2))) if sigma else np.sign(T)

    return panels.tabulate(lambda z: given_z(teacher, phi, z, sign, 1e-13))
