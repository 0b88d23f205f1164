"""Estimate a search from the simulated values along one axis, or along time."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import numpy as np

from learndyn.analysis.phase.reasons import SIMULATED
from learndyn.analysis.scan import Result, Scan, crossing, extremum, readings
from learndyn.analysis.search import FEW_SEEDS, LEAST_SEEDS, Missing, mean_over_seeds
from learndyn.config.searches import Search
from learndyn.engine.curves import Status
from learndyn.model.parameters import SEEDS

if TYPE_CHECKING:
    import xarray as xr


def _estimate(
    search: Search, places: np.ndarray, values: np.ndarray, status: np.ndarray, reasons: np.ndarray
) -> Result:
    """One cell, from arrays (seed, noise_seed, place)."""
    for unfinished in (Status.FAILED, Status.PENDING):
        if (status == unfinished).any():
            return Result(status=unfinished, reason=reasons[status == unfinished][0])
    if len(values) < LEAST_SEEDS:
        return Result(status=Status.UNSUPPORTED, reason=FEW_SEEDS)
    samples = readings(search, values, status).mean(axis=1)  # runs on the same data count as one
    known, missing = np.isfinite(samples).all(axis=0), {}
    for i in np.flatnonzero(~known):
        worst = np.unravel_index(status[..., i].argmax(), status.shape[:2])
        missing[places[i]] = Missing(Status(status[*worst, i]), reasons[*worst, i])
        if missing[places[i]].status == Status.OK:
            mend = ". If the rule has a loss, add outputs: [train_loss]" * search.variable.endswith("loss")
            missing[places[i]] = Missing(Status.UNSUPPORTED, f"the simulation has no {search.variable}{mend}")
    mean, scatter, significance = mean_over_seeds(samples[:, known])
    scan = Scan(places[known], mean, scatter, missing, significance)
    found = (crossing if search.kind == "threshold" else extremum)(search, scan)
    if found.status == Status.UNBOUNDED and (places[0], places[-1]) != search.within:  # the rest was not looked at
        reason = found.reason.replace("the range", f"the simulated {search.over}, from {places[0]:g} to {places[-1]:g}")
        found = found._replace(reason=reason.replace("Widen it", "Add values to that axis"))
    return found.saying(SIMULATED)


def estimate_search(search: Search, simulation: xr.Dataset) -> xr.Dataset:
    """The search's variables, `status`, `reason` as text, and `method`, over the other axes.

    It reads the mean over the seeds. A seed shares its randomness along the axis, so comparisons are paired within
    a seed, and the uncertainty joins a jackknife over the seeds with the error of interpolating.
    """
    import xarray as xr

    runs = simulation[["status", "reason"]].reset_coords(drop=True)
    is_there = search.variable in simulation.data_vars and search.variable != "status"
    runs["values"] = simulation[search.variable].variable if is_there else runs["status"] * np.nan
    runs["reached"] = simulation["time_reached"].variable
    runs = runs if search.at is None else runs.sel(time=search.at, drop=True)
    runs = runs.sortby(search.over).sel({search.over: slice(*search.within)})
    runs = runs.expand_dims([dim for dim in SEEDS if dim not in runs.dims]).compute()
    layout = runs["status"].transpose(..., *SEEDS, search.over)
    values, status, reason, reached = (
        runs[name].variable.set_dims(layout.sizes).values for name in ("values", "status", "reason", "reached")
    )
    texts = np.array(json.loads(simulation["reason"].attrs["texts"]), object)
    dims, shape, places = layout.dims[:-3], layout.shape[:-3], runs[search.over].values.astype(float)
    results = []
    for i in np.ndindex(shape):
        # Several times can fall on one step.
        own = np.where(np.isnan(first := reached[i][0, 0]), places, first) if search.at is None else places
        own, kept = np.unique(own, return_index=True)
        results.append(_estimate(search, own, values[i][..., kept], status[i][..., kept], texts[reason[i][..., kept]]))
    columns = zip(Result._fields, zip(*results, strict=True), strict=True)
    variables = {name: (dims, np.reshape(column, shape)) for name, column in columns}
    return xr.Dataset(variables | {"method": "simulation"}, {dim: runs[dim] for dim in dims})
