"""Simulation against theory, through the public functions. The two share only the model's definition.

A mean may differ from the theory by Student's t times the combined standard error, plus a finite-size
shift of FINITE_SIZE/N times the value's scale. The seeds are always the first SEEDS.
"""

import numpy as np
import pytest
from scipy import stats

import learndyn
from learndyn.analysis.summary import summarise
from learndyn.model.variables import OBSERVABLES
from tests.model import functions as own

SEEDS = 24
FINITE_SIZE = 2.0
CRITICAL = stats.t.isf(1e-5, SEEDS - 1)  # about 2,000 comparisons, so a false alarm in one suite of 25

RULES = ["hebb", "perceptron", "adatron", "adaline", "logistic", "backprop"]
ONLINE = {"mode": "online", "N": 4000}
FRESH = {"mode": "batch", "N": 300}
RECYCLED = {"mode": "online", "alpha": 1.5, "N": 640, "inputs": "binary", "tolerance": 0.004}
BATCH = {"mode": "batch", "reduction": "sum", "alpha": 1.5, "N": 300, "tolerance": 0.004}
WARM = {"eta": 0.7, "weight_decay": 0.2, "temperature": 0.05, "init_norm": 0.8, "init_error": 0.35}
BIASED = {"teacher_bias": 0.6, "bias_rate": 0.8, "init_bias": -0.2, "label_noise": 0.1, "input_noise": 0.5}
COMMITTEE = {"network": "committee", "hidden": 3, "teacher_hidden": 2, "rule": "adaline", "labels": "linear"}
COMMITTEE |= {"teacher_noise": 0.3, "head_rate": 0.5, "init_head": 0.6, "teacher_head": 0.8, "tolerance": 0.004}


def user_rule(x, label, norm, time, reach=0.7):
    return label / (1 + time) if abs(x) < reach * norm else 0.0


def warm_up(time, norm):
    return min(time, 1 / (1 + time * norm))


def case(name, *settings, slow=False, **more):
    merged = {key: value for setting in (*settings, more) for key, value in setting.items()}
    return pytest.param(merged, id=name, marks=[pytest.mark.slow] * slow)


CASES = [
    case("online", ONLINE, WARM, rule=RULES),
    case("online-binary", ONLINE, WARM, rule=RULES[:3], inputs="binary", N=1000),
    case("online-biased", ONLINE, WARM, BIASED, rule=["perceptron", "backprop", user_rule]),
    case("online-labels", ONLINE, WARM, rule="adaline", labels=["linear", "random"]),
    case("online-margin", ONLINE, rule=["perceptron", "adatron"], margin=0.5),
    case("online-schedules", ONLINE, rule=RULES[1:3], schedule=["normalizing", "optimal"], init_error=[0.3, 0.5]),
    case("online-inverse-time", ONLINE, rule="perceptron", schedule="inverse_time", schedule_offset=4),
    case("online-spherical", ONLINE, rule=RULES[:3], constraint=["decay", "normalize"], temperature=0.05),
    case("online-optimal-rule", ONLINE, rule="optimal", init_error=[0.3, 0.5]),
    case("online-averaged", ONLINE, WARM, rule="perceptron", averaging_time=1, inputs="binary", N=1000),
    case("online-steady", ONLINE, WARM, rule=["perceptron", "adaline"], N=500, time=[np.inf]),
    case("online-noisy-sign", ONLINE, WARM, BIASED, rule=own.hinge, teacher_noise=0.5),
    case("online-wedge", ONLINE, WARM, BIASED, rule=own.hinge, labels=own.wedge, slow=True),
    case("online-regression", ONLINE, WARM, rule=own.huber, labels=["linear", own.relu], teacher_noise=0.5,
         schedule=warm_up, slow=True),
    case("online-phase-retrieval", ONLINE, rule=own.quartic, labels=own.square, eta=0.05, init_overlap=0.3,
         time=[2, 10]),
    case("online-noisy-teachers", ONLINE, WARM, rule=own.huber, labels=own.probit, slow=True),
    case("online-held-length", ONLINE, rule=own.huber, labels=own.relu, schedule=warm_up, constraint="decay",
         slow=True),
    case("fresh-regression", FRESH, WARM, rule=own.huber, labels=own.relu, teacher_noise=0.5, schedule=warm_up),
    case("ridge", BATCH, WARM, BIASED, rule="adaline", labels=["sign", "linear", own.relu], teacher_noise=0.5,
         time=[0.5, 2, np.inf]),
    case("batch-regression", BATCH, WARM, rule=own.huber, labels=own.relu, teacher_noise=0.5, schedule=warm_up,
         step=0.125),
    case("batch-robust", BATCH, rule=own.huber, labels=["linear", own.outliers], teacher_noise=0.3, weight_decay=0.5,
         time=[1, np.inf], slow=True),
    case("batch-costs", BATCH, WARM, rule=["adatron", "logistic"], margin=0.5, step=0.125, outputs="train_loss",
         slow=True),
    case("recycled-regression", RECYCLED, WARM, rule=own.huber, labels="linear", teacher_noise=0.5, schedule=warm_up,
         slow=True),
    case("fresh-flow", FRESH, WARM, rule=RULES, slow=True),
    case("fresh-steps", FRESH, WARM, BIASED, rule="logistic", step=0.25, batch_size=600, batch_ratio=2),
    case("adaline", BATCH, WARM, BIASED, rule="adaline", alpha=[0.6, 2], step=[0, 0.1], time=[0.5, 2, np.inf]),
    case("adaline-averaged", BATCH, WARM, rule="adaline", averaging_time=1, labels=["sign", "linear", "random"],
         time=[0.5, 2, np.inf]),
    case("batch-steps", BATCH, WARM, rule=RULES, step=0.125),
    case("batch-flow", BATCH, WARM, rule=["hebb", "logistic"], temperature=[0, 0.05], reduction="mean"),
    case("batch-biased", BATCH, WARM, BIASED, rule=["logistic", user_rule], step=0.125, batch_fraction=[0.3, 1]),
    case("batch-steady", BATCH, rule="logistic", weight_decay=0.5, time=[np.inf], slow=True),
    case("batch-spherical", BATCH, rule="logistic", constraint=["decay", "normalize"], step=[0, 0.125], slow=True),
    case("batch-kinked-flow", BATCH, rule=["perceptron", "adatron"], margin=0.5, slow=True),
    case("recycled", RECYCLED, WARM, rule=RULES[:3]),
    case("recycled-smooth", RECYCLED, WARM, BIASED, rule=RULES[3:], inputs="gaussian", N=400, slow=True),
    case("recycled-averaged", RECYCLED, WARM, rule="perceptron", averaging_time=1, schedule="inverse_time", slow=True),
    case("committee-online", ONLINE, WARM, COMMITTEE),
    case("committee-signs", ONLINE, WARM, COMMITTEE, rule="logistic", labels="sign", label_noise=0.1,
         activation="relu", teacher_activation="tanh", schedule=warm_up, slow=True),
    case("committee-fresh", FRESH, WARM, COMMITTEE, step=0.25, batch_size=600, batch_ratio=2, slow=True),
    case("committee-batch", BATCH, WARM, COMMITTEE, step=0.125, batch_fraction=0.5, slow=True),
    case("committee-recycled", RECYCLED, WARM, COMMITTEE, slow=True),
]  # fmt: skip


def excess(settings, theory_settings=None):
    """By variable, the greatest distance from the theory as a fraction of what is allowed."""
    settings = {"time": [0.5, 2]} | settings
    simulation = learndyn.simulate(seed=range(SEEDS), **settings)
    theory = learndyn.solve(**settings | (theory_settings or {}))
    assert not simulation["status"].any()
    assert not theory["status"].any()
    summary = summarise(simulation, theory)
    found = {}
    assert ("train_loss" in simulation) == ("train_loss" in theory)
    for name in [*OBSERVABLES, *theory.data_vars.keys() & {"train_loss", "head"}]:
        mean, sem = summary[f"{name}_mean"], summary[f"{name}_sem"]
        if "error" in name or "loss" in name:
            assert (mean.isnull() == theory[name].isnull()).all(), name
        else:  # the theory may leave out what grows with N, but must say so
            is_excused = theory[name].isnull() & (theory["reason"] > 0)
            assert ((mean.isnull() == theory[name].isnull()) | is_excused).all(), name
        error = np.hypot(sem, theory.get(f"{name}_uncertainty", 0 * sem).fillna(0))
        allowed = CRITICAL * error + FINITE_SIZE / settings["N"] * np.maximum(abs(theory[name]), 0.5)
        found[name] = (abs(mean - theory[name]) / allowed).fillna(0).max().item()
    return found


@pytest.mark.parametrize("settings", CASES)
def test_simulation_agrees_with_theory(settings):
    found = excess(settings)
    assert max(found.values()) < 1, found


@pytest.mark.parametrize("change", [{"temperature": 0.06}, {"eta": 0.75}, {"weight_decay": 0.22}])
def test_the_comparison_notices_a_slightly_wrong_theory(change):
    assert max(excess(ONLINE | WARM | {"rule": "perceptron"}, change).values()) > 1


@pytest.mark.parametrize("rule", ["hebb", "perceptron", user_rule])
def test_seed_to_seed_spread_follows_the_fokker_planck_prediction(rule):
    settings, runs = {"time": [2], "mode": "online", "rule": rule} | WARM, 1500
    measured, predicted = summarise(learndyn.simulate(seed=range(runs), **settings)), learndyn.solve(**settings)
    for name in ("Q_spread", "R_spread", "gen_error_spread"):
        assert abs(measured[name] / predicted[name] - 1) < 4 / np.sqrt(2 * (runs - 1)), name
