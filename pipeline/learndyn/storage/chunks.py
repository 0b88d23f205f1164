"""Cut an array into chunks of bounded size, each a contiguous run of it."""

import itertools
import math
from collections.abc import Iterator

from learndyn.engine.curves import DIMENSIONS

CHUNK_VALUES = 2**20  # 8 MB: one curve is read at once, and a large store is still few files


def chunk_shape(dims: tuple[object, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """Whole along the last dimensions, and always along those within a point."""
    return tuple(
        size if dim in DIMENSIONS else max(1, min(size, CHUNK_VALUES // math.prod(shape[i + 1 :])))
        for i, (dim, size) in enumerate(zip(dims, shape, strict=True))
    )


def chunks(dims: tuple[object, ...], shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """The index of each chunk."""
    steps = zip(shape, chunk_shape(dims, shape), strict=True)
    return itertools.product(*([slice(i, i + step) for i in range(0, size, step)] for size, step in steps))
