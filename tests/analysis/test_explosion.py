import json

import numpy as np
import pytest

import learndyn
from learndyn.analysis.explosion import EXPLODING
from tests.simulation.own_functions import pulse, squared

BATCH = {"mode": "batch", "reduction": "sum", "alpha": 3}
UNSTABLE = BATCH | {"rule": "adaline", "weight_decay": 0.1, "step": 0.3, "batch_fraction": 0.1}


def warned(result):
    assert (result["status"] == 0).all()
    texts = np.array([EXPLODING in text for text in json.loads(result["reason"].attrs["texts"])])
    return texts[result["reason"].values].tolist()


def test_a_simulation_that_explodes_has_a_caveat_from_then_on():
    result = learndyn.simulate(time=[0.3, 4.8], N=100, **UNSTABLE)
    assert result["Q"][-1] > 1e7 and warned(result) == [False, True]


def test_a_schedule_that_ends_an_explosion_does_not_hide_it():
    result = learndyn.simulate(time=[0.3, 9], N=100, schedule=pulse, on=0, length=4.8, height=1, **UNSTABLE)
    assert warned(result) == [False, True]


@pytest.mark.parametrize(
    "parameters",
    [
        {"schedule": pulse, "height": 1e6},
        {"labels": "linear", "teacher_noise": 1e4},
        {"labels": squared, "blur": 100},
    ],
)
def test_high_rates_and_large_labels_are_no_explosion(parameters):
    result = learndyn.simulate(time=[2], N=100, rule="hebb", **BATCH | parameters)
    assert result["Q"].max() > 1e7 and not any(warned(result))


@pytest.mark.parametrize(
    "parameters",
    [
        BATCH | {"rule": "adaline", "step": 0.5},
        {"mode": "online", "rule": "adatron", "eta": 6},
        pytest.param(UNSTABLE | {"tolerance": 0.05}, marks=pytest.mark.slow),
    ],
)
def test_a_theory_that_explodes_has_a_caveat_from_then_on(parameters):
    assert warned(learndyn.solve(time=[0.3, 4.8], **parameters)) == [False, True]


def strong(x, label):
    return 1e4 * label


@pytest.mark.parametrize(
    "parameters",
    [
        BATCH | {"rule": "hebb", "alpha": 0.01},
        {"mode": "online", "rule": "hebb", "alpha": 1e-3, "eta": 50},
        {"mode": "online", "rule": strong},
        BATCH | {"rule": "adaline", "alpha": 0.5, "init_norm": 1e6},
        BATCH | {"rule": "adaline", "alpha": 0.5, "temperature": 1e4},
        BATCH
        | {"rule": "adaline", "labels": "linear", "teacher_bias": 3, "bias_rate": 1, "eta": 1e-9, "init_bias": 1e4},
        {"mode": "batch", "rule": "adatron", "margin": 1e5, "weight_decay": 1},
    ],
)
def test_weights_that_rightly_grow_have_no_caveat(parameters):
    result = learndyn.solve(time=[1, 1e3, 1e6], **parameters)
    assert (result["Q"] + result["bias"] ** 2).max() > 1e7 and not any(warned(result))
