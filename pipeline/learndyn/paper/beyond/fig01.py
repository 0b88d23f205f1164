"""Where the best weight decay overtrains, over the (α, T) plane."""

import numpy as np
import xarray as xr
from matplotlib.colors import CenteredNorm

from learndyn.figures.labels import label
from learndyn.figures.marks import key
from learndyn.figures.phase import phase_diagram
from learndyn.figures.style import BLACK, DIVERGING, GREY, Figure, new_figure
from learndyn.paper.entries import figure


@figure("The order of the two boundaries")
def draw(beyond_fig01: xr.DataTree) -> Figure:
    """(a) λ_ot − λ_opt for the generalization error of batch Adaline from J = 0. Wong, Li & Tong show the dotted cut
    at α = 5, where it is positive, so that early stopping beats the best steady state. Left of the black line the
    order is the other way round. In the grey region both boundaries are 0. At T = 0 they coincide for every α.
    (b) A cut at α = 2, along which the order flips.
    """
    phase = beyond_fig01["phase"].to_dataset().transpose("temperature", "alpha")
    picture, ((plane, cut),) = new_figure(
        columns=2, panel=(3.9, 3.0), gridspec_kw={"wspace": 0.04, "width_ratios": (1.15, 1)}
    )
    gap = (phase.lambda_ot - phase.lambda_opt).where((phase.lambda_ot > 0) | (phase.lambda_opt > 0))
    mesh = plane.pcolormesh(
        gap.alpha, gap.temperature, gap, cmap=DIVERGING, norm=CenteredNorm(), shading="nearest", rasterized=True
    )
    hot = gap.drop_sel(temperature=0)
    plane.contour(hot.alpha, hot.temperature, np.ma.masked_invalid(hot), levels=[0], colors=BLACK, linewidths=1.4)
    plane.plot([5, 5], [0, 0.5], color=BLACK, linestyle=":", linewidth=1.1)
    plane.set(xscale="log", xlim=gap.alpha[[0, -1]].values, ylim=(0, gap.temperature.max().item()), facecolor="0.85")
    plane.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], [f"{tick:g}" for tick in ticks])
    plane.set(xlabel=label("alpha"), ylabel=label("temperature"))
    plane.set_title(r"(a) $\lambda_\mathrm{ot} - \lambda_\mathrm{opt}$")
    plane.text(18, 0.62, r"$\lambda_\mathrm{ot} = \lambda_\mathrm{opt} = 0$", color=GREY, ha="center")
    plane.legend(handles=[key("order flips", BLACK, line="-")], loc="upper right", handlelength=1.5)
    picture.colorbar(mesh, ax=plane, pad=0.02)

    cut.legend(handles=phase_diagram(cut, phase.sel(alpha=2), "temperature"))
    cut.set_title(r"(b) $\alpha = 2$")
    return picture
