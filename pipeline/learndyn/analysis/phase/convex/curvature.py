"""A rule's force as a function of one variable, with its curvature c = −f′ and its kinks.

With labels S = ±1 that variable is S x, and a rule that is not odd has one branch for each label. With linear
labels it is x − S, so the rule must depend on that difference alone.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.model.rules import Rule
from learndyn.model.teachers import LINEAR
from learndyn.theory import tails

_GRID = np.sinh(np.linspace(-4, 4, 1000))


class FoldedForce:
    """f(x, branch), where the branch is the label ±1, or 0 for linear labels."""

    def __init__(self, point: Point) -> None:
        self._force = Force(point)

    def __call__(self, x: ArrayLike, branch: ArrayLike, chance: ArrayLike = 0.0) -> np.ndarray:
        """Where the rule gives no number, that is reported only if the fields there have some `chance`."""
        if np.min(branch) >= 0:
            return tails.weighted(self._force, x, branch, chance)
        return np.multiply(branch, tails.weighted(self._force, np.multiply(branch, x), branch, chance))

    def is_sound(self, x: np.ndarray, branch: float) -> np.ndarray:
        """Which fields are far from those at which the rule gives noise, or no number."""
        return ~tails.is_near(tails.faults(self._force, branch), x * (branch or 1))

    def curvature(self, x: np.ndarray, branch: ArrayLike, step: float = 1e-5) -> np.ndarray:
        """By central differences, which are exactly 0 where the force is constant."""
        return np.maximum(self(x - step, branch) - self(x + step, branch), 0) / (2 * step)


class Landmarks(NamedTuple):
    """What the quadrature and the late-time criteria must know of a force."""

    kinks: dict[float, np.ndarray]  # by branch: where c jumps
    is_flat_somewhere: bool  # c = 0 on an interval, and not merely by underflow
    is_one_dimensional: bool
    is_zero_at_origin: bool


def _kinks(force: FoldedForce, branch: float) -> np.ndarray:
    """A jump of c keeps its size while its interval is halved."""
    c = force.curvature(_GRID, branch, 1e-7)
    low, high, c_low, c_high = _GRID[:-1], _GRID[1:], c[:-1], c[1:]
    for _ in range(14):
        middle = (low + high) / 2
        c_middle = force.curvature(middle, branch, 1e-7)
        left = np.abs(c_middle - c_low) > np.abs(c_high - c_middle)
        high, c_high = np.where(left, middle, high), np.where(left, c_middle, c_high)
        low, c_low = np.where(left, low, middle), np.where(left, c_low, c_middle)
    jumps = np.abs(c_high - c_low) > 0.1 * np.abs(np.diff(c)) + 1e-4 * c[np.abs(_GRID) < 5].max()
    # Rounding in the force fakes jumps, which a wider difference does not see.
    wider = force.curvature(high + 2e-4, branch, 1e-4) - force.curvature(low - 2e-4, branch, 1e-4)
    jumps &= np.abs(wider) > 0.3 * np.abs(c_high - c_low)
    # The end of a flat stretch counts too, where c may vanish continuously.
    ends = ((c[:-1] == 0) | (c[1:] == 0)) & (np.abs(np.diff(c)) > 1e-7 * c[np.abs(_GRID) < 5].max())
    kinks = ((low + high) / 2)[jumps | ends]
    return kinks[force.is_sound(kinks, branch)] if len(kinks) else kinks


@functools.lru_cache(256)
def _landmarks(rule: Rule, arguments: tuple[float, ...], linear: bool) -> Landmarks:
    point = Point("batch", rule, arguments)
    force, plain = FoldedForce(point), Force(point)
    x, is_one_dimensional = _GRID[np.abs(_GRID) < 5], True
    if linear:
        branches, labels = [0.0], np.array([[-2.1], [-0.3], [0.7], [1.9]])
        shifted, _ = tails.continued(plain, x + labels, labels)
        is_one_dimensional = np.allclose(shifted, force(x, 0.0), rtol=1e-9, atol=1e-9)
    else:
        branches = [1.0] if np.allclose(force(x, 1.0), force(x, -1.0), rtol=1e-8, atol=1e-12) else [1.0, -1.0]
    kinks = {branch: _kinks(force, branch) for branch in branches}
    beside = [force.curvature(np.r_[at - 0.02, at + 0.02], branch) for branch, at in kinks.items()]
    is_flat_somewhere = any((c == 0).any() for c in beside)
    return Landmarks(kinks, is_flat_somewhere, is_one_dimensional, not plain(0.0, [-1.0, 1.0]).any())


def landmarks_of(point: Point) -> Landmarks:
    """The landmarks of the point's force, for fields up to 27 in size."""
    return _landmarks(point.rule, point.rule_arguments, point.labels == LINEAR)
