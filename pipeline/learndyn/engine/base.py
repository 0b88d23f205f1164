"""The one interface between the sweep and whatever computes points."""

import abc
import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from learndyn.engine.curves import Curves, Request
from learndyn.model.components import Trait
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable

Kind = Literal["simulation", "theory", "phase", "search"]

# Stored results carry this number. Raise it with a mend that changes some points of an engine and not the others:
# results from before are then reused one by one, unless `Engine.is_outdated` objects. The first release counts as 0.
MENDS = 1


class Unsupported(Exception):
    """An engine cannot go on with a point. The message says why, and what to change."""


class Cost(NamedTuple):
    """A rough estimate for one core. `setup` is paid once by all the points that share work."""

    seconds: float
    setup: float = 0.0
    memory: float = 0.0  # bytes


State = dict[str, np.ndarray]  # arrays of numbers or text, never of objects


class Progress(NamedTuple):
    """The work that a kept state saves. It enters estimates of cost, and no result."""

    time: float  # that the run has reached; inf if it has ended for good, as by blowing up
    has_steady_state: bool = False


class Checkpoints:
    """Where a simulation keeps its state, to survive a kill and to run longer later. This base keeps nothing.

    A state holds all that is needed to go on to the very same numbers, results so far included. An engine

    1. calls `load` once as it begins a point, and goes on from the state if there is one;
    2. asks `due` between pieces of work of about a second, and if so calls `save` for each unfinished point;
    3. calls `keep` at most once for a point, with the latest state that a run with further times would pass too.

    So `load` may give a state from a request with fewer finite times, which are the first of the present ones, and
    with or without time inf. The outputs are the same. A state must therefore hold nothing that is sized by the list
    of times or follows from its end: it dates from before the last averaging window opens, and from before any step
    is cut short by the last time. A point whose whole run depends on the last time is not kept.

    A subclass of `simulation.online.simulator.Simulator` does all this if its `Learner.state` holds all that changes.
    """

    def due(self) -> bool:
        return False

    def save(self, point: Point, state: State) -> None:
        """Keep the state in place of the point's earlier one."""

    def keep(self, point: Point, state: Callable[[], State], progress: Progress) -> None:
        """Offer a state for longer runs. `state` is called at once, or not at all if the point was cheap."""

    def load(self, point: Point) -> State | None:
        return None


@dataclass(frozen=True)
class Context:
    """What the sweep lends to an engine.

    `schedule_table(point, first, last)` tabulates the theory from t = first > 0 to t = last, for points that need it.
    """

    schedule_table: Callable[[Point, float, float], ScheduleTable] | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)


def choices(**values: Iterable[str]) -> dict[str, frozenset[str]]:
    """An engine's `accepts`."""
    return {name: frozenset(accepted) for name, accepted in values.items()}


# For the `uses` and `accepts` of engines that go beyond white inputs and plain gradients.
MOMENTUM = frozenset({"momentum", "momentum_time"})
ANY_MOMENTUM = choices(momentum_kind={"heavy_ball", "nesterov"})
SPECTRUM = frozenset({"modes", "spectrum_exponent", "teacher_exponent"})
ANY_SPECTRUM = choices(spectrum={"flat", "power_law", Trait.TABLE})
CLUSTER_SHAPE = frozenset({"separation", "class_fraction"})


class Engine(abc.ABC):
    """A simulator or a solver.

    A point's values may depend on that point and the request alone, never on its companions in a task.
    Points arrive with the parameters that have no effect on them, and those of the other side, at their defaults.
    `refusal`, `relies_on`, `shared` and `cost` must be quick and have no side effects: the planner may call them
    with a block, which stands for many points (see `planning.blocks`).
    """

    name: ClassVar[str]
    kind: ClassVar[Kind]
    summary: ClassVar[str]  # one line for the docs: the method, and what it covers
    revision: ClassVar[int] = 1  # part of every cache key: raise it whenever the numbers change
    rank: ClassVar[int]  # of the engines that cover a point, the lowest rank takes it
    exact: ClassVar[bool] = True  # an approximate theory is used only when named
    outputs: ClassVar[frozenset[str]] = frozenset()
    best_task_size: ClassVar[int] = 1  # so many points that share work run faster together, however long they take

    # The numbers that the engine honours, besides the seeds. A point that sets any other is refused.
    uses: ClassVar[frozenset[str]]
    # The values of each choice that it has been tested with, as names or traits. Others must be at their defaults.
    accepts: ClassVar[Mapping[str, frozenset[str]]] = {}

    @functools.cached_property
    def reads(self) -> frozenset[str]:
        """The parameters on which its results may depend."""
        return self.uses.union(self.accepts)

    def refusal(self, point: Point, request: Request) -> str | None:
        """Why the engine cannot compute a point, and what to change."""
        return None

    def is_outdated(self, point: Point, request: Request, refused: bool) -> bool:
        """Whether a mend may have changed a stored result, which is `refused` if it is `unsupported` at some time.

        So far only users' rules are asked about, since no mend has changed the result of a built-in one.
        """
        return False

    def relies_on(self, point: Point) -> Sequence["Engine"]:
        """The engines that work on the point for this one, unless its `revision` covers them. They enter the key."""
        return ()

    def shared(self, point: Point) -> Hashable:
        """Points with the same value here (and, if there is a `setup` cost, the same seed) join one task."""
        return None

    @abc.abstractmethod
    def cost(self, point: Point, request: Request) -> Cost:
        """A forecast, by which tasks are cut and ordered."""

    @abc.abstractmethod
    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        """Compute points that have the same `shared` value and, if there is a `setup` cost, the same seed.

        If this raises, each point is tried alone, and those that still raise are `failed`.
        """
