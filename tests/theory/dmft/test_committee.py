"""committee_dmft against reference values, a plain solver and the perceptron's solvers; its plateau; its limits."""

import math

import numpy as np
import pytest

from learndyn.engine.curves import Curves, Request, Status
from learndyn.model.force import Force
from learndyn.theory import spectral
from learndyn.theory.dmft import dynamics
from learndyn.theory.dmft.committee import draws, engine, estimate, method
from learndyn.theory.dmft.committee.process import CommitteeProcess
from tests.points import compute, point
from tests.theory.dmft import committees as own
from tests.theory.dmft.committees import committee, reasons, solve
from tests.theory.dmft.compare import COMMITTEE_DMFT, DMFT, INF, assert_agree, assert_small, read_row, scores

slow = pytest.mark.slow
(SPECTRAL,) = spectral.ENGINES
DESCENT = committee("batch", alpha=4.0, step=0.5)
NOISY = {"teacher_noise": 0.3, "head_rate": 0.5}
MINI_BATCH = committee("batch", alpha=2.0, step=0.25, batch_fraction=0.25, weight_decay=0.05, temperature=0.01)
SQUARE = {"alpha": 3.0, "hidden": 1, "teacher_hidden": 1, "activation": "square", "init_overlap": 0.5}
ONE_UNIT = {"network": "committee", "hidden": 1, "teacher_activation": "linear"}


# From a separate implementation that agrees with simulations at N = 1000. The on-line row includes its step error.
@pytest.mark.parametrize(
    ("one", "time", "row"),
    [
        (DESCENT, 20, "0.00695(2) 0.01492(1) 0.4911(4) 0.262(1)"),
        (MINI_BATCH._replace(head_rate=0.5), 6, "0.01856(4) 0.04650(8) 0.3973(3) 0.1351(5) 1.0094(2)"),
        pytest.param(
            committee("batch", alpha=4.0, step=0.25, hidden=3, activation="relu", weight_decay=0.02, **NOISY), 8,
            "0.03764(14) 0.1621(3) 0.3914(2) 0.309(3) 1.05222(7)", marks=slow,
        ),
        pytest.param(
            committee("batch", step=0.025, tolerance=0.002, **SQUARE), 0.75,
            "0.0861(3) 0.3229(5) 0.7658(2) 0.9181(2)", marks=slow,
        ),
        pytest.param(
            committee("online", alpha=2.0, **NOISY), 6, "0.0501(2) 0.1277(3) 0.620(4) 0.1591(14) 0.932(1)", marks=slow
        ),
    ],
)  # fmt: skip
def test_reference_values(one, time, row):
    values, errors = read_row(("train_loss", "loss", "Q", "specialization", "head"), row)
    ours = solve(one, [time])
    assert ours["loss_uncertainty"] <= min(one.tolerance, 0.01 * values["loss"])
    assert_small(scores(ours, values, errors))


@pytest.mark.parametrize(
    "one",
    [
        committee("online", alpha=1.5, hidden=3, activation="relu", temperature=0.02, label_noise=0.1, **NOISY),
        MINI_BATCH._replace(head_rate=0.7, reduction="sum", init_head=0.6),
    ],
)
def test_the_process_follows_a_plain_one_on_the_same_examples(one):
    process = CommitteeProcess(one, Force(one), draws.CommitteeDraws(one, 0, 512), 6)
    for step in range(1, 7):
        process.advance(0.25 * step)
    plain = own.explicit_pass(one, draws.CommitteeDraws(one, 0, 512), 0.25, 6)
    for ours, expected in zip((process.R, process.W @ process.W.T, process.a, process.outputs()), plain, strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-5)


def _of_one_unit(ours, theirs, names):
    ours["R"][:], ours["R_uncertainty"][:] = (ours[name][..., 0, 0] for name in ("R_matrix", "R_matrix_uncertainty"))
    errors = {name: np.nan_to_num(theirs[f"{name}_uncertainty"][0]) for name in names}
    return scores(ours, {name: theirs[name][0] for name in names}, errors)


def test_one_linear_unit_is_adaline():
    settings = {"alpha": 2.0, "reduction": "sum", "weight_decay": 0.2, "temperature": 0.05, "label_noise": 0.1}
    settings |= {"init_error": 0.4, "tolerance": 0.003}
    times, names = [0, 0.5, 1.5], ("Q", "R", "gen_error", "train_error", "loss")
    exact = compute(SPECTRAL, point("batch", "adaline", **settings), times)
    ours = solve(point("batch", "adaline", activation="linear", **ONE_UNIT, **settings), times, "overlaps")
    assert_small(_of_one_unit(ours, exact, names))


@slow
def test_one_tanh_unit_is_back_propagation():
    settings = {"alpha": 1.5, "teacher_noise": 0.4, "init_norm": 0.7, "schedule": "inverse_time", "eta": 0.3}
    settings |= {"tolerance": 0.003}
    times, names = [0.5, 3], ("Q", "R", "gen_error", "train_error", "loss", "train_loss")
    theirs = compute(DMFT, point("online", "backprop", **settings), times)
    ours = solve(point("online", "adaline", activation="tanh", **ONE_UNIT, **settings), times, "overlaps")
    assert_small(_of_one_unit(ours, theirs, names))


@slow
def test_your_own_activation_gives_the_numbers_of_the_built_in_one():
    ours, built_in = (solve(committee("batch", alpha=2.0, step=0.5, activation=g), [2]) for g in (own.own_erf, "erf"))
    for name in ("loss", "train_loss", "Q"):
        np.testing.assert_allclose(ours[name], built_in[name], rtol=1e-6)


@slow
def test_close_times_are_interpolated():
    one, times = committee("batch", alpha=2.0, head_rate=1.0, tolerance=0.003), np.linspace(0, 1.5, 151)
    dense, sparse = solve(one, times, "overlaps"), solve(one, times[[0, 37, 113]], "overlaps")
    for name in ("loss", "train_loss", "Q_matrix", "R_matrix", "head_weights"):
        errors = dense[f"{name}_uncertainty"][0, [0, 37, 113]]
        assert_small(scores(sparse, {name: dense[name][0, [0, 37, 113]]}, {name: errors}))
        assert (dense[f"{name}_uncertainty"][0, 1:] > 0).all()


def _asymmetry(curves):
    """How much more the first unit overlaps the first teacher than the second, and the uncertainty of that."""
    R, error = curves["R_matrix"][0, :, 0], curves["R_matrix_uncertainty"][0, :, 0]
    return R[:, 0] - R[:, 1], error.sum(axis=1)


@pytest.mark.parametrize("activation", ["erf", "square"])
def test_a_symmetric_start_stays_on_the_plateau(activation):
    one = committee("batch", alpha=4.0, step=0.5, eta=0.1 if activation == "square" else 2.0, activation=activation)
    curves = solve(one._replace(init_error=0.5, tolerance=0.02), [3], "overlaps")
    assert curves.status == Status.OK
    assert _asymmetry(curves)[0] == curves["specialization"] == 0
    assert (curves["R_matrix"] == 0).all() == (activation == "square")


@pytest.mark.parametrize(
    "settings", [{}, pytest.param({"hidden": 3, "teacher_hidden": 3, "eta": 0.5, "activation": "tanh"}, marks=slow)]
)
def test_a_small_asymmetry_grows_in_proportion_to_itself(settings):
    """Independent examples would add an asymmetry of about 1e-3, a hundred times that of the smaller start."""
    growth = [
        _asymmetry(solve(committee("batch", alpha=4.0, step=1.0, init_overlap=m, **settings), [10], "overlaps"))[0] / m
        for m in (2e-5, 2e-3)
    ]
    assert growth[0] == pytest.approx(growth[1], rel=0.02)


@slow
def test_images_of_the_examples_leave_the_values_as_they_are(monkeypatch):
    one, names = DESCENT._replace(step=1.0, head_rate=0.5), ("loss", "train_loss", "Q_matrix", "R_matrix")
    independent = solve(one, [4, 20], "overlaps")
    monkeypatch.setattr(draws, "_CLEAR_ASYMMETRY", 1.0)
    ours = solve(one, [4, 20], "overlaps")
    assert (ours["loss"] != independent["loss"]).all()
    assert_agree(ours, independent, names)


@slow
def test_an_escape_that_only_noise_starts_is_unsupported():
    one = committee("batch", alpha=30.0, step=1.0, eta=0.25, labels=own.half_even, activation="square", hidden=1)
    one = one._replace(tolerance=0.02)
    curves = solve(one._replace(init_error=0.5), [2, 50])
    assert curves.status.tolist() == [[Status.OK, Status.UNSUPPORTED]]
    assert reasons(curves) == ["", method.PARTED]
    assert (solve(one, [2, 50]).status == Status.OK).all()


@slow
def test_rare_overshoots_get_a_caveat_and_then_no_number():
    curves = solve(committee("online", eta=0.08, tolerance=0.05, **SQUARE), [0, 0.3, 10])
    assert curves.status[0, :2].tolist() == [Status.OK] * 2
    assert reasons(curves) == ["", engine.OVERSHOOTS, engine.OVERSHOT]
    assert reasons(solve(committee("online", eta=0.005, tolerance=0.05, **SQUARE), [0.3])) == [""]


def test_an_unstable_step_diverges():
    curves = solve(committee("batch", alpha=1.0, step=0.5, activation="linear", eta=10.0), [1, 10, 1e5, INF])
    assert curves.status.tolist() == [[Status.OK] + [Status.DIVERGED] * 3]


def test_a_blow_up_by_rare_examples_is_not_blamed_on_the_plateau():
    curves = solve(committee("batch", alpha=2.0, step=0.5, eta=3.0, activation="square", tolerance=0.1), [1, 5])
    assert curves.status.tolist() == [[Status.UNSUPPORTED, Status.DIVERGED]]
    assert reasons(curves)[0] == engine.OVERSHOT


def test_the_start_is_exact_and_the_steady_state_is_unsupported():
    curves = solve(DESCENT, [0, 0.2, 1, INF])
    assert curves.status.tolist() == [[Status.OK] * 3 + [Status.UNSUPPORTED]]
    assert reasons(curves)[-1] == engine.NO_STEADY_STATE
    assert curves["time_reached"][0, :3].tolist() == [0, 0, 1]
    assert curves["Q"][0, 1] == pytest.approx(0.25)
    assert curves["train_loss"][0, 1] == curves["loss"][0, 1]
    assert curves["loss_uncertainty"][0, 1] == 0 < curves["loss_uncertainty"][0, 2]
    assert np.isnan([curves[name] for name in ("R", "gen_error", "train_error")]).all()
    assert "Q_matrix" not in curves.values


@pytest.mark.parametrize("one", [committee("online", alpha=1.0, tolerance=0.01), pytest.param(DESCENT, marks=slow)])
def test_a_time_out_of_reach_leaves_the_earlier_ones(one):
    curves = solve(one, [1, 1e9])
    assert curves.status.tolist() == [[Status.OK, Status.UNSUPPORTED]]
    assert reasons(curves)[1] == dynamics.BEYOND_REACH
    assert COMMITTEE_DMFT.cost(one, Request((1.0, 1e9))).seconds < 10


@pytest.mark.parametrize(
    ("one", "times", "words"),
    [
        (DESCENT._replace(hidden=9), (1,), "at most 8 units"),
        (DESCENT._replace(teacher_hidden=9), (1,), "at most 8 units"),
        (DESCENT._replace(alpha=math.inf), (1,), "committee_ode"),
        (DESCENT, (INF,), "no steady state"),
        (committee("batch", alpha=2.0, init_overlap=1e-6), (1,), "at least 1e-05"),
        (committee("batch", alpha=2.0, init_overlap=1e-3, activation="relu"), (1,), "at least 0.001"),
        (committee("batch", alpha=2.0, init_overlap=0, init_norm=1e-6), (1,), "at least 1e-05"),
    ],
)
def test_refusals(one, times, words):
    assert words in COMMITTEE_DMFT.refusal(one, Request(times))


@slow
@pytest.mark.parametrize(
    ("one", "time"), [(DESCENT, 20), (committee("batch", alpha=2.0), 3), (committee("online", alpha=1.0), 2)]
)
def test_the_forecast_is_near_the_work_done(one, time):
    request = Request((time,))
    assert 1 / 3 < COMMITTEE_DMFT.cost(one, request).seconds / COMMITTEE_DMFT.fill(one, Curves(1, request), 0) < 3


@slow
def test_the_uncertainty_is_the_scatter_of_independent_solutions(monkeypatch):
    solutions, drawn = [], draws.CommitteeDraws
    for first in range(0, 20_000, 1000):
        monkeypatch.setattr(estimate, "CommitteeDraws", lambda one, number, size, k=first: drawn(one, k + number, size))
        solutions.append(solve(MINI_BATCH._replace(head_rate=0.5, step=0.5, tolerance=0.01), [3]))
    for name in ("loss", "train_loss", "Q", "specialization", "head"):
        values, errors = (np.array([one[name + end] for one in solutions]) for end in ("", "_uncertainty"))
        assert 0.5 < values.std(ddof=1) / np.sqrt((errors**2).mean()) < 1.4, name
