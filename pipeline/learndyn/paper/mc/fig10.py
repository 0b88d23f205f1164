"""Figure 10."""

import xarray as xr

from learndyn.figures.marks import key, theory_line
from learndyn.figures.style import BLACK, Figure
from learndyn.paper.entries import figure
from learndyn.paper.mc.drawing import RULES, error_curves, one_panel
from learndyn.paper.mc.laws import POWER_LAWS
from learndyn.paper.mc.printed import Setting

_POWERS = {"hebb": "-1/2", "perceptron": "-1/3", "adatron": "-1"}


@figure("Fig. 10: the late decay of three on-line rules")
def draw(mc_fig10: xr.DataTree) -> Figure:
    """From E = 1/2 and |J| = 1, at η = 1. Symbols are simulations with N = 1000 and binary inputs, and dashes are
    the power laws of eqs. 22, 26 and 30. We have added the full N = ∞ theory, as solid lines.
    """
    picture, ax = one_panel()
    keys = error_curves(ax, mc_fig10, "rule", RULES, every=4)
    time = mc_fig10["theory"]["time"].sel(time=slice(0.3, None))
    for rule, power in _POWERS.items():
        law = POWER_LAWS[rule].prefactor(Setting()) * time ** POWER_LAWS[rule].exponent
        theory_line(ax, time, law, BLACK, linestyle="--", linewidth=0.8)
        late = law.sel(time=300, method="nearest")
        side = 1.35 if rule == "perceptron" else 0.55
        ax.text(late.time.item(), side * late.item(), f"$t^{{{power}}}$", ha="center", va="center")
    ax.set(xscale="log", yscale="log", xlim=(0.1, 1000), ylim=(1e-3, 0.7))
    ax.legend(handles=[*keys, key("power laws", BLACK, line="--", linewidth=0.8)], loc="lower left")
    return picture
