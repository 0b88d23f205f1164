"""λ_opt and a lower bound on λ_ot from simulated curves alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import stdtrit

from learndyn.analysis.phase import reasons
from learndyn.analysis.phase.sampled import Dip, deepest, locate, lower_bound
from learndyn.model.curves import Status
from learndyn.model.exceptions import InputError
from learndyn.model.variables import PHASE

if TYPE_CHECKING:
    import xarray as xr

_CORE = ("seed", "weight_decay", "time")
_NAMES = tuple(name for name in PHASE if not name.startswith("lambda_ot") or name == "lambda_ot_lower_bound")
_LEAST_SEEDS, _LEAST_DECAYS = 4, 3
_FALSE_DIP = 0.01  # chance that noise fakes a dip anywhere among a row's curves
_FALSE_RISE = 0.025  # chance that noise makes one λ look worse than the best
_LEAST_DIP = 1e-6  # late, tiny differences are ruled by a few modes of the finite system

FEW_SEEDS = f"an estimate from simulation needs at least {_LEAST_SEEDS} seeds"
FEW_DECAYS = f"an estimate from simulation needs at least {_LEAST_DECAYS} values of weight_decay with a steady state"
STAND_IN = "the last time stands in for the steady state; add inf to the times"
UNBRACKETED = {
    "below": "lambda_opt is not bracketed: no larger weight_decay is significantly worse. Extend the axis or add seeds",
    "above": "lambda_opt is not bracketed: no smaller weight_decay is significantly worse. Add 0 to the axis, or seeds",
    "none": "the steady-state error does not vary beyond its noise. Widen the weight_decay axis, or add seeds",
}


def _estimate(errors: np.ndarray, decays: np.ndarray, times: np.ndarray) -> tuple[dict[str, float], Status, str]:
    """One row, from errors (seed, weight_decay, time)."""
    seeds, complete = len(errors), np.isfinite(errors[:, :, -1]).all(axis=0)
    if seeds < _LEAST_SEEDS:
        return {}, Status.UNSUPPORTED, FEW_SEEDS
    if complete.sum() < _LEAST_DECAYS:
        return {}, Status.UNSUPPORTED, FEW_DECAYS
    errors, decays = errors[:, complete], decays[complete]
    strictness = -stdtrit(seeds - 1, _FALSE_DIP / (len(decays) * max(len(times) - 1, 1)))

    def dip(curves: np.ndarray) -> Dip:
        depths = curves[:, -1:] - curves[:, :-1]
        noise = depths.std(axis=0, ddof=1) / np.sqrt(seeds)
        return deepest(times[:-1], depths.mean(axis=0), np.maximum(strictness * noise, _LEAST_DIP))

    values = lower_bound({float(decay): dip(errors[:, i]) for i, decay in enumerate(decays)})
    caveat = reasons.joined(reasons.SIMULATED, "" if np.isinf(times[-1]) else STAND_IN)

    steady = errors[:, :, -1]
    mean = steady.mean(axis=0)
    jackknife = (mean - steady) / np.sqrt(seeds * (seeds - 1))
    optimum = locate(decays, mean, jackknife, -stdtrit(seeds - 1, _FALSE_RISE))
    if np.ptp(steady, axis=1).max() < 1e-12:
        return values | {"error_opt": mean[0]}, Status.FLAT, reasons.joined(reasons.FLAT, caveat)
    if optimum.bracket != "both" and (optimum.bracket != "above" or decays[0] > 0):
        return values, Status.UNSUPPORTED, reasons.joined(UNBRACKETED[optimum.bracket], caveat)
    used = optimum.weights != 0
    at_optimum = np.einsum("l,slt->st", optimum.weights[used], errors[:, used])
    values |= {"lambda_opt": optimum.decay, "lambda_opt_uncertainty": optimum.uncertainty}
    return values | {"error_opt": at_optimum[:, -1].mean()} | dip(at_optimum).early_stopping, Status.OK, caveat


def estimate_from_curves(errors: xr.DataArray) -> xr.Dataset:
    """Estimate λ_opt, and bound λ_ot from below, from the simulated curves of one error.

    Each seed shares its randomness across λ and time, so every comparison is paired within a seed. λ_opt is
    the minimum of a polynomial through the mean steady errors; its uncertainty joins a jackknife over seeds
    with the error of the polynomial. A dip counts if Student's t test finds it, at 1% for all curves together.

    Parameters
    ----------
    errors
        Has the dimensions `weight_decay`, `time` and `seed`, and any others. The latest time is the steady
        state, or stands in for it. A weight decay at which any seed has no steady error is left out.

    Returns
    -------
    xarray.Dataset
        Over the other dimensions: the phase variables but `lambda_ot`, an integer `status` and a text `reason`.
    """
    import xarray as xr

    for name in _CORE[1:]:
        if name not in errors.coords:
            raise InputError(f"An estimate of the phase boundaries needs errors with a '{name}' coordinate.")
    errors = errors.expand_dims([name for name in _CORE if name not in errors.dims])
    errors = errors.sortby(list(_CORE[1:])).transpose(..., *_CORE)
    decays, times = (np.asarray(errors[name], float) for name in _CORE[1:])
    dims, shape, data = errors.dims[:-3], errors.shape[:-3], np.asarray(errors, float)

    values = {name: np.full(shape, np.nan) for name in _NAMES}
    status, reason = np.zeros(shape, np.int8), np.full(shape, "", object)
    for index in np.ndindex(shape):
        found, status[index], reason[index] = _estimate(data[index], decays, times)
        for name, value in found.items():
            values[name][index] = value
    return xr.Dataset(
        {name: (dims, value, {"long_name": PHASE[name].long_name}) for name, value in values.items()}
        | {"status": (dims, status, {}), "reason": (dims, reason.astype(str), {})},
        {name: coordinate for name, coordinate in errors.coords.items() if set(coordinate.dims) <= set(dims)},
    )
