"""The student's bias, at any rate b and from any start (WLT eq. 2, whose figure 3 has b = 1).

The lag δ = m − θ drives the weights along Xᵀ1/N, whose spectral measure is uρ(u), and feels only that part:

    dj(u)/dt = gδ − (gu + λ) j(u)        dδ/dt = −bg (αδ − ∫ρ u j)

At N = inf the start, the labels' other parts and the thermal noise have no overlap with that direction.
"""

import numpy as np

from learndyn.theory.spectral.band import Band
from learndyn.theory.spectral.modes import evolve
from learndyn.theory.spectral.setting import Setting


def isolated_rates(s: Setting) -> tuple[np.ndarray, np.ndarray]:
    """The rates of the bias modes below and above the band, NaN where there is none.

    At a pole of δ's Laplace transform, with rate x = bg(α − F), F = ∫ρ gu/(k − x) solves
    (1 − b)F² − (1 + λ/g + (1 − b)α)F + α = 0. A root is a pole if |F| < √α. For b = g = 1 this is WLT's
    λ̃ = αλ/(1 + λ), for λ > √α − 1.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        b, decay = s.bias_rate, s.decay / s.g
        middle = 1 + decay + (1 - b) * s.alpha
        half = (middle + np.copysign(np.sqrt(middle**2 - 4 * (1 - b) * s.alpha), middle)) / 2
        F = np.array([s.alpha / half, half / (1 - b)])
        rate = np.where((np.abs(F) < np.sqrt(s.alpha)) & (b * s.g > 0), b * s.g * np.maximum(s.alpha - F, 0), np.nan)
    return np.fmin(*np.where(F > 0, rate, np.nan)), np.fmax(*np.where(F < 0, rate, np.nan))


class BiasModes:
    """The normal modes of δ and of j at the nodes, in the variables δ/√b and √(ρu) j, whose matrix is symmetric.

    The nodes need resolve only the bath's memory, so a narrow resonance or a mode close to an edge does no harm.
    """

    def __init__(self, s: Setting, band: Band) -> None:
        u, weight = band.u[1:, :, 0].T, band.weight[1:, :, 0].T
        root_b, size = np.sqrt(s.bias_rate), u.shape[1] + 1
        self._s, self._scale = s, np.hstack([1 / root_b, np.sqrt(weight * u)])
        matrix = np.zeros((len(u), size, size))
        matrix[:, range(size), range(size)] = np.hstack([s.bias_rate * s.g * s.alpha, s.g * u + s.decay])
        matrix[:, 1:, 0] = -s.g * root_b * self._scale[:, 1:]
        vectors = np.linalg.eigh(matrix)[1]

        # Rayleigh quotients as sums of squares give slow rates to a relative accuracy, as long times need.
        lag, along = root_b[..., None] * vectors[:, :1], vectors[:, 1:]
        misfit = np.sqrt(weight)[..., None] * lag - np.sqrt(u)[..., None] * along
        self._rates = s.g * ((misfit**2).sum(axis=1) + np.maximum(s.alpha - 1, 0) * lag[:, 0] ** 2)
        self._rates += s.decay * (along**2).sum(axis=1)
        self._rates[((s.decay == 0) & (s.alpha < 1))[:, 0], 0] = 0  # the bias and the weights fit m together
        self._amplitudes = vectors * vectors[:, :1] * ((s.m - s.theta0) / root_b)[..., None] / self._scale[..., None]

    def at(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """θ, and j at the nodes."""
        s = self._s
        mode = evolve(self._rates.T[..., None], t, s)
        # Early on, the change from the start is the accurate form: it is exactly 0 at t = 0.
        early = mode.e.min(axis=0) > 0.5 if s.memory.any() else mode.e[-1] > 0.5
        factor = np.where(early, -self._rates.T[..., None] * mode.h, mode.e)
        j = (self._amplitudes @ factor.swapaxes(0, 1)).swapaxes(0, 1)
        theta = np.where(early, s.theta0, s.m) - j[0]
        j[0] = 0
        return theta, j
