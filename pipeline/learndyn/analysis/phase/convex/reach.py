"""Which points the method for convex rules covers."""

import math

from learndyn.analysis.phase import reasons
from learndyn.analysis.phase.convex.curvature import landmarks_of
from learndyn.engine.curves import Request
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR
from learndyn.theory.dmft.cavity import is_gradient_descent
from learndyn.theory.dmft.engine import Dmft
from learndyn.theory.dmft.shape import shape_of
from learndyn.theory.solvers import choose_solver

_MOST_KINKS = 6


def why_no_optimum(point: Point, request: Request) -> str | None:
    """Why the static equations do not give λ_opt."""
    if reason := reasons.undefined(point, request):
        return reason
    if point.mode != "batch" or point.complete_set or point.step or point.averaging_time:
        return "it needs batch gradient flow at finite alpha, without averaging"
    if not is_gradient_descent(point):
        return "it needs one fixed cost: no schedule, no constraint, and a rule that asks for nothing"
    if shape_of(point).rise:
        return "it needs a convex cost, and this force rises with the field somewhere"
    if not shape_of(point).fall or landmarks_of(point).is_zero_at_origin:
        return "it needs a force that depends on the field, and that does not vanish at x = 0"
    if not isinstance(choose_solver(point._replace(weight_decay=1.0), Request((math.inf,))), Dmft):
        return "it takes only the points whose solver is dmft"
    return None


def why_no_boundary(point: Point, request: Request) -> str | None:
    """Why the approach to the steady state is out of reach."""
    if point.is_structured or point.has_momentum:
        return "it needs white inputs, and no momentum"
    if point.teacher_bias or point.bias_rate or point.init_bias:
        return "it does not cover biases"
    if reason := why_no_optimum(point, request):
        return reason
    if shape_of(point).jumps or any(len(kinks) > _MOST_KINKS for kinks in landmarks_of(point).kinks.values()):
        return f"it needs a force without jumps, and with at most {_MOST_KINKS} kinks"
    if point.labels == LINEAR and not landmarks_of(point).is_one_dimensional:
        return "with linear labels it needs a force that depends on label - x alone"
    if request.error != "gen_error" and (point.temperature or (point.labels == LINEAR and request.error != "loss")):
        return "at T > 0 it covers gen_error alone, and with linear labels that and loss"
    if point.labels.function or (point.teacher_noise and (point.temperature or point.labels != LINEAR)):
        return "it takes no teacher of your own, and teacher_noise only with linear labels at T = 0"
    if request.error == "gen_error" and point.label_noise >= 0.5:
        return "it needs label_noise below 1/2"
    return None
