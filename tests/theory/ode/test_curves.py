"""Learning curves against reference values, closed forms and independent integration."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad, solve_ivp
from scipy.special import erf, ndtr

from learndyn import rule
from learndyn.engine.curves import Request, Status
from learndyn.exceptions import RuleError
from tests.points import point
from tests.theory.ode.solving import ODE, Solution

C = math.sqrt(2 / math.pi)
BATCH = {"eta": 0.7, "init_norm": 1.3, "init_error": 0.4}

# From a separate program's integration of the flow equations for Q and R (Mace & Coolen, sections 2 to 4), to 1e-7:
# mode, rule, parameters, time, gen_error, Q.
REFERENCE = [
    ("online", "hebb", {}, 1, 0.336493119, 2.63661977),
    ("online", "hebb", {}, 10, 0.125397476, 74.6619772),
    ("online", "hebb", {}, 1e4, 0.00398941337, 63671978.2),
    ("batch", "hebb", BATCH, 5, 0.117550704, 11.7322872),
    ("online", "perceptron", {}, 1, 0.383733793, 0.824410369),
    ("online", "perceptron", {}, 10, 0.125287854, 1.23519094),
    ("online", "perceptron", {}, 1e4, 0.0129104596, 96.8531376),
    ("batch", "perceptron", BATCH, 5, 0.113596036, 0.77182835),
    ("online", "adatron", {}, 1, 0.410461479, 0.665025879),
    ("online", "adatron", {}, 10, 0.129022091, 0.309804965),
    ("online", "adatron", {}, 1e4, 0.000149982321, 0.285309943),
    ("batch", "adatron", BATCH, 5, 0.19331334, 0.66597197),
    ("online", "adatron", {"eta": 4}, 30, 0.314291449, None),
    ("online", "perceptron", {"weight_decay": 0.1, "temperature": 0.01}, 20, 0.180073744, 0.542712094),
    ("online", "hebb", {"schedule": "optimal"}, 10, 0.120111353, None),
    ("online", "perceptron", {"schedule": "optimal"}, 10, 0.0969050687, None),
    ("online", "adatron", {"schedule": "optimal"}, 10, 0.105403235, None),
    ("online", "perceptron", {"schedule": "normalizing"}, 10, 0.101286961, 1.0),
]


@pytest.mark.parametrize(("mode", "name", "parameters", "time", "error", "Q"), REFERENCE)
def test_reference_values(mode, name, parameters, time, error, Q):
    solution = Solution(mode, name, [time], **parameters)
    assert_allclose(solution["gen_error"], error, rtol=1e-7)
    if Q:
        assert_allclose(solution["Q"], Q, rtol=1e-7)


def test_the_optimal_rule_from_a_random_guess():
    solution = Solution("online", "optimal", [0, 2.088230, 6.436498, 15.243754, 1e8])
    assert_allclose(solution["gen_error"][:4], [0.5, 0.2, 0.1, 0.05], rtol=3e-7)
    assert solution["gen_error"][4] * 1e8 == pytest.approx(0.883400, abs=1e-6)
    assert solution["Q"][0] == 1 and np.isnan([solution["Q"][1:], solution["R"][1:]]).all()
    assert solution.status == [Status.OK] * 5 and "grow with N" in solution.reasons[1]


@pytest.mark.parametrize("scale", [{"temperature": 0.1}, {"init_bias": 0.5}])
def test_a_length_that_grows_with_n_is_refused_if_decay_brings_it_back_to_a_scale(scale):
    solution = Solution("online", "optimal", [10], weight_decay=0.5, **scale)
    assert solution.status == [Status.UNSUPPORTED] and "ln N" in solution.reasons[0]


def test_the_optimal_rule_keeps_the_length_in_step_with_the_overlap():
    """dJ/J = dω/ω under eq. 57."""
    solution = Solution("online", "optimal", [1, 50], init_error=0.3, init_norm=2.0)
    assert_allclose(np.sqrt(solution["Q"]), 2 * np.cos(np.pi * solution["gen_error"]) / np.cos(0.3 * np.pi), rtol=1e-8)


@pytest.mark.parametrize("mode", ["online", "batch"])
@pytest.mark.parametrize(("init_norm", "init_error"), [(0, 0.5), (1, 0), (1, 1), (2, 0.7)])
@pytest.mark.parametrize("temperature", [0, 0.05])
def test_hebb_from_every_start(mode, init_norm, init_error, temperature):
    t, eta, decay, kept = np.array([1e-6, 0.5, 3, 40, np.inf]), 0.8, 0.2, 0.8
    start = {"init_norm": init_norm, "init_error": init_error}
    solution = Solution(mode, "hebb", t, eta=eta, weight_decay=decay, temperature=temperature, label_noise=0.1, **start)
    R0, P0 = point(mode, "hebb", **start).start_overlaps
    R = R0 * np.exp(-decay * t) - eta * kept * C * np.expm1(-decay * t) / decay
    noise = (mode == "online") * eta**2 + 2 * temperature
    P = np.sqrt(P0**2 * np.exp(-2 * decay * t) - noise * np.expm1(-2 * decay * t) / (2 * decay))
    assert_allclose(solution["R"], R, rtol=1e-7, atol=1e-12)
    assert_allclose(solution["Q"], R**2 + P**2, rtol=1e-7)
    assert_allclose(solution["gen_error"], np.arctan2(P, R) / np.pi, rtol=1e-7)


@pytest.mark.parametrize("labels", ["sign", "linear", "random", "parity"])
def test_adaline_with_biases_and_every_kind_of_label(labels):
    eta, decay, T, phi, flip, rate = 0.6, 0.1, 0.02, 0.5 * (labels in ("sign", "linear")), 0.15, 0.7
    mean, overlap, square = {
        "sign": (erf(phi / math.sqrt(2)), C * math.exp(-(phi**2) / 2), 1),
        "linear": (phi, 1, 1 + phi**2),
    }.get(labels, (0, 0, 1))
    m, c = (1 - 2 * flip) * mean, (1 - 2 * flip) * overlap

    def velocity(_, y):
        Q, R, bias = y
        ff = square - 2 * (c * R + m * bias) + Q + bias**2
        dQ = 2 * eta * (c * R - Q) + eta**2 * ff - 2 * decay * Q + 2 * T
        return dQ, eta * (c - R) - decay * R, rate * eta * (m - bias)

    expected = solve_ivp(velocity, (0, 5), [1, 0, -0.4], "DOP853", [0.5, 5], rtol=1e-12, atol=1e-13).y
    given = {"labels": labels, "label_noise": flip, "teacher_bias": phi, "bias_rate": rate, "init_bias": -0.4}
    solution = Solution("online", "adaline", [0.5, 5], eta=eta, weight_decay=decay, temperature=T, **given)
    assert_allclose([solution["Q"], solution["R"], solution["bias"]], expected, rtol=1e-8, atol=1e-11)
    assert np.isnan(solution["gen_error"]).all() == (labels in ("random", "parity"))


@rule
def odd(x: float, label: float, norm: float, time: float, error: float, moving: float = 0.0) -> float:
    """A ramp, a jump and a narrow window. With `moving` they drift."""
    s = label * x / (1 + moving * (norm + 0.1 * time + error))
    return label * (max(-0.377 - s, 0.0) + 0.5 * (s < 0.0123) + 4.0 * (0.731 < s < 0.761))


@rule
def still(x: float, label: float) -> float:
    s = label * x
    return label * (max(-0.377 - s, 0.0) + 0.5 * (s < 0.0123) + 4.0 * (0.731 < s < 0.732))


@pytest.mark.parametrize("moving", [0, 1])
def test_kinks_and_jumps_at_odd_places(moving):
    def velocity(t, y):
        Q, R = y
        J, P = math.sqrt(Q), math.sqrt(Q - R * R)
        E = math.atan2(P, R) / math.pi
        scale = 1 + moving * (J + 0.1 * t + E)
        edges = [-12 * J, *(scale * s for s in (-0.377, 0.0123, 0.731, 0.761 if moving else 0.732)), 12 * J]

        def average(weight):
            """Over S = 1, doubled by symmetry. Given x, y has mean Rx/Q and width P/J."""

            def integrand(x):
                f = odd(x, 1.0, J, t, E, 1.0) if moving else still(x, 1.0)
                h = R * x / (J * P)
                p = ndtr(h)
                return weight(f, x, p, R * x / Q * p + P / J * C / 2 * math.exp(-h * h / 2)) * math.exp(
                    -x * x / (2 * Q)
                )

            return C / J * quad(integrand, edges[0], edges[-1], points=edges[1:-1], epsabs=1e-12, epsrel=1e-12)[0]

        return average(lambda f, x, p, y: (2 * f * x + f * f) * p), average(lambda f, x, p, y: f * y)

    expected = solve_ivp(velocity, (0, 2), [1, 0], "DOP853", [2], rtol=1e-10, atol=1e-11).y
    solution = Solution("online", odd, [2], moving=1) if moving else Solution("online", still, [2])
    assert_allclose([solution["Q"], solution["R"]], expected, rtol=1e-8)


def test_a_kinked_rule_on_real_labels():
    """The perceptron's force is y on two wedges of angle a, where the averages are elementary."""

    def velocity(_, y):
        J, a = y
        s, c = math.sin(a), math.cos(a)
        ff, fu = (a - s * c) / math.pi, (a * c - s) / math.pi
        return fu + ff / (2 * J), -(ff - c * fu) / (s * J) + ff * c / (2 * J * J * s)

    J, a = solve_ivp(velocity, (0, 30), [1, math.pi / 2], "DOP853", [2, 30], rtol=1e-12, atol=1e-13).y
    solution = Solution("online", "perceptron", [2, 30], labels="linear")
    assert_allclose([solution["Q"], solution["gen_error"]], [J**2, a / np.pi], rtol=1e-8)


def test_the_perceptrons_gully_out_to_a_million():
    def velocity(_, y):  # eqs. 24 and 25
        J, E = y
        a, root = math.pi * E, math.sqrt(2 * math.pi)
        dJ = -2 * math.sin(a / 2) ** 2 / root + E / (2 * J)
        return dJ, -math.sin(a) / (math.pi * root * J) + E / (2 * math.pi * J * J * math.tan(a))

    J, E = solve_ivp(velocity, (0, 1e6), [1, 0.5], "LSODA", [1e6], rtol=1e-12, atol=1e-16).y
    solution = Solution("online", "perceptron", [1e6])
    assert_allclose([solution["Q"], solution["gen_error"]], [J**2, E], rtol=1e-8)


def test_decay_leaves_adatrons_error_alone_after_its_length_underflows():
    times = [10, 1e6]
    decayed, free = Solution("online", "adatron", times, weight_decay=0.5), Solution("online", "adatron", times)
    assert_allclose(decayed["gen_error"], free["gen_error"], rtol=1e-8)
    assert_allclose(decayed["Q"], free["Q"] * [math.exp(-10), 0], rtol=1e-8)


def test_a_perfect_perceptron_stays_perfect():
    solution = Solution("online", "perceptron", [10, np.inf], init_error=0)
    assert solution["gen_error"].tolist() == [0, 0] and solution["Q"].tolist() == [1, 1]


@rule
def delayed(x: float, label: float, time: float) -> float:
    return label if time > 2 else 0.0


@pytest.mark.parametrize("start", [{"init_norm": 0}, {"init_error": 0}, {}])
def test_a_force_that_sets_in_later(start):
    late, hebb = Solution("online", delayed, [1, 3, 7], **start), Solution("online", "hebb", [0, 1, 5], **start)
    assert_allclose([late["Q"], late["gen_error"]], [hebb["Q"], hebb["gen_error"]], rtol=1e-7)


@pytest.mark.parametrize("constraint", ["decay", "normalize"])
def test_spherical_hebb_follows_equation_37(constraint):
    def velocity(_, w):
        return 0.25 * C * (1 - w * w) - w * 0.25**2 / 2  # the rate counts in units of the length

    overlap = solve_ivp(velocity, (0, 9), [0], "DOP853", [1, 9], rtol=1e-12, atol=1e-13).y[0]
    solution = Solution("online", "hebb", [1, 9], eta=0.5, init_norm=2.0, constraint=constraint)
    assert_allclose([solution["Q"], solution["R"]], [[4, 4], 2 * overlap], rtol=1e-8)


def test_input_noise_widens_the_angle():
    solution = Solution("online", "hebb", [3], input_noise=0.75)
    assert_allclose(np.cos(np.pi * solution["test_error"]), np.cos(np.pi * solution["gen_error"]) / 1.25, rtol=1e-12)


def test_a_blow_up_spares_earlier_times():
    solution = Solution("online", "adaline", [1, 100], eta=3)
    assert solution.status == [Status.OK, Status.DIVERGED] and solution["Q"][0] > 1


def test_weights_that_shrink_to_nothing_have_no_error():
    solution = Solution("batch", "perceptron", [1, 100], label_noise=0.1)
    assert solution["Q"][1] == 0 and np.isnan(solution["gen_error"]).tolist() == [False, True]
    assert "shrunk to 0" in solution.reasons[1]


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [
        ("hebb", {"schedule": "normalizing"}, "lengthens"),
        ("adaline", {"schedule": "optimal"}, "eq. 45"),
        ("perceptron", {"schedule": "optimal", "eta": 2.5}, "diverges"),
    ],
)
def test_schedules_that_do_not_apply(name, parameters, words):
    solution = Solution("online", name, [1], **parameters)
    assert solution.status == [Status.UNSUPPORTED] and words in solution.reasons[0]


@pytest.mark.parametrize(
    ("mode", "parameters", "words"),
    [
        ("online", {"alpha": 2}, "alpha = inf"),
        ("batch", {"schedule": "optimal"}, "mode: online"),
        ("online", {"schedule": "optimal", "labels": "random"}, "teacher"),
        ("online", {"schedule": "optimal", "init_error": 0.6}, "above 1/2"),
        ("batch", {"step": 1e-9}, "raise step"),
    ],
)
def test_refusals(mode, parameters, words):
    assert words in ODE.refusal(point(mode, "perceptron", **parameters), Request((1.0,)))


def test_a_rule_that_returns_nan_is_named():
    @rule
    def root(x: float, label: float) -> float:
        return label * math.sqrt(3 - x)

    with pytest.raises(RuleError, match="root"):
        Solution("online", root, [1])


@pytest.mark.parametrize(("name", "schedule"), [("optimal", "constant"), ("adatron", "optimal")])
def test_decay_cannot_hold_a_length_that_the_first_steps_miss(name, schedule):
    def solution(constraint, **more):
        return Solution("online", name, [0, 2], schedule=schedule, constraint=constraint, **more)

    decay, normalize = solution("decay"), solution("normalize")
    assert decay.status == [Status.OK] * 2 and "constraint: normalize" in decay.reasons[1]
    assert_allclose([decay["Q"], decay["R"]], [[1, np.nan], [0, np.nan]])
    assert_allclose(decay["gen_error"], normalize["gen_error"], rtol=1e-8)
    assert_allclose([normalize["Q"], solution("decay", init_error=0.4)["Q"]], 1)
    assert solution("decay", temperature=0.01).status == [Status.OK, Status.UNSUPPORTED]


@pytest.mark.parametrize("name", ["hebb", "perceptron", "adaline"])
def test_decay_restores_the_length_if_the_force_grows_more_slowly(name):
    assert_allclose(Solution("online", name, [2], schedule="optimal", constraint="decay")["Q"], 1)
