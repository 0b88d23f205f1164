"""The gradient flow with noise, from heat or from fresh samples: Runge-Kutta steps chosen before the noise is seen.

The classical fourth-order step is applied to w − W(t), where W is the heat. Its two middle stages see
W = ΔW/2 + √h (√3 z ± z′)/4, with standard normals z and z′. This gives each stage the variance of W(h/2), and
Simpson's rule the variance of ∫W, so the step has weak order 2, and at least 3 for a linear force.

Each step is a dyadic part of the leg between two marks, and W is refined by midpoints that are tied to their
place in the leg. So neighbouring points follow one Brownian path even where their steps differ.
"""

import math
from typing import Any

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.model.schedules import INVERSE_TIME
from learndyn.simulation import problem
from learndyn.simulation.batch.learner import Learner, Work, length
from learndyn.simulation.batch.reasons import COLLAPSE
from learndyn.simulation.batch.stepper import Stepper

_DEEPEST = 50
_STEP_TIMES_RATE = 0.5
FIRST_STEP = 1e-8  # for rules that depend on time, as E(t) starts with a square root


class BrownianTree:
    """W over the halves, quarters, ... of a leg of length 1. Node 1 is the leg; node n has the halves 2n, 2n + 1."""

    def __init__(self, learner: Learner, leg: int) -> None:
        self._learner, self._leg = learner, leg
        self._random = problem.generator(learner.point, problem.Stream.HEAT)
        self._origin: Any = self._random.bit_generator.state
        self._path: dict[int, tuple[int, np.ndarray, np.ndarray]] = {}

    def normal(self, node: int) -> np.ndarray:
        """The node's own normal vector of heat."""
        bits = self._random.bit_generator
        assert isinstance(bits, np.random.PCG64)
        bits.state = self._origin
        # An odd multiplier (the golden ratio) scatters the nodes; strides of powers of 2 would correlate them.
        bits.advance(((self._leg << 64) + node) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)
        return self._learner.heat(self._random)

    def __getitem__(self, node: int) -> tuple[np.ndarray, np.ndarray]:
        """The increment of W over a node, and the normal that displaces its midpoint."""
        depth = node.bit_length() - 1
        if self._path.get(depth, (0,))[0] != node:
            if node == 1:
                increment = self.normal(0)
            else:
                whole, z = self[node // 2]
                increment = whole / 2 + (-1) ** node * 2 ** (-(depth + 1) / 2) * z
            self._path[depth] = node, increment, self.normal(node)
        return self._path[depth][1:]


class NoisyFlow(Stepper):
    """The next step starts at the left end of `node`, in leg number `leg`, which began at time `began`.

    No step is longer than `longest`. Without `one_path`, the heat is drawn as it is needed.
    """

    saved = (*Stepper.saved, "leg", "began", "node", "heat")

    def __init__(self, learner: Learner, longest: float = math.inf, one_path: bool = True, caveat: str = "") -> None:
        super().__init__(learner)
        self.longest, self.one_path, self.caveat = longest, one_path, caveat
        self.leg, self.began, self.node = 0, 0.0, 1
        self.heat = problem.generator(self.point, problem.Stream.HEAT)
        self._tree: BrownianTree | None = None

    def _force(self) -> Work[np.ndarray]:
        return self.learner.velocity(self.w, self.clock)

    def _travel(self, k1: np.ndarray, h: float) -> tuple[np.ndarray, float]:
        """About the mean velocity over a step, and the constant with which the heat makes J diffuse in it."""
        return k1, self.point.temperature

    def _rate(self, stiffness: float, h: float) -> float:
        """The fastest rate that a step must follow."""
        return stiffness

    def _fine_enough(self, h: float, span: float, norm: float, k1: np.ndarray) -> bool:
        point, learner = self.point, self.learner
        # A rate above eta raises the noise of fresh samples, which `longest` is there to bound.
        if h * (max(learner.rate / max(point.eta, 1), 1) if learner.scheduled else 1) > self.longest:
            return False
        if point.schedule == INVERSE_TIME and h > (self.clock + point.schedule_offset) / 4:
            return False
        if point.rule.asks - {"norm"} and h > max(self.clock / 8, FIRST_STEP):
            return False
        velocity, diffusion = self._travel(k1, h)
        speed, spread = length(velocity), math.sqrt(2 * diffusion * h)
        # A jump is seen as a slope over the distance that the heat, or a tolerable chatter, moves a field.
        width = max(0.01 * norm, 1.5 * spread, speed * h / 2) if learner.jumps else 1e-4 * norm
        rate = self._rate(learner.stiffness(width), h)
        if h * rate > _STEP_TIMES_RATE:
            vanishing = h * 256 <= min(self.longest, 1 / (learner.rate or 1)) and norm < 100 * speed * h
            if learner.jumps and vanishing and not point.temperature:
                raise Unsupported(COLLAPSE)
            return False
        # Near J = 0 the force changes as fast as the direction of J does.
        if not (max(spread / 2, speed * h) <= 0.35 * norm or h <= span / 256 or h * rate * 256 <= _STEP_TIMES_RATE):
            return False
        growth = (learner.overlap(self.w, velocity) + diffusion) / norm if point.schedule.asks and norm else 0.0
        return not learner.scheduled or learner.scheduled.allows(self.clock, h, norm, growth, 1e-3, self.began + span)

    def _normals(self, node: int, span: float, h: float) -> tuple[np.ndarray, np.ndarray]:
        """ΔW/√h over a node of length h, and the normal that displaces its midpoint."""
        if not self.one_path:
            return self.learner.heat(self.heat), self.learner.heat(self.heat)
        self._tree = self._tree or BrownianTree(self.learner, self.leg)
        increment, z = self._tree[node]
        return math.sqrt(span / h) * increment, z

    def _heat(self, node: int, span: float, h: float) -> tuple[np.ndarray, ...]:
        """W at the two middle stages and at the end."""
        end, z = self._normals(node, span, h)
        other = self._tree.normal(2 * node) if self._tree else self.learner.heat(self.heat)
        amplitude = math.sqrt(2 * self.point.temperature * h / self.point.N)
        middle = end / 2 + math.sqrt(3) / 4 * z
        return amplitude * (middle + other / 4), amplitude * (middle - other / 4), amplitude * end

    def _advance(self, k1: np.ndarray, node: int, span: float, h: float) -> Work[list[np.ndarray]]:
        """Move the state, and give its values at the three later stages."""
        learner, w, t = self.learner, self.w, self.clock
        W2, W3, W4 = self._heat(node, span, h) if self.point.temperature else (0.0,) * 3
        k2 = yield from learner.velocity(w2 := w + h / 2 * k1 + W2, t + h / 2)
        k3 = yield from learner.velocity(w3 := w + h / 2 * k2 + W3, t + h / 2)
        k4 = yield from learner.velocity(w4 := w + h * k3 + W4, t + h)
        self.w = learner.canonical_state(learner.on_sphere(w + h / 6 * (k1 + 2 * (k2 + k3) + k4) + W4))
        return [w2, w3, w4]

    def step(self, mark: float, end: float) -> Work[None]:
        w, span = self.w, mark - self.began
        k1 = yield from self._force()
        node, norm = self.node if self.node % 2 else self.node // 2, self.learner.norm(w)
        depth = node.bit_length() - 1
        while depth < _DEEPEST and not self._fine_enough(span / 2**depth, span, norm, k1):
            node, depth = 2 * node, depth + 1
        h = span / 2**depth

        w2, w3, w4 = yield from self._advance(k1, node, span, h)
        if self.point.averaging_time:
            self.area += h / 6 * (w + 2 * (w2 + w3) + w4)

        self.node, self.clock = node + 1, self.began + (node + 1 - 2**depth) * h
        if self.node == 2 ** (depth + 1) or self.clock >= mark:
            self.leg, self.began, self.node, self.clock, self._tree = self.leg + 1, mark, 1, mark, None
