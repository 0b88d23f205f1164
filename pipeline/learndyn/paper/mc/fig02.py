"""Figure 2."""

import numpy as np
import xarray as xr

from learndyn.figures.labels import label, setting
from learndyn.figures.marks import key, theory_line
from learndyn.figures.style import BLACK, Figure, colour, new_figure
from learndyn.paper.entries import figure


@figure("Fig. 2: a deterministic law emerges")
def draw(mc_fig02: xr.DataTree) -> Figure:
    """The overlap ω = J·B/|J| in five single runs of the on-line perceptron rule with binary inputs, at each of four
    sizes. On the scale t = steps/N the runs close in on one curve, the N = ∞ theory, which we have added. We chose
    the sizes, η = 1 and the start |J| = 1, ω = 0.
    """
    picture, axes = new_figure(rows=2, columns=2, panel=(3.0, 2.2), sharex=True, sharey=True)
    theory, runs = mc_fig02["theory"].dataset, mc_fig02["simulation"].dataset.isel(seed=slice(5))
    for ax, N in zip(axes.flat, runs.N.values, strict=True):
        for i, overlap in enumerate(np.cos(np.pi * runs.gen_error.sel(N=N)).transpose("seed", "time")):
            ax.plot(runs.time, overlap, color=colour(i), linewidth=0.8)
        theory_line(ax, theory.time, np.cos(np.pi * theory.gen_error), BLACK, linewidth=1.1, linestyle="--")
        ax.set(title=setting("N", N), xlim=(0, 10), ylim=(-0.1, 1.02))
    for left, bottom in zip(axes[:, 0], axes[1], strict=True):
        left.set_ylabel(r"overlap $\omega$")
        bottom.set_xlabel(label("time"))
    keys = [key("single runs", colour(0), line="-", linewidth=0.8), key(r"$N = \infty$", BLACK, line="--")]
    axes[1, 1].legend(handles=keys, loc="lower right")
    return picture
