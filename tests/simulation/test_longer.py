"""A run that goes on from the kept state of a shorter one gives, bit for bit, the numbers of a fresh run."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learndyn.engine.base import Checkpoints, Context
from learndyn.engine.curves import Request, Status
from learndyn.planning.engines import choose, shared_schedule_table
from learndyn.simulation.batch import fixed_set, fresh_batch
from tests import structured
from tests.points import point
from tests.simulation.own_functions import cosine, power_law, pulse

INF = math.inf
LARGE = frozenset({"fields", "two_time"})


class Keeper(Checkpoints):
    """Keeps every state that is offered, and counts the pieces of work."""

    def __init__(self, states=()):
        self.earlier, self.states, self.progress, self.pieces = dict(states), {}, {}, 0

    def due(self):
        self.pieces += 1
        return False

    def keep(self, point, state, progress):
        assert point not in self.states
        self.states[point], self.progress[point] = {name: array.copy() for name, array in state().items()}, progress

    def load(self, point):
        return self.earlier.get(point)


def run(points, times, outputs=frozenset(), keeper=None):
    request = Request(tuple(map(float, times)), outputs, field_bins=4)
    engine, keeper = choose("simulation", points[0], request), keeper or Keeper()
    return engine.compute(points, request, Context(shared_schedule_table, keeper)).seal(), keeper


def assert_identical(one, other):
    np.testing.assert_array_equal(one.status, other.status)
    np.testing.assert_array_equal(np.array(one.reasons)[one.reason], np.array(other.reasons)[other.reason])
    assert one.values.keys() == other.values.keys()
    for name in one.values:
        np.testing.assert_array_equal(one[name], other[name], err_msg=name)


def extend(points, lists, outputs=frozenset()):
    """Hold each list's run, continued from the one before, against a fresh one. Returns the last of both."""
    _, keeper = run(points, lists[0], outputs)
    for times in lists[1:]:
        assert len(keeper.states) == len(points)
        continued, keeper = run(points, times, outputs, Keeper(keeper.states))
        fresh, plain = run(points, times, outputs)
        assert_identical(continued, fresh)
    return fresh, keeper, plain


def online(rule="adatron", **parameters):
    return point("online", rule, **{"N": 70, "eta": 0.7, "weight_decay": 0.2} | parameters)


def batch(rule="logistic", **parameters):
    return point("batch", rule, **{"N": 24, "alpha": 2, "weight_decay": 0.2} | parameters)


def fresh(**parameters):
    return batch(**{"alpha": INF, "N": 10, "batch_size": 30} | parameters)


BIASED = {"bias_rate": 0.5, "init_bias": 0.2, "teacher_bias": 0.3}
CLUSTERED = structured.CLUSTERS | structured.POWER_LAW | {"modes": 2}
CASES = {
    "chain": online(temperature=0.1, label_noise=0.1, **BIASED),
    "chain on a sphere": online(constraint="normalize", schedule="inverse_time", weight_decay=0),
    "chain with a schedule": online(schedule=cosine),
    "weights": online(alpha=2, temperature=0.1, averaging_time=0.8, **BIASED),
    "weights on a sphere": online(alpha=2, constraint="decay", weight_decay=0),
    "packed": online(inputs="binary", temperature=0.1, averaging_time=0.8, schedule=cosine),
    "packed set": online(inputs="binary", alpha=2, **BIASED),
    "two layers": online("backprop", network="two_layer", hidden=3, N=6, inputs="binary", eta=0.1),
    "steps": batch(step=0.1, temperature=0.1, batch_fraction=0.5, averaging_time=0.8, input_noise=0.1, **BIASED),
    "steps on a sphere": batch(step=0.1, constraint="decay", weight_decay=0, schedule=cosine),
    "noisy flow": batch(temperature=0.1, **BIASED),
    "averaged noisy flow": batch(temperature=0.1, averaging_time=0.8, schedule=cosine),
    "flow": batch(input_noise=0.1, **BIASED),
    "averaged flow": batch(averaging_time=0.8, constraint="normalize", weight_decay=0),
    "stiff flow": batch(eta=50),
    "flow with jumps": batch("perceptron", flow_tolerance=1e-2),
    "flow with a schedule": batch(schedule=pulse, on=1.95, length=0.2, before=1, after=1, height=5),
    "fresh steps": fresh(step=0.1, temperature=0.1, **BIASED),
    "fresh binary steps": fresh(step=0.1, inputs="binary", averaging_time=0.8),
    "fresh flow": fresh(temperature=0.1, schedule="inverse_time"),
    "averaged fresh flow": fresh(temperature=0.1, averaging_time=0.8),
    "Nesterov steps": batch(step=0.1, momentum=0.8, momentum_kind="nesterov", temperature=0.1, **CLUSTERED),
    "flow with momentum": batch(momentum_time=0.7, averaging_time=0.8, **CLUSTERED),
    "noisy flow with momentum": batch(momentum_time=0.7, temperature=0.1, constraint="normalize", weight_decay=0),
    "fresh flow with momentum": fresh(momentum_time=0.7, temperature=0.1, **CLUSTERED),
}
QUICK = {"chain", "weights", "packed", "steps", "noisy flow", "flow", "averaged flow", "fresh steps"}
EVERY = [pytest.param(case, marks=() if case in QUICK else pytest.mark.slow) for case in CASES]
# The third time's average opens before the second time, and the fourth rounds to the same step as the third.
LISTS = [[0.5, 2], [0.5, 2, 2.3], [0.5, 2, 2.3, 2.3001, 2.5, 5], [0.5, 2, 2.3, 2.3001, 2.5, 5, 6]]


@pytest.mark.parametrize("case", EVERY)
def test_several_extensions_in_a_row(case):
    p = CASES[case]
    curves, keeper, plain = extend([p], LISTS)
    assert (curves.status == Status.OK).all()
    assert keeper.pieces < plain.pieces
    assert 3 < keeper.progress[p].time <= 6


@pytest.mark.parametrize("case", [case for case in EVERY if case.values[0] != "two layers"])
def test_large_outputs(case):
    curves, *_ = extend([CASES[case]], LISTS[::2], LARGE)
    assert np.isfinite(curves["correlation"]).all()


@pytest.mark.parametrize("outputs", [frozenset(), LARGE])
@pytest.mark.parametrize("case", ["chain", "flow", *(c for c in EVERY if c.values[0] in ("packed set", "stiff flow"))])
def test_the_steady_state_in_either_list(case, outputs):
    curves, *_ = extend([CASES[case]], [[1, 2, INF], [1, 2, 3], [1, 2, 3, INF], [1, 2, 3, 40, INF]], outputs)
    assert (curves.status == Status.OK).all()


@given(
    st.sampled_from(["weights", "packed", "steps", "noisy flow", "flow"]),
    st.sampled_from([0, 0.004, 0.25, 1, 3]),
    st.lists(st.integers(0, 24), min_size=2, max_size=6, unique=True).map(sorted),
    st.integers(1, 5),
)
def test_any_times_and_any_average(case, averaging_time, eighths, count):
    p, times = CASES[case]._replace(averaging_time=averaging_time), [eighth / 8 for eighth in eighths]
    states = run([p], times[:count])[1].states
    assert_identical(run([p], times, keeper=Keeper(states))[0], run([p], times)[0])


def test_an_on_line_steady_state_is_not_found_twice():
    _, keeper, plain = extend([CASES["chain"]], [[1, INF], [1, 2], [1, 2, 3, INF]])
    assert keeper.pieces == 1 < plain.pieces
    assert keeper.progress[CASES["chain"]] == (3, True)


@pytest.mark.parametrize(
    "p",
    [
        online("adaline", eta=30),
        online("adaline", eta=30, alpha=2, averaging_time=1),
        batch("adaline", eta=3000, step=0.1, batch_fraction=0.9),
        fresh(rule="adaline", eta=3000, step=0.1),
    ],
)
def test_a_point_that_diverged_takes_no_further_step(p):
    curves, keeper, _ = extend([p], [[0.1, 20], [0.1, 20, 30, INF]])
    assert curves.status[0].tolist() == [Status.OK, *[Status.DIVERGED] * 3]
    assert keeper.pieces == 0


@pytest.mark.parametrize("engine", [fixed_set, fresh_batch])
def test_a_flow_that_ran_out_of_evaluations(engine, monkeypatch):
    """The limit of `fresh_batch` grows with the last time, so a longer run may reach times that a shorter did not."""
    monkeypatch.setattr(engine, "MOST_EVALUATIONS", 10)
    p = batch(eta=20) if engine is fixed_set else fresh(schedule=power_law, factor=0, weight_decay=40)
    assert run([p], [2])[0].status.item() == Status.UNSUPPORTED
    curves, *_ = extend([p], [[2], [2, 200]])
    assert curves.status[0].tolist() == [Status.UNSUPPORTED if engine is fixed_set else Status.OK, Status.UNSUPPORTED]


def test_a_flow_whose_first_step_reaches_the_last_time_is_not_kept():
    assert not run([batch("perceptron", eta=1e-9, weight_decay=0)], [1])[1].states


def test_companions_with_steps_stay_together():
    extend([batch(step=0.1, eta=eta, temperature=0.1) for eta in (0.5, 1, 2, 3, 4)], LISTS)


def test_companions_in_a_flow_agree_up_to_rounding():
    """They share one matrix product, which each leaves when it is done: at another moment than in a fresh run."""
    points = [batch(eta=eta, precision="float64") for eta in (0.5, 1, 2, 4, 8, 16)]
    continued, _ = run(points, LISTS[2], keeper=Keeper(run(points, LISTS[0])[1].states))
    for name, values in run(points, LISTS[2])[0].values.items():
        np.testing.assert_allclose(continued[name], values, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    "p",
    [
        pytest.param(online(constraint="decay", weight_decay=0), marks=pytest.mark.slow),
        pytest.param(online(schedule="optimal", eta=1, weight_decay=0, init_error=0.3), marks=pytest.mark.slow),
        pytest.param(fresh(rule="optimal", step=0.1, weight_decay=0, init_error=0.3), marks=pytest.mark.slow),
        online(averaging_time=2),
        batch(averaging_time=2),
    ],
)
def test_a_run_that_depends_on_its_last_time_from_the_start_is_not_kept(p):
    curves, keeper = run([p], [1, 2])
    assert (curves.status == Status.OK).all()
    assert not keeper.states


class Interrupted(Keeper):
    def __init__(self):
        super().__init__()
        self.checkpoints = []

    def due(self):
        return True

    def save(self, point, state):
        self.checkpoints.append({name: array.copy() for name, array in state.items()})


@pytest.mark.parametrize("case", ["weights", "flow", "averaged flow"])
def test_a_run_that_was_killed_keeps_a_true_state_or_none(case):
    p = CASES[case]
    whole, kept = run([p], LISTS[2])[0], 0
    for checkpoint in run([p], LISTS[0], keeper=Interrupted())[1].checkpoints:
        states = run([p], LISTS[0], keeper=Keeper({p: checkpoint}))[1].states
        assert_identical(run([p], LISTS[2], keeper=Keeper(states))[0], whole)
        kept += len(states)
    assert kept > 2
