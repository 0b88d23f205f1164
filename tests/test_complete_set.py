import numpy as np
import pytest
from numpy.testing import assert_allclose

from learndyn import rule
from learndyn.complete_set import asymptote, flow_field, nullclines, time_to_reach
from learndyn.exceptions import InputError
from tests.theory.ode import functions as own
from tests.theory.ode.solving import Solution

CLASSIC = ("hebb", "perceptron", "adatron")
BATCH = {"eta": 0.7, "init_norm": 1.3, "init_error": 0.4}
SOLVED = [
    ("online", "perceptron", {"schedule": "normalizing"}),
    *(("online", name, {"schedule": "optimal"}) for name in CLASSIC),
    *(("online", name, {"schedule": "optimal", "eta": 0.6, "init_error": 0.3}) for name in CLASSIC),
    *(("batch", name, BATCH) for name in CLASSIC),
]


@pytest.mark.parametrize(("mode", "name", "parameters"), SOLVED)
def test_explicit_solutions_against_the_solver(mode, name, parameters):
    errors = [0.29, 0.1, 1e-3, 1e-7]
    times = time_to_reach(errors, name, mode, **parameters)
    assert_allclose(Solution(mode, name, times, **parameters)["gen_error"], errors, rtol=1e-8)


@pytest.mark.parametrize(
    ("mode", "name", "parameters"),
    [
        *SOLVED,
        *(("online", name, {"eta": 0.7}) for name in (*CLASSIC, "optimal")),
        ("online", "adatron", {"schedule": "normalizing"}),
        ("online", "perceptron", {"schedule": "inverse_time", "eta": 1.5}),
    ],
)
def test_asymptotes_against_the_solver(mode, name, parameters):
    time = 60 if (mode, name) == ("batch", "perceptron") else 1e9
    solved = Solution(mode, name, [time], **parameters)["gen_error"]
    assert_allclose(asymptote(time, name, mode, **parameters), solved, rtol=1e-5)


def test_the_perceptrons_flow_field_is_equations_24_and_25():
    E, J, eta = np.array([1e-5, 0.1, 0.5, 0.8])[:, None], np.array([0.2, 3.0]), 0.7
    a, root = np.pi * E, np.sqrt(2 * np.pi)
    drift = -eta * np.sin(a) / (np.pi * root * J), -eta * 2 * np.sin(a / 2) ** 2 / root + 0 * J
    noise = eta**2 * E / (2 * np.pi * J**2 * np.tan(a)), eta**2 * E / (2 * J)
    assert_allclose(flow_field(E, J, "perceptron", eta=eta), np.add(drift, noise), rtol=1e-10)
    assert_allclose(flow_field(E, J, "perceptron", "batch", eta=eta), drift, rtol=1e-10)
    assert np.isnan(flow_field([0, 0.1], [1, 0], "perceptron")).all()


def test_a_users_rule_and_its_keywords():
    @rule
    def hinge(x: float, label: float, width: float = 1.0) -> float:
        return label if label * x < width else 0.0

    assert_allclose(flow_field(0.2, 1.5, hinge, width=0.3), flow_field(0.2, 1.5, "perceptron", margin=0.3), rtol=1e-12)


def test_the_two_sides_of_the_perceptrons_gully():
    curves = nullclines(np.linspace(0, 0.5, 11), np.linspace(0, 4, 9), "perceptron")
    ((E, J),) = (curve.T for curve in curves.norm)
    assert len(E) > 8
    assert_allclose(J, np.sqrt(np.pi / 2) * E / (1 - np.cos(np.pi * E)), rtol=1e-9)
    ((E, J),) = (curve.T for curve in curves.error)
    assert_allclose(J, np.sqrt(np.pi / 2) * E * np.cos(np.pi * E) / np.sin(np.pi * E) ** 2, rtol=1e-9)


@pytest.mark.parametrize(
    ("given", "drive"),
    [
        ({"teacher_noise": 0.75}, np.sqrt(2 / np.pi) / 1.25),
        ({"labels": own.relu}, 0.5),
        ({"labels": own.relu, "schedule": own.stairs, "last": 0.2, "time": 9}, 0.1),
    ],
)
def test_the_flow_field_of_other_teachers(given, drive):
    """Batch Hebb moves along the teacher at the speed η⟨Sz⟩."""
    expected = -drive * np.sin(0.3 * np.pi) / (2 * np.pi), drive * np.cos(0.3 * np.pi)
    assert_allclose(flow_field(0.3, 2, "hebb", "batch", **given), expected, rtol=1e-9)


def test_nullclines_that_are_vertical_or_everywhere():
    E, J = np.linspace(0.05, 0.5, 10), [1, 2, 3]
    (line,) = nullclines(E, J, "adatron", eta=4).error
    # The zero of dE/dt in Mace & Coolen's eq. 29 at η = 4, which does not depend on J.
    assert_allclose(line[:, 0], 0.31429, atol=1e-5)
    assert nullclines(E, J, "adatron", eta=2) == ([], [])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: time_to_reach(0.1, "hebb"), "No explicit"),
        (lambda: time_to_reach(0.6, "hebb", "batch"), "error ≤ init_error"),
        (lambda: time_to_reach(0.1, "hebb", schedule="optimal", eta=2), "eta < 2"),
        (lambda: asymptote(10, "adatron", eta=3), "eta < 3"),
        (lambda: asymptote(0, "hebb"), "above 0"),
        (lambda: asymptote(10, "heb"), "Did you mean 'hebb'"),
        (lambda: flow_field(0.1, 1, "hebb", margin=1), "'margin' is not a parameter"),
        (lambda: flow_field(0.1, 1, "hebb", eta=-1), "eta must lie"),
        (lambda: flow_field(0.1, 1, "adaline", schedule="optimal"), "eq. 45"),
        (lambda: flow_field(0.1, 1, "hebb", labels=own.wedge, a=1), "not its angle"),
        (lambda: asymptote(10, "hebb", schedule=own.one), "built-in schedules"),
        (lambda: nullclines([0.2, 0.1], [1, 2], "hebb"), "ascending"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(InputError, match=words):
        call()
