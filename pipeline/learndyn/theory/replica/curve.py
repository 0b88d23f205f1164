"""From a closure to a learning curve: the times asked for, the steady state, and the density of the fields."""

import math

import numpy as np
from scipy.special import ndtr

from learndyn.engine.base import Unsupported
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Curves, Status
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.theory.replica.closure import Closure
from learndyn.theory.set_loss import mean_loss

_SETTLED = 1e-4
_LEVELS = np.linspace(-6, 6, 601)
_LEGENDRE = np.polynomial.legendre.leggauss(16)


def _field_density(state: Closure, edges: np.ndarray) -> np.ndarray:
    """The mean density of (x/|J|, y) in each bin.

    Between the nodes y it is the quantiles of u that are interpolated: they are smooth even where P(u|y) is narrow.
    """
    quantiles, nodes, levels = state.quantiles(_LEVELS).T / math.sqrt(state.Q), state.y, ndtr(_LEVELS)
    positive = np.zeros((edges.size - 1,) * 2)
    ends = np.clip(edges, 0, 8)
    for column in np.flatnonzero(np.diff(ends)):
        half = (ends[column + 1] - ends[column]) / 2
        for y, weight in zip(ends[column] + half * (_LEGENDRE[0] + 1), half * _LEGENDRE[1], strict=True):
            j = min(max(int(np.searchsorted(nodes, y)), 1), nodes.size - 1)
            share = (y - nodes[j - 1]) / (nodes[j] - nodes[j - 1])
            u = np.maximum.accumulate((1 - share) * quantiles[j - 1] + share * quantiles[j])
            positive[:, column] += weight * math.exp(-y * y / 2) * np.diff(np.interp(edges, u, levels))
    return (positive + positive[::-1, ::-1]) / (math.sqrt(2 * math.pi) * (edges[1] - edges[0]) ** 2)


def _train_loss(state: Closure, point: Point) -> float:
    """Either label is as likely at any u = Sx. The loss need not share the symmetry of the force."""
    label, chance = np.array([-1.0, 1.0])[:, None, None], np.outer(np.exp(-(_LEVELS**2) / 2), state.weights)
    return mean_loss(point, label * state.quantiles(_LEVELS), label, chance / (2 * chance.sum()))


def _settle(state: Closure, point: Point) -> None:
    """Go on until |J|, its angle and the training error all stay put over two spans of 2/λ in a row."""
    if point.weight_decay == 0 or "time" in point.rule.asks:
        raise Unsupported(
            "the replica solvers verify a steady state only with weight_decay above 0 and a rule that does not "
            "ask for time; ask for a late time instead"
        )

    def signature() -> np.ndarray:
        return np.array([math.log(state.Q) / 2, math.atan2(math.sqrt(state.C), state.R), state.error()])

    quiet = 0
    for _ in range(32):
        before = signature()
        state.advance(state.time + 2 / point.weight_decay)
        quiet = quiet + 1 if np.abs(signature() - before).max() < _SETTLED else 0
        if quiet == 2 or state.Q > LARGEST_Q:
            return
    raise Unsupported("the weights were still changing after 64/weight_decay; ask for a late time instead")


def trace(closure: type[Closure], point: Point, curves: Curves, row: int) -> None:
    """Fill one row. From the first time that cannot be reached, the status says why."""
    request, when = curves.request, 0
    try:
        state = closure(point)
        for when, time in enumerate(request.times):
            if time < math.inf:
                state.advance(time)
            else:
                _settle(state, point)
            if state.Q > LARGEST_Q:
                curves.flag(row, Status.DIVERGED, BLOWN_UP, slice(when, None))
                return
            errors = {"train_error": state.error(), "test_error": state.error(point.input_noise * math.sqrt(state.Q))}
            curves.put(row, measure(point, state.R, math.sqrt(state.C)) | errors, when)
            curves.flag(row, Status.OK, state.caveat(), when)
            if request.wants_train_loss(point):
                curves.put(row, {"train_loss": _train_loss(state, point)}, when)
            if "fields" in request.outputs:
                curves.put(row, {"field_density": _field_density(state, request.field_edges)}, when)
    except Unsupported as obstacle:
        curves.flag(row, Status.UNSUPPORTED, str(obstacle), slice(when, None))
