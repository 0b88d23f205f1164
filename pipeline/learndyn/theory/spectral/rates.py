"""The rates k of Adaline's linear flow, and what they imply: how it relaxes, and whether it has a steady state."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from learndyn.engine.reasons import DIFFUSES, UNSTABLE_STEP
from learndyn.theory.spectral.bias import isolated_rates
from learndyn.theory.spectral.setting import Setting

CRITICAL = "no steady state: at alpha = 1 the weights grow without bound. Set weight_decay above 0"
CRITICAL_RANK = (
    "no steady state: with as many examples as directions in which the inputs vary, the weights grow without bound. "
    "Set weight_decay above 0"
)


class Rates(NamedTuple):
    """Columns like those of a `Setting`."""

    low: np.ndarray  # the ends of the band
    high: np.ndarray
    bias: np.ndarray  # the slowest bias mode outside the band, or NaN
    fastest: np.ndarray  # of all modes, whether or not anything excites them
    excited: np.ndarray  # the fastest of those that something does
    rank: np.ndarray  # the share of the directions in which the inputs vary

    @classmethod
    def white(cls, s: Setting) -> Rates:
        (low, high), (below, above) = (s.g * edge + s.decay for edge in s.edges), isolated_rates(s)
        fastest = np.fmax(high, above)
        return cls(low, high, np.fmin(below, above), fastest, np.where(s.bias_moves, fastest, high), np.ones(low.shape))


def variables(s: Setting, rates: Rates) -> dict[str, np.ndarray]:
    """The relaxation rates of the flow. A plain step multiplies a mode by 1 − k·step; one with momentum does not."""
    plain = {
        "rate_min": rates.low,
        "rate_max": rates.high,
        "rate_decay": np.where(s.alpha < rates.rank, s.decay, np.nan),
        "rate_bias": rates.bias,
    }
    damped = {name: (2 * k / (1 + np.sqrt(1 - 4 * k * s.memory + 0j))).real for name, k in plain.items()}
    return {name: np.where(s.memory * s.step > 0, np.nan, rate)[:, 0] for name, rate in damped.items()}


def without_steady_state(s: Setting, rates: Rates | None = None) -> dict[str, np.ndarray]:
    """For each cause, the points that it leaves without a steady state. Without `rates`, the inputs are white."""
    free, rates = s.decay == 0, rates or Rates.white(s)
    unfitted = (s.residual > 0) | ((s.bias_rate == 0) & (s.theta0 != s.m))
    critical = free & (s.alpha == rates.rank) & (s.g > 0) & (unfitted | (s.T > 0))
    return {
        CRITICAL: critical & (rates.rank == 1),
        CRITICAL_RANK: critical & (rates.rank < 1),
        DIFFUSES: free & ((s.alpha < rates.rank) | (s.g == 0)) & (s.T > 0),
        UNSTABLE_STEP: s.effective_step * rates.fastest >= 2,
    }
