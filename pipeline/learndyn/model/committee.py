"""A committee machine: K hidden units with fields x_k = J_k·ξ, and the output o = Σ a_k g(x_k).

M orthonormal teachers have fields y_m = B_m·ξ. With two more standard normals, the label is

    sign:  S = sgn(Σ b g(y_m) + σν)        linear:  S = Σ b g(y_m) + σν        a function T:  S = T(y, noise) + σν

and `label_noise` then flips it. The rule's force f(o, S) gives unit k the signal d_k = f a_k g′(x_k). On-line,

    J_k += (η d_k ξ − λ J_k)/N        a_k += head_rate η f g(x_k)/N

The state at N = ∞ is R_km = J_k·B_m, P = J Jᵀ − R Rᵀ and a. A function that asks for `norm` gets √(mean Q_kk).

With a spectrum, J and B are whitened (`model.spectra`), so J Jᵀ and R are covariances of fields. Clusters and data
bring their own labels, and have M = 1: B is the unit vector of `model.inputs`.
"""

import numpy as np
from numpy.typing import ArrayLike

from learndyn.model.activations import SAME
from learndyn.model.components import Component
from learndyn.model.force import compiled
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, SIGN
from learndyn.model.units import Activation


def teacher_activation(point: Point) -> Component:
    return point.activation if point.teacher_activation == SAME else point.teacher_activation


def aligned_start(point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(R, P, a) at t = 0. Unit k leans towards teacher k mod M.

    Each further round of units leans less, since units that start alike stay alike at N = ∞.
    """
    K, M = point.units
    along, across = point.start_overlaps
    k, R = np.arange(K), np.zeros((K, M))
    R[k, k % M] = leaning = along / (1 + k // M)
    return R, np.diag(across**2 + (along**2 - leaning**2)), np.full(K, point.init_head)


def teacher_input(point: Point, y: np.ndarray) -> np.ndarray:
    """What a label is made from: the teacher network's output, or the field or fields that a user's teacher takes."""
    if function := point.labels.function:
        return y if function.signature.fields else y[..., 0]
    return point.teacher_head * Activation.of(teacher_activation(point))(y).sum(axis=-1)


def unflipped(point: Point, y: np.ndarray, noise: ArrayLike = 0.0, nu: ArrayLike = 0.0) -> np.ndarray:
    """S before `label_noise`, for a teacher that is no mixture. The last axis of y runs over the M fields."""
    z = teacher_input(point, y)
    S = (compiled(point.labels)(z, noise) if point.labels.function else z) + point.teacher_noise * np.asarray(nu)
    return np.where(S > 0, 1.0, -1.0) if point.labels == SIGN else S


def without_noise(point: Point) -> Point:
    """A teacher with the symmetries of the point's. Under noise, a sign tells of the size of the output too."""
    is_graded = point.labels == SIGN and point.teacher_noise
    return point._replace(labels=LINEAR if is_graded else point.labels, teacher_noise=0.0)


def specialization(R: np.ndarray, P: np.ndarray) -> np.ndarray:
    """The mean over teachers of the largest lead of a unit's |cosine| with that teacher over those with the others.

    It is 0 on the plateau, and 1 when every teacher has a parallel unit. Leading axes of R and P are kept.
    """
    lengths = np.sqrt(np.maximum(np.diagonal(P, axis1=-2, axis2=-1), 0) + (R**2).sum(axis=-1))[..., None]
    cosines = abs(R) / np.where(lengths == 0, np.inf, lengths)
    second = np.sort(cosines, axis=-1)[..., -2:-1] if R.shape[-1] > 1 else 0.0
    return np.maximum(cosines - second, 0).max(axis=-2).mean(axis=-1)
