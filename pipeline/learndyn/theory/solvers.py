"""Which solver takes a point."""

import functools
import math

from learndyn.engine.base import Engine
from learndyn.engine.coverage import discover, first_covering, for_network
from learndyn.engine.curves import Request
from learndyn.model.components import Component
from learndyn.model.data import too_wide
from learndyn.model.point import Point
from learndyn.model.rules import Rule
from learndyn.model.students import PERCEPTRON


@functools.cache
def solvers(name: str | None = None) -> tuple[Engine, ...]:
    """All solvers, cheapest first; or those that a value of `solver` allows."""
    if name is None:
        return discover("learndyn.theory")
    return tuple(engine for engine in solvers() if engine.name == name or (name == "auto" and engine.exact))


@functools.cache
def _for_network(network: Component, name: str | None) -> list[Engine]:
    return for_network(solvers(name), network)


def accepted_by_any_solver() -> dict[str, frozenset[str]]:
    """The `accepts` of an engine that passes its perceptrons on to the solvers."""
    accepted: dict[str, frozenset[str]] = {}
    for name, values in (item for solver in _for_network(PERCEPTRON, None) for item in solver.accepts.items()):
        accepted[name] = accepted.get(name, frozenset()) | values
    return accepted | {"network": frozenset({PERCEPTRON.name})}


def choose_solver(point: Point, request: Request) -> Engine | str:
    """The solver that the point names, or for `auto` the cheapest exact one. A text says why there is none."""
    if point.data and (reason := too_wide(point.data)):
        return reason
    if engines := _for_network(point.network, point.solver):
        return first_covering(engines, point, request)
    if others := [engine.name for engine in _for_network(point.network, None)]:
        return f"{point.solver} does not cover network: {point.network}; use solver: auto, or {', '.join(others)}"
    return f"there is no theory for network: {point.network}"


def solvers_of(rule: Rule) -> dict[str, list[Engine]]:
    """The solvers that cover a rule, with all else at its default, in each of the four scenarios."""
    found = {}
    for mode in ("online", "batch"):
        for size, alpha in (("alpha = inf", math.inf), ("finite alpha", 2.0)):
            reduction = "mean" if mode == "batch" and alpha < math.inf else None
            point = Point(mode, rule, tuple(rule.keywords.values()), alpha=alpha, reduction=reduction)
            found[f"{mode}, {size}"] = [e for e in solvers() if first_covering([e], point, Request((1.0,))) is e]
    return found
