import numpy as np
import pytest

from learndyn.model.force import Force
from learndyn.theory.dmft import pair
from learndyn.theory.solvers import solvers
from tests.points import compute, point


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "error"),
    [
        ({"temperature": 0.2, "init_norm": 1, "init_error": 0.3}, "gen_error"),
        ({"teacher_bias": 0.5, "bias_rate": 0.5, "averaging_time": 0.7, "init_norm": 0.5}, "gen_error"),
        ({"step": 0.25, "averaging_time": 0.75, "temperature": 0.1, "labels": "linear", "init_norm": 0.5}, "gen_error"),
        ({"step": 0.25, "input_noise": 1, "init_norm": 0.5}, "test_error"),
    ],
)
def test_the_gap_between_two_adalines_is_that_of_the_exact_curve(parameters, error):
    p, nodes = point("batch", "adaline", alpha=1, reduction="mean", weight_decay=0.5, **parameters), np.arange(12) / 4
    rows = np.array([pair.replica(p, Force(p), error, nodes, 1 if p.step else 4, 4096, n)[0] for n in range(8)])
    young, old = (compute(solvers("spectral")[0], p, t)[error][0] for t in (nodes, nodes + nodes[-1]))
    noise = rows.std(axis=0, ddof=1) / np.sqrt(len(rows))
    assert (abs(rows.mean(axis=0) - (old - young)) < 5 * noise + 0.01 * abs(old - young)).all()
    assert noise[-1] < 0.1 * abs(old - young)[-1]
