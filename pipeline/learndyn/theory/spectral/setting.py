"""The parameters of many Adaline points, as arrays."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from learndyn.model.inputs import mixture_of
from learndyn.model.labels import moments
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, LINEAR, SIGN

_NUMBERS = (
    "alpha", "eta", "weight_decay", "temperature", "init_norm", "init_error", "label_noise", "teacher_bias",
    "teacher_noise", "bias_rate", "init_bias", "step", "averaging_time", "input_noise", "momentum", "momentum_time",
)  # fmt: skip
PARAMETERS = frozenset({*_NUMBERS, "reduction"})
_numbers = operator.itemgetter(*map(Point._fields.index, _NUMBERS))
_law = operator.attrgetter("teacher_bias", "teacher_noise", "separation", "class_fraction", "data")


def _label_parts(point: Point) -> tuple[float, ...]:
    """m, c and the residual before any flip, z's mean and variance, and the kind of label.

    A perfect fit leaves a residual of exactly 0.
    """
    is_sign = point.labels == SIGN
    added = point.teacher_noise if point.has_teacher and not is_sign else 0.0
    if added or point.label_noise:
        point = point._replace(label_noise=0.0, teacher_noise=point.teacher_noise - added)
    mean, overlap, square = map(float, moments(point))
    z_mean, z_variance = 0.0, 1.0  # of data too
    if point.labels == CLUSTERS:
        centres, _, chances, width = mixture_of(point)
        z_mean, z_variance = chances @ centres, width**2 + chances.prod() * np.ptp(centres) ** 2
    c = (overlap - mean * z_mean) / z_variance
    residual = square - mean * mean - c * c * z_variance
    residual = residual if residual > (0 if is_sign or point.labels == CLUSTERS else 1e-10 * square) else 0.0
    kinds = point.labels == LINEAR, bool(point.labels.function) or point.is_mixture, point.has_teacher
    return mean - c * z_mean, c, residual + added**2, z_mean, z_variance, *kinds


class Setting(NamedTuple):
    """Columns of shape (points, 1), which broadcast against times.

    With W = XᵀX/N, the weights follow dJ/dt = g Xᵀ(S − θ)/N − (gW + λ)J + noise. A label is
    S = m + c z + a part of variance `residual` that no linear student can fit, where z = B·ξ.
    """

    alpha: np.ndarray
    g: np.ndarray  # ηκ/α
    decay: np.ndarray
    T: np.ndarray
    R0: np.ndarray
    P0: np.ndarray
    m: np.ndarray
    c: np.ndarray
    residual: np.ndarray
    z_mean: np.ndarray  # 0 and 1, except for clusters
    z_variance: np.ndarray
    linear: np.ndarray  # whether S is y and not its sign
    own: np.ndarray  # whether S comes from a user's function, clusters or data
    teacher: np.ndarray  # whether S depends on y at all
    flips: np.ndarray  # the chance that S opposes y: 1/2 without a teacher
    phi: np.ndarray
    teacher_noise: np.ndarray
    bias_rate: np.ndarray
    theta0: np.ndarray
    step: np.ndarray
    window: np.ndarray
    input_noise: np.ndarray
    memory: np.ndarray  # τ
    nesterov: np.ndarray

    @classmethod
    def of(cls, points: Sequence[Point]) -> Setting:
        table = np.fromiter(itertools.chain.from_iterable(map(_numbers, points)), float, len(points) * len(_NUMBERS))
        columns = table.reshape(-1, len(_NUMBERS)).T.copy()[..., None]
        alpha, eta, decay, T, J0, E0, noise, phi, sigma, bias_rate, theta0, step, window, input_noise = columns[:-2]
        beta, memory = columns[-2:]
        memory, nesterov = np.where(memory > 0, memory, beta * step / (1 - beta)), np.zeros(memory.shape, bool)
        for row in np.flatnonzero(memory).tolist():
            nesterov[row] = points[row].momentum_kind == "nesterov"
        summed = np.array([p.reduction == "sum" for p in points])[:, None]
        laws: dict[tuple[int, tuple], int] = {}  # each stands for the first point that has it
        firsts = [laws.setdefault((id(p.labels), _law(p)), i) for i, p in enumerate(points)]
        parts = np.empty((len(points), 8))
        parts[list(laws.values())] = [_label_parts(points[i]) for i in laws.values()]
        m, c, residual, z_mean, z_variance, *kinds = parts[firsts].T[..., None]
        linear, own, teacher = (kind > 0 for kind in kinds)

        g = np.where(summed, eta, eta / alpha)
        R0, P0 = J0 * np.sin(np.pi * (0.5 - E0)), J0 * np.sin(np.pi * np.minimum(E0, 1 - E0))
        flips = np.where(teacher, noise, 0.5)
        residual = residual + 4 * flips * (1 - flips) * ((m + c * z_mean) ** 2 + c**2 * z_variance)
        fit = (1 - 2 * flips) * m, (1 - 2 * flips) * c, residual, z_mean, z_variance
        labels = *fit, linear, own, teacher, flips, phi, sigma
        return cls(alpha, g, decay, T, R0, P0, *labels, bias_rate, theta0, step, window, input_noise, memory, nesterov)

    def take(self, rows: Any) -> Setting:
        return Setting(*(column[rows] for column in self))

    @property
    def single(self) -> Setting:
        """The only point, as numbers."""
        return Setting(*(column.flat[0] for column in self))

    @property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """u± = (1 ± √α)², the ends of the band of W."""
        top = (1 + np.sqrt(self.alpha)) ** 2
        return (1 - self.alpha) ** 2 / top, top

    @property
    def bias_moves(self) -> np.ndarray:
        return (self.bias_rate * self.g > 0) & ((self.theta0 != self.m) | (self.z_mean != 0))

    @property
    def fresh_share(self) -> np.ndarray:
        """1 − β, for points with a step."""
        return self.step / (self.step + self.memory)

    @property
    def effective_step(self) -> np.ndarray:
        """The step without momentum that is stable for the same rates k, those with k·step < 2."""
        share = np.divide(self.step, np.where(self.step > 0, self.step + self.memory, 1))
        return self.step * np.where(self.step > 0, share * (1 + 2 * self.nesterov * (1 - share)) / (2 - share), 1)
