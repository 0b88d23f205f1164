"""committee_ode at finite times: reference values, its methods against each other, the perceptron and plain descent."""

import math

import numpy as np
import pytest
from scipy.special import erf

from learndyn.engine.curves import Request, Status
from learndyn.model.activations import activation
from learndyn.model.committee import aligned_start
from learndyn.model.rules import rule
from learndyn.model.schedules import schedule
from learndyn.model.teachers import teacher
from learndyn.theory.solvers import choose_solver, solvers
from tests.points import compute, point
from tests.theory.committee.solving import Solution, committee

NAMES = ("loss", "Q", "specialization", "head")
NOISY = {"hidden": 3, "weight_decay": 0.02, "temperature": 0.005, "teacher_noise": 0.3, "head_rate": 0.5}
slow = pytest.mark.slow


@rule(output="linear")
def residual(x, label):
    """`adaline`, but unknown to the solver, which must then sample."""
    return label - x


@rule(output="linear")
def fading(x, label, norm, time):
    return (label - x) * norm / (1.0 + time)


@activation
def own_erf(x):
    return math.erf(x / math.sqrt(2.0))


@activation
def clipped(x):
    return max(-0.4, min(x, 1.1))


@teacher(fields=2)
def unequal_squares(y):
    return y[0] ** 2 + 0.5 * y[1] ** 2


@teacher
def skewed_square(y):
    return y * y + 0.1 * (y**3 - 3.0 * y)


@schedule
def pulse(time):
    return 2.0 if 70.0 <= time < 71.5 else 0.0


# From an independent integration of the closed forms, which simulations at N = 1000 confirmed.
@pytest.mark.parametrize(
    ("time", "parameters", "expected"),
    [
        (30, {}, (0.0147838, 0.544634, 0.521627, 1)),
        (8, NOISY | {"eta": 0.8}, (0.102314, 0.453969, 0.173745, 0.853287)),
        (20, {"mode": "batch", "weight_decay": 0.01, "head_rate": 1}, (0.0108628, 0.321458, 0.341344, 1.11574)),
    ],
)
def test_reference_values_of_the_closed_forms(time, parameters, expected):
    found = Solution(time, **parameters)
    assert [found[name][0] for name in NAMES] == pytest.approx(expected, rel=5e-6)
    assert found.reasons == [""]


# From an independent integration with 8 scramblings of 2^14 points, with its standard errors.
@slow
@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        (
            {"activation": "relu", "hidden": 3, "eta": 0.3, "teacher_noise": 0.3, "head_rate": 1},
            [(0.13924, 3e-5), (0.42722, 3e-5), (0.30789, 2e-5), (0.97493, 2e-5)],
        ),
        ({"activation": "tanh"}, [(0.05012, 3e-5), (0.6390, 2e-4), (0.33138, 4e-5), None]),
        (
            {"activation": "square", "labels": unequal_squares, "eta": 0.02},
            [(1.66422, 0), (0.360602, 0), (0.343161, 0), None],
        ),
        ({"rule": "logistic", "labels": "sign", "eta": 2}, [None, (3.7070, 5e-4), (0.0259, 3e-4), None]),
    ],
)
def test_sampled_reference_values(parameters, expected):
    found = Solution(10, **parameters | {"tolerance": 2e-3})
    for name, reference in zip(NAMES, expected, strict=True):
        if reference:
            found.assert_near(name, *reference)


@pytest.mark.parametrize(
    "parameters",
    [
        pytest.param({"eta": 0.8}, marks=slow),
        pytest.param({"activation": "square", "eta": 0.005}, marks=slow),
        {"activation": "linear", "eta": 0.1},
        pytest.param({"activation": "relu", "mode": "batch", "step": 0.5, "eta": 0.5}, marks=slow),
        pytest.param({"activation": clipped, "teacher_activation": "tanh", "mode": "batch"}, marks=slow),
    ],
)
def test_tables_against_sobol_points(parameters):
    given = NOISY | {"label_noise": 0.1, "teacher_head": 0.7, "init_head": 1.2, "tolerance": 0.01} | parameters
    exact, sampled = Solution(3, **given), Solution(3, rule=residual, **given)
    assert np.isnan(exact["loss_uncertainty"]).all()
    for name in ("loss", "R_matrix", "Q_matrix", "head_weights"):
        sampled.assert_near(name, exact[name])


def test_integrated_tables_give_the_curve_of_the_closed_forms():
    exact, found = (Solution([1, 40], mode="batch", head_rate=0.5, activation=g) for g in ("erf", own_erf))
    for name in NAMES:
        np.testing.assert_allclose(found[name], exact[name], 1e-6)


@pytest.mark.parametrize(
    ("mode", "parameters"),
    [
        ("online", {"label_noise": 0.1, "schedule": "inverse_time", "schedule_offset": 8.0}),
        ("batch", {"step": 0.4, "batch_ratio": 1.5}),
        pytest.param("batch", {"rule": fading}, marks=slow),
        pytest.param("online", {"rule": "perceptron", "labels": "sign", "label_noise": 0.1}, marks=slow),
        pytest.param("online", {"rule": "hebb", "labels": "random", "teacher_noise": 0.0}, marks=slow),
    ],
)
def test_one_linear_unit_is_the_perceptron(mode, parameters):
    given = {"rule": "adaline", "labels": "linear", "eta": 0.6, "init_norm": 0.5, "init_error": 0.4}
    given |= {"weight_decay": 0.1, "temperature": 0.02, "teacher_noise": 0.3} | parameters
    expected = compute(solvers("ode")[0], point(mode, **given), [1, 5])
    found = Solution([1, 5], mode=mode, hidden=1, teacher_hidden=1, activation="linear", **given)
    names = {"linear": ["loss"], "sign": ["gen_error", "train_error"], "random": ["train_error"]}[given["labels"]]
    for name in ["Q", *names]:
        found.assert_near(name, expected[name][0])
    np.testing.assert_array_equal(found["time_reached"], expected["time_reached"][0])


@slow
def test_one_tanh_unit_is_the_perceptron_with_backprop():
    given = {"labels": "sign", "init_norm": 0.5, "init_error": 0.4}
    expected = compute(solvers("ode")[0], point("online", "backprop", **given), [2, 10])
    found = Solution([2, 10], hidden=1, teacher_hidden=1, activation="tanh", **given)
    for name in ("Q", "loss", "gen_error"):
        found.assert_near(name, expected[name][0])


def test_batch_steps_against_plain_descent():
    N, s, given = 300, 1.5, NOISY | {"mode": "batch", "step": 1.5, "batch_ratio": 1.0, "eta": 0.7}
    p, rng, runs = committee(**given), np.random.default_rng(0), []
    for _ in range(60):
        R, P, a = aligned_start(p)
        J = np.hstack((R, np.sqrt(P), np.zeros((3, N - 5))))
        for _ in range(3):
            xi = rng.standard_normal((N, N))
            x = xi @ J.T
            g = erf(x / math.sqrt(2))
            f = erf(xi[:, :2] / math.sqrt(2)).sum(axis=1) + p.teacher_noise * rng.standard_normal(N) - g @ a
            d = f[:, None] * a * math.sqrt(2 / math.pi) * np.exp(-x * x / 2)
            J = J + s * (p.eta * d.T @ xi / N - p.weight_decay * J)
            J += math.sqrt(2 * p.temperature * s / N) * rng.standard_normal(J.shape)
            a = a + s * p.head_rate * p.eta * f @ g / N
        runs.append({"Q_matrix": J @ J.T, "R_matrix": J[:, :2], "head_weights": a})
    found = Solution(3 * s, **given)
    for name in runs[0]:
        sample = np.array([run[name] for run in runs])
        found.assert_near(name, sample.mean(axis=0), sample.std(axis=0, ddof=1) / math.sqrt(len(runs)))


@slow
def test_a_brief_pulse_of_the_schedule_is_not_missed():
    found, expected = Solution([69, 1000, math.inf], schedule=pulse), Solution([0, 1.5], eta=2)
    np.testing.assert_allclose(found["loss"], expected["loss"][[0, 1, 1]], 1e-7)


@pytest.mark.parametrize(("overlap", "escape"), [(0.1, 42.01), (0.01, 83.30), (1e-6, 240.62)])
def test_the_plateau_ends_when_it_should(overlap, escape):
    """The times are from an independent integration of the closed forms."""
    before, after = Solution([escape - 0.006, escape + 0.006], overlap=overlap)["specialization"]
    assert before < 0.5 < after


@slow
def test_sampling_error_does_not_end_the_plateau():
    """Plain Sobol points would end it at t = 141, from either overlap."""
    given = {"times": [180, 240], "overlap": 1e-6, "tolerance": 0.01}
    Solution(rule=residual, **given).assert_near("specialization", Solution(**given)["specialization"], precision=0.15)
    assert Solution(300, rule=residual, overlap=0, tolerance=0.01)["specialization"][0] == 0


@slow
def test_sobol_points_see_a_small_asymmetry_across_a_kink():
    given = {"times": 20, "mode": "batch", "activation": "relu", "overlap": 1e-3, "tolerance": 0.01}
    found, exact = Solution(rule=residual, **given), Solution(**given)
    assert exact["specialization"][0] > 0.05
    found.assert_near("specialization", exact["specialization"], precision=0.08)


@slow
def test_an_escape_that_only_sampling_error_causes_is_not_reported():
    """R = 0 is an unstable fixed point here, though the labels have no symmetry."""
    found = Solution([0.1, 4], mode="batch", hidden=1, labels=skewed_square, activation="square", overlap=0)
    assert found.status == [Status.OK, Status.UNSUPPORTED]
    assert "sampling error would decide" in found.reasons[1]


@slow
def test_pair_tables_with_a_sampled_F_against_the_closed_forms():
    given = NOISY | {"times": 2, "label_noise": 0.1, "tolerance": 0.01}
    found, exact = Solution(activation=own_erf, **given), Solution(**given)
    for name in NAMES:
        found.assert_near(name, exact[name])


def test_a_blow_up_at_a_finite_time_is_a_divergence():
    found = Solution([0.01, 10, math.inf], activation="square", eta=0.3)
    assert found.status == [Status.OK, Status.DIVERGED, Status.DIVERGED]


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"hidden": 33}, "at most 32"),
        ({"teacher_hidden": 17, "activation": "relu"}, "at most 16"),
        ({"overlap": 1e-12}, "rounding"),
        ({"rule": "optimal"}, "ask for the error"),
        ({"mode": "batch", "step": 1e-9}, "raise step"),
        ({"bias_rate": 1.0}, "bias_rate"),
        ({"solver": "ode"}, "ode does not cover network: committee; use solver: auto"),
    ],
)
def test_refusals(parameters, words):
    reason = choose_solver(committee(**parameters), Request((10.0,)))
    assert words in reason
    assert "spectral" not in reason


def test_a_perceptron_is_told_nothing_of_committee_machines():
    assert "committee" not in choose_solver(
        point("online", "optimal", alpha=2.0, schedule="optimal", N=5), Request((1.0,))
    )
