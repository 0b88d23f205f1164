"""In a batch flow that nothing but the force drives, a schedule only changes the time: t becomes τ = ∫ rate dt."""

import functools
import math

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.model.components import Component
from learndyn.model.force import compiled
from learndyn.model.point import Point

_PER_DECADE = 2000  # panels. A pulse that lasts for 1/3000 of the time before it cannot hide between their nodes
_MOST_PANELS = 10**6

NO_STEADY_STATE = "under a schedule of your own there is no steady state to solve for. Ask for a late time"


def why_no_change_of_time(point: Point) -> str | None:
    """Why a user's schedule does more than that."""
    other = point.weight_decay or point.temperature or point.step or point.averaging_time
    if point.schedule.function and (other or point.mode != "batch" or point.schedule.asks):
        return "it needs a schedule of time alone, in a batch flow without decay, heat or averaging; use solver 'dmft'"
    return None


@functools.lru_cache(64)
def changed_times(schedule: Component, times: tuple[float, ...]) -> np.ndarray:
    """τ at finite times, to a relative 1e-10, by Simpson's rule on panels that are halved where it fails."""
    rate, positive = compiled(schedule), [time for time in times if time]
    if not positive:
        return np.zeros(len(times))
    first = max(1e-9 * min(positive[0], 1.0), 1e-300)
    count = math.ceil(_PER_DECADE * (math.log10(times[-1]) - math.log10(first))) + 1
    edges = np.union1d(np.geomspace(first, times[-1], count), [0.0, *times])
    low, high, total = edges[:-1], edges[1:], np.zeros(len(times))
    so_far = np.cumsum(rate((low + high) / 2, math.nan) * (high - low))  # roughly τ, the yardstick of a panel's error
    while len(low):
        f = rate(low[:, None] + (high - low)[:, None] * np.linspace(0, 1, 5), math.nan)
        if not (np.isfinite(f).all() and f.min() > -1e-14) or len(low) > _MOST_PANELS:
            raise Unsupported("the schedule's rate must be finite and not negative, and must not vary too finely")
        error = np.abs(f @ [1, -4, 6, -4, 1]) * (high - low)
        split = (error > 1e-13 * so_far) & (high - low > 1e-14 * np.maximum(high, first))
        areas = f[~split] @ [7, 32, 12, 32, 7] / 90 * (high - low)[~split]
        total += np.bincount(np.searchsorted(times, low[~split], "right"), areas, len(times) + 1)[:-1]
        middle = (low + high)[split] / 2
        low, high = np.r_[low[split], middle], np.r_[middle, high[split]]
        so_far = np.tile(so_far[split], 2)
    return np.maximum(np.cumsum(total), 0)
