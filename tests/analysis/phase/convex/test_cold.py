"""The boundaries at T = 0."""

import math

import pytest

import learndyn
from learndyn.analysis.phase.adaline import AdalinePhase
from learndyn.analysis.phase.convex import cold, reasons
from learndyn.analysis.phase.convex.reach import why_no_boundary
from learndyn.engine.base import Context
from learndyn.engine.curves import Request, Status
from learndyn.model.variables import Mechanism
from learndyn.planning.engines import choose
from learndyn.theory.solvers import solvers
from tests.analysis.phase.convex.cases import flow, huber, least_squares, phase
from tests.analysis.phase.stops import Stop, StoppingCheckpoints
from tests.points import compute

EDGE, OUTLIER, NULL_SPACE, _, DIP = Mechanism
slow = pytest.mark.slow

# From an independent program of the same theory, whose curves were checked against flows at N = 180 to 300:
# the rule, α, the label noise, λ_opt, λ_ot and its error, what sets it, and λ_dip at a depth of 1e-4.
TABLE = [
    ("logistic", 0.8, 0.0, 0.03632, 0.0424, 1e-4, DIP, 0.0232),
    ("logistic", 2, 0.0, 0.01627, 0.01833, 4e-5, EDGE, 0.0113),  # a mean of 24 samples; single ones scatter by 2%
    ("logistic", 5, 0.0, 0.003970, 0.00411979, 0, OUTLIER, 0.0026),
    ("logistic", 0.8, 0.1, 0.30416, 0.2782, 1e-4, DIP, 0.225),
    ("logistic", 2, 0.1, 0.32040, 0.2958, 3e-4, DIP, 0.253),
    ("logistic", 5, 0.1, 0.30279, 0.3040, 1e-4, EDGE, 0.238),
    ("adatron", 0.8, 0.0, 0.42666, math.inf, 0, NULL_SPACE, 0.392),
    ("adatron", 2, 0.0, 0.18399, 0.296, 3e-3, EDGE, 0.181),
    ("adatron", 5, 0.0, 0.04277, 0.0441, 5e-4, DIP, 0.036),
    ("adatron", 0.8, 0.1, 1.4442, math.inf, 0, NULL_SPACE, 1.188),
    ("adatron", 2, 0.1, 1.3753, 1.3929, 5e-4, EDGE, 1.169),
    ("adatron", 5, 0.1, 1.2794, 1.281, 1e-3, DIP, 1.029),
]


def name(row):
    return "-".join(map(str, row[:3]))


@pytest.mark.parametrize("row", TABLE, ids=name)
def test_the_optimum(row):
    found = phase(flow(*row[:3]), find="lambda_opt")
    assert found["lambda_opt"] == pytest.approx(row[3], rel=1e-3)
    assert found.keys() == {"lambda_opt", "lambda_opt_uncertainty", "error_opt", "status", "reason"}


@pytest.mark.parametrize(
    "row", [r if r in (TABLE[4], TABLE[9]) else pytest.param(r, marks=slow) for r in TABLE], ids=name
)
def test_the_onset(row):
    rule, alpha, noise, _, onset, error, mechanism, _ = row
    found = phase(flow(rule, alpha, noise))
    assert found["lambda_ot"] == pytest.approx(onset, rel=0.01, abs=error)
    assert found["lambda_ot_mechanism"] == mechanism
    assert found["status"] == (Status.UNBOUNDED if onset == math.inf else Status.OK)
    assert (found["reason"] == reasons.WINDOW) == (rule == "logistic" and alpha < 1)
    assert (found["early_stopping_gain"] > 0) <= (found["lambda_opt"] < found["lambda_ot"])
    assert onset == math.inf or 0 < found["lambda_ot_uncertainty"] < 0.01 * onset


@slow
@pytest.mark.parametrize("row", [TABLE[i] for i in (1, 3, 5, 6, 10)], ids=name)
def test_the_dip(row):
    """The reference repeats to 0.2% with label noise and to 2% without, and has three digits."""
    found = phase(flow(*row[:3]), find="lambda_dip", dip_depth=1e-4)
    assert found["lambda_dip"] == pytest.approx(row[-1], rel=0.01 if row[2] else 0.02)


@pytest.mark.parametrize("alpha", [0.8, pytest.param(2, marks=slow), pytest.param(5, marks=slow)])
def test_a_users_copy_of_adaline_has_both_boundaries_at_the_known_value(alpha):
    found = phase(flow(least_squares, alpha, eta=0.5 * alpha, reduction="mean"))
    for boundary in ("lambda_opt", "lambda_ot"):
        assert found[boundary] == pytest.approx(0.5 * (math.pi / 2 - 1), rel=2e-4)
    assert found["lambda_ot_mechanism"] == EDGE


@slow
@pytest.mark.parametrize(
    ("error", "parameters"),
    [
        ("test_error", {"alpha": 0.8, "input_noise": 0.5}),
        ("test_error", {"alpha": 2, "input_noise": 1.0, "labels": "random"}),
        ("train_error", {"alpha": 5, "label_noise": 0.1}),
        ("gen_error", {"alpha": 0.5, "init_norm": 1.0}),
        ("gen_error", {"alpha": 3, "init_norm": 1.0, "init_error": 0.7, "eta": 0.3}),
        ("gen_error", {"alpha": 0.5, "init_norm": 1.0, "init_error": 0.7}),
        ("gen_error", {"alpha": 2, "init_norm": 0.1, "init_error": 0.4}),
        ("gen_error", {"alpha": 2, "labels": "linear", "label_noise": 0.1}),
    ],
)
def test_other_errors_starts_and_labels_give_adalines_exact_boundaries(error, parameters):
    found = phase(flow(least_squares, **parameters), error)
    exact = phase(flow("adaline", **parameters), error, AdalinePhase())
    assert found["status"] == exact["status"]
    for boundary in ("lambda_opt", "lambda_ot"):
        uncertainty = found.get(f"{boundary}_uncertainty", 0)
        assert found[boundary] == pytest.approx(exact[boundary], rel=1e-4, abs=3 * uncertainty)
        assert uncertainty < 0.05 * exact["lambda_opt"]


@slow
def test_few_flat_examples_are_resolved_or_else_named():
    assert phase(flow("adatron", 0.5, 0.1))["lambda_ot"] == math.inf
    found = phase(flow("adatron", 0.5, 0.3))  # which no example tells from Adaline
    assert found["lambda_ot"] == pytest.approx(math.pi / 2 / 0.4**2 - 1, rel=1e-3)
    assert found["reason"] == reasons.FEW_FLAT


@learndyn.rule
def probit(x, label):
    u = label * x
    return label * math.exp(-u * u / 2) / math.sqrt(2 * math.pi) / (0.5 * (1 + math.erf(u / math.sqrt(2))))


@learndyn.rule
def guarded_probit(x, label):
    u = max(label * x, -30.0)
    return label * math.exp(-u * u / 2) / math.sqrt(2 * math.pi) / (0.5 * math.erfc(-u / math.sqrt(2)))


@slow
def test_a_force_that_fails_in_its_tail_has_the_boundary_of_one_that_does_not():
    found, guarded = phase(flow(probit, 2, 0.1)), phase(flow(guarded_probit, 2, 0.1))
    assert found["lambda_ot"] == pytest.approx(guarded["lambda_ot"], abs=guarded["lambda_ot_uncertainty"])


def test_the_optimum_with_heat_and_biases_is_a_minimum_of_the_steady_state():
    p = flow("adatron", 3, 0.1, temperature=0.05, teacher_bias=0.5, bias_rate=1.0, eta=2.0, reduction="mean")
    found = phase(p, find="lambda_opt")
    beside = [p._replace(weight_decay=found["lambda_opt"] * factor) for factor in (0.99, 1, 1.01)]
    errors = compute(solvers("dmft")[0], beside, [math.inf])["gen_error"][:, 0]
    assert errors.argmin() == 1
    assert found["error_opt"] == pytest.approx(errors[1], abs=1e-6)


@slow
def test_simulations_overtrain_below_the_boundary_and_not_above():
    p = flow("logistic", 5, 0.1)
    onset = phase(p)["lambda_ot"]
    grid = {"mode": "batch", "rule": "logistic", "reduction": "sum", "alpha": 5, "label_noise": 0.1, "init_norm": 0}
    errors = learndyn.simulate(
        time=[12, math.inf],
        weight_decay=[0.7 * onset, onset / 0.7],
        N=200,
        seed=range(200),
        flow_tolerance=1e-6,
        **grid,
    )["gen_error"]
    drops = errors.isel(time=1) - errors.isel(time=0)
    below, above = (drops.mean("seed") / drops.std("seed", ddof=1) * math.sqrt(200)).values
    assert below > 3
    assert above < -3


def test_a_search_out_of_work_keeps_a_bound_and_says_why(monkeypatch):
    monkeypatch.setattr(cold, "WORK_LIMIT", 1e8)
    found = phase(flow("logistic", 2, 0.1))
    assert "lambda_ot" not in found
    assert found["lambda_ot_lower_bound"] < 0.2958 < found["lambda_opt"]
    assert "work limit" in found["reason"]


@slow
def test_a_stopped_search_goes_on_from_its_pieces(monkeypatch):
    p, kept, solved = flow("logistic", 2, 0.1), StoppingCheckpoints(8), []
    solve = cold.solve_curve
    monkeypatch.setattr(cold, "solve_curve", lambda *arguments: solved.append(1) or solve(*arguments))
    whole, count = phase(p), len(solved)
    with pytest.raises(Stop):
        phase(p, context=Context(checkpoints=kept))
    resumed = phase(p, context=Context(checkpoints=kept))
    assert len(solved) == 2 * count
    assert resumed.pop("reason") == whole.pop("reason")
    assert resumed == pytest.approx(whole, rel=1e-6)


@learndyn.rule
def scaled(x, label):
    return label * (1 - label * x)


@pytest.mark.parametrize(
    ("p", "error", "cause"),
    [
        (flow("backprop", 2), "gen_error", "convex"),
        (flow("perceptron", 2, margin=1), "gen_error", "jumps"),
        (flow("logistic", 2, bias_rate=1.0), "gen_error", "biases"),
        (flow("logistic", 2, step=0.1), "gen_error", "gradient flow"),
        (flow("adatron", 2, margin=0), "gen_error", "vanish"),
        (flow(scaled, 2, labels="linear"), "gen_error", "label - x"),
        (flow(huber, 2, temperature=0.1), "train_error", "gen_error alone"),
    ],
)
def test_what_is_out_of_reach_goes_to_the_general_method(p, error, cause):
    request = Request((math.inf,), error=error)
    assert choose("phase", p, request).name == "general_phase"
    assert cause in why_no_boundary(p, request)


def test_the_general_method_says_why_it_has_only_a_bound():
    p = flow("adaline", 2, step=0.05, temperature=0.5)
    found = phase(p, engine=choose("phase", p, Request((math.inf,), error="gen_error")))
    assert found["lambda_ot_lower_bound"] > 0
    assert "needs batch gradient flow" in found["reason"]
