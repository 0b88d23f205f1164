"""Whatever can be queried, plotted or merged, as a tree in the layout of a store."""

import os
from typing import Any

import xarray as xr

from learndyn.analysis.summary import summarise
from learndyn.engine.groups import GROUPS
from learndyn.exceptions import InputError
from learndyn.model.variables import QUANTITIES
from learndyn.results import layout
from learndyn.storage.store import open_store

Store = str | os.PathLike[str] | xr.DataTree | xr.Dataset

_OF_A_SEARCH = ("kind", "target", "over", "within", "at")


def _summary(simulation: xr.Dataset, attrs: dict[Any, Any]) -> xr.Dataset | None:
    """None for what is reduced, or cut into rows, since it no longer has a value for each seed."""
    best_by, sizes = attrs.get("best_by", "gen_error"), layout.data_sizes(attrs)
    quantities = [name for name in (best_by, *QUANTITIES) if name in simulation.data_vars]
    if not quantities or "status" not in simulation or "row" in simulation.dims or "time" not in simulation.coords:
        return None
    single = [] if "time" in simulation.dims else ["time"]
    summary = summarise(simulation.expand_dims(single), None, sizes, quantities[0]).squeeze(single)
    return summary if quantities[0] == best_by else summary.drop_vars(["best_error", "best_time"])


def _from_dataset(dataset: xr.Dataset) -> xr.DataTree:
    attrs = dict(dataset.attrs)
    group = attrs.pop("group")
    own = {} if group in GROUPS else {name: attrs.pop(name) for name in _OF_A_SEARCH if name in attrs}
    groups = {group: dataset.drop_attrs(deep=False).assign_attrs(own)}
    if group == "simulation" and (summary := _summary(groups[group], attrs)):
        groups["summary"] = summary
    beside = [str(name) for name in dataset.data_vars if str(name).endswith("_theory")]
    if theory := {name: base for name in beside if (base := name.removesuffix("_theory")) in QUANTITIES}:
        groups["theory"] = groups[group][[*theory]].rename(theory)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def as_tree(store: Store) -> xr.DataTree:
    """A store from its path or as it is; or a store around one group, which `solve`, `simulate` and `query` return."""
    if isinstance(store, str | os.PathLike):
        return open_store(store)
    if isinstance(store, xr.DataTree) and layout.groups(store):
        return store
    if isinstance(store, xr.DataTree) and store.data_vars and layout.groups(store.root):  # as in store["theory"]
        return _from_dataset(store.to_dataset().assign_attrs(store.root.attrs, group=store.path.lstrip("/")))
    if isinstance(store, xr.Dataset) and "group" in store.attrs:
        return _from_dataset(store)
    raise InputError(
        f"This {type(store).__name__} is not a store. Give a store's path, or the whole of what a function of "
        "learndyn returned, or a group of it such as store['theory']. Select from that with var and where."
    )
