"""What the phase engines say about a row."""

from learndyn.engine.curves import Request
from learndyn.model.point import Point

NO_TEACHER = "gen_error has no meaning without a teacher. Use phase: test_error or train_error, or other labels"
CONSTRAINED = "a constraint takes the place of weight decay"
NO_DIP = "it does not find lambda_dip"
FLAT = "the steady-state error does not depend on weight_decay"
OPTIMUM_UNBOUNDED = "the steady-state error keeps falling as weight_decay grows"
ALWAYS_OVERTRAINED = "from this start the error passes below its steady value at every large weight_decay"
LIMIT = "lambda_opt = 0 stands for the limit of weak decay: at exactly 0 the steady state is worse or does not exist"
UNDERFLOW = "steady-state errors below 1e-200 count as 0, and no boundary is sought among them"
WEAKEST = "lambda_opt = 0 means that the error still falls at the weakest decay tried, where error_opt is taken"
BOUND_ONLY = "curves give only a lower bound on lambda_ot, which can lie far below it"
SIMULATED = "estimated from simulation, with its finite-size shift"
APPROXIMATE = "the solver is an approximate theory"


def undefined(point: Point, request: Request) -> str | None:
    """Why the point has no such error."""
    if request.error == "loss":
        return "it does not find the boundaries of the loss"
    return NO_TEACHER if request.error == "gen_error" and not point.has_teacher else None


def joined(*reasons: str) -> str:
    return "; ".join(reason for reason in reasons if reason)
