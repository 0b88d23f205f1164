"""What `time: inf` means in a simulation: run on in doubling windows until the measurements are stationary.

    for window in itertools.count():
        ...  # measure at sample_times(first, window), and append one row to each array of `samples`
        verdict = judge(samples, last=<no budget for another window>, may_grow=...)
        if verdict:
            verdict.record(curves, row)
            break

A power law changes by the same factor in every doubling, and a relaxation that has hardly begun changes more in
each. Neither passes for steady, however slow it is, unless it is hidden by faster noise.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from learndyn.engine.curves import Curves, Status
from learndyn.model.data import rows_of
from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point
from learndyn.model.variables import OBSERVABLES
from learndyn.simulation.scheduling import outlook

SAMPLES = 63  # per window; odd, so that an orbit of period 2 is seen in both phases
LEAST_WINDOWS = 3
_WATCHED = (*OBSERVABLES, "specialization", "head")  # on a committee's plateau, the first to move is specialization

GROWING = "no steady state: Q kept growing for as long as the run lasted. Set weight_decay above 0, or use finite times"
DRIFTING = "no steady state: the bias, which does not decay, kept growing. Set bias_rate to 0, or use finite times"
UNSETTLED = (
    "not settled within the budget of a steady-state run. Raise weight_decay or eta, lower N, or use finite times"
)


class Verdict(NamedTuple):
    """The outcome at time inf. `values` are time averages over the verified window; empty unless the status is OK."""

    status: Status
    reason: str
    values: dict[str, np.ndarray]

    def record(self, curves: Curves, row: int) -> None:
        """Enter the outcome at the last time."""
        curves.put(row, self.values, -1)
        curves.flag(row, self.status, self.reason, -1)


def sample_times(first: float, window: int) -> np.ndarray:
    """The times of the measurements in window 0, 1, ...: even steps from first·2^window, left out, to twice that."""
    return first * 2.0**window * (1 + np.arange(1, SAMPLES + 1) / SAMPLES)


@functools.lru_cache(256)
def _varying_modes(**input_settings: Any) -> tuple[float, float]:
    point = Point("online", None, **input_settings)  # type: ignore[arg-type]
    s = rows_of(point.data).variances if point.data else spectrum_of(point).variances
    return np.count_nonzero(s) / len(s), s[s > 0].min()


def varying_modes(point: Point) -> tuple[float, float]:
    """The share of the modes whose variance is above 0, and the least such variance."""
    return _varying_modes(**point.input_settings) if point.has_spectrum else (1.0, 1.0)


def relaxation_time(point: Point, drive: float) -> float:
    """The time scale that a spectrum and momentum add, at the learning rate `drive`. 0 without them.

    The weakest mode relaxes at about the rate λ + drive · s, and the oscillations of momentum die out at 1/2τ.
    """
    rate = point.weight_decay + drive * varying_modes(point)[1]
    return max(1 / rate if point.has_spectrum and rate > 0 else 0.0, 2 * point.memory_time)


def may_grow(point: Point, time: float) -> bool:
    """Whether growth that lasts until `time` cannot be a transient on the scales 1/η, 1/λ and `relaxation_time`."""
    drive = point.eta * point.kappa * outlook(point.schedule).late
    rates = [rate for rate in (drive, point.weight_decay) if rate > 0]
    is_late = all(rate * time > 100 for rate in rates) and time >= 100 * relaxation_time(point, drive)
    return point.constraint == "none" and is_late


def _at_rest(series: np.ndarray) -> bool:
    """Whether the changes are at rounding level, or tiny and dying out faster than any slow power law."""
    before, now = np.ptp(series[-2:], axis=1)
    size = abs(series[-1, -1])
    return bool(now <= 1e-13 * size or (now <= 1e-6 * size + 1e-9 and now <= before / 8))


def _stationary(series: np.ndarray) -> bool:
    """Whether the last window holds many correlation times, and the two before it have its mean and its spread."""
    means, spreads = series[-3:].mean(axis=1), series[-3:].std(axis=1)
    deviation = series[-1] - means[-1]
    rho = max(deviation[1:] @ deviation[:-1] / (deviation @ deviation), 0.0) if spreads[-1] ** 2 > 0 else 0.0
    if rho > 0.4:
        return False
    rhos = rho ** np.array([0.25, 0.5, 1.0])  # earlier windows are sampled more densely
    variances = spreads[-1] ** 2 / SAMPLES * (1 + rhos) / (1 - rhos)
    same_mean = np.abs(means[:-1] - means[-1]) <= 3 * np.sqrt(variances[:-1] + variances[-1])
    return bool(same_mean.all() and spreads.max() <= 2 * spreads.min())


def _growing(Q: np.ndarray) -> bool:
    """Whether Q rose in each of the last four doublings, by amounts whose sum would not converge."""
    rises = np.diff(Q[-5:].mean(axis=1))
    return len(rises) == 4 and bool(rises[0] > 0 and (rises[1:] > 0.95 * rises[:-1]).all() and rises[-1] > Q[-1].std())


def judge(samples: Mapping[str, np.ndarray], *, last: bool, may_grow: bool) -> Verdict | None:
    """The verdict on a run so far, or None if it must go on for another window.

    `samples[name]` has the shape (windows, SAMPLES, ...) and includes Q. Every observable that is not NaN must be
    steady; other variables are only averaged. With `last`, the budget is spent and there is always a verdict.
    Growth counts as divergence only then, and only with `may_grow`.
    """
    if len(samples["Q"]) >= LEAST_WINDOWS:
        watched = [samples[name] for name in _WATCHED if name in samples and not np.isnan(samples[name]).all()]
        if all(np.isfinite(s[-3:]).all() and (_at_rest(s) or _stationary(s)) for s in watched):
            return Verdict(Status.OK, "", {name: series[-1].mean(axis=0) for name, series in samples.items()})
    if not last:
        return None
    if may_grow and _growing(samples["Q"]):
        return Verdict(Status.DIVERGED, GROWING, {})
    if may_grow and "bias" in samples and _growing(samples["bias"] ** 2):
        return Verdict(Status.DIVERGED, DRIFTING, {})
    return Verdict(Status.UNSUPPORTED, UNSETTLED, {})
