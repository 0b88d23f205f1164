"""The random numbers of one replica: M sample examples, their Gaussian innovations, and who is kicked when.

The seeds hold only the replica's number, so that neighbouring points share their noise.

Under an even teacher, R = 0 is a fixed point, and often an unstable one. Sampling noise in ⟨f z⟩ would seed an escape
from it. So there the examples come in mirrored pairs, at z and −z, which share all their other random numbers. The
noise in ⟨f z⟩ is then in proportion to R.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from learndyn.functions.jit import kernel
from learndyn.model.components import Component
from learndyn.model.force import compiled
from learndyn.model.inputs import mixture_of
from learndyn.model.labels import unflipped
from learndyn.model.point import Point
from learndyn.theory.dmft.nodes import field_moments

if TYPE_CHECKING:
    from scipy.stats import qmc

_SOBOL_DIMENSIONS = 26
_ONLINE_DIMENSIONS = 5  # at most four for an example, and one for the start
LARGE_SAMPLE = 8192  # from here on, drawing and storing the innovations take most of the time
_SOBOL, _NORMALS, _HITS, _PROBES = range(4)

Hits = tuple[np.ndarray, np.ndarray]  # the examples that act in a step, and how often each does


def _generator(replica: int, *purpose: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([0xD3F7, replica, *purpose]))


@functools.lru_cache(256)
def _sobol_sequence(replica: int) -> qmc.Sobol:
    from scipy.stats import qmc

    return qmc.Sobol(_SOBOL_DIMENSIONS, bits=30, rng=_generator(replica, _SOBOL))


def _new_sobol(replica: int, size: int, dimensions: int, exact: int) -> np.ndarray:
    uniform = copy.deepcopy(_sobol_sequence(replica)).random(size).T[:dimensions]
    places = (2**16 * uniform[exact:]).astype(np.uint16)
    rows = [ndtri(row + 2.0**-31) for row in uniform[:exact]] + [_looked_up(_quantiles(), row) for row in places]
    return np.array(rows, np.float32)


_kept_sobol = functools.lru_cache(64)(_new_sobol)


def sobol_normals(
    replica: int, size: int, dimensions: int = _SOBOL_DIMENSIONS, exact: int = _SOBOL_DIMENSIONS
) -> np.ndarray:
    """Standard normals (dimension, sample) from scrambled Sobol points. `size` is a power of 2.

    After the first `exact` dimensions, a large sample has them to 16 bits, as in `random_normals`.
    """
    exact = exact if size >= LARGE_SAMPLE else dimensions
    return (_kept_sobol if size <= 2**14 else _new_sobol)(replica, size, dimensions, exact)


@functools.cache
def _quantiles() -> np.ndarray:
    """The means of a standard normal within 2¹⁶ intervals of equal chance."""
    density = np.exp(-(ndtri(np.linspace(0, 1, 2**16 + 1)) ** 2) / 2) / math.sqrt(2 * math.pi)
    return (-(2**16) * np.diff(density)).astype(np.float32)


@kernel
def _looked_up(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """table[places], for which NumPy would first widen every place to 64 bits."""
    values = np.empty(len(places), table.dtype)
    for i in range(len(places)):
        values[i] = table[places[i]]
    return values


def random_normals(stream: np.random.Generator, size: int) -> np.ndarray:
    """Standard normals. A large sample has them to 16 bits, which is several times quicker. `size` is a power of 2."""
    if size < LARGE_SAMPLE:
        return stream.standard_normal(size, np.float32)
    return _looked_up(_quantiles(), stream.bit_generator.random_raw(size // 4).view(np.uint16))


def labels(point: Point, z: np.ndarray, chance: np.ndarray, noise: ArrayLike, g: ArrayLike) -> np.ndarray:
    """The training labels of examples with teacher field z + φ, given three more standard normals each."""
    if not point.has_teacher:
        return np.where(chance < 0, -1.0, 1.0)
    clean = unflipped(point, z, noise, g)
    return np.where(chance < ndtri(point.label_noise), -clean, clean)


def _mixed(point: Point, pick: np.ndarray, chance: np.ndarray, spread: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """z and the training labels of clusters or data, from three standard normals each.

    The parts of the mixture are taken in order, so that evenly spread picks give nearly its own averages.
    """
    centres, S, weights, width = mixture_of(point)
    order = np.lexsort((centres, S > 0))
    part = order[np.searchsorted(np.cumsum(weights[order])[:-1], ndtr(pick.astype(float)), "right")]
    return centres[part] + width * np.asarray(spread), np.where(chance < ndtri(point.label_noise), -S[part], S[part])


@functools.lru_cache(256)
def is_nearly_even(teacher: Component) -> bool:
    """Whether y and −y have about the same labels, at the same noise or at its opposite."""
    if not teacher.function:
        return False
    y, noise = sobol_normals(0, 1024)[:2].astype(float)
    right, *left = compiled(teacher).unchecked([y, -y, -y], [noise, noise, -noise])
    return min(np.abs(twin - right).mean() for twin in left) <= 0.2 * np.abs(right - right.mean()).mean()


@kernel
def _tallied(uniform: np.ndarray, tally: np.ndarray) -> Hits:
    """The examples that some uniform numbers pick, and how often. `tally` has a 0 for each example, and keeps it."""
    chosen, counts, found = np.empty(len(uniform), np.int64), np.empty(len(uniform), np.int64), 0
    for number in uniform:
        example = int(number * len(tally))
        chosen[found] = example
        found += tally[example] == 0
        tally[example] += 1
    for i in range(found):
        counts[i], tally[chosen[i]] = tally[chosen[i]], 0
    return chosen[:found], counts[:found]


@kernel
def _subset(uniform: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """One example for each uniform number, without repeats, by Floyd's algorithm. `taken` is all 0, and stays so."""
    chosen = np.empty(len(uniform), np.int64)
    for i in range(len(uniform)):
        last = len(taken) - len(uniform) + i
        example = int(uniform[i] * (last + 1))
        chosen[i] = last if taken[example] else example
        taken[chosen[i]] = 1
    taken[chosen] = 0
    return chosen


class Streams:
    """The random numbers that a replica's runs with different steps share.

    Each of the `independent` examples has `copies` in the sample, side by side, which share these numbers.
    `normals` are the Sobol coordinates that the examples have left over, and `units` counts the student's fields.
    """

    def __init__(
        self, point: Point, replica: int, independent: int, copies: int, normals: list[np.ndarray], units: int = 1
    ) -> None:
        self.point, self.replica, self.units = point, replica, units
        self.independent, self.copies, self.size = independent, copies, independent * copies
        # On-line, merged innovations would lose the evenness of Sobol points.
        self._normals = normals[:units] if point.mode == "online" else normals
        self._stream = _generator(replica, _NORMALS)

    def shared(self, numbers: np.ndarray) -> np.ndarray:
        """Numbers (..., independent example) for every example."""
        return numbers.repeat(self.copies, axis=-1) if self.copies > 1 else numbers

    def innovations(self, first: int, count: int, merged: int) -> np.ndarray:
        """Standard normals (count, sample), from number `first` on. They are numbered by step, and then by unit.

        Step 0 is the start. Each later one stands for `merged` of the finest run's, as the
        increment of a Brownian path over a long step is the sum of those over the short ones.
        """
        block = np.empty((count, self.independent), np.float32)
        for row, number in zip(block, range(first, first + count), strict=True):
            step, unit = divmod(number, self.units)
            earliest, latest = (k * self.units + unit for k in (max(0, (step - 1) * merged + 1), step * merged))
            while len(self._normals) <= latest:
                self._normals.append(random_normals(self._stream, self.independent))
            row[:], *others = self._normals[earliest : latest + 1 : self.units]
            for part in others:
                row += part
            if others:
                row /= math.sqrt(1 + len(others))
        return self.shared(block)

    def hits(self) -> Callable[[float], Hits]:
        """A function that draws the examples of the next step, given the time at its end."""
        point, size, stream = self.point, self.independent, _generator(self.replica, _HITS)
        everyone, once = np.arange(self.size), np.ones(self.size, np.int64)
        offset, shown, tally = stream.random(), 0, np.zeros(size, np.int32)

        def with_copies(chosen: np.ndarray) -> np.ndarray:
            return everyone.reshape(size, -1)[chosen].ravel() if self.copies > 1 else chosen

        def online(end: float) -> Hits:
            # One sequence of presentations serves every step size. Each example's count is Poisson(Δt/α).
            nonlocal shown
            count = int(end * size / point.alpha + offset) - shown
            shown += count
            chosen, counts = _tallied(stream.random(count), tally)
            return with_copies(chosen), self.shared(counts)

        def mini_batch(_: float) -> Hits:
            count = int(point.batch_fraction * size + stream.random())
            if size < LARGE_SAMPLE:  # slower, but it keeps the released numbers of small samples
                chosen = with_copies(stream.choice(size, count, replace=False, shuffle=False))
            else:
                chosen = with_copies(_subset(stream.random(count), tally))
            return chosen, once[: len(chosen)]

        if point.mode == "online":
            return online
        return mini_batch if point.batch_fraction < 1 else lambda _: (everyone, once)


class Draws(Streams):
    """The examples (z, S) of a perceptron's replica. z has exactly the mean and the width `z_moments`."""

    def __init__(self, point: Point, replica: int, size: int) -> None:
        copies = 2 if is_nearly_even(point.labels) else 1
        dimensions = _ONLINE_DIMENSIONS if point.mode == "online" else _SOBOL_DIMENSIONS
        needs = point.labels.asks, point.teacher_noise or (point.is_mixture and not point.data)
        z, chance, *normals = sobol_normals(replica, size // copies, dimensions, exact=2 + sum(map(bool, needs)))
        noise, g = (normals.pop(0).astype(float) if needed else 0.0 for needed in needs)
        super().__init__(point, replica, size // copies, copies, normals)
        z, label = _mixed(point, z, chance, g) if point.is_mixture else (z.astype(float), None)
        self.z = ((z - z.mean()) / z.std()).astype(np.float32).astype(float)
        self.label = labels(point, self.z, chance, noise, g) if label is None else label
        self.holds_R = False  # whether symmetry keeps R at 0, where rounding alone would seed an escape
        if copies == 2:
            twins = (labels(point, -self.z, chance, sign * noise, g) for sign in (1, -1))
            twin = min(twins, key=lambda label: np.abs(label - self.label).sum())
            self.holds_R = not point.start_overlaps[0] and np.allclose(twin, self.label, 1e-12, 1e-14)
            self.z, self.label = np.c_[self.z, -self.z].ravel(), np.c_[self.label, twin].ravel()
        self.standard_z, self.z_moments = self.z, field_moments(point)
        self.z = self.z_moments[0] + self.z_moments[1] * self.z

    def signs(self, steps: int) -> np.ndarray:
        """Random signs (sample, step) with which to probe the response."""
        return 2 * _generator(self.replica, _PROBES).integers(2, size=(self.size, steps), dtype=np.int8) - 1
