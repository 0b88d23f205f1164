"""Single curves at T = 0, against plainer ways of getting them."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import learndyn
from learndyn.analysis.phase.convex import chebyshev, curve
from learndyn.analysis.phase.convex.curvature import landmarks_of
from learndyn.analysis.phase.convex.curve import flow_and_tail, solve_curve
from learndyn.analysis.phase.convex.optimum import Equilibria
from learndyn.analysis.phase.convex.tail import Resolvent, _null_drop
from learndyn.analysis.phase.convex.transient import Accuracy, OutOfWork
from learndyn.model.variables import Mechanism
from learndyn.theory.solvers import solvers
from tests.analysis.phase.convex.cases import flow, huber, least_squares
from tests.points import compute

ACCURACY = Accuracy(order=6, examples=128, tolerance=1e-2, pace=0.08, closeness=1e-4, smoothing=0.02)


def followed(p, error="gen_error", **accuracy):
    return flow_and_tail(p, Equilibria(p).cavity(p.weight_decay), error, ACCURACY._replace(**accuracy), math.inf)


@learndyn.rule
def uneven(x, label):
    return (3.0 if label > 0 else 1.0) * label / (1 + math.exp(min(label * x, 700.0)))


@learndyn.rule
def cubic(x, label):
    return label * max(1 - label * x, 0.0) ** 2


@given(st.floats(0.01, 3000))
def test_a_chebyshev_step_damps_fast_modes_and_follows_slow_ones(reach):
    rates = np.r_[np.linspace(0, min(reach, 0.1), 5), np.linspace(0, reach, 200)]
    after = chebyshev.step(lambda d: -rates * d, np.ones(len(rates)), -rates, 1.0, chebyshev.stages_for(reach))
    assert (np.abs(after - np.exp(-rates))[:5] <= rates[:5] ** 3 / 6 + 1e-13).all()
    assert (np.abs(after[rates > 1]) < 0.6).all()


@pytest.mark.parametrize(
    ("rule", "kinks", "is_flat"),
    [("logistic", [], False), ("adatron", [1], True), (huber, [0, 2], True), (cubic, [1], True)],
)
def test_kinks_and_flat_stretches_are_found_from_the_force_alone(rule, kinks, is_flat):
    landmarks = landmarks_of(flow(rule, 2))
    assert landmarks.kinks[1.0] == pytest.approx(kinks, abs=0.012 if rule is cubic else 1e-5)
    assert landmarks.is_flat_somewhere == is_flat


@pytest.mark.parametrize(
    ("error", "parameters"),
    [
        ("gen_error", {"alpha": 2}),
        ("gen_error", {"alpha": 0.5, "init_norm": 1.0, "init_error": 0.7}),
        ("gen_error", {"alpha": 3, "labels": "linear", "label_noise": 0.1}),
        ("test_error", {"alpha": 2, "input_noise": 1.0}),
    ],
)
def test_the_transient_and_its_tail_are_adalines(error, parameters):
    transient, tail = followed(flow(least_squares, weight_decay=0.2, **parameters), error, pace=0.03, tolerance=1e-3)
    times, drops, _ = np.array(transient.history)[50::25].T
    times, drops = np.r_[times, tail.times[:3]], np.r_[drops, tail.drops[:3]]
    exact = compute(solvers("spectral")[0], flow("adaline", weight_decay=0.2, **parameters), [*times, math.inf])
    exact = exact[error][0, -1] - exact[error][0, :-1]
    # Second-order steps shift the rates by a few parts in 1e4, over some ten relaxation times.
    assert drops == pytest.approx(exact, rel=0.01, abs=1e-3 * np.abs(exact[3:]).max())
    assert drops[-3:] == pytest.approx(exact[-3:], rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("p", [flow(uneven, 2, 0.1), flow(huber, 3, 0.1, labels="linear")], ids=["uneven", "linear"])
def test_the_transient_agrees_with_dmft(p):
    p = p._replace(weight_decay=0.3)
    times, drops, _ = np.array(followed(p)[0].history)[[10, 20, 30, 45]].T
    curves = compute(solvers("dmft")[0], p, [*times, math.inf])
    errors, uncertainties = curves["gen_error"][0], curves["gen_error_uncertainty"][0]
    assert (np.abs(errors[-1] - errors[:-1] - drops) < 4 * uncertainties[:-1] + 2e-3 * np.abs(drops)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("p", "mechanism"),
    [
        (flow("logistic", 2, 0.1, weight_decay=0.2), Mechanism.BAND_EDGE),
        (flow("logistic", 5, weight_decay=0.003), Mechanism.OUTLIER),
        (flow("logistic", 0.8, 0.1, weight_decay=0.2), Mechanism.NULL_SPACE),
        (flow("adatron", 0.8, weight_decay=0.3), Mechanism.NULL_SPACE),
    ],
)
def test_the_tail_is_what_stepping_on_gives(p, mechanism):
    _, tail = followed(p)
    times, drops, _ = np.array(followed(p, closeness=2e-6)[0].history).T
    late = times > tail.times[0] / 2
    assert tail.mechanism == mechanism
    assert tail.drops[:3] == pytest.approx(
        np.exp(np.interp(tail.times[:3], times[late], np.log(drops[late]))), rel=0.02
    )


@pytest.mark.parametrize(("decay", "amplitude", "error"), [(0.5, 3.25e-4, 0.12e-4), (1.0, 2.7e-5, 0.1e-5)])
def test_the_trace_in_the_null_space_is_that_of_simulations(decay, amplitude, error):
    """E∞ − E → amplitude·exp(−λt), from integrating flows at N = 200 with an independent program."""
    transient, _ = followed(flow("adatron", 0.8, weight_decay=decay))
    found = _null_drop(transient, Resolvent(transient)) * math.exp(decay * transient.time)
    assert abs(found - amplitude) < 3 * error


def test_a_full_basis_is_enlarged_or_refused(monkeypatch):
    p = flow("adatron", 2, weight_decay=0.3)
    arguments = p, Equilibria(p).cavity(0.3), "gen_error", ACCURACY._replace(examples=32), math.inf
    assert solve_curve(*arguments).examples >= 128
    monkeypatch.setattr(curve, "_MOST_EXAMPLES", 64)
    with pytest.raises(OutOfWork):
        solve_curve(*arguments)
