"""`phase: loss`, and the boundaries with noisy teachers and teachers of one's own."""

import math

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.analysis.phase import ENGINES, estimate_from_curves, reasons
from learndyn.engine.curves import Request, Status
from learndyn.model.costs import with_cost
from learndyn.planning.engines import choose
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.theory.solvers import solvers
from tests.analysis.phase.convex.cases import flow, least_squares, phase
from tests.model.functions import huber, relu, square, wedge
from tests.points import compute

ADALINE, CONVEX, GENERAL, DIP = ENGINES
(SPECTRAL,) = solvers("spectral")
INF = math.inf
DEEP = {"find": "lambda_dip", "dip_depth": 1e-3}
slow = pytest.mark.slow


@learndyn.teacher
def scaled(y, size=1.0):
    return size * y


def ridge(alpha, sigma=0.5, rule="adaline", **parameters):
    return flow(rule, alpha, **{"labels": "linear", "teacher_noise": sigma} | parameters)


def with_loss(p):
    return p._replace(rule=with_cost(p.rule))


def depth(p, decay):
    """The depth of the dip on a dense curve of the loss, the time of that dip, and the steady loss."""
    times = np.r_[0, np.geomspace(1e-3, 1e3, 3000)]
    curve = compute(SPECTRAL, p._replace(weight_decay=decay), [*times, INF], error="loss")["loss"][0]
    return curve[-1] - curve[:-1].min(), times[curve[:-1].argmin()], curve[-1]


@pytest.mark.parametrize("sigma", [0.01, 0.5, 300])
@pytest.mark.parametrize("alpha", [0.3, 1, 4])
def test_the_best_ridge_is_the_variance_of_the_noise_and_leaves_no_dip(alpha, sigma):
    """The ridge is then the posterior mean, whose error is v = 1 − R with v = 1/(1 + α/(σ² + v))."""
    found, half = phase(ridge(alpha, sigma), "loss", ADALINE), (1 - alpha - sigma**2) / 2
    assert (found["lambda_opt"], found["lambda_ot"]) == pytest.approx((sigma**2, sigma**2), rel=1e-6)
    assert found["error_opt"] == pytest.approx((sigma**2 + half + math.hypot(half, sigma)) / 2, rel=1e-9)
    assert (found["early_stopping_gain"], found["early_stopping_time"]) == (0, INF)
    assert (found["status"], found["reason"]) == (Status.OK, reasons.NO_GAIN)


@pytest.mark.parametrize("error", ["loss", "gen_error"])
@pytest.mark.parametrize(
    ("parameters", "ratio"),
    [
        ({}, math.pi / 2 - 1),
        ({"teacher_noise": 2.0}, 5 * math.pi / 2 - 1),
        ({"labels": relu}, 1),  # ⟨S²⟩ = ⟨Sz⟩ = 1/2
        ({"labels": scaled, "size": 1e3, "teacher_noise": 500, "eta": 3, "reduction": "mean"}, 0.25 * 3 / 2),
    ],
)
def test_for_any_teacher_it_is_the_ratio_of_what_cannot_be_fitted_to_what_can(parameters, ratio, error):
    p = flow("adaline", 2.0, **parameters)
    assert choose("phase", p, Request((INF,), error=error)) is ADALINE
    found = phase(p, error, ADALINE)
    assert (found["lambda_opt"], found["lambda_ot"]) == pytest.approx((ratio, ratio), rel=1e-7)


def test_a_teacher_that_no_linear_student_can_follow_wants_endless_decay_and_a_perfect_one_none():
    found = phase(flow("adaline", 2.0, labels=square), "loss", ADALINE)
    assert (found["lambda_opt"], found["error_opt"], found["status"]) == (INF, pytest.approx(1.5), Status.UNBOUNDED)
    found = phase(ridge(2.0, 0.0), "loss", ADALINE)
    assert (found["lambda_opt"], found["lambda_ot"], found["error_opt"]) == pytest.approx((0, 0, 0), abs=1e-20)


@pytest.mark.parametrize(
    "p",
    [
        ridge(2.0, temperature=0.3),
        ridge(0.5, 1.0, temperature=0.05),
        ridge(0.5, 1.0, init_norm=1.0),
        ridge(3.0, 3.0, init_norm=2.0, init_error=0.6),
        flow("adaline", 0.8, temperature=0.1),
    ],
)
def test_with_heat_or_another_start_the_boundaries_are_those_of_dense_curves(p):
    found = phase(p, "loss", ADALINE)
    gain, time, least = depth(p, found["lambda_opt"])
    assert found["error_opt"] == pytest.approx(least, rel=1e-10)
    assert least < min(depth(p, found["lambda_opt"] * factor)[2] for factor in (0.999, 1.001))
    assert found["early_stopping_gain"] == pytest.approx(gain, rel=1e-4, abs=1e-13)
    assert found["early_stopping_time"] == (pytest.approx(time, rel=0.005) if gain > 1e-13 else INF)
    assert (reasons.NO_GAIN in found["reason"]) == (gain < 1e-13)
    assert max(depth(p, found["lambda_ot"] * factor)[0] for factor in (1.001, 1.5, 10)) < 1e-13
    assert depth(p, 0.8 * found["lambda_ot"])[0] > 1e-12


@pytest.mark.parametrize("size", [1e-4, 1, 1e4])
def test_the_search_with_any_solver_does_not_depend_on_the_unit_of_the_labels(size):
    p = flow("adaline", 2.0, labels=scaled, size=size, teacher_noise=0.5 * size, temperature=0.3 * size**2)
    found, exact = phase(p, "loss", GENERAL), phase(p, "loss", ADALINE)
    assert found["lambda_opt"] == pytest.approx(exact["lambda_opt"], rel=1e-5)
    assert found["error_opt"] == pytest.approx(exact["error_opt"], rel=1e-9, abs=0)
    assert found["dip_threshold"] == pytest.approx(1.25e-7 * size**2, rel=1e-6, abs=0)
    assert 0.3 * exact["lambda_ot"] < found["lambda_ot_lower_bound"] < exact["lambda_ot"]
    assert reasons.NO_GAIN_SEEN in found["reason"] and exact["reason"] == reasons.NO_GAIN


def test_the_dip_of_the_loss():
    p = ridge(1.2, 1.0)
    decay = phase(p, "loss", DIP, **DEEP)["lambda_dip"]
    assert depth(p, decay)[0] == pytest.approx(1e-3, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("p", "error"),
    [
        (flow("adaline", 3.0, labels=wedge, a=0.5, temperature=0.1), "gen_error"),
        (ridge(3.0, input_noise=0.5), "test_error"),
        (ridge(3.0, teacher_bias=0.5, bias_rate=1.0), "loss"),
    ],
)
def test_what_has_no_exact_criterion_is_passed_on(p, error):
    assert choose("phase", p, Request((INF,), error=error)) is GENERAL
    decay = phase(p, error, GENERAL, find="lambda_opt")["lambda_opt"]
    beside = [p._replace(weight_decay=decay * factor) for factor in (0.99, 1, 1.01)]
    assert compute(SPECTRAL, beside, [INF])[error][:, 0].argmin() == 1


def test_a_rule_without_a_loss_gets_one_reason():
    assert choose("phase", with_loss(flow("hebb", 2.0)), Request((INF,), error="loss")) == reasons.NO_LOSS


@pytest.mark.parametrize("size", [1e-4, 1])
def test_from_simulated_curves(size):
    p = flow("adaline", 0.8, labels=scaled, size=size, teacher_noise=size, N=100)
    decays, times = np.geomspace(0.05, 20, 9), [0.5, 1, 2, 4, INF]
    runs = [[p._replace(weight_decay=decay, seed=seed) for decay in decays] for seed in range(16)]
    losses = [compute(Eigenmodes(), points, times)["loss"] for points in runs]
    losses = xr.DataArray(losses, {"weight_decay": decays, "time": times}, ("seed", "weight_decay", "time"), "loss")
    found = estimate_from_curves(losses)
    assert abs(found.lambda_opt - 1) < 3 * found.lambda_opt_uncertainty < 0.5
    assert found.error_opt == pytest.approx(phase(p, "loss", ADALINE)["error_opt"], rel=0.05, abs=0)
    assert 0.1 < found.lambda_ot_lower_bound < 1
    assert "train_loss" in estimate_from_curves(losses * np.nan).reason.item()


@slow
@pytest.mark.parametrize(
    ("parameters", "error"),
    [
        ({"alpha": 0.6, "labels": "linear", "teacher_noise": 2.0, "label_noise": 0.1}, "loss"),
        ({"alpha": 2.0, "labels": "linear", "teacher_noise": 0.5}, "gen_error"),
        ({"alpha": 3.0, "init_norm": 0.5, "init_error": 0.6}, "loss"),
    ],
)
def test_the_method_for_convex_rules_gives_the_boundaries_of_adaline(parameters, error):
    p, adaline = flow(least_squares, **parameters), flow("adaline", **parameters)
    assert choose("phase", p, Request((INF,), error=error)) is CONVEX
    found, exact = phase(p, error), phase(adaline, error, ADALINE)
    for name in ("lambda_opt", "error_opt", "lambda_ot"):
        assert found[name] == pytest.approx(exact[name], rel=2e-3), name


@slow
@pytest.mark.parametrize("p", [ridge(1.5, 1.0, step=0.1), flow("adaline", 1.5, labels=relu, step=0.1)])
def test_paired_students_find_the_dip_of_the_loss(p):
    found, exact = (phase(p._replace(solver=solver), "loss", DIP, **DEEP) for solver in ("dmft", "spectral"))
    assert abs(found["lambda_dip"] - exact["lambda_dip"]) < 3 * found["lambda_dip_uncertainty"] < 0.05


@slow
def test_both_methods_find_the_same_dip_of_the_logistic_cost():
    found, paired = (phase(with_loss(flow("logistic", 2.0, 0.1)), "loss", one, **DEEP) for one in (CONVEX, DIP))
    uncertainty = math.hypot(found["lambda_dip_uncertainty"], paired["lambda_dip_uncertainty"])
    assert abs(found["lambda_dip"] - paired["lambda_dip"]) < 3 * uncertainty < 0.02


@slow
@pytest.mark.parametrize(
    "p",
    [
        with_loss(flow("logistic", 2.0, 0.1)),
        ridge(2.0, rule=huber, clip=0.5),
        with_loss(flow("logistic", 2.0, teacher_noise=0.5)),
        flow(huber, 2.0, labels=relu),
    ],
)
def test_the_best_decay_of_other_convex_rules(p):
    found = phase(p, "loss", find="lambda_opt")
    beside = [p._replace(weight_decay=found["lambda_opt"] * factor) for factor in (0.98, 1, 1.02)]
    losses = compute(solvers("dmft")[0], beside, [INF])["loss"][:, 0]
    assert (losses.argmin(), found["error_opt"]) == (1, pytest.approx(losses[1], rel=1e-4))
