"""The values of `labels`. `labels.py` turns them into the labels of examples."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any, overload

from learndyn.exceptions import RuleError
from learndyn.functions.definition import Decorated, Signature, UserFunction
from learndyn.model.components import Component, Trait
from learndyn.model.students import MOST_UNITS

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

    def __init__(self, function: Callable[..., float], fields: int | None = None) -> None:
        super().__init__(function)
        if fields is not None:
            if not (isinstance(fields, numbers.Integral) and 1 <= fields <= MOST_UNITS):
                with self.located():
                    raise RuleError(f"fields={fields!r} must be a whole number from 1 to {MOST_UNITS}.")
            self.signature = LABEL._replace(fields=int(fields))
        elif isinstance(function, TeacherFunction):
            self.signature = function.signature
        noise = inspect.signature(self.py_func).parameters.get("noise")
        if noise and noise.default is not noise.empty:
            with self.located():
                raise RuleError(
                    "'noise' is a standard normal number that learndyn supplies, so its default would be ignored. "
                    "For a width, write (y, noise, width=0.1) and use width * noise."
                )


@overload
def teacher(function: Callable[..., float], /) -> TeacherFunction: ...
@overload
def teacher(*, fields: int) -> Callable[[Callable[..., float]], TeacherFunction]: ...
def teacher(function: Any = None, /, *, fields: int | None = None) -> Any:
    """Make a value of `labels` from a function of the teacher's field y.

    Parameters
    ----------
    function
        Takes y and returns the label. It may also ask by name for `noise`, a standard normal number that is fixed
        for each example. Each further keyword, with a number as its default, becomes a parameter of the grid.
    fields
        For a committee machine: y is then an array of so many independent fields, which is its `teacher_hidden`.

    Examples
    --------
    >>> @teacher
    ... def phase_retrieval(y: float, noise: float, blur: float = 0.0) -> float:
    ...     return (y + blur * noise) ** 2
    >>> phase_retrieval(3.0, noise=1.0)
    9.0
    """
    return functools.partial(TeacherFunction, fields=fields) if function is None else TeacherFunction(function, fields)


def fields_of(teacher: Component) -> int:
    """The number of fields that a user's teacher takes. 0 for a built-in one, which takes any."""
    return max(teacher.function.signature.fields, 1) if teacher.function else 0


def as_teacher(function: UserFunction) -> Component:
    index = Trait.MULTI_INDEX if function.signature.fields else Trait.SINGLE_INDEX
    return Component.of(function, Trait.HAS_TEACHER, index)


SIGN = Component("sign", frozenset({Trait.HAS_TEACHER}))
LINEAR = Component("linear", frozenset({Trait.HAS_TEACHER}))
RANDOM = Component("random")
PARITY = Component("parity")
CLUSTERS = Component("clusters", frozenset({Trait.HAS_TEACHER, Trait.MIXTURE}))
FROM_DATA = Component("data", CLUSTERS.traits)  # no config names it: a point with `data` has it

# A further one, written as a function and passed through `as_teacher`, needs no other file.
TEACHERS = {one.name: one for one in (SIGN, LINEAR, RANDOM, PARITY, CLUSTERS)}
