"""The engines of each group, as the sweep sees them."""

import functools
import operator

from learndyn.analysis.phase.reasons import NO_LOSS
from learndyn.analysis.theory_search import search_engine
from learndyn.config.searches import Search
from learndyn.engine.base import Engine
from learndyn.engine.coverage import discover, first_covering
from learndyn.engine.curves import Request
from learndyn.engine.groups import GROUPS
from learndyn.exceptions import InputError
from learndyn.model.parameters import PARAMETERS
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable, needs_schedule_table
from learndyn.theory.solvers import choose_solver, solvers

LARGEST = 1e100  # the equations hold squares and products of parameters, and floats end at 1e308

_UNBOUNDED = [
    n for n, p in PARAMETERS.items() if n in Point._fields and p.high > LARGEST and p.kind is float and not p.infinite
]
_unbounded_values = operator.attrgetter(*_UNBOUNDED)
_NOT_IN_TABLE = {
    name: default
    for name, default in Point._field_defaults.items()
    if name in ("step", "momentum", "averaging_time", "input_noise")
    or (name in PARAMETERS and PARAMETERS[name].side == "simulation")
}


@functools.cache
def engines(group: str) -> tuple[Engine, ...]:
    """A group's engines, in the order in which they are tried."""
    return solvers() if group == "theory" else discover(GROUPS[group].package)


def choose(group: str | Search, point: Point, request: Request) -> Engine | str:
    """The engine for a point, or why there is none."""
    if not all(-LARGEST <= value <= LARGEST for value in _unbounded_values(point)):
        name = max(_UNBOUNDED, key=lambda name: abs(getattr(point, name)))
        return f"{name} is too large to compute with. Its size must be at most {LARGEST:g}"
    if isinstance(group, Search):
        return search_engine(group, point)
    if request.error == "loss" and not point.rule.has_loss:  # once, and not from each engine
        return NO_LOSS
    if group == "theory":
        return choose_solver(point, request)
    engine = first_covering(engines(group), point, request)
    return (not isinstance(engine, str) and engine.kind == "simulation" and _lack_of_table(point)) or engine


def _lack_of_table(point: Point) -> str | None:
    """Why a simulation with momentum or structured inputs cannot be given the schedule table that it needs."""
    if not ((point.has_momentum or point.is_structured) and needs_schedule_table(point)):
        return None
    solved = point._replace(**_NOT_IN_TABLE, momentum_time=point.memory_time)
    if isinstance(found := first_covering(solvers("ode"), solved, Request((1.0,))), str):
        return f"this rule or schedule follows the theory, which does not cover this model ({found})"
    return None


def schedule_table_revision() -> int:
    """A simulation that follows a schedule table changes when the solver behind it does."""
    return solvers("ode")[0].revision


@functools.lru_cache(maxsize=64)
def _schedule_table(point: Point, first: float, last: float) -> ScheduleTable:
    from learndyn.theory.ode import schedule_table

    ode = solvers("ode")[0]  # it was not chosen for this point, so nothing has yet asked whether it knows the model
    if not all(getattr(point, name).is_among(ode.accepts[name]) for name in ("labels", "schedule")):
        raise InputError("this rule, schedule or constraint follows the theory, which does not cover this model")
    return schedule_table(point, first, last)


def shared_schedule_table(point: Point, first: float, last: float) -> ScheduleTable:
    """The theory's schedule table, computed once for all seeds."""
    return _schedule_table(point._replace(seed=0, noise_seed=0), first, last)
