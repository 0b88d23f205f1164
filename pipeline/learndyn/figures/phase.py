"""The phase diagram: λ_opt and λ_ot along one parameter, with the region of overtraining shaded."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from matplotlib.path import Path

from learndyn.figures.labels import label, symbol
from learndyn.figures.marks import key, simulation_points, theory_line
from learndyn.figures.ruler import Ruler
from learndyn.figures.style import BLUE, VERMILION

_SHADE = to_rgba(VERMILION, 0.15)
_DRAWN = ("lambda_opt", "lambda_ot", "lambda_ot_lower_bound")
_AT_LEAST = Path(  # a bar, from which an arrow points up
    [(-0.35, 0), (0.35, 0), (0, 0), (0, 1), (-0.22, 0.68), (0, 1), (0.22, 0.68)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
_FEW = 8  # points, up to which a line shows where it was computed


def ceiling(phase: xr.Dataset) -> float:
    """A top for the λ axis that leaves room above every finite boundary."""
    values = np.concatenate([np.ravel(phase[name].values) for name in _DRAWN if name in phase])
    return 1.25 * float(values[np.isfinite(values)].max(initial=0.0)) or 1.0


def _boundary(ax: Axes, ruler: Ruler, values: np.ndarray, name: str, colour: str, **look: Any) -> list[Artist]:
    """A boundary's line, and arrowheads on the frame where it lies at λ = inf."""
    keys: list[Artist] = []
    if np.isfinite(values).any():
        dots: dict[str, Any] = {
            "marker": "." if len(values) <= _FEW and not ruler.apart(ruler.values).any() else "none"
        }
        theory_line(
            ax, ruler.values, values, colour, ruler=ruler, clip_on=False, zorder=4, markersize=8, **dots, **look
        )
        keys.append(key(symbol(name), colour, line=look["linestyle"], linewidth=look["linewidth"]))
    if (unbounded := np.isposinf(values)).any():
        top = np.full(unbounded.sum(), 0.97 if name == "lambda_ot" else 0.92)
        frame = ax.get_xaxis_transform()
        ax.plot(ruler.places(ruler.values)[unbounded], top, "^", color=colour, transform=frame, scaley=False)
        keys.append(key(f"{symbol(name)} = ∞", colour, marker="^", markerfacecolor=colour))
    return keys


def _shade(ax: Axes, ruler: Ruler, heights: np.ndarray) -> None:
    places, apart = ruler.places(ruler.values), ruler.apart(ruler.values)
    ax.fill_between(places[~apart], 0, heights[~apart], facecolor=_SHADE, linewidth=0)
    for value, height in zip(ruler.values[apart], heights[apart], strict=True):
        ax.fill_between(ruler.around(value), 0, height, facecolor=_SHADE, linewidth=0)


def phase_diagram(
    ax: Axes, phase: xr.Dataset, x: str, *, top: float | None = None, log_x: bool | None = None
) -> list[Artist]:
    """Draw a slice of a `phase` group whose only dimension is `x`, and return the entries for a legend.

    Only λ_ot bounds the shaded region. A lower bound on it is drawn as arrows that point up, and a λ_opt that
    was estimated from samples as symbols with error bars.
    """
    phase = phase if x in phase.dims else phase.expand_dims(x)
    phase = phase.sortby(x) if phase[x].dtype.kind in "iuf" else phase
    absent = np.full(phase.sizes[x], np.nan)
    optimum, boundary, bound, uncertainty = (
        np.asarray(phase[name], float) if name in phase else absent for name in (*_DRAWN, "lambda_opt_uncertainty")
    )
    top = top or ceiling(phase)
    ruler = Ruler(phase[x].values, log_x).apply(ax)
    places = ruler.places(ruler.values)
    sampled = (uncertainty > 0) & np.isfinite(optimum)
    bound = np.where(np.isnan(boundary), bound, np.nan)
    if len(places) > _FEW and not ruler.apart(ruler.values).any() and not (sampled | (bound > 0)).any():
        ax.set_xlim(places[0], places[-1])

    keys = _boundary(ax, ruler, np.where(sampled, np.nan, optimum), "lambda_opt", BLUE, linestyle="-", linewidth=2.0)
    if sampled.any():
        simulation_points(ax, places[sampled], optimum[sampled], uncertainty[sampled], BLUE, clip_on=False)
        keys.append(key(f"{symbol('lambda_opt')} ± standard error", BLUE, marker="o"))
    keys += _boundary(ax, ruler, boundary, "lambda_ot", VERMILION, linestyle=(0, (3.5, 1.5)), linewidth=1.8)
    if (boundary > 0).any():
        _shade(ax, ruler, np.minimum(boundary, top))
        keys.append(Patch(facecolor=_SHADE, label=f"overtraining: {symbol('weight_decay')} < {symbol('lambda_ot')}"))
    if (resolved := np.isfinite(bound) & (bound > 0)).any():
        arrow: dict[str, Any] = {"marker": _AT_LEAST, "markerfacecolor": "none", "markeredgewidth": 1.2}
        ax.plot(places[resolved], bound[resolved], color=VERMILION, linestyle="none", markersize=26, **arrow)
        keys.append(key(f"lower bound on {symbol('lambda_ot')}", VERMILION, markersize=16, **arrow))
    ax.set(xlabel=label(x), ylabel=label("weight_decay"), ylim=(0, top))
    return keys
