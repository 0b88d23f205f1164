"""Forces that are polynomials in x and in the label, as those of Adaline and of phase retrieval.

A Gauss rule in w is then exact, and the nodes in (z, S) are the same for every student: no search is needed.
"""

import math

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.model.force import force_at
from learndyn.theory.ode import quadrature as q

_PLACES = np.array([0.0, 1.0, -1.0, 2.0])
_FIT = np.array([[6, 0, 0, 0], [-3, 6, -2, -1], [-6, 3, 3, 0], [3, -3, -1, 1]]) / 6  # values there to coefficients
NONE = (-1, -1)


@kernel
def degrees(address: int, state: np.ndarray, x: np.ndarray, labels: np.ndarray) -> tuple[int, int]:
    """The degrees in x and in S, if one polynomial with both up to 3 gives the force at all these pairs. Else NONE."""
    c, largest = np.zeros((4, 4)), 0.0
    for a in range(4):
        for b in range(4):
            f = force_at(address, state, _PLACES[a], _PLACES[b])
            if not math.isfinite(f):
                return NONE
            largest = max(largest, abs(f))
            for i in range(4):
                for j in range(4):
                    c[i, j] += _FIT[i, a] * _FIT[j, b] * f
    in_x = in_label = 0
    for i in range(4):
        for j in range(4):
            if abs(c[i, j]) > 1e-14 * largest:
                in_x, in_label = max(in_x, i), max(in_label, j)
            else:
                c[i, j] = 0.0
    for k in range(len(x)):
        fit = size = 0.0
        for i in range(in_x, -1, -1):
            factor = bound = 0.0
            for j in range(in_label, -1, -1):
                factor, bound = factor * labels[k] + c[i, j], bound * abs(labels[k]) + abs(c[i, j])
            fit, size = fit * x[k] + factor, size * abs(x[k]) + bound
        if not abs(force_at(address, state, x[k], labels[k]) - fit) <= 1e-12 * size:
            return NONE
    return in_x, in_label


@kernel
def integrate_examples(
    address: int,
    state: np.ndarray,
    student: tuple[float, float, float, float, float],
    z: np.ndarray,
    labels: np.ndarray,
    chances: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
) -> None:
    """As `integrate_plane`, on fixed nodes in (z, S) and in w."""
    R, P, theta, _, flip = student
    total[:] = 0.0
    for side in range(2 if flip else 1):
        for k in range(len(z)):
            mean, label, chance = R * z[k] + theta, labels[k] * (1 - 2 * side), chances[k] * abs(1 - side - flip)
            f1 = f1w = f2 = f2w = f2ww = f3 = f3w = f4 = 0.0
            for i in range(len(nodes)):
                w = nodes[i]
                f = force_at(address, state, mean + P * w, label)
                a = chance * weights[i] * f
                b = a * f
                c = b * f
                f1, f1w, f2, f2w, f2ww = f1 + a, f1w + a * w, f2 + b, f2w + b * w, f2ww + b * w * w
                f3, f3w, f4 = f3 + c, f3w + c * w, f4 + c * f
            total[q.F] += f1
            total[q.FU] += f1w
            total[q.FV] += f1 * z[k]
            total[q.FF] += f2
            total[q.FFU] += f2w
            total[q.FFV] += f2 * z[k]
            total[q.FFUU] += f2ww
            total[q.FFUV] += f2w * z[k]
            total[q.FFVV] += f2 * z[k] ** 2
            total[q.FFF] += f3
            total[q.FFFU] += f3w
            total[q.FFFV] += f3 * z[k]
            total[q.FFFF] += f4
