import math

import numpy as np
import pytest
from scipy.stats import ks_2samp

from learndyn.engine.base import Context
from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Request, Status
from learndyn.exceptions import InputError
from learndyn.model.force import Force, compiled
from learndyn.model.rates import ScheduleTable
from learndyn.simulation import problem
from learndyn.simulation.batch.fresh_batch import FreshBatch
from tests.points import compute, point
from tests.simulation.batch.plain import EveryCheckpoint, Resume, assert_same, noises, z_score
from tests.simulation.own_functions import squared

ENGINE = FreshBatch()
TWO_TIME = frozenset({"two_time"})
C = math.sqrt(2 / math.pi)


def plain_loop(p, steps, count):
    """(Q, R, bias) of `count` runs of gradient descent on explicit fresh inputs."""
    random, force, B = np.random.default_rng(0), Force(p), problem.teacher(p)
    J, bias = np.tile(problem.start(p, B), (count, 1)), np.full(count, p.init_bias)
    for _ in range(steps):
        X = random.standard_normal((count, p.batch_size, p.N))
        X = np.sign(X) if p.inputs == "binary" else X
        y = X @ B + p.teacher_bias
        coins = np.sign(random.standard_normal(y.shape))
        added = p.teacher_noise * random.standard_normal(y.shape) if p.teacher_noise else 0.0
        if p.labels.function:
            S = compiled(p.labels)(y, random.standard_normal(y.shape)) + added
        else:
            parity = np.sign(X).prod(axis=2)
            S = {"sign": np.sign(y + added), "linear": y + added, "random": coins, "parity": parity}[p.labels.name]
        S = np.where(random.random(S.shape) < p.label_noise, -S, S)
        f = force(np.einsum("cmn,cn->cm", X, J) + bias[:, None], S)
        J += p.step * (p.eta * np.einsum("cm,cmn->cn", f, X) / p.batch_size - p.weight_decay * J)
        J += math.sqrt(2 * p.temperature * p.step / p.N) * random.standard_normal(J.shape)
        bias += p.step * p.eta * p.bias_rate * f.mean(axis=1)
    return {"Q": (J**2).sum(axis=1), "R": J @ B, "bias": bias}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "outputs"),
    [
        ({"N": 3, "temperature": 0.2, "init_error": 0}, frozenset()),
        ({"N": 12, "label_noise": 0.2, "init_norm": 0}, frozenset()),
        ({"N": 5, "labels": "linear", "temperature": 0.2}, TWO_TIME),
        ({"N": 5, "labels": "random"}, frozenset()),
        ({"N": 3, "labels": "parity", "batch_size": 30}, frozenset()),
        ({"N": 5, "teacher_noise": 1.0}, frozenset()),
        ({"N": 5, "labels": squared, "blur": 0.7, "teacher_noise": 0.5, "eta": 0.1}, frozenset()),
        ({"N": 11, "inputs": "binary"}, frozenset()),
        ({"N": 3, "inputs": "binary", "labels": "parity", "batch_size": 30}, frozenset()),
    ],
)
def test_agrees_in_distribution_with_the_plain_loop(case, outputs):
    settings = {"batch_size": 4, "step": 0.3, "weight_decay": 0.2, "bias_rate": 0.5, "teacher_bias": 0.4, "margin": 1}
    base = point("batch", "adatron", **settings | case)
    ours = compute(ENGINE, noises(base, 400), [1.2], outputs=outputs)
    for name, expected in plain_loop(base, 4, 4000).items():
        # Binary inputs give repeated values, which rounding must not tell apart.
        assert ks_2samp(ours[name][:, 0].round(9), expected.round(9)).pvalue > 1e-3, name


@pytest.mark.parametrize("case", [{}, {"temperature": 0.3}, {"inputs": "binary", "temperature": 0.3}])
def test_the_flow_is_the_linear_solution_up_to_one_over_n(case):
    """With linear labels Adaline has dJ/dt = ηB − (η + λ)J for any inputs."""
    N, t, k = 60, np.array([0.4, 1.5]), 1.5
    base = point("batch", "adaline", N=N, labels="linear", weight_decay=0.5, batch_size=200, **case)
    curves, e = compute(ENGINE, noises(base, 40), t), np.exp(-k * t)
    R = (1 - e) / k
    assert np.abs(z_score(curves["R"], R)).max() < 3.5
    excess = curves["Q"] - (R**2 + e**2 + base.temperature * (1 - e**2) / k)
    margin = 3.5 * excess.std(axis=0) / math.sqrt(40)
    assert (-margin < excess.mean(axis=0)).all()
    assert (excess.mean(axis=0) < 2 * t / N + margin).all()  # dQ/dt gains D⟨f²⟩, and ⟨f²⟩ ≤ 2


def test_sampling_noise_of_the_flow_is_at_most_one_over_n():
    """Hebb has f² = 1, so the part of J across B diffuses as P² = Dt."""
    for N, batch_size, D in [(100, None, 1 / 100), (400, 300, 1 / 400), (100, 20_000, 1 / 2000)]:
        curves = compute(ENGINE, point("batch", "hebb", N=N, batch_size=batch_size, init_norm=0), [3])
        assert 0.3 * D < (curves["Q"] - curves["R"] ** 2).item() / 3 < 1.3 * D
        assert not curves.reason.any()
    assert "4096" in compute(ENGINE, point("batch", "hebb", N=5000), [1e-3]).reasons[-1]


def test_the_chain_costs_nothing_per_weight():
    curves = compute(ENGINE, point("batch", "hebb", N=10**9, batch_size=10**5, step=0.5, init_norm=0), [1])
    assert curves["R"].item() == pytest.approx(C, abs=0.005)
    assert curves["Q"].item() == pytest.approx(2 * 0.25 * 1e4, rel=1e-3)


def test_averages_correlations_and_fields():
    hebb = point("batch", "hebb", N=300, averaging_time=1)
    curves = compute(ENGINE, hebb, [0.5, 2], outputs=frozenset({"two_time", "fields"}), field_bins=2, field_range=10)
    np.testing.assert_allclose(curves["R"][0], C * np.array([0.25, 1.5]), atol=0.01)
    np.testing.assert_allclose(curves["correlation"][0], 1 + C**2 * np.outer([0.5, 2], [0.5, 2]), atol=0.03)
    density = curves["field_density"][0] * 100
    np.testing.assert_allclose(density[:, 0, 1] + density[:, 1, 0], curves["gen_error"][0], atol=0.03)


@pytest.mark.parametrize(
    "case", [{"constraint": "decay"}, {"constraint": "normalize", "step": 0.01, "batch_size": 300}]
)
def test_spherical_hebb_follows_its_closed_form(case):
    curves = compute(ENGINE, point("batch", "hebb", N=300, **case), [0.5, 1.5])
    np.testing.assert_allclose(curves["Q"], 1)
    np.testing.assert_allclose(curves["R"][0], np.tanh(C * np.array([0.5, 1.5])), atol=0.02)


def test_a_rule_is_told_the_error_by_the_schedule_table():
    """Told that E = 0, the optimal rule is AdaTron."""

    def perfect(point, first, last):
        assert 0 < first <= 0.05 < 1 <= last
        return ScheduleTable(np.array([first, last]), np.ones(2), np.zeros(2), np.zeros(2), 0)

    def impossible(point, first, last):
        raise InputError("no theory here")

    optimal, adatron = (point("batch", name, N=20, step=0.1) for name in ("optimal", "adatron"))
    assert_same(compute(ENGINE, optimal, [1], Context(perfect)), compute(ENGINE, adatron, [1]))
    curves = compute(ENGINE, [optimal, adatron], [1], Context(impossible))
    assert curves.status.tolist() == [[Status.UNSUPPORTED], [Status.OK]]
    assert curves.reasons[curves.reason[0, 0]] == "no theory here"


def test_steady_state_and_its_absence():
    steady = compute(ENGINE, point("batch", "hebb", N=30, weight_decay=2, step=0.1), [math.inf])
    assert steady["R"].item() == pytest.approx(C / 2, abs=0.003)
    unstable = compute(ENGINE, point("batch", "adaline", N=30, step=3), [3, 600, math.inf])
    assert unstable.status.tolist() == [[Status.OK, Status.DIVERGED, Status.DIVERGED]]
    collapsing = compute(ENGINE, point("batch", "perceptron", N=30, labels="random"), [0.5, 10])
    assert collapsing.status.tolist() == [[Status.OK, Status.UNSUPPORTED]]


@pytest.mark.parametrize("case", [{}, {"step": 0.1}, {"inputs": "binary", "averaging_time": 0.3}])
def test_a_run_resumes_from_any_checkpoint(case):
    hot, checkpoints = point("batch", "logistic", N=20, batch_size=20, temperature=0.1, **case), EveryCheckpoint()
    whole = compute(ENGINE, [hot._replace(eta=2), hot], [0.4, 1], Context(checkpoints=checkpoints))
    assert len(checkpoints.states[hot]) > 5
    for state in checkpoints.states[hot]:
        assert_same(compute(ENGINE, hot, [0.4, 1], Context(checkpoints=Resume({hot: state}))), whole, 0, 1, 0)


def test_refuses_what_it_does_not_cover():
    request = Request((1e6,))
    assert "schedule: normalizing" in first_covering([ENGINE], point("batch", "hebb", schedule="normalizing"), request)
    assert "steps" in ENGINE.refusal(point("batch", "hebb", batch_size=1), request)
    assert ENGINE.refusal(point("online", "hebb"), request)
