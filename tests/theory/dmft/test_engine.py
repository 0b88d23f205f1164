"""What dmft promises beyond its numbers: reach, statuses, tolerance, and shared randomness."""

import math

import numpy as np
import pytest

from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Curves, Request, Status
from learndyn.exceptions import RuleError
from learndyn.model.force import Force
from learndyn.model.rules import rule
from learndyn.model.variables import OBSERVABLES
from learndyn.theory.dmft import dynamics, steady, work
from tests.theory.dmft.compare import DMFT, INF, assert_small, batch, online, scores, solve

LOGISTIC = batch("logistic", alpha=2.0, weight_decay=0.5)


@rule
def my_logistic(x, label):
    return label * (1 - math.tanh(label * x / 2)) / 2


@rule
def root(x, label):
    return label * math.sqrt(x)


def reason(curves, when=-1):
    return curves.reasons[curves.reason[0, when]]


@pytest.mark.parametrize(
    ("one", "word"),
    [
        (online("hebb"), "finite alpha"),
        (online("hebb", alpha=1e6), "alpha: inf"),
        (online("optimal", alpha=2.0), "error"),
        (online("perceptron", alpha=2.0, schedule="normalizing"), "normalizing"),
        (online("perceptron", alpha=2.0, schedule="optimal"), "optimal"),
    ],
)
def test_refusals(one, word):
    assert word in first_covering([DMFT], one, Request((1.0,)))


def test_a_users_rule_is_solved_like_a_built_in_one():
    built_in, mine = (solve(batch(r, alpha=2.0, weight_decay=0.5), [1, INF]) for r in ("logistic", my_logistic))
    for name in ("Q", "gen_error"):
        assert mine[name] == pytest.approx(built_in[name], rel=1e-5)


def test_a_rule_that_returns_nan_is_reported():
    with pytest.raises(RuleError, match="NaN"):
        solve(batch(root, alpha=2.0), [1])


def test_a_point_does_not_depend_on_its_companions():
    alone, together = solve(LOGISTIC, [1]), solve([LOGISTIC._replace(alpha=1.0), LOGISTIC], [1])
    for name, values in alone.values.items():
        np.testing.assert_array_equal(values[0], together[name][1])


@pytest.mark.parametrize("one", [LOGISTIC, online("logistic", alpha=1.0, weight_decay=0.5, tolerance=0.01)])
@pytest.mark.parametrize("name", ["weight_decay", "eta", "temperature"])
def test_neighbouring_points_share_their_noise(one, name):
    one = one._replace(temperature=0.1)
    curves = solve([one._replace(**{name: getattr(one, name) + change}) for change in (-1e-3, 0, 1e-3)], [1])
    assert abs(np.diff(curves["gen_error"][:, 0], 2)) < 0.1 * curves["gen_error_uncertainty"].min()


def test_the_static_error_is_smooth_in_the_decay():
    decays = 0.3 + 1e-3 * np.arange(6)
    error = solve([LOGISTIC._replace(weight_decay=decay) for decay in decays], [INF])["gen_error"][:, 0]
    assert np.abs(np.diff(error, 4)).max() < 1e-6 * np.abs(np.diff(error)).min()


@pytest.mark.parametrize(
    "one",
    [
        LOGISTIC._replace(teacher_bias=0.5, bias_rate=1.0, input_noise=0.3, weight_decay=1.0),
        pytest.param(batch("perceptron", alpha=1.0, margin=1.0, weight_decay=2.0), marks=pytest.mark.slow),
        pytest.param(batch("adatron", alpha=1.0, weight_decay=1.0, temperature=0.2), marks=pytest.mark.slow),
    ],
)
def test_the_dynamics_end_in_the_static_solution(one):
    late, static = solve(one._replace(tolerance=2e-3), [8 / one.weight_decay + 15 * one.bias_rate]), solve(one, [INF])
    errors = {name: static[f"{name}_uncertainty"][0] for name in OBSERVABLES}
    assert_small(scores(late, {name: static[name][0] for name in OBSERVABLES}, errors))


def test_the_tolerance_sets_the_uncertainty():
    one = online("perceptron", alpha=1.0)
    rough, fine = (solve(one._replace(tolerance=tolerance), [1]) for tolerance in (1e-2, 7e-4))
    assert fine["gen_error_uncertainty"] <= 7e-4 < rough["gen_error_uncertainty"] <= 1e-2
    assert fine.reasons == rough.reasons == [""]


def test_a_tolerance_out_of_reach_keeps_the_values_and_says_so(monkeypatch):
    solve_within = dynamics.solve
    monkeypatch.setattr(dynamics, "solve", lambda *arguments: solve_within(*arguments, budget=0.3))
    curves = solve(online("perceptron", alpha=1.0, tolerance=1e-6), [0, 1])
    assert curves.status.tolist() == [[Status.OK] * 2]
    assert (reason(curves, 0), reason(curves, 1)) == ("", dynamics.LOOSE)
    assert 1e-4 < curves["gen_error_uncertainty"][0, 1] < 1e-2


@pytest.mark.parametrize("one", [online("adaline", alpha=1.0, eta=0.5), batch("perceptron", alpha=3.0, step=0.1)])
def test_times_beyond_reach_are_unsupported_and_earlier_ones_stay(one):
    curves = solve(one._replace(tolerance=0.01, temperature=0.1), [1, 1e7])
    assert curves.status.tolist() == [[Status.OK, Status.UNSUPPORTED]]
    assert reason(curves) == dynamics.BEYOND_REACH


def test_a_set_too_large_to_sample_is_unsupported():
    curves = solve(online("perceptron", alpha=1e4), [0, 10])
    assert curves.status.tolist() == [[Status.OK, Status.UNSUPPORTED]]
    assert "alpha: inf" in reason(curves)


@pytest.mark.slow
@pytest.mark.parametrize("one", [batch("adaline", alpha=2.0, step=1.0), online("adaline", alpha=1.0, eta=4.0)])
def test_a_blow_up_is_reported_from_then_on(one):
    curves = solve(one._replace(tolerance=0.02), [1, 1e9, INF])
    assert curves.status.tolist() == [[Status.OK, Status.DIVERGED, Status.DIVERGED]]


@pytest.mark.parametrize(
    ("one", "status", "why"),
    [
        (batch("logistic", alpha=2.0), Status.DIVERGED, steady.RUNAWAY),
        (online("hebb", alpha=2.0), Status.DIVERGED, steady.RUNAWAY),
        (batch("adaline", alpha=0.5, temperature=0.1), Status.DIVERGED, steady.RUNAWAY),
        (batch("adatron", alpha=1.5, weight_decay=0.5), Status.UNSUPPORTED, steady.VANISHING),
        (batch("perceptron", alpha=1.5, weight_decay=0.5), Status.UNSUPPORTED, steady.VANISHING),
        (online("adatron", alpha=0.5, weight_decay=1e-7), Status.UNSUPPORTED, steady.UNSETTLED),
        (LOGISTIC._replace(schedule="inverse_time"), Status.UNSUPPORTED, steady.CHANGING),
        (batch("backprop", alpha=2.0, weight_decay=0.5), Status.OK, steady.NOT_CONVEX),
    ],
)
def test_what_is_said_about_the_steady_state(one, status, why):
    curves = solve(one, [INF])
    assert (curves.status[0, 0], reason(curves)) == (status, why)


def test_a_student_that_never_moves():
    curves = solve(batch("adatron", alpha=2.0, init_norm=0.0), [0, 1, INF])
    assert curves["Q"].tolist() == [[0] * 3]
    assert curves["gen_error"].tolist() == curves["train_error"].tolist() == [[0.5] * 3]


def test_times_take_the_nearest_step():
    assert solve(LOGISTIC._replace(step=0.4), [0.1, 0.7, INF])["time_reached"][0] == pytest.approx([0, 0.8, INF])


def test_no_decay_holds_the_length_against_too_long_a_step():
    curves = solve(batch("hebb", alpha=2.0, step=2.0, constraint="decay"), [4])
    assert curves.status[0, 0] == Status.UNSUPPORTED
    assert "normalize" in reason(curves)


@pytest.mark.parametrize("one", [LOGISTIC, LOGISTIC._replace(step=0.05), online("adatron", alpha=1.0)])
def test_the_forecast_is_near_the_work_done(one):
    request = Request((1.0, 5.0))
    assert 1 / 3 < DMFT.cost(one, request).seconds / dynamics.solve(one, Force(one), request).seconds < 3


def test_a_steady_state_beyond_reach_is_given_up_before_sampling():
    curves = Curves(1, Request((math.inf,)))
    assert DMFT.fill(online("perceptron", alpha=2.0, weight_decay=0.158, init_norm=0.0), curves, 0) == 0
    assert curves.status[0, 0] == Status.UNSUPPORTED


@pytest.mark.parametrize(("name", "decay"), [("perceptron", 0.5), ("logistic", 0.05)])
def test_the_forecast_of_a_run_to_the_steady_state_is_near_its_first_plan(monkeypatch, name, decay):
    class Planned(Exception):
        pass

    def stop(solver, plan):
        raise Planned(plan.replicas * work.replica_seconds(solver.point, solver.request, plan.load, plan.size))

    monkeypatch.setattr(dynamics._Solver, "refine", stop)
    p = online(name, alpha=2.0, weight_decay=decay, init_norm=0.0, tolerance=0.01)
    with pytest.raises(Planned) as planned:
        solve(p, [math.inf])
    assert 0.4 < DMFT.cost(p, Request((math.inf,))).seconds / planned.value.args[0] < 2.5
