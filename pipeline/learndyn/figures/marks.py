"""Theory as a line, simulation as symbols with error bars. Further keywords go to Matplotlib."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from learndyn.figures.axis_scale import AxisScale
from learndyn.figures.style import BLUE, GREY, line_width, marker_size

APPROXIMATE = (0, (4, 1.6))  # the dashes of an approximate theory


def _finite(values: ArrayLike) -> np.ndarray:
    values = np.atleast_1d(np.asarray(values, float))
    return np.where(np.isfinite(values), values, np.nan)


def theory_line(
    ax: Axes,
    x: ArrayLike,
    y: ArrayLike,
    colour: str = BLUE,
    *,
    uncertainty: ArrayLike | None = None,
    approximate: bool = False,
    axis_scale: AxisScale | None = None,
    lone_dashes: bool = True,
    **look: Any,
) -> Line2D:
    """A line, dashed for an approximate theory, in a band of one `uncertainty` to either side.

    With an `axis_scale`, a value that is set apart, such as the steady state, is a short dash. Without, it is left out.
    A line through one point would be invisible, so with `lone_dashes` such a point is a dash too.
    """
    x, y = np.atleast_1d(np.asarray(x)), _finite(y)
    band = np.zeros_like(y) if uncertainty is None else np.broadcast_to(_finite(uncertainty), y.shape)
    apart = axis_scale.apart(x) if axis_scale else np.isinf(x)
    places = axis_scale.places(x) if axis_scale else x
    rows = np.flatnonzero(~apart)[np.argsort(places[~apart])]
    along = places[rows].astype(float)
    if axis_scale:
        for row in np.flatnonzero(apart):
            along, rows = np.append(along, [np.nan, *axis_scale.around(x[row])]), np.append(rows, [row] * 3)
    y, band = np.where(np.isnan(along), np.nan, y[rows]), band[rows]

    look = {"color": colour, "linestyle": APPROXIMATE if approximate else "-", "marker": "none"} | look
    (line,) = ax.plot(along, y, **look)
    known = np.pad(~np.isnan(y), 1)
    if lone_dashes and (alone := known[1:-1] & ~known[:-2] & ~known[2:]).any():
        dash: dict[str, Any] = {
            "linestyle": "none",
            "marker": "_",
            "markersize": marker_size(12),
            "markeredgewidth": line_width(1.4),
            "label": "",
        }
        ax.plot(along[alone], y[alone], **(look | dash))
    if (band > 0).any():
        ax.fill_between(along, y - band, y + band, color=colour, alpha=0.2, linewidth=0)
    return line


def bar(colour: str) -> dict[str, Any]:
    """The look of an error bar."""
    return {"color": colour, "linewidth": line_width(0.9), "linestyle": "-", "marker": "none", "solid_capstyle": "butt"}


def simulation_points(
    ax: Axes,
    x: ArrayLike,
    mean: ArrayLike,
    sem: ArrayLike | None = None,
    colour: str = BLUE,
    *,
    axis_scale: AxisScale | None = None,
    **look: Any,
) -> Line2D:
    """Open symbols, with bars of one standard error to either side. x = inf needs an `axis_scale`."""
    places, mean = axis_scale.places(x) if axis_scale else _finite(x), _finite(mean)
    if sem is not None:
        bars = np.broadcast_to(_finite(sem), mean.shape)
        ends = np.column_stack([mean - bars, mean + bars, np.full_like(mean, np.nan)])
        ax.plot(np.repeat(places, 3), ends.ravel(), **bar(colour), zorder=3)
    symbols: dict[str, Any] = {
        "color": colour,
        "marker": "o",
        "linestyle": "none",
        "markerfacecolor": "none",
        "markeredgewidth": line_width(0.8),
        "zorder": 3,
    }
    return ax.plot(places, mean, **(symbols | look))[0]


def end_look(end: float, colour: str) -> dict[str, Any]:
    """The mark of an optimum on an end of its search's range. It points to where the true one may lie."""
    return {"marker": "^" if end > 0 else "v", "markersize": marker_size(5.5), "markerfacecolor": colour}


def end_marks(ax: Axes, x: np.ndarray, y: np.ndarray, ends: np.ndarray, colour: str, **look: Any) -> None:
    """Such marks where `ends` is 1, for the upper end, or -1."""
    for end in np.unique(ends[ends != 0]):
        ax.plot(x[ends == end], y[ends == end], color=colour, linestyle="none", **end_look(end, colour) | look)


def key(label: str, colour: str = GREY, *, line: Any = "none", marker: Any = "none", **look: Any) -> Line2D:
    """A legend entry that shows a line, a symbol or both."""
    symbols: dict[str, Any] = {"markerfacecolor": "none", "markeredgewidth": line_width(0.8)}
    return Line2D([], [], color=colour, label=label, linestyle=line, marker=marker, **(symbols | look))
