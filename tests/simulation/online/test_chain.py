"""The chain against the plain loop in distribution, and both engines against Mace & Coolen's closed forms."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from learndyn.engine.base import Context
from learndyn.simulation import problem
from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.weights import Weights
from learndyn.theory.ode import schedule_table
from tests.points import compute, point
from tests.simulation.online.plain import assert_mean, ensemble, seeds

THEORY = Context(schedule_table=schedule_table)
FORCES = {"perceptron": lambda x, S: S * (S * x <= 0), "adaline": lambda x, S: S - x}
EVERYTHING = {"weight_decay": 0.4, "temperature": 0.5, "teacher_bias": 0.5, "bias_rate": 0.7, "label_noise": 0.1}
ENGINES = pytest.mark.parametrize(("engine", "inputs"), [(Chain(), "gaussian"), (Weights(), "binary")])


@pytest.mark.parametrize(
    ("rule", "parameters"),
    [
        ("adaline", {"N": 3, "init_bias": 0.3, **EVERYTHING}),
        ("adaline", {"N": 4, "constraint": "normalize", "temperature": 0.3, "init_norm": 0.7}),
        ("perceptron", {"N": 5, "eta": 2.0, "weight_decay": 0.5, "init_error": 0.8}),
        ("perceptron", {"N": 30, **EVERYTHING}),
    ],
)
def test_has_the_distribution_of_the_plain_loop_at_small_N(rule, parameters):
    p = point("online", rule, **parameters)
    J, theta = ensemble(p, 2 * p.N, 10_000, FORCES[rule])
    curves = compute(Chain(), seeds(p, 2000), [2])
    for name, theirs in {"Q": (J**2).sum(axis=1), "R": J @ problem.teacher(p), "bias": theta}.items():
        assert ks_2samp(curves[name][:, 0].round(9), theirs.round(9), method="asymp").pvalue > 1e-3, name


def test_hebb_with_random_labels_is_a_random_walk():
    """Q is (η/N)² · steps · χ²(N) exactly. At N = 3, one degree of freedom too many would add a third."""
    curves = compute(Chain(), seeds(point("online", "hebb", N=3, labels="random", init_norm=0.0), 1000), [1, 10])
    assert_mean(curves["Q"], [1, 10])
    assert_mean(curves["R"], 0)
    assert np.isnan(curves["gen_error"]).all()


def test_adaline_learns_linear_labels_exponentially():
    """Each step shrinks the mean of |J − B|² by 1 − 2η/N + η²(N + 2)/N²."""
    p = point("online", "adaline", N=20, labels="linear", eta=0.5)
    curves = compute(Chain(), seeds(p, 500), [1, 3])
    assert_mean(2 * curves["loss"], 2 * (1 - 1 / 20 + 0.25 * 22 / 400) ** np.array([20, 60]))


@pytest.mark.slow
@ENGINES
@pytest.mark.parametrize(
    ("rule", "parameters", "time", "error"),
    [  # from a separate program's solution of the equations for Q and R at N = inf, from E = 1/2
        ("hebb", {}, 10, 0.125397476),
        ("hebb", {"schedule": "optimal"}, 10, 0.120111353),
        ("perceptron", {"schedule": "optimal"}, 10, 0.0969050687),
        ("perceptron", {"schedule": "optimal", "constraint": "normalize"}, 10, 0.0969050687),
        ("adatron", {"schedule": "optimal"}, 10, 0.105403235),
        ("perceptron", {"schedule": "normalizing"}, 10, 0.101286961),
        ("optimal", {}, 6.436498, 0.1),
    ],
)
def test_errors_at_large_N(engine, inputs, rule, parameters, time, error):
    p = point("online", rule, N=2000, inputs=inputs, **parameters)
    assert_mean(compute(engine, seeds(p, 24), [time], THEORY)["gen_error"], error, 1 / p.N)


@ENGINES
@pytest.mark.parametrize("constraint", ["decay", "normalize"])
def test_spherical_hebb_rule(engine, inputs, constraint):
    """Eq. 37 is dω/dt = η√(2/π)(1 − ω²) − η²ω/2, which rests at the positive root."""
    p = point("online", "hebb", N=2000, inputs=inputs, constraint=constraint)
    curves = compute(engine, seeds(p, 24), [10], THEORY)
    assert_mean(curves["R"], np.roots([np.sqrt(2 / np.pi), 0.5, -np.sqrt(2 / np.pi)]).max(), 1 / p.N)
    assert_mean(curves["Q"], 1, 1 / p.N)


def test_inverse_time_reaches_the_asymptote_of_eq_31():
    p = point("online", "perceptron", N=200, schedule="inverse_time", schedule_offset=5.0)
    error = compute(Chain(), seeds(p, 24), [4000])["gen_error"]
    assert_mean(error * 4000 * np.pi / 4, 1, 2 / p.N)


def test_seed_to_seed_spread():
    """The value of N var(E) at t = 5 is from a separate solution of the equations for the covariance of Q and R."""
    error = compute(Chain(), seeds(point("online", "perceptron", N=500), 2000), [5])["gen_error"]
    assert_mean(500 * (error - error.mean()) ** 2, 0.01675)


def test_a_billion_weights_need_no_memory():
    curves = compute(Chain(), point("online", "hebb", N=10**9, init_norm=0.0), [1e-3])
    assert curves["Q"][0, 0] == pytest.approx(1e-3 + 2e-6 / np.pi, rel=1e-3)
