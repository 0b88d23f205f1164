"""Small trial runs that find how long the steps may be, and how fast the basis grows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import LARGEST_Q
from learndyn.model.force import Force
from learndyn.model.labels import are_real
from learndyn.model.point import Point
from learndyn.model.schedules import INVERSE_TIME
from learndyn.theory.dmft.draws import Draws, is_nearly_even
from learndyn.theory.dmft.nodes import binning, field_moments, top_variance
from learndyn.theory.dmft.process import BaseProcess, hidden_units, is_stochastic
from learndyn.theory.dmft.shape import shape_of
from learndyn.theory.dmft.spectrum_process import new_process

STRIDE = 0.8  # a step is at most this over the fastest rate,
GROWTH = 0.4  # and this share of the time since learning began

_MOST_STEPS, _MOST_RANK = 3000, 300
_LARGEST_ALPHA = 8.0  # time scales hardly depend on α beyond this, but the cost does
_REPLICA = 2**20  # none of those that give the result
_MOST_SAMPLES = 2**17
_STIFF = 100  # the last time times the fastest rate, from which on damped steps are the cheaper

TOO_UNEVEN = (
    "the largest variance belongs to so small a share of the modes that dmft would need too many samples. "
    "Use fewer modes or a smaller alpha; batch Adaline and alpha: inf have solvers without this limit"
)


class PilotRun(NamedTuple):
    """A rough learning curve. Its times set the pace of every grid.

    `memory` is G(t, 0), or NaN if unknown. `remaining` is the distance to the curve's end, relative to |J| there.
    """

    times: np.ndarray
    norm: np.ndarray
    memory: np.ndarray
    remaining: np.ndarray
    blow_up_time: float  # the time by which the weights have surely blown up, or inf
    breaks: np.ndarray  # those of the times at which a user's schedule needs a node
    damping: float = 0.0  # see `stiff_damping`


Start = Callable[[Point, Force, int, int, int], BaseProcess]  # from a replica's number, independent examples and steps


def start_perceptron(point: Point, force: Force, replica: int, size: int, steps: int) -> BaseProcess:
    size *= 2 if is_nearly_even(point.labels) else 1  # mirrored examples count half
    return new_process(point, force, Draws(point, replica, size), steps)


def _trial(start: Start, point: Point, force: Force, steps: int, pace: int = 1) -> BaseProcess:
    if point.alpha > _LARGEST_ALPHA:
        reduction = point.reduction and "mean"
        point = point._replace(alpha=_LARGEST_ALPHA, eta=point.eta * point.kappa, reduction=reduction)
    for_top_node = 4 * point.alpha / binning(point).shares[-1] if point.has_spectrum else 0.0
    if for_top_node > _MOST_SAMPLES:
        raise Unsupported(TOO_UNEVEN)
    size = pace * 2 ** math.ceil(math.log2(max(2048, 2 * _MOST_RANK * point.alpha, for_top_node)))
    return start(point, force, _REPLICA, size, min(steps, pace * _MOST_RANK // hidden_units(point)))


def stiff_damping(point: Point, horizon: float) -> float:
    """Γ for a smooth flow that a few large variances make stiff, and else 0.

    Γs is over half the greatest rate of the modes of variance s. So dividing their increments by 1 + ΓsΔt makes a step
    of any length stable, and the steps can grow in proportion to the time.
    """
    is_plain = point.constraint == "none" and not (point.schedule.function or point.rule.asks or point.has_momentum)
    if not (point.has_spectrum and is_plain) or point.step or is_stochastic(point):
        return 0.0
    rate, top, (mean, width) = point.eta * point.kappa * max(shape_of(point)), top_variance(point), field_moments(point)
    if top < 4 or rate * top * horizon < _STIFF or shape_of(point).jumps or shape_of(point).fall > 4:
        return 0.0
    return 0.6 * rate * (math.sqrt(mean**2 + width**2 + abs(mean)) + point.alpha**-0.5) ** 2


def with_momentum(point: Point, rate: float) -> float:
    """How fast a mode moves that would relax at this rate without momentum: about √(rate/τ), if that is less."""
    return 2 * rate / (1 + math.sqrt(1 + 4 * rate * point.memory_time)) if point.has_momentum else rate


def _rates(process: BaseProcess) -> Callable[[float], tuple[float, float]]:
    """For any learning rate: the fastest rate of relaxation, and the rate at which J changes by its own length."""
    point, norm, alpha = process.point, process.norm, process.point.alpha
    (slope, strength, others), top = process.sensitivity(), top_variance(point)
    mean, square = slope.mean(), slope @ slope / len(slope)
    # A force that grows faster than x is stiffest on a few examples, which overshoot for good in too long a step.
    steepest = 1.5 * slope.max() if point.is_extended and are_real(point) and slope.max() > 4 * mean else 0.0

    def at(rate: float) -> tuple[float, float]:
        eta, diffusion = rate * point.kappa, 2 * point.temperature
        if point.mode == "online":  # an example's effect on its own field is integrated exactly, which bounds the rate
            stiffness = eta * mean * (top + 2 / math.sqrt(max(alpha, 1) / top)) + eta**2 * square + point.weight_decay
            diffusion += (eta * strength) ** 2
        else:  # the edge of a Marchenko-Pastur band; the decay is integrated exactly
            stiffness = eta * (math.sqrt(mean * top) + math.sqrt(square / (mean * alpha))) ** 2 if mean else 0.0
            felt = 1 if point.temperature or point.has_momentum else 0.25
            stiffness = max(stiffness, eta * steepest / alpha) + point.weight_decay * felt
        stiffness += eta * others
        turning = eta * strength * math.sqrt(1 + 1 / alpha) / norm + diffusion / norm**2 if norm > 1e-100 else math.inf
        turning *= top
        return with_momentum(point, stiffness + (turning if point.constraint != "none" else 0.0)), turning

    return at


class _Pacer:
    """Chooses the steps of a trial run, so that they resolve the time `first`."""

    def __init__(self, process: BaseProcess, first: float, horizon: float, pace: int) -> None:
        self.process, self.first, self.horizon, self.pace = process, first, horizon, pace
        self.breaks: list[float] = []
        self._at_start = _rates(process)
        self._stiffness = self._rate = self._learnt = 0.0  # of the last step, and the sum of rate times step

    def _step(self, stiffness: float, rate: float, age: float) -> float:
        """The step at a learning rate that has acted for the time `age`."""
        point, (fastest, turning) = self.process.point, self._at_start(rate)
        fastest = max(fastest, point.weight_decay, 1 / point.schedule_offset * (point.schedule == INVERSE_TIME), 1e-300)
        onset = min(max(1 / max(turning, 1e-300), 0.05 * min(self.first, 1 / fastest)), 1 / fastest, self.horizon)
        longest = self.horizon / 16 if "time" in point.rule.asks else math.inf
        if point.mode == "online":
            longest = min(longest, 16 * point.alpha)  # every presentation is drawn
        if point.has_momentum:  # the velocity takes the time τ to build up
            onset = min(onset, max(point.memory_time, 0.05 * self.first))
        if self.process.damping:
            stiffness = 0.0
        step = min(STRIDE / max(stiffness, 1e-300), GROWTH * (age + onset), longest)
        if is_stochastic(point) and step < 8 * point.memory_time:  # longer steps extrapolate badly
            step = min(step, 2 * point.memory_time)
        return step / self.pace

    def _scheduled(self, now: Callable[[float], tuple[float, float]]) -> float:
        process, time = self.process, self.process.time

        def step(rate: float) -> tuple[float, float]:
            stiffness = max(now(rate)[0], self._stiffness / 2 * min(rate / (self._rate or 1.0), 1))
            return self._step(stiffness, rate, min(time, self._learnt / rate) if rate else time), stiffness

        # Looking beyond the step keeps a kink from hiding at its very end.
        most = min(1.3 * step(abs(process.rate(process.norm, time + 1e-9 * self.horizon)))[0], self.horizon - time)
        speed = process.point.kappa + min(max(now(1.0)), 1e6)
        span, rate = process.rate.smooth_span(process.norm, time, most, self.horizon, speed)
        (h, self._stiffness), self._rate = step(rate), rate
        if span < min(most, 1.1 * h):
            h = span
            self.breaks.append(time + h)
        elif most < self.horizon - time:
            h = min(h, most / 1.1)
        self._learnt += rate * h
        return h

    def next_step(self) -> float:
        process, now = self.process, _rates(self.process)
        if process.point.schedule.function:
            return self._scheduled(now)
        self._stiffness = max(now(process.rate(process.norm, process.time))[0], self._stiffness / 2)
        self._rate = self._rate if process.count else process.rate(process.norm, 0.0)
        return self._step(self._stiffness, self._rate, process.time)


def _blow_up_time(times: np.ndarray, norm: np.ndarray) -> float:
    """When |J| is well past all bounds, if it has grown tenfold in each of the last three quarters of the time."""
    rise = np.diff(np.interp(times[-1] * np.arange(1, 5) / 4, times, np.log(norm + 1e-300)))
    if not rise.min() > max(math.log(10), 0.7 * rise.max()):
        return math.inf
    return times[-1] * (1 + 1.5 * math.log(math.sqrt(LARGEST_Q) / norm[-1]) / (4 * rise.min()))


def pilot_run(
    point: Point, force: Force, first: float, horizon: float, start: Start = start_perceptron, pace: int = 1
) -> PilotRun:
    """Run past `horizon`, or as far as the limits allow, in steps that resolve the time `first`."""
    process = _trial(start, point, force, pace * _MOST_RANK, pace)
    process.damping = stiff_damping(process.point, horizon)
    pacer, scheduled = _Pacer(process, first, horizon, pace), bool(point.schedule.function)
    trace, blew_up = [(0.0, process.norm, *process.summary())], False
    while process.time < horizon and process.count < pace * _MOST_STEPS and process.directions < pace * _MOST_RANK:
        end = process.time + pacer.next_step()
        if not end > process.time:
            break
        # A user's schedule need not be defined beyond the horizon.
        step = process.advance(min(end, horizon) if scheduled else end)
        blew_up = step is None or process.norm**2 > LARGEST_Q
        trace.append((end, process.norm, *process.summary()))
        if step is None or blew_up:
            break
        process.rate.check_norms(step.norm, process.norm, step.time)
    times, norm, R, bias, memory = np.array(trace).T
    foreseeable = times[-1] < horizon and not scheduled
    blow_up_time = times[-1] if blew_up else _blow_up_time(times, norm) if foreseeable else math.inf
    if point.has_spectrum and np.max(process.load) > 1 and is_stochastic(point):  # sampling noise may be to blame
        blow_up_time = math.inf
    if blow_up_time < math.inf and pace == 1:  # only shorter steps can tell the model's instability from the method's
        return pilot_run(point, force, first, horizon, start, 2)
    with np.errstate(all="ignore"):
        remaining = np.max([np.abs(part - part[-1]) for part in (norm, R, bias)], axis=0) / (norm[-1] or 1.0)
    damping = stiff_damping(point, horizon) if process.damping else 0.0
    return PilotRun(
        times, norm, memory / (memory[0] or np.nan), remaining, blow_up_time, np.array(pacer.breaks), damping
    )


def ranks(
    point: Point, force: Force, nodes: np.ndarray, start: Start = start_perceptron, damped: bool = False
) -> tuple[np.ndarray, int]:
    """About how many directions W has taken by each node, and the step at which the weights blew up, or 0.

    Smooth flows need few directions, however fine the steps.
    """
    units = hidden_units(point)
    rank = units * np.arange(1, len(nodes) + 1)
    if is_stochastic(point) and not point.step:
        return rank, 0
    if point.step and point.alpha > _LARGEST_ALPHA:  # keep the fastest rate, so that stable steps stay stable
        edge = math.sqrt(top_variance(point))
        point = point._replace(eta=point.eta * ((edge + point.alpha**-0.5) / (edge + _LARGEST_ALPHA**-0.5)) ** 2)
    process = _trial(start, point, force, len(nodes))
    process.damping = stiff_damping(process.point, math.inf) if damped else 0.0
    for k, time in enumerate(nodes[1:], 1):
        if process.directions >= _MOST_RANK or process.advance(time) is None:
            rank[k:] -= units * k - process.directions
            return rank, k if process.directions < _MOST_RANK else 0
        rank[k] = process.directions
    return rank, 0
