"""Random numbers as pure functions of (key, counter), for use inside kernels.

Step k's numbers depend on k alone. So a checkpoint needs no generator state, a number that is not needed is not
drawn, and points that differ in η, λ or T still see the same examples. The words are SplitMix64 (Steele, Lea &
Flood 2014), normals come from the ziggurat method and χ² from the gamma method of Marsaglia & Tsang (2000).
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])


def helper(inline: bool = True, **options: Any) -> Callable[[_Function], _Function]:
    """Make a function callable from kernels. It allocates nothing, so its arrays need no reference counts."""
    return cast(Any, register_jitable(_nrt=False, forceinline=inline, error_model="numpy", **options))


_GOLDEN, _MIX_1, _MIX_2 = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_TAIL = 3.6541528853610088  # where the lowest of 256 layers of equal area meets the tail


def _ziggurat() -> np.ndarray:
    """The half-widths of the layers under exp(−x²/2), from the bottom up, and 0."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    for _ in range(254):
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _ziggurat()
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)
_UNITS = _WIDTHS * 2.0**-52


@helper()
def word(key: np.uint64, counter: int) -> np.uint64:
    """64 random bits. A word can serve as the key of a further stream."""
    z = key + np.uint64(counter) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * _MIX_1
    z = (z ^ (z >> np.uint64(27))) * _MIX_2
    return z ^ (z >> np.uint64(31))


@helper()
def uniform(bits: np.uint64) -> float:
    """Uniform on [0, 1), from the upper 53 bits."""
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@helper()
def sign(bits: np.uint64) -> float:
    """±1, from the lowest bit."""
    return 2.0 * float(np.int64(bits) & 1) - 1.0


@helper(inline=False)
def _normal_beyond_the_core(key: np.uint64) -> float:
    bits, counter = key, 0
    while True:
        layer = np.int64(bits) & 255
        x = (np.int64(bits) >> 11) * _UNITS[layer]
        if abs(x) < _WIDTHS[layer + 1]:
            return x
        while layer == 0:
            counter += 2
            excess = -math.log(1.0 - uniform(word(key, counter - 1))) / _TAIL
            if -2 * math.log(1.0 - uniform(word(key, counter))) > excess * excess:
                return math.copysign(_TAIL + excess, x)
        counter += 2
        height = _HEIGHTS[layer] + uniform(word(key, counter - 1)) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-x * x / 2):
            return x
        bits = word(key, counter)


@helper()
def normal(bits: np.uint64) -> float:
    """A standard normal number."""
    layer = np.int64(bits) & 255
    x = (np.int64(bits) >> 11) * _UNITS[layer]
    return x if abs(x) < _WIDTHS[layer + 1] else _normal_beyond_the_core(bits)


@helper()
def chi_square(key: np.uint64, freedom: int) -> float:
    """A χ² number with `freedom` ≥ 1 degrees of freedom."""
    d = freedom / 2 - 1 / 3
    counter = 0
    while True:
        counter += 2
        x = normal(word(key, counter - 1))
        if freedom == 1:
            return x * x
        v = 1 + x / math.sqrt(9 * d)
        v = v * v * v
        u = 1.0 - uniform(word(key, counter))
        if v > 0 and (u < 1 - 0.0331 * (x * x) * (x * x) or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            return 2 * d * v
