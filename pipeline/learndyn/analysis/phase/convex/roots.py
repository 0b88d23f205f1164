"""The largest λ at which a costly criterion is positive."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from learndyn.analysis.phase.convex.curvature import FoldedForce, landmarks_of
from learndyn.engine.curves import Status
from learndyn.model.point import Point

Criterion = Callable[[float], float]


class Found(NamedTuple):
    """Some of the phase variables, and what there is to say of them."""

    values: dict[str, float]
    status: Status = Status.OK
    reason: str = ""


def ladder(point: Point, optimum: float) -> list[float]:
    """Descending values of λ. Large ones are cheap, and boundaries mostly lie near λ_opt."""
    x, force = np.linspace(-2.01, 2, 41), FoldedForce(point)
    curvature = max(force.curvature(x, branch).max() for branch in landmarks_of(point).kinks)
    stiffness = max(curvature, 0.01) * (1 + math.sqrt(point.alpha)) ** 2
    anchor = optimum if 0 < optimum < math.inf else stiffness / 30
    # A start along the teacher, however short, decides the error once λ has made J* shorter still.
    top = max(9 * anchor, 10 * stiffness, 100 * stiffness / abs(point.start_overlaps[0] or math.inf))
    above = 3.0 ** np.arange(math.ceil(math.log(top / anchor, 3)), 0, -1)
    return (anchor * np.r_[above, 1.7, 1.2, 0.9, 0.6, 0.3, 0.1, 0.03, 0.01]).tolist()


def largest_root(criterion: Criterion, decays: list[float], accuracy: float) -> float:
    """inf if the criterion is positive at the first of the decays, and 0 if it is at none. `accuracy` is relative."""
    from scipy.optimize import brentq

    place = next((place for place, decay in enumerate(decays) if criterion(decay) > 0), None)
    if not place:
        return 0.0 if place is None else math.inf
    ends = {math.log(end): end for end in decays[place - 1 : place + 1]}  # to the last bit, as they are known
    return math.exp(brentq(lambda x: criterion(ends.get(x, math.exp(x))), *ends, xtol=accuracy))


def peak(times: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The time and the value of the maximum of a smooth function, from samples."""
    from scipy.interpolate import CubicSpline

    best = int(values.argmax())
    if best < 2 or best == len(times) - 1:
        return times[best], values[best]
    near, between = slice(max(best - 2, 1), best + 3), np.geomspace(times[best - 1], times[best + 1], 201)
    smooth = CubicSpline(np.log(times[near]), values[near])(np.log(between))
    return between[smooth.argmax()], smooth.max()


def dip_criterion(depth: float, least: float) -> float:
    """The depth of a dip grows about as the square of the distance from λ_ot."""
    return math.sqrt(max(depth, 0) / least) - 1
