"""What a run needs of an integrator, and gradient descent with or without momentum."""

import abc
import math

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.reasons import STEP_TOO_LONG
from learndyn.functions.jit import kernel
from learndyn.simulation import problem
from learndyn.simulation.batch.learner import Learner, Work


class Stepper(abc.ABC):
    """Moves the state `w` along its `clock`, which counts steps if the point has them, and else time."""

    saved: tuple[str, ...] = ("w", "clock", "area")
    caveat = ""
    is_near_end = False  # whether the steps from now on may depend on `end`

    def __init__(self, learner: Learner) -> None:
        self.learner, self.point = learner, learner.point
        self.w, self.clock = learner.start.copy(), 0.0
        self.area = np.zeros_like(self.w)

    @abc.abstractmethod
    def step(self, mark: float, end: float) -> Work[None]:
        """Take one step towards `mark`. Only a stepper that can interpolate may pass it, and none may pass `end`.

        The first time that `end` would shorten a step, it only sets `is_near_end`, so that its state can be kept.
        """

    def read(self, mark: float) -> tuple[np.ndarray, np.ndarray]:
        """The state at the mark just reached, and (if weights are averaged) its integral since the last mark."""
        area, self.area = self.area, np.zeros_like(self.w)
        return self.w, area


@kernel
def _add_decayed(move: np.ndarray, w: np.ndarray, decay: float, undecayed: int) -> None:
    for i in range(len(w) - undecayed):
        move[i] += (1.0 - decay) * w[i]
    for i in range(len(w) - undecayed, len(w)):
        move[i] += w[i]


class GradientDescent(Stepper):
    """J += s(ηκ⟨fξ⟩ − λJ) + noise of variance 2Ts/N per weight. The area is the sum of the iterates."""

    saved = (*Stepper.saved, "heat")

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        point = self.point
        self.heat = problem.generator(point, problem.Stream.HEAT)
        self._amplitude = math.sqrt(2 * point.temperature * point.step / point.N)

    def _holding_decay(self, J: np.ndarray, move: np.ndarray, share: float = 1.0) -> float:
        """sλ of Mace & Coolen eq. 36: (1 − sλ)J + move + share · heat has Q = init_norm², in the mean over the heat."""
        point, Q = self.point, J.dot(J)
        along = J.dot(move) / Q
        room = point.init_norm**2 - 2 * point.temperature * point.step * share**2 - (move.dot(move) - along**2 * Q)
        if room < 0:
            raise Unsupported(STEP_TOO_LONG)
        return 1 + along - math.sqrt(room / Q)

    def _moved(self) -> Work[np.ndarray]:
        """The next state, before any rescaling."""
        point, learner = self.point, self.learner
        w = yield from learner.force_term(self.w, (self.clock + 0.5) * point.step, point.step)
        decay = point.step * point.weight_decay
        if point.constraint == "decay":
            decay = self._holding_decay(self.w[:-1], w[:-1])
        _add_decayed(w, self.w, float(decay), learner.undecayed)
        if self._amplitude:
            w += self._amplitude * learner.heat(self.heat)
        return w

    def step(self, mark: float, end: float) -> Work[None]:
        point, learner = self.point, self.learner
        w = yield from self._moved()
        if point.constraint == "normalize":
            learner.on_sphere(w)
        self.w = learner.canonical_state(w)
        self.clock += 1
        if point.averaging_time:
            self.area += w


class MomentumDescent(GradientDescent):
    """V ← βV + (1 − β)Δ and J ← J + V, where Δ is the step of plain descent: at J, or for Nesterov at J + βV."""

    saved = (*GradientDescent.saved, "V")

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.V = np.zeros_like(self.w)
        self._beta = self.point.beta(self.point.step)
        self._share = self.point.step / (self.point.memory_time + self.point.step)  # 1 − β, without cancellation

    def _moved(self) -> Work[np.ndarray]:
        point, learner, share, V = self.point, self.learner, self._share, self._beta * self.V
        at = self.w + V if point.momentum_kind == "nesterov" else self.w
        V += yield from learner.force_term(at, (self.clock + 0.5) * point.step, share * point.step)
        J, decay = at[: -learner.undecayed], share * point.step * point.weight_decay
        if point.constraint == "decay":
            decay = self._holding_decay(J, (self.w - at + V)[:-1], share)
        V[: len(J)] -= decay * J
        if self._amplitude:
            V += share * self._amplitude * learner.heat(self.heat)
        self.V = V
        return self.w + V


def descent_of(learner: Learner) -> GradientDescent:
    """The stepper of a point with a `step`."""
    return (MomentumDescent if learner.point.has_momentum else GradientDescent)(learner)
