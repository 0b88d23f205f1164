"""A quadrature over the examples (z, S) of a user's teacher. It does not depend on the student.

z lies on Gauss-Legendre panels that end where the labels jump, have a kink or change sign. For each z, the noise of
the teacher and `teacher_noise` give S a distribution. That is found on a fine grid, and then cut into bins, each of
which keeps two nodes with its first four moments. So both noises together cost one axis, and labels ±1 are exact.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, roots_legendre

from learndyn.model import labels
from learndyn.model.force import compiled
from learndyn.model.point import Point

_TAIL = 7.5  # standard deviations
_WIDTH = 2.5  # Legendre's nodes are laid in Φ(z/_WIDTH), where the weight fades smoothly at both ends
_NEGLIGIBLE = 1e-15


class Examples(NamedTuple):
    z: np.ndarray
    label: np.ndarray
    weight: np.ndarray


def _teacher_fields(cuts: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    edges = ndtr(np.unique(np.r_[-_TAIL, cuts[np.abs(cuts) < _TAIL], _TAIL]) / _WIDTH)
    panels = [
        (low + share * (nodes + 1) / 2, share * weights)
        for low, share in zip(edges, np.diff(edges), strict=False)
        for nodes, weights in [roots_legendre(max(2, math.ceil(n * math.sqrt(share))))]
    ]
    places, weight = np.concatenate(panels, axis=1)
    z = _WIDTH * ndtri(places)
    weight = weight * np.exp(-(z**2) / 2 * (1 - _WIDTH**-2))
    return z, weight / weight.sum()


def _over_noise(
    f: Callable[[np.ndarray, np.ndarray], np.ndarray], x: np.ndarray, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """Values (x, node) of f(x, a standard normal) and their chances. Cells end where f jumps or changes sign."""
    edges = np.tile(np.linspace(-_TAIL, _TAIL, cells + 1), (len(x), 1))
    values = f(x[:, None], edges)
    change = np.pad(np.abs(np.diff(values)), ((0, 0), (1, 1)), "edge")
    jumps = change[:, 1:-1] > 0.6 * (change[:, :-2] + change[:, 2:]) + 1e-12 * np.abs(values[:, 1:])
    row, cell = np.nonzero(jumps | (np.diff(np.sign(values)) != 0))
    low, high, f_low, f_high = (a[row, cell + side] for a in (edges, values) for side in (0, 1))
    for _ in range(36):
        middle = (low + high) / 2
        f_middle = f(x[row], middle)
        left = np.where(
            jumps[row, cell], np.abs(f_middle - f_low) > np.abs(f_high - f_middle), np.sign(f_middle) != np.sign(f_low)
        )
        high, f_high = np.where(left, middle, high), np.where(left, f_middle, f_high)
        low, f_low = np.where(left, low, middle), np.where(left, f_low, f_middle)
    found = np.full((len(x), np.bincount(row).max(initial=0)), _TAIL)
    found[row, np.arange(len(row)) - np.searchsorted(row, row)] = low
    edges = np.sort(np.c_[edges, found])
    half = np.tile(np.diff(edges) / 2, 2)
    noise = np.tile(edges[:, :-1], 2) + half * (1 + np.repeat([-1, 1], edges.shape[1] - 1) / math.sqrt(3))
    chance = half * np.exp(-(noise**2) / 2)
    return f(x[:, None], noise), chance / chance.sum(axis=1, keepdims=True)


def _binned(label: np.ndarray, chance: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distribution on fewer nodes. Bins widen away from the median, for outliers, and end at S = 0."""
    order = np.argsort(label)
    ranked, below = np.take_along_axis(label, order, 1), np.take_along_axis(chance, order, 1).cumsum(axis=1)
    least, lower, median, upper, most = (
        np.take_along_axis(ranked, (below < share).sum(axis=1, keepdims=True), 1)
        for share in (1e-4, 0.25, 0.5, 0.75, 1 - 1e-4)
    )
    scale = np.maximum(upper - lower, 0.003 * (most - least)) + 1e-100
    first, place, last = (np.arcsinh((S - median) / scale) for S in (least, label, most))
    own = np.clip((place - first) / (last - first + 1e-100) * bins, 0, bins - 1).astype(int)
    index = own + np.sign(label).astype(int) + 1 + (bins + 2) * np.arange(len(label))[:, None]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(index.ravel(), (chance * values).ravel(), len(label) * (bins + 2))

    mass = total(np.ones(1))
    mean = total(label) / (mass + 1e-300)
    gap = label - mean[index]
    variance, third = (total(power) / (mass + 1e-300) for power in (gap * gap, gap * gap * gap))
    variance[variance < 1e-24 * mean**2] = 0.0
    tilt = np.divide(third, 2 * variance, out=0 * third, where=variance > 0)
    reach = np.sqrt(tilt**2 + variance)
    share = np.divide(reach - tilt, 2 * reach, out=1 + 0 * reach, where=reach > 0)
    nodes, chances = np.c_[mean + tilt + reach, mean + tilt - reach], np.c_[mass * share, mass * (1 - share)]
    return nodes.reshape(len(label), -1), chances.reshape(len(label), -1)


@functools.lru_cache(32)
def _examples(model: Point, n: int, binned: bool) -> Examples:
    teacher, phi, sigma, flip = model.labels, model.teacher_bias, model.teacher_noise, model.label_noise
    T = compiled(teacher)
    z, weight = _teacher_fields(np.r_[labels.features(model), labels.mean_sign(teacher, phi, None).features], n)
    label, chance = _over_noise(T, z + phi, 4 * n) if teacher.asks else (T(z + phi, 0.0)[:, None], np.ones((len(z), 1)))
    if teacher.asks and binned:
        label, chance = _binned(label, chance, n // 4)
    if sigma:
        noisy, chances = _over_noise(lambda S, g: S + sigma * g, label.ravel(), min(n, 64))
        label, chance = _binned(
            noisy.reshape(len(z), -1), (chance.reshape(-1, 1) * chances).reshape(len(z), -1), n // 4
        )
    weight = weight[:, None] * chance
    label, weight = np.c_[label, -label], np.c_[(1 - flip) * weight, flip * weight]
    kept = weight > _NEGLIGIBLE
    return Examples(z[np.nonzero(kept)[0]], label[kept], weight[kept])


def label_model(point: Point) -> Point:
    """The point without what has no bearing on its labels, as a key for caches."""
    names = ("labels", "teacher_bias", "teacher_noise", "label_noise")
    return Point("batch", point.rule, **{name: getattr(point, name) for name in names})


def examples(point: Point, n: int, binned: bool = True) -> Examples:
    """With about n values of z. Unless `binned`, every label is one that the teacher's function gives."""
    return _examples(label_model(point), n, binned)
