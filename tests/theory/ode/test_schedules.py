"""Users' schedules, and rules that ask for the time, against closed forms."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from learndyn import rule, schedule
from learndyn.engine.curves import Status
from learndyn.exceptions import RuleError
from tests.theory.ode import functions as own
from tests.theory.ode.solving import Solution

C = math.sqrt(2 / math.pi)
NOISY = {"labels": "linear", "teacher_noise": 0.5, "eta": 0.6}
AT = 3.14159
CASES = [
    (own.cosine, {}, [1, 8]),
    (own.stairs, {}, [2, 5]),
    (own.stairs, {"first": 0.0}, [2, 5]),
    (own.pulse, {}, [AT, AT + 1e-3]),
    (own.pulse, {"at": 7.0, "width": 1e-6, "floor": 0.1, "area": 1e-3}, [7, 7 + 1e-6]),
    (own.bump, {}, [AT - 0.01, AT, AT + 0.01]),
    (own.power_law, {}, []),
    (own.wave, {}, []),
    (own.wave, {"mean": 0.5}, []),  # negative at times
]


def integrate(velocity, start, rate, breaks, times):
    """The states at `times`, piece by piece. `velocity` takes the rate and the state."""
    edges, states = sorted({0, *breaks, *times}), {0: start}
    for a, b in itertools.pairwise(edges):

        def inside(t, y, a=a, b=b):
            return velocity(rate(min(max(t, a + 1e-14), b - 1e-14)), y)

        states[b] = solve_ivp(inside, (a, b), states[a], "DOP853", rtol=1e-12, atol=1e-16).y[:, -1]
    return np.array([states[t] for t in times]).T


@pytest.mark.parametrize(("function", "keywords", "breaks"), CASES)
def test_noisy_adaline(function, keywords, breaks):
    """With D = |J − B|², ⟨f²⟩ = D + σ². Across the teacher the weights decay as exp(−∫η)."""

    def velocity(eta, state):
        D, R, _ = state
        return -2 * eta * D + eta**2 * (D + 0.25), eta * (1 - R), eta

    times = [0.5, 2, 5, 10]
    D, R, dose = integrate(velocity, [2, 0, 0], lambda t: 0.6 * function(t, **keywords), breaks, times)
    solution = Solution("online", "adaline", times, ["two_time"], schedule=function, **keywords, **NOISY)
    assert_allclose([2 * solution["loss"], solution["R"]], [D + 0.25, R], rtol=1e-7, atol=1e-10)
    assert_allclose(solution["response"][:, 0], np.exp(dose[0] - dose), rtol=1e-7)


@pytest.mark.parametrize("mode", ["online", "batch"])
@pytest.mark.parametrize("start", [{"init_norm": 0}, {"init_error": 0}])
@pytest.mark.parametrize(("function", "keywords", "breaks"), [CASES[0], CASES[2], CASES[3], CASES[7]])
def test_hebb_sets_out_from_rest_at_rate_0(mode, start, function, keywords, breaks):
    times, R0 = [4, 10], start.get("init_norm", 1)
    dose, heat = integrate(lambda eta, _: (eta, eta**2), [0, 0], lambda t: function(t, **keywords), breaks, times)
    solution, R = Solution(mode, "hebb", times, schedule=function, **keywords, **start), R0 + C * dose
    assert_allclose([solution["R"], solution["Q"]], [R, R**2 + heat * (mode == "online")], rtol=1e-7)
    if mode == "online":
        assert_allclose(solution["R_spread"] ** 2, (1 - C**2) * heat, rtol=1e-4)
        # Q = R² + P², where P² sums N squares, each of variance `heat`/N, and so has the variance 2·heat²/N.
        assert_allclose(solution["Q_spread"] ** 2, 4 * R**2 * (1 - C**2) * heat + 2 * heat**2, rtol=1e-4)


def test_averaged_weights_across_a_jump():
    """Batch Hebb's R is C·∫η, and the mean of ∫η from t = 1 to 4 is 13/6."""
    solution = Solution("batch", "hebb", [4], schedule=own.stairs, averaging_time=3)
    assert_allclose([solution["R"], solution["Q"]], [[C * 13 / 6], [1 + (C * 13 / 6) ** 2]], rtol=1e-8)


@pytest.mark.parametrize("setting", [{"mode": "online"}, {"mode": "batch", "step": 0.25}])
@pytest.mark.parametrize(("function", "built_in"), [(own.one, "constant"), (own.own_inverse_time, "inverse_time")])
def test_a_copy_of_a_built_in_schedule_gives_its_numbers(setting, function, built_in):
    times = [1, 30] + [np.inf] * (built_in == "constant")
    ours, theirs = (
        Solution(rule="adaline", times=times, schedule=s, weight_decay=0.1, eta=0.2, **setting)
        for s in (function, built_in)
    )
    assert ours.status == [Status.OK] * len(times)
    for name in ("Q", "R", "Q_spread"):
        assert_allclose(ours[name], theirs[name], rtol=1e-4 if "spread" in name else 1e-8)


def test_steps_take_the_rate_at_their_middle():
    factors = np.cumprod([1 - 0.5 * 0.6 * own.cosine(t) for t in np.arange(0.25, 10, 0.5)])
    solution = Solution("batch", "adaline", [1.5, 5, np.inf], step=0.5, schedule=own.cosine, **NOISY)
    assert_allclose(solution["R"], 1 - factors[[2, 9, -1]], rtol=1e-9)


@pytest.mark.parametrize(
    ("parameters", "rate"),
    [
        ({"schedule": own.stairs}, 0.06),
        ({"schedule": own.stairs, "at": 1e13}, 0.06),
        ({"schedule": own.stairs, "last": 1e-14}, 0.0),
        ({"schedule": own.power_law}, 0.0),
    ],
)
def test_the_steady_state_is_that_of_the_last_rate(parameters, rate):
    solution = Solution("online", "adaline", [np.inf], **parameters, **NOISY)
    assert_allclose([solution["R"], solution["Q"]], [[1], [1 + 0.25 * rate / (2 - rate)]], rtol=1e-8)


@pytest.mark.parametrize(
    ("parameters", "dose"),
    [
        ({"schedule": own.cosine}, 4),
        ({"schedule": own.pulse, "at": 1e6, "width": 1}, 0.01),
        ({"schedule": own.power_law, "power": 2}, 1),
    ],
)
def test_a_rate_that_is_spent_leaves_the_student_where_it_is(parameters, dose):
    assert_allclose(Solution("batch", "adaline", [np.inf], **parameters, **NOISY)["R"], -math.expm1(-0.6 * dose))


@pytest.mark.parametrize(
    "parameters",
    [
        {"schedule": own.wave},
        {"schedule": own.power_law, "power": 0.05},
        {"schedule": own.power_law, "power": 1, "eta": 0.01},
        {"schedule": own.power_law, "power": 1, "eta": 1e-12},
        {"schedule": own.power_law, "mode": "batch", "step": 0.1},
    ],
)
def test_no_steady_state_is_made_up(parameters):
    solution = Solution(rule="adaline", times=[1, np.inf], **{"mode": "online"} | NOISY | parameters)
    assert solution.status == [Status.OK, Status.UNSUPPORTED] and "finite times" in solution.reasons[1]


@pytest.mark.slow
def test_schedules_that_are_no_number():
    @schedule
    def pole(time: float) -> float:
        return 1 / time

    @schedule
    def root(time: float) -> float:
        return math.sqrt(2 - time)

    solution = Solution("online", "hebb", [1], schedule=pole)
    assert solution.status == [Status.UNSUPPORTED] and "'pole' is infinite" in solution.reasons[0]
    assert Solution("online", "hebb", [2], schedule=root)["Q"] == pytest.approx(3 + C**2 * 32 / 9)
    with pytest.raises(RuleError, match="root"):
        Solution("online", "hebb", [3], schedule=root)


def test_a_force_that_diverges_at_the_start_cannot_be_warmed_up():
    solution = Solution("online", "optimal", [1], schedule=own.cosine)
    assert solution.status == [Status.UNSUPPORTED] and "starts from 0" in solution.reasons[0]


def test_a_rule_that_fades_is_a_schedule():
    ours = Solution("online", own.fading_adaline, [3, 10], **NOISY)
    theirs = Solution("online", "adaline", [3, 10], schedule=own.cosine, ramp=0, period=10, **NOISY)
    assert_allclose([ours["Q"], ours["R"]], [theirs["Q"], theirs["R"]], rtol=1e-8)


@rule
def clipped_later(x: float, label: float, time: float) -> float:
    return min(max(label - x, -1.0), 1.0) if 1 < time < 2 else label - x


@pytest.mark.slow
def test_a_rule_that_changes_its_form():
    """The residual is Gaussian with variance D, and a clip at ±1 keeps the share erf(1/√2D) of its slope."""

    def velocity(clipped, state):
        D, R = state
        slope = math.erf(1 / math.sqrt(2 * D)) if clipped else 1.0
        return -2 * slope * D, slope * (1 - R)

    _, R = integrate(velocity, [10, 0], lambda t: 1 < t < 2, [1, 2], [1.5, 3])
    assert_allclose(Solution("batch", clipped_later, [1.5, 3], labels="linear", init_norm=3)["R"], R, rtol=1e-7)
