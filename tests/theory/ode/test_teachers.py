"""Noisy teachers and users' teachers, against closed forms, plain quadrature and simulation."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import learndyn
from learndyn import rule, teacher
from learndyn.engine.base import Context
from learndyn.engine.curves import Status
from learndyn.exceptions import RuleError
from learndyn.model.force import Force
from learndyn.model.labels import unflipped
from learndyn.simulation.online.chain import Chain
from learndyn.theory.ode import schedule_table
from learndyn.theory.ode.averages import Averages
from tests.points import compute, point
from tests.theory.ode import functions as own
from tests.theory.ode.solving import Solution, assert_mean

C = math.sqrt(2 / math.pi)
BIASED = {"teacher_bias": 0.4, "init_bias": -0.3, "bias_rate": 0.7, "label_noise": 0.1}
VARIABLES = ("Q", "R", "bias", "gen_error", "train_error", "loss", "Q_spread", "R_spread", "gen_error_spread")
slow = pytest.mark.slow


def assert_same(a, b, rtol=1e-7, variables=VARIABLES):
    assert a.status == b.status == [Status.OK] * len(a.status)
    for name in variables:
        assert_allclose(a[name], b[name], rtol=1e-4 if "spread" in name else rtol, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("mode", ["online", "batch"])
@pytest.mark.parametrize(
    ("name", "labels", "built_in", "more"),
    [
        ("perceptron", own.own_sign, {}, {}),
        ("adatron", own.own_sign, {}, BIASED),
        ("adaline", own.own_linear, {"labels": "linear"}, {"teacher_noise": 0.5, **BIASED}),
        pytest.param(own.huber, own.own_linear, {"labels": "linear"}, {"teacher_noise": 0.5}, marks=slow),
        pytest.param("adaline", own.blurred, {"labels": "linear", "teacher_noise": 0.5}, BIASED, marks=slow),
        pytest.param("perceptron", own.probit, {"teacher_noise": 0.5}, {"label_noise": 0.1}, marks=slow),
    ],
)
def test_a_copy_of_a_built_in_teacher_gives_its_numbers(mode, name, labels, built_in, more):
    ours, theirs = (Solution(mode, name, [1.5], eta=0.5, **given, **more) for given in ({"labels": labels}, built_in))
    assert_same(ours, theirs)


@rule
def quadratic(x: float, label: float) -> float:
    return 0.3 - 0.5 * x + label * label * x - 0.1 * x * x * label


@rule
def robust(x: float, label: float) -> float:
    return math.atan(0.5 * (label - x))


@rule
def smooth(x: float, label: float) -> float:
    return math.sin(0.5 * label) - 0.3 * x * math.cos(0.4 * label)


@pytest.mark.parametrize(
    ("name", "labels", "sigma"),
    [
        (smooth, "sign", 0.6),
        (smooth, own.wedge, 0),
        (smooth, own.band, 0),
        ("adaline", "linear", 0.6),
        pytest.param(quadratic, "linear", 0.6, marks=slow),
        pytest.param(smooth, "linear", 0.6, marks=slow),
        pytest.param(quadratic, own.relu, 0.6, marks=slow),
        pytest.param(robust, own.soft, 0.6, marks=slow),
        pytest.param(smooth, own.wedge, 0.6, marks=slow),
        pytest.param(smooth, own.outliers, 0, marks=slow),
        pytest.param(quadratic, own.outliers, 0.6, marks=slow),
    ],
)
def test_every_moment_against_a_plain_product_rule(name, labels, sigma):
    def normal(breaks, count):
        edges = np.unique(np.r_[-9, -4, breaks, 4, 9])
        nodes, weights = np.polynomial.legendre.leggauss(count)
        half = np.diff(edges)[:, None] / 2
        x = (edges[:-1, None] + half * (1 + nodes)).ravel()
        return x, (half * weights).ravel() * np.exp(-x * x / 2) * C / 2

    phi, flip, (norm, cos, sin, bias) = 0.25, 0.2, (1.3, 0.6, 0.8, -0.4)
    p = point("online", name, labels=labels, teacher_noise=sigma, teacher_bias=phi, label_noise=flip)
    hermite = np.polynomial.hermite_e.hermegauss(24)
    normals = hermite[0], hermite[1] * C / 2
    rules = [normal(np.array([-1.3, -0.6, 0, 0.2, 0.6, 2]) - phi, 14), normals]
    rules += [normal([-1.7, 0, 1.7], 16) if p.labels.asks else ([0.0], [1.0]), normals if sigma else ([0.0], [1.0])]
    if p.labels.asks and sigma:  # a polynomial, for which few nodes are exact
        few = np.polynomial.hermite_e.hermegauss(7)
        rules[1] = rules[3] = few[0], few[1] * C / 2
    if labels == "sign":  # the jump is in (z + σg)/k, so that is the first variable
        k = math.hypot(1, sigma)
        rules[0] = normal([-phi / k], 24)
    z, w, noise, g = np.meshgrid(*(nodes for nodes, _ in rules), indexing="ij", sparse=True)
    if labels == "sign":
        z, g = (z - sigma * g) / k, (sigma * z + g) / k
    chance = np.einsum("a,b,c,d->abcd", *(weights for _, weights in rules))
    u, v, S = cos * z + sin * w, sin * z - cos * w, unflipped(p, z, noise, g)
    expected = 0
    for share, f in ((1 - flip, Force(p)(norm * u + bias, S)), (flip, Force(p)(norm * u + bias, -S))):
        factors = [(1, 1), (1, u), (1, v), (2, 1), (2, u), (2, v), (2, u * u), (2, u * v), (2, v * v)]
        factors += [(3, 1), (3, u), (3, v), (4, 1)]
        powers = {1: chance * f, 2: chance * f * f, 3: chance * f * f * f, 4: chance * (f * f) ** 2}
        expected = expected + share * np.array([(powers[n] * factor).sum() for n, factor in factors])
    assert_allclose(Averages(p, nodes=16)(norm, cos, sin, bias, 0.0, 0.0), expected, rtol=2e-6, atol=1e-7)


def retrieval_velocity(eta, sigma):
    """By Wick's theorem, for f = (y² + σg − x²)x."""

    def velocity(_, state):
        Q, R = state
        ff = 3 * Q + 12 * R * R - 6 * Q * Q - 24 * Q * R * R + 15 * Q**3 + sigma**2 * Q
        return 2 * eta * (Q + 2 * R * R - 3 * Q * Q) + eta**2 * ff, 3 * eta * R * (1 - Q)

    return velocity


@pytest.mark.parametrize(("overlap", "sigma", "rtol"), [(1e-3, 0, 1e-7), (-1e-3, 0.5, 1e-7), (1e-8, 0, 1e-5)])
def test_phase_retrieval_escapes_from_a_small_overlap(overlap, sigma, rtol):
    times, start = [10, 60, 120, 300], {"init_error": math.acos(overlap) / math.pi, "teacher_noise": sigma}
    R0 = point("online", own.retrieval, **start).start_overlaps[0]
    Q, R = solve_ivp(retrieval_velocity(0.04, sigma), (0, 300), [1, R0], "DOP853", times, rtol=1e-12, atol=1e-22).y
    solution = Solution("online", own.retrieval, times, labels=own.square, eta=0.04, **start)
    assert_allclose([solution["Q"], solution["R"]], [Q, R], rtol=rtol)
    assert abs(R[0]) < 0.01 and abs(R[-1]) > 0.95


@rule
def amplitude(x: float, label: float) -> float:
    return math.copysign(label, x) - x


@pytest.mark.parametrize(
    ("mode", "name", "labels"),
    [("online", own.retrieval, own.square), pytest.param("batch", amplitude, own.magnitude, marks=slow)],
)
def test_phase_retrieval_stays_at_overlap_0(mode, name, labels):
    bias = {"bias_rate": 0.3, "init_bias": 0.1} if name is own.retrieval else {}  # `amplitude` would fit by bias alone
    solution = Solution(mode, name, [2000, np.inf], labels=labels, eta=0.04, **bias)
    assert solution["R"][0] == 0 and solution.status == [Status.OK, Status.DIVERGED]
    assert "unstable" in solution.reasons[1]


@pytest.mark.parametrize(
    ("given", "overlap"),
    [
        ({"labels": own.wedge}, C * (2 * math.exp(-0.18) - 1)),
        ({"labels": own.wedge, "a": 2}, C * (2 * math.exp(-2) - 1)),
        ({"labels": own.band}, C * (math.exp(-0.02) - math.exp(-0.845))),
        ({"labels": own.relu}, 0.5),
        ({"teacher_noise": 0.75}, C / 1.25),
    ],
)
def test_batch_hebb_down_to_tiny_angles(given, overlap):
    t = np.array([1, 15])
    solution = Solution("batch", "hebb", t, ["two_time"], weight_decay=1.0, **given)
    R = -overlap * np.expm1(-t)
    assert_allclose([solution["R"], solution["Q"]], [R, R**2 + np.exp(-2 * t)], rtol=1e-8)
    assert_allclose(solution["response"][1, 0], math.exp(-14), rtol=1e-6)


@pytest.mark.parametrize("sin", [1e-2, 1e-6, 1e-12])
def test_the_jumps_of_a_wedge_turn_the_student_at_any_angle(sin):
    """For Adaline ⟨fv⟩ = ⟨Sz⟩ sin a, all of it from the three layers."""
    moments = Averages(point("batch", "adaline", labels=own.wedge))(0.7, math.sqrt(1 - sin**2), sin, 0.0, 0.0, 0.0)
    assert moments[2] / sin == pytest.approx(C * (2 * math.exp(-0.18) - 1), rel=1e-10)


@slow
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("perceptron", {"teacher_noise": 0.7, **BIASED}),
        ("perceptron", {"teacher_noise": 0.5, "schedule": "optimal", "init_error": 0.35}),
        ("optimal", {"teacher_noise": 0.5, "init_error": 0.35}),
        ("optimal", {"labels": own.own_sign, "teacher_bias": 0.3, "init_error": 0.35}),
        ("perceptron", {"labels": own.wedge, **BIASED}),
        ("perceptron", {"labels": own.band, "schedule": "normalizing"}),
        ("adaline", {"labels": own.soft, "schedule": "optimal", "constraint": "normalize", "init_error": 0.35}),
        ("adaline", {"labels": own.outliers, "teacher_noise": 0.5, "eta": 0.3, **BIASED}),
        (own.huber, {"labels": own.relu, "teacher_noise": 0.5, "schedule": own.cosine}),
        (smooth, {"labels": own.wedge, "teacher_noise": 0.3}),
        (own.retrieval, {"labels": own.square, "eta": 0.03, "init_error": 0.4}),
        ("perceptron", {"schedule": own.stairs, "at": 0.5, "constraint": "decay"}),
    ],
)
def test_means_and_spreads_against_the_chain(name, parameters):
    N, runs, time = 4000, 600, 1.5
    solution, p = Solution("online", name, [time], **parameters), point("online", name, N=N, **parameters)
    simulated = compute(Chain(), [p._replace(seed=seed) for seed in range(runs)], [time], Context(schedule_table))
    for variable in ["gen_error", "R"] + ["Q"] * (p.constraint != "normalize"):
        samples = simulated[variable][:, 0]
        assert_mean(samples, solution[variable][0], N)
        squares = N * (samples - samples.mean()) ** 2
        assert abs(squares.mean() - solution[f"{variable}_spread"][0] ** 2) <= 4 * squares.std() / runs**0.5


def absolute(x: float, label: float) -> float:
    return abs(label - x)


@rule(loss=absolute)
def with_loss(x: float, label: float) -> float:
    return label - x


@slow
def test_a_users_loss_is_also_the_training_loss():
    """The residual is Gaussian, with the variance σ² + 2·exp(−2t)."""
    t = np.array([0.5, 2, np.inf])
    found = learndyn.solve(mode="batch", rule=with_loss, labels=own.own_linear, teacher_noise=0.5, time=t)
    for name in ("loss", "train_loss"):
        assert_allclose(found[name].squeeze(), C * np.sqrt(0.25 + 2 * np.exp(-2 * t)), rtol=1e-6)


@teacher
def pole(y: float) -> float:
    return 1 / (y - 0.3)


@teacher
def steep(y: float) -> float:
    return math.exp(y * y / 3)


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [
        ("optimal", {"labels": own.wedge}, "falls with the angle"),
        ("hebb", {"labels": own.band, "schedule": "optimal"}, "falls with the angle"),
        pytest.param("adaline", {"labels": pole}, "teacher 'pole'", marks=slow),
        pytest.param("adaline", {"labels": steep}, "teacher 'steep'", marks=slow),
    ],
)
def test_what_has_no_meaning_is_unsupported(name, parameters, words):
    solution = Solution("online", name, [1], **parameters)
    assert solution.status == [Status.UNSUPPORTED] and words in solution.reasons[0]


@slow
def test_a_teacher_that_returns_nan_is_named():
    @teacher
    def root(y: float, noise: float) -> float:
        return math.sqrt(y * y + 3 + noise)

    with pytest.raises(RuleError, match="root"):
        Solution("online", "adaline", [1], labels=root)


@slow
@pytest.mark.parametrize("labels", ["linear", own.own_linear])
def test_a_kinked_rule_fits_clean_real_labels(labels):
    solution = Solution("batch", own.huber, [np.inf], labels=labels)
    assert_allclose([solution["Q"], solution["gen_error"]], [[1], [0]], atol=1e-9)
