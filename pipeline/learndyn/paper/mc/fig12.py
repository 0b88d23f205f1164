"""Figure 12."""

import xarray as xr

from learndyn.figures.style import Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import FASTEST, error_curves, one_panel


@figure("Fig. 12: the fastest on-line rules, late")
def draw(mc_fig12: xr.DataTree) -> Figure:
    """The rules of Fig. 11 from E = 1/2 (upper curves) and from E = 1/100 (lower curves), at |J| = 1. The two
    perceptron rules merge in (4/π)/t, and the optimal rule tends to 0.883/t. We have added the simulations, with
    N = 1000 and Gaussian inputs.
    """
    picture, ax = one_panel()
    for start in mc_fig12["theory"].dataset.init_error.values:
        keys = error_curves(ax, mc_fig12, "case", FASTEST, every=6, init_error=start)
    ax.set(xscale="log", yscale="log", xlim=(1, 1000))
    ax.legend(handles=keys, loc="lower left")
    return picture
