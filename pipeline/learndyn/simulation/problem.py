"""The teacher, the start and the training set of a point: all that `seed` decides.

Each has a random stream of its own, drawn example by example, so training sets nest across α and
no other parameter disturbs them.

With a spectrum all three are whitened (`model.spectra`), so a simulator's weights are u = √s J. It multiplies each
weight's force by `variances`, and its heat by their root. The decay and all measurements stay as they are.
"""

import enum
import functools
import math
from collections.abc import Hashable

import numpy as np

from learndyn.model.components import Trait
from learndyn.model.data import rows_of
from learndyn.model.inputs import spectrum_of
from learndyn.model.labels import unflipped
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, PARITY, RANDOM

LABELS = frozenset({"sign", "linear", "random", "parity", Trait.SINGLE_INDEX})
STARTS = frozenset({"exact", "random"})
MOST_WEIGHTS = 10**8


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
    CLASSES = 12


def generator(point: Point, stream: Stream) -> np.random.Generator:
    """A random stream of the point, from its beginning."""
    noise_seed = point.noise_seed if stream in (Stream.EXAMPLES, Stream.HEAT) else 0
    return np.random.default_rng(np.random.SeedSequence(point.seed, spawn_key=(point.N, int(stream), noise_seed)))


def set_size(point: Point) -> int:
    """p, at finite α."""
    return round(point.alpha * point.N)


def variances(point: Point) -> np.ndarray:
    """s for each of the N weights. The copies of a mode lie side by side."""
    s = rows_of(point.data).variances if point.data else spectrum_of(point).variances
    return np.repeat(s, point.N // len(s))


def teacher(point: Point) -> np.ndarray:
    """B, of length 1. Within each mode it has exactly that mode's power, and a uniform direction."""
    if point.data:
        return rows_of(point.data).teacher
    B = generator(point, Stream.TEACHER).standard_normal(point.N)
    if not point.has_spectrum:
        return B / np.linalg.norm(B)
    powers = spectrum_of(point).powers
    B = B.reshape(len(powers), -1)
    return (B * (np.sqrt(powers) / np.linalg.norm(B, axis=1))[:, None]).ravel()


def _isotropic(point: Point) -> np.ndarray:
    """Normal numbers in J, whitened."""
    drawn = generator(point, Stream.START).standard_normal(point.N)
    return drawn * np.sqrt(variances(point)) if point.has_spectrum else drawn


def start_overlaps(point: Point) -> tuple[float, float]:
    """(R, P) at t = 0. A random direction is that of N normal numbers: one along B, and a length χ(N − 1) across."""
    if point.start == "exact":
        return point.start_overlaps
    if point.has_spectrum:
        J, B = _isotropic(point), teacher(point)
        along, across = J @ B, float(np.linalg.norm(J - (J @ B) * B))
    else:
        random = generator(point, Stream.START_ANGLE)
        along, across = random.standard_normal(), math.sqrt(random.chisquare(point.N - 1))
    scale = point.init_norm / math.hypot(along, across)
    return scale * along, scale * across


def start(point: Point, B: np.ndarray) -> np.ndarray:
    """J(0), with exactly those overlaps."""
    across = _isotropic(point)
    across -= (across @ B) * B
    R, P = start_overlaps(point)
    return R * B + P * across / np.linalg.norm(across)


def packed_inputs(point: Point) -> np.ndarray:
    """Binary inputs as (p, ⌈N/64⌉) words: bit i % 64 of word i // 64 is set where ξ_i = +1. Spare bits are random."""
    return generator(point, Stream.INPUTS).bit_generator.random_raw((set_size(point), -(-point.N // 64)))


def unpack(words: np.ndarray, N: int) -> np.ndarray:
    """Packed inputs as rows of ±1."""
    return 2.0 * np.unpackbits(words.view(np.uint8), axis=-1, count=N, bitorder="little") - 1.0


def split(point: Point) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the data that are trained on, and all the others."""
    assert point.data
    order = generator(point, Stream.INPUTS).permutation(point.data.shape[0])
    return order[: set_size(point)], order[set_size(point) :]


def classes(point: Point, size: int, fresh: np.random.Generator | None = None) -> np.ndarray:
    """C = ±1, the cluster of each example. Its input is white noise plus C · separation · B."""
    return 2.0 * ((fresh or generator(point, Stream.CLASSES)).random(size) < point.class_fraction) - 1.0


def inputs(point: Point) -> np.ndarray:
    """The training inputs, (p, N)."""
    if point.data:
        return rows_of(point.data).inputs[split(point)[0]]
    if point.inputs == "binary":
        X = unpack(packed_inputs(point), point.N)
    else:
        X = generator(point, Stream.INPUTS).standard_normal((set_size(point), point.N))
    if point.labels == CLUSTERS:
        X += np.outer(classes(point, len(X)), point.separation * teacher(point))
    return X


def inputs_key(point: Point) -> Hashable:
    """Points of one seed that agree in this have the same inputs, variances and teacher."""
    clusters = (point.separation, point.class_fraction) if point.labels == CLUSTERS else None
    return point.N, point.alpha, point.inputs, *point.input_settings.values(), clusters


def parities(inputs: np.ndarray) -> np.ndarray:
    """The product of the signs of each input (..., N)."""
    return 1.0 - 2.0 * (np.count_nonzero(inputs < 0, axis=-1) % 2)


def labels(
    point: Point, z: np.ndarray, given: np.ndarray | None = None, fresh: np.random.Generator | None = None
) -> np.ndarray:
    """The training labels, from z = B·ξ or from what is `given`: each input's parity, or a fresh one's cluster.

    They are those of the point's set, unless the examples are fresh and all their noise comes from one generator.
    """
    size, random = len(z), (lambda stream: fresh) if fresh else functools.partial(generator, point)
    if point.data:
        S = rows_of(point.data).labels[split(point)[0]]
    elif point.labels == CLUSTERS and not fresh:
        S = classes(point, size)
    elif point.labels in (PARITY, CLUSTERS):
        assert given is not None
        S = given.astype(float)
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
    if point.data:
        S = random.choice(rows_of(point.data).labels, size)
        return np.sort(np.where(random.random(size) < point.label_noise, -S, S))
    given = classes(point, size, random) if point.labels == CLUSTERS else None
    return np.sort(labels(point, random.standard_normal(size), given, random))
