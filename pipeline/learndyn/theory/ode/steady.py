"""The limit t = inf, from the trajectory itself.

The logarithmic clock makes very late times cheap. There each coordinate has either settled, or nears its limit as
a power of t, or runs steadily to infinity: E → 0 and J → 0 are limits too, but J → inf is not.
"""

import math
from typing import NamedTuple

import numpy as np

from learndyn.engine.curves import Status
from learndyn.theory.ode.averages import ROUGH
from learndyn.theory.ode.flow import ANGLE, LENGTH, ON_AXIS, Flow, State
from learndyn.theory.ode.schedule import LAST_TIME, ending
from learndyn.theory.ode.trajectory import RESTLESS, Trajectory

GROWS = "no steady state: the weights grow for ever; set weight_decay above 0 or a constraint"
BIAS_GROWS = "no steady state: the bias grows for ever; set bias_rate to 0"
UNSTABLE = "no steady state: the start leads to an unstable fixed point; change init_error or init_norm"
UNSETTLED = "no steady state was reached: the student still moves at very late times; use finite times"
FADING = "no steady state was reached: the schedule never comes to rest, and nor has the student; use finite times"
_STRIDE = 10.0
_SETTLED = 1e-9
_MOST_LATE_STEPS = 6000  # steps of the solver past the last finite time


class Limit(NamedTuple):
    """`row` is as a trajectory's, if the status is OK."""

    status: Status
    reason: str = ""
    row: np.ndarray | None = None


def late_time(flow: Flow, horizon: float) -> float:
    """A time far beyond every scale that the parameters set."""
    p = flow.point
    scales = [1.0, horizon, p.schedule_offset, max(1.0, p.init_norm, abs(p.init_bias)) / (p.eta or math.inf)]
    scales += [1 / rate for rate in (p.weight_decay, p.bias_rate * p.eta) if rate]
    scales += [p.init_norm**2 / p.temperature] if p.temperature else []
    if flow.rate:
        since, rate = ending(p.schedule)
        scales = [max(scales) / min(rate, 1.0), since if since < math.inf else 1e10]
    return min(max(1e12, 1e6 * max(scales)), LAST_TIME)


def is_fading(flow: Flow) -> bool:
    """Whether the rate is a user's that never comes to rest."""
    return bool(flow.rate) and ending(flow.point.schedule)[0] == math.inf


class Watch:
    """Ends a trajectory past the horizon once a tenfold time has changed nothing, or after too many steps."""

    def __init__(self, flow: Flow, horizon: float) -> None:
        late = late_time(flow, horizon)
        self._earliest = late if "time" in flow.point.rule.asks or is_fading(flow) else max(horizon, late * 1e-8)
        if flow.rate and not is_fading(flow):
            self._earliest = max(self._earliest, ending(flow.point.schedule)[0])
        self._time, self._y = 0.0, [math.nan] * 3
        self._horizon, self._steps = horizon, 0
        self.settled = False

    def __call__(self, time: float, y: State) -> bool:
        self._steps += time > self._horizon
        if time < max(self._earliest, _STRIDE * self._time):
            return self._steps > _MOST_LATE_STEPS
        self.settled = all(abs(now - then) < _SETTLED / 10 for now, then in zip(y, self._y, strict=True))
        self._time, self._y = time, list(y)
        return self.settled


def extrapolate(values: np.ndarray) -> float:
    """The limit of four values at times in geometric progression: ±inf if it runs away, NaN if there is no telling."""
    if not np.isfinite(values[-1]):
        return values[-1]
    changes = np.diff(values)
    if abs(changes[-1]) < _SETTLED:
        return values[-1]
    with np.errstate(all="ignore"):
        ratios = changes[1:] / changes[:-1]
    if not (ratios > 0).all():
        return math.nan
    if ratios[-1] > 0.999:
        return math.copysign(math.inf, changes[-1])
    earlier, later = values[2:] + changes[1:] * ratios / (1 - ratios)  # Aitken's sum of a geometric series
    if abs(later - earlier) < 100 * _SETTLED:
        return later
    # Growth as slow as ln t has ratios that creep up to 1.
    return math.copysign(math.inf, changes[-1]) if ratios[-1] > max(0.85, ratios[0]) else math.nan


def limit(path: Trajectory, horizon: float) -> Limit:
    """Where a trajectory that was followed towards `late_time` under a `Watch` ends up."""
    if path.status == Status.DIVERGED:
        return Limit(path.status, GROWS)
    if path.status != Status.OK and path.reason not in (RESTLESS, ROUGH):
        return Limit(path.status, path.reason)
    # Rounding may stop it short of that time, where it has long shown its trend.
    if path.end < 1e-5 * late_time(path.flow, horizon) and not (isinstance(path.enough, Watch) and path.enough.settled):
        return Limit(Status.UNSUPPORTED, ROUGH if path.reason == ROUGH else UNSETTLED)
    rows = path(path.end / _STRIDE ** np.arange(3.0, -1, -1))
    row = np.array([extrapolate(column) for column in rows.T])
    if abs(rows[-1, ANGLE]) > ON_AXIS / 2:
        row[ANGLE] = rows[-1, ANGLE]
    if is_fading(path.flow) and not _has_arrived(path, rows, row):
        return Limit(Status.UNSUPPORTED, FADING)
    if path.flow.unbounded:
        row[LENGTH] = 0.0
    if path.flow.point.bias_rate and np.isfinite(row[LENGTH]):
        row[3] = np.exp(row[LENGTH]) * np.sinh(row[2])
    if row[LENGTH] == math.inf:
        return Limit(Status.DIVERGED, GROWS)
    if abs(row[3]) == math.inf:
        return Limit(Status.DIVERGED, BIAS_GROWS)
    if np.isnan(row[[LENGTH, ANGLE, 3]]).any():
        return Limit(Status.UNSUPPORTED, UNSETTLED)
    if np.isfinite(rows[-1, LENGTH]) and _unstable(path.flow, path.end, rows[-1, :3].tolist()):
        return Limit(Status.DIVERGED, UNSTABLE)
    if row[LENGTH] == -math.inf and np.isfinite(rows[-1, LENGTH]):  # keep the direction in which it vanishes
        row[LENGTH], row[2] = -1e6, np.clip(np.nan_to_num(row[2]), -1e3, 1e3)
        row[3] = row[3] if abs(row[3]) > _SETTLED else 0.0
    row[ANGLE] = np.clip(row[ANGLE], -ON_AXIS, ON_AXIS)
    return Limit(Status.OK, "", row)


def _has_arrived(path: Trajectory, rows: np.ndarray, row: np.ndarray) -> bool:
    """A rate that fades slows every transient, until it looks like a trend or like rest. So trust neither."""
    flow = path.flow
    assert flow.rate
    student = np.array(flow.student(rows[-1, :3].tolist()))
    there = np.array(flow.student(np.nan_to_num(row[:3], nan=0.0, posinf=50.0, neginf=-300.0).tolist()))
    # t·η is the learning in one e-fold of time. It must be spent for good, or be large enough to show any drift.
    times = np.geomspace(path.end, LAST_TIME, 60).tolist()
    doses = [abs(time * flow.point.eta * flow.rate(time, student[0])) for time in times]
    spent, active = max(doses) < 1e-2 and doses[-1] <= 1e-2 * doses[0], min(doses) > 1e-3
    return (spent or active) and not np.isnan(row[:3]).any() and np.abs(there - student).max() < 1e-3


def _unstable(flow: Flow, time: float, y: list[float]) -> bool:
    """Whether a small push would grow. Only a start with a symmetry can have led to such a place."""
    if abs(y[ANGLE]) > ON_AXIS / 2:
        # On-line noise grows with the angle, so there the push is judged by the flow a little off the axis.
        off_axis = [y[LENGTH], math.copysign(13.0, y[ANGLE]), y[2]]
        growth = -math.copysign(1, y[ANGLE]) * flow.velocity(time, off_axis)[ANGLE]
        return flow.point.init_error in (0, 1) and not flow.online and growth > 1e-4
    matrix = flow.jacobian(time, y) * (time if flow.rate else 1.0)  # a slow rate has all the time that it needs
    return bool(np.linalg.eigvals(matrix).real.max() > 1e-6 * max(np.abs(matrix).max(), 1.0))
