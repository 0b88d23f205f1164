"""Which part of a grid a picture shows: what runs along the axes, the colours and the panels, and what is held."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from learndyn.engine.curves import Status
from learndyn.exceptions import InputError
from learndyn.figures import labels
from learndyn.figures.layers import VALUE, Layer
from learndyn.model.parameters import SEEDS
from learndyn.results import layout

_MOST = {"hue": 6, "col": 4}  # values of an axis that a picture takes whole by itself
_SAMPLE = 4  # taken from a longer one
_MOST_IF_ASKED = 12
_STANDS_OUT = 0.1  # of the largest size at which a curve ends
_PANELS_FIRST = ("error", "case", "rule", "mode", "labels", "network", "alpha")
_COLOURS_FIRST = ("waiting_time", "solver", "weight_decay")


@dataclass
class View:
    """Layers cut down to the dimensions that have a role (x, y, hue, col), and loaded."""

    layers: list[list[Layer]]  # of each variable
    roles: dict[str, str]
    axes: dict[str, np.ndarray]  # the values shown of each dimension that has a role
    held: dict[str, Any]  # the values of all that does not vary in the picture
    slices: list[tuple[str, Any, int]]  # a dimension that is held, its value, and the number of its values
    thinned: list[tuple[str, int, int]]  # a dimension of which only some values are shown: how many, and of how many

    def values(self, role: str) -> Any:
        """The values along a role. One that no dimension takes has the single value None."""
        return self.axes[self.roles[role]] if role in self.roles else [None]

    def at(self, **places: int) -> dict[str, int]:
        """Positions by role as positions by dimension."""
        return {self.roles[role]: place for role, place in places.items() if role in self.roles}

    def heading(self, role: str, place: int) -> str:
        """The title of a panel or the name of a series."""
        return labels.headings(self.roles[role], self.values(role))[place] if role in self.roles else ""

    @functools.cached_property
    def remarks(self) -> list[tuple[str, Status, str]]:
        """(side, status, reason) of all that is shown and is not plainly ok, the commonest first."""
        found: dict[tuple[str, Status, str], int] = {}
        for layer in {layer.group: layer for layers in self.layers for layer in layers if layer.states}.values():
            texts, states = layout.words(layer.states["reason"]), layer.states.compute()
            codes = states["reason"].values.astype(np.int64) * len(Status) + states["status"].values
            for code, count in zip(*np.unique(codes[codes > 0], return_counts=True), strict=True):
                side = "simulation" if layer.group == "summary" else layer.group.partition("/")[0]
                found[side, Status(code % len(Status)), texts[code // len(Status)]] = count
        return sorted(found, key=lambda remark: (remark[1] == Status.OK, -found[remark]))


def axes_of(layers: Sequence[Layer]) -> dict[str, np.ndarray]:
    """The dimensions of some layers, with their values."""
    return {str(dim): layer.data[dim].values for layer in layers for dim in layer.data[VALUE].dims}


def longest(axes: dict[str, np.ndarray], but: Collection[str | None] = ()) -> str | None:
    """The axis that makes the best abscissa: numbers before words, and then the one with most values."""
    free = [dim for dim, values in axes.items() if dim not in but and len(values) > 1]
    return max(free, key=lambda dim: (dim not in SEEDS, axes[dim].dtype.kind in "iuf", len(axes[dim])), default=None)


def _fill_roles(axes: dict[str, np.ndarray], roles: dict[str, Any], listed: Collection[str]) -> dict[str, str]:
    """Give the colours and the panels to free axes, first to those that the user narrowed to a few values."""
    taken = {role: dim for role, dim in roles.items() if dim}
    free = [dim for dim in axes if len(axes[dim]) > 1 and dim not in taken.values()]
    free = [dim for dim in free if dim in listed or dim not in (*SEEDS, "time", "x", "y")]
    vacant = [role for role in ("hue", "col") if role in roles and role not in taken]

    def rank(dim: str, first: Sequence[str]) -> int:
        return first.index(dim) if dim in first else len(first)

    free.sort(key=lambda dim: (dim not in listed, rank(dim, ("solver", *_PANELS_FIRST, *_COLOURS_FIRST))))
    if "waiting_time" in free:
        free.sort(key=lambda dim: dim != "waiting_time")
    chosen = free[: len(vacant)]
    if len(chosen) == 2:
        chosen.sort(key=lambda dim: (rank(dim, _COLOURS_FIRST), -rank(dim, _PANELS_FIRST), -len(axes[dim])))
    return taken | dict(zip(vacant, chosen, strict=False))


def _usual_place(dim: str, values: np.ndarray) -> int:
    return int(np.argmax(values)) if dim in ("time", "N", "batch_size") else 0


def _fullest(layers: Sequence[Layer], axes: dict[str, np.ndarray], usual: dict[str, int]) -> dict[str, int]:
    """Of the slices in which most layers have values, the one nearest to the usual."""
    sizes = {dim: len(axes[dim]) for dim in usual}
    score = np.zeros(tuple(sizes.values()))
    for layer in layers:
        values = layer.data.variables[VALUE].compute()
        known = xr.Variable(values.dims, np.isfinite(values.values)).any([d for d in values.dims if d not in sizes])
        score += known.set_dims(sizes).values
    best = np.argwhere(score == score.max())
    return dict(zip(sizes, best[np.abs(best - list(usual.values())).sum(axis=1).argmin()].tolist(), strict=True))


def _ends(layer: Layer, roles: dict[str, str], thinned: dict[str, np.ndarray]) -> np.ndarray:
    """Where the learning curves end, by panel and colour. One without a steady state ends at its last finite time."""
    axes, hue, col = axes_of([layer]), roles["hue"], roles.get("col")
    places: dict[str, Any] = {dim: _usual_place(dim, values) for dim, values in axes.items() if dim not in (hue, col)}
    places |= {"time": slice(-1 - np.isinf(axes["time"][-1]), None)} | {d: at for d, at in thinned.items() if d == col}
    values = layer.isel(places).data[VALUE].transpose("time", ..., hue).values
    values = np.where(np.isfinite(values), values, np.nan)
    return np.where(np.isnan(values[-1]), values[0], values[-1]).reshape(-1, len(axes[hue]))


def _outliers(layers: list[list[Layer]], roles: dict[str, str], thinned: dict[str, np.ndarray]) -> list[int]:
    """The places of at most two more colours, whose learning curves end well above or below all those shown."""
    shown, gaps = thinned[roles["hue"]], []
    for layer in (own[0] for own in layers if {"time", roles["hue"]} <= axes_of(own[:1]).keys()):
        for ends in _ends(layer, roles, thinned):
            for y in (ends, -ends) if np.isfinite(ends[shown]).any() else ():
                if (gap := np.nanmax(y) - np.nanmax(y[shown])) > _STANDS_OUT * (size := np.nanmax(abs(y))):
                    gaps.append((gap / size, int(np.nanargmax(y))))
    return list(dict.fromkeys(place for _, place in sorted(gaps, reverse=True)))[:2]


def _with_dims(layers: list[list[Layer]], roles: dict[str, Any]) -> list[list[Layer]]:
    """A role may name a parameter that has a single value, but not one that the quantity lacks."""
    every = [layer for own in layers for layer in own]
    named = {role: dim for role, dim in roles.items() if dim}
    for role, dim in named.items():
        if list(named.values()).count(dim) > 1:
            raise InputError(f"{role} {dim}: is named twice. Give each of x, y, hue and col another axis.")
        if any(dim in layer.data.coords and layer.data[dim].dims == ("case",) != (dim,) for layer in every):
            if "case" in named.values():
                raise InputError(f"{role} {dim}: is set by the cases, and 'case' has a role too. Name only one.")
            layers = [[_along(layer, role, dim) for layer in own] for own in layers]
        elif not any(dim in layer.data.coords and dim not in layout.SOLVED_BY for layer in every):
            known = ", ".join(axes_of(every)) or "none"
            raise InputError(f"{role} {dim}: is not an axis of what is drawn. Its axes are: {known}.")

    def expanded(data: xr.Dataset) -> xr.Dataset:
        return data.expand_dims([dim for dim in named.values() if dim in data.coords and not data[dim].ndim])

    return [[replace(one, data=expanded(one.data)) for one in own] for own in layers]


def _along(layer: Layer, role: str, name: str) -> Layer:
    """With a parameter that the cases set in the place of `case`."""
    if name not in layer.data.coords:
        raise InputError(f"{role} {name}: is set by the cases for one side alone. Use 'case'.")
    values = layer.data[name].values.tolist()
    if len({value for value in values if value == value}) < len(values):
        raise InputError(f"{role} {name}: does not tell the cases apart. Use 'case', or select fewer cases.")
    states = layer.states.swap_dims(case=name) if layer.states else layer.states
    return replace(layer, data=layer.data.swap_dims(case=name), states=states)


def make_view(layers: list[list[Layer]], roles: dict[str, Any], listed: Collection[str] = ()) -> View:
    """`roles` maps x, y, hue and col to a dimension; None asks for a choice. Other dimensions are held at one value.

    That is the first, but the last time and the largest N; or another, if there is nothing to show at it.
    """
    layers = _with_dims(layers, roles)
    axes = axes_of([layer for own in layers for layer in own])
    asked = {*listed, *roles.values()}
    roles = _fill_roles(axes, roles, listed)

    thinned = {}
    for role in ("hue", "col"):
        if role in roles:
            size = len(axes[dim := roles[role]])
            generous = dim in asked or axes[dim].dtype.kind == "U"  # words have no values between them
            if size > (_MOST_IF_ASKED if generous else _MOST[role]):
                first, last = (1, 0.7 * size) if dim == "waiting_time" else (0, size - 1)  # s needs later times
                thinned[dim] = np.unique(
                    np.linspace(first, last, _MOST_IF_ASKED if generous else _SAMPLE).round().astype(int)
                )
    hue = roles.get("hue", "")
    if roles.get("x") == "time" and len(thinned.get(hue, ())) == _SAMPLE and "waiting_time" not in axes:
        thinned[hue] = np.unique([*thinned[hue], *_outliers(layers, roles, thinned)])
    layers = [[layer.isel(thinned) for layer in own] for own in layers]

    places = {dim: _usual_place(dim, values) for dim, values in axes.items() if dim not in roles.values()}
    cut = [[layer.isel(places).load() for layer in own] for own in layers]
    if places and not all(layer.has_values for layer in cut[0]):
        places = _fullest(layers[0], axes, places)
        cut = [[layer.isel(places).load() for layer in own] for own in layers]
    slices = [(dim, axes[dim].tolist()[place], len(axes[dim])) for dim, place in places.items() if len(axes[dim]) > 1]
    every = [layer for own in cut for layer in own]
    held = layout.fixed(xr.Dataset(coords={n: c.variable for layer in every for n, c in layer.data.coords.items()}))
    held = {name: value for name, value in held.items() if name not in roles.values() and value == value != ""}
    return View(cut, roles, axes_of(every), held, slices, [(d, len(at), len(axes[d])) for d, at in thinned.items()])
