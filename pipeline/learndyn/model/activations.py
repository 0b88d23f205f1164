"""The values of `activation` and `teacher_activation`. `units.py` evaluates them."""

import math
from collections.abc import Callable

from learndyn.functions.definition import Decorated, Signature, UserFunction
from learndyn.model.components import Component, Trait

UNIT = Signature(
    "activation",
    inputs=("x", ""),
    positional=1,
    supplied=(),
    demand="its first argument must be the unit's field: write (x, ...).",
    probes=tuple((math.sinh(-2.31 + i * 0.101), 0.0) for i in range(48)),
)


class ActivationFunction(Decorated):
    """What `@activation` returns."""

    signature = UNIT


def activation(function: Callable[..., float], /) -> ActivationFunction:
    """Make a value of `activation` from a function of a hidden unit's field. Its slope is found numerically.

    Parameters
    ----------
    function
        Takes the field x and returns g(x), which may have kinks but no jumps. Each further keyword, with a number
        as its default, becomes a parameter of the grid.

    Examples
    --------
    >>> @activation
    ... def leaky(x: float, leak: float = 0.25) -> float:
    ...     return max(x, leak * x)
    >>> leaky(-2.0)
    -0.5
    """
    return ActivationFunction(function)


def as_activation(function: UserFunction) -> Component:
    return Component.of(function, Trait.ACTIVATION)


ERF, RELU, TANH, SQUARE, IDENTITY = map(Component, ("erf", "relu", "tanh", "square", "linear"))
SAME = Component("same")  # as the student's

ACTIVATIONS = {one.name: one for one in (ERF, RELU, TANH, SQUARE, IDENTITY)}
TEACHER_ACTIVATIONS = {SAME.name: SAME} | ACTIVATIONS
