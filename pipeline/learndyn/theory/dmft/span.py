"""The orthonormal directions O_m that span the past of the weights W.

W gains coordinates as it goes, so each O_m is stored only as far as W reached when it was added.
"""

import math

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.theory.dmft.basis import VECTORISED, enlarged


@kernel(fastmath=VECTORISED)
def _project_out(rows: np.ndarray, starts: np.ndarray, vector: np.ndarray, along: np.ndarray) -> float:
    """Move the vector's part along each O_m into `along`, in place. Returns the square of what is left."""
    for m in range(len(along)):
        row, part = rows[starts[m] : starts[m + 1]], 0.0
        for j in range(len(row)):
            part += row[j] * vector[j]
        for j in range(len(row)):
            vector[j] -= part * row[j]
        along[m] = part
    left = 0.0
    for j in range(len(vector)):
        left += vector[j] * vector[j]
    return left


@kernel(fastmath=VECTORISED)
def _extend(rows: np.ndarray, starts: np.ndarray, rank: int, W: np.ndarray, cutoff: float) -> np.ndarray:
    """O_m·W, with one more entry if W has given a new direction."""
    along, rest = np.empty(rank + 1), rows[starts[rank] : starts[rank] + len(W)]
    square = overlap = 0.0
    for j in range(len(W)):
        rest[j] = W[j]
        square += W[j] * W[j]
    left = _project_out(rows, starts, rest, along[:rank])
    if not left > max(cutoff * cutoff * square, 1e-280):
        return along[:rank]
    for j in range(len(W)):
        overlap += (W[j] - rest[j]) * rest[j]
    # Cancellation spoils its orthogonality, and with momentum each O_m passes a magnified error to the next.
    if left < 1e-4 * square or overlap * overlap > 1e-22 * square * left:
        left = _project_out(rows, starts, rest, np.empty(rank))
    length = math.sqrt(left)
    for j in range(len(W)):
        rest[j] /= length
    along[rank], starts[rank + 1] = length, starts[rank] + len(W)
    return along


@kernel(fastmath=VECTORISED)
def _combination(rows: np.ndarray, starts: np.ndarray, factors: np.ndarray, length: int) -> np.ndarray:
    total = np.zeros(length)
    for m in range(len(factors)):
        row, factor = rows[starts[m] : starts[m + 1]], factors[m]
        for j in range(len(row)):
            total[j] += factor * row[j]
    return total


class Span:
    """`rank` directions. A vector adds one if its part outside them is longer than `cutoff`, relative to itself."""

    def __init__(self, cutoff: float) -> None:
        self.rank, self._cutoff = 0, cutoff
        self._rows, self._starts = np.zeros(0), np.zeros(1, np.int64)  # the O_m one after another

    @property
    def newest(self) -> np.ndarray:
        return self._rows[self._starts[self.rank - 1] : self._starts[self.rank]]

    def extend(self, W: np.ndarray) -> np.ndarray:
        """O_m·W, once the O_m have grown to span W. No earlier vector may have had more coordinates."""
        self._starts = enlarged(self._starts, self.rank + 2)
        self._rows = enlarged(self._rows, int(self._starts[self.rank]) + len(W))
        along = _extend(self._rows, self._starts, self.rank, W, self._cutoff)
        self.rank = len(along)
        return along

    def combination(self, factors: np.ndarray, length: int) -> np.ndarray:
        """Σ_m factors_m O_m, with `length` coordinates."""
        return _combination(self._rows, self._starts, factors, length)
