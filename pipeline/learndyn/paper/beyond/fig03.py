"""The spread between runs at finite N, against its prediction."""

import numpy as np
import xarray as xr

from learndyn.figures.labels import label, setting, symbol
from learndyn.figures.marks import key, simulation_points, theory_line
from learndyn.figures.style import BLACK, Figure, colour, marker, new_figure
from learndyn.paper.entries import figure

_TITLES = {"hebb": "Hebbian", "perceptron": "perceptron", "adatron": "AdaTron"}


@figure("Fluctuations at finite N")
def draw(beyond_fig03: xr.DataTree) -> Figure:
    """The standard deviation between runs, times √N, of the generalization error and of the overlap in on-line
    learning with η = 1, from |J| = 1 and E = 1/2. The lines solve the Fokker-Planck equation of Mace & Coolen's
    section 4 to leading order in 1/N, for one example per step and with the η² terms of the diffusion kept. Nothing
    is fitted.
    """
    picture, axes = new_figure(rows=2, columns=3, panel=(2.7, 2.2), sharex=True)
    sizes = beyond_fig03["summary"].dataset.N.values
    for row, name in zip(axes, ("gen_error_spread", "R_spread"), strict=True):
        for ax, rule in zip(row, _TITLES, strict=True):
            theory = beyond_fig03["theory"].dataset.sel(rule=rule)
            theory_line(ax, theory.time, theory[name], BLACK, linewidth=1.0)
            for i, N in enumerate(sizes):
                runs = beyond_fig03["summary"].dataset.sel(rule=rule, N=N, time=np.arange(0.25 * (i + 1), 10.1, 0.75))
                error = runs[name] / np.sqrt(2 * (runs.n_seeds - 1))
                simulation_points(ax, runs.time, runs[name], error, colour(i), marker=marker(i))
            ax.set_ylim(bottom=0)
        row[0].set_ylabel(symbol(name))
    for top, bottom, title in zip(*axes, _TITLES.values(), strict=True):
        top.set_title(title)
        bottom.set_xlabel(label("time"))
    keys = [key(setting("N", N), colour(i), marker=marker(i)) for i, N in enumerate(sizes)]
    axes[1, 2].legend(handles=[key("Fokker-Planck", BLACK, line="-"), *keys], loc="lower right")
    return picture
