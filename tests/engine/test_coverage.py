"""Engines refuse every value of a choice that they do not list."""

import math

import pytest

from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Request
from learndyn.model.components import Component, Trait
from learndyn.planning.engines import engines
from tests.points import point

POINTS = [
    point(mode, rule, alpha=alpha, reduction="sum" if mode == "batch" and alpha == 2 else None, **more)
    for mode in ("online", "batch")
    for rule in ("hebb", "adaline", "logistic")
    for alpha in (2, math.inf)
    for more in (
        {"init_error": 0.4},
        {"network": "two_layer"},
        {"network": "committee", "hidden": 2},
        {"constraint": "decay"},
    )
]
REQUESTS = [Request((1.0,))]
BOUNDARIES = [Request((math.inf,), error="gen_error", find=find, dip_depth=1e-4) for find in ("", "lambda_dip")]
UNKNOWN = {
    "labels": Component("tanh", frozenset({Trait.HAS_TEACHER})),
    "schedule": Component("cosine"),
    "network": Component("deep"),
    "constraint": "box",
}


@pytest.mark.parametrize(
    "engine", [*engines("simulation"), *engines("theory"), *engines("phase")], ids=lambda e: e.name
)
def test_an_unknown_teacher_schedule_network_or_constraint_is_refused(engine):
    requests = BOUNDARIES if engine.kind == "phase" else REQUESTS
    covered = [(p, r) for p in POINTS for r in requests if first_covering([engine], p, r) is engine]
    assert covered
    unknown = UNKNOWN | ({"inputs": "uniform"} if engine.kind == "simulation" else {})
    for known, request in covered:
        for name, value in unknown.items():
            reason = first_covering([engine], known._replace(**{name: value}), request)
            assert isinstance(reason, str) and (name in reason or engine.kind == "phase"), (name, known)
