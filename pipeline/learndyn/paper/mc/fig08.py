"""Figure 8."""

import xarray as xr

from learndyn.figures.style import Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import RULES, error_curves, one_panel


@figure("Fig. 8: three on-line rules from random guessing")
def draw(mc_fig08: xr.DataTree) -> Figure:
    """From E = 1/2 and |J| = 1, at η = 1. Lines are the N = ∞ theory. Symbols are means over runs with N = 1000 and
    binary inputs; the error bars are smaller than the symbols. Our teachers are uniform on the sphere.
    """
    picture, ax = one_panel()
    ax.legend(handles=error_curves(ax, mc_fig08, "rule", RULES, every=5, inputs="binary"))
    ax.set(xlim=(0, 10), ylim=(0, 0.52))
    return picture
