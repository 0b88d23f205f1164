import math

import numpy as np
import pytest

from learndyn.analysis.phase import ENGINES, general
from learndyn.engine.base import Context
from learndyn.engine.curves import Request, Status
from learndyn.theory.solvers import solvers
from learndyn.theory.spectral import ENGINES as SOLVERS
from tests.analysis.phase.stops import Stop, StoppingCheckpoints
from tests.points import compute, point

ADALINE_PHASE, GENERAL_PHASE = (next(e for e in ENGINES if e.name == n) for n in ("adaline_phase", "general_phase"))
INF = math.inf


def batch(rule, **parameters):
    return point("batch", rule, **{"reduction": "sum", "init_norm": 0, **parameters})


def phase(p, error="gen_error", engine=GENERAL_PHASE, **wanted):
    curves = compute(engine, p, [INF], error=error, **wanted)
    found = {name: curves[name][0] for name in ("lambda_opt", "lambda_ot", *curves.values)}
    return found | {"status": curves.status[0, 0], "reason": curves.reasons[curves.reason[0, 0]]}


@pytest.mark.parametrize(
    ("parameters", "error"),
    [
        ({"alpha": 5, "temperature": 0.1}, "gen_error"),
        ({"alpha": 5, "temperature": 0.4}, "gen_error"),
        ({"alpha": 0.3, "temperature": 0.2, "eta": 0.1, "reduction": "mean"}, "gen_error"),
        ({"alpha": 3, "temperature": 0.3, "input_noise": 1}, "test_error"),
    ],
)
def test_it_recovers_the_optimum_of_adaline_and_stays_below_the_onset(parameters, error):
    p = batch("adaline", **parameters)
    found, exact = phase(p, error), phase(p, error, ADALINE_PHASE)
    assert found["status"] == Status.OK
    assert "lower bound" in found["reason"]
    assert abs(found["lambda_opt"] - exact["lambda_opt"]) < 3 * found["lambda_opt_uncertainty"] < 1e-4
    assert found["error_opt"] == pytest.approx(exact["error_opt"], abs=1e-8)
    assert found["early_stopping_gain"] == pytest.approx(exact["early_stopping_gain"], rel=0.03)
    assert found["early_stopping_time"] == pytest.approx(exact["early_stopping_time"], rel=0.1)
    assert 0 < found["lambda_ot_lower_bound"] < exact["lambda_ot"]
    assert np.isnan(found["lambda_ot"])

    def depth(decay):
        curve = compute(SOLVERS[0], p._replace(weight_decay=decay), [*np.geomspace(0.1, 300, 400), INF])[error][0]
        return curve[-1] - curve.min()

    assert depth(1.05 * found["lambda_ot_lower_bound"]) < 1.02 * found["dip_threshold"]
    assert depth(found["lambda_ot_lower_bound"]) > found["dip_threshold"]


@pytest.mark.slow
def test_the_optimum_is_found_beside_an_instability():
    """On-line Adaline at η = 3 diverges below λ = 3/2. Above, R = ηc/(η + λ) and Q follow in closed form."""
    decays, c = np.linspace(1.6, 8, 640_001), math.sqrt(2 / math.pi)
    R = 3 * c / (3 + decays)
    Q = (9 - 12 * c * R) / (2 * decays - 3)
    found = phase(point("online", "adaline", eta=3, init_norm=0))
    assert found["lambda_opt"] == pytest.approx(decays[(R**2 / Q).argmax()], abs=1e-3)


def test_the_direction_of_hebbian_weights_does_not_feel_decay():
    found = phase(batch("hebb", alpha=2))
    assert found["status"] == Status.FLAT
    assert np.isnan(found["lambda_opt"])
    assert found["error_opt"] == pytest.approx(math.atan(math.sqrt(math.pi / 4)) / math.pi)


def test_a_constraint_leaves_nothing_to_optimise():
    assert phase(point("online", "perceptron", constraint="decay"))["status"] == Status.FLAT


def test_without_any_steady_state_the_solver_gives_the_reason():
    found = phase(batch("adaline", alpha=2, step=2))
    assert found["status"] == Status.DIVERGED
    assert "unstable" in found["reason"]


def test_an_error_that_keeps_falling_is_unbounded():
    found = phase(batch("adaline", alpha=2, label_noise=0.8, temperature=0.3))
    assert (found["status"], found["lambda_opt"]) == (Status.UNBOUNDED, INF)


def test_a_new_revision_of_a_solver_is_a_new_revision_of_the_engine(monkeypatch):
    before = GENERAL_PHASE.revision
    monkeypatch.setattr(type(solvers()[-1]), "revision", solvers()[-1].revision + 1)
    assert GENERAL_PHASE.revision != before


@pytest.mark.slow
def test_the_logistic_rule_has_an_optimum_and_overtrains_at_weak_decay():
    p = batch("logistic", alpha=2)
    found = phase(p)
    beside = [p._replace(weight_decay=found["lambda_opt"] * factor) for factor in (0.99, 1, 1.01)]
    errors = compute(solvers("dmft")[0], beside, [INF])["gen_error"][:, 0]
    assert errors.argmin() == 1
    assert found["error_opt"] == pytest.approx(errors[1])
    assert 0 < found["lambda_ot_lower_bound"] < found["lambda_opt"]


@pytest.mark.slow
def test_a_sampling_solver_covers_the_exact_optimum():
    p = batch("adaline", alpha=2, label_noise=0.1)
    found, exact = phase(p._replace(solver="dmft", tolerance=1e-2)), phase(p, engine=ADALINE_PHASE)
    assert abs(found["lambda_opt"] - exact["lambda_opt"]) < 3 * found["lambda_opt_uncertainty"]
    assert 0 < found["lambda_ot_lower_bound"] < exact["lambda_ot"]


def test_a_search_that_runs_out_of_work_says_what_to_do(monkeypatch):
    monkeypatch.setattr(general, "WORK_LIMIT", 0.01)
    found = phase(batch("logistic", alpha=0.5, step=2.0, batch_fraction=0.5, tolerance=0.1))
    assert (found["status"], found["reason"]) == (Status.UNSUPPORTED, general.SPENT)
    assert np.isnan(found["lambda_opt"])


def test_an_optimum_found_before_the_work_runs_out_is_kept(monkeypatch):
    p = batch("adaline", alpha=5, temperature=0.1)
    whole = phase(p)
    monkeypatch.setattr(general, "WORK_LIMIT", 50 * SOLVERS[0].cost(p, Request((INF,))).seconds)
    found = phase(p)
    assert (found["status"], found["lambda_opt"]) == (Status.OK, whole["lambda_opt"])
    assert general.SPENT in found["reason"] and general.SPENT not in whole["reason"]


def test_the_cost_of_runs_to_the_steady_state_is_minutes():
    p = point("online", "perceptron", alpha=2.0, init_norm=0.0)
    assert 150 < GENERAL_PHASE.cost(p, Request((INF,), error="gen_error")).seconds < 300


@pytest.mark.parametrize("step", [0.001, 0.05])
def test_steps_that_overshoot_at_a_huge_decay_are_no_overtraining(step):
    flow = batch("adaline", alpha=2, temperature=0.5)
    onset = phase(flow, engine=ADALINE_PHASE)["lambda_ot"]
    assert 0.3 * onset < phase(flow._replace(step=step))["lambda_ot_lower_bound"] < 1.2 * onset


@pytest.fixture
def requests(monkeypatch):
    """What the solver `spectral` has been asked for."""
    asked, solve = [], type(SOLVERS[0]).compute
    monkeypatch.setattr(type(SOLVERS[0]), "compute", lambda *given: asked.append(given[2]) or solve(*given))
    return asked


def test_the_optimum_alone_needs_no_curve(requests):
    p = batch("adaline", alpha=5, temperature=0.1)
    found = phase(p, find="lambda_opt")
    assert {request.times for request in requests} == {(INF,)}
    assert (found["lambda_opt"], found["reason"]) == (phase(p)["lambda_opt"], "")
    assert not {"lambda_ot_lower_bound", "early_stopping_gain"} & found.keys()


@pytest.mark.parametrize("limit", [general.WORK_LIMIT, 5e-4])
def test_a_stopped_search_solves_nothing_twice_and_ends_as_it_would_have(requests, monkeypatch, limit):
    monkeypatch.setattr(general, "WORK_LIMIT", limit)
    p = batch("adaline", alpha=5, temperature=0.1)
    whole, count = phase(p), len(requests)
    context = Context(checkpoints=StoppingCheckpoints(after=count - 2))
    with pytest.raises(Stop):
        phase(p, context=context)
    np.testing.assert_equal(phase(p, context=context), whole)
    assert len(requests) == 2 * count


def test_the_cost_allows_for_the_long_curves_of_a_weak_optimum_and_for_none():
    """Measured in CPU time: 41 s without label noise, 5 s with it, and 0.6 s for the optimum alone."""

    def cost(find="", **parameters):
        request = Request((INF,), error="gen_error", find=find)
        return GENERAL_PHASE.cost(batch("logistic", alpha=2, **parameters), request).seconds

    ratios = np.array([cost() / 41, cost(label_noise=0.1) / 5, cost("lambda_opt") / 0.6])
    assert (abs(np.log(ratios)) < math.log(3)).all()


def test_the_cost_allows_for_the_long_runs_at_weak_decay():
    """Measured in CPU time: 91 s, most of it in two steady states."""
    p = batch("logistic", alpha=2, label_noise=0.1, step=0.5, batch_fraction=0.5)
    assert 91 / 3 < GENERAL_PHASE.cost(p, Request((INF,), error="gen_error")).seconds < 3 * 91
