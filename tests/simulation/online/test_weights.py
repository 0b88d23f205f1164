"""The weight kernel against the plain loop, step for step."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import ndtr

from learndyn.engine.base import Context
from learndyn.model.rates import ScheduleTable
from learndyn.model.rules import rule
from learndyn.simulation import problem
from learndyn.simulation.online.weights import Weights
from tests.points import compute, point
from tests.simulation.online import plain
from tests.simulation.online.plain import assert_mean, seeds
from tests.simulation.own_functions import INVERSE_TIME, cosine, huber, losses, pulse, squared, wedge

TIMES = np.array([0, 0.3, 1, 1.2, 3])
TABLE = ScheduleTable(
    times=np.array([0, 0.5, 0.7, 3]),
    rate=np.array([2, 1, 0.8, 0.3]),
    decay=np.array([0.5, -0.2, 0, 0.1]),
    error=np.array([0.4, 0.3, 0.28, 0.2]),
    norm_power=0.5,
)


@rule
def inquisitive(x, label, norm, time, error, gain=1.0):
    return gain * error * (label - x / norm) / (1 + time)


CASES = {
    "perceptron": ("perceptron", {"margin": 0.2}),
    "heat and biases": (
        "perceptron",
        {"temperature": 0.2, "weight_decay": 0.3, "teacher_bias": 0.5, "bias_rate": 0.7, "init_bias": -0.2},
    ),
    "strong decay": ("adaline", {"weight_decay": 9.0, "labels": "linear", "teacher_bias": 0.3, "label_noise": 0.2}),
    "decay that wipes the weights": ("adaline", {"weight_decay": 70.0, "averaging_time": 0.5}),
    "random labels": ("adaline", {"labels": "random", "init_norm": 0.0}),
    "parity": ("adaline", {"labels": "parity", "eta": 0.5}),
    "odd parity": ("adaline", {"labels": "parity", "N": 7}),
    "whole words": ("perceptron", {"labels": "parity", "N": 128}),
    "inverse_time": ("perceptron", {"schedule": "inverse_time", "schedule_offset": 2.0, "eta": 0.7}),
    "normalize": ("adaline", {"constraint": "normalize", "init_norm": 1.5, "temperature": 0.1}),
    "averaging": (
        "perceptron",
        {"averaging_time": 0.9, "weight_decay": 3.0, "temperature": 0.1, "bias_rate": 1.0, "input_noise": 0.4},
    ),
    "averaging at rest": ("perceptron", {"averaging_time": 5.0}),
    "noise before the sign": ("backprop", {"teacher_noise": 0.7, "label_noise": 0.1, "start": "random"}),
    "regression": ("adaline", {"labels": "linear", "teacher_noise": 0.5, "averaging_time": 0.5, "bias_rate": 1.0}),
    "own teacher and loss": (huber, {"labels": squared, "blur": 0.3, "teacher_noise": 0.2, "teacher_bias": 0.4}),
    "own signs": ("perceptron", {"labels": wedge, "width": 0.8, "label_noise": 0.1, "schedule": cosine}),
    "pulse": ("adaline", {"schedule": pulse, "length": 0.05, "height": 3, "before": -0.1, "weight_decay": 0.2}),
    "schedule of the norm": ("perceptron", {**INVERSE_TIME, "norm_power": -1, "temperature": 0.1}),
}


def assert_follows_plain_loop(p, table=None):
    context = Context(schedule_table=lambda *_: table)
    curves = compute(Weights(), p, TIMES, context, outputs=frozenset({"two_time", "fields"}), field_bins=4)
    steps, window = np.floor(TIMES * p.N + 0.5).astype(int), int(p.averaging_time * p.N + 0.5)
    path = plain.iterates(p, steps[-1], table)
    students = np.array([path[max(0, k - window) : k + 1].mean(axis=0) for k in steps])
    J, theta, B = students[:, :-1], students[:, -1], problem.teacher(p)
    expected = {"Q": (J**2).sum(axis=1), "R": J @ B * p.teacher_length, "bias": theta, "time_reached": steps / p.N}
    expected["correlation"] = path[steps, :-1] @ path[steps, :-1].T
    for name, value in expected.items():
        np.testing.assert_allclose(curves[name][0], value, rtol=1e-9, atol=1e-12, err_msg=name)
    if p.complete_set:
        assert np.isnan(curves["field_density"]).all()
        assert "finite alpha" in curves.reasons[curves.reason[0, 0]]
        return
    X, S = plain.training_set(p)
    x, norm = X @ J[-1] + theta[-1], np.linalg.norm(J[-1])
    assert curves["train_error"][0, -1] == pytest.approx(np.mean(S * x < 0))
    if p.is_extended and p.rule.has_loss:
        expected = losses(p, J @ X.T + theta[:, None], S).mean(axis=1)
        np.testing.assert_allclose(curves["train_loss"][0], expected, rtol=1e-9)
    else:
        assert "train_loss" not in curves.values
    if p.input_noise:
        assert curves["test_error"][0, -1] == pytest.approx(ndtr(-S * x / (p.input_noise * norm)).mean())
    counts = np.histogram2d(x / norm, X @ B + p.teacher_bias, 4, [(-5, 5)] * 2)[0]
    np.testing.assert_allclose(curves["field_density"][0, -1], counts / len(X) / 2.5**2)


@pytest.mark.parametrize("inputs", ["binary", "gaussian"])
@pytest.mark.parametrize("alpha", [1.5, np.inf])
@pytest.mark.parametrize("case", CASES)
def test_equals_plain_loop(case, alpha, inputs):
    name, parameters = CASES[case]
    assert_follows_plain_loop(point("online", name, **{"N": 70, "alpha": alpha, "inputs": inputs, **parameters}))


@pytest.mark.parametrize("inputs", ["binary", "gaussian"])
def test_schedule_table_and_rule_that_asks_equal_plain_loop(inputs):
    p = point("online", inquisitive, gain=2, N=70, inputs=inputs, schedule="optimal", constraint="decay", eta=0.8)
    assert_follows_plain_loop(p, TABLE)


@pytest.mark.parametrize("inputs", ["binary", "gaussian"])
def test_decay_constraint_on_a_set_holds_the_length(inputs):
    p = point("online", "perceptron", N=70, alpha=2.0, inputs=inputs, constraint="decay", init_norm=1.5)
    assert_follows_plain_loop(p._replace(temperature=0.1, bias_rate=1.0))
    assert_follows_plain_loop(p)
    np.testing.assert_allclose(compute(Weights(), p._replace(label_noise=0.3), [1, 1000])["Q"], 1.5**2, rtol=1e-9)


def test_averaging_stays_accurate_when_the_weights_decay():
    p = point("online", "perceptron", N=20, eta=0.0, weight_decay=1.0, averaging_time=1.0)
    expected = np.mean(0.95 ** np.arange(1980, 2001)) ** 2
    assert compute(Weights(), p, [1, 100])["Q"][0, 1] == pytest.approx(expected, rel=1e-10, abs=0)


def test_kicks_act_on_the_training_set_like_gaussian_heat():
    """Against Gaussian noise on every weight, where the heat is all that keeps the training error above 0."""
    p = point("online", "perceptron", N=100, alpha=0.5, inputs="binary", temperature=0.3, weight_decay=0.5, eta=2.0)
    runs, random = 600, np.random.default_rng(0)
    X, S = plain.training_set(p)
    J = np.tile(problem.start(p, problem.teacher(p)), (runs, 1))
    for mu in random.integers(len(X), size=(4 * p.N, runs)):
        f = S[mu] * (S[mu] * (J * X[mu]).sum(axis=1) <= 0)
        J += (p.eta * f[:, None] * X[mu] - p.weight_decay * J) / p.N
        J += np.sqrt(2 * p.temperature) / p.N * random.standard_normal(J.shape)
    curves = compute(Weights(), [p._replace(noise_seed=seed) for seed in range(runs)], [4])
    for name, theirs in {"Q": (J**2).sum(axis=1), "train_error": (S * (J @ X.T) < 0).mean(axis=1)}.items():
        ours = curves[name][:, 0]
        assert_mean(ours - theirs, 0)
        assert_mean((ours - ours.mean()) ** 2 - (theirs - theirs.mean()) ** 2, 0)


@pytest.mark.parametrize("inputs", ["binary", "gaussian"])
def test_hebb_on_a_set_has_the_exact_means(inputs):
    """J(t) is η/N times the sum of the drawn examples, which repeat: Q = η²t + η²t²(1/α + 2/π) from J = 0."""
    p = point("online", "hebb", N=400, alpha=0.5, inputs=inputs, init_norm=0.0, eta=0.5)
    t = 2
    values = np.array([[c["Q"][0, 0], c["R"][0, 0]] for c in (compute(Weights(), q, [t]) for q in seeds(p, 40))])
    assert_mean(values, [0.25 * t + 0.25 * t**2 * (2 + 2 / np.pi), 0.5 * t * np.sqrt(2 / np.pi)], 2 / p.N)


@pytest.mark.slow
def test_processors_without_avx512_give_the_same_numbers():
    code = (
        "from tests.points import *; from learndyn.simulation.online.weights import Weights;"
        "print(compute(Weights(), point('online', 'adaline', N=200, inputs='binary'), [2])['Q'][0, 0])"
    )
    generic = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"NUMBA_CPU_NAME": "generic"})
    here = compute(Weights(), point("online", "adaline", N=200, inputs="binary"), [2])["Q"][0, 0]
    assert float(generic) == pytest.approx(here, rel=1e-12)
