"""Figure 1 and its inset."""

import numpy as np
import xarray as xr

from learndyn.figures.axis_scale import AxisScale
from learndyn.figures.labels import label, setting
from learndyn.figures.marks import key, simulation_points, theory_line
from learndyn.figures.phase import phase_diagram
from learndyn.figures.style import Figure, colour, marker, new_figure
from learndyn.paper.entries import figure


@figure("Fig. 1: overtraining of the generalization error")
def draw(wlt_fig01: xr.DataTree, wlt_fig01_inset: xr.DataTree) -> Figure:
    """(a) Batch Adaline at α = 0.8 and T = 0. Below λ = π/2 − 1 ≈ 0.571 the error passes through a minimum before
    it settles; t = ∞ is the steady state. We chose the weight decays, the start J = 0 and N = 1000. All curves
    share their training sets, so the errors of their symbols are correlated. (b) The paper's inset: at α = 5 heat
    moves the best weight decay into the region of overtraining. Above T ≈ 0.24 the best weight decay is 0.
    """
    picture, ((curves, inset),) = new_figure(columns=2, panel=(3.7, 3.0), gridspec_kw={"wspace": 0.06})
    axis_scale = AxisScale(wlt_fig01["theory"].dataset.time.values, log=True).apply(curves)
    keys = []
    for i, decay in enumerate(wlt_fig01["theory"].dataset.weight_decay.values):
        theory = wlt_fig01["theory"].dataset.sel(weight_decay=decay)
        shown = np.r_[i : theory.sizes["time"] - 1 : 7, -1]  # staggered, since the curves start together
        runs = wlt_fig01["summary"].dataset.sel(weight_decay=decay).isel(time=shown)
        theory_line(curves, theory.time, theory.gen_error, colour(i), axis_scale=axis_scale)
        simulation_points(
            curves,
            runs.time,
            runs.gen_error_mean,
            runs.gen_error_sem,
            colour(i),
            axis_scale=axis_scale,
            marker=marker(i),
        )
        keys.append(key(setting("weight_decay", decay, 3), colour(i), line="-", marker=marker(i)))
    curves.set(xlabel=label("time"), ylabel=label("gen_error"), title=r"(a) $\alpha = 0.8$, $T = 0$")
    curves.legend(handles=keys, loc="upper left")

    inset.legend(handles=phase_diagram(inset, wlt_fig01_inset["phase"].to_dataset(), "temperature"))
    inset.set_title(r"(b) $\alpha = 5$")
    return picture
