"""What a store has of one quantity: a layer from the theory, one from the simulation, or both."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from learndyn.config.conditions import Condition
from learndyn.exceptions import InputError, suggest
from learndyn.model.parameters import SEEDS
from learndyn.model.variables import output_for
from learndyn.results import layout, selection

# No parameter or rule's keyword can have these names.
VALUE, ERROR = "the value", "its standard error"


@dataclass(frozen=True)
class Layer:
    """`data` holds VALUE, and may hold ERROR. `states` holds the `status` and `reason` behind them."""

    side: str  # "theory", "simulation", or "" for what has both in it
    group: str
    data: xr.Dataset
    states: xr.Dataset

    def isel(self, places: Mapping[str, Any]) -> "Layer":
        """A slice. A dimension that the layer lacks is one on which it does not depend."""
        states = self.states.isel(places, missing_dims="ignore")
        return Layer(self.side, self.group, self.data.isel(places, missing_dims="ignore"), states)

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
    behind = tree["simulation" if group == "summary" else group].to_dataset()
    return Layer(side, group, data, behind[["status", "reason"]])


def layers_of(tree: xr.DataTree, name: str, group: str | None = None, by_seed: bool = False) -> list[Layer]:
    """The layers of a variable, still lazy. The simulation is the mean over seeds, unless `by_seed`."""
    if group:
        layout.dataset_of(tree, group)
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
        error = name.replace("_mean", "_sem") if name.endswith("_mean") else ""
        layers.append(_layer("" if name.endswith("_z") else "simulation", tree, "summary", name, error))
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
        Layer(layer.side, layer.group, narrowed(dataset), narrowed(layer.states))
        for layer, dataset in zip(layers, data, strict=True)
    ]
