"""The fast algorithm against plain ones, and its order of convergence."""

import numpy as np
import pytest

from learndyn.engine.curves import Request
from learndyn.model.force import Force
from learndyn.theory.dmft.draws import LARGE_SAMPLE, Draws
from learndyn.theory.dmft.estimate import Smaller, replica
from learndyn.theory.dmft.grid import Grid, interpolation
from learndyn.theory.dmft.process import Process
from learndyn.theory.spectral import ENGINES
from tests.points import compute
from tests.theory.dmft.compare import LIMIT, assert_small, batch, online, scores, solve
from tests.theory.dmft.plain import explicit_pass, per_sample_logistic

SETTING = {"alpha": 1.5, "eta": 0.8, "weight_decay": 0.2, "teacher_bias": 0.3, "bias_rate": 0.5, "init_error": 0.4}


@pytest.mark.parametrize(
    "one",
    [
        batch("logistic", step=0.2, temperature=0.01, **SETTING),
        batch("adatron", step=0.2, batch_fraction=0.3, margin=1.0, label_noise=0.1, **SETTING),
        batch("adaline", step=0.2, batch_fraction=0.2, **SETTING),
        online("backprop", temperature=0.1, **SETTING),
    ],
    ids=["batch", "mini-batch", "small mini-batch", "on-line"],
)
@pytest.mark.parametrize("size", [256, LARGE_SAMPLE])
def test_the_implicit_basis_gives_what_explicit_vectors_give(one, size):
    h, n, draws = 0.2, 20, Draws(one, 0, size)
    process = Process(one, Force(one), draws, n)
    for k in range(n):
        process.advance((k + 1) * h)
    R, Q, bias, x = explicit_pass(one, draws, h, n)
    assert (process.R, process.norm**2, process.bias) == pytest.approx((R, Q, bias), abs=1e-5)
    assert process.bias + process.basis.vectors(process.weights) == pytest.approx(x, abs=1e-4)


def test_an_earlier_run_gives_the_bias_in_proportion_to_its_size():
    one, grid = batch("logistic", alpha=2.0, step=0.5), Grid(np.arange(4) / 2, np.array([3]), np.array([3]))
    arguments = one, Force(one), Request((1.5,)), grid, 512, 0
    alone = replica(*arguments)
    for ratio in (4, 8):  # a bias of 0.01 at this size, and so of 0.04 at a quarter of it
        smaller = Smaller({name: rows[0] + 0.01 * (ratio - 1) for name, rows in alone.items()}, ratio)
        assert replica(*arguments, smaller)["R"][:, 0] == pytest.approx(alone["R"][0] + [0, 0, 0, 0.03])


def test_correlation_and_response_against_per_sample_responses():
    h, marks = 0.25, np.array([0, 2, 6, 12])
    runs = [per_sample_logistic(2.0, 0.1, h, 13, 8000, seed) for seed in range(12)]
    stacks = {
        "R": np.array([R[marks] for R, _, _ in runs]),
        "correlation": np.array([C[np.ix_(marks, marks)] for _, C, _ in runs]),
        "response": np.array([G[np.ix_(marks, marks + 1)] for _, _, G in runs]),
    }
    ours = solve(batch("logistic", alpha=2.0, weight_decay=0.1, step=h), h * marks, "two_time")
    means = {name: stack.mean(axis=0) for name, stack in stacks.items()}
    assert_small(scores(ours, means, {name: stack.std(axis=0, ddof=1) / 12**0.5 for name, stack in stacks.items()}))
    assert ours["response_uncertainty"].max() < 0.005


@pytest.mark.slow
@pytest.mark.parametrize("constraint", ["none", "normalize"])
def test_the_response_of_a_force_with_a_jump(constraint):
    """With random labels, R(t) = R(0) G(t, 0) is found by another route."""
    one = online("perceptron", alpha=1.0, labels="random", init_error=0.25, constraint=constraint, tolerance=1e-3)
    ours = solve(one, [0, 0.4, 1], "two_time")
    R0 = ours["R"][0, 0]
    G, error = R0 * ours["response"][0, :, 0], R0 * ours["response_uncertainty"][0, :, 0]
    assert_small(scores(ours, {"R": G}, {"R": error}))
    assert R0 - G[-1] > LIMIT * error[-1]  # so a response that left out the force would fail


def test_a_smooth_flow_needs_few_directions_however_fine_the_steps():
    one = batch("logistic", alpha=2.0, weight_decay=0.1)
    process = Process(one, Force(one), Draws(one, 0, 1024), 1000)
    for time in np.linspace(0, 10, 1001)[1:]:
        process.advance(time)
    assert process.directions < 40


def test_orders_of_convergence_in_the_step():
    """With linear labels, Adaline has no sampling error, so the error of the step shows alone."""
    one, request = batch("adaline", alpha=2.0, weight_decay=0.1, labels="linear"), Request((0.5,))
    exact = compute(ENGINES[0], one, request.times)["Q"][0, 0]
    errors = []
    for steps in (4, 8):
        grid = Grid(np.linspace(0, 0.5, steps + 1), np.array([steps]), np.array([steps]))
        record = replica(one, Force(one), request, grid, 2**13, 0)
        errors.append(np.abs(record["R"] ** 2 + record["P"] ** 2 - exact)[:3, 0])
    third, second, first = np.log2(errors[0] / errors[1])
    assert (first, second) == pytest.approx((1, 2), abs=0.1)
    assert third > 2.9


@pytest.mark.parametrize("order", [3, 4])
def test_interpolation_is_exact_for_polynomials_of_its_order(order):
    known, times = np.array([0, 0.1, 0.3, 1, 1.2, 2, 3.0]), np.linspace(0, 3, 31)
    at, weights = interpolation(Grid(known, np.arange(7), np.arange(7)), times, order)
    assert ((known[at] - 1) ** order * weights).sum(axis=1) == pytest.approx((times - 1) ** order, abs=1e-10)
