"""What the phase engines say about a row."""

import math
from collections.abc import Mapping

from learndyn.engine.curves import Request
from learndyn.model.point import Point

NO_TEACHER = "gen_error has no meaning without a teacher. Use phase: test_error or train_error, or other labels"
CONSTRAINED = "a constraint takes the place of weight decay"
NO_LOSS = "this rule has no loss. Give it one with @rule(loss=...), or use phase: gen_error"
NOT_LAMBDA_DIP = "it does not find lambda_dip"
FLAT = "the steady-state error does not depend on weight_decay"
OPTIMUM_UNBOUNDED = "the steady-state error keeps falling as weight_decay grows"
ALWAYS_OVERTRAINED = "from this start the error passes below its steady value at every large weight_decay"
LIMIT = "lambda_opt = 0 stands for the limit of weak decay: at exactly 0 the steady state is worse or does not exist"
UNDERFLOW = "steady-state errors below 1e-200 count as 0, and no boundary is sought among them"
NO_GAIN = "at lambda_opt the loss has no dip below its steady value, so there is no time at which to stop early"
NO_GAIN_SEEN = "at lambda_opt no dip of the loss was resolved, so there is no time at which to stop early"
WEAKEST = "lambda_opt = 0 means that the error still falls at the weakest decay tried, where error_opt is taken"
BOUND_ONLY = "curves give only a lower bound on lambda_ot, which can lie far below it"
OSCILLATES = (
    "with momentum a dip may be an overshoot rather than overtraining, and the curves' times can miss its bottom, "
    "so early_stopping_gain is a lower bound too"
)
SIMULATED = "estimated from simulation, with its finite-size shift"
APPROXIMATE = "the solver is an approximate theory"


def undefined(point: Point, request: Request) -> str | None:
    """Why the point has no such error."""
    if request.error == "loss" and not point.rule.has_loss:
        return NO_LOSS
    return NO_TEACHER if request.error == "gen_error" and not point.has_teacher else None


def about_stopping(error: str, values: Mapping[str, float]) -> str:
    """Where curves of limited accuracy show no dip of the loss at λ_opt."""
    return NO_GAIN_SEEN if error == "loss" and values.get("early_stopping_time") == math.inf else ""


def joined(*reasons: str) -> str:
    return "; ".join(reason for reason in reasons if reason)
