"""One on-line step of some weights of a network, inside a kernel. Without momentum it is Δ = amount · ξ − decay · w.

With momentum a kernel keeps the velocity V and the weights w = J + lookahead · V, at which Δ is taken. The lookahead is
β for Nesterov's method, and 0 for the heavy ball.
"""

from typing import NamedTuple

import numpy as np

from learndyn.model.point import Point
from learndyn.simulation.online.draws import helper
from learndyn.simulation.online.kernel_parameters import SMALLEST_VELOCITY


class Momentum(NamedTuple):
    beta: float
    lookahead: float

    @classmethod
    def of(cls, point: Point, step: float) -> "Momentum":
        """For steps that take this time."""
        beta = float(point.beta(step))
        return cls(beta, beta * (point.momentum_kind == "nesterov"))


@helper(inline=False)
def scale(xi: np.ndarray, variances: np.ndarray, out: np.ndarray) -> None:
    """The direction in which an example moves whitened weights."""
    for j in range(len(xi)):
        out[j] = variances[j] * xi[j]


@helper(inline=False)
def move(w: np.ndarray, decay: float, amount: float, xi: np.ndarray) -> None:
    kept = 1 - decay
    for j in range(len(xi)):
        w[j] = kept * w[j] + amount * xi[j]


@helper(inline=False)
def accelerate(momentum: Momentum, w: np.ndarray, V: np.ndarray, decay: float, amount: float, xi: np.ndarray) -> None:
    """V ← βV + (1 − β)Δ and J ← J + V."""
    beta, lookahead = momentum
    decay, amount = (1 - beta) * decay, (1 - beta) * amount
    for j in range(len(xi)):
        old = V[j]
        new = beta * old + (amount * xi[j] - decay * w[j])
        new = 0.0 if abs(new) < SMALLEST_VELOCITY else new
        V[j], w[j] = new, w[j] + (new + lookahead * (new - old))
