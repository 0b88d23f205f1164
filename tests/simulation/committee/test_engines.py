"""What all four simulators of committee machines promise: checkpoints, longer runs, statuses and refusals."""

import numpy as np
import pytest

from learndyn.engine.base import Context
from learndyn.engine.coverage import first_covering
from learndyn.engine.curves import Request, Status
from learndyn.engine.reasons import DIFFUSES
from learndyn.exceptions import RuleError
from learndyn.simulation.committee import ENGINES
from learndyn.simulation.committee.common import PLATEAU
from learndyn.simulation.online import trajectory
from tests.points import compute
from tests.simulation.committee.plain import committee, leaky, simulate
from tests.simulation.online.plain import Recorder, reason
from tests.simulation.test_longer import LISTS, assert_identical, extend

INF = np.inf
BUSY = {"N": 20, "hidden": 3, "weight_decay": 0.5, "head_rate": 0.5, "teacher_noise": 0.2, "schedule": "inverse_time"}
BUSY |= {"eta": 0.3}
KINDS = {
    "chain": {"mode": "online"},
    "weights": {"mode": "online", "alpha": 2.0},
    "steps": {"mode": "batch", "alpha": 2.0, "step": 0.1},
    "fresh steps": {"mode": "batch", "step": 0.1, "batch_size": 30},
}
CASES = {name: committee(temperature=0.05, **BUSY | kind) for name, kind in KINDS.items()} | {
    "binary": committee(inputs="binary", temperature=0.05, **BUSY),
    "mini-batches": committee("batch", alpha=2.0, step=0.1, batch_fraction=0.5, **BUSY),
    "flow": committee("batch", alpha=2.0, **BUSY),
    "noisy flow": committee("batch", alpha=2.0, temperature=0.05, **BUSY),
    "fresh flow": committee("batch", inputs="binary", temperature=0.05, **BUSY),
}
EVERY_CASE = pytest.mark.parametrize(
    "case", [pytest.param(c, marks=() if c in KINDS else pytest.mark.slow) for c in CASES]
)
EVERY_KIND = pytest.mark.parametrize("kind", KINDS)


def engine_of(p):
    return first_covering(ENGINES, p, Request((1.0,)))


@EVERY_CASE
def test_any_checkpoint_leads_to_the_same_numbers(case, monkeypatch):
    p, times, recorder = CASES[case], [0, 0.5, 3], Recorder()
    engine = engine_of(p)
    undisturbed = simulate(engine, p, times)
    if p.mode == "online":
        monkeypatch.setattr(trajectory, "PIECE_SECONDS", 7.5 * engine.step_seconds(p))
    assert_identical(simulate(engine, p, times, Context(checkpoints=recorder)), undisturbed)
    monkeypatch.undo()
    assert len(recorder.states) > 5
    for state in recorder.states[:: len(recorder.states) // 4]:
        assert_identical(simulate(engine, p, times, Context(checkpoints=Recorder(state))), undisturbed)


@EVERY_CASE
def test_a_longer_run_goes_on_from_a_shorter_one(case):
    curves, continued, fresh = extend([CASES[case]], LISTS)
    assert (curves.status == Status.OK).all()
    assert continued.pieces < fresh.pieces


@EVERY_KIND
def test_numbers_depend_neither_on_companions_nor_on_other_times(kind):
    p = CASES[kind]
    alone = simulate(engine_of(p), p, [2])
    together = simulate(engine_of(p), [p._replace(eta=1.0, head_rate=0.0), p], [0.3, 1, 2])
    for name, values in alone.values.items():
        np.testing.assert_array_equal(values[0, -1], together[name][1, -1], err_msg=name)


@pytest.mark.slow
@EVERY_KIND
def test_the_steady_state_of_decay_and_heat(kind):
    """Without learning each weight is an autoregression, whose variance is known for steps of any length."""
    p = committee(N=200, eta=0.0, weight_decay=2.0, temperature=0.3, **KINDS[kind])
    curves = simulate(engine_of(p), p, [1, INF])
    Q = 0.15 / (1 - (p.step or 1 / p.N))
    np.testing.assert_allclose(curves["Q_matrix"][0, -1], Q * np.eye(2), atol=4 * Q * np.sqrt(2 / p.N / 30))
    assert (reason(curves, 0), reason(curves)) == ("", PLATEAU)


@pytest.mark.slow
def test_the_steady_state_lies_beyond_a_plateau_that_ends():
    p = committee("batch", N=30, alpha=10.0, init_overlap=0.0, step=0.5)
    curves = simulate(engine_of(p), p, [10, INF])
    assert curves["specialization"][0, 0] < 0.5
    assert curves["specialization"][0, 1] == pytest.approx(1, abs=1e-4)


def test_heat_without_decay_has_no_steady_state_on_a_small_set():
    p = committee("batch", N=20, alpha=0.5, step=0.1, temperature=0.1)
    curves = simulate(engine_of(p), p, [INF])
    assert (curves.status[0, 0], reason(curves)) == (Status.DIVERGED, DIFFUSES)


@pytest.mark.parametrize("kind", [*KINDS.values(), {"mode": "batch", "alpha": 2.0, "rule": "hebb"}])
def test_a_blow_up_keeps_the_earlier_times(kind):
    p = committee(N=20, activation="square", eta=30.0, **kind)
    curves = simulate(engine_of(p), p, [0, 50])
    assert curves.status[0].tolist() == [Status.OK, Status.DIVERGED]


@EVERY_KIND
def test_weights_that_vanish_are_not_reported(kind):
    p = committee(N=20, eta=0.0, weight_decay=9.0, **KINDS[kind])
    curves = simulate(engine_of(p), p, [1, 100])
    assert curves.status[0].tolist() == [Status.OK, Status.UNSUPPORTED]


@pytest.mark.slow
@EVERY_KIND
@pytest.mark.parametrize("role", ["activation", "teacher_activation"])
def test_an_activation_that_fails_is_named(kind, role):
    p = committee(N=20, largest=1.0, **{"teacher_activation": "erf"} | {role: leaky} | KINDS[kind])
    with pytest.raises(RuleError, match="leaky"):
        simulate(engine_of(p), p, [5])


@EVERY_KIND
def test_outputs_of_perceptrons_are_missing_with_a_caveat(kind):
    curves = compute(engine_of(CASES[kind]), CASES[kind], [1], outputs=frozenset({"two_time", "fields"}))
    assert curves.values.keys().isdisjoint({"correlation", "field_density", "Q_matrix"})
    assert "need network: perceptron" in reason(curves)


@EVERY_KIND
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"N": 3}, "Raise N to at least hidden + teacher_hidden"),
        ({"N": 10**8, "inputs": "binary"}, "keeps at most 1e+08 weights"),
        ({"rule": "optimal"}, "does not ask for it"),
        ({"bias_rate": 1.0}, "does not cover bias_rate"),
        ({"averaging_time": 1.0}, "does not cover averaging_time"),
        ({"schedule": "optimal"}, "does not cover schedule"),
    ],
)
def test_refusals(kind, settings, words):
    assert words in engine_of(committee(**KINDS[kind] | settings))
