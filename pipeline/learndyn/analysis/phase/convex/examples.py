"""The training set at N = inf and T = 0, as weighted examples placed around the minimiser J*.

J* has the part R along the teacher and P across it. Before an example joins the set, its fields along those two
directions are independent standard normals z and w. They are turned into u, along J*, and ζ, across it. Examples
sit on Gauss nodes in u, so all those of a node have the same steady field x* = h + χ f(x*), where h = σu is the
cavity field, and the same curvature. For sign labels σ = |J*|.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from learndyn.analysis.phase.convex.curvature import FoldedForce, landmarks_of
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, SIGN
from learndyn.theory.dmft.site import Cavity

_REACH = 7.5  # standard deviations
_BESIDE_KINK = np.array([-0.15, -0.04, 0, 0.04, 0.15])  # in units of σ: the transient crosses the kink here
_PANEL_ERROR = 2e-7
_LEAST_WEIGHT = 1e-8  # the basis does not follow lighter nodes, whose fields could then run away
_MOST_HALVINGS = 6


class Nodes(NamedTuple):
    """One value for each node. Given the label, ζ has the density of a normal times 1 − flips above −b, and times
    flips below. (`along`, `across`) is the direction of the cavity field in the plane of z and w, and `noise` is the
    teacher_noise in it, over σ."""

    weight: np.ndarray
    x: np.ndarray
    branch: np.ndarray
    u: np.ndarray
    b: np.ndarray
    flips: np.ndarray
    along: np.ndarray
    across: np.ndarray
    noise: np.ndarray


def flip_chance(point: Point) -> float:
    """The chance that the label, with which fields are folded, differs from the sign of z."""
    return point.label_noise if point.labels == SIGN else 0.5


def _steady_fields(force: FoldedForce, branch: float, h: np.ndarray, chi: float) -> np.ndarray:
    """The roots of x − h − χf(x), which rises with x, by bisection."""
    shift = chi * force(h, branch)
    reach = np.minimum(np.abs(shift), 1e3 * (1 + chi + np.abs(h)))  # the force at h itself may be huge
    low, high = h - reach * (shift < 0), h + reach * (shift > 0)
    for _ in range(64):
        x = (low + high) / 2
        is_above = x - h > chi * force(x, branch)
        low, high = np.where(is_above, low, x), np.where(is_above, x, high)
    return x


def _branch_nodes(point: Point, cavity: Cavity, branch: float, overlap: float, order: int, marks: np.ndarray) -> Nodes:
    """Gauss-Legendre panels for h = overlap·z + P w. They end at kinks, and are halved until they resolve c."""
    force, (_, P, chi, _) = FoldedForce(point), cavity
    in_plane, flips = math.hypot(overlap, P), flip_chance(point)
    sigma = math.hypot(in_plane, point.teacher_noise)  # with linear labels alone
    parts = overlap / in_plane, P / in_plane, point.teacher_noise / sigma
    abscissae, weights = np.polynomial.legendre.leggauss(order)

    def on(starts: np.ndarray, ends: np.ndarray) -> Nodes:
        half = (ends - starts)[:, None] / 2
        u = starts[:, None] + half * (1 + abscissae)
        b = u * overlap / P
        weight = half * weights * np.exp(-(u**2) / 2) * (flips + (1 - 2 * flips) * ndtr(b)) * math.sqrt(2 / math.pi)
        x = _steady_fields(force, branch, sigma * u, chi)
        return Nodes(*np.broadcast_arrays(weight, x, branch, u, b, flips, *parts))

    def integrals(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        nodes = on(starts, ends)
        c = chi * force.curvature(nodes.x, branch)
        return (nodes.weight * [1 + 0 * c, c / (1 + c), c / (0.1 + c)]).sum(axis=-1)

    lowest = -_REACH * (1 if flips else P / sigma)  # without flips, the wrong side has no weight
    fields = np.r_[np.add.outer(landmarks_of(point).kinks[branch], sigma * _BESIDE_KINK).ravel(), marks]
    cuts = np.r_[np.linspace(lowest, 0, 5), np.linspace(0, _REACH, 6), (fields - chi * force(fields, branch)) / sigma]
    cuts = np.unique(np.clip(cuts, lowest, _REACH).round(9))
    for _ in range(_MOST_HALVINGS):
        starts, ends, middles = cuts[:-1], cuts[1:], (cuts[:-1] + cuts[1:]) / 2
        whole, *halves = np.split(integrals(np.r_[starts, starts, middles], np.r_[ends, middles, ends]), 3, axis=1)
        is_coarse = np.abs(whole - sum(halves)).max(axis=0) > _PANEL_ERROR
        if not is_coarse.any():
            break
        cuts = np.union1d(cuts, middles[is_coarse])
    return Nodes(*(values.ravel() for values in on(cuts[:-1], cuts[1:])))


def place_nodes(point: Point, cavity: Cavity, order: int, marks: np.ndarray) -> Nodes:
    """The nodes of all branches, `order` to a panel. Panels also end at the steady fields `marks`."""
    if point.labels == LINEAR:  # x − S has the part R − 1 along z, or R + 1 if the label is flipped
        branches = [(0.0, cavity.R - 1, 1 - point.label_noise), (0.0, cavity.R + 1, point.label_noise)]
    else:
        branches = [(branch, cavity.R, 1.0) for branch in landmarks_of(point).kinks]
    parts = []
    for branch, overlap, share in branches:
        if share:
            nodes = _branch_nodes(point, cavity, branch, overlap, order, marks)
            parts.append(nodes._replace(weight=share * nodes.weight))
    nodes = Nodes(*map(np.concatenate, zip(*parts, strict=True)))
    nodes = Nodes(*(values[nodes.weight > _LEAST_WEIGHT] for values in nodes))
    return nodes._replace(weight=nodes.weight / nodes.weight.sum())


def draw_fields(nodes: Nodes, draws: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """z and w, from ranks as (node, example). On each node ζ has exactly its mean and variance."""
    _, _, _, u, b, flips, along, across, noise = (values[:, None] for values in nodes)
    above, below = (1 - flips) * ndtr(b), flips * ndtr(-b)
    rank = next(draws) * (above + below)
    with np.errstate(divide="ignore", invalid="ignore"):
        zeta = np.where(rank < above, -ndtri(rank / (1 - flips)), ndtri((above + below - rank) / flips))
    mean = (1 - 2 * flips) * np.exp(-(b**2) / 2) / (math.sqrt(2 * math.pi) * (above + below))
    zeta = (zeta - zeta.mean(axis=1, keepdims=True)) / zeta.std(axis=1, keepdims=True)
    if noise.any():  # x − S holds the label's noise too, so its part in the plane scatters around a multiple of u
        scatter = ndtri(next(draws))
        scatter -= scatter.mean(axis=1, keepdims=True) + zeta * np.mean(zeta * scatter, axis=1, keepdims=True)
        u = np.sqrt(1 - noise**2) * u + noise * scatter / scatter.std(axis=1, keepdims=True)
    zeta = mean + np.sqrt(1 - b * mean - mean**2) * zeta
    return along * u + across * zeta, across * u - along * zeta
