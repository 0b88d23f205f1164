"""All that follows the transient: d(t₁ + τ) = exp(−Hτ) d₁, where H is the Hessian of the cost at J*.

Outside the basis the inputs are still random, and can be integrated out. Let 1/y be the mean diagonal of the
resolvent (H − k)⁻¹, and D = cy/(c + y). Then k = λ + α⟨D⟩ − y, and the resolvent applied to d₁ has the components v
on the basis and the field δx = gy/(c + y), where g = Y·v + U·s and

    (λ − k) v + α⟨Y D g⟩ = d₁,      ⟨U D g⟩ = y s.

The first-order drop of the error at (v, δx) is the Laplace transform of all later E∞ − E. Likewise d₁·v is that of
d₁·d(t), which is positive and decays at the same slowest rate, so it serves as the scale.
"""

import math
from typing import NamedTuple

import numpy as np

from learndyn.analysis.phase.convex.curvature import landmarks_of
from learndyn.analysis.phase.convex.transient import Transient
from learndyn.model.variables import Mechanism

# Half of Talbot's contour for 24 points, with the constants of Weideman (2006), SIAM J. Numer. Anal. 44, 2342.
_ANGLES = (np.arange(12) + 0.5) * np.pi / 12
_COTANGENT = 1 / np.tan(0.6407 * _ANGLES)
_CONTOUR = 24 * (0.5017 * _ANGLES * _COTANGENT - 0.6122 + 0.2645j * _ANGLES)
_TANGENT = 24 * (0.5017 * (_COTANGENT - 0.6407 * _ANGLES * (1 + _COTANGENT**2)) + 0.2645j)

WINDOW = 200  # λτ, as far as the tail is followed where no criterion reaches t = inf
_LEAST_Y = 1e-14  # times 1/χ
_LATEST = 3000  # the slowest rate times τ, elsewhere
_LEAST_SCALE = 1e-7  # of the scale at τ = 0: below this, the inversion is left with its rounding errors
LEAST_FLAT_SHARE = 1e-6  # of the examples, for their trace in the null space to be resolved


class Tail(NamedTuple):
    """At each time, E∞ − E, and the same over its scale. `limit` is the latter at t = inf, or NaN if unknown."""

    times: np.ndarray
    drops: np.ndarray
    ratios: np.ndarray
    limit: float
    mechanism: Mechanism


class Resolvent:
    """The equations above, from the Gram matrix of (Y, U) on each node."""

    def __init__(self, flow: Transient) -> None:
        self.alpha, self.decay = flow.point.alpha, flow.point.weight_decay
        self.c, self.p, self.size = flow.curvature, flow.nodes.weight, flow.basis.size
        functions = np.vstack([flow.basis.Y, flow.basis.U]).reshape(-1, len(self.p), flow.accuracy.examples)
        functions = np.ascontiguousarray(functions.swapaxes(0, 1))
        self._grams = functions @ functions.swapaxes(1, 2) * (self.p / functions.shape[2])[:, None, None]
        pull = (self.alpha * flow.basis.weights * flow.readout.pull).reshape(len(self.p), -1, 1)
        self._pulls, self._direction = (functions @ pull)[..., 0], flow.readout.direction
        self.d = flow.d[: self.size]

    def rate(self, y: np.ndarray) -> np.ndarray:
        return self.decay + y * (self.alpha * (self.c / np.add.outer(y, self.c)) @ self.p - 1)

    def slope(self, y: np.ndarray) -> np.ndarray:
        """dk/dy, which vanishes at an edge of the band."""
        return self.alpha * (self.c / np.add.outer(y, self.c)) ** 2 @ self.p - 1

    def matrix(self, held: np.ndarray, free: complex) -> np.ndarray:
        """The equations over αy, for `held` = D/y on each node and `free` = (λ − k)/y."""
        matrix = np.tensordot(held.real, self._grams, 1)
        if np.iscomplexobj(held):
            matrix = matrix + 1j * np.tensordot(held.imag, self._grams, 1)
        return matrix + np.diag(np.where(np.arange(len(matrix)) < self.size, free / self.alpha, -1))

    def respond(self, held: np.ndarray, free: complex) -> np.ndarray:
        """y times the transforms of the drop and of the scale."""
        matrix = self.matrix(held, free)
        solution = np.linalg.solve(matrix, np.pad(self.d / self.alpha, (0, len(matrix) - self.size)))
        drop = self._direction @ solution[:2] + (1 - held) @ self._pulls @ solution
        return np.array([drop, self.d @ solution[: self.size] / np.linalg.norm(self.d)])

    def transforms(self, y: complex, k: complex) -> np.ndarray:
        return self.respond(self.c / (self.c + y), (self.decay - k) / y) / y

    def least_eigenvalue(self, y: float) -> float:
        """Of the inverse resolvent on the basis. It vanishes at a mode outside the band."""
        matrix, r = self.matrix(self.c / (self.c + y), (self.decay - self.rate(np.array(y))) / y), self.size
        return np.linalg.eigvalsh(matrix[:r, :r] - matrix[:r, r:] @ np.linalg.solve(matrix[r:, r:], matrix[r:, :r]))[0]

    def invert(self, rate: float, delays: np.ndarray, pole: np.ndarray) -> np.ndarray:
        """The drop and the scale, times exp(rate·τ), without a term `pole`·exp(−λτ)."""
        k = rate - _CONTOUR / delays[:, None]
        # Newton's method for y(k), led down from where y = λ − k, so that it stays on the physical sheet.
        lifts = np.r_[
            np.geomspace(20 * (1 + self.alpha) * (self.c.max() + self.decay), 0.1 / delays.max(), 30), 0, 0, 0
        ]
        y = self.decay - k + 1j * lifts[0]
        for lift in np.repeat(lifts, 2):
            y -= (self.rate(y) - k + 1j * lift) / self.slope(y)
        if not ((y.imag > 0).all() and np.allclose(self.rate(y), k, rtol=1e-8, atol=0)):
            raise FloatingPointError("the resolvent left its physical sheet")
        values = np.array([self.transforms(*pair) for pair in zip(y.ravel(), k.ravel(), strict=True)])
        values = values.T.reshape(2, *k.shape) - pole[:, None, None] / (self.decay - k)
        return (values @ (np.exp(_CONTOUR) * _TANGENT)).imag / (len(_CONTOUR) * delays)


def is_held(flow: Transient) -> np.ndarray:
    """The nodes whose examples hold a direction of weight space."""
    return (flow.curvature > 0) | (not landmarks_of(flow.point).is_flat_somewhere)


def flat_share(flow: Transient) -> float:
    return float(flow.nodes.weight @ ~is_held(flow))


def _null_drop(flow: Transient, resolvent: Resolvent) -> float:
    """The drop that d₁ owes to its part in the null space of the examples that hold, which fades as exp(−λt).

    The resolvent's own pole is no use for this: truncating the basis leaks more into the null space than is there.
    So the error's gradient is projected on the null space. That vector v has no field on the examples that hold,
    and v·d changes only by decay and by the forces on the others.
    """
    basis, readout, alpha, decay = flow.basis, flow.readout, flow.point.alpha, flow.point.weight_decay
    held = np.repeat(is_held(flow), flow.accuracy.examples)
    free = 1 - alpha * (1 - flat_share(flow))
    own = free * readout.pull * ~held  # what a flat example adds to the field of v by itself
    static, block = np.vstack([basis.Y[:2], basis.U[0]]), np.ix_(*[[0, 1, basis.size]] * 2)
    source = static @ (basis.weights * own) + np.r_[free * readout.direction / alpha, 0]
    solution = np.linalg.solve(resolvent.matrix(1.0 * is_held(flow), free)[block], source)
    field = solution @ static
    for force, partner in zip(basis.U[1:], basis.partners[1:], strict=True):
        component = math.sqrt(alpha) * basis.weights @ (force * (own - held * field))
        field += component * (basis.Y[partner] - force / math.sqrt(alpha))
    lever = alpha * basis.weights * (field + own) * ~held
    at_start = flow.point.start_overlaps[0] * solution[0] - lever @ flow.steady_force / decay  # as λJ* = α⟨f ξ⟩
    return at_start * math.exp(-decay * flow.time) + lever @ flow.impulse


def _delays(latest: float) -> np.ndarray:
    """Times after the transient, in units of the slowest relaxation time."""
    return np.r_[0.1, np.geomspace(1, latest, 11)]


def _edge_limit(resolvent: Resolvent, y: float) -> float:
    """At an edge y − y₀ goes as √(k₀ − k), so the derivatives by y at fixed k decide. They are complex steps."""
    drop, scale = resolvent.transforms(y * (1 + 1e-20j), float(resolvent.rate(np.array(y)))).imag
    return drop / scale


def _above_decay(flow: Transient, resolvent: Resolvent) -> Tail:
    """More examples hold than there are weights, so that every mode is faster than decay alone."""
    from scipy.optimize import brentq

    static = 1 / flow.cavity.chi
    y = brentq(resolvent.slope, _LEAST_Y * static, static, xtol=1e-300, rtol=1e-13)
    if resolvent.least_eigenvalue(y) > 0:
        mechanism, limit = Mechanism.BAND_EDGE, _edge_limit(resolvent, y)
    else:
        y = brentq(resolvent.least_eigenvalue, y, 2 * static, xtol=1e-300, rtol=1e-13)
        drop, scale = resolvent.transforms(y * (1 + 1e-10), float(resolvent.rate(np.array(y))))
        mechanism, limit = Mechanism.OUTLIER, drop / scale
    rate = float(resolvent.rate(np.array(y)))
    delays = _delays(_LATEST) / rate
    drops, scales = resolvent.invert(rate, delays, np.zeros(2))
    return Tail(flow.time + delays, drops * np.exp(-rate * delays), drops / scales, limit, mechanism)


def _at_decay(flow: Transient, resolvent: Resolvent) -> Tail:
    """There is a null space, whose rate is λ. Its terms are taken out of the resolvent, and put back exactly."""
    point, decay, c = flow.point, flow.point.weight_decay, flow.curvature
    free = 1 - point.alpha * (1 - flat_share(flow))
    pole = free * resolvent.respond(1.0 * is_held(flow), free) if free > 0 else np.zeros(2)
    is_resolved = flat_share(flow) > LEAST_FLAT_SHARE or (point.start_overlaps[0] and not flow.readout.pull.any())
    first = _null_drop(flow, resolvent) if free > 0 and is_resolved else 0.0
    second = -flow.readout.by_square * max(free, 0) * (point.start_overlaps[1] * math.exp(-decay * flow.time)) ** 2
    rate, latest, limit, mechanism = decay, WINDOW, math.nan, Mechanism.NULL_SPACE
    if first:
        limit = first / abs(pole[1])
    elif np.ptp(c) < 1e-6 * c.max() and free > 0:  # a quadratic cost has a gap above its null space
        y = c.mean() * (math.sqrt(point.alpha) - 1)
        rate, latest = float(resolvent.rate(np.array(y))), _LATEST
        if second and 2 * decay < rate:
            limit = math.copysign(1, second)
        else:
            limit, mechanism = _edge_limit(resolvent, y), Mechanism.BAND_EDGE
    delays = _delays(latest) / rate
    drops, scales = resolvent.invert(rate, delays, pole)
    null = first + second * np.exp(np.minimum((rate - 2 * decay) * delays, 200))
    drops, scales = drops + null, scales + (abs(pole[1]) if first else np.abs(null))
    kept = np.logical_and.accumulate(scales > _LEAST_SCALE * np.linalg.norm(flow.d))
    delays, drops, scales = delays[kept], drops[kept], scales[kept]
    return Tail(flow.time + delays, drops * np.exp(-rate * delays), drops / scales, limit, mechanism)


def has_null_space(flow: Transient) -> bool:
    """Whether no more examples hold than there are weights. One whose curvature is all but 0 holds nothing."""
    held = flow.curvature / (flow.curvature + _LEAST_Y / flow.cavity.chi)
    return flow.point.alpha * flow.nodes.weight @ held**2 <= 1 + 1e-9


def follow_tail(flow: Transient) -> Tail:
    """The future of a flow that has come close to J*."""
    return (_at_decay if has_null_space(flow) else _above_decay)(flow, Resolvent(flow))
