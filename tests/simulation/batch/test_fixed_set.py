import contextlib
import math

import numpy as np
import pytest

from learndyn.engine.base import Context
from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Request, Status
from learndyn.exceptions import RuleError
from learndyn.model.rules import rule
from learndyn.simulation.batch import lockstep, run
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.simulation.batch.fixed_set import Descent, SetLearner
from learndyn.simulation.batch.langevin import NoisyFlow
from learndyn.simulation.batch.training_set import TrainingSet
from tests.points import compute, point
from tests.simulation.batch.plain import EveryCheckpoint, Plain, Resume, assert_observables, assert_same, z_score
from tests.simulation.online.plain import reason
from tests.simulation.own_functions import INVERSE_TIME, cosine, huber, squared, wedge

ENGINE = Descent()
TIMES = [0, 0.3, 0.5, 2, 6]
EVERYTHING = {"outputs": frozenset({"fields", "two_time"}), "field_bins": 6}
OK, DIVERGED, UNSUPPORTED = Status.OK, Status.DIVERGED, Status.UNSUPPORTED


@rule
def annealed(x, label, norm, time, gain=1.0):
    if x < -1e3:
        return math.nan
    return gain * (label - x / (1 + norm)) / (1 + time)


def batch(rule, **parameters):
    return point("batch", rule, **{"N": 30, "alpha": 1.5, "reduction": "sum", "seed": 3, **parameters})


SMOOTH = [
    ("logistic", {"init_norm": 0, "weight_decay": 0.3, "input_noise": 0.4}),
    ("logistic", {"schedule": "inverse_time", "schedule_offset": 2, "reduction": "mean", "averaging_time": 0.4}),
    ("adatron", {"margin": 1, "alpha": 0.5, "labels": "parity", "inputs": "binary", "averaging_time": 3}),
    ("backprop", {"teacher_bias": 1, "bias_rate": 0.4, "init_bias": 0.2, "eta": 2, "label_noise": 0.1}),
    ("hebb", {"constraint": "decay", "init_norm": 2, "eta": 0.5, "labels": "random"}),
    ("adaline", {"constraint": "normalize", "labels": "linear", "init_bias": 0.3, "init_error": 0.8}),
    (annealed, {"gain": 1.5, "weight_decay": 4}),
    (huber, {"labels": squared, "blur": 0.3, "teacher_noise": 0.2, "start": "random", "averaging_time": 1}),
    ("backprop", {"labels": wedge, "width": 0.7, "schedule": cosine, "init_norm": 0, "weight_decay": 0.2}),
    ("logistic", {**INVERSE_TIME, "norm_power": -1, "teacher_noise": 0.5, "bias_rate": 0.5}),
]
NOISY = [
    ("perceptron", {"margin": 0.5, "temperature": 0.2, "batch_fraction": 0.3, "bias_rate": 1, "noise_seed": 2}),
    ("logistic", {"temperature": 0.2, "constraint": "decay", "averaging_time": 1}),
    ("logistic", {"temperature": 0.2, "constraint": "normalize"}),
]


@pytest.mark.parametrize(("name", "case"), SMOOTH + NOISY)
def test_gradient_descent_is_the_plain_loop(name, case):
    plain = Plain(batch(name, step=0.1, **case))
    J = Plain(plain.point._replace(averaging_time=0)).descend(TIMES)[:, :-1]
    curves = compute(ENGINE, plain.point, TIMES, **EVERYTHING)
    assert_observables(curves, {**plain.observe(plain.descend(TIMES)), "correlation": J @ J.T})


@pytest.mark.parametrize(("name", "case"), SMOOTH)
def test_the_flow_meets_its_tolerance(name, case):
    plain = Plain(batch(name, **case))
    expected = plain.observe(plain.flow(TIMES))
    for tolerance in (1e-3, 1e-6):
        curves = compute(ENGINE, plain.point._replace(flow_tolerance=tolerance), TIMES)
        assert not curves.reason.any()
        np.testing.assert_allclose(curves["gen_error"][0], expected["gen_error"], rtol=0, atol=tolerance)
        assert_observables(curves, {key: expected[key] for key in ("Q", "R", "bias")}, tolerance=5 * tolerance)


def work_and_error(monkeypatch, adaline, times):
    """The evaluations of the force that the flow takes, and its largest error in Q."""
    products, product = [], lockstep._product
    monkeypatch.setattr(lockstep, "_product", lambda *factors: products.append(1) or product(*factors))
    error = np.abs(compute(ENGINE, adaline, times)["Q"] - compute(Eigenmodes(), adaline, times)["Q"]).max()
    return len(products) / 2, error


def test_the_flow_converges_at_third_order(monkeypatch):
    points = [batch("adaline", flow_tolerance=tolerance) for tolerance in (1e-5, 1e-6, 1e-7, 1e-8)]
    work, error = np.log([work_and_error(monkeypatch, p, [0.5, 1]) for p in points]).T
    assert np.polyfit(work, error, 1)[0] == pytest.approx(-3, abs=0.3)


def test_a_stiff_flow_takes_steps_beyond_the_fastest_rate(monkeypatch):
    work, error = work_and_error(monkeypatch, batch("adaline", alpha=1, weight_decay=1e-3), [1, 100, 1e4])
    assert work < 1e4 / 2  # Euler's method is stable only with 2e4 steps
    assert error < 1e-3


def test_the_flow_with_jumps_is_close_to_very_small_steps_and_says_so():
    perceptron = batch("perceptron", margin=0.5, weight_decay=0.2)
    flow, small = (compute(ENGINE, perceptron._replace(step=step), [0.5, 2]) for step in (0, 1e-4))
    np.testing.assert_allclose(flow["gen_error"], small["gen_error"], rtol=0, atol=5e-4)
    assert "not verified" in reason(flow)
    assert not flow.status.any()
    assert not small.reason.any()


@pytest.mark.parametrize("case", [{"init_norm": 0}, {"labels": "random", "alpha": 6, "flow_tolerance": 1e-3}])
def test_a_perceptron_at_the_origin_has_no_flow(case):
    curves = compute(ENGINE, batch("perceptron", **case), [0, 50])
    assert curves.status.tolist() == [[OK, UNSUPPORTED]]
    assert "no direction" in reason(curves)


@pytest.mark.parametrize("tau", [0, 1])
def test_the_hot_flow_has_no_step_bias_in_its_stiffest_mode(tau):
    """With η = 0 every weight relaxes at the fastest rate. Heun's method would be 6% low at these steps."""
    hot = batch("hebb", N=5000, alpha=2e-4, eta=0, weight_decay=2, temperature=3, averaging_time=tau)
    Q = compute(ENGINE, hot, np.arange(3, 33) * 2.0)["Q"][0]
    assert abs(z_score(Q, 1.5 * ((1 + math.exp(-2)) / 2 if tau else 1))) < 3
    assert Q.std() / math.sqrt(len(Q)) < 0.01


def test_the_hot_flow_has_weak_order_above_two_on_a_linear_force(monkeypatch):
    """A step is linear in its three normals, so unit vectors in their place give its variance exactly."""
    errors, steps = [], [0.1, 0.05, 0.025]
    hot = batch("hebb", N=3, eta=0, weight_decay=2, temperature=3, init_norm=0)
    data = TrainingSet(hot)
    for h in steps:
        learner, units = SetLearner(hot, data, data.X), iter(np.eye(3, 4))
        monkeypatch.setattr(learner, "isotropic", lambda random, units=units: next(units))
        flow = NoisyFlow(learner, one_path=False)
        monkeypatch.setattr(flow, "_fine_enough", lambda *_: True)
        work = flow.step(h, h)
        vector = next(work)
        with contextlib.suppress(StopIteration):
            while True:
                vector = work.send(work.send(data.X @ vector) @ data.X)
        errors.append(abs(3 * flow.w @ flow.w / (1.5 * -math.expm1(-4 * h)) - 1))
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] > 2.8
    assert errors[0] < 1e-3


def test_the_hot_flow_agrees_with_the_exact_modes():
    base = batch("adaline", weight_decay=0.3, temperature=0.4, bias_rate=1, teacher_bias=0.5, averaging_time=0.3)
    ours, exact = (
        compute(engine, [base._replace(noise_seed=i) for i in range(150)], [0.2, 1.5])
        for engine in (ENGINE, Eigenmodes())
    )
    for name in ("Q", "R", "bias", "train_error"):
        assert np.abs(z_score(ours[name] - exact[name], 0)).max() < 3.5


@pytest.mark.parametrize("constraint", ["decay", "normalize"])
def test_the_hot_sphere_reaches_the_gibbs_distribution(constraint):
    """Hebb's pull g is constant, so J·g/|g| has the density exp(N|g|c/T)(1 − c²)^((N − 3)/2)."""
    hot = batch("hebb", temperature=1.0, constraint=constraint, N=100)
    plain = Plain(hot)
    g, c = plain.velocity(0, plain.start)[:-1], np.linspace(-1, 1, 2001)
    density = np.exp(100 * np.linalg.norm(g) * (c - 1)) * (1 - c**2) ** 48.5
    curves = compute(ENGINE, hot, np.arange(5, 100))
    np.testing.assert_allclose(curves["Q"], 1)
    assert abs(z_score(curves["R"][0], (c @ density / density.sum()) * (g @ plain.B) / np.linalg.norm(g))) < 3.5


def test_neighbours_follow_one_brownian_path_whatever_their_steps():
    decays = np.linspace(0.1, 3, 30)  # the step halves several times on the way
    points = [batch("logistic", temperature=0.5, weight_decay=decay) for decay in decays]
    R = compute(ENGINE, points, [1])["R"][:, 0]
    spread = compute(ENGINE, [points[15]._replace(noise_seed=i) for i in range(20)], [1])["R"].std()
    assert np.abs(np.diff(R, 2)).max() < spread / 4


@pytest.mark.parametrize("case", [{}, {"step": 0.1}, {"averaging_time": 2, "bias_rate": 1}, {"precision": "float32"}])
def test_the_steady_state_at_zero_temperature_is_the_fixed_point(case):
    adaline = batch("adaline", weight_decay=0.2, teacher_bias=0.5, **case)
    ours, exact = (compute(engine, adaline, [1, math.inf], **EVERYTHING) for engine in (ENGINE, Eigenmodes()))
    assert not ours.status.any()
    for name in ("Q", "bias", "gen_error", "train_error", "field_density"):
        np.testing.assert_allclose(ours[name][0, 1], exact[name][0, 1], atol=2e-6)
    np.testing.assert_allclose(ours["correlation"], exact["correlation"], atol=1e-3)


@pytest.mark.parametrize(("step", "tau"), [pytest.param(0, 0, marks=pytest.mark.slow), (0.1, 1)])
def test_the_hot_steady_state_is_the_stationary_mean(step, tau):
    hot = batch("adaline", weight_decay=1, temperature=0.3, step=step, averaging_time=tau)
    ours = compute(ENGINE, [hot._replace(noise_seed=i) for i in range(4)], [math.inf])
    exact = compute(Eigenmodes(), [hot._replace(noise_seed=i) for i in range(200)], [math.inf])["Q"]
    assert not ours.status.any()
    assert abs(ours["Q"].mean() - exact.mean()) < 3.5 * exact.std() * math.sqrt(1 / 200 + 2.5 / (4 * 63))


def test_says_why_there_is_no_steady_state():
    points = [batch("hebb", alpha=0.5), batch("logistic", alpha=0.5), batch("logistic", alpha=0.5, temperature=0.1)]
    curves = compute(ENGINE, points, [1, math.inf])
    assert curves.status.tolist() == [[OK, DIVERGED]] * 3
    assert ["growing" in reason(curves, row=row) for row in range(3)] == [True, True, False]


def test_an_orbit_is_not_passed_off_as_a_fixed_point():
    curves = compute(ENGINE, batch("logistic", weight_decay=1, step=1.7), [math.inf])
    assert not curves.status.any()
    assert "time averages" in reason(curves)


def test_a_point_blows_up_alone():
    points = [batch("adaline", step=1), batch("adaline", step=0.1), batch(annealed, gain=-1e-3, eta=1e40, step=1)]
    curves = compute(ENGINE, points[:2], [2, 500, math.inf])
    assert curves.status.tolist() == [[OK, DIVERGED, DIVERGED], [OK] * 3]
    assert compute(ENGINE, points[2], [0, 1]).status.tolist() == [[OK, DIVERGED]]


def test_limits_are_flagged_and_earlier_times_stay(monkeypatch):
    assert "floating point" in reason(compute(ENGINE, batch("hebb", eta=0, weight_decay=5, step=0.1), [1, 100]))
    assert "Lower step" in reason(compute(ENGINE, batch("hebb", constraint="decay", step=5), [0, 5]))
    monkeypatch.setattr("learndyn.simulation.batch.fixed_set.MOST_EVALUATIONS", 500)
    assert compute(ENGINE, batch("adaline"), [1, 1e9]).status.tolist() == [[OK, UNSUPPORTED]]


def test_a_rule_that_returns_nan_is_named():
    with pytest.raises(RuleError, match="annealed"):
        compute(ENGINE, batch(annealed, init_bias=-2e3), [1])


@pytest.mark.parametrize("step", [0, 0.1])
def test_float32_is_close_and_opt_in(step):
    double = batch("logistic", step=step, weight_decay=0.1)
    exact, single = (compute(ENGINE, p, TIMES)["Q"] for p in (double, double._replace(precision="float32")))
    assert 1e-12 < np.abs(exact - single).max() < 1e-5


MIXED = [
    batch("logistic", weight_decay=0.5, averaging_time=0.4),
    batch("logistic", weight_decay=2, temperature=0.2, averaging_time=1),
    batch("adatron", margin=1, weight_decay=1, step=0.1, temperature=0.1, batch_fraction=0.5, averaging_time=0.2),
    batch("adaline", weight_decay=9, bias_rate=1, init_norm=0),
    batch("adaline", step=0.9, eta=30),
]


def test_a_point_does_not_depend_on_its_companions(monkeypatch):
    monkeypatch.setattr(lockstep, "MOST_COLUMNS", 4)
    together = compute(ENGINE, MIXED, [0.3, 1, math.inf], **EVERYTHING)
    for row, alone in enumerate(MIXED):
        assert_same(together, compute(ENGINE, alone, [0.3, 1, math.inf], **EVERYTHING), row)


def test_a_run_resumes_from_any_checkpoint_with_any_companions():
    times, checkpoints = [0.3, 0.5, 1, math.inf], EveryCheckpoint(thinning=True)
    whole = compute(ENGINE, MIXED, times, Context(checkpoints=checkpoints), **EVERYTHING)
    for share in (0, 0.3, 0.7, 1):
        states = {p: saved[round(share * (len(saved) - 1))] for p, saved in checkpoints.states.items()}
        resumed = compute(ENGINE, MIXED[::-1], times, Context(checkpoints=Resume(states)), **EVERYTHING)
        for row in range(len(MIXED)):
            assert_same(resumed, whole, -1 - row, row)

    # The state, not the seed, decides what follows.
    other = MIXED[2]._replace(noise_seed=1)
    resumed = compute(ENGINE, other, times, Context(checkpoints=Resume({other: states[MIXED[2]]})), **EVERYTHING)
    assert_same(resumed, whole, 0, 2)


def test_refuses_what_it_does_not_cover():
    request = Request((10.0,))
    assert "empty" in ENGINE.refusal(batch("hebb", alpha=0.01), request)
    assert "schedule: optimal" in first_covering([ENGINE], batch("hebb", schedule="optimal"), request)
    assert "error" in ENGINE.refusal(batch("optimal"), request)
    assert "steps" in ENGINE.refusal(batch("hebb", step=1 / run.MOST_STEPS), request)


@pytest.mark.parametrize("step", [0.0, 0.25])
def test_examples_at_rest_on_the_kink_put_a_caveat_on_train_error(step):
    p, times = batch("adatron", N=100, alpha=0.3, step=step), [0, 1, 1000]
    curves = compute(ENGINE, [p, p._replace(rule_arguments=(0.5,))], times)
    assert not curves.status.any()
    assert ["train_error" in reason(curves, time) for time in range(3)] == [False, False, True]
    assert not curves.reason[1].any()


def test_a_steady_state_on_the_kink_has_that_caveat_too():
    assert "train_error" in reason(compute(ENGINE, batch("adatron", N=100, alpha=0.3), [math.inf]))


def test_a_heated_flow_says_that_it_cannot_follow_flow_tolerance():
    p = batch("logistic", temperature=0.1)
    curves = compute(ENGINE, [p, p._replace(flow_tolerance=1e-6), p._replace(flow_tolerance=1e-6, temperature=0)], [1])
    assert ["flow_tolerance" in reason(curves, row=row) for row in range(3)] == [False, True, False]


def test_one_caveat_does_not_hide_another():
    p = batch("perceptron", margin=0.5, temperature=0.1, averaging_time=0.1, flow_tolerance=1e-3)
    said = reason(compute(ENGINE, p, [0.2], outputs=frozenset({"two_time"})))
    assert all(words in said for words in ("has jumps", "flow_tolerance", "not of their average"))
