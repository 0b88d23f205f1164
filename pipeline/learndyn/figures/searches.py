"""What a search found: against the other axes, or on its range if there is none."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from learndyn.exceptions import InputError
from learndyn.figures import labels
from learndyn.figures.axis_scale import AUTOMATIC, AxisScale, Span
from learndyn.figures.curves import Curves
from learndyn.figures.facets import Facets
from learndyn.figures.layers import END, ERROR, VALUE, Layer
from learndyn.figures.marks import bar, end_look, end_marks, key
from learndyn.figures.style import colour, grey, line_width, marker_size
from learndyn.figures.view import View

_FEW = 12  # values, up to which dots show where the search was made
_VISIBLE = 2e-3  # the least uncertainty that shows, as a share of the value


def _cross() -> dict[str, Any]:
    return {"marker": "x", "markeredgewidth": line_width(1.0)}


class SearchCurves(Curves):
    """No line leads to an end of the range, since the optimum may lie far beyond it."""

    def _curve(self, ax: Axes, layer: Layer, hue: int | None) -> None:
        sizes, shade, places = {self.view.roles["x"]: len(self.x)}, self._shade(hue), self.axis_scale.places(self.x)
        values, ends = (np.asarray(layer.array(name, sizes)) for name in (VALUE, END))
        inside = layer.data.assign({VALUE: layer.data[VALUE].where(layer.data[END] == 0)})
        super()._curve(ax, replace(layer, data=inside), hue)
        solved = (ends == 0) & np.isfinite(values) & (layer.array("method", sizes) != "simulation")
        if solved.any() and len(self.x) <= _FEW:
            ax.plot(
                places[solved], values[solved], color=shade, linestyle="none", marker=".", markersize=marker_size(6)
            )
        # The marks of all colours lie on the same end, so each is moved sideways.
        aside = marker_size(2.5) / 72 * (0 if hue is None else hue - max(len(self.headings) - 1, 0) / 2)
        beside = ax.transData + ScaledTranslation(aside, 0, ax.figure.dpi_scale_trans)
        end_marks(ax, places, values, ends, shade, transform=beside)
        ax.update_datalim(np.column_stack([places, values])[ends != 0])
        ax.autoscale(axis="y")
        self.marks |= {"upper" if end > 0 else "lower" for end in ends[ends != 0]}
        if (missing := np.isnan(values)).any():
            heights = np.full(missing.sum(), 0.04 + 0.035 * (hue or 0))
            ax.plot(
                places[missing], heights, color=shade, linestyle="none", transform=ax.get_xaxis_transform(), **_cross()
            )
            ax.set_ymargin(max(ax.get_ymargin(), 0.12 + 0.05 * (hue or 0)))  # the crosses get a strip of their own
            self.marks.add("missing")
        if hue is not None:
            self.series.setdefault(hue, set())

    def _keys(self) -> list[Artist]:
        keys, shade = super()._keys(), grey() if "hue" in self.view.roles else self._shade(0)
        for end, side in ((1, "upper"), (-1, "lower")):
            keys += [key(f"at {side} end", shade, **end_look(end, shade))] * (side in self.marks)
        return keys + [key("no result", shade, **_cross())] * ("missing" in self.marks)

    def _notes(self) -> list[str]:
        every = [layer.data for layers in self.view.layers for layer in layers if ERROR in layer.data]
        is_seen = any((data[ERROR] > _VISIBLE * abs(data[VALUE])).any() for data in every)
        others = [note for note in super()._notes() if not note.startswith("bands")]
        return ["bands and bars are the search's uncertainty"] * is_seen + others


def _with_error(value: float, error: float) -> str:
    """With the digits that the error leaves, and without an error that is too small to matter."""
    if not error > 1e-4 * abs(value):
        return labels.shown(value)
    digits = int(np.floor(np.log10(abs(value) or error)) - np.floor(np.log10(error))) + 2
    return f"{labels.shown(value, max(digits, 1))} {labels.plain('±')} {labels.shown(error, 2)}"


def single_result(view: View, within: tuple[float, float], over: str, across: Span, up: Span) -> Facets:
    """One search on a line through its range, and its numbers in words. The layers are `value` and `objective`."""
    if up != AUTOMATIC:
        raise InputError("ylim, log_y: this search has a single result, and so no vertical axis. Leave them out.")
    (found,), *others = view.layers
    value, error, end = (float(found.data[name]) if name in found.data else np.nan for name in (VALUE, ERROR, END))
    lines = [f"{found.label} = {_with_error(value, error)}" if np.isfinite(value) else "no result"]
    lines += [f"at the {'upper' if end > 0 else 'lower'} end of the range"] * bool(end)
    lines += [f"{one.label} = {labels.shown(one.data[VALUE])}" for (one,) in others if np.isfinite(one.data[VALUE])]
    lines += ["from simulation"] * bool(found.array("method", {}) == "simulation")
    lines += ["approximate theory"] * bool(found.array("approximate", {}))
    scale = AxisScale(within, 0 < 25 * within[0] <= within[1] if across.log is None else across.log)

    def draw(panels: np.ndarray) -> list[Artist]:
        ax, shade = panels[0, 0], colour(0)
        scale.apply(ax)
        ax.plot(scale.places(within), [0.2] * 2, **bar(grey(0.4)) | {"marker": "|", "markersize": marker_size(8)})
        if np.isfinite(value) and not end:
            ax.plot(
                np.clip([value - error, value + error], *ax.get_xlim()),
                [0.2] * 2,
                **bar(shade) | {"linewidth": line_width(3)},
            )
            ax.plot(scale.places(value), [0.2], color=shade, linestyle="none", marker="o", markersize=marker_size(6))
        elif end:
            ax.plot(scale.places(value), [0.2], color=shade, **end_look(end, shade) | {"marker": "<>"[end > 0]})
        ax.text(0.5, 0.63, "\n".join(lines), transform=ax.transAxes, ha="center", va="center", linespacing=1.4)
        ax.set(ylim=(0, 1), yticks=[], xlabel=labels.label(over))
        across.limit(ax, "x")
        return []

    return Facets(draw, (1, 1), "", view, panel=(3.3, 1.3), beside=0)
