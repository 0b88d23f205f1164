"""`loss` and `train_loss` of the replica solvers."""

import math

import pytest

import learndyn
from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Request
from learndyn.theory.replica import ENGINES
from tests.points import compute, point
from tests.theory.dmft.functions import cosine, own_sign


def lopsided(x, label):
    return x * x + x - label * x


@learndyn.rule(loss=lopsided)
def own_hebb(x, label):
    return label


@pytest.mark.parametrize("engine", [*(pytest.param(e, marks=pytest.mark.slow) for e in ENGINES[:2]), ENGINES[2]])
def test_batch_hebbian_learning_has_its_exact_losses(engine):
    # An example of the set has the field of a fresh one, plus cS with c = t/α. The closures are exact here.
    alpha, time, c, m = 2.0, 1.0, 0.5, math.sqrt(2 / math.pi)
    R = m * time
    Q = R**2 + 1 + time**2 / alpha
    found = compute(engine, point("batch", own_hebb, alpha=alpha, reduction="mean"), [time])
    expected = Q - m * R, Q + 2 * c * m * R + c**2 - (m * R + c)
    assert (found["loss"][0, 0], found["train_loss"][0, 0]) == pytest.approx(expected, rel=3e-3)


@pytest.mark.parametrize("new", [{"labels": own_sign}, {"schedule": cosine}, {"teacher_noise": 0.1}])
def test_other_teachers_and_schedules_are_refused(new):
    assert isinstance(first_covering(ENGINES, point("online", "hebb", alpha=2.0, **new), Request((1.0,))), str)
