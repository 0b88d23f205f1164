"""The correlation C(t, s) = J(t)·J(s) and the response G(t, s) = ∫ρ e(t − s) of one point (WLT eqs. 5 and 8)."""

from collections.abc import Callable

import numpy as np

from learndyn.theory.spectral.band import Band
from learndyn.theory.spectral.bias import BiasModes
from learndyn.theory.spectral.modes import lagged, nearest_steps
from learndyn.theory.spectral.setting import Setting
from learndyn.theory.spectral.student import parts


def heat_and_response(
    s: Setting, k: np.ndarray, times: np.ndarray, mean: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The heat's part of C, and G, from the mean over modes of rates k (nodes, 1). The setting holds single numbers.

    G is 0 before the field acts. With steps, a field at s first moves the weights at s + step, so G(s, s) = 0.
    """
    reached = nearest_steps(times, s.step) * s.step if s.step else times
    C, G = np.zeros((2, len(times), len(times)))
    for i, waiting_time in enumerate(reached):
        lags = np.where(reached[i:] == waiting_time, 0, reached[i:] - waiting_time)
        covariance, impulse = lagged(k, waiting_time, lags, s)
        C[i:, i] = C[i, i:] = 2 * s.T * mean(covariance)
        G[i:, i] = np.where(lags < s.step / 2, 0, mean(impulse))
    return C, G


def two_time(s: Setting, band: Band, times: np.ndarray) -> dict[str, np.ndarray]:
    """C and G (time, waiting_time) of the weights themselves, not of their average over a window."""
    s = s._replace(window=0 * s.window)
    bias = BiasModes(s, band) if s.bias_moves.item() else None
    finite = np.isfinite(times)
    pieces = [parts(s, band, t, bias) for t in (times[finite], times[~finite]) if len(t)]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(piece, name) for piece in pieces], axis=-1)[:, 0]

    u, weight, s = band.u[:, 0], band.weight[:, 0], s.single
    terms = [(weight, "r"), (weight * s.P0**2, "e"), (weight * u * s.residual, "h")]
    if pieces[0].j is not None:
        terms.append((weight * u, "j"))
    heat, G = heat_and_response(s, s.g * u + s.decay, times, weight[:, 0].dot)
    return {"correlation": sum((w * joined(name)).T @ joined(name) for w, name in terms) + heat, "response": G}
