"""One learning curve at T = 0, reduced to what the boundaries need."""

import math
from typing import NamedTuple

import numpy as np

from learndyn.analysis.phase.convex.basis import BasisFull
from learndyn.analysis.phase.convex.examples import place_nodes
from learndyn.analysis.phase.convex.roots import peak
from learndyn.analysis.phase.convex.tail import Tail, flat_share, follow_tail, has_null_space
from learndyn.analysis.phase.convex.transient import Accuracy, OutOfWork, Transient
from learndyn.model.point import Point
from learndyn.model.variables import Mechanism
from learndyn.theory.dmft.site import Cavity

_MOST_EXAMPLES = 512
_FEW_FLAT = 1e-3  # with a smaller share of flat examples, a leak into the null space would rival their trace
_TAIL_WORK = 5e4
_TIE = 5e-6  # a maximum of ψ this close to its limit is no dip of its own


class Curve(NamedTuple):
    """ψ = π|J*|(E∞ − E)/|d| is positive where there is overtraining, and does not fade with time.

    `mechanism` says what sets its maximum. Its `limit` at t = inf is NaN where it is unknown.
    """

    maximum: float
    limit: float
    mechanism: float
    depth: float  # of the dip; negative if there is none
    depth_time: float
    flat_share: float
    examples: float  # on a node, as many as it took
    work: float


def _input_noise(point: Point, norm: float, error: str, accuracy: Accuracy) -> float:
    if error in ("gen_error", "loss"):
        return 0.0
    return max(point.input_noise * (error == "test_error"), accuracy.smoothing / max(norm, 1))


def flow_and_tail(
    point: Point, cavity: Cavity, error: str, accuracy: Accuracy, most_work: float
) -> tuple[Transient, Tail]:
    """A basis that fills up is never used: the flow is run again on twice the examples."""
    norm = math.hypot(cavity.R, cavity.P)
    noise, work = _input_noise(point, norm, error, accuracy), 0.0
    marks = noise * norm * np.array([-15.0, -6, -2, 2, 6, 15]) if noise else np.empty(0)  # around the error's step
    nodes = place_nodes(point, cavity, accuracy.order, marks)
    while True:
        flow = Transient(point, cavity, nodes, error, noise, accuracy)
        flow.work, flow.most_work = work, most_work
        try:
            within_span = has_null_space(flow) and flat_share(flow) < _FEW_FLAT
            flow.run(accuracy.closeness * cavity.P, within_span)
            return flow, follow_tail(flow)
        except BasisFull:
            accuracy, work = accuracy._replace(examples=2 * accuracy.examples), flow.work
            if accuracy.examples > _MOST_EXAMPLES:
                raise OutOfWork from None


def solve_curve(point: Point, cavity: Cavity, error: str, accuracy: Accuracy, most_work: float) -> Curve:
    flow, tail = flow_and_tail(point, cavity, error, accuracy, most_work)
    times, drops, sizes = np.array(flow.history).T
    scale, ratios = math.pi * math.hypot(cavity.R, cavity.P), drops / sizes
    if error == "loss":  # the inverse of its gradient, as for gen_error
        scale = 1 / (math.hypot(*flow.readout.direction) + 1e-100)
    # A negative ψ may rise towards 0 only because |d| ends up in the null space. That is no near miss.
    highest = peak(times, ratios)[1] if ratios.argmax() < len(ratios) - 1 or ratios[-1] > 0 else -math.inf
    maximum, limit = scale * max(highest, peak(tail.times, tail.ratios)[1]), scale * tail.limit
    depth_time, depth = peak(np.r_[times, tail.times], np.r_[drops, tail.drops])
    return Curve(
        np.fmax(maximum, limit),
        limit,
        tail.mechanism if limit > maximum - _TIE else Mechanism.DIP,
        depth,
        depth_time,
        flat_share(flow),
        flow.accuracy.examples,
        flow.work + _TAIL_WORK * flow.basis.size**2,
    )
