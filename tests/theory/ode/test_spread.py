"""The finite-N spread, and the timetable that simulated students follow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import Status
from learndyn.exceptions import InputError
from learndyn.model.measures import measure
from learndyn.model.rates import needs_schedule_table
from learndyn.theory.ode import schedule_table, solve
from tests.points import point
from tests.theory.ode.solving import Solution, assert_mean, online_runs


@pytest.mark.parametrize(("name", "variance"), [("hebb", 0.01209), ("perceptron", 0.01675)])
def test_reference_variances(name, variance):
    """N·var(E) at t = 5, from a separate integration of the covariance of (Q, R).

    8000 simulations at N = 1000 gave 0.0122 and 0.0160, to 1.6%.
    """
    assert Solution("online", name, [5])["gen_error_spread"][0] ** 2 == pytest.approx(variance, abs=5e-6)


@pytest.mark.parametrize("init_norm", [0, 1])
def test_hebbs_overlap_is_an_ornstein_uhlenbeck_process(init_norm):
    t = np.array([0, 0.3, 4, np.inf])
    solution = Solution("online", "hebb", t, eta=0.7, weight_decay=0.4, temperature=0.1, init_norm=init_norm)
    variance = (0.7**2 * (1 - 2 / np.pi) + 0.2) * -np.expm1(-0.8 * t) / 0.8
    assert_allclose(solution["R_spread"] ** 2, variance, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("perceptron", {"margin": 0.4, "weight_decay": 0.2, "temperature": 0.1, "label_noise": 0.1}),
        ("adatron", {"teacher_bias": 0.6, "bias_rate": 1.5, "init_bias": -0.5}),
        ("logistic", {"init_bias": 0.7, "teacher_bias": -0.4, "init_norm": 0}),
        ("perceptron", {"schedule": "inverse_time", "schedule_offset": 3}),
        ("perceptron", {"schedule": "normalizing"}),
        ("perceptron", {"schedule": "optimal", "init_error": 0.35}),
        ("hebb", {"constraint": "decay", "temperature": 0.1}),
        ("perceptron", {"constraint": "normalize", "bias_rate": 1, "teacher_bias": 0.5}),
        ("adaline", {"labels": "linear", "label_noise": 0.1, "eta": 0.5, "teacher_bias": 0.5, "bias_rate": 1}),
        ("perceptron", {"labels": "linear", "label_noise": 0.1, "teacher_bias": 0.5, "margin": 0.3, "bias_rate": 1}),
        ("optimal", {}),
    ],
)
def test_means_and_spreads_against_simulation(name, parameters):
    N, runs, time = 400, 2000, 1.5
    p, solution = point("online", name, **parameters), Solution("online", name, [time], **parameters)
    table = schedule_table(p, 0.5 / N, time) if needs_schedule_table(p) else None
    simulated = measure(p, *online_runs(p, time, N, runs, table))
    for variable in ["gen_error"] if name == "optimal" else ["gen_error", "R", "Q"]:
        samples = simulated[variable]
        assert_mean(samples, solution[variable][0], N)
        squares = N * (samples - samples.mean()) ** 2
        assert abs(squares.mean() - solution[f"{variable}_spread"][0] ** 2) <= 4 * squares.std() / runs**0.5 + 1e-20


def test_no_spread_is_given_for_averaged_weights():
    solution = Solution("online", "hebb", [2], averaging_time=1)
    assert np.isnan(solution["Q_spread"][0]) and solution["Q"][0] > 0


def test_a_failure_of_the_spread_leaves_the_curve(monkeypatch):
    def fail(*_):
        raise Unsupported("no spread")

    monkeypatch.setattr(solve, "spreads", fail)
    solution = Solution("online", "hebb", [1])
    assert solution.status == [Status.OK] and np.isnan(solution["R_spread"][0])
    assert_allclose(solution["R"], np.sqrt(2 / np.pi), rtol=1e-8)


@pytest.mark.parametrize("constraint", ["none", "decay"])
def test_the_timetable_of_the_optimal_hebbian_rate(constraint):
    table = schedule_table(point("online", "hebb", schedule="optimal", constraint=constraint), 5e-7, 1e4)
    t = np.geomspace(5e-7, 1e4, 5000)
    sin2, cos = 1 / (1 + 2 * t / np.pi), np.sqrt(t / (t + np.pi / 2))  # eq. 50
    rate = np.sqrt(2 / np.pi) * sin2 / cos
    decay = rate * np.sqrt(2 / np.pi) * cos + rate**2 / 2 if constraint == "decay" else 0
    for column, expected in ((table.rate, rate), (table.decay, decay), (table.error, np.arccos(cos) / np.pi)):
        assert_allclose(np.interp(t, table.times, column), expected, rtol=1e-5)
    assert table.norm_power == (constraint == "none")


def test_adatrons_rate_does_not_scale_with_the_length():
    table = schedule_table(point("online", "adatron", schedule="normalizing", init_norm=3.0), 1e-3, 10)
    assert table.norm_power == 0
    assert_allclose(table.rate, 2, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [("hebb", {"schedule": "normalizing"}, "lengthens"), ("optimal", {"alpha": 2}, "alpha = inf")],
)
def test_a_timetable_that_does_not_exist(name, parameters, words):
    with pytest.raises(InputError, match=words):
        schedule_table(point("online", name, **parameters), 1e-3, 10)
