"""Plateaus and steady states of committee_ode, against published values. All have erf units and a = b = 1."""

import math

import numpy as np
import pytest

import learndyn
from learndyn.engine.curves import Status
from learndyn.model.committee_measures import measure
from learndyn.theory.committee.flow import Flow
from learndyn.theory.committee.symmetry import Coordinates
from learndyn.theory.committee.trajectory import follow
from tests.theory.committee.solving import INF, Solution, committee

slow = pytest.mark.slow


@pytest.mark.parametrize("K", [2, 3, 4])
def test_the_plateau_of_saad_and_solla(K):
    """Saad & Solla 1995, quoted second-hand. Their limit of small eta is the gradient flow."""
    given = {"mode": "batch", "hidden": K, "teacher_hidden": K}
    found = Solution(INF, overlap=0, init_norm=0, **given)
    np.testing.assert_allclose(found["Q_matrix"], 1 / (2 * K - 1), 1e-8)
    np.testing.assert_allclose(found["R_matrix"], 1 / math.sqrt(K * (2 * K - 1)), 1e-8)
    assert found["loss"][0] == pytest.approx(K / math.pi * (math.pi / 6 - K * math.asin(1 / (2 * K))))
    assert found.status == [Status.OK]
    assert "only the start's exact symmetry holds it" in found.reasons[0]

    tau = math.pi / (2 * K) * math.sqrt(2 * K - 1) * (2 * K + 1) ** 1.5
    R = Solution([7 * tau, 8 * tau], overlap=1e-7, init_norm=0.01, **given)["R_matrix"]
    early, late = R[:, 0, 0] - R[:, 0, 1]
    assert math.log(late / early) == pytest.approx(1, abs=1e-3)


def test_a_symmetric_start_never_leaves_the_plateau():
    found = Solution([600, 1e9, INF], overlap=0)
    assert found["specialization"].tolist() == [0, 0, 0]
    assert [bool(reason) for reason in found.reasons] == [False, False, True]


@pytest.mark.parametrize(
    ("init_norm", "expected"), [(0, (0.487, 0.606, 0.606, 0.124)), (0.5, (0.520, 1.081, 0.133, 0.0652))]
)
def test_the_two_plateaus_of_biehl_riegler_and_woehler(init_norm, expected):
    """Biehl, Riegler & Wöhler 1996, quoted second-hand: R, Q_11, Q_12 and the loss at eta = 2."""
    found = Solution(INF, eta=2, overlap=0, init_norm=init_norm)
    assert (found["R_matrix"][0, 0, 0], *found["Q_matrix"][0, 0]) == pytest.approx(expected[:3], abs=5e-4)
    assert f"{found['loss'][0]:.3g}" == str(expected[3])


# Saad & Solla 1995 (second-hand) give 1.62 at K = 3. The digits are from the Jacobian of an independent code.
@pytest.mark.parametrize(
    ("K", "rate"), [(1, 4.0558), (2, 2.3068), pytest.param(3, 1.6207, marks=slow), pytest.param(10, 0.5258, marks=slow)]
)
def test_the_largest_stable_rate(K, rate):
    given = {"hidden": K, "teacher_hidden": K, "overlap": 0.99, "init_norm": 1}
    below, above = (Solution(INF, eta=rate + change, **given) for change in (-1e-4, 1e-4))
    assert below["loss"][0] < 1e-9 < 1e-6 < above["loss"][0]
    assert below.reasons == [""]
    assert "above the largest stable rate" in above.reasons[0]


GOLDT = {"eta": 0.05, "teacher_noise": 0.01}


def excess_loss(p, R, a, time):
    """From a start that no parameter gives, so the flow is followed directly."""
    flow = Flow(p, Coordinates(p))
    flow.start = flow.coordinates.of_student(R, np.zeros((len(R), len(R))), a)
    R, P, a = flow.coordinates.student(follow(flow, [time], steady=False, budget=10).states[0])
    return measure(p, [R], [P], [a])["loss"][0] - p.teacher_noise**2 / 2


@pytest.mark.parametrize(("K", "expected"), [(2, 9.3909e-7), (4, 2.6464e-6), (6, 4.4720e-6)])
def test_extra_units_raise_the_final_loss_under_a_fixed_second_layer(K, expected):
    """From the formula in the public notebook of Goldt et al. 2019, where the extra units rest at 0."""
    assert excess_loss(committee(hidden=K, **GOLDT), np.eye(K, 2), np.ones(K), 2e4) == pytest.approx(expected, rel=1e-4)
    if K == 2:
        assert Solution(INF, **GOLDT)["loss"][0] - 5e-5 == pytest.approx(expected, rel=1e-4)


def test_extra_units_lower_the_final_loss_under_a_trained_second_layer():
    """Goldt et al. 2019, recalled: with K/M copies of each teacher it is proportional to M/K."""
    losses = []
    for n in (1, 2, 3):
        R, a = np.tile(np.eye(2), (n, 1)), np.full(2 * n, 1 / n)
        losses.append(n * excess_loss(committee(hidden=2 * n, head_rate=1, **GOLDT), R, a, 1e5))
    assert losses[1:] == pytest.approx([losses[0]] * 2, rel=0.02)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"eta": 5}, "grow for ever"),
        ({"mode": "batch", "activation": "linear", "temperature": 0.1}, "grow for ever"),
        ({"mode": "batch", "activation": "linear", "hidden": 1, "step": 2.0}, "oscillating"),
    ],
)
def test_no_steady_state(parameters, words):
    found = Solution([3, INF], **parameters)
    assert found.status == [Status.OK, Status.DIVERGED]
    assert words in found.reasons[1]


def test_a_schedule_that_never_rests_has_no_steady_state_here():
    assert Solution([3, INF], schedule="inverse_time").status == [Status.OK, Status.UNSUPPORTED]


def test_a_limit_that_is_neared_as_a_power_of_time():
    """Two relu units share each teacher, and align with it as 1/t."""
    found = Solution(INF, mode="batch", activation="relu", hidden=4)
    assert found.status == [Status.OK]
    assert 0 < 1 - found["specialization"][0] < found["specialization_uncertainty"][0] < 1e-4


@slow
def test_a_sampled_steady_state_is_the_end_of_the_curve():
    given = {"activation": "relu", "eta": 0.5, "weight_decay": 0.05, "teacher_noise": 0.2}
    steady, late = Solution(INF, **given), Solution(400, **given)
    for name in ("loss", "Q", "specialization"):
        steady.assert_near(name, late[name], late.error(name))


@slow
def test_searches_find_the_largest_stable_rate_and_the_escape_time():
    given = {"mode": "online", "rule": "adaline", "network": "committee", "labels": "linear", "init_norm": 0.5}
    given |= {"hidden": 2, "teacher_hidden": 2, "init_overlap": 0.01}
    rate = {"threshold": "loss > 1e-6", "over": "eta", "at": INF, "within": [0.5, 6]}
    escape = {"threshold": "specialization > 0.5", "over": "time", "within": [1, 1000]}
    assert learndyn.solve(**given, search={"rate": rate})["search/rate"].value.item() == pytest.approx(2.3068, abs=3e-4)
    found = learndyn.solve(**given, search={"escape": escape})["search/escape"]
    assert found.value.item() == pytest.approx(83.30, abs=0.01)
