"""A user's schedule, and what the integrator must know of it in advance so as not to step over anything."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.functions.jit import kernel
from learndyn.model.components import Component
from learndyn.model.force import compiled, force_at
from learndyn.model.point import Point
from learndyn.theory.ode.pieces import INSIDE, smooth_pieces

LAST_TIME = 1e30
WIDE = 0.25  # in ln(1 + t). The integrator's steps are shorter, so they find a piece as wide as this by themselves
_SPACING = 1e-4  # of the samples, in ln(1 + t). Past t = 2e7 it is 100 times wider
_MOST_PIECES = 3000


@kernel(_nrt=False)
def _value(address: int, state: np.ndarray, time: float, norm: float) -> float:
    return force_at(address, state, time, norm)


class Rate:
    """The factor on `eta`, as a function of the time and of |J|."""

    def __init__(self, schedule: Component) -> None:
        self._name, self._function = schedule.name, compiled(schedule)

    def __call__(self, time: float, norm: float) -> float:
        rate = _value(self._function.address, self._function.state, time, norm)
        if not abs(rate) < 1e100:
            self._function.check()
            raise Unsupported(f"schedule '{self._name}' is infinite at some time; bound it, as in 1 / (time + 1)")
        return rate


class Outline(NamedTuple):
    """The `stops` are just before each jump, kink or brief episode. Nothing is known of times past `known`."""

    stops: list[float]
    known: float


def _norms(schedule: Component) -> tuple[float, ...]:
    return (0.13, 1.07, 8.9) if schedule.asks else (1.0,)


@functools.lru_cache(4)
def _samples(until: float) -> np.ndarray:
    """Times in even steps, and those just after the round ones, where people put their pulses."""
    end = math.log1p(until)
    even = np.expm1(np.r_[np.arange(_SPACING / math.e, min(end, 17), _SPACING), np.arange(17, end, 100 * _SPACING)])
    rounded = np.outer(10.0 ** np.arange(-6, math.log10(until) - 2), np.arange(100, 1000) * (1 + 1e-11)).ravel()
    return np.sort(np.r_[even, rounded[rounded < until]], kind="stable")


@functools.lru_cache(64)
def outline(schedule: Component, until: float) -> Outline:
    """Scan a schedule from t = 0 to `until`."""
    starts = np.expm1(np.arange(0, math.log1p(until) - WIDE, 4.3 * WIDE))[1:]
    stops, known = set(), until
    for norm in _norms(schedule):
        function = compiled(schedule)  # a NaN is reported only if the student meets it
        edges, breaks = smooth_pieces(
            function.address, function.state, norm, 0, np.r_[0, starts, until], _samples(until), 1e-7, _MOST_PIECES, 0.0
        )
        brief = np.diff(np.log1p(edges)) < WIDE
        stops |= set(edges[1:-1][breaks[1:-1] | brief[1:]].tolist())
        known = min(known, edges[-1])
    return Outline(sorted(stop * (1 - INSIDE) for stop in stops), known)


def intervals(point: Point, end: float) -> list[tuple[float, float, float]]:
    """Intervals of time, each with the longest step that cannot pass over a feature of the schedule or rule.

    They stop short of `end` if the schedule has too many features to be scanned that far.
    """
    schedule, asks_time = point.schedule, "time" in point.rule.asks
    if not (schedule.function or asks_time):
        return [(0.0, end, math.inf)]
    stops, known = outline(schedule, end) if schedule.function else ([], end)
    regular = np.expm1(np.arange(0, math.log1p(known), 2.0)).tolist()
    edges = itertools.pairwise(sorted({*regular, *stops, known}))
    return [(low, high, (0.02 if asks_time else WIDE) * (1 + low)) for low, high in edges]


@functools.lru_cache(64)
def ending(schedule: Component) -> tuple[float, float]:
    """The time from which a schedule stays as it is, and its least size then, 0 aside. inf if it goes on changing."""
    times, since, sizes = np.r_[0.0, _samples(LAST_TIME)], 0.0, []
    for norm in _norms(schedule):
        rates = compiled(schedule).unchecked(times, norm)
        changing = np.flatnonzero(~(abs(rates - rates[-1]) <= 1e-12 * abs(rates[-1])))
        since = max([since, *times[np.minimum(changing[-1:] + 1, len(times) - 1)].tolist()])
        sizes += [abs(rates[-1])] if rates[-1] else []
    return (since, min(sizes, default=1.0)) if since < 1e-10 * LAST_TIME else (math.inf, 1.0)
