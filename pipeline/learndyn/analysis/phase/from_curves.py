"""λ_opt, a lower bound on λ_ot, and λ_dip from simulated curves alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import stdtrit

from learndyn.analysis.phase import dip_results, reasons
from learndyn.analysis.phase.sampled import Dip, best_decay, deepest, in_units, lower_bound
from learndyn.analysis.search import FEW_SEEDS, LEAST_SEEDS, locate, mean_over_seeds
from learndyn.engine.curves import Status
from learndyn.exceptions import InputError
from learndyn.model.variables import PHASE

if TYPE_CHECKING:
    import xarray as xr

_CORE = ("seed", "weight_decay", "time")
_NAMES = tuple(name for name in PHASE if not name.startswith("lambda_ot") or name == "lambda_ot_lower_bound")
_LEAST_DECAYS = 3
_FALSE_DIP = 0.01  # chance that noise fakes a dip anywhere among a row's curves
_LEAST_DIP = 1e-6  # late, tiny differences are ruled by a few modes of the finite system

FEW_DECAYS = f"an estimate from simulation needs at least {_LEAST_DECAYS} values of weight_decay with a steady state"
NO_LOSS = "the simulation has no loss. For logistic, adatron or perceptron, add outputs: [train_loss]"
STAND_IN = "the last time stands in for the steady state; add inf to the times"
NO_TIMES = "an estimate of lambda_dip needs times before the steady state. Add some"
DIP_ABOVE = "lambda_dip is not bracketed: the largest weight_decay still has a dip. Extend the axis"
DIP_BELOW = "lambda_dip is not bracketed: no dip is clearly deep enough. Add 0 to the axis"
UNBRACKETED = {
    "below": "lambda_opt is not bracketed: no larger weight_decay is significantly worse. Extend the axis or add seeds",
    "above": "lambda_opt is not bracketed: no smaller weight_decay is significantly worse. Add 0 to the axis, or seeds",
    "none": "the steady-state error does not vary beyond its noise. Widen the weight_decay axis, or add seeds",
}


def _dip_boundary(depths: np.ndarray, decays: np.ndarray, goal: float, strictness: float) -> dip_results.Result:
    """λ_dip from depths (seed, weight_decay, time). It needs a λ clearly inside, and one clearly outside."""
    mean, noise = depths.mean(axis=0), depths.std(axis=0, ddof=1) / np.sqrt(len(depths))
    known = np.isfinite(mean).any(axis=1)
    if known.sum() < 2:
        return {}, Status.UNSUPPORTED, NO_TIMES
    decays, mean, noise = decays[known], np.nan_to_num(mean[known], nan=-1), np.nan_to_num(noise[known])
    depth, doubt = mean.max(axis=1), np.take_along_axis(noise, (mean + 2 * noise).argmax(axis=1)[:, None], 1)[:, 0]
    deep = np.flatnonzero((mean > np.maximum(goal + 2 * noise, strictness * noise)).any(axis=1))
    shallow = np.flatnonzero((mean + 2 * noise).max(axis=1) < goal)
    if decays[0] and not len(deep) and (len(shallow) == len(decays) or doubt.max() < goal / 3):
        return {}, Status.UNSUPPORTED, DIP_BELOW
    if len(shallow) == len(decays):
        return {"lambda_dip": 0.0, "lambda_dip_uncertainty": decays[1] / 2}, Status.OK, ""
    if len(deep) and deep[-1] == len(decays) - 1:
        return {}, Status.UNSUPPORTED, DIP_ABOVE
    if not len(deep) or not (shallow > deep[-1]).any():
        return dip_results.too_shallow(max(doubt[deep[-1] + 1 if len(deep) else 0 :].max(), goal / 2))

    # The square root of the depth is nearly linear in λ, and convex: a chord across the boundary puts it too high,
    # and one from below too low.
    inside, outside, root = deep[-1], shallow[shallow > deep[-1]][0], np.sqrt(np.maximum(depth, 0))
    last = np.flatnonzero(depth[:outside] > goal)[-1]

    def chord(i: int, j: int) -> float:
        return float(decays[i] + (decays[j] - decays[i]) * (root[i] - np.sqrt(goal)) / (root[i] - root[j]))

    high = chord(last, last + 1)
    low = min(chord(last - 1, last), high) if last and root[last - 1] > root[last] else decays[last]
    slope = (root[inside] - root[outside]) / (decays[outside] - decays[inside])
    scatter = np.interp(high, decays, doubt) / (2 * np.sqrt(goal) * slope)
    uncertainty = np.hypot(min(scatter, (decays[outside] - decays[inside]) / 2), (high - low) / 2)
    return {"lambda_dip": (low + high) / 2, "lambda_dip_uncertainty": uncertainty}, Status.OK, ""


def _estimate(errors: np.ndarray, decays: np.ndarray, times: np.ndarray, find: str, goal: float) -> dip_results.Result:
    """One row, from errors (seed, weight_decay, time)."""
    seeds, complete = len(errors), np.isfinite(errors[:, :, -1]).all(axis=0)
    if seeds < LEAST_SEEDS:
        return {}, Status.UNSUPPORTED, FEW_SEEDS
    if complete.sum() < _LEAST_DECAYS:
        return {}, Status.UNSUPPORTED, FEW_DECAYS
    errors, decays = errors[:, complete], decays[complete]
    strictness = -stdtrit(seeds - 1, _FALSE_DIP / (len(decays) * max(len(times) - 1, 1)))
    caveat = reasons.joined(reasons.SIMULATED, reasons.BOUND_ONLY * (not find), "" if np.isinf(times[-1]) else STAND_IN)
    if find == "lambda_dip":
        values, status, reason = _dip_boundary(errors[..., -1:] - errors[..., :-1], decays, goal, strictness)
        return values, status, reasons.joined(reason, caveat)
    if find == "lambda_opt":  # without curves there is no dip
        errors, times = errors[..., -1:], times[-1:]

    def dip(curves: np.ndarray) -> Dip:
        depths = curves[:, -1:] - curves[:, :-1]
        noise = depths.std(axis=0, ddof=1) / np.sqrt(seeds)
        return deepest(times[:-1], depths.mean(axis=0), np.maximum(strictness * noise, _LEAST_DIP))

    values = lower_bound({float(decay): dip(errors[:, i]) for i, decay in enumerate(decays)})

    steady = errors[:, :, -1]
    mean, scatter, significance = mean_over_seeds(steady)
    optimum = locate(decays, mean, scatter, significance)
    if np.ptp(steady, axis=1).max() < 1e-12:
        return values | {"error_opt": mean[0]}, Status.FLAT, reasons.joined(reasons.FLAT, caveat)
    if optimum.bracket != "both" and (optimum.bracket != "above" or decays[0] > 0):
        return values, Status.UNSUPPORTED, reasons.joined(UNBRACKETED[optimum.bracket], caveat)
    used = optimum.weights != 0
    at_optimum = np.einsum("l,slt->st", optimum.weights[used], errors[:, used])
    values |= best_decay(optimum)
    return values | {"error_opt": at_optimum[:, -1].mean()} | dip(at_optimum).early_stopping, Status.OK, caveat


def _estimate_for_loss(
    losses: np.ndarray, decays: np.ndarray, times: np.ndarray, find: str, goal: float
) -> dip_results.Result:
    """Thresholds are relative to twice the steady loss at the strongest decay, which is near that of no student."""
    if np.isnan(losses).all():
        return {}, Status.UNSUPPORTED, NO_LOSS
    steady = losses[:, :, -1].mean(axis=0)
    unit = 2 * abs(np.r_[0, steady[np.isfinite(steady)]][-1]) or 1.0
    unit = 1.0 if find == "lambda_dip" else unit  # its only threshold is dip_depth
    values, status, reason = _estimate(losses / unit, decays, times, find, goal)
    return in_units(values, unit), status, reasons.joined(reasons.about_stopping("loss", values), reason)


def estimate_from_curves(errors: xr.DataArray, find: str = "", dip_depth: float = 1e-4) -> xr.Dataset:
    """Estimate λ_opt, and bound λ_ot from below, from the simulated curves of one error.

    Each seed shares its randomness across λ and time, so every comparison is paired within a seed. λ_opt is
    the minimum of a polynomial through the mean steady errors; its uncertainty joins a jackknife over seeds
    with the error of the polynomial. A dip counts if Student's t test finds it, at 1% for all curves together.

    Parameters
    ----------
    errors
        Has the dimensions `weight_decay`, `time` and `seed`, and any others. The latest time is the steady
        state, or stands in for it. A weight decay at which any seed has no steady error is left out.
        If the array is named "loss", thresholds are relative to its size.
    find
        "lambda_opt" leaves out the bound, and "lambda_dip" estimates that boundary alone, for `dip_depth`.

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
    estimate = _estimate_for_loss if errors.name == "loss" else _estimate
    for index in np.ndindex(shape):
        found, status[index], reason[index] = estimate(data[index], decays, times, find, dip_depth)
        for name, value in found.items():
            values[name][index] = value
    return xr.Dataset(
        {name: (dims, value, {"long_name": PHASE[name].long_name}) for name, value in values.items()}
        | {"status": (dims, status, {}), "reason": (dims, reason.astype(str), {})},
        {name: coordinate for name, coordinate in errors.coords.items() if set(coordinate.dims) <= set(dims)},
    )
