"""The gaps of paired students near one λ, as a function of x = log(λ/centre), with their sampling error.

They are a level plus a cubic in x. The level comes from many samples, each run with two sizes of step. The cubic
comes from runs that share their sample, so that most of their noise cancels.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from learndyn.analysis.phase.convex.paired import Gaps
from learndyn.analysis.phase.convex.roots import largest_root

SPAN = np.array([-0.5, -0.2, 0.0, 0.25, 0.6])
FIT_ERROR = 0.005  # of a root in x, from the cubic and from interpolation in time

Criterion = Callable[[np.ndarray, Gaps], float]  # of a grid and its gaps


class Estimate(NamedTuple):
    """A value extrapolated to steps of 0, its jackknife error over the samples, and the size of that extrapolation."""

    value: float
    scatter: float
    correction: float

    @property
    def uncertainty(self) -> float:
        return math.hypot(self.scatter, self.correction, FIT_ERROR)


class GapFit:
    """`run(x, parts, seed)` gives the gaps of one sample, with each step of the grid cut into `parts`."""

    def __init__(self, centre: float, grid: np.ndarray, run: Callable[[float, int, int], np.ndarray]) -> None:
        self.centre, self.grid, self._run = centre, grid, run
        shapes = np.array([run(x, 1, 1) - run(0.0, 1, 1) for x in SPAN])
        self._cubic = polynomial.polyfit(SPAN, shapes.reshape(len(SPAN), -1), [1, 2, 3]).reshape(4, 2, -1)
        self.samples: list[np.ndarray] = []

    def add_sample(self) -> None:
        self.samples.append(np.array([self._run(0.0, parts, len(self.samples) + 1) for parts in (1, 2)]))

    def gaps(self, x: float, level: np.ndarray) -> Gaps:
        return Gaps(*(level + polynomial.polyval(x, self._cubic)))

    def estimate(self, quantity: Callable[[np.ndarray], float]) -> Estimate:
        """Of a function of the level. Heun's steps and the truncation of the basis both err in second order."""
        whole, half = np.swapaxes(self.samples, 0, 1)
        levels, count = (4 * half - whole) / 3, len(half)
        value, unextrapolated = quantity(levels.mean(axis=0)), quantity(half.mean(axis=0))
        others = [quantity((levels.sum(axis=0) - level) / (count - 1)) for level in levels]
        if not np.isfinite([value, unextrapolated, *others]).all():
            return Estimate(value, math.inf, math.inf)
        return Estimate(value, math.sqrt((count - 1) * np.var(others)), abs(value - unextrapolated))

    def root(self, criterion: Criterion, margin: float = 0.0) -> Estimate:
        """The largest x at which a criterion exceeds a margin. It is ±inf outside the span."""

        def find(level: np.ndarray) -> float:
            def excess(factor: float) -> float:
                return criterion(self.grid, self.gaps(math.log(factor), level)) - margin

            factor = largest_root(excess, np.exp(SPAN[::-1]).tolist(), 1e-4)
            return math.log(factor) if factor else -math.inf

        return self.estimate(find)

    def late_root(self, reach: float) -> Estimate:
        """The root of the gap over the later half of the times, as a line in 1/t, at `reach` times the last 1/t."""
        times, x = self.grid[self.grid >= 0], np.linspace(SPAN[0], SPAN[-1], 45)
        late = times >= times[-1] / 2
        inverse = 1 / (times[late] - self.grid[0] / 2)  # a gap belongs to the middle of its two times

        def find(level: np.ndarray) -> float:
            ratios = (level[0, :, None] + polynomial.polyval(x, self._cubic[:, 0]))[late]
            if not ((ratios[:, 0] > 0) & (ratios[:, -1] < 0)).all():
                return math.nan
            roots = [np.interp(0, -np.minimum.accumulate(row), x) for row in ratios]
            return float(polynomial.polyval(reach * inverse[-1], polynomial.polyfit(inverse, roots, 1)))

        return self.estimate(find)
