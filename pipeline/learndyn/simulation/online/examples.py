"""The examples of a seed, in the form in which kernels read them."""

import functools

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, PARITY
from learndyn.simulation import problem
from learndyn.simulation.online import packed
from learndyn.simulation.online.kernel_parameters import is_packed
from learndyn.simulation.online.packed import BLOCK


@kernel(_nrt=False)
def _packed_fields(words: np.ndarray, vector: np.ndarray, block: np.ndarray, out: np.ndarray) -> None:
    for first in range(0, len(words), BLOCK):
        for j in range(min(BLOCK, len(words) - first)):
            for i in range(len(block)):
                block[i, j] = words[first + j, i]
        packed.fields(block, (vector,), out[first:])


def set_bytes(point: Point) -> float:
    """The memory that the training set takes, with the numbers kept or made for each example."""
    per_input = point.N / 8 + 8 if is_packed(point) else 8 * point.N
    return 0.0 if point.complete_set else point.alpha * point.N * (per_input + 96)


class Examples:
    """The teacher B and the training set: `words` for binary inputs, `reals` for all others.

    The other of the two has no rows, and at α = inf neither has. Bits cannot hold the centre of a cluster, so a binary
    input is its bits plus `shifts` times B. Everything is whitened, as in `problem`.
    """

    def __init__(self, point: Point) -> None:
        self.N, self.binary = point.N, is_packed(point)
        self.point, self.B, self.shifts = point, problem.teacher(point), np.empty(0)
        self.words, self.reals = np.empty((0, -(-self.N // 64)), np.uint64), np.empty((0, self.N))
        if not point.complete_set:
            if self.binary:
                self.words = problem.packed_inputs(point)
                if point.labels == CLUSTERS:
                    self.shifts = point.separation * problem.classes(point, len(self.words))
            else:
                self.reals = problem.inputs(point)

    def fields(self, vector: np.ndarray) -> np.ndarray:
        """vector·ξ for each example."""
        if not len(self.words):
            return self.reals @ vector
        out = np.empty(len(self.words) + BLOCK)
        _packed_fields(self.words, packed.padded(vector), packed.empty_block(self.N), out)
        fields = out[: len(self.words)]
        return fields + self.shifts * (self.B @ vector) if len(self.shifts) else fields

    @functools.cached_property
    def variances(self) -> np.ndarray:
        """s for each weight."""
        return problem.variances(self.point)

    @functools.cached_property
    def heat_table(self) -> tuple[np.ndarray, np.ndarray]:
        """For `sgd_kernel.heated`: the running sum of s, and where it first exceeds 0, 1, ... Empty if white."""
        if not self.point.has_spectrum:
            return np.empty(0), np.empty(0, np.int64)
        sums = np.cumsum(self.variances)
        sums = self.N * (sums / sums[-1])
        return sums, np.searchsorted(sums, np.arange(self.N), "right")

    @functools.cached_property
    def z(self) -> np.ndarray:
        """B·ξ for each example."""
        return self.fields(self.B)

    @functools.cached_property
    def squares(self) -> np.ndarray:
        """ξ·ξ for each Gaussian example."""
        return np.einsum("ij,ij->i", self.reals, self.reals)

    @functools.cached_property
    def parity(self) -> np.ndarray:
        """The product of the signs of each input."""
        if not self.binary:
            return problem.parities(self.reals)
        negatives = (self.N - self.fields(np.ones(self.N))) / 2
        return 1.0 - 2.0 * (negatives % 2)

    def labels(self, point: Point) -> np.ndarray:
        """The point's training labels."""
        if point.complete_set:
            return np.empty(0)
        return problem.labels(point, self.z, self.parity if point.labels == PARITY else None)
