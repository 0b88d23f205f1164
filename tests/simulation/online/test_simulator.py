"""What all on-line engines share: the steady state, statuses, checkpoints and independence of companions."""

import math

import numpy as np
import pytest

from learndyn.engine.base import Context
from learndyn.engine.coverage import discover, first_covering
from learndyn.engine.curves import Request, Status
from learndyn.exceptions import RuleError
from learndyn.model.rules import rule
from learndyn.model.teachers import LINEAR
from learndyn.simulation.online import steady_state, trajectory
from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.weights import Weights
from learndyn.simulation.two_layer import TwoLayer
from learndyn.theory.ode import schedule_table
from tests.points import compute, point
from tests.simulation.online.plain import Recorder, assert_mean, reason, seeds, training_set

INF = np.inf
PERCEPTRONS = pytest.mark.parametrize("engine", [Chain(), Weights()], ids=lambda engine: engine.name)
BUSY = {"N": 70, "temperature": 0.1, "weight_decay": 0.8, "bias_rate": 1.0, "label_noise": 0.1}
RUNS = [
    (Chain(), point("online", "adaline", **BUSY)),
    (Chain(), point("online", "perceptron", N=70, schedule="optimal")),
    (Weights(), point("online", "adaline", inputs="binary", averaging_time=0.7, **BUSY)),
    (Weights(), point("online", "adaline", alpha=2.0, inputs="binary", **BUSY)),
    (Weights(), point("online", "adaline", alpha=2.0, averaging_time=9.0, **BUSY)),
    (TwoLayer(), point("online", "backprop", network="two_layer", N=5, inputs="binary", eta=0.05, weight_decay=0.2)),
]


@pytest.fixture(autouse=True)
def short_search_for_the_steady_state(monkeypatch):
    monkeypatch.setattr(steady_state, "LEAST_SECONDS", 0.0)


def assert_identical(ours, theirs, rows=slice(None)):
    np.testing.assert_array_equal(ours.status, theirs.status[rows])
    for name, value in ours.values.items():
        np.testing.assert_array_equal(value, theirs[name][rows], err_msg=name)


@rule
def my_perceptron(x, label):
    return label if label * x <= 0 else 0.0


@rule
def root(x, label):
    return label * math.sqrt(x)


@pytest.mark.parametrize(("engine", "p"), RUNS)
def test_any_checkpoint_leads_to_the_same_numbers(engine, p, monkeypatch):
    times, outputs = [0, 0.5, 1, 5, INF], engine.outputs
    undisturbed = compute(engine, p, times, Context(schedule_table), outputs=outputs, field_bins=3)
    monkeypatch.setattr(trajectory, "PIECE_SECONDS", 137.5 * engine.step_seconds(p))
    recorder = Recorder()
    assert_identical(
        compute(engine, p, times, Context(schedule_table, recorder), outputs=outputs, field_bins=3), undisturbed
    )
    monkeypatch.undo()
    monkeypatch.setattr(steady_state, "LEAST_SECONDS", 0.0)
    states = recorder.states
    for state in [*states[:6], *states[6 :: len(states) // 2], states[-1]]:
        resumed = Recorder(state)
        curves = compute(engine, p, times, Context(schedule_table, resumed), outputs=outputs, field_bins=3)
        assert_identical(curves, undisturbed)
    assert len(resumed.states) == 1  # from the last checkpoint, no step is taken again


@pytest.mark.parametrize(("engine", "p"), RUNS)
def test_numbers_depend_neither_on_companions_nor_on_other_times(engine, p):
    companions = [p._replace(eta=0.3, labels=LINEAR, label_noise=0.2), p, p._replace(noise_seed=1)]
    together = compute(engine, companions, [1, 3], Context(schedule_table))
    assert_identical(compute(engine, p, [1, 3], Context(schedule_table)), together, slice(1, 2))
    alone = compute(engine, p, [3], Context(schedule_table))["gen_error"][0, 0]
    assert alone == pytest.approx(together["gen_error"][1, 1], rel=1e-12)
    assert together["gen_error"][2, 0] != together["gen_error"][1, 0]


@PERCEPTRONS
def test_neighbouring_points_see_the_same_examples(engine):
    p = point("online", "adaline", N=50)
    neighbours = [p, p._replace(eta=1 + 1e-6), p._replace(weight_decay=1e-6), p._replace(temperature=1e-12)]
    assert 0 < np.ptp(compute(engine, neighbours, [5])["R"]) < 1e-5


@PERCEPTRONS
def test_users_rule_equals_the_built_in(engine):
    theirs, ours = (compute(engine, point("online", r, N=50), [1, 9]) for r in (my_perceptron, "perceptron"))
    assert_identical(ours, theirs)


@PERCEPTRONS
def test_steady_state_of_hebb_with_decay_and_heat(engine):
    """The stationary mean and variance of J ← d J + S ξ/N + heat, exactly at finite N."""
    p = point("online", "hebb", N=20, weight_decay=0.5, temperature=0.3)
    curves = compute(engine, seeds(p, 30), [1, INF])
    R, d = np.sqrt(2 / np.pi) / 0.5, 1 - 0.5 / p.N
    assert (curves.status == Status.OK).all()
    assert_mean(curves["R"][:, 1], R)
    assert_mean(curves["Q"][:, 1], R**2 + (p.N * (1 + 2 * 0.3) - 2 / np.pi) / p.N**2 / (1 - d**2))
    assert curves["R"][:, 1].std() < curves["R"][:, 0].std() / 2  # a time average, not one more sample


def test_adaline_comes_to_rest_on_the_pseudo_inverse():
    p = point("online", "adaline", N=30, alpha=0.5, init_norm=0.0)
    curves = compute(Weights(), p, [50, INF], outputs=frozenset({"two_time", "fields"}))
    X, S = training_set(p)
    J = np.linalg.pinv(X) @ S
    assert curves["Q"][0, 1] == pytest.approx(J @ J, rel=1e-6)
    assert curves["train_error"][0, 1] == 0
    np.testing.assert_allclose(curves["correlation"][0], J @ J, rtol=1e-3)
    assert curves["field_density"][0, 1].sum() * 0.25**2 == pytest.approx(1)


def test_slow_relaxation_is_waited_for():
    """Across the examples the start fades at the rate λ, a thousand times slower than the rest settles."""
    p = point("online", "adaline", N=10, alpha=0.5, weight_decay=1e-3, init_norm=3.0)
    curves = compute(Weights(), [p, p._replace(init_norm=0.0)], [INF])
    assert curves["Q"][0, 0] == pytest.approx(curves["Q"][1, 0], rel=0.01)


@pytest.mark.parametrize(
    ("name", "parameters", "status", "words"),
    [
        ("hebb", {}, Status.DIVERGED, "grow for ever"),
        ("perceptron", {}, Status.DIVERGED, "grow for ever"),
        ("adaline", {"alpha": 0.5, "temperature": 0.1}, Status.DIVERGED, "heat"),
        ("perceptron", {"schedule": "inverse_time"}, Status.UNSUPPORTED, "finite times"),
        ("adaline", {"eta": 1e-9}, Status.UNSUPPORTED, "not settled"),
        (my_perceptron, {}, Status.DIVERGED, "kept growing"),
        ("hebb", {"weight_decay": 1.0, "bias_rate": 1.0, "teacher_bias": 0.5}, Status.DIVERGED, "the bias"),
        ("adatron", {}, Status.UNSUPPORTED, "not settled"),  # Q converges, but E ages as 1/t
    ],
)
def test_no_steady_state_is_reported_with_its_reason(name, parameters, status, words):
    p = point("online", name, N=100, **parameters)
    curves = compute(Chain() if p.complete_set else Weights(), p, [1, INF])
    assert curves.status[0].tolist() == [Status.OK, status]
    assert words in reason(curves)


def test_perceptron_with_noisy_labels_has_a_steady_state():
    curves = compute(Chain(), point("online", "perceptron", N=100, label_noise=0.2), [INF])
    late = compute(Chain(), point("online", "perceptron", N=100, label_noise=0.2), np.arange(200, 5000, 10))
    assert curves["gen_error"][0, 0] == pytest.approx(late["gen_error"].mean(), abs=late["gen_error"].std() / 2)


@PERCEPTRONS
def test_blow_up_is_diverged_from_then_on(engine):
    curves = compute(engine, point("online", "adaline", N=50, eta=5.0), [0.5, 1000, 1e9, INF])
    assert curves.status[0].tolist() == [Status.OK, *[Status.DIVERGED] * 3]
    assert "blew up" in reason(curves, 1)


@PERCEPTRONS
def test_underflow_is_not_reported_as_an_error_of_one_half(engine):
    curves = compute(engine, point("online", "adatron", N=50, weight_decay=1.0), [200, 2000])
    assert curves["gen_error"][0, 0] < 0.05
    assert curves.status[0, 1] == Status.UNSUPPORTED
    assert "shrank" in reason(curves)


@pytest.mark.parametrize(("engine", "p"), RUNS[::2] + RUNS[-1:])
def test_rule_that_returns_nan_is_named(engine, p):
    with pytest.raises(RuleError, match=r"'root'.*NaN"):
        compute(engine, p._replace(rule=root.freeze()), [5])


def test_decay_constraint_that_misses_the_length_says_so():
    points = [point("online", "optimal", constraint="decay", init_error=error) for error in (0.5, 0.3)]
    curves = compute(Chain(), points, [0, 1], Context(schedule_table))
    assert (curves.status == Status.OK).all()
    assert (curves.reason > 0).tolist() == [[False, True], [False, False]]
    assert "normalize" in reason(curves)


def test_a_length_that_has_wandered_under_the_normalizing_rate_says_so():
    noisy = point("online", "perceptron", schedule="normalizing", label_noise=0.1, N=150)
    curves = compute(Chain(), noisy, [1, 1e5], Context(schedule_table))
    assert curves["Q"][0, 1] < 1e-3
    assert (curves.reason > 0).tolist() == [[False, True]]
    assert "wanders" in reason(curves)


def test_missing_schedule_table_is_unsupported_with_the_theorys_reason():
    curves = compute(Chain(), point("online", "hebb", schedule="normalizing"), [1], Context(schedule_table))
    assert curves.status[0, 0] == Status.UNSUPPORTED
    assert "normalizing" in reason(curves)


@pytest.mark.parametrize(
    ("parameters", "outputs", "outcome"),
    [
        ({"temperature": 0.1, "constraint": "decay", "input_noise": 0.2}, (), "chain"),
        ({}, ("two_time",), "weights"),
        ({"labels": "parity"}, (), "weights"),
        ({"averaging_time": 1.0}, (), "weights"),
        ({"alpha": 2.0, "schedule": "inverse_time", "constraint": "decay"}, (), "weights"),
        ({"network": "two_layer"}, (), "two_layer"),
        ({"alpha": 2.0, "schedule": "optimal"}, (), "Use alpha: inf"),
        ({"alpha": 1e-9}, (), "empty training set"),
        ({"network": "two_layer", "eta": 1e-20}, (), "steps away"),
        ({"network": "two_layer", "temperature": 0.1}, (), "does not cover temperature"),
    ],
)
def test_coverage(parameters, outputs, outcome):
    p, request = point("online", "perceptron", **parameters), Request((1.0, INF), frozenset(outputs))
    chosen = first_covering(discover("learndyn.simulation"), p, request)
    if " " in outcome:
        assert outcome in chosen
    else:
        assert chosen.name == outcome
        assert 0 < chosen.cost(p, request).seconds < steady_state.MOST_SECONDS + 100


def reasons(curves):
    return [curves.reasons[code] for code in curves.reason[0]]


def test_averaging_leaves_the_correlation_alone():
    """Hebbian weights at λ = 1/2 have Q = 8/π + 1 in the steady state, of which the 1 fluctuates.

    An average over τ = 4 keeps the share 2(λτ − 1 + exp(−λτ))/(λτ)² = 0.57 of that, so its Q is 0.43 less.
    """
    p, wanted = point("online", "hebb", N=400, inputs="binary", weight_decay=0.5), frozenset({"two_time"})
    plain, averaged = (
        compute(Weights(), p._replace(averaging_time=tau), [1, 3, INF], outputs=wanted) for tau in (0.0, 4.0)
    )
    np.testing.assert_allclose(averaged["correlation"][0, :2, :2], plain["correlation"][0, :2, :2], rtol=1e-12)
    assert averaged["correlation"][0, 2, 2] - averaged["Q"][0, 2] == pytest.approx(0.43, abs=0.05)
    assert reasons(plain) == [""] * 3
    assert all("not of their average" in reason for reason in reasons(averaged))


@PERCEPTRONS
def test_fields_without_a_training_set_are_missing_with_a_reason(engine):
    curves = compute(engine, point("online", "hebb", N=50, weight_decay=1.0), [1, INF], outputs=frozenset({"fields"}))
    assert not curves.status.any()
    assert np.isnan(curves["field_density"]).all()
    assert all("needs finite alpha" in reason for reason in reasons(curves))


def test_two_layers_say_that_they_have_no_further_outputs():
    p = point("online", "backprop", network="two_layer", N=5, inputs="binary", alpha=2.0, eta=0.1)
    assert "network: perceptron" in reasons(compute(TwoLayer(), p, [1], outputs=frozenset({"two_time"})))[0]


def test_averaging_does_not_hide_a_length_that_strays():
    p = point("online", "optimal", N=400, constraint="decay", averaging_time=0.2, inputs="binary")
    assert "far from init_norm" in reasons(compute(Weights(), p, [1], Context(schedule_table)))[0]
