"""Exact paths of linear modes with momentum: τV′ + V = d − kc + noise and c′ = V, or the steps of that descent.

As in `relaxation`, one Gaussian draw crosses any leg of time, but the state is now (c, V), followed by the area under
c where that is averaged. The closed forms cancel badly at small k, at small τ and at critical damping. So a leg is
built by doubling one that is short enough for a power series, or a single step.
"""

import math
from typing import NamedTuple

import numpy as np

from learndyn.model.point import Point
from learndyn.simulation.batch.inertia import SHORTEST_MEMORY
from learndyn.simulation.batch.relaxation import NODES, WEIGHTS, Itinerary, Modes, compressed, without_quiet

_TERMS = 21  # of a power series whose terms fall as 1/n!


class _Leg(NamedTuple):
    """x → A·x + b·d + noise. The mode is the last axis of A, b and C, and the middle one of `lack`.

    Were no direction quiet, each mode's noise would have the covariance C. The true covariance is less by L·Lᵀ, where
    L = `lack`. Without heat both are None.
    """

    A: np.ndarray
    b: np.ndarray
    C: np.ndarray | None
    lack: np.ndarray | None


def _join(one: _Leg, two: _Leg, k: np.ndarray) -> _Leg:
    A, b = np.einsum("ijm,jkm->ikm", two.A, one.A), np.einsum("ijm,jm->im", two.A, one.b) + two.b
    A[0, 0] = np.where(k * b[0] < 0.5, 1 - k * b[0], A[0, 0])  # squaring a number near 1 would lose a slow decay
    C = lack = None
    if one.C is not None:
        C = np.einsum("ikm,jkm->ijm", np.einsum("ijm,jkm->ikm", two.A, one.C), two.A) + two.C
        if one.lack is not None and two.lack is not None:
            moved = (two.A.transpose(2, 0, 1) @ one.lack.swapaxes(0, 1)).swapaxes(0, 1)
            lack = compressed(np.concatenate([moved, two.lack], axis=2), np.diagonal(C).T)
    return _Leg(A, b, C, lack)


def _noise(C: np.ndarray, lack: np.ndarray | None, z: np.ndarray) -> np.ndarray:
    """From standard normals z (component, mode), by Cholesky's factor F. Over one or two steps C is singular."""
    F, rest, M = np.zeros_like(C), C, []
    for i in range(len(C)):
        root = np.sqrt(np.where(rest[i, i] > 1e-12 * C[i, i], rest[i, i], np.inf))
        F[:, i] = rest[:, i] / root
        rest = rest - F[:, None, i] * F[None, :, i]
        if lack is not None:
            M.append(lack[i] / root[:, None])
            lack = lack - F[:, i, :, None] * M[-1]
    return np.einsum("ijm,jm->im", F, without_quiet(z, np.concatenate(M)) if M else z)


class Oscillators:
    """The modes of a point with momentum, on their way through its times. With steps, V is the last one over `step`."""

    def __init__(self, modes: Modes, point: Point, way: Itinerary) -> None:
        self.k, self.step, self.quiet = k, s, _ = modes
        self.tau, self.way = max(point.memory_time, SHORTEST_MEMORY), way
        if s:
            self._share = s / (self.tau + s)  # 1 − β
            u = self._share * k * s
            self._kept = point.beta(s) * (1 - u * (point.momentum_kind == "nesterov"))
            # A step's eigenvalues are the roots of p(z) = z² − (1 − u + kept)z + kept. Its values at ±1, and the
            # product of the roots, bound their distance from the unit circle.
            slowest = np.minimum(np.minimum(u, 2 + 2 * self._kept - u), self._share) / 2
        else:
            slowest = np.minimum(k, 0.5 / self.tau)
        self.stable = bool((slowest[k > 0] > 0).all())
        self._lengths = list(way.lengths)
        if way.to_steady is not None and self.stable and k.any():  # by then every mode with k > 0 has decayed to 0
            self._lengths[way.to_steady] = 2 ** math.ceil(math.log2(800 / max(slowest[k > 0].min(), 1e-200)))

    def _one_step(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A, b, and the effect (component, mode, 1) of the step's normal number."""
        k, s, zero = self.k, self.step, np.zeros_like(self.k)
        V = np.array([-self._share * k, self._kept, zero])
        c = s * V + np.array([[1], [0], [0]])
        b = self._share * np.array([[s], [1], [s]]) + zero
        return np.array([c, V, c + np.array([[0], [0], [1]])]), b, b[..., None] / math.sqrt(s)

    def _series(self, t: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A, b, and the effects (component, mode, node) of the noise at the nodes of a quadrature over the time t.

        All follow from the response g to an impulse, τg″ + g′ + kg = 0 with g(0) = 0 and τg′(0) = 1, its integral h,
        and h's integral H.
        """
        k, tau, a = self.k, self.tau, np.zeros((_TERMS, len(self.k)))
        a[1], pull = t / tau, k * t * t / tau
        for n in range(2, _TERMS):
            a[n] = -(t / tau * (n - 1) * a[n - 1] + pull * a[n - 2]) / (n * (n - 1))
        powers, x = np.arange(_TERMS)[:, None], np.append((NODES + 1) / 2, 1.0)
        factors = [x**powers, powers * x ** (powers - 1) / t, t * x ** (powers + 1) / (powers + 1)]
        values = a.T @ np.array(factors)
        (g, slope, h), H = values[..., -1], t * t * (a / ((powers + 1) * (powers + 2))).sum(axis=0)
        A = np.array([[1 - k * h, tau * g, 0 * k], [-k * g, tau * slope, 0 * k], [t - k * H, tau * h, 0 * k + 1]])
        return A, np.array([h, g, H]), values[..., :-1] * np.sqrt(WEIGHTS * t / 2)

    def _leg(self, length: float, size: int, heated: bool) -> _Leg:
        if self.step:
            repeats = int(length)
            A, b, kick = self._one_step()
        else:
            fastest = max(1 / self.tau, math.sqrt(self.k.max() / self.tau))
            repeats = 2 ** max(math.ceil(math.log2(fastest) + math.log2(length)), 0)
            A, b, kick = self._series(math.ldexp(length, 1 - repeats.bit_length()))
        kick = kick[:size]
        C = np.einsum("imr,jmr->ijm", kick, kick) if heated else None
        lack = kick * self.quiet[:, None] if heated and self.quiet is not None else None
        leg = unit = _Leg(A[:size, :size], b[:size], C, lack)
        for bit in bin(repeats)[3:]:
            leg = _join(leg, leg, self.k)
            if bit == "1":
                leg = _join(leg, unit, self.k)
        return leg

    def sample(self, start: np.ndarray, drive: np.ndarray, z: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """As `relaxation.sample`, from V = 0. The standard normals z are (component, leg, mode)."""
        x = np.zeros((len(self._lengths) + 1, 1 if z is None else 2, 3, len(self.k)))
        x[0, 0, 0] = start
        legs: dict[tuple[float, int], _Leg] = {}
        for i, length in enumerate(self._lengths):
            if not length:
                x[i + 1, :, :2] = x[i, :, :2]
                continue
            size = 3 if self.way.averaged[i] else 2
            if (length, size) not in legs:
                legs = {(length, size): self._leg(length, size, z is not None)}
            A, b, C, lack = legs[length, size]
            x[i + 1, :, :size] = np.einsum("ijm,pjm->pim", A[:, :2], x[i, :, :2])
            x[i + 1, 0, :size] += b * drive
            if z is not None and C is not None:
                x[i + 1, 1, :size] += _noise(C, lack, z[:size, i])
        return self.way.read(x[:, :, 0], x[:, :, 2])

    def response(self, share: np.ndarray) -> np.ndarray:
        """G(t, s), from each mode's share in the mean over the weights. It is V(t) under a unit drive from s on."""
        last = np.array(self.way.last)
        G, x = np.zeros((len(last),) * 2), np.zeros((len(last), 2, len(self.k)))
        for i, length in enumerate(self._lengths):
            if length:
                A, b, _, _ = self._leg(length, 2, heated=False)
                x[last <= i] = np.einsum("ijm,sjm->sim", A, x[last <= i]) + b
            G[last == i + 1] = x[:, 1] @ share
        return G
