"""The check that the quadrature saw all of the force."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol, TypeVar

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.exceptions import RuleError
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR
from learndyn.theory.ode.averages import ROUGH, Averages
from learndyn.theory.ode.flow import Flow, Terms
from learndyn.theory.ode.quadrature import FF


class _Path(Protocol):
    def samples(self, count: int) -> Iterable[Terms]:
        """The terms at places along the way."""


_P = TypeVar("_P", bound=_Path)


def follow(point: Point, integrate: Callable[[Flow], _P]) -> _P:
    """Integrate; and again with finer panels if, at places along the way, finer panels give other averages.

    Only features that move need this: a scan of the rule has marked the others.
    """
    if point.labels == LINEAR:
        ladder, count = [(1, 3), (3, 8)], 4
    elif point.rule.asks:
        ladder, count = [(1, 24), (24, 100)], 12
        ladder = ladder[1:] if _slips_through(point, *ladder[0]) else ladder
    else:
        return integrate(Flow(point))
    for coarse, fine in ladder:
        path, finer = integrate(Flow(point, coarse)), Averages(point, fine)
        if all(_agree(t.moments, finer(*t[:4], t.time, t.error), t.norm + abs(t.bias)) for t in path.samples(count)):
            return path
    raise Unsupported(ROUGH)


def _slips_through(point: Point, coarse: int, fine: int) -> bool:
    """Whether coarse panels miss a feature of some typical student. That is noise, through which LSODA crawls."""
    rough, finer = Averages(point, coarse), Averages(point, fine)
    with suppress(Unsupported, RuleError):  # the trials may go where the student never does
        for norm, error in zip(np.geomspace(0.5, 3, 8).tolist(), np.linspace(0.45, 0.1, 8).tolist(), strict=True):
            trial = norm, math.cos(math.pi * error), math.sin(math.pi * error), 0.0, norm, error
            if not _agree(rough(*trial), finer(*trial), norm):
                return True
    return False


def _agree(moments: list[float], finer: list[float], field: float) -> bool:
    size = math.sqrt(finer[FF])
    allowed = (1e-7 * size + 1e-14 * field) * np.array([1, 1, 1, size])
    return bool(np.all(np.abs(np.subtract(moments, finer))[: FF + 1] <= allowed))
