"""The steps of a run, and where on them the requested times and their averaging windows lie."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from learndyn.model.clock import nearest_step, window_steps
from learndyn.model.point import Point

_ALWAYS_KEPT = 24  # up to this many times are all made nodes
_WIDEST_GAP = 0.7  # in steps, across which values are interpolated


class Grid(NamedTuple):
    """A run passes through `nodes`, and reports the mean of the weights from each of `starts` to its mark.

    The `breaks` are nodes at which the curve may have a kink. `damping` is that of a stiff flow's steps.
    """

    nodes: np.ndarray
    marks: np.ndarray
    starts: np.ndarray
    breaks: np.ndarray = np.zeros(0)
    damping: float = 0.0

    @property
    def steps(self) -> int:
        return len(self.nodes) - 1

    def divided(self, parts: int) -> "Grid":
        """Every step cut into equal parts."""
        nodes = np.interp(np.arange(self.steps * parts + 1) / parts, np.arange(self.steps + 1), self.nodes)
        return self._replace(nodes=nodes, marks=self.marks * parts, starts=self.starts * parts)


def descent_grid(point: Point, times: np.ndarray) -> Grid:
    """The steps of gradient descent itself."""
    marks = np.array([nearest_step(time, point.step) for time in times])
    windows = np.array([window_steps(mark, point.averaging_time, point.step) for mark in marks])
    return Grid(point.step * np.arange(marks[-1] + 1), marks, marks - windows)


def _thinned(clock: np.ndarray) -> list[int]:
    """Indices of enough times to interpolate the others, given each time in steps."""
    kept = [0]
    for i in range(1, len(clock) - 1):
        if clock[i + 1] - clock[kept[-1]] > _WIDEST_GAP or i < 3 or i & (i - 1) == 0:  # curves bend most at the start
            kept.append(i)
    return sorted({*kept, len(clock) - 1})


def flow_grid(
    point: Point, times: np.ndarray, pace: np.ndarray, fineness: np.ndarray, thin: bool, breaks: np.ndarray
) -> Grid:
    """A grid with fineness[i] steps from pace[i] to pace[i + 1].

    With `thin`, times that lie much closer than the steps are left to `interpolation`.
    """
    ticks = np.concatenate([[0.0], np.cumsum(fineness)])
    thin = thin and len(times) > _ALWAYS_KEPT
    if thin:
        pieces = np.split(times, np.searchsorted(times, breaks, "right"))
        times = np.concatenate([piece[_thinned(np.interp(piece, pace, ticks))] for piece in pieces if len(piece)])
    starts = np.maximum(times - point.averaging_time, 0)
    anchors = np.unique(np.concatenate([[0.0], times, starts, breaks[breaks < times[-1]]]))
    anchors = anchors[np.diff(anchors, prepend=-1.0) > 1e-9 * anchors]  # t − τ can miss another time by rounding
    clock = np.interp(anchors, pace, ticks)
    counts = np.diff(clock)
    if not thin:  # a finer grid is finer also where the times lie closer than its steps
        counts = np.maximum(counts, 0.5 * fineness[np.searchsorted(pace, anchors[1:]) - 1])
    nodes = [anchors[:1]]
    for begin, end, count, anchor in zip(clock[:-1], clock[1:], counts, anchors[1:], strict=True):
        inner = np.linspace(begin, end, max(1, math.ceil(count - 0.1)) + 1)[1:-1]
        nodes += [np.interp(inner, ticks, pace), np.array([anchor])]
    joined = np.concatenate(nodes)
    marks, firsts = (np.searchsorted(joined, t * (1 + 1e-12), "right") - 1 for t in (times, starts))
    return Grid(joined, marks, firsts, breaks)


def _lagrange(known: np.ndarray, times: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `known` and weights, both (time, node), of Lagrange interpolation through its neighbours."""
    size = min(order + 1, len(known))
    first = np.clip(np.searchsorted(known, times) - (size + 1) // 2, 0, len(known) - size)
    stencil = first[:, None] + np.arange(size)
    at, weights = known[stencil], np.ones(stencil.shape)
    for i, j in itertools.permutations(range(size), 2):
        weights[:, i] *= (times - at[:, j]) / (at[:, i] - at[:, j])
    return np.where(weights == 0, stencil[:, :1], stencil), weights  # a later NaN must not spread by 0·NaN


def interpolation(grid: Grid, times: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices into the grid's marks and their weights, both (time, node), for interpolation that crosses no break."""
    known = grid.nodes[grid.marks]
    stencil, weights = np.zeros((len(times), order + 1), int), np.zeros((len(times), order + 1))
    for piece in np.split(np.arange(len(times)), np.searchsorted(times, grid.breaks, "right")):
        if len(piece):
            first, last = np.searchsorted(known, times[piece[[0, -1]]] * (1 + 1e-12), "right") - 1
            at, shares = _lagrange(known[first : last + 1], times[piece], order)
            stencil[piece] = first
            stencil[piece, : at.shape[1]], weights[piece, : at.shape[1]] = first + at, shares
    return stencil, weights
