"""Batch learning with a finite step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.points import point
from tests.theory.ode.solving import Solution, assert_mean, weight_paths


@pytest.mark.parametrize("step", [0.25, 1.5])
def test_adaline_is_an_autoregression(step):
    T, decay, steps = 0.1, 0.2, np.array([0, 1, 4, 400])
    times, given = [*(steps + 0.3) * step, np.inf], {"step": step, "temperature": T, "weight_decay": decay}
    solution = Solution("batch", "adaline", times, ["two_time"], **given)
    g, k = 1 - step * (1 + decay), np.arange(401)
    R = np.sqrt(2 / np.pi) * (1 - g**k) / (1 + decay)
    square = g ** (2 * k) + 2 * T * step * (1 - g ** (2 * k)) / (1 - g * g)
    C = np.outer(R, R) + g ** abs(k[:, None] - k) * square[np.minimum.outer(k, k)]
    assert_allclose(solution["time_reached"], [*steps * step, np.inf])
    assert_allclose(solution["Q"], np.diag(C)[[*steps, 400]], rtol=1e-9)
    assert_allclose(solution["correlation"][:4, :4], C[np.ix_(steps, steps)], rtol=1e-9, atol=1e-14)
    lags = steps[:, None] - steps
    assert_allclose(solution["response"][:4, :4], np.where(lags > 0, g ** np.maximum(lags - 1, 0), 0), rtol=1e-9)

    averaged = Solution("batch", "adaline", times, averaging_time=3 * step, **given)
    windows = [slice(max(0, last - 3), last + 1) for last in [*steps, 400]]
    assert_allclose(averaged["Q"], [C[window, window].mean() for window in windows], rtol=1e-9)


@pytest.mark.parametrize("constraint", ["none", "normalize"])
def test_sampling_noise_against_simulated_batches(constraint):
    N, given = 100, {"step": 0.5, "batch_ratio": 0.5, "margin": 0.5, "teacher_bias": 0.5, "bias_rate": 1.0}
    J, bias = weight_paths(point("batch", "perceptron", constraint=constraint, **given), 8, N, runs=200)
    solution = Solution("batch", "perceptron", [4], constraint=constraint, **given)
    assert_mean(np.sum(J[-1] ** 2, axis=1), solution["Q"][0], N)
    assert_mean(J[-1, :, 0], solution["R"][0], N)
    assert_mean(bias[-1], solution["bias"][0], N)


@pytest.mark.parametrize("parameters", [{}, {"constraint": "decay"}, {"init_norm": 0, "margin": 1, "init_bias": 0.2}])
def test_the_map_nears_the_flow_at_first_order(parameters):
    flow, coarse, fine = (Solution("batch", "adatron", [2], step=s, **parameters)["R"][0] for s in (0, 0.02, 0.01))
    assert (coarse - flow) / (fine - flow) == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("perceptron", {"batch_ratio": 5, "weight_decay": 0.1, "teacher_bias": 0.4, "bias_rate": 1}),
        ("adatron", {"constraint": "decay", "temperature": 0.02}),
        ("perceptron", {}),
    ],
)
def test_the_steady_state_is_where_the_map_ends(name, parameters):
    late = Solution("batch", name, [600], step=0.2, **parameters)
    steady = Solution("batch", name, [np.inf], step=0.2, **parameters)
    for variable in ("Q", "R", "bias", "gen_error"):
        assert_allclose(steady[variable], late[variable], rtol=1e-7, atol=1e-12, equal_nan=False)
