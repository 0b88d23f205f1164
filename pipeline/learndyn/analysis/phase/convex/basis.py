"""The inputs at N = inf, seen on an orthonormal basis of weight space that grows as learning needs it.

Basis vector m has the field Y_m on the examples, and ⟨·⟩ is their weighted mean. A force g on the examples moves
the weights by α⟨Y g⟩. Orthonormal functions U span the forces met so far. A force that leaves their span adds its
normalised remainder as a new U, and a basis vector with the field e + U/√α, where e is a fresh standard normal.
That is Gaussian conditioning on all that has been asked of the inputs so far.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri


class BasisFull(Exception):
    """The examples of a node allow no more independent fields. Going on would give errors of several percent."""


def sobol_ranks(nodes: int, examples: int, dimensions: int, seed: int) -> Iterator[np.ndarray]:
    """Numbers in (0, 1) as (node, example), one dimension at a time. Each node has its own digital shift."""
    from scipy.stats.qmc import Sobol

    rng = np.random.default_rng(seed)
    points = (Sobol(dimensions, bits=30, rng=rng).random(examples).T * 2**30).astype(np.int32, order="C")
    for row in points:
        yield ((row ^ rng.integers(2**30, size=(nodes, 1))) + 0.5) / 2**30


class Basis:
    """Examples come in nodes of equal size, and functions on them are flat arrays.

    Within each node, a fresh e is made orthogonal to the `known` functions and to every earlier e and U, with a
    mean square of 1. This removes all sampling error from whatever is linear in the fields.
    """

    def __init__(
        self,
        alpha: float,
        node_weights: np.ndarray,
        known: Sequence[np.ndarray],
        capacity: int,
        ranks: Iterator[np.ndarray],
        dtype: type = np.float64,
    ) -> None:
        nodes, examples = len(node_weights), known[0].size
        self.alpha, self.capacity, self.size = alpha, capacity, 0
        self.weights: np.ndarray = np.repeat(node_weights * nodes / examples, examples // nodes).astype(dtype)
        self.partners: list[int] = []  # the basis vector that came with each U
        self._Y: np.ndarray = np.empty((capacity, examples), dtype)
        self._U = np.empty_like(self._Y)
        self._matched: np.ndarray = np.empty((nodes, 2 * capacity + len(known), examples // nodes), dtype)
        self._ranks, self._matched_count, self._rounding = ranks, 0, math.sqrt(np.finfo(dtype).eps) / 10
        for function in known:
            self._match(function.astype(dtype))

    @property
    def Y(self) -> np.ndarray:
        return self._Y[: self.size]

    @property
    def U(self) -> np.ndarray:
        return self._U[: len(self.partners)]

    def _match(self, function: np.ndarray) -> np.ndarray:
        """Node by node, what is new in a function, with mean square 1. Later fields will be orthogonal to it."""
        earlier = self._matched[:, : self._matched_count]
        new = function.reshape(len(earlier), 1, -1)
        before = np.linalg.norm(new, axis=2, keepdims=True)
        for _ in range(2):
            new = new - (new @ earlier.swapaxes(1, 2)) @ earlier
            after = np.linalg.norm(new, axis=2, keepdims=True)
            if (after > 0.2 * before).all():  # so little has cancelled that one pass is exact to rounding
                break
        new = np.divide(new, after, out=np.zeros_like(new), where=after > self._rounding * before)
        self._matched[:, self._matched_count] = new[:, 0]
        self._matched_count += 1
        return new.ravel() * math.sqrt(new.shape[2])

    def add(self, normal: np.ndarray | None = None, force: np.ndarray | None = None) -> int:
        """Add a vector, and return its index. `normal` is e, and is drawn if not given. `force` is its U, if any."""
        if self.size == self.capacity:
            raise BasisFull
        if force is not None:
            force = force / math.sqrt(self.weights @ force**2)
            self._match(force)
            self._U[len(self.partners)] = force
            self.partners.append(self.size)
        if normal is None:
            normal = self._match(ndtri(next(self._ranks)).astype(self._Y.dtype))
        self._Y[self.size] = normal if force is None else normal + force / math.sqrt(self.alpha)
        self.size += 1
        return self.size - 1

    def field(self, vector: np.ndarray) -> np.ndarray:
        """The field on the examples of a vector of length `capacity`."""
        return vector[: self.size].astype(self._Y.dtype) @ self.Y

    def drift(self, force: np.ndarray, tolerance: float, within_span: bool, floor: float = 0.0) -> np.ndarray:
        """α⟨Y force⟩. The basis grows first, if more than the share `tolerance` of the force is new.

        A remainder whose root mean square is below `floor` counts as rounding.
        `within_span` drops a smaller remainder, so that the drift stays exactly in the span of the inputs.
        """
        force = force.astype(self._Y.dtype, copy=False)
        weighted = self.weights * force
        parts = self.U @ weighted
        if parts @ parts < (1 - tolerance**2) * (weighted @ force) - floor**2:
            remainder = force - parts @ self.U
            self.add(force=remainder - (self.U @ (self.weights * remainder)) @ self.U)
        elif within_span:
            weighted = self.weights * (parts @ self.U)
        drift = np.zeros(self.capacity)
        drift[: self.size] = self.alpha * (self.Y @ weighted)
        return drift
