"""The replica solvers against reference values, exact solutions and plain integrations."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import ndtr, ndtri

from learndyn.theory.hebb_exact import ENGINES as HEBB
from learndyn.theory.replica import ENGINES
from tests.points import compute, point
from tests.theory.replica.reference import TABLE

FULL, LARGE_ALPHA, GAUSSIAN = ENGINES
QUICK = [("perceptron", "online", 1), ("adatron", "batch", 4)]
every_engine = pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)


def restricted(mode, rule, **parameters):
    return point(mode, rule, **({"reduction": "mean"} if mode == "batch" else {}) | parameters)


@pytest.mark.parametrize(
    ("engine", "rule", "mode", "alpha"),
    [
        pytest.param(
            engine,
            *key,
            id="-".join(map(str, (engine.name, *key))),
            marks=[] if key in QUICK or (engine is GAUSSIAN and key[2] == 2) else [pytest.mark.slow],
        )
        for engine in ENGINES
        for key in TABLE
    ],
)
def test_reference_values(engine, rule, mode, alpha):
    """The tolerances are the references' own numerical errors."""
    curves = compute(engine, restricted(mode, rule, alpha=alpha), [2, 10])
    tolerance = [6e-5] * 4 if engine is GAUSSIAN else [3e-4, 1e-3, 3e-4, 1e-3]
    if rule == "adatron" and engine is not GAUSSIAN:
        tolerance[2:] = [3e-4, 3e-3] if mode == "online" else [1e-3, 0.015 if alpha < 2 else 3e-3]
    values = np.c_[curves["gen_error"][0], curves["train_error"][0]].ravel()
    np.testing.assert_array_less(np.abs(values - TABLE[rule, mode, alpha][ENGINES.index(engine)]), tolerance)


@pytest.mark.parametrize(
    ("engine", "hebb", "perceptron"),
    [(FULL, 0.1192, (0.2104, 0.1141)), (LARGE_ALPHA, 0.1339, (0.2125, 0.1133)), (GAUSSIAN, 0.1197, (0.2087, 0.1137))],
)
@pytest.mark.slow
def test_reference_values_for_hebb_and_with_decay(engine, hebb, perceptron):
    points = [point("online", "hebb", alpha=2), point("online", "perceptron", alpha=2, weight_decay=0.1)]
    curves = compute(engine, points, [10])
    assert curves["train_error"][:, 0] == pytest.approx([hebb, perceptron[1]], abs=1e-3)
    assert curves["gen_error"][1, 0] == pytest.approx(perceptron[0], abs=3e-4)


@every_engine
@pytest.mark.parametrize("mode", ["online", "batch"])
def test_hebbian_learning_is_exact_but_for_the_online_training_set(engine, mode):
    settings = {"eta": 0.7, "weight_decay": 0.8, "temperature": 0.1, "init_error": 0.7, "input_noise": 0.5}
    p = point(mode, "hebb", alpha=1.5, init_norm=0.4, reduction="sum" if mode == "batch" else None, **settings)
    wanted = {"outputs": frozenset({"fields"}), "field_bins": 9, "field_range": 3.0}
    ours, exact = (compute(solver, p, [0, 1, math.inf], **wanted) for solver in (engine, *HEBB))
    for name in ("Q", "R", "gen_error"):
        assert ours[name] == pytest.approx(exact[name], rel=1e-4, abs=1e-5)
    if mode == "batch":
        for name in ("train_error", "test_error", "field_density"):
            assert ours[name] == pytest.approx(exact[name], abs=2e-4)


@pytest.mark.parametrize("engine", [pytest.param(FULL, marks=pytest.mark.slow), LARGE_ALPHA, GAUSSIAN])
@pytest.mark.parametrize(("mode", "rule"), [("online", "perceptron"), ("batch", "adatron")])
def test_large_alpha_is_the_complete_set(engine, mode, rule):
    def rates(_, state):
        """Mace & Coolen's equations for Q and R, with their Gaussian averages in closed form."""
        Q, R = state
        J, angle = math.sqrt(Q), math.acos(R / math.sqrt(Q))
        if rule == "perceptron":
            W = (1 - R / J) / math.sqrt(2 * math.pi)
            return -2 * J * W + angle / math.pi, W
        sine, cosine = math.sin(angle), math.cos(angle)
        return -2 * Q * (angle - sine * cosine) / math.pi, J * (sine - angle * cosine) / math.pi

    Q, R = solve_ivp(rates, (0, 4), [1, 0], rtol=1e-10, atol=1e-12).y[:, -1]
    error, tolerance = math.acos(R / math.sqrt(Q)) / math.pi, 3e-6 if engine is GAUSSIAN else 3e-4
    curves = compute(engine, restricted(mode, rule, alpha=1e7), [4])
    assert [curves[name][0, 0] for name in ("gen_error", "train_error")] == pytest.approx([error] * 2, abs=tolerance)
    assert curves["Q"][0, 0] == pytest.approx(Q, abs=2 * tolerance)


@pytest.mark.parametrize(("margin", "times"), [(0, (2, 10)), (1, (1, 12))])
def test_the_grid_against_characteristics(margin, times):
    """Batch AdaTron squeezes the fields against its margin without end, which a fixed grid gets wrong."""
    y, weights = np.polynomial.legendre.leggauss(12)
    y = 2.5 * (y + 1)
    weights = weights * np.exp(-(y**2) / 2) / (weights @ np.exp(-(y**2) / 2))
    z = ndtri((np.arange(600) + 0.5) / 600)

    def rates(u, R, C):
        F, Phi = np.maximum(margin - u, 0), (u - u.mean(axis=0)) / C
        W, V, U = ((F * other).mean(axis=0) @ weights for other in (y, u, Phi))
        return F + W * y + U * (u - R * y) + (V - R * W - C * U) * Phi, W, 2 * (V - R * W)

    state, dt, expected = (np.outer(z / z.std(), np.ones(y.size)), 0.0, 1.0), 0.025, []
    for step in range(1, round(times[-1] / dt) + 1):
        middle = [value + dt / 2 * rate for value, rate in zip(state, rates(*state), strict=True)]
        u, R, C = state = [value + dt * rate for value, rate in zip(state, rates(*middle), strict=True)]
        if step in [round(t / dt) for t in times]:
            expected.append([R, R**2 + C, (u < 0).mean(axis=0) @ weights])
    curves = compute(LARGE_ALPHA, restricted("batch", "adatron", alpha=1, margin=margin), times)
    values = np.c_[curves["R"][0], curves["Q"][0], curves["train_error"][0]]
    assert values == pytest.approx(np.array(expected), abs=3e-3)


def test_the_saddle_point_on_the_grid_is_the_closed_form_for_gaussian_fields():
    """Batch Adaline keeps P(u|y) normal. The large-alpha closure shows that the saddle point matters here."""
    p = restricted("batch", "adaline", alpha=1, temperature=0.05, weight_decay=0.2)
    full, large_alpha, gaussian = (compute(engine, p, [2])["Q"][0, 0] for engine in ENGINES)
    assert full == pytest.approx(gaussian, abs=1e-3)
    assert abs(large_alpha - gaussian) > 0.01


def test_a_hebbian_jump_is_not_a_drift():
    """Early on, an example has had a Poisson number of whole kicks. A drift of the same mean gives 0.488."""
    eta, alpha, t = 3.0, 0.01, 1e-4
    curves = compute(FULL, point("online", "hebb", alpha=alpha, eta=eta), [t])
    kicks = np.arange(4)
    chances = np.exp(-t / alpha) * (t / alpha) ** kicks / [1, 1, 2, 6]
    assert curves["train_error"][0, 0] == pytest.approx(chances @ ndtr(-eta * kicks), abs=3e-4)
