"""Figure 9."""

import xarray as xr

from learndyn.figures.style import Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import RULES, error_curves, one_panel


@figure("Fig. 9: three on-line rules from an almost perfect student")
def draw(mc_fig09: xr.DataTree) -> Figure:
    """From E = 0.025 and |J| = 1, at η = 1, drawn as in Fig. 8. Hebbian and perceptron steps have a fixed size, which
    at first does a short student more harm than good. AdaTron's steps shrink with the student's field.
    """
    picture, ax = one_panel()
    ax.legend(handles=error_curves(ax, mc_fig09, "rule", RULES, every=5, first=7), loc=(0.66, 0.22))
    ax.set(xlim=(0, 10), ylim=(0, None))
    return picture
