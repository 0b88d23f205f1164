"""The training set that the points of a batch share."""

import functools
from collections.abc import Hashable

import numpy as np

from learndyn.model.point import Point
from learndyn.model.teachers import PARITY
from learndyn.simulation import problem


def set_refusal(point: Point) -> str | None:
    """Why a point is not batch learning on a fixed set, if it is not."""
    if point.mode != "batch" or point.complete_set:
        return "it simulates batch learning at finite alpha only"
    if problem.set_size(point) == 0:
        return "the training set is empty, as alpha * N rounds to 0. Raise alpha or N"
    return None


def labelling(point: Point) -> Hashable:
    """What decides the labels of given inputs."""
    return point.labels, point.teacher_bias, point.teacher_noise, point.label_noise


class TrainingSet:
    """The inputs X (p, N), the teacher B and z = X·B of one (seed, N, alpha, inputs)."""

    def __init__(self, point: Point) -> None:
        self.X = problem.inputs(point)
        self.B = problem.teacher(point)
        self.z = self.X @ self.B
        self._labels: dict[Hashable, np.ndarray] = {}

    @functools.cached_property
    def _parity(self) -> np.ndarray:
        return problem.parities(self.X)

    def labels(self, point: Point) -> np.ndarray:
        """S, which points with the same inputs need not share."""
        key = labelling(point)
        if key not in self._labels:
            self._labels[key] = problem.labels(point, self.z, self._parity if point.labels == PARITY else None)
        return self._labels[key]
