"""The averages over fresh examples that drive a committee machine, whose unit k gets the signal d_k = f a_k g′(x_k).

Write x = R y + u. For the square loss f = w·g(h) + σν, with h = (x, y) and w = (−a, b). Stein's lemma then gives

    V_kj = a_k [w_j A_kj + δ_kj Σ_i w_i (E_ki − C_ki A_ki)/C_kk]        with columns V_x and V_y
    ⟨d yᵀ⟩ = V_x R + V_y        ⟨d uᵀ⟩ = V_x P        ⟨f g(x)⟩ = G w
    ⟨d_k d_l⟩ = a_k a_l (F_kl + σ² A_kl)        F_kl = ⟨g′(x_k) g′(x_l) (w·g(h))²⟩

from the tables of `model.pairs`. F has a closed form for erf, square and linear units. All else takes Sobol points.
"""

import math
from typing import NamedTuple

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.model import pairs
from learndyn.model.activations import ERF, IDENTITY, SQUARE
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.committee_measures import flip_chance, labels_of, noises, root, sobol_normals
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR
from learndyn.model.units import Activation


class Averages(NamedTuple):
    dy: np.ndarray  # ⟨d yᵀ⟩
    du: np.ndarray  # ⟨d uᵀ⟩
    across: np.ndarray  # the overlaps of the mean forces' parts across the teachers: ⟨d uᵀ⟩ P⁻¹ ⟨u dᵀ⟩
    dd: np.ndarray  # ⟨d dᵀ⟩
    fg: np.ndarray  # ⟨f g(x)⟩


def has_tables(point: Point) -> bool:
    """Whether the force is the square loss's, on the teacher network's output."""
    return point.rule == BUILTIN_RULES["adaline"] and point.labels == LINEAR


def is_analytic(point: Point) -> bool:
    """Whether every average has a closed form."""
    return has_tables(point) and pairs.has_closed_form(point) and point.activation in (ERF, SQUARE, IDENTITY)


def diffusion(point: Point) -> float:
    """The factor on η²⟨d dᵀ⟩ in dP/dt."""
    return 1.0 if point.mode == "online" else point.step / point.batch_ratio


def is_sampled(point: Point) -> bool:
    return not has_tables(point) or (diffusion(point) > 0 and not is_analytic(point))


def seconds(point: Point, count: int, distinct: int) -> float:
    """Roughly what the averages take, from `count` Sobol points and with so many `distinct` entries of P."""
    K, M = point.units
    total = 4e-5 + 4e-9 * K * K * (K + M)
    if has_tables(point):
        total += pairs.seconds(point) * (1.0 if pairs.has_closed_form(point) else min(1.0, 4 * distinct / (K * K + K)))
    if is_sampled(point):
        return total + 1e-4 + count * (3e-8 + 2e-8 * K)
    return total + 1.5e-8 * distinct * (K + M) ** 2 * (point.activation == ERF and diffusion(point) > 0)


@kernel
def _stein(
    T: np.ndarray, C: np.ndarray, P: np.ndarray, w: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """dy, du, across and fg, from the tables T = (G, A, E)."""
    K, M = len(P), len(C) - len(P)
    V, dy, du, across, fg = np.empty((K, K + M)), np.zeros((K, M)), np.zeros((K, K)), np.zeros((K, K)), np.zeros(K)
    for k in range(K):
        bend = 0.0
        for i in range(K + M):
            V[k, i] = -w[k] * w[i] * T[1, k, i]
            bend += w[i] * (T[2, k, i] - C[k, i] * T[1, k, i])
            fg[k] += T[0, k, i] * w[i]
        if C[k, k] > 0:  # or else it would multiply zeros
            V[k, k] -= w[k] * bend / C[k, k]
        for m in range(M):
            dy[k, m] = V[k, K + m]
        for j in range(K):
            for m in range(M):
                dy[k, m] += V[k, j] * C[j, K + m]
            for i in range(K):
                du[k, i] += V[k, j] * P[j, i]
        for j in range(k + 1):
            for i in range(K):
                across[k, j] += du[k, i] * V[j, i]
            across[j, k] = across[k, j]
    return dy, du, across, fg


@kernel
def _erf_F(C: np.ndarray, A: np.ndarray, w: np.ndarray, like: np.ndarray) -> np.ndarray:
    """A factor g′(x_k) only turns C_ij into C_ij − C_ik C_kj/(1 + C_kk). F_kl equals the entry at `like[k, l]`."""
    K, size = len(like), len(C)
    F, first, second, n = np.empty(K * K), np.empty(size), np.empty(size), np.empty(size)
    for k in range(K):
        for j in range(K):
            if like[k, j] < k * K + j:
                F[k * K + j] = F[like[k, j]]
                continue
            for i in range(size):
                first[i] = C[i, k] / math.sqrt(1 + C[k, k])
            for i in range(size):
                second[i] = (C[i, j] - first[i] * first[j]) / math.sqrt(1 + C[j, j] - first[j] ** 2)
                n[i] = math.sqrt(1 + C[i, i] - first[i] ** 2 - second[i] ** 2)
            total = 0.0
            for i in range(size):
                for m in range(i + 1):
                    c = C[i, m] - first[i] * first[m] - second[i] * second[m]
                    total += (1 if i == m else 2) * w[i] * w[m] * math.asin(c / (n[i] * n[m]))
            F[k * K + j] = 2 / math.pi * A[k, j] * total
    return F.reshape(K, K)


def _square_F(C: np.ndarray, w: np.ndarray) -> np.ndarray:
    """By Wick's theorem."""
    X = C * w
    XC, trace = X @ C, np.trace(X)
    return 4 * ((trace**2 + 2 * np.vdot(X, X.T)) * C + 4 * trace * XC + 8 * X @ XC)


class Tabulated:
    """The averages of the square loss. `like` points from each entry of P to the first that equals it by symmetry."""

    def __init__(self, point: Point, like: np.ndarray) -> None:
        self._point, self._like, self.pairs = point, like, pairs.Pairs(point)
        self._has_dd, self._none = diffusion(point) > 0 and is_analytic(point), np.zeros(like.shape)
        # Rows: w for the mean label, for a label that is kept, and for one that is flipped.
        self._w = point.teacher_head * np.outer([1 - 2 * point.label_noise, 1, -1], np.ones(sum(point.units)))

    def _F(self, C: np.ndarray, A: np.ndarray, w: np.ndarray) -> np.ndarray:
        name, K = self._point.activation.name, len(self._like)
        if name == ERF.name:
            return _erf_F(C, A, w, self._like)
        return _square_F(C, w)[:K, :K] if name == SQUARE.name else w @ C @ w

    def __call__(self, R: np.ndarray, P: np.ndarray, a: np.ndarray, time: float, norm: float) -> Averages:
        point, C, K = self._point, pairs.covariance(R, P), len(a)
        T, dd = self.pairs(C), self._none
        self._w[:, :K] = -a
        dy, du, across, fg = _stein(T, C, P, self._w[0])
        if self._has_dd:
            dd = self._F(C, T[1], self._w[1])
            if point.label_noise:
                dd = dd + point.label_noise * (self._F(C, T[1], self._w[2]) - dd)
            if point.teacher_noise:
                dd = dd + point.teacher_noise**2 * T[1, :K, :K]
            dd = dd * a * a[:, None]
        return Averages(dy, du, across, dd, fg)


class Sampled:
    """The averages of any force, over fixed Sobol points (y, z), with u = √P z."""

    def __init__(self, point: Point, count: int, scrambling: int) -> None:
        K, M = point.units
        normals = sobol_normals.__wrapped__(count, M + K + noises(point), scrambling)  # too large to keep
        self._z, self._S = normals[:, : M + K].T.copy(), labels_of(point, normals[:, :M], normals[:, M + K :])
        self._g, self._force, self._flip = Activation.of(point.activation), Force(point), flip_chance(point)

    def has_jumps(self) -> bool:
        """Whether the force or the activation's slope jumps, as far as a scan shows."""
        x = np.linspace(-5, 5, 4000)
        scans = np.vstack((self._g.with_slope(x)[1], self._force(x, self._S[:4, None], norm=1.0, time=1.0)))
        return bool((abs(np.diff(scans, 2)).max(axis=1) > 0.01 * abs(scans).max(axis=1)).any())

    def __call__(self, R: np.ndarray, P: np.ndarray, a: np.ndarray, time: float, norm: float) -> Averages:
        L, M, count = root(P), R.shape[1], len(self._S)
        g, slopes = self._g.with_slope(np.hstack((R, L)) @ self._z)
        o = a @ g
        f = self._force(o, self._S, norm, time)
        ff = f * f
        if self._flip:
            flipped = self._force(o, -self._S, norm, time)
            f, ff = f + self._flip * (flipped - f), ff + self._flip * (flipped * flipped - ff)
        dz = a[:, None] * ((slopes * f) @ self._z.T) / count
        dd = a * a[:, None] * ((slopes * ff) @ slopes.T) / count
        return Averages(dz[:, :M].copy(), dz[:, M:] @ L, dz[:, M:] @ dz[:, M:].T, dd, g @ f / count)
