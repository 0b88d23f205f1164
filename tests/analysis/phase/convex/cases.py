"""Points and rules for the tests of convex_phase."""

import math

import learndyn
from learndyn.analysis.phase.convex.engine import ConvexPhase
from tests.points import compute, point


@learndyn.rule(output="linear")
def least_squares(x, label):
    return label - x


@learndyn.rule(output="linear")
def huber(x, label, clip=1.0):
    return max(-clip, min(clip, label - x))


def flow(rule, alpha, label_noise=0.0, **parameters):
    """Batch gradient flow from J = 0. AdaTron has margin 1."""
    defaults = {"reduction": "sum", "init_norm": 0.0} | ({"margin": 1} if rule == "adatron" else {})
    return point("batch", rule, alpha=alpha, label_noise=label_noise, **defaults | parameters)


def phase(p, error="gen_error", engine=None, context=None, **request):
    """The variables that were found, with the status and the reason."""
    curves = compute(engine or ConvexPhase(), p, [math.inf], context, error=error, **request)
    found = {name: values[0] for name, values in curves.values.items() if not math.isnan(values[0])}
    return found | {"status": curves.status[0, 0], "reason": curves.reasons[curves.reason[0, 0]]}
