"""committee_dmft against the simulators, and at large α against the theory of fresh examples."""

import math

import numpy as np
import pytest

from learndyn.simulation.committee.batch import CommitteeDescent
from learndyn.simulation.committee.weights import CommitteeWeights
from learndyn.theory.committee import ENGINES
from tests.theory.dmft import committees as own
from tests.theory.dmft.committees import committee, solve
from tests.theory.dmft.compare import LIMIT, assert_small, scores

pytestmark = pytest.mark.slow
NAMES = ("loss", "train_loss", "gen_error", "train_error", "Q_matrix", "R_matrix", "head_weights")
N, SEEDS = 500, 24

CASES = {
    "flow": (committee("batch", alpha=2.0, weight_decay=0.05, head_rate=1.0), 4),
    "hot flow of the sum": (committee("batch", alpha=1.5, reduction="sum", temperature=0.03, weight_decay=0.2), 1.5),
    "relu flow": (committee("batch", alpha=2.0, activation="relu", head_rate=0.5, tolerance=0.01), 1),
    "sign labels": (committee("batch", "logistic", alpha=2.0, step=0.5, labels="sign", label_noise=0.1,
        teacher_noise=0.3, hidden=3, head_rate=0.5), 5),
    "a force that jumps": (committee("online", "perceptron", alpha=1.5, labels="sign", eta=0.5, tolerance=0.005), 1.5),
    "on-line heat": (committee("online", alpha=1.0, temperature=0.03, weight_decay=0.1, label_noise=0.05), 2),
    "on-line relu": (committee("online", alpha=1.5, activation="relu", eta=0.4, head_rate=1.0, teacher_head=0.7), 2),
    "on-line schedule": (committee("online", alpha=1.0, schedule=own.drop, head_rate=1.0), 2.5),
    "inverse time": (committee("batch", alpha=2.0, step=0.25, schedule="inverse_time", schedule_offset=2.0), 4),
    "four units": (committee("batch", alpha=3.0, step=0.5, hidden=4, teacher_hidden=4, eta=0.5, head_rate=0.3), 8),
    "eight units": (committee("batch", alpha=2.0, step=0.5, hidden=8, teacher_hidden=8, eta=0.3, init_head=0.8), 4),
    "small overlap": (committee("batch", alpha=4.0, step=1.0, init_overlap=0.03), 15),
    "start at 0": (committee("online", alpha=1.0, init_norm=0.0, temperature=0.02, init_overlap=0), 1.5),
    "own activation and loss": (committee(
        "batch", own.robust, alpha=2.0, step=0.25, activation=own.leaky, teacher_activation="tanh"), 2),
    "own teacher": (committee("batch", alpha=3.0, step=0.5, labels=own.staircase, teacher_hidden=1, head_rate=1.0), 4),
    "own teacher of one field": (committee("online", alpha=2.0, labels=own.bump, teacher_hidden=1, eta=0.5), 2),
}  # fmt: skip


@pytest.mark.parametrize(("one", "time"), CASES.values(), ids=CASES)
def test_simulations_agree(one, time):
    one, times = one._replace(tolerance=max(one.tolerance, 0.003)), [time / 2, time]
    simulator = CommitteeWeights() if one.mode == "online" else CommitteeDescent()
    sample = one._replace(N=N, flow_tolerance=1e-3)
    runs = [solve(sample._replace(seed=seed), times, "overlaps", engine=simulator) for seed in range(SEEDS)]
    stacks = {name: np.array([run[name][0] for run in runs]) for name in NAMES}
    errors = {name: stack.std(axis=0, ddof=1) / math.sqrt(SEEDS) for name, stack in stacks.items()}
    assert_small(scores(solve(one, times, "overlaps"), {name: s.mean(axis=0) for name, s in stacks.items()}, errors))


@pytest.mark.parametrize(("mode", "time"), [("batch", 1.0), ("online", 0.5)])
def test_a_large_set_is_as_fresh_examples(mode, time):
    """The values are linear in 1/α. Its square is left over, and is below the allowance."""
    one, names = committee(mode, head_rate=1.0, weight_decay=0.1, tolerance=0.003), ("loss", "Q_matrix", "head_weights")
    fresh = solve(one._replace(reduction=None), [time], "overlaps", engine=ENGINES[0])
    smaller, larger = (solve(one._replace(alpha=alpha), [time], "overlaps") for alpha in (16.0, 32.0))
    for name in names:
        error = np.hypot(2 * larger[f"{name}_uncertainty"], smaller[f"{name}_uncertainty"])
        assert (np.abs(2 * larger[name] - smaller[name] - fresh[name]) < LIMIT * error + 0.1 * time**2 / 512).all()
