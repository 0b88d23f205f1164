"""Reductions such as `mean:seed` and `argmin:lambda`. A missing value is never passed over in silence."""

import logging
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from learndyn.config.conditions import axis_name
from learndyn.exceptions import InputError, suggest
from learndyn.results.extrapolation import LEAST_FOR_SCATTER, fit_inverse
from learndyn.results.layout import is_coded
from learndyn.results.selection import ordered_dims

logger = logging.getLogger("learndyn")


def _count(values: np.ndarray) -> np.ndarray:
    return np.sum(~np.isnan(values), axis=-1)


# Each reduces the last axis, without its NaNs.
_STATISTICS: dict[str, Callable[[np.ndarray], Any]] = {
    "mean": lambda values: np.nanmean(values, axis=-1),
    "median": lambda values: np.nanmedian(values, axis=-1),
    "std": lambda values: np.nanstd(values, axis=-1, ddof=1),
    "sem": lambda values: np.nanstd(values, axis=-1, ddof=1) / np.sqrt(_count(values)),
    "min": lambda values: np.nanmin(values, axis=-1),
    "max": lambda values: np.nanmax(values, axis=-1),
    "count": _count,
}
OPERATIONS = (*_STATISTICS, "argmin", "argmax", "extrapolate")


@dataclass(frozen=True)
class Reduction:
    """An operation over some dimensions, or over all if none is named."""

    operation: str
    dims: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, keywords: Collection[str]) -> "Reduction":
        operation, _, names = str(text).partition(":")
        if (operation := operation.strip().lower()) not in OPERATIONS:
            mend = suggest(operation, OPERATIONS)
            raise InputError(f"reduce {text}: is not a reduction such as mean:seed or argmin:lambda. {mend}")
        dims = [axis_name(name.strip(), keywords) for name in names.split(",") if name.strip()]
        if operation == "extrapolate" and (dims := dims or ["N"]) != ["N"]:
            raise InputError(f"reduce {text}: only the size can be extrapolated. Write extrapolate:N.")
        return cls(operation, tuple(dict.fromkeys(dims)))

    def __str__(self) -> str:
        return f"{self.operation}:{','.join(self.dims)}".rstrip(":")

    @property
    def locates(self) -> bool:
        """Whether the answer is a place on the axes."""
        return self.operation.startswith("arg")

    @property
    def extrapolates(self) -> bool:
        return self.operation == "extrapolate"


class _Cells:
    """A dataset's variables as arrays whose last axis holds all that one reduction joins."""

    def __init__(self, dataset: xr.Dataset, reduction: Reduction, keep: xr.Variable) -> None:
        dims = ordered_dims(dataset, keep)
        for dim in reduction.dims:
            if dim not in dims:
                mend = f"These are left: {', '.join(dims)}." if dims else "None is left."
                raise InputError(f"reduce {reduction}: {dim} is not an axis of what was selected. {mend}")
        self.over = list(reduction.dims or dims)
        self.left = [dim for dim in dims if dim not in self.over]
        self.sizes = {dim: dataset.sizes[dim] for dim in [*self.left, *self.over]}
        self.kept = self.array(keep)
        self.coords = {n: c.variable for n, c in dataset.coords.items() if not set(c.dims) & set(self.over)}

    def array(self, variable: xr.Variable) -> np.ndarray:
        values = variable.to_base_variable().set_dims(self.sizes).values
        return values.reshape(*values.shape[: len(self.left)], -1)


def _missing(name: str, values: np.ndarray, cells: _Cells, reduction: Reduction, skip: bool) -> np.ndarray:
    """How many values each result lacks. The user is told of any."""
    missing = np.sum(np.isnan(values) & cells.kept, axis=-1)
    if missing.any() and reduction.operation != "count":
        outcome = "leave them out" if skip else "are NaN (--skip-missing leaves such values out)"
        logger.warning(
            f"learndyn query: {missing.sum():,} of {cells.kept.sum():,} values of {name} are missing, "
            f"so {np.count_nonzero(missing):,} of {missing.size:,} results of {reduction} {outcome}"
        )
    return missing


def _counted(name: str, missing: np.ndarray, cells: _Cells) -> dict[str, xr.Variable]:
    attrs = {"long_name": f"number of missing values of {name} in the reduction"}
    return {f"{name}_missing": xr.Variable(cells.left, missing, attrs)} if missing.any() else {}


def _summarise(dataset: xr.Dataset, cells: _Cells, reduction: Reduction, skip: bool) -> dict[Any, xr.Variable]:
    results: dict[Any, xr.Variable] = {}
    for name, variable in dataset.data_vars.items():
        if is_coded(variable) or variable.dtype.kind not in "iuf":
            continue
        values = np.where(cells.kept, cells.array(variable.variable), np.nan)
        if str(name).endswith("_missing"):  # of an earlier reduction
            earlier = results[name].values if name in results else 0
            results[name] = xr.Variable(cells.left, np.nansum(values, -1).astype(int) + earlier, variable.attrs)
            continue
        missing = _missing(str(name), values, cells, reduction, skip)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of cells without values
            result = _STATISTICS[reduction.operation](values)
        if not skip and reduction.operation != "count":
            result = np.where(missing > 0, np.nan, result)
        long_name = f"{reduction.operation} over {', '.join(cells.over)} of: {variable.attrs.get('long_name', name)}"
        results[name] = xr.Variable(cells.left, result, {"long_name": long_name})
        results |= _counted(str(name), missing, cells)
    return results


def _locate(first: str, dataset: xr.Dataset, cells: _Cells, reduction: Reduction, skip: bool) -> dict[Any, xr.Variable]:
    """The place of the extreme of `first`, and every variable there. Of equal values the first counts."""
    values = np.where(cells.kept, cells.array(dataset.variables[first]), np.nan)
    missing = _missing(first, values, cells, reduction, skip)
    found = (_count(values) > 0) & (skip | (missing == 0))
    signed = values if reduction.operation == "argmin" else -values
    place = np.argmax(signed == np.fmin.reduce(signed, axis=-1, keepdims=True), axis=-1)[..., None]

    def there(variable: xr.Variable) -> xr.Variable:
        picked = np.take_along_axis(cells.array(variable), place, -1)[..., 0]
        absent: Any = "" if picked.dtype.kind in "UO" else np.nan
        return xr.Variable(cells.left, picked if found.all() else np.where(found, picked, absent), variable.attrs)

    results = {dim: there(dataset.variables[dim]) for dim in cells.over}
    for dim, at in results.items():
        axis = dataset[dim].values
        if axis.dtype.kind != "f" or len(axis) <= 2:
            continue
        ends = np.isin(at.values, [end for end in (axis.min(), axis.max()) if 0 < abs(end) < np.inf])
        if ends.any():
            logger.warning(
                f"learndyn query: {ends.sum():,} of {ends.size:,} results of {reduction} lie at an end of "
                f"the values of {dim}, so the true extreme may lie beyond"
            )
    names = [name for name in dataset.data_vars if name not in ("status", "reason") and name != f"{first}_missing"]
    if f"{first}_missing" in dataset:
        missing = missing + np.sum(cells.array(dataset.variables[f"{first}_missing"]) * cells.kept, axis=-1)
    return results | {name: there(dataset.variables[name]) for name in names} | _counted(first, missing, cells)


def _locate_in_theory(
    name: str, dataset: xr.Dataset, cells: _Cells, reduction: Reduction, skip: bool
) -> dict[Any, Any]:
    """The theory's own extreme. The simulation's lies elsewhere, by chance and by its finite size."""
    theory, extreme = f"{name}_theory", f"{name}_theory_{reduction.operation[3:]}"
    over = [dim for dim in cells.over if dim in dataset[theory].dims]
    if not over or dataset[theory].isnull().all():
        return {}
    found = _locate(theory, dataset, cells, reduction, skip)
    logger.warning(
        f"learndyn query: {reduction} goes by the simulation, {name}_mean, and {theory} is taken at that place. "
        f"The theory's own is {extreme}, at {', '.join(f'{dim}_theory' for dim in over)}"
    )
    return {f"{dim}_theory": found[dim] for dim in over} | {extreme: found[theory]}


def _limit(name: str, dataset: xr.Dataset, cells: _Cells, reduction: Reduction, skip: bool) -> dict[Any, xr.Variable]:
    """One variable at N = inf, under its bare name, with its error, its slope and the theory."""
    base, values = name.removesuffix("_mean"), np.where(cells.kept, cells.array(dataset.variables[name]), np.nan)
    missing = _missing(name, values, cells, reduction, skip)
    has_errors = f"{base}_sem" in dataset and "n_seeds" in dataset
    errors = [cells.array(dataset.variables[n]) for n in (f"{base}_sem", "n_seeds") if has_errors]
    fit = fit_inverse(dataset["N"].values, np.where(skip | (missing == 0)[..., None], values, np.nan), *errors)
    if fit.is_poor.any():
        logger.warning(
            f"learndyn query: a + b/N does not fit {fit.is_poor.sum():,} of {fit.is_poor.size:,} values of {base} "
            "within their errors, so the scatter sets their uncertainty. Leave out the smallest N"
        )
    if (np.isnan(fit.uncertainty) & ~np.isnan(fit.limit)).any():
        logger.warning(
            f"learndyn query: the limit of {base} has no error. That takes {LEAST_FOR_SCATTER} values of N, or a mean "
            "over several seeds in the group summary, extrapolated before any other reduction"
        )
    what = dataset[name].attrs.get("long_name", name)
    found = {
        base: (fit.limit, f"limit at N = inf of: {what}"),
        f"{base}_uncertainty": (fit.uncertainty, f"standard error of the limit of: {what}"),
        f"{base}_slope": (fit.slope, f"factor of 1/N in: {what}"),
    }
    results = {full: xr.Variable(cells.left, array, {"long_name": text}) for full, (array, text) in found.items()}
    if (theory := f"{base}_theory") in dataset:
        results[theory] = dataset.variables[theory].isel(N=0, missing_dims="ignore")
    return results | _counted(base, missing, cells)


def _extrapolate(dataset: xr.Dataset, cells: _Cells, reduction: Reduction, skip: bool) -> dict[Any, xr.Variable]:
    if dataset.sizes["N"] < 2:
        raise InputError(f"reduce {reduction}: needs at least two values of N. Add more to the grid, or select more.")
    names = [str(name) for name, values in dataset.data_vars.items() if "N" in values.dims and not is_coded(values)]
    names = [name for name in names if not name.endswith(("_sem", "_z", "_theory", "_missing", "n_seeds"))]
    if not names:
        raise InputError(f"reduce {reduction}: needs a simulated value. Name one with --var, such as gen_error.")
    return {full: v for name in names for full, v in _limit(name, dataset, cells, reduction, skip).items()}


def reduce(
    dataset: xr.Dataset, steps: Sequence[Reduction], keep: xr.Variable, skip_missing: bool
) -> tuple[xr.Dataset, xr.Variable]:
    """Reduce the values at which `keep` holds, step by step. Also returns where any value was kept."""
    first = next((str(name) for name, variable in dataset.data_vars.items() if not is_coded(variable)), None)
    for number, step in enumerate(steps, 1):
        if first is None:
            raise InputError(f"reduce {step}: needs a variable with numbers. Name one with --var, such as gen_error.")
        cells = _Cells(dataset, step, keep)
        arguments = dataset, cells, step, skip_missing
        if step.extrapolates:
            variables = _extrapolate(*arguments)
            first = next(iter(variables))
            if not all(later.locates for later in steps[number:]):  # the mean of errors is no error of anything
                variables = {name: v for name, v in variables.items() if not name.endswith("_uncertainty")}
        else:
            variables = _locate(first, *arguments) if step.locates else _summarise(*arguments)
        if step.locates and (base := first.removesuffix("_mean")) != first and f"{base}_theory" in dataset:
            variables |= _locate_in_theory(base, *arguments)
        dataset = xr.Dataset(variables, cells.coords, dataset.attrs)
        keep = xr.Variable(cells.left, cells.kept.any(axis=-1))
    return dataset, keep
