import math

import matplotlib as mpl
import numpy as np
import pytest

from learndyn.figures import labels
from learndyn.figures.axis_scale import AxisScale
from learndyn.figures.marks import theory_line
from learndyn.figures.style import new_figure, render, style
from learndyn.model.parameters import PARAMETERS
from learndyn.model.variables import VARIABLES


@pytest.fixture
def ax():
    with style():
        yield new_figure()[1][0, 0]


@pytest.mark.parametrize("format", ["png", "pdf", "svg"])
def test_a_picture_depends_on_neither_the_date_nor_the_users_settings(format, monkeypatch):
    def drawn():
        with style():
            figure, axes = new_figure(panel=(1, 1))
            theory_line(axes[0, 0], [1, 2], [3, 4])
        return render(figure, format)

    first = drawn()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with mpl.rc_context({"lines.linewidth": 9, "font.size": 30}):
        before = dict(mpl.rcParams)
        assert drawn() == first
        assert dict(mpl.rcParams) == before


def test_every_label_and_any_users_text_can_be_drawn(ax):
    names = ["_hidden", r"$\nosuch{$", "a$b", "中", "\\"]
    for name in names:
        ax.plot([], label=labels.settings({"case": name, "alpha": math.inf}))
    shown = [text.get_text() for text in ax.legend().get_texts()]
    assert [text.split(",")[0].strip("\u200b") for text in shown] == [
        "_hidden",
        r"\$\nosuch{\$",
        r"a\$b",
        "<U+4E2D>",
        "\\",
    ]
    ax.set_title(" ".join(map(labels.label, [*PARAMETERS, *VARIABLES, "gen_error_z", "Q_sem", "best_error"])))
    ax.figure.set_layout_engine("none")
    assert render(ax.figure, "png", dpi=40)


def test_no_line_leads_to_inf_or_to_zero_on_a_log_scale(ax):
    axis_scale = AxisScale(time := [0, 0.1, 1, 10, 100, math.inf]).apply(ax)
    line = theory_line(ax, time, [5, 4, 3, 2, 1, 0.5], axis_scale=axis_scale)
    x, y = line.get_data()
    np.testing.assert_array_equal(y, [4, 3, 2, 1, np.nan, 5, 5, np.nan, 0.5, 0.5])
    assert ax.get_xscale() == "log"
    assert ax.get_xlim()[0] < x[5] < x[6] < 0.1 and 100 < x[8] < x[9] < ax.get_xlim()[1]
    assert {"0", "∞"} <= {label.get_text() for label in ax.get_xticklabels()}
