"""Cut an array into blocks of bounded size, each a contiguous run of it."""

import itertools
import math
from collections.abc import Iterator

from learndyn.engine.curves import DIMENSIONS

BLOCK_VALUES = 2**20  # 8 MB: one curve is read at once, and a large store is still few files


def block_shape(dims: tuple[object, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """Whole along the last dimensions, and always along those within a point."""
    return tuple(
        size if dim in DIMENSIONS else max(1, min(size, BLOCK_VALUES // math.prod(shape[i + 1 :])))
        for i, (dim, size) in enumerate(zip(dims, shape, strict=True))
    )


def blocks(dims: tuple[object, ...], shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """The index of each block."""
    steps = zip(shape, block_shape(dims, shape), strict=True)
    return itertools.product(*([slice(i, i + step) for i in range(0, size, step)] for size, step in steps))
