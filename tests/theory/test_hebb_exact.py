import math

import numpy as np
import pytest
from scipy.special import ndtr

import learndyn
from learndyn.engine.curves import Request, Status
from learndyn.model.labels import unflipped
from learndyn.theory.hebb_exact import ENGINES
from tests.model.functions import own_linear, own_sign, probit, relu, square, wedge
from tests.points import compute, point

(ENGINE,) = ENGINES


def hebb(mode, **parameters):
    return point(mode, "hebb", **({"reduction": "mean"} if mode == "batch" else {}) | parameters)


# Q, gen_error and train_error at t = 10, from a separate quadrature of the exact solution.
@pytest.mark.parametrize(
    ("mode", "alpha", "decay", "expected", "digit"),
    [
        ("online", 0.5, 0, (274.66198, 0.34011, 0.04810), 1e-5),
        ("online", 1, 0, (174.66198, 0.29368, 0.08457), 1e-5),
        ("online", 2, 0, (124.66198, 0.24660, 0.11137), 1e-5),
        ("online", 4, 0, (99.662, 0.2052, 0.1249), 1e-4),
        ("online", 2, 0.1, (49.875, 0.2468, 0.1121), 1e-4),
        ("batch", 0.5, 0, (264.662, 0.3368, 0.0381), 1e-4),
        ("batch", 1, 0, (164.662, 0.2864, 0.0686), 1e-4),
        ("batch", 2, 0, (114.662, 0.2324, 0.0886), 1e-4),
        ("batch", 4, 0, (89.662, 0.1810, 0.0937), 1e-4),
        ("batch", 2, 0.1, (45.552, 0.2314, 0.0875), 1e-4),
    ],
)
def test_reference_values(mode, alpha, decay, expected, digit):
    curves = compute(ENGINE, hebb(mode, alpha=alpha, weight_decay=decay), [10])
    assert curves["Q"][0, 0] == pytest.approx(expected[0], abs=6 * digit)
    assert [curves[name][0, 0] for name in ("gen_error", "train_error")] == pytest.approx(expected[1:], abs=0.6 * digit)


def simulate(p, times, edges, rng, N=300):
    """A plain loop. The weights are rotated so that B is the first axis."""
    xi = rng.standard_normal((round(p.alpha * N), N))
    y = xi[:, 0] + p.teacher_bias
    S = np.sign(y) if p.labels.name == "sign" else rng.choice([-1.0, 1.0], len(y))
    if p.is_extended:
        S = unflipped(p, xi[:, 0], *rng.standard_normal((2, len(y))))
    S *= np.where(rng.random(len(y)) < p.label_noise, -1, 1)
    J, bias, step = np.r_[p.start_overlaps, np.zeros(N - 2)], p.init_bias, p.step or 1 / N
    seen, weights, done = [], [], 0
    for t in times:
        for _ in range(round(t / step) - done):
            chosen = slice(None) if p.step else rng.integers(len(y), size=1)
            f = step * p.eta * p.kappa * S[chosen]
            J = (1 - p.weight_decay * step) * J + f @ xi[chosen] / len(f)
            if p.temperature:
                J += math.sqrt(2 * p.temperature * step / N) * rng.standard_normal(N)
            bias += p.bias_rate * f.mean()
        done, x, norm = round(t / step), xi @ J + bias, np.linalg.norm(J)
        weights.append(J)
        seen.append(
            {
                "Q": J @ J,
                "R": J[0],
                "bias": bias,
                "train_error": np.mean(1 - np.sign(S * x)) / 2,
                "test_error": ndtr(-np.sign(S) * x / (p.input_noise * norm)).mean(),
                "field_density": np.histogram2d(x / norm, y, (edges, edges))[0] / len(y) / (edges[1] - edges[0]) ** 2,
            }
        )
    return {name: [s[name] for s in seen] for name in seen[0]} | {"correlation": np.inner(weights, weights)}


BIASED = {"teacher_bias": 0.6, "bias_rate": 0.5, "init_bias": -0.4, "label_noise": 0.15, "temperature": 0.2}


@pytest.mark.parametrize(
    ("mode", "parameters"),
    [
        ("online", {"eta": 1.5, "weight_decay": 0.8, **BIASED}),
        ("online", {"labels": "random", "init_bias": 0.3}),
        ("batch", {"reduction": "sum", "step": 0.25, "weight_decay": 0.8, **BIASED}),
        ("batch", {"step": 0.5, "weight_decay": 3.4, "temperature": 0.3}),
        ("batch", {"labels": "linear", "teacher_noise": 0.6, "step": 0.25, **BIASED}),
        pytest.param("batch", {"labels": relu, "step": 0.5, "weight_decay": 0.8, **BIASED}, marks=pytest.mark.slow),
        pytest.param("online", {"teacher_noise": 0.8, "weight_decay": 0.8, **BIASED}, marks=pytest.mark.slow),
        pytest.param("online", {"labels": wedge, "eta": 1.5, **BIASED}, marks=pytest.mark.slow),
    ],
)
def test_agrees_with_a_plain_simulation(mode, parameters):
    p, times = hebb(mode, alpha=1.5, init_error=0.3, input_noise=0.7, **parameters), [0.5, 1.5]
    curves = compute(ENGINE, p, times, outputs=ENGINE.outputs, field_bins=3, field_range=1.8)
    rng = np.random.default_rng(0)
    runs = [simulate(p, times, curves.request.field_edges, rng) for _ in range(50)]
    for name in runs[0]:
        values = np.array([run[name] for run in runs])
        error = values.std(axis=0, ddof=1) / math.sqrt(len(runs))
        floor = 1e-4 if name == "field_density" else 1e-12  # bins that no example reached
        assert np.all(np.abs(values.mean(axis=0) - curves[name][0]) < 4 * error + floor), name


@pytest.mark.parametrize(("alpha", "t", "start"), [(0.3, 2, 1), (5, 0.01, 0), (0.01, 50, 1)])
def test_without_decay_the_kicks_are_poisson(alpha, t, start):
    from scipy.stats import poisson

    R, P = 2 * t * math.sqrt(2 / math.pi), math.sqrt(start**2 + 4 * t * (1 + t / alpha))
    nodes, weights = np.polynomial.legendre.leggauss(60)
    y, kicks = 4.5 * (nodes + 1), np.arange(6000)
    over_y = ndtr(-(R * y + 2 * kicks[:, None]) / P) @ (9 * weights * np.exp(-(y**2) / 2)) / math.sqrt(2 * math.pi)
    curves = compute(ENGINE, hebb("online", alpha=alpha, eta=2, init_norm=start), [t])
    assert curves["train_error"][0, 0] == pytest.approx(over_y @ poisson.pmf(kicks, t / alpha), abs=1e-10)


def test_strong_decay_against_sampled_shot_noise():
    alpha, decay, samples = 0.2, 6.0, 200_000
    curves = compute(ENGINE, hebb("online", alpha=alpha, weight_decay=decay), [math.inf])
    rng = np.random.default_rng(0)
    c = np.exp(-decay * np.cumsum(rng.exponential(alpha, (25, samples)), axis=0)).sum(axis=0)
    R, Q = curves["R"][0, 0], curves["Q"][0, 0]
    wrong = ndtr(-(R * np.abs(rng.standard_normal(samples)) + c) / math.sqrt(Q - R**2))
    assert abs(curves["train_error"][0, 0] - wrong.mean()) < 4 * wrong.std() / math.sqrt(samples)


@pytest.mark.parametrize(("mode", "step"), [("online", 0), ("batch", 0), ("batch", 0.3), ("batch", 3)])
def test_the_steady_state_is_the_late_time_limit(mode, step):
    curves = compute(ENGINE, hebb(mode, alpha=2, weight_decay=0.5, temperature=0.1, step=step), [300, math.inf])
    for name in ("Q", "R", "gen_error", "train_error"):
        assert curves[name][0, 1] == pytest.approx(curves[name][0, 0], rel=1e-10)


@pytest.mark.parametrize(
    ("parameters", "mend"),
    [
        ({}, "weight_decay above 0"),
        ({"weight_decay": 2, "step": 1}, "below 2"),
        ({"weight_decay": 1, "teacher_bias": 1, "bias_rate": 1}, "bias_rate"),
    ],
)
def test_no_steady_state(parameters, mend):
    curves = compute(ENGINE, hebb("batch", alpha=2, **parameters), [3, math.inf], outputs=frozenset({"two_time"}))
    assert curves.status[0].tolist() == [Status.OK, Status.DIVERGED]
    assert mend in curves.reasons[curves.reason[0, 1]]


def test_an_unstable_step_blows_up():
    curves = compute(ENGINE, hebb("batch", alpha=2, weight_decay=3, step=1), [3, 100, 1e6], outputs=ENGINE.outputs)
    assert curves.status[0].tolist() == [Status.OK, Status.DIVERGED, Status.DIVERGED]


def test_small_steps_approach_the_flow_and_times_go_to_the_nearest_step():
    points = [hebb("batch", alpha=2, weight_decay=0.5, temperature=0.3, step=step) for step in (0, 1e-7, 0.3)]
    curves = compute(ENGINE, points, [1, 2], outputs=frozenset({"two_time"}))
    for name in ("Q", "R", "train_error", "correlation"):
        assert curves[name][1] == pytest.approx(curves[name][0], rel=1e-6)
    assert curves["response"][0] == pytest.approx(np.array([[1, 0], [math.exp(-0.5), 1]]))
    assert curves["response"][2] == pytest.approx(np.array([[0, 0], [0.85**3, 0]]))  # steps 3 and 7
    assert curves["time_reached"][2] == pytest.approx([0.9, 2.1])


@pytest.mark.parametrize(("norm", "error", "expected"), [(0, 0.5, 0.5), (1, 0, 0), (1, 1, 1), (2, 0.2, 0.2)])
def test_any_start(norm, error, expected):
    curves = compute(ENGINE, hebb("online", alpha=1, init_norm=norm, init_error=error), [0, 1], outputs=ENGINE.outputs)
    assert curves["train_error"][0, 0] == pytest.approx(expected, abs=1e-12)
    mass = curves["field_density"][0].sum(axis=(1, 2)) / 16
    assert mass == pytest.approx([1 if norm else math.nan, 1], abs=5e-3, nan_ok=True)


def test_a_time_too_early_to_resolve_says_so():
    curves = compute(ENGINE, hebb("online", alpha=1, init_norm=0), [1e-10, 1e-4])
    assert curves.status[0].tolist() == [Status.UNSUPPORTED, Status.OK]


def test_refusals():
    for p in point("online", "perceptron", alpha=1), hebb("online"), hebb("online", alpha=1, labels="linear"):
        assert "use solver" in ENGINE.refusal(p, Request((1.0,)))


@pytest.mark.parametrize("mode", ["online", "batch"])
@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        ({"labels": own_sign}, {}),
        ({"labels": probit}, {"teacher_noise": 0.5}),
        ({"labels": own_linear, "teacher_noise": 0.5}, {"labels": "linear", "teacher_noise": 0.5}),
    ],
)
def test_a_teacher_of_ones_own_gives_the_numbers_of_the_built_in_one(mode, own, built_in):
    common = {"alpha": 1.5, "weight_decay": 0.4, "input_noise": 0.3, "init_error": 0.3, **BIASED}
    curves = compute(ENGINE, [hebb(mode, **common | own), hebb(mode, **common | built_in)], [0, 2])
    for name, values in curves.values.items():
        np.testing.assert_allclose(values[0], values[1], atol=1e-8, err_msg=name)


@pytest.mark.slow
def test_on_line_with_real_labels_the_weights_agree_and_the_set_errors_are_left_out():
    p = hebb("online", alpha=1.5, labels=square, teacher_noise=0.5, weight_decay=0.5, input_noise=1, **BIASED)
    curves, rng = compute(ENGINE, p, [1.0]), np.random.default_rng(0)
    runs = [simulate(p, [1.0], np.arange(2.0), rng) for _ in range(100)]
    for name in ("Q", "R", "bias"):
        values = np.array([run[name][0] for run in runs])
        assert curves[name][0, 0] == pytest.approx(values.mean(), abs=4 * values.std(ddof=1) / 10), name
    assert np.isnan(curves["train_error"][0, 0]) and curves.status[0, 0] == Status.OK
    assert "solver: dmft" in curves.reasons[curves.reason[0, 0]]


def test_a_schedule_changes_the_time_of_a_batch_flow():
    ramp = learndyn.schedule(lambda time: time)
    scheduled = compute(ENGINE, hebb("batch", alpha=2, schedule=ramp, teacher_bias=0.5, bias_rate=1), [4, math.inf])
    constant = compute(ENGINE, hebb("batch", alpha=2, teacher_bias=0.5, bias_rate=1), [8])
    for name in ("Q", "R", "bias", "train_error"):
        assert scheduled[name][0, 0] == pytest.approx(constant[name][0, 0], rel=1e-10), name
    assert (scheduled["time_reached"][0, 0], scheduled.status[0, 1]) == (4, Status.UNSUPPORTED)
    assert "dmft" in ENGINE.refusal(hebb("online", alpha=2, schedule=ramp), Request((1.0,)))
