"""The gradient flow at T = 0, from the start until it is close to the minimiser J*. With d = J − J*,

    dd/dt = −λd + α⟨Y Δf⟩,      Δf = f(x* + Y·d) − f(x*).

d = 0 is an exact fixed point, so every error is relative to |d|, however small that has become.
"""

import math
from typing import NamedTuple

import numpy as np

from learndyn.analysis.phase.convex import chebyshev
from learndyn.analysis.phase.convex.basis import Basis, sobol_ranks
from learndyn.analysis.phase.convex.curvature import FoldedForce
from learndyn.analysis.phase.convex.examples import Nodes, draw_fields
from learndyn.analysis.phase.convex.readout import FreshExamples, FreshLoss, Readout, TrainingExamples
from learndyn.model.point import Point
from learndyn.theory.dmft.site import Cavity


class Accuracy(NamedTuple):
    """The settings of one curve."""

    order: int  # Gauss nodes in a panel
    examples: int  # on a node
    tolerance: float  # the share of Δf that may lie outside the basis
    pace: float  # a step, as a share of the time so far and of the time in which d fades
    closeness: float  # |d|/P, below which the flow counts as linear
    smoothing: float  # the width in x given to the step of the training error, as a share of min(|J*|, 1)
    seed: int = 0


class OutOfWork(Exception):
    """The flow is too stiff for the work that is allowed."""


def fastest_rate(alpha: float, weights: np.ndarray, c: np.ndarray) -> float:
    """The upper edge of the spectrum of α⟨c ξξ⟩. Curvatures that almost no example has are cut off."""
    c, weights = c[::4], 4 * weights[::4]  # a quarter of the examples is plenty
    order = np.argsort(-c)
    c = np.minimum(c, c[order[np.searchsorted(np.cumsum(weights[order]), 1e-5)]])
    y = (c.max() + 1e-300) * (1 + np.geomspace(0.02, 4 + math.sqrt(alpha), 12))[:, None]
    return float((y[:, 0] + alpha * (c * y / (y - c)) @ weights).min())


class Transient:
    """The flow of one sample of examples. Basis vector 0 is the teacher, and 1 is the rest of J*."""

    def __init__(
        self, point: Point, cavity: Cavity, nodes: Nodes, error: str, noise: float, accuracy: Accuracy
    ) -> None:
        """`noise` is the input noise of an error on the training examples."""
        count = accuracy.examples
        ranks = sobol_ranks(len(nodes.x), count, count // 2, accuracy.seed)
        self.point, self.cavity, self.nodes, self.accuracy = point, cavity, nodes, accuracy
        self._force, self._x, self._branch = FoldedForce(point), *np.repeat([nodes.x, nodes.branch], count, axis=1)
        self.steady_force = self._force(self._x, self._branch)
        self.curvature = self._force.curvature(nodes.x, nodes.branch)

        z, w = draw_fields(nodes, ranks)
        known = [np.ones(z.shape), nodes.across[:, None] * z - nodes.along[:, None] * w]
        if point.teacher_noise:  # u no longer fixes the rest of z and w
            known.append(nodes.along[:, None] * z + nodes.across[:, None] * w)
        self.basis = Basis(point.alpha, nodes.weight, known, count // 2 - 3, ranks)
        self.basis.add(z.ravel())
        self.basis.add(w.ravel(), self.steady_force)
        self.d = np.zeros(self.basis.capacity)
        self.d[:2] = point.start_overlaps[0] - cavity.R, -cavity.P
        if point.start_overlaps[1]:
            self.d[self.basis.add()] = point.start_overlaps[1]

        self.readout: Readout = FreshLoss(point, cavity, z.size) if error == "loss" else FreshExamples(cavity, z.size)
        if noise:
            self.readout = TrainingExamples(cavity, point.alpha, self.basis.weights, self._x, noise)
        self.time, self.work, self.most_work = 0.0, 0.0, math.inf
        self._force_size = math.sqrt(self.basis.weights @ self.steady_force**2)
        self.impulse = np.zeros(z.size)  # ∫ exp(−λ(t − s)) Δf(s) ds
        self.history: list[tuple[float, float, float]] = []  # t, E∞ − E(t) and |d|

    def _velocity(self, d: np.ndarray, within_span: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the field of d, and Δf."""
        shift = self.basis.field(d)
        change = self._force(self._x + shift, self._branch, self.basis.weights) - self.steady_force
        self.work += (self.basis.size + 40) * len(shift)
        if self.work > self.most_work:
            raise OutOfWork
        decay = self.point.weight_decay * d
        # Once d lies in the null space, it has no field, and what is left of Δf is rounding.
        floor = 1e-8 * float(np.linalg.norm(decay)) + 1e-14 * self._force_size
        return self.basis.drift(change, self.accuracy.tolerance, within_span, floor) - decay, shift, change

    def run(self, distance: float, within_span: bool) -> None:
        """Go on until |d| is below `distance`. See `Basis.drift` for `within_span`."""
        decay, alpha, pace = self.point.weight_decay, self.point.alpha, self.accuracy.pace
        checked, fastest, margin = math.inf, 0.0, 1.1
        velocity, shift, change = self._velocity(self.d, within_span)
        while True:
            size, speed = float(np.linalg.norm(self.d)), float(np.linalg.norm(velocity))
            self.history.append((self.time, self.readout.drop(self.d, shift), size))
            if size < distance:
                return
            if size < 0.8 * checked and checked > 1e-2 * self.cavity.P:
                c = self._force.curvature(self._x + shift, self._branch, 1e-3 * size)
                checked, fastest = size, decay + fastest_rate(alpha, self.basis.weights, c)
            h = pace * min(1 / fastest + self.time, size / speed)
            stages = chebyshev.stages_for(h * margin * fastest)
            d = chebyshev.step(lambda d: self._velocity(d, within_span)[0], self.d, velocity, h, stages)
            after = self._velocity(d, within_span)
            # On a convex cost the speed can only fall. If it rises, some mode is faster than the band.
            if not np.linalg.norm(after[0]) < 1.2 * speed:
                margin *= 1.5
                self.history.pop()
                continue
            self.impulse = math.exp(-decay * h) * (self.impulse + h / 2 * change) + h / 2 * after[2]
            self.d, self.time, (velocity, shift, change) = d, self.time + h, after
