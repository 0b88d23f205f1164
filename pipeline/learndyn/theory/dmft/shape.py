"""What kind of function a force is, found by evaluating it on a fine grid."""

import functools
from typing import NamedTuple

import numpy as np

from learndyn.functions.compiled import CONTINUED
from learndyn.model.force import Force
from learndyn.model.labels import are_real, unflipped
from learndyn.model.point import Point
from learndyn.model.rules import Rule
from learndyn.theory import tails
from learndyn.theory.dmft.examples import label_model


class Shape(NamedTuple):
    """The steepest fall and rise of f in x (inf at a jump). The cost is convex if f never rises."""

    fall: float
    rise: float

    @property
    def jumps(self) -> bool:
        return np.inf in self


def _extremes(slope: np.ndarray) -> Shape:
    return Shape(abs(float(np.nanmin(slope, initial=0.0))), float(np.nanmax(slope, initial=0.0)))


@functools.lru_cache(256)
def _shape(rule: Rule, arguments: tuple[float, ...], labels: tuple[float, ...]) -> Shape:
    rule_force, label = Force(Point("batch", rule, arguments)), np.array(labels)[:, None]

    def force(x: np.ndarray, label: np.ndarray) -> np.ndarray:
        return tails.continued(rule_force, x, label, 1.0, 1.0)[0]

    x = np.sinh(np.linspace(-5, 5, 1000)) + 0 * label
    low, high = x[:, :-1], x[:, 1:]
    with np.errstate(all="ignore"):
        f_low, f_high = force(low, label), force(high, label)
        rounding = 1e-12 * (np.abs(f_low) + np.abs(f_high))
        change = np.where(np.abs(f_high - f_low) > rounding, f_high - f_low, 0.0)
        slope = change / (high - low)
        for _ in range(16):  # a jump keeps its size while its interval is halved
            middle = (low + high) / 2
            f_middle = force(middle, label)
            left = np.abs(f_middle - f_low) > np.abs(f_high - f_middle)
            high, f_high = np.where(left, middle, high), np.where(left, f_middle, f_high)
            low, f_low = np.where(left, low, middle), np.where(left, f_low, f_middle)
        jump = np.abs(f_high - f_low) > 0.01 * np.abs(change) + 1e-6 * (np.abs(f_low) + np.abs(f_high)) + 1e-9
        slope = np.where(jump, np.copysign(np.inf, f_high - f_low), slope)
    whole, was_continued = _extremes(slope), rule_force.state[CONTINUED] == 1
    if not (whole.jumps or was_continued):
        return whole
    spoilt = np.array([tails.is_near(tails.faults(rule_force, S, 1.0, 1.0), x[0]) for S in label[:, 0]])
    sound = _extremes(slope[~(spoilt[:, :-1] | spoilt[:, 1:])])
    return sound if was_continued or (np.isinf(sound) != np.isinf(whole)).any() else whole


@functools.lru_cache(256)
def _given_labels(model: Point) -> tuple[float, ...]:
    """Real labels that the teacher gives within 4.5 standard deviations, evenly by rank and by size."""
    z, noise, g = np.mgrid[-4.5:4.5:46j, -4.5:4.5:19j, -4.5:4.5:7j].reshape(3, -1) + 1e-3
    near = z**2 + noise**2 + g**2 < 4.6**2
    given = unflipped(model, z[near], noise[near], g[near])
    given = np.unique(np.r_[given, -given] if model.label_noise else given)
    by_size = np.searchsorted(given, np.linspace(given[0], given[-1], 6)[:-1])
    return tuple(given[np.union1d(by_size, np.linspace(0, len(given) - 1, 8).astype(int))])


def _probed_labels(point: Point) -> tuple[float, ...]:
    if not ((point.labels.function or point.teacher_noise) and are_real(point)):
        return tuple(tails.probe_labels(are_real(point)))
    return _given_labels(label_model(point))


def shape_of(point: Point) -> Shape:
    """The shape of the point's force for |x| < 74, but for where it is no number or noise."""
    return _shape(point.rule, point.rule_arguments, _probed_labels(point))
