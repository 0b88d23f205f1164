"""Where a user's function of one variable is smooth: a schedule in time, or a teacher in its field or its noise.

An interval is a piece if the polynomial through its Lobatto nodes fits the function, at those nodes and at a dense
row of samples. Otherwise it is split: at a jump or kink if a search finds one, or at the sample that stands out.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from learndyn.functions.jit import kernel
from learndyn.theory.ode.quadrature import NODES, ORDER, TAIL, find_break, value_at

_POWERS = np.linalg.inv(np.vander(NODES))  # values to the coefficients of falling powers
_MEAN = np.linalg.inv(legendre.legvander(NODES, ORDER - 1))[0].copy()
INSIDE = 1e-14  # a break is known to better than this, in relation to its place


@kernel
def central_area(address: int, state: np.ndarray, other: float, axis: int, centre: float) -> float:
    """A little of the integral of |f| near the centre, so that rounding in a tail such as 1 + erf does not count."""
    total = 0.0
    for node in NODES:
        total += abs(value_at(address, state, centre + 2 * node, other, axis))
    return 1e-3 * total


@kernel
def smooth_pieces(
    address: int,
    state: np.ndarray,
    other: float,
    axis: int,
    edges: np.ndarray,
    samples: np.ndarray,
    tolerance: float,
    most: int,
    area: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Refine `edges` along the function's input `axis`. Returns the new edges, and which of them are breaks.

    The misfit times the width is judged against `area` plus the integral of |f| so far. After `most` pieces the edges
    stop short.
    """
    found, is_break = np.empty(most + 1), np.zeros(most + 1, np.bool_)
    ahead, sharp = np.empty(len(edges) + 200), np.zeros(len(edges) + 200, np.bool_)
    depth = len(edges) - 1
    for i in range(depth):
        ahead[i] = edges[depth - i]
    f, powers = np.empty(ORDER), np.empty(ORDER)
    found[0], count, first = edges[0], 0, 0
    while depth and count < most:
        low, high = found[count], ahead[depth - 1]
        half, margin = (high - low) / 2, INSIDE * max(abs(low), abs(high))
        mean = a = b = c = 0.0
        for i in range(ORDER):
            x = min(max(low + half * (1 + NODES[i]), low + margin), high - margin)
            f[i] = value_at(address, state, x, other, axis)
            mean += _MEAN[i] * abs(f[i])
            a, b, c = a + TAIL[0, i] * f[i], b + TAIL[1, i] * f[i], c + TAIL[2, i] * f[i]
        allowed, last, place = tolerance * (mean + area / (2 * half)), first, math.nan
        splittable = half > max(10 * margin, 1e-13) and depth < len(ahead)
        if splittable and abs(a) + abs(b) + abs(c) > allowed:
            place = find_break(address, state, other, low + margin, high - margin, axis)
            sharp[depth] = low + 2 * margin < place < high - 2 * margin
            place = place if sharp[depth] else low + half
        elif splittable:
            for i in range(ORDER):
                powers[i] = 0.0
                for j in range(ORDER):
                    powers[i] += _POWERS[i, j] * (f[j] - f[0])
            worst = 10 * allowed
            while last < len(samples) and samples[last] < high - 2 * margin:
                x, fit = samples[last], 0.0
                s = (x - low) / half - 1
                for i in range(ORDER):
                    fit = fit * s + powers[i]
                misfit = abs(value_at(address, state, x, other, axis) - f[0] - fit)
                if misfit > worst and x > low + 2 * margin:
                    worst, place, sharp[depth] = misfit, x, True
                last += 1
        if math.isnan(place):
            count, depth, first, area = count + 1, depth - 1, last, area + 2 * half * mean
            found[count], is_break[count] = high, sharp[depth]
        else:
            ahead[depth] = place
            depth += 1
    return found[: count + 1], is_break[: count + 1]
