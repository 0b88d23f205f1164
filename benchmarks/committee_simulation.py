"""On-line learning in a committee machine against a NumPy loop."""

import math

import numpy as np
from scipy.special import erf

from benchmarks.row import Row, best_of, race
from learndyn.simulation.committee.chain import CommitteeChain
from learndyn.simulation.committee.weights import CommitteeWeights
from tests.points import compute
from tests.simulation.committee import plain
from tests.simulation.online.plain import order_of_examples, seeds

BLOCK = 100  # examples drawn at once by the baseline: a block stays in the cache
SEEDS = 16
ROOT_HALF = math.sqrt(0.5)


def _learn(J, inputs, labels):
    """Erf units with a second layer of ones, on the square loss."""
    rate = math.sqrt(2 / math.pi) / J.shape[1]
    for xi, S in zip(inputs, labels, strict=True):
        x = ROOT_HALF * J.dot(xi)
        J += (rate * (S - erf(x).sum()) * np.exp(-x * x))[:, None] * xi


def _fresh_loop(p, time):
    random, (B, J, _) = np.random.default_rng(0), plain.start(p)
    for _ in range(time * p.N // BLOCK):
        inputs = random.standard_normal((BLOCK, p.N))
        _learn(J, inputs, erf(ROOT_HALF * inputs @ B.T).sum(axis=1).tolist())
    return (J**2).sum() / len(J)


def _ours(engine, points, time):
    """The work of simulating points to a time, which gives their Q."""
    compute(engine, points, [0.01])
    return lambda: compute(engine, points, [time])["Q"][:, 0]


def _nanoseconds_a_step(N, units):
    p = plain.committee(N=N, hidden=units, teacher_hidden=units, eta=2 / units)
    return 1e3 * best_of(3, _ours(CommitteeChain(), p, 1e6 / N))[0]


def chain():
    p, time = plain.committee(), 30
    (ours, Q), (baseline, their_Q) = race(
        5, _ours(CommitteeChain(), seeds(p, SEEDS), time), lambda: _fresh_loop(p, time)
    )
    assert abs(their_Q - Q.mean()) < 4 * Q.std(ddof=1)
    note = (
        f"to t = {time}; a step takes {_nanoseconds_a_step(1000, 2):.0f} ns, {_nanoseconds_a_step(10**6, 2):.0f} ns at "
        f"N = 1e6, and {_nanoseconds_a_step(1000, 8):.0f} ns with K = M = 8"
    )
    work = "On-line committee, erf, K = M = 2, α = inf, N = 1000"
    return Row(work, ours / SEEDS, baseline, "NumPy loop", 100, note=note)


def weights_on_set():
    """The baseline gets the same set and order of examples for free; our time includes drawing the set."""
    p, time = plain.committee(alpha=2.0), 100
    (inputs, labels), order = plain.training_set(p), order_of_examples(p, time * p.N)

    def loop():
        J = plain.start(p)[1]
        _learn(J, (inputs[mu] for mu in order.tolist()), labels[order].tolist())
        return (J**2).sum() / len(J)

    (ours, (Q,)), (baseline, their_Q) = race(3, _ours(CommitteeWeights(), p, time), loop)
    assert abs(Q - their_Q) < 1e-9
    note = f"to t = {time}; {ours / (time * p.N) * 1e9:.0f} ns a step"
    return Row("On-line committee, erf, K = M = 2, α = 2, N = 1000", ours, baseline, "NumPy loop", note=note)


ROWS = [chain, weights_on_set]
