"""Batch learning of the complete set (Mace & Coolen 1998, section 4.4), from fresh samples.

Integrating the averaged force would only restate the theory, so every evaluation of the force draws M new
examples. Their sampling noise acts like on-line noise of weight D = N·step/M. For the flow, the step is chosen
to make D at most 1/N, the size of the other finite-N effects.
"""

import math
from collections.abc import Sequence

from learndyn.engine.base import Context, Cost, Engine
from learndyn.engine.curves import Curves, Request, Status
from learndyn.exceptions import InputError, RuleError
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.model.teachers import PARITY
from learndyn.simulation.batch import fresh_samples
from learndyn.simulation.batch.fresh_samples import FreshLearner, batch_size
from learndyn.simulation.batch.inertia import NoisyMomentumFlow
from learndyn.simulation.batch.langevin import FIRST_STEP, NoisyFlow
from learndyn.simulation.batch.learner import ACCEPTS, PARAMETERS, Learner
from learndyn.simulation.batch.lockstep import Lockstep
from learndyn.simulation.batch.run import MOST_EVALUATIONS, Run, measuring_seconds, steady_budget, stepping_refusal
from learndyn.simulation.batch.stepper import descent_of
from learndyn.simulation.batch.training_set import top_eigenvalue

_LARGEST_N = 4096  # D = 1/N takes N² examples per unit of time
_NOISE_CAVEAT = (
    f"above N = {_LARGEST_N}, sampling noise D = N step/M no longer falls as 1/N. Raise batch_size to lower it"
)


def longest_step(point: Point) -> float:
    """The step, or the longest that the flow may take.

    A Runge-Kutta step averages four samples with the weights (1, 2, 2, 1)/6, so its noise is that of 3.6 M examples.
    """
    M = min(batch_size(point), 10 * point.N)  # a larger sample than the default lowers the noise
    return point.step or 3.6 * M / (point.N * min(point.N, _LARGEST_N) * max(point.eta, 1))


def fresh_refusal(point: Point, request: Request) -> str | None:
    """Why no engine for batch learning on fresh samples can take a point, if none can."""
    if point.mode != "batch" or not point.complete_set:
        return "it simulates batch learning at alpha = inf only"
    return stepping_refusal(point, request, longest_step(point))


def fresh_evaluations(point: Point, request: Request) -> float:
    """About how often the force is evaluated up to the last finite time."""
    steps = request.horizon / longest_step(point)
    if point.step:
        return steps
    rate = point.eta * top_eigenvalue(point) + 2 * point.weight_decay
    rate /= math.sqrt(max(rate * point.memory_time, 1))  # with momentum, a stiff mode oscillates instead
    return 6 * (steps + len(request.times) + request.horizon * rate)


def _needs_weights(point: Point) -> bool:
    """Whether (R, P, θ) is not enough to go on from, even with Gaussian inputs."""
    return bool(point.averaging_time) or point.has_spectrum or point.has_momentum


def _learner_type(point: Point, request: Request) -> type[FreshLearner]:
    if point.inputs == "binary":
        return fresh_samples.BinaryLearner
    if point.labels == PARITY:
        return fresh_samples.ExplicitGaussianLearner
    if _needs_weights(point) or "two_time" in request.outputs:
        return fresh_samples.GaussianLearner
    return fresh_samples.ChainLearner


def _seconds_per_evaluation(point: Point) -> float:
    per_input = 2e-10 if point.inputs == "binary" else 1.2e-8 if point.labels == PARITY else 0.0
    per_weight = 1e-7 if point.inputs == "binary" else 3e-8 if _needs_weights(point) else 0.0
    return 6e-5 + batch_size(point) * (3e-8 + per_input * point.N) + per_weight * point.N


def _schedule_table(point: Point, request: Request, context: Context) -> ScheduleTable | None:
    if "error" not in point.rule.asks:
        return None
    if context.schedule_table is None:
        raise InputError("the rule asks for `error`, and no theory was given to supply it")
    first, last = point.step / 2 or FIRST_STEP / 2, request.horizon + point.step
    if request.wants_steady_state:  # as far as a search for the steady state can get
        windows = 256 * max(last + point.averaging_time, 2 / (point.eta + point.weight_decay or 1), 64 * point.step)
        last = max(windows, 2 * steady_budget(_seconds_per_evaluation(point)) * longest_step(point))
    return context.schedule_table(point, first, max(last, 2 * first))


def fresh_run(learner: Learner, request: Request, seconds_per_evaluation: float, one_path: bool = True) -> Run:
    """The run of a student of fresh samples."""
    point = learner.point
    budget, step = steady_budget(seconds_per_evaluation), longest_step(point)
    if point.step:
        return Run(descent_of(learner), request, budget)
    flow_type = NoisyMomentumFlow if point.has_momentum else NoisyFlow
    flow = flow_type(learner, step, one_path, _NOISE_CAVEAT if point.N > _LARGEST_N else "")
    return Run(flow, request, budget, MOST_EVALUATIONS + 16 * request.horizon / step)


class FreshBatch(Engine):
    name = "fresh_batch"
    kind = "simulation"
    summary = "batch learning at alpha = inf, any rule: a fresh sample of batch_size examples at every step"
    rank = 20
    outputs = frozenset({"fields", "two_time", "train_loss"})
    uses = PARAMETERS | {"batch_size"}
    accepts = ACCEPTS

    def refusal(self, point: Point, request: Request) -> str | None:
        return fresh_refusal(point, request)

    def cost(self, point: Point, request: Request) -> Cost:
        each, times = _seconds_per_evaluation(point), len(request.times)
        evaluations = fresh_evaluations(point, request)
        if request.wants_steady_state:
            evaluations = 16 * evaluations + steady_budget(each) / 2
        weights = 0 if _learner_type(point, request) is fresh_samples.ChainLearner else point.N
        held = (
            60
            + 150 * (point.inputs == "binary")
            + (times + 128) * bool(point.averaging_time or request.has_large_outputs)
        )
        seconds = 1e-3 + 2e-4 * times + evaluations * each + measuring_seconds(point, request)
        return Cost(seconds, 0.0, 2e7 + 8 * held * weights)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        tables: dict[Point, ScheduleTable | None] = {}

        def begin(point: Point) -> Run:
            learner = _learner_type(point, request)(point, tables.pop(point))
            one_path = not isinstance(learner, fresh_samples.ChainLearner)
            return fresh_run(learner, request, _seconds_per_evaluation(point), one_path)

        lockstep = Lockstep(begin, curves, context.checkpoints)
        for row, point in enumerate(points):
            try:
                tables[point] = _schedule_table(point, request, context)
            except RuleError:
                raise
            except InputError as error:
                curves.flag(row, Status.UNSUPPORTED, str(error))
            else:
                lockstep.alone(row, point)
        return curves
