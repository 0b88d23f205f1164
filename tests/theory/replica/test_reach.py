"""Users' rules, changes of scale, and what the replica solvers say where they stop."""

import math

import numpy as np
import pytest

from learndyn.engine.curves import Request, Status
from learndyn.exceptions import RuleError
from learndyn.model.rules import rule
from learndyn.theory.hebb_exact import HebbExact
from learndyn.theory.replica import ENGINES, density, gaussian
from tests.points import compute, point

FULL, LARGE_ALPHA, GAUSSIAN = ENGINES
every_engine = pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)
both_methods = pytest.mark.parametrize("engine", ENGINES[1:], ids=lambda engine: engine.name)
BATCH = {"alpha": 2, "reduction": "mean"}


@rule
def hinge(x, label, width=1.0):
    return label if label * x < width else 0.0


@rule
def growing_hinge(x, label, time, width=1.0, rate=0.0):
    growth = math.exp(rate * time)
    return growth * label if label * x < width * growth else 0.0


@rule
def proportional(x, label, norm):
    return norm * label


@rule
def faulty(x, label, kind=0.0):
    if kind == 0:
        return label if label > 0 else 0.5 * label
    return math.sin(20 * x) if kind == 1 else label * math.sqrt(label * x)


def outcome(curves):
    """The statuses of the first point, and the reason at its last time."""
    return curves.status[0].tolist(), curves.reasons[curves.reason[0, -1]]


@every_engine
def test_a_users_copy_of_a_rule_equals_the_built_in(engine):
    points = [point("online", hinge, alpha=2, width=0.3), point("online", "perceptron", alpha=2, margin=0.3)]
    curves = compute(engine, points, [0.5])
    for name in ("Q", "R", "train_error"):
        assert curves[name][0] == pytest.approx(curves[name][1], rel=1e-12)


@both_methods
def test_a_rule_can_ask_for_the_norm(engine):
    """With F = |J|, J is Hebbian at the time s for which ds/dt = |J(s)| = √(1 + a s²)."""
    a = 2 / math.pi + 1 / BATCH["alpha"]
    curves = compute(engine, point("batch", proportional, **BATCH), [3])
    assert curves["Q"][0, 0] == pytest.approx(math.cosh(3 * math.sqrt(a)) ** 2, rel=3e-4)


@both_methods
@pytest.mark.slow
def test_a_moving_jump_equals_a_fixed_one_with_decay(engine):
    """Multiplying J by exp(λt) removes the decay. Many examples are pinned at the jump."""
    points = [point("batch", hinge, width=0.4, weight_decay=0.2, **BATCH)]
    points.append(point("batch", growing_hinge, width=0.4, rate=0.2, **BATCH))
    curves = compute(engine, points, [3])
    assert curves["Q"][1, 0] * math.exp(-1.2) == pytest.approx(curves["Q"][0, 0], rel=5e-3)
    for name in ("gen_error", "train_error"):
        assert curves[name][1, 0] == pytest.approx(curves[name][0, 0], abs=5e-4)


@both_methods
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_nothing_depends_on_the_unit_of_length(engine, scale):
    points = [
        point("online", "perceptron", alpha=1, eta=s, init_norm=s, margin=0.3 * s, temperature=0.1 * s * s)
        for s in (1, scale)
    ]
    curves = compute(engine, points, [1])
    assert curves["Q"][1] / scale**2 == pytest.approx(curves["Q"][0], rel=1e-5)
    assert curves["train_error"][1] == pytest.approx(curves["train_error"][0], abs=1e-5)


@both_methods
@pytest.mark.slow
def test_weights_that_shrink_or_grow_a_long_way(engine):
    """AdaTron's errors do not depend on the decay."""
    curves = compute(engine, [point("batch", "adatron", weight_decay=decay, **BATCH) for decay in (0, 3)], [2])
    assert curves["Q"][1] == pytest.approx(curves["Q"][0] * math.exp(-12), rel=2e-3)
    assert curves["train_error"][1] == pytest.approx(curves["train_error"][0], abs=1e-3)
    ours, exact = (compute(e, point("batch", "hebb", init_norm=1e-3, **BATCH), [1000]) for e in (engine, HebbExact()))
    assert ours["train_error"] == pytest.approx(exact["train_error"], abs=2e-4)


@pytest.mark.slow
def test_pinned_examples_do_not_push_the_weights_for_ever():
    for name, settings in ("adaline", {}), ("perceptron", {"margin": 0.5}):
        curves = compute(LARGE_ALPHA, point("batch", name, alpha=0.5, reduction="mean", **settings), [8, 30])
        assert curves["Q"][0, 1] == pytest.approx(curves["Q"][0, 0], rel=2e-4)


@both_methods
def test_the_field_density_holds_the_training_error(engine):
    curves = compute(engine, point("online", "perceptron", alpha=1), [2], outputs=frozenset({"fields"}))
    mass = curves["field_density"][0, 0] / 16
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    assert mass[:20, 20:].sum() + mass[20:, :20].sum() == pytest.approx(curves["train_error"][0, 0], abs=5e-4)


@both_methods
@pytest.mark.parametrize(("kind", "cause"), [(0, "f(−x, −S) = −f(x, S)"), (1, "jumps, kinks or bends")])
def test_rules_out_of_reach(engine, kind, cause):
    statuses, reason = outcome(compute(engine, point("online", faulty, alpha=1, kind=kind), [0, 1]))
    assert statuses == [Status.UNSUPPORTED] * 2
    assert cause in reason


@both_methods
def test_a_rule_that_returns_nan_is_named(engine):
    with pytest.raises(RuleError, match="faulty"):
        compute(engine, point("online", faulty, alpha=1, kind=2), [1])


@both_methods
@pytest.mark.slow
def test_an_error_too_small_to_resolve_stops_the_curve(engine):
    p = point("batch", "perceptron", alpha=1e9, reduction="mean", init_error=0.03)
    statuses, reason = outcome(compute(engine, p, [1, 100, 200]))
    assert statuses == [Status.OK, Status.UNSUPPORTED, Status.UNSUPPORTED]
    assert "resolve gen_error" in reason


@both_methods
def test_work_is_limited(engine, monkeypatch):
    monkeypatch.setattr(density, "_MOST_WORK", 3e5)
    monkeypatch.setattr(gaussian, "_MOST_EVALUATIONS", 300)
    statuses, reason = outcome(compute(engine, point("online", "perceptron", alpha=1, weight_decay=1), [0.1, 1e9]))
    assert statuses == [Status.OK, Status.UNSUPPORTED]
    assert "too many steps" in reason


@pytest.mark.parametrize("engine", [pytest.param(LARGE_ALPHA, marks=pytest.mark.slow), GAUSSIAN])
def test_unstable_learning_diverges(engine):
    statuses, _ = outcome(compute(engine, point("online", "adaline", alpha=2, eta=3), [1, 100, 200]))
    assert statuses == [Status.OK, Status.DIVERGED, Status.DIVERGED]


@pytest.mark.parametrize(("decay", "cause"), [(0, "weight_decay above 0"), (1, "still changing")])
def test_a_steady_state_that_cannot_be_verified(decay, cause):
    statuses, reason = outcome(compute(GAUSSIAN, point("batch", "adatron", weight_decay=decay, **BATCH), [1, math.inf]))
    assert statuses == [Status.OK, Status.UNSUPPORTED]
    assert cause in reason


@pytest.mark.slow
def test_a_training_error_below_the_grids_resolution_is_missing():
    curves = compute(LARGE_ALPHA, point("batch", "adatron", alpha=0.5, reduction="mean"), [5, 30])
    assert np.isnan(curves["train_error"][0]).tolist() == [False, True]
    assert np.isfinite(curves["gen_error"]).all()
    assert "train_error is missing" in outcome(curves)[1]


@pytest.mark.slow
def test_a_capped_saddle_point_is_flagged_and_still_near_the_closed_form():
    p = point("batch", "adaline", alpha=2, reduction="sum", weight_decay=0.3)
    full, closed_form = (compute(engine, p, [math.inf]) for engine in (FULL, GAUSSIAN))
    assert "0.003" in outcome(full)[1]
    assert full["gen_error"] == pytest.approx(closed_form["gen_error"], abs=0.003)


@every_engine
@pytest.mark.parametrize(
    ("name", "parameters", "mend"),
    [
        ("hebb", {}, "solver 'ode'"),
        ("hebb", {"alpha": 1, "init_norm": 0}, "init_norm"),
        ("hebb", {"alpha": 1, "init_error": 1}, "init_error"),
        ("optimal", {"alpha": 1}, "init_error below 0.5"),
    ],
)
def test_refusals(engine, name, parameters, mend):
    assert mend in engine.refusal(point("online", name, **parameters), Request((1.0,)))
