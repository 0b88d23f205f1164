import math

import numpy as np
import pytest
from scipy.special import erf

from learndyn.exceptions import RuleError
from learndyn.model import committee
from learndyn.model.activations import ACTIVATIONS, activation, as_activation
from learndyn.model.teachers import teacher
from learndyn.model.units import Activation
from tests.points import point

X = np.linspace(-4.03, 4.1, 41)
FORMULAS = {
    "erf": lambda x: erf(x / math.sqrt(2)),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "square": np.square,
    "linear": lambda x: x,
}


@activation
def softplus(x, sharpness=2.0):
    return math.log1p(math.exp(sharpness * x)) / sharpness


@teacher(fields=3)
def staircase(y, noise, blur=0.5):
    return y[0] + y[0] * y[1] + np.prod(y) + blur * noise


@teacher(fields=2)
def root(y):
    return math.sqrt(y[1])


def machine(**parameters):
    return point("online", "adaline", network="committee", **parameters)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_built_in_activations_and_their_slopes(name):
    g = FORMULAS[name]
    values, slopes = Activation.of(ACTIVATIONS[name]).with_slope(X)
    np.testing.assert_allclose(values, g(X), atol=1e-15)
    np.testing.assert_allclose(slopes, (g(X + 1e-6) - g(X - 1e-6)) / 2e-6, atol=1e-8)


def test_the_slope_of_a_users_activation_is_found():
    _, slopes = Activation.of(as_activation(softplus.freeze())).with_slope(X)
    np.testing.assert_allclose(slopes, 1 / (1 + np.exp(-2 * X)), atol=3e-10)


def test_a_teacher_of_several_fields_gets_them_in_order():
    y, noise = np.random.default_rng(0).normal(size=(5, 4, 3)), np.arange(4.0)
    three = machine(labels=staircase, blur=0.25, hidden=4)
    expected = y[..., 0] * (1 + y[..., 1] * (1 + y[..., 2])) + 0.25 * noise
    np.testing.assert_allclose(committee.unflipped(three, y, noise), expected)
    assert three.units == (4, 3)


def test_a_fault_of_such_a_teacher_names_its_fields():
    with pytest.raises(RuleError, match=r"at y = \[3, -4\]"):
        committee.unflipped(machine(labels=root), np.array([[1.0, 2.0], [3.0, -4.0], [5.0, 6.0]]))


def test_the_teacher_network_has_its_own_activation_and_head():
    y = np.array([[1.0, -2.0], [0.5, 0.5]])
    one = machine(labels="linear", teacher_hidden=2, teacher_activation="square", teacher_head=0.5, teacher_noise=2.0)
    np.testing.assert_allclose(committee.unflipped(one, y, nu=1.0), [4.5, 2.25])


def test_the_aligned_start():
    R, P, a = committee.aligned_start(
        machine(hidden=3, teacher_hidden=2, init_norm=0.5, init_error=math.acos(0.2) / math.pi, init_head=0.7)
    )
    np.testing.assert_allclose(R, [[0.1, 0], [0, 0.1], [0.05, 0]])
    np.testing.assert_allclose(np.diag(P + R @ R.T), 0.25)
    assert a.tolist() == [0.7] * 3


@pytest.mark.parametrize(
    ("R", "expected"),
    [([[0.5, 0.5], [0.5, 0.5]], 0), ([[0, -2], [3, 0]], 1), ([[1, 0], [0, 0]], 0.5), ([[0.8, 0.6], [0.8, 0.6]], 0.1)],
)
def test_specialization(R, expected):
    assert committee.specialization(np.array(R, float), np.zeros((2, 2))) == pytest.approx(expected)
