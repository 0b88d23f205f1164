import numpy as np
import pytest

from learndyn.engine.curves import Status
from learndyn.model.force import Force
from learndyn.model.rules import rule
from learndyn.theory.dmft import basis
from learndyn.theory.dmft.draws import Draws
from learndyn.theory.dmft.process import Process
from tests.points import compute
from tests.theory.dmft.compare import DMFT, batch, online


@rule
def huber(x, label):
    return max(-0.8, min(0.8, label - x))


SLOWING = {"alpha": 2.0, "init_norm": 0, "weight_decay": 0.05}


@pytest.mark.parametrize(
    ("one", "step", "steps"),
    [
        (batch(huber, **SLOWING), 0.03, 250),
        (batch("backprop", **SLOWING), 0.03, 250),
        (batch("adaline", alpha=0.5), 0.27, 1500),
        (online("adatron", alpha=0.5), 0.1, 100),
    ],
    ids=["kinks", "not convex", "at rest", "on-line"],
)
def test_it_stays_orthonormal_when_new_kicks_are_nearly_old_ones(one, step, steps):
    process = Process(one, Force(one), Draws(one, 1, 2048), steps)
    for k in range(steps):
        process.advance((k + 1) * step)
    U = process.basis.vectors(process.basis.weights(np.eye(process.basis.rank)))
    assert np.abs(U @ U.T / 2048 - np.eye(len(U))).max() < 1e-4


def test_a_basis_that_rounding_has_spoilt_gives_no_number(monkeypatch):
    monkeypatch.setattr(basis, "_LARGEST_ENTRY", 1.01)
    curves = compute(DMFT, batch("logistic", alpha=2.0), [1])
    assert curves.status.item() == Status.UNSUPPORTED
    assert np.isnan(curves["gen_error"]).all()
