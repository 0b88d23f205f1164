"""The two boundaries of four convex rules."""

import xarray as xr

from learndyn.figures.labels import setting
from learndyn.figures.phase import phase_diagram, phase_ratio
from learndyn.figures.style import Figure, new_figure
from learndyn.paper.entries import figure


@figure("The two boundaries for other rules")
def draw(beyond_fig04: xr.DataTree) -> Figure:
    """λ_opt and λ_ot of the generalization error in batch gradient flow from J = 0, at T = 0. Wong, Li & Tong find
    that they coincide for Adaline. The logistic rule, AdaTron with margin 1 and a pseudo-Huber cost fall on either side
    of that. For the two smooth costs at α < 1, λ_ot holds for times up to about 200/λ.
    """
    phase = beyond_fig04["phase"].to_dataset()
    picture, axes = new_figure(rows=2, columns=phase.sizes["label_noise"], panel=(4.2, 2.7), sharex=True)
    for noise, top, bottom in zip(phase.label_noise.values, *axes, strict=True):
        keys = phase_diagram(top, phase.sel(label_noise=noise), "alpha", "rule")
        phase_ratio(bottom, phase.sel(label_noise=noise), "alpha", "rule")
        top.set(title=setting("label_noise", noise), xlabel="")
    picture.legend(handles=keys, loc="outside right center")
    return picture
