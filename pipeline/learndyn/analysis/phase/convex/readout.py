"""How far an error lies below its steady value, at the weights J* + d.

On the basis, J* = (R, P, 0, ...). To first order the error falls by `direction`·d + α⟨`pull` δx⟩, where δx is the
field of d on the training examples. A part of d that no field feels raises it by `by_square` times its square.
"""

import math

import numpy as np
from scipy.special import ndtr

from learndyn.model.measures import loss
from learndyn.model.point import Point
from learndyn.theory.dmft.site import Cavity


def angle_error(J: np.ndarray) -> float:
    """The generalization error of weights whose first component lies along the teacher."""
    return math.atan2(np.linalg.norm(J[1:]), J[0]) / math.pi if J.any() else 0.5


def _moved(cavity: Cavity, d: np.ndarray) -> np.ndarray:
    return np.r_[d[0] + cavity.R, d[1] + cavity.P, d[2:]]


class FreshExamples:
    """`gen_error`."""

    def __init__(self, cavity: Cavity, size: int) -> None:
        R, P, *_ = self._cavity = cavity
        Q = R**2 + P**2
        self.direction, self.pull = np.array([P, -R]) / (math.pi * Q), np.zeros(size)
        self.by_square = R / (2 * math.pi * P * Q)

    def drop(self, d: np.ndarray, shift: np.ndarray) -> float:
        return angle_error(np.array(self._cavity[:2])) - angle_error(_moved(self._cavity, d))


class FreshLoss:
    """`loss`, whose gradient comes from central differences."""

    def __init__(self, point: Point, cavity: Cavity, size: int) -> None:
        self._point, self._cavity, step = point, cavity, 3e-4 * cavity.P
        self._steady = self._loss(np.zeros(2))
        self.direction = np.array([self._loss(-d) - self._loss(d) for d in step * np.eye(2)]) / (2 * step)
        self.pull, self.by_square = np.zeros(size), -self.direction[1] / (2 * cavity.P)

    def _loss(self, d: np.ndarray) -> float:
        J = _moved(self._cavity, d)
        return loss(self._point, J[:1], np.linalg.norm(J[1:], axis=0, keepdims=True), np.zeros(1)).item()

    def drop(self, d: np.ndarray, shift: np.ndarray) -> float:
        return self._steady - self._loss(d)


class TrainingExamples:
    """⟨H(x/(Δ|J|))⟩ over fields x that are folded with their labels: `test_error` at the input noise Δ."""

    def __init__(self, cavity: Cavity, alpha: float, weights: np.ndarray, x: np.ndarray, noise: float) -> None:
        self._cavity, self._weights, self._x, self._noise = cavity, weights, x, noise
        Q = cavity.R**2 + cavity.P**2
        width = noise * math.sqrt(Q)
        density = np.exp(-((x / width) ** 2) / 2) / (math.sqrt(2 * math.pi) * width)
        self._steady = ndtr(-x / width)
        self.by_square = weights @ (density * x) / (2 * Q)
        self.direction, self.pull = -2 * self.by_square * np.array(cavity[:2]), density / alpha

    def drop(self, d: np.ndarray, shift: np.ndarray) -> float:
        width = self._noise * np.linalg.norm(_moved(self._cavity, d))
        return self._weights @ (self._steady - (ndtr(-(self._x + shift) / width) if width else 0.5))


Readout = FreshExamples | FreshLoss | TrainingExamples
