"""The check that the quadrature saw all of the force."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol, TypeVar

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.exceptions import RuleError
from learndyn.model.point import Point
from learndyn.theory.ode.averages import ROUGH, Averages
from learndyn.theory.ode.flow import Flow, Terms
from learndyn.theory.ode.quadrature import FF, FFFF

NOISY = (
    "the force changes too sharply with the label to be averaged over this teacher's noise; "
    "smooth the rule, or use labels: sign or linear with teacher_noise"
)


class _Path(Protocol):
    def samples(self, count: int) -> Iterable[Terms]:
        """The terms at places along the way."""


_P = TypeVar("_P", bound=_Path)


def follow(point: Point, integrate: Callable[[Flow], _P]) -> _P:
    """Integrate; and again with a finer quadrature if, at places along the way, a finer one gives other averages.

    Only features that move need this: a scan of the rule has marked the others.
    """
    averages = Averages(point)
    if averages.sampled:
        return _follow_sampled(point, integrate)
    if not averages.steps:
        ladder, count = [(1, 3), (3, 8)], 4
    elif point.rule.asks:
        ladder, count = [(1, 24), (24, 100)], 12
        ladder = ladder[1:] if _slips_through(averages, Averages(point, 24), 8, 1e-7) else ladder
    else:
        return integrate(Flow(point))
    for coarse, fine in ladder:
        path = integrate(Flow(point, coarse))
        if _holds(path, Averages(point, fine), count, 1e-7):
            return path
    raise Unsupported(ROUGH)


def _follow_sampled(point: Point, integrate: Callable[[Flow], _P]) -> _P:
    """The same with more and more nodes for the label's noise."""
    finest = Averages(point, 2, 64)
    for nodes in (3, 7, 16, 36):
        if not _slips_through(Averages(point, 1, nodes), finest, 3, 1e-6):
            path = integrate(Flow(point, 1, nodes))
            if _holds(path, finest, 6, 1e-6):
                return path
    raise Unsupported(NOISY)


def _holds(path: _Path, finer: Averages, count: int, tolerance: float) -> bool:
    return all(
        _agree(t.moments, finer(*t[:4], t.time, t.error), t.norm + abs(t.bias), tolerance) for t in path.samples(count)
    )


def _slips_through(rough: Averages, finer: Averages, count: int, tolerance: float) -> bool:
    """Whether a coarse quadrature misses a feature of some typical student. That is noise, in which LSODA crawls."""
    norms, errors = np.geomspace(0.5, 3, count).tolist(), np.linspace(0.45, 0.1, count).tolist()
    with suppress(Unsupported, RuleError):  # the trials may go where the student never does
        for norm, error in zip(norms, errors, strict=True):
            trial = norm, math.cos(math.pi * error), math.sin(math.pi * error), 0.0, norm, error
            if not _agree(rough(*trial), finer(*trial), norm, tolerance):
                return True
    return False


def _agree(moments: list[float], finer: list[float], field: float, tolerance: float) -> bool:
    size = math.sqrt(finer[FF])
    allowed = (tolerance * size + 1e-14 * field) * np.array([1, 1, 1, size])
    spread = abs(moments[FFFF] - finer[FFFF]) <= 1e-4 * finer[FFFF] + (1e-10 * field) ** 4
    return bool(np.all(np.abs(np.subtract(moments, finer))[: FF + 1] <= allowed)) and (spread or tolerance < 1e-6)
