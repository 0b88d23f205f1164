"""dmft against the exact solvers, and whether its uncertainties mean what they say."""

import numpy as np
import pytest

from learndyn.theory import hebb_exact, ode, spectral
from learndyn.theory.dmft import estimate
from learndyn.theory.dmft.draws import Draws
from tests.points import compute
from tests.theory.dmft.compare import INF, LIMIT, assert_small, batch, exact_scores, online, solve

(SPECTRAL,), (HEBB,), (ODE,) = spectral.ENGINES, hebb_exact.ENGINES, ode.ENGINES
BIASED = {"teacher_bias": 0.5, "bias_rate": 0.8, "init_bias": -0.2}


@pytest.mark.parametrize(
    ("parameters", "times"),
    [
        ({"alpha": 0.8, "weight_decay": 0.4, "init_norm": 0.0, **BIASED}, [0, *np.geomspace(0.01, 3, 40)]),
        ({"alpha": 2.0, "temperature": 0.2, "averaging_time": 0.3, "input_noise": 0.5}, [0.2, 0.5, 1]),
        ({"alpha": 3.0, "reduction": "mean", "eta": 0.7, "labels": "linear", "label_noise": 0.1}, [0.5, 3]),
        (
            {"alpha": 0.5, "labels": "random", "init_error": 0.2, "weight_decay": 1.0, "tolerance": 5e-3},
            np.linspace(0, 2, 101),
        ),
        ({"alpha": 2.0, "step": 0.15, "temperature": 0.1, "averaging_time": 0.5, **BIASED}, [0.05, 0.4, 0.5, 3]),
    ],
)
def test_adaline_against_spectral(parameters, times):
    assert_small(exact_scores(SPECTRAL, batch("adaline", **parameters), times))


@pytest.mark.parametrize("step", [0.0, 0.1])
def test_two_time_functions_against_spectral(step):
    one = batch("adaline", alpha=1.5, weight_decay=0.3, temperature=0.2, init_error=0.3, step=step)
    assert_small(exact_scores(SPECTRAL, one, [0, 0.3, 1], ("correlation", "response"), ("two_time",)))


@pytest.mark.parametrize(("temperature", "time"), [(0.0, 1.0), (0.0, INF), (0.2, INF)])
def test_field_density_against_spectral(temperature, time):
    one = batch("adaline", alpha=1.5, weight_decay=0.3, teacher_bias=0.5, temperature=temperature)
    wanted = {"field_bins": 12, "field_range": 3.0}
    ours = solve(one, [time], "fields", **wanted)
    exact = compute(SPECTRAL, one, [time], outputs=frozenset({"fields"}), **wanted)["field_density"]
    filled = exact > 0.01
    assert (
        (ours["field_density"] - exact)[filled] ** 2 < (LIMIT * ours["field_density_uncertainty"][filled]) ** 2
    ).all()
    assert np.abs(ours["field_density"] - exact).max() < 0.03 * exact.max()


@pytest.mark.parametrize(
    "one",
    [
        online("hebb", alpha=0.5, eta=0.7, weight_decay=0.3, temperature=0.2, label_noise=0.1, input_noise=0.4),
        online("hebb", alpha=2.0, init_norm=0.0, tolerance=2e-3, **BIASED),
        batch("hebb", alpha=2.0, reduction="mean", weight_decay=0.5, temperature=0.1, init_error=0.7),
    ],
)
def test_hebb_against_its_closed_form(one):
    assert_small(exact_scores(HEBB, one, [0.3, 1, 4]))


def test_online_two_time_functions_against_hebb():
    one = online("hebb", alpha=1.0, weight_decay=0.5, temperature=0.1, tolerance=3e-3)
    assert_small(exact_scores(HEBB, one, [0, 0.5, 2], ("correlation", "response"), ("two_time",)))


@pytest.mark.parametrize(
    ("one", "alphas"),
    [
        (batch("logistic", reduction="mean", weight_decay=0.1, temperature=0.02), (5.0, 20.0, 80.0)),
        pytest.param(online("perceptron"), (2.0, 8.0, 32.0), marks=pytest.mark.slow),
    ],
)
def test_the_gap_to_the_complete_set_closes_as_one_over_alpha(one, alphas):
    limit = compute(ODE, one._replace(reduction=None), [3])["gen_error"][0, 0]
    results = [solve(one._replace(alpha=alpha), [3]) for alpha in alphas]
    gap = np.array([result["gen_error"][0, 0] for result in results]) - limit
    error = np.array([result["gen_error_uncertainty"][0, 0] for result in results])
    assert gap[0] > 10 * error[0]
    # A gap a/α + b/α² extrapolates to 0.
    weights = np.array([1, -20, 64]) / 45
    assert abs(weights @ gap) < LIMIT * np.linalg.norm(weights * error) + 0.002 * gap[0]
    assert abs(gap[2]) < gap[0] / 8 + LIMIT * error[2]


@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 2.0, "weight_decay": 0.3, "input_noise": 0.5, "label_noise": 0.1},
        {"alpha": 0.8, "weight_decay": 0.05, "temperature": 0.2, "eta": 0.5, **BIASED},
        {"alpha": 3.0, "reduction": "mean", "weight_decay": 0.2, "labels": "linear", "teacher_bias": 0.3},
        {"alpha": 3.0, "weight_decay": 0.2, "labels": "linear", "label_noise": 0.1, "temperature": 0.1},
        {"alpha": 2.0, "weight_decay": 1.0, "labels": "random", "init_bias": 0.3, "step": 0.1},
        {"alpha": 3.0},
        pytest.param({"alpha": 3.0, "labels": "linear"}, marks=pytest.mark.slow),
    ],
)
def test_static_equations_against_spectral(parameters):
    one = batch("adaline", **parameters)
    assert_small(exact_scores(SPECTRAL, one, [INF]))
    assert solve(one, [INF])["Q_uncertainty"] < 1e-4


@pytest.mark.parametrize(
    ("engine", "one"),
    [
        (HEBB, online("hebb", alpha=1.0, weight_decay=1.0, temperature=0.1, tolerance=2e-3)),
        (SPECTRAL, batch("adaline", alpha=2.0, weight_decay=1.0, temperature=0.2, step=0.2, averaging_time=1.0)),
        pytest.param(SPECTRAL, batch("adaline", alpha=0.2, init_error=0.3), marks=pytest.mark.slow),
    ],
    ids=["on-line", "hot steps, averaged", "the start is never forgotten"],
)
def test_steady_states_found_by_running(engine, one):
    assert_small(exact_scores(engine, one, [INF]))


@pytest.mark.parametrize(
    ("engine", "one", "repeats"),
    [
        (SPECTRAL, batch("adaline", alpha=2.0, weight_decay=0.1, temperature=0.1, step=0.25), 40),
        pytest.param(HEBB, online("hebb", alpha=1.0, weight_decay=0.2, tolerance=2e-3), 60, marks=pytest.mark.slow),
    ],
)
def test_the_uncertainty_covers_the_error_as_often_as_it_claims(engine, one, repeats, monkeypatch):
    """68% of errors should lie within one uncertainty and 95% within two. The bounds allow for the count."""
    z = []
    for first in range(0, 1000 * repeats, 1000):  # each repeat has replicas of its own
        monkeypatch.setattr(estimate, "Draws", lambda point, number, size, k=first: Draws(point, k + number, size))
        z.append(list(exact_scores(engine, one, [0.5, 2], ("gen_error", "train_error")).values()))
    size = np.abs(z)
    assert 0.55 < (size < 1).mean() < 0.83
    assert (size < 2).mean() > 0.87
    assert 0.7 < np.sqrt((size**2).mean()) < 1.3
