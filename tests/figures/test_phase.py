from math import inf, nan

import numpy as np
import pytest
import xarray as xr
from matplotlib.path import Path

import learndyn
from learndyn.figures.phase import phase_diagram, phase_ratio
from learndyn.figures.style import new_figure, style
from tests.figures.looking import bars, finite, legend, symbols, texts, theory_lines
from tests.results.stores import main_job

OPT, OT = r"$\lambda_\mathrm{opt}$", r"$\lambda_\mathrm{ot}$"


@pytest.fixture
def ax():
    with style():
        yield new_figure()[1][0, 0]


def boundaries(**variables):
    return xr.Dataset({name: ("temperature", v) for name, v in variables.items()}, {"temperature": [0.2, 0.0, 0.1]})


def store(coords, **variables):
    dims, shape = tuple(coords), tuple(map(len, coords.values()))
    data = {name: (dims, np.broadcast_to(values, shape)) for name, values in variables.items()}
    data |= {name: (dims, np.zeros(shape, int), {"texts": '[""]'}) for name in ("status", "reason")}
    return xr.DataTree.from_dict({"phase": xr.Dataset(data, coords)})


def two_rules(**variables):
    optimum = np.array([[1.0, 0.5, 0.2, 0.1], [0.04, 0.02, 0.01, 0.002]])
    boundary = optimum * [[inf, 4, 1.5, 1.02], [0.9, 0.95, 1, 1.1]]
    coords = {"rule": ["first", "second"], "alpha": [0.5, 2, 4, 8]}
    return store(coords, **{"lambda_opt": optimum, "lambda_ot": boundary} | variables)


def tick(ax, text):
    return {label.get_text(): label.get_position()[1] for label in ax.get_yticklabels()}[text]


def test_the_shade_lies_below_lambda_ot_and_inf_is_set_apart(ax):
    phase_diagram(ax, boundaries(lambda_opt=[0.1, 0.6, 0.3], lambda_ot=[inf, 0.5, 0.2]), "temperature")
    assert [finite(line).tolist() for line in theory_lines(ax)] == [[0.6, 0.3, 0.1], [0.5, 0.2], [tick(ax, "∞")]]
    shade = ax.collections[0].get_paths()[0]
    assert shade.contains_points([(0.099, 0.19), (0.099, 0.22), (0.199, 0.7)]).tolist() == [True, False, True]


def test_a_boundary_an_estimate_a_bound_and_lambda_dip_look_different(ax):
    phase = boundaries(
        lambda_opt=[0.3, 0.5, 0.4],
        lambda_ot=[nan, 0.55, nan],
        lambda_ot_estimate=[nan, 0.7, 0.45],
        lambda_ot_uncertainty=[nan, 1e-4, 0.05],
        lambda_ot_lower_bound=[0, 0.52, 0.35],
        lambda_dip=[0.1, 0.25, 0.2],
    )
    phase["lambda_dip"].attrs["dip_depth"] = 1e-3
    keys = [key.get_label() for key in phase_diagram(ax, phase, "temperature")]
    assert keys == [OPT, OT, f"estimate of {OT}", f"lower bound on {OT}", r"$\lambda_\mathrm{dip}$, depth 0.001"]
    boundary, estimate, bound, dip = marks = symbols(ax)
    assert [finite(line).tolist() for line in marks] == [[0.55], [0.45], [0.35], [0.25, 0.2, 0.1]]
    assert boundary.get_markerfacecolor() != estimate.get_markerfacecolor()
    assert isinstance(bound.get_marker(), Path)
    assert dip.get_marker() == "x"
    np.testing.assert_allclose(bars(ax), [[[0.4, 0.5]]])
    assert not ax.collections


def test_a_ratio_has_the_errors_of_both_boundaries(ax):
    phase = boundaries(
        lambda_opt=[0.5, 0.5, 0],
        lambda_opt_uncertainty=[0.025, 0, 0],
        lambda_ot=[0.6, 0.45, 0.1],
        lambda_ot_uncertainty=[0.04, 0, 0],
    )
    phase_ratio(ax, phase, "temperature")
    assert [finite(line).tolist() for line in symbols(ax)] == [[0.9, 1.2], [tick(ax, "∞")]]
    np.testing.assert_allclose(bars(ax), [[[1.1, 1.3]]])


def test_the_overview_overlays_rules_on_a_log_scale_beside_their_ratios():
    figure = learndyn.plot(two_rules())
    diagram, ratio = figure.axes
    assert legend(figure) == ["first", "second", " ", OPT, OT]
    assert (diagram.get_xscale(), diagram.get_yscale()) == ("log", "log")
    assert finite(theory_lines(diagram)[1]).tolist() == [0.04, 0.02, 0.01, 0.002]
    first, unbounded, second = symbols(ratio)
    np.testing.assert_allclose([*finite(first), *finite(second)], [4, 1.5, 1.02, 0.9, 0.95, 1, 1.1])
    assert (finite(unbounded), unbounded.get_color()) == (tick(ratio, "∞"), first.get_color())
    low, high = ratio.transAxes.inverted().transform(ratio.transData.transform([(2, 1), (2, 1.05)]))[:, 1]
    assert high - low > 0.06  # of the height, where a plain log scale gives 0.03


def test_hue_and_the_ratio_can_be_asked_for():
    (ax,) = learndyn.plot(main_job(), kind="phase-ratio", hue="T", x="alpha").axes
    phase = main_job()["phase"].to_dataset().sel(temperature=0.2)
    np.testing.assert_allclose(finite(theory_lines(ax)[1]), phase["lambda_ot"] / phase["lambda_opt"])
    assert ax.get_ylabel() == f"{OT} / {OPT}"


@pytest.mark.parametrize("kept", ["lambda_opt", "lambda_dip"])
def test_one_boundary_alone_has_no_ratio_and_no_word_of_lambda_ot(kept):
    figure = learndyn.plot(two_rules(**{"lambda_opt": nan, "lambda_ot": nan, kept: 0.3}))
    assert len(figure.axes) == 1
    assert 0.3 in finite(figure.axes[0].lines[0])
    assert OT not in texts(figure)


@pytest.mark.parametrize("log_y", [None, True, False])
@pytest.mark.parametrize("value", [0, inf, nan])
def test_boundaries_with_no_place_on_a_scale_can_be_drawn(value, log_y):
    tree = store({"alpha": [1, 2, inf]}, lambda_opt=[value, value, 0], lambda_ot=value)
    for kind in ("phase", "phase-ratio"):
        figure = learndyn.plot(tree, kind=kind, log_y=log_y)
        figure.set_layout_engine("none")
        assert np.isfinite(figure.axes[0].get_ylim()).all()
        assert all(np.isfinite(figure.axes[0].transData.transform([(1, y)])).all() for y in figure.axes[0].get_ylim())


@pytest.mark.parametrize(
    ("second", "scale"),
    [([0.5, 0.1, 0.002, 0], "linear"), ([0.02, 0.01, 0.002, 0], "log"), ([0.6, 0.5, 0.4, 0.3], "linear")],
)
def test_a_boundary_that_falls_to_zero_does_not_by_itself_make_the_scale_logarithmic(second, scale):
    figure = learndyn.plot(two_rules(lambda_opt=[[1, 0.9, 0.8, 0.7], second], lambda_ot=nan))
    assert figure.axes[0].get_yscale() == scale
