"""The function g of a hidden unit and its slope, in kernels and on arrays."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from learndyn.functions.compiled import Compiled, call_at
from learndyn.functions.jit import kernel
from learndyn.model.activations import ACTIVATIONS
from learndyn.model.components import Component

SLOPE_STEP = 6e-6  # of a central difference: the cube root of the rounding error, which gives slopes to 1e-10
_ERF, _RELU, _TANH, _SQUARE, _IDENTITY = range(len(ACTIVATIONS))


@kernel(inline="always")
def value_at(address: int, state: np.ndarray, x: float) -> float:
    """g(x), from the two parts of an `Activation`."""
    if address == _ERF:
        return math.erf(x * math.sqrt(0.5))
    if address == _RELU:
        return max(x, 0.0)
    if address == _TANH:
        return math.tanh(x)
    if address == _SQUARE:
        return x * x
    return x if address == _IDENTITY else call_at(address, state, x, 0.0)


@kernel(inline="always")
def slope_at(address: int, state: np.ndarray, x: float, value: float) -> float:
    """g′(x), given g(x). At a kink it is the mean of the two slopes."""
    if address == _ERF:
        return math.sqrt(2 / math.pi) * math.exp(-0.5 * x * x)
    if address == _RELU:
        return 1.0 if x > 0 else 0.0 if x < 0 else 0.5
    if address == _TANH:
        return 1.0 - value * value
    if address == _SQUARE:
        return 2.0 * x
    if address == _IDENTITY:
        return 1.0
    h = SLOPE_STEP * max(1.0, abs(x))
    return (call_at(address, state, x + h, 0.0) - call_at(address, state, x - h, 0.0)) / (2 * h)


@kernel
def _apply(address: int, state: np.ndarray, x: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> None:
    for i in range(len(x)):
        values[i] = value_at(address, state, x[i])
    for i in range(len(slopes)):
        slopes[i] = slope_at(address, state, x[i], values[i])


class Activation(NamedTuple):
    """An activation, ready for kernels. A built-in one has its position in ACTIVATIONS as its address."""

    address: int
    state: np.ndarray
    compiled: Compiled | None

    @classmethod
    def of(cls, component: Component) -> "Activation":
        if component.function is None:
            return cls(list(ACTIVATIONS).index(component.name), np.zeros(1), None)
        compiled = Compiled(component.function, component.arguments)
        return cls(compiled.address, compiled.state, compiled)

    def __call__(self, x: ArrayLike) -> np.ndarray:
        return self._evaluate(x, with_slopes=False)[0]

    def with_slope(self, x: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """g(x) and g′(x)."""
        return self._evaluate(x, with_slopes=True)

    def _evaluate(self, x: ArrayLike, with_slopes: bool) -> tuple[np.ndarray, np.ndarray]:
        x = np.asarray(x, float)
        values, slopes = np.empty(x.shape), np.empty(x.shape if with_slopes else 0)
        _apply(self.address, self.state, x.flatten(), values.reshape(-1), slopes.reshape(-1))
        self.check()
        return values, slopes

    def check(self) -> None:
        """Raise RuleError if a user's function has returned NaN, or raised."""
        if self.compiled:
            self.compiled.check()
