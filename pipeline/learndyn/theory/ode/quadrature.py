"""Gaussian averages of a force whose kinks and jumps lie at unknown places.

The field along the student, u, is integrated numerically and the one across it, v, in closed form. Panels
carry a Gauss-Lobatto rule, whose end nodes leave a break nowhere to hide. The first panels resolve the Gaussian
weight and the thin layer in which the label changes sign. The panel on which f is furthest from a polynomial is
then split, at its break if a search finds one, until the sum of the errors is small.
Where f is no number it is continued, and the chance of those fields is summed as LOST.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from learndyn.functions.jit import kernel
from learndyn.model.force import force_at
from learndyn.theory.tails import NEGLIGIBLE, continued_at, nearer_value

# The columns of a panel's row. Each letter of a moment is a factor: FFU is ⟨f² u⟩.
F, FU, FV, FF, FFU, FFV, FFUU, FFUV, FFVV, FFF, FFFU, FFFV, FFFF = range(13)
SIZE, ROUNDING, RIM, LOST, ERROR, LOW, HIGH, WORST_LABEL, SPLIT_AT, LOST_AT, LOST_LABEL, COLUMNS = range(13, 25)

REACH = 9.0  # standard deviations
TOLERANCE = 1e-10
MOST_PANELS = 2000
ORDER = 16
NODES = np.r_[-1.0, legendre.Legendre.basis(ORDER - 1).deriv().roots(), 1.0]
NODES = (NODES - NODES[::-1]) / 2
WEIGHTS = 2 / (ORDER * (ORDER - 1) * legendre.Legendre.basis(ORDER - 1)(NODES) ** 2)
TAIL = np.linalg.inv(legendre.legvander(NODES, ORDER - 1))[-3:].copy()  # values to the last Legendre coefficients
GAUSS = 1 / math.sqrt(2 * math.pi)

# (centre, norm, offset, label, steepness, shift, flip). With d = u − centre the field is x = norm·d + offset, and
# the label is `label` if steepness·d + shift + v > 0, else its negative; it is then flipped with chance `flip`.
# Centring on the layer keeps it sharp however thin it is.
Line = tuple[float, float, float, float, float, float, float]


@kernel
def _blur(line: Line, low: float, high: float) -> float:
    """The rounding error of the field on a panel."""
    return 8e-16 * (line[1] * max(abs(low), abs(high)) + abs(line[2]))


@kernel(_nrt=False)
def value_at(address: int, state: np.ndarray, x: float, other: float, axis: int | None) -> float:
    """A function with x as its input `axis`, and 0 where it is no number. With None, a force, which is continued."""
    if axis is None:
        return continued_at(address, state, x, other)
    f = force_at(address, state, other, x) if axis else force_at(address, state, x, other)
    return f if math.isfinite(f) else 0.0


@kernel
def find_break(address: int, state: np.ndarray, other: float, low: float, high: float, axis: int | None) -> float:
    """Follow the largest second difference of f down to a kink or jump. NaN if it fades as that of a smooth f."""
    h = (high - low) / 2
    middle = low + h
    a = value_at(address, state, low, other, axis)
    c = value_at(address, state, middle, other, axis)
    e = value_at(address, state, high, other, axis)
    earlier = 0.0
    for level in range(64):
        h /= 2
        b, d = value_at(address, state, middle - h, other, axis), value_at(address, state, middle + h, other, axis)
        left, centre, right = abs(a - 2 * b + c), abs(b - 2 * c + d), abs(c - 2 * d + e)
        if centre >= max(left, right):
            a, e = b, d
        elif left > right:
            middle, c, e = middle - h, b, c
        else:
            middle, a, c = middle + h, c, d
        if level % 6 == 0:  # six halvings shrink it 64 times at a kink, and 4096 times where f is smooth
            if 600 * max(left, centre, right) < earlier and earlier > 1e-12 * abs(c):
                return math.nan
            earlier = max(left, centre, right)
        if h < 1e-16 * abs(middle):
            break
    return middle


@kernel
def _integrate_panel(address: int, state: np.ndarray, line: Line, row: np.ndarray, f: np.ndarray) -> None:
    centre, norm, offset, label, steepness, shift, flip = line
    low, high = row[LOW], row[HIGH]
    half, kept = (high - low) / 2, 1 - 2 * flip
    blur = _blur(line, low, high)
    h_low, h_high = steepness * low + shift, steepness * high + shift
    sure = min(h_low, h_high) > REACH - 1e-6 or max(h_low, h_high) < 1e-6 - REACH  # outside the layer
    for column in range(LOW):
        row[column] = 0.0

    tail_plus = tail_minus = slope = largest = 0.0
    faulty = 0  # a bit for each side and node
    for side in range(2):
        sign = 1.0 - 2 * side
        absent = sure and (flip if sign * h_low < 0 else 1 - flip) == 0
        a = b = c = 0.0
        for i in range(ORDER):
            x = norm * (low + half * (1 + NODES[i])) + offset
            if i == 0 or i == ORDER - 1:  # a jump at the very edge belongs to neither panel
                x -= NODES[i] * min(blur, norm * half)
            value = 0.0 if absent else force_at(address, state, x, sign * label)
            if not math.isfinite(value):
                value, faulty = nearer_value(address, state, x, sign * label), faulty | 1 << (side * ORDER + i)
            f[side, i] = value
            a, b, c = a + TAIL[0, i] * value, b + TAIL[1, i] * value, c + TAIL[2, i] * value
            largest = max(largest, abs(value)) if value == value else math.inf
        tail_plus, tail_minus = tail_minus, abs(a) + abs(b) + abs(c)
        slope = max(slope, abs(f[side, ORDER - 1] - f[side, 0]) / (2 * half * norm + blur + 1e-300))
    if largest == 0 and not faulty:
        return

    mass_plus = mass_minus = 0.0
    for i in range(ORDER):
        d = low + half * (1 + NODES[i])
        u, h = d + centre, steepness * d + shift
        density = GAUSS * math.exp(-0.5 * u * u)
        rare = 0.0 if sure else 0.5 * math.erfc(abs(h) / math.sqrt(2))
        layer = 0.0 if sure else kept * GAUSS * math.exp(-0.5 * h * h)  # ⟨v; label⟩ at this u
        p, q = 1 - flip - kept * rare, flip + kept * rare
        if (h_low if sure else h) < 0:
            p, q = q, p
        plus, minus, w = f[0, i], f[1, i], half * WEIGHTS[i] * density
        for side in range(2 if faulty else 0):
            lost = w * (q if side else p) * (faulty >> (side * ORDER + i) & 1)
            if lost > row[LOST]:
                row[LOST_AT], row[LOST_LABEL] = norm * d + offset, -label if side else label
            row[LOST] += lost
        plus2, minus2 = plus * plus, minus * minus
        f1, f2, f3 = p * plus + q * minus, p * plus2 + q * minus2, p * plus2 * plus + q * minus2 * minus
        f2v = layer * (plus2 - minus2)
        row[F] += w * f1
        row[FU] += w * f1 * u
        row[FV] += w * layer * (plus - minus)
        row[FF] += w * f2
        row[FFU] += w * f2 * u
        row[FFV] += w * f2v
        row[FFUU] += w * f2 * u * u
        row[FFUV] += w * f2v * u
        row[FFVV] += w * (f2 - h * f2v)
        row[FFF] += w * f3
        row[FFFU] += w * f3 * u
        row[FFFV] += w * layer * (plus2 * plus - minus2 * minus)
        row[FFFF] += w * (p * plus2 * plus2 + q * minus2 * minus2)
        stress = abs(layer * steepness)  # the layer alone turns the student, so it counts as much as the rest
        mass_plus += w * (p + stress)
        mass_minus += w * (q + stress)
        row[SIZE] += w * ((p + stress) * abs(plus) + (q + stress) * abs(minus))
        if abs(u) > REACH - 1e-9 and f2 > 1e6 * (1 + (norm * REACH) ** 2 + offset**2 + label**2):
            row[RIM] += density * f2
    row[ROUNDING] = 4 * blur * slope * (mass_plus + mass_minus)
    if half * norm > 4 * blur:  # a narrower panel holds nothing that can be resolved
        row[ERROR] = max(0.0, tail_plus * mass_plus + tail_minus * mass_minus - row[ROUNDING])
    row[WORST_LABEL] = label if tail_plus * mass_plus > tail_minus * mass_minus else -label


@kernel
def cut(panels: np.ndarray, count: int, place: float) -> int:
    """Split the panel that holds `place`, if any does. Returns the new count."""
    for i in range(count):
        if panels[i, LOW] < place < panels[i, HIGH]:
            panels[count, LOW], panels[count, HIGH], panels[i, HIGH] = place, panels[i, HIGH], place
            return count + 1
    return count


@kernel
def first_panels(panels: np.ndarray, centre: float, width: float, fineness: int) -> int:
    """Panels that resolve the Gaussian, and a layer of the given width at d = 0. Returns their count."""
    count = 4 * fineness
    for i in range(count):
        panels[i, LOW] = REACH * (2 * i / count - 1) - centre
        panels[i, HIGH] = REACH * (2 * (i + 1) / count - 1) - centre
    if width < 1:
        for i in range(-2 * fineness, 2 * fineness + 1):
            count = cut(panels, count, REACH * width * i / (2 * fineness))
    return count


@kernel
def add_up(panels: np.ndarray, count: int, total: np.ndarray) -> int:
    """Sum the panels into `total`. Returns the one with the largest error."""
    worst = 0
    for column in range(LOW):
        total[column] = 0.0
    for i in range(count):
        for column in range(LOW):
            total[column] += panels[i, column]
        if panels[i, ERROR] > panels[worst, ERROR]:
            worst = i
    return worst


@kernel
def integrate_line(
    address: int,
    state: np.ndarray,
    line: Line,
    least_size: float,
    slack: float,
    fineness: int,
    marks: np.ndarray,
    panels: np.ndarray,
    f: np.ndarray,
    total: np.ndarray,
) -> bool:
    """Put the moments in `total`, and say whether they converged.

    Errors are judged against ⟨|f|⟩ + `least_size`. A line of little weight may miss the tolerances by a factor `slack`.
    `marks` are fields at which f is known to have a feature. `panels` and `f` are scratch space.
    """
    centre, norm, offset, _, steepness, _, _ = line
    count = first_panels(panels, centre, 1 / abs(steepness), fineness)
    for i in range(len(marks)):
        count = cut(panels, count, (marks[i] - offset) / norm)
    x = 4.0
    while x < norm / 4 and x < 300:  # rules have their features at fields of order 1, which a long student skips
        count = cut(panels, cut(panels, count, (x - offset) / norm), (-x - offset) / norm)
        x *= 8
    worst = done = count - count
    while True:
        for i in range(max(done - 1, 0), count):
            _integrate_panel(address, state, line, panels[worst if i < done else i], f)
        done = count
        worst = add_up(panels, count, total)
        if total[LOST] > NEGLIGIBLE * slack:
            heaviest = panels[panels[:count, LOST].argmax()]
            total[LOST_AT], total[LOST_LABEL] = heaviest[LOST_AT], heaviest[LOST_LABEL]
            return False
        if not total[ERROR] > slack * TOLERANCE * (total[SIZE] + least_size):
            return not total[RIM] > 1e-8 * total[FF]
        if count == MOST_PANELS:
            return False
        low, high = panels[worst, LOW], panels[worst, HIGH]
        blur = _blur(line, low, high)
        x = find_break(
            address, state, panels[worst, WORST_LABEL], norm * low + offset + blur, norm * high + offset - blur, None
        )
        place = (x - offset) / norm
        count = cut(panels, count, place if low < place < high else (low + high) / 2)
        if count == done:
            return False
        panels[done, SPLIT_AT] = norm * panels[done, LOW] + offset
