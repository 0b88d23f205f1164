"""The probit force as textbooks print it, against the same force written without cancellation."""

import json
import math

import numpy as np
import pytest
from scipy.special import log_ndtr

import learndyn
from learndyn.engine.curves import Status
from learndyn.model.force import Force
from learndyn.theory.tails import weighted
from tests.marks import slow
from tests.points import point

BATCH = {"mode": "batch", "reduction": "sum", "alpha": 2}
REPLICAS = ["replica", "replica_large_alpha", "replica_gaussian"]


def stable(x, label):
    return label * math.exp(-((label * x) ** 2) / 2 - log_ndtr(label * x)) / math.sqrt(2 * math.pi)


def with_erfc(x, label):
    """NaN below u = −38."""
    u = label * x
    return label * math.exp(-u * u / 2) / math.sqrt(math.pi / 2) / math.erfc(-u / math.sqrt(2))


def with_erf(x, label):
    """Noisy below u = −6, and infinite below −8.3."""
    u = label * x
    return label * math.exp(-u * u / 2) / math.sqrt(math.pi / 2) / (1 + math.erf(u / math.sqrt(2)))


def guarded(x, label):
    """Noisy, but always a number."""
    return with_erf(x, label) if label * x > -8.2 else -x


@pytest.mark.parametrize(
    ("textbook", "parameters"),
    [
        (with_erf, BATCH | {"weight_decay": [1, 0.01], "time": "inf"}),
        (with_erf, {"mode": "online", "eta": 0.5, "time": [1, 100]}),
        slow(with_erfc, BATCH | {"weight_decay": [1, 0.01], "time": "inf"}),
        slow(guarded, BATCH | {"weight_decay": 0.3, "temperature": 0.1, "bias_rate": 1, "time": "inf"}),
        slow(with_erfc, BATCH | {"time": 2, "tolerance": 0.01}),
        slow(with_erf, {"mode": "online", "labels": "linear", "init_norm": 0.4, "eta": 0.2, "time": 0.3}),
        slow(with_erf, BATCH | {"solver": REPLICAS, "time": 1}),
    ],
)
def test_faults_without_weight_change_nothing(textbook, parameters):
    found, expected = (learndyn.solve(rule=force, **parameters) for force in (textbook, stable))
    assert (found["status"] == Status.OK).all() and found["reason"].attrs == expected["reason"].attrs
    for name in ("gen_error", "Q"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-6)


def holed(x, label):
    """The logistic force, but NaN for the worst examples."""
    return label / (1 + math.exp(label * x)) if label * x > -2.5 else math.nan


@pytest.mark.parametrize(
    "parameters",
    [
        {"mode": "online", "time": 1},
        BATCH | {"weight_decay": 0.1, "alpha": 5, "label_noise": 0.2, "time": "inf"},
        slow({"mode": "online", "labels": "linear", "time": 1}),
        slow(BATCH | {"solver": ["dmft", *REPLICAS], "time": 1}),
    ],
)
def test_a_nan_with_weight_is_reported(parameters):
    result = learndyn.solve(rule=holed, **parameters)
    assert (result["status"] == Status.FAILED).all()
    reasons = json.loads(result["reason"].attrs["texts"])[1:]
    assert reasons and all("'holed'" in text and "NaN" in text for text in reasons)


def test_an_infinity_with_weight_is_reported():
    result = learndyn.solve(rule=with_erf, mode="online", init_norm=3, time=1)
    assert result["status"] == Status.UNSUPPORTED and "'with_erf' divides by 0" in result["reason"].attrs["texts"]


def test_the_guard_weighs_the_faults():
    force = Force(point("online", learndyn.rule(holed)))
    f = weighted(force, [0, -30], 1, [1, 1e-10])
    assert f[0] == 0.5 and 0.5 < f[1] < 1
    with pytest.raises(learndyn.InputError, match="NaN or raised at x = -3,"):
        weighted(force, [0, -30, -3], 1, [1, 1e-10, 1e-8])
