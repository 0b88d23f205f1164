import decimal
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import ndtr

from learndyn.analysis.phase import ENGINES, tails
from learndyn.analysis.phase.rowwise import last_negative
from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Request, Status
from learndyn.model.variables import Mechanism
from learndyn.theory.spectral import ENGINES as SOLVERS
from tests.points import compute, point

ADALINE_PHASE, GENERAL_PHASE = (next(e for e in ENGINES if e.name == n) for n in ("adaline_phase", "general_phase"))
INF = math.inf

# From a separate program's integrals over the Marchenko-Pastur density. It minimizes the steady error for λ_opt, and
# takes for λ_ot the largest root of the three mechanisms of docs/phase.md. Parameters, error, λ_opt, λ_ot.
REFERENCE = [
    ({"alpha": 0.8}, "gen_error", 0.570796311, 0.570796326),
    ({"alpha": 5, "temperature": 0.1}, "gen_error", 0.265699494, 0.43968411),
    ({"alpha": 5, "temperature": 0.2}, "gen_error", 0.0664229269, 0.326606587),
    ({"alpha": 5, "temperature": 0.4}, "gen_error", 0, 0.140256688),
    ({"alpha": 2, "temperature": 0.5}, "gen_error", 0.254173482, 0.217368149),
    ({"alpha": 0.8, "temperature": 0.05}, "gen_error", 0.58358799, 0.424529977),
    ({"alpha": 0.8, "temperature": 0.5}, "gen_error", 0.596697121, 0.275742846),
    ({"alpha": 0.3, "temperature": 0.2}, "gen_error", 0.839580666, 0.511800893),
    ({"alpha": 3, "input_noise": 0.6}, "test_error", 1.1329215, 1.14326968),
    ({"alpha": 3, "temperature": 0.3, "input_noise": 0.6}, "test_error", 0.457754685, 0.748678233),
    ({"alpha": 3, "temperature": 0.3, "input_noise": 1}, "test_error", 1.02668414, 1.83700666),
    ({"alpha": 2, "labels": "random", "input_noise": 0.5}, "test_error", 0.500000016, 0.5),
]


def adaline(**parameters):
    return point("batch", "adaline", **{"reduction": "sum", "init_norm": 0, **parameters})


def phase(points, error="gen_error"):
    return compute(ADALINE_PHASE, points, [INF], error=error)


@pytest.mark.parametrize(("parameters", "error", "optimum", "onset"), REFERENCE)
def test_reference_values(parameters, error, optimum, onset):
    found = phase(adaline(**parameters), error)
    assert found.status[0, 0] == Status.OK
    assert found["lambda_opt"][0] == pytest.approx(optimum, abs=1e-6)
    assert found["lambda_ot"][0] == pytest.approx(onset, abs=1e-6)


@pytest.mark.parametrize("label_noise", [0, 0.2])
def test_without_heat_both_boundaries_are_the_ratio_of_noise_to_signal(label_noise):
    found = phase([adaline(alpha=a, label_noise=label_noise) for a in (1e-4, 0.3, 1 - 1e-7, 1, 1.01, 7, 1e4)])
    for name in ("lambda_opt", "lambda_ot"):
        assert found[name] == pytest.approx(math.pi / 2 / (1 - 2 * label_noise) ** 2 - 1, abs=1e-7)
    assert (found["early_stopping_gain"] == 0).all()
    assert (found["early_stopping_time"] == INF).all()


@pytest.mark.parametrize("labels", ["random", "linear"])
def test_input_noise_sets_both_boundaries_of_the_test_error(labels):
    alphas = np.array([0.3, 1, 6])
    found = phase([adaline(alpha=a, labels=labels, input_noise=0.5) for a in alphas], "test_error")
    for name in ("lambda_opt", "lambda_ot"):
        assert found[name] == pytest.approx(alphas * 0.25, abs=1e-7)


def test_early_stopping_is_the_least_point_of_the_curve():
    p = adaline(alpha=5, temperature=0.1)
    found, times = phase(p), np.linspace(1, 3, 2001)
    curve = compute(SOLVERS[0], p._replace(weight_decay=found["lambda_opt"][0]), [*times, INF])["gen_error"][0]
    assert found["error_opt"][0] == pytest.approx(curve[-1], abs=1e-12)
    assert found["early_stopping_gain"][0] == pytest.approx(curve[-1] - curve.min(), abs=1e-10)
    assert found["early_stopping_gain"][0] == pytest.approx(2.7e-5, abs=5e-7)
    assert found["early_stopping_time"][0] == pytest.approx(times[curve.argmin()], abs=1e-3)


def test_the_rate_rescales_decay_temperature_and_time():
    found = phase([adaline(alpha=5, temperature=0.1), adaline(alpha=5, temperature=0.04, eta=2, reduction="mean")])
    for name, factor in [("lambda_opt", 0.4), ("lambda_ot", 0.4), ("error_opt", 1), ("early_stopping_time", 2.5)]:
        assert found[name][1] == pytest.approx(factor * found[name][0], rel=1e-5)


def overtrains(p, decay, times):
    """Whether R²/Q passes its steady value, by plain subtraction in 90 digits."""
    angle = (np.arange(60) + 0.5) * np.pi / 60
    u = 1 + p.alpha - 2 * math.sqrt(p.alpha) * np.cos(angle)
    rho = 2 * p.alpha * np.sin(angle) ** 2 / (60 * u)
    with decimal.localcontext(prec=90):
        c, T, Q0, decay = map(decimal.Decimal, (math.sqrt(2 / math.pi), p.temperature, p.init_norm**2, decay))
        modes = [tuple(map(decimal.Decimal, mode)) for mode in zip([0, *u], [1 - p.alpha, *rho], strict=True)]

        def alignment(t):
            R = Q = 0
            for u, weight in modes:
                e = (-(u + decay) * decimal.Decimal(t)).exp()
                h = (1 - e) / (u + decay)
                R += weight * c * u * h
                Q += weight * ((c * c * u + 1 - c * c) * u * h * h + Q0 * e * e + T * h * (1 + e))
            return R * R / Q

        return max(map(alignment, times)) > alignment(INF)


@pytest.mark.parametrize(
    "parameters",
    [{"alpha": 0.02, "temperature": 1e-5}, {"alpha": 0.3, "temperature": 0.01, "init_norm": 3}],
    ids=["heat fills the null modes", "the start leaves them"],
)
def test_dips_far_below_rounding_decide_the_onset(parameters):
    p = adaline(**parameters)
    onset, times = phase(p)["lambda_ot"][0], np.geomspace(1, 110, 25)
    assert overtrains(p, 0.93 * onset, times)
    assert not overtrains(p, 1.002 * onset, times)
    curve = compute(SOLVERS[0], p._replace(weight_decay=0.995 * onset), [*times, INF])["gen_error"][0]
    assert curve[-1] - curve.min() < 1e-14


@settings(max_examples=40)
@given(
    st.builds(
        adaline,
        alpha=st.sampled_from([0.1, 0.7, 1, 1.5, 8]),
        temperature=st.sampled_from([0, 0.02, 0.6]),
        init_norm=st.sampled_from([0, 0.01, 1]),
        init_error=st.sampled_from([0.5, 0.1, 0.8]),
        labels=st.sampled_from(["sign", "linear"]),
        label_noise=st.sampled_from([0, 0.15, 0.7]),
        input_noise=st.sampled_from([0.2, 2]),
    ),
    st.sampled_from(["gen_error", "test_error", "train_error"]),
)
def test_a_scan_finds_no_better_optimum_and_no_later_dip(p, error):
    found, decays = phase(p, error), np.geomspace(1e-3, 1e3, 37)
    scanned = [p._replace(weight_decay=decay) for decay in decays]
    curves = compute(SOLVERS[0], scanned, [0, *np.geomspace(1e-5, 1e4, 80), INF])[error]
    assert found["error_opt"][0] <= curves[:, -1].min() + 1e-12
    assert (decays[curves.min(axis=1) < curves[:, -1] - 1e-12] < found["lambda_ot"][0]).all()
    unbounded = np.isinf([found["lambda_opt"][0], found["lambda_ot"][0]]).any()
    assert found.status[0, 0] == (Status.UNBOUNDED if unbounded else Status.OK)


def test_a_good_start_overtrains_at_every_decay_and_keeps_its_optimum():
    found = phase([adaline(alpha=2, init_norm=1, init_error=E) for E in (0.45, 0.55)])
    assert found.status[:, 0].tolist() == [Status.UNBOUNDED, Status.OK]
    assert np.isinf(found["lambda_ot"]).tolist() == [True, False]
    assert found["lambda_opt"] == pytest.approx(math.pi / 2 - 1)


def test_no_decay_at_all_can_beat_weak_decay():
    found = phase(adaline(alpha=0.1, init_norm=1, init_error=0))  # the null modes keep the teacher
    assert found["lambda_opt"][0] == 0
    assert found["error_opt"][0] < 0.1


def test_an_optimum_without_a_steady_state_is_called_a_limit():
    found = phase(adaline(alpha=0.5, temperature=0.05), "train_error")
    assert (found["lambda_opt"][0], found.status[0, 0]) == (0, Status.OK)
    assert "limit" in found.reasons[found.reason[0, 0]]


@pytest.mark.parametrize(
    ("parameters", "mechanism"),
    [
        ({"alpha": 5, "temperature": 0.1}, Mechanism.BAND_EDGE),
        ({"alpha": 0.8, "temperature": 0.5}, Mechanism.DIP),
        ({"alpha": 0.01, "temperature": 0.1, "init_norm": 1}, Mechanism.HEAT),  # the null modes fill if λ < T
    ],
)
def test_the_mechanism_is_named(parameters, mechanism):
    assert phase(adaline(**parameters))["lambda_ot_mechanism"][0] == mechanism


def test_the_optimum_alone_can_be_asked_for():
    p = adaline(alpha=5, temperature=0.1)
    found = compute(ADALINE_PHASE, p, [INF], error="gen_error", find="lambda_opt")
    assert found["lambda_opt"] == phase(p)["lambda_opt"]
    assert np.isnan([found["lambda_ot"], found["early_stopping_gain"]]).all()


def test_no_learning_is_flat():
    found = phase([adaline(alpha=2, eta=0), adaline(alpha=2), adaline(alpha=2, label_noise=0.5)])
    assert found.status[:, 0].tolist() == [Status.FLAT, Status.OK, Status.FLAT]
    assert np.isnan(found["lambda_opt"]).tolist() == [True, False, True]


def test_a_point_does_not_depend_on_its_companions():
    points = [adaline(**parameters) for parameters, *_ in REFERENCE[5:]] + [adaline(alpha=2, labels="linear")]
    together = phase(points, "test_error")
    for row, p in enumerate(points):
        for name, value in phase(p, "test_error").values.items():
            assert together[name][row] == pytest.approx(value[0], rel=1e-6 if "time" in name else 1e-9, nan_ok=True), (
                name
            )


def test_each_point_goes_to_the_engine_that_can_do_it():
    request = Request((INF,), error="gen_error")
    assert first_covering(ENGINES, adaline(alpha=2, solver="spectral", init_norm=1), request) is ADALINE_PHASE
    for extra in ({"step": 0.1}, {"bias_rate": 1}, {"averaging_time": 1}, {"init_norm": 1e-9}):
        assert first_covering(ENGINES, adaline(alpha=2, **extra), request) is GENERAL_PHASE
    assert first_covering(ENGINES, adaline(alpha=2, solver="dmft"), request).name == "convex_phase"
    assert "teacher" in first_covering(ENGINES, adaline(alpha=2, labels="random"), request)
    assert "no solver" in first_covering(ENGINES, adaline(alpha=2, solver="hebb_exact"), request)


@pytest.mark.parametrize(("a", "b", "sigma"), [(0.3, 0.5, 0.6), (1, 0.1, 0.05), (1, -0.2, 0.1), (-0.4, 1, 0.3)])
def test_tiny_errors_and_their_gradients_keep_their_digits(a, b, sigma):
    def error(a, b, variance):
        return tails.error(False, np.zeros(1), *np.array([[a], [b], [variance]]))[0]

    plain = quad(lambda z: math.exp(-z * z / 2) * ndtr(-(a + b * z) / sigma), 0, 12, epsabs=0, points=[0.1, 1, 5])[0]
    x = np.array([a, b, sigma**2])
    assert error(*x) == pytest.approx(plain * math.sqrt(2 / math.pi), rel=1e-8, abs=0)
    differences = [(error(*x + dx) - error(*x - dx)) / (2 * dx.sum()) for dx in np.diag(1e-7 * x)]
    assert tails.gradient(False, np.zeros(1), *x[:, None])[:, 0] == pytest.approx(differences, rel=1e-6, abs=0)


def test_a_window_between_grid_points_is_found():
    depths = np.array([1e-4, -1e-4])
    grid = np.tile(np.geomspace(0.1, 10, 11), (2, 1))
    found = last_negative(lambda x, rows: np.log(x / 1.2) ** 2 - depths[rows], grid)
    assert found == pytest.approx([1.2 * math.exp(0.01), 0])
