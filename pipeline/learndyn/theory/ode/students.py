"""Students at several times, and what is measured on them."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from learndyn.engine.curves import Request
from learndyn.model.inputs import mixture_of
from learndyn.model.measures import disagreement, measure
from learndyn.model.point import Point

SMALL = -92.0  # the logarithm of a size below which only the direction matters


class Students(NamedTuple):
    """(R, P, θ)·exp(shift). The shift is 0 but for students that would leave the range of floats."""

    R: np.ndarray
    P: np.ndarray
    bias: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, point: Point, rows: np.ndarray) -> "Students":
        """From a trajectory's rows (ln J, ln tan(a/2), asinh(θ/J), θ)."""
        length, angle, tilt, bias = rows.T
        with np.errstate(over="ignore", invalid="ignore"):
            scalable = np.isfinite(length) & ((bias == 0) | bool(point.bias_rate))
            size = length + abs(tilt)
            shift = np.where(scalable, size - np.clip(size, SMALL, -SMALL), 0.0)
            norm = np.exp(length - shift)
            bias = np.where(shift != 0, np.sign(tilt) * np.exp(size - shift) * -np.expm1(-2 * abs(tilt)) / 2, bias)
            return cls(0.0 - norm * np.tanh(angle), norm / np.cosh(angle), bias, shift)

    def unshifted(self, reference: float = 0.0) -> np.ndarray:
        """(R, P, θ) in units of exp(reference)."""
        return np.array(self[:3]) * np.exp(self.shift - reference)

    def joined(self, later: "Students") -> "Students":
        return Students(*np.hstack([self, later]))

    def observables(self, point: Point) -> dict[str, np.ndarray]:
        R, P, bias = self.unshifted()
        sizes = {"Q": R**2 + P**2, "R": point.teacher_length * R, "bias": bias}
        return measure(point, self.R, self.P, self.bias) | sizes

    def field_density(self, point: Point, request: Request) -> np.ndarray:
        """The density of (x/|J|, y), averaged over each bin. NaN for a student of length 0."""
        edges = request.field_edges
        with np.errstate(invalid="ignore", divide="ignore"):
            cos, sin, offset = (np.array(self[:3]) / np.hypot(self.R, self.P))[..., None, None]
        centres, _, chances, _ = mixture_of(point) if point.is_mixture else ([0.0], None, [1.0], None)
        below = np.zeros((len(self.R), len(edges), len(edges)))
        for centre, chance in zip(centres, chances, strict=True):
            u, z = edges[:, None] - offset - centre * cos, edges - point.teacher_bias - centre
            below += chance * (ndtr(u) + ndtr(z) - disagreement(cos, sin, -u, -z)) / 2
        return np.maximum(np.diff(np.diff(below, axis=1), axis=2), 0) / (edges[1] - edges[0]) ** 2
