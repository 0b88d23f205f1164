"""λ_dip, the largest λ whose dip E∞ − min E(t) is deeper than dip_depth, from whichever solver has the model."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Polynomial

from learndyn.analysis.phase import dip_paired, dip_results, reasons
from learndyn.analysis.phase.any_solver import (
    MOST_DECAY_PER_STEP,
    AnySolverPhase,
    curves_of,
    further_rungs,
    solver_of,
    typical_decay,
    variance_range,
)
from learndyn.analysis.phase.dip_results import Result
from learndyn.analysis.phase.pieces import Pieces
from learndyn.analysis.phase.rowwise import last_negative
from learndyn.engine.base import Context, Cost, Engine
from learndyn.engine.curves import Curves, Request, Status
from learndyn.model.point import Point
from learndyn.model.schedules import CONSTANT
from learndyn.theory.dmft.engine import Dmft
from learndyn.theory.dmft.steady import CHANGING

_PER_DECADE = 16  # times
_FIRST_STEPS, _MOST_STEPS = 128, 20_000  # of descent: all of the first are looked at, and none after the most
_STENCIL = 4  # times on either side of the deepest, through which the curve is interpolated

SHORT = "a curve has not settled at the latest time that the solver reaches"
OSCILLATES = (
    "momentum makes the error oscillate, and an overshoot cannot be told from overtraining. "
    "Remove momentum, or use find: [lambda_opt]"
)
UNPAIRED = (
    "with spectra, clusters or data, dmft cannot resolve so small a dip. "
    "Estimate it from curves: compute: simulation, with axes of weight_decay and seed"
)


def _rungs(point: Point) -> np.ndarray:
    """The values of λ on which the search walks."""
    down, up = further_rungs(point)
    return typical_decay(point) * 10 ** (np.arange(-12 - down, 9 + up) / 2)


def _times(point: Point) -> tuple[float, ...]:
    """From far below the fastest time scale to 30/λ. Ends are whole decades, so that many curves share their times."""
    _, greatest = variance_range(point)
    rate = (point.eta or 1.0) * point.kappa * (1 + point.alpha**-0.5) ** 2 * greatest + point.weight_decay
    first = math.floor(math.log10(0.01 / rate))
    last = math.ceil(math.log10(30 / point.weight_decay + 2 * point.averaging_time))
    times = 10 ** (np.arange(_PER_DECADE * first, _PER_DECADE * last + 1) / _PER_DECADE)
    if not point.step:
        return 0.0, *(10.0 ** (first - np.array([5, 3, 1]))).tolist(), *times.tolist(), math.inf
    steps = np.union1d(np.arange(_FIRST_STEPS), 2 * np.round(times / (2 * point.step)))
    return *(point.step * steps[steps <= (_MOST_STEPS if point.complete_set else math.inf)]).tolist(), math.inf


def _deepest(times: np.ndarray, depths: np.ndarray, step: float) -> float:
    """The greatest depth, between the times too."""
    at = int(np.nanargmax(depths))
    around = slice(at - _STENCIL, at + _STENCIL + 1)
    if at < (_FIRST_STEPS - 1 if step else 4 + _STENCIL) or np.isfinite(depths[around]).sum() <= 2 * _STENCIL:
        return float(depths[at])
    if step and at < _FIRST_STEPS + _STENCIL:
        around = slice(at - 1, at + _STENCIL + 1)  # the spacing changes here, which a high degree would not survive
    logs = np.log(times[around])
    curve = Polynomial.fit(logs, depths[around], len(logs) - 1)
    return float(curve(np.log(np.geomspace(times[at - 1], times[at + 1], 401))).max())


class _Scan:
    """The search at many points at once, with a solver that does not sample."""

    def __init__(self, solver: Engine, points: Sequence[Point], request: Request, context: Context) -> None:
        self._solver, self._points, self._request, self._context = solver, points, request, context
        self._depths: list[dict[float, float]] = [{} for _ in points]
        self._lost: list[dict[float, tuple[Status, str]]] = [{} for _ in points]

    def _solve(self, decays: np.ndarray, rows: np.ndarray) -> None:
        groups: dict[tuple[tuple[float, ...], object], list[tuple[int, Point]]] = {}
        for decay, row in zip(decays.tolist(), rows.tolist(), strict=True):
            if decay not in self._depths[row]:
                point = self._points[row]._replace(weight_decay=decay)
                groups.setdefault((_times(point), self._solver.shared(point)), []).append((row, point))
        for (times, _), members in groups.items():
            points = [point for _, point in members]
            curves = curves_of(self._solver, points, Request(times), self._request.error, self._context)
            for i, (row, point) in enumerate(members):
                self._depths[row][point.weight_decay] = self._depth(curves, i, row, point)

    def _depth(self, curves: Curves, i: int, row: int, point: Point) -> float:
        errors, goal = curves[self._request.error][i], self._request.dip_depth
        depths = errors[-1] - errors[:-1]
        if np.isnan(depths).all():
            status = Status.DIVERGED if curves.status[i, -1] == Status.DIVERGED else Status.UNSUPPORTED
            cause = curves.reasons[curves.reason[i, -1]] or f"the solver gives no {self._request.error}"
            self._lost[row][point.weight_decay] = status, cause
            return math.nan
        depth, last = float(np.nanmax(depths)), depths[~np.isnan(depths)][-_STENCIL:]
        if depth < -goal or last[0] + goal / 10 < last[-1] == depth < goal:
            self._lost[row][point.weight_decay] = Status.UNSUPPORTED, SHORT
            return math.nan
        return _deepest(np.array(curves.request.times[:-1]), depths, point.step) if depth > goal / 10 else depth

    def _shortfall(self, decays: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Negative where the dip is deep enough. So is a λ without a curve: dips often grow towards an instability."""
        self._solve(decays.ravel(), rows.ravel())
        depths = [self._depths[row][decay] for decay, row in zip(decays.ravel().tolist(), rows.flat, strict=True)]
        return np.nan_to_num(1 - np.sqrt(np.maximum(depths, 0) / self._request.dip_depth), nan=-1).reshape(decays.shape)

    def _ladder(self) -> np.ndarray:
        """For each point, the rungs from the highest with a curve down to the first with a dip or without a curve."""
        rungs = list(map(_rungs, self._points))
        grid = np.full((len(rungs), max(map(len, rungs))), np.nan)
        for row, own in zip(grid, rungs, strict=True):
            row[: len(own)] = own
        grid = np.minimum(grid, [[MOST_DECAY_PER_STEP / (point.step or 1e-300)] for point in self._points])
        grid[:, 1:][np.diff(grid) == 0] = np.nan
        going, begun = np.ones(len(grid), bool), np.zeros(len(grid), bool)
        for rung in reversed(grid.T):
            rung[~going] = np.nan
            rows = np.flatnonzero(~np.isnan(rung))
            ends = self._shortfall(rung[rows], rows) < 0
            begun[rows] |= np.array([rung[row] not in self._lost[row] for row in rows], bool)
            going[rows] = ~(ends & begun[rows])
            rung[~begun] = np.nan
        return grid

    def _result(self, row: int, root: float) -> Result:
        point, lost = self._points[row], self._lost[row]
        known = {decay: depth for decay, depth in self._depths[row].items() if decay not in lost}
        if not known:
            return {}, *lost[max(lost)]
        if root == math.inf:
            return dip_results.at_the_top(point)
        if root and max(known.values()) >= self._request.dip_depth * (1 - 1e-6):
            return {"lambda_dip": root}, Status.OK, ""
        least, below = min(known), [decay for decay in lost if decay < min(known)]
        if not below:
            return {"lambda_dip": 0.0}, Status.OK, ""
        status, cause = lost[max(below)]
        if status == Status.DIVERGED or least < 0.01 * typical_decay(point) * variance_range(point)[0]:
            return {"lambda_dip": 0.0}, Status.OK, dip_results.none_down_to(least, cause)
        return {}, Status.UNSUPPORTED, dip_results.none_down_to(least, cause)

    def run(self) -> list[Result]:
        ladder = self._ladder()
        with np.errstate(invalid="ignore"):  # three rungs without any dip have no parabola
            roots = last_negative(self._shortfall, ladder)
        return [self._result(row, root) for row, root in enumerate(roots.tolist())]


class DipPhase(AnySolverPhase):
    """Walks down in λ to the first dip that is deep enough, and finds where it is just so."""

    name = "dip_phase"
    summary = "lambda_dip for any rule, from the solver that has its curves; with dmft, from two paired students"
    rank = 30
    takes_approximations = False

    def refusal(self, point: Point, request: Request) -> str | None:
        if request.find != "lambda_dip":
            return "it finds only lambda_dip"
        if (reason := super().refusal(point, request)) or point.constraint != "none":
            return reason
        solver = solver_of(point)
        assert isinstance(solver, Engine)
        if isinstance(solver, Dmft) and (point.schedule != CONSTANT or "time" in point.rule.asks):
            return CHANGING
        if point.has_momentum:
            return OSCILLATES
        if point.is_structured and (isinstance(solver, Dmft) or solver_of(point, Request((1.0, math.inf))) != solver):
            return UNPAIRED
        return None if solver.exact else "an approximate theory cannot resolve a dip. Use solver: auto"

    def cost(self, point: Point, request: Request) -> Cost:
        solver = solver_of(point)
        if isinstance(solver, str) or point.constraint != "none":
            return Cost(1e-4)
        if isinstance(solver, Dmft):
            return dip_paired.forecast(point)
        probe = point._replace(weight_decay=typical_decay(point))
        curve = solver.cost(probe, Request(_times(probe), error=request.error))
        return Cost(0.01 + 25 * curve.seconds, memory=curve.memory)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        results: dict[int, Result] = {}
        scans: dict[Engine, list[int]] = {}
        for row, point in enumerate(points):
            if point.constraint != "none":
                results[row] = {}, Status.FLAT, reasons.CONSTRAINED
            elif isinstance(solver := solver_of(point), Dmft):
                results[row] = dip_paired.PairedSearch(point, request, Pieces(point, context.checkpoints)).run()
            else:
                assert isinstance(solver, Engine)
                scans.setdefault(solver, []).append(row)
        for solver, rows in scans.items():
            results.update(zip(rows, _Scan(solver, [points[row] for row in rows], request, context).run(), strict=True))
        curves = Curves(len(points), request)
        for row, (values, status, reason) in results.items():
            curves.put(row, values)
            curves.flag(row, status, reason)
        return curves
