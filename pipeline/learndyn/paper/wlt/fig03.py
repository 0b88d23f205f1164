"""Figure 3."""

import numpy as np
import xarray as xr

from learndyn.figures.labels import label
from learndyn.figures.marks import key, simulation_points, theory_line
from learndyn.figures.style import GREY, Figure, colour, marker, new_figure
from learndyn.paper.entries import figure
from learndyn.paper.findings import mean_and_error

_LAST = 20
_TICKS = range(0, _LAST + 1, 5)


def _remaining(values: xr.DataArray) -> xr.DataArray:
    return (1 - values / values.sel(time=np.inf)).sel(time=slice(_LAST))


@figure("Fig. 3: the bias learns more slowly than the weights")
def draw(wlt_fig03: xr.DataTree) -> Figure:
    """(a) The overlap and the bias of batch Adaline at α = 0.8, λ = 0.4 and T = 0, with their steady values dotted.
    We chose the teacher's bias φ = 1, the start J = 0, θ = 0 and N = 1000. (b) Added by us: the share of the way that
    remains. At late times the bias relaxes at the rate αλ/(1 + λ) = 0.229, while no mode of the overlap is slower than
    k_min = 0.411. In a finite system the overlap has a small part in the slow mode too, so we leave out the symbols
    whose standard error exceeds the theory's value.
    """
    theory, simulation = wlt_fig03["theory"].dataset, wlt_fig03["simulation"].dataset
    picture, ((curves, tails),) = new_figure(columns=2, panel=(3.7, 3.0), gridspec_kw={"wspace": 0.06})
    keys = []
    for i, (name, text) in enumerate({"R": "overlap $R$", "bias": r"bias $\theta$"}.items()):
        for ax, line, runs in (
            (curves, theory[name].sel(time=slice(_LAST)), simulation[name].sel(time=slice(_LAST))),
            (tails, _remaining(theory[name]), _remaining(simulation[name])),
        ):
            mean, error = mean_and_error(runs.thin(time=8))
            mean, error = (values.where(error < line) for values in (mean, error))
            theory_line(ax, line.time, line, colour(i))
            simulation_points(ax, mean.time, mean, error, colour(i), marker=marker(i))
        curves.axhline(theory[name].sel(time=np.inf).item(), color=colour(i), linestyle=":", linewidth=0.9)
        keys.append(key(text, colour(i), line="-", marker=marker(i)))

    t = np.array([8, 17])
    for rate, height, text in (
        (theory.rate_bias.item(), 0.2, r"$e^{-\tilde\lambda t}$"),
        (theory.rate_min.item(), 0.005, r"$e^{-k_\mathrm{min} t}$"),
    ):
        guide = height * np.exp(-rate * (t - t[0]))
        tails.plot(t, guide, color=GREY, linestyle="--", linewidth=0.9)
        tails.text(t.mean(), 1.1 * np.sqrt(guide.prod()), text, color=GREY, va="bottom", fontsize=10)
    curves.set(xlabel=label("time"), ylabel=r"$R$, $\theta$", xlim=(0, _LAST), ylim=(0, 0.75), xticks=_TICKS)
    curves.set_title(r"(a) $\alpha = 0.8$, $\lambda = 0.4$, $\phi = 1$")
    tails.set(xlabel=label("time"), ylabel=r"$1 - R/R(\infty)$, $1 - \theta/\theta(\infty)$", yscale="log")
    tails.set(xlim=(0, _LAST), xticks=_TICKS, ylim=(1e-5, 1.5), title="(b) approach to the steady state")
    curves.legend(handles=keys[::-1], loc="center right", bbox_to_anchor=(1, 0.55))
    return picture
