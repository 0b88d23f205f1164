"""Figure 5."""

import numpy as np
import xarray as xr

from learndyn.figures.style import BLACK, Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import RULES, portrait
from learndyn.paper.mc.printed import hebb_steady_error


@figure("Fig. 5: the flow of the Hebbian rule")
def draw(mc_fig05: xr.DataTree) -> Figure:
    """On-line Hebbian learning at N = ∞ and η = 1; another rate only rescales J. The length always grows. The error
    grows below the dashed line, the paper's formula for dE/dt = 0, and falls above it. We chose the starts.
    """
    picture, ax = portrait(mc_fig05, RULES["hebb"].colour)
    E = np.linspace(0.01, 0.5, 200)
    ax.plot(E, hebb_steady_error(E), color=BLACK, linestyle="--", label="$dE/dt = 0$")
    picture.legend(loc="outside upper right", ncols=2)
    return picture
