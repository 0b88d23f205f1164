"""The optimum and the dips of errors that are known only at some values of λ and t, and with noise."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial import polynomial


class Optimum(NamedTuple):
    """`bracket` says on which sides of the least error there is a significantly larger one.

    With a bracket only above, `decay` is 0 and `noise` is half of the least λ that is significantly worse.
    `weights` interpolate from the sampled values of λ to `decay`.
    """

    bracket: Literal["both", "below", "above", "none"]
    best: int
    weights: np.ndarray
    decay: float = np.nan
    noise: float = np.nan
    misfit: float = 0.0

    @property
    def uncertainty(self) -> float:
        return float(np.hypot(self.noise, self.misfit))


def _fitted_minimum(x: np.ndarray, y: np.ndarray, degree: int) -> float:
    """Where the least-squares polynomial is least on [−1, 1]."""
    fit = polynomial.polyfit(x, y, degree)
    turns = polynomial.polyroots(polynomial.polyder(fit))
    candidates = np.r_[-1, 1, np.clip(turns.real[turns.imag == 0], -1, 1)]
    return float(candidates[polynomial.polyval(candidates, fit).argmin()])


def locate(decays: np.ndarray, errors: np.ndarray, scatter: np.ndarray, significance: float) -> Optimum:
    """The minimum of a polynomial in log λ through the errors around the least one.

    The errors' covariance is scatterᵀ·scatter, and each row of `scatter` is carried through the fit. The fit
    spans the errors within `significance` standard errors of the least, and at least two more on each side
    where there are that many. `misfit` is the shift of the minimum when the polynomial's degree changes.
    """
    best = int(errors.argmin())
    standard_errors = np.linalg.norm(scatter - scatter[:, best, None], axis=0)
    worse = np.flatnonzero(errors - errors[best] > significance * standard_errors + 1e-13)
    below, above = worse[worse < best], worse[worse > best]
    weights = 1.0 * (np.arange(len(decays)) == best)
    if not len(above):
        return Optimum("below" if len(below) else "none", best, weights)
    if not len(below):
        return Optimum("above", best, weights, 0.0, decays[above[0]] / 2)

    window = slice(max(min(below[-1], best - 2), 0), max(above[0], best + 2) + 1)
    offset = decays[1] if decays[window][0] == 0 else 0.0
    logs = np.log(decays[window] + offset)
    middle, half = (logs[-1] + logs[0]) / 2, (logs[-1] - logs[0]) / 2
    x, y = (logs - middle) / half, errors[window] - errors[best]
    degree = min(3, len(x) - 1)

    def decay_at(place: float) -> float:
        return max(float(np.exp(middle + half * place)) - offset, 0.0)

    place = _fitted_minimum(x, y, degree)
    decay = decay_at(place)
    shifts = [decay_at(_fitted_minimum(x, y + row, degree)) - decay for row in scatter[:, window] if row.any()]
    if len(x) > 3:
        misfit = decay_at(_fitted_minimum(x, y, 4 if len(x) > 4 else 2)) - decay
    else:  # three points allow no other degree, and pin the minimum to a fraction of their spacing
        misfit = np.ptp(decays[window]) / 8
    weights[window] = polynomial.polyval(place, polynomial.polyfit(x, np.eye(len(x)), degree))
    return Optimum("both", best, weights, decay, float(np.linalg.norm(shifts)), abs(misfit))


class Dip(NamedTuple):
    """The deepest point of one curve below its steady value, and the depth that it needed in order to count."""

    depth: float
    time: float
    threshold: float

    @property
    def resolved(self) -> bool:
        return self.depth > self.threshold

    @property
    def early_stopping(self) -> dict[str, float]:
        """A dip that is not resolved gains nothing."""
        if np.isnan(self.depth):
            return {}
        gain, time = (self.depth, self.time) if self.resolved else (0.0, np.inf)
        return {"early_stopping_gain": gain, "early_stopping_time": time}


def deepest(times: np.ndarray, depths: np.ndarray, thresholds: np.ndarray) -> Dip:
    """The deepest of the resolved depths E∞ − E(t), or else of all. Depths may be NaN."""
    resolved = depths > thresholds
    if np.isnan(depths).all():
        return Dip(np.nan, np.nan, np.nan)
    at = np.nanargmax(np.where(resolved, depths, np.nan) if resolved.any() else depths)
    return Dip(float(depths[at]), float(times[at]), float(thresholds[at]))


def lower_bound(dips: dict[float, Dip]) -> dict[str, float]:
    """The largest λ with a resolved dip, and its threshold. With no such λ: 0, and the largest threshold."""
    thresholds = [dip.threshold for dip in dips.values() if not np.isnan(dip.depth)]
    if not thresholds:
        return {}
    bound = max((decay for decay, dip in dips.items() if dip.resolved), default=None)
    if bound is None:
        return {"lambda_ot_lower_bound": 0.0, "dip_threshold": max(thresholds)}
    return {"lambda_ot_lower_bound": bound, "dip_threshold": dips[bound].threshold}
