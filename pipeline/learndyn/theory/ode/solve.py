"""One point, from its start to its row of results."""

import math
from contextlib import suppress

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import Curves, Request, Status
from learndyn.engine.reasons import UNAVERAGED
from learndyn.exceptions import InputError
from learndyn.model.clock import nearest_step, window_steps
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.theory.ode.discrete_map import Descent
from learndyn.theory.ode.flow import LENGTH, Flow
from learndyn.theory.ode.memory import Memory, correlation, steady_shrinkage
from learndyn.theory.ode.mode_solve import has_modes, solve_modes
from learndyn.theory.ode.refinement import follow
from learndyn.theory.ode.spread import NAMES, spreads, steady_spreads
from learndyn.theory.ode.steady import Limit, Watch, late_time, limit
from learndyn.theory.ode.students import Students
from learndyn.theory.ode.tabulate import schedule_table
from learndyn.theory.ode.trajectory import Trajectory

UNBOUNDED = "from E = 1/2 this rate makes |J| grow with N, so Q and R have no limit; the errors do"
VANISHED = "the weights have shrunk to 0, where rounding or the step decides their direction: errors are left out"
ADRIFT = (
    "from E = 1/2 the first steps miss |J| by an amount of order 1, which constraint: decay never mends, "
    "so Q and R have no value. Use constraint: normalize, or init_error below 0.5"
)
_ERRORS = ("gen_error", "train_error", "test_error")


def solve(point: Point, curves: Curves, row: int) -> None:
    """Fill one row."""
    try:
        with np.errstate(all="ignore"):  # students on the axis or at the origin give inf and NaN by design
            is_stepped = point.mode == "batch" and point.step
            if has_modes(point):
                solve_modes(point, curves, row, _error_table(point, curves.request) if is_stepped else None)
            else:
                (_solve_descent if is_stepped else _solve_flow)(point, curves, row)
    except Unsupported as obstacle:
        curves.flag(row, Status.UNSUPPORTED, str(obstacle))


def _start(point: Point) -> Students:
    return Students(*np.array([[*point.start_overlaps, point.init_bias, 0.0]]).T)


def _solve_flow(point: Point, curves: Curves, row: int) -> None:
    request = curves.request

    def integrate(flow: Flow) -> Trajectory:
        if request.wants_steady_state:
            return Trajectory(flow, late_time(flow, request.horizon), Watch(flow, request.horizon))
        return Trajectory(flow, request.horizon)

    path = follow(point, integrate)
    memory, times = Memory(path), np.array([t for t in request.finite_times if t <= path.end])
    curves.flag(row, path.status, path.reason, slice(len(times), None))
    started = times[times > 0]
    first = len(times) - len(started)
    plain = Students.of(point, path(started))
    seen = memory.averaged(started, point.averaging_time) if point.averaging_time else plain
    if first:
        plain, seen = _start(point).joined(plain), _start(point).joined(seen)

    steady = limit(path, request.horizon) if request.wants_steady_state else Limit(Status.PENDING)
    if request.wants_steady_state:
        curves.flag(row, steady.status, steady.reason, -1)
    if steady.row is not None:
        last = Students.of(point, steady.row[None])
        rate = -memory.damping(path.end) if point.averaging_time else 0.0
        shrinkage = steady_shrinkage(max(rate, 0.0), point.averaging_time)
        plain, seen = plain.joined(last), seen.joined(last._replace(P=last.P * math.sqrt(shrinkage)))
        times = np.r_[times, path.end]
    if not len(times):
        return
    _put(point, curves, row, seen)

    if "two_time" in request.outputs:
        response = memory.response(times)
        if steady.row is not None:  # what a power law leaves at the last time
            response[-1, :-1] *= path.end * memory.damping(path.end) > -1e-3
        _put_two_time(point, curves, row, correlation(plain, response), response)
        if not point.init_norm and np.isinf(path(times[-1:])[0, LENGTH]):  # it never left J = 0, where γ is unknown
            curves["response"][row] = np.nan
    if point.mode == "online" and not point.is_mixture:
        _put_spreads(path, curves, row, times, steady.row is not None)
    if path.flow.unbounded or path.flow.adrift:
        _withhold_length(path.flow, curves, row, slice(first, len(times)))
    _flag_vanished(point, curves, row, seen, times > path.collapse)


def _withhold_length(flow: Flow, curves: Curves, row: int, later: slice) -> None:
    """Keep only what the direction of J decides. Heat or a bias would set a scale, and so feel a finite length."""
    point = flow.point
    status = Status.UNSUPPORTED if flow.adrift and (point.temperature or point.init_bias) else Status.OK
    curves.flag(row, status, ADRIFT if flow.adrift else UNBOUNDED, later)
    curves.put(row, dict.fromkeys(("Q", "R", "loss", "Q_spread", "R_spread"), np.nan), later)
    curves.put(row, {"bias": np.nan if point.bias_rate else point.init_bias}, later)
    if "two_time" in curves.request.outputs:
        C, G = curves["correlation"][row], curves["response"][row]
        C[later] = C[:, later] = G[later, : later.start] = np.nan


def _flag_vanished(point: Point, curves: Curves, row: int, students: Students, collapsed: np.ndarray) -> None:
    when = np.flatnonzero(collapsed & ~np.any(students[:3], axis=0))
    if point.has_teacher and when.size:
        curves.flag(row, Status.OK, VANISHED, when)
        curves.put(row, dict.fromkeys(_ERRORS, np.nan), when)


def _put(point: Point, curves: Curves, row: int, students: Students) -> None:
    reached = slice(0, len(students.R))
    curves.put(row, students.observables(point), reached)
    if "fields" in curves.request.outputs:
        curves.put(row, {"field_density": students.field_density(point, curves.request)}, reached)


def _put_two_time(point: Point, curves: Curves, row: int, C: np.ndarray, G: np.ndarray) -> None:
    count = len(C)
    curves["correlation"][row, :count, :count], curves["response"][row, :count, :count] = C, G
    if point.averaging_time:
        curves.flag(row, Status.OK, UNAVERAGED, slice(0, count))


def _put_spreads(path: Trajectory, curves: Curves, row: int, times: np.ndarray, ends_steady: bool) -> None:
    point, values = path.flow.point, np.full((len(times), len(NAMES)), np.nan)
    values[times == 0] = 0.0  # the start is met exactly
    if times[-1] > 0 and not point.averaging_time:
        wanted = np.unique(np.r_[times[times > 0], [times[-1] / 10] * ends_steady])
        with suppress(Unsupported, InputError, np.linalg.LinAlgError, ArithmeticError):  # it must not cost the curve
            found = spreads(path, wanted)
            values[times > 0] = found[np.searchsorted(wanted, times[times > 0])]
            if ends_steady:
                values[-1] = steady_spreads(found[np.searchsorted(wanted, times[-1] / 10)], found[-1])
    if not point.has_teacher:
        values[:, NAMES.index("gen_error_spread")] = np.nan
    curves.put(row, dict(zip(NAMES, values.T, strict=True)), slice(0, len(times)))


def _error_table(point: Point, request: Request) -> ScheduleTable | None:
    """The gradient flow's E(t), for a rule that asks for it in finite steps."""
    s, last = point.step, nearest_step(request.horizon, point.step)
    try:
        return schedule_table(point, s / 2, last * s) if "error" in point.rule.asks and last else None
    except InputError as error:
        raise Unsupported(str(error)) from None


def _solve_descent(point: Point, curves: Curves, row: int) -> None:
    request, s = curves.request, point.step
    steps = np.array([nearest_step(t, s) for t in request.finite_times], int)
    last = int(steps.max(initial=0))
    curves.put(row, {"time_reached": np.r_[steps * s, [np.inf] * request.wants_steady_state]})
    table = _error_table(point, request)
    descent = follow(point, lambda flow: Descent(flow, last, table))
    steps = steps[steps <= descent.steps]
    curves.flag(row, descent.status, descent.reason, slice(len(steps), None))
    plain = seen = descent.students(steps)
    if point.averaging_time:
        means = [descent.average(k - window_steps(k, point.averaging_time, s), k) for k in steps.tolist()]
        seen = Students(*np.reshape(means, (-1, 4)).T)

    steady, factor = descent.steady_state() if request.wants_steady_state else (Limit(Status.PENDING), math.nan)
    if request.wants_steady_state:
        curves.flag(row, steady.status, steady.reason, -1)
    if steady.row is not None:
        end = Students.of(point, steady.row[None])
        shrinkage = _steady_mean(factor, nearest_step(point.averaging_time, s) + 1) if end.P[0] else 1.0
        plain, seen = plain.joined(end), seen.joined(end._replace(P=end.P * math.sqrt(shrinkage)))
    _put(point, curves, row, seen)
    _flag_vanished(point, curves, row, seen, descent.collapsed & (np.arange(len(seen.R)) >= len(steps)))

    if "two_time" in request.outputs and len(plain.R):
        # A field at s first moves the weights at s + step.
        memory, response = np.eye(len(plain.R)), np.zeros((len(plain.R),) * 2)
        if len(steps):
            finite = (slice(0, len(steps)),) * 2
            memory[finite], response[finite] = np.tril(descent.carried(steps, steps)), descent.carried(steps + 1, steps)
        if steady.row is not None and not (abs(factor) < 1 - 1e-9 or plain.P[-1] == 0):  # nothing is forgotten
            memory[-1, :-1] = response[-1, :-1] = np.nan
        _put_two_time(point, curves, row, correlation(plain, memory), response)


def _steady_mean(factor: float, count: int) -> float:
    """The mean of factor^|i − j| over all pairs of `count` iterates."""
    if count == 1:
        return 1.0
    if count * (1 - factor) < 1e-3:
        return 1 - (1 - factor) * (count - 1 / count) / 3
    return ((1 + factor) / (1 - factor) - 2 * factor * (1 - factor**count) / (count * (1 - factor) ** 2)) / count
