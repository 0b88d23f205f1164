"""Batch learning of a fixed set, for any rule: gradient descent, or its flow (Wong, Li & Tong 1999, eq. 1).

The points of one training set are the columns of two matrix products per evaluation of the force. Each
column keeps its own clock, so its steps depend on that point alone.
"""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from learndyn.engine.base import Context, Cost, Engine
from learndyn.engine.curves import Curves, Request
from learndyn.engine.reasons import DIFFUSES
from learndyn.functions.jit import kernel
from learndyn.model.point import Point
from learndyn.simulation import problem
from learndyn.simulation.batch.flow import AdaptiveFlow
from learndyn.simulation.batch.inertia import AdaptiveMomentumFlow, NoisyMomentumFlow
from learndyn.simulation.batch.langevin import NoisyFlow
from learndyn.simulation.batch.learner import ACCEPTS, PARAMETERS, UNDECIDED, Learner, Work
from learndyn.simulation.batch.lockstep import MOST_COLUMNS, Lockstep
from learndyn.simulation.batch.reasons import JUMPS, UNCONTROLLED
from learndyn.simulation.batch.run import MOST_EVALUATIONS, Run, measuring_seconds, steady_budget, stepping_refusal
from learndyn.simulation.batch.stepper import Stepper, descent_of
from learndyn.simulation.batch.training_set import (
    TrainingSet,
    diffuses,
    guessed_top_eigenvalue,
    set_curvature,
    set_refusal,
    with_data,
)
from learndyn.simulation.observe import field_density, measure_weights, on_set, overlaps


def is_single(point: Point) -> bool:
    """Whether the products may be in float32. Its rounding must not spoil a tight `flow_tolerance`."""
    return point.precision == "float32" and (point.step > 0 or point.flow_tolerance >= 1e-5)


def _undecided(point: Point, x: np.ndarray, norm: np.ndarray) -> np.ndarray:
    """Whether far more fields x (state, p) lie within the numerical error of 0 than a smooth density puts there."""
    error = 1e-6 if is_single(point) else 1e-14
    if not point.step and not point.temperature:
        error = max(error, min(point.flow_tolerance, 1e-3))
    near = np.count_nonzero(np.abs(x) < error * norm[:, None], axis=1)
    return near > 2 + 10 * error * x.shape[1]


def _seconds_per_evaluation(point: Point) -> float:
    """For one point, when some tens of them share the matrix products."""
    return 3e-5 + point.alpha * point.N * (1e-8 + point.N * (6e-11 if is_single(point) else 1.2e-10))


@kernel
def _scaled(on_weights: np.ndarray, on_bias: float, scale: float) -> np.ndarray:
    v = np.empty(len(on_weights) + 1)
    for i in range(len(on_weights)):
        v[i] = scale * on_weights[i]
    v[-1] = scale * on_bias
    return v


class SetLearner(Learner):
    """A student of a fixed set. `X` is the set's inputs, in the precision of the products."""

    saved = (*Learner.saved, "examples")
    block = 64

    def __init__(self, point: Point, data: TrainingSet, X: np.ndarray) -> None:
        super().__init__(point)
        self.data, self.X, self.S = data, X, data.labels(point)
        self.start = np.append(problem.start(point, data.B), point.init_bias)
        self.examples = problem.generator(point, problem.Stream.EXAMPLES)
        self.deterministic = point.temperature == 0 and point.batch_fraction == 1
        if is_single(point):
            self.smallest_norm = 1e-25

    def mean_force(self, w: np.ndarray, scale: float) -> Work[np.ndarray]:
        point = self.point
        f, total = self.forces((yield w[:-1]), w[-1], self.S)
        if point.batch_fraction < 1:
            f *= self.examples.random(len(f)) < point.batch_fraction
            total = float(f.sum())
        return _scaled((yield f), point.bias_rate * total, scale / (len(f) * point.batch_fraction))

    def curvature(self, mean: float, steepest: float) -> float:
        return set_curvature(mean, steepest, *self.data.scales, len(self.S))

    def no_steady_state(self) -> str | None:
        return DIFFUSES if diffuses(self.point, len(self.S)) else None

    def observe(self, w: np.ndarray, request: Request) -> dict[str, np.ndarray]:
        J, bias = w[:, :-1], w[:, -1]
        x, norm = J.astype(self.X.dtype) @ self.X.T + bias[:, None], np.hypot(*overlaps(J, self.data.B))
        values = measure_weights(self.point, J, self.data.B, bias) | on_set(self.point, request, x, self.S, norm)
        values[UNDECIDED] = 1.0 * _undecided(self.point, x, norm)
        if "fields" in request.outputs:
            y = self.data.z + self.point.teacher_bias
            values["field_density"] = np.array([field_density(request, x[i], y, n) for i, n in enumerate(norm)])
        return values


def expected_evaluations(point: Point, horizon: float, times: int, jumps: bool = False) -> float:
    """About how often the force is evaluated. Of the rules with jumps, only the built-in one is known in advance."""
    if point.step:
        return horizon / point.step
    drive, jumps = point.eta * point.kappa, jumps or point.rule.name == "perceptron"
    rate = point.weight_decay + drive * (math.sqrt(guessed_top_eigenvalue(point)) + point.alpha**-0.5) ** 2 / 2
    rate /= math.sqrt(max(rate * point.memory_time, 1))  # with momentum, a stiff mode oscillates instead
    relaxations, swings = horizon * rate, rate * min(point.memory_time, horizon)
    if point.temperature:
        chatter = min(25 * (drive / point.alpha) ** 2 / point.temperature, 1000 * drive) * horizon * jumps
        return min(100 + 4 * times + 12 * relaxations * max(swings, 1) ** 0.25 + chatter, MOST_EVALUATIONS)
    if jumps:
        return min(0.03 * drive * horizon / max(point.flow_tolerance, 1e-6), MOST_EVALUATIONS)
    if point.has_momentum:
        return min(10 * (1 + swings) ** (4 / 3) * point.flow_tolerance ** (-1 / 3) + 4 * relaxations, MOST_EVALUATIONS)
    return 8 * point.flow_tolerance ** (-1 / 3) + 8 * math.sqrt(relaxations)


def _evaluations_to_rest(point: Point, horizon: float, times: int) -> float:
    """Without noise, weight decay brings the student to rest in about 16/λ. The factor for a flow is a measured one."""
    if point.temperature or point.batch_fraction < 1 or not point.weight_decay:
        return math.inf
    return (1 if point.step else 3.5) * expected_evaluations(point, horizon + 16 / point.weight_decay, times)


def stepper_of(learner: Learner) -> Stepper:
    """The integrator that the point of a student on a fixed set asks for."""
    if learner.point.step:
        return descent_of(learner)
    if learner.point.temperature:
        asked = learner.point.flow_tolerance != Point._field_defaults["flow_tolerance"]
        flow = NoisyMomentumFlow if learner.point.has_momentum else NoisyFlow
        return flow(learner, caveat="; ".join([JUMPS] * learner.jumps + [UNCONTROLLED] * asked))
    return (AdaptiveMomentumFlow if learner.point.has_momentum else AdaptiveFlow)(learner)


class Descent(Engine):
    name = "descent"
    kind = "simulation"
    summary = "batch learning at finite alpha, any rule: gradient descent or its flow, as matrix products"
    rank = 20
    best_task_size = 64
    outputs = frozenset({"fields", "two_time", "train_loss"})
    uses = PARAMETERS | {"reduction", "batch_fraction", "flow_tolerance", "precision", "data"}
    accepts = ACCEPTS

    def refusal(self, point: Point, request: Request) -> str | None:
        if reason := set_refusal(point):
            return reason
        if "error" in point.rule.asks:
            return "the rule asks for `error`, which the theory supplies at alpha = inf only. Use alpha: inf"
        return stepping_refusal(point, request, point.step)

    def shared(self, point: Point) -> Hashable:
        return problem.inputs_key(point), is_single(point)

    def cost(self, point: Point, request: Request) -> Cost:
        N, p, times, horizon = point.N, point.alpha * point.N, len(request.times), request.horizon
        evaluations = expected_evaluations(point, horizon, times)
        each = _seconds_per_evaluation(point)
        if request.wants_steady_state:
            searching = 16 * evaluations + steady_budget(each) / (2 if point.temperature else 10)
            evaluations = min(searching, _evaluations_to_rest(point, horizon, times))
        held = times if "two_time" in request.outputs or point.averaging_time else min(times, 64)
        memory = 8 * (1.6 * N * p + MOST_COLUMNS * (3 * p + (held + 80) * N) + 256 * p)
        seconds = 1e-3 + (evaluations + times) * each + measuring_seconds(point, request)
        # A narrow product is bound by reading the inputs, which costs as much as three columns more.
        return with_data(Cost(seconds, 1e-8 * N * p + 3 * evaluations * each, memory), point, times)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        data, curves = TrainingSet(points[0]), Curves(len(points), request)
        X = data.X.astype(np.float32) if is_single(points[0]) else data.X

        def begin(point: Point) -> Run:
            stepper, budget = stepper_of(SetLearner(point, data, X)), steady_budget(_seconds_per_evaluation(point))
            return Run(stepper, request, budget, math.inf if point.step else MOST_EVALUATIONS)

        Lockstep(begin, curves, context.checkpoints).together(points, X)
        return curves
