"""Solver `spectral` with a spectrum, clusters or data."""

import numpy as np
import pytest

import learndyn
from learndyn.engine.curves import Request, Status
from learndyn.model.inputs import spectrum_of
from learndyn.model.variables import OBSERVABLES
from learndyn.theory.solvers import choose_solver
from learndyn.theory.spectral import resolvent
from tests.model.functions import relu
from tests.points import compute
from tests.structured import CLUSTERS, POWER_LAW, data, table
from tests.theory.dmft.compare import DMFT
from tests.theory.spectral.plain import by_copies, by_talbot
from tests.theory.spectral.test_spectral import INF, SPECTRAL, adaline, assert_density_agrees, solve

STEEP = {"spectrum": "power_law", "spectrum_exponent": 1.5, "teacher_exponent": 1.75}
THREE = table([0.2, 1, 2.5], [0.5, 0.1, 0.4])
HALF_EMPTY = table([0, 0, 1, 3], [0, 0, 1, 1])


def _rows():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(300, 3)) * [1, 0.5, 1.5]
    return data(X, np.sign(X @ [1, -1, 0.2] - 0.9 + 0.3 * rng.standard_normal(300)))


def test_reference_values():
    """From a separate program that inverts the Laplace transforms, checked against simulations of 400 weights."""
    parameters = {"alpha": 0.5, "weight_decay": 0.01}
    curves = solve([30, INF], ["train_loss"], temperature=0.002, label_noise=0.1, **parameters, **POWER_LAW)
    known = {
        "gen_error": [0.33411, 0.32672],
        "train_error": [0, 0],
        "Q": [1.13291, 1.05115],
        "R": [0.52995, 0.53096],
        "train_loss": [0.00267, 0.00174],
    }
    for name, values in known.items():
        assert curves[name][0] == pytest.approx(values, abs=5e-6), name
    curves = solve([100], init_norm=0, modes=1000, **STEEP, **parameters)
    assert curves["gen_error"].item() == pytest.approx(0.1806, abs=5e-5)
    # The ridge loss that IdePHICS/GCMProject gives (Loureiro et al. 2021).
    assert solve([INF], labels="linear", **parameters, **POWER_LAW)["loss"].item() == pytest.approx(
        0.06026735285, 1e-10
    )


@pytest.mark.parametrize(("alpha", "weight_decay"), [(0.003, 0), (0.5, 0.02), (1, 0), (4, 0.3)])
def test_bins_and_paths_match_laplace_transforms_over_every_mode(alpha, weight_decay):
    p = adaline(alpha=alpha, weight_decay=weight_decay, temperature=0.01, init_error=0.3, modes=400, **STEEP)
    times = [0.01, 3, 1e4]
    curves = compute(SPECTRAL, p, times, outputs=frozenset({"train_loss"}))
    for i, t in enumerate(times):
        for name, value in by_talbot(p, t).items():
            assert curves[name][0, i] == pytest.approx(value, rel=1e-8, abs=1e-10), (name, t)


def test_the_loss_falls_as_a_power_of_the_number_of_examples():
    # For 1 << p << L the exponent is b − 1.
    alphas = [1e-4, 1e-3, 1e-2]
    points = [adaline(alpha=alpha, labels="linear", init_norm=0, modes=10**6, **STEEP) for alpha in alphas]
    loss = compute(SPECTRAL, points, [INF])["loss"][:, 0]
    assert -np.diff(np.log10(loss)) == pytest.approx(0.75, abs=0.02)
    assert len(resolvent.covariance(points[0], 12).noise.weights) < 300


@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 2, "teacher_bias": 0.6, "bias_rate": 3, "init_bias": -0.4, "averaging_time": 0.7},
        {"alpha": 0.4, "weight_decay": 0, "temperature": 0, "labels": "linear", "teacher_noise": 0.3},
        {"alpha": 1, "step": 0.3, "teacher_bias": 0.5, "averaging_time": 0.9, "label_noise": 0.1},
        {"alpha": 0.7, "momentum_time": 0.8, "labels": relu, "bias_rate": 0.5, "reduction": "mean"},
        {"alpha": 3, "step": 0.15, "momentum": 0.7, "momentum_kind": "nesterov", "init_bias": 1},
        {"alpha": 1, "weight_decay": 0.0, "labels": "linear", "temperature": 0, "step": 0.25},  # k·step reaches 1
    ],
)
def test_a_flat_table_gives_the_numbers_of_white_inputs(parameters):
    parameters = {"weight_decay": 0.3, "temperature": 0.2, "init_error": 0.7, "input_noise": 0.3} | parameters
    times, outputs = [0, 0.3, 2.1, 9, INF], ["two_time", "train_loss"]
    white, flat = (solve(times, outputs, **parameters, **more) for more in ({}, table([2, 2, 2], [1, 0, 3])))
    assert not flat.status.any()
    for name in (*OBSERVABLES, "train_loss", "correlation", "response", "rate_min", "rate_max", "rate_decay"):
        np.testing.assert_allclose(flat[name], white[name], rtol=1e-8, atol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 1.5, "teacher_bias": 0.7, "bias_rate": 0.6, "init_bias": -1, "label_noise": 0.1, **THREE},
        {"alpha": 0.5, "labels": relu, "init_bias": 0.2, "momentum": 0.6, "averaging_time": 0.5, **THREE},
        {"alpha": 1, "labels": "linear", "teacher_noise": 0.5, "eta": 0.5, "reduction": "mean", **HALF_EMPTY},
        {"alpha": 1, "momentum": 0.5, "momentum_kind": "nesterov", **CLUSTERS, **THREE},
        {"alpha": 0.7, **CLUSTERS, "bias_rate": 0, "init_bias": 0.5},
        {"alpha": 2, "bias_rate": 1, **_rows()},
    ],
)
def test_a_finite_network_agrees(parameters):
    p = adaline(weight_decay=0.2, temperature=0.1, step=0.1, input_noise=0.5, init_error=0.3, **parameters)
    outputs, seeds, copies = frozenset({"two_time", "train_loss", "fields"}), 30, 300 // len(spectrum_of(p).powers)
    curves = compute(SPECTRAL, p, [0.6, 1.2], outputs=outputs, field_bins=4, field_range=2.0)
    runs, fields = zip(*(by_copies(p, 12, copies, seed) for seed in range(seeds)), strict=True)
    for name in runs[0]:
        values, ours = np.array([run[name] for run in runs]), curves[name][0, 1].flat[0]
        assert ours == pytest.approx(values.mean(), abs=4 * values.std(ddof=1) / seeds**0.5 + 1e-12), name
    assert_density_agrees(curves, fields, floor=1 / (seeds * len(fields[0][0])))


@pytest.mark.parametrize(
    "parameters", [CLUSTERS | POWER_LAW, {"bias_rate": 1, **_rows()}, {"teacher_bias": 0.5, **HALF_EMPTY}]
)
def test_the_steady_state_is_that_of_the_cavity_equations_and_the_end_of_the_curve(parameters):
    p = adaline(alpha=1.3, weight_decay=0.2, **parameters)
    ours, theirs = compute(SPECTRAL, p, [300, INF]), compute(DMFT, p, [INF])
    for name in OBSERVABLES:
        assert ours[name][0, 0] == pytest.approx(ours[name][0, 1], abs=1e-9), name
        assert ours[name][0, 1] == pytest.approx(theirs[name].item(), abs=1e-5), name


@pytest.mark.parametrize("parameters", [THREE, CLUSTERS | THREE | {"separation": 3}, THREE | {"bias_rate": 6}])
def test_the_largest_stable_step_is_that_of_a_finite_network(parameters):
    p, rng, tops = adaline(alpha=2, weight_decay=0.1, **parameters), np.random.default_rng(0), []
    s, w = (np.repeat(a, 100) for a in spectrum_of(p))
    for _ in range(8):
        C = np.where(rng.random(600) < p.class_fraction, 1, -1) * p.separation * p.is_mixture
        X = (rng.standard_normal((600, 300)) + np.outer(C, np.sqrt(w / 100))) * np.sqrt(s)
        X = np.c_[X, np.full(600, p.bias_rate**0.5)]
        tops.append(np.linalg.eigvalsh(X.T @ X / 300 + np.diag(np.r_[np.full(300, 0.1), 0]))[-1])
    # The largest eigenvalue lies inside the band's edge by a relative N^(−2/3), which is 2%.
    points = [p._replace(step=factor * 2 / np.mean(tops)) for factor in (0.95, 1.05)]
    assert compute(SPECTRAL, points, [INF]).status[:, 0].tolist() == [Status.OK, Status.DIVERGED]


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"alpha": 1, **THREE}, "at alpha = 1"),
        ({"alpha": 0.5, **HALF_EMPTY}, "as many examples as directions"),
        ({"alpha": 0.4, "temperature": 0.1, **HALF_EMPTY}, "heat spreads"),
        ({"alpha": 2, "step": 0.3, **THREE}, "unstable"),
    ],
)
def test_a_missing_steady_state_has_its_cause(parameters, words):
    curves = solve([1, INF], **parameters)
    assert curves.status[0].tolist() == [Status.OK, Status.DIVERGED]
    assert words in curves.reasons[curves.reason[0, 1]]


def test_a_point_does_not_depend_on_its_companions():
    points = [adaline(alpha=2, **more) for more in ({}, CLUSTERS, {"momentum_time": 1}, CLUSTERS | {"eta": 0})]
    together = compute(SPECTRAL, points, [1, 4])
    for row, p in enumerate(points):
        for name, values in compute(SPECTRAL, p, [1, 4]).values.items():
            np.testing.assert_allclose(together[name][row], values[0], rtol=1e-13, err_msg=name)


def test_auto_takes_spectral_where_it_is_exact():
    p, request = adaline(alpha=2, **POWER_LAW), Request((1.0,))
    assert choose_solver(p, request) is SPECTRAL
    assert choose_solver(p._replace(step=0.1, batch_fraction=0.5), request) is DMFT


def test_a_schedule_changes_only_the_time():
    @learndyn.schedule
    def rising(time):
        return 2 * time

    scheduled, plain = solve([0.5, 3], alpha=2, schedule=rising, **THREE), solve([0.25, 9], alpha=2, **THREE)
    for name in OBSERVABLES:
        np.testing.assert_allclose(scheduled[name], plain[name], rtol=1e-8, err_msg=name)


def _phase(**grid):
    grid = {"mode": "batch", "rule": "adaline", "reduction": "sum", "alpha": 0.7, "init_norm": 0} | grid
    return learndyn.solve(time=1, **grid)["phase"]


@pytest.mark.parametrize("more", [{}, {"momentum": 0.9, "step": 0.1}, {"modes": 10**4, "alpha": 1e-3}])
def test_ridge_regression_is_best_at_the_decay_of_bayes(more):
    # With a = b, B is alike in all modes, as a draw from the ridge's prior is. Then λ_opt = σ².
    grid = POWER_LAW | {"teacher_exponent": 1, "labels": "linear", "teacher_noise": 0.5} | more
    assert _phase(phase={"error": "loss", "find": ["lambda_opt"]}, **grid).lambda_opt == pytest.approx(0.25, rel=1e-5)


@pytest.mark.parametrize("parameters", [POWER_LAW, {"momentum_time": 1}])
def test_the_formulas_for_a_plain_flow_on_white_inputs_give_no_other_boundaries(parameters):
    found, decays = _phase(phase="gen_error", **parameters), np.geomspace(0.3, 3, 60)
    errors = compute(SPECTRAL, [adaline(alpha=0.7, weight_decay=d, **parameters) for d in decays], [INF])["gen_error"]
    assert found.lambda_opt == pytest.approx(decays[errors.argmin()], rel=0.04)
    assert found.error_opt == pytest.approx(errors.min(), abs=1e-5)
    assert np.isnan(found.lambda_ot)
    assert found.lambda_ot_lower_bound > 0
