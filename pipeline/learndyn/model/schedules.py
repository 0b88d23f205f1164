"""The values of `schedule`. `rates.py` has the formulas of the built-in ones."""

from collections.abc import Callable

from learndyn.functions.definition import Decorated, Signature, UserFunction
from learndyn.model.components import Component, Trait

RATE = Signature(
    "schedule",
    inputs=("time", "norm"),
    positional=1,
    supplied=("norm",),
    demand="its first argument must be the time: write (time, ...).",
    probes=tuple((0.0113 * 1.61**i, norm) for i in range(24) for norm in (0.43, 1.77)),
)


class ScheduleFunction(Decorated):
    """What `@schedule` returns."""

    signature = RATE


def schedule(function: Callable[..., float], /) -> ScheduleFunction:
    """Make a value of `schedule` from a function of time. `eta` multiplies it.

    Parameters
    ----------
    function
        Takes the time and returns a factor on the learning rate. It may also ask by name for `norm` (|J|). Each
        further keyword, with a number as its default, becomes a parameter of the grid.

    Examples
    --------
    >>> @schedule
    ... def warm_up(time: float, ramp: float = 2.0) -> float:
    ...     return min(time / ramp, 1.0)
    >>> warm_up(0.5)
    0.25
    """
    return ScheduleFunction(function)


def as_schedule(function: UserFunction) -> Component:
    return Component.of(function, Trait.EXPLICIT)


CONSTANT = Component("constant")
INVERSE_TIME = Component("inverse_time")
NORMALIZING = Component("normalizing", frozenset({Trait.FROM_THEORY}))
OPTIMAL = Component("optimal", frozenset({Trait.FROM_THEORY}))

SCHEDULES = {one.name: one for one in (CONSTANT, INVERSE_TIME, NORMALIZING, OPTIMAL)}
