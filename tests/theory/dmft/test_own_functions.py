"""Noisy teachers, and users' teachers, schedules and losses."""

import math

import numpy as np
import pytest
from scipy.integrate import quad

import learndyn
from learndyn.engine.curves import Request, Status
from learndyn.exceptions import RuleError
from learndyn.model.force import Force
from learndyn.model.variables import OBSERVABLES
from learndyn.theory.dmft import dynamics, pair, steady
from learndyn.theory.dmft.draws import Draws
from learndyn.theory.dmft.grid import Grid
from learndyn.theory.dmft.run import run
from learndyn.theory.dmft.shape import shape_of
from learndyn.theory.spectral import ENGINES
from tests.points import compute
from tests.theory.dmft import functions as own
from tests.theory.dmft.compare import INF, assert_agree, assert_small, batch, online, scores, simulated, solve
from tests.theory.dmft.plain import explicit_pass

(SPECTRAL,) = ENGINES
NAMES = (*OBSERVABLES, "train_loss")
slow = pytest.mark.slow


def at_overlap(overlap):
    return math.acos(overlap) / math.pi


@pytest.mark.parametrize(
    "teacher",
    [
        {"labels": "linear", "teacher_noise": 0.5},
        pytest.param({"labels": own.noisy_line, "blur": 0.3, "teacher_noise": 0.4}, marks=slow),
    ],
)
def test_least_squares_has_its_closed_form(teacher):
    alpha, variance = 3.0, 0.25
    found = solve(batch(own.ridge, alpha=alpha, **teacher), [INF])
    expected = {"loss": variance * alpha / (2 * (alpha - 1)), "train_loss": variance * (1 - 1 / alpha) / 2}
    assert_small(scores(found, {name: np.array([value]) for name, value in expected.items()}))
    assert found["train_loss_uncertainty"][0] < 1e-5


@pytest.mark.parametrize("temperature", [0.0, pytest.param(0.1, marks=slow)])
def test_ridge_agrees_with_spectral_at_all_times(temperature):
    settings = {"alpha": 1.5, "weight_decay": 0.3, "temperature": temperature, "labels": "linear", "teacher_noise": 0.7}
    settings |= {"label_noise": 0.1, "teacher_bias": 0.3, "tolerance": 3e-3}
    times = [0, 0.5, 2, INF]
    exact = compute(SPECTRAL, batch("adaline", **settings), times)
    found = solve(batch(own.ridge, **settings), times)
    assert_small(scores(found, {name: exact[name][0] for name in ("Q", "R", "gen_error", "loss", "train_loss")}))


@pytest.mark.parametrize(
    ("rule", "built_in", "copy"),
    [
        ("logistic", {"teacher_noise": 0.5}, {"labels": own.probit, "blur": 0.5}),
        pytest.param(
            own.huber, {"labels": "linear", "teacher_noise": 0.5}, {"labels": own.noisy_line, "blur": 0.5}, marks=slow
        ),
    ],
)
def test_the_static_quadrature_of_any_teacher_agrees_with_the_gaussian_ones(rule, built_in, copy):
    settings = {"alpha": 2.0, "weight_decay": 0.3, "teacher_bias": 0.3, "label_noise": 0.1, "bias_rate": 1.0}
    found, other = (solve(batch(rule, **settings, **teacher), [INF]) for teacher in (copy, built_in))
    assert_agree(found, other, NAMES)
    assert found["Q_uncertainty"][0] < 1e-4


@slow
def test_a_long_run_ends_in_the_static_state():
    one = batch(own.huber, alpha=2.0, weight_decay=1.0, labels=own.outliers, teacher_noise=0.2, tolerance=0.01)
    assert_agree(solve(one, [6.0]), solve(one, [INF]), NAMES)


@slow
def test_the_absolute_error_recovers_a_teacher_from_outliers_but_not_from_noise():
    settings = {"alpha": 3.0, "weight_decay": 0.1}
    exact = solve(batch(own.absolute, labels=own.outliers, **settings), [INF])
    noisy = solve(batch(own.absolute, labels="linear", teacher_noise=0.1, **settings), [INF])
    loss = quad(lambda g: 5 * (g - 1) * math.exp(-g * g / 2), 1.2816, 9)[0] / math.sqrt(2 * math.pi)
    assert [exact[name][0, 0] for name in ("Q", "R", "train_loss")] == pytest.approx([1, 1, loss], rel=1e-5)
    assert 0.01 < noisy["gen_error"][0, 0] < 0.05


@slow
def test_the_force_is_probed_at_the_labels_that_the_teacher_gives():
    # The slope of (S − x²)x is greatest at x = 0, where it is S.
    assert 18 < shape_of(batch(own.retrieval, labels=own.square)).rise < 22
    assert shape_of(batch(own.retrieval, labels=own.square, teacher_bias=2.0)).rise > 40


@pytest.mark.parametrize("copy", [{"labels": own.own_sign}, pytest.param({"schedule": own.steady}, marks=slow)])
def test_copies_of_built_ins_give_their_numbers(copy):
    found, other = (solve(online("perceptron", alpha=2.0, tolerance=0.02, **extra), [0.5, 1]) for extra in (copy, {}))
    for name in ("Q", "R", "gen_error", "train_error"):
        assert found[name] == pytest.approx(other[name], abs=1e-6)


@slow
def test_a_schedule_gets_the_norm():
    copies = {"schedule": own.own_inverse}, {"schedule": "inverse_time", "schedule_offset": 4.0}
    found, other = (solve(batch("logistic", alpha=2.0, step=0.1, tolerance=0.02, **copy), [2]) for copy in copies)
    assert found["Q"] == pytest.approx(other["Q"], rel=1e-6)


@pytest.mark.parametrize(
    "schedule",
    [own.pulse, *(pytest.param(s, marks=slow) for s in (own.cosine, own.stairs, own.bump, own.power))],
)
def test_without_decay_a_schedule_is_a_change_of_time(schedule):
    settings, times = {"alpha": 2.0, "reduction": "mean", "init_error": 0.4}, np.linspace(0.1, 6, 60)
    cuts = [0.7, 1, 2.3, 3, 3.1, 3.103, 3.2]
    learnt = [quad(schedule, 0, t, points=[cut for cut in cuts if cut < t] or None)[0] for t in times]
    distinct, index = np.unique(np.round(learnt, 12), return_inverse=True)
    exact = compute(SPECTRAL, batch("adaline", **settings), distinct)
    found = solve(batch("adaline", schedule=schedule, **settings), times)
    assert_small(scores(found, {name: exact[name][0][index] for name in ("Q", "R", "loss")}))
    assert found["Q_uncertainty"].max() < 3e-3


def test_a_schedule_has_no_steady_state():
    found = solve(batch("logistic", alpha=2.0, weight_decay=0.5, schedule=own.pulse), [INF])
    assert (found.status[0, 0], found.reasons[-1]) == (Status.UNSUPPORTED, steady.CHANGING)


@slow
def test_schedules_that_cannot_be_followed_say_why():
    @learndyn.schedule
    def gate(time, norm):
        return 1.0 if norm < 1.2 else 0.1

    @learndyn.schedule
    def unbounded(time):
        return math.inf if time > 1 else 1.0

    for schedule, word in ((gate, "jumps in norm"), (unbounded, "infinite")):
        found = solve(batch("logistic", alpha=2.0, schedule=schedule), [4])
        assert found.status[0, 0] == Status.UNSUPPORTED
        assert word in found.reasons[-1]
    with pytest.raises(RuleError, match="schedule 'ending'"):
        solve(batch("logistic", alpha=2.0, schedule=own.ending), [7])


def test_the_pass_and_its_train_loss_agree_with_the_plain_one():
    one = batch(own.ridge, alpha=2.0, step=0.1, batch_fraction=0.5, labels="linear", teacher_noise=0.4)
    grid = Grid(0.1 * np.arange(5), np.array([4]), np.array([4]))
    record = run(one, Force(one), Draws(one, 0, 512), grid, Request((0.4,)))
    R, _, _, x = explicit_pass(one, draws := Draws(one, 0, 512), 0.1, 4)
    assert (record["R"][0], record["train_loss"][0]) == pytest.approx((R, np.mean((draws.label - x) ** 2) / 2), 1e-4)


def test_sampling_noise_seeds_no_escape():
    def overlap(init_error):
        one = batch(own.retrieval, labels=own.square, alpha=6.0, reduction="mean", step=0.05, init_error=init_error)
        grid = Grid(0.05 * np.arange(41), np.array([40]), np.array([40]))
        return run(one, Force(one), Draws(one, 0, 4096), grid, Request((2.0,)))["R"][0]

    assert overlap(0.5) == 0
    # An example near x = 0 is so sensitive that the growth is linear only for overlaps below about 1e-4.
    assert overlap(at_overlap(1e-4)) == pytest.approx(10 * overlap(at_overlap(1e-5)), rel=0.02)


@slow
def test_an_escape_that_noise_has_seeded_is_refused():
    @learndyn.teacher
    def even_in_distribution(y, noise):
        return y * y * (2.0 if (noise > 0 if y > 0 else abs(noise) > 0.67449) else 0.5)

    settings = {"alpha": 12.0, "reduction": "mean", "step": 0.5, "tolerance": 0.1}
    found = solve(batch(own.weighted_retrieval, labels=even_in_distribution, **settings), [2, 40])
    assert (*found.status[0], found.reasons[-1]) == (Status.OK, Status.UNSUPPORTED, dynamics.SEEDED)


def test_with_real_labels_the_tolerance_holds_for_the_losses():
    one = online(own.ridge, alpha=2.0, eta=0.5, labels="linear", teacher_noise=1.0, tolerance=4e-3)
    found = solve(one, [1])
    assert found.reasons == [""]
    for name in ("R", "loss", "train_loss"):
        assert found[f"{name}_uncertainty"][0, 0] <= 4e-3 * max(1, found[name][0, 0])


@slow
def test_paired_students_give_the_gap_in_the_loss():
    settings = {"alpha": 1.5, "weight_decay": 0.5, "step": 0.1, "labels": own.square, "bias_rate": 0.5}
    one, nodes = batch(own.ridge, init_error=0.3, batch_fraction=0.999, **settings), 0.1 * np.arange(11)
    loss = compute(SPECTRAL, batch("adaline", init_error=0.3, **settings), 0.1 * np.arange(21))["loss"][0]
    gaps = np.array([pair.gaps(one, Force(one), Draws(one, number, 8192), "loss", nodes)[0] for number in range(8)])
    assert_small({"loss": (gaps.mean(axis=0) - (loss[10:] - loss[:11])) / (gaps.std(axis=0, ddof=1) / math.sqrt(8))})


_MEAN = {"reduction": "mean", "tolerance": 4e-3}
SIMULATED = {
    "outliers": batch(
        own.huber, alpha=2.0, labels=own.outliers, teacher_noise=0.2, label_noise=0.05, schedule=own.cosine,
        weight_decay=0.1, temperature=0.02, averaging_time=0.5, **_MEAN,
    ),
    "wedge": online("perceptron", alpha=2.0, labels=own.wedge, schedule=own.own_inverse, eta=0.5, tolerance=4e-3),
    "relu": batch(
        own.ridge, alpha=2.0, labels=own.relu, step=0.2, batch_fraction=0.3, bias_rate=0.5, schedule=own.cosine, **_MEAN
    ),
    "phase retrieval": batch(
        own.weighted_retrieval, alpha=4.0, labels=own.square, step=0.1, batch_fraction=0.5, init_error=0.4, **_MEAN
    ),
    "on-line size": online(
        "adaline", alpha=2.0, eta=0.5, labels=own.blurred_size, schedule=own.stairs, init_error=0.4, tolerance=0.01
    ),
    "tanh": batch("backprop", alpha=2.0, labels=own.soft, step=0.2, **_MEAN),
}  # fmt: skip


@slow
@pytest.mark.parametrize("one", SIMULATED.values(), ids=SIMULATED)
def test_simulations_agree(one):
    assert_small(scores(solve(one, [1, 4]), *simulated(one, [1, 4], 500, 16, NAMES[: 7 + one.rule.has_loss])))
