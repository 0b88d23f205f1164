"""The steps of a run, and where on them the requested times and their averaging windows lie."""

import math
from typing import NamedTuple

import numpy as np

from learndyn.model.clock import nearest_step, window_steps
from learndyn.model.point import Point

_ALWAYS_KEPT = 24  # up to this many times are all made nodes


class Grid(NamedTuple):
    """A run passes through `nodes`, and reports the mean of the weights from each of `starts` to its mark."""

    nodes: np.ndarray
    marks: np.ndarray
    starts: np.ndarray

    @property
    def steps(self) -> int:
        return len(self.nodes) - 1

    def divided(self, parts: int) -> "Grid":
        """Every step cut into equal parts."""
        nodes = np.interp(np.arange(self.steps * parts + 1) / parts, np.arange(self.steps + 1), self.nodes)
        return Grid(nodes, self.marks * parts, self.starts * parts)


def descent_grid(point: Point, times: np.ndarray) -> Grid:
    """The steps of gradient descent itself."""
    marks = np.array([nearest_step(time, point.step) for time in times])
    windows = np.array([window_steps(mark, point.averaging_time, point.step) for mark in marks])
    return Grid(point.step * np.arange(marks[-1] + 1), marks, marks - windows)


def _thinned(clock: np.ndarray) -> list[int]:
    """Indices of enough times to interpolate the others, given the time in steps."""
    kept = [0]
    for i in range(1, len(clock) - 1):
        if clock[i + 1] - clock[kept[-1]] > 1 or i < 4:
            kept.append(i)
    return [*kept, len(clock) - 1]


def flow_grid(point: Point, times: np.ndarray, pace: np.ndarray, fineness: float, thin: bool) -> Grid:
    """A grid with `fineness` steps for each of those between the times `pace`.

    With `thin`, times that lie much closer than the steps are left to `interpolation`.
    """
    ticks = np.arange(len(pace))
    if thin and len(times) > _ALWAYS_KEPT:
        times = times[_thinned(fineness * np.interp(times, pace, ticks))]
        least = 0.0
    else:
        least = 0.5  # so that a finer grid is finer everywhere
    starts = np.maximum(times - point.averaging_time, 0)
    anchors = np.unique(np.concatenate([[0.0], times, starts]))
    anchors = anchors[np.diff(anchors, prepend=-1.0) > 1e-9 * anchors]  # t − τ can miss another time by rounding
    clock = np.interp(anchors, pace, ticks)
    nodes = [anchors[:1]]
    for begin, end, anchor in zip(clock[:-1], clock[1:], anchors[1:], strict=True):
        count = max(1, math.ceil(max(end - begin, least) * fineness - 0.1))
        nodes += [np.interp(np.linspace(begin, end, count + 1)[1:-1], ticks, pace), np.array([anchor])]
    joined = np.concatenate(nodes)
    return Grid(joined, *(np.searchsorted(joined, t * (1 + 1e-12), "right") - 1 for t in (times, starts)))


def interpolation(known: np.ndarray, times: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `known` and weights, both (time, node), of Lagrange interpolation through the nearest ones."""
    nearest = np.argsort(np.abs(times[:, None] - known), axis=1)[:, : order + 1]
    at, weights = known[nearest], np.ones(nearest.shape)
    for i in range(nearest.shape[1]):
        for j in range(nearest.shape[1]):
            if i != j:
                weights[:, i] *= (times - at[:, j]) / (at[:, i] - at[:, j])
    return np.where(weights == 0, nearest[:, :1], nearest), weights  # a later NaN must not spread by 0·NaN
