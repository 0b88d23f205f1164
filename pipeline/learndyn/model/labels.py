"""The label of an example, from its teacher's field y = z + φ and two more standard normals.

    sign:  S = sgn(y + σg)        linear:  S = y + σg        a function T:  S = T(y, noise) + σg

σ is `teacher_noise`. After that, `label_noise` is the chance that S turns into −S.
"""

import functools

import numpy as np
from numpy.typing import ArrayLike

from learndyn.model.components import Component
from learndyn.model.force import compiled
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, SIGN

_FIELDS = np.linspace(0.00123, 8, 2000)[:, None]
_NOISES = np.linspace(-5, 5, 21)


def unflipped(point: Point, z: np.ndarray, noise: ArrayLike = 0.0, g: ArrayLike = 0.0) -> np.ndarray:
    """S before `label_noise`, for a point that has a teacher."""
    y, added = z + point.teacher_bias, point.teacher_noise * np.asarray(g)
    if point.labels == SIGN:
        return np.where(y + added > 0, 1.0, -1.0)
    return (y if point.labels == LINEAR else compiled(point.labels)(y, noise)) + added


@functools.lru_cache(256)
def _probed(teacher: Component) -> np.ndarray:
    """T at y and at −y. Where it is no number it is NaN, which a run reports if it gets there."""
    return compiled(teacher).unchecked([_FIELDS, -_FIELDS], _NOISES if teacher.asks else 0.0)


@functools.lru_cache(256)
def gives_signs(teacher: Component) -> bool:
    """Whether a teacher's own output is ±1 wherever it was probed."""
    return bool((abs(_probed(teacher)) == 1).all()) if teacher.function else teacher != LINEAR


def are_real(point: Point) -> bool:
    """Whether the labels take other values than ±1."""
    return not gives_signs(point.labels) or bool(point.teacher_noise and point.labels.function)


def is_even(teacher: Component) -> bool:
    """Whether y and −y have the same labels, at the same noise or at its opposite."""
    if not teacher.function:
        return False
    right, left = _probed(teacher)
    return np.allclose(right, left, 1e-9, 1e-12) or np.allclose(right, left[:, ::-1], 1e-9, 1e-12)
