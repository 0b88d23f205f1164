"""The caveat for weights that are exploding, but have not yet passed LARGEST_Q.

A force that keeps its first size F, however long it acts in one direction, takes the student no further than

    |J(0)| + |θ(0)| + ηκF (1 + 1/√α)(1 + bias_rate) t + √(D t),      with t at most 1/λ,

where D is the diffusion by heat and by sampling. Hebbian learning nears that length. To pass it tenfold, the force
must have grown with the weights that it drives. Only Q and θ are needed, so stored results can be judged too.
A user's schedule of time enters F with its largest rate.
"""

import functools
import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import ndtri

from learndyn.engine.curves import Curves, Status
from learndyn.exceptions import RuleError
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.model.schedules import CONSTANT
from learndyn.model.teachers import LINEAR
from learndyn.simulation.caveats import add_caveat
from learndyn.simulation.problem import typical_labels
from learndyn.simulation.scheduling import outlook

EXPLODING = (
    "the weights are exploding: they are far longer than a force of steady size could make them. "
    "Lower eta or step, or raise batch_fraction"
)
_FACTOR = 10.0
_QUANTILES = ndtri((np.arange(32) + 0.5) / 32)


@functools.lru_cache(maxsize=1024)
def _first_force(start: Point) -> float:
    """F: the largest root-mean-square force on a student of the first length, or of length 1."""
    force, sizes = Force(start), []
    label = _QUANTILES + start.teacher_bias if start.labels == LINEAR else np.ones(1)
    if start.labels.function or (start.teacher_noise and start.labels == LINEAR):
        try:
            label = typical_labels(start, 4096)  # enough to hold outliers
        except RuleError:
            return math.inf
    for norm in (start.init_norm, 1.0):
        for time in np.geomspace(1e-3, 1e9, 13) if "time" in start.rule.asks else [0.0]:
            try:
                f = force(norm * _QUANTILES[:, None] + start.init_bias, np.r_[label, -label], norm, time)
            except RuleError:  # the run itself did not meet that field
                continue
            sizes.append(math.hypot(*f.ravel()) / math.sqrt(f.size))
    return max(sizes, default=math.inf)


def _terms(point: Point, F: float) -> tuple[float, ...]:
    """The bound's start, speed and D, the time that a step or an average may add, and λ."""
    drive = point.eta * point.kappa * F
    if point.mode == "online":
        sampling = 1.0
    else:
        ratio = point.batch_size / point.N if point.batch_size else point.batch_ratio
        sampling = (point.step or 1.0) / min(ratio, point.alpha * point.batch_fraction)
    start = 1 + point.init_norm + abs(point.init_bias)
    of_time_alone = point.schedule == CONSTANT or (point.schedule.function and not point.schedule.asks)
    if not of_time_alone or "error" in point.rule.asks:  # these rightly scale the force with |J|
        start = math.inf
    speed = drive * (1 + point.alpha**-0.5) * (1 + point.bias_rate)
    diffusion = 2 * point.temperature + drive * drive * sampling
    return start, speed, diffusion, point.step + point.averaging_time, point.weight_decay


def _with_own_force(point: Point) -> tuple[float, ...]:
    kept = {
        name: getattr(point, name) for name in ("init_norm", "init_bias", "labels", "teacher_bias", "teacher_noise")
    }
    F = _first_force(Point("online", point.rule, point.rule_arguments, **kept))
    return _terms(point, max(1.0, F) * max(1.0, outlook(point.schedule).peak))


@np.errstate(all="ignore")
def warn_of_explosions(curves: Curves, times: Iterable[float], points: Callable[[np.ndarray], Iterable[Point]]) -> None:
    """Add the caveat where it is due, and not yet given. `points` gives the points of some of the rows."""
    if "Q" not in curves.values:
        return
    t = np.fromiter(times, float)
    length = np.hypot(np.sqrt(curves["Q"]), curves.values.get("bias", 0.0))
    warned = np.array([EXPLODING in text for text in curves.reasons])[curves.reason]
    suspect = (length > _FACTOR) & (t < math.inf) & (curves.status == Status.OK) & ~warned
    for terms in (functools.partial(_terms, F=1.0), _with_own_force):  # the first pass spares compiling the rule
        rows = np.flatnonzero(suspect.any(axis=1))
        if not rows.size:
            return
        start, speed, diffusion, lag, decay = np.array(list(map(terms, points(rows)))).T[..., None]
        span = np.minimum(t, 1 / decay) + lag
        suspect[rows] &= length[rows] > _FACTOR * (start + speed * span + np.sqrt(diffusion * span))
    for row in np.flatnonzero(suspect.any(axis=1)).tolist():
        add_caveat(curves, row, EXPLODING, suspect[row])
