"""Looking ahead along a user's schedule: over the next step of a flow, and over all times for the steady state.

The state of a student tells nothing of a rate that is still to come. So the schedule is scanned, at a spacing of
`RESOLUTION` times the time.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.functions.compiled import call_at
from learndyn.functions.jit import kernel
from learndyn.model.components import Component
from learndyn.model.force import compiled
from learndyn.model.point import Point

RESOLUTION = 1e-4
INFINITE_RATE = "the schedule's rate is infinite, or rises too steeply to be followed. Add an offset, or cap it"
CHANGING = "no steady state is ever reached, as the schedule never becomes constant. Use finite times, or let it end"

_FIRST, _LAST = 1e-4, 1e14
_NORMS = (1.0, 1e-3, 0.3, 3.0, 1e3)
_EARLIEST = 1e-14  # stands for t = 0, where a power law is infinite
_UNSEEN = 1e-4  # the largest integral of the rate over a stretch that is too short to be resolved


@kernel
def _rate(address: int, state: np.ndarray, time: float, norm: float) -> float:
    return call_at(address, state, max(time, _EARLIEST), norm)


@kernel
def _scan(
    address: int, state: np.ndarray, t: float, h: float, norm: float, gain: float, tolerance: float, brief: float
) -> float:
    """0 if a step can follow the rate, and else the largest rate that was seen in it. |J| gains `gain` on the way."""
    first, middle = _rate(address, state, t, norm), _rate(address, state, t + h / 2, norm + gain / 2)
    last = _rate(address, state, t + h, norm + gain)
    samples, missed, peak = 8 + int(h / (t + h) / RESOLUTION), 0.0, max(abs(first), abs(middle), abs(last))
    allowed = tolerance * peak * samples
    for i in range(samples):
        u = (i + 0.5) / samples
        rate = _rate(address, state, t + u * h, norm + u * gain)
        missed += abs(rate - ((1 - 2 * u) * ((1 - u) * first - u * last) + 4 * u * (1 - u) * middle))
        peak = max(peak, abs(rate))
        if h * peak > brief and not (missed <= allowed and peak <= 1.5 * abs(first)):
            return peak
    return 0.0


class ScheduledRate:
    """ηκ times a user's schedule, in batch learning."""

    def __init__(self, point: Point) -> None:
        self.function, self.base = compiled(point.schedule), point.eta * point.kappa

    def __call__(self, time: float, norm: float) -> float:
        if not norm < math.inf:  # a trial step has blown up, which is not the schedule's fault
            return self.base
        rate = self.base * _rate(self.function.address, self.function.state, time, norm)
        self.function.check()
        if not abs(rate) < (_UNSEEN / _EARLIEST if time < _EARLIEST else math.inf):
            raise Unsupported(INFINITE_RATE)
        return rate

    def allows(self, t: float, h: float, norm: float, growth: float, tolerance: float, end: float) -> bool:
        """Whether a flow may step from t to t + h, on a clock that must also count to `end`, while d|J|/dt = `growth`.

        Either the rate's integral over the step is negligible, as it becomes across a jump. Or the rate is within
        `tolerance` of the parabola through the three times that a Runge-Kutta step sees, and rises by at most half,
        so that the speed and the stiffness at t hold for the whole step.
        """
        function, gain = self.function, min(max(growth * h, -norm / 2), norm)
        brief = tolerance / 10 / self.base if self.base else math.inf
        peak = _scan(function.address, function.state, t, h, norm, gain, tolerance, brief)
        function.check()
        if peak and h <= 4e-15 * end:  # no shorter step would move the clock
            if h * self.base * peak > _UNSEEN:
                raise Unsupported(INFINITE_RATE)
            return True
        return not peak


class Outlook(NamedTuple):
    """From the time `settled` on, which may be inf, the rate's size is `late`. It is never above `peak`."""

    settled: float
    late: float
    peak: float


@functools.lru_cache(maxsize=1024)
def outlook(schedule: Component) -> Outlook:
    """That of a user's schedule, and otherwise that of a constant rate."""
    if not schedule.function:
        return Outlook(0.0, 1.0, 1.0)
    times = np.exp(np.arange(math.log(_FIRST), math.log(_LAST), RESOLUTION))
    rates = np.array([compiled(schedule).unchecked(times, norm) for norm in (_NORMS if schedule.asks else _NORMS[:1])])
    defined = ~np.isnan(rates[:, 0])  # a schedule need not be a number at lengths that its student never has
    rates = rates[defined] if defined.any() else rates
    with np.errstate(invalid="ignore"):
        changing = np.flatnonzero(~(abs(rates - rates[:, -1:]) <= 1e-4 * abs(rates[:, -1:])).all(axis=0))
    settled = float(times[changing[-1]]) * (1 + 2 * RESOLUTION) if changing.size else 0.0
    late = abs(rates[0, -1]) or abs(rates[:, -1]).max()
    return Outlook(settled if settled < _LAST / 1e3 else math.inf, float(late), float(np.fmax.reduce(abs(rates), None)))
