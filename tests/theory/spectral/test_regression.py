"""Solver `spectral` with noisy teachers, teachers and schedules of one's own, and the training loss."""

import math

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import ndtr

import learndyn
from learndyn.engine.curves import Request, Status
from learndyn.theory import linear_field
from learndyn.theory.solvers import choose_solver
from learndyn.theory.time_change import changed_times
from tests.model.functions import blurred, outliers, own_linear, own_sign, probit, relu, square, wedge
from tests.points import compute
from tests.theory.spectral.plain import by_network
from tests.theory.spectral.test_spectral import INF, SPECTRAL, adaline, assert_density_agrees, solve

EVERYTHING = {
    "alpha": 1.5, "weight_decay": 0.2, "temperature": 0.1, "teacher_bias": 0.4, "bias_rate": 0.7, "init_bias": -0.3,
    "label_noise": 0.1, "init_error": 0.3, "input_noise": 0.5,
}  # fmt: skip
SLOW = pytest.mark.slow


@learndyn.schedule
def cosine(time, ramp=1.0, period=5.0):
    return min(time / ramp, 1.0) if time < ramp else 0.5 * (1 + math.cos(math.pi * min((time - ramp) / period, 1.0)))


@learndyn.schedule
def pulse(time, height=500.0):
    return height if 3.1 < time < 3.102 else 0.0


@pytest.mark.parametrize("sigma", [1e-6, 0.5, 30])
def test_least_squares_descends_twice_in_alpha(sigma):
    """The closed forms of least squares. Below α = 1 the share 1 − α of the teacher is never seen."""
    alphas = np.array([0.2, 1 - 1e-6, 1, 1 + 1e-6, 1.5, 50])
    curves = compute(
        SPECTRAL, [adaline(alpha=a, labels="linear", teacher_noise=sigma, init_norm=0) for a in alphas], [INF]
    )
    under, over = alphas[:2], alphas[3:]
    assert curves["loss"][:2, 0] == pytest.approx((1 - under + sigma**2 / (1 - under)) / 2, rel=1e-8, abs=0)
    assert curves["loss"][3:, 0] == pytest.approx(sigma**2 * over / (2 * (over - 1)), rel=1e-8, abs=0)
    assert curves["train_loss"][3:, 0] == pytest.approx(sigma**2 * (1 - 1 / over) / 2, rel=1e-8, abs=0)
    assert (curves["train_loss"][:2, 0] < 1e-24 * (1 + sigma**2)).all()
    assert curves.status[2, 0] == Status.DIVERGED and "alpha = 1" in curves.reasons[curves.reason[2, 0]]


def test_at_alpha_one_the_loss_falls_and_then_grows_as_the_root_of_time():
    """With ρ = 1/(π√u) at small u: 2·loss → σ² (4 − 2√2) √(t/π), and 2·train_loss → σ²/√(2πt)."""
    curves = solve([0, 3, 1e12], alpha=1, labels="linear", teacher_noise=0.5, init_norm=0)
    start, early, late = curves["loss"][0]
    assert early < start == pytest.approx(0.625)
    assert 2 * late == pytest.approx(0.25 * (4 - 2 * math.sqrt(2)) * math.sqrt(1e12 / math.pi), rel=1e-5)
    assert 2 * curves["train_loss"][0, 2] == pytest.approx(0.25 / math.sqrt(2e12 * math.pi), rel=1e-5)


@pytest.mark.parametrize("alpha", [0.5, 3])
def test_the_flow_descends_the_training_loss(alpha):
    """Without decay, d(train_loss)/dt = −(|dJ/dt|² + (dθ/dt)²/bias_rate)/α, and C(t, s) gives |dJ/dt|²."""
    h, common = 1e-4, {"teacher_noise": 0.7, "teacher_bias": 0.5, "bias_rate": 2, "label_noise": 0.1}
    curves = solve([0.6, 0.6 + h], ["two_time"], alpha=alpha, **common)
    moved = np.sum(curves["correlation"][0] * [[1, -1], [-1, 1]]) + np.diff(curves["bias"][0]) ** 2 / 2
    assert np.diff(curves["train_loss"][0]) == pytest.approx(-moved / (alpha * h), rel=1e-5)


def test_a_released_model_has_a_training_loss_only_when_asked():
    assert "train_loss" not in solve([0], alpha=2).values
    assert solve([0], ["train_loss"], alpha=2)["train_loss"][0, 0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        ({"labels": own_sign}, {}),
        ({"labels": own_linear}, {"labels": "linear"}),
        ({"labels": own_linear, "teacher_noise": 0.5}, {"labels": "linear", "teacher_noise": 0.5}),
        ({"labels": probit}, {"teacher_noise": 0.5}),
        pytest.param({"labels": blurred}, {"labels": "linear", "teacher_noise": 0.5}, marks=SLOW),
    ],
)
def test_a_teacher_of_ones_own_gives_the_numbers_of_the_built_in_one(own, built_in):
    fitted = {"alpha": 0.5, "weight_decay": 1e-4, "teacher_bias": 0.4}  # errors lie in a narrow strip around S = 0
    for common in (EVERYTHING, fitted):
        points = [adaline(**common, **own), adaline(**common, **built_in)]
        curves = compute(SPECTRAL, points, [0, 0.7, INF], outputs=SPECTRAL.outputs, field_bins=3, field_range=1.8)
        for name, values in curves.values.items():
            tolerance = 1e-5 if name == "field_density" else 1e-7 if own["labels"] is blurred else 1e-9
            np.testing.assert_allclose(values[0], values[1], atol=tolerance, err_msg=name)


def test_errors_where_the_label_only_touches_zero_are_found():
    field, p = linear_field.Field(0.0, np.ones(1), 0.0, 1e-6), adaline(labels=square, teacher_bias=0.8)
    plain = quad(lambda y: ndtr(-y * y / 1e-6) * math.exp(-((y - 0.8) ** 2) / 2), -0.01, 0.01, points=[0])[0]
    assert linear_field.set_error(p, field) == pytest.approx(plain / math.sqrt(2 * math.pi), abs=1e-9)


@pytest.mark.parametrize(
    "parameters",
    [
        {"labels": "linear", "teacher_noise": 0.8, "averaging_time": 0.5},
        {"teacher_noise": 0.8, "alpha": 0.6},
        pytest.param({"labels": square, "teacher_noise": 0.5, "label_noise": 0}, marks=SLOW),
        pytest.param({"labels": relu}, marks=SLOW),
        pytest.param({"labels": wedge}, marks=SLOW),
        pytest.param({"labels": outliers}, marks=SLOW),
    ],
)
def test_a_finite_network_agrees(parameters):
    p, seeds, N = adaline(**EVERYTHING | parameters, step=0.1), 40, 400
    curves = compute(SPECTRAL, p, [1.2], outputs=frozenset({"fields"}), field_bins=4, field_range=2.0)
    runs, fields = zip(*(by_network(p, 12, N, seed) for seed in range(seeds)), strict=True)
    for name in runs[0]:
        values = np.array([run[name] for run in runs])
        assert curves[name][0, 0] == pytest.approx(values.mean(), abs=4 * values.std(ddof=1) / seeds**0.5), name
    assert_density_agrees(curves, fields, floor=1 / (seeds * N))


@pytest.mark.parametrize(
    ("schedule", "times", "changed"),
    [
        (cosine, (0, 0.5, 3.5, 1e6), [0, 0.125, 1.75 + 2.5 / math.pi, 3]),
        (pulse, (1, 3.101, 50), [0, 0.5, 1]),
        pytest.param(learndyn.schedule(lambda time: 0.1 ** (time // 2)), (1, 5), [1, 2.21], marks=SLOW),
        pytest.param(learndyn.schedule(lambda time: 1 / (1 + time)), (1e-5, 1e9), np.log1p([1e-5, 1e9]), marks=SLOW),
    ],
)
def test_a_schedule_is_integrated(schedule, times, changed):
    assert changed_times(adaline(schedule=schedule).schedule, times) == pytest.approx(changed, rel=1e-10, abs=1e-30)


def test_a_schedule_changes_the_time_of_the_flow():
    common = {"alpha": 0.8, "teacher_bias": 0.5, "bias_rate": 1, "teacher_noise": 0.3}
    points = [adaline(**common), adaline(**common, schedule=cosine)]
    both = compute(SPECTRAL, points, [0.5, 6, INF], outputs=frozenset({"two_time"}))
    constant = solve([0.125, 3], ["two_time"], **common)
    for name in ("Q", "R", "bias", "train_error", "train_loss"):
        assert both[name][1, :2] == pytest.approx(constant[name][0], rel=1e-9), name
    for name in ("correlation", "response"):
        np.testing.assert_allclose(both[name][1, :2, :2], constant[name][0], rtol=1e-9, err_msg=name)
    assert both["Q"][0, 0] == pytest.approx(solve([0.5], **common)["Q"][0, 0], rel=1e-12)
    assert both.status.tolist() == [[Status.OK] * 3, [Status.OK, Status.OK, Status.UNSUPPORTED]]
    assert np.isfinite(both["rate_max"]).tolist() == [True, False]


def test_a_schedule_that_does_more_is_left_to_others():
    for name in ("weight_decay", "temperature", "step", "averaging_time"):
        assert choose_solver(adaline(alpha=2, schedule=cosine, **{name: 0.1}), Request((1.0,))) is not SPECTRAL
    by_norm = learndyn.schedule(lambda time, norm: norm)
    assert choose_solver(adaline(alpha=2, schedule=by_norm), Request((1.0,))) is not SPECTRAL
    curves = solve([5], alpha=2, schedule=pulse, height=-1)
    assert curves.status[0, 0] == Status.UNSUPPORTED and "negative" in curves.reasons[curves.reason[0, 0]]


@SLOW
@pytest.mark.parametrize(
    "settings",
    [
        {"labels": "linear", "teacher_noise": 0.5, "alpha": [0.5, 2], "time": [1, 10, INF]},
        {"labels": ["sign", relu, wedge], "teacher_noise": 0.5, **EVERYTHING, "time": [0.5, INF]},
        {"labels": outliers, "schedule": cosine, "alpha": 1, "teacher_bias": 0.5, "bias_rate": 1, "time": [1, 7]},
        {"rule": "hebb", "labels": square, "schedule": cosine, "alpha": 2, "teacher_bias": 0.5, "time": [1, 7]},
        {"rule": "hebb", "mode": "online", "reduction": "mean", "labels": probit, "alpha": 2, "time": [1, 3]},
    ],
)
def test_the_simulators_agree(settings):
    """Within 4 standard errors, and a finite-size shift of 2/N."""
    settings, seeds, N = {"mode": "batch", "rule": "adaline", "reduction": "sum"} | settings, 30, 300
    theory, simulation = learndyn.solve(**settings), learndyn.simulate(**settings, N=N, seed=range(seeds))
    assert set(np.ravel(theory["solver_used"])) <= {"spectral", "hebb_exact"}
    for name in ("Q", "R", "gen_error", "train_error", *["loss", "train_loss"] * (settings["rule"] == "adaline")):
        allowed = 4 * simulation[name].std("seed", ddof=1) / seeds**0.5 + 2 / N * abs(theory[name]) + 1e-12
        assert (abs(simulation[name].mean("seed") - theory[name]) < allowed).all(), name
