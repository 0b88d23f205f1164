"""Explicit steps for a stiff gradient flow, whose reach grows as the square of their number of stages.

This is the second-order Runge-Kutta-Chebyshev method of Sommeijer, Shampine & Verwer (1998), J. Comput. Appl.
Math. 88, 315. It is damped far more strongly than theirs, so that fast modes die sooner than the slowest one.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev

_DAMPING = 3.0


class _Scheme(NamedTuple):
    w0: float
    w1: float
    a: np.ndarray
    b: np.ndarray


@functools.cache
def _scheme(stages: int) -> _Scheme:
    w0, T = 1 + _DAMPING / stages**2, [Chebyshev.basis(j) for j in range(stages + 1)]
    b = np.array([T[max(j, 2)].deriv(2)(w0) / T[max(j, 2)].deriv()(w0) ** 2 for j in range(stages + 1)])
    return _Scheme(w0, T[-1].deriv()(w0) / T[-1].deriv(2)(w0), 1 - b * [t(w0) for t in T], b)


def stages_for(reach: float) -> int:
    """The fewest stages that are stable when the step times the fastest rate is `reach`."""
    least = max(2, int((reach / 0.6) ** 0.5))
    return next(s for s in itertools.count(least) if 0.9 * (1 + _scheme(s).w0) / _scheme(s).w1 >= reach)


def step(
    velocity: Callable[[np.ndarray], np.ndarray], start: np.ndarray, first: np.ndarray, h: float, stages: int
) -> np.ndarray:
    """The state a time h after `start`, at which the velocity is `first`."""
    w0, w1, a, b = _scheme(stages)
    before, change = 0 * start, b[1] * w1 * h * first
    for j in range(2, stages + 1):
        pushed = w0 * change + w1 * h * (velocity(start + change) - a[j - 1] * first)
        before, change = change, b[j] * (2 * pushed / b[j - 1] - before / b[j - 2])
    return start + change
