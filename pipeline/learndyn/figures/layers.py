"""What a store has of one quantity: a layer from the theory, one from the simulation, or both."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from learndyn.config.conditions import Condition
from learndyn.engine.curves import Status
from learndyn.engine.groups import GROUPS
from learndyn.exceptions import InputError, suggest
from learndyn.figures import labels
from learndyn.model.parameters import SEEDS
from learndyn.model.variables import output_for
from learndyn.results import layout, selection

# No parameter or rule's keyword can have these names.
VALUE, ERROR, END = "the value", "its standard error", "the end of the range"


@dataclass(frozen=True)
class Layer:
    """`data` holds VALUE, and may hold ERROR. `states` holds the `status` and `reason` behind them, if known.

    A search's `data` also holds END: 1 for a result on the upper end of its range, -1 on the lower, and else 0.
    """

    side: str  # "theory", "simulation", or "" for what has both in it
    group: str
    data: xr.Dataset
    states: xr.Dataset
    label: str

    @property
    def has_values(self) -> bool:
        return bool(np.isfinite(self.data[VALUE].values).any())

    def isel(self, places: Mapping[str, Any]) -> "Layer":
        """A slice. A dimension that the layer lacks is one on which it does not depend."""
        states = self.states.isel(places, missing_dims="ignore")
        return dataclasses.replace(self, data=self.data.isel(places, missing_dims="ignore"), states=states)

    def load(self) -> "Layer":
        return dataclasses.replace(self, data=self.data.compute())

    def array(self, name: str, sizes: Mapping[str, int]) -> np.ndarray | None:
        """VALUE, ERROR or `approximate` over these dimensions. None if the layer has no such thing."""
        return self.data.variables[name].set_dims(dict(sizes)).values if name in self.data.variables else None


def _layer(side: str, tree: xr.DataTree, group: str, value: str, error: str = "") -> Layer:
    dataset = tree[group].to_dataset()
    names = {value: VALUE} | ({error: ERROR} if error in dataset.data_vars else {})
    coords = {name: c.variable for name, c in dataset.coords.items() if {*c.dims} <= {*dataset[value].dims}}
    data = xr.Dataset({role: dataset.variables[name] for name, role in names.items()}, coords)
    behind = tree["simulation" if group == "summary" and "simulation" in tree.children else group].to_dataset()
    states = behind[["status", "reason"]] if {"status", "reason"} <= behind.keys() else xr.Dataset()
    return Layer(side, group, data, states, labels.label(value.removesuffix("_mean")))


def _search_layer(tree: xr.DataTree, group: str, name: str) -> Layer:
    """`value` also goes by the name of the parameter, and `objective` by that of the variable."""
    dataset = tree[group].to_dataset()
    over, variable = dataset.attrs["over"], labels.searched_variable(dataset.attrs)
    stored = {over: "value", variable: "objective"}.get(name, name)
    if stored not in (has := [str(n) for n in dataset.data_vars if n not in ("status", "reason")]):
        raise InputError(f"var {name}: is no quantity of '{group}'. {suggest(name, has)}")
    layer = _layer("theory", tree, group, stored, f"{stored}_uncertainty")
    values, ends = dataset.get("value", np.nan), dataset.attrs["within"]
    is_unbounded = dataset["status"] == Status.UNBOUNDED if "status" in dataset else np.isin(values, ends)
    end = xr.zeros_like(dataset[stored]) + np.nan_to_num(np.sign(values - np.mean(ends))) * is_unbounded
    data = layer.data.assign({END: end.variable})
    return dataclasses.replace(layer, data=data, label=labels.search_label(dataset.attrs, stored))


def quantities(tree: xr.DataTree) -> list[str]:
    """What can be drawn of the groups that are no searches, by the names that `var` takes."""
    names = (str(name) for group in GROUPS if group in tree.children for name in tree[group].data_vars)
    names = (name.removesuffix("_mean") for name in names if not name.endswith(("_sem", "_uncertainty")))
    return [name for name in dict.fromkeys(names) if name not in ("status", "reason")]


def layers_of(tree: xr.DataTree, name: str, group: str | None = None, by_seed: bool = False) -> list[Layer]:
    """The layers of a variable, still lazy. The simulation is the mean over seeds, unless `by_seed`."""
    if group and group not in GROUPS:
        return [_search_layer(tree, group, name)]
    has = {g: {*map(str, tree[g].data_vars)} - {"status", "reason"} for g in layout.groups(tree)}
    layers = [
        _layer("theory", tree, g, name, f"{name}_uncertainty") for g in ("theory", "phase") if name in has.get(g, ())
    ]
    summary = has.get("summary", set())
    if name in has.get("simulation", ()) and (by_seed or f"{name}_mean" not in summary):
        layers.append(_layer("simulation", tree, "simulation", name))
    elif f"{name}_mean" in summary:
        layers.append(_layer("simulation", tree, "summary", f"{name}_mean", f"{name}_sem"))
    elif name in summary:
        error = name.replace("_mean", "_sem") if name.endswith("_mean") else f"{name}_uncertainty"
        layers.append(_layer("" if name.endswith("_z") else "simulation", tree, "summary", name, error))
    if not layers and (searches := [g for g in has if g not in GROUPS and name in has[g]]):
        raise InputError(f"var {name}: belongs to a search. Name its group: {', '.join(searches)}.")
    if not layers and (output := output_for(name)):
        raise InputError(f"var {name}: was not computed. Add 'outputs: [{output}]' to the config.")
    if not layers:
        raise InputError(
            f"var {name}: is no quantity of this store. {suggest(name, sorted(set().union(*has.values())))}"
        )
    if group and not (layers := [layer for layer in layers if group in (layer.side, layer.group)]):
        raise InputError(f"var {name}: is not in the group '{group}'. Leave out the group.")
    return layers


def names_seeds(names: Iterable[str | None]) -> bool:
    """Whether a picture is about single runs."""
    return any(name in SEEDS for name in names)


def select(tree: xr.DataTree, layers: Sequence[Layer], conditions: Sequence[Condition]) -> list[Layer]:
    """Each condition narrows the layers that it concerns: `N=500` leaves the theory as it is."""

    def narrowed(dataset: xr.Dataset) -> xr.Dataset:
        return selection.narrow(dataset, [c for c in conditions if selection.is_on_axis(dataset, c)])

    data = [selection.with_defaults(tree, layer.data, layer.group, conditions) for layer in layers]
    for condition in conditions:
        if any(selection.is_on_axis(dataset, condition) for dataset in data):
            continue
        results = {"z", *layout.SOLVED_BY, *(name for group in layout.groups(tree) for name in tree[group].data_vars)}
        if condition.name in results:
            raise condition.error("a picture selects by parameters and time alone. Use 'learndyn query' for this.")
        if condition.name in tree[layers[0].group].coords:
            raise condition.error(f"what is drawn does not depend on {condition.name}. Leave it out.")
        raise selection.unknown(tree, layers[0].group, condition)
    return [
        dataclasses.replace(layer, data=narrowed(dataset), states=narrowed(layer.states))
        for layer, dataset in zip(layers, data, strict=True)
    ]
