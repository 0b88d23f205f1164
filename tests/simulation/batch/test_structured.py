import pytest

from learndyn.simulation.batch.fixed_set import Descent
from tests import structured
from tests.points import compute, point
from tests.simulation.batch.plain import assert_observables
from tests.simulation.batch.unwhitened import RawData, Unwhitened

SPECTRUM = structured.POWER_LAW | {"modes": 10}
BASE = {"N": 20, "alpha": 2, "reduction": "sum", "init_error": 0.4}
TIMES = [0.5, 2, 3]


@pytest.mark.parametrize("inputs", [{}, SPECTRUM, structured.CLUSTERS, SPECTRUM | structured.CLUSTERS])
@pytest.mark.parametrize("momentum", [{}, {"momentum": 0.8}, {"momentum_time": 0.3, "momentum_kind": "nesterov"}])
def test_steps_equal_the_plain_loop(inputs, momentum):
    variants = [
        {"weight_decay": 0.2, "start": "random"},
        {"weight_decay": 0.1, "temperature": 0.1, "batch_fraction": 0.4, "averaging_time": 1.0},
        {"constraint": "decay", "temperature": 0.1, "init_norm": 1.3},
        {"constraint": "normalize", "temperature": 0.1},
    ]
    points = [point("batch", "logistic", step=0.1, **BASE, **inputs, **momentum, **variant) for variant in variants]
    curves = compute(Descent(), points, TIMES)
    for row, p in enumerate(points):
        assert_observables(curves, Unwhitened(p).observe(TIMES), row)


def test_data_equal_the_plain_loop_on_the_raw_columns():
    X, y = structured.digits()
    p = point(
        "batch",
        "logistic",
        alpha=2,
        reduction="mean",
        init_norm=0,
        bias_rate=1,
        weight_decay=0.01,
        step=0.25,
        momentum=0.8,
        **structured.data(X, y, True),
    )
    assert_observables(compute(Descent(), p, TIMES), RawData(p, X, y).observe(TIMES))
