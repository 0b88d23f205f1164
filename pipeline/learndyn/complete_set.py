"""Learning from a complete training set (α = inf) at N = inf: explicit solutions, asymptotes and phase portraits.

Equations and tables are those of Mace & Coolen (1998). E is the generalization error and J the length of the
weights. For E(t) itself, with any rule, use `learndyn.solve`.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from learndyn.exceptions import InputError, suggest
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.components import Component
from learndyn.model.parameters import COMPONENTS, PARAMETERS
from learndyn.model.point import Point
from learndyn.model.rules import RuleFunction
from learndyn.model.schedules import ScheduleFunction, as_schedule
from learndyn.model.teachers import TeacherFunction, as_teacher
from learndyn.theory.ode.portrait import Velocity, plane_velocity, zero_curves

__all__ = ["Nullclines", "asymptote", "flow_field", "lower_bound", "nullclines", "time_to_reach"]

_FLOW_PARAMETERS = (
    *("eta", "weight_decay", "temperature", "schedule", "schedule_offset"),
    *("labels", "label_noise", "teacher_noise"),
)


def _check(name: str, value: Any) -> Any:
    parameter = PARAMETERS[name]
    if parameter.choices:
        if value not in parameter.choices:
            raise InputError(f"{name}: {value!r} is unknown. {suggest(value, parameter.choices)}")
        return COMPONENTS[name][value] if name in COMPONENTS else value
    if not isinstance(value, int | float | np.integer | np.floating) or not math.isfinite(value):
        raise InputError(f"{name} must be one finite number, not {value!r}.")
    if not parameter.low <= value <= parameter.high or (parameter.above and value == parameter.low):
        raise InputError(f"{name} must lie between {parameter.low:g} and {parameter.high:g}, not at {value!r}.")
    return float(value)


def _own(parameters: dict[str, Any]) -> dict[str, Component]:
    """The teacher and the schedule among the parameters, if they are functions."""
    kinds = ("labels", TeacherFunction, as_teacher), ("schedule", ScheduleFunction, as_schedule)
    return {
        name: make(parameters[name].freeze()) for name, kind, make in kinds if isinstance(parameters.get(name), kind)
    }


def _point(rule: str | RuleFunction, mode: str, **parameters: Any) -> Point:
    if isinstance(rule, str) and rule not in BUILTIN_RULES:
        raise InputError(f"There is no built-in rule {rule!r}. {suggest(rule, BUILTIN_RULES)}")
    if not isinstance(rule, str | RuleFunction):
        raise InputError(f"rule must be a built-in rule's name or a function with @rule above it, not {rule!r}.")
    frozen = BUILTIN_RULES[rule] if isinstance(rule, str) else rule.freeze()
    own = _own(parameters)
    taken = {*own, *frozen.keywords, *(name for component in own.values() for name in component.keywords)}

    def arguments(keywords: dict[str, float]) -> tuple[float, ...]:
        return tuple(float(parameters.get(name, default)) for name, default in keywords.items())

    values = {name: _check(name, value) for name, value in parameters.items() if name not in taken}
    values |= {name: dataclasses.replace(one, arguments=arguments(one.keywords)) for name, one in own.items()}
    return Point(_check("mode", mode), frozen, arguments(frozen.keywords), **values)


def _case(point: Point) -> tuple[str, str, str]:
    """(mode, schedule, the name of the rule if it is a built-in one)."""
    if not (point.eta > 0 and point.init_norm > 0):
        raise InputError("The closed forms need eta and init_norm above 0.")
    if point.schedule.function:
        raise InputError("The closed forms are for built-in schedules. Use learndyn.solve for one of your own.")
    return point.mode, point.schedule.name, point.rule.name if point.rule in BUILTIN_RULES.values() else ""


def _x_minus_sin(x: np.ndarray) -> np.ndarray:
    """x − sin x, by its series where the difference would cancel."""
    series = sum((-1) ** k * x ** (2 * k + 3) / math.factorial(2 * k + 3) for k in range(7))
    return np.where(x < 0.5, series, x - np.sin(x))


def _clock(point: Point) -> Callable[[np.ndarray], np.ndarray]:
    """The function of a = πE whose increase is the time taken."""
    sin, cos, tan, pi = np.sin, np.cos, np.tan, np.pi
    eta, J0, a0 = point.eta, point.init_norm, np.pi * point.init_error
    speed = eta * (2 - eta)  # dE/dt is quadratic in the rate, with its peak at the optimal one
    match _case(point):
        case "online", "normalizing", "perceptron" if eta == 1:
            return lambda a: (a + sin(a)) / (2 * sin(a / 2) ** 2)  # eq. 34
        case "online", "optimal", "hebb" | "perceptron" | "adatron" if eta >= 2 or point.init_error > 0.5:
            raise InputError("The optimal schedule lowers the error only for eta < 2 and init_error ≤ 0.5.")
        case "online", "optimal", "hebb":
            return lambda a: pi / 2 / sin(a) ** 2 / speed  # eq. 50
        case "online", "optimal", "perceptron":
            return lambda a: 2 * (a + sin(a) * cos(a)) / sin(a) ** 2 / speed  # eq. 51
        case "online", "optimal", "adatron":
            return lambda a: pi / 8 * _x_minus_sin(4 * a) / sin(a) ** 4 / speed  # eq. 52
        case "batch", "constant", "hebb":
            return lambda a: math.sqrt(pi / 2) * J0 * sin(a0) / (eta * tan(a))  # eq. 90
        case "batch", "constant", "perceptron":
            scale = math.sqrt(pi / 2) * J0 * (1 + cos(a0)) / eta
            return lambda a: -scale * (np.log(tan(a / 2)) + 1 / (1 + cos(a)))  # eq. 92
        case "batch", "constant", "adatron":
            return lambda a: pi / (eta * tan(a))  # eq. 93
    raise InputError(
        "No explicit t(E) is known for this case. There is one for hebb, perceptron and adatron in batch mode with a "
        "constant rate, or on-line with schedule='optimal'; and for perceptron with schedule='normalizing' and "
        "eta=1. Use learndyn.solve for any other."
    )


def time_to_reach(
    error: ArrayLike,
    rule: str | RuleFunction,
    mode: str = "online",
    *,
    schedule: str = "constant",
    eta: float = 1.0,
    init_norm: float = 1.0,
    init_error: float = 0.5,
) -> np.ndarray:
    """The explicit solution t(E): eqs. 34 and 50-52 on-line, and 90, 92 and 93 in batch.

    Parameters
    ----------
    error
        Errors from 0 to `init_error`.
    rule, mode, schedule
        ``"hebb"``, ``"perceptron"`` or ``"adatron"``: in batch with a constant rate, or on-line with the ``"optimal"``
        schedule. Also the perceptron with the ``"normalizing"`` one. Anything else raises InputError.
    eta, init_norm, init_error
        As in a sweep, with 0 < `init_error` < 1.

    Examples
    --------
    >>> time_to_reach([0.25, 0.1], "adatron", "batch").round(4)
    array([3.1416, 9.6688])
    """
    point = _point(rule, mode, schedule=schedule, eta=eta, init_norm=init_norm, init_error=init_error)
    clock, E = _clock(point), np.asarray(error, float)
    if not 0 < init_error < 1 or not np.all((E >= 0) & (init_error >= E)):
        raise InputError("The error falls from init_error towards 0: give 0 ≤ error ≤ init_error, 0 < init_error < 1.")
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(E == 0, np.inf, clock(np.pi * E) - clock(np.asarray(np.pi * init_error)))


def _optimal_amplitude() -> float:
    """The limit of t·E for the optimal rule, from eq. 58. The trapezoidal rule is exact to rounding here."""
    x, step = np.linspace(-12, 12, 241, retstep=True)
    return float(2 * math.sqrt(2 * math.pi) / (step * np.exp(-(x**2) - log_ndtr(x)).sum()))


def _times(time: ArrayLike) -> np.ndarray:
    t = np.asarray(time, float)
    if not np.all(t > 0):
        raise InputError("An asymptote needs times above 0.")
    return t


def asymptote(
    time: ArrayLike,
    rule: str | RuleFunction,
    mode: str = "online",
    *,
    schedule: str = "constant",
    eta: float = 1.0,
    init_norm: float = 1.0,
    init_error: float = 0.5,
) -> np.ndarray:
    """The leading behaviour of E at late times: Tables 1 and 2, and eq. 31.

    The batch perceptron's exponential has the rate and the prefactor that follow from eq. 92.

    Parameters
    ----------
    time
        Times above 0.
    rule, mode, schedule
        ``"hebb"``, ``"perceptron"``, ``"adatron"`` or ``"optimal"``, in a case that the tables list.
        Anything else raises InputError.
    eta, init_norm, init_error
        As in a sweep, with 0 < `init_error` < 1.

    Examples
    --------
    >>> asymptote([100, 1000], "adatron")
    array([0.015 , 0.0015])
    >>> round(float(asymptote(1, "optimal")), 4)
    0.8834
    """
    point = _point(rule, mode, schedule=schedule, eta=eta, init_norm=init_norm, init_error=init_error)
    t, pi, a0 = _times(time), math.pi, math.pi * init_error
    if not 0 < init_error < 1:
        raise InputError("The asymptotes need 0 < init_error < 1.")
    tuned = t * eta * (2 - eta) if eta < 2 and init_error <= 0.5 else None
    match _case(point):
        case "online", "constant", "hebb":
            return 1 / np.sqrt(2 * pi * t)
        case "online", "constant", "perceptron":
            return np.cbrt(2 / (3 * t)) / pi
        case "online", "constant", "adatron" if eta < 3:
            return 3 / (eta * (3 - eta) * t)
        case "online", "constant", "optimal" if tuned is not None:
            return _optimal_amplitude() / tuned
        case "online", "inverse_time", "perceptron" if eta > 0.5:
            return 4 * eta**2 / (pi * (2 * eta - 1) * t)
        case "online", "normalizing", "perceptron" if eta == 1:
            return 4 / (pi * t)
        case "online", "normalizing", "adatron" if eta == 1:
            return 3 / (2 * t)
        case "online", "optimal", "hebb" if tuned is not None:
            return 1 / np.sqrt(2 * pi * tuned)
        case "online", "optimal", "perceptron" if tuned is not None:
            return 4 / (pi * tuned)
        case "online", "optimal", "adatron" if tuned is not None:
            return 4 / (3 * tuned)
        case "batch", "constant", "hebb":
            return init_norm * math.sin(a0) / (eta * math.sqrt(2 * pi) * t)
        case "batch", "constant", "perceptron":
            rate = math.sqrt(2 / pi) * eta / (init_norm * (1 + math.cos(a0)))
            return 2 / pi * math.tan(a0 / 2) * np.exp(math.tan(a0 / 2) ** 2 / 2 - rate * t)
        case "batch", "constant", "adatron":
            return 1 / (eta * t)
    raise InputError(
        "No asymptote is known for this case. There is one for hebb, perceptron and adatron with a constant rate "
        "(on-line adatron: eta < 3), and on-line with schedule='optimal' (eta < 2, init_error ≤ 0.5), as for the "
        "optimal rule; for perceptron and adatron with 'normalizing' (eta = 1); and for perceptron with "
        "'inverse_time' (eta > 0.5). Use learndyn.solve for any other."
    )


def lower_bound(time: ArrayLike) -> np.ndarray:
    """0.44/t: the late error that no learning from tN examples can beat, to the two digits of eq. 53.

    Examples
    --------
    >>> lower_bound([10, 100])
    array([0.044 , 0.0044])
    """
    return 0.44 / _times(time)


def _velocity(rule: str | RuleFunction, mode: str, time: float, parameters: dict[str, Any]) -> Velocity:
    known = [*_FLOW_PARAMETERS, *_point(rule, mode).rule.keywords]
    known += [name for component in _own(parameters).values() for name in component.keywords]
    for name in parameters.keys() - known:
        raise InputError(f"'{name}' is not a parameter of this flow in the (E, J) plane. {suggest(name, known)}")
    return plane_velocity(_point(rule, mode, init_error=0.25, **parameters), time)


def flow_field(
    error: ArrayLike,
    norm: ArrayLike,
    rule: str | RuleFunction,
    mode: str = "online",
    *,
    time: float = 0.0,
    **parameters: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """(dE/dt, dJ/dt) of any rule: eqs. 41 and 42, without their η² terms in batch.

    Parameters
    ----------
    error, norm
        E and J, broadcast against each other. The result is NaN outside 0 < E < 1 and J > 0, and where a schedule
        has no positive rate.
    rule, mode
        A built-in rule's name or a `@rule` function; ``"online"`` or ``"batch"``.
    time
        For a rule or schedule that depends on it.
    **parameters
        `eta`, `weight_decay`, `temperature`, `labels`, `label_noise`, `teacher_noise`, `schedule`, `schedule_offset`
        and the keywords of your own functions. `labels` may be a `@teacher` whose error is its angle to the student
        over π, and `schedule` may be a `@schedule`.

    Examples
    --------
    >>> dE, dJ = flow_field(0.5, [1, 2], "hebb")
    >>> dE.round(4), dJ.round(4)
    (array([-0.254, -0.127]), array([0.5 , 0.25]))
    """
    velocity = np.vectorize(_velocity(rule, mode, time, parameters), otypes=[float, float])
    with np.errstate(divide="ignore"):  # the label's layer is infinitely wide at E = 1/2
        return velocity(np.asarray(error, float), np.asarray(norm, float))


class Nullclines(NamedTuple):
    """The curves on which dE/dt = 0 (`error`) and dJ/dt = 0 (`norm`). Each curve is an array of rows (E, J)."""

    error: list[np.ndarray]
    norm: list[np.ndarray]


def nullclines(
    error: ArrayLike,
    norm: ArrayLike,
    rule: str | RuleFunction,
    mode: str = "online",
    *,
    time: float = 0.0,
    **parameters: Any,
) -> Nullclines:
    """The nullclines of any rule, at the places where they cross the lines of a grid in the (E, J) plane.

    A rate that vanishes everywhere has no curves.

    Parameters
    ----------
    error, norm
        The grid's values of E and of J, ascending.
    rule, mode, time, **parameters
        As for `flow_field`.

    Examples
    --------
    >>> curves = nullclines(np.linspace(0.1, 0.4, 4), [0.1, 10], "hebb")
    >>> np.unique(curves.error[0], axis=0).round(3)
    array([[0.1  , 6.241],
           [0.2  , 1.467],
           [0.3  , 0.563],
           [0.4  , 0.214]])
    >>> curves.norm
    []
    """
    E, J = np.asarray(error, float), np.asarray(norm, float)
    if not all(axis.ndim == 1 and axis.size > 1 and np.all(np.diff(axis) > 0) for axis in (E, J)):
        raise InputError("error and norm must each be two or more ascending values, as from numpy.linspace.")
    return Nullclines(*zero_curves(_velocity(rule, mode, time, parameters), E, J))
