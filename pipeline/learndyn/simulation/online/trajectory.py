"""Lead a learner through its steps: in pieces, measuring on the way, averaging, and able to stop and resume."""

import abc
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from learndyn.engine.base import State
from learndyn.model.clock import window_steps
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.simulation.online.kernel_parameters import GOOD, KernelParameters

PIECE_SECONDS = 1.0
_BEFORE_WINDOW = "before_window_"


def part(state: Mapping[str, np.ndarray], prefix: str) -> State:
    """The arrays whose names begin with a prefix, without it."""
    return {name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)}


def prefixed(state: Mapping[str, np.ndarray], prefix: str) -> State:
    """The inverse of `part`."""
    return {prefix + name: array for name, array in state.items()}


class Learner(abc.ABC):
    """A student at t = 0 with its supply of examples.

    `state` holds all that changes, in arrays that are updated in place. A measurement is one row of numbers.
    """

    state: dict[str, np.ndarray]

    def __init__(self, point: Point, table: ScheduleTable | None = None) -> None:
        self.point, self.parameters = point, KernelParameters(point, table)

    @abc.abstractmethod
    def advance(self, first: int, last: int) -> int:
        """Take the steps first, ..., last − 1, and say how they ended: one of the endings in `kernel_parameters`."""

    @abc.abstractmethod
    def student(self) -> np.ndarray:
        """A copy of the present student."""

    def drain(self) -> np.ndarray:
        """The sum of the students after each step since the last call. Needed only for `averaging_time`."""
        raise NotImplementedError

    def observe(self, student: np.ndarray) -> np.ndarray:
        """The measurement of a student."""
        return student


class Trajectory:
    """The measurements of a learner after given numbers of steps, which must not descend.

    Each averaging window sums its own stretch. Differences of one running sum would lose shrinking weights to rounding.
    """

    def __init__(self, learner: Learner, steps: Sequence[int], step: float, step_seconds: float) -> None:
        self.learner, self.steps = learner, steps
        self.piece = max(1, int(PIECE_SECONDS / step_seconds))
        tau = learner.point.averaging_time
        self.openings = [k - window_steps(k, tau, step) for k in steps] if tau > 0 else []
        self.position, self.ending = 0, GOOD
        self.rows: list[np.ndarray] = []
        self.sums = np.empty((0, len(learner.student()) if self.openings else 0))  # of the open windows, oldest first
        self._before_window: State = {}  # the state just before the last window opened

    def extend(self, count: int, pause: Callable[[], None]) -> None:
        """Go on until there are `count` rows or the learner cannot. `pause` is called wherever `save` may be."""
        learner = self.learner
        if self.openings:
            return self._extend_averages(count, pause)
        for stop in self.steps[len(self.rows) : count]:
            while self.position < stop and self.ending == GOOD:
                self._advance(stop)
                pause()
            if self.ending != GOOD:
                return
            self.rows.append(learner.observe(learner.student()))

    def _advance(self, stop: int) -> None:
        """Take one piece of the steps to `stop`."""
        learner, last = self.learner, min(stop, self.position + self.piece)
        self.ending, self.position = learner.parameters.checked(learner.advance(self.position, last)), last

    def _extend_averages(self, count: int, pause: Callable[[], None]) -> None:
        learner = self.learner
        while len(self.rows) < count and self.ending == GOOD:
            if self.position == self.openings[-1] and not self._before_window:
                self._before_window = self.save()
            done = len(self.rows)
            waiting = done + len(self.sums)
            opens = waiting < len(self.openings) and self.openings[waiting] <= self.steps[done]
            stop = self.openings[waiting] if opens else self.steps[done]
            if self.position < stop:
                self._advance(stop)
                pause()
                continue
            self.sums += learner.drain()
            if opens:
                self.sums = np.vstack([self.sums, learner.student()])
            else:
                self.rows.append(learner.observe(self.sums[0] / (stop - self.openings[done] + 1)))
                self.sums = self.sums[1:]

    def save(self) -> State:
        """Copies of all that `restore` needs."""
        own = {"progress": [self.position, self.ending], "rows": self.rows, "sums": self.sums}
        copies = {name: np.array(value) for name, value in (own | self.learner.state).items()}
        return copies | prefixed(self._before_window, _BEFORE_WINDOW)

    def reusable_steps(self) -> float:
        """Of a finished trajectory: the steps that `reusable_state` saves one with further measurements.

        A later averaging window can open as early as the last one did, so that stretch must be run again.
        """
        if self._before_window:
            return self.openings[-1]
        if self.openings and self.position > self.openings[-1]:  # a checkpoint of the first release
            return 0
        return self.position if self.ending == GOOD else math.inf

    def reusable_state(self) -> State:
        """The latest state through which a trajectory with further measurements would pass too."""
        return (self._before_window or self.save()) if self.reusable_steps() else {}

    def restore(self, saved: State) -> None:
        """Go back to a saved state, unless it is empty."""
        if saved:
            self.position, self.ending = map(int, saved["progress"])
            self.rows, self.sums = list(saved["rows"]), saved["sums"].copy()
            self._before_window = part(saved, _BEFORE_WINDOW)
            for name, array in self.learner.state.items():
                array[...] = saved[name]
