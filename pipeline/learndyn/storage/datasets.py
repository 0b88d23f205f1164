"""Label a group's results: from rows to an xarray Dataset in the layout of the store."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from learndyn.analysis.overlaps import with_overlaps
from learndyn.config.sweep import Sweep
from learndyn.engine.curves import DIMENSIONS, Status
from learndyn.engine.groups import GROUPS
from learndyn.model.parameters import NO_DATA, PARAMETERS
from learndyn.model.variables import VARIABLES
from learndyn.planning.plan import GroupPlan
from learndyn.storage.table import Table

_COORDINATES = {
    "case": "named settings",
    **{name: dimension.long_name for name, dimension in DIMENSIONS.items()},
    "error": "error whose boundaries are given",
    "solver_used": "solver that computed the point",
    "approximate": "whether the theory is an approximation",
    "method": "how the boundaries were found",
}


def coordinate(name: str, dims: Any, values: Any) -> xr.Variable:
    """A coordinate with its long name. Text has a fixed width, the only kind that survives merge and idxmin."""
    long_name = PARAMETERS[name].meaning if name in PARAMETERS else _COORDINATES.get(name, "")
    return xr.Variable(dims, np.array(values), {"long_name": long_name})


def _case_value(sweep: Sweep, name: str, case: dict[str, Any]) -> Any:
    settings = sweep.fixed | case
    if name in settings:
        return settings[name]
    if any(sweep.parameters[other].is_spelling_of(name) for other in settings):
        return np.nan
    if not (parameter := sweep.parameters[name]).is_keyword:
        return parameter.default if parameter.default is not None else "" if parameter.kind is str else np.nan
    chosen = [used[n] for p, used in sweep.choices.items() for n in sweep.axes.get(p, [settings.get(p)]) if n in used]
    defaults = {choice.keywords[name] for choice in chosen if name in choice.keywords}
    return defaults.pop() if len(defaults) == 1 else np.nan


def grid_coordinates(sweep: Sweep, group: str) -> dict[str, xr.Variable]:
    """The axes of a group, and every other parameter of it that the config sets."""
    coords = {name: coordinate(name, name, values) for name, values in sweep.dims(group).items()}
    for name in sweep.given():
        if name in coords or not sweep.belongs(name, group):
            continue
        if any(name in case for case in sweep.cases.values()):
            coords[name] = coordinate(name, "case", [_case_value(sweep, name, c) for c in sweep.cases.values()])
        else:
            coords[name] = coordinate(name, (), sweep.fixed[name])
    for name in coords.keys() & sweep.keywords.keys():
        coords[name].attrs["long_name"] = sweep.parameters[name].meaning
    return coords


def has_data(sweep: Sweep, coords: dict[str, xr.Variable]) -> xr.Variable:
    """Where the theory is that of a Gaussian model of real data."""
    return coords["data"] != NO_DATA if sweep.has_data else xr.Variable((), False)


def _flags(group: str, dims: Sequence[Any], status: Any, reason: Any, texts: list[str]) -> dict[str, xr.Variable]:
    is_search = group not in GROUPS or GROUPS[group].is_search
    flags = [flag for flag in Status if is_search or flag <= Status.PENDING]
    status_attrs = {
        "long_name": "status of the point",
        "flag_values": [int(flag) for flag in flags],
        "flag_meanings": " ".join(flag.name.lower() for flag in flags),
    }
    reason_attrs = {"long_name": "cause or caveat, as a position in the JSON list 'texts'", "texts": json.dumps(texts)}
    return {"status": xr.Variable(dims, status, status_attrs), "reason": xr.Variable(dims, reason, reason_attrs)}


def status_variables(group: str, dims: Sequence[Any], status: Any, reason: Any, reasons: list[str]) -> dict[str, Any]:
    """`status` with its CF flags, and `reason`, renumbered as a table would have it."""
    present = np.flatnonzero(np.bincount(np.ravel(reason), minlength=1))
    texts = sorted({"", *(reasons[code] for code in present)})
    numbers = {text: number for number, text in enumerate(texts)}
    renumbered = np.array([numbers.get(text, 0) for text in reasons], np.int32)[reason]
    return _flags(group, dims, np.asarray(status, np.int8), renumbered, texts)


def to_dataset(sweep: Sweep, group_plan: GroupPlan, table: Table) -> xr.Dataset:
    """The Dataset of a group. `time` is still a dimension, even if it was given as a single value."""
    sizes = {dim: len(values) for dim, values in sweep.dims(group_plan.path).items()}
    dims, shape = tuple(sizes), tuple(sizes.values())
    coords = grid_coordinates(sweep, group_plan.path)
    group, request = sweep.group(group_plan.path), group_plan.request

    always = {*group.variables, *table.names, *request.outputs}
    wanted = [n for n, v in VARIABLES.items() if n in always or v.output in request.outputs]
    wanted = [name for name in wanted if name not in sweep.keywords]  # a keyword keeps its name
    variables = {}
    if group_plan.path in sweep.searches:  # its variables are in no table, since their meaning is the search's
        variables, wanted = {name: xr.Variable(dims, table.array(name, sizes, {})) for name in group.variables}, []
    for name in wanted:
        inner = dict(zip(VARIABLES[name].dims, request.shape(name), strict=True))
        variables[name] = xr.Variable((*dims, *inner), table.array(name, sizes, inner), VARIABLES[name].attributes)
    used_dims = [dim for name in wanted for dim in VARIABLES[name].dims]
    coords |= {dim: coordinate(dim, dim, DIMENSIONS[dim].labels(request)) for dim in used_dims}

    inner = {} if group.is_search else {"time": len(request.times)}
    status, reason = (table.array(name, sizes, inner) for name in ("status", "reason"))
    variables |= _flags(group_plan.path, (*dims, *inner), status, reason, table.texts)

    if label := group.engine_label:
        used = np.zeros(group_plan.cell_count, int)
        for number, engine_plan in enumerate(group_plan.engine_plans, 1):
            used[engine_plan.cells] = number
        used = used.reshape(shape)
        coords[label] = coordinate(
            label, dims, np.array(["none", *(one.engine.name for one in group_plan.engine_plans)])[used]
        )
        approximate = np.array([False, *(not engine_plan.engine.exact for engine_plan in group_plan.engine_plans)])
        on_data = has_data(sweep, coords).set_dims(sizes).values & (used > 0)
        if approximate.any() or on_data.any():
            coords["approximate"] = coordinate("approximate", dims, approximate[used] | on_data)
    dataset = xr.Dataset(variables, coords)
    return dataset if group.is_search else with_overlaps(dataset, sweep.keywords)


def squeeze_scalars(sweep: Sweep, dataset: xr.Dataset) -> xr.Dataset:
    """Make scalar coordinates of `time` and `error` where the config gave a single value."""
    dims = {*sweep.scalars, *(["waiting_time"] if "time" in sweep.scalars else [])}
    return dataset.squeeze([dim for dim in dims if dim in dataset.dims])
