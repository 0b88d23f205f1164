"""The two theories of restricted training sets, against simulation."""

import xarray as xr

from learndyn.figures.labels import label, symbol
from learndyn.figures.marks import APPROXIMATE, key, simulation_points, theory_line
from learndyn.figures.style import Figure, colour, marker, new_figure
from learndyn.paper.entries import figure

_TITLES = {
    "online_perceptron": "(a) on-line perceptron",
    "online_adatron": "(b) on-line AdaTron",
    "batch_adatron": "(c) batch AdaTron",
}


@figure("Two routes to restricted training sets")
def draw(beyond_fig02: xr.DataTree) -> Figure:
    """The two theories that Mace & Coolen's section 5 sets out, solved and held against simulations with N = 1000,
    at α = 2 and η = 1, from |J| = 1 and E = 1/2. The generating functional (solid, in a band of its sampling
    uncertainty) is exact. Dynamical replica theory (dashed) assumes that the distribution of the fields closes the
    dynamics: it is good at first, and drifts off later, most of all in batch learning.
    """
    picture, (axes,) = new_figure(columns=3, panel=(2.7, 3.0), sharey=True)
    errors = ("gen_error", "train_error")
    for ax, (case, title) in zip(axes, _TITLES.items(), strict=True):
        theory = beyond_fig02["theory"].dataset.sel(case=case)
        exact, replica = theory.sel(solver="dmft"), theory.sel(solver="replica")
        runs = beyond_fig02["summary"].dataset.sel(case=case, solver="dmft").thin(time=4)
        for i, name in enumerate(errors):
            theory_line(ax, exact.time, exact[name], colour(i), uncertainty=exact[f"{name}_uncertainty"], linewidth=1.1)
            theory_line(ax, replica.time, replica[name], colour(i), approximate=True, linewidth=1.1)
            simulation_points(ax, runs.time, runs[f"{name}_mean"], runs[f"{name}_sem"], colour(i), marker=marker(i))
        ax.set(xlabel=label("time"), title=title, ylim=(0, 0.52))
    axes[0].set_ylabel("error")
    axes[0].legend(handles=[key(symbol(name), colour(i), line="-", marker=marker(i)) for i, name in enumerate(errors)])
    ways = [key("simulation", marker="o"), key("generating functional", line="-"), key("replica", line=APPROXIMATE)]
    axes[2].legend(handles=ways, loc="lower left")
    return picture
