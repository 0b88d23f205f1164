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


class _Fit:
    """A least-squares polynomial in log(λ + offset) through the errors at some values of λ."""

    def __init__(self, decays: np.ndarray, degree: int) -> None:
        even = np.allclose(np.diff(decays), decays[1])
        self._offset = 0.0 if decays[0] > 0 else decays.mean() if even else decays[1]
        logs = np.log(decays + self._offset)
        self._middle, self._half = (logs[-1] + logs[0]) / 2, (logs[-1] - logs[0]) / 2
        self._basis = polynomial.polyfit((logs - self._middle) / self._half, np.eye(len(decays)), degree)

    def minimum(self, errors: np.ndarray) -> float:
        fit = self._basis @ (errors - errors.min())
        turns = polynomial.polyroots(polynomial.polyder(fit))
        candidates = np.r_[-1, 1, np.clip(turns.real[turns.imag == 0], -1, 1)]
        place = candidates[polynomial.polyval(candidates, fit).argmin()]
        return max(float(np.exp(self._middle + self._half * place) - self._offset), 0.0)

    def weights(self, decay: float) -> np.ndarray:
        return polynomial.polyval((np.log(decay + self._offset) - self._middle) / self._half, self._basis)


def locate(decays: np.ndarray, errors: np.ndarray, scatter: np.ndarray, significance: float) -> Optimum:
    """The minimum of a polynomial in log λ through the errors around the least one.

    The errors' covariance is scatterᵀ·scatter, and each row of `scatter` is carried through the fit. The fit
    spans the errors within `significance` standard errors of the least, and at least two more on each side
    where there are that many. `misfit` is the shift of the minimum when the fit takes in the next errors too,
    with a degree more for each; if there are none, when it gives up a degree.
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

    first, last = max(min(below[-1], best - 2), 0), min(max(above[0], best + 2), len(decays) - 1)
    window, degree = slice(first, last + 1), min(4, last - first)
    fit = _Fit(decays[window], degree)
    decay = fit.minimum(errors[window])
    shifts = [fit.minimum(errors[window] + row) - decay for row in scatter[:, window] if row.any()]
    wider = slice(max(first - 1, 0), last + 2)
    if len(decays) > last - first + 1:
        misfit = _Fit(decays[wider], len(decays[wider]) - len(decays[window]) + degree).minimum(errors[wider]) - decay
    elif degree > 2:
        misfit = _Fit(decays, degree - 1).minimum(errors) - decay
    else:  # three points allow no other degree, and pin the minimum to a fraction of their spacing
        misfit = np.ptp(decays) / 8
    weights[window] = fit.weights(decay)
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
        """A dip that is not resolved gains nothing. Nothing is known if the curve stops short of its steady value."""
        if not self.depth >= -self.threshold:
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
    """The largest λ with a resolved dip, or 0, and the largest threshold from there on."""
    known = {decay: dip for decay, dip in dips.items() if not np.isnan(dip.depth)}
    if not known:
        return {}
    bound = max((decay for decay, dip in known.items() if dip.resolved), default=0.0)
    threshold = max(dip.threshold for decay, dip in known.items() if decay >= bound)
    return {"lambda_ot_lower_bound": bound, "dip_threshold": threshold}
