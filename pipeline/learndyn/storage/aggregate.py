"""Add the groups `summary`, `phase` and `search/<name>` to what was collected."""

import functools
import json

import numpy as np
import xarray as xr

from learndyn.analysis.phase.reasons import joined
from learndyn.analysis.simulation_search import estimate_search
from learndyn.analysis.summary import summarise
from learndyn.config.sweep import Sweep
from learndyn.config.tables.records import data_sizes
from learndyn.engine.curves import Request, Status
from learndyn.model.parameters import SEEDS
from learndyn.model.variables import PHASE
from learndyn.planning.plan import phase_plan_name
from learndyn.storage.datasets import coordinate, grid_coordinates, has_data, squeeze_scalars, status_variables


def _in_words(boundaries: xr.Dataset) -> xr.Dataset:
    """With `reason` and `method` as text variables, so that datasets can be mixed."""
    texts = np.array(json.loads(boundaries["reason"].attrs["texts"]))
    words = boundaries.assign(reason=(boundaries["reason"].dims, texts[boundaries["reason"].values]))
    return words.reset_coords("method").reset_coords(drop=True)


def _largest_systems(sweep: Sweep, simulation: xr.Dataset) -> xr.Dataset:
    """Estimates come from the largest simulated systems, with the first kind of input."""
    for dim in map(str, simulation.dims):
        if dim not in SEEDS and dim in sweep.parameters and sweep.parameters[dim].side == "simulation":
            place = int(np.argmax(simulation[dim].values)) if dim in ("N", "batch_size") else 0
            simulation = simulation.isel({dim: place})
    return simulation


def _from_simulation(sweep: Sweep, simulation: xr.Dataset, request: Request) -> xr.Dataset:
    from learndyn.analysis.phase import estimate_from_curves

    curves = _largest_systems(sweep, simulation)[request.error]
    if "noise_seed" in curves.dims:
        curves = curves.mean("noise_seed", skipna=False)
    curves = curves.reset_coords(drop=True).compute().sortby("weight_decay")
    estimate = estimate_from_curves(curves, request.find, request.dip_depth)
    missing = {name: xr.full_like(estimate["lambda_opt"], np.nan) for name in PHASE if name not in estimate}
    return estimate.assign(missing | {"method": xr.DataArray("simulation")})


def _boundaries(sweep: Sweep, request: Request, collected: dict[str, xr.Dataset]) -> xr.Dataset:
    """One request's boundaries: from the theory, or where it has none from the simulation."""
    simulation, name = collected.get("simulation"), phase_plan_name(request)
    solved = _in_words(collected[name].compute()) if name in collected else None
    can_estimate = simulation is not None and {"weight_decay", "seed"} <= set(simulation.dims)
    if simulation is not None and can_estimate and (solved is None or (solved["method"] == "none").any()):
        estimate = _from_simulation(sweep, simulation, request)
        if solved is None:
            return estimate
        is_useful = estimate[["lambda_opt", "lambda_ot_lower_bound", "lambda_dip"]].notnull().to_dataarray()
        return xr.where(is_useful.any("variable") & (solved["method"] == "none"), estimate, solved)
    assert solved is not None
    return solved


def _with_dip(main: xr.Dataset, dip: xr.Dataset) -> xr.Dataset:
    """The status is that of λ_opt and λ_ot, unless λ_dip is unfinished or unbounded. The reason speaks of both."""

    def both(first: str, second: str) -> str:
        return joined(first, f"lambda_dip: {second}" if second and second != first else "")

    is_unbounded = (dip["status"] == Status.UNBOUNDED) & (main["status"] == Status.OK)
    takes_over = dip["status"].isin([Status.FAILED, Status.PENDING]) | is_unbounded
    own = {name: dip[name] for name in dip.data_vars if str(name).startswith("lambda_dip")}
    return main.assign(own).assign(
        status=xr.where(takes_over, dip["status"], main["status"]),
        reason=xr.apply_ufunc(np.frompyfunc(both, 2, 1), main["reason"], dip["reason"]),
    )


def _phase(sweep: Sweep, collected: dict[str, xr.Dataset]) -> xr.Dataset:
    layers = [
        functools.reduce(_with_dip, [_boundaries(sweep, request, collected) for request in sweep.phase_requests(error)])
        for error in sweep.phase
    ]
    axes = sweep.dims("phase")
    dims = (*axes, "error")
    stacked = xr.concat(layers, "error", data_vars="all")
    stacked = stacked.expand_dims({dim: len(values) for dim, values in axes.items() if dim not in stacked.dims})
    shape = (*map(len, axes.values()), len(sweep.phase))
    values = {n: v.variable.set_dims(dict(zip(dims, shape, strict=True))).values for n, v in stacked.data_vars.items()}

    coords = grid_coordinates(sweep, "phase")
    variables = {name: xr.Variable(dims, values[name], v.attributes) for name, v in PHASE.items() if name not in coords}
    texts, reason = np.unique(values["reason"].astype(str), return_inverse=True)
    variables |= status_variables("phase", dims, values["status"], reason.reshape(shape), texts.tolist())
    coords["error"] = coordinate("error", "error", sweep.phase)
    if "lambda_dip" in sweep.find and "lambda_dip" in variables:
        variables["lambda_dip"].attrs["dip_depth"] = sweep.dip_depth
    coords["method"] = coordinate("method", dims, values["method"].astype(str))
    if sweep.has_data:
        is_solved = (coords["method"] != "none") & (coords["method"] != "simulation")
        coords["approximate"] = coordinate("approximate", dims, (is_solved & has_data(sweep, coords)).values)
    return xr.Dataset(variables, coords)


def _search(sweep: Sweep, path: str, collected: dict[str, xr.Dataset]) -> xr.Dataset:
    """From the theory, or where it has none from the simulation."""
    search, group, coords = sweep.searches[path], sweep.group(path), grid_coordinates(sweep, path)
    sizes = {dim: len(values) for dim, values in sweep.dims(path).items()}
    found = _in_words(collected[path].compute()) if path in collected else None
    can_estimate = "simulation" in collected and not sweep.why_not_estimated(path)
    if can_estimate and (found is None or (found["method"] == "none").any()):
        estimate = estimate_search(search, _largest_systems(sweep, collected["simulation"]))
        found = estimate if found is None else xr.where(found["method"] == "none", estimate, found)
    assert found is not None
    if path in collected and "approximate" in collected[path].coords:
        coords["approximate"] = collected[path]["approximate"].variable

    values, dims = {name: found[name].variable.set_dims(sizes).values for name in found.data_vars}, tuple(sizes)
    least = {"minimize": "least", "maximize": "greatest"}.get(search.kind)
    what = (
        f"{search.over} with the {least} {search.target}" if least else f"{search.over} where {search.target} changes"
    )
    names = {
        "value": what if search.at is None else f"{what}, at t = {search.at:g}",
        "value_uncertainty": "standard error or resolution of value",
        "objective": f"{search.variable} at value",
    }
    variables = {name: xr.Variable(dims, values[name], {"long_name": names[name]}) for name in group.variables}
    texts, reason = np.unique(values["reason"].astype(str), return_inverse=True)
    variables |= status_variables(path, dims, values["status"], reason.reshape([*sizes.values()]), texts.tolist())
    coords["method"] = xr.Variable(dims, values["method"].astype(str), {"long_name": "how the value was found"})
    return xr.Dataset(variables, coords, search.attributes)


def aggregate(sweep: Sweep, collected: dict[str, xr.Dataset], best_by: str = "gen_error") -> dict[str, xr.Dataset]:
    """The groups of the store, from the datasets of the plan's parts."""
    groups = {group: collected[group] for group in sweep.compute}
    if "simulation" in groups:
        groups["summary"] = summarise(groups["simulation"], groups.get("theory"), data_sizes(sweep.tables), best_by)
    if sweep.phase:
        groups["phase"] = _phase(sweep, collected)
    groups |= {path: _search(sweep, path, collected) for path in sweep.searches}
    return {name: squeeze_scalars(sweep, dataset) for name, dataset in groups.items()}
