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

from learndyn.config.parse import parse
from learndyn.config.values import number
from learndyn.engine.base import MENDS
from learndyn.engine.curves import Curves, Status
from learndyn.exceptions import InputError
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.rules import Rule
from learndyn.model.schedules import needs_timetable
from learndyn.model.variables import OBSERVABLES, VARIABLES
from learndyn.planning.engines import timetable_revision
from learndyn.planning.keys import shelf_name
from learndyn.planning.plan import Part, Plan, Share, make_plan
from learndyn.storage.blocks import INNER_DIMS, blocks
from learndyn.storage.cache import AbsentRule, Cache, Shelf, review
from learndyn.storage.collect import find_missing
from learndyn.storage.store import open_store

_ABSENT = AbsentRule("", "", output="sign", arguments=(), keywords={}, code=BUILTIN_RULES["hebb"].code)


class Restored(NamedTuple):
    """Results for some keys of a share, with the number of mends that they were computed with."""

    share: Share
    keys: np.ndarray
    curves: Curves
    mends: int


_Rows = tuple[np.ndarray, Curves]  # some rows of a share, and their results


def _chosen(curves: Curves, mask: np.ndarray) -> Curves:
    return Curves.of({name: values[mask] for name, values in curves.arrays().items()}, curves.reasons)


def _boundary_shelf(store: Path, share: Share) -> Shelf:
    """Inside an array's folder, where no reader of Zarr looks."""
    return Shelf(store / "phase" / "status" / "parts" / shelf_name(share.engine, share.request))


def keep_boundaries(plan: Plan, cache: Cache, store: Path) -> None:
    """Copy the cached boundaries into a new store. Its group `phase` blends several requests, past undoing."""
    for share in plan.shares("phase"):
        if found := list(cache.results(share, [])):
            keys = share.keys[np.concatenate([one.rows for one in found])]
            _boundary_shelf(store, share).write(keys, Curves.joined([one.curves for one in found]), "boundaries")


def _stored_plan(attributes: dict[Any, Any], rules: Iterable[Rule]) -> Plan:
    config, at_hand = json.loads(attributes["config"]), {rule.digest: rule for rule in rules}
    own = {}
    for name, facts in json.loads(attributes["rules"]).items():
        rule = at_hand.get(facts["digest"], _ABSENT)
        keywords = {keyword: number(default) for keyword, default in facts["keywords"].items()}
        own[name] = dataclasses.replace(rule, name=name, digest=facts["digest"], keywords=keywords)
    for section in (config["grid"], *config.get("cases", {}).values()):
        if names := section.get("rule"):
            section["rule"] = own.get(names, names) if isinstance(names, str) else [own.get(n, n) for n in names]
    return make_plan(parse(config))


def _finished(block: xr.Dataset, share: Share) -> tuple[np.ndarray, Curves]:
    """The rows of a loaded block whose grid's dimensions come first, and which of them are the engine's results."""
    count = block["status"].size // len(share.request.times)
    arrays = {name: block[name].values.reshape(count, -1) for name in ("status", "reason")}
    for name in map(str, block.data_vars):
        if name in VARIABLES and VARIABLES[name].output in ("", *share.request.outputs):
            arrays[name] = block[name].values.reshape(count, *share.request.shape(name))
    curves = Curves.of(arrays, json.loads(block["reason"].attrs["texts"]))
    unfinished = np.isin(curves.status, (Status.FAILED, Status.PENDING))
    if share.engine.kind != "phase":  # in a store without checksums, a lost chunk of `status` reads as ok
        unfinished |= (curves.status == Status.OK) & np.isnan([arrays[name] for name in OBSERVABLES]).all(axis=0)
    if share.engine.kind == "simulation":  # it names no engine, and an earlier release may have had none
        is_own = (curves.status != Status.UNSUPPORTED).any(axis=1)
    else:
        is_own = block["method" if share.engine.kind == "phase" else "solver_used"].values.ravel() == share.engine.name
    return is_own & ~unfinished.any(axis=1), curves


def _as_planned(tree: xr.DataTree, plan: Plan, part: Part) -> xr.Dataset | None:
    """A part's dataset, unless someone has cut it down from what the store's config says."""
    labels = plan.sweep.dims(part.group)
    labels |= {"error": plan.sweep.phase} if part.group == "phase" else {"time": part.request.times}
    dataset = tree[part.group].to_dataset() if part.group in tree.children else xr.Dataset()
    if not all(dim in dataset.coords and tuple(np.ravel(dataset[dim]).tolist()) == v for dim, v in labels.items()):
        return None
    return dataset.sel(error=part.request.error) if "error" in dataset.dims else dataset


def _from_group(tree: xr.DataTree, plan: Plan, part: Part, share: Share, wanted: np.ndarray) -> Iterator[_Rows]:
    """Block by block, passing over those that are damaged."""
    axes = plan.sweep.dims(part.group)
    if (dataset := _as_planned(tree, plan, part)) is None:
        return
    rows = np.full((part.cell_count, part.seed_count), -1)
    rows[share.points.cells] = np.where(wanted, np.arange(len(wanted)), -1).reshape(-1, part.seed_count)
    widest = max(dataset.data_vars.values(), key=lambda variable: variable.size)
    dims = [dim for dim in widest.dims if dim not in INNER_DIMS]
    places = xr.Variable(tuple(axes), rows.reshape([*map(len, axes.values())])).transpose(*dims).values
    for index in blocks(widest.dims, widest.shape):
        here = np.ravel(places[index[: len(dims)]])
        if here.max() < 0:
            continue
        try:
            block = dataset.isel(dict(zip(dims, index, strict=False))).compute()
            is_finished, curves = _finished(block, share)
        except Exception:  # without checksums, damage surfaces as whatever the codec raises
            continue
        chosen = is_finished & (here >= 0)
        if "mends" not in tree.attrs and part.group != "phase":
            # The first release wrote no checksums, and a lost chunk reads as NaN with the status ok.
            is_void = chosen & (np.isnan(curves["gen_error"]) & (curves.status == Status.OK)).any(axis=1)
            chosen[is_void] = [not point.has_teacher for point in share.points[here[is_void] // share.seed_count]]
        if chosen.any():
            yield here[chosen], _chosen(curves, chosen)


def _lost_rows(store: Path, tree: xr.DataTree, plan: Plan, part: Part, share: Share, cache: Cache) -> Iterator[_Rows]:
    wanted = find_missing(cache, share, [])
    if part.group == "simulation" and tree.attrs.get("timetable_revision", 1) != timetable_revision():
        wanted &= ~np.repeat([needs_timetable(point) for point in share.points], share.seed_count)
    if part.group == "phase":
        rows = np.flatnonzero(wanted)
        for found in _boundary_shelf(store, share).read(share.keys[rows], []):
            wanted[rows[found.rows]] = False
            yield rows[found.rows], found.curves
        if len(plan.sweep.phase_requests(part.request.error)) > 1:
            return
    if wanted.any():
        yield from _from_group(tree, plan, part, share, wanted)


def lost_results(store: Path, cache: Cache, rules: Iterable[Rule]) -> Iterator[Restored]:
    """What a store holds of today's engines, and the cache lacks. `rules` are those of today's config."""
    try:
        tree = open_store(store)
        if "merged_from" in tree.attrs:  # its curves may join several lists of times
            return
        plan, revisions = _stored_plan(tree.attrs, rules), json.loads(tree.attrs["engines"])
    except (InputError, KeyError, ValueError):
        return
    mends = tree.attrs.get("mends", 0)
    for part in plan.parts:
        for share in [share for share in part.shares if revisions.get(share.engine.name) == share.engine.revision]:
            for rows, curves in _lost_rows(store, tree, plan, part, share, cache):
                holds = review(share, rows, curves) if mends < MENDS else np.ones(len(rows), bool)
                if holds.any():
                    yield Restored(share, share.keys[rows[holds]], _chosen(curves, holds), mends)
