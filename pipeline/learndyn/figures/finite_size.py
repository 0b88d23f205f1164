"""Quantities against 1/N: the simulation with its fit of a + b/N, and the theory at 0."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from learndyn.exceptions import InputError
from learndyn.figures.axis_scale import AxisScale
from learndyn.figures.curves import Curves
from learndyn.figures.layers import ERROR, VALUE, Layer
from learndyn.figures.marks import bar, key
from learndyn.figures.style import grey, line_width, marker_size
from learndyn.results.extrapolation import fit_inverse

INVERSE_N = "1/N"


def with_inverse_size(layers: list[Layer]) -> list[Layer]:
    """With 1/N in the place of N."""
    if not any("N" in layer.data.coords for layer in layers):
        raise InputError(f"{INVERSE_N}: what is drawn has no N. It takes a simulation whose grid gives N.")

    def inverted(data: xr.Dataset) -> xr.Dataset:
        if "N" not in data.coords:
            return data
        data = data.rename(N=INVERSE_N)
        return data.assign_coords({INVERSE_N: (data[INVERSE_N].dims, 1 / data[INVERSE_N].values)})

    return [replace(layer, data=inverted(layer.data), states=inverted(layer.states)) for layer in layers]


def _theory_look(shade: str, approximate: bool) -> dict[str, Any]:
    face = "none" if approximate else shade
    return {"marker": "*", "markersize": marker_size(7.5), "markerfacecolor": face, "markeredgewidth": line_width(0.5)}


class FiniteSize(Curves):
    """The fit is that of the reduction `extrapolate:N`."""

    def _scale(self) -> AxisScale:
        return AxisScale([0, *self.x], bool(self.across.log))

    def _fit(self, layer: Layer) -> Any:
        """Of means over seeds alone, along the last axis. None if there is no line to fit."""
        if layer.group != "summary" or ERROR not in layer.data or len(self.x) < 2:
            return None
        data = layer.data.transpose(..., INVERSE_N)
        return fit_inverse(1 / self.x, data[VALUE].values, data[ERROR].values, layer.states.sizes.get("seed", 2))

    def _at_zero(self, ax: Axes, value: Any, error: Any, shade: str, **look: Any) -> None:
        (place,) = self.axis_scale.places(0.0)
        ax.plot([place], [value], color=shade, linestyle="none", zorder=4, **look)
        if error is not None and error > 0:
            ax.plot([place] * 3, [value - error, value + error, np.nan], **bar(shade), zorder=5)

    def _curve(self, ax: Axes, layer: Layer, hue: int | None) -> None:
        shade = self._shade(hue)
        if INVERSE_N not in layer.data.dims:
            value, error, rough = (layer.array(name, {}) for name in (VALUE, ERROR, "approximate"))
            if value is not None and np.isfinite(value):
                self._at_zero(ax, value, error, shade, **_theory_look(shade, bool(rough)))
                self.marks.add("approximate theory" if rough else "theory")
            return
        super()._curve(ax, layer, hue)
        if (fit := self._fit(layer)) is not None and np.isfinite(fit.limit):
            along = np.geomspace(self.x.min(), self.x.max()) if self.axis_scale.log else np.array([0, self.x.max()])
            line = fit.limit + fit.slope * along
            ax.plot(along, line, color=shade, linestyle=":", linewidth=line_width(0.8), marker="none")
            dash = {"marker": "_", "markeredgewidth": line_width(0.9), "markersize": marker_size(12)}
            self._at_zero(ax, fit.limit, fit.uncertainty, shade, **dash)
            self.marks.add("fit")

    def _keys(self) -> list[Artist]:
        keys, shade = super()._keys(), grey() if "hue" in self.view.roles else self._shade(0)
        if "fit" in self.marks:
            keys.append(key("fit of $a + b/N$", shade, line=":", linewidth=line_width(0.8)))
        theories = sorted(self.marks - {"fit"}, reverse=True)
        return keys + [key(text, shade, **_theory_look(shade, text != "theory")) for text in theories]

    def _notes(self) -> list[str]:
        fits = [fit for layers in self.view.layers for fit in map(self._fit, layers) if fit is not None]
        notes = [note.removesuffix(", correlated between points") for note in super()._notes() if "bands" not in note]
        notes += ["a dash at 0 is the fit's limit"] * any(np.isfinite(fit.limit).any() for fit in fits)
        return notes + ["some values stray from their line by more than their errors"] * any(
            fit.is_poor.any() for fit in fits
        )
