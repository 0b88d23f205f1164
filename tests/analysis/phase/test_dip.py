import math

import numpy as np
import pytest
from scipy.optimize import brentq

from learndyn.analysis.phase import dip_paired
from learndyn.analysis.phase.dip import DipPhase
from learndyn.engine.base import Context
from learndyn.engine.curves import Request, Status
from learndyn.theory.solvers import solvers
from tests.analysis.phase.stops import Stop, StoppingCheckpoints
from tests.points import compute, point
from tests.results.stores import make_store

INF = math.inf


def batch(rule, **parameters):
    return point("batch", rule, **{"reduction": "sum", "init_norm": 0, **parameters})


def dip(p, depth=1e-4, error="gen_error", context=None):
    """λ_dip, its uncertainty, the status and the reason."""
    curves = compute(DipPhase(), p, [INF], context, error=error, find="lambda_dip", dip_depth=depth)
    reason = curves.reasons[curves.reason[0, 0]]
    return curves["lambda_dip"][0], curves["lambda_dip_uncertainty"][0], curves.status[0, 0], reason


def scanned_depth(solver, p, decay, times, error="gen_error"):
    curve = compute(solvers(solver)[0], p._replace(weight_decay=decay), [*times, INF])[error][0]
    return curve[-1] - curve.min()


@pytest.mark.parametrize(
    ("parameters", "depth", "error"),
    [
        ({"alpha": 5, "temperature": 0.1}, 1e-7, "gen_error"),
        ({"alpha": 5, "temperature": 0.1}, 1e-4, "gen_error"),
        ({"alpha": 0.8, "temperature": 0.5, "eta": 10}, 1e-3, "gen_error"),
        ({"alpha": 3, "temperature": 0.3, "input_noise": 1}, 1e-4, "test_error"),
        ({"alpha": 2, "step": 0.3}, 1e-4, "gen_error"),
        ({"alpha": 2, "step": 0.002}, 1e-4, "gen_error"),
    ],
)
def test_the_dip_of_adaline_has_the_given_depth_at_the_boundary(parameters, depth, error):
    p = batch("adaline", **parameters)
    found, _, status, reason = dip(p, depth, error)
    times = p.step * np.arange(5000) if p.step else np.geomspace(0.01, 30, 5000)
    inside, outside = (scanned_depth("spectral", p, found * f, times, error) for f in (1 - 1e-4, 1 + 1e-4))
    assert (status, reason) == (Status.OK, "")
    assert inside > depth > outside


def test_a_point_does_not_depend_on_its_companions():
    points = [batch("adaline", alpha=alpha, temperature=0.1) for alpha in (0.5, 2, 5)]
    together = compute(DipPhase(), points, [INF], error="gen_error", find="lambda_dip", dip_depth=1e-4)
    np.testing.assert_allclose(together["lambda_dip"], [dip(p)[0] for p in points], rtol=1e-8)


@pytest.mark.parametrize(
    ("p", "value", "status", "words"),
    [
        (batch("adaline", alpha=5, temperature=0.4), 0, Status.OK, ""),
        (batch("adaline", alpha=2, init_norm=1, init_error=0.1), INF, Status.UNBOUNDED, "start"),
        (point("online", "hebb", alpha=2, init_error=0.3), INF, Status.UNBOUNDED, "start"),
        (batch("adaline", alpha=2, init_norm=1, init_error=0.1, step=0.1), np.nan, Status.UNSUPPORTED, "Lower step"),
        (batch("adaline", alpha=2, step=2), np.nan, Status.DIVERGED, "unstable"),
        (point("online", "perceptron", constraint="decay"), np.nan, Status.FLAT, "constraint"),
    ],
)
def test_without_an_ordinary_boundary_the_status_says_why(p, value, status, words):
    found = dip(p)
    np.testing.assert_equal([found[0], found[2]], [value, status])
    assert words in found[3]


def test_a_store_holds_lambda_dip_beside_lambda_ot():
    phase = {"error": "gen_error", "find": ["lambda_ot", "lambda_dip"], "dip_depth": 1e-5}
    found = make_store(alpha=5, temperature=0.1, compute="theory", phase=phase)["phase"]
    assert (found["lambda_dip"], found["lambda_ot"]) == pytest.approx((0.307, 0.440), abs=5e-4)


@pytest.mark.slow
def test_online_learning_from_fresh_examples_has_its_boundary_beside_an_instability():
    """Adaline at η = 3 diverges below λ = 3/2. R and Q follow from two linear equations."""
    t, c, eta = np.geomspace(1e-3, 30, 20_000), math.sqrt(2 / math.pi), 3

    def depth(decay):
        k, m, R = eta + decay, 2 * (eta + decay) - eta**2, eta * c / (eta + decay)
        drive = 2 * c * eta * (1 - eta) * R
        Q = (eta**2 + drive) / m * -np.expm1(-m * t) - drive * (np.exp(-k * t) - np.exp(-m * t)) / (m - k)
        errors = np.arccos(R * -np.expm1(-k * t) / np.sqrt(Q)) / np.pi
        return errors[-1] - errors.min()

    exact = brentq(lambda decay: depth(decay) - 1e-4, 2, 4.4)
    assert dip(point("online", "adaline", eta=eta, init_norm=0))[0] == pytest.approx(exact, rel=1e-4)


def online_adaline_depth(alpha, eta, decay):
    """The mean weights follow the batch flow, and a mode of eigenvalue u gains variance at the rate η²u⟨(S − x)²⟩."""
    c, angles = math.sqrt(2 / math.pi), (np.arange(100) + 0.5) * np.pi / 100
    u = 1 + 1 / alpha + 2 * np.cos(angles) / math.sqrt(alpha)
    weights, k, power = 2 * np.sin(angles) ** 2 / u / 100, eta * u + decay, c * c * u + (1 - c * c) / alpha
    t, dt = np.linspace(0, 14 / k.min(), 4000, retstep=True)
    a = eta * -np.expm1(-np.outer(t, k)) / k
    R, Q, residual = c * (a * u) @ weights, (a * a * u * power) @ weights, 1 + (power * a * u * (a * u - 2)) @ weights
    variance, keep = 0 * u, np.exp(-2 * k * dt)
    for i in range(1, len(t)):
        gain, before = eta**2 * u * (1 - keep) / (2 * k), residual[i - 1] + weights @ (u * variance)
        after = residual[i] + weights @ (u * (keep * variance + gain * before))
        variance = keep * variance + gain * (before + after) / 2
        Q[i] += weights @ variance
    errors = np.arccos(R[1:] / np.sqrt(Q[1:])) / np.pi
    return errors[-1] - errors.min()


@pytest.mark.slow
def test_paired_students_find_the_boundary_of_online_adaline():
    exact = brentq(lambda decay: online_adaline_depth(0.5, 0.2, decay) - 1e-3, 0.02, 0.3)
    found, uncertainty, status, _ = dip(point("online", "adaline", alpha=0.5, eta=0.2, init_norm=0), 1e-3)
    assert status == Status.OK
    assert abs(found - exact) < 3 * uncertainty < 0.1 * exact


@pytest.mark.slow
def test_paired_students_agree_with_the_spectral_solution():
    p = batch("adaline", alpha=2, step=0.2, temperature=0.02, averaging_time=0.6)
    exact, (found, uncertainty, status, _) = dip(p, 1e-3)[0], dip(p._replace(solver="dmft"), 1e-3)
    assert status == Status.OK
    assert abs(found - exact) < 3 * uncertainty < 0.1 * exact


@pytest.mark.slow
def test_a_stopped_search_goes_on_to_the_same_result(monkeypatch):
    p, runs = batch("logistic", alpha=1, label_noise=0.1, step=0.5), []
    replica = dip_paired.pair.replica
    monkeypatch.setattr(dip_paired.pair, "replica", lambda *arguments: runs.append(1) or replica(*arguments))
    whole, count = dip(p, 1e-3), len(runs)
    context = Context(checkpoints=StoppingCheckpoints(after=6))
    with pytest.raises(Stop):
        dip(p, 1e-3, context=context)
    assert len(runs) > count
    assert dip(p, 1e-3, context=context) == whole
    assert whole[0] > 0
    assert len(runs) == 2 * count


@pytest.mark.slow
def test_a_depth_below_the_noise_gives_no_number_and_names_one_that_would(monkeypatch):
    monkeypatch.setattr(dip_paired, "WORK_LIMIT", 20.0)
    found, _, status, reason = dip(point("online", "perceptron", alpha=0.5, init_norm=0), 1e-5)
    assert np.isnan(found)
    assert status == Status.UNSUPPORTED
    assert 1e-5 < float(reason.split("Raise dip_depth to about ")[1]) < 0.1


@pytest.mark.parametrize(
    ("p", "words"),
    [
        (batch("logistic", alpha=2, schedule="inverse_time"), "depends on time"),
        (batch("logistic", alpha=2, labels="random"), "teacher"),
        (point("online", "perceptron", alpha=2, solver="replica"), "solver"),
    ],
)
def test_what_has_no_exact_steady_state_is_refused(p, words):
    assert words in DipPhase().refusal(p, Request((INF,), error="gen_error", find="lambda_dip", dip_depth=1e-4))
