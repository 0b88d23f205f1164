"""One point's way through its times: averaging, the steady state, blow-ups and checkpoints."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from learndyn.engine.base import Progress, State, Unsupported
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Curves, Request, Status
from learndyn.engine.reasons import UNAVERAGED
from learndyn.model.clock import nearest_step
from learndyn.model.point import Point
from learndyn.simulation import stationarity
from learndyn.simulation.batch import reasons
from learndyn.simulation.batch.learner import UNDECIDED, Work
from learndyn.simulation.batch.stepper import Stepper
from learndyn.simulation.caveats import add_caveat
from learndyn.simulation.observe import loss_seconds
from learndyn.simulation.scheduling import CHANGING, outlook

MOST_STEPS = 1e9  # of a length known in advance
MOST_EVALUATIONS = 2_000_000  # of the force, in a flow that chooses its own steps
_MOST_WINDOWS = 30


def stepping_refusal(point: Point, request: Request, step: float) -> str | None:
    """What no stepping engine can do. `step` is 0 if it is not known in advance."""
    span = request.horizon + point.averaging_time * request.wants_steady_state
    if step and span > MOST_STEPS * step:
        return f"it takes at most {MOST_STEPS:.0e} steps. Use shorter times, or a larger step"
    return None


def measuring_seconds(point: Point, request: Request) -> float:
    """What a run spends on `loss`. A steady state typically takes six windows."""
    return loss_seconds(point) * (len(request.times) + 6 * stationarity.SAMPLES * request.wants_steady_state)


def steady_budget(seconds_per_evaluation: float) -> int:
    """The evaluations of the force that a search for the steady state may take."""
    return int(max(20_000, 10 / seconds_per_evaluation))


class Run:
    """Call `advance` until `done`, then `report`.

    The run goes through stages: the finite times (`window` −1), then the windows of `steady`. In each, `starts`
    and `ends` are the clock readings that bound the averages; `opened` and `closed` count those passed.

    A run with further times takes the same steps until the last average opens, or the stepper nears the last time.
    There, or where the run ends before that, it gives its state to `keep`, once.
    """

    saved = ("window", "opened", "closed", "sums", "budget", "done", "status", "reason", "kept", "total")
    keep: Callable[[Callable[[], State], Progress], None] | None = None

    def __init__(self, stepper: Stepper, request: Request, budget: int, limit: float = math.inf) -> None:
        self.stepper, self.learner, self.point = stepper, stepper.learner, stepper.point
        self.request, self.budget, self.limit = request, budget, limit
        self.done, self.status, self.reason = False, Status.OK, ""
        self.measured: dict[str, list[np.ndarray]] = {}
        self.kept: list[np.ndarray] = []  # for the correlation: J at the finite times
        self.total = np.zeros_like(stepper.w)  # and the sum of (J, Q) over the present window
        self._unmeasured: list[np.ndarray] = []
        self.sums = np.zeros((0, len(stepper.w)))  # over the averages that are open
        self.window, self.opened, self.closed = -1, 0, 0
        self._plan()

    def _count(self, time: float) -> float:
        return nearest_step(time, self.point.step) if self.point.step else time

    def _first_window(self) -> float:
        """A power of 2 on the clock, which neighbouring points mostly share."""
        point = self.point
        settled, late, _ = outlook(point.schedule)
        drive = point.eta * point.kappa * late
        # A weak mode, or a slow swing, would pass for one at rest if the windows came before its time.
        relaxation = max(1 / (drive + point.weight_decay or 1), stationarity.relaxation_time(point, drive))
        time = max(max(self.request.horizon, settled) + point.averaging_time, min(2 * relaxation, 1e12))
        return 2.0 ** math.ceil(math.log2(max(self._count(time) + 1, 64) if point.step else time))

    def _readings(self, window: int) -> list[float]:
        if window < 0:
            return [self._count(t) for t in self.request.finite_times]
        samples = stationarity.sample_times(self._first_window(), window)
        return (samples.round() if self.point.step else samples).tolist()

    def _plan(self) -> None:
        self.ends = self._readings(self.window)
        later = self._readings(self.window + 1) if self.window >= 0 else []  # their averages may begin in this window
        width = self._count(self.point.averaging_time)
        self.starts = [max(end - width, 0) for end in self.ends + later]
        self._aim()

    def _aim(self) -> None:
        ahead = self.starts[self.opened : self.opened + 1] + self.ends[self.closed : self.closed + 1]
        self.mark = min(ahead, default=0.0)

    def advance(self) -> Work[None]:
        """Take one step, or note the marks that have been reached."""
        stepper = self.stepper
        if stepper.clock < self.mark:
            if self.learner.evaluations > (self.limit if self.window < 0 else 2 * self.budget):
                self._offer()  # a longer run may have a higher limit
                return self.stop(Status.UNSUPPORTED, reasons.TOO_STIFF if self.window < 0 else stationarity.UNSETTLED)
            try:
                yield from stepper.step(self.mark, self.ends[-1 if self.window < 0 else self.closed])
            except Unsupported as obstacle:
                return self.stop(Status.UNSUPPORTED, str(obstacle))
            size = stepper.w.dot(stepper.w)
            if not size <= LARGEST_Q:
                return self.stop(Status.DIVERGED, BLOWN_UP)
            if 0 < size < self.learner.smallest_norm**2:
                return self.stop(Status.UNSUPPORTED, reasons.UNDERFLOW)
        if self.keep and (stepper.is_near_end or stepper.clock >= (self.starts or [0])[-1]):
            self._offer()
        while not self.done and stepper.clock >= self.mark:
            self._arrive()
        return None

    def _offer(self) -> None:
        if self.keep and (time := math.inf if self.done else self.stepper.clock * (self.point.step or 1)):
            self.keep(self.state, Progress(time))
        self.keep = None

    def _arrive(self) -> None:
        w, area = self.stepper.read(self.mark)
        steps = self.point.step > 0
        self.sums += area
        while self.opened < len(self.starts) and self.starts[self.opened] == self.mark:
            self.sums, self.opened = np.vstack([self.sums, w * steps]), self.opened + 1
        while self.closed < len(self.ends) and self.ends[self.closed] == self.mark:
            width = self.mark - self.starts[self.closed]
            self._unmeasured.append(self.sums[0] / (width + steps) if width else w)
            self.sums, self.closed = self.sums[1:], self.closed + 1
            if "two_time" in self.request.outputs and self.window < 0:
                self.kept = [*self.kept, w[:-1]]
            elif "two_time" in self.request.outputs:
                self.total += np.append(w[:-1], w[:-1].dot(w[:-1]))
        if len(self._unmeasured) >= self.learner.block or self.closed == len(self.ends):
            self._measure()
        if self.closed == len(self.ends):
            self._end_stage()
        self._aim()

    def _measure(self) -> None:
        if self._unmeasured:
            w, self._unmeasured = np.array(self._unmeasured), []
            for name, values in self.learner.observe(w, self.request).items():
                self.measured.setdefault(name, []).extend(values)

    def _verdict(self, last: bool) -> stationarity.Verdict | None:
        skip = len(self.request.finite_times)
        samples = {
            name: np.reshape(values[skip:], (self.window + 1, stationarity.SAMPLES, *np.shape(values[-1])))
            for name, values in self.measured.items()
        }
        time = self.ends[-1] * (self.point.step or 1)
        return stationarity.judge(samples, last=last, may_grow=stationarity.may_grow(self.point, time))

    def _end_stage(self) -> None:
        if not self.request.wants_steady_state:
            return self.stop(Status.OK, "")
        if self.window < 0:
            if outlook(self.point.schedule).settled == math.inf:
                return self.stop(Status.UNSUPPORTED, CHANGING)
            if reason := self.learner.no_steady_state():
                return self.stop(Status.DIVERGED, reason)
            self.budget = max(self.budget, 40 * self.learner.evaluations)  # three windows reach up to 16 times as far
        else:
            verdict = self._verdict(2 * self.learner.evaluations > self.budget or self.window + 1 >= _MOST_WINDOWS)
            if verdict:
                return self.stop(verdict.status, verdict.reason)
        self.window, self.opened, self.closed = self.window + 1, self.opened - self.closed, 0
        self.total = np.zeros_like(self.total)
        return self._plan()

    def stop(self, status: Status, reason: str) -> None:
        """End the run. The status holds for the times that it has not reached."""
        self._measure()
        self.done, self.status, self.reason = True, status, reason
        self._offer()

    def report(self, curves: Curves, row: int) -> None:
        """Enter the results of a run that is done."""
        point, finite = self.point, self.request.finite_times
        reached = min(len(self.measured.get("Q", ())), len(finite))
        first = {name: values[:reached] for name, values in self.measured.items()}
        undecided = first.pop(UNDECIDED, [])
        if reached:
            curves.put(row, first, slice(reached))
        curves.put(row, {"time_reached": self.request.times})
        if point.step:
            curves.put(row, {"time_reached": [self._count(t) * point.step for t in finite]}, slice(len(finite)))
        J = np.reshape(self.kept, (len(self.kept), len(self.total) - 1))
        if self.status != Status.OK:
            curves.flag(row, Status(self.status), self.reason, slice(reached, None))
        elif self.request.wants_steady_state:
            verdict = self._verdict(last=True)
            assert verdict
            undecided = [*undecided, verdict.values.pop(UNDECIDED, np.zeros(()))]
            verdict.record(curves, row)
            J, Q = np.vstack([J, self.total[:-1] / stationarity.SAMPLES]), self.measured["Q"][-stationarity.SAMPLES :]
            if self.learner.deterministic and np.ptp(Q) > 1e-4 * Q[-1] + 1e-9:
                add_caveat(curves, row, reasons.RESTLESS, -1)
        if "two_time" in self.request.outputs:
            curves["correlation"][row, : len(J), : len(J)] = J @ J.T
            if len(J) > len(finite):
                curves["correlation"][row, -1, -1] = self.total[-1] / stationarity.SAMPLES
            if point.averaging_time:
                add_caveat(curves, row, UNAVERAGED)
        if self.stepper.caveat:
            add_caveat(curves, row, self.stepper.caveat)
        if any(undecided):
            add_caveat(curves, row, reasons.UNDECIDED, np.flatnonzero(undecided))

    def _parts(self) -> Iterator[tuple[str, Any, str]]:
        for label, part in (("run", self), ("stepper", self.stepper), ("learner", self.learner)):
            for name in part.saved:
                yield f"{label}.{name}", part, name

    def state(self) -> State:
        """All that is needed to go on. Valid between steps."""
        arrays = {f"measured.{name}": np.array(values) for name, values in self.measured.items()}
        # Measuring these now, in a smaller block, would round them differently.
        arrays["unmeasured"] = np.array(self._unmeasured)
        rest: dict[str, Any] = {"may_keep": bool(self.keep)}
        for key, part, name in self._parts():
            value = getattr(part, name)
            if isinstance(value, np.ndarray | list):
                arrays[key] = np.array(value)
            else:
                rest[key] = value.bit_generator.state if isinstance(value, np.random.Generator) else value
        return {**arrays, "rest": np.frombuffer(json.dumps(rest).encode(), np.uint8)}

    def resume(self, state: State | None) -> None:
        """Go on from a state, if there is one."""
        if state is None:
            return
        rest = json.loads(state["rest"].tobytes())
        for key, part, name in self._parts():
            if isinstance(getattr(part, name), np.random.Generator):
                getattr(part, name).bit_generator.state = rest[key]
            else:
                setattr(part, name, state[key].copy() if key in state else rest[key])
        self.measured = {key[len("measured.") :]: list(v) for key, v in state.items() if key.startswith("measured.")}
        self._unmeasured = list(state.get("unmeasured", ()))
        if not rest.get("may_keep"):
            self.keep = None
        self._plan()
