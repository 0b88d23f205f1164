"""Planning in blocks gives what planning point by point gives."""

import math
import pickle

import numpy as np
import pytest

import learndyn
from learndyn.config.parse import parse
from learndyn.exceptions import InputError
from learndyn.planning import blocks
from learndyn.planning.plan import make_plan
from learndyn.planning.tasks import make_tasks
from tests.points import point

INF = math.inf


@learndyn.rule
def clipped(x, label, clip=1.0):
    return max(-clip, min(clip, label - x))


AXES = {
    "mode": ["online", "batch"],
    "rule": ["adaline", "hebb", "perceptron", clipped],
    "eta": [0, 0.1, 1, 3, 1e200],
    "alpha": [1e-13, 0.5, 1, 2, 1e6, INF],
    "weight_decay": [0, 1e-7, 0.1, 2],
    "temperature": [0, 0.1, 0.2],
    "step": [0, 0.05, 0.1],
    "batch_fraction": [0.1, 0.5, 1],
    "momentum": [0, 0.5, 0.99],
    "init_norm": [0, 1, 2],
    "init_overlap": [0, 0.1, 0.5],
    "label_noise": [0, 0.1, 0.2],
    "teacher_noise": [0, 0.3, 1],
    "bias_rate": [0, 0.5, 1],
    "averaging_time": [0, 0.5, 1],
    "tolerance": [1e-3, 1e-2, 0.1],
    "constraint": ["none", "decay"],
    "labels": ["sign", "linear", "clusters"],
    "network": ["perceptron", "committee"],
    "schedule": ["constant", "inverse_time", "optimal"],
    "N": [20, 1000],
    "seed": [0, 1],
}


def random_config(seed):
    random = np.random.default_rng(seed)
    grid = {"mode": random.choice(AXES["mode"]), "rule": "adaline", "reduction": "mean", "alpha": 2, "N": 50}
    for name in random.choice(list(AXES), 5, replace=False).tolist():
        grid[name] = [AXES[name][i] for i in random.permutation(len(AXES[name]))]
    extra = [{}, {"outputs": ["train_loss"]}, {"cases": {"a": {"input_noise": 0.1}, "b": {"teacher_bias": 0.2}}}]
    return {"grid": grid, "time": [1, 2, INF][: 2 + seed % 2]} | extra[seed % 3]


def described(config):
    try:
        plan = make_plan(parse(config))
    except InputError as error:
        return str(error)
    found = [plan.notes, plan.judging]
    for group in plan.group_plans:
        found += [group.typical, [(reason, cells.tolist()) for reason, cells in group.unsupported.items()]]
        for one in group.engine_plans:
            found += [one.folder_name, one.keys.tobytes(), one.cells.tolist(), one.sources.tolist(), list(one.points)]
            for task in make_tasks([(one, np.arange(len(one.keys)) % 7 > 0)]):
                found += [(c.keys.tobytes(), c.cost, pickle.loads(pickle.dumps(c.points))) for c in task.calls]
    return found


def in_both_ways(config, monkeypatch):
    plans = []
    for smallest in (1, 10**9):
        monkeypatch.setattr(blocks, "SMALLEST_BLOCK", smallest)
        plans.append(described(config))
    return plans


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_random_grids(seed, monkeypatch):
    in_blocks, one_by_one = in_both_ways(random_config(seed), monkeypatch)
    assert in_blocks == one_by_one


@pytest.mark.slow
def test_most_random_grids_have_a_plan_to_compare():
    assert sum(isinstance(described(random_config(seed)), list) for seed in range(30)) > 15


@pytest.mark.parametrize(
    "question",
    [
        {"phase": "gen_error"},
        {"search": {"best": {"minimize": "gen_error", "over": "eta", "within": [0.1, 2], "at": 1}}},
    ],
    ids=["phase", "search"],
)
def test_searches(question, monkeypatch):
    grid = {"mode": "batch", "rule": ["adaline", "logistic"], "reduction": "sum", "alpha": [0.5, 2], "T": [0, 0.1, 1]}
    grid["init_norm"] = 0
    in_blocks, one_by_one = in_both_ways({"grid": grid, "time": 1, "compute": "theory"} | question, monkeypatch)
    assert isinstance(in_blocks, list)
    assert in_blocks == one_by_one


ETAS = np.repeat([0.0, 0.5, 1.0, 2.0], 100)


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (lambda p: p.eta >= 0, 1),
        (lambda p: bool(p.eta), 2),
        (lambda p: 0.2 < p.eta < 1.5, 3),
        (lambda p: p.eta in (1, 2), 3),
        (lambda p: math.sqrt(p.eta), 4),
        (lambda p: np.sqrt(p.eta), 4),
        (lambda p: np.float64(1) < p.eta, 4),
        (lambda p: f"{p.eta:g} {p.eta!r} {p.eta!s}", 4),
        (lambda p: p.eta.is_integer(), 400),
    ],
)
def test_a_block_is_divided_as_far_as_the_function_needs(function, calls):
    points = [point("online", "hebb", eta=eta) for eta in ETAS.tolist()]
    found = list(blocks.in_blocks(function, np.zeros(400, int), {"eta": ETAS}, lambda rows: [points[r] for r in rows]))
    results = np.empty(400, object)
    for rows, result in found:
        results[rows] = result
    assert results.tolist() == list(map(function, points))
    assert len(found) == calls
