"""The replica-symmetric saddle point (Mace & Coolen eq. 116), which gives Φ for a density P(u|y).

With r = (qQ − R²)/C, b = √r/(1 − r), d = (u − m)/√C, m = ⟨u⟩_y, and z standard normal:

    P(u|y) = ∫Dz p(u|z, y),  where p(u|z, y) ∝ M(u|y) exp(b d z)
    r = α ⟨(m − Ry)²/C + ∫Dz (⟨d⟩_z,y − √r z)²⟩
    Φ(u, y) = ⟨z⟩_u,y/√(rC)

The first line asks for a joint law of u and z with given marginals, which is matrix scaling (Sinkhorn).
"""

import math
from collections.abc import Sequence

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.functions.jit import kernel

# Φ is 0/0 at r = 0. Towards r = 1, z given u gets narrower than the nodes' spacing.
_LEAST, _MOST = 1e-6, 0.98
_Z = np.linspace(-6, 6, 49)
_NORMAL = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()
_MOST_SWEEPS = 5000


@kernel(fastmath=True)
def _scale(
    d: np.ndarray, p: np.ndarray, r: float, tolerance: float, potential: np.ndarray, mean_z: np.ndarray
) -> tuple[float, int]:
    """Find the joint law p_i G_ik, with G_ik ∝ normal_k exp(b(d_i z_k − √r potential_k)), for one y.

    Updates `potential` and fills `mean_z`. Returns ∫Dz (⟨d⟩_z − √r z)² and the number of sweeps.
    A plain sweep shrinks the residual by about r, so near the solution sweeps take heavy-ball momentum for that rate.
    """
    z, normal = _Z, _NORMAL
    b, gap = math.sqrt(r) / (1 - r), math.sqrt(1 - r)
    stride, momentum = 4 / (1 + gap) ** 2, ((1 - gap) / (1 + gap)) ** 2
    G, work = np.zeros((d.size, z.size)), np.zeros((4, z.size))
    shift, factor, column, last_move = work[0], work[1], work[2], work[3]
    sweeps, stale = 0, True
    while sweeps < _MOST_SWEEPS:
        if stale:  # absorb the scaling, before it overflows or the entries set to 0 matter
            for k in range(z.size):
                potential[k] -= shift[k] / (b * math.sqrt(r))
                column[k] = -z[k] * z[k] / 2 - b * math.sqrt(r) * potential[k]
                shift[k], factor[k] = 0.0, 1.0
            for i in range(d.size):
                top = -1e300
                for k in range(z.size):
                    G[i, k] = b * d[i] * z[k] + column[k]
                    top = max(top, G[i, k])
                for k in range(z.size):
                    G[i, k] = math.exp(G[i, k] - top) if G[i, k] - top > -40 else 0.0
        sweeps += 1
        for k in range(z.size):
            column[k] = 0.0
        for i in range(d.size):
            total = 0.0
            for k in range(z.size):
                total += G[i, k] * factor[k]
            share = p[i] / total
            for k in range(z.size):
                column[k] += share * G[i, k]
        residual = 0.0
        for k in range(z.size):
            residual += abs(column[k] * factor[k] - normal[k])
        if residual < tolerance:
            break
        stale = False
        for k in range(z.size):
            move = -math.log(min(max(column[k] * factor[k] / normal[k], 0.1), 10.0))
            last_move[k] = stride * move + momentum * last_move[k] if abs(move) < 0.3 and sweeps < 300 else move
            shift[k] += last_move[k]
            factor[k] = math.exp(shift[k])
            stale = stale or abs(shift[k]) > 8

    for k in range(z.size):
        potential[k] -= shift[k] / (b * math.sqrt(r))
        last_move[k] = 0.0
    moment = last_move
    for i in range(d.size):
        total = first = 0.0
        for k in range(z.size):
            total += G[i, k] * factor[k]
            first += G[i, k] * factor[k] * z[k]
        mean_z[i], share = first / total, p[i] * d[i] / total
        for k in range(z.size):
            moment[k] += share * G[i, k]
    mismatch = 0.0
    for k in range(z.size):
        if column[k] > 0:
            mismatch += normal[k] * (moment[k] / column[k] - math.sqrt(r) * z[k]) ** 2
    return mismatch, sweeps


class Saddle:
    """Follows the saddle point: each solution starts from the last one."""

    def __init__(self, alpha: float, weights: np.ndarray) -> None:
        self.alpha, self.weights = alpha, weights
        self.r, self.capped = _LEAST, False
        self.work = 0.0  # in steps of one cell
        self._slope = -1.0
        self._potential = np.tile(_Z**2 / 2, (weights.size, 1))

    def correction(self, u: np.ndarray, masses: np.ndarray, shift: np.ndarray, C: float) -> np.ndarray:
        """Φ − (u − m)/C as (cell, y), for shift = m − Ry. It is constant beyond the last mass to speak of."""
        mean = u @ masses
        d, p = (u - mean[:, None]) / math.sqrt(C), np.ascontiguousarray(masses.T)
        held = [np.flatnonzero(row > 1e-13) for row in p]
        rows = [(d[j, cells], p[j, cells] / p[j, cells].sum(), np.empty(cells.size)) for j, cells in enumerate(held)]
        r = self._root(self.weights @ shift**2 / C, rows)
        columns = [np.interp(d[j], at, mean_z / math.sqrt(r) - at) for j, (at, _, mean_z) in enumerate(rows)]
        return np.stack(columns, axis=1) / math.sqrt(C)

    def _excess(self, r: float, displacement: float, rows: Sequence[tuple[np.ndarray, ...]]) -> float:
        total = displacement
        for (d, p, mean_z), weight, potential in zip(rows, self.weights, self._potential, strict=True):
            tolerance = 1e-5 * math.sqrt(r) / max(weight * self.weights.size, 1e-2)
            mismatch, sweeps = _scale(d, p, r, tolerance, potential, mean_z)
            if sweeps >= _MOST_SWEEPS:
                raise Unsupported("the saddle point was not found; use solver 'replica_large_alpha' or 'dmft'")
            self.work += d.size * (sweeps + 20) / 8
            total += weight * mismatch
        return self.alpha * total - r

    def _root(self, displacement: float, rows: Sequence[tuple[np.ndarray, ...]]) -> float:
        """Secant steps, with bisection as a safeguard. r stays at an end of its range if there is no root inside."""
        r, excess = self.r, self._excess(self.r, displacement, rows)
        low, high = -math.inf, math.inf
        for attempt in range(60):
            low, high = (r, high) if excess > 0 else (low, r)
            if abs(excess) < 1e-4 or high - low < 1e-5 or low >= _MOST or high <= _LEAST:
                break
            guess = min(max(r - excess / self._slope, _LEAST, r - 0.2), _MOST, r + 0.2)
            if not low < guess < high or attempt > 8:
                guess = (max(low, _LEAST) + min(high, _MOST)) / 2 if high - low < 1 else guess
            following = self._excess(guess, displacement, rows)
            self._slope = min((following - excess) / (guess - r), -0.01)
            r, excess = guess, following
        self.r, self.capped = r, self.capped or r >= _MOST
        return r
