"""Complete what a user asked for: the kind of picture, its quantity and its axes."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from learndyn.config.conditions import Condition
from learndyn.engine.groups import GROUPS, SEARCH
from learndyn.exceptions import InputError, suggest
from learndyn.figures import labels, phase
from learndyn.figures.axis_scale import AUTOMATIC, Span
from learndyn.figures.curves import Curves
from learndyn.figures.facets import Facets
from learndyn.figures.finite_size import INVERSE_N, FiniteSize, with_inverse_size
from learndyn.figures.heatmaps import heatmap
from learndyn.figures.layers import Layer, layers_of, names_seeds, quantities, select
from learndyn.figures.overlaps import MATRICES, MOST_UNITS, Overlaps
from learndyn.figures.searches import SearchCurves, single_result
from learndyn.figures.view import View, axes_of, longest, make_view
from learndyn.model.components import Trait
from learndyn.model.teachers import TEACHERS
from learndyn.results import layout

KINDS = ("curves", "parameter", "heatmap", "phase", "phase-ratio", "two-time", "overlaps")
_NOT_FOR = {
    "phase": ("var", "y", "group"),
    "phase-ratio": ("var", "y", "group"),
    "heatmap": ("hue",),
    "overlaps": ("hue", "y"),
}
ENOUGH = 4  # values, for a curve
_MANY = 7  # values on each of two axes, from which a search is a heat map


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
    def is_search(self) -> bool:
        return self.group is not None and self.group not in GROUPS

    @property
    def listed(self) -> set[str]:
        """The names that the user narrowed."""
        return {condition.name for condition in self.conditions}


def _layers(
    tree: xr.DataTree, options: PlotOptions, names: tuple[str, ...], by_seed: bool = False
) -> list[list[Layer]]:
    by_seed |= names_seeds([*options.roles, *options.listed])
    layers = [layers_of(tree, name, options.group, by_seed) for name in names]
    selected = iter(select(tree, [layer for own in layers for layer in own], options.conditions))
    layers = [[next(selected) for _ in own] for own in layers]
    return [with_inverse_size(own) for own in layers] if INVERSE_N in options.roles else layers


def _stored(tree: xr.DataTree, *names: str) -> tuple[str, ...]:
    """Those that the store has; or if it has none all, for the message that says how to get them."""
    return tuple(name for name in names if name in quantities(tree)) or names


def _usual_variables(tree: xr.DataTree, options: PlotOptions) -> tuple[str, ...]:
    """What the store says; or else `loss` for two layers, `train_error` without a teacher, and `gen_error`.

    Of a query's answer that lacks these, it is the first variable.
    """
    if not (stored := quantities(tree)):
        raise InputError("This dataset holds no quantity to draw. Query a variable with numbers, such as gen_error.")
    wanted = [name for name in tree.attrs.get("overview", "").split(",") if name in stored]
    if not wanted and "gen_error" in stored:
        layers = _layers(tree, options, ("gen_error",))[0]
        coords = {name: coordinate for layer in layers for name, coordinate in layer.data.coords.items()}
        two_layer = coords.get("network", xr.DataArray("perceptron")) != "perceptron"
        untaught = [name for name, kind in TEACHERS.items() if Trait.HAS_TEACHER not in kind.traits]
        teacher = ~coords.get("labels", xr.DataArray("sign")).isin(untaught)
        shown = {"gen_error": ~two_layer & teacher, "loss": two_layer, "train_error": ~two_layer & ~teacher}
        wanted = [name for name, points in shown.items() if points.any()]
    return tuple(name for name in dict.fromkeys(wanted) if name in stored) or (stored[0],)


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
    spare += [name for name in layout.fixed(layers[0].data) if name not in layout.inner(())]
    if not (free := [name for name in spare if name not in options.roles]):
        raise InputError("Nothing is left to draw this against: it is a single number. Reduce less.")
    return free[0]


def _curves_view(tree: xr.DataTree, options: PlotOptions, kind: str, names: tuple[str, ...]) -> View:
    layers = _layers(tree, options, names)
    axes = axes_of([layer for own in layers for layer in own])
    x = options.x or ("time" if kind == "two-time" else _abscissa(axes, options, kind, layers[0]))
    few_times = {"time"} if 1 < len(axes.get("time", ())) < ENOUGH and kind != "parameter" else set()
    return make_view(layers, {"x": x, "hue": options.hue, "col": options.col}, options.listed | few_times)


def _has_values(view: View) -> bool:
    return any(layer.has_values for layers in view.layers for layer in layers)


def _curves(tree: xr.DataTree, options: PlotOptions, kind: str) -> Facets:
    names = options.var or (
        _stored(tree, "correlation", "response") if kind == "two-time" else _usual_variables(tree, options)
    )
    view = _curves_view(tree, options, kind, names)
    if not options.var and kind != "two-time" and not _has_values(view):
        spare = [name for name in ("train_error", "loss", "Q") if name in quantities(tree)]
        others = ((other, _curves_view(tree, options, kind, other)) for other in zip(spare))
        names, view = next(((other, its) for other, its in others if _has_values(its)), (names, view))
    drawing = FiniteSize if options.x == INVERSE_N else SearchCurves if options.is_search else Curves
    return drawing(view, names, options.across, options.up).facets()


def _overlaps(tree: xr.DataTree, options: PlotOptions) -> Facets:
    names = options.var or _stored(tree, *MATRICES)
    if not MATRICES.keys() >= set(names):
        raise InputError(f"var: the kind 'overlaps' draws {' and '.join(MATRICES)}. Leave out one or the other.")
    layers = _layers(tree, options, names)
    if np.any(layers[0][-1].data.coords.get("start") == "random"):  # each seed then orders the units in its own way
        layers = _layers(tree, options, names, by_seed=True)
    units = {dim: dim for name in names for dim in MATRICES[name] if dim not in options.roles}
    if len(units) < len({dim for name in names for dim in MATRICES[name]}):
        raise InputError("kind overlaps: draws all units in one panel. To give them a role, use the kind 'curves'.")
    axes = axes_of([layer for own in layers for layer in own])
    many = {dim: slice(MOST_UNITS) for dim in units if len(axes.get(dim, ())) > MOST_UNITS}
    x = options.x or _abscissa({d: v for d, v in axes.items() if d not in units}, options, "curves", layers[0])
    layers = [[layer.isel(many) for layer in own] for own in layers]
    view = make_view(layers, {"x": x, "col": options.col} | units, options.listed)
    view.thinned += [(dim, MOST_UNITS, len(axes[dim])) for dim in many if dim != "other_unit"]
    return Overlaps(view, names, options.across, options.up).facets()


def _search(tree: xr.DataTree, options: PlotOptions) -> Facets:
    search, stored = tree[str(options.group)].attrs, tree[str(options.group)].data_vars
    options = replace(options, var=options.var or (("value",) if "value" in stored else ("objective",)))
    axes = axes_of(_layers(tree, options, options.var)[0])
    is_free = not (any(options.roles) or options.kind)
    long = [dim for dim, values in axes.items() if len(values) >= _MANY and values.dtype.kind in "iuf"]
    if is_free and not longest(axes) and "value" in stored and options.colours == AUTOMATIC:
        layers = _layers(tree, options, tuple(name for name in ("value", "objective") if name in stored))
        facets = single_result(make_view(layers, {}), search["within"], search["over"], options.across, options.up)
    else:
        is_map = is_free and len(long) > 1 and len(options.var) == 1
        facets = _of_kind(tree, replace(options, kind="heatmap") if is_map else options)
    low, high = map(labels.shown, search["within"])
    facets.notes.insert(0, f"the range of {labels.symbol(search['over'])} is {low} to {high}")
    return replace(facets, subject=labels.search_title(search))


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
    is_of_pairs = options.var and MATRICES.keys() >= set(options.var) and not options.hue
    return "overlaps" if is_of_pairs and not any("unit" in str(role) for role in options.roles) else "curves"


def _of_kind(tree: xr.DataTree, options: PlotOptions) -> Facets:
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
    if kind == "overlaps":
        return _overlaps(tree, options)
    return _heatmap(tree, options) if kind == "heatmap" else _curves(tree, options, kind)


def picture(tree: xr.DataTree, options: PlotOptions) -> Facets:
    """The picture that the options describe."""
    groups = layout.groups(tree)
    if "row" in tree[groups[0]].dims:
        raise InputError("This answer is a list of rows, and no grid. Draw the store, or query by parameters alone.")
    is_of_search = SEARCH in tree.children and (
        groups[0] not in GROUPS or options.var[:1] in (("value",), ("objective",))
    )
    if options.group or is_of_search:
        options = replace(options, group=layout.group_named(tree, options.group or SEARCH))
    has_boundaries = not {*phase.VARIABLES}.isdisjoint(quantities(tree))
    if "phase" in (options.group, groups[0]) and has_boundaries and not (options.var or options.kind):
        options = replace(options, kind="phase", group=None)
    return _search(tree, options) if options.is_search else _of_kind(tree, options)
