"""The values of `labels`. `labels.py` turns them into the labels of examples."""

import inspect
import math
from collections.abc import Callable

from learndyn.exceptions import RuleError
from learndyn.functions.definition import Decorated, Signature, UserFunction
from learndyn.model.components import Component, Trait

LABEL = Signature(
    "teacher",
    inputs=("y", "noise"),
    positional=1,
    supplied=("noise",),
    demand="its first argument must be the teacher's field: write (y, ...).",
    probes=tuple((math.sinh(-2.01 + i * 0.179), noise) for i in range(24) for noise in (-0.83, 1.21)),
)


class TeacherFunction(Decorated):
    """What `@teacher` returns."""

    signature = LABEL

    def __init__(self, function: Callable[..., float]) -> None:
        super().__init__(function)
        noise = inspect.signature(self.py_func).parameters.get("noise")
        if noise and noise.default is not noise.empty:
            with self.located():
                raise RuleError(
                    "'noise' is a standard normal number that learndyn supplies, so its default would be ignored. "
                    "For a width, write (y, noise, width=0.1) and use width * noise."
                )


def teacher(function: Callable[..., float], /) -> TeacherFunction:
    """Make a value of `labels` from a function of the teacher's field y.

    Parameters
    ----------
    function
        Takes y and returns the label. It may also ask by name for `noise`, a standard normal number that is fixed
        for each example. Each further keyword, with a number as its default, becomes a parameter of the grid.

    Examples
    --------
    >>> @teacher
    ... def phase_retrieval(y: float, noise: float, blur: float = 0.0) -> float:
    ...     return (y + blur * noise) ** 2
    >>> phase_retrieval(3.0, noise=1.0)
    9.0
    """
    return TeacherFunction(function)


def as_teacher(function: UserFunction) -> Component:
    return Component.of(function, Trait.HAS_TEACHER, Trait.SINGLE_INDEX)


SIGN = Component("sign", frozenset({Trait.HAS_TEACHER}))
LINEAR = Component("linear", frozenset({Trait.HAS_TEACHER}))
RANDOM = Component("random")
PARITY = Component("parity")

# A further one, written as a function and passed through `as_teacher`, needs no other file.
TEACHERS = {one.name: one for one in (SIGN, LINEAR, RANDOM, PARITY)}
