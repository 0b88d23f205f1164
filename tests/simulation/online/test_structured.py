"""Momentum, spectra, clusters and data, against plain loops in the original coordinates."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import ks_2samp

from learndyn.engine.base import Context
from learndyn.engine.curves import Request, Status
from learndyn.model.data import rows_of
from learndyn.model.rates import needs_schedule_table
from learndyn.model.teachers import SIGN
from learndyn.planning.engines import choose, shared_schedule_table
from learndyn.simulation import problem
from learndyn.simulation.online import steady_state
from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.sgd_kernel import COUNTS
from learndyn.simulation.online.weights import Weights
from learndyn.simulation.stationarity import may_grow
from tests import structured
from tests.points import compute, point
from tests.simulation.online import plain
from tests.simulation.online.plain import assert_mean
from tests.simulation.online.test_chain import FORCES
from tests.simulation.online.test_weights import CASES, TABLE, assert_follows_plain_loop, inquisitive
from tests.simulation.test_longer import extend

FEW_MODES = {"spectrum": "power_law", "modes": 7, "spectrum_exponent": 1.0, "teacher_exponent": 1.5}
NESTEROV = {"momentum_time": 0.1, "momentum_kind": "nesterov"}
MODELS = {
    "heavy ball": {"momentum_time": 0.4},
    "Nesterov": NESTEROV,
    "spectrum": FEW_MODES,
    "one copy": FEW_MODES | {"modes": 70, "spectrum_exponent": 0.7},
    "a mode without variance": structured.table([3, 0, 1, 0.2, 0], [1, 0, 2, 0, 0]),
    "clusters": structured.CLUSTERS,
    "clusters with a spectrum": structured.CLUSTERS | FEW_MODES,
    "all three": structured.CLUSTERS | FEW_MODES | NESTEROV,
}
SETTINGS = {name: case for name, case in CASES.items() if "N" not in case[1]} | {
    "decay": ("logistic", {"constraint": "decay", "init_norm": 1.5, "temperature": 0.1, "bias_rate": 1.0}),
    "averaged on a sphere": ("perceptron", {"constraint": "normalize", "averaging_time": 0.5, "temperature": 0.1}),
}
QUICK = ("averaging", "decay")
THREE_MODES = structured.table([6, 2, 0.5], [1, 0, 2])
HOT = {"weight_decay": 0.4, "temperature": 0.5, "bias_rate": 0.7, "label_noise": 0.1}
ANY_EXAMPLES = pytest.mark.parametrize(("alpha", "inputs"), list(product([1.5, np.inf], ["binary", "gaussian"])))


def is_defined(model, parameters):
    return "labels" not in model or not parameters.keys() & {"labels", "teacher_bias", "teacher_noise"}


def assert_settings_follow_plain_loop(model, settings, alpha, inputs):
    for name, parameters in map(SETTINGS.get, settings):
        if is_defined(model, parameters):
            assert_follows_plain_loop(point("online", name, N=70, alpha=alpha, inputs=inputs, **model | parameters))


@ANY_EXAMPLES
@pytest.mark.parametrize("model", MODELS)
def test_equals_plain_loop(model, alpha, inputs):
    assert_settings_follow_plain_loop(MODELS[model], QUICK, alpha, inputs)


@pytest.mark.slow
@ANY_EXAMPLES
@pytest.mark.parametrize("model", MODELS)
def test_equals_plain_loop_in_all_other_settings(model, alpha, inputs):
    assert_settings_follow_plain_loop(MODELS[model], [name for name in SETTINGS if name not in QUICK], alpha, inputs)


@pytest.mark.parametrize("model", ["spectrum", "clusters with a spectrum"])
def test_packed_inputs_equal_plain_loop_whether_or_not_bits_are_counted(model):
    """The perceptron updates often at first and seldom later. Modes of 30 copies begin inside words and span them."""
    p = point("online", "perceptron", N=210, alpha=1.0, inputs="binary", eta=2.0, temperature=0.01, **MODELS[model])
    learner, path, counted = (
        Weights().starter(p, Request((3.0,)), Context())(p, 630, None),
        plain.iterates(p, 630),
        set(),
    )
    for k in range(0, 630, 21):
        learner.advance(k, k + 21)
        np.testing.assert_allclose(learner.student(), path[k + 21], atol=1e-12)
        counted.add(learner.state["scalars"][COUNTS])
    assert counted == {0, 1}


@pytest.mark.parametrize("model", ["Nesterov", "spectrum", "all three"])
def test_table_is_followed_but_not_for_the_decay(model):
    p = point("online", inquisitive, N=70, schedule="optimal", constraint="decay", eta=0.8, **MODELS[model])
    assert_follows_plain_loop(p, TABLE)


@pytest.mark.parametrize("momentum", [{}, NESTEROV])
def test_data_are_tested_on_the_rows_left_out(momentum):
    data = structured.data(*structured.digits(), simulated=True)
    p = point("online", "adaline", eta=0.1, alpha=2.0, temperature=0.01, bias_rate=1.0, **data, **momentum)
    assert_follows_plain_loop(p._replace(averaging_time=0.5))
    student, rows, unseen = plain.iterates(p, 2 * p.N)[-1], rows_of(p.data), problem.split(p)[1]
    x, S = rows.inputs[unseen] @ student[:-1] + student[-1], rows.labels[unseen]
    curves = compute(Weights(), p, [2])
    assert curves["gen_error"][0, 0] == pytest.approx(np.mean(S * x < 0))
    assert curves["loss"][0, 0] == pytest.approx(np.mean((S - x) ** 2) / 2)


@pytest.mark.parametrize(
    ("rule", "parameters"),
    [
        ("perceptron", {"N": 4, **structured.CLUSTERS}),
        ("adaline", {"N": 8, "momentum_time": 0.5, **HOT}),
        ("adaline", {"N": 8, "eta": 2.0, "constraint": "normalize", "temperature": 0.2, **NESTEROV}),
        ("perceptron", {"N": 24, **THREE_MODES, **HOT}),
        ("adaline", {"N": 24, "init_norm": 0.0, **THREE_MODES, **structured.CLUSTERS, **NESTEROV, **HOT}),
    ],
)
def test_chain_has_the_distribution_of_the_plain_loop(rule, parameters):
    p = point("online", rule, **parameters)
    J, theta = plain.ensemble(p, 2 * p.N, 4000, FORCES[rule])
    curves = compute(Chain(), [p._replace(noise_seed=seed) for seed in range(500)], [2])
    for name, theirs in {
        "Q": (J**2).sum(axis=1),
        "R": J @ problem.teacher(p) * p.teacher_length,
        "bias": theta,
    }.items():
        assert ks_2samp(curves[name][:, 0].round(9), theirs.round(9), method="asymp").pvalue > 1e-3, name


@pytest.mark.parametrize("kind", ["heavy_ball", "nesterov"])
def test_chain_has_the_exact_means_of_adaline(kind):
    """With linear labels, the second moments of (J − B, V) in each mode obey a closed linear recursion at every N."""
    p = point("online", "adaline", N=24, labels="linear", momentum_time=0.15, momentum_kind=kind, **THREE_MODES)
    p = p._replace(eta=1.2, temperature=0.2)
    N, s, beta, B = p.N, problem.variances(p), p.beta(1 / p.N), problem.teacher(p)
    ahead, both, rate = np.array([1, beta * (kind == "nesterov")]), np.ones(2), (1 - beta) * p.eta * s / N
    step = np.array([[1, beta], [0, beta]]) - rate[:, None, None] * np.outer(both, ahead)
    moments = (problem.start(p, B) - B)[:, None, None] ** 2 * np.diag([1.0, 0.0])
    for _ in range(N):
        square = moments @ ahead @ ahead
        noise = rate**2 * (square.sum() + square) + (1 - beta) ** 2 * 2 * p.temperature * s / N**2
        moments = step @ moments @ step.swapaxes(1, 2) + noise[:, None, None]
    curves = compute(Chain(), [p._replace(noise_seed=seed) for seed in range(600)], [1])
    assert_mean(2 * curves["loss"], moments[:, 0, 0].sum())


@pytest.mark.parametrize("momentum", [0.0, 0.05])
def test_heat_on_a_dominant_mode_is_gaussian(momentum):
    """The teacher is the one copy of a mode with 60% of the variance. Kicking all weights equally often would give it
    about one kick by t = 1, and R a fourth moment of 6 times its squared variance in place of 3."""
    spectrum = structured.table([150] + [1] * 99, [1] + [0] * 99)
    p = point("online", "hebb", N=100, eta=0.0, init_norm=0.0, temperature=0.5, momentum_time=momentum, **spectrum)
    learner = Weights().starter(p, Request((1.0,)), Context())(p, 0, None)
    start, R = {name: array.copy() for name, array in learner.state.items()}, []
    for run in range(2000):
        learner.advance(run * p.N, (run + 1) * p.N)
        R.append(learner.student()[0])
        for name, array in learner.state.items():
            array[...] = start[name]
    reach = 1 - p.beta(1 / p.N) ** np.arange(1, p.N + 1)  # how far a kick has moved J, 0, 1, ... steps later
    R = np.array(R) / np.sqrt(2 * p.temperature * problem.variances(p)[0] * (reach @ reach) / p.N**2)
    assert_mean(np.column_stack([R**2, R**4]), [1, 3], finite_size=np.array([0, 4 / p.N]))


@pytest.mark.parametrize(
    "parameters",
    [
        {"N": 56, **MODELS["all three"]},
        {"inputs": "binary", "averaging_time": 0.8, **MODELS["clusters with a spectrum"]},
        {"inputs": "binary", "alpha": 2.0, "averaging_time": 0.8, **MODELS["all three"]},
    ],
    ids=["chain", "weights", "weights with momentum"],
)
def test_running_longer_equals_a_fresh_run(parameters):
    p = point("online", "perceptron", **{"N": 70, "weight_decay": 0.2, "temperature": 0.1} | parameters)
    _, continued, fresh = extend([p], [[0.3, 1.1], [0.3, 1.1, 1.5, 4]])
    assert continued.pieces < fresh.pieces


def test_only_points_with_the_same_inputs_share_a_set():
    p = point("online", "adaline", N=70, alpha=2.0, **MODELS["clusters with a spectrum"])
    others = [{"separation": 2.0}, {"class_fraction": 0.6}, {"modes": 10}, {"teacher_exponent": 1.0}, {"labels": SIGN}]
    assert all(Weights().shared(p._replace(**other)) != Weights().shared(p) for other in others)
    assert Weights().shared(p._replace(label_noise=0.2, momentum_time=1.0)) == Weights().shared(p)


@pytest.mark.parametrize(
    ("parameters", "engine"),
    [
        ({"N": 56, **MODELS["all three"]}, "chain"),
        ({"N": 49, **FEW_MODES}, "weights"),
        ({"N": 10**9, **NESTEROV, **structured.CLUSTERS}, "chain"),
        ({"constraint": "decay", **structured.CLUSTERS}, "weights"),
        ({"constraint": "decay", "momentum_time": 1.0}, "weights"),
    ],
)
def test_choice_of_engine(parameters, engine):
    p = point("online", "perceptron", **parameters)
    assert choose("simulation", p, Request((1.0,))).name == engine
    assert not needs_schedule_table(p)


@pytest.mark.parametrize("model", ["heavy ball", "spectrum", "clusters"])
@pytest.mark.parametrize(
    ("rule", "schedule"), [("perceptron", "optimal"), ("perceptron", "normalizing"), ("optimal", "constant")]
)
def test_a_table_is_that_of_the_model_or_else_planning_refuses(model, rule, schedule):
    p = point("online", rule, N=70, schedule=schedule, init_error=0.3, **MODELS[model])
    found = choose("simulation", p, Request((1.0,)))
    if isinstance(found, str):
        assert "follows the theory, which does not cover this model" in found
        assert isinstance(choose("theory", p._replace(N=1000), Request((1.0,))), str)
    else:
        white = point("online", rule, N=70, schedule=schedule, init_error=0.3)
        ours, theirs = (shared_schedule_table(one, 0.01, 1.0).error[-1] for one in (p, white))
        assert abs(ours - theirs) > 1e-3


def test_steady_state_waits_for_the_weakest_mode():
    """Its start fades 1000 times more slowly than the rest settles, and far below the noise of the strong mode."""
    spectrum = structured.table([1, 1e-3], [1, 0.01])
    p = point("online", "adaline", N=16, labels="linear", teacher_noise=1.0, eta=0.5, init_norm=0.0, **spectrum)
    assert steady_state.windows(p, Request((np.inf,)), 1 / p.N, 1e-7)[0] == pytest.approx(4 / (0.5 * 2e-3 / 1.001))
    assert not may_grow(p, 1e4)
    assert may_grow(p, 2e5)


@pytest.mark.parametrize("engine", [Chain(), Weights()], ids=lambda engine: engine.name)
def test_steady_state_waits_for_momentum(engine):
    """Hebb's mean R swings about √(2/π)/λ, and the swing dies out over 2τ = 200."""
    p = point("online", "hebb", N=8, weight_decay=1.0, momentum_time=100.0, init_norm=3.0)
    curves = compute(engine, plain.seeds(p, 10), [np.inf])
    assert (curves.status == Status.OK).all()
    assert_mean(curves["R"], np.sqrt(2 / np.pi))


@pytest.mark.parametrize(
    ("rule", "parameters", "diverges"),
    [
        ("hebb", structured.CLUSTERS, True),
        ("perceptron", {"labels": "clusters"}, False),
        ("perceptron", FEW_MODES | NESTEROV, True),
        ("perceptron", {"inputs": "binary", **structured.table([1] * 70, [1] + [0] * 69)}, False),
        ("adaline", {"alpha": 0.5, "temperature": 0.1, **MODELS["a mode without variance"]}, True),
        ("adaline", {"alpha": 0.8, "temperature": 0.1, **MODELS["a mode without variance"]}, False),
    ],
)
def test_divergence_is_foretold_only_where_it_is_certain(rule, parameters, diverges):
    verdict = steady_state.known_outcome(point("online", rule, N=70, **parameters))
    assert (verdict and verdict.status) == (Status.DIVERGED if diverges else None)


@pytest.mark.parametrize("parameters", [FEW_MODES, MODELS["all three"], {"inputs": "binary", **FEW_MODES}])
def test_blowing_up_is_a_status(parameters):
    p = point("online", "adaline", N=70, eta=50.0, **parameters)
    for engine in [Weights()] + [Chain()] * (p.inputs == "gaussian"):
        assert compute(engine, p, [0, 100]).status[0].tolist() == [Status.OK, Status.DIVERGED]


# E_g, Q and R at N = inf and t = 5, from independently written equations for the 50 modes.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"weight_decay": 0.1, "momentum_time": 2.0, "temperature": 0.02}, [0.14223, 8.9330, 2.6954]),
        ({"weight_decay": 0.05, **structured.CLUSTERS}, [0.13225, 2.5140, 1.6748]),
    ],
)
@pytest.mark.parametrize(("engine", "inputs"), [(Chain(), "gaussian"), (Weights(), "binary")])
def test_reference_values(engine, inputs, parameters, expected):
    p = point("online", "logistic", N=3200, inputs=inputs, **structured.POWER_LAW, **parameters)
    curves = compute(engine, plain.seeds(p, 24), [5])
    assert_mean(np.column_stack([curves[name] for name in ("gen_error", "Q", "R")]), expected)


STEEP = {"spectrum": "power_law", "modes": 64, "spectrum_exponent": 1.5, "teacher_exponent": 1.75}
STEEP |= {"weight_decay": 0.05, "temperature": 0.02, "label_noise": 0.1}
RECYCLED = {"alpha": 2.0, "N": 800, **structured.POWER_LAW}
MEMORY = {"weight_decay": 0.1, "momentum_time": 1.0}


# E_g, Q and R with their standard errors, from a separate program's simulations at the same N.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "parameters", "time", "expected", "errors"),
    [
        ("logistic", STEEP | {"N": 1024}, 5, [0.1441, 4.22, 1.845], [9e-4, 0.05, 0.011]),
        ("logistic", STEEP | {"N": 64}, 5, [0.1389, 4.52, 1.890], [6e-4, 0.03, 0.008]),
        ("perceptron", RECYCLED, 3, [0.1998, 1.736, 1.065], [7e-4, 0.013, 0.005]),
        ("logistic", RECYCLED | MEMORY, 3, [0.1775, 6.42, 2.148], [6e-4, 0.04, 0.007]),
    ],
    ids=["16 copies", "one copy", "recycled", "recycled with momentum"],
)
def test_reference_simulations(rule, parameters, time, expected, errors):
    p = point("online", rule, **parameters)
    engine = choose("simulation", p, Request((time,)))
    runs = [compute(engine, one, [time]) for one in plain.seeds(p, 40_000 // p.N)]  # one call has one training set
    values = np.array([[run[name].item() for name in ("gen_error", "Q", "R")] for run in runs])
    scale = np.hypot(values.std(axis=0, ddof=1) / len(runs) ** 0.5, errors)
    assert abs((values.mean(axis=0) - expected) / scale).max() < 4
