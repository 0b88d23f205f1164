"""Figure 3."""

import xarray as xr

from learndyn.figures.labels import label
from learndyn.figures.marks import key
from learndyn.figures.style import BLUE, VERMILION, Figure, new_figure
from learndyn.paper.entries import figure

_TASKS = {"parity": ("parity", VERMILION), "sign": ("linearly separable", BLUE)}


@figure("Fig. 3: back-propagation in a two-layer network")
def draw(mc_fig03: xr.DataTree) -> Figure:
    """Half the mean squared error over all 2¹⁵ inputs, in single runs of a network with 15 inputs and 10 hidden tanh
    units. It learns the linearly separable task, and stays at 1/2 on parity. A step takes the time ε, and the
    curves become smooth as ε falls. We chose the learning rates and the small random start.
    """
    runs = mc_fig03["simulation"].dataset
    picture, (axes,) = new_figure(columns=runs.sizes["eta"], panel=(2.5, 2.6), sharey=True)
    for ax, eta in zip(axes, runs.eta.values, strict=True):
        for labels, (_, colour) in _TASKS.items():
            ax.plot(
                runs.time, runs.loss.sel(eta=eta, labels=labels).transpose("time", ...), color=colour, linewidth=0.8
            )
        ax.set(title=rf"$\epsilon = {eta:g}$", xlabel=label("time"), xlim=runs.time[[0, -1]].values)
    axes[0].set(ylabel="error $E$", ylim=(0, None))
    axes[-1].legend(handles=[key(*task, line="-") for task in _TASKS.values()], loc="upper right")
    return picture
