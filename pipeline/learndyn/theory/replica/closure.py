"""What the closures of dynamical replica theory share (Mace & Coolen section 5.3; Coolen & Saad 2000).

The force is odd, so the fields are folded: u = Sx, y stands for |y|, and F(u) = f(u, 1). With P(u|y) the density
over the training set, C = Q − R², Δ = 1 on-line and 0 in batch learning, and η standing for ηκ:

    W = ⟨yF⟩    V = ⟨uF⟩    Z = ⟨F²⟩    U = ⟨ΦF⟩    K = V − RW − CU
    dR/dt = ηW − λR         dC/dt = 2η(V − RW) + Δη²Z + 2T − 2λC

A closure is a choice of Φ(u, y), through which the other examples act on the field of one.
"""

import abc
import math
from typing import ClassVar, NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.model.point import Point


class Dynamics(NamedTuple):
    """The constants of the equations, in the types that the kernels are compiled for."""

    eta: float
    alpha: float
    decay: float
    temperature: float
    online: bool

    @classmethod
    def of(cls, point: Point) -> "Dynamics":
        numbers = point.eta * point.kappa, point.alpha, point.weight_decay, point.temperature
        eta, alpha, decay, temperature = map(float, numbers)
        return cls(eta, alpha, decay, temperature, point.mode == "online")


def teacher_nodes(count: int, finest: float, last: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for the half-normal y. They crowd below `finest`, where a good student's errors lie."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    s = (nodes + 1) / 2 * math.asinh(last / finest)
    y = finest * np.sinh(s)
    weights = weights * np.cosh(s) * np.exp(-(y**2) / 2)
    weights /= weights.sum()
    return y / math.sqrt(weights @ y**2), weights


class Closure(abc.ABC):
    """The state of one learning process, which can only move forwards."""

    least_error: ClassVar[float]  # how near gen_error may come to 0 or 1 before the nodes no longer resolve it
    unresolved: ClassVar[str]  # the reason to give then
    y: np.ndarray
    weights: np.ndarray

    def __init__(self, point: Point) -> None:
        self.dynamics = Dynamics.of(point)
        self.time = 0.0
        self.R, self.C = float(point.start_overlaps[0]), float(point.start_overlaps[1]) ** 2

    @property
    def Q(self) -> float:
        return self.R**2 + self.C

    def check_resolution(self) -> None:
        if not self.C > 1e-200:
            raise Unsupported("the weights have shrunk to nothing; ask for earlier times, or lower weight_decay")
        if math.atan2(math.sqrt(self.C), abs(self.R)) < math.pi * self.least_error * (1 - 1e-9):
            raise Unsupported(self.unresolved)

    @abc.abstractmethod
    def advance(self, time: float) -> None:
        """Go on to `time`, or until Q passes LARGEST_Q."""

    @abc.abstractmethod
    def error(self, noise: float = 0.0) -> float:
        """The chance that u < 0, after adding a normal of width `noise`."""

    @abc.abstractmethod
    def quantiles(self, z: np.ndarray) -> np.ndarray:
        """The values (z, y) below which u lies as often as a standard normal lies below z."""

    def caveat(self) -> str:
        """What the user should know about the present values."""
        return ""
