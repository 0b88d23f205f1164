"""Two students at T > 0, who share their examples and their heat. One starts a time τ before the other.

Their difference d feels no heat and fades, and it gives E(t + τ) − E(t) with an error relative to |d|. Summing these
gaps over t, t + τ, ... gives E∞ − E(t). Each step's heat is a new basis vector, with a field that is all fresh.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from learndyn.analysis.phase.convex.basis import Basis, sobol_ranks
from learndyn.analysis.phase.convex.curvature import FoldedForce, landmarks_of
from learndyn.analysis.phase.convex.examples import Nodes, draw_fields
from learndyn.analysis.phase.convex.readout import angle_error
from learndyn.analysis.phase.convex.transient import fastest_rate
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR

MOST_STEPS = 100  # of a grid; the work grows as their square
_STRIDE = 1.2  # a step times the fastest rate
_TOLERANCE = 0.1  # the share of a force that may lie outside the basis. It is cut with the steps


class Gaps(NamedTuple):
    """At the later student's times, E(t + τ) − E(t) = `ratio`·exp(`log_scale`), where the scale is |d|/(π|J|)."""

    ratio: np.ndarray
    log_scale: np.ndarray


class Pair:
    """The two students on one sample of examples. A grid of times starts at −τ, and holds 0."""

    def __init__(self, point: Point, steps: int, examples: int, seed: int, tolerance: float = _TOLERANCE) -> None:
        flips = point.label_noise
        if point.labels == LINEAR:  # the force takes x − S, and the label S is z or −z
            rows = [(share, 0.0, 0.5, sign) for share, sign in ((1 - flips, 1), (flips, -1)) if share]
        else:
            rows = [(1 / len(landmarks_of(point).kinks), branch, flips, 0) for branch in landmarks_of(point).kinks]
        weight, branch, chance, label = np.array(rows).T
        zero, capacity = 0 * weight, 5 * steps + 3
        ranks = sobol_ranks(len(rows), examples // len(rows), capacity + 1, seed)
        z, _ = draw_fields(Nodes(weight, zero, branch, zero, zero, chance, zero, zero + 1, zero), ranks)
        self._label, self._branch = (label[:, None] * z).ravel(), np.repeat(branch, z.shape[1])
        self._point, self._force = point, FoldedForce(point)
        self._basis = Basis(point.alpha, weight, [z**power for power in range(4)], capacity, ranks, np.float32)
        self._drift = functools.partial(self._basis.drift, tolerance=tolerance, within_span=point.alpha <= 1)
        self._start = np.zeros(capacity)
        self._start[self._basis.add(z.ravel())] = point.start_overlaps[0]
        if point.start_overlaps[1]:
            self._start[self._basis.add()] = point.start_overlaps[1]
        self._state = np.array([self._start, 0 * self._start])  # J of the later student, and d

    def _velocity(self, state: np.ndarray) -> np.ndarray:
        x, size = self._basis.field(state[0]) - self._label, np.linalg.norm(state[1])
        force = self._force(x, self._branch, self._basis.weights)
        drift = np.array([self._drift(force), 0 * state[1]])
        if size:
            change = self._force(x + self._basis.field(state[1]), self._branch) - force
            drift[1] = size * self._drift(change / size)
        return drift - self._point.weight_decay * state

    def step(self, h: float) -> None:
        """Heun's method."""
        first, heat = self._velocity(self._state), np.zeros(self._state.shape)
        heat[0, self._basis.add()] = math.sqrt(2 * self._point.temperature * h)
        self._state = self._state + heat + h / 2 * (first + self._velocity(self._state + heat + h * first))

    @property
    def work(self) -> float:
        """In units of which a core does about 1e9 a second."""
        return (self._basis.size + 100) * self._basis.Y.size

    def split(self) -> None:
        """So far there was only the earlier student. Now the later one starts."""
        self._state = np.array([self._start, self._state[0] - self._start])

    def gap(self) -> tuple[float, float]:
        J, d = self._state
        scale = np.linalg.norm(d) / (math.pi * np.linalg.norm(J + d))
        return (angle_error(J + d) - angle_error(J)) / scale, math.log(scale)

    def longest_step(self) -> float:
        """The fastest rate limits it, and under strong decay the slowest."""
        c = self._force.curvature(self._basis.field(self._state[0]) - self._label, self._branch, 1e-3)
        decay = self._point.weight_decay
        return min(_STRIDE / (decay + fastest_rate(self._point.alpha, self._basis.weights, c)), 0.5 / decay)


def pilot(point: Point, lead: float, last_scale: float) -> np.ndarray:
    """A small run that chooses its own grid, until the scale is below `last_scale`. Rows: times, and `Gaps`."""
    pair, times = Pair(point, MOST_STEPS, 4096, 0), [0.0]
    h = pair.longest_step()
    while times[-1] < lead and len(times) <= MOST_STEPS // 5:
        pair.step(h)
        times.append(times[-1] + h)
        h = min(pair.longest_step(), 1.3 * h)
    pair.split()
    times, h = [time - times[-1] for time in times], pair.longest_step()
    gaps = [(math.nan, math.nan)] * (len(times) - 1) + [pair.gap()]
    while len(times) <= MOST_STEPS and (gaps[-1][1] > math.log(last_scale) or times[-1] < -3 * times[0]):
        pair.step(h)
        times.append(times[-1] + h)
        gaps.append(pair.gap())
        h = min(pair.longest_step(), 1.3 * h)
    return np.vstack([times, np.transpose(gaps)])


def run(point: Point, grid: np.ndarray, parts: int, examples: int, seed: int) -> tuple[Gaps, float]:
    """The gaps at the times of a grid from 0 on, with each of its steps cut into `parts`; and the work."""
    pair, gaps = Pair(point, parts * len(grid), examples, seed, _TOLERANCE / parts), []
    for start, end in itertools.pairwise(grid):
        if start == 0:
            pair.split()
            gaps.append(pair.gap())
        for _ in range(parts):
            pair.step((end - start) / parts)
        if start >= 0:
            gaps.append(pair.gap())
    return Gaps(*np.transpose(gaps)), pair.work


def summed(grid: np.ndarray, gaps: Gaps) -> np.ndarray:
    """(E∞ − E(t)) over the scale at t. Past the last time the scale goes on fading, and a falling ratio falling."""
    from scipy.interpolate import CubicSpline

    lead, times = -grid[0], grid[grid >= 0]
    late = times >= times[-1] - max(lead, times[-1] / 4)
    trend, fading = (min(np.polyfit(times[late], values[late], 1)[0], 0) for values in gaps)
    later = times[:, None] + lead * np.arange(math.ceil((times[-1] - 12 / min(fading, -0.02 / lead)) / lead))
    inside, beyond = np.minimum(later, times[-1]), np.maximum(later - times[-1], 0)
    ratio, log_scale = (CubicSpline(times, values)(inside) for values in gaps)
    return ((ratio + trend * beyond) * np.exp(log_scale + fading * beyond - gaps.log_scale[:, None])).sum(axis=1)
