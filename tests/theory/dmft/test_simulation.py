"""dmft against finite networks, with which it shares only the model's definition."""

import math

import pytest

from learndyn.model.rules import rule
from tests.marks import slow
from tests.theory.dmft.compare import INF, assert_small, batch, online, scores, simulated, solve


@rule
def annealed(x, label, norm, time, width=0.5):
    return label / (1 + 0.3 * time) if label * x < width * norm else -0.1 * math.tanh(x)


BIASED = {"teacher_bias": 0.6, "bias_rate": 0.7, "init_bias": -0.3}

CURVES = [
    pytest.param(
        online("perceptron", alpha=1.5, temperature=0.1, weight_decay=0.2, margin=0.3, input_noise=0.5, **BIASED),
        id="on-line with heat, bias and input noise",
    ),
    pytest.param(
        online("adaline", alpha=2.0, eta=0.5, labels="linear", label_noise=0.1, teacher_bias=0.4, averaging_time=1.0),
        id="on-line with linear labels, averaged",
    ),
    pytest.param(
        batch("logistic", alpha=2.0, step=0.25, batch_fraction=0.2, temperature=0.05, averaging_time=1.0, **BIASED),
        id="mini-batch, averaged",
    ),
    pytest.param(online(annealed, alpha=1.0, init_error=0.3), id="a rule that asks for norm and time"),
    slow(online("adatron", alpha=3.0, eta=0.3, margin=0.5, schedule="inverse_time"), id="on-line schedule"),
    slow(online("perceptron", alpha=2.0, constraint="decay", init_norm=1.5), id="on-line decay constraint"),
    slow(online("logistic", alpha=0.5, constraint="normalize", temperature=0.1), id="on-line normalized"),
    slow(online("backprop", alpha=0.2, labels="parity", init_norm=0.0), id="on-line parity from zero"),
    slow(batch("backprop", alpha=2.0, labels="linear", temperature=0.1, input_noise=0.3), id="hot flow, linear labels"),
    slow(batch("logistic", alpha=1.0, temperature=0.3, weight_decay=1.0, averaging_time=0.7), id="hot flow, averaged"),
    slow(batch("adatron", alpha=3.0, reduction="mean", margin=1.0, label_noise=0.1, **BIASED), id="flow with a kink"),
    slow(batch("logistic", alpha=2.0, eta=0.3, schedule="inverse_time", schedule_offset=2.0), id="batch schedule"),
    slow(batch("logistic", alpha=2.0, constraint="decay", temperature=0.1), id="flow on the sphere"),
    slow(batch("logistic", alpha=2.0, constraint="decay", step=0.5, temperature=0.1), id="steps held by decay"),
    slow(batch("logistic", alpha=2.0, constraint="normalize", step=0.5, temperature=0.1), id="steps normalized"),
    slow(batch(annealed, alpha=2.0, step=0.2, labels="random", init_error=0.2), id="steps, a user's rule"),
]


@pytest.mark.parametrize("one", CURVES)
def test_learning_curves(one):
    times = [0.5, 2, 4]
    assert_small(scores(solve(one._replace(tolerance=2e-3), times), *simulated(one, times, N=500, seeds=24)))


STEADY = [
    pytest.param(batch("logistic", alpha=2.0, weight_decay=0.3, label_noise=0.1, **BIASED), 40, id="static"),
    slow(batch("logistic", alpha=1.5, weight_decay=0.5, temperature=0.3, input_noise=0.4), 16, id="static, hot"),
    slow(batch("backprop", alpha=2.0, weight_decay=0.5), 30, id="static, not convex"),
    slow(batch("logistic", alpha=2.0, weight_decay=0.5, step=0.5, batch_fraction=0.3), 30, id="mini-batch"),
    slow(online("perceptron", alpha=2.0, weight_decay=0.5, temperature=0.05), 30, id="on-line"),
    slow(batch("logistic", alpha=2.0, constraint="normalize"), 30, id="on the sphere"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("one", "late"), STEADY)
def test_steady_states(one, late):
    assert_small(scores(solve(one._replace(tolerance=2e-3), [INF]), *simulated(one, [late], N=400, seeds=24)))
