"""λ_opt and a lower bound on λ_ot for any rule, from whichever solver has its steady state."""

import dataclasses
import json
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from learndyn.analysis.phase import reasons
from learndyn.analysis.phase.any_solver import (
    MOST_DECAY_PER_STEP,
    STEADY,
    AnySolverPhase,
    curves_of,
    further_rungs,
    solver_of,
    typical_decay,
    unit_of,
    variance_range,
)
from learndyn.analysis.phase.pieces import Pieces
from learndyn.analysis.phase.sampled import Dip, best_decay, deepest, in_units, lower_bound
from learndyn.analysis.search import Domain, Estimate, Minimum, Missing, minimum, threshold
from learndyn.engine.base import Context, Cost, Engine
from learndyn.engine.curves import Curves, Request, Status
from learndyn.model.point import Point
from learndyn.model.teachers import SIGN
from learndyn.theory.dmft.cavity import has_equilibrium
from learndyn.theory.dmft.engine import Dmft
from learndyn.theory.dmft.process import is_stochastic
from learndyn.theory.dmft.shape import shape_of
from learndyn.theory.solvers import choose_solver

WORK_LIMIT = 180.0  # nominal seconds a point, after which nothing more is solved

_DEAR = 0.05  # seconds a curve, beyond which fewer and shorter curves are solved
_RUNG = math.sqrt(10)  # the search steps along λ by this factor
_ROUNDING = 1e-10  # the least noise ascribed to a solver
_LEAST_DIP = 1e-7  # what the deterministic solvers guarantee
_SIGNIFICANCE = 4.0  # standard errors, for a dip among many times and curves

# For the cost alone.
_OPTIMA = {"logistic": 0.045, "adatron": 0.5}  # λ_opt at α = 1 without noise, in units of the typical λ
_RUNS_ON = 30.0  # seconds: at weak decay a cost that is not convex has no static solution, and dmft must run

UNRESOLVED = "the steady-state error does not vary beyond the solver's uncertainty. Lower tolerance"
CUT_SHORT = "the steady-state error is still falling where the solver loses the steady state"
SPENT = (
    "the search stopped at its work limit, a few minutes a point. Raise tolerance, or estimate the boundaries from "
    "curves: compute: simulation, with axes of weight_decay and seed"
)


def _curve_request(point: Point, decay: float, expensive: bool, optimum: float = math.inf) -> Request:
    """Stopping at t acts much like a decay 1/t, so a short curve ends a little after 1/λ_opt."""
    rate, (least, greatest) = (point.eta or 1.0) * point.kappa + decay, variance_range(point)
    if expensive:
        noisy = is_stochastic(point)  # needs more samples
        last = np.clip(2 * rate / optimum, 24, 48 if noisy else 240) + 8 * point.memory_time * rate
        times = np.geomspace(0.25 / greatest, last, 24) / rate
    else:
        last = 30 / max(decay, 1e-3 * least * typical_decay(point)) + 60 * point.memory_time
        times = np.geomspace(0.01 / rate / greatest, last, 120)
    return Request((0.0, *times.tolist()))


def _solver_cost(point: Point, request: Request, error: str, rung: int = 0) -> Cost:
    probe = point._replace(weight_decay=typical_decay(point) * _RUNG**rung)
    solver = choose_solver(probe, request)
    return Cost(0.0) if isinstance(solver, str) else solver.cost(probe, dataclasses.replace(request, error=error))


def _likely_optimum(point: Point) -> float:
    """A guess at λ_opt, which sets the length of the curves. Labels that can be fitted want less decay as α grows."""
    if is_stochastic(point):  # its curves are short in any case
        return math.inf
    is_noisy = point.label_noise or point.teacher_noise
    if is_noisy or point.labels != SIGN or point.complete_set or point.rule.output == "linear":
        return 0.3 * typical_decay(point)
    return _OPTIMA.get(point.rule.name, 0.15) * typical_decay(point) / max(point.alpha, 1) ** 1.5


def _curve_cost(point: Point, error: str, optimum: float = math.inf) -> Cost:
    return _solver_cost(point, _curve_request(point, min(typical_decay(point), optimum), True, optimum), error)


def _is_expensive(point: Point, error: str) -> bool:
    """A sampling solver is, however little a short curve costs: its work grows faster than the time."""
    solver = solver_of(point)
    return isinstance(solver, str) or "tolerance" in solver.uses or _curve_cost(point, error).seconds > _DEAR


def _is_static(point: Point) -> bool:
    """Whether the static equations are likely to give the steady state from weak decay up to the largest variance."""
    strongest = point._replace(weight_decay=2 * typical_decay(point) * variance_range(point)[1])
    return not point.complete_set and has_equilibrium(strongest) and not shape_of(point).rise


class _Solved(NamedTuple):
    """What a solver gave at one λ, and its nominal seconds. `diverged` and `reason` are those of the first time."""

    times: list[float]
    errors: list[float]
    uncertainties: list[float]
    diverged: bool
    reason: str
    seconds: float


class _Search:
    """The search at one point. It keeps all that it has solved, with errors in their `unit_of`."""

    def __init__(self, point: Point, request: Request, context: Context) -> None:
        self._point, self._error, self._context = point, request.error, context
        self._with_curves, self._pieces = request.find != "lambda_opt", Pieces(point, context.checkpoints)
        self._expensive, self._unit = _is_expensive(point, request.error), unit_of(point, request.error)
        self._steady: dict[float, Estimate | Missing] = {}
        self._dips: dict[float, Dip] = {}
        self._optimum = math.inf
        self._seconds, self._stopped = 0.0, False

    def _compute(self, point: Point, request: Request) -> _Solved:
        solver, curves, seconds = SPENT if self._stopped else choose_solver(point, request), Curves(1, request), 0.0
        if isinstance(solver, str):
            curves.flag(0, Status.UNSUPPORTED, solver)
        elif isinstance(solver, Dmft):
            seconds = solver.fill(point, curves, 0)
        else:
            curves = curves_of(solver, [point], request, self._error, self._context)
            seconds = solver.cost(point, dataclasses.replace(request, error=self._error)).seconds
        curves.seal()
        errors, noise = (curves[name][0] / self._unit for name in (self._error, f"{self._error}_uncertainty"))
        uncertainties = np.fmax(noise, _ROUNDING * np.fmax(abs(errors), 1))
        diverged, reason = bool(curves.status[0, 0] == Status.DIVERGED), curves.reasons[curves.reason[0, 0]]
        times = curves["time_reached"][0]
        return _Solved(times.tolist(), errors.tolist(), uncertainties.tolist(), diverged, reason, float(seconds))

    def _solve(self, decay: float, request: Request) -> _Solved:
        """A kept piece counts towards the work limit too, so that a stop changes no result."""
        point = self._point._replace(weight_decay=decay)
        self._stopped = self._seconds > WORK_LIMIT
        piece = self._pieces.get(f"{decay!r} {request.times[-1]!r}", lambda: json.dumps(self._compute(point, request)))
        solved = _Solved(*json.loads(piece.item()))
        self._seconds += solved.seconds
        return solved

    def _steady_error(self, decay: float) -> Estimate | Missing:
        if decay not in self._steady:
            solved = self._solve(decay, STEADY)
            status = Status.DIVERGED if solved.diverged else Status.UNSUPPORTED
            self._steady[decay] = Estimate(solved.errors[0], solved.uncertainties[0])
            if math.isnan(solved.errors[0]):
                self._steady[decay] = Missing(status, solved.reason or f"the solver gives no {self._error}")
        return self._steady[decay]

    def _dip(self, decay: float) -> Dip:
        # With momentum, this is also about where the decay alone makes every weight oscillate.
        is_sought = self._with_curves and decay * (self._point.step + self._point.memory_time) <= MOST_DECAY_PER_STEP
        if is_sought and decay not in self._dips and isinstance(steady := self._steady_error(decay), Estimate):
            request = _curve_request(self._point, decay, self._expensive, self._optimum)
            times, errors, uncertainties = map(np.array, self._solve(decay, request)[:3])
            thresholds = np.maximum(_SIGNIFICANCE * np.hypot(uncertainties, steady.uncertainty), _LEAST_DIP)
            self._dips[decay] = deepest(times, steady.value - errors, thresholds)
        return self._dips.get(decay, Dip(np.nan, np.nan, np.nan))

    def _overtrains(self, decay: float) -> bool | None:
        resolved = self._dip(decay).resolved
        return resolved if decay in self._dips else None

    def _rungs(self, bottom: int, top: int) -> list[float]:
        return [typical_decay(self._point) * _RUNG**index for index in range(bottom, top + 1)]

    def _minimum(self) -> Minimum:
        """Each scale of the variance can have a minimum of its own, so the start spans them all where that is quick."""
        down, up = further_rungs(self._point)
        (negligible,) = self._rungs(-4 - down, -4 - down)
        if not self._expensive:
            domain = Domain(self._rungs(-12 - down, 8 + up), range(6, 17 + down + up), 10, negligible)
        else:
            start = range(4, 7 + down + up) if down + up and _is_static(self._point) else range(4 + down, 7 + down)
            domain = Domain(self._rungs(-6 - down, 4 + up), start, 4, negligible)
        return minimum(self._steady_error, domain)

    def _bound(self) -> dict[str, float]:
        """Costly curves begin at λ_opt, and others at the strongest decay."""
        if self._expensive:
            start = self._optimum if self._optimum < math.inf else self._rungs(-2, -2)[0]
            domain = Domain([start * 4.0**power for power in range(-3, 4)], range(3, 4), 2)
        else:
            down, up = further_rungs(self._point)
            rungs = self._rungs(-8 - down, 8 + up)
            domain = Domain(rungs, range(len(rungs) - 1, len(rungs)), 8)
        threshold(self._overtrains, domain, also=[*self._dips])
        return lower_bound(self._dips)

    def run(self) -> tuple[dict[str, float], Status, str]:
        outcome, optimum, least, span, missing = self._minimum()
        if missing and not optimum:
            return {}, *missing
        if self._stopped and outcome != "inside":
            return {}, Status.UNSUPPORTED, SPENT
        values, status, reason = {"error_opt": least}, Status.OK, ""
        if missing:
            values, status, reason = {}, Status.UNSUPPORTED, f"{CUT_SHORT}: {missing.reason}"
        elif outcome == "high":
            values, status, reason = {"lambda_opt": math.inf}, Status.UNBOUNDED, reasons.OPTIMUM_UNBOUNDED
        elif outcome == "flat":
            status, reason = Status.FLAT, reasons.FLAT if span < _LEAST_DIP else UNRESOLVED
        elif optimum:
            self._optimum, reason = (optimum.place, "") if outcome == "inside" else (math.inf, reasons.WEAKEST)
            values |= best_decay(optimum) | self._dip(optimum.place).early_stopping
        if self._with_curves:
            values |= self._bound()
        caveats = (
            reasons.about_stopping(self._error, values),
            SPENT * self._stopped,
            reasons.BOUND_ONLY * self._with_curves,
            reasons.OSCILLATES * (self._with_curves and self._point.has_momentum),
        )
        return in_units(values, self._unit), status, reasons.joined(reason, *caveats)


class GeneralPhase(AnySolverPhase):
    """Minimises a solver's steady-state error over λ, and looks for dips in its curves."""

    name = "general_phase"
    summary = "lambda_opt and a lower bound on lambda_ot for any rule, from the solver that has its steady state"
    rank = 20
    takes_approximations = True

    def __init__(self, why_no_boundary: Callable[[Point, Request], str | None]) -> None:
        """`why_no_boundary` says why `convex_phase` has left a point to this engine."""
        self._why_no_boundary = why_no_boundary

    def refusal(self, point: Point, request: Request) -> str | None:
        return reasons.NOT_LAMBDA_DIP if request.find == "lambda_dip" else super().refusal(point, request)

    def is_outdated(self, point: Point, request: Request, refused: bool) -> bool:
        """A search does not record the steady states that its solver refused, so any may have been."""
        probe = point._replace(weight_decay=typical_decay(point))
        solver = choose_solver(probe, STEADY)
        return isinstance(solver, Engine) and solver.is_outdated(probe, STEADY, refused=True)

    def cost(self, point: Point, request: Request) -> Cost:
        expensive = _is_expensive(point, request.error)
        # How many steady states are solved near each rung. A run to the steady state is longest at the weakest decay.
        states, curves = ({-3: 1, -2: 4, -1: 10}, 5) if expensive else ({0: 45}, 60)
        costs = {rung: _solver_cost(point, STEADY, request.error, rung) for rung in states}
        steady, curve = max(costs.values()), _curve_cost(point, request.error, _likely_optimum(point))
        seconds = 0.05 + sum(count * costs[rung].seconds for rung, count in states.items())
        seconds += curves * curve.seconds * (request.find != "lambda_opt")
        if expensive and point.constraint == "none" and not point.complete_set and shape_of(point).rise:
            seconds += _RUNS_ON
        seconds = min(seconds, WORK_LIMIT + max(steady.seconds, curve.seconds) / 2)  # the last piece overruns
        return Cost(seconds, memory=max(steady.memory, curve.memory))

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        for row, point in enumerate(points):
            if point.constraint != "none":
                curves.flag(row, Status.FLAT, reasons.CONSTRAINED)
                continue
            values, status, reason = _Search(point, request, context).run()
            solver = solver_of(point)
            approximate = isinstance(solver, Engine) and not solver.exact
            if "lambda_ot_lower_bound" in values and (why := self._why_no_boundary(point, request)):
                reason += f" (the boundary itself is beyond convex_phase: {why})"
            curves.put(row, values)
            curves.flag(row, status, reasons.joined(reason, reasons.APPROXIMATE if approximate else ""))
        return curves
