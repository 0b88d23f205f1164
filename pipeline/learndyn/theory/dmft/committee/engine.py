"""The engine `committee_dmft`."""

import math
from dataclasses import replace

import numpy as np

from learndyn.engine.base import Cost, choices
from learndyn.engine.curves import BLOWN_UP, Curves, Request, Status
from learndyn.functions.compiled import NORM, TIME
from learndyn.model import committee_measures
from learndyn.model.activations import ACTIVATIONS, TEACHER_ACTIVATIONS
from learndyn.model.committee import unflipped
from learndyn.model.components import Trait
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.model.students import COMMITTEE
from learndyn.model.units import Activation
from learndyn.model.variables import VARIABLES
from learndyn.theory.dmft import dynamics
from learndyn.theory.dmft.committee import draws, estimate
from learndyn.theory.dmft.committee.method import COMMITTEES, MOST_SCATTER, PARTED, forecast
from learndyn.theory.dmft.committee.process import kicks, kicks_jump
from learndyn.theory.dmft.engine import SamplingEngine, enter, times_reached
from learndyn.theory.dmft.run import Record
from learndyn.theory.dmft.schedule import Rate

MOST_UNITS = 8  # of the student, and of the teacher
LEAST_ASYMMETRY = 1e-5  # the bases leave out directions a fifth as long
LEAST_ASYMMETRY_AT_JUMPS = 1e-3  # below this, a jump of the kicks may fall between no example and its images
_FAR = 6.0  # standard deviations

NO_STEADY_STATE = "committee_dmft has no steady state. Ask for a late finite time"
OVERSHOOTS = (
    "rare examples with large fields overshoot at this step or rate, so large enough networks blow up. "
    "These values hold for training sets without such an example"
)
OVERSHOT = (
    "the weights begin to blow up, sooner in some runs of committee_dmft than in others, as they would for different "
    "training sets. Lower eta or step"
)


def _unresolved_start(point: Point) -> str | None:
    rounded = 1 + 1e-6  # init_overlap has passed through an arccosine
    if 0 < point.init_norm * rounded < LEAST_ASYMMETRY:
        return f"it cannot tell units this short apart; make init_norm 0, or at least {LEAST_ASYMMETRY:g}"
    asymmetry = draws.asymmetry(point) * rounded
    if not 0 < asymmetry < LEAST_ASYMMETRY_AT_JUMPS or len(draws.symmetry(point).maps) == 1:
        return None
    least = LEAST_ASYMMETRY_AT_JUMPS if kicks_jump(point) else LEAST_ASYMMETRY
    if asymmetry >= least:
        return None
    return (
        "it cannot resolve a start so near to a symmetric one; "
        f"make init_overlap 0, or both it and its product with init_norm at least {least:g}"
    )


def _overshoots(point: Point, values: Record, times: tuple[float, ...]) -> np.ndarray:
    """Whether by each time an example far out in the Gaussian's tail would run away from its own kicks."""
    found, (K, M) = np.zeros(len(times), bool), point.units
    if point.mode == "batch" and not point.step:
        return found
    z = committee_measures.sobol_normals(256, K + M)
    z = _FAR * z / np.linalg.norm(z, axis=1, keepdims=True)
    label, counts = unflipped(point, z[:, :M]), np.full(len(z), 6)
    force, g, rate = Force(point), Activation.of(point.activation), Rate(point)
    factor = point.step * point.kappa / (point.alpha * point.batch_fraction) if point.mode == "batch" else 1.0
    for i in range(len(times))[:: -1 - len(times) // estimate.MOST_MEASURED]:
        x, norm = np.hstack([values["R"][i], committee_measures.root(values["P"][i])]) @ z.T, math.sqrt(values["Q"][i])
        force.state[NORM], force.state[TIME] = norm, times[i]
        moved = kicks(force, g, values["a"][i], x, label, counts, factor * rate(norm, times[i] or times[-1]))[0]
        found[i] = np.abs(moved).max() > 1e6 * (1 + np.abs(x).max() + np.abs(label).max())
    return np.logical_or.accumulate(found) & (np.array(times) > 0)


def _trusted(point: Point, solution: dynamics.Solution, times: tuple[float, ...]) -> dynamics.Solution:
    """The solution for as long as its replicas stay together, and what became of them after that."""
    scatter, blown_up = (solution.values[name][: len(times)] for name in ("scatter", "blown_up"))
    count = min(solution.count, int((scatter <= MOST_SCATTER).sum()))
    if count == len(scatter):
        return solution
    blow_up_time = solution.blow_up_time
    if (blown_up == 1).any() and (point.step or solution.status == Status.DIVERGED):
        blow_up_time = min(blow_up_time, times[np.argmax(blown_up == 1)])
    reason = OVERSHOT if blown_up.any() else PARTED
    if blown_up[count] == 1 and blow_up_time == math.inf:  # the steps of a flow are to blame, not the model
        reason = dynamics.BEYOND_REACH
    return replace(solution, count=count, status=Status.UNSUPPORTED, reason=reason, blow_up_time=blow_up_time)


def _variables(point: Point, request: Request, solution: dynamics.Solution) -> dynamics.Solution:
    """The solution with just the variables that were asked for, and the final values of those of fresh examples."""
    if not (count := solution.count):
        return replace(solution, values={}, uncertainties={})
    wanted = {name for name, variable in VARIABLES.items() if variable.output in {"", *request.outputs}}
    errors = {name: error[:count] for name, error in solution.uncertainties.items() if name in wanted}
    fresh, inexact = estimate.fresh_values(point, {name: solution.values[name][:count] for name in estimate.STATE})
    values = {name: solution.values[name][:count] for name in errors} | fresh
    at_start = times_reached(point, request)[:count] == 0
    for name, error in errors.items():
        error[at_start] *= name == "train_error"
        errors[name] = np.hypot(error, inexact.get(name, 0.0))
    if "train_loss" in values:  # the start knows nothing of the training set
        for part in (values, errors):
            part["train_loss"][at_start] = part["loss"][at_start]
    return replace(solution, values=values, uncertainties=errors)


class CommitteeDmft(SamplingEngine):
    """The equations of `dmft` with K fields for each example."""

    name = "committee_dmft"
    at_infinity = "committee_ode"
    summary = "Committee machines at finite alpha, batch, mini-batch and on-line: mean-field theory, with uncertainties"
    rank = 45
    outputs = frozenset({"train_loss", "overlaps"})
    uses = frozenset({
        "eta", "alpha", "weight_decay", "temperature", "reduction", "init_norm", "init_error", "label_noise",
        "teacher_noise", "schedule_offset", "step", "batch_fraction", "hidden", "teacher_hidden", "init_head",
        "teacher_head", "head_rate", "solver", "tolerance",
    })  # fmt: skip
    accepts = choices(
        network={COMMITTEE.name},
        labels={"sign", "linear", Trait.SINGLE_INDEX, Trait.MULTI_INDEX},
        schedule={"constant", "inverse_time", Trait.EXPLICIT},
        activation={*ACTIVATIONS, Trait.ACTIVATION},
        teacher_activation={*TEACHER_ACTIVATIONS, Trait.ACTIVATION},
    )

    def refusal(self, point: Point, request: Request) -> str | None:
        if "error" in point.rule.asks:
            return "a rule that asks for 'error' has no meaning for a committee machine"
        if reason := super().refusal(point, request):
            return reason
        if max(point.units) > MOST_UNITS:
            return f"it takes at most {MOST_UNITS} units in each network; lower hidden, or use the simulation"
        if not request.finite_times:
            return "it has no steady state; ask for a late finite time"
        return _unresolved_start(point)

    def cost(self, point: Point, request: Request) -> Cost:
        return forecast(point, request)

    def solve(self, point: Point, curves: Curves, row: int) -> float:
        request, times = curves.request, curves.request.finite_times
        solution = dynamics.solve(point, Force(point), replace(request, times=times), method=COMMITTEES)
        if solution.values:
            solution = _trusted(point, solution, times)
        enter(point, curves, row, _variables(point, request, solution), range(len(times)), COMMITTEES)
        if len(unsafe := np.flatnonzero(_overshoots(point, solution.values, times[: solution.count]))):
            curves.flag(row, Status.OK, OVERSHOOTS, unsafe)
        curves.put(row, {"time_reached": times_reached(point, request)})
        if request.wants_steady_state:
            blew_up = curves.status[row, -2] == Status.DIVERGED
            curves.flag(row, *((Status.DIVERGED, BLOWN_UP) if blew_up else (Status.UNSUPPORTED, NO_STEADY_STATE)), -1)
        return solution.seconds
