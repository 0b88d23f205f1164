"""A quantity over two axes, in colour: the theory beside the simulation, on one scale."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import LogNorm, Normalize

from learndyn.exceptions import InputError
from learndyn.figures import labels
from learndyn.figures.axis_scale import AUTOMATIC, AxisScale, Span
from learndyn.figures.facets import Facets
from learndyn.figures.layers import END, VALUE
from learndyn.figures.marks import end_marks
from learndyn.figures.style import DIVERGING
from learndyn.figures.view import View

_MISSING = "0.82"


def _scale(values: np.ndarray, name: str, colours: Span) -> dict[str, Any]:
    """Colours that are symmetric about 0 where the sign matters, and logarithmic over many decades."""
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    signed = name.endswith("_z") or low < -0.05 * abs(high)
    norm = Normalize(-max(-low, high), max(-low, high)) if signed else Normalize(low, high)
    if not signed and name != "field_density" and low > 0 and high > 1e3 * low and np.median(values) < high / 30:
        norm = LogNorm(low, high)
    ours = float(norm.vmin or 0), float(norm.vmax or 0)
    if colours != AUTOMATIC:
        low, high = ours[0] if colours.low is None else colours.low, ours[1] if colours.high is None else colours.high
        if low >= high:
            raise InputError(f"clim: leaves nothing to show, as all lies between {ours[0]:.3g} and {ours[1]:.3g}.")
        norm = type(norm)(low, high) if low > 0 else Normalize(low, high)
        signed = signed and low == -high  # white must stand for 0
    shades = mpl.colormaps.get_cmap(DIVERGING if signed else mpl.rcParams["image.cmap"])
    return {"cmap": shades.with_extremes(bad=_MISSING), "norm": norm}


def _colour_bar(panels: np.ndarray, mesh: Any, values: np.ndarray, label: str) -> None:
    """It ends in an arrow where values lie beyond it."""
    finite = values[np.isfinite(values)]
    extend = ("neither", "min", "max", "both")[(finite < mesh.norm.vmin).any() + 2 * (finite > mesh.norm.vmax).any()]
    beside = panels.ravel().tolist() if panels.size > 1 else panels[0, 0]
    panels[0, 0].figure.colorbar(mesh, ax=beside, label=label, aspect=25, pad=0.02, extend=extend)


def heatmap(view: View, name: str, x: Span, y: Span, colours: Span) -> Facets:
    """The panels of `col` in a row for the theory and a row for the simulation. Every value has its own cell."""
    every = view.layers[0]
    layers = [layer for layer in every if layer.has_values] or every[:1]
    values = np.concatenate([np.ravel(layer.data[VALUE].values) for layer in layers])
    across, up = AxisScale(view.values("x"), x.log), AxisScale(view.values("y"), y.log)
    sizes = {view.roles[role]: len(view.values(role)) for role in ("y", "x")}
    columns = len(view.values("col"))

    def draw(panels: np.ndarray) -> list[Artist]:
        scale = _scale(values, name, colours)
        (x_edges, x_cells), (y_edges, y_cells) = across.cells(), up.cells()
        for (row, column), ax in np.ndenumerate(panels.reshape(len(layers), columns)):
            layer = layers[row].isel(view.at(col=column))
            across.apply(ax, cells=True)
            up.apply(ax, cells=True, vertical=True)
            cells = np.ma.masked_invalid(layer.array(VALUE, sizes))[np.ix_(y_cells, x_cells)]  # type: ignore[arg-type]
            mesh = ax.pcolormesh(x_edges, y_edges, cells, rasterized=True, **scale)
            if (ends := layer.array(END, sizes)) is not None:
                places = np.meshgrid(across.places(across.values), up.places(up.values))
                end_marks(ax, places[0], places[1], ends, "white", markeredgecolor="black", markeredgewidth=0.5)
            rough = layer.array("approximate", sizes)
            side = "approximate theory" if layer.side == "theory" and rough is not None and rough.any() else layer.side
            estimated = np.any(layer.array("method", sizes) == "simulation")
            title = ", ".join(filter(None, ["from simulation" if estimated else side, view.heading("col", column)]))
            ax.set(title=title, xlabel=labels.label(view.roles["x"]), ylabel=labels.label(view.roles["y"]))
            ax.grid(False)
            ax.tick_params(which="both", direction="out", top=False, right=False)
            x.limit(ax, "x", across.words)
            y.limit(ax, "y", up.words)
        _colour_bar(panels, mesh, values, layers[0].label)
        return []

    notes = ["grey cells have no finite value"] * (not np.isfinite(values).all())
    if END in layers[0].data and layers[0].data[END].any():
        notes.append("triangles point to the end of the range on which a result lies")
    shape = (len(layers), columns) if columns > 1 else (1, len(layers))
    return Facets(draw, shape, "", view, notes, panel=(3.0, 2.8), beside=0.8, rows=[layer.side for layer in layers])
