"""One example in the steady state, given its cavity field h = θ + R z + P w, with w standard normal.

So is z, but for clusters and data, where it has the law of `model.inputs.mixture_of`.
Joining the training set moves its field to x = h + m. At T = 0 the shift solves m = s f(h + m), where s is
the susceptibility χ times the weight of one example's force. At T > 0 it has the density

    p(m) ∝ exp([s g(h + m) − m²/2]/(Tχ)),      g′ = f.

Averages use the trapezoid rule on sinh-stretched axes, which converges exponentially for a smooth force.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from learndyn.functions.jit import kernel
from learndyn.model.force import Force
from learndyn.model.inputs import mixture_of
from learndyn.model.labels import are_real
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR
from learndyn.theory.dmft.data_examples import data_examples
from learndyn.theory.dmft.examples import examples
from learndyn.theory.tails import continued_at

_TAIL = 8.5  # standard deviations


class Cavity(NamedTuple):
    """The mean weights have the parts R and P along B and across it; heat adds Tχ to Q."""

    R: float
    P: float
    chi: float
    bias: float


class Nodes(NamedTuple):
    """A quadrature over (label, h). Each array has that shape; z and w are their means at the node."""

    h: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    z: np.ndarray
    w: np.ndarray


def _stretched(n: int, centre: float, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a standard normal, crowded within `width` of the centre."""
    centre, width = min(max(centre, -_TAIL), _TAIL), 1 / math.hypot(1 / max(width, 1e-12), 0.5)
    tau = (np.arange(n) + 0.5 - n / 2) * (2 * math.asinh((_TAIL + abs(centre)) / width) / n)
    nodes = centre + width * np.sinh(tau)
    weights = np.cosh(tau) * np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


def axes(point: Point) -> int:
    """The number of continuous axes in an average over examples."""
    if point.data:
        return 2 + are_real(point) + (point.temperature > 0)
    has_noise = bool(point.labels.function and (point.labels.asks or point.teacher_noise) and are_real(point))
    return 1 + bool(point.labels == LINEAR or point.labels.function) + has_noise + (point.temperature > 0)


def _cluster_nodes(point: Point, cavity: Cavity, n: int) -> Nodes:
    """Within a cluster h is normal. Its nodes crowd about h = 0, where a classifier's force changes."""
    (R, P, _, bias), (centres, labels, shares, width) = cavity, mixture_of(point)
    spread, flip = math.hypot(width * R, P), point.label_noise
    rows = []
    for centre, label, share in zip(centres, labels, shares, strict=True):
        u, weight = _stretched(n, -(bias + R * centre) / spread, 1 / spread)
        z, w = centre + width**2 * R / spread * u, P / spread * u
        for turn, chance in ((1, 1 - flip), (-1, flip)):
            if share * chance:
                rows.append((bias + R * z + P * w, np.full(n, turn * label), share * chance * weight, z, w))
    return Nodes(*np.stack(rows, axis=1))


def nodes(point: Point, cavity: Cavity, n: int) -> Nodes:
    """A quadrature with n nodes along each continuous axis."""
    R, P, _, bias = cavity
    phi, flip, sigma, along = point.teacher_bias, point.label_noise, point.teacher_noise, R or 1e-300
    if point.labels.function or point.data:
        listed = data_examples(point.data, flip, n) if point.data else examples(point, n)
        (z, label, weight), (w, w_weight) = (a[:, None] for a in listed), _stretched(n, 0.0, math.inf)
        return Nodes(*np.broadcast_arrays(bias + R * z + P * w, label, weight * w_weight, z, w))
    if point.is_mixture:
        return _cluster_nodes(point, cavity, n)
    if point.labels == LINEAR:
        # S = φ + τa. Given a, z has the mean a/τ and the width σ/τ, and the normal c carries the rest of h.
        tau = math.hypot(1, sigma)
        rest = math.hypot(P, R * sigma / tau)
        (a, a_weight), (c, c_weight) = _stretched(n, -phi / tau, tau * rest / abs(along)), _stretched(n, 0.0, math.inf)
        label = tau * a + phi
        if flip:
            a, label, a_weight = np.r_[a, a], np.r_[label, -label], np.r_[(1 - flip) * a_weight, flip * a_weight]
        z, w = a[:, None] / tau, c
        if sigma:
            z, w = z + (sigma / tau) ** 2 * R / rest * c, P / rest * c
        return Nodes(*np.broadcast_arrays(bias + R * z + P * w, label[:, None], np.outer(a_weight, c_weight), z, w))
    # h = θ + |J| u. The normal v, across u in the plane of z and w, decides the label and is integrated exactly.
    norm, label = math.hypot(R, P), np.array([[1.0], [-1.0]])
    cosine, sine, kept = R / norm, P / norm, (1 - 2 * flip) * point.has_teacher
    blur = math.hypot(sine, sigma)  # of the noisy y, given u
    u, u_weight = _stretched(n, -phi * cosine, math.hypot(P, sigma * norm) / abs(along))
    edge = (cosine * u + phi) / blur
    chance = (1 - kept) / 2 + kept * ndtr(label * edge)
    v = label * kept * np.exp(-(edge**2) / 2) / math.sqrt(2 * math.pi) / np.maximum(chance, 1e-300) * (sine / blur)
    z, w = cosine * u + sine * v, sine * u - cosine * v
    return Nodes(*np.broadcast_arrays(bias + norm * u, label, chance * u_weight, z, w))


@kernel
def _cold_shifts(h: np.ndarray, label: np.ndarray, s: float, address: int, state: np.ndarray) -> np.ndarray:
    """The roots of m − s f(h + m), which must rise with m. At a jump of f, x stays on the jump."""
    shifts = np.zeros(len(h))
    for i in range(len(h)):
        a, fa = 0.0, -s * continued_at(address, state, h[i], label[i])
        b, fb = 0.0, fa
        reach = math.copysign(min(abs(fa), 1 + abs(h[i])), -fa)
        while fa * fb > 0 and abs(reach) < 1e100:
            a, fa, b, reach = b, fb, reach, 4 * reach
            fb = b - s * continued_at(address, state, h[i] + b, label[i])
        for iteration in range(200):  # the Illinois method; bisection takes over at a jump
            if not abs(fb) > 1e-15 * abs(b) or abs(b - a) <= 1e-14 * abs(b) + 1e-17 * abs(h[i]):
                break
            m = b - fb * (b - a) / (fb - fa) if iteration < 12 else (a + b) / 2
            fm = m - s * continued_at(address, state, h[i] + m, label[i])
            if (fm < 0) != (fb < 0):
                a, fa = b, fb
            else:
                fa /= 2
            b, fb = m, fm
        shifts[i] = b
    return shifts


@kernel
def _work_done(x: np.ndarray, offsets: np.ndarray, label: np.ndarray, address: int, state: np.ndarray) -> np.ndarray:
    """g(x + offset) up to a constant for each x, by Simpson's rule; an interval with a jump is bisected."""
    g = np.zeros((len(x), len(offsets)))
    for i in range(len(x)):
        f_end = continued_at(address, state, x[i] + offsets[0], label[i])
        for j in range(1, len(offsets)):
            a, b, fa, total = offsets[j - 1], offsets[j], f_end, g[i, j - 1]
            fb = f_end = continued_at(address, state, x[i] + b, label[i])
            for depth in range(40):
                m = (a + b) / 2
                fm = continued_at(address, state, x[i] + m, label[i])
                if depth == 39 or abs(fa - 2 * fm + fb) <= 0.5 * abs(fb - fa) + 1e-9 * abs(fm) + 1e-14:
                    total += (b - a) * (fa + 4 * fm + fb) / 6
                    break
                if abs(fm - fa) > abs(fb - fm):
                    total += (b - m) * (fm + 4 * continued_at(address, state, x[i] + (m + b) / 2, label[i]) + fb) / 6
                    b, fb = m, fm
                else:
                    total += (m - a) * (fa + 4 * continued_at(address, state, x[i] + (a + m) / 2, label[i]) + fm) / 6
                    a, fa = m, fm
            g[i, j] = total
    return g


def shifts(
    force: Force, h: np.ndarray, label: np.ndarray, s: float, heat: float, rise: float, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Shifts m (..., node) and their chances. `heat` is Tχ; `rise`, the greatest slope of f, can widen p(m)."""
    flat, labels = h.flatten(), label.flatten()
    m = _cold_shifts(flat, labels, s, force.address, force.state)[:, None]
    chance = np.ones(m.shape)
    if heat:
        tau = np.linspace(-4, 4, n + 1)
        offsets = _TAIL * math.sqrt(heat / (1 - s * rise)) * np.sinh(tau) / math.sinh(4)
        g = _work_done(flat + m[:, 0], offsets, labels, force.address, force.state)
        exponent = (s * g - offsets * (m + offsets / 2)) / heat
        chance = np.cosh(tau) * np.exp(exponent - exponent.max(axis=1, keepdims=True))
        m, chance = m + offsets, chance / chance.sum(axis=1, keepdims=True)
    force.check()
    return m.reshape(*h.shape, -1), chance.reshape(*h.shape, -1)
