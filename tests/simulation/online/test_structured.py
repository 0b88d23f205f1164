"""Momentum, spectra, clusters and data, against plain loops in the original coordinates."""

import numpy as np
import pytest

from learndyn.model.data import rows_of
from learndyn.simulation import problem
from learndyn.simulation.online.weights import Weights
from tests import structured
from tests.points import compute, point
from tests.simulation.online import plain
from tests.simulation.online.test_weights import CASES, TABLE, assert_follows_plain_loop, inquisitive

FEW_MODES = {"spectrum": "power_law", "modes": 7, "spectrum_exponent": 1.0, "teacher_exponent": 1.5}
NESTEROV = {"momentum_time": 0.1, "momentum_kind": "nesterov"}
MODELS = {
    "heavy ball": {"momentum_time": 0.4},
    "Nesterov": NESTEROV,
    "spectrum": FEW_MODES,
    "one copy": FEW_MODES | {"modes": 70, "spectrum_exponent": 0.7},
    "a mode without variance": structured.table([3, 0, 1, 0.2, 0], [1, 0, 2, 0, 0]),
    "clusters": structured.CLUSTERS,
    "clusters with a spectrum": structured.CLUSTERS | FEW_MODES,
    "all three": structured.CLUSTERS | FEW_MODES | NESTEROV,
}
SETTINGS = {name: case for name, case in CASES.items() if "N" not in case[1]} | {
    "decay": ("logistic", {"constraint": "decay", "init_norm": 1.5, "temperature": 0.1, "bias_rate": 1.0}),
    "averaged on a sphere": ("perceptron", {"constraint": "normalize", "averaging_time": 0.5, "temperature": 0.1}),
}


def is_defined(model, parameters):
    return "labels" not in model or not parameters.keys() & {"labels", "teacher_bias", "teacher_noise"}


@pytest.mark.parametrize("inputs", ["binary", "gaussian"])
@pytest.mark.parametrize("alpha", [1.5, np.inf])
@pytest.mark.parametrize("model", MODELS)
def test_equals_plain_loop(model, alpha, inputs):
    for name, parameters in SETTINGS.values():
        if is_defined(MODELS[model], parameters):
            assert_follows_plain_loop(
                point("online", name, N=70, alpha=alpha, inputs=inputs, **MODELS[model] | parameters)
            )


@pytest.mark.parametrize("model", ["Nesterov", "spectrum", "all three"])
def test_table_is_followed_but_not_for_the_decay(model):
    p = point("online", inquisitive, N=70, schedule="optimal", constraint="decay", eta=0.8, **MODELS[model])
    assert_follows_plain_loop(p, TABLE)


@pytest.mark.parametrize("momentum", [{}, NESTEROV])
def test_data_are_tested_on_the_rows_left_out(momentum):
    data = structured.data(*structured.digits(), simulated=True)
    p = point("online", "adaline", eta=0.1, alpha=2.0, temperature=0.01, bias_rate=1.0, **data, **momentum)
    assert_follows_plain_loop(p._replace(averaging_time=0.5))
    student, rows, unseen = plain.iterates(p, 2 * p.N)[-1], rows_of(p.data), problem.split(p)[1]
    x, S = rows.inputs[unseen] @ student[:-1] + student[-1], rows.labels[unseen]
    curves = compute(Weights(), p, [2])
    assert curves["gen_error"][0, 0] == pytest.approx(np.mean(S * x < 0))
    assert curves["loss"][0, 0] == pytest.approx(np.mean((S - x) ** 2) / 2)
