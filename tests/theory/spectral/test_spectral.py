import csv
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from learndyn.engine.curves import Request, Status
from learndyn.model.measures import measure
from learndyn.model.variables import OBSERVABLES
from learndyn.theory.solvers import choose_solver
from learndyn.theory.spectral import ENGINES
from tests.points import compute, point
from tests.theory.spectral.plain import by_network, by_quad, by_steps

(SPECTRAL,) = ENGINES
INF = math.inf
REFERENCE = list(csv.DictReader(Path(__file__).with_name("reference.csv").read_text().splitlines()[1:]))


def adaline(**parameters):
    return point("batch", "adaline", **{"reduction": "sum", **parameters})


def solve(times, outputs=(), **parameters):
    return compute(SPECTRAL, adaline(**parameters), times, outputs=frozenset(outputs))


def assert_density_agrees(curves, fields, floor):
    """The last time's field density against the fields (x, y) of some runs, in bins of unit area.

    `floor` is the least standard error of a bin, for those that no example reached.
    """
    edges = curves.request.field_edges
    densities = np.array([np.histogram2d(x, y, (edges, edges))[0] / len(x) for x, y in fields])
    noise = np.hypot(densities.std(axis=0, ddof=1) / len(fields) ** 0.5, floor)
    assert np.abs((curves["field_density"][0, -1] - densities.mean(axis=0)) / noise).max() < 4.5


@pytest.mark.parametrize("row", REFERENCE, ids=lambda row: f"{row['parameters']} t={row['time']} {row['variable']}")
def test_reference_values(row):
    pairs = (item.split("=") for item in row["parameters"].split())
    curves = solve([row["time"]], **{name: text if name == "labels" else float(text) for name, text in pairs})
    assert curves[row["variable"]][0, 0] == pytest.approx(float(row["value"]), abs=1e-7)


@pytest.mark.parametrize("alpha", [0.01, 0.5, 0.99, 1 - 1e-6, 1, 1 + 1e-6, 1.01, 3, 200])
@pytest.mark.parametrize("weight_decay", [0, 1e-8, 1e-3, 2])
def test_the_fixed_nodes_match_adaptive_quadrature(alpha, weight_decay):
    times = [1e-3, 0.3, 5, 300, 1e5, 1e9] + [INF] * (weight_decay > 0)
    p = adaline(alpha=alpha, weight_decay=weight_decay, temperature=0.01, init_error=0.3)
    curves = compute(SPECTRAL, p, times)
    for i, t in enumerate(times):
        for name, value in by_quad(p, t).items():
            assert curves[name][0, i] == pytest.approx(value, rel=1e-9, abs=1e-9), (name, t)


@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 2, "step": 0.1, "bias_rate": 0},
        {"alpha": 0.5, "step": 0.3, "bias_rate": 1, "averaging_time": 2.1},
        {"alpha": 0.8, "step": 0.05, "bias_rate": 7, "averaging_time": 0.05},
        {"alpha": 1.2, "step": 0.2, "bias_rate": 0.02, "weight_decay": 0},
        {"alpha": 0.4, "step": 0.2, "bias_rate": 2, "weight_decay": 0},
        {"alpha": 3, "step": 0.5, "bias_rate": 0.5, "eta": 0.7, "reduction": "mean", "averaging_time": 7},
        {"alpha": 4, "step": 0.2145, "bias_rate": 0.3},  # the top of the band is barely stable
        {"alpha": 4, "step": 0.24, "bias_rate": 0, "averaging_time": 0.72},  # and here it is not
    ],
)
def test_steps_windows_and_bias_match_a_loop_over_steps(parameters):
    common = {"weight_decay": 0.3, "temperature": 0.2, "init_error": 0.7, "teacher_bias": 0.6, "init_bias": -0.4}
    p, steps = adaline(**common | parameters), 90
    curves = compute(SPECTRAL, p, p.step * np.arange(steps + 1), outputs=frozenset({"two_time"}))
    plain = by_steps(p, steps)
    for name in ("Q", "R", "bias"):
        assert curves[name][0] == pytest.approx(plain[name], rel=1e-8, abs=1e-9 * np.sqrt(plain["Q"][-1])), name
    np.testing.assert_allclose(curves["correlation"][0], plain["C"], atol=1e-8 * plain["C"].max())
    lag = np.subtract.outer(*[np.arange(steps + 1)] * 2)
    response = np.where(lag > 0, plain["G"][lag - 1], 0)
    np.testing.assert_allclose(curves["response"][0], response, atol=1e-8 * np.abs(response).max())


@pytest.mark.parametrize("window", [0, 1e-3, 0.4, 5])
@pytest.mark.parametrize("weight_decay", [0, 0.3])
def test_the_flow_is_the_limit_of_small_steps(window, weight_decay):
    p = adaline(alpha=0.7, weight_decay=weight_decay, temperature=0.2, teacher_bias=0.5, bias_rate=3, init_bias=1)
    p = p._replace(averaging_time=window, input_noise=0.3)
    curves = compute(SPECTRAL, [p, p._replace(step=1e-10)], [0.2, 1, 8, INF], outputs=frozenset({"two_time"}))
    for name in (*OBSERVABLES, "correlation"):
        np.testing.assert_allclose(curves[name][1], curves[name][0], rtol=1e-8, atol=1e-9, err_msg=name)
    below = np.tril_indices(4, -1)
    np.testing.assert_allclose(curves["response"][1][below], curves["response"][0][below], atol=1e-9)


@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 2, "teacher_bias": 0.7, "bias_rate": 0.4, "init_bias": -1, "label_noise": 0.1, "init_error": 0.3},
        {"alpha": 0.6, "teacher_bias": -0.5, "bias_rate": 3, "averaging_time": 0.5, "eta": 0.5, "reduction": "mean"},
        {"alpha": 1.5, "teacher_bias": 0.8, "init_bias": -0.3, "labels": "linear", "label_noise": 0.2},
        {"alpha": 1, "labels": "random", "init_bias": 0.8, "bias_rate": 0.2, "init_error": 0.2},
    ],
)
def test_a_finite_network_agrees(parameters):
    p = adaline(weight_decay=0.2, temperature=0.1, step=0.1, input_noise=0.5, **parameters)
    seeds, N = 40, 400
    curves = compute(SPECTRAL, p, [1.2], outputs=frozenset({"fields"}), field_bins=5, field_range=2.5)
    runs, fields = zip(*(by_network(p, 12, N, seed) for seed in range(seeds)), strict=True)
    for name in runs[0]:
        values = np.array([run[name] for run in runs])
        assert curves[name][0, 0] == pytest.approx(values.mean(), abs=4 * values.std(ddof=1) / seeds**0.5 + 1e-12), name
    assert_density_agrees(curves, fields, floor=1 / (seeds * N))


@pytest.mark.parametrize("labels", ["sign", "linear"])
def test_the_field_density_holds_the_training_error(labels):
    curves = solve([2], ["fields"], alpha=2, labels=labels, teacher_bias=0.4, bias_rate=1, temperature=0.3)
    mass = curves["field_density"][0, 0] * 0.25**2
    assert mass.sum() == pytest.approx(1, abs=1e-5)
    assert mass[:20, 20:].sum() + mass[20:, :20].sum() == pytest.approx(curves["train_error"][0, 0], abs=1e-5)


@pytest.mark.parametrize(("alpha", "weight_decay"), [(0.8, 0.4), (4, 0.2), (4, 1.5), (1, 1e-4)])
def test_the_bias_follows_its_closed_form_at_rate_one(alpha, weight_decay):
    rate, times = alpha * weight_decay / (1 + weight_decay), np.array([0.5, 5, 5e3])
    curves = solve(times, alpha=alpha, weight_decay=weight_decay, teacher_bias=1, bias_rate=1)

    def band(angle, t):
        k = 1 + alpha - 2 * math.sqrt(alpha) * math.cos(angle) + weight_decay
        return 2 * alpha * math.sin(angle) ** 2 / math.pi * math.exp(-k * t) / ((1 + weight_decay) * (k - rate))

    lag = [quad(band, 0, math.pi, (t,), points=[1e-4, 1e-3, 1e-2, 0.1], epsabs=1e-11)[0] for t in times]
    lag += max(0, 1 - alpha / (1 + weight_decay) ** 2) * np.exp(-rate * times)
    assert curves["bias"][0] == pytest.approx(math.erf(0.5**0.5) * (1 - lag), abs=1e-9)
    expected = rate if weight_decay > math.sqrt(alpha) - 1 else np.nan
    assert curves["rate_bias"][0] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("bias_rate", [0.05, 0.5, 4])
def test_the_bias_mode_rules_late_times_at_any_rate(bias_rate):
    p = adaline(alpha=0.25, eta=0.5, weight_decay=1, init_bias=1, bias_rate=bias_rate, reduction="mean")
    rate = compute(SPECTRAL, p, [1])["rate_bias"][0]
    early, late = compute(SPECTRAL, p, [60 / rate, 61 / rate])["bias"][0]
    assert late / early == pytest.approx(math.exp(-1), rel=1e-4)


def test_rates():
    curves = compute(SPECTRAL, [adaline(alpha=a, weight_decay=0.1, eta=2) for a in (0.25, 4)], [1])
    assert curves["rate_min"] == pytest.approx([0.6, 2.1])
    assert curves["rate_max"] == pytest.approx([4.6, 18.1])
    assert curves["rate_decay"] == pytest.approx([0.1, np.nan], nan_ok=True)
    assert np.isnan(curves["rate_bias"]).all()


@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 0.5, "weight_decay": 0.1, "temperature": 0.2, "step": 0.2, "averaging_time": 3, "bias_rate": 1},
        {"alpha": 0.5, "bias_rate": 2},  # the bias stops short, since the weights fit m too
        {"alpha": 3, "temperature": 0.2, "averaging_time": 1},
        {"alpha": 0.5, "eta": 0, "bias_rate": 1},
    ],
)
def test_the_steady_state_is_the_limit_of_long_times(parameters):
    curves = solve([1, 1e12, INF], ["two_time"], teacher_bias=0.5, init_bias=-1, init_error=0.2, **parameters)
    for name in OBSERVABLES:
        assert curves[name][0, 2] == pytest.approx(curves[name][0, 1], abs=1e-9), name
    for name in ("correlation", "response"):
        assert curves[name][0, 2, [0, 2]] == pytest.approx(curves[name][0, 1, [0, 1]], abs=1e-9), name


def test_linear_labels_are_learnt_exactly():
    curves = compute(SPECTRAL, [adaline(alpha=a, labels="linear") for a in (1, 2)], [120, INF])
    assert np.abs(curves["gen_error"][:, 1]).max() < 1e-14
    assert 0 < curves["gen_error"][1, 0] < 1e-9


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"alpha": 0.5, "temperature": 0.1}, "heat"),
        ({"alpha": 2, "temperature": 0.1, "eta": 0}, "heat"),
        ({"alpha": 1}, "alpha = 1"),
        ({"alpha": 1, "labels": "linear", "teacher_bias": 1}, "alpha = 1"),
        ({"alpha": 4, "step": 0.23}, "unstable"),
        ({"alpha": 4, "step": 0.1, "bias_rate": 5, "teacher_bias": 1}, "unstable"),
    ],
)
def test_a_missing_steady_state_is_diverged_and_spares_the_curve(parameters, cause):
    curves = solve([1, INF], **parameters)
    assert curves.status[0].tolist() == [Status.OK, Status.DIVERGED]
    assert cause in curves.reasons[curves.reason[0, 1]]
    assert np.isfinite(curves["Q"][0]).tolist() == [True, False]


@pytest.mark.parametrize("extra", [{}, {"averaging_time": 1e5}, {"bias_rate": 1, "init_bias": 1}])
def test_overflow_is_diverged(extra):
    curves = solve([1, 100, 1e6], ["two_time", "fields"], alpha=4, step=0.5, **extra)
    assert curves.status[0].tolist() == [Status.OK, Status.DIVERGED, Status.DIVERGED]


def test_a_learning_bias_at_alpha_one_has_a_last_time():
    curves = solve([1e6, 1e14, INF], alpha=1, labels="linear", teacher_bias=0.5, bias_rate=1)
    assert curves.status[0].tolist() == [Status.OK, Status.UNSUPPORTED, Status.OK]
    assert curves["bias"][0, 2] == 0.5


def test_a_time_takes_the_nearest_step():
    curves = solve([0.26, 0.3, 0.35], alpha=2, step=0.1)
    assert curves["time_reached"][0] == pytest.approx([0.3, 0.3, 0.4])
    assert curves["Q"][0, 0] == curves["Q"][0, 1] != curves["Q"][0, 2]


def test_it_takes_only_what_it_solves():
    request = Request((1.0,))
    assert choose_solver(adaline(alpha=2, bias_rate=1, step=0.1, averaging_time=1), request) is SPECTRAL
    for other in (
        adaline(alpha=2, step=0.1, batch_fraction=0.5),
        adaline(alpha=2, constraint="decay"),
        adaline(reduction=None),
        point("online", "adaline", alpha=2),
        point("batch", "logistic", alpha=2, reduction="sum"),
    ):
        assert isinstance(choose_solver(other._replace(solver="spectral"), request), str)


POINTS = st.builds(
    adaline,
    alpha=st.sampled_from([0.1, 0.999, 1, 2, 30]),
    eta=st.sampled_from([0, 0.1, 1]),
    reduction=st.sampled_from(["sum", "mean"]),
    weight_decay=st.sampled_from([0, 1e-6, 0.5]),
    temperature=st.sampled_from([0, 0.3]),
    init_norm=st.sampled_from([0, 2]),
    init_error=st.sampled_from([0, 0.3, 1]),
    labels=st.sampled_from(["sign", "linear", "parity"]),
    label_noise=st.sampled_from([0, 0.2]),
    teacher_bias=st.sampled_from([0, 0.5]),
    bias_rate=st.sampled_from([0, 1]),
    init_bias=st.sampled_from([0, -1]),
    step=st.sampled_from([0, 0.01]),
    averaging_time=st.sampled_from([0, 2]),
    input_noise=st.sampled_from([0, 1]),
)


@given(st.lists(POINTS, min_size=2, max_size=8))
def test_a_point_does_not_depend_on_its_companions(points):
    times = [0, 0.5, 40, INF]
    together = compute(SPECTRAL, points, times)
    assert not (together.status == Status.FAILED).any()
    for row, p in enumerate(points):
        alone = compute(SPECTRAL, p, times)
        assert alone.status[0].tolist() == together.status[row].tolist()
        assert np.isfinite(alone["test_error"][0]).tolist() == (alone.status[0] == Status.OK).tolist()
        for name, values in alone.values.items():
            np.testing.assert_allclose(together[name][row], values[0], rtol=1e-12, atol=1e-13, err_msg=name)


@given(POINTS)
def test_the_start_knows_nothing_of_the_training_set(p):
    curves = compute(SPECTRAL, p, [0])
    for name, value in measure(p._replace(alpha=INF), *p.start_overlaps, p.init_bias).items():
        assert curves[name][0, 0] == pytest.approx(value, abs=1e-12, nan_ok=True), name
