"""Orthonormal vectors U_i over the M sample examples, with ⟨U_i U_j⟩ = δ_ij.

The U_i are never formed. We store the vectors V as they came, one row per example, and the small matrix
that orthonormalises them: U = V Tᵀ. So a step reads each row once, and only the rows of the examples that
act in it. V is well conditioned, which lets it be stored in single precision; all sums are in double.
"""

import math

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.model.force import Force, force_at
from learndyn.theory.dmft.draws import Hits

# A vector with less than this share of its square outside the basis is orthogonalised explicitly.
_NEARLY_DEPENDENT = 0.01
_LARGEST_ENTRY = 300.0  # of T. Orthonormality holds to about 4e-8 times its square, and up to 20 is usual
_VECTORISED = {"reassoc", "contract"}


class IllConditioned(Exception):
    """Single precision no longer keeps the basis orthonormal."""


@kernel(fastmath=_VECTORISED)
def _kick(
    V: np.ndarray, weights: np.ndarray, bias: float, label: np.ndarray, chosen: np.ndarray, counts: np.ndarray,
    gain: float, own: float, address: int, state: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The fields x = θ + V·weights and the kicks f of the chosen examples, and Vᵀf."""
    fields, kicks, sums = np.empty(len(chosen)), np.empty(len(chosen)), np.zeros(len(weights))
    for first in range(0, len(chosen), 16):  # rows stay in cache between the loops, and their work overlaps
        last = min(first + 16, len(chosen))
        for i in range(first, last):
            row, x = V[chosen[i]], 0.0
            for j in range(len(weights)):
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
                for j in range(len(weights)):
                    sums[j] += f * row[j]
    return fields, kicks, sums


@kernel(fastmath=_VECTORISED)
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


@kernel(fastmath=_VECTORISED)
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


@kernel(fastmath=_VECTORISED)
def _times_rows(V: np.ndarray, chosen: np.ndarray, vectors: np.ndarray, first: int, last: int) -> np.ndarray:
    sums = np.zeros((len(vectors), last - first))
    for i in range(len(chosen)):
        row = V[chosen[i], first:last]
        for k in range(len(vectors)):
            own, f = sums[k], vectors[k, i]
            for j in range(len(own)):
                own[j] += f * row[j]
    return sums


def enlarged(array: np.ndarray, *shape: int) -> np.ndarray:
    """The array, padded with zeros to at least the given shape."""
    if all(have >= need for have, need in zip(array.shape, shape, strict=True)):
        return array
    sizes = [have if have >= need else need + need // 2 for have, need in zip(array.shape, shape, strict=True)]
    larger = np.zeros(sizes, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def padded(vector: np.ndarray, length: int) -> np.ndarray:
    """The vector with zeros after it, to exactly that length."""
    return np.concatenate([vector, np.zeros(length - len(vector))])


class Basis:
    """`rank` orthonormal vectors, made of `width` stored ones. Gaussian vectors are stored ahead of their use."""

    def __init__(self, size: int, capacity: int, cutoff: float) -> None:
        self.size, self.cutoff = size, cutoff
        self.rank = self.width = 0
        self._V = np.zeros((size, capacity), np.float32)
        self._T = np.zeros((capacity, capacity))
        self._spare = 0  # the column of the first spare vector
        self._spare_overlaps = np.zeros((0, capacity))  # ⟨spare V_j⟩

    @property
    def _transform(self) -> np.ndarray:
        return self._T[: self.rank, : self.width]

    def _reserve(self, count: int) -> None:
        self._V = enlarged(self._V, self.size, self.width + count)
        self._T = enlarged(self._T, self.width + count, self.width + count)
        self._spare_overlaps = enlarged(self._spare_overlaps, 0, self.width + count)

    def _adopt(self, column: int, inside: np.ndarray, outside: float) -> None:
        """Add the part of a stored vector that lies outside the basis, given that part's length."""
        row = -inside @ self._transform
        row[column] += 1
        if np.abs(row).max() > _LARGEST_ENTRY * outside:
            raise IllConditioned
        self._T[self.rank, : self.width] = row / outside
        self.rank += 1

    def stock(self, spares: np.ndarray) -> None:
        """Store vectors (count, sample) for `adopt_spare`. A block at a time makes this a matrix product."""
        self._reserve(len(spares))
        self._spare, self.width = self.width, self.width + len(spares)
        self._V[:, self._spare : self.width] = spares.T
        self._spare_overlaps = np.zeros((len(spares), self._V.shape[1]))
        self._spare_overlaps[:, : self.width] = spares @ self._V[:, : self.width] / self.size

    def adopt_spare(self, index: int) -> None:
        """Orthonormalise one of the latest spare vectors against the basis, and append it."""
        overlaps, column = self._spare_overlaps[index, : self.width], self._spare + index
        inside = self._transform @ overlaps
        self._adopt(column, inside, math.sqrt(overlaps[column] - inside @ inside))

    def absorb(
        self, chosen: np.ndarray, f: np.ndarray, sums: np.ndarray | None = None, floor: float = 0.0
    ) -> np.ndarray:
        """The coordinates ⟨f U_i⟩ of a vector that is 0 but for the chosen examples. `sums` is Vᵀf, if known.

        The basis grows by the remainder of f, unless that is below the cutoff or shorter than `floor`.
        """
        if sums is None:
            sums = _subtract(self._V, np.zeros(self.width), f)
        square = f @ f / self.size
        least = max(self.cutoff**2 * square, floor**2, 1e-280)
        coordinates = inside = self._transform @ sums / self.size
        # What one pass leaves can again lie mostly inside, and storing that would spoil V's condition.
        for share in (_NEARLY_DEPENDENT, 0.9, 0.9, 0.9):
            if square <= least or square - inside @ inside >= share * square:
                break
            remainder = np.zeros(self.size)
            remainder[chosen] = f
            sums = _subtract(self._V, inside @ self._transform, remainder)
            chosen, f, square = np.arange(self.size), remainder, remainder @ remainder / self.size
            inside = self._transform @ sums / self.size
            coordinates = coordinates + inside
        outside = square - inside @ inside
        if not outside > least:
            return coordinates
        self._reserve(1)
        column, length = self.width, math.sqrt(square)
        self._V[chosen, column] = f / length
        spares = sums[self._spare : self._spare + len(self._spare_overlaps)]
        self._spare_overlaps[:, column] = spares / (self.size * length)
        self.width += 1
        self._adopt(column, inside / length, math.sqrt(outside) / length)
        return np.append(coordinates, math.sqrt(outside))

    def weights(self, coordinates: np.ndarray) -> np.ndarray:
        """Σ_i coordinates_i U_i as weights on the stored vectors. They stay valid as the basis grows."""
        return coordinates @ self._transform

    def vectors(self, weights: np.ndarray, examples: slice = slice(None)) -> np.ndarray:
        """The values (..., sample) of the vectors with the given weights (..., stored vector)."""
        scale = np.abs(weights).max(axis=-1, keepdims=True) + 1e-300  # single precision has a narrow range
        return scale * ((weights / scale).astype(np.float32) @ self._V[examples, : weights.shape[-1]].T)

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
        result = _kick(self._V, weights, bias, label, *hits, gain, own, force.address, force.state)
        force.check()
        return result
