"""Quantities against time or a parameter: theory as lines, simulation as symbols."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from learndyn.figures import labels
from learndyn.figures.axis_scale import AxisScale, Span, can_share, log_axis, spans_decades
from learndyn.figures.facets import Facets, say
from learndyn.figures.layers import ERROR, VALUE, Layer
from learndyn.figures.marks import APPROXIMATE, key, simulation_points, theory_line
from learndyn.figures.style import colour, grey, guide, marker
from learndyn.figures.view import View

_MOST_SYMBOLS = 60  # on one curve
_WIDE = 300  # the ratio of values from which a log scale shows more
_DECADE = 10  # that ratio with a power-law spectrum, whose scaling laws are straight only on log scales


def _few(places: np.ndarray, axis_scale: AxisScale) -> np.ndarray:
    """The positions of symbols that are far enough apart to be seen."""
    if len(places) <= _MOST_SYMBOLS or axis_scale.words:
        return np.arange(len(places))
    distance = np.log(places) if axis_scale.log else places
    return np.unique(np.round((distance - distance.min()) / np.ptp(distance) * _MOST_SYMBOLS), return_index=True)[1]


def _values(layers: Sequence[Layer]) -> np.ndarray:
    values = np.concatenate([np.ravel(layer.data[VALUE].values) for layer in layers])
    return values[np.isfinite(values)]


def _wants_log(values: np.ndarray, is_scaling: bool) -> bool:
    """Whether values cover so many decades that most would be flattened on a linear scale."""
    positive = values[values > 0]
    if len(positive) < 3 or values.min() < 0:
        return False
    if is_scaling and 0 < _DECADE * values.min() < values.max():
        return True
    flattening = 10 if values.min() > 0 else 1e4  # it takes more to give up a value of 0
    return bool(positive.max() > max(_WIDE * positive.min(), flattening * np.median(positive)))


class Curves:
    """One row of panels for each variable. Pictures with further marks extend this."""

    def __init__(self, view: View, names: Sequence[str], across: Span, up: Span) -> None:
        self.view, self.names, self.across, self.up = view, names, across, up
        self.x, self._has_power_law = view.values("x"), str(view.held.get("spectrum")) == "power_law"
        self.axis_scale = self._scale()
        is_scaling = self._has_power_law and self.axis_scale.log
        self.log_y = [_wants_log(_values(own), is_scaling) if up.log is None else up.log for own in view.layers]
        self.headings = labels.headings(view.roles["hue"], view.values("hue")) if "hue" in view.roles else []
        self.symbols = _few(self.axis_scale.places(self.x), self.axis_scale)
        self.series: dict[int, set[str]] = {}  # what each colour was used for
        self.shared: set[str] = set()  # what was drawn once for all colours
        self.marks: set[str] = set()  # what else was drawn

    def _scale(self) -> AxisScale:
        log = self.across.log
        if log is None and self._has_power_law and np.asarray(self.x).dtype.kind == "f":
            log = spans_decades(self.x, _DECADE)
        return AxisScale(self.x, log)

    def _shade(self, hue: int | None) -> str:
        return grey(1) if hue is None else colour(hue, len(self.headings))

    def _series(self, layer: Layer, row: int) -> Iterator[tuple[Layer, int | None]]:
        """Each curve of a layer, with its place among the colours. None is for one that holds for all of them."""
        if self.headings and self.view.roles["hue"] not in layer.data.dims:
            yield layer, None
        else:
            yield from ((layer.isel(self.view.at(hue=hue)), hue) for hue in range(len(self.headings) or 1))

    def _curve(self, ax: Axes, layer: Layer, hue: int | None) -> None:
        sizes = {self.view.roles["x"]: len(self.x)}
        values, errors, rough = (layer.array(name, sizes) for name in (VALUE, ERROR, "approximate"))
        assert values is not None
        if {"time", "waiting_time"} <= layer.data.coords.keys():  # a line would smear the response's jump at t = s
            causal = layer.data.variables["time"] >= layer.data.variables["waiting_time"]
            values = np.where(causal.set_dims(sizes).values, values, np.nan)
        if not np.isfinite(values).any():
            return
        shade = self._shade(hue)
        kinds = set()
        estimated = layer.array("method", sizes) == "simulation"
        simulated = np.broadcast_to((layer.side != "theory") | estimated, values.shape)
        rough = np.zeros(values.shape, bool) if rough is None else rough
        for kind, these in (("theory", ~simulated & ~rough), ("approximate", ~simulated & rough)):
            if np.isfinite(values[these]).any():
                line, approximate = np.where(these, values, np.nan), kind == "approximate"
                theory_line(
                    ax, self.x, line, shade, uncertainty=errors, approximate=approximate, axis_scale=self.axis_scale
                )
                kinds.add(kind)
        if len(few := self.symbols[simulated[self.symbols]]):
            bars = None if errors is None else errors[few]
            simulation_points(
                ax, self.x[few], values[few], bars, shade, axis_scale=self.axis_scale, marker=marker(hue or 0)
            )
            kinds.add("simulation" if layer.side else "both")
        (self.shared if hue is None else self.series.setdefault(hue, set())).update(kinds)

    def _panel(self, ax: Axes, layers: Sequence[Layer], row: int) -> None:
        self.axis_scale.apply(ax)
        for layer in layers:
            for one, hue in self._series(layer, row):
                self._curve(ax, one, hue)
        if not len(values := _values(layers)):
            say(ax, "no values")
        elif self.log_y[row]:
            if not (values > 0).any():
                return say(ax, "no value\nabove 0")
            ax.set_yscale("log", nonpositive="mask")
            log_axis(ax.yaxis)
        if self.names[row].endswith("_z") and not self.log_y[row]:
            ax.axhline(0, **guide())

    def _keys(self) -> list[Artist]:
        keys: list[Artist] = []
        coloured = bool(self.headings)
        for hue, kinds in sorted(self.series.items()) if coloured else ():
            rough = "approximate" in kinds and "theory" not in kinds
            line: Any = "-" if "theory" in kinds or not kinds else APPROXIMATE if rough else "none"
            text = self.headings[hue].removeprefix("solver: ")
            text += "\n(approximate)" * (rough and self.view.roles.get("hue") == "solver")
            shape = marker(hue) if kinds & {"simulation", "both"} else "none"
            keys.append(key(text, self._shade(hue), line=line, marker=shape))
        drawn = self.shared.union(*self.series.values())
        if self.view.roles.get("hue") == "solver":
            drawn -= {"theory", "approximate"}
        looks = {
            "theory": ("theory", "-", "none"),
            "approximate": ("approximate\ntheory", APPROXIMATE, "none"),
            "simulation": ("simulation", "none", "o"),
        }
        for kind, (text, line, shape) in looks.items():
            if kind in drawn:
                shade = grey(1) if kind in self.shared else grey() if coloured else colour(0)
                keys.append(key(text, shade, line=line, marker=shape))
        return keys

    def draw(self, panels: np.ndarray) -> list[Artist]:
        for row, axes in enumerate(panels):
            parts = [
                [layer.isel(self.view.at(col=column)) for layer in self.view.layers[row]] for column in range(len(axes))
            ]
            for column, (ax, layers) in enumerate(zip(axes, parts, strict=True)):
                self._panel(ax, layers, row)
                ax.set(xlabel=labels.label(self.view.roles["x"]), ylabel=layers[0].label)
                ax.set_title(self.view.heading("col", column))
            values = [own[own > 0] if self.log_y[row] else own for own in map(_values, parts)]
            filled = [ax for ax, own in zip(axes, values, strict=True) if len(own)]
            if len(filled) > 1 and can_share(values, self.log_y[row]):
                limits = np.array([ax.get_ylim() for ax in filled])
                for ax in filled:
                    ax.set_ylim(limits.min(), limits.max())
            for ax in filled:
                self.across.limit(ax, "x", self.axis_scale.words)
                self.up.limit(ax, "y")
        return self._keys()

    def _notes(self) -> list[str]:
        notes, every = [], [layer for layers in self.view.layers for layer in layers]
        for layer in every:
            has_errors = ERROR in layer.data and bool((layer.data[ERROR] > 0).any())
            if layer.side == "simulation" and layer.group == "summary" and layer.has_values:
                runs = int(np.prod([layer.states.sizes.get(dim, 1) for dim in ("seed", "noise_seed")]))
                if layer.states:
                    notes.append(f"symbols are means of up to {runs} runs" if runs > 1 else "symbols are a single run")
                notes += ["bars are one standard error, correlated between points"] * has_errors
            if layer.side == "theory" and has_errors:
                notes.append("bands are one standard error of the solver")
        if len(self.symbols) < len(self.x) and any(layer.side != "theory" for layer in every):
            notes.append("crowded symbols are left out")
        if any(log and (_values(own) <= 0).any() for log, own in zip(self.log_y, self.view.layers, strict=True)):
            notes.append("values of 0 and below are off the log scale")
        if any(np.isinf(layer.data[VALUE]).any() for layer in every):
            notes.append("infinite values are not drawn")
        return list(dict.fromkeys(notes))

    def facets(self) -> Facets:
        longest = max(len(labels.shown(value)) for value in self.view.values("hue"))
        shape, beside = (len(self.names), len(self.view.values("col"))), max(1.4, 0.6 + 0.075 * longest)
        return Facets(self.draw, shape, "", self.view, self._notes(), beside=beside, rows=self.names)
