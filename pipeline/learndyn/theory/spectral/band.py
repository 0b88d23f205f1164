"""Quadrature over the Marchenko-Pastur law ρ(u) = √((u₊ − u)(u − u₋))/(2πu), with mass 1 − α at u = 0 if α < 1.

Put u = (u₋ + u₊τ²)/(1 + τ²), τ = tan(ϑ/2). The midpoint rule in ϑ is slow when a pole, or the Gaussian
exp(−kt), crowds an edge. So τ is in turn the elliptic function sc(x), which spaces the nodes evenly in log τ
between two scales and keeps the integrand periodic. The number of nodes grows only with the logarithm of the
ratio of the scales.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from learndyn.theory.spectral.setting import Setting

_SPACING = 0.18  # in x; the error falls as exp(−π²/(2·spacing))
_FINEST = 1e-70  # relative distance from an edge. Anything that needs more has blown up.


class Band(NamedTuple):
    """Nodes and weights, of shape (nodes, points, 1). The first node is u = 0."""

    u: np.ndarray
    weight: np.ndarray
    above_edge: np.ndarray  # u − u₋ without cancellation

    def integral(self, f: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        """∫ρ f, or the sum with other weights."""
        return np.einsum("n...,n...->...", self.weight if weight is None else weight, f)


@functools.lru_cache(256)
def _map(count: int, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """τ ∝ sc(x) at the midpoints of its quarter period K, and d log τ there, from its product formula (K′ = π/2)."""
    K = count * spacing
    x = (np.arange(count) + 0.5) * spacing
    images = np.arange(int(20 / K) + 2)[:, None]
    sign, distance = (-1.0) ** images, 2 * (x + images * K)
    log_factors = np.sum(sign * np.log(-np.expm1(-distance)), axis=0)
    slopes = np.sum(sign * 2 * np.exp(-distance) / -np.expm1(-distance), axis=0)
    tau = np.exp(x - K / 2 + log_factors - log_factors[::-1])
    return tau[:, None, None], (spacing * (1 + slopes + slopes[::-1]))[:, None, None]


def scales(s: Setting, horizon: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest τ to resolve, up to time `horizon` and in the steady state.

    Near an edge, a mode matters until its rate times t is about 25, so the rate at the edge sets the scale.
    Only where that rate is 0 does the horizon set it.
    """
    low, high = s.edges
    width, step = 4 * np.sqrt(s.alpha), s.effective_step
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        slowest = np.where(s.decay > 0, s.decay, np.divide(10, horizon)) / s.g
        below = np.where(low > 0, low, slowest) / width
        slack = np.abs(2 - step * (s.g * high + s.decay))  # an alternating mode loses this much in a step
        above = np.where(slack > 0, slack, np.divide(10 * step, horizon)) / (step * s.g * width)
    return np.sqrt(np.fmin(np.maximum(below / 8, _FINEST), 0.25)), np.fmin(np.maximum(above / 16, _FINEST), 1) ** -0.5


def swings(rates: np.ndarray | float, memory: np.ndarray | float, horizon: np.ndarray | float) -> np.ndarray:
    """The phase through which momentum swings a mode of such a rate, before it is damped or the time is up."""
    return np.sqrt(rates * memory) * horizon / np.maximum(horizon + memory, 1e-300)


def bands(
    s: Setting,
    least: np.ndarray,
    greatest: np.ndarray,
    kinds: np.ndarray | int = 0,
    budget: int = 2**14,
    horizon: np.ndarray | float = 0.0,
) -> Iterator[tuple[np.ndarray, Band]]:
    """(rows, their band) for pieces of at most `budget` nodes in all, each of one size of rule and one kind.

    A point with momentum comes alone. Its nodes are closer, so as to follow its swings up to the time `horizon`.
    """
    counts = 4 * np.ceil(np.log(4 * greatest / least) / (4 * _SPACING)).astype(int)
    keys = (counts + 10_000 * kinds)[:, 0]
    keys = np.where(s.memory[:, 0] > 0, -1 - np.arange(len(keys)), keys)
    finer = 1 + np.ceil(swings(4 * np.sqrt(s.alpha) * s.g, s.memory, horizon + s.window)).astype(int)
    low, _ = s.edges
    for key in np.unique(keys):
        members = np.flatnonzero(keys == key)
        count = (counts[members[0]] * finer[members[0]]).item()
        unit, log_step = _map(count, _SPACING / finer[members[0]].item())
        size = max(1, budget // count)
        for rows in (members[i : i + size] for i in range(0, len(members), size)):
            alpha = s.alpha[rows]
            tau = unit * np.sqrt(least[rows] * greatest[rows])
            cosine_squared = 1 / (1 + tau**2)
            u, weight, above_edge = np.zeros((3, count + 1, len(rows), 1))
            above_edge[1:] = 4 * np.sqrt(alpha) * tau**2 * cosine_squared
            above_edge[0] = -low[rows]
            u[1:] = low[rows] + above_edge[1:]
            sine = 2 * tau * cosine_squared
            weight[1:] = sine * sine * sine * log_step / u[1:]
            weight *= np.minimum(alpha, 1) / weight.sum(axis=0)
            weight[0] = np.maximum(1 - alpha, 0)
            yield rows, Band(u, weight, above_edge)
