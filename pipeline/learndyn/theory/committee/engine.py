"""The solver `committee_ode`."""

import math
from collections.abc import Sequence

from learndyn.engine.base import Context, Cost, Engine, choices
from learndyn.engine.curves import Curves, Request
from learndyn.model import committee_measures
from learndyn.model.activations import ACTIVATIONS, TEACHER_ACTIVATIONS
from learndyn.model.components import Trait
from learndyn.model.point import Point
from learndyn.theory.committee import averages
from learndyn.theory.committee.solve import FIRST_COUNT, SCRAMBLINGS, WORK_LIMIT, solve
from learndyn.theory.committee.symmetry import distinct_overlaps
from learndyn.theory.ode.engine import LATEST_TIME

MOST_ANALYTIC_UNITS, MOST_UNITS = 32, 16  # with closed forms, and without
LEAST_OVERLAP = 1e-9


def _distinct(point: Point) -> int:
    return distinct_overlaps(*point.units)


def _seconds(point: Point, count: int) -> float:
    """Of one evaluation of the equations in each of a point's runs."""
    runs = 1.6 * SCRAMBLINGS if averages.is_sampled(point) else 2
    return runs * averages.seconds(point, count, _distinct(point))


class CommitteeOde(Engine):
    """The closed equations for the overlaps of the hidden units (Saad & Solla 1995; Riegler & Biehl 1995)."""

    name = "committee_ode"
    kind = "theory"
    summary = "Committee machines at alpha = inf, on-line and batch, with any activation, teacher and rule"
    rank = 12
    outputs = frozenset({"train_loss", "overlaps"})
    uses = frozenset({
        "eta", "weight_decay", "temperature", "init_norm", "init_error", "solver", "tolerance", "label_noise",
        "teacher_noise", "schedule_offset", "step", "batch_ratio", "hidden", "teacher_hidden", "init_head",
        "teacher_head", "head_rate",
    })  # fmt: skip
    accepts = choices(
        network={"committee"},
        labels={"sign", "linear", "random", Trait.SINGLE_INDEX, Trait.MULTI_INDEX},
        schedule={"constant", "inverse_time", Trait.EXPLICIT},
        activation={*ACTIVATIONS, Trait.ACTIVATION},
        teacher_activation={*TEACHER_ACTIVATIONS, Trait.ACTIVATION},
    )

    def refusal(self, point: Point, request: Request) -> str | None:
        if not point.complete_set:
            return "needs fresh examples: alpha = inf"
        if "error" in point.rule.asks:
            return "a committee machine's rule cannot ask for the error"
        if max(point.units) > (most := MOST_ANALYTIC_UNITS if averages.is_analytic(point) else MOST_UNITS):
            return f"takes at most {most} hidden units in student and teacher for this model; lower them, or simulate"
        if 0 < abs(point.start_overlaps[0]) < LEAST_OVERLAP * max(point.init_norm, 1e-3):
            return f"rounding would hide so small an overlap; set init_overlap to 0, or to {LEAST_OVERLAP:g} or more"
        if request.horizon > LATEST_TIME:
            return f"goes up to t = {LATEST_TIME:g}; use inf for the steady state"
        if point.step and _seconds(point, FIRST_COUNT) * request.horizon / point.step > WORK_LIMIT / 2:
            return "so many steps would pass the work limit; raise step, or set it to 0 for the gradient flow"
        return None

    def cost(self, point: Point, request: Request) -> Cost:
        span, count, measures = request.horizon * point.eta, 0, len(request.times)
        if averages.is_sampled(point):
            count, measures = int(FIRST_COUNT * min(max(1e-3 / point.tolerance, 1), 64)), 2 * SCRAMBLINGS * measures
            calls = 150 + 3 * span + 1000 * request.wants_steady_state
        else:
            calls = 200 + 100 * math.log1p(span) + request.wants_steady_state * (1500 + 150 * _distinct(point))
        calls = request.horizon / point.step + 3000 * request.wants_steady_state if point.step else calls
        seconds = min(calls * _seconds(point, count), WORK_LIMIT) + measures * committee_measures.seconds(point)
        size = sum(point.units)
        return Cost(3e-3 + seconds, memory=1e7 + 100.0 * len(request.times) * size**2 + 100.0 * count * size)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        for row, point in enumerate(points):
            solve(point, curves, row)
        return curves
