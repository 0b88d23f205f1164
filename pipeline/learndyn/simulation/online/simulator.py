"""What the on-line engines share: finite times, the steady state, statuses, checkpoints and costs."""

import abc
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from learndyn.engine.base import Checkpoints, Context, Engine, Progress, State
from learndyn.engine.curves import BLOWN_UP, Curves, Request, Status
from learndyn.engine.reasons import UNAVERAGED
from learndyn.exceptions import InputError, RuleError
from learndyn.model.clock import nearest_step
from learndyn.model.point import Point
from learndyn.model.rates import needs_schedule_table
from learndyn.model.schedules import CONSTANT, NORMALIZING
from learndyn.model.students import PERCEPTRON
from learndyn.simulation import stationarity
from learndyn.simulation.caveats import PERCEPTRON_ONLY, add_caveat
from learndyn.simulation.online import steady_state
from learndyn.simulation.online.kernel_parameters import BLEW_UP, GOOD, RATE_INFINITE, SMALLEST_Q, VANISHED
from learndyn.simulation.online.trajectory import Learner, Trajectory, part, prefixed
from learndyn.simulation.problem import inputs_key, set_size
from learndyn.simulation.scheduling import INFINITE_RATE
from learndyn.simulation.stationarity import SAMPLES, Verdict

MOST_STEPS = 1e13

_STRAYED = (
    "Q is far from init_norm squared: the theory's decay or rate has no feedback, so the length wanders, or misses "
    "where a rate diverges at E = 1/2. Use constraint: normalize"
)
_NO_SET = "field_density is a histogram over a training set, so it needs finite alpha"
_ENDINGS = {
    BLEW_UP: (Status.DIVERGED, BLOWN_UP),
    RATE_INFINITE: (Status.UNSUPPORTED, INFINITE_RATE),
    VANISHED: (
        Status.UNSUPPORTED,
        f"the weights shrank beyond floating point (Q < {SMALLEST_Q:g}); lower weight_decay, or use earlier times",
    ),
}

# A learner at t = 0 that can take the given number of steps. It is also given the rows measured at the finite times.
# That number may matter only to the theory's schedule table, or else a run could not be continued.
Start = Callable[[Point, int, Sequence[np.ndarray] | None], Learner]


def _holds_length_blindly(point: Point) -> bool:
    """Whether Q is meant to stay at init_norm², though nothing rescales the weights."""
    unforced = point.eta == 1 and point.weight_decay == point.temperature == 0 and point.init_norm > 0
    return point.constraint == "decay" or (point.schedule == NORMALIZING and unforced)


@functools.lru_cache(8)
def _clock(times: tuple[float, ...], step: float) -> tuple[tuple[int, ...], np.ndarray]:
    """The steps to each finite time, and the times reached. The points of a task mostly share them."""
    steps = tuple(nearest_step(time, step) for time in times if time < np.inf)
    return steps, np.array([k * step for k in steps] + [np.inf] * (len(times) - len(steps)))


class _Stages:
    """The trajectories of one point, and its `verdict` at time inf once that is known. They share its state."""

    def __init__(self, point: Point, checkpoints: Checkpoints) -> None:
        self.point, self.checkpoints = point, checkpoints
        self.saved = checkpoints.load(point) or {}
        self.is_long = bool(self.saved) and "kept" not in self.saved
        self.trajectories: dict[str, Trajectory] = {}
        self.verdict: Verdict | None = None
        if "status" in self.saved:
            status, reason = Status(int(self.saved["status"])), str(self.saved["reason"])
            self.verdict = Verdict(status, reason, part(self.saved, "value_"))

    def begin(self, prefix: str, trajectory: Trajectory) -> Trajectory:
        trajectory.restore(part(self.saved, prefix))
        self.trajectories[prefix] = trajectory
        return trajectory

    def pause(self) -> None:
        if self.checkpoints.due():
            self.save()

    def save(self) -> None:
        self.is_long = True
        state = self._verdict_state()
        for prefix, trajectory in self.trajectories.items():
            state |= prefixed(trajectory.save(), prefix)
        self.checkpoints.save(self.point, state)

    def keep(self, step: float) -> None:
        """Offer what a run with further times can use."""
        run = self.trajectories["finite_"]

        def state() -> State:
            return {"kept": np.array(True)} | prefixed(run.reusable_state(), "finite_") | self._verdict_state()

        if (steps := run.reusable_steps()) or self.verdict:
            self.checkpoints.keep(self.point, state, Progress(steps * step, bool(self.verdict)))

    def _verdict_state(self) -> State:
        if not self.verdict:
            return {}
        status, reason, values = self.verdict
        return {"status": np.array(int(status)), "reason": np.array(reason)} | prefixed(values, "value_")


class Simulator(Engine):
    """An on-line engine. The steady state has a run of its own from t = 0, along the same examples."""

    kind = "simulation"

    def step(self, point: Point) -> float:
        """The time that one step takes."""
        return 1 / point.N

    @abc.abstractmethod
    def step_seconds(self, point: Point) -> float:
        """The estimated cost of one step. It sets the budget of a steady-state run, so a change needs a revision."""

    @abc.abstractmethod
    def starter(self, point: Point, request: Request, context: Context) -> Start:
        """Prepare what the points of a task share."""

    @abc.abstractmethod
    def variables(self, point: Point, request: Request, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The variables (n, ...) that n measurements give."""

    def report(self, curves: Curves, row: int, point: Point, rows: np.ndarray) -> None:
        """Enter the measurements at the first finite times."""
        curves.put(row, self.variables(point, curves.request, rows), slice(len(rows)))

    def refusal(self, point: Point, request: Request) -> str | None:
        if point.mode != "online":
            return "it simulates on-line learning only"
        if not point.complete_set:
            if set_size(point) < 1:
                return "alpha N rounds to an empty training set. Raise alpha or N"
            if needs_schedule_table(point):
                return (
                    "the schedules normalizing and optimal, and rules that ask for the error, come from the theory of "
                    "a complete training set. Use alpha: inf, or another schedule or rule"
                )
        if request.horizon > MOST_STEPS * self.step(point):
            return f"the last time lies more than {MOST_STEPS:g} steps away. Use earlier times"
        return None

    def shared(self, point: Point) -> Hashable:
        return None if point.complete_set else inputs_key(point)

    def seconds(self, point: Point, request: Request, measurement_seconds: float) -> float:
        """The estimated cost of a point. A steady state typically takes six windows."""
        step, step_seconds = self.step(point), self.step_seconds(point)
        time, measurements = request.horizon, len(request.times)
        if request.wants_steady_state:
            quick = point._replace(data=None)  # scanning a schedule and finding the spectrum of data take long
            quick = quick._replace(schedule=CONSTANT) if point.schedule.function else quick
            plan = steady_state.windows(quick, request, step, step_seconds)
            if not isinstance(plan, Verdict):
                count = min(plan[1], 6)
                time, measurements = time + plan[0] * 2**count, measurements + count * SAMPLES
        return 1e-4 + time / step * step_seconds + measurements * measurement_seconds

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        start = self.starter(points[0], request, context)
        for row, point in enumerate(points):
            stages = _Stages(point, context.checkpoints)
            self._simulate(curves, row, start, stages)
            self._add_caveats(curves, row, point)
            if stages.is_long:  # else it would be run again whenever a later point of its task is cut short
                stages.save()
        return curves

    def _add_caveats(self, curves: Curves, row: int, point: Point) -> None:
        outputs = curves.request.outputs
        if _holds_length_blindly(point):
            ratio, allowed = curves["Q"][row] / point.init_norm**2, 1 + 10 / np.sqrt(point.N)
            too_short = (ratio < 1 / allowed) & (not point.averaging_time)  # an average is shorter anyway
            add_caveat(curves, row, _STRAYED, (ratio > allowed) | too_short)
        if point.network != PERCEPTRON:
            if curves.request.has_large_outputs:
                add_caveat(curves, row, PERCEPTRON_ONLY)
            return
        if "fields" in outputs and point.complete_set:
            add_caveat(curves, row, _NO_SET)
        if "two_time" in outputs and point.averaging_time:
            add_caveat(curves, row, UNAVERAGED)

    def _simulate(self, curves: Curves, row: int, start: Start, stages: _Stages) -> None:
        point, request = stages.point, curves.request
        step = self.step(point)
        steps, curves["time_reached"][row] = _clock(request.times, step)
        done = 0
        try:
            learner = start(point, steps[-1] if steps else 0, None)
            run = stages.begin("finite_", Trajectory(learner, steps, step, self.step_seconds(point)))
            run.extend(len(steps), stages.pause)
            done = len(run.rows)
            if done:
                self.report(curves, row, point, np.array(run.rows))
            if run.ending != GOOD:
                curves.flag(row, *_ENDINGS[run.ending], slice(done, None))
            if request.wants_steady_state and run.ending in (GOOD, VANISHED):
                verdict = stages.verdict or self._settle(request, start, stages, run.rows)
                if "two_time" not in request.outputs:  # else it depends on the finite times
                    stages.verdict = verdict
                self.conclude(curves, row, verdict._replace(values=dict(verdict.values)))
            if not needs_schedule_table(point):  # the table's grid, and so every step, depends on the last time
                stages.keep(step)
        except RuleError:
            raise
        except InputError as error:  # the theory has no schedule table
            curves.flag(row, Status.UNSUPPORTED, str(error), slice(done, None))

    def conclude(self, curves: Curves, row: int, verdict: Verdict) -> None:
        """Enter the outcome at time inf."""
        verdict.record(curves, row)

    def _settle(self, request: Request, start: Start, stages: _Stages, earlier: Sequence[np.ndarray]) -> Verdict:
        point = stages.point
        step, step_seconds = self.step(point), self.step_seconds(point)
        plan = steady_state.windows(point, request, step, step_seconds)
        if isinstance(plan, Verdict):
            return plan
        first, count = plan
        times = np.concatenate([stationarity.sample_times(first, window) for window in range(count)])
        steps = [nearest_step(time, step) for time in times.tolist()]
        run = stages.begin("steady_", Trajectory(start(point, steps[-1], earlier), steps, step, step_seconds))
        windows: list[dict[str, Any]] = []
        verdict = None
        while verdict is None:
            wanted = (len(windows) + 1) * SAMPLES
            run.extend(wanted, stages.pause)
            if len(run.rows) < wanted:
                return Verdict(*_ENDINGS[run.ending], {})
            windows.append(self.variables(point, request, np.array(run.rows[wanted - SAMPLES : wanted])))
            samples = {name: np.array([window[name] for window in windows]) for name in windows[0]}
            may_grow = stationarity.may_grow(point, times[wanted - 1])
            verdict = stationarity.judge(samples, last=len(windows) == count, may_grow=may_grow)
        return verdict
