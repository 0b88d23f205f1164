"""Orthonormal vectors U_i over the M sample examples, with ⟨U_i U_j⟩ = δ_ij.

The U_i are never formed. We store the vectors V as they came, one row per example, and the small triangular
matrix that orthonormalises them: U = V Tᵀ. So a step reads each row once, and only the rows of the examples that
act in it. V is well conditioned, which lets it be stored in single precision; all sums are in double.

What runs in every step uses `dot`, which is cheaper to call than `@`.
"""

import math
import operator
from collections.abc import Iterator

import numpy as np

from learndyn.functions.jit import kernel, prefetch
from learndyn.model.force import Force, force_at
from learndyn.theory.dmft.draws import Hits

# A vector with less than this share of its square outside the basis is orthogonalised explicitly.
_NEARLY_DEPENDENT = 0.01
_LARGEST_ENTRY = 300.0  # of T. Orthonormality holds to about 4e-8 times its square, and up to 20 is usual
VECTORISED = {"reassoc", "contract"}
_LINE = 16  # numbers of V in a cache line. Its rows are whole lines, so that loops over them have no remainder


class IllConditioned(Exception):
    """Single precision no longer keeps the basis orthonormal."""


@kernel(fastmath=VECTORISED)
def _kick(
    V: np.ndarray, weights: np.ndarray, bias: float, label: np.ndarray, chosen: np.ndarray, counts: np.ndarray,
    gain: float, own: float, address: int, state: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The fields x = θ + V·weights and the kicks f of the chosen examples, and Vᵀf."""
    width = len(weights)
    fields, kicks, sums = np.empty(len(chosen)), np.empty(len(chosen)), np.zeros(width)
    for first in range(0, len(chosen), 16):  # rows stay in cache between the loops, and their work overlaps
        last = min(first + 16, len(chosen))
        for i in range(first, last):
            row, x = V[chosen[i]], 0.0
            if len(chosen) < len(V):  # the processor cannot foresee the rows
                coming = chosen[min(i + 8, len(chosen) - 1)] * V.shape[1]
                for j in range(0, width + 1, _LINE):
                    prefetch(V, coming + j)
            for j in range(width):
                x += row[j] * weights[j]
            fields[i] = x + bias
        for i in range(first, last):
            f = 0.0
            for _ in range(counts[i]):  # a presentation moves the example's own field by `own` times its kick
                f += gain * force_at(address, state, fields[i] + own * f, label[chosen[i]])
            kicks[i] = f
        for i in range(first, last):
            row, f = V[chosen[i]], kicks[i]
            if f != 0:
                for j in range(width):
                    sums[j] += f * row[j]
    return fields, kicks, sums


@kernel
def _store(V: np.ndarray, column: int, vectors: np.ndarray) -> None:
    """V[:, column + k] = vectors[k], by tiles that stay in cache.

    The vectors lie far apart, so reading one at a time is three times as quick as writing a row at a time.
    """
    for first in range(0, len(V), 128):
        rows = V[first : first + 128]
        for k in range(len(vectors)):
            part = vectors[k, first : first + 128]
            for i in range(len(part)):
                rows[i, column + k] = part[i]


@kernel
def _store_sparse(V: np.ndarray, column: int, chosen: np.ndarray, f: np.ndarray, length: float) -> None:
    """V[chosen, column] = f/length, in a column of zeros."""
    for i in range(len(chosen)):
        if i + 16 < len(chosen) and f[i + 16] != 0:
            prefetch(V, chosen[i + 16] * V.shape[1] + column)
        if f[i] != 0:
            V[chosen[i], column] = f[i] / length


@kernel(fastmath=VECTORISED)
def _subtract(V: np.ndarray, weights: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Take V·weights from the vector in place, and return Vᵀ times what is left."""
    sums = np.zeros(len(weights))
    for i in range(len(vector)):
        row, part = V[i], 0.0
        for j in range(len(weights)):
            part += row[j] * weights[j]
        rest = vector[i] - part
        vector[i] = rest
        for j in range(len(weights)):
            sums[j] += rest * row[j]
    return sums


@kernel(fastmath=VECTORISED)
def _rows_times(V: np.ndarray, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    values = np.empty((len(weights), len(chosen)))
    for i in range(len(chosen)):
        row = V[chosen[i]]
        for k in range(len(weights)):
            own, x = weights[k], 0.0
            for j in range(len(own)):
                x += row[j] * own[j]
            values[k, i] = x
    return values


@kernel(fastmath=VECTORISED)
def _times_rows(V: np.ndarray, chosen: np.ndarray, vectors: np.ndarray, first: int, last: int) -> np.ndarray:
    sums = np.zeros((len(vectors), last - first))
    for i in range(len(chosen)):
        row = V[chosen[i], first:last]
        for k in range(len(vectors)):
            own, f = sums[k], vectors[k, i]
            for j in range(len(own)):
                own[j] += f * row[j]
    return sums


@kernel(fastmath=VECTORISED)
def _lower_times(T: np.ndarray, columns: np.ndarray, rank: int, overlaps: np.ndarray, size: int) -> np.ndarray:
    """T·overlaps[columns]/size. T holds the rows of a lower triangle, one after another."""
    vector, product = np.empty(rank), np.empty(rank)
    for i in range(rank):
        vector[i] = overlaps[columns[i]] / size
        row, total = T[i * (i + 1) // 2 :], 0.0
        for j in range(i + 1):
            total += row[j] * vector[j]
        product[i] = total
    return product


@kernel(fastmath=VECTORISED)
def _times_lower(coordinates: np.ndarray, T: np.ndarray, out: np.ndarray) -> None:
    """Add coordinates·T to `out`."""
    for i in range(len(coordinates)):
        row, c = T[i * (i + 1) // 2 :], coordinates[i]
        for j in range(i + 1):
            out[j] += c * row[j]


@kernel(fastmath=VECTORISED)
def _add_row(T: np.ndarray, inside: np.ndarray, outside: float) -> float:
    """The row of T for a new vector with these parts inside and outside the basis. Returns its largest entry."""
    rank, largest = len(inside), 0.0
    row = T[rank * (rank + 1) // 2 :]
    _times_lower(inside, T, row)
    row[rank] = -1.0
    for j in range(rank + 1):
        row[j] /= -outside
        largest = max(largest, abs(row[j]))
    return largest


def _whole_lines(count: int) -> int:
    return -(-count // _LINE) * _LINE


def enlarged(array: np.ndarray, *shape: int) -> np.ndarray:
    """The array, padded with zeros to at least the given shape."""
    if all(map(operator.ge, array.shape, shape)):
        return array
    sizes = [have if have >= need else need + need // 2 for have, need in zip(array.shape, shape, strict=True)]
    larger = np.zeros(sizes, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def appended(vector: np.ndarray, value: float | np.ndarray) -> np.ndarray:
    """np.append for one number, without the conversions that are slow in a loop over steps."""
    longer = np.empty(len(vector) + 1, vector.dtype)
    longer[:-1], longer[-1] = vector, value
    return longer


@kernel
def all_below(values: np.ndarray, limit: float) -> bool:
    """Whether every |value| is less than the limit, which NaN is not."""
    below = True
    for i in range(len(values)):
        below &= abs(values[i]) < limit
    return below


def padded(vector: np.ndarray, length: int) -> np.ndarray:
    """The vector with zeros after it, to exactly that length."""
    longer = np.zeros(length, vector.dtype)
    longer[: len(vector)] = vector
    return longer


class Basis:
    """`rank` orthonormal vectors, made of `width` stored ones. Gaussian vectors are stored ahead of their use."""

    def __init__(self, size: int, capacity: int, cutoff: float) -> None:
        self.size, self.cutoff = size, cutoff
        self.rank = self.width = 0
        capacity = _whole_lines(capacity)
        self._V = np.zeros((size, capacity), np.float32)
        self._columns = np.zeros(capacity, np.int64)  # the stored vector that each U_i brought in
        # The rows of T one after another, each as far as the diagonal. Its columns are in the order of `_columns`.
        self._T = np.zeros(capacity * (capacity + 1) // 2)
        self._spare = 0  # the column of the first spare vector
        self._spare_sums = np.zeros((0, capacity))  # Vᵀ times each spare

    def _inside(self, sums: np.ndarray) -> np.ndarray:
        """The coordinates ⟨f U_i⟩ of a vector, from Vᵀf."""
        return _lower_times(self._T, self._columns, self.rank, sums, self.size)

    def _reserve(self, count: int) -> None:
        if (needed := self.width + count) > self._V.shape[1]:
            capacity = _whole_lines(needed + needed // 2)
            more = (0, 0), (0, capacity - self._V.shape[1])
            self._V, self._spare_sums = np.pad(self._V, more), np.pad(self._spare_sums, more)
            self._columns, self._T = padded(self._columns, capacity), padded(self._T, capacity * (capacity + 1) // 2)

    def _adopt(self, column: int, inside: np.ndarray, outside: float) -> None:
        """Add the part of a stored vector that lies outside the basis, given that part's length."""
        if _add_row(self._T, inside, outside) > _LARGEST_ENTRY:
            raise IllConditioned
        self._columns[self.rank] = column
        self.rank += 1

    def stock(self, spares: np.ndarray) -> None:
        """Store vectors (count, sample) for `adopt_spare`. A block at a time makes this a matrix product."""
        self._reserve(len(spares))
        self._spare, self.width = self.width, self.width + len(spares)
        _store(self._V, self._spare, spares)
        self._spare_sums = np.zeros((len(spares), self._V.shape[1]))
        if len(spares) > _LINE:  # then it pays to use the symmetry
            self._spare_sums[:, : self.width] = np.hstack([spares @ self._V[:, : self._spare], spares @ spares.T])
        else:
            self._spare_sums[:, : self.width] = spares @ self._V[:, : self.width]

    def adopt_spare(self, index: int) -> None:
        """Orthonormalise one of the latest spare vectors against the basis, and append it."""
        sums, column = self._spare_sums[index], self._spare + index
        inside = self._inside(sums)
        self._adopt(column, inside, math.sqrt(sums[column] / self.size - inside.dot(inside)))

    def absorb(
        self, chosen: np.ndarray, f: np.ndarray, sums: np.ndarray | None = None, floor: float = 0.0
    ) -> np.ndarray:
        """The coordinates ⟨f U_i⟩ of a vector that is 0 but for the chosen examples. `sums` is Vᵀf, if known.

        The basis grows by the remainder of f, unless that is below the cutoff or shorter than `floor`.
        """
        if sums is None:
            sums = _subtract(self._V, np.zeros(self.width), f)
        square = float(f.dot(f)) / self.size
        least = max(self.cutoff**2 * square, floor**2, 1e-280)
        coordinates = inside = self._inside(sums)
        outside = square - float(inside.dot(inside))
        # What one pass leaves can again lie mostly inside, and storing that would spoil V's condition.
        for share in (_NEARLY_DEPENDENT, 0.9, 0.9, 0.9):
            if square <= least or outside >= share * square:
                break
            remainder = np.zeros(self.size)
            remainder[chosen] = f
            sums = _subtract(self._V, self.weights(inside), remainder)
            chosen, f, square = np.arange(self.size), remainder, float(remainder @ remainder) / self.size
            inside = self._inside(sums)
            coordinates, outside = coordinates + inside, square - float(inside @ inside)
        if not outside > least:
            return coordinates
        self._reserve(1)
        column, length = self.width, math.sqrt(square)
        _store_sparse(self._V, column, chosen, f, length)
        self._spare_sums[:, column] = sums[self._spare : self._spare + len(self._spare_sums)] / length
        self.width += 1
        self._adopt(column, inside / length, math.sqrt(outside) / length)
        return appended(coordinates, math.sqrt(outside))

    def weights(self, coordinates: np.ndarray) -> np.ndarray:
        """Σ_i coordinates_i U_i as weights on the stored vectors. They stay valid as the basis grows."""
        if coordinates.ndim > 1:
            return np.array([self.weights(row) for row in coordinates])
        in_order, weights = np.zeros(self.rank), np.zeros(self.width)
        _times_lower(np.ascontiguousarray(coordinates, float), self._T, in_order)
        weights[self._columns[: self.rank]] = in_order
        return weights

    def vectors(self, weights: np.ndarray, examples: slice = slice(None)) -> np.ndarray:
        """The values (..., sample) of the vectors with the given weights (..., stored vector)."""
        return np.multiply(*self._scaled_vectors(weights, examples))

    def each_vector(self, weights: np.ndarray) -> Iterator[np.ndarray]:
        """The rows of `vectors`, without holding them all."""
        for first in range(0, len(weights), 32):
            yield from map(np.multiply, *self._scaled_vectors(weights[first : first + 32], slice(None)))

    def _scaled_vectors(self, weights: np.ndarray, examples: slice) -> tuple[np.ndarray, np.ndarray]:
        scale = np.abs(weights).max(axis=-1, keepdims=True) + 1e-300  # single precision has a narrow range
        return scale, (weights / scale).astype(np.float32) @ self._V[examples, : weights.shape[-1]].T

    def values(self, weights: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """`vectors` (vector, chosen example) in double precision."""
        return _rows_times(self._V, chosen, weights)

    def sums(self, chosen: np.ndarray, vectors: np.ndarray, first: int = 0) -> np.ndarray:
        """The `sums` for `absorb` of several vectors (vector, chosen example), from the stored vector `first` on."""
        return _times_rows(self._V, chosen, vectors, first, self.width)

    def kick(
        self, weights: np.ndarray, bias: float, label: np.ndarray, hits: Hits, gain: float, force: Force,
        own: float = 1.0,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
        """The fields and the kicks of the examples that are hit, and the `sums` for `absorb`."""
        lines = padded(weights, _whole_lines(len(weights)))
        fields, kicks, sums = _kick(self._V, lines, bias, label, *hits, gain, own, force.address, force.state)
        force.check()
        return fields, kicks, sums[: len(weights)]
