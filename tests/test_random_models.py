"""Simulation against theory on models drawn at random from all the parameters.

A draw that has no theory is only simulated, and drawn again. The bounds are those of test_agreement.py.
"""

import itertools

import numpy as np
import pytest

import learndyn
from learndyn.config.parse import parse
from learndyn.planning.plan import make_plan
from tests.model import functions as own
from tests.test_agreement import excess, warm_up

QUICK, ALL = 4, 24


def draw(random):
    def one_of(*options):
        return options[random.integers(len(options))]

    def sometimes(chance, **settings):
        return settings if random.random() < chance else {}

    def between(low, high):
        return round(random.uniform(low, high), 2)

    model = {"mode": one_of("online", "batch"), "alpha": one_of(np.inf, between(0.6, 3)), "tolerance": 0.004}
    model |= {"eta": between(0.3, 0.8), "init_norm": between(0.5, 1.2), "init_error": between(0.3, 0.5)}
    is_online, is_fresh = model["mode"] == "online", model["alpha"] == np.inf
    model["N"] = 1200 if is_online and is_fresh else 360
    model |= sometimes(0.3, constraint=one_of("decay", "normalize")) or sometimes(0.7, weight_decay=between(0.05, 0.4))
    model |= sometimes(0.5, temperature=between(0.01, 0.08)) | sometimes(0.4, label_noise=between(0.03, 0.2))
    model |= sometimes(0.4, bias_rate=between(0.3, 1), init_bias=between(-0.3, 0.3))
    model |= sometimes(0.25, schedule=warm_up) | sometimes(0.15, averaging_time=1) | sometimes(0.2, input_noise=0.4)

    model["labels"] = one_of("sign", "sign", "clusters", "clusters", "linear", own.relu)
    if model["labels"] == "clusters":
        model |= {"separation": between(0.5, 1.5), "class_fraction": between(0.2, 0.8)}
    else:
        model |= sometimes(0.3, teacher_noise=between(0.2, 0.6)) | sometimes(0.3, teacher_bias=between(-0.6, 0.6))
    has_signs = model["labels"] in ("sign", "clusters")
    model["rule"] = one_of("adaline", "logistic", "hebb", "adatron") if has_signs else one_of("adaline", own.huber)
    model |= {"margin": 0.5} if model["rule"] == "adatron" else {}

    if not is_online:
        model |= {"step": 0.125, "batch_size": 720, "batch_ratio": 2} if is_fresh else sometimes(0.6, step=0.125)
        if not is_fresh:
            model |= {"reduction": one_of("mean", "sum")} | sometimes(0.3 * ("step" in model), batch_fraction=0.4)

    exponents = {"spectrum_exponent": between(0.3, 1.2), "teacher_exponent": between(0, 2)}
    model |= sometimes(0.7, spectrum="power_law", modes=one_of(3, 6, 12), **exponents)
    memory = {"momentum": between(0.3, 0.85)} if "step" in model else {"momentum_time": between(0.1, 1)}
    return model | sometimes(0.6, **memory, momentum_kind=one_of("heavy_ball", "nesterov"))


def has_theory(model):
    return bool(make_plan(parse({"grid": model, "time": [0.5, 2], "compute": "theory"})).engine_plans())


@pytest.mark.parametrize("seed", [pytest.param(i, marks=[pytest.mark.slow] * (i >= QUICK)) for i in range(ALL)])
def test_a_random_model(seed):
    random = np.random.default_rng(seed)
    for attempt in itertools.count():
        model = draw(random)
        if has_theory(model):
            break
        assert attempt < 10
        assert not learndyn.simulate(time=0.5, **model)["status"].any(), model
    found = excess(model)
    assert max(found.values()) < 1, (found, model)
