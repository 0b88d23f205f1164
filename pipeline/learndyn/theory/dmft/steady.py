"""`time: inf`: by the static equations where they hold, else by running until nothing changes any more."""

import math
from dataclasses import replace

import numpy as np

from learndyn.engine.base import Cost
from learndyn.engine.curves import BLOWN_UP, Request, Status
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.model.schedules import CONSTANT
from learndyn.theory.binning import binned
from learndyn.theory.dmft import cavity, convergence, dynamics, site, work
from learndyn.theory.dmft.draws import is_nearly_even
from learndyn.theory.dmft.dynamics import Solution
from learndyn.theory.dmft.pilot_run import PilotRun, pilot_run
from learndyn.theory.dmft.process import is_stochastic
from learndyn.theory.dmft.run import Record

NOT_CONVEX = "the cost is not convex: this steady state is stable, but some starts may end in another"
RUNAWAY = "no steady state: without decay the weights grow for ever. Set weight_decay above 0, or use finite times"
VANISHING = (
    "the weights keep shrinking towards 0, where the errors have no value. "
    "Set a margin or weight_decay: 0, or use finite times"
)
CHANGING = "dmft finds no steady state when the force or the rate depends on time. Use finite times"
UNSETTLED = "no steady state was reached within the work limit of dmft. Raise weight_decay, or use finite times"

_FORGOTTEN = 0.02  # G(t, 0) at which the start no longer matters
_PILOT_NOISE = 0.3  # far more than a steady pilot run fluctuates
_WATCHED = ("Q", "R", "bias", "gen_error", "train_error")
_PROBES = np.array([0.5, 0.75, 1.0])  # of the length of a run


def _found(values: Record, uncertainties: Record, caveat: str = "") -> Solution:
    values, uncertainties = ({name: np.asarray(a)[None] for name, a in r.items()} for r in (values, uncertainties))
    return Solution(1, Status.OK, caveat, values, uncertainties)


def _with_hidden_modes(point: Point, seen: float) -> float:
    """The time to settle, for a pilot run that seemed to take the time `seen`.

    It watches the inputs' variance, and would miss modes that carry little of that, which are slower in proportion.
    Momentum's oscillations fade at the rate 1/2τ.
    """
    if point.has_spectrum:
        teacher, noise = binned(point, 4)
        watched = noise.variances[np.searchsorted(np.cumsum(noise.weights), 2 * _FORGOTTEN)]
        slowest = seen * watched / min(teacher.variances[0], noise.variances[0])
        seen = max(seen, min(slowest, -math.log(_FORGOTTEN) / (point.weight_decay or 1e-300)))
    return max(seen, -2 * math.log(_FORGOTTEN) * point.memory_time)


def _settling_time(point: Point, rough: PilotRun) -> float | None:
    """When the pilot run seems to have settled. A drift too slow to see must not pass, so memory has to fade."""
    forgotten = (np.abs(rough.memory) < _FORGOTTEN) | (point.weight_decay * rough.times > -math.log(_FORGOTTEN))

    def within(distance: float) -> np.ndarray:
        return np.logical_and.accumulate(rough.remaining[::-1] < distance)[::-1] & (rough.times <= rough.times[-1] / 2)

    still = within(_FORGOTTEN if is_stochastic(point) else 2 * point.tolerance)
    settled = forgotten & (within(_PILOT_NOISE) if is_stochastic(point) else still)
    if not point.temperature and not point.weight_decay:  # nothing drifts unseen, and the start may stay for ever
        settled |= still
    return _with_hidden_modes(point, float(rough.times[1:][settled[1:].argmax()])) if settled[1:].any() else None


def _drift(point: Point, solution: Solution) -> Record | None:
    """How far each observable may still move, or None if one of them is not steady."""
    drifts, norm = {}, math.sqrt(solution.values["Q"][-1])
    scales = {"Q": 2 * norm**2, "R": norm, "bias": max(norm, abs(solution.values["bias"][-1]))}
    if work.controls_size(point):
        units = dynamics.units(point, solution.values)
        scales |= {name: units[name][-1] for name in ("loss", "train_loss") if name in units}
    if is_nearly_even(point.labels) and abs(R := solution.values["R"])[-1] > abs(R[0]):
        scales["R"] = abs(R[-1])  # however small, an overlap that grows will end the plateau
    for name, (first, second, last) in solution.values.items():
        # Without fresh noise, the sampling error is the same at all three times, but for counts of examples.
        noisy = is_stochastic(point) or name not in (*scales, "gen_error", "loss", "train_loss")
        noise = math.sqrt(2) * solution.uncertainties[name][-1] * noisy
        before, now = np.abs(second - first), np.abs(last - second)
        if name in _WATCHED or name in scales:
            allowed = point.tolerance * scales.get(name, 0.5)
            if now > 3 * noise + allowed or abs(last - first) > 3 * noise + 10 * allowed:
                return None
        # An approach as slow as 1/t has three times the last change still to come.
        drifts[name] = np.where(now > 2 * noise, now * np.where(now > 0.3 * before, 3, 1), 0.0)
    return drifts


def _run_on(point: Point, force: Force, request: Request) -> Solution:
    rate = max(point.eta * point.kappa + point.temperature, point.weight_decay) or 1.0
    horizon = 64 / point.weight_decay + 4 * point.averaging_time if point.weight_decay else 1e4 / rate
    rough = pilot_run(point, force, math.inf, horizon + 32 * point.memory_time)
    if rough.blow_up_time < math.inf:
        return Solution(0, Status.DIVERGED, BLOWN_UP)
    settling, spent = _settling_time(point, rough), 0.0
    if settling is None:
        shrinks = rough.norm[-1] < 0.2 * np.interp(rough.times[-1] / 2, rough.times, rough.norm)
        return Solution(0, Status.UNSUPPORTED, VANISHING if shrinks else UNSETTLED)
    length = (2 if is_stochastic(point) else 1.5) * settling
    if point.step:  # unequal parities, so that an orbit of period 2 does not pass for a fixed point
        length = max(length, 32 * point.step)
    request = replace(request, outputs=request.outputs - {"two_time"})
    while spent < work.WORK_LIMIT:
        times = length * _PROBES + point.averaging_time
        if point.step:
            times = point.step * (2 * np.round(times / (2 * point.step)) + [0, 1, 0])
        probes = replace(request, times=tuple(times))
        solution = dynamics.solve(point, force, probes, work.WORK_LIMIT - spent, rough, for_last=True)
        spent += solution.seconds
        if solution.count < len(times):
            reason = UNSETTLED if solution.reason == dynamics.BEYOND_REACH else solution.reason
            return Solution(0, solution.status, reason, seconds=spent)
        drift = _drift(point, solution)
        if drift is not None:
            values = {name: series[-1] for name, series in solution.values.items()}
            uncertainties = {name: np.hypot(solution.uncertainties[name][-1], drift[name]) for name in values}
            return replace(_found(values, uncertainties), seconds=spent)
        length *= 2
    return Solution(0, Status.UNSUPPORTED, UNSETTLED, seconds=spent)


def solve(point: Point, force: Force, request: Request) -> Solution:
    """The steady state, or why there is none."""
    if point.schedule != CONSTANT or "time" in point.rule.asks:
        return Solution(0, Status.UNSUPPORTED, CHANGING)
    found = cavity.equilibrium(point, force, request) if cavity.has_equilibrium(point) else None
    if found and convergence.arrives(point, force):
        return _found(found.values, found.uncertainties, "" if found.convex else NOT_CONVEX)
    if cavity.runs_away(point, force):
        return Solution(0, Status.DIVERGED, RUNAWAY)
    return _run_on(point, force, request)


def forecast(point: Point, request: Request) -> Cost:
    """The cost of `solve`, guessed without looking at the force."""
    if point.schedule.function:
        return Cost(0.0)
    is_static = cavity.is_gradient_descent(point) and not is_nearly_even(point.labels)
    if point.mode == "batch" and point.batch_fraction == 1 and is_static:
        axes = site.axes(point)
        if not (point.temperature and (point.step or point.averaging_time)):
            seconds = (0.03, 0.12, 0.4, 2.5)[axes - 1] + 0.3 * ("fields" in request.outputs)
            return Cost(seconds + 4 * work.measuring_seconds(point), memory=1e8 if axes < 4 else 4e8)
    # A start with no part across the teacher leaves no memory to watch, so the run waits for the decay.
    forgetting = 0.15 * point.eta * point.kappa if point.start_overlaps[1] or not point.weight_decay else 0.0
    horizon = 8 / (point.weight_decay + forgetting or 1.0) + point.averaging_time + 12 * point.memory_time
    return work.forecast(point, Request(tuple(horizon * _PROBES), request.outputs - {"two_time"}))
