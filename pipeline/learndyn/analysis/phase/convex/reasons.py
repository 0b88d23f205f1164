"""What `convex_phase` says about a row."""

from learndyn.analysis.phase.convex.optimum import NoEquilibrium
from learndyn.analysis.phase.convex.transient import OutOfWork

ALWAYS = "the error passes below its steady value even at the strongest weight_decay tried"
NULL_SPACE = (
    "where lambda_ot is unbounded, the dips at large weight_decay are too shallow to matter; "
    "at alpha < 1 they come from examples that push early and then stop, whose useful trace decay erases. "
    "Ask for lambda_dip"
)
WINDOW = (
    "with smooth costs at alpha < 1, lambda_ot holds for times up to about 200/weight_decay; "
    "later, ever rarer examples decide, and the boundary could lie higher"
)
FEW_FLAT = (
    "lambda_ot leaves out the examples on which the force is flat, fewer than one in a million; "
    "at alpha < 1 they decide the very latest times, and the boundary could lie higher"
)
NO_OVERTRAINING = "lambda_ot = 0 means no overtraining down to the weakest decay tried, which is its uncertainty"
NO_DIP = "lambda_dip = 0 means no such dip down to the weakest decay tried, which is its uncertainty"
ESTIMATE = "at T > 0 lambda_ot is extrapolated from finite times; its lower bound needs no extrapolation"
BOUND = "at T > 0 curves reach finite times only, and give a lower bound on lambda_ot"
UNSETTLED = f"{BOUND}; here they are too short or too noisy to be extrapolated"
NOISY_DIP = "lambda_dip is out of reach: dips of this depth are lost in the sampling error. Raise dip_depth"
SHORT_CURVES = "lambda_dip is out of reach: at so weak a decay the curves cannot be followed to their end"


def lost(boundary: str, cause: Exception) -> str:
    """Why a boundary was not found."""
    if isinstance(cause, OutOfWork):
        return f"{boundary} is out of reach: at so weak a decay the flow is too stiff for the work limit"
    if isinstance(cause, NoEquilibrium):
        return f"{boundary} is out of reach: the static equations lose their solution at weak decay"
    return f"{boundary} is out of reach: {cause}"
