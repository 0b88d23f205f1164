"""Averaged weights, two-time functions and the density of the fields."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import dblquad, quad

from tests.points import point
from tests.theory.ode.solving import Solution, assert_mean, weight_paths

C = np.sqrt(2 / np.pi)
ADALINE = {"eta": 0.5, "weight_decay": 0.3, "temperature": 0.2}
K = 0.8  # η + λ


def overlap(t):
    return -0.5 * C * np.expm1(-K * t) / K


def across(t, s):
    """Batch Adaline across the teacher is an Ornstein-Uhlenbeck process. For t ≥ s."""
    return np.exp(-K * (t - s)) * (np.exp(-2 * K * s) - 0.2 * np.expm1(-2 * K * s) / K)


@pytest.mark.parametrize("window", [0.01, 2, 300])
def test_averaged_adaline(window):
    times = [0.5, 6, 1000]
    solution = Solution("batch", "adaline", [0, *times, np.inf], averaging_time=window, **ADALINE)
    x = K * window
    steady = overlap(np.inf) ** 2 + 0.2 / K * 2 * (x + np.expm1(-x)) / x**2
    assert_allclose(solution["Q"][[0, 3, 4]], [1, steady, steady], rtol=1e-7)
    for i, t in enumerate(times[:2], 1):
        begin = max(0, t - window)
        R = quad(overlap, begin, t)[0] / (t - begin)
        square = 2 * dblquad(across, begin, t, lambda s: s, t, epsabs=1e-14)[0] / (t - begin) ** 2
        assert_allclose([solution["R"][i], solution["Q"][i]], [R, R**2 + square], rtol=1e-7)


def test_two_time_functions_of_adaline():
    times = np.array([0, 0.5, 3, 40])
    solution = Solution("batch", "adaline", [*times, np.inf], ["two_time"], **ADALINE)
    later, earlier = np.maximum.outer(times, times), np.minimum.outer(times, times)
    expected = np.outer(overlap(times), overlap(times)) + across(later, earlier)
    assert_allclose(solution["correlation"][:4, :4], expected, rtol=1e-7, atol=1e-12)
    assert_allclose(solution["response"][:4, :4], np.tril(np.exp(-K * (later - earlier))), rtol=1e-7)
    assert_allclose(solution["correlation"][4], [*overlap(np.inf) * overlap(times), solution["Q"][4]], atol=1e-9)
    assert solution["response"][4].tolist() == [0, 0, 0, 0, 1]


def test_a_nonlinear_rule_against_simulated_weights():
    N, parameters = 150, {"temperature": 0.05, "weight_decay": 0.1, "teacher_bias": 0.5, "bias_rate": 1.0}
    J, bias = weight_paths(point("online", "perceptron", **parameters), 3 * N, N, runs=100)
    solution = Solution("online", "perceptron", [1, 3], ["two_time"], averaging_time=2, **parameters)
    assert_mean(np.sum(J[N] * J[-1], axis=1), solution["correlation"][1, 0], N)
    mean = J[N:].mean(axis=0)
    assert_mean(np.sum(mean**2, axis=1), solution["Q"][1], N)
    assert_mean(mean[:, 0], solution["R"][1], N)
    assert_mean(bias[N:].mean(axis=0), solution["bias"][1], N)


def test_the_field_density_is_the_gaussians_mean_over_each_bin():
    solution = Solution("online", "hebb", [2], ["fields"], teacher_bias=0.5, bias_rate=1)
    norm = np.sqrt(solution["Q"][0])
    w, offset, density = solution["R"][0] / norm, solution["bias"][0] / norm, solution["field_density"][0]

    def gaussian(y, x):
        u, z = x - offset, y - 0.5
        return np.exp(-(u * u - 2 * w * u * z + z * z) / (2 * (1 - w * w))) / (2 * np.pi * np.sqrt(1 - w * w))

    for i, j in [(20, 22), (17, 21), (25, 19)]:
        x, y = -5 + i / 4, -5 + j / 4
        assert_allclose(density[i, j], 16 * dblquad(gaussian, x, x + 0.25, y, y + 0.25)[0], rtol=1e-9)
    assert density.sum() / 16 == pytest.approx(1, abs=1e-4)
