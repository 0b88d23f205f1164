"""Figure 11."""

import xarray as xr

from learndyn.figures.style import Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import FASTEST, error_curves, one_panel


@figure("Fig. 11: the fastest on-line rules, early")
def draw(mc_fig11: xr.DataTree) -> Figure:
    """From E = 1/2 and |J| = 1: the perceptron rule with the rate of eq. 32 and with the optimal rate, and the
    optimal spherical rule of eq. 57. Lines are the N = ∞ theory. We have added simulations with N = 1000 and Gaussian
    inputs, whose students are told the theory's rate or error as a function of time.
    """
    picture, ax = one_panel()
    ax.legend(handles=error_curves(ax, mc_fig11, "case", FASTEST, every=12, first=8))
    ax.set(xlim=(0, 20), xticks=range(0, 21, 5), ylim=(0, 0.52))
    return picture
