"""What kind of function a force is, found by evaluating it on a fine grid."""

import functools
from typing import NamedTuple

import numpy as np

from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.model.rules import Rule


class Shape(NamedTuple):
    """The steepest fall and rise of f in x (inf at a jump). The cost is convex if f never rises."""

    fall: float
    rise: float

    @property
    def jumps(self) -> bool:
        return np.inf in self


@functools.lru_cache(256)
def _shape(rule: Rule, arguments: tuple[float, ...], linear: bool) -> Shape:
    force = functools.partial(Force(Point("batch", rule, arguments)), norm=1.0, time=1.0)
    label = (np.linspace(-4, 4, 6) if linear else np.array([-1.0, 1.0]))[:, None]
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
    return Shape(max(0.0, -float(np.nanmin(slope))), max(0.0, float(np.nanmax(slope))))


def shape_of(point: Point) -> Shape:
    """The shape of the point's force for |x| < 74."""
    return _shape(point.rule, point.rule_arguments, point.labels == "linear")
