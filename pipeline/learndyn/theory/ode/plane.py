"""Gaussian averages for real-valued labels, where the force depends on both fields.

With x = Rz + Pw + θ, each z and each of its labels gives a line in w for `quadrature`, and z is integrated on panels
that are halved where needed. In the moments, U stands for w and V for z.
"""

import math

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.theory.ode import quadrature as q
from learndyn.theory.ode.teacher import MOST_LABELS, Source, labels_at
from learndyn.theory.tails import continued_at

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
    teacher: Source | None,
    gain: float,
    features: np.ndarray,
    faulty: bool,
    fineness: int,
    marks: np.ndarray,
    panels: np.ndarray,
    f: np.ndarray,
    total: np.ndarray,
) -> bool:
    """As `integrate_line`, for student = (R, P, θ, φ, chance of a flip).

    The labels are the `teacher`'s at y = z + φ, with `features` at those z, or without one gain·y.
    If the force is `faulty` somewhere, each line need only be as accurate as its weight demands.
    """
    R, P, theta, phi, flip = student
    centre = -theta / R if abs(theta) < q.REACH * abs(R) else 0.0
    strips = np.empty((_MOST_PANELS + 8 * fineness + len(features) + 5 * len(marks), q.COLUMNS))
    inner, labels, chances = np.empty((q.ORDER, q.COLUMNS)), np.empty(MOST_LABELS), np.ones(MOST_LABELS)
    count = q.cut(strips, q.first_panels(strips, centre, P / abs(R), fineness), -phi - centre)
    for i in range(len(features)):
        count = q.cut(strips, count, features[i] - centre)
    # Lines on which f has all but vanished are judged against one on which the student's field changes sign.
    d = 0.5 * min(1.0, P / abs(R)) if R else 0.5
    labels[0], lines, stress = gain * (d + (centre + phi)), 1, 1.0
    if teacher is not None:
        lines = labels_at(teacher, d + (centre + phi), labels, chances)
        if not lines:
            return False
        labels[0] = labels[chances[:lines].argmax()]
        for i in range(5 * len(marks) if 0.1 * abs(R) > P and len(marks) < 10 else 0):  # each has a layer of its own
            count = q.cut(strips, count, (marks[i // 5] - theta + q.REACH * P * (i % 5 / 2 - 1)) / R - centre)
        stress = min(max(abs(R) / P, 1.0), 1e3) if P else 1.0  # ⟨fw⟩ is of order P, and alone turns the student
    line = (0.0, P, R * d + (R * centre + theta), labels[0], 0.0, 2 * q.REACH, flip)
    q.integrate_line(address, state, line, 0.0, 1.0, fineness, marks, panels, f, total)
    least_size = 1e-3 * total[q.SIZE]
    worst = done = count - count
    while True:
        for k in range(max(done - 1, 0), count):
            row = strips[worst if k < done else k]
            half = (row[q.HIGH] - row[q.LOW]) / 2
            for column in range(q.LOW):
                row[column] = 0.0
            mass, inside = 0.0, 1 - 1e-14  # a jump at the very edge belongs to neither strip
            if teacher is not None:
                inside = max(1 - 4e-14 * (abs(row[q.LOW]) + 2 * half + abs(centre) + abs(phi)) / half, 0.0)
            for i in range(q.ORDER):
                d = row[q.LOW] + half * (1 + q.NODES[i] * (inside if abs(q.NODES[i]) == 1 else 1 - 1e-14))
                z, labels[0], chance = d + centre, gain * (d + (centre + phi)), flip
                if teacher is not None:
                    lines = labels_at(teacher, d + (centre + phi), labels, chances)
                    if not lines:
                        return False
                    if lines == 2 and labels[0] == -labels[1]:  # one line takes both signs
                        lines, chance, chances[0] = 1, flip + (1 - 2 * flip) * chances[1], 1.0
                for column in range(q.LOW):
                    inner[i, column] = 0.0
                if 1e-12 * abs(R) > P:  # the line is too short to show how the rounding of x changes f
                    x, h = R * z + theta, 1e-9 * (abs(R * z) + abs(theta))
                    above = continued_at(address, state, x + h, labels[0])
                    inner[i, q.ROUNDING] = 1e-6 * abs(above - continued_at(address, state, x - h, labels[0]))
                for j in range(lines):
                    line = (0.0, P, R * d + (R * centre + theta), labels[j], 0.0, 2 * q.REACH, chance)
                    slack = math.exp(0.5 * z * z) / chances[j] if faulty else max(1e-3 / chances[j], 1.0)
                    if not q.integrate_line(address, state, line, least_size, slack, fineness, marks, panels, f, total):
                        return False
                    for column in range(q.LOW):
                        inner[i, column] += chances[j] * total[column]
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
                tail += abs(mean) + stress * abs(across)
            row[q.ERROR] = max(0.0, tail * mass - 4 * stress * row[q.ROUNDING])
        done = count
        worst = q.add_up(strips, count, total)
        if not total[q.ERROR] > _TOLERANCE * total[q.SIZE]:
            return True
        count = q.cut(strips, count, (strips[worst, q.LOW] + strips[worst, q.HIGH]) / 2)
        if count == done or count == len(strips):
            return False
