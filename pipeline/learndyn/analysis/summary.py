"""Statistics over seeds, and their distance from the theory."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from learndyn.engine.curves import DIMENSIONS
from learndyn.model.parameters import LAST_COLUMN, PARAMETERS, SEEDS
from learndyn.model.variables import QUANTITIES, SPREADS, VARIABLES

# A standard error this small beside its mean is rounding, as at t = 0, where every seed starts alike.
_ROUNDING = 1e-12


def _independent(values: xr.DataArray) -> xr.DataArray:
    """Independent samples along `sample`. Runs on the same data are correlated, so they count as one."""
    varying = [dim for dim in SEEDS if values.sizes.get(dim, 1) > 1]
    values = values.mean([dim for dim in SEEDS if dim in values.dims and dim not in varying[:1]], skipna=False)
    values = values.drop_vars(SEEDS, errors="ignore")
    return values.rename({varying[0]: "sample"}) if varying else values.expand_dims("sample")


def _mean_and_deviation(samples: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    mean = samples.mean("sample", skipna=False)
    if samples.sizes["sample"] == 1:
        return mean, mean * np.nan
    deviation = samples.std("sample", ddof=1, skipna=False)
    return mean, deviation.where(~(deviation <= _ROUNDING * np.maximum(abs(mean), 1e-3)), 0.0)


def _z(name: str, mean: xr.DataArray, sem: xr.DataArray, theory: xr.Dataset) -> xr.DataArray:
    uncertainty = theory[f"{name}_uncertainty"].fillna(0) if f"{name}_uncertainty" in theory else 0.0
    error = (sem**2 + uncertainty**2) ** 0.5
    return (mean - theory[name]) / error.where(error > _ROUNDING * abs(mean))


def least_over_time(curves: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """The least value of each curve, and its time."""
    best = curves.fillna(np.inf).min("time")
    return best.where(np.isfinite(best)), curves.fillna(np.inf).idxmin("time").where(np.isfinite(best))


def _weights(simulation: xr.Dataset, data_sizes: Mapping[tuple[str, str], int] | None) -> xr.DataArray:
    """The N of each point."""
    N = simulation.coords.get("N", xr.DataArray(PARAMETERS["N"].default))
    for (data, label), size in (data_sizes or {}).items():
        column = simulation.coords.get("label_column", LAST_COLUMN)
        N = xr.where((simulation.coords.get("data") == data) & (column == label), size, N)
    return N


def summarise(
    simulation: xr.Dataset,
    theory: xr.Dataset | None = None,
    data_sizes: Mapping[tuple[str, str], int] | None = None,
    best_by: str = "gen_error",
) -> xr.Dataset:
    """The `summary` group. `data_sizes` has the N of each data set, by `data` and `label_column`."""
    # With one training set, the spread over noise misses that over data, so the error of the mean is unknown.
    one_data_set = simulation.sizes.get("seed", 1) == 1
    fresh = np.isinf(simulation.coords["alpha"]) if "alpha" in simulation.coords else True
    variables = {}

    def add(name: str, values: xr.DataArray, long_name: str) -> None:
        variables[name] = values.drop_attrs(deep=False).assign_attrs(long_name=long_name)

    for name, variable in ((name, v) for name, v in QUANTITIES.items() if name in simulation.data_vars):
        samples = _independent(simulation[name])
        mean, deviation = _mean_and_deviation(samples)
        sem = deviation / np.sqrt(samples.sizes["sample"])
        add(f"{name}_mean", mean, f"mean over seeds of the {variable.long_name}")
        add(f"{name}_sem", sem, f"standard error of the mean {variable.long_name}")
        known = sem.where(fresh) if one_data_set else sem
        z = _z(name, mean, known, theory) if theory is not None and name in theory else mean * np.nan
        add(f"{name}_z", z, f"(simulation - theory)/combined error for the {variable.long_name}")
        if name in SPREADS:
            single_runs = (
                simulation[name] if one_data_set else simulation[name].isel(noise_seed=0, missing_dims="ignore")
            )
            spread = _mean_and_deviation(_independent(single_runs))[1] * np.sqrt(_weights(simulation, data_sizes))
            add(f"{name}_spread", spread, VARIABLES[f"{name}_spread"].long_name)
    for name in ("field_density", "correlation", "response"):
        if name in simulation:
            mean = _independent(simulation[name]).mean("sample", skipna=False)
            add(f"{name}_mean", mean, f"mean over seeds of the {VARIABLES[name].long_name}")

    good = _independent((simulation["status"] == 0).astype(float)) == 1
    add("n_seeds", good.sum("sample"), "number of independent seeds with status ok")
    best, when = least_over_time(variables[f"{best_by}_mean"])
    add("best_error", best, f"least mean {VARIABLES[best_by].long_name} over time")
    add("best_time", when, "time of best_error")
    variables = {name: values for name, values in variables.items() if name not in simulation.coords}
    grid = set(simulation["status"].dims) - {"time"}  # a keyword may have the name of a dimension
    summary = xr.Dataset(variables).transpose(
        ..., *(dim for dim in DIMENSIONS if dim in simulation.sizes.keys() - grid)
    )
    for source in filter(None, (simulation, theory)):
        summary = summary.assign_coords(
            {name: source[name].variable for name in summary.coords if name in source.coords}
        )
    return summary
