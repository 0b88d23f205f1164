"""Phase diagrams side by side, each with its regions named."""

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from learndyn.figures import labels
from learndyn.figures.layers import VALUE
from learndyn.figures.phase import ceiling, phase_diagram
from learndyn.figures.ruler import Ruler
from learndyn.figures.sheet import Sheet
from learndyn.figures.style import GREY
from learndyn.figures.view import View

VARIABLES = ("error_opt", "lambda_opt", "lambda_opt_uncertainty", "lambda_ot", "lambda_ot_lower_bound")
_DARK_VERMILION = "#9C4400"
_ROOM = 0.12  # the height that a region's name needs, as a share of the panel's


def _name_regions(ax: Axes, phase: xr.Dataset, x: str, ruler: Ruler, top: float) -> None:
    """Write into each region, in the widest gap that the lines leave, if there is room."""
    on_scale = ~ruler.apart(phase[x].values)
    if on_scale.sum() < 2 or np.isnan(phase["lambda_ot"].values[on_scale]).any():
        return
    along = ax.transLimits.transform(ax.transScale.transform([(place, 0) for place in phase[x].values[on_scale]]))[:, 0]
    order = np.argsort(along)

    def height(name: str, left: float, right: float) -> np.ndarray:
        values = np.minimum(np.nan_to_num(phase[name].values[on_scale], nan=0.0, posinf=top), top) / top
        return np.interp(np.linspace(left, right, 20), along[order], values[order])

    def write(text: str, gaps: list[tuple[float, float, float]], colour: str) -> None:
        low, high, centre = max(gaps, key=lambda gap: gap[1] - gap[0])
        if high - low >= _ROOM:
            ax.text(
                centre,
                (low + high) / 2,
                text,
                transform=ax.transAxes,
                ha="center",
                va="center",
                color=colour,
                style="italic",
            )

    inside, outside = [], []
    for centre in np.linspace(0.28, 0.72, 12):
        optimum, boundary = (height(name, centre - 0.18, centre + 0.18) for name in ("lambda_opt", "lambda_ot"))
        inside += [(0.0, min(optimum.min(), boundary.min()), centre), (optimum.max(), boundary.min(), centre)]
        optimum, boundary = (height(name, centre - 0.23, centre + 0.23) for name in ("lambda_opt", "lambda_ot"))
        outside += [(max(optimum.max(), boundary.max()), 1.0, centre), (boundary.max(), optimum.min(), centre)]
    write("overtraining", inside, _DARK_VERMILION)
    write("no overtraining", outside, GREY)


def phase_sheet(view: View, log_x: bool | None = None) -> Sheet:
    """`view` holds the layers of VARIABLES."""
    phase = xr.Dataset({name: own[0].data[VALUE] for name, own in zip(VARIABLES, view.layers, strict=True)})
    x, top = view.roles["x"], ceiling(phase)
    ruler = Ruler(view.values("x"), log_x)

    def draw(panels: np.ndarray) -> list[Artist]:
        keys: list[Artist] = []
        for column, ax in enumerate(panels[0]):
            part = phase.isel(view.at(col=column))
            if not (own := phase_diagram(ax, part, x, top=top, log_x=log_x)):
                ax.text(0.5, 0.5, "no boundaries", transform=ax.transAxes, ha="center", va="center", color=GREY)
            _name_regions(ax, part, x, ruler, top)
            keys += own
            error = view.values("col")[column] if view.roles.get("col") == "error" else None
            ax.set_title(labels.label(error) if error else view.heading("col", column))
        return keys

    error = view.held.pop("error", None)
    subject = labels.label(error) if error else "error"
    optimum, boundary = labels.symbol("lambda_opt"), labels.symbol("lambda_ot")
    notes = [
        f"{optimum} gives the least {subject} in the steady state.",
        f"Below {boundary} the error dips in time and then rises.",
    ]
    return Sheet(draw, (1, len(view.values("col"))), "Phase diagram", view, notes, (2.7, 2.7), beside=0, share_y=True)
