"""Integration of the flow, through the places where its coordinates are singular.

A trajectory is a chain of legs. Each is one run of LSODA, which turns implicit where the flow is stiff, on a clock
that is the logarithm of the time since the leg began. A new leg begins where the student meets the teacher's axis
or the origin, where rounding calls for another tolerance, and at each jump, kink or brief episode of a schedule.
"""

import bisect
import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Status
from learndyn.theory.ode.flow import ANGLE, BIAS, LENGTH, NEAR_HALF, ON_AXIS, Flow, State, Terms, coordinates
from learndyn.theory.ode.pieces import INSIDE
from learndyn.theory.ode.quadrature import FF
from learndyn.theory.ode.schedule import WIDE, outline
from learndyn.theory.ode.singular import at_origin, driven, head_start, instant, leave_axis

TOLERANCE = 1e-11
MOST_STEPS = 30_000
RESTLESS = f"the motion is too restless to follow in {MOST_STEPS} steps of the solver; ask for earlier times"
CHATTERS = "the weights chatter about J = 0, where the force jumps; set step above 0"
_MOST_LEGS = 200
_LONGEST = math.log(LARGEST_Q) / 2

LSODA_LOCK = threading.Lock()  # older SciPy keeps LSODA's state in globals


class _LeavesRest(Exception):
    """Something now drives a student that lay on the axis or at the origin."""


@dataclass
class _Leg:
    """At the `origin`, y[BIAS] is asinh θ and the rest of y has no meaning."""

    start: float
    unit: float
    origin: bool
    clock: list[float] = field(default_factory=lambda: [0.0])
    pieces: list[Any] = field(default_factory=list)

    def time(self, clock: float) -> float:
        return self.start + self.unit * math.expm1(clock)


class Trajectory:
    """The solution from `begin` up to `end`. If it stopped early, `status` and `reason` say why.

    It starts from the point's own start, or from `state` at time `begin`. `enough(t, y)` may end it sooner.
    """

    def __init__(
        self,
        flow: Flow,
        until: float,
        enough: Callable[[float, State], bool] | None = None,
        begin: float = 0.0,
        state: State | None = None,
    ) -> None:
        self.flow, self._until, self.enough = flow, until, enough
        self.status, self.reason = Status.OK, ""
        self.end = begin
        self.collapse = math.inf  # the time at which the weights shrank to 0 for good
        self.departure = 0.0  # the time at which a schedule first took the student from the origin or the axis
        self.knots: list[float] = [begin]
        self._legs: list[_Leg] = []
        self._origin = self._stuck = self._resolved = self._stiff = self._done = False
        self._longest_step = 1.0
        if "time" in flow.point.rule.asks or flow.point.schedule.asks:
            self._longest_step = 0.02
        elif flow.rate:
            self._longest_step = WIDE / 2
        self.stops, known = outline(flow.point.schedule, until) if flow.rate and until > begin else ([], until)
        self._obstacle = (math.inf, math.inf)  # a time at which the velocity failed, and the step to near it with
        self._largest = flow.point.init_norm
        self._y: list[float] = []
        try:
            with LSODA_LOCK, warnings.catch_warnings(action="ignore"):  # LSODA reports its failures twice
                self._y = list(state) if state is not None else self._first_state()
                for _ in range(_MOST_LEGS + 4 * len(self.stops)):
                    if self._done or self.end >= until:
                        return
                    if self.end >= known * (1 - 2 * INSIDE):
                        break
                    self._run_leg()
            raise Unsupported(RESTLESS)
        except Unsupported as obstacle:
            self.status, self.reason = Status.UNSUPPORTED, str(obstacle)

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """Rows (y, θ) at times up to `end`. At the origin, ln J is −inf."""
        from scipy.integrate import OdeSolution

        legs = [leg for leg in self._legs if leg.pieces]
        rows = np.zeros((len(times), 4))
        which = np.maximum(np.searchsorted([leg.start for leg in legs], times, "right") - 1, 0)
        for index in np.unique(which):
            leg, mine = legs[index], which == index
            clock = np.clip(np.log1p((times[mine] - leg.start) / leg.unit), 0, leg.clock[-1])
            length, angle, tilt = OdeSolution(leg.clock, leg.pieces)(clock)
            if leg.origin:
                length, bias = np.full(len(clock), -np.inf), np.sinh(tilt)
            else:
                bias = np.sign(tilt) * np.exp(length + abs(tilt)) * -np.expm1(-2 * abs(tilt)) / 2
            rows[mine] = np.column_stack([length, angle, tilt, bias])
        if not self.flow.point.bias_rate:
            rows[:, 3] = 0.0 if self.flow.unbounded else self.flow.point.init_bias
        return rows

    def samples(self, count: int) -> Iterator[Terms]:
        if len(self.knots) > 1:
            times = np.array(self.knots)[np.linspace(1, len(self.knots) - 1, count).astype(int)]
            for time, y in zip(times.tolist(), self(times)[:, :3].tolist(), strict=True):
                if y[LENGTH] > -math.inf:
                    with suppress(Unsupported):  # where the trajectory ended
                        yield self.flow.at(time, y)

    @property
    def first_unit(self) -> float:
        """The shortest time scale at the start."""
        return self._legs[0].unit

    def _first_state(self) -> list[float]:
        point = self.flow.point
        if point.init_norm == 0:
            return self._leave_origin(point.init_bias)
        y = coordinates(*point.start_overlaps, point.init_bias)
        if self.flow.singular:
            y[ANGLE] = -NEAR_HALF
        if self.flow.unbounded or not point.bias_rate:
            y[BIAS] = 0.0
        return leave_axis(self.flow, self.end, y) if abs(y[ANGLE]) == ON_AXIS else y

    def _leave_origin(self, bias: float) -> list[float]:
        time = self.end * (1 + 3 * INSIDE) if self.stops else self.end
        drive, noise, drift = at_origin(self.flow, time, bias)
        self._origin = self._stuck = False
        if drive or noise:
            dt, boost = instant(self.flow, time, self.flow.point.eta), head_start(self.flow, time, 0.0)
            moved = bias + drift * dt if self.flow.point.bias_rate else 0.0
            y = coordinates(boost * drive * dt, boost * math.sqrt(noise * dt), moved)
            # A force with a jump can throw the student straight back.
            self._stuck = not noise and self.flow.at(time, y).growth * boost * dt < -1e-6
            if not self._stuck:
                return y
            if self.flow.point.rule.asks or (self.flow.point.bias_rate and bias):
                raise Unsupported(CHATTERS)
        if self._stuck or self._largest:
            self.collapse = self.end
        self._origin = True
        return [0.0, 0.0, math.asinh(bias)]

    def _velocity(self, time: float, y: State) -> list[float]:
        if self._origin:
            if self._stuck:
                if self.flow.rate and self.flow.rate(time, 0.0) < 0:
                    raise Unsupported("the rate is negative where the weights have shrunk to 0; keep it at 0 or above")
                return [0.0, 0.0, 0.0]
            drive, noise, drift = at_origin(self.flow, time, math.sinh(y[BIAS]))
            if drive or noise:
                raise _LeavesRest
            return [0.0, 0.0, drift / math.cosh(y[BIAS])]
        terms = self._terms = self.flow.at(time, y)
        if abs(y[ANGLE]) > ON_AXIS / 2 and not self._resolved and driven(self.flow, terms):
            raise _LeavesRest
        return self.flow.rates(y, terms)

    def _scale(self) -> float:
        """The length beside which the student counts as small: the most that it has had, or the force could give."""
        point, force, eta = self.flow.point, math.sqrt(self._terms.moments[FF]), abs(self._terms.eta)
        given = force * (max(eta, point.eta) if self.flow.rate else eta) * self.end
        held = 1e3 * force * eta / point.weight_decay if point.weight_decay else math.inf  # against a strong decay
        return min(force, max(self._largest, given), held)

    def _tolerances(self) -> tuple[float, float]:
        """For ln J and the angle. Forces that cancel leave a rounding error, which a shrinking student magnifies."""
        if self._origin:
            return TOLERANCE, TOLERANCE
        terms, flow = self._terms, self.flow
        length = 1e-15 * self._scale() / terms.norm
        narrow = flow.narrow and abs(self._y[ANGLE]) < ON_AXIS / 2
        angle = max(length, 1e-15 / terms.sin if narrow else 0.0)
        if flow.rate and terms.eta:  # a rate such as 1 − cos t starts as rounding errors, and they may open the angle
            opened = math.sqrt(terms.moments[FF]) * min(self.end, 1.0) / (terms.norm * terms.sin)
            angle = max(angle, 1e-15 * flow.point.eta * min(opened, 1 / abs(terms.eta)))
        usual = 100 * TOLERANCE if flow.averages.sampled else TOLERANCE
        least = 100 * TOLERANCE if flow.unbounded else usual
        # A small overlap with an even teacher grows in proportion to itself, so its relative error stays.
        seeded = flow.point.labels.function and flow.point.init_error != 0.5
        seed = min(max(1e3 * abs(terms.cos), 1e-4), 1.0) if seeded else 1.0
        return min(max(least, length), 1e-4), min(max(seed * usual, angle), 1e-4)

    def _held_back(self) -> bool:
        """Whether many steps have moved neither the student nor, by much, the time."""
        earlier, now = self(np.array([self.knots[-201], self.end]))
        return self.knots[-201] > self.end / 2 and np.abs(now - earlier)[:3].max() < 1e-8

    def _run_leg(self) -> None:
        from scipy.integrate import LSODA, Radau

        passed = bisect.bisect(self.stops, self.end * (1 + 10 * INSIDE))
        stop = self.stops[passed] if passed < len(self.stops) else self._until
        # Rounding must not carry the time across a jump of the schedule.
        first, last = (self.end * (1 + 3 * INSIDE), stop * (1 - INSIDE)) if self.flow.rate else (0.0, math.inf)
        now = max(self.end, first)
        try:
            rates = self._velocity(now, self._y)
        except _LeavesRest as failure:
            return self._meet(now, failure)
        tolerances = self._tolerances()
        stiffness = 0.0 if self._origin else np.abs(np.diag(self.flow.jacobian(now, self._y))).max()
        unit = 1 / max(1 / max(1.0, self.end), stiffness, *map(abs, rates))
        near, stride = self._obstacle
        leg = _Leg(self.end, min(unit, stride), self._origin)
        self._legs.append(leg)
        failures: list[tuple[float, Exception]] = []

        def guarded(function: Callable[[float, State], Any], fallback: Any) -> Callable[[float, np.ndarray], Any]:
            def on_clock(clock: float, y: np.ndarray) -> Any:
                time = min(max(leg.time(clock), first), last)
                try:
                    return np.multiply(function(time, y.tolist()), leg.unit * math.exp(clock))
                except Exception as failure:  # it must not unwind through compiled code
                    failures.append((time, failure))
                    return fallback

            return on_clock

        goal = min(stop, near)
        solver = (Radau if self._stiff else LSODA)(
            guarded(self._velocity, np.zeros(3)),
            0.0,
            self._y,
            math.log1p((goal - leg.start) / leg.unit),
            max_step=self._longest_step if near == math.inf else min(0.2, WIDE / 2 if self.flow.rate else 1.0),
            rtol=1e-13 if self._stiff else [1e-12, 1e-13, 1e-13],
            atol=[tolerances[0], tolerances[1], tolerances[0]],
            jac=None if self._origin else guarded(self.flow.jacobian, np.zeros((3, 3))),
        )
        while solver.status == "running":
            solver.step()
            if failures:
                return self._meet(*failures[0])
            if solver.status == "failed" or solver.t == leg.clock[-1] or not math.isfinite(sum(solver.y)):
                return self._stall(leg)
            leg.clock.append(solver.t)
            leg.pieces.append(solver.dense_output())
            self.end = goal if solver.status == "finished" else leg.time(solver.t)
            self.knots.append(self.end)
            previous, self._y = self._y, solver.y.tolist()
            if len(self.knots) > (MOST_STEPS if self.end > 1e-3 else MOST_STEPS // 10):
                raise Unsupported(RESTLESS)
            # At rest to rounding, LSODA has no error from which to choose its method or step, and may crawl.
            if len(leg.pieces) % 400 == 0 and not self._stiff and self._held_back():
                self._stiff = True
                return None
            if self._event(previous) or not all(
                0.1 < now / then < 10 for now, then in zip(self._tolerances(), tolerances, strict=True)
            ):
                return None
        self._obstacle = (math.inf, math.inf)
        return None

    def _stall(self, leg: _Leg) -> None:
        """A fresh clock resolves shorter steps, so only a leg that got nowhere is the end."""
        if self.end - leg.start > 1e-13 * self.end:
            return
        if self.flow.rate and leg.unit > 1e-12 * max(1.0, self.end):  # a rate that rises from 0 hides the time scale
            self._obstacle = (math.inf, 1e-12 * max(1.0, self.end))
        elif not self._origin and self._velocity(self.end, self._y)[LENGTH] * self.end > 1e6:
            self.status, self.reason, self._done = Status.DIVERGED, BLOWN_UP, True
        else:
            raise Unsupported("the equations of motion become singular; change the rule, the schedule or the start")

    def _meet(self, time: float, failure: Exception) -> None:
        """The velocity failed at a trial state: creep up on it, since the true curve may pass it by."""
        if not isinstance(failure, Unsupported | _LeavesRest):
            raise failure
        if time - self.end > 1e-10 * time and time > 1e-20:
            self._obstacle = (time, (time - self.end) / 16)
        elif isinstance(failure, Unsupported):
            raise failure
        else:
            self._obstacle, self.collapse = (math.inf, math.inf), math.inf
            self.end = time
            self.departure = self.departure or (time if self.flow.rate and not self.flow.point.start_overlaps[1] else 0)
            y = self._y
            self._y = self._leave_origin(math.sinh(y[BIAS])) if self._origin else leave_axis(self.flow, self.end, y)

    def _event(self, previous: State) -> bool:
        """Act on the step just taken, and say whether the leg is over."""
        y, flow = self._y, self.flow
        if self.enough and self.enough(self.end, y):
            self._done = True
        if self._done or self._origin:
            return self._done
        terms = self._terms
        if not flow.unbounded:
            self._largest = max(self._largest, terms.norm)
            if y[LENGTH] > _LONGEST or abs(terms.bias) > LARGEST_Q ** (2 / 3):
                self.status, self.reason, self._done = Status.DIVERGED, BLOWN_UP, True
                return True
        if flow.point.temperature:
            return False
        shrinking = y[LENGTH] < previous[LENGTH] and not flow.online
        if shrinking and terms.norm < 1e-11 * self._scale():
            vanished = flow.point.bias_rate and abs(terms.bias) < 1e-9 * self._largest
            self._y = self._leave_origin(0.0 if vanished else terms.bias)
            return True
        # Beyond this the angle is lost: to rounding with a bias or real labels, else nearly to underflow.
        furthest = 24.0 if flow.narrow else 200.0
        if (furthest < abs(y[ANGLE]) < ON_AXIS / 2 and abs(y[ANGLE]) > abs(previous[ANGLE])) or (
            abs(previous[ANGLE]) < ON_AXIS / 2 <= abs(y[ANGLE])
        ):
            y[ANGLE], self._resolved = math.copysign(ON_AXIS, y[ANGLE]), True
            return True
        return False
