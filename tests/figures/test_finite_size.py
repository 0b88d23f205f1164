import functools

import numpy as np
import pytest

import learndyn
from learndyn import InputError
from tests.figures.looking import bars, faults, symbols
from tests.figures.test_for_a_paper import SERIF
from tests.results.stores import make_store


@functools.cache
def sizes():
    return make_store(N=[10, 20, 40], alpha=[2, 3], weight_decay=0.1, seed=[0, 1, 2], time=5)


def test_the_fit_is_that_of_the_query_and_the_theory_is_at_zero():
    (ax,) = learndyn.plot(sizes(), x="1/N", alpha=3).axes
    fit = learndyn.query(sizes(), var="gen_error", alpha=3, reduce="extrapolate:N")
    limit, error, slope = (fit[f"gen_error{ending}"].item() for ending in ("", "_uncertainty", "_slope"))
    theory, simulation = symbols(ax)
    assert theory.get_xydata().tolist() == [[0, sizes()["theory"]["gen_error"].sel(alpha=3).item()]]
    np.testing.assert_array_equal(
        simulation.get_data(), [[0.1, 0.05, 0.025], sizes()["summary"]["gen_error_mean"].sel(alpha=3)]
    )
    (line,) = (line for line in ax.lines if line.get_linestyle() == ":")
    np.testing.assert_allclose(line.get_xydata(), [[0, limit], [0.1, limit + slope / 10]])
    np.testing.assert_allclose(bars(ax)[-1], [[limit - error, limit + error]])
    assert ax.get_xlim()[0] < 0 and ax.get_xlabel() == "$1/N$"


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"log_x": True}, {"hue": "seed"}, {"y": "alpha"}, {"var": "gen_error_z"}])
def test_it_fits_a_single_column(options):
    assert faults(learndyn.plot(sizes(), x="1/N", figsize=3.4, style=SERIF, **options)) == []


def test_a_theory_has_no_size():
    with pytest.raises(InputError, match="has no N"):
        learndyn.plot(sizes(), x="1/N", group="theory")


def test_the_limits_that_a_query_returns_are_drawn_with_their_errors():
    fit = learndyn.query(sizes(), var="gen_error", reduce="extrapolate:N")
    (ax,) = learndyn.plot(fit).axes
    limit, error = fit["gen_error"].values, fit["gen_error_uncertainty"].values
    np.testing.assert_allclose(bars(ax)[0].T, [limit - error, limit + error])
