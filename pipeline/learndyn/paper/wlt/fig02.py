"""Figure 2 and its inset."""

import xarray as xr

from learndyn.figures.axis_scale import AxisScale
from learndyn.figures.labels import label, setting
from learndyn.figures.marks import key, simulation_points, theory_line
from learndyn.figures.phase import phase_diagram
from learndyn.figures.style import Figure, colour, marker, new_figure
from learndyn.paper.entries import figure


@figure("Fig. 2: thermal averaging, and overtraining of the test error")
def draw(wlt_fig02: xr.DataTree, wlt_fig02_inset: xr.DataTree) -> Figure:
    """(a) The steady-state training error of batch Adaline whose weights are averaged over a time τ, for random
    labels at α = 0.1 and λ = 5. It falls to its value at T = 0. We chose the temperatures and N = 1000.
    (b) The paper's inset: the boundaries of the test error, with a teacher, at α = 3 and T = 0.3, from J = 0.
    We chose the range of Δ. Where the input noise is weak, both boundaries are 0.
    """
    picture, ((curves, inset),) = new_figure(columns=2, panel=(3.7, 3.0), gridspec_kw={"wspace": 0.06})
    AxisScale(wlt_fig02["theory"].dataset.averaging_time.values, log=True).apply(curves)
    keys = []
    for i, temperature in enumerate(wlt_fig02["theory"].dataset.temperature.values):
        theory = wlt_fig02["theory"].dataset.sel(temperature=temperature)
        runs = wlt_fig02["summary"].dataset.sel(temperature=temperature).thin(averaging_time=2)
        theory_line(curves, theory.averaging_time, theory.train_error, colour(i))
        simulation_points(
            curves, runs.averaging_time, runs.train_error_mean, runs.train_error_sem, colour(i), marker=marker(i)
        )
        keys.append(key(setting("temperature", temperature), colour(i), line="-", marker=marker(i)))
    curves.set(xlabel=r"monitoring period $\tau$", ylabel=label("train_error"))
    curves.set_title(r"(a) $\alpha = 0.1$, $\lambda = 5$")
    curves.legend(handles=keys[::-1])

    boundaries = wlt_fig02_inset["phase"].dataset.sel(temperature=0.3)
    inset.legend(handles=phase_diagram(inset, boundaries, "input_noise"), loc="upper left")
    inset.set(xlabel=r"input noise $\Delta$", title=r"(b) test error, $\alpha = 3$, $T = 0.3$")
    return picture
