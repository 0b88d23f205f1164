"""Committee machines on-line: the weights against a plain loop, and the chain against the weights' distribution."""

import numpy as np
import pytest

from learndyn.model.committee import aligned_start
from learndyn.simulation.committee.chain import CommitteeChain
from learndyn.simulation.committee.weights import CommitteeWeights
from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.weights import Weights
from tests.marks import slow
from tests.points import compute, point
from tests.simulation.committee import plain
from tests.simulation.committee.plain import committee, leaky, simulate, two_squares
from tests.simulation.online.plain import seeds
from tests.simulation.own_functions import power_law, squared

CHAIN, WEIGHTS = CommitteeChain(), CommitteeWeights()
BUSY = {"hidden": 3, "weight_decay": 0.3, "temperature": 0.05, "head_rate": 0.7, "init_head": 0.8, "eta": 0.6}
NOISY = {"teacher_noise": 0.3, "label_noise": 0.1, "teacher_head": 1.3}


@pytest.mark.parametrize(
    "settings",
    [
        BUSY | NOISY,
        BUSY | NOISY | {"alpha": 1.5, "activation": "relu", "teacher_activation": "tanh"},
        BUSY | NOISY | {"alpha": 1.5, "inputs": "binary", "labels": "sign", "schedule": "inverse_time"},
        BUSY | {"inputs": "binary", "labels": "parity", "activation": "tanh", "start": "random"},
        {"alpha": 0.5, "labels": "random", "activation": "square", "eta": 0.05},
        {"alpha": 2.0, "labels": "parity", "activation": "linear", "eta": 0.2},
        slow({"labels": "sign", "rule": "perceptron", "teacher_hidden": 3, "head_rate": 1.0} | NOISY),
        slow(BUSY | {"activation": leaky, "schedule": power_law, "offset": 1.0, "norm_power": 1.0}),
        slow(BUSY | {"labels": two_squares, "blur": 0.5, "teacher_noise": 0.2}),
        slow(BUSY | {"labels": two_squares, "blur": 0.5, "alpha": 2.0}),
        slow(BUSY | {"labels": squared, "blur": 0.5}),
    ],
)
def test_the_weights_follow_a_plain_loop(settings):
    p = committee(N=70, seed=3, noise_seed=1, **settings)
    plain.assert_student(simulate(WEIGHTS, p, [0.3, 2]), p, *plain.online(p, 140))


@pytest.mark.parametrize(
    ("runs", "settings"),
    [
        (1500, BUSY | NOISY | {"N": 9, "activation": "relu", "temperature": 0.3}),
        slow(4000, {"N": 6}),
        slow(4000, {"N": 4, "eta": 2.0, "temperature": 0.1}),  # no direction is left over
        slow(4000, BUSY | NOISY | {"N": 7, "activation": "relu", "start": "random"}),  # too few for all the heat
        slow(3000, BUSY | {"N": 12, "activation": "tanh", "labels": "sign", "rule": "logistic", "hidden": 4}),
        slow(3000, {"N": 8, "init_overlap": 1.0, "labels": two_squares, "blur": 0.5, "head_rate": 1.0}),
    ],
)
def test_the_chain_has_the_distribution_of_a_plain_loop(runs, settings, monkeypatch):
    monkeypatch.setattr("learndyn.model.committee_measures.LINES", 2)  # only the overlaps are compared
    p = committee(**settings)
    ours = simulate(CHAIN, seeds(p, runs), [2])
    plain.assert_same_distribution(ours, plain.ensemble(p, 2 * p.N, 20_000, 1 / p.N))


@pytest.mark.parametrize("start", ["exact", "random"])
def test_both_start_alike_and_as_the_model_says(start):
    p = committee(hidden=5, N=7, start=start, init_head=-0.4)
    chain, weights = simulate(CHAIN, p, [0]), simulate(WEIGHTS, p, [0])
    for name in ("Q_matrix", "R_matrix", "head_weights", "loss"):
        np.testing.assert_allclose(chain[name], weights[name], atol=1e-14)
    np.testing.assert_allclose(chain["Q_matrix"][0, 0].diagonal(), 0.25)
    assert np.allclose(chain["R_matrix"][0, 0], aligned_start(p)[0]) == (start == "exact")


@pytest.mark.parametrize(
    ("ours", "theirs", "settings"),
    [
        (CHAIN, Chain(), {"start": "random"}),
        slow(WEIGHTS, Weights(), {"init_error": 0.3, "temperature": 0.1}),
        slow(WEIGHTS, Weights(), {"alpha": 2.0, "inputs": "binary", "schedule": "inverse_time", "eta": 0.1}),
    ],
)
def test_one_unit_takes_the_steps_of_a_perceptron(ours, theirs, settings):
    settings = {"N": 50, "weight_decay": 0.2, "teacher_noise": 0.3, "label_noise": 0.1, "labels": "linear"} | settings
    one = simulate(
        ours, point("online", "adaline", network="committee", hidden=1, activation="linear", **settings), [3]
    )
    perceptron = compute(theirs, point("online", "adaline", **settings), [3])
    np.testing.assert_allclose(one["R_matrix"].ravel(), perceptron["R"].ravel(), rtol=1e-9)
    for name in ("Q", "loss", "train_loss"):
        np.testing.assert_allclose(one[name], perceptron[name], rtol=1e-9)


def test_the_chain_learns_a_teacher_to_rounding_with_units_to_spare():
    """P is then singular, and tiny."""
    curves = simulate(CHAIN, committee(N=20, hidden=3, teacher_hidden=1, activation="linear", eta=0.2), [300])
    Q, R = curves["Q_matrix"][0, 0], curves["R_matrix"][0, 0]
    assert abs(R.sum() - 1) < 1e-14
    assert abs(Q.sum() - 1) < 1e-14
    assert np.linalg.eigvalsh(Q - R @ R.T)[1:] == pytest.approx(0.24, abs=0.02)  # what no example can move
