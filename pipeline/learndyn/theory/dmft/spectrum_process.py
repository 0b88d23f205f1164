"""The effective process when the inputs have a spectrum.

In the whitened weights the inputs are white, so the examples' side of `dmft.process` stays. Only the weights change:
each of their coordinates belongs to a variance s, which multiplies the force on it. W begins with the teacher nodes,
on which B̂ = √w. Each coordinate of white inputs (the start, a U_i, a step's heat) then becomes one for every noise
node j. That node holds the share ν_j of the inputs' variance, and π_j = ν_j/s_j of the modes:

    x = θ + R z + Σ_m (O_m·W) e_m + Σ_i U_i Σ_j ρ_ji √π_j W_ji/√α
    G = α⟨f z⟩ B̂ + α Σ_m ⟨f e_m⟩ O_m,   G_ji += √(α π_j) ρ_ji ⟨f U_i⟩,   R B̂ + W ← a (R B̂ + W) + s G

The sampling noise of ⟨f e_m⟩ falls on the nodes in which the O_m lie. So ρ_ji² = 1 − load_j, with the load
α l_j/(M π_j), where l_j is the squared length of B̂ and all O_m within the node. It must stay below 1.
"""

import math

import numpy as np

from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.theory.dmft.basis import enlarged
from learndyn.theory.dmft.draws import Draws
from learndyn.theory.dmft.nodes import binning
from learndyn.theory.dmft.process import Process


class SpectrumProcess(Process):
    """`_slot` and `_rho` have a row for each noise node, and `_rho` includes √π."""

    def __init__(self, point: Point, force: Force, draws: Draws, steps: int, merged: int = 1) -> None:
        bins = binning(point)
        (self._teacher_s, w), (self._noise_s, nu), self._shares = bins.teacher, bins.noise, bins.shares
        self._B, self._isotropic = np.sqrt(w / w.sum()), np.sqrt(nu / nu.sum())
        self._nearest = np.abs(np.log(self._teacher_s[:, None] / self._noise_s)).argmin(axis=1)
        self._filled = np.bincount(self._nearest, self._B**2, len(nu))
        self._s = np.r_[self._teacher_s, self._noise_s]
        super().__init__(point, force, draws, steps, merged)

    def _start_across(self, P: float) -> np.ndarray:
        return np.r_[0 * self._B, P * self._isotropic]

    def summary(self) -> tuple[float, float, float]:
        return self.R, self.bias, self.W[len(self._B) :][: len(self._isotropic)] @ self._isotropic

    @property
    def load(self) -> np.ndarray:
        return self.point.alpha * self._filled / (self.draws.size * self._shares)

    def _new_coordinates(self) -> np.ndarray:
        first, self._length = self._length, self._length + len(self._noise_s)
        self._W, self._s = enlarged(self._W, self._length), np.concatenate([self._s, self._noise_s])
        return np.arange(first, self._length)

    def _register(self, rho: float | np.ndarray) -> None:
        if self._slot.shape[-1] < self.basis.rank:
            rows = len(self._shares)
            self._slot = np.column_stack([self._slot.reshape(rows, -1), self._new_coordinates()])
            self._rho = np.column_stack([self._rho.reshape(rows, -1), rho * np.sqrt(self._shares)])

    def _span(self, W: np.ndarray, unit: int = 0) -> np.ndarray:
        before, along = self.rank, super()._span(W, unit)
        if self.rank > before:
            squares, teacher = self.span.newest**2, len(self._B)
            self._filled += squares[teacher:].reshape(-1, len(self._shares)).sum(axis=0)
            self._filled += np.bincount(self._nearest, squares[:teacher], len(self._shares))
        return along

    def _own_kicks(self, W: np.ndarray) -> np.ndarray:
        return (self._rho * W[self._slot]).sum(axis=0)

    def _heat(self, variance: float) -> tuple[np.ndarray, np.ndarray]:
        return self._new_coordinates(), math.sqrt(variance) * self._isotropic

    def _push(self, c: np.ndarray, keep: float, duration: float) -> tuple[float, np.ndarray]:
        (rise, move), B = super()._push(c, keep, duration), self._B
        move[: len(B)] += rise * B
        move *= self._s
        if self.damping:  # of the whole increment, the decay's too, so that the fixed points stay
            decayed = (1 - keep) * self.W
            decayed[: len(B)] += (1 - keep) * self.R * B
            move = decayed + (move - decayed) / (1 + duration * self.damping * self._s)
        rise = B @ move[: len(B)]
        move[: len(B)] -= rise * B
        return rise, move


def new_process(point: Point, force: Force, draws: Draws, steps: int, merged: int = 1) -> Process:
    """The process of any perceptron."""
    return (SpectrumProcess if point.has_spectrum else Process)(point, force, draws, steps, merged)
