"""The closures that follow the whole density P(u|y), on a grid that is rebuilt as the density moves."""

import math

import numpy as np
from scipy.special import ndtr

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import LARGEST_Q
from learndyn.model.point import Point
from learndyn.theory.replica.breakpoints import FoldedForce
from learndyn.theory.replica.closure import Closure, teacher_nodes
from learndyn.theory.replica.mesh import Layout, remap
from learndyn.theory.replica.saddle import Saddle
from learndyn.theory.replica.transport import Grid, march

# Work is counted in steps of one cell, so that where a point stops does not depend on the machine.
_MOST_WORK = 1.5e8
_TAIL = 1e-11
_NARROWEST = 1e-13  # over √C
_SQUEEZED = "train_error is missing: it would count examples that are wrong by less than the grid resolves"
_CAPPED = "the replicas' overlap reached the largest value that the solver resolves; this shifts errors by about 0.003"


class LargeAlpha(Closure):
    """Φ = (u − ⟨u⟩_y)/C, the limit of the saddle point as r → 0."""

    least_error = 0.01
    unresolved = f"the grid does not resolve gen_error within {least_error} of 0 or 1; use solver 'replica_gaussian'"

    def __init__(self, point: Point) -> None:
        super().__init__(point)
        self.y, self.weights = teacher_nodes(24, 0.5, 5.5)
        self.folded = FoldedForce(point)
        self.work = 0.0
        self._at_zero, self._squeezed = math.inf, False
        self.overlaps = np.r_[self.R, self.C, np.zeros(self.y.size)]  # then the shifts m − Ry
        mean, scale = self.R * self.y, math.sqrt(self.C)
        low, high = mean.min() - 7 * scale, mean.max() + 7 * scale
        faces, sharp = self._faces(mean, np.full(mean.size, scale), np.linspace(low, high, 200))
        z = (faces[:, None] - mean) / scale
        self._adopt(faces, sharp, np.where(z[1:] < 0, np.diff(ndtr(z), axis=0), -np.diff(ndtr(-z), axis=0)))
        self.folded.check(self.grid.centres, self.masses @ self.weights)

    def _adopt(self, faces: np.ndarray, sharp: np.ndarray, masses: np.ndarray) -> None:
        self.masses = masses
        centres, force = (faces[1:] + faces[:-1]) / 2, np.zeros((len(masses), 3))
        after, before = np.isin(faces[:-1], sharp), np.isin(faces[1:], sharp)
        places = np.select([after & ~before, before & ~after], [faces[:-1], faces[1:]], centres)
        self.grid = Grid(faces, centres, np.diff(faces), places, self.y, self.weights, force, np.zeros_like(masses))

    def _layout(self, mean: np.ndarray, spread: np.ndarray, low: float, high: float) -> Layout:
        scale = math.sqrt(self.C)
        first, last = mean.min() - 6 * scale, mean.max() + 6 * scale
        marks = self.folded.breakpoints(first, last, scale, max(first - low, high - last, 0))
        return Layout.of(self.y, mean, spread, marks, scale, self._at_zero)

    def _faces(self, mean: np.ndarray, spread: np.ndarray, support: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Faces with room for the support to move and to jump, and the sharp breakpoints among them."""
        self.folded.follow(self.R, self.C, self.time)
        if self.dynamics.online:
            support = np.r_[support, support + self.dynamics.eta * self.folded(support)]
        low, high = min(support.min(), mean.min()), max(support.max(), mean.max())
        room = 1.5 * math.sqrt(self.C)
        low, high = low - room - 0.3 * (mean.min() - low), high + room + 0.3 * (high - mean.max())
        layout = self._layout(mean, spread, low, high)
        return layout.faces(low, high), layout.sharp

    def _watch_zero(self) -> None:
        """A force that fades out at u = 0, as AdaTron's does, squeezes the wrong examples against 0 for ever.

        The training error counts them however close they are, so the cells there must shrink with them.
        """
        u, held, least = self.grid.centres, self.masses @ self.weights, _NARROWEST * math.sqrt(self.C)
        near, far = np.abs(self.folded(np.array([[-1, 1], [-1e4, 1e4]]) * least)).max(axis=1)
        push = held * np.abs(self.folded(u))
        fades = near < 1e-3 * far and push.sum() > 0
        self._at_zero = max(0.02 * push @ np.abs(u) / push.sum(), least) if fades else math.inf
        self._squeezed |= bool(fades and held[(-2 * least < u) & (u < 0)].sum() > 3e-3)

    def caveat(self) -> str:
        return _SQUEEZED if self._squeezed else ""

    def _adapt(self) -> None:
        """Rebuild the grid if its cells are too wide, needlessly narrow, or if a tail nears an end."""
        faces, u, widths = self.grid[:3]
        mean = u @ self.masses
        squares = self.masses * (u[:, None] - mean) ** 2
        spread, tails = np.sqrt(squares.sum(axis=0)), (self.masses + squares / self.C) @ self.weights
        self.folded.follow(self.R, self.C, self.time)
        self._watch_zero()
        excess = widths / self._layout(mean, spread, faces[0], faces[-1]).widths(u)
        narrowest = widths.argmin()
        wasteful = excess[narrowest] < 0.7 and excess[max(narrowest - 3, 0) : narrowest + 4].max() < 0.7
        if excess[tails > _TAIL].max() > 1.5 or wasteful or max(tails[0], tails[-1]) > 100 * _TAIL:
            held = (tails.cumsum() > _TAIL) & (tails[::-1].cumsum()[::-1] > _TAIL)
            new_faces, sharp = self._faces(mean, spread, u[held])
            self._adopt(new_faces, sharp, remap(self.masses, faces, new_faces))
            self.work += 100 * u.size

    def _close(self) -> float:
        """Bring `grid.correction` up to date, and return the mean size of its slope."""
        return 0.0

    def advance(self, time: float) -> None:
        force = self.folded.force
        while self.time < time and self.Q <= LARGEST_Q:
            if self.work > _MOST_WORK:
                raise Unsupported(
                    "the grid needs too many steps, as the weights move fast for their length; ask for earlier "
                    "times, lower eta or weight_decay, or use solver 'replica_gaussian'"
                )
            stiffness = self._close()
            longest = 1e-3 * (1 + self.time) if "time" in force.definition.asks else math.inf
            self.time, steps = march(
                self.grid, self.dynamics, force.address, force.state, self.folded.varies, self.masses,
                self.overlaps, self.time, float(time), longest, stiffness, 100 if self.folded.varies else 400,
            )  # fmt: skip
            force.check()
            self.R, self.C = self.overlaps[:2]
            self.folded.check(self.grid.centres, self.masses @ self.weights)
            self.work += (steps + 10) * len(self.masses)
            self.check_resolution()
            self._adapt()

    def error(self, noise: float = 0.0) -> float:
        faces, u, widths = self.grid[:3]
        if not noise:
            return math.nan if self._squeezed else float((u < 0) @ self.masses @ self.weights)
        z = np.minimum(np.abs(faces), 40 * noise) / noise
        integral = np.minimum(faces, 0) + noise * (z * ndtr(-z) - np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))
        chance = np.where(widths > 1e-4 * noise, np.diff(integral) / widths, ndtr(-u / noise))
        return float(chance @ self.masses @ self.weights)

    def quantiles(self, z: np.ndarray) -> np.ndarray:
        below = np.r_[np.zeros((1, self.y.size)), self.masses.cumsum(axis=0)]
        return np.stack([np.interp(ndtr(z), column / column[-1], self.grid.faces) for column in below.T], axis=1)


class ReplicaSymmetric(LargeAlpha):
    """Φ from the saddle point. Between solutions, only its difference from the large-α form is frozen."""

    def __init__(self, point: Point) -> None:
        super().__init__(point)
        self.saddle = Saddle(self.dynamics.alpha, self.weights)

    def _close(self) -> float:
        before, u, correction = self.saddle.work, self.grid.centres, self.grid.correction
        correction[:] = self.saddle.correction(self.grid.places, self.masses, self.overlaps[2:], self.C)
        self.work += self.saddle.work - before
        return float((self.masses * np.abs(np.gradient(correction, u, axis=0))).sum(axis=0) @ self.weights)

    def caveat(self) -> str:
        return super().caveat() or (_CAPPED if self.saddle.capped else "")
