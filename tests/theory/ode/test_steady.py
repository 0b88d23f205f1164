"""The limit t = inf."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.optimize import brentq

from learndyn.engine.curves import Status
from tests.theory.ode.solving import Solution


@pytest.mark.parametrize("decay", [0.1, 1e-7])
def test_the_perceptrons_fixed_point(decay):
    def length(E):  # where dE/dt = 0, from eq. 25
        return math.sqrt(math.pi / 2) * E * math.cos(math.pi * E) / math.sin(math.pi * E) ** 2

    def stretch(E):
        return -(1 - math.cos(math.pi * E)) / math.sqrt(2 * math.pi) + E / (2 * length(E)) - decay * length(E)

    E = brentq(stretch, 1e-4, 0.49, xtol=1e-15)
    solution = Solution("online", "perceptron", [np.inf], weight_decay=decay)
    assert_allclose([solution["gen_error"][0], solution["Q"][0]], [E, length(E) ** 2], rtol=1e-7)


def test_adatron_becomes_perfect_at_a_finite_length():
    def log_length_by_angle(a):  # eq. 28 over eq. 29
        s, c = math.sin(a), math.cos(a)
        return -(a - s * c) / (-2 * s * s + a * c / s - c * c)

    solution = Solution("online", "adatron", [np.inf])
    assert solution["gen_error"][0] == 0
    assert_allclose(solution["Q"], math.exp(-2 * quad(log_length_by_angle, 0, math.pi / 2)[0]), rtol=1e-8)


@pytest.mark.parametrize(("mode", "step"), [("online", 0), ("batch", 0), ("batch", 0.5)])
def test_decay_to_nothing_keeps_the_direction(mode, step):
    solution = Solution(mode, "adatron", [np.inf], weight_decay=0.1, step=step)
    assert (solution.status, solution["Q"][0], solution["gen_error"][0]) == ([Status.OK], 0, 0)


def test_the_batch_perceptron_conserves_its_invariant():
    solution = Solution("batch", "perceptron", [np.inf], init_norm=1.5, init_error=0.4)
    assert_allclose(solution["R"], 1.5 * (1 + math.cos(0.4 * math.pi)) / 2, rtol=1e-8)


@pytest.mark.parametrize(
    ("mode", "name", "parameters", "words"),
    [
        ("online", "hebb", {}, "grow for ever"),
        ("online", "perceptron", {}, "grow for ever"),
        ("batch", "logistic", {}, "grow for ever"),
        ("online", "adatron", {"eta": 4}, "grow for ever"),
        ("batch", "hebb", {"eta": 0, "temperature": 0.1}, "grow for ever"),
        ("batch", "hebb", {"weight_decay": 1, "teacher_bias": 1, "bias_rate": 1}, "bias grows"),
        ("batch", "hebb", {"constraint": "normalize", "init_error": 1}, "unstable"),
        ("batch", "hebb", {"step": 0.5}, "grow for ever"),
        ("batch", "adaline", {"step": 2.0}, "oscillating"),
    ],
)
def test_no_steady_state(mode, name, parameters, words):
    solution = Solution(mode, name, [2, np.inf], **parameters)
    assert solution.status == [Status.OK, Status.DIVERGED] and words in solution.reasons[1]


@pytest.mark.slow
def test_an_oscillation_that_dies_down_slowly_is_not_called_diverged():
    solution = Solution("batch", "adaline", [np.inf], labels="linear", step=1.999)
    assert solution.status == [Status.UNSUPPORTED] and "settles too slowly" in solution.reasons[0]


def test_a_start_at_rest_is_followed_to_late_times():
    solution = Solution("batch", "adatron", [1e6], eta=0.5, labels="random", bias_rate=1, constraint="decay")
    assert_allclose([solution["Q"], solution["bias"]], [[1], [0]], atol=1e-9)


def test_a_slow_approach_is_extrapolated():
    """With a low rate of the form 1/t, E falls as t^(−0.2), and is still 1e-3 at the solver's last time."""
    solution = Solution("online", "perceptron", [np.inf], schedule="inverse_time", eta=0.1, constraint="normalize")
    assert solution["gen_error"][0] == 0


@pytest.mark.parametrize("decay", [1e10, 1e16, 1e30])
@pytest.mark.parametrize("init_norm", [0, 1])
def test_a_huge_decay_leaves_a_tiny_student_and_not_none(decay, init_norm):
    solution = Solution("batch", "hebb", [1, np.inf], weight_decay=decay, init_norm=init_norm)
    assert_allclose([solution["R"] * decay, solution["gen_error"]], [[np.sqrt(2 / np.pi)] * 2, [0, 0]], rtol=1e-8)
