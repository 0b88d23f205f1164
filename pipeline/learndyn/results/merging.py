"""Merge stores into one, and refuse those that contradict each other."""

import functools
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from learndyn.analysis.overlaps import with_overlaps
from learndyn.analysis.summary import summarise
from learndyn.config.functions import KINDS
from learndyn.config.sweep import FIND, spell_infinity
from learndyn.config.tables import records
from learndyn.engine.groups import GROUPS
from learndyn.exceptions import InputError
from learndyn.model.parameters import LAST_COLUMN, PARAMETERS, SEEDS
from learndyn.model.variables import BOUNDARIES
from learndyn.results import layout
from learndyn.results.joint_grid import Source, check_size, joint_coordinates
from learndyn.results.overlay import ABSENT, overlay
from learndyn.results.sources import Store, as_tree
from learndyn.storage.checksums import attributes_of
from learndyn.storage.store import FORMAT_VERSION, write_store


def _agreed(sources: Sequence[Source], what: str, table: Any, mend: str) -> dict[str, Any]:
    """The union of a table that each store has, in which no name may have two values."""
    found: dict[str, tuple[Any, str]] = {}
    for source in sources:
        for name, value in table(source.tree).items():
            known, origin = found.setdefault(name, (value, source.name))
            if known != value:
                raise InputError(f"{what} '{name}': differs between {origin} and {source.name}. {mend}")
    return {name: value for name, (value, _) in found.items()}


def _definitions(parameter: str, tree: xr.DataTree) -> dict[str, Any]:
    """The facts of each function that a parameter names; None for a built-in one."""
    return dict.fromkeys(layout.values_of(tree, parameter)) | layout.user_functions(tree, parameter)


def _table_digests(tree: xr.DataTree) -> dict[str, str]:
    tables = records.from_attributes(tree.attrs)
    return {
        key.name + f", {key.label_column}" * (key.label_column != LAST_COLUMN): tables[key].digest for key in tables
    }


def _phase_config(sources: Sequence[Source], errors: Any) -> Any:
    settings = [source.phase_settings() for source in sources]
    find = tuple(name for name in BOUNDARIES if any(name in one["find"] for one in settings))
    depths = sorted({one["dip_depth"] for one in settings if "dip_depth" in one})
    if len(depths) > 1:
        raise InputError(f"dip_depth: is {depths[0]:g} in one store and {depths[1]:g} in another. Give both the same.")
    return errors if find == FIND else {"error": errors, "find": find} | ({"dip_depth": depths[0]} if depths else {})


def _config(sources: Sequence[Source], coords: dict[str, xr.Variable], groups: Iterable[str]) -> str:
    """The resolved config of the joint grid."""
    configs = [json.loads(source.tree.attrs["config"]) for source in sources]
    values = {name: coordinate.values.tolist() for name, coordinate in coords.items()}
    by_case = [name for name, coordinate in coords.items() if coordinate.dims == ("case",) and name != "case"]
    config = {key: value for one in reversed(configs) for key, value in one.items()}
    config["grid"] |= {n: v for n, v in values.items() if n not in (*sources[0].inner, "case", *by_case)}
    for name in values.keys() & PARAMETERS.keys() - set(sources[0].keywords):
        if PARAMETERS[name].replaces not in values:
            config["grid"].pop(PARAMETERS[name].replaces, None)
    if "time" in values:  # a config with only searches has none
        config |= {"time": values["time"], "compute": [group for group in groups if group in ("simulation", "theory")]}
    if searches := {name: search for one in configs for name, search in one.get("search", {}).items()}:
        config["search"] = searches
    if outputs := sorted({output for one in configs for output in one.get("outputs", ())}):
        config["outputs"] = outputs
    if "error" in values:
        config["phase"] = _phase_config(sources, values["error"])
    if "case" in values:
        config["cases"] = {
            case: {name: value for name in by_case if (value := values[name][i]) == value and value != ""}
            for i, case in enumerate(values["case"])
        }
    return json.dumps(spell_infinity(config), allow_nan=False)


def _judging(trees: Sequence[xr.DataTree]) -> dict[str, str]:
    """A store with linear labels alone goes by the loss too, once it joins one that does."""
    if not any("overview" in tree.attrs for tree in trees):
        return {}
    by_loss = ["best_by" in tree.attrs for tree in trees]
    is_regression = any(by_loss) and all(
        one or layout.values_of(tree, "labels") == ["linear"] for one, tree in zip(by_loss, trees, strict=True)
    )
    shown = ",".join(tree.attrs.get("overview", "loss" if is_regression else "gen_error") for tree in trees)
    return {"overview": ",".join(dict.fromkeys(shown.split(",")))} | ({"best_by": "loss"} if is_regression else {})


def _attributes(sources: Sequence[Source]) -> dict[str, Any]:
    """All but the config. What the stores do not share is kept for each in `merged_from`."""
    engines = _agreed(
        sources,
        "the revision of the engine",
        lambda tree: json.loads(tree.attrs.get("engines", "{}")),
        "Run the older store's config again.",
    )
    each = [source.tree.attrs for source in sources]
    attrs = {"format_version": FORMAT_VERSION, "engines": json.dumps(engines)}
    for parameter, kind in KINDS.items():
        mend = "Its source is not the same: rename one, and run its config again."
        found = _agreed(sources, kind.noun, functools.partial(_definitions, parameter), mend)
        if (own := {name: facts for name, facts in found.items() if facts}) or parameter == "rule":
            attrs[kind.attribute] = json.dumps(own)
    mend = "Its numbers are not the same: give one file another name, and run its config again."
    _agreed(sources, "table", _table_digests, mend)
    attrs |= records.as_attributes({key: t for one in each for key, t in records.from_attributes(one).items()})
    attrs["rule_source"] = "\n\n".join(dict.fromkeys(filter(None, (one.get("rule_source") for one in each))))
    for key in ("versions", "commit"):
        if key in each[0] and all(one.get(key) == each[0][key] for one in each):
            attrs[key] = each[0][key]
    attrs |= _judging([source.tree for source in sources])
    attrs |= {key: sum(one.get(key, 0) for one in each) for key in ("points_computed", "points_reused")}
    return attrs | {"merged_from": json.dumps([{"store": source.name, **source.tree.attrs} for source in sources])}


def _summary(simulation: xr.Dataset, theory: xr.Dataset | None, attrs: dict[str, Any]) -> xr.Dataset:
    """The statistics of each point, over the seeds that some store has for it."""
    best_by, sizes = attrs.get("best_by", "gen_error"), layout.data_sizes(attrs)
    summary = summarise(simulation, theory, sizes, best_by)
    seeds = [dim for dim in SEEDS if dim in simulation.dims]
    texts = layout.words(simulation["reason"])
    if not seeds or ABSENT not in texts:
        return summary
    present = simulation["reason"].copy(data=(texts != ABSENT)[simulation["reason"].values]).any("time")
    present = present.reset_coords(drop=True).transpose(..., *seeds)
    shape = present.shape[-len(seeds) :]
    for pattern in np.unique(present.values.reshape(-1, *shape), axis=0):
        if pattern.any() and not pattern.all():
            subset = {dim: np.unique(index) for dim, index in zip(seeds, np.nonzero(pattern), strict=True)}
            these = (present == xr.Variable(seeds, pattern)).all(seeds)
            part = summarise(simulation.isel(subset), theory, sizes, best_by)
            summary = summary.assign({n: v.where(~these, part[n].variable) for n, v in summary.data_vars.items()})
    return summary


def _group_order(group: str) -> tuple[int, str]:
    return [*GROUPS, group].index(group), group


def _check_sources(sources: Sequence[Source]) -> None:
    for source in sources:
        datasets = source.datasets().values()
        if not datasets or any("status" not in dataset or "row" in dataset.dims for dataset in datasets):
            raise InputError(
                f"{source.name}: holds statistics or rows, and not the points of a grid. Merge first, and query then."
            )
    _agreed(sources, "group", _searches, "They are different searches: rename one, and run its config again.")


def _searches(tree: xr.DataTree) -> dict[str, str]:
    return {g: json.dumps(tree[g].attrs, sort_keys=True) for g in layout.groups(tree) if g not in GROUPS}


def _check_target(path: Path, overwrite: bool) -> None:
    if path.suffix != ".zarr":
        raise InputError(f"{path}: is not the name of a store. End it in .zarr.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path}: exists. Choose another name, or replace it with --overwrite (Python: overwrite=True)."
        )
    if path.exists() and "format_version" not in attributes_of(path):
        raise InputError(f"{path}: exists and is no store, so it is not replaced. Choose another name.")


def merge(
    *stores: Store | Iterable[Store], out: str | os.PathLike[str] | None = None, overwrite: bool = False
) -> xr.DataTree:
    """Merge stores into one on their joint grid.

    A parameter in which they differ becomes an axis, points that none has are ``pending``, and `summary` is
    computed afresh. Different rules under one name raise `InputError`, and so do different values at one point,
    unless they agree within five times their uncertainty.

    Parameters
    ----------
    *stores
        Two or more paths or results of learndyn's functions, or one list of them.
    out
        Where to write the result, if anywhere. A store there is replaced only with `overwrite`.

    Returns
    -------
    xarray.DataTree
        In memory, laid out as any store.
    """
    given: list[Any] = [one for item in stores for one in (item if isinstance(item, list | tuple) else [item])]
    if len(given) < 2:
        raise InputError("Merging needs at least two stores. Give more.")
    target = None if out is None else Path(out).expanduser()
    if target:
        _check_target(target, overwrite)
    trees = list(map(as_tree, given))
    keywords = {name for tree in trees for name in layout.keywords(tree)}
    sources = [
        Source(str(store) if isinstance(store, str | os.PathLike) else f"store {number}", tree, keywords)
        for number, (store, tree) in enumerate(zip(given, trees, strict=True), 1)
    ]
    _check_sources(sources)
    attrs = _attributes(sources)
    coords = joint_coordinates(sources)
    check_size(sources, coords)
    stored = sorted({group for source in sources for group in source.datasets()}, key=_group_order)
    attrs["config"] = _config(sources, coords, stored)
    groups = {group: overlay(group, sources, coords) for group in stored}
    groups |= {name: with_overlaps(groups[name], keywords) for name in ("simulation", "theory") if name in groups}
    if "simulation" in groups:
        groups["summary"] = _summary(groups["simulation"], groups.get("theory"), attrs)
    scalars = [name for name in sources[0].inner if name in coords and not coords[name].ndim]
    groups = {name: data.squeeze([dim for dim in scalars if dim in data.dims]) for name, data in groups.items()}
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
    if target:
        write_store(tree, target.absolute())
    return tree
