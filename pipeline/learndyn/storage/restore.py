"""Take finished points back from a store, where the cache has lost them.

A store holds its config, so planning that again gives the cache key of each of its points.
"""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from learndyn.config.functions import KINDS
from learndyn.config.parse import parse
from learndyn.config.tables import records
from learndyn.config.tables.chooser import Tables
from learndyn.config.values import number
from learndyn.engine.base import MENDS
from learndyn.engine.curves import Curves, Status
from learndyn.engine.groups import Group
from learndyn.exceptions import InputError
from learndyn.functions.definition import UserFunction
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.components import Tabulated
from learndyn.model.rates import needs_schedule_table
from learndyn.model.rules import FORCE
from learndyn.model.variables import OBSERVABLES, OVERLAPS, VARIABLES
from learndyn.planning.engines import schedule_table_revision
from learndyn.planning.plan import EnginePlan, GroupPlan, Plan, make_plan
from learndyn.storage.cache import AbsentRule, Cache, CacheFolder, review
from learndyn.storage.chunks import chunks
from learndyn.storage.collect import find_missing
from learndyn.storage.store import open_store

_ABSENT = AbsentRule("", "", FORCE, arguments=(), keywords={}, code=BUILTIN_RULES["hebb"].code)


class Restored(NamedTuple):
    """Results for some keys of an engine plan, with the number of mends that they were computed with."""

    engine_plan: EnginePlan
    keys: np.ndarray
    curves: Curves
    mends: int


_Rows = tuple[np.ndarray, Curves]  # some rows of an engine plan, and their results


def _boundary_folder(store: Path, engine_plan: EnginePlan) -> CacheFolder:
    """Inside an array's folder, where no reader of Zarr looks."""
    return CacheFolder(store / "phase" / "status" / "parts" / engine_plan.folder_name)


def keep_boundaries(plan: Plan, cache: Cache, store: Path) -> None:
    """Copy the cached boundaries into a new store. Its group `phase` blends several requests, past undoing."""
    for engine_plan in plan.engine_plans("phase"):
        if found := list(cache.results(engine_plan, [])):
            keys = engine_plan.keys[np.concatenate([one.rows for one in found])]
            _boundary_folder(store, engine_plan).write(keys, Curves.joined([one.curves for one in found]), "boundaries")


def _stored_plan(attributes: dict[Any, Any], functions: Iterable[UserFunction], tables: Iterable[Tabulated]) -> Plan:
    config, at_hand = json.loads(attributes["config"]), {function.digest: function for function in functions}
    for parameter, kind in KINDS.items():
        own = {}
        for name, facts in json.loads(attributes.get(kind.attribute, "{}")).items():
            signature = FORCE._replace(fields=facts.get("fields", 0))
            function = at_hand.get(facts["digest"]) or dataclasses.replace(_ABSENT, signature=signature)
            keywords = {keyword: number(default) for keyword, default in facts["keywords"].items()}
            own[name] = dataclasses.replace(function, name=name, digest=facts["digest"], keywords=keywords)
        for section in (config["grid"], *config.get("cases", {}).values()):
            if own and (names := section.get(parameter)):
                section[parameter] = own.get(names, names) if isinstance(names, str) else [own.get(n, n) for n in names]
    # The config spells out this default, which would contradict a teacher of several fields.
    # A function's keyword of that name is a float, and stays.
    if isinstance(hidden := config["grid"].get("teacher_hidden"), int) and hidden == 1:
        del config["grid"]["teacher_hidden"]
    return make_plan(parse(config, tables=Tables(known=records.from_attributes(attributes, tables))))


def _finished(block: xr.Dataset, engine_plan: EnginePlan, group: Group) -> tuple[np.ndarray, Curves]:
    """The rows of a loaded block whose grid's dimensions come first, and which of them are the engine's results."""
    count = block["status"].size // len(engine_plan.request.times)
    arrays: dict[str, np.ndarray] = {name: block[name].values.reshape(count, -1) for name in ("status", "reason")}
    for name in map(str, block.data_vars):
        if name in group.variables and name not in VARIABLES:  # those of a search
            arrays[name] = block[name].values.ravel()
        elif (
            name in VARIABLES
            and name.removesuffix("_uncertainty") not in OVERLAPS
            and VARIABLES[name.removesuffix("_uncertainty")].output in ("", *engine_plan.request.outputs)
        ):
            shape = engine_plan.request.shape(name)
            own = dict(zip(VARIABLES[name].dims, map(slice, shape), strict=True))  # without the padding of small K
            arrays[name] = block[name].isel(own, missing_dims="ignore").values.reshape(count, *shape)
    curves = Curves.of(arrays, json.loads(block["reason"].attrs["texts"]))
    unfinished = np.isin(curves.status, (Status.FAILED, Status.PENDING))
    if not group.is_search:  # in a store without checksums, a lost chunk of `status` reads as ok
        unfinished |= (curves.status == Status.OK) & np.isnan([arrays[name] for name in OBSERVABLES]).all(axis=0)
    if not group.engine_label:  # an earlier release may have had no engine
        is_own = (curves.status != Status.UNSUPPORTED).any(axis=1)
    else:
        is_own = block[group.engine_label].values.ravel() == engine_plan.engine.name
    return is_own & ~unfinished.any(axis=1), curves


def _as_planned(tree: xr.DataTree, plan: Plan, group_plan: GroupPlan) -> xr.Dataset | None:
    """A group's dataset, unless someone has cut it down from what the store's config says."""
    labels = plan.sweep.dims(group_plan.path)
    if group_plan.group != "search":
        labels |= {"error": plan.sweep.phase} if group_plan.group == "phase" else {"time": group_plan.request.times}
    if f"/{group_plan.path}" not in tree.groups:
        return None
    dataset = tree[group_plan.path].to_dataset()
    if not all(dim in dataset.coords and tuple(np.ravel(dataset[dim]).tolist()) == v for dim, v in labels.items()):
        return None
    return dataset.sel(error=group_plan.request.error) if "error" in dataset.dims else dataset


def _from_group(
    tree: xr.DataTree, plan: Plan, group_plan: GroupPlan, engine_plan: EnginePlan, wanted: np.ndarray
) -> Iterator[_Rows]:
    """Block by block, passing over those that are damaged."""
    axes = plan.sweep.dims(group_plan.path)
    if (dataset := _as_planned(tree, plan, group_plan)) is None:
        return
    rows = np.full((group_plan.cell_count, group_plan.seed_count), -1)
    rows[engine_plan.points.cells] = np.where(wanted, np.arange(len(wanted)), -1).reshape(-1, group_plan.seed_count)
    widest = max(dataset.data_vars.values(), key=lambda variable: variable.size)
    dims = [dim for dim in widest.dims if dim in axes]
    places = xr.Variable(tuple(axes), rows.reshape([*map(len, axes.values())])).transpose(*dims).values
    for index in chunks(widest.dims, widest.shape):
        here = np.ravel(places[index[: len(dims)]])
        if here.max() < 0:
            continue
        try:
            block = dataset.isel(dict(zip(dims, index, strict=False))).compute()
            is_finished, curves = _finished(block, engine_plan, plan.sweep.group(group_plan.path))
        except Exception:  # without checksums, damage surfaces as whatever the codec raises
            continue
        chosen = is_finished & (here >= 0)
        if "mends" not in tree.attrs and group_plan.group != "phase":
            # The first release wrote no checksums, and a lost chunk reads as NaN with the status ok.
            is_void = chosen & (np.isnan(curves["gen_error"]) & (curves.status == Status.OK)).any(axis=1)
            chosen[is_void] = [
                not point.has_teacher for point in engine_plan.points[here[is_void] // engine_plan.seed_count]
            ]
        if chosen.any():
            yield here[chosen], curves.select(chosen)


def _lost_rows(
    store: Path, tree: xr.DataTree, plan: Plan, group_plan: GroupPlan, engine_plan: EnginePlan, cache: Cache
) -> Iterator[_Rows]:
    wanted = find_missing(cache, engine_plan, [])
    if group_plan.group == "simulation" and tree.attrs.get("timetable_revision", 1) != schedule_table_revision():
        wanted &= ~np.repeat([needs_schedule_table(point) for point in engine_plan.points], engine_plan.seed_count)
    if group_plan.group == "phase":
        rows = np.flatnonzero(wanted)
        for found in _boundary_folder(store, engine_plan).read(engine_plan.keys[rows], []):
            wanted[rows[found.rows]] = False
            yield rows[found.rows], found.curves
        if len(plan.sweep.phase_requests(group_plan.request.error)) > 1:
            return
    if wanted.any():
        yield from _from_group(tree, plan, group_plan, engine_plan, wanted)


def lost_results(
    store: Path, cache: Cache, functions: Iterable[UserFunction], tables: Iterable[Tabulated] = ()
) -> Iterator[Restored]:
    """What a store holds of today's engines, and the cache lacks. `functions` and `tables` are today's config's."""
    try:
        tree = open_store(store)
        if "merged_from" in tree.attrs:  # its curves may join several lists of times
            return
        plan, revisions = _stored_plan(tree.attrs, functions, tables), json.loads(tree.attrs["engines"])
    except (InputError, KeyError, ValueError):
        return
    if any(plan.sweep.rules[n].digest != d for n, d in json.loads(tree.attrs.get("rule_digests", "{}")).items()):
        return  # a built-in rule has been edited
    mends = tree.attrs.get("mends", 0)
    for group_plan in plan.group_plans:
        for engine_plan in [one for one in group_plan.engine_plans if one.revisions.items() <= revisions.items()]:
            for rows, curves in _lost_rows(store, tree, plan, group_plan, engine_plan, cache):
                holds = review(engine_plan, rows, curves) if mends < MENDS else np.ones(len(rows), bool)
                if holds.any():
                    yield Restored(engine_plan, engine_plan.keys[rows[holds]], curves.select(holds), mends)
