import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.analysis.summary import summarise
from learndyn.figures.overview import overview
from tests.figures.looking import faults, finite, legend, symbols, texts, theory_lines
from tests.figures.test_for_a_paper import SERIF


def committee(hidden, teachers=2, **coords):
    """Every overlap has numbers of its own. Smaller networks are padded with NaN, as in a store."""
    units, time = np.arange(max(hidden)), np.arange(4.0)
    axes = {"hidden": hidden, "time": time, "unit": units, "other_unit": units, "teacher_unit": np.arange(teachers)}
    grid = xr.Dataset(coords=axes | {"network": "committee"} | coords)
    t, k, j, m, K = (grid[name] for name in ("time", "unit", "other_unit", "teacher_unit", "hidden"))
    theory = grid.assign(
        Q_matrix=(K + t + k**2 + j**2).where((k < K) & (j < K)),
        R_matrix=(K + t + 10 * k + 100 * m).where(k < K),
        gen_error=np.nan * (K + t),
        loss=K - t / 10,
        specialization=(K + t) / 20,
    )
    simulation = theory + xr.DataArray([0.1, 0.3], {"seed": [0, 1]})
    for data in (theory, simulation):
        data["status"] = data["reason"] = xr.zeros_like(data["loss"], int).assign_attrs(texts='[""]')
    groups = {"theory": theory, "simulation": simulation, "summary": summarise(simulation, theory)}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={"overview": "loss,specialization"}), **groups})


def test_the_overview_has_the_loss_the_specialization_and_the_overlaps():
    assert list(overview(committee([2]))) == ["learning_curves", "overlaps"]
    curves, _ = learndyn.plot(committee([2])).subfigs
    assert [ax.get_ylabel() for ax in curves.axes] == [r"loss $\mathcal{L}$", "specialization $s$"]


def test_each_of_a_few_pairs_has_its_line_its_symbols_and_its_name():
    tree = committee([2])
    figure = learndyn.plot(tree, kind="overlaps")
    assert legend(figure)[:7] == [f"${n[0]}_{{{n[1:]}}}$" for n in ("Q00", "Q01", "Q11", "R00", "R01", "R10", "R11")]
    expected = tree["theory"]["R_matrix"].sel(hidden=2, unit=1, teacher_unit=0)
    line, points = theory_lines(figure.axes[1])[2], symbols(figure.axes[1])[2]
    np.testing.assert_allclose([finite(line), finite(points)], [expected, expected + 0.2])
    assert line.get_color() == points.get_color() == figure.legends[0].legend_handles[5].get_color()


@pytest.mark.slow
def test_networks_of_several_sizes_show_the_pairs_that_they_have():
    figure = learndyn.plot(committee([2, 3]), var="Q_matrix,R_matrix", group="theory")
    assert [len(theory_lines(ax)) for ax in figure.axes] == [3, 6, 4, 6]
    assert legend(figure) == ["$Q_{kk}$", r"$Q_{kl}$, $k \neq l$", "$R_{k0}$", "$R_{k1}$", "theory"]


@pytest.mark.slow
def test_runs_from_random_starts_are_not_averaged():
    tree = committee([2], start="random")
    (ax,) = learndyn.plot(tree, var="R_matrix").axes
    expected = tree["simulation"]["R_matrix"].sel(hidden=2, unit=0, teacher_unit=0, seed=0)
    np.testing.assert_array_equal(finite(symbols(ax)[0]), expected)


@pytest.mark.slow
def test_many_units_fit_a_single_column():
    figure = learndyn.plot(committee([14]), kind="overlaps", figsize=3.4, style=SERIF)
    assert "12 of 14 values of unit" in texts(figure)
    assert faults(figure) == []
