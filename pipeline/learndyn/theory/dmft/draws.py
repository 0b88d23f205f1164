"""The random numbers of one replica: M sample examples, their Gaussian innovations, and who is kicked when.

The seeds hold only the replica's number, so that neighbouring points share their noise.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR

_SOBOL_DIMENSIONS = 26
_SOBOL, _NORMALS, _HITS, _PROBES = range(4)

Hits = tuple[np.ndarray, np.ndarray]  # the examples that act in a step, and how often each does


def _generator(replica: int, *purpose: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([0xD3F7, replica, *purpose]))


def _new_sobol(replica: int, size: int) -> np.ndarray:
    from scipy.stats import qmc

    uniform = qmc.Sobol(_SOBOL_DIMENSIONS, bits=30, rng=_generator(replica, _SOBOL)).random(size)
    return np.ascontiguousarray(ndtri(uniform + 2.0**-31).T, np.float32)


_kept_sobol = functools.lru_cache(64)(_new_sobol)


def sobol_normals(replica: int, size: int) -> np.ndarray:
    """Standard normals (dimension, sample) from scrambled Sobol points. `size` is a power of 2."""
    return (_kept_sobol if size <= 2**14 else _new_sobol)(replica, size)


def labels(point: Point, z: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The training labels of examples with teacher field z + φ, given one more standard normal each."""
    if not point.has_teacher:
        return np.where(chance < 0, -1.0, 1.0)
    y = z + point.teacher_bias
    clean = y if point.labels == LINEAR else np.where(y < 0, -1.0, 1.0)
    return np.where(chance < ndtri(point.label_noise), -clean, clean)


class Draws:
    """The examples (z, S) of a replica, and the streams that its runs with different steps share."""

    def __init__(self, point: Point, replica: int, size: int) -> None:
        self.point, self.replica, self.size = point, replica, size
        z, chance, *self._normals = sobol_normals(replica, size)
        z = z.astype(float)
        self.z = ((z - z.mean()) / z.std()).astype(np.float32).astype(float)
        self.label = labels(point, self.z, chance)
        if point.mode == "online":  # merged innovations would lose the evenness of Sobol points
            del self._normals[1:]
        self._stream = _generator(replica, _NORMALS)

    def innovations(self, first: int, count: int, merged: int) -> np.ndarray:
        """Standard normals (count, sample), from number `first` on.

        Number 0 belongs to the start. Each later one stands for `merged` of the finest run's, as the
        increment of a Brownian path over a long step is the sum of those over the short ones.
        """
        while len(self._normals) <= (first + count - 1) * merged:
            self._normals.append(self._stream.standard_normal(self.size, np.float32))
        block = np.zeros((count, self.size), np.float32)
        for row, number in zip(block, range(first, first + count), strict=True):
            parts = self._normals[max(0, (number - 1) * merged + 1) : number * merged + 1]
            for part in parts:
                row += part
            row /= math.sqrt(len(parts))
        return block

    def hits(self) -> Callable[[float], Hits]:
        """A function that draws the examples of the next step, given the time at its end."""
        point, size, stream = self.point, self.size, _generator(self.replica, _HITS)
        everyone, once = np.arange(size), np.ones(size, np.int64)
        offset, shown = stream.random(), 0

        def online(end: float) -> Hits:
            # One sequence of presentations serves every step size. Each example's count is Poisson(Δt/α).
            nonlocal shown
            count = int(end * size / point.alpha + offset) - shown
            shown += count
            counts = np.bincount((stream.random(count) * size).astype(np.int64), minlength=size)
            chosen = np.flatnonzero(counts > 0)
            return chosen, counts[chosen]

        def mini_batch(_: float) -> Hits:
            count = int(point.batch_fraction * size + stream.random())
            return np.sort(stream.choice(size, count, replace=False, shuffle=False)), once[:count]

        if point.mode == "online":
            return online
        return mini_batch if point.batch_fraction < 1 else lambda _: (everyone, once)

    def signs(self, steps: int) -> np.ndarray:
        """Random signs (sample, step) with which to probe the response."""
        return 2 * _generator(self.replica, _PROBES).integers(2, size=(self.size, steps), dtype=np.int8) - 1
