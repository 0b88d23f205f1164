"""Users' teachers and losses, a noisy teacher and a random start, across the simulators."""

import math

import numpy as np
import pytest

from learndyn.engine.curves import Status
from learndyn.exceptions import InputError, RuleError
from learndyn.model.components import Component
from learndyn.model.costs import with_cost
from learndyn.model.rules import rule
from learndyn.model.teachers import SIGN, teacher
from learndyn.planning.engines import shared_schedule_table
from learndyn.simulation import problem
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.batch.fresh_batch import FreshBatch
from learndyn.simulation.online import steady_state
from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.weights import Weights
from learndyn.simulation.two_layer import TwoLayer
from tests.points import compute, point
from tests.simulation.batch.plain import Plain, assert_same
from tests.simulation.online.plain import assert_mean, seeds
from tests.simulation.own_functions import huber, squared, wedge

ON_SET = {"mode": "batch", "N": 30, "alpha": 2.0, "reduction": "sum"}
SIMULATORS = {
    "chain": (Chain(), {"mode": "online", "N": 30}),
    "weights": (Weights(), {"mode": "online", "N": 30, "inputs": "binary"}),
    "weights on a set": (Weights(), {"mode": "online", "N": 30, "alpha": 2.0}),
    "eigenmodes": (Eigenmodes(), ON_SET),
    "descent": (Descent(), ON_SET),
    "fresh_batch": (FreshBatch(), {"mode": "batch", "N": 30, "step": 0.1}),
    "two_layer": (TwoLayer(), {"mode": "online", "N": 5, "network": "two_layer", "inputs": "binary", "eta": 0.1}),
}


@teacher
def scaled(y, scale=1.0):
    return scale * y


@teacher
def my_sign(y):
    return 1.0 if y > 0 else -1.0


@pytest.mark.parametrize("name", SIMULATORS)
@pytest.mark.parametrize(("own", "built_in", "sigma"), [(my_sign, "sign", 0.0), (scaled, "linear", 0.5)])
def test_copies_of_the_built_in_teachers_give_their_numbers(name, own, built_in, sigma):
    engine, settings = SIMULATORS[name]
    settings = settings | {"rule": "adaline", "teacher_noise": sigma, "label_noise": 0.1, "teacher_bias": 0.3}
    wanted = {"times": [0.5, 2], "outputs": frozenset({"train_loss"})}
    assert_same(*(compute(engine, point(labels=one, **settings), **wanted) for one in (own, built_in)), tolerance=1e-7)


@pytest.mark.parametrize("name", SIMULATORS)
def test_nan_from_a_teacher_is_its_error(name):
    """The perceptron rule turns a label of NaN into a force of 0."""
    engine, settings = SIMULATORS[name]
    p = point(rule="adaline" if name == "eigenmodes" else "perceptron", labels=squared, largest=0.5, **settings)
    with pytest.raises(RuleError, match=r"squared.*NaN"):
        compute(engine, p, [2])


@pytest.mark.parametrize("name", [name for name in SIMULATORS if name != "two_layer"])
def test_a_seed_has_one_random_start_in_all_simulators(name):
    engine, settings = SIMULATORS[name]
    p = point(rule="adaline", start="random", init_norm=2.0, seed=4, **settings)
    curves, B = compute(engine, p, [0]), problem.teacher(p)
    assert curves["R"][0, 0] == pytest.approx(problem.start(p, B) @ B)
    assert abs(curves["R"][0, 0]) > 1e-3 and curves["Q"][0, 0] == pytest.approx(4)


def test_a_random_start_of_a_billion_weights():
    R = compute(Chain(), seeds(point("online", "hebb", N=10**9, start="random"), 300), [0])["R"]
    assert_mean(1e9 * R**2, 1)


def test_on_line_regression_has_the_exact_noise_floor():
    """In the mean, a step takes ε = |J − B|² to ε (1 − 2η/N + η²(N + 2)/N²) + η²σ²/N."""
    N, eta, sigma = 20, 0.5, 0.7
    curves = compute(
        Chain(), seeds(point("online", "adaline", N=N, eta=eta, labels="linear", teacher_noise=sigma), 500), [30]
    )
    assert_mean(2 * curves["loss"], sigma**2 * (1 + eta / (2 - eta * (N + 2) / N)))


@pytest.mark.parametrize("noise", [{"teacher_noise": 0.75}, {"labels": wedge, "blur": 0.75}])
def test_hebb_learns_a_probit_teacher_more_slowly(noise):
    """⟨z sgn(z + σg)⟩ = √(2/π)/√(1 + σ²)."""
    curves = compute(Chain(), seeds(point("online", "hebb", N=100, **noise), 100), [10])
    assert_mean(curves["R"], 10 * math.sqrt(2 / math.pi) / 1.25)


def test_noise_before_the_sign_gives_logistic_learning_a_steady_state(monkeypatch):
    monkeypatch.setattr(steady_state, "LEAST_SECONDS", 0.0)
    p = point("online", "logistic", N=30)
    curves = compute(Chain(), [p, p._replace(teacher_noise=1.0)], [math.inf])
    assert curves.status[:, 0].tolist() == [Status.DIVERGED, Status.OK]


@pytest.mark.parametrize(("name", "tolerance"), [("descent", 1e-5), ("weights on a set", 0.03)])
def test_train_loss_in_the_steady_state_is_the_least_one(name, tolerance, monkeypatch):
    """Huber's loss with a wide clip is the square loss. On-line steps add about η/2 of it, which averaging removes."""
    monkeypatch.setattr(steady_state, "LEAST_SECONDS", 0.0)
    engine, settings = SIMULATORS[name]
    p = point(rule=huber, clip=99, labels="linear", teacher_noise=0.5, eta=0.2, averaging_time=300, **settings)
    plain = Plain(p)
    least = np.linalg.lstsq(plain.X, plain.S)[1][0] / len(plain.S) / 2
    assert compute(engine, p, [math.inf])["train_loss"][0, 0] == pytest.approx(least, rel=tolerance)


def test_a_built_in_cost_is_measured_only_on_request():
    plain = Plain(point(rule="logistic", step=0.1, label_noise=0.2, **ON_SET))
    p, x = plain.point._replace(rule=with_cost(plain.point.rule)), plain.X @ plain.descend([2])[0, :-1]
    curves = compute(Descent(), p, [2], outputs=frozenset({"train_loss"}))
    assert curves["train_loss"][0, 0] == pytest.approx(np.log1p(np.exp(-plain.S * x)).mean())
    assert "train_loss" not in compute(Descent(), plain.point, [2]).values


def test_train_loss_needs_no_caveat_in_two_layers():
    engine, settings = SIMULATORS["two_layer"]
    curves = compute(engine, point(rule="backprop", alpha=2.0, **settings), [1], outputs=frozenset({"train_loss"}))
    assert curves["train_loss"][0, 0] > 0 and not curves.reason.any()


@rule
def median(x, label):
    return 1.0 if label > x else -1.0


def test_a_jump_of_the_force_is_found_at_labels_of_any_size():
    curves = compute(Descent(), point(rule=median, labels=scaled, scale=1e4, **ON_SET), [0.1])
    assert "jumps" in curves.reasons[curves.reason[0, 0]]


def test_no_schedule_table_is_made_for_a_teacher_that_the_theory_does_not_know():
    p = point("online", "hebb", constraint="decay")._replace(labels=Component("unknown", SIGN.traits))
    with pytest.raises(InputError, match="does not cover"):
        shared_schedule_table(p, 0.1, 1.0)
