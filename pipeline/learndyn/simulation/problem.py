"""The teacher, the start and the training set of a point: all that `seed` decides.

Each has a random stream of its own, drawn example by example, so training sets nest across α and
no other parameter disturbs them.
"""

import enum
import functools
import math

import numpy as np

from learndyn.model.components import Trait
from learndyn.model.labels import unflipped
from learndyn.model.point import Point
from learndyn.model.teachers import PARITY, RANDOM

LABELS = frozenset({"sign", "linear", "random", "parity", Trait.SINGLE_INDEX})
STARTS = frozenset({"exact", "random"})


class Stream(enum.IntEnum):
    """Renumbering these would change every simulated result."""

    TEACHER = 0
    START = 1
    INPUTS = 2
    RANDOM_LABELS = 3
    LABEL_FLIPS = 4
    PROBE = 5  # fresh examples on which an error is measured
    EXAMPLES = 6  # this and the next depend on noise_seed too
    HEAT = 7
    NOISE_ARGUMENT = 8  # the `noise` that a user's teacher may ask for
    TEACHER_NOISE = 9
    PROBE_LABELS = 10
    START_ANGLE = 11


def generator(point: Point, stream: Stream) -> np.random.Generator:
    """A random stream of the point, from its beginning."""
    noise_seed = point.noise_seed if stream in (Stream.EXAMPLES, Stream.HEAT) else 0
    return np.random.default_rng(np.random.SeedSequence(point.seed, spawn_key=(point.N, int(stream), noise_seed)))


def set_size(point: Point) -> int:
    """p, at finite α."""
    return round(point.alpha * point.N)


def teacher(point: Point) -> np.ndarray:
    """B, uniform on the unit sphere."""
    B = generator(point, Stream.TEACHER).standard_normal(point.N)
    return B / np.linalg.norm(B)


def start_overlaps(point: Point) -> tuple[float, float]:
    """(R, P) at t = 0. A random direction is that of N normal numbers: one along B, and a length χ(N − 1) across."""
    if point.start == "exact":
        return point.start_overlaps
    random = generator(point, Stream.START_ANGLE)
    along, across = random.standard_normal(), math.sqrt(random.chisquare(point.N - 1))
    scale = point.init_norm / math.hypot(along, across)
    return scale * along, scale * across


def start(point: Point, B: np.ndarray) -> np.ndarray:
    """J(0), with exactly those overlaps."""
    across = generator(point, Stream.START).standard_normal(point.N)
    across -= (across @ B) * B
    R, P = start_overlaps(point)
    return R * B + P * across / np.linalg.norm(across)


def packed_inputs(point: Point) -> np.ndarray:
    """Binary inputs as (p, ⌈N/64⌉) words: bit i % 64 of word i // 64 is set where ξ_i = +1. Spare bits are random."""
    return generator(point, Stream.INPUTS).bit_generator.random_raw((set_size(point), -(-point.N // 64)))


def unpack(words: np.ndarray, N: int) -> np.ndarray:
    """Packed inputs as rows of ±1."""
    return 2.0 * np.unpackbits(words.view(np.uint8), axis=-1, count=N, bitorder="little") - 1.0


def inputs(point: Point) -> np.ndarray:
    """The training inputs, (p, N)."""
    if point.inputs == "binary":
        return unpack(packed_inputs(point), point.N)
    return generator(point, Stream.INPUTS).standard_normal((set_size(point), point.N))


def parities(inputs: np.ndarray) -> np.ndarray:
    """The product of the signs of each input (..., N)."""
    return 1.0 - 2.0 * (np.count_nonzero(inputs < 0, axis=-1) % 2)


def labels(
    point: Point, z: np.ndarray, parity: np.ndarray | None = None, fresh: np.random.Generator | None = None
) -> np.ndarray:
    """The training labels, from z = B·ξ or, for `labels: parity`, the product of each input's signs.

    They are those of the point's set, unless the examples are fresh and all their noise comes from one generator.
    """
    size, random = len(z), (lambda stream: fresh) if fresh else functools.partial(generator, point)
    if point.labels == PARITY:
        assert parity is not None
        S = parity.astype(float)
    elif point.labels == RANDOM:
        S = np.where(random(Stream.RANDOM_LABELS).random(size) < 0.5, 1.0, -1.0)
        if fresh:  # flips would change nothing in the distribution, and the sign is that of released results
            return -S
    else:
        noise = random(Stream.NOISE_ARGUMENT).standard_normal(size) if point.labels.asks else 0.0
        g = random(Stream.TEACHER_NOISE).standard_normal(size) if point.teacher_noise else 0.0
        S = unflipped(point, z, noise, g)
    return np.where(random(Stream.LABEL_FLIPS).random(size) < point.label_noise, -S, S) if point.label_noise else S


def typical_labels(point: Point, size: int) -> np.ndarray:
    """Labels of a point with a teacher, in ascending order. No seed changes them."""
    random = np.random.default_rng(0)
    return np.sort(labels(point, random.standard_normal(size), fresh=random))
