"""What the searches for λ_dip say where they find no ordinary value."""

import math

from learndyn.analysis.phase.reasons import ALWAYS_OVERTRAINED
from learndyn.engine.curves import Status
from learndyn.model.point import Point

Result = tuple[dict[str, float], Status, str]

OVERSHOOT = "the dips last up to a weight_decay at which the steps themselves overshoot. Lower step"


def at_the_top(point: Point) -> Result:
    """The largest λ that is tried has a dip."""
    if point.step:
        return {}, Status.UNSUPPORTED, OVERSHOOT
    return {"lambda_dip": math.inf}, Status.UNBOUNDED, ALWAYS_OVERTRAINED


def none_down_to(decay: float, cause: str) -> str:
    return f"no dip is deep enough down to a weight_decay of about {decay:.1g}. Below that: {cause}"


def too_shallow(noise: float) -> Result:
    """Names the round depth that a standard error of this size allows."""
    decade = 10.0 ** math.floor(math.log10(5 * noise))
    depth = next(digit * decade for digit in (1, 2, 5, 10) if digit * decade >= 5 * noise)
    return {}, Status.UNSUPPORTED, f"noise hides a dip as shallow as dip_depth. Raise dip_depth to about {depth:g}"
