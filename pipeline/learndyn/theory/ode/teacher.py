"""A user's teacher in the forms that the averages need.

At a given y the label is T(y, noise) + σg. Its law is replaced by the Gauss rule of that law (Golub & Welsch 1969),
one for each stretch of the noise between jumps and kinks. With n nodes that is exact for a polynomial of degree
2n − 1 in the label, and for labels that take at most n values.
"""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import hermite_e

from learndyn.engine.base import Unsupported
from learndyn.functions.jit import kernel
from learndyn.model.components import Component
from learndyn.model.force import compiled, force_at
from learndyn.model.labels import gives_signs
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, SIGN
from learndyn.theory.ode import quadrature as q
from learndyn.theory.ode.pieces import INSIDE, central_area, smooth_pieces

MOST_LABELS = 400
_FAR = 1e3  # a teacher's bias that no field overcomes
_MOST_PIECES = 400
_EDGES = np.array([-q.REACH, -2.9, 3.1, q.REACH])

# (address, state, samples of the noise if it is asked for, σ × the nodes in g, their weights)
Source = tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@functools.cache
def hermite(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss rule of a standard normal."""
    nodes, weights = hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


def _samples(count: int) -> np.ndarray:
    return q.REACH * (2 * (np.arange(count) + 1 / math.e) / count - 1)


def source(teacher: Component, sigma: float, count: int, fineness: int) -> Source:
    """What `labels_at` needs for rules of `count` nodes."""
    function, (nodes, weights) = compiled(teacher), hermite(count)
    return function.address, function.state, _samples(200 * fineness * bool(teacher.asks)), sigma * nodes, weights


def rough(teacher: Component, found: Source | None = None) -> Unsupported:
    """Why the labels have no average. Raises RuleError if it is a NaN that was `found`."""
    if found:
        function = compiled(teacher)
        function.state = found[1]
        function.check()
    return Unsupported(f"teacher '{teacher}' varies too finely, or grows too fast, to be averaged; smooth or bound it")


@kernel
def _gauss_rule(values: np.ndarray, weights: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most so many nodes with the same moments, from the recurrence of the orthogonal polynomials."""
    mass, size = weights.sum(), len(values)
    jacobi, now, before = np.zeros((most, most)), np.sqrt(weights / mass), np.zeros(size)
    n, beta = 0, 0.0
    while True:
        alpha = square = 0.0
        for i in range(size):
            alpha += values[i] * now[i] ** 2
        for i in range(size):
            before[i] = (values[i] - alpha) * now[i] - beta * before[i]
            square += before[i] ** 2
        jacobi[n, n] = alpha
        n += 1
        if n == most or math.sqrt(square) <= 1e-13 * abs(alpha) + 1e-9 * beta:
            break
        beta = jacobi[n, n - 1] = jacobi[n - 1, n] = math.sqrt(square)
        for i in range(size):
            now[i], before[i] = before[i] / beta, now[i]
    if n == 1:
        return np.full(1, values[0] if values.min() == values.max() else alpha), np.full(1, mass)
    nodes, vectors = np.linalg.eigh(jacobi[:n, :n].copy())
    return nodes, mass * vectors[0] ** 2


@kernel
def labels_at(teacher: Source, y: float, labels: np.ndarray, chances: np.ndarray) -> int:
    """Fill in the labels at y and their chances, and return their count: 0 if they have no average."""
    address, state, samples, added, shares = teacher
    n, count = len(added), 0
    if not (len(samples) or added[0]):
        labels[0], chances[0] = force_at(address, state, y, 0.0), 1.0
        return int(math.isfinite(labels[0]))
    edges, breaks = _EDGES[::3].copy(), np.zeros(2, np.bool_)
    if len(samples):
        axis: Any = np.int64(1)  # for a literal, numba would compile these kernels a second time
        area = central_area(address, state, y, axis, 0.0)
        edges, breaks = smooth_pieces(address, state, y, axis, _EDGES.copy(), samples, 1e-9, _MOST_PIECES // 4, area)
    if edges[-1] < q.REACH:
        return 0
    values = np.empty(q.ORDER * (len(edges) + max(n, 6)))
    weights, size = np.ones(len(values)), 0
    for k in range(1, len(edges)):
        if len(samples):
            parts = math.ceil((edges[k] - edges[k - 1]) * max(n, 6) / (2 * q.REACH))
            half, margin = (edges[k] - edges[k - 1]) / (2 * parts), INSIDE * max(abs(edges[k - 1]), abs(edges[k]))
            for i in range(parts * q.ORDER):
                noise = edges[k - 1] + half * (2 * (i // q.ORDER) + 1 + q.NODES[i % q.ORDER])
                values[size] = force_at(address, state, y, min(max(noise, edges[k - 1] + margin), edges[k] - margin))
                weights[size] = half * q.WEIGHTS[i % q.ORDER] * q.GAUSS * math.exp(-0.5 * noise * noise)
                size += 1
        else:
            values[0], size = force_at(address, state, y, 0.0), 1
        if k < len(edges) - 1 and not breaks[k]:
            continue
        if not np.abs(values[:size]).max() < 1e70 or math.isnan(values[:size].sum()):
            return 0
        nodes, masses = _gauss_rule(values[:size], weights[:size], n if size > 1 else 1)
        if added[0]:
            sums, products = np.empty(len(nodes) * n), np.empty(len(nodes) * n)
            for i in range(len(sums)):
                sums[i], products[i] = nodes[i // n] + added[i % n], masses[i // n] * shares[i % n]
            nodes, masses = _gauss_rule(sums, products, n) if len(nodes) > 1 else (sums, products)
        for i in range(len(nodes)):
            if count == len(labels):
                return 0
            if masses[i] > 1e-22:
                labels[count], chances[count] = nodes[i], masses[i]
                count += 1
        size = 0
    return count


@functools.lru_cache(256)
def _pieces(teacher: Component, phi: float) -> tuple[np.ndarray, np.ndarray]:
    """The y between which T(y, 0) is smooth, and which of them are breaks."""
    T = compiled(teacher)
    samples, area = _samples(40_000) + phi, central_area(T.address, T.state, 0.0, 0, float(phi))
    edges, breaks = smooth_pieces(T.address, T.state, 0.0, 0, _EDGES + phi, samples, 1e-9, _MOST_PIECES, area)
    T.check()
    if edges[-1] < q.REACH + phi:
        raise rough(teacher)
    return np.where(abs(edges) < 1e-15, 0.0, edges), breaks


class Steps(NamedTuple):
    """A function that takes the values ±1, as side·(sgn(z + φ₁) − sgn(z + φ₂) + ...), of an odd number of terms."""

    side: float
    biases: tuple[float, ...]

    @property
    def is_threshold(self) -> bool:
        return self.side > 0 and len(self.biases) == 1


@functools.lru_cache(256)
def _steps(teacher: Component, phi: float) -> Steps | None:
    edges, _ = _pieces(teacher, phi)
    values = compiled(teacher)((edges[1:] + edges[:-1]) / 2, 0.0)
    kept = np.diff(edges) > 1e-12  # a formula may give 0 at a jump itself
    values, ends = values[kept], edges[1:][kept]
    if not (abs(values) == 1).all():
        return None
    biases = (phi - ends[:-1][values[1:] != values[:-1]]).tolist()
    return Steps(-values[0].item(), tuple(biases + [-_FAR] * (1 - len(biases) % 2)))


def boundary(point: Point) -> Steps | None:
    """The function whose sign `gen_error` compares with the student's. None if it could not be resolved."""
    if point.labels.function and gives_signs(point.labels):
        return _steps(point.labels, point.teacher_bias)
    return Steps(1.0, (float(point.teacher_bias),))


def steps(point: Point) -> Steps | None:
    """The labels before any flip, if they are steps in the teacher's field, with or without noise on that field.

    Clusters count as one step, since they too need integrals along the student only.
    """
    if point.labels.function and not (point.labels.asks or point.teacher_noise) and gives_signs(point.labels):
        return boundary(point)
    return boundary(point) if point.labels in (SIGN, CLUSTERS) or not point.has_teacher else None


class Examples(NamedTuple):
    """A fixed quadrature rule for (z, S), before any flip. `features` are the z near which the labels turn sharply."""

    z: np.ndarray
    labels: np.ndarray
    chances: np.ndarray
    features: np.ndarray


def _panel(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    half, margin = (high - low) / 2, INSIDE * max(abs(low), abs(high), 1e-3)
    z = np.clip(low + half * (1 + q.NODES), low + margin, high - margin)
    return z, half * q.WEIGHTS * q.GAUSS * np.exp(-z * z / 2)


@functools.lru_cache(64)
def examples(teacher: Component, phi: float, sigma: float, count: int) -> Examples:
    """On panels that are halved until the label's first two moments are polynomials in z."""
    if not teacher.function:  # linear, with z along the noisy field
        z, chances = np.hstack([_panel(low, low + 3) for low in np.arange(-q.REACH, q.REACH, 3)])
        return Examples(z, math.hypot(1, sigma) * z + phi, chances, np.empty(0))
    found, buffer = source(teacher, sigma, count, 10), np.empty((2, MOST_LABELS))

    def tabulate(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        """Rows (z, S, chance), and the errors of ⟨S⟩ and ⟨S²⟩."""
        (zs, weights), rows, moments = _panel(low, high), [], []
        for z, weight in zip(zs.tolist(), weights.tolist(), strict=True):
            S, chances = buffer[:, : labels_at(found, z + phi, *buffer)]
            if not len(S):
                raise rough(teacher, found)
            rows.append([np.full(len(S), z), S.copy(), weight * chances])
            moments.append([chances @ S, chances @ S**2])
        return np.hstack(rows), weights.sum() * abs(q.TAIL @ moments).sum(axis=0)

    edges, breaks = _pieces(teacher, phi)
    edges, breaks = edges - phi, edges[breaks] - phi
    edges = np.sort(np.r_[edges, [z for z in (-6.0, 0.0, 6.0) if abs(edges - z).min() > 0.1]]).tolist()
    panels = {ends: tabulate(*ends) for ends in itertools.pairwise(edges)}
    square = sum(rows[2] @ rows[1] ** 2 for rows, _ in panels.values())
    allowed = 1e-9 * np.array([math.sqrt(square), square])
    while coarse := [ends for ends, (_, errors) in panels.items() if (errors > allowed).any()]:
        for low, high in coarse:
            if len(panels) > _MOST_PIECES or high - low < 1e-12:
                raise rough(teacher)
            del panels[low, high]
            panels |= {ends: tabulate(*ends) for ends in ((low, (low + high) / 2), ((low + high) / 2, high))}
    z, S, chances = np.hstack([panels[ends][0] for ends in sorted(panels)])
    # What lies beyond the last field or noise must not count.
    grid = np.linspace(-q.REACH, q.REACH, 19) + 1e-3
    T = compiled(teacher)(grid[:, None] + phi, grid)
    rim = np.maximum.outer(abs(grid), abs(grid) * bool(teacher.asks)) > q.REACH - 0.5
    if (T**2 * np.exp(-np.add.outer(grid**2, grid**2) / 2))[rim].max() > 1e-8 * square + 1e-15:
        raise rough(teacher)
    narrow = [edge for ends in panels if ends[1] - ends[0] < 0.3 for edge in ends]
    return Examples(z, S, chances, np.union1d(breaks, narrow))
