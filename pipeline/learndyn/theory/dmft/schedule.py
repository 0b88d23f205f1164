"""The learning rate, and how far a step may reach under a user's schedule.

A step takes the rate at its middle, and extrapolation in the step needs that rate to be smooth. So a step ends where
the schedule stops following a cubic. That puts nodes on its jumps and kinks, and crowds them into a pulse.
"""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander
from numpy.typing import ArrayLike

from learndyn.engine.base import Unsupported
from learndyn.model import rates
from learndyn.model.force import compiled
from learndyn.model.point import Point
from learndyn.model.schedules import INVERSE_TIME

_SAMPLES = 2**17  # over the whole curve: a pulse shorter than their spacing may be missed
_MISFIT = 3e-4  # of the cubic, relative to the rate
_NEGLIGIBLE = 1e-5  # of the misfit's effect on the weights
_CHEBYSHEV = (1 - np.cos(np.pi * (np.arange(4) + 0.5) / 4)) / 2
_TO_CUBIC = np.linalg.inv(polyvander(_CHEBYSHEV, 3))


class Rate:
    """η with its schedule."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self._schedule = compiled(point.schedule) if point.schedule.function else None

    def __call__(self, norm: float, time: float) -> float:
        if self._schedule:
            return float(self._values(norm, time))
        if self.point.schedule == INVERSE_TIME:
            return self.point.eta * rates.inverse_time(norm, time, self.point.schedule_offset)
        return self.point.eta

    def _values(self, norm: ArrayLike, time: ArrayLike) -> np.ndarray:
        assert self._schedule
        values = self._schedule(time, norm)
        if np.isinf(values).any():
            first = np.broadcast_to(time, values.shape)[np.isinf(values)][0]
            raise Unsupported(f"the schedule is infinite at time = {first:.3g}. Keep it finite")
        return self.point.eta * values

    def smooth_span(self, norm: float, time: float, most: float, horizon: float, speed: float) -> tuple[float, float]:
        """How long after `time` the rate stays smooth, up to `most`, and its greatest size until then.

        `speed` is how fast the weights change at a rate of 1.
        """

        def fit(span: float) -> tuple[bool, float]:
            shares = np.linspace(1e-7, 1 - 1e-13, 64 + int(_SAMPLES * span / horizon))
            values = self._values(norm, time + span * np.r_[_CHEBYSHEV, shares])
            misfit, peak = np.abs(values[4:] - polyval(shares, _TO_CUBIC @ values[:4])).max(), np.abs(values).max()
            return misfit <= _MISFIT * peak or misfit * span * speed <= _NEGLIGIBLE, peak

        smooth, peak = fit(most)
        if smooth:
            return most, peak
        low, high = 0.0, most
        while high - low > 1e-11 * low + 1e-15 * time + 1e-30:
            middle = (low + high) / 2
            smooth, size = fit(middle)
            low, high, peak = (middle, high, size) if smooth else (low, middle, peak)
        return low, peak

    def check_norms(self, before: float, after: float, time: float) -> None:
        """Raise Unsupported if the rate jumps near these values of |J|: no grid could have a node on that jump."""
        if "norm" not in self.point.schedule.asks or not 0 < min(before, after) <= max(before, after) < math.inf:
            return
        values = self._values(np.geomspace(0.97 * min(before, after), 1.03 * max(before, after), 256), time)
        changes = np.abs(np.diff(values))
        if (changes[1:-1] > 3 * (changes[:-2] + changes[2:]) + _MISFIT * np.abs(values[1:-2])).any():
            raise Unsupported("dmft needs a schedule without jumps in norm. Smooth it, or in batch learning set a step")
