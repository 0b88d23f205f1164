"""The engine `convex_phase`."""

import math
from collections.abc import Sequence

from learndyn.analysis.phase import reasons
from learndyn.analysis.phase.any_solver import unit_of
from learndyn.analysis.phase.convex.cold import ColdSearch
from learndyn.analysis.phase.convex.curvature import landmarks_of
from learndyn.analysis.phase.convex.optimum import Equilibria, NoEquilibrium, Optimum, find_optimum
from learndyn.analysis.phase.convex.reach import why_no_boundary, why_no_optimum
from learndyn.analysis.phase.convex.roots import Found
from learndyn.analysis.phase.convex.warm import WarmSearch
from learndyn.analysis.phase.dip import DipPhase
from learndyn.analysis.phase.general import GeneralPhase
from learndyn.analysis.phase.pieces import Pieces
from learndyn.engine.base import ANY_MOMENTUM, ANY_SPECTRUM, CLUSTER_SHAPE, SPECTRUM, Context, Cost, Engine, choices
from learndyn.engine.curves import Curves, Request, Status
from learndyn.model.components import Trait
from learndyn.model.point import Point
from learndyn.model.variables import Mechanism
from learndyn.theory.dmft.engine import Dmft


def _about(optimum: Optimum) -> Found:
    if math.isnan(optimum.decay):
        return Found({"error_opt": optimum.error}, Status.FLAT, reasons.FLAT)
    if optimum.decay == math.inf:
        return Found({"lambda_opt": math.inf}, Status.UNBOUNDED, reasons.OPTIMUM_UNBOUNDED)
    values = {"lambda_opt": optimum.decay, "lambda_opt_uncertainty": optimum.uncertainty, "error_opt": optimum.error}
    return Found(values, reason="" if optimum.decay else reasons.WEAKEST)


def _find(point: Point, request: Request, pieces: Pieces) -> Found:
    """For a point in the units of `reduction: sum` at η = 1."""
    optimum = Optimum(*pieces.get("optimum", lambda: find_optimum(Equilibria(point), request.error)))
    found = _about(optimum._replace(error=optimum.error * unit_of(point, request.error)))
    if request.find == "lambda_opt":
        return found
    if point.temperature:
        search: ColdSearch | WarmSearch = WarmSearch(Equilibria(point), optimum.decay, pieces)
    else:
        search = ColdSearch(Equilibria(point), request.error, optimum.decay, pieces)
    if request.find == "lambda_dip":
        return search.dip(request.dip_depth)
    if request.error == "gen_error" and point.start_overlaps[0] > 0:  # decay erases what the start knew
        onset = Found(
            {"lambda_ot": math.inf, "lambda_ot_mechanism": Mechanism.DIP}, Status.UNBOUNDED, reasons.ALWAYS_OVERTRAINED
        )
    else:
        onset = search.onset()
    values = found.values | onset.values | search.early_stopping()
    reason = reasons.joined(found.reason, onset.reason, reasons.about_stopping(request.error, values))
    return Found(values, found.status or onset.status, reason)


class ConvexPhase(Engine):
    """λ_opt from the static cavity equations; λ_ot and λ_dip from the flow relative to its steady state."""

    name = "convex_phase"
    kind = "phase"
    summary = "lambda_opt, lambda_ot and lambda_dip of any convex rule in batch gradient flow at finite alpha"
    revision = 1 + 1000 * Dmft.revision
    rank = 15
    uses = frozenset({
        "eta", "alpha", "weight_decay", "temperature", "reduction", "init_norm", "init_error", "label_noise",
        "teacher_noise", "teacher_bias", "bias_rate", "init_bias", "input_noise", "solver", "momentum_time", "data",
        *SPECTRUM, *CLUSTER_SHAPE,
    })  # fmt: skip
    accepts = ANY_MOMENTUM | ANY_SPECTRUM
    accepts |= choices(labels={"sign", "linear", "random", "parity", Trait.SINGLE_INDEX, Trait.MIXTURE})

    def refusal(self, point: Point, request: Request) -> str | None:
        return why_no_optimum(point, request) if request.find == "lambda_opt" else why_no_boundary(point, request)

    def cost(self, point: Point, request: Request) -> Cost:
        if request.find == "lambda_opt":
            return Cost(3.0 if point.labels.function or point.teacher_noise or point.data else 0.3, memory=1e8)
        if point.temperature:
            return Cost(12.0 if request.find else 20.0, memory=4e8)
        # Each kink adds nodes. Labels that can be fitted want weak decay, at which the flow is stiff.
        kinks = sum(map(len, landmarks_of(point).kinks.values()))
        stiffness = 1.0 if point.label_noise or point.teacher_noise else 1 + point.alpha / 4
        return Cost(min(2.5 * (1 + 0.5 * kinks**2) * stiffness, 25.0), memory=2e8)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        for row, point in enumerate(points):
            rate = point.eta * point.kappa / point.alpha  # only rescales λ, T and 1/t
            reduced = point._replace(eta=1.0, reduction="sum", temperature=point.temperature / rate)
            try:
                values, status, reason = _find(reduced, request, Pieces(point, context.checkpoints))
            except NoEquilibrium:
                other = DipPhase() if request.find == "lambda_dip" else GeneralPhase(why_no_boundary)
                plain = point._replace(tolerance=Point._field_defaults["tolerance"])  # which is not in our keys
                curves.insert([row], other.compute([plain], request, Context()))
                continue
            for name, value in values.items():
                is_decay = name.startswith("lambda_") and name != "lambda_ot_mechanism"
                curves.put(row, {name: value * rate ** (is_decay - (name == "early_stopping_time"))})
            curves.flag(row, status, reason)
        return curves
