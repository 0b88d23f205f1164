"""Answer a query: choose the group and the variables, select, reduce."""

import dataclasses
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from learndyn.analysis.summary import least_over_time
from learndyn.config.conditions import Condition, gather
from learndyn.engine.reasons import Z_IS_OFF
from learndyn.exceptions import InputError, suggest
from learndyn.model.variables import QUANTITIES, SPREADS, output_for
from learndyn.results import layout, reductions, selection
from learndyn.results.reductions import Reduction
from learndyn.results.sources import Store, as_tree

logger = logging.getLogger("learndyn")

_PREFERRED = ("summary", "theory", "simulation", "phase")
_ALONE = ("z", "sem", "mean")  # statistics that a condition may name without their variable
_SPREADS = tuple(f"{name}_spread" for name in SPREADS)
_BEST = ("best_error", "best_time")


def names_in(names: str | Iterable[str] | None) -> list[str]:
    """Names from a list, from text with commas, or from a list of such texts."""
    texts = [] if names is None else [names] if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for text in texts for name in str(text).split(",") if name.strip()))


def _group(tree: xr.DataTree, group: str) -> xr.Dataset:
    """A group, with the theory's values beside the statistics that are compared with them."""
    dataset = layout.dataset_of(tree, group)
    if group == "summary" and "theory" in tree.children:
        theory = tree["theory"].to_dataset()
        names = [name for name in theory.data_vars if f"{name}_mean" in dataset or name in _SPREADS]
        dataset = dataset.assign({f"{name}_theory": theory.variables[name] for name in names})
    return dataset


def _with_best_of_theory(tree: xr.DataTree, summary: xr.Dataset) -> xr.Dataset:
    """`best_error` and `best_time` are the simulation's, so the theory's own stand beside them."""
    curves = tree["theory"].to_dataset()[tree.attrs.get("best_by", "gen_error")]
    found = least_over_time(curves if "time" in curves.dims else curves.expand_dims("time"))
    return summary.assign({f"{name}_theory": values.variable for name, values in zip(_BEST, found, strict=True)})


def _meanings(dataset: xr.Dataset, name: str, family: Sequence[str] = layout.STATISTICS) -> list[str]:
    """The variables that a name stands for."""
    if name in dataset.data_vars:
        return [name, f"{name}_theory"] if f"{name}_theory" in dataset else [name]
    return [full for part in family if (full := f"{name}_{part}") in dataset.data_vars]


def choose_group(tree: xr.DataTree, variables: Sequence[str], names: Iterable[str]) -> str:
    """The first group that has the variables, and of those the first that knows most of the other names."""
    names = [name for name in names if name not in _ALONE]
    present = sorted(layout.groups(tree), key=lambda group: (*_PREFERRED, group).index(group))

    def score(group: str) -> tuple[int, int]:
        dataset = _group(tree, group)
        known = [n for n in names if n in dataset.coords or _meanings(dataset, n)]
        barred = [n for n in names if layout.why_not_in(n, tree, group)]
        return sum(bool(_meanings(dataset, name)) for name in variables), len(known) - len(barred)

    if "simulation" in present and {"status", "reason"} & {*variables, *names}:
        present.sort(key=lambda group: group != "simulation")
    best = max(present, key=score)
    if best not in _PREFERRED and len(equal := [group for group in present if score(group) == score(best)]) > 1:
        raise InputError(f"group: several searches could answer this. Name one: {', '.join(equal)}.")
    return best


def _no_variable(tree: xr.DataTree, group: str, name: str) -> InputError:
    if homes := [other for other in layout.groups(tree) if _meanings(_group(tree, other), name)]:
        return InputError(f"var {name}: is not in the group '{group}'. Use the group '{homes[0]}'.")
    if output := output_for(name):
        return InputError(f"var {name}: was not computed. Add 'outputs: [{output}]' to the config.")
    known = [str(n) for n in tree[group].data_vars]
    known += [n.removesuffix("_mean") for n in known if n.endswith("_mean")]
    return InputError(f"var {name}: is not a variable of the group '{group}'. {suggest(name, known)}")


def _in_full(dataset: xr.Dataset, condition: Condition, variables: Sequence[str]) -> Condition:
    """In `summary`, `z` is that of the first variable asked for, and a bare name is its mean."""
    bases = [base for name in variables for base in QUANTITIES if name == base or name.startswith(f"{base}_")]
    name = condition.name
    full = f"{[*bases, 'gen_error'][0]}_{name}" if name in _ALONE else f"{name}_mean"
    return dataclasses.replace(condition, name=full) if name not in dataset.variables and full in dataset else condition


def _unnamed(dataset: xr.Dataset, tests: Sequence[Condition], own: Collection[str]) -> list[str]:
    """The variables if none is named: those that conditions test, or else all that have one value per time."""
    tested = [test.name for test in tests if test.name in dataset.data_vars]
    tested = [name.rpartition("_")[0] if name.rpartition("_")[2] in layout.STATISTICS else name for name in tested]
    within = {*layout.inner(own)} - {"time", "error"}
    flat = [name for name, variable in dataset.data_vars.items() if within.isdisjoint(variable.dims)]
    return tested or layout.in_order(flat)


def _warn_if_z_is_off(tree: xr.DataTree, conditions: Sequence[Condition]) -> None:
    """`summary` has no reasons of its own, so repeat those of the selected simulations that bear on z."""
    if "simulation" not in tree.children or "reason" not in (runs := tree["simulation"].to_dataset()):
        return
    if any(Z_IS_OFF in text for text in layout.words(runs["reason"])):
        reasons = selection.narrow(runs, [c for c in conditions if selection.is_on_axis(runs, c)])["reason"]
        for text in layout.words(reasons)[np.unique(reasons)]:
            if Z_IS_OFF in text:
                logger.warning("learndyn query: %s", text)


def query(
    store: Store,
    *,
    group: str | None = None,
    var: str | Iterable[str] | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    reduce: str | Iterable[str] | None = None,
    skip_missing: bool = False,
    **values: Any,
) -> xr.Dataset:
    """Select from a store, and reduce. Only what is selected is read.

    Parameters
    ----------
    store
        A store's path, or what any function of learndyn returned.
    group
        By default the first of `summary`, `theory`, `simulation` and `phase` that has what is asked for. A search
        goes by its name.
    var
        Variables. In `summary`, ``gen_error`` stands for its mean, standard error, theory and z.
    where
        Filters, such as ``"lambda=0.1:1"``, ``"time=last"`` or ``"abs(z)>4"``. All must hold.
    reduce
        Reductions, applied in turn, such as ``"mean:seed"``, ``"argmin:lambda"`` or ``"extrapolate:N"``.
    skip_missing
        Reduce what there is. Otherwise a result is NaN if any of its values is missing.
    **values
        Filters as keywords: a value, a list, or a slice that includes both ends.

    Returns
    -------
    xarray.Dataset
        In memory. After a condition on a variable it has one dimension, `row`, with an entry for each match.
    """
    tree = as_tree(store)
    keywords = layout.keywords(tree)
    variables, conditions = names_in(var), selection.unrounded(tree, gather(where, values, keywords))
    steps = [Reduction.parse(text, keywords) for text in ([reduce] if isinstance(reduce, str) else reduce or ())]
    named = [*(condition.name for condition in conditions), *(dim for step in steps for dim in step.dims)]
    group = layout.group_named(tree, group) if group else choose_group(tree, variables, named)
    dataset = selection.with_defaults(tree, _group(tree, group), group, conditions)
    asked = {name.removesuffix("_theory") for name in (*variables, *(c.name for c in conditions))}
    if group == "summary" and "theory" in tree.children and not asked.isdisjoint(_BEST):
        dataset = _with_best_of_theory(tree, dataset)
    conditions = [_in_full(dataset, condition, variables) for condition in conditions]
    for condition in conditions:
        if condition.name not in dataset.variables:
            raise selection.unknown(tree, group, condition)
    tests = [condition for condition in conditions if not selection.is_on_axis(dataset, condition)]

    # The mean of standard errors or of z is no statistic of anything, so a bare name leaves them out there.
    family: Sequence[str] = layout.STATISTICS if all(step.locates for step in steps) else ("mean", "theory")
    if extrapolates := bool(steps) and steps[0].extrapolates:
        family = ("mean", "sem", "theory")
        variables = [name.removesuffix("_mean") for name in variables]  # the fit needs its errors too
    chosen = []
    for name in (names := variables or _unnamed(dataset, tests, keywords)):
        if not (meanings := _meanings(dataset, name, family)):
            raise _no_variable(tree, group, name)
        chosen += meanings
    if not variables and any(step.locates for step in steps) and len(names) > 1:
        raise InputError("reduce: argmin and argmax need the variable to go by. Name it with --var, such as gen_error.")
    if any(name.endswith("_sem") and (extrapolates or name not in variables) for name in chosen):
        chosen.append("n_seeds")
    chosen = [name for name in dict.fromkeys(chosen) if name not in ("status", "reason")]
    dims = {dim for name in chosen for dim in dataset[name].dims}
    if "status" in dataset and (not chosen or {"status", "reason"} & {*variables} or {*dataset["status"].dims} <= dims):
        chosen += ["status", "reason"]

    dataset = selection.narrow(dataset, [condition for condition in conditions if condition not in tests])
    keep = selection.mask(dataset, tests)
    dims = {*keep.dims, *(dim for name in chosen for dim in dataset[name].dims)}
    coords = {name: c.variable for name, c in dataset.coords.items() if {*c.dims} <= dims}
    result = xr.Dataset({name: dataset.variables[name] for name in chosen}, coords).compute().drop_encoding()
    result.attrs = tree.attrs | tree[group].attrs | {"group": group}
    if simulated := [name for name in chosen if group == "summary" and name in (*_BEST, *_SPREADS)]:
        logger.warning(f"learndyn query: these come from the simulation, not the theory: {', '.join(simulated)}")
    if group == "summary" and any(name.endswith("_z") for name in (*chosen, *(test.name for test in tests))):
        _warn_if_z_is_off(tree, conditions)
    result, keep = reductions.reduce(result, steps, keep, skip_missing)
    return selection.to_rows(result, keep) if tests else result
