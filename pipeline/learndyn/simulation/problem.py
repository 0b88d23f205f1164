"""The teacher, the start and the training set of a point: all that `seed` decides.

Each has a random stream of its own, drawn example by example, so training sets nest across α and
no other parameter disturbs them.
"""

import enum

import numpy as np

from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, PARITY, RANDOM


class Stream(enum.IntEnum):
    """Renumbering these would change every simulated result."""

    TEACHER = 0
    START = 1
    INPUTS = 2
    RANDOM_LABELS = 3
    LABEL_FLIPS = 4
    PROBE = 5  # fresh examples on which an error is measured
    EXAMPLES = 6  # from here on, streams depend on noise_seed too
    HEAT = 7


def generator(point: Point, stream: Stream) -> np.random.Generator:
    """A random stream of the point, from its beginning."""
    noise_seed = point.noise_seed if stream >= Stream.EXAMPLES else 0
    return np.random.default_rng(np.random.SeedSequence(point.seed, spawn_key=(point.N, int(stream), noise_seed)))


def set_size(point: Point) -> int:
    """p, at finite α."""
    return round(point.alpha * point.N)


def teacher(point: Point) -> np.ndarray:
    """B, uniform on the unit sphere."""
    B = generator(point, Stream.TEACHER).standard_normal(point.N)
    return B / np.linalg.norm(B)


def start(point: Point, B: np.ndarray) -> np.ndarray:
    """J(0), with exactly the length and the angle to B that the point asks for."""
    across = generator(point, Stream.START).standard_normal(point.N)
    across -= (across @ B) * B
    R, P = point.start_overlaps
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


def labels(point: Point, z: np.ndarray, parity: np.ndarray | None = None) -> np.ndarray:
    """The training labels, from z = B·ξ or, for `labels: parity`, the product of each input's signs."""
    if point.labels == PARITY:
        assert parity is not None
        S = parity.astype(float)
    elif point.labels == RANDOM:
        S = np.where(generator(point, Stream.RANDOM_LABELS).random(len(z)) < 0.5, 1.0, -1.0)
    else:
        y = z + point.teacher_bias
        S = y if point.labels == LINEAR else np.where(y > 0, 1.0, -1.0)
    return np.where(generator(point, Stream.LABEL_FLIPS).random(len(z)) < point.label_noise, -S, S)
