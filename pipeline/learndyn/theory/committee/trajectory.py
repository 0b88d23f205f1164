"""Follow one flow to the times that are asked for, and on to its steady state.

The state is noted each time that the time has doubled. It has settled when a doubling changes next to nothing.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Status
from learndyn.model.clock import nearest_step
from learndyn.model.schedules import CONSTANT
from learndyn.theory.committee.averages import is_analytic
from learndyn.theory.committee.flow import Flow
from learndyn.theory.ode.discrete_map import OSCILLATES
from learndyn.theory.ode.pieces import INSIDE
from learndyn.theory.ode.schedule import ending, intervals

ROUNDING = (
    "the student comes so near to an unstable fixed point that rounding would decide when it leaves; "
    "raise init_overlap, or ask for earlier times"
)
TOO_LONG = "committee_ode reached its work limit; ask for earlier times, or fewer units"
UNSETTLED = "no steady state was reached within the work limit: the student still moves; use finite times"
GROWS = "no steady state: the weights grow for ever; lower eta, or set weight_decay above 0"
_FADING = "committee_ode has a steady state only if the rule and the schedule become constant; use finite times"
_ROUGH = "the equations change too abruptly to be integrated; smooth the rule or schedule, or lower eta or init_norm"
_DOUBLINGS = 30  # of the time, in search of the steady state. After more, rounding adds up to a drift
_SETTLED = 1e-10


class Diverged(Exception):
    """The message is the reason."""


class Trajectory(NamedTuple):
    """The coordinates at the first few times. `status` and `reason` hold for the other times.

    `steady` is the state at t = inf, and `earlier` one whose distance from it bounds its error.
    """

    states: list[np.ndarray]
    status: Status = Status.OK
    reason: str = ""
    steady: np.ndarray | None = None
    earlier: np.ndarray | None = None


def _check(flow: Flow, y: np.ndarray, budget: float) -> None:
    if not y @ y <= (len(y) * LARGEST_Q) ** 2:
        raise Diverged(BLOWN_UP)
    if flow.work > budget:
        raise Unsupported(TOO_LONG)
    flow.check(y)


def _descend(flow: Flow, times: Sequence[float], budget: float) -> Iterator[np.ndarray]:
    s, y, k = flow.point.step, flow.start, 0
    for time in times:
        while k < nearest_step(time, s):
            y, k = y + s * flow((k + 0.5) * s, y), k + 1
            _check(flow, y, budget)
        yield y


def _pieces(flow: Flow, end: float) -> Iterator[tuple[float, float, float]]:
    yield from intervals(flow.point, end)
    raise Unsupported(_ROUGH)


def _solver(flow: Flow, y: np.ndarray, low: float, high: float, longest: float, looseness: float) -> Any:
    from scipy.integrate import LSODA, RK45

    past_jump = low * (1 + 3 * INSIDE)

    def velocity(time: float, y: np.ndarray) -> np.ndarray:
        return flow(max(time, past_jump), y)

    def jacobian(time: float, y: np.ndarray) -> np.ndarray:
        return flow.jacobian(max(time, past_jump), y)

    if flow.count:  # kinks make a sampled velocity rough, which only an explicit method of low order bears
        return RK45(velocity, low, y, high, longest, 0.02 / flow.count, 1e-8)
    atol = np.full(len(y), 1e-12 if is_analytic(flow.point) else 1e-11)
    atol[flow.coordinates.is_asymmetry] *= np.clip(1e6 * abs(flow.point.start_overlaps[0]), 1e-3, 1.0)
    return LSODA(velocity, low, y, high, max_step=longest, rtol=looseness * 1e-9, atol=looseness * atol, jac=jacobian)


def _integrate(flow: Flow, times: Sequence[float], budget: float, looseness: float) -> Iterator[np.ndarray]:
    y, pieces, solver, between = flow.start, _pieces(flow, times[-1]), None, None
    for time in times:
        while time > (solver.t if solver else 0.0):
            if not solver or solver.status == "finished":
                solver = _solver(flow, y, *next(pieces), looseness)
            if flow.count:
                solver.atol = flow.noise(y)
            solver.step()
            is_stuck = solver.status == "failed" or not np.isfinite(solver.y).all()
            # A polynomial activation blows up at a finite time, where the steps shrink to nothing.
            is_soaring = is_stuck or (solver.step_size < 1e-9 * solver.t and abs(solver.y).max() > 1.001 * abs(y).max())
            if is_soaring and flow.norm(y) > 20 * max(flow.point.init_norm, 1):
                raise Diverged(BLOWN_UP)
            if is_stuck:
                raise Unsupported(_ROUGH)
            y, between = solver.y, None
            _check(flow, y, budget)
        if solver and time < solver.t:
            between = between or solver.dense_output()
            yield between(time)
        else:
            yield y


def _doublings(flow: Flow) -> list[float]:
    """Times that double, from one beyond every scale that the parameters set. None if the flow keeps changing."""
    point = flow.point
    since, rate = ending(point.schedule) if point.schedule.function else (0.0, 1.0)
    if since == math.inf or "time" in point.rule.asks or not (point.schedule.function or point.schedule == CONSTANT):
        return []
    first = max(2 * since, 2 * point.step, 8 * max(point.init_norm, 1.0) / (point.eta * rate or 1.0))
    return (min(first, 1e20) * 2.0 ** np.arange(_DOUBLINGS + 1)).tolist()


class _Approach:
    """Judges a trajectory by its states at times that double."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.states: list[np.ndarray] = []
        self._changes: list[float] = []
        self._norms: list[float] = []
        self._time, self.oscillates = 0.0, False

    def has_settled(self, time: float, y: np.ndarray) -> bool:
        flow, size = self._flow, max(abs(y).max(), 1.0)
        unit = 200 * flow.noise(y) + 1e-4 * abs(y) + 1e-9 if flow.count else _SETTLED * size
        if self.states:
            self._changes.append((abs(y - self.states[-1]) / unit).max())
        self.states, self._time = [*self.states[-1:], y], time
        self._norms.append(flow.norm(y))
        if len(self._changes) < 2 or max(self._changes[-2:] if flow.count else self._changes[-1:]) > 1:
            return False
        if self._changes[-1] > max(1.3 * self._changes[-2], 0.3 if flow.count else 1e-3):  # a slow drift
            return False
        if flow.point.step and (abs(flow.point.step * flow(time, y)) > 1e3 * unit).any():
            self.oscillates = True
            return False
        if flow.count or not flow.is_unstable(time, y, among=y != 0):  # exact zeros are kept by a symmetry
            return True
        if self._changes[-1] < 1e-2:
            raise Unsupported(ROUNDING)
        return False

    def runs_away(self, least_norm: float) -> bool:
        """Whether the length has gained as much in each of the last doublings as in the one before, as ln t would."""
        point, gains = self._flow.point, np.diff(np.square(self._norms[-5:]))
        if (
            len(gains) < 4
            or self._norms[-1] < least_norm * max(point.init_norm, 1)
            or 0 < point.weight_decay * self._time < 30
        ):
            return False
        return bool((gains > 1e-3).all() and (gains[1:] > 0.95 * gains[:-1]).all())

    def near_end(self, distance: float) -> tuple[np.ndarray, np.ndarray] | None:
        """A `steady` and an `earlier` state, if the changes shrink as a power of t and sum to below `distance`."""
        changes = np.array(self._changes[-4:])
        if len(changes) < 4 or not ((ratios := changes[1:] / changes[:-1]) < 0.9).all() or ratios.min() < 0.2:
            return None
        before, last = self.states
        rest = 2 * (before - last) * ratios.max() / (1 - ratios.max())
        return (last, last + rest) if abs(rest).max() < distance and not self.oscillates else None


def follow(flow: Flow, times: Sequence[float], steady: bool, budget: float, looseness: float = 1.0) -> Trajectory:
    """`times` are finite and ascend. `budget` bounds the flow's `work`, and `looseness` multiplies the tolerances."""
    horizon, approach = max(times, default=0.0), _Approach(flow)
    marks = {time for time in _doublings(flow) if steady or time < horizon}
    wanted, everything = set(times), sorted({*times, *marks}) or [0.0]
    path = _descend(flow, everything, budget) if flow.point.step else _integrate(flow, everything, budget, looseness)
    states: list[np.ndarray] = []
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # LSODA warns before it fails
            for time, y in zip(everything, path, strict=False):
                states += [y] * (time in wanted)
                if time not in marks:
                    continue
                # Sampling error can hide a slow drift, so a sampled flow is followed to every finite time.
                if approach.has_settled(time, y) and (time >= horizon or not flow.count):
                    return Trajectory(states + [y] * (len(times) - len(states)), steady=y, earlier=approach.states[0])
                if time < horizon:
                    continue
                # Any nearer to the end, rounding would take over.
                if end := approach.near_end(1e-7 if is_analytic(flow.point) else 1e-5):
                    return Trajectory(states, Status.OK, "", *end)
                if approach.oscillates or approach.runs_away(30.0):
                    raise Diverged(OSCILLATES if approach.oscillates else GROWS)
        if not steady:
            return Trajectory(states)
        reason = UNSETTLED if marks else _FADING
    except Diverged as error:
        return Trajectory(states, Status.DIVERGED, str(error))
    except Unsupported as obstacle:
        reason = UNSETTLED if len(states) == len(times) and str(obstacle) == TOO_LONG else str(obstacle)
        if len(states) < len(times) or reason not in (UNSETTLED, _ROUGH):
            return Trajectory(states, Status.UNSUPPORTED, reason)
    if end := approach.near_end(flow.point.tolerance):
        return Trajectory(states, Status.OK, "", *end)
    if approach.runs_away(3.0):
        return Trajectory(states, Status.DIVERGED, GROWS)
    return Trajectory(states, Status.UNSUPPORTED, reason)
