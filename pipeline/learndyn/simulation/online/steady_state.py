"""How long an on-line run waits for its steady state, and when it need not wait at all."""

import math

from learndyn.engine.curves import Request, Status
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.point import Point
from learndyn.model.schedules import CONSTANT, INVERSE_TIME
from learndyn.model.students import PERCEPTRON, TWO_LAYER
from learndyn.model.teachers import SIGN
from learndyn.simulation.problem import set_size
from learndyn.simulation.scheduling import CHANGING, outlook
from learndyn.simulation.stationarity import LEAST_WINDOWS, SAMPLES, UNSETTLED, Verdict, relaxation_time, varying_modes

# A run may last this many of its slowest known time scales, within these bounds on its estimated seconds.
# Estimates stand in for the clock, so that a verdict does not depend on the machine.
TIME_SCALES = 4096
LEAST_SECONDS, MOST_SECONDS = 2.0, 240.0

_MEND = "Set weight_decay above 0 or a constraint, or use finite times"
_AGEING = "no steady state is ever reached, as the inverse_time rate keeps falling. Use finite times"
_DIFFUSING = f"no steady state: heat spreads the weights without bound in directions that no example holds. {_MEND}"
_GROWING = f"no steady state: under this rule the weights grow for ever. {_MEND}"
_HEBB = BUILTIN_RULES["hebb"]
_ALWAYS_TOWARDS_TEACHER = {BUILTIN_RULES[name] for name in ("perceptron", "logistic", "backprop")}


def known_outcome(point: Point) -> Verdict | None:
    """The verdict at time inf, where it is known without a run."""
    if point.schedule == INVERSE_TIME:
        return Verdict(Status.UNSUPPORTED, _AGEING, {})
    settled, late, _ = outlook(point.schedule)
    if settled == math.inf:
        return Verdict(Status.UNSUPPORTED, CHANGING, {})
    if point.weight_decay > 0 or point.constraint != "none" or point.network != PERCEPTRON:
        return None
    dimensions = round(varying_modes(point)[0] * point.N)
    if point.temperature > 0 and (point.eta * late == 0 or (not point.complete_set and set_size(point) < dimensions)):
        return Verdict(Status.DIVERGED, _DIFFUSING, {})
    if point.eta == 0 or point.schedule != CONSTANT or point.labels.function:
        return None
    # f S ≥ 0 raises J·B at every step, and the errors never end unless the inputs leave a gap around the teacher's
    # plane. Binary ones do if they are few, or if a spectrum rests the teacher on few of them.
    gapless = dimensions > 1 if point.inputs == "gaussian" else point.N >= 64 and not point.has_spectrum
    endless = point.complete_set and gapless
    noiseless = point.label_noise == point.teacher_noise == 0
    clean = point.labels == SIGN and noiseless and point.teacher_bias == 0 and point.init_error > 0
    if point.rule == _HEBB or (
        endless and clean and point.rule in _ALWAYS_TOWARDS_TEACHER and min(point.rule_arguments, default=0) >= 0
    ):
        return Verdict(Status.DIVERGED, _GROWING, {})
    return None


def windows(point: Point, request: Request, step: float, step_seconds: float) -> tuple[float, int] | Verdict:
    """Where the first doubling window starts and how many the budget allows, or the verdict if no run is needed."""
    verdict = known_outcome(point)
    if verdict:
        return verdict
    settled, late, _ = outlook(point.schedule)
    drive = late * (1.0 if point.network == TWO_LAYER else point.eta)
    scales = [1 / rate for rate in (drive, point.weight_decay) if rate > 0] or [1.0]
    first = max(4 * min(scales), SAMPLES * step, settled + point.averaging_time)
    if slowest := relaxation_time(point, drive):
        first = max(first, settled + 4 * slowest)  # faster noise would hide a weak mode's drift
    if not point.complete_set:
        first = max(first, 4 * set_size(point) * step)  # a student at rest must have met every example
        if point.alpha <= 1 and point.weight_decay > 0:
            first = max(first, 1 / point.weight_decay)  # only decay acts across the examples
    if "two_time" in request.outputs:
        first = max(first, request.horizon)  # C(inf, s) needs t well past s
    per_second = step / step_seconds
    last = min(max(TIME_SCALES * max(*scales, first / 4), LEAST_SECONDS * per_second), MOST_SECONDS * per_second)
    if last < first * 2**LEAST_WINDOWS:
        return Verdict(Status.UNSUPPORTED, UNSETTLED, {})
    return first, int(math.log2(last / first))
