"""Complete what a user asked for: the kind of picture, its quantity and its axes."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from learndyn.config.conditions import Condition
from learndyn.exceptions import InputError, suggest
from learndyn.figures import phase
from learndyn.figures.axis_scale import AUTOMATIC, Span
from learndyn.figures.curves import curves
from learndyn.figures.facets import Facets
from learndyn.figures.heatmaps import heatmap
from learndyn.figures.layers import VALUE, Layer, layers_of, names_seeds, select
from learndyn.figures.view import View, axes_of, longest, make_view
from learndyn.model.components import Trait
from learndyn.model.teachers import TEACHERS
from learndyn.results import layout

KINDS = ("curves", "parameter", "heatmap", "phase", "phase-ratio", "two-time")
_NOT_FOR = {"phase": ("var", "y", "group"), "phase-ratio": ("var", "y", "group"), "heatmap": ("hue",)}
ENOUGH = 4  # values, for a curve


@dataclass(frozen=True)
class PlotOptions:
    """The options of `plot`. What is left out is chosen."""

    var: tuple[str, ...] = ()
    kind: str | None = None
    x: str | None = None
    y: str | None = None
    hue: str | None = None
    col: str | None = None
    conditions: tuple[Condition, ...] = ()
    group: str | None = None
    across: Span = AUTOMATIC
    up: Span = AUTOMATIC
    colours: Span = AUTOMATIC

    @property
    def roles(self) -> tuple[str | None, ...]:
        return self.x, self.y, self.hue, self.col

    @property
    def listed(self) -> set[str]:
        """The names that the user narrowed."""
        return {condition.name for condition in self.conditions}


def _layers(tree: xr.DataTree, options: PlotOptions, names: tuple[str, ...]) -> list[list[Layer]]:
    by_seed = names_seeds([*options.roles, *options.listed])
    layers = [layers_of(tree, name, options.group, by_seed) for name in names]
    selected = iter(select(tree, [layer for own in layers for layer in own], options.conditions))
    return [[next(selected) for _ in own] for own in layers]


def _usual_variables(tree: xr.DataTree, options: PlotOptions) -> tuple[str, ...]:
    """What the store says; or else `loss` for two layers, `train_error` without a teacher, and `gen_error`."""
    stored = tree[layout.groups(tree)[0]].data_vars
    if named := tuple(name for name in tree.attrs.get("overview", "").split(",") if name in stored):
        return named
    layers = _layers(tree, options, ("gen_error",))[0]
    coords = {name: coordinate for layer in layers for name, coordinate in layer.data.coords.items()}
    two_layer = coords.get("network", xr.DataArray("perceptron")) == "two_layer"
    untaught = [name for name, labels in TEACHERS.items() if Trait.HAS_TEACHER not in labels.traits]
    teacher = ~coords.get("labels", xr.DataArray("sign")).isin(untaught)
    wanted = {"gen_error": ~two_layer & teacher, "loss": two_layer, "train_error": ~two_layer & ~teacher}
    return tuple(name for name, points in wanted.items() if points.any())


def _abscissa(axes: dict[str, np.ndarray], options: PlotOptions, kind: str, layers: list[Layer]) -> str:
    taken = {*options.roles, "waiting_time", "x", "y", "error"}
    parameter = longest(axes, {*taken, "time", "solver"})
    times = len(axes.get("time", ())) * ("time" not in taken)
    temperatures = len(axes.get("temperature", ())) * ("temperature" not in taken)
    if kind == "phase" and temperatures > 1 and (temperatures >= ENOUGH or len(axes[str(parameter)]) < ENOUGH):
        return "temperature"
    if kind == "parameter" and not parameter:
        raise InputError("kind parameter: no parameter is left with more than one value. Use the kind 'curves'.")
    few_times = times < ENOUGH and not (options.kind and times > 1)
    numeric = parameter is not None and axes[parameter].dtype.kind in "iuf"
    if parameter and (kind == "parameter" or times < 2 or (few_times and numeric and len(axes[parameter]) > times)):
        return parameter
    if times < 2 and (other := longest(axes, options.roles)) and other != "error":
        return other
    spare = [name for name in ("time", "temperature", "alpha", "rule") if name in layers[0].data.coords]
    return next((name for name in spare if name not in options.roles), "mode")


def _curves_view(tree: xr.DataTree, options: PlotOptions, kind: str, names: tuple[str, ...]) -> View:
    layers = _layers(tree, options, names)
    axes = axes_of([layer for own in layers for layer in own])
    x = options.x or ("time" if kind == "two-time" else _abscissa(axes, options, kind, layers[0]))
    few_times = {"time"} if 1 < len(axes.get("time", ())) < ENOUGH and kind != "parameter" else set()
    return make_view(layers, {"x": x, "hue": options.hue, "col": options.col}, options.listed | few_times)


def _has_values(view: View) -> bool:
    return any(np.isfinite(layer.data[VALUE]).any() for layers in view.layers for layer in layers)


def _curves(tree: xr.DataTree, options: PlotOptions, kind: str) -> Facets:
    names = options.var or (("correlation", "response") if kind == "two-time" else _usual_variables(tree, options))
    view = _curves_view(tree, options, kind, names)
    if not options.var and kind != "two-time" and not _has_values(view):
        others = ((other, _curves_view(tree, options, kind, other)) for other in [("train_error",), ("loss",), ("Q",)])
        names, view = next(((other, its) for other, its in others if _has_values(its)), (names, view))
    return curves(view, names, options.across, options.up)


def _heatmap(tree: xr.DataTree, options: PlotOptions) -> Facets:
    if len(options.var) > 1:
        raise InputError("var: a heat map shows one quantity. Name one.")
    name = (options.var or _usual_variables(tree, options))[0]
    layers = _layers(tree, options, (name,))
    axes = axes_of(layers[0])
    inner = ("x", "y") if "x" in axes else ("time", "waiting_time") if "waiting_time" in axes else ()

    def choose(*taken: str | None) -> str | None:
        own = [dim for dim in inner if dim in axes and dim not in taken]
        return own[0] if own else longest(axes, {*taken, "time"}) or longest(axes, taken)

    x = options.x or choose(*options.roles)
    y = options.y or choose(x, *options.roles)
    if not (x and y):
        raise InputError("kind heatmap: needs two axes with several values. Select less, or use the kind 'curves'.")
    listed = options.listed | ({"time"} if "x" in axes and len(axes.get("time", ())) <= ENOUGH else set())
    view = make_view(layers, {"x": x, "y": y, "col": options.col}, listed)
    return heatmap(view, name, options.across, options.up, options.colours)


def _phase(tree: xr.DataTree, options: PlotOptions, kind: str) -> Facets:
    if "phase" not in tree.children:
        raise InputError(f"kind {kind}: this store has no boundaries. Add 'phase: gen_error' to its config and run it.")
    stored = tree["phase"].data_vars  # the first name decides which slice is shown, so it should have values
    names = tuple(sorted((n for n in phase.VARIABLES if n in stored), key=lambda n: bool(stored[n].isnull().all())))
    layers = _layers(tree, options, names)
    axes = axes_of(layers[0])
    x = options.x or _abscissa(axes, options, "phase", layers[0])
    overlaid = (dim for dim in ("rule", "case") if len(axes.get(dim, ())) > 1 and dim not in (x, options.col))
    by_case = any(
        layers[0][0].data[dim].dims == ("case",) for dim in (x, options.col) if dim in layers[0][0].data.coords
    )
    hue = options.hue or next((dim for dim in overlaid if not (dim == "case" and by_case)), None)
    view = make_view(layers, {"x": x, "col": options.col} | ({"hue": hue} if hue else {}), options.listed)
    return phase.phase_facets(view, names, kind == "phase-ratio", options.across, options.up)


def _implied_kind(options: PlotOptions) -> str:
    if options.y or (options.var[:1] in (("field_density",), ("field_density_mean",)) and not options.x):
        return "heatmap"
    if options.var and options.var[0].startswith(("correlation", "response")):
        return "two-time"
    return "curves"


def picture(tree: xr.DataTree, options: PlotOptions) -> Facets:
    """The picture that the options describe."""
    if options.group:
        layout.dataset_of(tree, options.group)
    if options.group == "phase" and not (options.var or options.kind):
        return picture(tree, replace(options, kind="phase", group=None))
    kind = options.kind.replace("_", "-") if options.kind else _implied_kind(options)
    if kind not in KINDS:
        raise InputError(f"kind {kind}: is unknown. {suggest(kind, KINDS)}")
    for option in _NOT_FOR.get(kind, ("y",)):
        if getattr(options, option):
            mend = (
                "Name the quantity with --var." if option == "y" and not kind.startswith("phase") else "Leave it out."
            )
            raise InputError(f"{option}: has no meaning for the kind '{kind}'. {mend}")
    if options.colours != AUTOMATIC and kind != "heatmap":
        raise InputError(f"clim: sets the colours of a heat map, and has no meaning for the kind '{kind}'. Use ylim.")
    if options.y and any(options.y in tree[group].data_vars for group in layout.groups(tree)):
        raise InputError(f"y {options.y}: names the second axis of a heat map. Name a quantity with --var.")
    if kind.startswith("phase"):
        return _phase(tree, options, kind)
    return _heatmap(tree, options) if kind == "heatmap" else _curves(tree, options, kind)
