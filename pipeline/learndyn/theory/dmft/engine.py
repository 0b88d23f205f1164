"""The engine `dmft`."""

import abc
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from learndyn.engine.base import (
    ANY_MOMENTUM,
    ANY_SPECTRUM,
    CLUSTER_SHAPE,
    MOMENTUM,
    SPECTRUM,
    Context,
    Cost,
    Engine,
    Unsupported,
    choices,
)
from learndyn.engine.curves import BLOWN_UP, Curves, Request, Status
from learndyn.engine.reasons import STEP_TOO_LONG, UNAVERAGED
from learndyn.model.clock import nearest_step
from learndyn.model.components import Trait
from learndyn.model.force import Force
from learndyn.model.labels import has_no_mean
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.model.variables import VARIABLES
from learndyn.theory.dmft import cavity, dynamics, recovery, steady, work
from learndyn.theory.dmft.basis import IllConditioned
from learndyn.theory.dmft.process import StepTooLong
from learndyn.theory.tails import has_faults

LARGEST_ALPHA = 1e4
SMALLEST_ALPHA = 1e-3
_ROUNDED = "rounding errors in dmft grew too large. Ask for earlier times, or change tolerance"
_MOST_TIMES = 5000
_MOST_TIMES_WITH_OUTPUTS = 300


def enter(
    point: Point, curves: Curves, row: int, solution: dynamics.Solution, when: range,
    method: dynamics.Method = dynamics.PERCEPTRONS,
) -> None:  # fmt: skip
    """Put a solution for the times `when`."""
    good, count = slice(when.start, when.start + solution.count), solution.count
    uncertainties = {f"{name}_uncertainty": values for name, values in solution.uncertainties.items()}
    for name, values in (solution.values | uncertainties).items():
        if "waiting_time" in VARIABLES[name].dims:
            curves[name][row, good, good] = values[:count, :count]
        else:
            curves[name][row, good] = values[:count]
    if solution.status == Status.OK and solution.reason:
        curves.flag(row, Status.OK, solution.reason, good)
    if count:
        errors = method.in_units(point, solution.values, solution.uncertainties)[:, :count]
        if len(loose := np.flatnonzero(errors.max(axis=0) > point.tolerance)):
            curves.flag(row, Status.OK, dynamics.LOOSE, when.start + loose)
    if count < len(when):
        curves.flag(row, solution.status, solution.reason, slice(good.stop, when.stop))
    if solution.blow_up_time < math.inf:
        curves.flag(row, Status.DIVERGED, BLOWN_UP, np.array(curves.request.times) >= solution.blow_up_time)


def times_reached(point: Point, request: Request) -> np.ndarray:
    reached, times = np.array(request.times), request.finite_times
    if point.step:
        reached[: len(times)] = [point.step * nearest_step(min(t, 1e300 * point.step), point.step) for t in times]
    return reached


class SamplingEngine(Engine):
    """What the engines of this package share: their limits, and how an obstacle is reported."""

    kind = "theory"
    at_infinity: ClassVar[str]  # the solver of the same models at α = inf

    def refusal(self, point: Point, request: Request) -> str | None:
        if point.complete_set:
            return f"it needs a finite alpha; use solver '{self.at_infinity}' at alpha = inf"
        if not SMALLEST_ALPHA <= point.alpha <= LARGEST_ALPHA:
            return f"it needs alpha between {SMALLEST_ALPHA:g} and {LARGEST_ALPHA:g}; for a larger set, use alpha: inf"
        if "error" in point.rule.asks:
            return "a rule that asks for 'error' has a theory only at alpha = inf"
        if len(request.times) > (_MOST_TIMES_WITH_OUTPUTS if request.has_large_outputs else _MOST_TIMES):
            return f"it takes at most {_MOST_TIMES} times, or {_MOST_TIMES_WITH_OUTPUTS} with further outputs"
        return None

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        for row, point in enumerate(points):
            self.fill(point, curves, row)
        return curves

    def fill(self, point: Point, curves: Curves, row: int) -> float:
        """Compute one row. Returns the nominal seconds of its sampling, which `cost` can only guess."""
        try:
            if has_no_mean(point.labels, np.square):  # the uncertainties of its samples would never fall
                raise Unsupported("the teacher's labels have no finite variance; clip them, or use the simulation")
            return self.solve(point, curves, row)
        except StepTooLong:
            curves.flag(row, Status.UNSUPPORTED, STEP_TOO_LONG)
        except IllConditioned:
            curves.flag(row, Status.UNSUPPORTED, _ROUNDED)
        except Unsupported as obstacle:
            curves.flag(row, Status.UNSUPPORTED, str(obstacle))
        return 0.0

    @abc.abstractmethod
    def solve(self, point: Point, curves: Curves, row: int) -> float:
        """`fill`, which may raise at an obstacle."""


class Dmft(SamplingEngine):
    """Wong, Li & Tong's cavity equations 5-9 (Mace & Coolen's section 5.2), solved by sampling for any force."""

    name = "dmft"
    at_infinity = "ode"
    summary = "Any rule at finite alpha, batch, mini-batch and on-line: two-time mean-field theory, with uncertainties"
    rank = 40
    outputs = frozenset({"two_time", "fields", "train_loss"})
    uses = frozenset({
        "eta", "alpha", "weight_decay", "temperature", "reduction", "init_norm", "init_error", "label_noise",
        "teacher_noise", "teacher_bias", "bias_rate", "init_bias", "schedule_offset", "step",
        "batch_fraction", "input_noise", "averaging_time", "solver", "tolerance",
        "data", *MOMENTUM, *SPECTRUM, *CLUSTER_SHAPE,
    })  # fmt: skip
    accepts = (
        ANY_MOMENTUM
        | ANY_SPECTRUM
        | choices(
            labels={"sign", "linear", "random", "parity", Trait.SINGLE_INDEX, Trait.MIXTURE},
            schedule={"constant", "inverse_time", Trait.EXPLICIT},
            constraint={"none", "decay", "normalize"},
        )
    )

    def is_outdated(self, point: Point, request: Request, refused: bool) -> bool:
        if not (refused and request.wants_steady_state and cavity.is_gradient_descent(point)):
            return False
        return has_faults(point) or (recovery.has_kink(point) and cavity.has_equilibrium(point))

    def cost(self, point: Point, request: Request) -> Cost:
        finite = work.forecast(point, request) if request.finite_times else Cost(0.0)
        if not request.wants_steady_state:
            return finite
        last = steady.forecast(point, request)
        return Cost(finite.seconds + last.seconds, memory=max(finite.memory, last.memory))

    def solve(self, point: Point, curves: Curves, row: int) -> float:
        request, force, seconds = curves.request, Force(point), 0.0
        times = request.finite_times
        if "two_time" in request.outputs and point.averaging_time:
            curves.flag(row, Status.OK, UNAVERAGED)
        reached = times_reached(point, request)
        if times:
            solution = dynamics.solve(point, force, replace(request, times=times))
            enter(point, curves, row, solution, range(len(times)))
            seconds += solution.seconds
        if reached[0] == 0:  # the start knows nothing of the training set
            start = measure(point._replace(alpha=math.inf), *point.start_overlaps, point.init_bias)
            if request.wants_train_loss(point):
                start["train_loss"] = start["loss"]
            curves.put(row, start | {f"{name}_uncertainty": 0 * value for name, value in start.items()}, reached == 0)
        curves.put(row, {"time_reached": reached})
        if request.wants_steady_state:
            if times and curves.status[row, -2] == Status.DIVERGED:
                curves.flag(row, Status.DIVERGED, BLOWN_UP, -1)
            else:
                solution = steady.solve(point, force, request)
                enter(point, curves, row, solution, range(len(times), len(times) + 1))
                seconds += solution.seconds
        return seconds
