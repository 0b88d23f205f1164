"""Label a part's results: from rows to an xarray Dataset in the layout of the store."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from learndyn.config.sweep import Sweep
from learndyn.model.curves import Curves, Status
from learndyn.model.parameters import PARAMETERS
from learndyn.model.variables import OBSERVABLES, PHASE, VARIABLES
from learndyn.sweep.plan import Part

_COORDINATES = {
    "case": "named settings",
    "time": "time",
    "waiting_time": "earlier time s of a two-time function",
    "x": "student's field over the length of the weights",
    "y": "teacher's field",
    "error": "error whose boundaries are given",
    "solver_used": "solver that computed the point",
    "approximate": "whether the solver is an approximate theory",
    "method": "how the boundaries were found",
}


def coordinate(name: str, dims: Any, values: Any) -> xr.Variable:
    """A coordinate with its long name. Text has a fixed width, the only kind that survives merge and idxmin."""
    long_name = PARAMETERS[name].meaning if name in PARAMETERS else _COORDINATES.get(name, f"{name} of the rule")
    return xr.Variable(dims, np.array(values), {"long_name": long_name})


def _case_value(sweep: Sweep, name: str, case: dict[str, Any]) -> Any:
    settings = sweep.fixed | case
    if name in settings:
        return settings[name]
    if name in PARAMETERS:
        default = PARAMETERS[name].default
        return default if default is not None else "" if PARAMETERS[name].kind is str else np.nan
    rules = sweep.axes.get("rule") or [settings["rule"]]
    defaults = {sweep.rules[rule].keywords[name] for rule in rules if name in sweep.rules[rule].keywords}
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
    return coords


def status_variables(group: str, dims: Sequence[Any], status: Any, reason: Any, reasons: list[str]) -> dict[str, Any]:
    """`status` with its CF flags, and `reason`. Reasons are numbered in sorted order, whatever finished first."""
    flags = [flag for flag in Status if group == "phase" or flag <= Status.PENDING]
    present = np.flatnonzero(np.bincount(np.ravel(reason), minlength=1))
    texts = sorted({"", *(reasons[code] for code in present)})
    numbers = {text: number for number, text in enumerate(texts)}
    renumbered = np.array([numbers.get(text, 0) for text in reasons], np.int32)[reason]
    status_attrs = {
        "long_name": "status of the point",
        "flag_values": [int(flag) for flag in flags],
        "flag_meanings": " ".join(flag.name.lower() for flag in flags),
    }
    reason_attrs = {"long_name": "cause or caveat, as a position in the JSON list 'texts'", "texts": json.dumps(texts)}
    return {
        "status": xr.Variable(dims, np.asarray(status, np.int8), status_attrs),
        "reason": xr.Variable(dims, renumbered, reason_attrs),
    }


def _all_rows(part: Part, results: Sequence[Curves]) -> Curves:
    """The shares' results at their places in the grid."""
    curves = Curves(part.cell_count * part.seed_count, part.request)

    def rows(cells: list[int]) -> np.ndarray:
        return (np.array(cells)[:, None] * part.seed_count + np.arange(part.seed_count)).ravel()

    for share, result in zip(part.shares, results, strict=True):
        curves.insert(rows(share.cells), result, rows(share.sources))
    for reason, cells in part.unsupported.items():
        curves.flag(rows(cells), Status.UNSUPPORTED, reason)
    return curves


def to_dataset(sweep: Sweep, part: Part, results: Sequence[Curves]) -> xr.Dataset:
    """The Dataset of a part, from one Curves per share. `time` is still a dimension, even if it was a single value."""
    axes = sweep.dims(part.group)
    dims, shape = tuple(axes), tuple(map(len, axes.values()))
    coords = grid_coordinates(sweep, part.group)
    curves = _all_rows(part, results)
    is_phase = part.group == "phase"

    always = PHASE if is_phase else [*OBSERVABLES, "time_reached"]
    wanted = [n for n, v in VARIABLES.items() if n in always or n in curves.values or v.output in part.request.outputs]
    variables = {}
    for name in wanted:
        values = curves[name].reshape(shape + part.request.shape(name))
        variables[name] = xr.Variable(dims + VARIABLES[name].dims, values, {"long_name": VARIABLES[name].long_name})
    edges = part.request.field_edges
    centres = np.round((edges[1:] + edges[:-1]) / 2, 12)
    labels = {"time": part.request.times, "waiting_time": part.request.times, "x": centres, "y": centres}
    coords |= {dim: coordinate(dim, dim, labels[dim]) for name in wanted for dim in VARIABLES[name].dims}

    status_dims, status_shape = (dims, shape) if is_phase else ((*dims, "time"), (*shape, -1))
    status, reason = curves.status.reshape(status_shape), curves.reason.reshape(status_shape)
    variables |= status_variables(part.group, status_dims, status, reason, curves.reasons)

    if part.group != "simulation":
        used = np.zeros(part.cell_count, int)
        for number, share in enumerate(part.shares, 1):
            used[share.cells] = number
        used = used.reshape(shape)
        label = "method" if is_phase else "solver_used"
        coords[label] = coordinate(label, dims, np.array(["none", *(s.engine.name for s in part.shares)])[used])
        approximate = np.array([False, *(not share.engine.exact for share in part.shares)])
        if approximate.any():
            coords["approximate"] = coordinate("approximate", dims, approximate[used])
    return xr.Dataset(variables, coords)


def squeeze_scalars(sweep: Sweep, dataset: xr.Dataset) -> xr.Dataset:
    """Make scalar coordinates of `time` and `error` where the config gave a single value."""
    dims = {*sweep.scalars, *(["waiting_time"] if "time" in sweep.scalars else [])}
    return dataset.squeeze([dim for dim in dims if dim in dataset.dims])
