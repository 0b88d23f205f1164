"""The variables of a committee machine on fresh examples, against plain Monte Carlo and exact values."""

import math

import numpy as np
import pytest
from scipy.integrate import quad

from learndyn.model import pairs
from learndyn.model.activations import activation
from learndyn.model.committee import unflipped
from learndyn.model.committee_measures import measure
from learndyn.model.force import compiled_loss
from learndyn.model.rules import rule
from learndyn.model.teachers import teacher
from learndyn.model.units import Activation
from tests.points import point


@activation
def clipped(x):
    return max(-0.4, min(x, 1.1))


@activation
def own_erf(x):
    return math.erf(x / math.sqrt(2.0))


@activation
def own_relu(x):
    return max(x, 0.0)


@teacher(fields=2)
def blurred_xor(y, noise):
    return 1.0 if y[0] * y[1] + 0.3 * noise > 0.1 else -1.0


def absolute(x, label):
    return abs(label - x)


@rule(loss=absolute)
def median(x, label):
    return 1.0 if label > x else -1.0


def committee(force="adaline", **parameters):
    defaults = {"network": "committee", "hidden": 3, "teacher_hidden": 2, "labels": "linear"}
    return point("online", force, **defaults | parameters)


def student(seed, scale=0.6):
    rng = np.random.default_rng(seed)
    L = scale * rng.standard_normal((3, 3)) / 2
    return scale * (rng.standard_normal((3, 2)) + 0.5), L, rng.uniform(-0.3, 1.3, 3)


def measured(p, R, P, a):
    return {name: value[0] for name, value in measure(p, [R], [P], [a]).items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters",
    [
        {"teacher_head": 0.7, "teacher_noise": 0.3, "label_noise": 0.1},
        {"activation": "relu"},
        {"activation": "square"},
        {"activation": "linear"},
        {"activation": "tanh", "teacher_activation": "relu", "label_noise": 0.2},
        {"activation": clipped},
        {"labels": "sign", "teacher_noise": 0.4, "label_noise": 0.1},
        {"labels": "sign", "activation": "relu", "force": "backprop"},
        {"labels": blurred_xor, "activation": "square", "force": median},
    ],
)
def test_against_monte_carlo(parameters):
    p, (R, L, a), rng, n = committee(**parameters), student(1), np.random.default_rng(2), 400_000
    y = rng.standard_normal((n, 2))
    o = Activation.of(p.activation)(y @ R.T + rng.standard_normal((n, 3)) @ L.T) @ a
    S = unflipped(p, y, *rng.standard_normal((2, n))) * np.where(rng.random(n) < p.label_noise, -1, 1)
    answer = np.tanh(o) if p.rule.output == "tanh" else o
    samples = {"loss": compiled_loss(p)(o, S) if p.rule.loss else (S - answer) ** 2 / 2}
    if "labels" in parameters:
        samples |= {"gen_error": (1 - np.sign(o) * unflipped(p, y)) / 2, "train_error": (1 - np.sign(o) * S) / 2}
    found = measured(p, R, L @ L.T, a)
    assert found.keys() == samples.keys() | {"Q", "head", "specialization"}
    for name, sample in samples.items():
        assert found[name] == pytest.approx(sample.mean(), abs=4 * sample.std() / math.sqrt(n)), name


@pytest.mark.slow
@pytest.mark.parametrize(("own", "built_in"), [(own_erf, "erf"), (own_relu, "relu")])
@pytest.mark.parametrize("scale", [0.02, 0.6, 4.0])
def test_integrated_tables_equal_the_closed_forms(own, built_in, scale):
    R, L, _ = student(3, scale)
    R[2], L[2] = -0.8 * R[1], -0.8 * L[1] + 1e-3 * scale  # nearly opposite units
    C = pairs.covariance(R, L @ L.T)
    found, exact = (pairs.Pairs(committee(activation=g))(C) for g in (own, built_in))
    np.testing.assert_allclose(found[0], exact[0], 0, 1e-10 * abs(exact[0]).max())
    np.testing.assert_allclose(found[1:], exact[1:], 0, 1e-7 * abs(exact).max())


@pytest.mark.parametrize("g", ["erf", "relu", "tanh", clipped])
def test_a_small_loss_keeps_its_relative_accuracy(g):
    """Units on their teachers but for a small u have the loss Σ P_kk ⟨g′²⟩/2, less a part of order √P for kinks."""
    p = committee(activation=g, hidden=2)
    slope = Activation.of(p.activation).with_slope
    mean = quad(lambda x: slope(x)[1] ** 2 * math.exp(-x * x / 2), -9, 9, points=[-0.4, 0, 1.1])[0]
    found = measured(p, np.eye(2), 1e-7 * np.eye(2), np.ones(2))["loss"]
    assert found == pytest.approx(1e-7 * mean / math.sqrt(2 * math.pi), rel=1e-3)


@pytest.mark.parametrize("angle", [1e-7, 1e-3, 0.3, 1.5, 3.0])
def test_the_error_of_one_unit_is_its_angle_however_small(angle):
    p = committee(labels="sign", hidden=1, teacher_hidden=1)
    found = measured(p, [[2 * math.cos(angle)]], [[4 * math.sin(angle) ** 2]], [1.0])
    assert found["gen_error"] == pytest.approx(angle / math.pi, rel=5e-3)


def test_a_student_at_zero_guesses_and_one_that_blew_up_has_no_loss():
    R, P = np.zeros((2, 3, 2)), np.array([np.zeros((3, 3)), np.full((3, 3), np.inf)])
    found = measure(committee(labels="sign"), R, P, np.ones((2, 3)), overlaps=True)
    np.testing.assert_allclose([found["gen_error"], found["loss"]], [[0.5, np.nan]] * 2)
    assert found["Q"].tolist() == [0, np.inf]
    assert found["R_matrix"].shape == (2, 3, 2)


def clusters(force="logistic", **parameters):
    settings = {"labels": "clusters", "teacher_hidden": 1, "class_fraction": 0.3, "label_noise": 0.1}
    return committee(force, **settings | parameters)


@pytest.mark.parametrize(("unit", "force"), [("erf", "adaline"), ("relu", "backprop"), ("square", "adaline")])
def test_clusters_agree_with_monte_carlo(unit, force):
    p, (R, L, _), random = clusters(force, activation=unit, separation=1.4), student(1), np.random.default_rng(0)
    R, a, C = R[:, :1], np.array([1.0, -0.8, 0.4]), np.where(random.random(100_000) < 0.3, 1.0, -1.0)
    x = np.outer(1.4 * C + random.standard_normal(len(C)), R) + random.standard_normal((len(C), 3)) @ L.T
    o, S = Activation.of(p.activation)(x) @ a, C * np.where(random.random(len(C)) < 0.1, -1, 1)
    losses = (S - (o if force == "adaline" else np.tanh(o))) ** 2 / 2
    found = measure(p, [R], [L @ L.T], [a], overlaps=True)
    for name, each in {
        "gen_error": (1 - np.sign(o * C)) / 2,
        "train_error": (1 - np.sign(o * S)) / 2,
        "loss": losses,
    }.items():
        assert found[name][0] == pytest.approx(each.mean(), abs=4 * each.std() / math.sqrt(len(C)))
    np.testing.assert_allclose(found["R_matrix"][0], 1.4 * R)


@pytest.mark.parametrize("separation", [0.0, 1.0, 6.0])
def test_small_errors_on_clusters_are_resolved(separation):
    """Linear units add up to one vector J, whose error is Φ(−J·μ/|J|)."""
    (R, L, a), p = student(2), clusters(activation="linear", separation=separation)
    along, across = a @ R[:, 0], np.linalg.norm(a @ L)
    exact = math.erfc(separation * along / math.hypot(along, across) / math.sqrt(2)) / 2
    assert measure(p, [R[:, :1]], [L @ L.T], [a])["gen_error"][0] == pytest.approx(exact, rel=5e-3)
