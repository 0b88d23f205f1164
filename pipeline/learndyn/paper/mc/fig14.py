"""Figure 14."""

import xarray as xr

from learndyn.figures.marks import key
from learndyn.figures.style import Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import RULES, error_curves, one_panel


@figure("Fig. 14: batch against on-line learning")
def draw(mc_fig14: xr.DataTree) -> Figure:
    """Complete training sets at η = 1: on-line (dashed, the upper curve of each rule) and in batch (solid). Only the
    batch perceptron's error decays exponentially. We chose the start, E = 1/2 and |J| = 1, and have added simulations
    with N = 1000 and Gaussian inputs; a batch force is the mean over 10 N fresh examples.
    """
    picture, ax = one_panel()
    dashed = {rule: look._replace(line="--") for rule, look in RULES.items()}
    error_curves(ax, mc_fig14, "rule", dashed, every=8, first=2, mode="online")
    keys = error_curves(ax, mc_fig14, "rule", RULES, every=8, first=2, mode="batch")
    ax.set(xlim=(0, 10), ylim=(0, 0.52))
    ax.legend(handles=[*keys, key("on-line", line="--"), key("batch", line="-")], ncols=2)
    return picture
