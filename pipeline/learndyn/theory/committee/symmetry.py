"""Coordinates for the state (R, P, a) that keep the symmetry of its start exactly.

Entries that a symmetry makes equal share one coordinate, so neither rounding nor sampling can part them.
A start without overlap has the most symmetry, that of the plateau. Where a start has less, one coordinate holds a
value and the others hold differences from it, so that the integrator controls the error of a small asymmetry.
"""

import enum
import functools
from collections.abc import Hashable, Sequence

import numpy as np

from learndyn.model.committee import without_noise
from learndyn.model.committee_measures import labels_of
from learndyn.model.point import Point


def _numbered(names: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def _fields(point: Point) -> tuple[list[int], list[bool]]:
    """For each of the teacher's fields, the first that can swap with it, and whether the labels ignore its sign."""
    M = point.units[1]
    normals = 1.5 * np.random.default_rng(0).standard_normal((1024, M + 2))
    y, noise = normals[:, :M], normals[:, M:] * [1, 0]
    point = without_noise(point)
    S = labels_of(point, y, noise)

    def keeps_labels(moved: np.ndarray) -> bool:
        signs = (1, -1) if point.labels.asks else (1,)
        return any(np.allclose(labels_of(point, moved, sign * noise), S, 1e-11, 1e-12) for sign in signs)

    def swapped(m: int, n: int) -> np.ndarray:
        return y[:, [{m: n, n: m}.get(i, i) for i in range(M)]]

    if not point.labels.function:  # the units of a teacher network are all alike
        return [0] * M, [keeps_labels(-y)] * M
    first = [next(n for n in range(m + 1) if n == m or keeps_labels(swapped(m, n))) for m in range(M)]
    return first, [keeps_labels(-y) or keeps_labels(y * (1 - 2 * row)) for row in np.eye(M)]


class Symmetry(enum.Enum):
    """What a state shares, from the most to the least."""

    ZERO = "all units coincide, as they do from J = 0 without heat"
    PLATEAU = "no unit prefers a teacher"
    LEANING = "unit k leans towards teacher k mod M"
    NONE = "nothing"

    @classmethod
    def of_start(cls, point: Point) -> "Symmetry":
        if point.start_overlaps[0]:
            return cls.LEANING
        return cls.PLATEAU if point.init_norm or point.temperature else cls.ZERO


def _orbits(K: int, kinds: Sequence[int], symmetry: Symmetry) -> np.ndarray:
    """A number for each entry of R, P and a, shared by those that swaps of teachers and of units exchange."""
    M, leaning = len(kinds), symmetry in (Symmetry.LEANING, Symmetry.NONE)
    teachers = [(m if symmetry is Symmetry.NONE else kind, leaning and m < K % M) for m, kind in enumerate(kinds)]
    units = [(k // M, teachers[k % M]) if leaning else () for k in range(K)]
    period = M if leaning else K if symmetry is Symmetry.PLATEAU else 1
    R = [("R", units[k], teachers[m], leaning and k % M == m) for k in range(K) for m in range(M)]
    P = [("P", *sorted((units[k], units[j])), (k - j) % period == 0) for k in range(K) for j in range(K)]
    return _numbered([*R, *P, *(("a", unit) for unit in units)])


class Coordinates:
    """For states with a symmetry; by default, that of the point's start.

    `is_asymmetry` marks the coordinates that are 0 on the plateau, and `is_P` those of P.
    """

    def __init__(self, point: Point, symmetry: Symmetry | None = None) -> None:
        self.units = K, M = point.units
        symmetry = symmetry or Symmetry.of_start(point)
        self.leaning = symmetry in (Symmetry.LEANING, Symmetry.NONE)
        kinds, is_even = _fields(point)
        self._orbit = _orbits(K, kinds, symmetry)
        first = np.unique(self._orbit, return_index=True)[1]
        self.size, self._weights = len(first), 1 / np.bincount(self._orbit)
        self.is_P = (first >= K * M) & (first < K * (M + K))
        self.like = first[self._orbit[K * M : -K]].reshape(K, K) - K * M

        on_plateau = _orbits(K, kinds, Symmetry.PLATEAU if self.leaning else symmetry)[first]
        self._base = np.unique(on_plateau, return_index=True)[1][on_plateau]
        is_odd = (first < K * M) & np.array(is_even)[first % M]  # the overlaps with a field whose sign does not matter
        self._has_base = ((self._base != np.arange(self.size)) & ~is_odd).astype(float)
        self.is_asymmetry = is_odd | (self._has_base > 0)
        self._weights[is_odd & (not self.leaning)] = 0.0

    def of(self, entries: np.ndarray) -> np.ndarray:
        """The coordinates of the nearest state that has the symmetry, from the entries of R, P and a in a row."""
        means = np.bincount(self._orbit, entries) * self._weights
        return means - means[self._base] * self._has_base

    def entries(self, y: np.ndarray) -> np.ndarray:
        return (y + y[self._base] * self._has_base)[self._orbit]

    def student(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """R, P and a."""
        (K, M), entries = self.units, self.entries(y)
        return entries[: K * M].reshape(K, M), entries[K * M : -K].reshape(K, K), entries[-K:]

    def of_student(self, R: np.ndarray, P: np.ndarray, a: np.ndarray) -> np.ndarray:
        return self.of(np.r_[R.ravel(), P.ravel(), a])


@functools.lru_cache(1024)
def distinct_overlaps(K: int, M: int) -> int:
    """How many entries of P differ, for a teacher network."""
    return len(np.unique(_orbits(K, [0] * M, Symmetry.LEANING)[K * M : -K]))
