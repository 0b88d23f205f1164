"""Figure 13."""

import xarray as xr

from learndyn.figures.labels import label, setting, symbol
from learndyn.figures.marks import key, simulation_points, theory_line
from learndyn.figures.style import Figure, colour, marker
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import one_panel

_LINES = {"gen_error": "--", "train_error": "-"}


@figure("Fig. 13: Hebbian learning from restricted training sets")
def draw(mc_fig13: xr.DataTree) -> Figure:
    """On-line Hebbian learning from αN examples, from E = 1/2 and |J| = 1, at η = 1. Symbols are means over runs
    with N = 10,000 and binary inputs. The paper had no theory for them: our lines are the exact N = ∞ solution, for
    the generalization error (dashed) and the training error (solid). A smaller set is fitted better and teaches less.
    """
    picture, ax = one_panel()
    keys = []
    for i, alpha in enumerate(mc_fig13["theory"].dataset.alpha.values):
        theory = mc_fig13["theory"].dataset.sel(alpha=alpha)
        runs = mc_fig13["summary"].dataset.sel(alpha=alpha, time=[0.5, *range(1, 21)])
        for name, line in _LINES.items():
            theory_line(ax, theory.time, theory[name], colour(i), linestyle=line)
            simulation_points(ax, runs.time, runs[f"{name}_mean"], runs[f"{name}_sem"], colour(i), marker=marker(i))
        keys.append(key(setting("alpha", alpha), colour(i), marker=marker(i)))
    ax.set(xlabel=label("time"), ylabel="error", xlim=(0, 20), xticks=range(0, 21, 5), ylim=(0, 0.52))
    ax.legend(handles=keys + [key(symbol(name), line=line) for name, line in _LINES.items()], ncols=2)
    return picture
