"""The training set that the points of a task share, and the scales of its inputs."""

import functools
import math
from collections.abc import Hashable

import numpy as np

from learndyn.engine.base import Cost
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, PARITY
from learndyn.simulation import problem
from learndyn.simulation.scheduling import outlook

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


def top_eigenvalue(point: Point) -> float:
    """A bound on that of ⟨ξξᵀ⟩ over all inputs, before whitening. Clusters at ±μ add an outlier |μ|²."""
    if not point.has_spectrum:
        return 1 + point.separation**2 if point.labels == CLUSTERS else 1.0
    if point.data:
        return float(problem.variances(point).max())
    s, w = spectrum_of(point)
    return float(s.max() + (point.separation**2 * (s @ w) if point.labels == CLUSTERS else 0.0))


def guessed_top_eigenvalue(point: Point) -> float:
    """For costs, which must not wait for data to be read. In images the first axis has about 1/8 of the variance."""
    return max(point.N / 8, 1.0) if point.data else top_eigenvalue(point)


def longest_input(point: Point, X: np.ndarray) -> float:
    """The largest |ξ|² among the whitened inputs X, before whitening. For white noise all are close to N."""
    s = problem.variances(point)
    if not point.is_mixture and np.ptp(s) == 0:
        return point.N
    return float(np.einsum("pn,pn,n->p", X, X, s).max())


def set_curvature(mean: float, steepest: float, top: float, longest: float, p: int) -> float:
    """`Learner.curvature` on p examples, given their `top_eigenvalue` and `longest_input`.

    For equal slopes and white inputs this is the edge of the Marchenko-Pastur law.
    """
    return (math.sqrt(mean * top) + math.sqrt(steepest * longest / p)) ** 2


def diffuses(point: Point, p: int) -> bool:
    """Whether heat spreads the weights for ever, in directions that neither p examples nor a decay hold."""
    loose = p < np.count_nonzero(problem.variances(point)) or not outlook(point.schedule).late
    return bool(loose and point.temperature and point.constraint == "none" and not point.weight_decay)


def with_data(cost: Cost, point: Point, times: int) -> Cost:
    """The cost with that of testing on a point's data, and of holding them. A worker decomposes them only once."""
    if not point.data:
        return cost
    rows, N = point.data.shape[0], point.N
    seconds, memory = times * rows * (2e-8 + 2e-10 * N), 8 * rows * (5 * N + 6 * times)
    return Cost(cost.seconds + seconds, cost.setup, cost.memory + memory)


def labelling(point: Point) -> Hashable:
    """What decides the labels of given inputs."""
    return point.labels, point.teacher_bias, point.teacher_noise, point.label_noise


class TrainingSet:
    """The inputs X (p, N), the teacher B and z = X·B of one seed and `problem.inputs_key`."""

    def __init__(self, point: Point) -> None:
        self._point = point
        self.X = problem.inputs(point)
        self.B = problem.teacher(point)
        self.z = self.X @ self.B
        self._labels: dict[Hashable, np.ndarray] = {}

    @functools.cached_property
    def _parity(self) -> np.ndarray:
        return problem.parities(self.X)

    @functools.cached_property
    def scales(self) -> tuple[float, float]:
        """`top_eigenvalue` and `longest_input`."""
        return top_eigenvalue(self._point), longest_input(self._point, self.X)

    def labels(self, point: Point) -> np.ndarray:
        """S, which points with the same inputs need not share."""
        key = labelling(point)
        if key not in self._labels:
            self._labels[key] = problem.labels(point, self.z, self._parity if point.labels == PARITY else None)
        return self._labels[key]
