"""Add the groups `summary` and `phase` to what was collected."""

import json

import numpy as np
import xarray as xr

from learndyn.analysis.summary import summarise
from learndyn.config.sweep import Sweep
from learndyn.model.parameters import PARAMETERS
from learndyn.model.variables import PHASE
from learndyn.sweep.datasets import coordinate, grid_coordinates, squeeze_scalars, status_variables


def _in_words(boundaries: xr.Dataset) -> xr.Dataset:
    """With `reason` and `method` as text variables, so that datasets can be mixed."""
    texts = np.array(json.loads(boundaries["reason"].attrs["texts"]))
    words = boundaries.assign(reason=(boundaries["reason"].dims, texts[boundaries["reason"].values]))
    return words.reset_coords("method").reset_coords(drop=True)


def _from_simulation(simulation: xr.Dataset, error: str) -> xr.Dataset:
    """Boundaries estimated from the largest simulated systems, with the first kind of input."""
    from learndyn.analysis.phase import estimate_from_curves

    curves = simulation[error]
    if "noise_seed" in curves.dims:
        curves = curves.mean("noise_seed", skipna=False)
    for dim in map(str, curves.dims):
        if dim != "seed" and dim in PARAMETERS and PARAMETERS[dim].side == "simulation":
            curves = curves.isel({dim: int(np.argmax(curves[dim].values)) if dim in ("N", "batch_size") else 0})
    estimate = estimate_from_curves(curves.reset_coords(drop=True).compute().sortby("weight_decay"))
    missing = {name: xr.full_like(estimate["lambda_opt"], np.nan) for name in PHASE if name not in estimate}
    return estimate.assign(missing | {"method": xr.DataArray("simulation")})


def _phase(sweep: Sweep, collected: dict[str, xr.Dataset]) -> xr.Dataset:
    """Each error's boundaries: from the theory, or where it has none from the simulation."""
    simulation = collected.get("simulation")
    can_estimate = simulation is not None and {"weight_decay", "seed"} <= set(simulation.dims)
    layers = []
    for error in sweep.phase:
        solved = _in_words(collected[error].compute()) if error in collected else None
        if simulation is not None and can_estimate and (solved is None or (solved["method"] == "none").any()):
            estimate = _from_simulation(simulation, error)
            is_useful = estimate["lambda_opt"].notnull() | estimate["lambda_ot_lower_bound"].notnull()
            solved = (
                estimate if solved is None else xr.where(is_useful & (solved["method"] == "none"), estimate, solved)
            )
        assert solved is not None
        layers.append(solved)
    axes = sweep.dims("phase")
    dims = (*axes, "error")
    stacked = xr.concat(layers, "error", data_vars="all")
    stacked = stacked.expand_dims({dim: len(values) for dim, values in axes.items() if dim not in stacked.dims})
    shape = (*map(len, axes.values()), len(sweep.phase))
    values = {n: v.variable.set_dims(dict(zip(dims, shape, strict=True))).values for n, v in stacked.data_vars.items()}

    variables = {name: xr.Variable(dims, values[name], {"long_name": v.long_name}) for name, v in PHASE.items()}
    texts, reason = np.unique(values["reason"].astype(str), return_inverse=True)
    variables |= status_variables("phase", dims, values["status"], reason.reshape(shape), texts.tolist())
    coords = grid_coordinates(sweep, "phase")
    coords["error"] = coordinate("error", "error", sweep.phase)
    coords["method"] = coordinate("method", dims, values["method"].astype(str))
    return xr.Dataset(variables, coords)


def aggregate(sweep: Sweep, collected: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """The groups of the store, from the datasets of `simulation`, `theory` and each error of `phase`."""
    groups = {group: collected[group] for group in sweep.compute}
    if "simulation" in groups:
        groups["summary"] = summarise(groups["simulation"], groups.get("theory"), PARAMETERS["N"].default)
    if sweep.phase:
        groups["phase"] = _phase(sweep, collected)
    return {name: squeeze_scalars(sweep, dataset) for name, dataset in groups.items()}
