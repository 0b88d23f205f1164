"""Spectra, clusters and momentum on fresh examples."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import learndyn
from learndyn.engine.base import Context
from learndyn.engine.curves import Request, Status
from learndyn.model.inputs import spectrum_of
from learndyn.model.spectra import power_law as spectrum
from learndyn.planning.engines import choose, shared_schedule_table
from learndyn.theory.binning import binned
from learndyn.theory.ode import schedule_table
from learndyn.theory.ode.flow import Flow
from learndyn.theory.ode.modes import ModeFlow, ModeMap
from learndyn.theory.solvers import choose_solver, solvers
from tests.points import compute, point
from tests.structured import CLUSTERS, POWER_LAW, table
from tests.theory.ode import functions as own
from tests.theory.ode.solving import Solution

INF = math.inf
NAMES = ("Q", "R", "bias", "gen_error", "train_error", "test_error", "loss")
FLAT_TABLE = table([2, 2, 2], [1, 5, 0])
FOUR_MODES = table([8, 3, 1, 0.3], [1, 2, 0.5, 1])
WARM = {"eta": 0.7, "weight_decay": 0.2, "temperature": 0.05, "init_norm": 0.8, "init_error": 0.35}
BIASED = {"teacher_bias": 0.6, "bias_rate": 0.8, "init_bias": -0.2, "label_noise": 0.1, "input_noise": 0.5}
STEPS = {"step": 0.2, "batch_ratio": 2.0}
REGRESSION = {"labels": "linear", "init_norm": 0.0}


def power_law(modes, a, b):
    return {"spectrum": "power_law", "modes": modes, "spectrum_exponent": a, "teacher_exponent": b}


def assert_same(ours, theirs, tolerance=1e-6):
    assert ours.status == theirs.status
    for name in (*NAMES, "time_reached"):
        np.testing.assert_allclose(ours[name], theirs[name], tolerance, tolerance / 10, err_msg=name)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        (
            power_law(64, 1.5, 1.75) | {"weight_decay": 0.05, "temperature": 0.02, "label_noise": 0.1},
            (0.14486, 4.1909, 1.8388, 0),
        ),
        (POWER_LAW | CLUSTERS | {"weight_decay": 0.05}, (0.13225, 2.5140, 1.6748, -0.3056)),
        (POWER_LAW | {"weight_decay": 0.1, "temperature": 0.02, "momentum_time": 2.0}, (0.14223, 8.9330, 2.6954, 0)),
    ],
)
def test_reference_values(parameters, expected):
    """From a separate program with four nodes a decade, which are good to 1e-4. Simulations confirmed each."""
    found = Solution("online", "logistic", [5], **parameters)
    assert [found[name][0] for name in ("gen_error", "Q", "R", "bias")] == pytest.approx(expected, rel=1e-4, abs=5e-5)


@pytest.mark.parametrize(
    ("mode", "rule", "parameters"),
    [
        ("online", "perceptron", WARM | BIASED),
        ("online", "adatron", {}),
        ("online", "adaline", {"labels": "linear", "init_norm": 0.0}),
        ("online", "adaline", {"eta": 2.1}),
        ("online", "hebb", {}),
        ("online", "logistic", WARM | CLUSTERS),
        ("online", "logistic", {"constraint": "decay", "temperature": 0.1}),
        ("batch", "logistic", WARM | {"schedule": own.stairs}),
        ("batch", "backprop", WARM | BIASED | STEPS),
        ("batch", "perceptron", {"step": 0.3}),
        ("batch", "adaline", {"step": 2.1}),
        ("batch", "logistic", STEPS | {"constraint": "decay", "temperature": 0.1}),
        ("batch", "logistic", STEPS | CLUSTERS | {"constraint": "normalize"}),
    ],
)
def test_a_flat_table_gives_the_numbers_of_white_inputs(mode, rule, parameters):
    times = [0, 0.5, 6, INF]
    ours, white = (Solution(mode, rule, times, ["fields"], **parameters, **more) for more in (FLAT_TABLE, {}))
    assert_same(ours, white)
    assert ours.reasons == white.reasons
    np.testing.assert_allclose(ours["field_density"], white["field_density"], atol=1e-5)


@pytest.mark.parametrize(
    "parameters", [{"rule": "optimal", "init_error": 0.4}, {"rule": "adatron", "schedule": "inverse_time"}]
)
@pytest.mark.parametrize(("mode", "step"), [("online", 0.0), ("batch", 0.1)])
def test_a_flat_table_with_rates_that_change(mode, step, parameters):
    ours, white = (Solution(mode, times=[1, 3], step=step, **parameters, **more) for more in (FLAT_TABLE, {}))
    assert_same(ours, white, 1e-4 if step else 1e-6)  # steps read E(t) from a table


def test_batch_adaline_follows_its_closed_form_within_the_uncertainty():
    times, (s, w) = np.geomspace(1e-3, 1e3, 13), spectrum(20_000, 1.5, 1.75)
    found = Solution("batch", "adaline", times, labels="linear", **power_law(20_000, 1.5, 1.75))
    loss = np.exp(-2 * np.outer(times, s)) @ (w + s / len(s)) / 2
    assert (abs(found["loss"] - loss) <= found["loss_uncertainty"] + 1e-8).all()
    assert 0 < (found["loss_uncertainty"] / loss).max() < 2e-3


def test_the_binning_is_refined_where_momentum_makes_modes_ring():
    times, tau, (s, w) = np.array([2.0, 8.0]), 4.0, spectrum(2000, 0.7, 0.5)
    found = Solution("batch", "adaline", times, momentum_time=tau, **REGRESSION, **power_law(2000, 0.7, 0.5))
    omega, t = np.sqrt(s / tau - 1 / (2 * tau) ** 2), times[:, None]
    left = np.exp(-t / (2 * tau)) * (np.cos(omega * t) + np.sin(omega * t) / (2 * tau * omega))
    np.testing.assert_allclose(found["loss"], left**2 @ w / 2, 1e-3)
    assert (abs(found["loss"] - left**2 @ w / 2) <= found["loss_uncertainty"]).all()


def test_online_adaline_is_a_sum_of_independent_oscillators():
    """Each mode's (error, velocity) has the covariance Σ, with dΣ/dt = AΣ + ΣAᵀ + noise."""
    eta, tau, T, (s, w) = 0.8, 1.5, 0.03, spectrum_of(point("online", "adaline", **FOUR_MODES))
    A = np.array([[[0, 1], [-eta * one / tau, -1 / tau]] for one in s])

    def velocity(_, y):
        covariances = y.reshape(-1, 2, 2)
        change = A @ covariances + covariances @ A.swapaxes(1, 2)
        change[:, 1, 1] += s / 4 * (eta**2 * s * covariances[:, 0, 0].sum() + 2 * T) / tau**2
        return change.ravel()

    start = np.outer(w + s / 4, [1, 0, 0, 0]).ravel()
    expected = solve_ivp(velocity, (0, 6), start, t_eval=[1, 6], rtol=1e-10, atol=1e-12).y[::4].sum(axis=0) / 2
    given = {"labels": "linear", "eta": eta, "temperature": T, "momentum_time": tau}
    found = Solution("online", "adaline", [1, 6, INF], **given, **FOUR_MODES)
    np.testing.assert_allclose(found["loss"], [*expected, T / (eta * (2 - eta))], 1e-6)


@pytest.mark.parametrize("kind", ["heavy_ball", "nesterov"])
def test_short_steps_approach_the_second_order_flow(kind):
    given = WARM | BIASED | FOUR_MODES | {"momentum_time": 1.0, "momentum_kind": kind}
    flow, long, short = (Solution("batch", "logistic", [2], step=step, **given) for step in (0.0, 0.01, 0.005))
    for name in ("Q", "R", "bias"):
        assert abs(2 * short[name] - long[name] - flow[name]) < 0.05 * abs(short[name] - flow[name])


@pytest.mark.parametrize(("mode", "more"), [("online", {}), ("batch", STEPS | {"momentum_kind": "nesterov"})])
def test_the_steady_state_is_that_of_late_times(mode, more):
    found = Solution(mode, "logistic", [200, INF], momentum_time=0.7, **WARM | CLUSTERS | FOUR_MODES | more)
    alone = Solution(mode, "logistic", [INF], momentum_time=0.7, **WARM | CLUSTERS | FOUR_MODES | more)
    for name in ("Q", "R", "bias"):
        assert [found[name][1], alone[name][0]] == pytest.approx([found[name][0]] * 2, rel=1e-6)


@pytest.mark.parametrize(
    ("mode", "more"),
    [
        ("online", {"momentum_time": 0.5}),
        ("online", {"constraint": "normalize"}),
        ("batch", STEPS | {"momentum": 0.6, "momentum_kind": "nesterov"}),
        ("batch", STEPS | {"constraint": "decay"}),
    ],
)
def test_the_jacobian_is_that_of_differences(mode, more):
    p = point(mode, "logistic", **WARM | BIASED | FOUR_MODES | more)
    modes = (ModeMap if p.step else ModeFlow)(Flow(p), binned(p, 4))
    y = modes.start + 0.1 * np.random.default_rng(0).random(len(modes.start))
    plain = [(modes.velocity(1.0, y + h) - modes.velocity(1.0, y - h)) / 2e-5 for h in 1e-5 * np.eye(len(y))]
    np.testing.assert_allclose(modes.jacobian(1.0, y), np.transpose(plain), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("a", "b"), [(2.0, 2.6), (1.5, 4.75)])
def test_scaling_exponents(a, b):
    """The slope over one decade, when modes 100 and beyond are being learnt. There 1e6 modes are as good as endless.

    The sum over unlearnt modes ends at L, which changes the slowest law by the factor 1 − (i/L)^(a − 1), or 1 − 0.02.
    """
    chi, inputs = (b - 1) / a, power_law(10**6, a, b)
    times = 100**a / spectrum(10**6, a, b).variances[0] * np.array([1, 10])
    for mode, rule, more, name, when, exponent in [
        ("batch", "adaline", REGRESSION, "loss", times, chi),
        ("online", "adaline", REGRESSION, "loss", times, min(chi, 2 - 1 / a)),
        ("batch", "adaline", {"labels": "linear"}, "loss", times, min(chi, 1 - 1 / a)),
        (
            *("batch", "logistic", {"init_norm": 0.0}, "gen_error", 1e3 * times),
            chi / (2 + chi) if chi < 1 else min(chi, 2) / 3,
        ),
    ]:
        early, late = Solution(mode, rule, when, **more, **inputs)[name]
        assert math.log10(early / late) == pytest.approx(exponent, rel=0.04), (mode, rule, more)


def simulated(p, times, seeds, **wanted):
    engine = choose("simulation", p, Request(tuple(times), **wanted))
    context = Context(schedule_table=shared_schedule_table)
    runs = [compute(engine, p._replace(seed=seed), times, context, **wanted) for seed in range(seeds)]
    return {name: np.array([run[name][0] for run in runs]) for name in runs[0].values}


def assert_agrees(mode, rule, times, N, parameters, seeds=32, names=NAMES, outputs=frozenset()):
    """Within 4.5 standard errors, and a shift of order max(s)/N."""
    theory = Solution(mode, rule, times, outputs, **parameters)
    p = point(mode, rule, N=N, **parameters)
    runs, shift = simulated(p, times, seeds, outputs=outputs), 2 * spectrum_of(p).variances.max() / N
    assert not any(theory.status)
    for name in names:
        allowed = 4.5 * runs[name].std(axis=0, ddof=1) / math.sqrt(seeds) + shift * (abs(theory[name]) + 0.1)
        assert not (abs(runs[name].mean(axis=0) - theory[name]) > allowed).any(), name
        assert (np.isnan(runs[name][0]) == np.isnan(theory[name])).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "parameters"),
    [
        ("backprop", WARM | BIASED | FOUR_MODES | {"momentum_time": 1.0}),
        ("adaline", WARM | CLUSTERS | FOUR_MODES | {"momentum_time": 0.5, "schedule": own.stairs}),
        ("perceptron", FOUR_MODES | {"constraint": "normalize", "temperature": 0.05}),
        ("adatron", FOUR_MODES | {"schedule": "inverse_time", "eta": 0.3, "teacher_noise": 0.4}),
        ("optimal", FOUR_MODES | {"init_error": 0.35, "momentum_time": 0.5}),
        ("optimal", CLUSTERS | {"init_error": 0.3}),
        ("perceptron", {"labels": "clusters", "schedule": "optimal", "init_error": 0.3}),
        ("perceptron", CLUSTERS | {"schedule": "normalizing"}),
        ("logistic", WARM | CLUSTERS | {"averaging_time": 2.0}),
    ],
)
def test_online_simulations_agree(rule, parameters):
    assert_agrees("online", rule, [1.0, 4.0], 4000, parameters)


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters",
    [
        WARM | BIASED | FOUR_MODES | {"momentum": 0.7},
        WARM | CLUSTERS | FOUR_MODES | {"momentum": 0.7, "momentum_kind": "nesterov"},
        FOUR_MODES | {"constraint": "decay", "temperature": 0.05},
        FOUR_MODES | {"constraint": "normalize", "temperature": 0.05},
    ],
)
def test_batch_simulations_agree(parameters):
    p = point("batch", "logistic", N=2000, step=0.5, batch_size=1000, **parameters)
    theory = Solution("batch", "logistic", [1, 4], step=0.5, batch_ratio=0.5, **parameters)
    runs = simulated(p, [1.0, 4.0], 32)
    for name in ("Q", "R", "bias", "gen_error"):
        allowed = 4.5 * runs[name].std(axis=0, ddof=1) / math.sqrt(32) + 5 / p.N * (abs(theory[name]) + 0.1)
        assert (abs(runs[name].mean(axis=0) - theory[name]) <= allowed).all(), name


@pytest.mark.slow
def test_white_clusters_have_two_time_functions_and_fields():
    outputs, names = frozenset({"two_time"}), ("correlation", "Q")
    assert_agrees("online", "logistic", [0.5, 2.0], 500, WARM | CLUSTERS, names=names, outputs=outputs)
    found = Solution("online", "logistic", [2], ["fields"], **WARM | CLUSTERS)
    centres, mass = np.linspace(-4.875, 4.875, 40), found["field_density"][0] / 16
    mean_sign = 2 * CLUSTERS["class_fraction"] - 1
    assert mass.sum(axis=0) @ centres == pytest.approx(mean_sign * CLUSTERS["separation"], abs=1e-3)
    expected = (found["bias"] + mean_sign * found["R"]) / np.sqrt(found["Q"])
    assert mass.sum(axis=1) @ centres == pytest.approx(expected[0], abs=1e-3)


@pytest.mark.slow
def test_a_simulation_shows_the_exponent_of_online_adaline():
    """The loss falls as t^−0.8 while modes 4 to 13 are learnt. The sum over so few modes is an integral to 4%."""
    a, b, L, seeds = 2.0, 2.6, 400, 16
    times = (np.array([16, 160]) / (0.05 * spectrum(L, a, b).variances[0])).tolist()
    p = point("online", "adaline", N=8 * L, eta=0.05, **REGRESSION, **power_law(L, a, b))
    early, late = simulated(p, times, seeds)["loss"].T
    slopes = np.log10(early / late)
    error = slopes.std(ddof=1) / math.sqrt(seeds)
    assert error < 0.01
    assert abs(slopes.mean() - (b - 1) / a) < 4.5 * error + 0.04 * (b - 1) / a


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "factor"),
    [({}, 1), ({"momentum": 0.5}, 3), ({"momentum": 0.5, "momentum_kind": "nesterov"}, 1.5)],
)
def test_steps_diverge_just_where_the_top_mode_is_unstable(more, factor):
    """Heavy ball is stable up to (1 − β)·η·step·s = 2(1 + β), and Nesterov up to 1/(1 + 2β) of that."""
    limit = 2 * factor / spectrum(100, 0.3, 1.0).variances[0]
    below, above = (
        Solution("batch", "adaline", [3, 3000, INF], step=1.0, eta=share * limit, **power_law(100, 0.3, 1.0), **more)
        for share in (0.98, 1.02)
    )
    assert below.status == [Status.OK] * 3
    assert below["R"][-1] == pytest.approx(math.sqrt(2 / math.pi))
    assert above.status == [Status.OK, Status.DIVERGED, Status.DIVERGED]
    assert "blew up" in above.reasons[1]


@pytest.mark.slow
def test_a_search_finds_the_largest_stable_rate():
    """On-line Adaline is stable while η times the mean variance is below 2."""
    search = {"largest": {"threshold": "status = diverged", "over": "eta", "at": INF, "within": [1, 3]}}
    found = learndyn.solve(mode="online", rule="adaline", search=search, **power_law(5, 1, 1.5))
    assert found["search/largest"].value.item() == pytest.approx(2, rel=2e-3)


@pytest.mark.parametrize(
    ("mode", "rule", "parameters", "status", "cause"),
    [
        ("batch", "logistic", {}, Status.DIVERGED, "grow for ever"),
        ("batch", "hebb", WARM | {"bias_rate": 1.0, "teacher_bias": 1.0}, Status.DIVERGED, "bias grows"),
        ("batch", "perceptron", {"label_noise": 0.3}, Status.UNSUPPORTED, "shrunk to 0"),
        ("batch", "perceptron", {"init_norm": 0.0, "label_noise": 0.3}, Status.UNSUPPORTED, "chatter"),
        ("online", "adatron", {"schedule": "inverse_time"}, Status.UNSUPPORTED, "become constant"),
        ("online", "optimal", {}, Status.UNSUPPORTED, "init_error below 0.5"),
        ("batch", own.retrieval, {"labels": own.square}, Status.DIVERGED, "unstable fixed point"),
    ],
)
def test_a_missing_steady_state_has_its_cause(mode, rule, parameters, status, cause):
    found = Solution(mode, rule, [INF], **parameters, **FOUR_MODES)
    assert found.status == [status]
    assert cause in found.reasons[0]


@pytest.mark.parametrize(
    ("parameters", "outputs", "cause"),
    [
        (POWER_LAW | {"schedule": "optimal"}, (), "flat spectrum without momentum"),
        ({"momentum_time": 1.0, "constraint": "normalize"}, (), "constraint together with momentum"),
        (POWER_LAW | {"averaging_time": 1.0}, (), "averaging_time"),
        ({"momentum_time": 1.0}, ("two_time",), "two_time"),
    ],
)
def test_what_is_not_covered_is_refused(parameters, outputs, cause):
    assert cause in choose_solver(
        point("online", "hebb", solver="ode", **parameters), Request((1.0,), frozenset(outputs))
    )


@pytest.mark.parametrize("parameters", [POWER_LAW, FOUR_MODES, {"labels": "clusters"}, {"momentum_time": 1.0}])
@pytest.mark.parametrize("mode", ["online", "batch"])
def test_no_other_solver_takes_these_models_on_fresh_examples(mode, parameters):
    for rule in ("hebb", "adaline"):
        assert choose_solver(point(mode, rule, **parameters), Request((1.0,))).name == "ode"
        for name in {solver.name for solver in solvers()} - {"ode"}:
            assert isinstance(choose_solver(point(mode, rule, solver=name, **parameters), Request((1.0,))), str)
        assert isinstance(choose_solver(point(mode, rule, network="committee", **parameters), Request((1.0,))), str)


def test_the_table_of_errors_can_be_interpolated():
    given, times = FOUR_MODES | {"init_error": 0.4, "momentum_time": 1.0}, [0.013, 0.37, 2.9]
    found = schedule_table(point("online", "optimal", **given), 0.01, 3.0)
    exact = Solution("online", "optimal", times, **given)["gen_error"]
    np.testing.assert_allclose(np.interp(times, found.times, found.error), exact, 1e-5)
