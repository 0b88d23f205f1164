"""The limit N → ∞ of simulated values, from a fit of a + b/N."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

MISFIT_CHANCE = 1e-3  # that good data are taken for a misfit
LEAST_FOR_SCATTER = 5  # values of N. With three, a fifth of the limits would be off by more than 3 errors


class Fit(NamedTuple):
    limit: np.ndarray
    uncertainty: np.ndarray
    slope: np.ndarray  # b
    is_poor: np.ndarray  # the values stray from the line by more than their errors allow


def fit_inverse(N: np.ndarray, values: np.ndarray, sem: np.ndarray | None = None, seeds: np.ndarray | int = 2) -> Fit:
    """Fit along the last axis, without its NaNs. Each value is a mean over so many `seeds`, with the error `sem`.

    The weights are N, since variances fall as 1/N. Weights from a few seeds' own errors would favour those that are
    small by chance, and so understate the result's. Without `sem`, the error comes from the scatter about the line.
    """
    known = ~np.isnan(values)
    u, y, w = 1 / N, np.where(known, values, 0.0), np.where(known, N, 0.0)
    count = known.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = w / w.sum(axis=-1, keepdims=True)
        centre = (share * u).sum(axis=-1, keepdims=True)
        for_slope = share * (u - centre) / (share * (u - centre) ** 2).sum(axis=-1, keepdims=True)
        for_slope = np.where(count[..., None] < 2, np.nan, for_slope)
        for_limit = share - centre * for_slope
        limit, slope = (for_limit * y).sum(axis=-1), (for_slope * y).sum(axis=-1)
        squares = (w * (y - limit[..., None] - slope[..., None] * u) ** 2).sum(axis=-1)
        scatter = np.where(count > 2, squares / (count - 2), np.nan)  # N times the variance of a value
        from_scatter = np.sqrt(scatter * (for_limit**2 / N).sum(axis=-1))
        variance = np.where(known, np.nan if sem is None else sem**2, 0.0)
        from_errors = np.sqrt((for_limit**2 * variance).sum(axis=-1))
        ratio = scatter * count / (w * variance).sum(axis=-1)
        is_rounding = from_scatter <= 1e-12 * abs(limit)
        is_poor = (fdtrc(count - 2, (known * (seeds - 1)).sum(axis=-1), ratio) < MISFIT_CHANCE) & ~is_rounding
    needs_scatter = is_poor | (np.isnan(from_errors) & (count >= LEAST_FOR_SCATTER))
    return Fit(limit, np.where(needs_scatter, from_scatter, from_errors), slope, is_poor)
