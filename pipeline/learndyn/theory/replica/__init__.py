"""Dynamical replica theory for restricted training sets, in three closures. All are approximations."""

from collections.abc import Sequence
from typing import ClassVar

from learndyn.engine.base import Context, Cost, Engine
from learndyn.engine.curves import Curves, Request
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.point import Point
from learndyn.theory.replica.closure import Closure
from learndyn.theory.replica.curve import trace
from learndyn.theory.replica.density import LargeAlpha, ReplicaSymmetric
from learndyn.theory.replica.gaussian import ConditionallyGaussian
from learndyn.theory.tails import has_faults


class _ReplicaEngine(Engine):
    kind = "theory"
    exact = False
    outputs = frozenset({"fields", "train_loss"})
    uses = frozenset(
        {"eta", "alpha", "weight_decay", "temperature", "reduction", "init_norm", "init_error", "input_noise"}
    )
    closure: ClassVar[type[Closure]]
    seconds: ClassVar[float]  # to t = 10, at eta = 1

    def refusal(self, point: Point, request: Request) -> str | None:
        if point.complete_set:
            return "it needs a finite alpha; use solver 'ode' at alpha = inf"
        if point.init_norm < 1e-12:
            return "it needs weights to start from; set init_norm to at least 1e-12, such as 0.001"
        if point.init_error >= 0.5 and point.rule == BUILTIN_RULES["optimal"]:
            return "the optimal rule's force is infinite at an error of 1/2; set init_error below 0.5"
        least = self.closure.least_error
        if not least <= point.init_error <= 1 - least:
            return f"it needs a start at an angle to the teacher; set init_error between {least} and {1 - least}"
        return None

    def is_outdated(self, point: Point, request: Request, refused: bool) -> bool:
        return refused and has_faults(point)

    def cost(self, point: Point, request: Request) -> Cost:
        horizon = request.horizon + (
            20 / point.weight_decay if request.wants_steady_state and point.weight_decay else 0
        )
        bins = request.field_bins * ("fields" in request.outputs)
        seconds = min(self.seconds * (0.2 + 0.08 * horizon * point.eta * point.kappa), 40)
        return Cost(seconds + len(request.times) * (2e-3 + 3e-4 * bins), memory=3e7 + 8 * len(request.times) * bins**2)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        for row, point in enumerate(points):
            trace(self.closure, point, curves, row)
        return curves


class Replica(_ReplicaEngine):
    name = "replica"
    summary = "Approximation: replica-symmetric dynamics of the field density at finite alpha, for any odd rule"
    rank = 50
    closure = ReplicaSymmetric
    seconds = 2.0


class ReplicaLargeAlpha(_ReplicaEngine):
    name = "replica_large_alpha"
    summary = "Approximation: replica dynamics with the saddle point at its large-alpha limit, for any odd rule"
    rank = 51
    closure = LargeAlpha
    seconds = 1.0


class ReplicaGaussian(_ReplicaEngine):
    name = "replica_gaussian"
    summary = "Approximation: replica dynamics with Gaussian student fields given the teacher's, for any odd rule"
    rank = 52
    closure = ConditionallyGaussian
    seconds = 0.3


ENGINES = (Replica(), ReplicaLargeAlpha(), ReplicaGaussian())
