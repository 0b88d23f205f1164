import functools
from math import inf, pi

import numpy as np
import pytest

import learndyn
from learndyn import InputError
from learndyn.figures.overview import overview
from tests.figures.looking import faults, legend, texts, theory_lines
from tests.figures.test_for_a_paper import SERIF
from tests.results.stores import make_store

SEARCHES = {
    "best": {"minimize": "gen_error", "over": "lambda", "at": inf, "within": [0.1, 0.58]},
    "escape": {"threshold": "gen_error < 0.15", "over": "time", "within": [0, 50]},
}


@functools.cache
def searched():
    """At T = 0.3 the best λ is above the range for α = 0.5, and below it for α = 8. Only α = 8 escapes."""
    return make_store(alpha=[0.5, 1, 2, 8], temperature=[0, 0.3], compute="theory", search=SEARCHES)


def marked(ax, marker):
    return [point for line in ax.lines if line.get_marker() == marker for point in line.get_xydata().tolist()]


def test_the_overview_has_a_picture_of_each_search():
    assert list(overview(searched())) == ["learning_curves", "search_best", "search_escape"]


def test_an_optimum_is_a_line_that_does_not_lead_to_the_ends_of_its_range():
    figure = learndyn.plot(searched(), group="best")
    (ax,) = figure.axes
    cold, warm = (line.get_ydata() for line in theory_lines(ax)[:2])
    np.testing.assert_allclose(cold, pi / 2 - 1, rtol=1e-3)  # the known optimum at T = 0
    inside = searched()["search/best"]["value"].sel(temperature=0.3, alpha=[1, 2])
    np.testing.assert_array_equal(warm, [np.nan, *inside, np.nan])
    assert (marked(ax, "^"), marked(ax, "v")) == ([[0.5, 0.58]], [[8, 0.1]])
    assert ax.get_ylim()[0] < 0.1 and ax.get_ylim()[1] > 0.58
    assert ax.get_ylabel() == r"best weight decay $\lambda$"
    assert r"$\lambda$ with the least $E_\mathrm{g}$ at $t$ = ∞" in texts(figure)
    assert "missing" not in texts(figure)


@pytest.mark.slow
def test_the_objective_and_the_uncertainty_are_drawn():
    tree = searched().copy(deep=True)
    found = tree["search/best"].sel(temperature=0)
    (ax,) = learndyn.plot(tree, group="search/best", var="objective", T=0).axes
    np.testing.assert_array_equal(theory_lines(ax)[0].get_ydata(), found["objective"])
    assert ax.get_ylabel() == r"least generalization error $E_\mathrm{g}$"
    tree["search/best"]["value_uncertainty"].values[:] = 0.1
    (ax,) = learndyn.plot(tree, group="best", T=0).axes
    assert np.ptp(ax.collections[0].get_paths()[0].vertices[:, 1]) == pytest.approx(0.2, abs=1e-3)


def test_points_without_a_result_are_marked():
    figure = learndyn.plot(searched(), group="escape", T=0.3)
    assert [x for x, _ in marked(figure.axes[0], "x")] == [0.5, 1, 2]
    assert legend(figure)[-1] == "no result"
    assert "none lies within the range" in texts(figure)


@pytest.mark.slow
def test_a_heat_map_marks_the_ends():
    ax, bar = learndyn.plot(searched(), group="best", x="alpha", y="T").axes
    np.testing.assert_array_equal(ax.collections[0].get_array(), searched()["search/best"]["value"].T)
    assert (marked(ax, "^"), marked(ax, "v")) == ([[0.5, 0.3]], [[8, 0.3]])
    assert bar.get_ylabel() == r"best weight decay $\lambda$"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group": "best", "alpha": 2, "T": 0}, r"$\lambda$ = 0.5708"),
        ({"group": "best", "alpha": 8, "T": 0.3}, "at the lower end"),
        ({"group": "escape", "alpha": 1, "T": 0}, "no result"),
    ],
)
def test_a_single_result_is_written_out(options, words):
    assert words in texts(learndyn.plot(searched(), **options))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"y": "T"}, {"alpha": 8, "T": 0.3}])
def test_a_search_fits_a_single_column(options):
    assert faults(learndyn.plot(searched(), group="best", figsize=3.4, style=SERIF, **options)) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"var": "value"}, "several searches"),
        ({"group": "bset"}, "search/best"),
        ({"group": "best", "var": "Q"}, "no quantity of 'search/best'"),
        ({"group": "best", "x": "lambda"}, "Its axes are: alpha, temperature"),
    ],
)
def test_bad_options_name_the_mend(options, message):
    with pytest.raises(InputError, match=message):
        learndyn.plot(searched(), **options)
