"""A quantity over two axes, in colour: the theory beside the simulation, on one scale."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import LogNorm, Normalize

from learndyn.figures import labels
from learndyn.figures.axis_scale import AxisScale
from learndyn.figures.facets import Facets
from learndyn.figures.layers import VALUE
from learndyn.figures.style import DIVERGING, SEQUENTIAL
from learndyn.figures.view import View

_MISSING = "0.82"


def _scale(values: np.ndarray, name: str) -> dict[str, Any]:
    """Colours that are symmetric about 0 where the sign matters, and logarithmic over many decades."""
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    signed = name.endswith("_z") or low < -0.05 * abs(high)
    norm = Normalize(-max(-low, high), max(-low, high)) if signed else Normalize(low, high)
    if not signed and name != "field_density" and low > 0 and high > 1e3 * low and np.median(values) < high / 30:
        norm = LogNorm(low, high)
    return {"cmap": mpl.colormaps[DIVERGING if signed else SEQUENTIAL].with_extremes(bad=_MISSING), "norm": norm}


def heatmap(view: View, name: str, log_x: bool | None = None, log_y: bool | None = None) -> Facets:
    """The panels of `col` in a row for the theory and a row for the simulation. Every value has its own cell."""
    every = view.layers[0]
    layers = [layer for layer in every if np.isfinite(layer.data[VALUE]).any()] or every[:1]
    values = np.concatenate([np.ravel(layer.data[VALUE].values) for layer in layers])
    across, up = AxisScale(view.values("x"), log_x), AxisScale(view.values("y"), log_y)
    sizes = {view.roles[role]: len(view.values(role)) for role in ("y", "x")}
    columns = len(view.values("col"))

    def draw(panels: np.ndarray) -> list[Artist]:
        scale = _scale(values, name)
        (x_edges, x_cells), (y_edges, y_cells) = across.cells(), up.cells()
        for (row, column), ax in np.ndenumerate(panels.reshape(len(layers), columns)):
            layer = layers[row].isel(view.at(col=column))
            across.apply(ax, cells=True)
            up.apply(ax, cells=True, vertical=True)
            cells = np.ma.masked_invalid(layer.array(VALUE, sizes))[np.ix_(y_cells, x_cells)]  # type: ignore[arg-type]
            mesh = ax.pcolormesh(x_edges, y_edges, cells, rasterized=True, **scale)
            rough = layer.array("approximate", sizes)
            side = "approximate theory" if layer.side == "theory" and rough is not None and rough.any() else layer.side
            estimated = np.any(layer.array("method", sizes) == "simulation")
            title = ", ".join(filter(None, ["from simulation" if estimated else side, view.heading("col", column)]))
            ax.set(title=title, xlabel=labels.label(view.roles["x"]), ylabel=labels.label(view.roles["y"]))
            ax.tick_params(which="both", direction="out", top=False, right=False)
        panels[0, 0].figure.colorbar(mesh, ax=panels.ravel().tolist(), label=labels.label(name), aspect=25, pad=0.02)
        return []

    notes = ["grey cells have no finite value"] * (not np.isfinite(values).all())
    shape = (len(layers), columns) if columns > 1 else (1, len(layers))
    return Facets(draw, shape, "", view, notes, panel=(3.0, 2.8), beside=0.8)
