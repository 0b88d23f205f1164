"""Which solver takes a point."""

import functools

from learndyn.model.coverage import discover, first_covering
from learndyn.model.curves import Request
from learndyn.model.engine import Engine
from learndyn.model.point import Point


@functools.cache
def solvers(name: str | None = None) -> tuple[Engine, ...]:
    """All solvers, cheapest first; or those that a value of `solver` allows."""
    if name is None:
        return discover("learndyn.theory")
    return tuple(engine for engine in solvers() if engine.name == name or (name == "auto" and engine.exact))


def choose_solver(point: Point, request: Request) -> Engine | str:
    """The solver that the point names, or for `auto` the cheapest exact one. A text says why there is none."""
    if point.network != "perceptron":
        return f"there is no theory for network: {point.network}"
    return first_covering(solvers(point.solver), point, request)
