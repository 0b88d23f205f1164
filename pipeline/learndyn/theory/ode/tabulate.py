"""The theory as a table, for simulated students that follow a schedule or ask for the error."""

import functools
import math

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import Request, Status
from learndyn.exceptions import InputError
from learndyn.model.measures import disagreement, mixture_error
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.model.schedules import NORMALIZING, OPTIMAL
from learndyn.model.students import PERCEPTRON
from learndyn.theory.ode.flow import Flow, undefined
from learndyn.theory.ode.mode_solve import has_modes, refusal, trajectories
from learndyn.theory.ode.refinement import follow
from learndyn.theory.ode.trajectory import Trajectory

_ACCURACY = 1e-5
_NO_EFFECT = ("N", "seed", "noise_seed", "inputs", "batch_size", "batch_ratio", "step", "averaging_time", "input_noise")


def schedule_table(point: Point, first: float, last: float) -> ScheduleTable:
    """The rate, the constraint's decay and E(t) from t = first > 0 to last, good to 1e-5 when interpolated linearly.

    Batch learning gets those of the gradient flow, whatever its step. If the weights blow up, the last values are
    held from then on. Raises InputError where the theory gives no table.
    """
    if not 0 < first < np.inf or not last < np.inf:
        raise InputError("a schedule table needs finite times above 0.")
    plain = point._replace(**{name: Point._field_defaults[name] for name in _NO_EFFECT})
    plain = plain._replace(momentum=0.0, momentum_time=point.memory_time)
    try:
        if not point.complete_set or point.network != PERCEPTRON:
            raise Unsupported(
                "this schedule or rule needs the theory's E(t), which is known for a perceptron at alpha = inf only"
            )
        if reason := undefined(point) or (has_modes(plain) and refusal(plain, Request((last,)))):
            raise Unsupported(reason)
        with np.errstate(all="ignore"):
            return (_tabulate_modes if has_modes(plain) else _tabulate)(plain, first, max(last, 2 * first))
    except Unsupported as obstacle:
        raise InputError(str(obstacle)) from None


def _errors(flow: Flow, R: np.ndarray, P: np.ndarray, bias: np.ndarray) -> np.ndarray:
    if flow.point.is_mixture:
        return np.array([mixture_error(flow.point, *student) for student in zip(R, P, bias, strict=True)])
    assert flow.boundary
    side, biases = flow.boundary
    errors = np.sum([(-1) ** k * disagreement(R, P, bias, phi) for k, phi in enumerate(biases)], axis=0)
    return errors if side > 0 else 1 - errors


@functools.lru_cache(maxsize=64)
def _tabulate_modes(point: Point, first: float, last: float) -> ScheduleTable:
    """With a spectrum or momentum a student is told only E(t)."""
    for per_e_fold in (256, 1024, 4096):
        times = np.geomspace(first, last, 1 + 2 * math.ceil(per_e_fold / 2 * math.log(last / first)))
        path, _ = trajectories(point, times.tolist())
        if path.status == Status.UNSUPPORTED or not len(path.students):
            raise Unsupported(path.reason)
        times, E = times[: len(path.students)], _errors(path.modes.flow, *path.students.T)
        # Half as many times would miss by four times as much.
        if (abs(np.interp(times, times[::2], E[::2]) - E) <= 4 * _ACCURACY * E + 1e-8)[:-1].all():
            return ScheduleTable(times, np.ones(len(E)), np.zeros(len(E)), E, 0.0)
    raise Unsupported("the error oscillates too fast to be tabulated for this rule; lower eta or the momentum")


def _columns(path: Trajectory, times: np.ndarray) -> np.ndarray:
    """Rows (rate, decay, error)."""
    flow, point = path.flow, path.flow.point
    times = np.minimum(times, path.end)
    states = path(times)
    table = np.tile([1.0, 0.0, np.nan], (len(times), 1))
    if point.has_teacher and flow.boundary:
        norm, cos, sin, bias = np.array([flow.student(y) for y in states[:, :3].tolist()]).T
        gone = states[:, 0] == -np.inf
        norm, bias = np.where(gone, 0.0, norm), np.where(gone, states[:, 3], bias)
        table[:, 2] = _errors(flow, norm * cos, norm * sin, bias)
    if point.schedule in (NORMALIZING, OPTIMAL) or point.constraint == "decay":
        table[:, :2] = [flow.at(t, y).told[:2] for t, y in zip(times.tolist(), states[:, :3].tolist(), strict=True)]
        table[:, 1] *= point.constraint == "decay"
    return table


@functools.lru_cache(maxsize=64)
def _tabulate(point: Point, first: float, last: float) -> ScheduleTable:
    path = follow(point, lambda flow: Trajectory(flow, last))
    if path.status == Status.UNSUPPORTED:
        raise Unsupported(path.reason)
    knots = np.array(path.knots)
    times = np.union1d(np.geomspace(first, last, 2 + int(8 * np.log(last / first))), knots[knots > first])
    table = _columns(path, times)
    unchecked = np.arange(len(times) - 1)
    for _ in range(24):  # halve the intervals at whose middle the straight line is off
        middles = (times[unchecked] + times[unchecked + 1]) / 2
        exact = _columns(path, middles)
        scale = np.abs(exact) + 1e-12
        scale[:, 1] += 0.01 / (1 + middles)  # the decay changes sign
        if path.flow.singular:  # the force grows as 1/(1/2 − E)
            scale[:, 2] = np.minimum(scale[:, 2], np.abs(0.5 - exact[:, 2]) + 1e-9)
        off = (np.abs((table[unchecked] + table[unchecked + 1]) / 2 - exact) > 2 * _ACCURACY * scale).any(axis=1)
        times, table = np.insert(times, unchecked + 1, middles), np.insert(table, unchecked + 1, exact, axis=0)
        halved = (unchecked + np.arange(len(unchecked)))[off]
        unchecked = np.union1d(halved, halved + 1)
        if not unchecked.size:
            break
    times, kept = np.unique(times, return_index=True)
    rate, decay, error = table[kept].T.copy()
    return ScheduleTable(times, rate, decay, error, path.flow.norm_power)
