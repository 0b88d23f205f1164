"""The errors and the density of the field x = μ + aS + bz + σw on a training set, by quadrature for any teacher.

Adaline and Hebbian learning both give such a field. w is a standard normal of its own, and y = z + φ.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erf, ndtr

from learndyn.model import labels, panels
from learndyn.model.measures import disagreement
from learndyn.model.point import Point
from learndyn.model.teachers import SIGN

# h(which, z, S, spread): several functions of an example whose label is S plus a normal of width `spread`.
_OfExample = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]


class Field(NamedTuple):
    """Across the examples, `a` takes several values with the `chances`."""

    mu: float
    a: np.ndarray
    b: float
    sigma: float
    chances: np.ndarray = np.ones(1)

    def mean(self, z: np.ndarray, S: np.ndarray) -> np.ndarray:
        """Of x, as (examples, values of a)."""
        return (self.mu + self.b * z)[:, None] + S[:, None] * self.a


def below(mean: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    """The chance that a Gaussian is negative. Exactly 0 counts half."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(mean == 0, 0.5, ndtr(-mean / width))


def has_real_labels(point: Point) -> bool:
    """Whether they take other values than ±1."""
    return labels.are_real(point) or abs(labels.moments(point)[2] - 1) > 1e-9


def has_two_dimensions(point: Point) -> bool:
    """Whether the teacher's noise needs a quadrature of its own, which costs far more."""
    return bool(point.labels.asks) and labels.are_real(point)


def _edges(point: Point) -> np.ndarray:
    """Panels in z that end where the label jumps or changes sign."""
    if not point.labels.function:
        return np.union1d(panels.EDGES, np.clip(-point.teacher_bias, *panels.EDGES[[0, -1]]))
    return np.union1d(labels.z_edges(point), labels.mean_sign(point.labels, point.teacher_bias, None).edges)


def _given_z(point: Point, h: _OfExample, which: np.ndarray, z: np.ndarray, tolerance: float) -> np.ndarray:
    """The mean of h over the labels at each z."""
    teacher, phi, sigma, flips = point.labels, point.teacher_bias, point.teacher_noise, point.label_noise
    if not has_real_labels(point):
        sign = erf((z + phi) / (sigma * math.sqrt(2))) if teacher == SIGN else labels.mean_sign(teacher, phi, 0.0)(z)
        plus, ones = (1 + (1 - 2 * flips) * sign) / 2, np.ones(z.shape)
        return plus * h(which, z, ones, 0.0) + (1 - plus) * h(which, z, -ones, 0.0)

    def flipped(i: np.ndarray, T: np.ndarray) -> np.ndarray:
        kept = h(which[i], z[i], T, sigma)
        return (1 - flips) * kept + flips * h(which[i], z[i], -T, sigma) if flips else kept

    if not teacher.function:
        return flipped(np.arange(len(z)), z + phi)
    return labels.given_z(teacher, phi, z, flipped, tolerance / 10)


def set_error(point: Point, x: Field) -> float:
    """The chance that x and S differ in sign, to 1e-10, or to 1e-7 in two dimensions.

    As x nears S, the errors crowd into a strip around S = 0 that nodes could miss. So the quadrature gets a bump there
    too, whose tails it sees from afar. Its own integral is then taken away.
    """
    tolerance, size = 1e-7 if has_two_dimensions(point) else 1e-10, math.sqrt(labels.moments(point)[2]) or 1.0
    strip = np.clip((abs(x.mu) + abs(x.b) + x.sigma) / (abs(x.a).max() + 1e-150), 100 * tolerance * size, 10 * size)

    def wrong(which: np.ndarray, z: np.ndarray, S: np.ndarray, spread: float) -> np.ndarray:
        found = 1 + strip / (strip + np.hypot(S, spread))  # the 1 makes the tolerance absolute
        mean, S = x.mean(z[which == 1], S[which == 1]), S[which == 1, None]
        if spread:
            found[which == 1] += disagreement(x.a * spread, x.sigma, mean, S / spread) @ x.chances
        else:
            found[which == 1] += below(np.sign(S) * mean, x.sigma) @ x.chances
        return found

    bump, both = panels.means(lambda i, z: _given_z(point, wrong, i, z, tolerance), 2, tolerance, _edges(point))
    return min(max(both - bump, 0.0), 1.0)


def field_density(point: Point, x: Field, norm: float, edges: np.ndarray) -> np.ndarray:
    """The density of (x/|J|, y), averaged over each bin. A bin's mass is right to about 1e-6."""
    z_edges = edges - point.teacher_bias
    cuts = np.union1d(z_edges, np.clip(_edges(point), *z_edges[[0, -1]]))

    def cumulative(limit: float) -> np.ndarray:
        def under(_: np.ndarray, z: np.ndarray, S: np.ndarray, spread: float) -> np.ndarray:
            return 1 + below(x.mean(z, S) - limit, np.hypot(x.sigma, x.a * spread)) @ x.chances

        def in_bin(which: np.ndarray, z: np.ndarray) -> np.ndarray:
            found, inside = np.zeros(len(z)), (z_edges[which] < z) & (z < z_edges[which + 1])
            if inside.any():
                found[inside] = _given_z(point, under, which[inside], z[inside], 1e-5)
            return found

        return panels.means(in_bin, len(edges) - 1, 1e-6, cuts)

    return np.maximum(np.diff([cumulative(norm * edge) for edge in edges], axis=0), 0) / (edges[1] - edges[0]) ** 2
