"""Committee machines with momentum, spectra, clusters and data."""

import numpy as np
import pytest

from learndyn.engine.curves import Request
from learndyn.model.committee import aligned_start
from learndyn.model.inputs import spectrum_of
from learndyn.planning.engines import choose
from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.committee import problem
from learndyn.simulation.committee.common import FEW_COPIES
from learndyn.simulation.problem import variances
from tests.marks import slow
from tests.points import compute, point
from tests.simulation.committee import plain
from tests.simulation.committee.plain import committee, simulate
from tests.simulation.online.plain import assert_mean, reason, seeds
from tests.simulation.test_longer import extend
from tests.structured import POWER_LAW, data, digits, table


def rows(real=False):
    """80 rows with 12 columns of unequal widths, of which one is the sum of two others."""
    X = np.random.default_rng(0).standard_normal((80, 12)) / np.arange(1, 13) ** 0.5
    X[:, -1] = X[:, 0] + X[:, 1]
    y = X[:, 2] + X[:, 0] ** 2 - 0.5
    return data(X, y if real else np.sign(y)) | {"alpha": 4.0}


BUSY = {"N": 12, "hidden": 3, "weight_decay": 0.3, "head_rate": 0.7, "init_head": 0.8, "eta": 0.4, "seed": 3}
HOT = {"temperature": 0.05}
HEAVY_BALL = {"momentum_time": 0.4}
NESTEROV = HEAVY_BALL | {"momentum_kind": "nesterov"}
SPECTRUM = POWER_LAW | {"modes": 4}
CLUSTERS = {"labels": "clusters", "separation": 1.3, "class_fraction": 0.3, "label_noise": 0.1}
SET = {"alpha": 2.0}
ON_SETS = [
    SET | HEAVY_BALL | {"activation": "relu"},
    SET | SPECTRUM,
    SET | NESTEROV | SPECTRUM | {"schedule": "inverse_time", "eta": 0.2, "start": "random"},
    SET | CLUSTERS,
    SET | CLUSTERS | SPECTRUM | HEAVY_BALL | {"inputs": "binary"},
    rows() | HEAVY_BALL | {"label_noise": 0.1},
    rows(real=True) | {"start": "random", "hidden": 14},  # more units than inputs
]
FRESH = [NESTEROV, SPECTRUM | {"inputs": "binary"}, CLUSTERS | SPECTRUM, CLUSTERS | HEAVY_BALL | {"inputs": "binary"}]


def engine_of(p):
    return choose("simulation", p, Request((1.0,)))


def run(points, times):
    return simulate(engine_of(points[0] if isinstance(points, list) else points), points, times)


@pytest.mark.parametrize("settings", ON_SETS + FRESH)
def test_online_steps_follow_a_plain_loop(settings):
    p = committee(**BUSY | HOT | settings)
    plain.assert_student(run(p, [0.5, 3]), p, *plain.online(p, 36))


@pytest.mark.parametrize("settings", [*ON_SETS, SET | {"momentum": 0.7, "batch_fraction": 0.5}])
def test_batch_steps_follow_a_plain_loop(settings):
    p = committee("batch", step=0.1, **BUSY | HOT | settings)
    plain.assert_student(run(p, [0.3, 2]), p, *plain.descent(p, 20))


@pytest.mark.parametrize(
    "settings",
    [
        SET | SPECTRUM | HEAVY_BALL,
        SET | CLUSTERS | SPECTRUM | {"separation": 4.0},
        rows() | NESTEROV,
        slow(SET | POWER_LAW | {"N": 100, "spectrum_exponent": 2.0, "eta": 2.0}),
        slow(SET | {"momentum_time": 0.01}),
    ],
)
def test_the_flow_is_within_its_tolerance(settings):
    p = committee("batch", **BUSY | settings)
    plain.assert_student(run(p, [5]), p, *plain.flow(p, 5), tolerance=np.pi * p.flow_tolerance * p.teacher_length)


@pytest.mark.parametrize(
    ("mode", "settings"),
    [
        ("batch", CLUSTERS | SPECTRUM | NESTEROV),
        slow("batch", SPECTRUM | {"start": "random"}),
        slow("batch", CLUSTERS | {"inputs": "binary"}),
        slow("online", CLUSTERS),  # the chain
    ],
)
def test_fresh_steps_have_the_distribution_of_a_plain_loop(mode, settings, monkeypatch):
    monkeypatch.setattr("learndyn.model.committee_measures.LINES", 4)  # only the overlaps are compared
    monkeypatch.setattr("learndyn.model.committee_measures.POINTS", 4)
    batch = {"step": 0.25, "batch_size": 3} if mode == "batch" else {}
    p = committee(mode, **BUSY | HOT | batch | settings)
    ours = run([p._replace(**{"seed" if p.start == "random" else "noise_seed": i}) for i in range(400)], [1])
    step = p.step or 1 / p.N
    plain.assert_same_distribution(ours, plain.ensemble(p, round(1 / step), 5000, step, p.batch_size or 1))


@pytest.mark.parametrize(
    ("mode", "settings"),
    [
        ("online", SPECTRUM | NESTEROV | HOT | {"labels": "linear"}),
        ("online", rows() | HEAVY_BALL | HOT | {"start": "random"}),
        ("batch", SET | CLUSTERS | SPECTRUM | NESTEROV | HOT | {"step": 0.1, "reduction": "sum"}),
        slow("batch", SET | CLUSTERS | SPECTRUM | HEAVY_BALL | HOT | {"reduction": "mean", "step": 0.05}),
    ],
)
def test_one_linear_unit_is_a_perceptron(mode, settings):
    settings = {"N": 12, "weight_decay": 0.2, "eta": 0.3} | settings
    unit = run(point(mode, "adaline", network="committee", hidden=1, activation="linear", **settings), [3])
    perceptron = point(mode, "adaline", **settings)
    perceptron = compute(Descent() if mode == "batch" else engine_of(perceptron), perceptron, [3])
    np.testing.assert_allclose(unit["R_matrix"].ravel(), perceptron["R"].ravel(), rtol=1e-9)
    for name in ("Q", "loss", "train_loss"):
        np.testing.assert_allclose(unit[name], perceptron[name], rtol=1e-9)
    if settings["labels"] != "linear":
        np.testing.assert_allclose(unit["gen_error"], perceptron["gen_error"], rtol=5e-3)


@pytest.mark.parametrize(
    ("mode", "settings"),
    [
        ("online", CLUSTERS | SPECTRUM | NESTEROV | HOT),
        ("batch", rows() | HEAVY_BALL | HOT | {"step": 0.1}),
        ("batch", SET | SPECTRUM | HEAVY_BALL),
        slow("batch", SET | SPECTRUM | HEAVY_BALL | HOT),
        slow("batch", CLUSTERS | SPECTRUM | HEAVY_BALL | HOT),
    ],
)
def test_a_longer_run_goes_on_from_a_shorter_one(mode, settings):
    _, continued, fresh = extend([committee(mode, **BUSY | settings)], [[0.5, 1], [0.5, 1, 2]])
    assert continued.pieces < fresh.pieces


def test_teachers_are_orthogonal_within_each_mode_and_have_its_power():
    p = committee(N=12, teacher_hidden=3, **SPECTRUM)
    B = problem.teachers(p).reshape(3, 4, 3)
    expected = np.multiply.outer(spectrum_of(p).powers, np.eye(3))
    np.testing.assert_allclose(np.einsum("mic,nic->imn", B, B), expected, atol=1e-14)
    curves = run(p, [0])
    R, P, _ = aligned_start(p)
    np.testing.assert_allclose(curves["R_matrix"][0, 0], R, atol=1e-14)
    np.testing.assert_allclose(curves["Q_matrix"][0, 0], P + R @ R.T, atol=1e-14)
    assert reason(curves) == ""


@pytest.mark.parametrize("teacher_exponent", [0.5, 3.0])
def test_with_few_copies_teachers_stay_orthonormal_and_come_near_the_powers(teacher_exponent):
    """One copy of a mode holds the power 1 in all, so two teachers have at most 1/2 there on average."""
    p = committee(N=50, **POWER_LAW | {"teacher_exponent": teacher_exponent})
    B, powers = problem.teachers(p), spectrum_of(p).powers
    np.testing.assert_allclose(B @ B.T, np.eye(2), atol=1e-14)
    if powers[0] < 0.5:
        np.testing.assert_allclose(B**2, [powers, powers], atol=0.005)
    else:
        assert (B[:, 0] ** 2).mean() == pytest.approx(0.5, abs=0.005)
    assert reason(run(p, [0])) == FEW_COPIES


@pytest.mark.parametrize("start", ["exact", "random"])
def test_the_start_is_isotropic_before_whitening(start):
    p = committee(N=2000, start=start, init_overlap=0.0, **SPECTRUM)
    J = np.array([problem.start(one, problem.teachers(one)) for one in seeds(p, 20)]) / np.sqrt(variances(p))
    assert_mean((J**2).reshape(40, 4, -1).sum(axis=-1), p.init_norm**2 / 4)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (rows() | {"hidden": 11}, "vary in only 11. Set start: random"),
        (table([1, 0, 0, 0], [1, 0, 0, 0]), "vary in only 3. Set start: random"),
        (table([1, 1, 1, 1], [1, 0, 0, 0]) | {"teacher_hidden": 4}, "hold only 3 of the teacher's 4 units"),
    ],
)
def test_a_mode_without_variance_or_power_gives_no_room(settings, words):
    assert words in engine_of(committee(N=12, **settings))


@pytest.mark.parametrize("settings", [HEAVY_BALL, SPECTRUM, CLUSTERS, rows()])
def test_there_is_no_theory(settings):
    assert "does not cover" in choose("theory", committee(**settings), Request((1.0,)))


@pytest.mark.slow
def test_hidden_units_learn_the_digits_better_than_a_plane_can():
    """Least squares on all the rows, its test rows included, gets 7% of them wrong."""
    settings = {"hidden": 10, "start": "random", "init_head": 0.3, "head_rate": 1.0, "alpha": 20.0, "step": 1.0}
    p = committee("batch", "logistic", momentum=0.9, **settings | data(*digits(), simulated=True))
    X, y = np.column_stack([digits()[0], np.ones(1797)]), digits()[1]
    assert run(p, [1000])["gen_error"][0, 0] < np.mean(y * (X @ np.linalg.lstsq(X, y)[0]) < 0)
