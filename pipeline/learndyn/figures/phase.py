"""Phase diagrams: the boundaries in λ, or their ratios to λ_opt, along one parameter.

`phase_diagram` and `phase_ratio` draw onto given Axes, and `phase_facets` makes a whole picture of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation, Transform

from learndyn.figures.axis_scale import AUTOMATIC, AxisScale, RatioScale, Span, can_share, spans_decades
from learndyn.figures.facets import Facets, say
from learndyn.figures.labels import headings, label, shown
from learndyn.figures.layers import VALUE
from learndyn.figures.marks import bar, key, theory_line
from learndyn.figures.style import colour, grey, guide, inked, line_width, marker, marker_size
from learndyn.figures.view import View

_BOUND = "lambda_ot_lower_bound"
_UNCERTAINTIES = {
    "lambda_opt": "lambda_opt_uncertainty",
    "lambda_ot": "lambda_ot_uncertainty",
    "lambda_ot_estimate": "lambda_ot_uncertainty",
    _BOUND: "",
    "lambda_dip": "lambda_dip_uncertainty",
}
VARIABLES = (*_UNCERTAINTIES, *dict.fromkeys(filter(None, _UNCERTAINTIES.values())))

_OPT, _OT, _DIP = r"$\lambda_\mathrm{opt}$", r"$\lambda_\mathrm{ot}$", r"$\lambda_\mathrm{dip}$"
_AT_LEAST = Path(  # a bar, from which an arrow points up
    [(-0.35, 0), (0.35, 0), (0, 0), (0, 1), (-0.22, 0.68), (0, 1), (0.22, 0.68)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
_FEW = 12  # points, up to which symbols show where a boundary was computed
_VISIBLE = 0.008  # the least error bar that is drawn, as a share of the panel's height
_ROOM = 0.12  # the height that a region's name needs, likewise
_DODGE = 0.055  # inches between the marks of two series that would hide each other

# Values and standard errors (series, x), by variable.
_Boundaries = dict[str, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class _Look:
    """`colour` is a place in the cycle, for a single series. Without a `marker`, it is the series' own."""

    text: str
    colour: int
    line: Any = "none"
    width: float = 1.3
    marker: Any = None
    size: float = 4.3
    filled: bool = False

    @property
    def lines(self) -> dict[str, Any]:
        return {"linestyle": self.line, "linewidth": line_width(self.width)}

    def symbols(self, series: int, shade: str) -> dict[str, Any]:
        shape, face = self.marker or marker(series), shade if self.filled else grey(0) if not self.marker else "none"
        size, edge = marker_size(self.size), line_width(1.0)
        return {"marker": shape, "markersize": size, "markerfacecolor": face, "markeredgewidth": edge}


_LOOKS = {
    "lambda_opt": _Look(_OPT, 0, "-", 1.7, marker="none"),
    "lambda_ot": _Look(_OT, 1, (0, (3.5, 1.5)), filled=True, size=3.8),
    "lambda_ot_estimate": _Look(f"estimate of {_OT}", 1),
    _BOUND: _Look(f"lower bound on {_OT}", 1, marker=_AT_LEAST, size=16),
    "lambda_dip": _Look(_DIP, 2, (0, (1, 1.6)), marker="x"),
}


def _boundaries(phase: xr.Dataset, dims: list[str]) -> _Boundaries:
    """Where λ_ot is known, neither its estimate nor its bound is of use, and a bound of 0 says nothing."""
    shape = (-1, phase.sizes[dims[-1]])

    def table(name: str) -> np.ndarray:
        variable = phase[name].variable if name in phase.data_vars else xr.Variable((), np.nan)
        return np.array(variable.set_dims({dim: phase.sizes[dim] for dim in dims}), float).reshape(shape)

    values = {name: table(name) for name in _UNCERTAINTIES}
    for name in ("lambda_ot_estimate", _BOUND):
        values[name][~np.isnan(values["lambda_ot"])] = np.nan
    values[_BOUND][values[_BOUND] == 0] = np.nan
    return {name: (values[name], np.nan_to_num(table(error), posinf=0)) for name, error in _UNCERTAINTIES.items()}


def _ratios(boundaries: _Boundaries) -> _Boundaries:
    """The other boundaries over λ_opt, with the errors of both."""
    optimum, its_error = boundaries["lambda_opt"]
    ratios = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, (values, errors) in boundaries.items():
            if name != "lambda_opt":
                error = np.hypot(errors, values / optimum * its_error * (name != _BOUND)) / optimum
                ratios[name] = values / optimum, np.nan_to_num(error, posinf=0)
    return ratios


def _reach(boundaries: _Boundaries) -> tuple[np.ndarray, np.ndarray]:
    """All the values, and the finite ones above 0 together with the ends of their error bars."""
    values, errors = (np.concatenate([pair[i].ravel() for pair in boundaries.values()]) for i in (0, 1))
    ends = np.concatenate([np.maximum(values - errors, values / 2), values + errors])
    return values[~np.isnan(values)], ends[np.isfinite(ends) & (ends > 0)]


def _is_crowded(boundaries: _Boundaries, values: np.ndarray, high: float) -> bool:
    """Whether a linear scale would crowd a tenth of the values at its foot; or if some are 0, a whole series."""
    table = np.array([own for own, _ in boundaries.values()])
    peaks = np.where(np.isfinite(table), table, 0).max(axis=(0, 2))
    if (values == 0).any() or not peaks.any():
        return bool(high > 12 * peaks[peaks > 0].min(initial=high))
    return bool(high > (12 if len(peaks) == 1 else 5) * np.quantile(values[np.isfinite(values)], 0.1))


def _decay_scale(boundaries: _Boundaries, log: bool | None) -> AxisScale:
    values, ends = _reach(boundaries)
    low, high = (ends.min(), ends.max()) if len(ends) else (0.1, 1.0)
    if log is None:
        log = _is_crowded(boundaries, values, high)
    margin = max(high / low, 2) ** 0.03
    return AxisScale([*values, low / margin, high * margin**2] if log else [*values, 0, 1.15 * high], log)


def _ratio_scale(ratios: _Boundaries, log: bool | None) -> AxisScale:
    values, ends = _reach(ratios)
    low, high = ends.min(initial=0.98), ends.max(initial=1.02)
    margin = (high / low) ** 0.04
    values = np.append(values, [low / margin, high * margin])
    return RatioScale(values) if log is None and high > 2 * low else AxisScale(values, bool(log))


def _scales(panels: list[_Boundaries], whole: _Boundaries, scale: Any, log: bool | None) -> list[AxisScale]:
    """One for all panels, unless it would flatten the boundaries of some."""
    common = scale(whole, log)
    if can_share([_reach(own)[1] for own in panels], common.log):
        return [common] * len(panels)
    return [scale(own, log) for own in panels]


def _clip_if_limits_change(ax: Axes, lines: Sequence[Artist]) -> None:
    """Marks on the frame are drawn whole. Those that other limits leave outside must not be drawn at all."""
    ours = ax.viewLim.frozen()

    def clip(_: Axes) -> None:
        for line in lines:
            line.set_clip_on(ax.viewLim.bounds != ours.bounds)

    for event in ("xlim_changed", "ylim_changed"):
        ax.callbacks.connect(event, clip)


class _RegionName(Text):
    """Words that show only while they fit into a gap between the lines, at any size and any limits."""

    def __init__(self, middle: np.ndarray, gap: Bbox, text: str, shade: str) -> None:
        super().__init__(
            middle[0], middle[1], text, color=shade, style="italic", ha="center", va="center", in_layout=False
        )
        self.gap = gap

    def draw(self, renderer: Any) -> None:
        self.set_visible(True)
        box, ax = self.get_window_extent(renderer), cast(Axes, self.axes)
        rooms = ax.bbox, self.gap.transformed(ax.transData)
        self.set_visible(all(room.contains(*corner) for room in rooms for corner in (box.p0, box.p1)))
        super().draw(renderer)


class _Panel:
    """Boundaries on one Axes. Without `hue` they are told apart by colour too."""

    def __init__(self, ax: Axes, phase: xr.Dataset, x: str, hue: str | None, log_x: bool | None) -> None:
        dims = [hue, x] if hue else [x]
        phase = phase.expand_dims([dim for dim in dims if dim not in phase.dims])
        phase = phase.sortby(x) if phase[x].dtype.kind in "iuf" else phase
        along = phase[x].values
        if log_x is None and x == "alpha":
            log_x = spans_decades(along, least=8)
        self.ax, self.x, self.across = ax, x, AxisScale(along, log_x)
        self.series = headings(hue, phase[hue].values) if hue else []
        self.boundaries = _boundaries(phase, dims)
        self.depth = phase["lambda_dip"].attrs.get("dip_depth") if "lambda_dip" in phase.data_vars else None

    def _heights(self, values: np.ndarray) -> np.ndarray:
        """Positions on the vertical axis, as shares of the panel's height."""
        low, high = (scale := self.ax.yaxis.get_transform()).transform(self.ax.get_ylim())
        return (scale.transform(values) - low) / (high - low)

    def _dodge(self, series: int, values: np.ndarray, direction: tuple[int, int]) -> Transform:
        """Data coordinates, shifted a little if several series have such values."""
        sharing = np.flatnonzero(values.any(axis=1)).tolist() or [series]
        right, up = _DODGE * (np.searchsorted(sharing, series) - (len(sharing) - 1) / 2) * np.array(direction)
        return self.ax.transData + ScaledTranslation(right, up, self.ax.figure.dpi_scale_trans)

    def _mark(self, name: str, series: int, values: np.ndarray, errors: np.ndarray, up: AxisScale) -> None:
        ax, look, along = self.ax, _LOOKS[name], self.across.values
        shade = colour(series, len(self.series)) if self.series else colour(look.colour)
        places, heights, known = self.across.places(along), up.places(values[series]), ~np.isnan(values)
        common: dict[str, Any] = {"clip_on": False, "zorder": 4}
        # No line leads to a value that is set apart from the scale.
        apart = up.apart(values)
        for these, direction in (
            (known & ~apart, (look.line == "none", 0)),
            (apart & (values > 0), (0, 1)),
            (apart & (values <= 0), (0, 1)),
        ):
            if not (here := these[series]).any():
                continue
            common["transform"] = self._dodge(series, these, direction)
            marked = look.marker != "none" and (look.line == "none" or here.sum() <= _FEW)
            if look.line != "none":
                line = np.where(here, heights, np.nan)
                theory_line(
                    ax, along, line, shade, axis_scale=self.across, lone_dashes=not marked, **look.lines, **common
                )
            if marked:
                symbols: dict[str, Any] = look.symbols(series, shade) | common | {"zorder": 5 - (name == _BOUND)}
                ax.plot(places[here], heights[here], color=shade, linestyle="none", **symbols)
            ends = np.clip(heights + np.outer([-1, 1], errors[series]), *ax.get_ylim())
            seen = here & ~apart[series] & (np.ptp([self._heights(end) for end in ends], axis=0) > 2 * _VISIBLE)
            if seen.any():
                bars = np.vstack([ends[:, seen], np.full(seen.sum(), np.nan)]).T.ravel()
                ax.plot(np.repeat(places[seen], 3), bars, **bar(shade), **common)

    def _key(self, name: str) -> Artist:
        look, shade = _LOOKS[name], grey() if self.series else colour(_LOOKS[name].colour)
        text = look.text + (f", depth {shown(self.depth)}" if name == "lambda_dip" and self.depth else "")
        symbols = look.symbols(0, shade) | {"markersize": marker_size(min(look.size, 14))}
        if look.line != "none" and (~np.isnan(self.boundaries[name][0])).sum(axis=1).min() > _FEW:
            symbols["marker"] = "none"
        return key(text, shade, line=look.line, linewidth=line_width(look.width), **symbols)

    def draw(self, boundaries: _Boundaries, up: AxisScale, minor: bool = False) -> list[Artist]:
        self.across.apply(self.ax)
        up.apply(self.ax, vertical=True, minor=minor)
        self.ax.set_ylim(bottom=max(self.ax.get_ylim()[0], 0))
        self.ax.set_xlabel(label(self.x))
        if len(along := self.across.values) > _FEW and not self.across.apart(along).any():
            self.ax.set_xlim(along[0], along[-1])
        drawn = [name for name, (values, _) in boundaries.items() if not np.isnan(values).all()]
        earlier = len(self.ax.lines)
        for name in drawn:
            for series in range(len(boundaries[name][0])):
                self._mark(name, series, *boundaries[name], up)
        _clip_if_limits_change(self.ax, self.ax.lines[earlier:])
        if not drawn:
            return []
        shades = [colour(series, len(self.series)) for series in range(len(self.series))]
        names = [
            key(text, shade, line="-", marker=marker(series), markerfacecolor=shade)
            for series, (text, shade) in enumerate(zip(self.series, shades, strict=True))
        ]
        return [*names, *[key(" ")] * bool(names), *map(self._key, drawn)]

    def shade(self) -> list[Artist]:
        """Shade the region below λ_ot, and never that below a bound or an estimate."""
        (boundary,), along, (foot, top) = self.boundaries["lambda_ot"][0], self.across.values, self.ax.get_ylim()
        heights = np.where(boundary == np.inf, top, np.maximum(boundary, foot))
        apart = self.across.apart(along)
        strips = [(along[~apart], heights[~apart])] * (not apart.all())
        strips += [
            (self.across.around(value), [at] * 2) for value, at in zip(along[apart], heights[apart], strict=True)
        ]
        strips = [(span, ends) for span, ends in strips if (np.minimum(ends[1:], ends[:-1]) >= foot).any()]
        if not (strips and (boundary > 0).any()):
            return []
        look: dict[str, Any] = {"facecolor": to_rgba(colour(1), 0.15), "linewidth": 0}
        for span, ends in strips:
            self.ax.fill_between(span, foot, ends, **look)
        return [Rectangle((0, 0), 0, 0, label="overtraining", **look)]

    def name_regions(self, up: AxisScale) -> None:
        """Write into each region, in the widest gap that the lines leave, if there is room."""
        ax, on_scale = self.ax, ~self.across.apart(self.across.values)
        lines = {name: values[0, on_scale] for name, (values, _) in self.boundaries.items()}
        if on_scale.sum() < 2 or np.isnan(lines["lambda_ot"]).any():
            return
        left, right = (scale := ax.xaxis.get_transform()).transform(ax.get_xlim())
        along = (scale.transform(self.across.values[on_scale]) - left) / (right - left)
        heights = {name: np.nan_to_num(self._heights(up.places(values))) for name, values in lines.items()}
        for text, half_width, inside in (("overtraining", 0.18, True), ("no overtraining", 0.23, False)):
            gaps = []
            for centre in np.linspace(0.28, 0.72, 12):
                span = np.linspace(centre - half_width, centre + half_width, 20)
                bands = {name: np.interp(span, along, values) for name, values in heights.items()}
                low, high = (0.0, bands["lambda_ot"].min()) if inside else (bands["lambda_ot"].max(), 1.0)
                for band in [*sorted(bands.values(), key=np.min), np.ones(1)]:
                    gaps.append((min(band.min(), high) - low, low, centre))
                    low = max(low, band.max())
            room, low, centre = max(gaps)
            if room >= _ROOM:
                shares = [(centre, low + room / 2), (centre - half_width, low), (centre + half_width, low + room)]
                middle, *corners = (ax.transAxes - ax.transData).transform(shares)
                ax.add_artist(_RegionName(middle, Bbox(corners), text, inked(colour(1), 0.27) if inside else grey()))

    def diagram(self, up: AxisScale) -> list[Artist]:
        keys = self.draw(self.boundaries, up, minor=True)
        self.ax.set_ylabel(label("weight_decay"))
        return keys if self.series else keys + self.shade()

    def ratio(self, up: AxisScale) -> list[Artist]:
        ratios = _ratios(self.boundaries)
        keys = self.draw(ratios, up)
        self.ax.axhline(1, **guide())
        has_dip = not np.isnan(ratios["lambda_dip"][0]).all()
        self.ax.set_ylabel(f"boundary / {_OPT}" if has_dip else f"{_OT} / {_OPT}")
        return keys


def phase_diagram(
    ax: Axes, phase: xr.Dataset, x: str, hue: str | None = None, *, log_x: bool | None = None, log_y: bool | None = None
) -> list[Artist]:
    """Draw a slice of a `phase` group whose only dimensions are `x` and `hue`, and return the entries for a legend."""
    panel = _Panel(ax, phase, x, hue, log_x)
    return panel.diagram(_decay_scale(panel.boundaries, log_y))


def phase_ratio(
    ax: Axes, phase: xr.Dataset, x: str, hue: str | None = None, *, log_x: bool | None = None, log_y: bool | None = None
) -> list[Artist]:
    """Like `phase_diagram`, with every boundary divided by λ_opt."""
    panel = _Panel(ax, phase, x, hue, log_x)
    return panel.ratio(_ratio_scale(_ratios(panel.boundaries), log_y))


def _explanation(boundaries: _Boundaries, error: str) -> list[str]:
    has = {name for name, (values, _) in boundaries.items() if not np.isnan(values).all()}
    notes = [f"{_OPT} gives the least steady-state {error}"] * ("lambda_opt" in has)
    if has - {"lambda_opt", "lambda_dip"}:
        notes.append(f"below {_OT}, stopping early beats the steady state")
    if "lambda_dip" in has:
        notes.append(f"below {_DIP}, stopping early gains more than the given depth")
    if any(((errors > 2 * _VISIBLE * values) & (values > 0)).any() for values, errors in boundaries.values()):
        notes.append("bars are one standard error")
    return notes


def phase_facets(view: View, names: tuple[str, ...], ratio_alone: bool, across: Span, span: Span) -> Facets:
    """A diagram for each column, from the layers of `names`. Its ratios join it if the diagram would hide them."""
    phase = xr.Dataset({name: own[0].data[VALUE] for name, own in zip(names, view.layers, strict=True)})
    x, hue = view.roles["x"], view.roles.get("hue")
    everything = _boundaries(phase, [view.roles[role] for role in ("col", "hue", "x") if role in view.roles])
    up = _decay_scale(everything, span.log)
    has_ratio = not np.isnan([values for values, _ in _ratios(everything).values()]).all()
    rows = ["ratio"] if ratio_alone else ["diagram", "ratio"] if has_ratio and (hue or up.log) else ["diagram"]
    columns = len(view.values("col"))

    def draw(panels: np.ndarray) -> list[Artist]:
        keys: list[Artist] = []
        for shows, axes in zip(rows, panels.reshape(len(rows), columns), strict=True):
            parts = [_Panel(ax, phase.isel(view.at(col=i)), x, hue, across.log) for i, ax in enumerate(axes)]
            asked = span if shows == rows[0] else AUTOMATIC
            if shows == "ratio":
                scales = _scales([_ratios(p.boundaries) for p in parts], _ratios(everything), _ratio_scale, asked.log)
            else:
                scales = _scales([part.boundaries for part in parts], everything, _decay_scale, asked.log)
            for column, (panel, scale) in enumerate(zip(parts, scales, strict=True)):
                if own := panel.ratio(scale) if shows == "ratio" else panel.diagram(scale):
                    across.limit(panel.ax, "x", panel.across.words)
                    asked.limit(panel.ax, "y")
                    if shows == "diagram" and not hue:
                        panel.name_regions(scale)
                else:
                    say(panel.ax, "no boundaries" if shows == "diagram" else "no ratio")
                keys += own
                error = view.values("col")[column] if view.roles.get("col") == "error" else None
                panel.ax.set_title(label(error) if error else view.heading("col", column))
        return keys

    error = view.held.pop("error", None)
    notes = _explanation(everything, label(error) if error else "error")
    shape = (len(rows), columns) if columns > 1 else (1, len(rows))
    size = (3.0, 2.7) if len(rows) == 1 else (3.7, 2.6 if columns > 1 else 3.1)
    return Facets(draw, shape, "Phase diagram", view, notes, size, beside=1.7, rows=[f"the {row}" for row in rows])
