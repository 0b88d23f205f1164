"""Momentum, spectra, clusters and data in every batch simulator."""

import math

import numpy as np
import pytest
from scipy.linalg import expm, solve_continuous_lyapunov, solve_discrete_lyapunov

from learndyn.engine.curves import Request, Status
from learndyn.simulation.batch import eigenmodes
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.batch.fresh_batch import FreshBatch
from learndyn.simulation.batch.oscillators import Oscillators
from learndyn.simulation.batch.relaxation import Itinerary, Modes
from tests import structured
from tests.points import compute, point
from tests.simulation.batch.plain import assert_observables, assert_same, noises, z_score
from tests.simulation.batch.unwhitened import RawData, Unwhitened
from tests.simulation.own_functions import cosine

INF, TIMES, TWO_TIME = math.inf, [0.5, 2, 3], {"outputs": frozenset({"two_time"})}
SPECTRUM = structured.POWER_LAW | {"modes": 10}
BOTH = SPECTRUM | structured.CLUSTERS
NESTEROV = {"momentum_time": 0.3, "momentum_kind": "nesterov"}
slow = pytest.mark.slow


def batch(rule, **parameters):
    return point("batch", rule, **{"N": 20, "alpha": 2, "reduction": "sum", "init_error": 0.4} | parameters)


@pytest.mark.parametrize("inputs", [{}, SPECTRUM, structured.CLUSTERS, BOTH | {"inputs": "binary"}])
@pytest.mark.parametrize("momentum", [{}, {"momentum": 0.8}, NESTEROV])
def test_steps_equal_the_plain_loop(inputs, momentum):
    variants = [
        {"weight_decay": 0.2, "start": "random", "schedule": cosine},
        {"weight_decay": 0.1, "temperature": 0.1, "batch_fraction": 0.4, "averaging_time": 1.0},
        {"constraint": "decay", "temperature": 0.1, "init_norm": 1.3},
        {"constraint": "normalize", "temperature": 0.1},
    ]
    points = [batch("logistic", step=0.1, **inputs, **momentum, **variant) for variant in variants]
    curves = compute(Descent(), points, TIMES, **TWO_TIME)
    for row, plain in enumerate(map(Unwhitened, points)):
        assert_observables(curves, plain.observe(TIMES) | {"correlation": plain.correlation(TIMES)}, row)


@pytest.mark.parametrize(
    ("inputs", "tau"),
    [(BOTH | {"separation": 3.0}, 0), (SPECTRUM, 1), pytest.param(BOTH, 0.02, marks=slow), ({}, 30)],
)
def test_the_flow_meets_its_tolerance(inputs, tau):
    variants = [
        {"weight_decay": 0.2, "init_norm": 0, "averaging_time": 0.7},
        {"constraint": "decay", "schedule": cosine},
        {"constraint": "normalize", "init_norm": 0.7},
    ]
    points = [batch("logistic", momentum_time=tau, **inputs, **variant) for variant in variants]
    curves = compute(Descent(), points, TIMES)
    for row, p in enumerate(points):
        expected = Unwhitened(p).observe(TIMES)
        assert_observables(curves, {"gen_error": expected["gen_error"]}, row, p.flow_tolerance)
        assert_observables(curves, {key: expected[key] for key in ("Q", "R", "bias")}, row, 5 * p.flow_tolerance)


@pytest.mark.parametrize("case", [{}, {"step": 0.05}, {"momentum_time": 2}, {"step": 0.1, **NESTEROV}])
@pytest.mark.parametrize("inputs", [SPECTRUM | {"alpha": 0.5}, BOTH])
def test_eigenmodes_equal_the_plain_loop(inputs, case):
    plain = Unwhitened(batch("adaline", weight_decay=0.1, averaging_time=0.7, init_bias=0.2, **inputs, **case))
    curves = compute(Eigenmodes(), plain.point, TIMES, **TWO_TIME)
    assert_observables(curves, plain.observe(TIMES) | {"correlation": plain.correlation(TIMES)}, tolerance=1e-8)


@pytest.mark.parametrize(
    ("engine", "rule", "case"),
    [
        (Descent(), "logistic", {"step": 0.25, "momentum": 0.8}),
        (Descent(), "adaline", {"step": 0.1}),
        (Eigenmodes(), "adaline", {"step": 0.25, "momentum": 0.8, "averaging_time": 1}),
        (Eigenmodes(), "adaline", {}),
    ],
)
def test_data_equal_the_plain_loop_on_the_raw_columns(engine, rule, case):
    X, y = structured.digits()
    settings = {"reduction": "mean", "init_norm": 0, "bias_rate": 1, "weight_decay": 0.01}
    p = batch(rule, **settings, **case, **structured.data(X, y, True))
    assert_observables(compute(engine, p, TIMES), RawData(p, X, y).observe(TIMES), tolerance=1e-8)


@pytest.mark.parametrize("engine", [Descent(), Eigenmodes()])
def test_a_real_target_has_the_loss_of_the_rows_left_out(engine):
    X = np.random.default_rng(0).exponential(size=(90, 6)) * np.arange(1, 7)
    y = 5 + X[:, 0] * X[:, 5]
    p = batch("adaline", alpha=4, init_norm=0, bias_rate=1, step=0.1, **NESTEROV, **structured.data(X, y, True))
    assert_observables(compute(engine, p, TIMES), RawData(p, X, y).observe(TIMES))


@pytest.mark.parametrize("alpha", [0.5, 2])
def test_the_steady_state_on_data_without_decay_is_the_shortest_fit(alpha):
    """Pixels that are rarely set are constant on the training rows, which so have less than full rank."""
    X, y = structured.digits()
    plain = RawData(p := batch("adaline", alpha=alpha, init_norm=0, **structured.data(X, y, True)), X, y)
    J = np.linalg.lstsq(plain.X, plain.S, rcond=1e-10)[0][None]
    assert_observables(compute(Eigenmodes(), p, [INF]), plain.errors(p, J, np.zeros(1), None), tolerance=1e-7)


@pytest.mark.parametrize("case", [{}, {"step": 0.1, "temperature": 0.1}, {"temperature": 0.1, "momentum_time": 1}])
def test_a_flat_table_is_white(case):
    white = batch("adaline", weight_decay=0.1, **case)
    flat = white._replace(**structured.table([3.0], [0.5]))
    for engine in (Descent(), Eigenmodes()):
        assert_same(compute(engine, flat, TIMES, **TWO_TIME), compute(engine, white, TIMES, **TWO_TIME))


# Heat


@pytest.mark.parametrize("quiet", [None, np.array([0.6, -0.8, 0.0])])
@pytest.mark.parametrize(
    ("step", "window", "kind"), [(0, 0.6, "heavy_ball"), (0.1, 0.1, "nesterov"), (0.1, 0.6, "heavy_ball")]
)
def test_oscillators_have_the_exact_covariance(step, window, kind, quiet):
    """The path is linear in the normals, so unit vectors give its covariance. The middle mode is critically damped."""
    k, tau, times = np.array([0.1, 0.5, 14.0]), 0.5, (0.5, 0.9, 3.0)
    way, zero = Itinerary(times, window, step), np.zeros(3)
    p = batch("adaline", step=step, momentum_time=tau, momentum_kind=kind)
    oscillators, units = Oscillators(Modes(k, step, quiet), p, way), np.eye(9 * len(way.lengths))
    paths = np.array([oscillators.sample(zero, zero, z.reshape(3, -1, 3))[1][1] for z in units])

    # The response to one kick, by plain steps. For the flow they are short, and Verlet's.
    dt = step or 1e-3
    kept, share = (
        (tau / (tau + dt), dt / (tau + dt)) if step else ((2 * tau - dt) / (2 * tau + dt), dt / (tau + dt / 2))
    )
    response, V = [zero, zero + share], zero + share
    for _ in range(round(3 / dt)):
        V = kept * V - share * dt * k * (response[-1] + kept * V * (kind == "nesterov"))
        response.append(response[-1] + V)
    response = np.array(response[1:]) if step else (np.array(response[1:]) + response[:-1]) / 2
    kicks, area, effects = np.arange(round(3 / dt)), np.vstack([zero, np.cumsum(response, axis=0)]), []
    for t in times:
        last, first = round(t / dt), max(round((t - window) / dt), 0) - (step > 0)
        upper, lower = (np.maximum(n - kicks, 0) for n in (last, first))
        ends = (
            0
            if step
            else (area[np.maximum(upper - 1, 0)] - area[upper] - area[np.maximum(lower - 1, 0)] + area[lower]) / 2
        )
        effects.append((area[upper] - area[lower] + ends) / (last - first))
    strength = np.eye(3) - (0 if quiet is None else np.outer(quiet, quiet))
    expected = dt * np.einsum("tni,snj,ij->tisj", effects, effects, strength, optimize=True)
    np.testing.assert_allclose(np.einsum("nti,nsj->tisj", paths, paths), expected, atol=1e-10 if step else 1e-5)


@pytest.mark.parametrize("step", [0, 0.1])
def test_the_hot_steady_state_solves_lyapunovs_equation(step, monkeypatch):
    """Q less its value at T = 0 is quadratic in the normals, so its mean is a sum over unit vectors of either sign."""
    p = batch("adaline", N=4, weight_decay=0.4, temperature=0.3, step=step, **NESTEROV, **BOTH | {"modes": 2})
    plain = Unwhitened(p)
    M, G = plain.linear_system()
    noise = 2 * p.temperature / p.N * G @ G.T
    covariance = solve_discrete_lyapunov(M, step * noise) if step else solve_continuous_lyapunov(M, -noise)
    units = np.vstack([np.eye(10), -np.eye(10)]).reshape(20, 2, 1, 5)
    monkeypatch.setattr(eigenmodes._Basis, "normals", lambda _, member, way: units[member.noise_seed])
    hot, cold = (compute(Eigenmodes(), q, [INF]) for q in (noises(p, 20), p._replace(temperature=0)))
    assert (hot["Q"] - cold["Q"]).sum() / 2 == pytest.approx(plain.s @ np.diag(covariance)[:4], rel=1e-9)
    assert ((hot["bias"] - cold["bias"]) ** 2).sum() / 2 == pytest.approx(covariance[4, 4], rel=1e-9)


@pytest.mark.parametrize("step", [0, 0.1])
def test_response_is_the_mean_effect_of_a_field_on_a_weight(step):
    plain = Unwhitened(batch("adaline", N=10, weight_decay=0.2, step=step, **NESTEROV, **BOTH))
    (M, G), times = plain.linear_system(), (0.5, 0.7, 2, 400)

    def response(lag):
        carried = np.linalg.matrix_power(M, round(lag / step) - 1) if step else expm(M * lag)
        return plain.s @ np.diag(carried @ G) / 10

    expected = [[response(t - s) if t > s else 0 for s in times] for t in times]
    curves = compute(Eigenmodes(), plain.point, [*times[:-1], INF], **TWO_TIME)
    np.testing.assert_allclose(curves["response"][0], expected, atol=1e-10)


@pytest.mark.parametrize("tau", [pytest.param(0, marks=slow), pytest.param(0.01, marks=slow), 1])
def test_the_hot_flow_agrees_with_the_exact_modes(tau):
    settings = {"reduction": "mean", "weight_decay": 0.3, "temperature": 1.0, "averaging_time": 0.3}
    p = batch("adaline", momentum_time=tau, **settings, **BOTH | {"modes": 4, "separation": 0.5})
    ours, exact = (compute(engine, noises(p, 60), [0.5, 1.5]) for engine in (Descent(), Eigenmodes()))
    for name in ("Q", "R", "bias", "train_error"):
        assert np.abs(z_score(ours[name] - exact[name], 0)).max() < 3.5


@pytest.mark.parametrize("tau", [pytest.param(0.05, marks=slow), 3])
def test_the_hot_flow_has_no_step_bias(tau):
    """With η = 0 each weight is one oscillator in a heat bath, so Q settles at T/λ whatever τ and the spectrum."""
    p = batch("hebb", N=3000, alpha=1 / 3000, eta=0, weight_decay=2, temperature=3, momentum_time=tau, **SPECTRUM)
    Q = compute(Descent(), p, np.arange(4, 24) * max(2 * tau, 1))["Q"][0]
    assert abs(z_score(Q, 1.5)) < 3.5
    assert Q.std() / math.sqrt(len(Q)) < 0.02


@slow
@pytest.mark.parametrize("constraint", ["decay", "normalize"])
def test_the_hot_flow_on_a_sphere_is_the_limit_of_short_steps(constraint):
    settings = {"N": 100, "alpha": 0.5, "temperature": 1.0, "momentum_time": 0.5, "constraint": constraint}
    p = batch("hebb", reduction="mean", init_error=0.1, **settings, **SPECTRUM)
    flow, steps = (compute(Descent(), noises(p._replace(step=step), 40), [0.5, 2], **TWO_TIME) for step in (0, 0.005))
    assert np.abs(z_score(flow["R"] - steps["R"], 0)).max() < 3.5
    assert abs(z_score(flow["correlation"][:, 0, 1] - steps["correlation"][:, 0, 1], 0)) < 3.5


# Fresh samples


@pytest.mark.parametrize(
    "case",
    [
        {"step": 0.2, "momentum": 0.7, **BOTH},
        pytest.param({"step": 0.2, "inputs": "binary", **NESTEROV, **BOTH}, marks=slow),
        {"step": 0.2, **structured.CLUSTERS},
        {"momentum_time": 0.5, **BOTH},
        pytest.param(BOTH, marks=slow),
    ],
)
def test_fresh_samples_follow_the_mean_force(case):
    """Adaline's mean force is linear, so the mean of J obeys the plain loop on any inputs with the true moments."""
    p = batch("adaline", N=10, alpha=INF, reduction="mean", eta=0.5, weight_decay=0.2, temperature=0.05, **case)
    plain = Unwhitened(p._replace(alpha=1, temperature=0))
    axes = np.sqrt(10 * plain.s) * np.vstack([np.eye(10), -np.eye(10)])
    C = np.repeat([1.0] * 3 + [-1.0] * 7, len(axes))
    plain.X = np.tile(axes, (10, 1)) + np.outer(C, p.separation * plain.s * plain.B)
    plain.S = (1 - 2 * p.label_noise) * C
    curves, expected = compute(FreshBatch(), noises(p, 24), [1, 2]), plain.observe([1, 2])
    for name in ("R", "bias"):
        assert np.abs(z_score(curves[name], expected[name])).max() < 3.5


@slow
def test_fresh_samples_have_the_noise_of_explicit_inputs():
    """With two examples in a step, most of Q is their sampling noise."""
    p = batch("logistic", N=10, alpha=INF, reduction="mean", batch_size=2, step=0.5, momentum=0.5, init_norm=0, **BOTH)
    plain, random, explicit = Unwhitened(p._replace(alpha=1)), np.random.default_rng(0), []
    for _ in range(300):
        w = V = plain.start
        for _ in range(4):
            C, flips = np.where(random.random((2, 2)) < [[p.class_fraction], [1 - p.label_noise]], 1, -1)
            plain.X = np.sqrt(plain.s) * random.standard_normal((2, 10)) + np.outer(C, p.separation * plain.s * plain.B)
            plain.S = 1.0 * C * flips
            V = 0.5 * V + 0.5 * p.step * plain.drift(0, w)
            w = w + V
        explicit.append(plain.dot(w, w))
    assert abs(z_score(compute(FreshBatch(), noises(p, 300), [2])["Q"][:, 0] - explicit, 0)) < 3.5


# Steady states and stiff spectra


@pytest.mark.parametrize("case", [{"momentum_time": 3}, {"step": 0.1, "momentum": 0.9}, {}])
def test_the_steady_state_is_the_fixed_point(case):
    plain = Unwhitened(batch("adaline", weight_decay=0.5, eta=0.3, **SPECTRUM, **case))
    J = np.linalg.solve(plain.X.T @ plain.X + 0.5 / 0.3 * 20 * np.eye(20), plain.X.T @ plain.S)
    for engine in (Descent(), Eigenmodes()):
        assert_observables(compute(engine, plain.point, [INF]), {"Q": plain.s @ J**2}, tolerance=1e-5)


@pytest.mark.parametrize("case", [structured.table([1, 1e-15], [1, 1]), {"momentum_time": 1e4, "eta": 1e4}])
def test_a_slow_mode_does_not_pass_for_one_at_rest(case, monkeypatch):
    monkeypatch.setattr("learndyn.simulation.batch.fixed_set.steady_budget", lambda seconds: 2000)
    curves = compute(Descent(), batch("adaline", step=0.2, **case), [INF])
    assert curves.status.tolist() == [[Status.UNSUPPORTED]]


@pytest.mark.parametrize("tau", [0, 1e-12, 1e4])
def test_eigenmodes_resolve_eighteen_decades(tau):
    """Linear labels and p > N leave one solution, the teacher, whatever the variances."""
    steep = structured.table(np.logspace(0, -18, 10), np.ones(10))
    curves = compute(Eigenmodes(), batch("adaline", labels="linear", init_norm=0, momentum_time=tau, **steep), [INF])
    assert_observables(curves, {"Q": 1, "R": 1}, tolerance=1e-6)


def test_variances_beyond_rounding_are_refused():
    p = batch("adaline", **structured.table([1, 1e-25], [1, 1]))
    assert "flatter spectrum" in Eigenmodes().refusal(p, Request((1.0,)))


@pytest.mark.parametrize(("tau", "last"), [pytest.param(0, 1e4, marks=slow), (1, 5)])
def test_a_stiff_flow_follows_the_exact_modes(tau, last):
    steep = structured.POWER_LAW | {"modes": 100, "spectrum_exponent": 3.0}
    p, times = batch("adaline", N=100, momentum_time=tau, weight_decay=1e-4, **steep), np.geomspace(0.01, last, 7)
    ours, exact = (compute(engine, p, times)["gen_error"] for engine in (Descent(), Eigenmodes()))
    np.testing.assert_allclose(ours, exact, rtol=0, atol=p.flow_tolerance)


@pytest.mark.parametrize(("kind", "limit"), [("heavy_ball", 2 * 1.5 / 0.5), ("nesterov", 2 * 1.5 / 0.5 / 2)])
def test_momentum_steps_are_stable_up_to_their_limit(kind, limit):
    """(1 − β)·k·step must stay below 2(1 + β), and for Nesterov below that over 1 + 2β."""
    p = batch("adaline", eta=0, weight_decay=1, temperature=0.1, momentum=0.5, momentum_kind=kind)
    curves = compute(Eigenmodes(), [p._replace(step=share * limit) for share in (0.99, 1.01)], [INF])
    assert curves.status.tolist() == [[Status.OK], [Status.DIVERGED]]


# Means and standard errors of 100 to 250 runs of a separate program, which steps the weights before whitening.
# Each row is gen_error, train_error, Q, R and one more variable.

STEPS = {"N": 800, "step": 0.1, "weight_decay": 0.1}
HEAVY = STEPS | {"step": 0.4, "momentum_time": 1.6}
FLOW = {"N": 400, "alpha": 0.5, "weight_decay": 0.01, "temperature": 0.002, "label_noise": 0.1}
MINI = STEPS | {"batch_fraction": 0.2, "temperature": 0.05, "label_noise": 0.1}
REFERENCE = {
    "batch": (STEPS, 5, [0.1242, 0.0288, 8.18, 2.645], [4e-4, 4e-4, 0.03, 0.004]),
    "mini-batches": (MINI, 5, [0.1819, 0.1186, 4.27, 1.738], [8e-4, 8e-4, 0.03, 0.008]),
    "clusters": (STEPS | structured.CLUSTERS, 5, [0.1419, 0.0844, 2.98, 1.731, -0.4], [4e-4, 8e-4, 0.02, 0.008, 0.004]),
    "heavy ball": (HEAVY, 6, [0.1242, 0.0301, 13.2, 3.359], [4e-4, 4e-4, 0.07, 0.008]),
    "nesterov": (HEAVY | {"momentum_kind": "nesterov"}, 6, [0.1234, 0.0285, 11.26, 3.105], [4e-4, 4e-4, 0.05, 0.006]),
    "adaline": (FLOW, 30, [0.332, 0, 1.139, 0.536, 0.00274], [0.002, 1e-9, 0.008, 0.006, 4e-5]),
    "adaline at rest": (FLOW, INF, [0.325, 0, 1.056, 0.536, 0.00176], [0.002, 1e-9, 0.008, 0.006, 2e-5]),
}


def reference_scores(name, seeds):
    parameters, time, means, errors = REFERENCE[name]
    engine, rule, last = (
        (Descent(), "logistic", "bias") if "step" in parameters else (Eigenmodes(), "adaline", "train_loss")
    )
    p = batch(rule, init_error=0.5, **structured.POWER_LAW, **parameters)
    runs = [compute(engine, p._replace(seed=seed), [time]) for seed in range(seeds)]
    values = np.array(
        [[run[key][0, 0] for key in ("gen_error", "train_error", "Q", "R", last)[: len(means)]] for run in runs]
    )
    return (values.mean(axis=0) - means) / np.hypot(errors, values.std(axis=0, ddof=1) / math.sqrt(seeds))


@slow
@pytest.mark.parametrize("name", REFERENCE)
def test_reference_simulations(name):
    assert np.abs(reference_scores(name, 20)).max() < 3.5
