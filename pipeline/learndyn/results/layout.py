"""How a store is laid out: its groups, which parameters belong to each, and those left at their defaults."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from learndyn.config.functions import KINDS
from learndyn.config.tables import records
from learndyn.config.values import number
from learndyn.engine.curves import DIMENSIONS
from learndyn.engine.groups import GROUPS, SEARCH, group_of
from learndyn.exceptions import InputError, suggest
from learndyn.model.parameters import NO_DATA, OF_POWER_LAW, PARAMETERS, SET_BY_DATA, with_keywords
from learndyn.model.spectra import POWER_LAW
from learndyn.model.variables import VARIABLES

_INNER = (*DIMENSIONS, "error")
SOLVED_BY = ("solver_used", "approximate", "method")  # coordinates that say how a point was computed
STATISTICS = ("mean", "sem", "theory", "z")  # what a variable's bare name stands for in `summary`

# "" is the place of all that is in no table, such as a rule's keywords.
_NAMES = ("case", *PARAMETERS, *VARIABLES, "", *_INNER, *SOLVED_BY, "status", "reason")
_ORDER = {name: place for place, name in enumerate(_NAMES)}


def inner(own: Collection[str]) -> list[str]:
    """The dimensions within one point of the grid. The name of a keyword, such as `unit`, is not one."""
    return [name for name in _INNER if name not in own]


def groups(tree: xr.DataTree) -> list[str]:
    """The groups that a store has, each search as "search/<name>"."""
    searches = tree[SEARCH].children if SEARCH in tree.children else ()
    return [*(name for name in GROUPS if name in tree.children), *(f"{SEARCH}/{name}" for name in searches)]


def group_named(tree: xr.DataTree, name: str) -> str:
    """The group that a user means. A search goes by its bare name too, and a store's only one by "search"."""
    present = groups(tree)
    searches = [group for group in present if group not in GROUPS]
    for group in (name, f"{SEARCH}/{name}", *searches * (name == SEARCH and len(searches) == 1)):
        if group in present:
            return group
    if name == SEARCH and searches:
        raise InputError(f"group: this store has several searches. Name one: {', '.join(searches)}.")
    raise InputError(f"group: this store has no group '{name}'. {suggest(name, present)}")


def dataset_of(tree: xr.DataTree, group: str) -> xr.Dataset:
    """One group, still lazy."""
    return tree[group_named(tree, group)].to_dataset()


def why_not_in(name: str, tree: xr.DataTree, group: str, own: Collection[str] | None = None) -> str | None:
    """Why a parameter, or time, cannot be a coordinate of a group. None if it can. `own` are the users' keywords."""
    own = keywords(tree) if own is None else own
    kind = group_of(group, tree[group].attrs, own)
    if name in kind.consumes:
        return f"the group '{group}' holds {kind.holds}, which have no {name}"
    if name in PARAMETERS and name not in own and not kind.has(PARAMETERS[name]):
        return f"it belongs to the {PARAMETERS[name].side} alone, and not to the group '{group}'"
    return None


def data_sizes(attributes: Mapping[Any, Any]) -> dict[tuple[str, str], int]:
    """The N of each of a store's data sets, by `data` and `label_column`."""
    return records.data_sizes(records.from_attributes(attributes))


def set_by_data(tree: xr.DataTree) -> set[str]:
    """The parameters that mean nothing in a store, because all its points have data."""
    is_all_data = data_sizes(tree.attrs) and NO_DATA not in values_of(tree, "data")
    return set(SET_BY_DATA) - keywords(tree).keys() if is_all_data else set()


def of_absent_power_law(tree: xr.DataTree) -> set[str]:
    """The parameters that mean nothing in a store, because none of its points has a power law."""
    return set() if POWER_LAW.name in values_of(tree, "spectrum") else set(OF_POWER_LAW) - keywords(tree).keys()


def defaults(tree: xr.DataTree) -> dict[str, Any]:
    """The values of the parameters that the config does not set, and that are therefore no coordinates."""
    given, own = {str(name) for group in groups(tree) for name in tree[group].coords}, keywords(tree)
    table = with_keywords(own)
    given |= {table[name].replaces for name in given & table.keys()} | set_by_data(tree)
    found = {name: min(v) for name, v in own.items() if len(v) == 1}
    found |= {name: p.default for name, p in table.items() if p.default is not None}
    for name, value in json.loads(tree.attrs.get("config", "{}")).get("grid", {}).items():
        if name in table and not table[name].is_keyword and not isinstance(value, list):
            found[name] = value if table[name].kind is str else table[name].kind(number(value))
    return {name: value for name, value in found.items() if name not in given}


def user_functions(tree: xr.DataTree, parameter: str) -> dict[str, Any]:
    """By name, the `digest` and the `keywords` of each value of `rule`, `labels`, ... that is not built in."""
    return json.loads(tree.attrs.get(KINDS[parameter].attribute, "{}"))


def keywords(tree: xr.DataTree) -> dict[str, set[float]]:
    """The keywords of the user's functions, each with its defaults. They keep their names, whatever is ours."""
    found: dict[str, set[float]] = {}
    for facts in (facts for parameter in KINDS for facts in user_functions(tree, parameter).values()):
        for name, default in facts["keywords"].items():
            found.setdefault(name, set()).add(number(default))
    return found


def values_of(tree: xr.DataTree, parameter: str) -> list[str]:
    """The names that a store's config gives to a choice."""
    coords = tree[groups(tree)[0]].coords
    return np.unique(coords[parameter].values).tolist() if parameter in coords else []


def in_order(names: Iterable[Any]) -> list[str]:
    """Coordinates or variables in the order of the model's tables. Zarr keeps them in alphabetical order."""

    def place(name: str) -> tuple[int, int]:
        base, _, statistic = name.rpartition("_")
        if name not in _ORDER and base in VARIABLES and statistic in STATISTICS:
            return _ORDER[base], STATISTICS.index(statistic)
        return _ORDER.get(name, _ORDER[""]), 0

    return sorted(map(str, names), key=place)


def fixed(dataset: xr.Dataset) -> dict[str, Any]:
    """The parameters that have one value throughout a dataset."""
    names = [name for name, values in dataset.coords.items() if values.size == 1 and name not in SOLVED_BY]
    return {name: dataset[name].values.item() for name in in_order(names)}


def is_coded(variable: xr.DataArray) -> bool:
    """Whether a variable's numbers stand for words, as those of `status` and `reason` do."""
    return "texts" in variable.attrs or "flag_meanings" in variable.attrs


def words(variable: xr.DataArray) -> np.ndarray:
    """What the numbers of such a variable stand for."""
    attrs = variable.attrs
    return np.array(json.loads(attrs["texts"]) if "texts" in attrs else attrs["flag_meanings"].split(), object)


def look_up(table: np.ndarray, codes: np.ndarray, missing: Any) -> np.ndarray:
    """A table's entry for each code. Flags that can be missing are floats with NaN."""
    return np.append(table, missing)[np.nan_to_num(codes, nan=-1).astype(int)]
