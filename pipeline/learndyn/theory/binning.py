"""Sums over a spectrum's modes as sums over a few nodes.

What learning makes of a mode is smooth in ln s. So each decade of s is replaced by the Gauss rule of its own
measure, which Lanczos's recursion finds. A decade with few distinct variances stays as it is.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point

_CELLS = 4096  # so narrow that their third moments change a sum by less than 1e-11


class Nodes(NamedTuple):
    variances: np.ndarray  # ascending, and above 0
    weights: np.ndarray


class Binned(NamedTuple):
    """Σ w f(s) over the modes is a sum over `teacher`, and the mean of s f(s) a sum over `noise`. Both weigh 1."""

    teacher: Nodes
    noise: Nodes


def _in_cells(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two points for each of `_CELLS` equal parts of an ascending x, with the part's mass, mean and variance."""
    starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], _CELLS, endpoint=False)))
    mass, offset = np.add.reduceat(weights, starts), x - np.repeat(x[starts], np.diff(starts, append=len(x)))
    mean, square = (np.add.reduceat(weights * part, starts) / mass for part in (offset, offset * offset))
    width = np.sqrt(np.maximum(square - mean * mean, 0))
    return (x[starts] + mean + [-width, width]).ravel(), np.tile(mass / 2, 2)


def _gauss_rule(x: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    if len(x) > 4 * _CELLS:
        x, weights = _in_cells(x, weights)
    total, centre = weights.sum(), np.average(x, weights=weights)
    x, basis, diagonal, beside = x - centre, np.empty((count, len(x))), [], []
    basis[0] = np.sqrt(weights / total)
    for n in range(1, count + 1):
        following = x * basis[n - 1]
        diagonal.append(following @ basis[n - 1])
        if n == count:
            break
        for _ in range(2):  # once leaves the rounding of a nearly exhausted measure
            following -= (basis[:n] @ following) @ basis[:n]
        if (length := np.linalg.norm(following)) < 1e-9:
            break
        beside.append(length)
        basis[n] = following / length
    nodes, vectors = eigh_tridiagonal(np.array(diagonal), np.array(beside))
    return centre + nodes, total * vectors[0] ** 2


def nodes(variances: np.ndarray, weights: np.ndarray, per_decade: int) -> Nodes:
    """The nodes of any measure on the modes."""
    kept = (variances > 0) & (weights > 0)
    s, weights = variances[kept][::-1], weights[kept][::-1]
    if not (s[:-1] < s[1:]).all():  # a long power law needs no sorting
        s, same = np.unique(s, return_inverse=True)
        weights = np.bincount(same, weights)
    cuts = np.flatnonzero(np.diff(np.floor(np.log10(s[-1] / s)))) + 1
    found = []
    for part, mass in zip(np.split(s, cuts), np.split(weights, cuts), strict=True):
        if len(part) > per_decade:
            logarithms, mass = _gauss_rule(np.log(part), mass, per_decade)
            part = np.exp(logarithms)
        found.append((part, mass))
    return Nodes(*map(np.concatenate, zip(*found, strict=True)))


def _nodes_and_top(variances: np.ndarray, weights: np.ndarray, per_decade: int) -> Nodes:
    top = variances[weights > 0].max()
    lower = np.where(variances < top, weights, 0.0)
    s, mass = nodes(variances, lower, per_decade) if lower.any() else Nodes(np.zeros(0), np.zeros(0))
    return Nodes(np.append(s, top), np.append(mass, weights[variances == top].sum()))


def spectrum_key(point: Point) -> Point:
    """The point without what has no bearing on its spectrum, as a key for caches."""
    return Point("", point.rule, **point.input_settings)


@functools.lru_cache(32)
def _binned(point: Point, per_decade: int, exact_top: bool) -> Binned:
    s, w = spectrum_of(point)
    rule = _nodes_and_top if exact_top else nodes
    return Binned(rule(s, w, per_decade), rule(s, s / len(s), per_decade))


def binned(point: Point, per_decade: int, exact_top: bool = False) -> Binned:
    """The nodes of a point's spectrum. Callers share them, and must not change them.

    With `exact_top` the largest variance, which decides whether a finite step is stable, is a node of its own.
    """
    return _binned(spectrum_key(point), per_decade, exact_top)
