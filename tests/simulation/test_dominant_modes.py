"""A simulation with few copies of a steep spectrum is not the theory's limit, and says so."""

import pytest

import learndyn
from learndyn.simulation.dominant_modes import caveats
from tests.points import point

STEEP = {"spectrum": "power_law", "modes": 64, "spectrum_exponent": 1.5, "teacher_exponent": 1.75}


@pytest.mark.parametrize(
    ("mode", "settings", "words"),
    [
        ("online", {"N": 64}, "max(s)/N = 0.42"),
        ("online", {"N": 64 * 6}, "max(s)/N = 0.07"),
        ("online", {"N": 64 * 32}, None),
        ("online", {"N": 64, "init_norm": 0.0, "eta": 0.01}, None),  # the steps are the only noise, and they are small
        ("batch", {"N": 64, "init_norm": 0.0}, None),  # nothing is random
        ("batch", {"N": 64, "init_norm": 0.0, "temperature": 0.1}, "max(s)/N = 0.42"),
        ("batch", {"N": 64, "init_norm": 0.0, "inputs": "binary"}, "a few binary inputs dominate"),
        ("online", {"N": 64, "spectrum_exponent": 0.0, "teacher_exponent": 0.0}, None),
    ],
)
def test_the_caveat_is_given_where_a_few_modes_are_noisy(mode, settings, words):
    found = list(caveats(point(mode, "logistic", **STEEP | settings)))
    assert len(found) == bool(words) and all(words in caveat for caveat in found)


def test_a_query_of_z_repeats_the_caveat_of_the_points_that_it_selects(tmp_path, caplog):
    grid = {"mode": "online", "rule": "adaline", "eta": 0.5, "N": [64, 2048], "seed": [0, 1, 2]} | STEEP
    tree = learndyn.run({"grid": grid, "time": [1]}, tmp_path, progress=False)

    def is_warned(**question):
        caplog.clear()
        learndyn.query(tree, **question)
        return "max(s)/N = 0.42" in caplog.text

    assert is_warned(var="gen_error") and is_warned(var="gen_error_z", N=64) and is_warned(where="abs(z)>-1")
    assert not is_warned(var="gen_error", N=2048) and not is_warned(var="gen_error_mean")
