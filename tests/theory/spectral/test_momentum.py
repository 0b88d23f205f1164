"""Solver `spectral` with momentum, on white inputs."""

import math

import numpy as np
import pytest

import learndyn
from learndyn.engine.curves import Request, Status
from learndyn.model.variables import OBSERVABLES
from learndyn.theory.solvers import choose_solver
from tests.points import compute
from tests.structured import POWER_LAW
from tests.theory.dmft.compare import DMFT
from tests.theory.spectral.plain import by_steps
from tests.theory.spectral.test_spectral import INF, SPECTRAL, adaline, solve

KINDS = ["heavy_ball", "nesterov"]
WARM = {"weight_decay": 0.3, "temperature": 0.2, "init_error": 0.7, "teacher_bias": 0.6, "init_bias": -0.4}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 2, "step": 0.4, "momentum": 0.8},
        {"alpha": 0.5, "step": 0.3, "momentum": 0.5, "bias_rate": 2, "averaging_time": 2.1, "weight_decay": 0},
        {"alpha": 1, "step": 2, "momentum_time": 60, "bias_rate": 0.1},
        {"alpha": 4, "step": 0.66, "momentum": 0.5},  # unstable
    ],
)
def test_steps_match_a_loop_over_steps(parameters, kind):
    p, steps = adaline(momentum_kind=kind, **WARM | parameters), 40
    curves = compute(SPECTRAL, p, p.step * np.arange(steps + 1), outputs=frozenset({"two_time"}))
    plain = by_steps(p, steps)
    kept = np.maximum.accumulate(plain["Q"]) < 1e8
    for name in ("Q", "R", "bias"):
        assert curves[name][0, kept] == pytest.approx(plain[name][kept], rel=1e-8, abs=1e-9), name
    lag, pairs = np.subtract.outer(*[np.arange(steps + 1)] * 2), np.ix_(kept, kept)
    for name, values in {"correlation": plain["C"], "response": np.where(lag > 0, plain["G"][lag - 1], 0)}.items():
        np.testing.assert_allclose(curves[name][0][pairs], values[pairs], rtol=1e-8, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("window", [0, 1.5])
def test_the_flow_is_the_limit_of_small_steps_of_either_kind(window):
    p = adaline(alpha=0.7, momentum_time=2, bias_rate=1, averaging_time=window, **WARM)
    points = [p, *(p._replace(step=1e-9, momentum_kind=kind) for kind in KINDS)]
    curves = compute(SPECTRAL, points, [0.2, 3, 12, INF])
    for name in OBSERVABLES:
        np.testing.assert_allclose(curves[name][1:], curves[name][[0, 0]], rtol=1e-7, atol=1e-8, err_msg=name)


def test_the_flow_keeps_its_steady_state_and_forgets_a_short_memory():
    p = adaline(alpha=1.5, bias_rate=1, **WARM)
    curves = compute(SPECTRAL, [p, p._replace(momentum_time=1e-9), p._replace(momentum_time=3)], [1, 400, INF])
    for name in OBSERVABLES:
        np.testing.assert_allclose(curves[name][1], curves[name][0], rtol=1e-7, err_msg=name)
        np.testing.assert_allclose(curves[name][2, 1:], curves[name][0, 1:], rtol=1e-9, err_msg=name)
    assert curves["rate_max"][2] == pytest.approx(1 / 6)  # a mode that oscillates is damped at the rate 1/(2τ)


@pytest.mark.parametrize("kind", KINDS)
def test_warm_steps_end_in_their_steady_state(kind):
    curves = solve([600, INF], alpha=2, step=0.4, momentum=0.8, momentum_kind=kind, averaging_time=1.2, **WARM)
    for name in OBSERVABLES:
        assert curves[name][0, 0] == pytest.approx(curves[name][0, 1], rel=1e-9), name


@pytest.mark.parametrize(("kind", "factor"), [("heavy_ball", 1), ("nesterov", 1 + 2 * 0.9)])
def test_a_search_finds_the_largest_stable_step(kind, factor):
    grid = {"mode": "batch", "rule": "adaline", "reduction": "sum", "alpha": 2, "weight_decay": 0.1}
    search = {"threshold": "status = diverged", "at": INF, "over": "step", "within": [0.01, 100]}
    found = learndyn.solve(**grid, momentum=0.9, momentum_kind=kind, search={"s": search})["search/s"].value.item()
    assert found == pytest.approx(2 * 1.9 / (0.1 * factor * (0.1 + (1 + math.sqrt(2)) ** 2)), rel=1e-4)
    points = [
        adaline(alpha=2, weight_decay=0.1, momentum=0.9, momentum_kind=kind, step=found * f) for f in (0.99, 1.01)
    ]
    assert compute(SPECTRAL, points, [3000 * found]).status[:, 0].tolist() == [Status.OK, Status.DIVERGED]


def test_what_is_beyond_the_quadrature_goes_to_dmft():
    p = adaline(alpha=2, momentum_time=1e3, **POWER_LAW)
    assert "swings" in SPECTRAL.refusal(p, Request((1e3,)))
    assert choose_solver(p, Request((1e3,))) is DMFT
    assert choose_solver(p, Request((INF,))) is SPECTRAL
