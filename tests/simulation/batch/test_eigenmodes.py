import math

import numpy as np
import pytest
from scipy.linalg import expm, solve_continuous_lyapunov

from learndyn.engine.coverage import discover, first_covering
from learndyn.engine.curves import Request, Status
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.simulation.batch.relaxation import Itinerary, Modes, sample
from tests.points import compute, point
from tests.simulation.batch.plain import Plain, assert_observables, assert_same, z_score
from tests.simulation.own_functions import squared

ENGINE = Eigenmodes()
TIMES = [0, 0.3, 0.5, 2, 6]


def adaline(**parameters):
    return point("batch", "adaline", **{"N": 30, "alpha": 1.5, "reduction": "sum", "seed": 3, **parameters})


CASES = [
    {},
    {"alpha": 0.5, "init_norm": 0},
    {"alpha": 1, "reduction": "mean", "eta": 1.7, "weight_decay": 0.3, "init_error": 0.2, "input_noise": 0.4},
    {"labels": "linear", "teacher_bias": 0.5, "init_bias": -0.3, "label_noise": 0.2},
    {"labels": "parity", "inputs": "binary", "averaging_time": 0.4},
    {"labels": "random", "alpha": 0.4, "bias_rate": 1, "averaging_time": 3},
    {"teacher_bias": 1, "bias_rate": 0.4, "init_bias": 0.2, "weight_decay": 0.5, "eta": 0.6},
    {"eta": 0, "bias_rate": 1, "init_bias": 0.3, "weight_decay": 0.5},
    {"labels": squared, "blur": 0.3, "teacher_noise": 0.4, "start": "random", "bias_rate": 1, "averaging_time": 0.4},
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("step", [0, 0.1])
def test_agrees_with_the_plain_loop(case, step):
    plain = Plain(adaline(step=step, **case))
    w, J = plain.states(TIMES), Plain(plain.point._replace(averaging_time=0)).states(TIMES)[:, :-1]
    curves = compute(ENGINE, plain.point, TIMES, outputs=frozenset({"two_time"}))
    assert_observables(curves, {**plain.observe(w), "correlation": J @ J.T}, tolerance=1e-7)


@pytest.mark.parametrize("case", [case for case in CASES if case.get("labels") != "parity"])
def test_the_steady_state_is_the_late_limit(case):
    curves = compute(ENGINE, adaline(**case), [1e4, math.inf])
    assert not curves.status.any()
    for name in ("Q", "R", "bias", "train_error"):
        assert curves[name][0, 1] == pytest.approx(curves[name][0, 0], abs=1e-9)


@pytest.mark.parametrize("quiet", [None, np.array([0.1, 0.7, -0.5, 0.5])])
@pytest.mark.parametrize(("step", "window"), [(0, 0), (0, 0.7), (0.1, 0), (0.1, 0.7), (0.1, 0.1)])
def test_sampled_noise_has_the_exact_covariance(step, window, quiet):
    """The path is linear in the normals, so feeding unit vectors gives its covariance with no sampling error."""
    k, times = np.array([0.4, 0.4, 3.0, 14.0]), (0.5, 0.9, 3.0, math.inf)
    way, zero = Itinerary(times, window, step), np.zeros(4)
    units = np.eye(2 * len(way.lengths) * 4).reshape(-1, 2, len(way.lengths), 4)
    paths = np.array([sample(Modes(k, step, quiet), way, zero, zero, z)[1][1] for z in units])

    # Each kick's effect on each averaged value, summed over a fine grid (flow) or over the steps.
    dt = step or 1e-3
    kicks, effects = (np.arange(round(40 / dt)) + (1 if step else 0.5))[:, None], []
    for t in (0.5, 0.9, 3.0, 40):
        last, first = round(t / dt), max(round((t - window) / dt), 0)
        if step:
            iterates = [np.where(n >= kicks, (1 - k * step) ** abs(n - kicks), 0) for n in range(first, last + 1)]
            effects.append(np.mean(iterates, axis=0))
        else:
            upper, lower = (np.exp(-k * dt * np.maximum(n - kicks, 0)) for n in (last, first))
            effects.append((lower - upper) / (k * dt * (last - first)) if window else upper * (kicks < last))
    strength = np.eye(4) - (0 if quiet is None else np.outer(quiet, quiet))
    expected = dt * np.einsum("tni,snj,ij->tisj", effects, effects, strength, optimize=True)
    np.testing.assert_allclose(np.einsum("nti,nsj->tisj", paths, paths), expected, atol=1e-6 if step else 5e-6)


@pytest.mark.parametrize("bias_rate", [0, 2])
def test_heat_has_the_strength_of_the_model(bias_rate):
    base = adaline(N=10, weight_decay=0.4, bias_rate=bias_rate, teacher_bias=0.5)
    plain, T = Plain(base), 0.3
    K = np.array([plain.velocity(0, 0 * w) - plain.velocity(0, w) for w in np.eye(11)]).T
    K[10, 10] += bias_rate == 0
    steady = solve_continuous_lyapunov(K, np.diag([2 * T / 10] * 10 + [0]))
    cold = compute(ENGINE, base, [0.5, math.inf])
    hot = compute(ENGINE, [base._replace(temperature=T, noise_seed=i) for i in range(300)], [0.5, math.inf])
    for i, covariance in enumerate([steady - expm(-K / 2) @ steady @ expm(-K / 2).T, steady]):
        for excess, expected in [
            (hot["Q"][:, i] - cold["Q"][0, i], np.trace(covariance[:10, :10])),
            ((hot["bias"][:, i] - cold["bias"][0, i]) ** 2, covariance[10, 10]),
        ]:
            assert abs(excess.mean() - expected) <= 3.5 * excess.std() / math.sqrt(300) + 1e-12


@pytest.mark.parametrize("step", [0, 0.1])
def test_response_is_the_mean_effect_of_a_displaced_weight(step):
    plain = Plain(adaline(N=8, weight_decay=0.2, bias_rate=0.5, step=step))
    K = np.array([plain.velocity(0, 0 * w) - plain.velocity(0, w) for w in np.eye(9)]).T

    def G(lag):
        carried = np.linalg.matrix_power(np.eye(9) - step * K, round(lag / step)) if step else expm(-K * lag)
        return np.trace(carried[:8, :8]) / 8

    expected = [[G(t - s - step) if t - s >= step else 0 for s in (0.5, 0.7, 2, 400)] for t in (0.5, 0.7, 2, 400)]
    curves = compute(ENGINE, plain.point, [0.5, 0.7, 2, math.inf], outputs=frozenset({"two_time"}))
    np.testing.assert_allclose(curves["response"][0], expected, atol=1e-12)


def test_field_density_is_the_histogram_of_the_fields():
    plain = Plain(adaline(teacher_bias=0.4, init_bias=0.3))
    w = plain.flow([1])[0]
    x, y = (plain.X @ w[:-1] + w[-1]) / np.linalg.norm(w[:-1]), plain.X @ plain.B + 0.4
    curves = compute(ENGINE, plain.point, [1], outputs=frozenset({"fields"}), field_bins=10)
    np.testing.assert_allclose(curves["field_density"][0, 0] * 45, np.histogram2d(x, y, 10, [(-5, 5)] * 2)[0])


def test_says_where_there_is_no_steady_state():
    points = [
        adaline(alpha=0.5, temperature=0.1),
        adaline(alpha=0.5, temperature=0.1, weight_decay=0.1),
        adaline(alpha=0.5, step=1),
        adaline(alpha=0.5, step=1, temperature=0.1, averaging_time=5),
        adaline(alpha=0.5),
    ]
    curves = compute(ENGINE, points, [2, 1e4, math.inf])
    ok, gone = Status.OK, Status.DIVERGED
    assert curves.status.tolist() == [[ok, ok, gone], [ok] * 3, [ok, gone, gone], [ok, gone, gone], [ok] * 3]
    assert "weight_decay" in curves.reasons[curves.reason[0, 2]]
    assert "unstable" in curves.reasons[curves.reason[2, 2]]
    with_bias = compute(ENGINE, adaline(step=1, temperature=0.1, bias_rate=1, averaging_time=5), [2, 1e4, math.inf])
    assert with_bias.status.tolist() == [[ok, gone, gone]]


def test_a_point_does_not_depend_on_its_companions():
    points = [
        adaline(temperature=T, weight_decay=decay, averaging_time=tau, step=step, noise_seed=n, input_noise=T)
        for T in (0, 0.2)
        for decay, tau, step, n in [(0.1, 0, 0, 0), (0.5, 0, 0, 1), (0.1, 1, 0, 0), (0.1, 0, 0.07, 0)]
    ]
    together = compute(ENGINE, points, [*TIMES, math.inf])
    for row, alone in enumerate(points):
        assert_same(together, compute(ENGINE, alone, [*TIMES, math.inf]), row)
    assert together["time_reached"][0].tolist() == [*TIMES, math.inf]
    assert together["time_reached"][3, 1] == pytest.approx(0.28)


def test_refuses_what_it_does_not_cover():
    request = Request((1.0,))
    assert "empty" in ENGINE.refusal(adaline(alpha=0.01), request)
    assert ENGINE.refusal(adaline(alpha=math.inf, reduction=None), request)
    assert ENGINE.refusal(point("batch", "hebb", alpha=2, reduction="sum"), request)


def test_the_fastest_bias_centres_the_inputs_and_a_faster_one_is_refused():
    plain = Plain(adaline(bias_rate=1e8, teacher_bias=0.5))
    J = np.linalg.lstsq(plain.X - plain.X.mean(axis=0), plain.S)[0]
    assert compute(ENGINE, plain.point, [math.inf])["Q"][0, 0] == pytest.approx(J @ J, rel=1e-5)
    too_fast = plain.point._replace(bias_rate=1e16)
    assert "Lower bias_rate" in first_covering(discover("learndyn.simulation"), too_fast, Request((1.0,)))


def test_points_that_share_a_set_keep_their_own_labels_and_start():
    cases = [{}, {"blur": 0.5}, {"teacher_noise": 0.5}, {"start": "random"}]
    points = [adaline(labels=squared, **case) for case in cases]
    together = compute(ENGINE, points, [1])
    for row, one in enumerate(points):
        assert_same(together, compute(ENGINE, one, [1]), row)


def test_least_squares_has_the_exact_losses():
    """At finite N the inverse Wishart mean gives 2 loss = σ²(1 + N/(p − N − 1)), and 2 train_loss = σ²(1 − N/p)."""
    base, N, p, sigma = adaline(labels="linear", teacher_noise=0.7, alpha=2.0), 30, 60, 0.7
    runs = [compute(ENGINE, base._replace(seed=seed), [math.inf]) for seed in range(200)]
    for name, expected in {"loss": 1 + N / (p - N - 1), "train_loss": 1 - N / p}.items():
        assert abs(z_score([run[name][0, 0] for run in runs], sigma**2 * expected / 2)) < 3.5, name
