import itertools

import numpy as np
import pytest

from learndyn.engine.curves import Status
from learndyn.model.data import rows_of
from learndyn.model.force import compiled
from learndyn.simulation import problem
from learndyn.simulation.online import steady_state
from learndyn.simulation.two_layer import START_NORM, TwoLayer
from tests.points import compute, point
from tests.simulation.online import plain
from tests.simulation.own_functions import cosine, huber, losses, squared, wedge
from tests.simulation.test_longer import extend
from tests.structured import POWER_LAW, data

SPECTRUM = POWER_LAW | {"modes": 5}
CLUSTERS = {"labels": "clusters", "separation": 0.8, "class_fraction": 0.3, "label_noise": 0.1}


def network(rule="backprop", **parameters):
    return point("online", rule, **{"network": "two_layer", "inputs": "binary", "N": 5, "hidden": 3} | parameters)


def output(weights, X):
    """Column 0 holds J, and the others W."""
    return np.tanh(np.tanh(X @ weights[:, 1:].T) @ weights[:, 0])


def descend(p, steps):
    """Gradient descent on ½(S − output)², with the gradient taken numerically by a complex step.

    It runs in the original coordinates, in which the inputs have the variances s, and returns J beside √s W.
    """
    beta, V, widths = p.momentum_time / (p.momentum_time + p.eta), 0.0, np.sqrt(problem.variances(p))
    weights = START_NORM * problem.generator(p, problem.Stream.START).standard_normal((p.hidden, p.N + 1))
    weights /= np.sqrt([p.hidden, *[p.N] * p.N])
    nudges = 1e-30j * np.eye(weights.size).reshape(-1, *weights.shape)
    for k, (xi, S) in enumerate(zip(*plain.examples(p, steps), strict=True)):
        rate = compiled(p.schedule)((k + 0.5) * p.eta, np.nan) if p.schedule.function else 1.0
        at = weights + beta * V * (p.momentum_kind == "nesterov")
        gradient = np.array([(0.5 * (S - output(at + nudge, widths * xi)) ** 2).imag / 1e-30 for nudge in nudges])
        V = beta * V - (1 - beta) * p.eta * (rate * gradient.reshape(weights.shape) + p.weight_decay * at)
        weights = weights + V
    return weights * np.r_[1, widths]


def targets(p, X):
    y = X @ problem.teacher(p) + p.teacher_bias
    if p.labels.function:
        return compiled(p.labels)(y, 0.0)
    return {"sign": np.sign(y), "linear": y, "parity": np.sign(X).prod(axis=1)}[p.labels.name]


@pytest.mark.parametrize("alpha", [3.0, np.inf])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"labels": "parity"},
        {"label_noise": 0.2, "teacher_bias": 0.4, "weight_decay": 0.05},
        {"labels": wedge, "width": 0.8, "schedule": cosine, "period": 20, "weight_decay": 0.02},
        {"momentum_time": 1.0, "weight_decay": 0.05},
        {"momentum_time": 1.0, "momentum_kind": "nesterov", "weight_decay": 0.05} | SPECTRUM,
    ],
)
def test_is_gradient_descent_measured_on_the_whole_cube(alpha, parameters):
    p = network(eta=0.3, alpha=alpha, **parameters)
    curves, weights = compute(TwoLayer(), p, [18.1]), descend(p, 60)
    cube = np.array(list(itertools.product([-1.0, 1.0], repeat=p.N)))
    S, out, noise = targets(p, cube), output(weights, cube), p.label_noise
    assert curves["time_reached"][0, 0] == pytest.approx(18)
    assert curves["loss"][0, 0] == pytest.approx(np.mean((1 - noise) * (S - out) ** 2 + noise * (S + out) ** 2) / 2)
    error = np.mean(S * out < 0)
    assert curves["gen_error"][0, 0] == pytest.approx(error)
    if p.complete_set:
        assert curves["train_error"][0, 0] == pytest.approx(noise + (1 - 2 * noise) * error)
    else:
        X, labels = plain.training_set(p)
        assert curves["train_error"][0, 0] == pytest.approx(np.mean(labels * output(weights, X) < 0))
        if p.is_extended:
            assert curves["train_loss"][0, 0] == pytest.approx(np.mean((labels - output(weights, X)) ** 2) / 2)
    assert np.isnan([curves[name] for name in ("Q", "R", "bias")]).all()


@pytest.mark.parametrize(
    ("inputs", "N", "labels"), [("gaussian", 3, "parity"), ("gaussian", 5, "linear"), ("binary", 18, "sign")]
)
def test_probe_agrees_with_an_independent_sample(inputs, N, labels):
    p = network(eta=0.3, inputs=inputs, N=N, labels=labels, hidden=2)
    X = np.random.default_rng(0).standard_normal((20_000, N))
    X = np.sign(X) if inputs == "binary" else X
    losses = (targets(p, X) - output(descend(p, 60), X)) ** 2 / 2
    plain.assert_mean(losses, compute(TwoLayer(), p, [18])["loss"][0, 0])


@pytest.mark.parametrize(("rule", "labels"), [(huber, squared), ("backprop", wedge)])
def test_a_small_cube_is_measured_over_many_draws_of_the_teachers_noise(rule, labels):
    p = network(rule, labels=labels, blur=0.6, teacher_noise=0.3, label_noise=0.2, seed=1)
    random, weights = np.random.default_rng(0), descend(p, 0)
    X = random.choice([-1.0, 1.0], (20_000, p.N))
    x, y, (noise, g) = np.arctanh(output(weights, X)), X @ problem.teacher(p), random.standard_normal((2, len(X)))
    S = (compiled(p.labels)(y, noise) + 0.3 * g) * np.where(random.random(len(X)) < 0.2, -1, 1)
    curves = compute(TwoLayer(), p, [0])
    for name, each in {"loss": losses(p, x, S), "train_error": x * S < 0, "gen_error": x * y < 0}.items():
        plain.assert_mean(each, curves[name][0, 0])


@pytest.mark.parametrize("settings", [{"alpha": 3.0}, SPECTRUM, {"inputs": "gaussian"}])
def test_clusters_are_measured_about_both_centres(settings):
    p, random = network(eta=0.3, **CLUSTERS | settings), np.random.default_rng(0)
    curves, weights = compute(TwoLayer(), p, [18]), descend(p, 60)
    X, C = random.standard_normal((20_000, p.N)), np.where(random.random(20_000) < 0.3, 1, -1)
    out = output(weights, (np.sign(X) if p.inputs == "binary" else X) + 0.8 * np.outer(C, problem.teacher(p)))
    S = C * np.where(random.random(len(C)) < 0.1, -1, 1)
    plain.assert_mean(out * C < 0, curves["gen_error"][0, 0])
    plain.assert_mean((S - out) ** 2 / 2, curves["loss"][0, 0])
    if p.complete_set:
        plain.assert_mean(out * S < 0, curves["train_error"][0, 0])
    else:
        X, S = plain.training_set(p)
        assert curves["train_loss"][0, 0] == pytest.approx(np.mean((S - output(weights, X)) ** 2) / 2)


def test_data_are_tested_on_the_rows_left_out():
    X = np.random.default_rng(0).standard_normal((60, 5)) * [3, 2, 1, 1, 0.3]
    p = network(eta=0.3, alpha=4.0, inputs="gaussian", momentum_time=0.5, **data(X, np.sign(X[:, 1] + X[:, 2] ** 2)))
    curves, rows = compute(TwoLayer(), p, [18]), rows_of(p.data)
    out = output(descend(p, 60), rows.inputs)
    for part, error, loss in zip(problem.split(p), ("train_error", "gen_error"), ("train_loss", "loss"), strict=True):
        assert curves[error][0, 0] == pytest.approx(np.mean(out[part] * rows.labels[part] < 0))
        assert curves[loss][0, 0] == pytest.approx(np.mean((out[part] - rows.labels[part]) ** 2) / 2)


def test_a_longer_run_keeps_its_momentum():
    extend([network(eta=0.1, momentum_time=1.0, momentum_kind="nesterov", **CLUSTERS | SPECTRUM)], [[1], [1, 3]])


def test_learns_the_separable_task_and_not_parity():
    """Mace & Coolen's Fig. 3."""
    tasks = [network(N=15, hidden=10, eta=0.01, labels=labels) for labels in ("sign", "parity")]
    separable, parity = compute(TwoLayer(), tasks, [0, 200])["loss"]
    assert separable[0] == pytest.approx(0.5, abs=0.06)
    assert separable[1] < 0.05
    assert parity == pytest.approx([0.5, 0.5], abs=0.01)


def test_steady_state_needs_weight_decay(monkeypatch):
    monkeypatch.setattr(steady_state, "LEAST_SECONDS", 0.0)
    curves = compute(TwoLayer(), [network(eta=0.1, weight_decay=decay) for decay in (0.05, 0.0)], [500, np.inf])
    assert curves.status[:, 1].tolist() == [Status.OK, Status.DIVERGED]
    assert curves["loss"][0, 1] == pytest.approx(curves["loss"][0, 0], rel=0.3)
    assert np.isnan(curves["Q"]).all()
