"""Paired students at T > 0."""

import math

import numpy as np
import pytest

import learndyn
from learndyn.analysis.phase.adaline import AdalinePhase
from learndyn.analysis.phase.convex import paired, reasons
from learndyn.analysis.phase.dip import DipPhase
from learndyn.theory.solvers import solvers
from tests.analysis.phase.convex.cases import flow, least_squares, phase
from tests.points import compute


def drops(p, grid, seed=1):
    """E∞ − E(t) on the grid, extrapolated in the step."""
    whole, half = (np.array(paired.run(p, grid, parts, 4096, seed)[0]) for parts in (1, 2))
    gaps = paired.Gaps(*(4 * half - whole) / 3)
    return paired.summed(grid, gaps) * np.exp(gaps.log_scale)


@pytest.mark.parametrize(
    "parameters", [{"alpha": 3}, {"alpha": 0.6, "init_norm": 0.5}, {"alpha": 2, "labels": "linear", "label_noise": 0.1}]
)
def test_summed_gaps_are_adalines_distance_from_its_steady_state(parameters):
    parameters = parameters | {"temperature": 0.1, "weight_decay": 1.2}
    p = flow(least_squares, **parameters)
    grid = paired.pilot(p, 1.0, 1e-5)[0]
    times = [*grid[grid >= 0], math.inf]
    errors = compute(solvers("spectral")[0], flow("adaline", **parameters), times)["gen_error"][0]
    later = slice(len(errors) // 4, 3 * len(errors) // 4)
    assert drops(p, grid)[later] == pytest.approx((errors[-1] - errors[:-1])[later], rel=0.03)


@pytest.mark.slow
def test_summed_gaps_agree_with_a_simulation_of_a_kinked_rule():
    p = flow("adatron", 3, 0.1, temperature=0.1, weight_decay=0.4)
    grid = paired.pilot(p, 1.0, 1e-5)[0]
    chosen = np.searchsorted(grid[grid >= 0], [0.1, 0.4, 0.8, 1.5])
    samples = np.array([drops(p, grid, seed)[chosen] for seed in range(1, 5)])
    model = {"mode": "batch", "rule": "adatron", "margin": 1, "reduction": "sum", "alpha": 3, "label_noise": 0.1}
    model |= {"temperature": 0.1, "weight_decay": 0.4, "init_norm": 0}
    errors = learndyn.simulate(time=[*grid[grid >= 0][chosen], 8], N=400, seed=range(48), **model)["gen_error"].values
    simulated = errors[:, -1:] - errors[:, :-1]
    error = np.hypot(simulated.std(axis=0, ddof=1) / math.sqrt(48), samples.std(axis=0, ddof=1) / 2)
    assert (np.abs(simulated.mean(axis=0) - samples.mean(axis=0)) < 4 * error).all()
    assert abs(simulated.mean(axis=0)[0]) > 8 * error[0]


@pytest.mark.slow
@pytest.mark.parametrize(("alpha", "temperature"), [(5, 0.1), (2, 0.02), (0.8, 0.1), (5, 0.5)])
def test_the_bound_and_the_estimate_hold_adalines_boundary(alpha, temperature):
    found = phase(flow(least_squares, alpha, temperature=temperature))
    exact = phase(flow("adaline", alpha, temperature=temperature), engine=AdalinePhase())
    assert "lambda_ot" not in found
    assert found["lambda_ot_lower_bound"] <= exact["lambda_ot"]
    if temperature == 0.5:  # overtraining sets in later than any curve reaches
        assert "lambda_ot_estimate" not in found
        assert reasons.BOUND in found["reason"]
        return
    assert found["lambda_ot_lower_bound"] > 0.9 * exact["lambda_ot"]
    assert abs(found["lambda_ot_estimate"] - exact["lambda_ot"]) < 2 * found["lambda_ot_uncertainty"]
    assert found["lambda_ot_uncertainty"] < 0.05 * exact["lambda_ot"]
    assert found["early_stopping_gain"] == pytest.approx(exact["early_stopping_gain"], rel=0.05, abs=1e-6)


@pytest.mark.slow
def test_lambda_dip_is_adalines():
    request = {"find": "lambda_dip", "dip_depth": 1e-4}
    found = phase(flow(least_squares, 5, temperature=0.1), **request)
    exact = phase(flow("adaline", 5, temperature=0.1), engine=DipPhase(), **request)
    assert abs(found["lambda_dip"] - exact["lambda_dip"]) < 2 * found["lambda_dip_uncertainty"] < 0.03
