"""Gaussian averages for real-valued labels, where the force depends on both fields.

With x = Rz + Pw + θ and S = ±(z + φ), each z gives a line in w for `quadrature`, and z is integrated on panels
that are halved where needed. In the moments, U stands for w and V for z.
"""

import math

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.theory.ode import quadrature as q

_TOLERANCE = 1e-8  # of the last Legendre coefficients; the rule, of twice their degree, does far better
_MOST_PANELS = 400
# Each moment is that of the line in this column, times z to this power.
SOURCE = np.array([q.F, q.FU, q.F, q.FF, q.FFU, q.FF, q.FFUU, q.FFU, q.FF, q.FFF, q.FFFU, q.FFF, q.FFFF])
POWER = np.array([0, 0, 1, 0, 0, 1, 0, 1, 2, 0, 0, 1, 0])


@kernel
def integrate_plane(
    address: int,
    state: np.ndarray,
    student: tuple[float, float, float, float, float],
    faulty: bool,
    fineness: int,
    marks: np.ndarray,
    panels: np.ndarray,
    f: np.ndarray,
    total: np.ndarray,
) -> bool:
    """As `integrate_line`, for student = (R, P, θ, φ, chance of a flip).

    If the force is `faulty` somewhere, each line need only be as accurate as its weight demands.
    """
    R, P, theta, phi, flip = student
    centre = -theta / R if abs(theta) < q.REACH * abs(R) else 0.0
    strips = np.empty((_MOST_PANELS + 8 * fineness, q.COLUMNS))
    inner = np.empty((q.ORDER, q.COLUMNS))
    count = q.cut(strips, q.first_panels(strips, centre, P / abs(R), fineness), -phi - centre)
    # Lines on which f has all but vanished are judged against one on which the student's field changes sign.
    d = 0.5 * min(1.0, P / abs(R)) if R else 0.5
    line = (0.0, P, R * d + (R * centre + theta), d + (centre + phi), 0.0, 2 * q.REACH, flip)
    q.integrate_line(address, state, line, 0.0, 1.0, fineness, marks, panels, f, total)
    least_size = 1e-3 * total[q.SIZE]
    worst = done = count - count
    while True:
        for k in range(max(done - 1, 0), count):
            row = strips[worst if k < done else k]
            half = (row[q.HIGH] - row[q.LOW]) / 2
            for column in range(q.LOW):
                row[column] = 0.0
            mass = 0.0
            for i in range(q.ORDER):
                d = row[q.LOW] + half * (1 + q.NODES[i] * (1 - 1e-14))
                z = d + centre
                line = (0.0, P, R * d + (R * centre + theta), d + (centre + phi), 0.0, 2 * q.REACH, flip)
                slack = math.exp(0.5 * z * z) if faulty else 1.0
                if not q.integrate_line(address, state, line, least_size, slack, fineness, marks, panels, f, inner[i]):
                    total[:] = inner[i]
                    return False
                w = half * q.WEIGHTS[i] * q.GAUSS * math.exp(-0.5 * z * z)
                mass += w
                for column in range(q.SIZE):
                    row[column] += w * inner[i, SOURCE[column]] * z ** POWER[column]
                row[q.SIZE] += w * inner[i, q.SIZE]
                row[q.ROUNDING] += w * inner[i, q.ROUNDING]
            tail = 0.0
            for degree in range(3):
                mean = across = 0.0
                for i in range(q.ORDER):
                    mean += q.TAIL[degree, i] * inner[i, q.F]
                    across += q.TAIL[degree, i] * inner[i, q.FU]
                tail += abs(mean) + abs(across)
            row[q.ERROR] = max(0.0, tail * mass - 4 * row[q.ROUNDING])
        done = count
        worst = q.add_up(strips, count, total)
        if not total[q.ERROR] > _TOLERANCE * total[q.SIZE]:
            return True
        count = q.cut(strips, count, (strips[worst, q.LOW] + strips[worst, q.HIGH]) / 2)
        if count == done or count == len(strips):
            return False
