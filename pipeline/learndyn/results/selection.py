"""Apply conditions to a group. Those on axes narrow it without reading it; the others give a mask."""

import logging
from collections.abc import Sequence

import numpy as np
import xarray as xr

from learndyn.config.conditions import Condition
from learndyn.config.values import listed
from learndyn.exceptions import InputError, suggest
from learndyn.model.parameters import ALIASES, PARAMETERS
from learndyn.results import layout

logger = logging.getLogger("learndyn")


def unrounded(tree: xr.DataTree, conditions: Sequence[Condition]) -> list[Condition]:
    """A value that was copied from a legend stands for the one on its axis, and a note says so."""
    found = []
    for condition in conditions:
        axes = (tree[group].coords.get(condition.name) for group in layout.groups(tree))
        real = [axis.values.ravel() for axis in axes if axis is not None and axis.dtype.kind == "f"]
        found.append(meant := condition.unrounded(np.concatenate(real)) if real else condition)
        if meant is not condition:
            logger.warning("learndyn: %s is rounded, and is taken as %s", condition, meant)
    return found


def with_defaults(tree: xr.DataTree, dataset: xr.Dataset, group: str, conditions: Sequence[Condition]) -> xr.Dataset:
    """With a scalar coordinate for each parameter that a condition names and the config left at its default."""
    if not (names := {c.name for c in conditions if c.name not in dataset.variables}):
        return dataset
    defaults = layout.defaults(tree)
    names = {name for name in names & defaults.keys() if not layout.why_not_in(name, tree, group)}
    return dataset.assign_coords({name: defaults[name] for name in names})


def unknown(tree: xr.DataTree, group: str, condition: Condition) -> InputError:
    """The complaint about a condition on a name that a group lacks."""
    name = condition.name
    homes = [other for other in layout.groups(tree) if name in tree[other].variables]
    if why := layout.why_not_in(name, tree, group):
        return condition.error(f"{why}. Leave it out" + (f", or use the group '{homes[0]}'." if homes else "."))
    if homes:
        return condition.error(f"{name} is not in the group '{group}'. Use the group '{homes[0]}'.")
    if name in PARAMETERS:
        return condition.error(f"this store has no value of {name} in the group '{group}'. Leave it out.")
    aliases = [alias for alias, full in ALIASES.items() if full in tree[group].coords]
    known = [*map(str, tree[group].variables), *aliases]
    return condition.error(f"'{name}' is neither a parameter nor a variable of '{group}'. {suggest(name, known)}")


def is_on_axis(dataset: xr.Dataset, condition: Condition) -> bool:
    """Whether a condition is on an axis, on a fixed parameter, or on a parameter that cases set."""
    return condition.name in dataset.coords and condition.name not in layout.SOLVED_BY


def narrow(dataset: xr.Dataset, conditions: Sequence[Condition]) -> xr.Dataset:
    """Apply conditions on axes in turn. An axis of which one value is named becomes a scalar coordinate."""
    whole = dataset
    named: dict[str, Condition] = {}
    for condition in conditions:
        coordinate = dataset[condition.name]
        values, axis = coordinate.values, whole[condition.name].values
        is_single = condition.picks_one(values)
        earlier = named.setdefault(condition.name, condition) if is_single else condition
        if earlier is not condition and not (earlier.test(axis) & condition.test(axis)).any():
            raise condition.error(f"{earlier} is given too. For both, write {earlier},{condition.value}.")
        passed = np.flatnonzero(condition.test(values))
        if not len(passed):
            raise condition.error(f"no value of {condition.name} passes. It has {listed(values)}.")
        if coordinate.ndim:
            one = len(passed) == 1 and is_single
            run = slice(passed[0], passed[-1] + 1) if np.ptp(passed) + 1 == len(passed) else passed
            dataset = dataset.isel({coordinate.dims[0]: passed[0] if one else run})
    return dataset


def _passes(variable: xr.DataArray, condition: Condition) -> xr.Variable:
    values = variable.values
    if layout.is_coded(variable):
        can_be_missing = values.dtype.kind == "f"
        passes = condition.test(np.append(layout.words(variable), ["nan"] * can_be_missing))
        missing_passes = passes[-1] and condition.relation == "="
        return xr.Variable(variable.dims, layout.look_up(passes, values, missing_passes))
    if values.dtype.kind == "f" and "nan" not in str(condition.value).lower() and (lost := np.isnan(values).sum()):
        message = "learndyn query: %s could not be tested on %s of %s values, which are missing"
        logger.warning(message, condition, f"{lost:,}", f"{values.size:,}")
    return xr.Variable(
        variable.dims, condition.test(values, on_axis=values.dtype.kind != "f" and values.dtype.kind != "i")
    )


def mask(dataset: xr.Dataset, conditions: Sequence[Condition]) -> xr.Variable:
    """Where all of these conditions on variables hold."""
    passed = xr.Variable((), True)
    for condition in conditions:
        passed = passed & _passes(dataset[condition.name], condition)
    return passed


def to_rows(dataset: xr.Dataset, keep: xr.Variable) -> xr.Dataset:
    """The places where `keep` holds, along one dimension `row`. The axes become coordinates of it."""
    dims = ordered_dims(dataset, keep)
    sizes = {dim: (dict(dataset.sizes) | dict(keep.sizes))[dim] for dim in dims}
    places = np.argwhere(keep.set_dims(sizes).values)
    index = {dim: xr.Variable("row", places[:, i]) for i, dim in enumerate(dims)}

    def rows(variable: xr.Variable) -> xr.Variable:
        return variable.to_base_variable().load().isel({dim: index[dim] for dim in variable.dims})

    variables = {name: rows(dataset.variables[name]) for name in dataset.data_vars}
    variables = {name: variable.set_dims({"row": len(places)}) for name, variable in variables.items()}
    names = [*dims, *(name for name in dataset.coords if name not in dims)]
    return xr.Dataset(variables, {name: rows(dataset.variables[name]) for name in names}, dataset.attrs)


def ordered_dims(dataset: xr.Dataset, *others: xr.Variable) -> list:
    """The dimensions of the variables, in the order in which they are stored."""
    variables = sorted([*(dataset.variables[name] for name in dataset.data_vars), *others], key=lambda v: -v.ndim)
    return list(dict.fromkeys(dim for variable in variables for dim in variable.dims))
