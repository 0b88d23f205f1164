"""The modes' path through time, by steps or by integration, and its limit t = inf.

A flow is followed in legs. Each has a clock of its own and tolerances that suit the student's size, and ends when
that size has changed a hundredfold or the schedule has a jump.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Status
from learndyn.model.clock import nearest_step
from learndyn.model.schedules import INVERSE_TIME
from learndyn.theory.ode.discrete_map import MOST_STEPS, OSCILLATES, STILL_CHANGING
from learndyn.theory.ode.flow import ON_AXIS, Terms
from learndyn.theory.ode.modes import LEAST_ANGLE, ModeFlow, SmoothedModeMap
from learndyn.theory.ode.pieces import INSIDE
from learndyn.theory.ode.quadrature import FF
from learndyn.theory.ode.schedule import LAST_TIME, ending, intervals
from learndyn.theory.ode.steady import BIAS_GROWS, GROWS, UNSETTLED, UNSTABLE, extrapolate, is_fading, late_time
from learndyn.theory.ode.trajectory import CHATTERS, LSODA_LOCK

SHRUNK = (
    "the weights have shrunk to 0, where rounding decides their direction; ask for earlier times, or set a constraint"
)
RESTLESS = "the motion is too restless to follow within the solver's work limit; ask for earlier times, or lower eta"
FADING = "with a spectrum or momentum, a steady state needs a rule and schedule that become constant; use finite times"
_TOO_SLOW = "the weakest modes learn too slowly to be followed to their steady state; set weight_decay above 0"
_TOLERANCE = 1e-9  # any less meets the noise of the quadrature
_MOST_WORK = 500_000  # in evaluations of the velocity
_RINGING = 50  # memory times, after which momentum's oscillations have died down to e^−25
_SEARCH_STEPS = 2**14  # batch steps in search of smooth motion


class _Diverged(Exception):
    """The message is the reason."""


class ModeTrajectory:
    """`students` has a row (R, P, θ) for each of the ascending times, of which the last may be inf.

    If it stopped early, `status` and `reason` hold for the other times.
    """

    def __init__(self, modes: ModeFlow, times: Sequence[float], slack: float = 1.0) -> None:
        """`slack` multiplies the tolerance at finite times."""
        self.modes, self.status, self.reason = modes, Status.OK, ""
        self._slack, self.tolerance = slack, slack * _TOLERANCE
        self._time, self._y = 0.0, modes.start
        self._largest, self._work = modes.point.init_norm, 0
        self._is_stiff = False
        self._visited: list[Terms] = []
        finite, rows = [time for time in times if time < math.inf], []
        try:
            with LSODA_LOCK, warnings.catch_warnings(action="ignore"):  # LSODA warns before it fails
                for y in self._descend(finite) if modes.step else self._integrate(modes, finite):
                    rows.append(self._student(y))
                if len(finite) < len(times):
                    rows.append(self._limit())
        except _Diverged as cause:
            self.status, self.reason = Status.DIVERGED, str(cause)
        except Unsupported as obstacle:
            self.status, self.reason = Status.UNSUPPORTED, str(obstacle)
        self.students = np.reshape(rows, (-1, 3))

    def samples(self, count: int) -> list[Terms]:
        return self._visited[:: max(len(self._visited) // count, 1)]

    def _student(self, y: np.ndarray) -> tuple[float, float, float]:
        R, P2, bias = self.modes.student(y).tolist()
        return R, math.sqrt(max(P2, 0.0)), bias

    def _arrive(self, time: float, y: np.ndarray, modes: ModeFlow) -> tuple[float, float]:
        """Accept a state, and return its |J| and P."""
        R, P, bias = self._student(y)
        norm = math.hypot(R, P)
        if not (norm * norm <= LARGEST_Q and abs(bias) <= LARGEST_Q ** (2 / 3)):
            raise _Diverged(BLOWN_UP)
        self._time, self._y, self._largest = time, y, max(self._largest, norm)
        # Forces that cancel leave a rounding error, which a small student magnifies.
        force = math.sqrt(modes.terms.moments[FF])
        if norm < max(1e-11 * min(force, self._largest), 1e-40 * self._largest):
            raise Unsupported(SHRUNK)
        return norm, P

    def _descend(self, times: Iterable[float]) -> Iterator[np.ndarray]:
        modes, dt = self.modes, self.modes.step
        for time in times:
            for k in range(nearest_step(self._time, dt), nearest_step(time, dt)):
                self._arrive((k + 1) * dt, self._y + dt * modes.velocity((k + 0.5) * dt, self._y), modes)
                if k & (k - 1) == 0:
                    self._visited.append(modes.terms)
            yield self._y

    def _integrate(self, modes: ModeFlow, times: Sequence[float]) -> Iterator[np.ndarray]:
        waiting = list(reversed(times))
        while waiting and waiting[-1] <= self._time:
            waiting.pop()
            yield self._y
        if not waiting:
            return
        for low, high, longest in intervals(modes.point, waiting[0]):
            self._is_stiff = False
            while self._time < high:
                begin = self._time
                for solver in self._leg(modes, low, high, longest):
                    while waiting and waiting[-1] <= self._time:
                        yield solver.dense_output()(waiting.pop() - begin)
        if waiting:
            raise Unsupported(RESTLESS)

    def _leg(self, modes: ModeFlow, low: float, high: float, longest: float) -> Iterator[Any]:
        """The solver after each step, within an interval on which the schedule is smooth."""
        from scipy.integrate import LSODA, Radau

        # LSODA's implicit formulas are unstable for weakly damped modes, so they could never take long steps.
        begin, calm = self._time, _RINGING * modes.point.memory_time or math.inf
        is_stiff = self._is_stiff or begin >= calm
        end = high if is_stiff else min(high, calm)
        failures: list[Exception] = []

        def guarded(function: Callable[[float, np.ndarray], np.ndarray], axes: int) -> Callable[..., np.ndarray]:
            def on_clock(clock: float, y: np.ndarray) -> np.ndarray:
                self._work += 1 if axes == 1 else 10 + len(y) ** 2 // 1000
                try:  # rounding must not carry the time across a jump of the schedule
                    return function(min(max(begin + clock, low * (1 + 3 * INSIDE)), high), y)
                except Exception as failure:  # it must not unwind through compiled code
                    failures.append(failure)
                    return np.zeros(y.shape * axes)

            return on_clock

        R, P, _ = self._student(self._y)
        # From rest a solver's own first step is so long that its trial states are absurd.
        fastest = abs(np.diag(modes.jacobian(max(begin, low * (1 + 3 * INSIDE)), self._y))).max()
        scales = _scales(math.hypot(R, P), P)
        norm, across = scales.tolist()
        rtol = _TOLERANCE * max(self._slack, 10 if is_stiff or modes.flow.averages.sampled else 1)
        along = max(rtol * max(across, 1e-3 * norm), 1e-15 * min(math.sqrt(modes.terms.moments[FF]), self._largest))
        square = max(rtol * across**2, 1e-3 * along * across)
        solver = (Radau if is_stiff else LSODA)(
            guarded(modes.velocity, 1),
            0.0,
            self._y,
            end - begin,
            first_step=min(1e-5 / fastest, end - begin, longest) if fastest and begin else None,
            max_step=longest,
            rtol=rtol,
            atol=modes.filled(along, square, along, along, along, square, square),
            jac=guarded(modes.jacobian, 2),
        )
        while solver.status == "running":
            solver.step()
            if failures:
                raise failures[0]
            # At rest to rounding, LSODA has no error from which to choose its method or step, and fails or crawls.
            crawls = solver.nfev > 10_000 and not modes.point.has_momentum
            if not is_stiff and (crawls or solver.status == "failed"):
                self._is_stiff = True
                return
            is_stalled = self._work > _MOST_WORK // 100 or 0 < begin + solver.t < 1e-100
            if is_stalled and self._largest < 1e-12 and modes.point.eta * self._time < 1e-9:
                raise Unsupported(CHATTERS)
            if solver.status == "failed" or self._work > _MOST_WORK or not np.isfinite(solver.y).all():
                raise Unsupported(RESTLESS)
            time = end if solver.status == "finished" else begin + solver.t
            ratios = _scales(*self._arrive(time, solver.y, modes)) / scales
            if time > 1.1 * (self._visited[-1].time if self._visited else 0.0):
                self._visited.append(modes.terms)
            yield solver
            if ratios.min() < 0.01 or ratios.max() > 100:
                return

    def _limit(self) -> tuple[float, float, float]:
        """At times that grow tenfold the student settles, or nears its limit as a power of t, or runs away."""
        modes, point, self._slack = self.modes, self.modes.point, 1.0
        if is_fading(modes.flow) or point.schedule == INVERSE_TIME or "time" in point.rule.asks:
            raise Unsupported(FADING)
        since, rate = ending(point.schedule) if modes.flow.rate else (0.0, 1.0)
        if modes.step:
            self._descend_until_smooth(since)
            modes = SmoothedModeMap(modes.flow, modes.nodes)
        weakest = 0.0 if modes.decay else point.eta * rate * modes.nodes.noise.variances[0]
        scale = max(self._time, since, _RINGING * point.memory_time, 1 / weakest if weakest else 0.0)
        if scale > 1e-6 * LAST_TIME:
            raise Unsupported(_TOO_SLOW)
        late = late_time(modes.flow, scale)
        times = [time for time in (late / 10.0 ** np.arange(8.0, -1, -1)).tolist() if time >= scale]
        rows: list[list[float]] = []  # (ln |J|, ln tan(a/2), θ)
        try:
            for y in self._integrate(modes, times):
                R, P, bias = self._student(y)
                angle = -math.asinh(R / P) if abs(R) * LEAST_ANGLE < P else math.copysign(ON_AXIS, -R)
                rows.append([math.log(math.hypot(R, P) or 1e-300), angle, bias])
                settled = LEAST_ANGLE if abs(angle) == ON_AXIS else 10 * _TOLERANCE
                if len(rows) > 1 and np.abs(np.subtract(rows[-1], rows[-2])).max() < settled:
                    rows += rows[-1:] * 3
                    break
        except Unsupported as obstacle:
            if str(obstacle) != RESTLESS:
                raise
            if len(rows) < 4:  # with more, it has long shown its trend
                raise Unsupported(UNSETTLED) from None
        length, angle, bias = (extrapolate(column) for column in np.transpose(rows[-4:]))
        angle = rows[-1][1] if abs(rows[-1][1]) == ON_AXIS else angle
        if length == math.inf or abs(bias) == math.inf:
            raise _Diverged(GROWS if length == math.inf else BIAS_GROWS)
        if math.isnan(length + bias) or math.isnan(angle):
            raise Unsupported(UNSETTLED)
        if length == -math.inf:
            raise Unsupported(SHRUNK)
        self._check_stability(1e-3 if abs(angle) == ON_AXIS else 1e-6)  # on the axis the Jacobian is less accurate
        norm = math.exp(length) if self._largest else 0.0
        return -norm * math.tanh(angle), float(norm / np.cosh(angle)), bias

    def _descend_until_smooth(self, since: float) -> None:
        """Take steps until a flow with the same fixed points can take over."""
        dt = self.modes.step
        if since > MOST_STEPS * dt:
            raise Unsupported(STILL_CHANGING)
        list(self._descend([since + dt]))
        count, swings = 32, [math.inf]
        while count <= _SEARCH_STEPS:
            students = np.array([self._student(y) for y in self._descend(self._time + dt * np.arange(count))])
            swings.append(np.abs(np.diff(students[count // 2 :], 2, axis=0)).max())
            if swings[-1] <= 1e-8 * np.abs(students[-1]).max():
                return
            count *= 2
        if swings[-1] > 0.99 * swings[-2]:
            raise _Diverged(OSCILLATES)

    def _check_stability(self, margin: float) -> None:
        """A symmetric start, or an implicit solver's long steps, can end at a fixed point that a push would leave."""
        rates, dt = np.linalg.eigvals(self.modes.jacobian(self._time, self._y)), self.modes.step
        if rates.real.max() > 1e-6 * abs(rates).max() + margin:
            raise _Diverged(UNSTABLE)
        if dt and abs(1 + dt * rates).max() > 1 + margin:
            raise _Diverged(OSCILLATES)


def _scales(norm: float, P: float) -> np.ndarray:
    """The sizes of |J| and P against which errors are judged. A student at the origin has none of its own."""
    return np.array([norm, max(P, 1e-6 * norm)] if norm else [1e-8, 1e-8])
