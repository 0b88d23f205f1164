"""Finite volumes for the density of the fields, in the notation of `closure`:

    ∂P/∂t = own − ∂(vP)/∂u + (Δη²Z/2 + T) ∂²P/∂u²        v = η[Wy + U(u − Ry) + KΦ] − λu

An example's own term is the drift ηF/α in batch learning. On-line it is a jump from u to u + ηF at rate 1/α:
Mace & Coolen's eq. 111 keeps only the first order of that jump, which is not small, as ξ·ξ = N.

The shift m − Ry of the mean m = ⟨u⟩_y has an equation of its own, d(shift)/dt = η[⟨F⟩_y/α + U·shift] − λ·shift.
Taken from the grid it would be a small difference of large numbers, on which dC/dt depends.

Cells hold masses p(cell, y). Fluxes are upwind, with monotonised-central slopes. Time steps are Heun's, with
backward-Euler diffusion as an integrating factor, and keep the masses positive.
"""

import math
from typing import NamedTuple

import numpy as np

from learndyn.functions.compiled import ERROR, NORM, TIME
from learndyn.functions.jit import kernel
from learndyn.theory.replica.closure import Dynamics
from learndyn.theory.tails import continued_at

_COURANT = 0.45
_STEP = 0.02  # the largest relative change of C, or of J, in a step
_EMPTY = 1e-8
_MOST_CHANGE = 0.03  # in the L1 norm
_MOST_STRETCH = 0.05
LEFT, MIDDLE, RIGHT = range(3)


class Grid(NamedTuple):
    """`force` is F at the LEFT, MIDDLE and RIGHT of each cell; `correction` (cell, y) is Φ − (u − ⟨u⟩_y)/C.

    `places` are where the masses count as sitting: the centres, or the face next to which examples can pile up.
    """

    faces: np.ndarray
    centres: np.ndarray
    widths: np.ndarray
    places: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    force: np.ndarray
    correction: np.ndarray


@kernel
def _tabulate(grid: Grid, address: int, state: np.ndarray, R: float, C: float, time: float) -> None:
    """Fill in `grid.force`.

    A cell with a jump inside gets its mean force throughout, so that examples can be pinned at one of its faces.
    Examples come to rest where F falls to 0: the force in the middle of that cell would push J for ever.
    """
    state[NORM], state[TIME], state[ERROR] = math.sqrt(R * R + C), time, math.atan2(math.sqrt(C), R) / math.pi
    for i in range(grid.centres.size):
        u, h = grid.centres[i], grid.widths[i]
        left = continued_at(address, state, u - 0.499999 * h, 1.0)
        middle = continued_at(address, state, u, 1.0)
        right = continued_at(address, state, u + 0.499999 * h, 1.0)
        if abs(left - 2 * middle + right) > 0.9 * abs(right - left) > 0:
            middle = 0.0
            for part in range(16):
                middle += continued_at(address, state, u + (part - 7.5) / 16 * h, 1.0) / 16
            left = right = middle
        elif left > right and left * right < 1e-4 * (left - right) ** 2:
            middle = 0.0
        grid.force[i, LEFT], grid.force[i, MIDDLE], grid.force[i, RIGHT] = left, middle, right


@kernel(inline="always")
def _breaks(F: np.ndarray, i: int) -> bool:
    """Whether the force jumps or vanishes between cells i and i + 1, so that mass can pile up there."""
    return abs(F[i, RIGHT] - F[i + 1, LEFT]) > 1e-3 * abs(F[i, RIGHT] + F[i + 1, LEFT])


@kernel(fastmath=True)
def _reconstruct(grid: Grid, p: np.ndarray, tilt: np.ndarray) -> None:
    """The density in a cell runs from (p − tilt)/width to (p + tilt)/width."""
    u, h = grid.centres, grid.widths
    for i in range(1, u.size - 1):
        smooth = 0.0 if _breaks(grid.force, i - 1) or _breaks(grid.force, i) else 1.0
        before, after, central = h[i] / h[i - 1], h[i] / h[i + 1], h[i] / (2 * (u[i + 1] - u[i - 1]))
        for j in range(grid.y.size):
            a, b = p[i, j] - before * p[i - 1, j], after * p[i + 1, j] - p[i, j]
            c = central * (a + b)
            tilt[i, j] = smooth * (max(min(a, min(b, c)), 0.0) + min(max(a, max(b, c)), 0.0))


@kernel(fastmath=True)
def _jump(grid: Grid, p: np.ndarray, tilt: np.ndarray, eta: float, rate: float, change: np.ndarray) -> None:
    """Share each cell's mass among the cells that its image under u + ηF covers."""
    faces, last, k = grid.faces, grid.centres.size - 1, 0
    for i in range(last + 1):
        if grid.force[i, LEFT] == 0 and grid.force[i, RIGHT] == 0:
            continue
        start, end = faces[i] + eta * grid.force[i, LEFT], faces[i + 1] + eta * grid.force[i, RIGHT]
        if abs(end - start) < 1e-4 * grid.widths[i]:  # a point: if it is a face, half goes to either side
            start, end = start - 1e-4 * grid.widths[i], end + 1e-4 * grid.widths[i]
        low, high, sense = min(start, end), max(start, end), math.copysign(1.0, end - start)
        while k > 0 and faces[k] > low:
            k -= 1
        while k < last and faces[k + 1] <= low:
            k += 1
        a = 0.0
        while True:
            b = 1.0 if k == last else min((faces[k + 1] - low) / (high - low), 1.0)
            share, moment = rate * (b - a), rate * sense * (b - a) * (a + b - 1)
            for j in range(grid.y.size):
                change[k, j] += share * p[i, j] + moment * tilt[i, j]
            if b >= 1:
                break
            a, k = b, k + 1
        for j in range(grid.y.size):
            change[i, j] -= rate * p[i, j]


@kernel(fastmath=True)
def _drift(
    grid: Grid,
    p: np.ndarray,
    tilt: np.ndarray,
    base: np.ndarray,
    slope: float,
    gain: float,
    own: float,
    change: np.ndarray,
) -> float:
    """Move mass at the speed base(y) + slope·u + gain·correction + own·F. Returns the fastest rate of leaving a cell.

    Cells that are all but empty would set that rate, and so the time step: they are slowed to the pace of the others.
    """
    faces, u, h, _, y, weights, F, correction = grid
    up, down, fastest = np.empty(p.shape), np.empty(p.shape), np.zeros(y.size)
    for i in range(u.size - 1):
        gap = u[i + 1] - u[i]
        # Where mass piles up, equal widths make the pinned examples' share of the force come out right.
        left, right = (1 / gap, 1 / gap) if _breaks(F, i) else (1 / h[i], 1 / h[i + 1])
        before, after = gain * h[i + 1] / (2 * gap), gain * h[i] / (2 * gap)
        from_left, from_right = slope * faces[i + 1] + own * F[i, RIGHT], slope * faces[i + 1] + own * F[i + 1, LEFT]
        for j in range(y.size):
            v = base[j] + before * correction[i, j] + after * correction[i + 1, j]
            rising, falling = max(v + from_left, 0.0) * left, max(-v - from_right, 0.0) * right
            up[i, j], down[i, j] = rising, falling
            held = weights[j] * (p[i, j] + p[i + 1, j]) > _EMPTY
            fastest[j] = max(fastest[j], max(rising, falling) * held)
    outflow = 0.0
    for j in range(y.size):
        outflow = max(outflow, fastest[j])
    for i in range(u.size - 1):
        for j in range(y.size):
            flux = min(up[i, j], outflow) * (p[i, j] + tilt[i, j])
            flux -= min(down[i, j], outflow) * (p[i + 1, j] - tilt[i + 1, j])
            change[i, j] -= flux
            change[i + 1, j] += flux
    return outflow


@kernel(fastmath=True)
def _rates(
    grid: Grid, dynamics: Dynamics, p: np.ndarray, overlaps: np.ndarray, change: np.ndarray, rates: np.ndarray
) -> tuple[float, float, float]:
    """Put dp/dt without diffusion in `change`, and the derivative of `overlaps` = (R, C, shifts) in `rates`.

    Returns ηK, the diffusion constant, and 1/(longest step).
    """
    R, C, shift = overlaps[0], overlaps[1], overlaps[2:]
    eta, alpha, decay, temperature, online = dynamics
    _, _, _, u, y, weights, F, correction = grid
    sums = np.zeros((7, y.size))
    mean, offset, f, uf, ff, cf, base = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6]
    for i in range(u.size):
        here, force = u[i], F[i, MIDDLE]
        for j in range(y.size):
            mass = p[i, j]
            mean[j] += mass * here
            offset[j] += mass * correction[i, j]
            change[i, j] = 0.0
        if force != 0:
            for j in range(y.size):
                pushed = p[i, j] * force
                f[j] += pushed
                uf[j] += pushed * here
                ff[j] += pushed * force
                cf[j] += pushed * correction[i, j]
    W = Z = U = across = 0.0  # across = V − RW
    for j in range(y.size):
        W += weights[j] * y[j] * f[j]
        across += weights[j] * (uf[j] - mean[j] * f[j] + shift[j] * f[j])
        Z += weights[j] * ff[j]
        U += weights[j] * ((uf[j] - mean[j] * f[j]) / C + cf[j] - offset[j] * f[j])
    K = across - C * U
    slope = eta * (U + K / C) - decay
    for j in range(y.size):
        base[j] = eta * ((W - U * R) * y[j] - K * (mean[j] / C + offset[j]))
        rates[2 + j] = eta * (f[j] / alpha + U * shift[j]) - decay * shift[j]

    tilt = np.zeros(p.shape)
    _reconstruct(grid, p, tilt)
    outflow = _drift(grid, p, tilt, base, slope, eta * K, 0.0 if online else eta / alpha, change)
    if online:
        _jump(grid, p, tilt, eta, 1 / alpha, change)
        outflow += 4 / alpha

    diffusion = temperature + (eta * eta * Z / 2 if online else 0.0)
    dR, dC = eta * W - decay * R, 2 * eta * across + 2 * diffusion - 2 * decay * C
    pace = (abs(dC) + 2 * diffusion) / C + abs(dR) / math.sqrt(R * R + C) + decay
    feedback = eta * (abs(U) + abs(K) / C)  # limits the step even where the speeds cancel
    rates[0], rates[1] = dR, dC
    return eta * K, diffusion, max(max(outflow, 4 * feedback) / _COURANT, pace / _STEP)


@kernel(fastmath=True)
def _diffuse(grid: Grid, p: np.ndarray, spread: float) -> None:
    """One backward-Euler step, in place, that adds 2·spread to the variance: Thomas's algorithm for the densities."""
    u, h, size = grid.centres, grid.widths, grid.centres.size
    carry = np.zeros(size)
    link = kept = 0.0
    for i in range(size):
        onward = spread / (u[i + 1] - u[i]) if i < size - 1 else 0.0
        inverse, previous = 1 / (h[i] + link * kept + onward), max(i - 1, 0)
        for j in range(grid.y.size):
            p[i, j] = (p[i, j] + link * p[previous, j]) * inverse
        carry[i], kept, link = onward * inverse, (h[i] + link * kept) * inverse, onward
    for i in range(size - 1, -1, -1):
        following = min(i + 1, size - 1)
        share = carry[i] * h[i] / h[following]
        for j in range(grid.y.size):
            p[i, j] = h[i] * p[i, j] + share * p[following, j]


@kernel(fastmath=True)
def _outdated(grid: Grid, first: np.ndarray, p: np.ndarray, learning: bool) -> bool:
    """Whether mass nears an end, or p has moved far from `first`.

    While the student is `learning`, the examples that feel a force also count by themselves, however few they are.
    """
    moved = push = push_moved = at_ends = 0.0
    for i in range(len(p)):
        mass = difference = 0.0
        for j in range(grid.y.size):
            mass += grid.weights[j] * p[i, j]
            difference += grid.weights[j] * abs(p[i, j] - first[i, j])
        force = abs(grid.force[i, MIDDLE])
        moved, push, push_moved = moved + difference, push + force * mass, push_moved + force * difference
        at_ends += mass if i == 0 or i == len(p) - 1 else 0.0
    return at_ends > 1e-8 or moved > _MOST_CHANGE or (learning and push_moved > _MOST_CHANGE * push)


@kernel
def march(
    grid: Grid,
    dynamics: Dynamics,
    address: int,
    state: np.ndarray,
    varies: bool,
    p: np.ndarray,
    overlaps: np.ndarray,
    time: float,
    until: float,
    longest: float,
    stiffness: float,
    most_steps: int,
) -> tuple[float, int]:
    """Advance p and `overlaps` in place, and return the time reached and the steps tried.

    Stops at `until`, after `most_steps`, when mass nears an end, or when the grid or its correction may be out of
    date: p has moved, or the correction, whose typical slope is `stiffness`, has had time to stretch it.
    """
    cells, nodes = p.shape
    first, change, trial = p.copy(), np.zeros(p.shape), np.zeros(p.shape)
    rates, trial_overlaps = np.zeros(overlaps.size), np.zeros(overlaps.size)
    _tabulate(grid, address, state, overlaps[0], overlaps[1], time)
    steps, limit, stretch, first_R = 0, longest, 0.0, overlaps[0]
    while time < until and steps < most_steps and stretch < _MOST_STRETCH:
        steps += 1
        if varies:
            _tabulate(grid, address, state, overlaps[0], overlaps[1], time)
        gain, diffusion, pace = _rates(grid, dynamics, p, overlaps, change, rates)
        dt = min(1 / pace, limit, until - time)
        for k in range(overlaps.size):
            trial_overlaps[k] = overlaps[k] + dt * rates[k]
        for i in range(cells):
            for j in range(nodes):
                trial[i, j] = p[i, j] + dt * change[i, j]
        if diffusion > 0:
            _diffuse(grid, trial, diffusion * dt)
        if varies:
            _tabulate(grid, address, state, trial_overlaps[0], trial_overlaps[1], time + dt)
        gain, diffusion, pace = _rates(grid, dynamics, trial, trial_overlaps, change, rates)
        if not dt * pace < 2:  # the force has grown abruptly
            limit = dt / 4
            continue
        if diffusion > 0:
            _diffuse(grid, p, diffusion * dt)
        for i in range(cells):
            for j in range(nodes):
                mass = (p[i, j] + trial[i, j] + dt * change[i, j]) / 2
                p[i, j] = mass if mass > 1e-60 else 0.0  # subnormal numbers are slow
        for k in range(overlaps.size):
            overlaps[k] = (overlaps[k] + trial_overlaps[k] + dt * rates[k]) / 2
        limit = min(2 * limit, longest)
        time = until if dt == until - time else time + dt
        stretch += dt * abs(gain) * stiffness
        if steps % 4 == 0 and _outdated(grid, first, p, abs(overlaps[0] - first_R) > 1e-3 * math.sqrt(overlaps[1])):
            break
    return time, steps
