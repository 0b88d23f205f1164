"""Users' schedules: what a flow must not step over, and what time inf means."""

import math

import numpy as np
import pytest

from learndyn.engine.curves import Status
from learndyn.exceptions import RuleError
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.simulation.batch.fixed_set import Descent
from learndyn.simulation.batch.fresh_batch import FreshBatch
from learndyn.simulation.online import steady_state
from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.weights import Weights
from learndyn.simulation.two_layer import TwoLayer
from tests.points import compute, point
from tests.simulation.batch.plain import Plain, assert_same
from tests.simulation.online.plain import assert_mean, reason
from tests.simulation.own_functions import INVERSE_TIME, cosine, power_law, pulse

OK, DIVERGED, UNSUPPORTED = Status.OK, Status.DIVERGED, Status.UNSUPPORTED
ON_SET = {"mode": "batch", "N": 30, "alpha": 1.5, "reduction": "sum"}
STEPPING = {
    "chain": (Chain(), {"mode": "online", "N": 30}),
    "weights": (Weights(), {"mode": "online", "N": 30, "alpha": 2.0}),
    "two_layer": (TwoLayer(), {"mode": "online", "N": 5, "network": "two_layer", "inputs": "binary", "eta": 0.05}),
    "descent": (Descent(), ON_SET | {"step": 0.02}),
    "fresh_batch": (FreshBatch(), {"mode": "batch", "N": 30, "step": 0.1}),
}
FLOWS = {
    "adaptive": (Descent(), ON_SET),
    "langevin": (Descent(), ON_SET | {"temperature": 1e-20}),
    "fresh": (FreshBatch(), {"mode": "batch", "N": 10}),
}
ALL = STEPPING | FLOWS

# Schedules with their integrals from 0 to t = 1.5 and to t = 200.
_U = 0.75 * math.pi
INTEGRALS = {
    "brief pulse": ({"schedule": pulse, "on": 1.2345, "length": 1e-3, "height": 500}, [0.5, 0.5]),
    "late pulse": ({"schedule": pulse, "on": 123.4, "length": 0.02, "height": 30, "before": 1e-3}, [1.5e-3, 0.7234]),
    "steps": ({"schedule": pulse, "on": 1, "length": 2, "height": 0.1, "before": 1, "after": 1e-3}, [1.05, 1.397]),
    "ascent": ({"schedule": pulse, "on": 0.7, "length": 0.2, "height": -1}, [-0.2, -0.2]),
    "warm-up": (
        {"schedule": cosine, "ramp": 2, "period": 2},
        [(_U**2 / 2 + _U * math.sin(_U) + math.cos(_U) - 1) / math.pi**2, 0.5 - 2 / math.pi**2],
    ),
    "power law": ({"schedule": power_law, "factor": 0.1}, 0.2 * np.sqrt([1.5, 200])),
}


@pytest.mark.parametrize("name", [*STEPPING, *FLOWS])
def test_copies_of_the_built_in_schedules_give_their_numbers(name):
    engine, settings = ALL[name]
    pairs = [({"schedule": power_law, "exponent": 0}, {}), (INVERSE_TIME, {"schedule": "inverse_time"})]
    for pair in pairs[: 2 if name in STEPPING else 1]:  # a flow chooses other steps for a user's varying rate
        own, built_in = (compute(engine, point(rule="logistic", **settings | one), [0.5, 2]) for one in pair)
        assert_same(own, built_in)


@pytest.mark.parametrize("case", INTEGRALS)
@pytest.mark.parametrize("name", ["adaptive", "langevin"])
@pytest.mark.parametrize("init_norm", [0.0, 1.0])
def test_without_decay_a_schedule_only_resets_the_clock_of_a_flow(name, case, init_norm):
    """So Adaline is at J* + exp(−Aτ)(J(0) − J*), where τ is the integral of the schedule."""
    (engine, settings), (schedule, integrals) = FLOWS[name], INTEGRALS[case]
    plain = Plain(point(rule="adaline", init_norm=init_norm, **settings | schedule))
    u, V = np.linalg.eigh(plain.X.T @ plain.X / plain.point.N)
    best = np.linalg.lstsq(plain.X, plain.S)[0]
    J = best + (np.exp(-np.outer(integrals, u)) * ((plain.start[:-1] - best) @ V)) @ V.T
    curves = compute(engine, plain.point, [1.5, 200])
    np.testing.assert_allclose(curves["Q"][0], (J**2).sum(axis=1), rtol=1e-3)
    np.testing.assert_allclose(curves["R"][0], J @ plain.B, rtol=0, atol=3e-4)


@pytest.mark.parametrize("case", ["brief pulse", "warm-up"])
def test_the_flow_on_fresh_samples_follows_a_schedule(case):
    """Hebb's R is √(2/π) times the integral. A high rate must not raise the noise in Q above the order 1/N."""
    schedule, integrals = INTEGRALS[case]
    p = point("batch", "hebb", N=10, init_norm=0.0, **schedule)
    curves = compute(FreshBatch(), [p._replace(noise_seed=seed) for seed in range(12)], [1.5])
    assert_mean(curves["R"][:, 0], math.sqrt(2 / math.pi) * integrals[0])
    assert (curves["Q"] - curves["R"] ** 2).mean() < 1.2 * integrals[0] / p.N


def test_the_flow_of_a_force_with_jumps_follows_a_schedule():
    late = {"schedule": pulse, "on": 1, "length": 0.5, "height": 2, "init_norm": 0}
    ours = compute(Descent(), point(rule="perceptron", margin=0.5, **ON_SET | late), [0.5, 1, 3])
    constant = compute(Descent(), point(rule="perceptron", margin=0.5, init_norm=0, step=1e-3, **ON_SET), [0, 1])
    np.testing.assert_allclose(ours["gen_error"][0, ::2], constant["gen_error"][0], rtol=0, atol=1e-3)
    assert "no direction" in reason(compute(Descent(), point(rule="perceptron", **ON_SET | late), [3]))


@pytest.mark.parametrize("name", ALL)
def test_a_schedule_that_never_ends_has_no_steady_state(name):
    """The rate falls so fast that the student would seem to be at rest."""
    engine, settings = ALL[name]
    curves = compute(engine, point(rule="adaline", schedule=power_law, offset=1, exponent=3, **settings), [1, math.inf])
    assert curves.status.tolist() == [[OK, UNSUPPORTED]]
    assert "never becomes constant" in reason(curves)


@pytest.mark.parametrize("name", ["adaptive", "descent", "weights"])
def test_the_steady_state_is_that_of_the_last_rate(name, monkeypatch):
    """The student rests until the rate sets in, which must not pass for its steady state."""
    monkeypatch.setattr(steady_state, "LEAST_SECONDS", 0.0)
    engine, settings = ALL[name]
    late = {"schedule": pulse, "on": 100, "height": 1, "after": 0.5, "labels": "linear"}
    curves = compute(engine, point(rule="adaline", **settings | late), [1, math.inf])
    np.testing.assert_allclose(curves["R"][0], [0, 1], atol=1e-3)


@pytest.mark.parametrize("name", ["adaptive", "chain"])
def test_a_rate_that_ends_at_zero_freezes_the_student_unless_there_is_heat(name):
    engine, settings = ALL[name]
    p = point(rule="hebb", schedule=cosine, **settings)
    curves = compute(engine, [p, p._replace(temperature=0.1)], [4, math.inf])
    assert curves.status[:, 1].tolist() == [OK, DIVERGED]
    assert curves["Q"][0, 1] == pytest.approx(curves["Q"][0, 0])


def test_decay_is_not_scheduled():
    scheduled = point(rule="adaline", weight_decay=0.4, schedule=pulse, before=3, after=0.25, **ON_SET)
    constant = point(rule="adaline", weight_decay=0.4, eta=0.25, **ON_SET)
    assert_same(compute(Descent(), scheduled, [math.inf]), compute(Eigenmodes(), constant, [math.inf]), tolerance=1e-4)


@pytest.mark.parametrize("name", ALL)
def test_an_infinite_rate_is_refused_and_nan_is_an_error(name):
    """AdaTron has no force on most examples, which must not hide the NaN."""
    engine, settings = ALL[name]
    settings = settings | {"rule": "adatron", "schedule": pulse, "length": 9, "before": 1}
    curves = compute(engine, point(height=math.inf, **settings), [0.5, 2])
    assert curves.status.tolist() == [[OK, UNSUPPORTED]]
    assert "infinite" in reason(curves)
    with pytest.raises(RuleError, match=r"pulse.*NaN.*time = 1"):
        compute(engine, point(height=math.nan, **settings), [2])


@pytest.mark.parametrize("name", ["adaptive", "langevin"])
@pytest.mark.parametrize("pole", [{"exponent": 1}, {"exponent": 2, "offset": -0.777, "factor": 1e-3}])
def test_a_flow_is_refused_where_the_integral_of_the_rate_diverges(name, pole):
    engine, settings = FLOWS[name]
    curves = compute(engine, point(rule="hebb", schedule=power_law, **settings | pole), [1])
    assert "too steeply" in reason(curves)
