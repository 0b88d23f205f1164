"""Functions of a standard normal, with jumps and kinks at unknown places: their means, and tables of them.

A panel holds a function's values at Chebyshev points, and is halved while its last coefficients are large.
The points reach to the panel's ends, so that no jump can hide beside an end.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from learndyn.exceptions import RuleError
from learndyn.functions.jit import kernel

EDGES = np.array([-10, -5, -2.5, 0, 2.5, 5, 10]) + 0.0123  # off the round numbers, at which kinks like to lie
NODES = chebyshev.chebpts2(17) * (1 - 1e-12)  # a jump on an edge is then seen from one side only
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(NODES, len(NODES) - 1))
WEIGHTS = np.array([0 if k % 2 else 2 / (1 - k * k) for k in range(len(NODES))]) @ _TO_COEFFICIENTS
LAST_COEFFICIENTS = _TO_COEFFICIENTS[-3:].copy()

_MOST_PANELS = 4000  # of one function, at one depth
_TOO_ROUGH = "a teacher or a loss varies too finely to be averaged over the fields. Smooth it."

# Several functions at once: it takes which of them is meant at each of some places, and those places.
Family = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _values(f: Family, which: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = (high + low)[:, None] / 2 + (high - low)[:, None] / 2 * NODES
    return places, f(np.repeat(which, len(NODES)), places.ravel()).reshape(places.shape)


def _halves(split: np.ndarray, which: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    which, low, high = which[split], low[split], high[split]
    if len(which) and np.bincount(which).max() > _MOST_PANELS:
        raise RuleError(_TOO_ROUGH)
    middle = (low + high) / 2
    return np.tile(which, 2), np.concatenate([low, middle]), np.concatenate([middle, high])


def means(f: Family, count: int, tolerance: float, edges: np.ndarray = EDGES) -> np.ndarray:
    """The means of `count` functions, each to within about `tolerance` times its mean size."""
    which, low, high = (
        np.repeat(np.arange(count), len(edges) - 1),
        np.tile(edges[:-1], count),
        np.tile(edges[1:], count),
    )
    total, size = np.zeros(count), np.zeros(count)
    while len(which):
        places, values = _values(f, which, low, high)
        values = values * np.exp(-(places**2) / 2) * ((high - low) / math.sqrt(8 * math.pi))[:, None]
        size = np.maximum(size, np.bincount(which, abs(values) @ WEIGHTS, count))
        split = (abs(values @ LAST_COEFFICIENTS.T).sum(axis=1) > tolerance * size[which]) & (high - low > 1e-13)
        total += np.bincount(which[~split], values[~split] @ WEIGHTS, count)
        which, low, high = _halves(split, which, low, high)
    return total


class Table(NamedTuple):
    """A function as a Chebyshev series on each panel."""

    edges: np.ndarray
    coefficients: np.ndarray

    @property
    def features(self) -> np.ndarray:
        """Where it jumps, has a kink or turns sharply."""
        return np.setdiff1d(self.edges, EDGES)

    def __call__(self, places: np.ndarray) -> np.ndarray:
        return _look_up(self.edges, self.coefficients, places)


@kernel(_nrt=False)
def series(edges: np.ndarray, coefficients: np.ndarray, panel: int, place: float) -> float:
    """A table's value, by Clenshaw's recurrence."""
    t = (2 * place - edges[panel] - edges[panel + 1]) / (edges[panel + 1] - edges[panel])
    a = b = 0.0
    for k in range(coefficients.shape[1] - 1, 0, -1):
        a, b = coefficients[panel, k] + 2 * t * a - b, a
    return coefficients[panel, 0] + t * a - b


@kernel
def _look_up(edges: np.ndarray, coefficients: np.ndarray, places: np.ndarray) -> np.ndarray:
    panels = np.searchsorted(edges[1:-1], places)
    return np.array([series(edges, coefficients, panels[i], places[i]) for i in range(len(places))])


def resolved(f: Callable[[np.ndarray], np.ndarray], edges: np.ndarray, tolerance: float, narrowest: float) -> Table:
    """A table, from halving the panels between `edges`."""
    which, low, high = np.zeros(len(edges) - 1, int), edges[:-1], edges[1:]
    lows, rows, size = [], [], 0.0
    while len(which):
        places, values = _values(lambda _, places: f(places), which, low, high)
        coefficients = values @ _TO_COEFFICIENTS.T
        size = max(size, (abs(values) * np.exp(-(places**2) / 2)).max())
        is_rough = abs(coefficients[:, -3:]).sum(axis=1) > tolerance * np.maximum(abs(values).max(axis=1), size)
        split = is_rough & (high - low > narrowest * np.maximum(abs(low), 1e-3))
        lows.append(low[~split])
        rows.append(coefficients[~split])
        which, low, high = _halves(split, which, low, high)
    order = np.argsort(np.concatenate(lows))
    return Table(np.append(np.concatenate(lows)[order], edges[-1]), np.concatenate(rows)[order])


def tabulate(f: Callable[[np.ndarray], np.ndarray]) -> Table:
    """A table to about 1e-8. Halving finds each jump and kink; it then starts afresh, with an edge on each."""
    edges = resolved(f, EDGES, 1e-11, 4e-16).edges
    widths = np.diff(edges)
    narrow = np.flatnonzero(widths < 1e-6)
    clusters = np.split(narrow, np.flatnonzero(np.diff(edges[narrow]) > 1e-5) + 1) if len(narrow) else []
    found = [edges[cluster[np.argmin(widths[cluster])]] for cluster in clusters]
    return resolved(f, np.union1d(EDGES, found), 1e-8, 1e-10)
