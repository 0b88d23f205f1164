"""Whether finite steps arrive at the equilibrium. A flow always does, with momentum or without.

Let k bound the curvature of the cost at all weights. Then, for the momentum β:

- the cost and the kinetic energy together fall in every step if k·step < 2, so the steps arrive. For Nesterov's
  method that takes a convex cost, and holds up to 2/(1 − β²);
- the equilibrium is stable if k·step < 2(1 + β)/(1 − β), divided by 1 + 2β for Nesterov's method.

Between the two, a cost that is not quadratic can trap the steps in a cycle, so a trial run must come to rest.
"""

import functools
import math

import numpy as np

from learndyn.model.force import Force
from learndyn.model.inputs import mixture_of, spectrum_of
from learndyn.model.point import Point
from learndyn.theory.binning import spectrum_key
from learndyn.theory.dmft.pilot_run import start_perceptron
from learndyn.theory.dmft.shape import shape_of

_AT_REST = 3e-3  # a step this short beside the longest one, and beside |J|
_MOST_STEPS, _MOST_RANK = 3000, 300
_LARGEST_ALPHA = 32.0  # of a trial run; a larger set has a narrower band of curvatures
_REPLICA = 2**20 + 2  # none of those that give a result


def field_power(point: Point) -> float:
    """⟨z²⟩, by which clusters add to the inputs' second moment along the teacher."""
    if not point.is_mixture:
        return 1.0
    z, _, chance, width = mixture_of(point)
    return float(chance @ z**2 + width**2)


@functools.lru_cache(256)
def _largest_eigenvalue(inputs: Point, alpha: float, power: float) -> float:
    """Of the training inputs' second moments. A value y of the population becomes y(1 + [s/(y − s)]/α) in the sample.

    The band ends at the least of that over y > max s. Clusters add a y with (⟨z²⟩ − 1){s/(y − s)} = 1, which gives
    an outlier if it lies beyond the place of that minimum.
    """
    from scipy.optimize import brentq, minimize_scalar

    s, w = spectrum_of(inputs)
    largest, gaps = s.max(), s.max() - s

    def in_sample(log_gap: float) -> float:
        return (largest + math.exp(log_gap)) * (1 + np.mean(s / (gaps + math.exp(log_gap))) / alpha)

    def excess(log_gap: float) -> float:
        return (power - 1) * w @ (s / (gaps + math.exp(log_gap))) - 1

    low, high = math.log(largest) - 30, math.log(largest * (power + 2 / math.sqrt(alpha)))
    edge = minimize_scalar(in_sample, bounds=(low, high)).x
    return in_sample(brentq(excess, edge, high) if excess(edge) > 0 else edge)


def greatest_curvature(point: Point) -> float:
    """k. A bias adds at most `bias_rate` to the inputs' largest eigenvalue."""
    largest = (1 + point.alpha**-0.5) ** 2
    if point.is_structured:
        largest = _largest_eigenvalue(spectrum_key(point), point.alpha, field_power(point))
    return point.weight_decay + point.eta * point.kappa * shape_of(point).fall * (largest + point.bias_rate)


def is_stable(point: Point) -> bool:
    """Whether the steps are stable at any weights."""
    beta = point.beta(point.step)
    ahead = 1 + 2 * beta if point.momentum_kind == "nesterov" else 1
    return point.step * greatest_curvature(point) * (1 - beta) * ahead < 2 * (1 + beta)


def _comes_to_rest(point: Point, force: Force) -> bool:
    if point.alpha > _LARGEST_ALPHA:
        point = point._replace(alpha=_LARGEST_ALPHA, eta=point.eta * point.kappa, reduction="mean")
    size = 2 ** math.ceil(math.log2(max(2048, 2 * _MOST_RANK * point.alpha)))
    process = start_perceptron(point, force, _REPLICA, size, _MOST_RANK)
    before = np.r_[process.summary()[:2], process.W]
    lengths: list[float] = []
    while len(lengths) < _MOST_STEPS and process.directions < _MOST_RANK:
        if process.advance((len(lengths) + 1) * point.step) is None:
            return False
        now = np.r_[process.summary()[:2], process.W]
        lengths.append(float(np.linalg.norm(now - np.pad(before, (0, len(now) - len(before))))))
        before = now
        if max(lengths[len(lengths) * 3 // 4 - 1 :]) <= _AT_REST * min(max(lengths), process.norm):
            return True
    return False


def arrives(point: Point, force: Force) -> bool:
    """For a point whose steps, if it has any, are stable."""
    if not (point.step and point.has_momentum):
        return True
    sure = 2.0
    if point.momentum_kind == "nesterov":
        sure = 0.0 if shape_of(point).rise else 2 / (1 - point.beta(point.step) ** 2)
    return point.step * greatest_curvature(point) < sure or _comes_to_rest(point, force)
