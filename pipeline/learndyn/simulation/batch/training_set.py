"""The training set that the points of a batch share."""

import functools
from collections.abc import Hashable

import numpy as np

from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.point import Point
from learndyn.model.teachers import PARITY
from learndyn.simulation import problem

# Eigenvalues carry the rounding error of the largest, which is bias_rate. And no integrator could follow such a mode.
LARGEST_BIAS_RATE = 1e8


def set_refusal(point: Point) -> str | None:
    """Why no engine for batch learning on a fixed set can take a point, if none can."""
    if point.mode != "batch" or point.complete_set:
        return "it simulates batch learning at finite alpha only"
    if problem.set_size(point) == 0:
        return "the training set is empty, as alpha * N rounds to 0. Raise alpha or N"
    if point.bias_rate > LARGEST_BIAS_RATE and point.eta and point.rule == BUILTIN_RULES["adaline"]:
        return f"so fast a bias drowns the slow modes in rounding. Lower bias_rate to at most {LARGEST_BIAS_RATE:g}"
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
