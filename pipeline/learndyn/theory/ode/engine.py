"""The solver `ode`."""

import math
from collections.abc import Sequence

from learndyn.engine.base import (
    ANY_MOMENTUM,
    ANY_SPECTRUM,
    CLUSTER_SHAPE,
    MOMENTUM,
    SPECTRUM,
    Context,
    Cost,
    Engine,
    choices,
)
from learndyn.engine.curves import Curves, Request
from learndyn.model.components import Trait
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR
from learndyn.theory.ode import mode_solve
from learndyn.theory.ode.discrete_map import MOST_STEPS
from learndyn.theory.ode.flow import undefined
from learndyn.theory.ode.solve import solve
from learndyn.theory.tails import has_faults

LATEST_TIME = 1e15


class Ode(Engine):
    """The closed equations for the order parameters (Mace & Coolen 1998, sections 2 to 4)."""

    name = "ode"
    kind = "theory"
    summary = "Any rule at alpha = inf, on-line and batch, exactly, from the closed equations for Q, R and the bias"
    rank = 10
    outputs = frozenset({"two_time", "fields", "train_loss"})
    uses = frozenset(
        {"eta", "weight_decay", "temperature", "init_norm", "init_error", "solver"}
        | {"label_noise", "teacher_bias", "bias_rate", "init_bias", "input_noise", "averaging_time"}
        | {"teacher_noise", "schedule_offset", "step", "batch_ratio", *MOMENTUM, *SPECTRUM, *CLUSTER_SHAPE}
    )
    accepts = choices(
        labels={"sign", "linear", "random", "parity", "clusters", Trait.SINGLE_INDEX},
        schedule={"constant", "inverse_time", "normalizing", "optimal", Trait.EXPLICIT},
        constraint={"none", "decay", "normalize"},
        **ANY_MOMENTUM,
        **ANY_SPECTRUM,
    )

    def refusal(self, point: Point, request: Request) -> str | None:
        if not point.complete_set:
            return "ode needs a complete training set: alpha = inf"
        if request.horizon > LATEST_TIME:
            return f"ode goes up to t = {LATEST_TIME:g}; use inf for the steady state"
        if point.mode == "batch" and point.step:
            if request.horizon > MOST_STEPS * point.step:
                return f"ode takes at most {MOST_STEPS:,} steps; raise step, or set it to 0 for the gradient flow"
            if request.wants_steady_state and "error" in point.rule.asks:
                return "ode has no steady state for a rule that asks for the error at a finite step; set step to 0"
        return undefined(point) or (mode_solve.refusal(point, request) if mode_solve.has_modes(point) else None)

    def is_outdated(self, point: Point, request: Request, refused: bool) -> bool:
        # Real labels were also refused once the student had reached the teacher. Along one line, noise was weighed.
        return refused and (point.labels == LINEAR or has_faults(point, noise=False))

    def cost(self, point: Point, request: Request) -> Cost:
        count = len(request.times)
        if point.mode == "batch" and point.step:
            steps = request.horizon / point.step
            calls, memory = steps + 3000 * request.wants_steady_state, 100.0 * steps
        else:
            calls, memory = 2000.0 if request.wants_steady_state or request.horizon > 1e3 else 600.0, 1e7
            calls += count * (200 if point.averaging_time else 15 if point.mode == "online" else 0)
        plane = (point.labels == LINEAR or point.labels.function) and point.rule.name != "adaline"
        noisy = point.labels.function and (point.labels.asks or point.teacher_noise)
        seconds = 1e-3 + calls * (2.5e-5 if not plane else 4e-3 if noisy else 4e-4)
        if mode_solve.has_modes(point):  # a binned spectrum is solved twice
            L = point.mode_count
            seconds = (seconds + 1e-4 * calls) * (1 if L <= mode_solve.FEW_MODES else math.log10(L)) + 5e-7 * L
            memory = 3e7 + 150.0 * L
        pairs = count**2 if "two_time" in request.outputs else 0
        bins = count * (request.field_bins + 1) ** 2 if "fields" in request.outputs else 0
        return Cost(seconds + 5e-8 * pairs + 1e-6 * bins, memory=memory + 2e4 * count + 60.0 * pairs + 200.0 * bins)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        for row, point in enumerate(points):
            solve(point, curves, row)
        return curves
