"""The optimum and the dips of errors that are known only at some values of λ and t, and with noise."""

from typing import NamedTuple

import numpy as np

from learndyn.analysis.search import Optimum


def best_decay(optimum: Optimum) -> dict[str, float]:
    """A minimum on the lower end is at λ = 0, to within half of the least λ that is significantly worse."""
    decay, uncertainty = (optimum.place, optimum.uncertainty) if optimum.bracket == "both" else (0.0, optimum.rise / 2)
    return {"lambda_opt": decay, "lambda_opt_uncertainty": uncertainty}


def in_units(values: dict[str, float], unit: float) -> dict[str, float]:
    """Phase variables that were found for the error divided by `unit`."""
    sizes = ("error_opt", "early_stopping_gain", "dip_threshold")
    return {name: value * unit if name in sizes else value for name, value in values.items()}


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
