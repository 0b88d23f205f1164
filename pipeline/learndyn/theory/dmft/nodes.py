"""The few variances that stand for a spectrum in the dynamics, and how fast its fastest direction is.

A teacher node is one coordinate of the weights, so there can be many. A noise node is one for every vector of the
basis. So each decade of the variance gets the smallest Gauss rule that sums the relaxation e(s, t) of a linear mode to
the accuracy wanted, at all times and rates. Momentum makes e oscillate in s, which takes more nodes.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from learndyn.model.inputs import mixture_of, spectrum_of
from learndyn.model.point import Point
from learndyn.theory.binning import Nodes, nodes, spectrum_key
from learndyn.theory.dmft.shape import shape_of

_MOST = 48  # nodes in a decade
_CLOSE = 1e-3  # variances that differ by less than this factor are one
_SLOPE_AT_JUMP = 2.0  # stands for the mean slope of a force that jumps
_RATES = np.array([1.0, 0.7, 0.45, 0.2, 0.05])  # over the greatest: the mean slope changes as the student learns
_SMALLEST_SUM = 1e-2  # down to which the accuracy is a relative one


class Binning(NamedTuple):
    """Σ w f(s) is a sum over `teacher`, and the mean of s f(s) one over `noise`, with about the relative `error`."""

    teacher: Nodes
    noise: Nodes
    error: float

    @property
    def shares(self) -> np.ndarray:
        """π, the share of the modes that each noise node stands for."""
        return self.noise.weights / self.noise.variances


def field_moments(point: Point) -> tuple[float, float]:
    """The mean and the standard deviation of z."""
    if not point.is_mixture:
        return 0.0, 1.0
    z, _, chance, width = mixture_of(point)
    mean = float(chance @ z)
    return mean, math.sqrt(chance @ (z - mean) ** 2 + width**2)


@functools.lru_cache(32)
def _extent(inputs: Point) -> tuple[float, float]:
    s, w = spectrum_of(inputs)
    return float(s.max()), float(w @ s)


def top_variance(point: Point) -> float:
    """A bound on the largest eigenvalue of the inputs' second moments. Clusters add to them along the teacher."""
    if not point.is_structured:
        return 1.0
    largest, along_teacher = _extent(spectrum_key(point))
    return largest + max(math.hypot(*field_moments(point)) ** 2 - 1, 0) * along_teacher


def _finest(s: np.ndarray, weights: np.ndarray) -> Nodes:
    s, weights = (part[(s > 0) & (weights > 0)] for part in (s, weights))
    cell = (np.log(s.max() / s) / _CLOSE).astype(int)
    mass, moment = np.bincount(cell, weights), np.bincount(cell, weights * s)
    return nodes(moment[mass > 0] / mass[mass > 0], mass[mass > 0], _MOST)


@functools.lru_cache(32)
def _reference(inputs: Point) -> tuple[Nodes, Nodes]:
    s, w = spectrum_of(inputs)
    return _finest(s, w), _finest(s, s / len(s))


def _relaxation(u: np.ndarray, beta: float, looks_ahead: bool, steps: np.ndarray) -> np.ndarray:
    """What is left of a mode after some steps, each of which multiplies (J, V) by [[1 − u, b], [−u, b]]."""
    b = beta * (1 - u) if looks_ahead else beta
    half = (1 - u + b) / 2
    gap = np.sqrt(half**2 - b + 0j)
    gap = np.where(abs(gap) < 1e-8, 1e-8, gap)  # at critical damping
    lead = (1 - u - half) / gap
    first, second = (np.exp(steps * np.log(root + 1e-300)) for root in (half + gap, half - gap))
    return ((1 + lead) * first + (1 - lead) * second).real / 2


@functools.lru_cache(64)
def _binning(inputs: Point, fastest: float, beta: float, looks_ahead: bool, accuracy: float) -> Binning:
    teacher, (s, nu) = _reference(inputs)
    last = min(10 * s[-1] / s[0] / fastest + 20 / (1 - beta), 1e12)
    steps = np.unique(np.geomspace(1, last, int(8 * math.log10(last))).round())[:, None, None]

    def sums(variances: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """What each node keeps of the start, and what it takes of the kicks' noise and of an example's own kick."""
        e = _relaxation(fastest * _RATES[:, None] * variances / s[-1], beta, looks_ahead, steps)
        return np.array([e * e, (1 - e) ** 2 / variances, (1 - e) / variances]) * weights

    exact = sums(s, nu)
    scale = np.maximum(np.abs(exact.sum(axis=-1)), _SMALLEST_SUM)
    decades = np.split(np.arange(len(s)), np.flatnonzero(np.diff(np.floor(np.log10(s[-1] / s)))) + 1)
    found, error = [], 0 * scale
    for decade in decades:
        for count in range(1, len(decade) + 1):
            rule = nodes(s[decade], nu[decade], count)
            miss = (sums(*rule).sum(axis=-1) - exact[..., decade].sum(axis=-1)) / scale
            if np.abs(miss).max() <= accuracy:
                break
        found.append(rule)
        # A decade that needs all of the reference's nodes may need more still.
        if count == _MOST:
            miss = (sums(*nodes(s[decade], nu[decade], count - 4)).sum(axis=-1) - sums(*rule).sum(axis=-1)) / scale
        error += miss
    return Binning(teacher, Nodes(*map(np.concatenate, zip(*found, strict=True))), float(np.abs(error).max()))


def binning(point: Point) -> Binning:
    """The nodes of a point that has a spectrum. Callers share them, and must not change them."""
    inputs, accuracy = spectrum_key(point), min(point.tolerance / 10, 1e-4)
    if not (point.step or point.has_momentum):
        return _binning(inputs, 0.1, 0.0, False, accuracy)
    slope = _SLOPE_AT_JUMP if shape_of(point).jumps else max(shape_of(point))
    rate = max(point.eta * point.kappa * slope * _extent(inputs)[0], 1e-9)
    step, looks_ahead = point.step or 0.1 / rate, point.step > 0 and point.momentum_kind == "nesterov"
    beta = min(point.beta(step), 1 - 1e-6)
    # The sample's largest eigenvalue is the greater, so steps that are stable stay well within this limit.
    limit = 2 * (1 + beta) / (1 + 2 * beta * looks_ahead)
    return _binning(inputs, min((1 - beta) * rate * step, 0.9 * limit), beta, looks_ahead, accuracy)
