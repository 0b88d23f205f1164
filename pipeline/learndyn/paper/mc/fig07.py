"""Figure 7."""

import xarray as xr

from learndyn.figures.style import Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import RULES, portrait


@figure("Fig. 7: the flow of AdaTron")
def draw(mc_fig07: xr.DataTree) -> Figure:
    """On-line AdaTron at N = ∞ and η = 1. The error and the length both fall, and the length ends at a finite value.
    The error does not depend on J, so the trajectories are multiples of one another. We chose the starts.
    """
    return portrait(mc_fig07, RULES["adatron"].colour)[0]
