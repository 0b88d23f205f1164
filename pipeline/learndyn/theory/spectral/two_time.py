"""The correlation C(t, s) = J(t)·J(s) and the response G(t, s) = ∫ρ e(t − s) of one point (WLT eqs. 5 and 8)."""

import numpy as np

from learndyn.theory.spectral.band import Band
from learndyn.theory.spectral.bias import BiasModes
from learndyn.theory.spectral.modes import evolve, nearest_steps
from learndyn.theory.spectral.setting import Setting
from learndyn.theory.spectral.student import parts


def two_time(s: Setting, band: Band, times: np.ndarray) -> dict[str, np.ndarray]:
    """C and G (time, waiting_time) of the weights themselves, not of their average over a window.

    G is 0 before the field acts. With steps, a field at s first moves the weights at s + step, so G(s, s) = 0.
    """
    s = s._replace(window=0 * s.window)
    bias = BiasModes(s, band) if s.bias_moves.item() else None
    finite = np.isfinite(times)
    pieces = [parts(s, band, t, bias) for t in (times[finite], times[~finite]) if len(t)]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(piece, name) for piece in pieces], axis=-1)[:, 0]

    u, weight, step = band.u[:, 0], band.weight[:, 0], s.step.item()
    terms = [(weight, "r"), (weight * s.P0**2, "e"), (weight * u * s.residual, "h")]
    if pieces[0].j is not None:
        terms.append((weight * u, "j"))
    C = sum((w * joined(name)).T @ joined(name) for w, name in terms) + np.zeros((len(times),) * 2)

    k = s.g * band.u + s.decay

    def decayed(lags: np.ndarray) -> np.ndarray:
        e = evolve(k, np.where(np.isinf(lags), 0, lags), s.step, s.window).e
        return np.where(np.isinf(lags), k == 0, e)[:, 0]

    reached = nearest_steps(times, s.step[0]) * step if step else times
    G, heat = np.zeros(C.shape), weight * joined("heat")
    for i, waiting_time in enumerate(reached):
        lags = np.where(reached[i:] == waiting_time, 0, reached[i:] - waiting_time)
        thermal = heat[:, i] @ decayed(lags)
        C[i:, i] += thermal
        C[i, i + 1 :] += thermal[1:]
        G[i:, i] = np.where(lags < step / 2, 0, weight[:, 0] @ decayed(np.maximum(lags - step, 0)))
    return {"correlation": C, "response": G}
