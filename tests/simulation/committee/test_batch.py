"""Committee machines in batch: steps against a plain loop, flows against other integrators."""

import numpy as np
import pytest

from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.batch.reasons import JUMPS
from learndyn.simulation.committee.batch import CommitteeDescent, CommitteeFreshBatch
from tests.marks import slow
from tests.points import compute, point
from tests.simulation.committee import plain
from tests.simulation.committee.plain import committee, flow, leaky, simulate, two_squares
from tests.simulation.online.plain import assert_mean, reason, seeds
from tests.simulation.own_functions import cosine, power_law

DESCENT, FRESH = CommitteeDescent(), CommitteeFreshBatch()
BUSY = {"hidden": 3, "weight_decay": 0.3, "head_rate": 0.7, "init_head": 0.8, "eta": 0.6, "teacher_noise": 0.3}


@pytest.mark.parametrize(
    "settings",
    [
        BUSY | {"temperature": 0.05, "label_noise": 0.1, "teacher_head": 1.3, "reduction": "sum"},
        BUSY | {"batch_fraction": 0.3, "activation": "relu", "inputs": "binary", "schedule": "inverse_time"},
        {"batch_fraction": 0.01, "labels": "random", "activation": "tanh", "start": "random"},  # some steps are empty
        slow(BUSY | {"labels": "sign", "rule": "logistic", "schedule": power_law, "norm_power": 1.0}),
        slow(BUSY | {"labels": two_squares, "blur": 0.5, "activation": leaky}),
        {"labels": "parity", "activation": "square", "eta": 0.2},
    ],
)
def test_steps_follow_a_plain_loop(settings):
    p = committee("batch", N=30, alpha=2.0, step=0.1, seed=3, noise_seed=1, **settings)
    plain.assert_student(simulate(DESCENT, p, [0.3, 2]), p, *plain.descent(p, 20))


@pytest.mark.parametrize("batch_fraction", [1.0, 0.7])
def test_a_set_of_many_pieces(batch_fraction):
    p = committee("batch", N=300, alpha=3.0, step=0.1, batch_fraction=batch_fraction, **BUSY)
    plain.assert_student(simulate(DESCENT, p, [0.3]), p, *plain.descent(p, 3))


def test_single_precision_changes_only_the_rounding():
    p = committee("batch", N=30, alpha=2.0, step=0.1, **BUSY)
    single = simulate(DESCENT, p._replace(precision="float32"), [2])
    plain.assert_student(single, p, *plain.descent(p, 20), tolerance=1e-5)
    assert single["Q"] != simulate(DESCENT, p, [2])["Q"]


@pytest.mark.parametrize(
    ("time", "settings"),
    [
        (5, BUSY),
        (60, {"init_overlap": 0.01, "alpha": 8.0}),  # while it leaves the plateau
        slow(60, {"init_overlap": 0.01, "alpha": 8.0, "flow_tolerance": 1e-6}),
        slow(300, {"hidden": 4, "head_rate": 1.0, "start": "random", "alpha": 5.0}),
        slow(5, {"activation": "square", "init_norm": 1e-3, "eta": 0.3}),
        slow(5, BUSY | {"schedule": cosine, "head_rate": 30.0, "activation": "tanh"}),
        slow(3, BUSY | {"activation": "relu"}),
    ],
)
def test_the_flow_is_within_its_tolerance(time, settings):
    """Overlaps are cosines, so an angle of π times the tolerance is what the perceptron's gen_error allows."""
    p = committee("batch", **{"N": 40, "alpha": 3.0} | settings)
    curves, kinked = simulate(DESCENT, p, [time]), p.activation.name == "relu"
    plain.assert_student(
        curves, p, *flow(p, time, **{"rtol": 1e-7, "atol": 1e-7} if kinked else {}), tolerance=np.pi * p.flow_tolerance
    )
    assert reason(curves) == JUMPS * kinked


@pytest.mark.slow
def test_kinks_of_a_users_activation_are_found():
    for leak, caveat in ((0.25, JUMPS), (1.0, "")):
        p = committee("batch", N=20, alpha=2.0, activation=leaky, leak=leak)
        assert reason(simulate(DESCENT, p, [0.1])) == caveat


@pytest.mark.slow
def test_the_flow_with_heat_has_the_means_of_short_steps():
    """The bias of the steps is removed by extrapolating from two lengths."""
    p = committee("batch", N=12, alpha=2.0, temperature=0.1, **BUSY)
    runs = {
        step: simulate(DESCENT, [p._replace(noise_seed=i + first, step=step) for i in range(200)], [2])
        for first, step in ((0, 0.0), (400, 0.05), (800, 0.1))
    }
    for name in ("Q", "head", "train_loss", "R_matrix"):
        assert_mean(runs[0.0][name] - 2 * runs[0.05][name] + runs[0.1][name], 0)


@pytest.mark.parametrize(
    ("runs", "settings"),
    [
        (300, {"temperature": 0.05}),
        slow(1200, {"temperature": 0.05, "activation": "relu", "label_noise": 0.1, "start": "random"}),
        slow(1200, {"init_overlap": 1.0, "hidden": 2, "batch_size": 1}),  # J and the covariance are singular
        slow(1200, {"inputs": "binary", "noise_only": True}),
    ],
)
def test_fresh_steps_have_the_distribution_of_a_plain_loop(runs, settings):
    settings = {"N": 9, "step": 0.25, "batch_size": 3} | BUSY | settings
    varied = "noise_seed" if settings.pop("noise_only", False) else "seed"  # binary inputs see the teacher's direction
    p = committee("batch", **settings)
    ours = simulate(FRESH, [p._replace(**{varied: i}) for i in range(runs)], [1])
    plain.assert_same_distribution(ours, plain.ensemble(p, 4, 20_000, p.step, p.batch_size))


@pytest.mark.slow
@pytest.mark.parametrize("inputs", ["gaussian", "binary"])
def test_a_sample_of_many_pieces_gives_the_mean_step(inputs):
    """Linear units: J moves by η a (Σ B − Σ J), up to noise of size √(N/batch_size)."""
    p = committee("batch", N=10, step=0.25, batch_size=200_000, activation="linear", inputs=inputs)
    R = simulate(FRESH, seeds(p, 8), [0, 0.25])["R_matrix"]
    assert_mean(R[:, 1] - R[:, 0], 0.25 * 0.9)


@pytest.mark.parametrize(
    "settings", [{"step": 0.2, "temperature": 0.1, "batch_fraction": 0.5}, {"flow_tolerance": 1e-9}]
)
@pytest.mark.slow
def test_one_tanh_unit_is_a_perceptron_with_backprop(settings):
    settings = {"N": 30, "alpha": 2.0, "reduction": "mean", "weight_decay": 0.1, "label_noise": 0.1} | settings
    unit = point("batch", "adaline", network="committee", hidden=1, activation="tanh", **settings)
    ours, theirs = (
        simulate(DESCENT, unit, [4]),
        compute(Descent(), point("batch", "backprop", **settings), [4], outputs={"train_loss"}),
    )
    for name in ("Q", "train_loss", "train_error"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-7)
    np.testing.assert_allclose(ours["gen_error"], theirs["gen_error"], rtol=5e-3)
