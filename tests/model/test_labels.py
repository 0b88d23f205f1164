"""What is measured on fresh examples, for users' teachers and losses and with teacher_noise."""

import math

import numpy as np
import pytest
from scipy.special import ndtr

import learndyn
from learndyn.exceptions import RuleError
from learndyn.model import labels
from learndyn.model.costs import with_cost
from learndyn.model.force import compiled_loss
from learndyn.model.measures import measure
from tests.model import functions as f
from tests.points import point

# Rows R, P and bias: among them a student at the origin, on the teacher's axis, opposed to it, and long.
STUDENTS = np.array([[0.6, 0.5, 0.2], [0, 0, 0], [1, 0, 0], [-0.3, 1.2, -0.4], [1, 1e-3, 0], [30, 20, 1]]).T


def sampled(p, student, size=400_000):
    """Each variable's samples, from the definitions."""
    random = np.random.default_rng(0)
    (z, w, noise, g, extra), (R, P, bias) = random.standard_normal((5, size)), student
    x = R * z + P * w + bias
    S = labels.unflipped(p, z, noise, g) * np.where(random.random(size) < p.label_noise, -1, 1)
    clean = labels.unflipped(p, z) if labels.gives_signs(p.labels) else z + p.teacher_bias
    losses = compiled_loss(p)(x, S) if p.rule.loss else (S - (x if p.rule.output == "linear" else np.tanh(x))) ** 2 / 2
    return {
        "loss": losses,
        "gen_error": (1 - np.sign(x * clean)) / 2,
        "train_error": (1 - np.sign(x * S)) / 2,
        "test_error": (1 - np.sign((x + p.input_noise * math.hypot(R, P) * extra) * S)) / 2,
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "teacher", "sigma"),
    [
        (f.hinge, "sign", 0.7),
        (f.hinge, f.wedge, 0),
        (f.hinge, f.probit, 0),
        (f.huber, "linear", 0.5),
        (f.huber, f.outliers, 0.3),
        (f.quartic, "linear", 0.5),
        (f.quartic, f.square, 0.4),
        (f.hinge, f.relu, 0.4),
        ("adaline", f.relu, 0),
        ("adaline", f.wedge, 0.5),
        ("adaline", "sign", 0.5),
        ("backprop", "sign", 0.5),
    ],
)
def test_measures_are_the_means_of_their_definitions(rule, teacher, sigma):
    p = point("online", rule, labels=teacher, teacher_noise=sigma, teacher_bias=0.3, label_noise=0.1, input_noise=0.4)
    found = measure(p, *STUDENTS)
    for i, student in enumerate(STUDENTS.T):
        for name, samples in sampled(p, student).items():
            assert abs(found[name][i] - samples.mean()) <= 4.5 * samples.std() / math.sqrt(samples.size) + 1e-9, name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "own", "builtin"),
    [
        (f.hinge, {"labels": f.own_sign}, {"labels": "sign"}),
        (f.hinge, {"labels": f.probit}, {"labels": "sign", "teacher_noise": 0.5}),
        (f.huber, {"labels": f.own_linear}, {"labels": "linear"}),
        (f.huber, {"labels": f.blurred}, {"labels": "linear", "teacher_noise": 0.5}),
        (f.quartic, {"labels": f.own_linear, "teacher_noise": 0.5}, {"labels": "linear", "teacher_noise": 0.5}),
        ("adaline", {"labels": f.probit}, {"labels": "sign", "teacher_noise": 0.5}),
        ("backprop", {"labels": f.own_sign}, {"labels": "sign"}),
    ],
)
def test_a_copy_of_a_builtin_teacher_gives_its_numbers(rule, own, builtin):
    shared = {"teacher_bias": 0.3, "label_noise": 0.1, "input_noise": 0.4}
    found, expected = (measure(point("online", rule, **shared, **one), *STUDENTS) for one in (own, builtin))
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-5 if name == "loss" else 1e-7, err_msg=name)


def test_small_errors_keep_their_digits():
    angles = np.geomspace(1e-9, 1e-2, 8)
    found = measure(point("online", "hebb", labels=f.own_sign), np.cos(angles), np.sin(angles))["gen_error"]
    np.testing.assert_allclose(found, angles / math.pi, rtol=1e-5)
    adatron = point("online", "adatron")
    losses = measure(adatron._replace(rule=with_cost(adatron.rule)), np.cos(angles[2:6]), np.sin(angles[2:6]))["loss"]
    np.testing.assert_allclose(losses, angles[2:6] ** 3 / (3 * math.pi), rtol=1e-5)


def test_closed_forms():
    """A perfect student errs inside the wedge. For phase retrieval, ⟨(z² − x²)²⟩ = 3 − 2Q − 4R² + 3Q²."""
    assert measure(point("online", "hebb", labels=f.wedge), 1, 0)["gen_error"] == pytest.approx(2 * ndtr(1) - 1, 1e-9)
    R, P = STUDENTS[:2]
    Q = R * R + P * P
    found = measure(point("online", f.quartic, labels=f.square), R, P)["loss"]
    np.testing.assert_allclose(found, (3 - 2 * Q - 4 * R * R + 3 * Q * Q) / 4, rtol=1e-6, atol=1e-12)
    assert labels.moments(point("online", "hebb", labels=f.relu)) == pytest.approx(
        (0.5 / math.sqrt(math.pi / 2), 0.5, 0.5)
    )
    assert labels.moments(point("online", "hebb", labels=f.square))[1] == 0


def test_features_and_traits():
    wedge = point("online", "hebb", labels=f.wedge, a=1.5, teacher_bias=0.2)
    np.testing.assert_allclose(labels.features(wedge), [-1.7, -0.2, 1.3], atol=1e-13)
    np.testing.assert_allclose(labels.features(point("online", "hebb", labels=f.relu)), [0], atol=1e-6)
    square = point("online", "hebb", labels=f.square)
    assert labels.features(square).size == 0
    assert labels.is_even(square.labels) and not labels.is_even(wedge.labels)
    assert labels.are_real(square) and not labels.are_real(wedge) and labels.are_real(wedge._replace(teacher_noise=0.1))


def test_a_loss_may_fail_only_where_no_example_is():
    assert 0 < measure(point("online", f.textbook_probit), 6, 0.5)["loss"] < 0.2

    @learndyn.rule(loss=lambda x, label: math.sqrt(label * x))
    def careless(x, label):
        return label

    with pytest.raises(RuleError, match=r"loss 'lambda' .* returned NaN"):
        measure(point("online", careless), 1, 1)


def test_a_student_that_has_blown_up_has_no_measures():
    found = measure(point("online", f.hinge, labels=f.wedge), [math.nan, math.inf, 1], 1)
    assert np.isnan([found["loss"], found["gen_error"]]).tolist() == [[True, True, False]] * 2
