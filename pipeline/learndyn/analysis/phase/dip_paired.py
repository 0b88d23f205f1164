"""λ_dip from `dmft`, whose curves are too noisy for it: depths come from two paired students (`theory.dmft.pair`).

Rough depths bracket the boundary and give its slope. One precise depth then places it.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from learndyn.analysis.phase import dip_results
from learndyn.analysis.phase.any_solver import MOST_DECAY_PER_STEP, typical_decay, unit_of
from learndyn.analysis.phase.pieces import Pieces
from learndyn.analysis.phase.rowwise import vertex
from learndyn.engine.base import Cost
from learndyn.engine.curves import BLOWN_UP, Request, Status
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.theory.dmft import pair, work
from learndyn.theory.dmft.basis import IllConditioned
from learndyn.theory.dmft.estimate import resolved
from learndyn.theory.dmft.process import is_stochastic

WORK_LIMIT = 200.0  # nominal seconds a point

_ROUGH_SHARE, _RUNG_SHARE = 0.65, 0.15  # of the work: for all the rough depths, and for any one of them
_GROUP = 4  # replicas that are computed and kept together
_SIGNIFICANCE = 2.5  # standard errors
_ACCURACY = 0.02  # of λ_dip, at which the search is content
_NEAR = 1 / 8, 6  # the depths, over dip_depth, between which their square root is nearly linear in λ
_MOST_NOISE = 1 / 3  # of dip_depth, in a depth that places the boundary

OUT_OF_REACH = "dmft does not reach the steady state within its work limit, a few minutes a point"


class Depth(NamedTuple):
    """The depth E∞ − min E(t), and the parts of its standard error."""

    value: float
    sampling: float
    step: float
    bias: float
    unsettled: float

    @property
    def uncertainty(self) -> float:
        return math.hypot(*self[1:])


class _Effort(NamedTuple):
    """Runs take the first `nodes` nodes, with each step cut into up to `parts`, and `size` times the least samples."""

    nodes: int
    parts: int
    size: int = 1
    replicas: int = _GROUP


class _Lost(Exception):
    """There is no depth at some λ."""

    def __init__(self, status: Status, reason: str) -> None:
        self.status, self.reason = status, reason


class _Unresolved(Exception):
    """A depth is too noisy to compare with dip_depth."""

    def __init__(self, uncertainty: float) -> None:
        self.uncertainty = uncertainty


def _peak(nodes: np.ndarray, depths: np.ndarray) -> float:
    """The greatest depth, which lies between the nodes."""
    at = int(depths.argmax())
    if not (0 < at < len(nodes) - 1 and depths[at + 1] < depths[at]):
        return float(depths[at])
    return -vertex(nodes[at - 1 : at + 2], -depths[at - 1 : at + 2])[1].item()


def _depth(nodes: np.ndarray, replicas: np.ndarray, is_flow: bool) -> Depth:
    """From the rows of `pair.replica` for each replica."""
    gap, cruder, small, distance = np.moveaxis(replicas, 1, 0)
    # When the young student starts, the old one still has about D(τ) to go. That fades as their distance does.
    mean, apart = gap.mean(axis=0), distance.mean(axis=0) + 1e-300
    rate = max(2 * math.log(np.interp(nodes[-1] / 2, nodes, apart) / apart[-1]) / nodes[-1], 0)
    rest = mean[-1] * np.exp(-rate * nodes)
    depths, unsettled = mean + rest, np.abs(rest)
    if depths[-1] >= depths[-2]:  # the dip may go on deepening
        unsettled[-1] = max(unsettled[-1], depths[-1])
    sampling = np.sqrt(gap.var(axis=0) / (len(gap) - 3))  # the 3 allows for the error of the scatter itself
    parts = np.array([sampling, resolved(gap - cruder), resolved(gap - small) / 3, unsettled])
    # The uncertainty is such that the depth plus two of them bounds the curve at every time.
    doubt = np.linalg.norm(parts, axis=0)
    at = int(np.argmax(depths + 2 * doubt))
    share = (depths[at] + 2 * doubt[at] - depths.max()) / (2 * doubt[at] + 1e-300)
    return Depth(_peak(nodes, depths) if is_flow else float(depths.max()), *(share * parts[:, at]).tolist())


def _improvements(point: Point, effort: _Effort, depth: Depth) -> list[_Effort]:
    """Efforts that lower a large part of the uncertainty, the most useful first."""
    fewer = max(effort.replicas // 2, min(effort.replicas, 8))
    enough = 16 if is_stochastic(point) else 8  # replicas. Without noise, Sobol points make larger samples pay sooner
    options = [
        (depth.sampling * (effort.replicas >= enough), effort._replace(size=4 * effort.size, replicas=fewer)),
        (depth.sampling if effort.replicas >= 8 else math.inf, effort._replace(replicas=2 * effort.replicas)),
        (depth.step, effort._replace(parts=2 * effort.parts, replicas=fewer)),
        (depth.bias, effort._replace(size=2 * effort.size, replicas=fewer)),
        (depth.unsettled, effort._replace(nodes=int(1.3 * effort.nodes))),
    ]
    return [better for part, better in sorted(options, key=lambda option: -option[0]) if part > 0.3 * depth.uncertainty]


def forecast(point: Point) -> Cost:
    """From measured searches. Noise makes the work grow as the square of the steps."""
    seconds = 90.0 if is_stochastic(point) else 20.0
    if point.step:
        steps = 18 / (typical_decay(point) * point.step)
        seconds = 4 * max(point.alpha, 1) * (steps / 36) ** 2 if is_stochastic(point) else steps / 25
    return Cost(min(max(seconds, 3.0), WORK_LIMIT), memory=5e8)


class PairedSearch:
    """The search at one point."""

    def __init__(self, point: Point, request: Request, pieces: Pieces) -> None:
        self._point, self._request, self._pieces = point, request, pieces
        self._force, self._goal = Force(point), request.dip_depth
        self._depths: dict[float, Depth] = {}
        self._pilots: dict[float, tuple[np.ndarray, int]] = {}  # nodes, and the directions taken on them
        self._efforts: dict[float, _Effort] = {}
        self._paid: set[str] = set()
        self._spent, self._horizon = 0.0, 8 / (point.eta * point.kappa or 1.0)

    def _pilot(self, point: Point, horizon: float) -> np.ndarray:
        """Rows of the nodes, the students' distance and the directions; or a text that says why there are none."""

        def compute() -> np.ndarray | str:
            try:
                found = pair.pilot(point, self._force, horizon, _RUNG_SHARE * WORK_LIMIT / 8)
            except OverflowError:
                return BLOWN_UP
            except IllConditioned:
                return OUT_OF_REACH
            return OUT_OF_REACH if found is None else np.array(np.broadcast_arrays(*found))

        rows = self._pieces.get(f"pilot {point.weight_decay!r} {horizon!r}", compute)
        if not rows.ndim:
            raise _Lost(Status.DIVERGED if str(rows) == BLOWN_UP else Status.UNSUPPORTED, str(rows))
        self._spent += pair.seconds(point, pair.load(point, rows[0], int(rows[2, 0]), 1), 1)
        return rows

    def _settle(self, point: Point) -> _Effort:
        """The least effort at a λ: a run long enough for the students to meet, or to come no nearer in chaos."""
        decay, near = point.weight_decay, min(50 * self._goal / unit_of(point, self._request.error), 0.03)
        horizon = min(1.5 * self._horizon, 7 / decay + 2 * point.averaging_time)
        while True:
            nodes, distance, directions = self._pilot(point, horizon)
            before = np.interp(nodes / 2, nodes, distance)
            met = (distance <= near) & ((distance <= 0.6 * before) | (decay * nodes > 4))
            chaotic = (decay * nodes > 6) & (distance > 0.7 * before) & (distance < 1.5)
            settled = np.flatnonzero((met | chaotic) & (np.arange(len(nodes)) >= 5))
            if len(settled):
                break
            horizon *= 1.6
        self._pilots[decay], self._horizon = (nodes, int(directions[0])), float(nodes[settled[0]])
        return _Effort(int(settled[0]) + 1, 1 if point.step else 2)

    def _plan(self, point: Point, effort: _Effort) -> tuple[np.ndarray, work.Load, list[str]]:
        """The nodes of an effort, its load, and the names of its groups of replicas."""
        known, directions = self._pilots[point.weight_decay]
        nodes = pair.nodes_of(point, known, effort.nodes)
        load = pair.load(point, known, directions, effort.parts * (len(nodes) - 1) / (len(known) - 1))
        names = [f"{point.weight_decay!r} {effort[:3]} {group}" for group in range(effort.replicas // _GROUP)]
        return nodes, load, names

    def _price(self, point: Point, effort: _Effort) -> float:
        _, load, names = self._plan(point, effort)
        return _GROUP * len(set(names) - self._paid) * pair.seconds(point, load, effort.size)

    def _run(self, point: Point, effort: _Effort) -> Depth:
        nodes, load, names = self._plan(point, effort)
        size, error = effort.size * work.least_size(point, load), self._request.error
        self._spent += self._price(point, effort)
        self._paid.update(names)

        def group(first: int) -> list[np.ndarray]:
            numbers = range(first, first + _GROUP)
            return [pair.replica(point, self._force, error, nodes, effort.parts, size, number) for number in numbers]

        try:
            groups = [self._pieces.get(name, partial(group, _GROUP * i)) for i, name in enumerate(names)]
        except (OverflowError, IllConditioned):
            raise _Lost(Status.UNSUPPORTED, OUT_OF_REACH) from None
        self._efforts[point.weight_decay] = effort
        return _depth(nodes, np.concatenate(groups), not point.step)

    def _measure(self, decay: float, seconds: float, wanted: float, until_clear: bool) -> Depth:
        """Work until the uncertainty is `wanted`, or with `until_clear` the depth clearly differs from dip_depth."""
        point, end = self._point._replace(weight_decay=decay), self._spent + seconds
        effort = self._efforts.get(decay) or self._settle(point)
        if until_clear and self._spent + self._price(point, effort) > WORK_LIMIT:
            raise _Lost(Status.UNSUPPORTED, OUT_OF_REACH)
        while True:
            depth = self._depths[decay] = self._run(point, effort)
            is_clear = abs(depth.value - self._goal) > _SIGNIFICANCE * depth.uncertainty
            if (is_clear and until_clear) or (depth.uncertainty < wanted and (until_clear or effort.replicas >= 8)):
                return depth
            affordable = [e for e in _improvements(point, effort, depth) if self._spent + self._price(point, e) <= end]
            if not affordable:
                return depth
            effort = affordable[0]

    def _is_deep(self, decay: float) -> bool:
        """A depth that is neither clear nor precise gets more than its share of the work, if that could help."""
        goal, end = self._goal, _ROUGH_SHARE * WORK_LIMIT
        for seconds, wanted in ((_RUNG_SHARE * WORK_LIMIT, goal / 6), (end, goal / 2)):
            depth = self._measure(decay, min(seconds, end - self._spent), wanted, until_clear=True)
            if depth.uncertainty <= max(abs(depth.value - goal), goal) / 2:
                return depth.value > goal
            if depth.uncertainty > 3 * max(abs(depth.value - goal), goal):
                break
        raise _Unresolved(depth.uncertainty)

    def _top(self) -> tuple[float, bool]:
        """A large λ with a steady state and without a dip; or the largest that is tried, if that has one."""
        point = self._point
        highest = min(2e3 * (point.eta or 1.0) * point.kappa, MOST_DECAY_PER_STEP / (point.step or 1e-300))
        decay = min(4 * (point.eta or 1.0) * point.kappa, highest)
        for attempts_left in reversed(range(8)):
            try:
                if not (is_deep := self._is_deep(decay)) or decay >= highest:
                    return decay, is_deep
            except _Lost as lost:
                if lost.status != Status.DIVERGED or not attempts_left or (decay >= highest and not point.step):
                    raise
                if point.step:
                    highest = decay = decay / 2
            decay = min(8 * decay, highest)
        return decay, self._is_deep(decay)

    def _descend(self, decay: float) -> float:
        """The first λ with a dip on the way down; 0 if there is none by where the decay no longer matters."""
        factor = 2.0
        while decay * self._horizon > 0.05 and decay > 1e-3 * typical_decay(self._point):
            try:
                if self._is_deep(decay / factor):
                    return decay / factor
                decay /= factor
            except _Lost as lost:
                factor = math.sqrt(factor)
                if factor < 1.1 or lost.status != Status.DIVERGED:
                    raise _Lost(Status.UNSUPPORTED, dip_results.none_down_to(decay, lost.reason)) from None
        return 0.0

    def _crossing(self, level: float) -> float:
        """The largest λ at which the known depths pass a level. The square root of a depth is nearly linear in λ."""
        inside = max(decay for decay, depth in self._depths.items() if depth.value >= level)
        outside = min(decay for decay in self._depths if decay > inside)
        high, low = (max(self._depths[decay].value, 0.0) for decay in (inside, outside))
        if low < self._goal / 30:  # the dip may have ended anywhere before
            return math.sqrt(inside * outside)
        return inside + (outside - inside) * (high**0.5 - level**0.5) / (high**0.5 - low**0.5)

    def _sides(self) -> tuple[float, float]:
        """The λ just inside and just outside the boundary whose depths are nearest to twice and half dip_depth."""
        last = max(decay for decay, depth in self._depths.items() if depth.value > self._goal)

        def nearest(factor: float) -> float:
            side = {decay: depth.value for decay, depth in self._depths.items() if (decay <= last) == (factor > 1)}
            return min(side, key=lambda d: (abs(math.log(max(side[d] / self._goal, 1e-2) / factor)), abs(d - last)))

        return nearest(2), nearest(0.5)

    def _narrow(self) -> None:
        """Find depths on both sides that are near enough to dip_depth to give the slope there."""
        for _ in range(6):
            inside, outside = self._sides()
            too_deep = self._depths[inside].value > _NEAR[1] * self._goal
            too_shallow = self._depths[outside].value < _NEAR[0] * self._goal
            if not (too_deep or too_shallow) or outside < 1.02 * inside or self._spent > _ROUGH_SHARE * WORK_LIMIT:
                return
            self._is_deep(self._crossing(self._goal * (2 if too_deep else 0.5)))

    def _place(self) -> dict[str, float]:
        goal = self._goal
        inside, outside = self._sides()
        high, low = self._depths[inside], self._depths[outside]
        slope = (math.sqrt(max(low.value, 0)) - math.sqrt(high.value)) / (outside - inside)
        decay = inside + (math.sqrt(goal) - math.sqrt(high.value)) / slope
        wanted = min(2 * math.sqrt(goal) * -slope * _ACCURACY * decay, goal / 4)
        depth = self._measure(decay, WORK_LIMIT - self._spent, wanted, until_clear=False)
        if depth.uncertainty > _MOST_NOISE * goal:
            raise _Unresolved(depth.uncertainty)
        if not _NEAR[0] < depth.value / goal < _NEAR[1]:  # too far from the boundary for the slope to lead there
            other = outside if depth.value > goal else inside
            return {"lambda_dip": (decay + other) / 2, "lambda_dip_uncertainty": abs(decay - other) / 3}
        shift = (math.sqrt(goal) - math.sqrt(depth.value)) / slope
        noise = depth.uncertainty / (2 * math.sqrt(goal) * slope)
        # The slope is that of a chord, and has the noise of its ends.
        doubt = math.hypot(0.25, math.hypot(high.uncertainty, low.uncertainty) / (high.value - low.value))
        return {"lambda_dip": max(decay + shift, 0.0), "lambda_dip_uncertainty": math.hypot(noise, doubt * shift)}

    def run(self) -> dip_results.Result:
        try:
            top, is_deep = self._top()
            if is_deep:
                return dip_results.at_the_top(self._point)
            if self._descend(top):
                self._narrow()
                return self._place(), Status.OK, ""
            return {"lambda_dip": 0.0, "lambda_dip_uncertainty": min(self._depths) / 2}, Status.OK, ""
        except _Lost as lost:
            return {}, lost.status, lost.reason
        except _Unresolved as noise:
            return dip_results.too_shallow(noise.uncertainty)
