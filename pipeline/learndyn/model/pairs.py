"""Averages of two hidden units over fresh examples, whose fields h = (x, y) are Gaussian with covariance C:

    G_ij = ⟨g(h_i) g(h_j)⟩        A_ij = ⟨g′(h_i) g′(h_j)⟩        E_ij = ⟨h_i g′(h_i) g(h_j)⟩

Here g is the student's activation for the K fields x, and the teacher's for the M fields y. Two erf, relu, square or
linear units have closed forms. Any other pair is integrated, to about 1e-11 in G and 1e-8 in A and E.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import roots_legendre

from learndyn.functions.jit import kernel
from learndyn.model import panels
from learndyn.model.activations import ACTIVATIONS, ERF, IDENTITY, RELU, SQUARE
from learndyn.model.committee import teacher_activation
from learndyn.model.components import Component
from learndyn.model.point import Point
from learndyn.model.units import SLOPE_STEP, Activation, slope_at, value_at

CLOSED = (ERF, RELU, SQUARE, IDENTITY)
_ERF, _RELU, _SQUARE, _IDENTITY = (list(ACTIVATIONS).index(one.name) for one in CLOSED)
_REACH = 8.0  # of a standard normal
_RULES = 48  # Gauss-Legendre rules, of 3, 6, 9, ... nodes


class Unit(NamedTuple):
    """An activation for kernels, with the fields at which its integrals are cut."""

    address: int
    state: np.ndarray
    kinks: np.ndarray


@functools.lru_cache(256)
def kinks(activation: Component) -> np.ndarray:
    """Where an activation has a kink or turns sharply; 0 if nowhere. Halving leaves its narrowest panels there."""
    if not activation.function:
        return np.zeros(1)
    edges = panels.resolved(Activation.of(activation).__call__, np.r_[-40, panels.EDGES, 40], 1e-12, 1e-13).edges
    widths = np.r_[np.inf, np.diff(edges), np.inf]
    narrowest = (widths[1:-1] < np.minimum(0.75 * widths[:-2], 0.02)) & (widths[1:-1] < 1.5 * widths[2:])
    found = edges[1:][narrowest]
    return found[np.diff(found, prepend=-np.inf) > 1e-6] if len(found) else np.zeros(1)


@functools.cache
def _gauss_rules() -> np.ndarray:
    rules = np.zeros((_RULES + 1, 2, 3 * _RULES))
    for size in range(1, _RULES + 1):
        rules[size, :, : 3 * size] = roots_legendre(3 * size)
    return rules


@kernel(_nrt=False)
def _slope(unit: Unit, x: float, value: float) -> float:
    """g′(x), by a difference that does not reach across a kink."""
    for kink in unit.kinks:
        h = abs(x - kink) / 2
        if 1e-12 < h < SLOPE_STEP:
            return (value_at(unit.address, unit.state, x + h) - value_at(unit.address, unit.state, x - h)) / (2 * h)
    return slope_at(unit.address, unit.state, x, value)


@kernel
def _normal_rule(cuts: np.ndarray, density: float, rules: np.ndarray, out: np.ndarray) -> int:
    """Put nodes and weights for a standard normal into `out`, on panels between the sorted cuts. Returns how many."""
    count, low = 0, -_REACH
    for i in range(len(cuts) + 1):
        high = min(cuts[i], _REACH) if i < len(cuts) else _REACH
        if high > low:
            half = (high - low) / 2
            size = min(1 + int(density * math.sqrt(half) + 0.3 * half * half), _RULES)
            for k in range(3 * size):
                z = low + half * (1 + rules[size, 0, k])
                out[0, count], out[1, count] = (
                    z,
                    half * rules[size, 1, k] * math.exp(-z * z / 2) / math.sqrt(2 * math.pi),
                )
                count += 1
            low = high
    return count


@kernel
def _alone(unit: Unit, width: float, rules: np.ndarray) -> tuple[float, float, float, float, float]:
    """G, A and E of a unit with itself, the density of nodes that they need, and the relative error of A."""
    z, cuts = np.empty((2, (len(unit.kinks) + 1) * 3 * _RULES)), unit.kinks / max(width, 1e-300)
    density, G, A, E = 2.0, math.nan, math.nan, 0.0
    while True:
        coarse_G, coarse_A, G, A, E = G, A, 0.0, 0.0, 0.0
        for k in range(_normal_rule(cuts, 1.3 * density, rules, z)):
            x = width * z[0, k]
            g = value_at(unit.address, unit.state, x)
            slope = _slope(unit, x, g)
            G, A, E = G + z[1, k] * g * g, A + z[1, k] * slope * slope, E + z[1, k] * x * slope * g
        if density > 14 or (abs(G - coarse_G) <= 1e-11 * G and abs(A - coarse_A) <= 1e-8 * (A + G)):
            return G, A, E, 1.3 * density, abs(A - coarse_A) / (A + 1e-300)
        density *= 1.3


@kernel
def _integrated(
    one: Unit, other: Unit, p: float, q: float, cosine: float, density: float, rules: np.ndarray, slopes: bool
) -> tuple[float, float, float, float]:
    """G, A, E_12 and E_21 for the fields p (c u + s v) and ±q (c u − s v), with u and v standard normal.

    u runs along the bisector of the two units, so each kink crosses it steeply, however parallel they are.
    The integral over u is cut at the kinks, and the one over v where two of them meet.
    """
    c, s = math.sqrt((1 + abs(cosine)) / 2), math.sqrt((1 - abs(cosine)) / 2)
    q = math.copysign(q, cosine)
    first, second = one.kinks / max(p, 1e-300), other.kinks / (q if q else 1e-300)
    meetings = np.empty(len(first) * len(second))
    for i in range(len(meetings)):
        meetings[i] = (first[i // len(second)] - second[i % len(second)]) / max(2 * s, 1e-8)
    cuts = np.empty(len(first) + len(second))
    u, v = np.empty((2, (len(cuts) + 1) * 3 * _RULES)), np.empty((2, (len(meetings) + 1) * 3 * _RULES))
    G = A = E_12 = E_21 = 0.0
    for j in range(_normal_rule(_sorted(meetings), density, rules, v)):
        across = s * v[0, j]
        for i in range(len(cuts)):
            cuts[i] = (first[i] - across if i < len(first) else second[i - len(first)] + across) / c
        for i in range(_normal_rule(_sorted(cuts), density, rules, u)):
            x, y, weight = p * (c * u[0, i] + across), q * (c * u[0, i] - across), u[1, i] * v[1, j]
            if weight < 1e-19:
                continue
            g, h = value_at(one.address, one.state, x), value_at(other.address, other.state, y)
            G += weight * g * h
            if slopes:
                dg, dh = _slope(one, x, g), _slope(other, y, h)
                A, E_12, E_21 = A + weight * dg * dh, E_12 + weight * x * dg * h, E_21 + weight * y * dh * g
    return G, A, E_12, E_21


@kernel
def _sorted(few: np.ndarray) -> np.ndarray:
    """Sort in place. numba's own sort takes seconds to compile."""
    for i in range(1, len(few)):
        while i and few[i] < few[i - 1]:
            few[i], few[i - 1], i = few[i - 1], few[i], i - 1
    return few


@kernel
def _closed(address: int, p: float, q: float, c: float) -> tuple[float, float, float, float]:
    """G, A, E_12 and E_21 for two fields with variances p and q, and covariance c."""
    area = p * q - c * c
    if address == _ERF:
        root = math.sqrt(1 + p + q + area)
        A = 2 / math.pi / root
        return 2 / math.pi * math.atan(c / root), A, A * c / (1 + p), A * c / (1 + q)
    if address == _RELU:
        area = max(area, 0.0)
        A = 0.5 - math.atan2(math.sqrt(area), c) / (2 * math.pi) if p and q else 0.25
        G = c * A + math.sqrt(area) / (2 * math.pi)
        return G, A, G, G
    if address == _SQUARE:
        G = p * q + 2 * c * c
        return G, 4 * c, 2 * G, 2 * G
    return c, 1.0, c, c


@kernel
def closed_tables(address: int, C: np.ndarray) -> np.ndarray:
    """G, A and E for units that all have the same activation, one of CLOSED."""
    T = np.empty((3, len(C), len(C)))
    for i in range(len(C)):
        for j in range(i + 1):
            T[0, i, j], T[1, i, j], T[2, i, j], T[2, j, i] = _closed(address, C[i, i], C[j, j], C[i, j])
            T[0, j, i], T[1, j, i] = T[0, i, j], T[1, i, j]
    return T


@kernel(_nrt=False)
def _equal_pair(C: np.ndarray, K: int, i: int, j: int, known: int) -> tuple[int, int]:
    """A pair in an earlier row, or earlier in this one, that differs only by rounding, as symmetric students have."""
    rounding = 4e-16 * (C[i, i] + C[j, j])
    for k in range(0 if i < K else K, i + 1):
        if abs(C[k, k] - C[i, i]) <= rounding:
            for m in range(min(k, known) if k < i else j):
                if (m < K) == (j < K) and abs(C[m, m] - C[j, j]) <= rounding and abs(C[k, m] - C[i, j]) <= rounding:
                    return k, m
    return -1, -1


@kernel
def _tables(
    student: Unit, teacher: Unit, K: int, C: np.ndarray, rules: np.ndarray, slopes: bool, known: int
) -> tuple[np.ndarray, float]:
    """G, A and E but for the pairs of units from `known` on, and the largest relative error of an A_ii."""
    T, widths, densities, worst = np.zeros((3, len(C), len(C))), np.empty(len(C)), np.empty(len(C)), 0.0
    for i in range(len(C)):
        one, widths[i] = student if i < K else teacher, math.sqrt(C[i, i])
        T[0, i, i], T[1, i, i], T[2, i, i], densities[i], error = _alone(one, widths[i], rules)
        worst = max(worst, error)
        for j in range(min(i, known)):
            other, (k, m) = student if j < K else teacher, _equal_pair(C, K, i, j, known)
            if one.address == other.address and one.address in (_ERF, _RELU, _SQUARE, _IDENTITY):
                found = _closed(one.address, C[i, i], C[j, j], C[i, j])
            elif k >= 0:
                found = T[0, k, m], T[1, k, m], T[2, k, m], T[2, m, k]
            else:
                cosine = max(-1.0, min(C[i, j] / max(widths[i] * widths[j], 1e-300), 1.0))
                density = max(densities[i], densities[j])
                found = _integrated(one, other, widths[i], widths[j], cosine, density, rules, slopes)
            T[0, i, j], T[1, i, j], T[2, i, j], T[2, j, i] = found
            T[0, j, i], T[1, j, i] = T[0, i, j], T[1, i, j]
    return T, worst


@kernel
def covariance(R: np.ndarray, P: np.ndarray) -> np.ndarray:
    """C, for the student's fields and then the teacher's."""
    K, M = R.shape
    C = np.zeros((K + M, K + M))
    for m in range(M):
        C[K + m, K + m] = 1.0
    for k in range(K):
        for j in range(K):
            C[k, j] = P[k, j]
            for m in range(M):
                C[k, j] += R[k, m] * R[j, m]
        C[k, k] = max(C[k, k], 0.0)
        for m in range(M):
            C[k, K + m] = C[K + m, k] = R[k, m]
    return C


def has_closed_form(point: Point) -> bool:
    return point.activation in CLOSED and teacher_activation(point) == point.activation


def seconds(point: Point) -> float:
    """Roughly what one call of `Pairs` takes."""
    K, M = point.units
    if has_closed_form(point):
        return 3e-6 + 3e-8 * (K + M) ** 2
    return 1e-4 * K * (M + (K - 1) / 2) + 2e-5 * (K + M)


class Pairs:
    """The tables of a point's student and teacher network. `error` is the largest relative one met in an A_ii."""

    def __init__(self, point: Point) -> None:
        self.K, M = point.units
        self.is_closed, self.error = has_closed_form(point), 0.0
        components = point.activation, teacher_activation(point)
        self.activations = [Activation.of(one) for one in components]
        if not self.is_closed:
            self._units = [Unit(*g[:2], kinks(one)) for g, one in zip(self.activations, components, strict=True)]
            two = _tables(self._units[0], self._units[1], 0, np.eye(2), _gauss_rules(), True, 2)[0]
            self._teachers = np.where(np.eye(M, dtype=bool), two[:, :1, :1], two[:, :1, 1:])

    def __call__(self, C: np.ndarray, slopes: bool = True) -> np.ndarray:
        """G, A and E, stacked. Without `slopes`, only G can be relied on."""
        if self.is_closed:
            return closed_tables(self.activations[0].address, C)
        tables, error = _tables(self._units[0], self._units[1], self.K, C, _gauss_rules(), slopes, self.K)
        tables[:, self.K :, self.K :], self.error = self._teachers, max(self.error, error)
        for activation in self.activations:
            activation.check()
        return tables
