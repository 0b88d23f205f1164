"""Figure 6."""

import numpy as np
import xarray as xr

from learndyn.figures.style import BLACK, Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import RULES, portrait
from learndyn.paper.mc.printed import perceptron_steady_error, perceptron_steady_length


@figure("Fig. 6: the flow of the perceptron rule")
def draw(mc_fig06: xr.DataTree) -> Figure:
    """On-line perceptron learning at N = ∞ and η = 1; another rate only rescales J. Every trajectory enters the
    gully between the paper's formulas for dE/dt = 0 and dJ/dt = 0, and climbs it towards E = 0 and J = ∞.
    We chose the starts.
    """
    picture, ax = portrait(mc_fig06, RULES["perceptron"].colour)
    E = np.linspace(0.01, 0.5, 200)
    ax.plot(E, perceptron_steady_error(E), color=BLACK, linestyle="--", linewidth=1.1, label="$dE/dt = 0$")
    ax.plot(E, perceptron_steady_length(E), color=BLACK, linestyle="-.", linewidth=1.1, label="$dJ/dt = 0$")
    picture.legend(loc="outside upper right", ncols=2)
    return picture
