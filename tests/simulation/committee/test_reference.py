"""Reference values, from separate programs: a direct simulation of all weights at N = 1000, and the theory.

Each is a mean and its standard error, of train_loss (at finite α), loss, Q, specialization and head.
"""

import numpy as np
import pytest

from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Request
from learndyn.simulation.committee import ENGINES
from tests.points import compute
from tests.simulation.committee.plain import committee, two_squares
from tests.simulation.online.plain import seeds

pytestmark = pytest.mark.slow

NOISY = {"hidden": 3, "teacher_noise": 0.3}
NAMES = ("train_loss", "loss", "Q", "specialization", "head")


def assert_agrees(p, time, runs, expected):
    curves = compute(first_covering(ENGINES, p, Request((time,))), seeds(p, runs), [time])
    for name, pair in zip(NAMES, expected, strict=False):
        if pair:
            values = curves[name][:, 0]
            error = np.hypot(values.std(ddof=1) / np.sqrt(runs), pair[1])
            assert abs(values.mean() - pair[0]) < 4 * error, (name, values.mean(), error)


@pytest.mark.parametrize(
    ("settings", "time", "simulated", "theory"),
    [
        ({}, 30, [(0.01472, 15e-5), (0.5452, 18e-4), (0.528, 4e-3)], [(0.0147838, 0), (0.544634, 0), (0.521627, 0)]),
        (
            NOISY | {"eta": 0.8, "weight_decay": 0.02, "temperature": 0.005, "head_rate": 0.5},
            8,
            [(0.1025, 4e-4), (0.4551, 11e-4), (0.175, 3e-3), (0.8533, 5e-4)],
            [(0.102314, 0), (0.453969, 0), (0.173745, 0), (0.853287, 0)],
        ),
        (
            NOISY | {"activation": "relu", "eta": 0.3, "head_rate": 1.0},
            10,
            [(0.1390, 3e-4), (0.4273, 9e-4), (0.319, 4e-3), (0.9749, 4e-4)],
            [(0.13924, 3e-5), (0.42722, 3e-5), (0.30789, 2e-5), (0.97493, 2e-5)],
        ),
        (
            {"activation": "tanh"},
            10,
            [(0.0499, 3e-4), (0.6423, 17e-4), (0.332, 4e-3)],
            [(0.05012, 3e-5), (0.6390, 2e-4), (0.33138, 4e-5)],
        ),
        (  # a cosine of 0 is a kink of the specialization, which so has a bias of order 1/√N
            {"activation": "square", "labels": two_squares, "eta": 0.02},
            10,
            [(1.6595, 22e-4), (0.3630, 9e-4), (0.3326, 18e-4)],
            [(1.66422, 0), (0.360602, 0)],
        ),
        (
            {"labels": "sign", "rule": "logistic", "eta": 2.0},
            10,
            [None, (3.713, 3e-3), (0.0261, 4e-4)],
            [None, (3.7070, 5e-4), (0.0259, 3e-4)],
        ),
    ],
)
def test_fresh_examples_online(settings, time, simulated, theory):
    assert_agrees(committee(**settings), time, 100, [None, *simulated])
    assert_agrees(committee(N=20_000, **settings), time, 12, [None, *theory])


def test_the_flow_on_fresh_examples():
    """The default sample has noise of weight 1/N, which raises this loss by 0.005/N. This one has about 1e-4."""
    theory = [None, (0.0108628, 0), (0.321458, 0), (0.341344, 0), (1.11574, 0)]
    assert_agrees(committee("batch", N=10, batch_size=10_000, weight_decay=0.01, head_rate=1.0), 20, 6, theory)


@pytest.mark.parametrize(
    ("settings", "time", "simulated"),
    [
        ({"alpha": 4.0, "step": 0.5}, 20, [(0.00699, 7e-5), (0.01497, 5e-5), (0.4903, 12e-4), (0.260, 4e-3)]),
        (
            NOISY | {"activation": "relu", "alpha": 4.0, "weight_decay": 0.02, "head_rate": 0.5, "step": 0.25},
            8,
            [(0.0377, 2e-4), (0.1622, 7e-4), (0.3922, 12e-4), (0.305, 8e-3), (1.0524, 3e-4)],
        ),
        (
            {
                "activation": "square",
                "hidden": 1,
                "teacher_hidden": 1,
                "alpha": 3.0,
                "init_overlap": 0.5,
                "step": 0.025,
            },
            0.75,
            [(0.0889, 15e-4), (0.328, 4e-3), (0.764, 2e-3), (0.9166, 13e-4)],
        ),
        (
            {"batch_fraction": 0.25, "alpha": 2.0, "weight_decay": 0.05, "temperature": 0.01, "head_rate": 0.5}
            | {"step": 0.25},
            6,
            [(0.01884, 11e-5), (0.0470, 3e-4), (0.397, 1e-3), (0.136, 2e-3), (1.0092, 3e-4)],
        ),
        (
            {"alpha": 2.0, "teacher_noise": 0.3, "head_rate": 0.5},
            6,
            [(0.05050, 12e-5), (0.1281, 2e-4), (0.6168, 7e-4), (0.1589, 6e-4), (0.9316, 2e-4)],
        ),
    ],
)
def test_finite_sets(settings, time, simulated):
    assert_agrees(committee("batch" if "step" in settings else "online", **settings), time, 12, simulated)
