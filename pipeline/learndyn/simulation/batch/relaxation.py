"""Exact paths of linear modes: dc/dt = d − kc + noise, or its Euler steps c += s(d − kc) + noise.

Over any leg of time, the end value and the area under c are jointly Gaussian, so one draw crosses it.
The noise has unit strength in every direction but one, `quiet` (the bias gets none), which correlates
the modes. Time is counted in steps if s > 0, and the area is then the sum of the iterates after the first.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from learndyn.model.clock import nearest_step

NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


class Modes(NamedTuple):
    """Rates k ≥ 0, the step s (0 for the flow), and the unit vector without noise, if there is one."""

    k: np.ndarray
    step: float
    quiet: np.ndarray | None = None

    @property
    def stable(self) -> bool:
        return bool(self.k.max() * self.step < 2)

    def forever(self) -> float:
        """A length over which every stable mode with k > 0 decays to exactly 0 in floating point."""
        k, s = self.k[self.k > 0], self.step
        if not (k.size and self.stable):
            return 0
        slowest = max(np.minimum(k * s, 2 - k * s).min() if s else k.min(), 1e-200)
        return math.ceil(800 / slowest) if s else 800 / slowest


class _Leg(NamedTuple):
    """c → e·c + h·d and area = a·c + g·d, plus noise.

    Were no direction quiet, each mode's noise would have the covariance [[cc, ca], [ca, aa]]. The true
    covariance is less by L·Lᵀ, where L = `lack` is (end or area, mode, rank).
    """

    e: np.ndarray
    h: np.ndarray
    a: np.ndarray
    g: np.ndarray
    cc: np.ndarray
    ca: np.ndarray
    aa: np.ndarray
    lack: np.ndarray | None


def decay(k: np.ndarray, step: float, length: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """e and h = (1 − e)/k, accurate as k → 0."""
    with np.errstate(all="ignore"):
        log_e = length * (np.log1p(-k * step) if step else -k)
        e, fallen = np.exp(log_e), -np.expm1(log_e)
        if step:
            e = np.where(k * step < 0.5, e, (1 - k * step) ** length)
            fallen = np.where(k * step < 0.5, fallen, 1 - e)
        return e, np.where(k == 0, length * (step or 1.0), fallen / k)


def compressed(lack: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """A factor with the same L·Lᵀ. Decaying exponentials are nearly dependent: some tens hold them to rounding."""
    scaled = np.nan_to_num(lack / np.sqrt(variances)[..., None], posinf=0, neginf=0).reshape(-1, lack.shape[2])
    size, axes = np.linalg.eigh(scaled.T @ scaled)
    return lack @ axes[:, size >= 1e-15 * size[-1]]


def without_quiet(z: np.ndarray, M: np.ndarray) -> np.ndarray:
    """(1 − MMᵀ)^½ z. The symmetric root does not depend on how degenerate modes were chosen."""
    M = np.nan_to_num(M, posinf=0, neginf=0)
    size, axes = np.linalg.eigh(M.T @ M)
    shrink = 1 / (1 + np.sqrt(np.clip(1 - size, 0, 1)))
    return z - (M @ (axes @ (shrink * (axes.T @ (z.ravel() @ M))))).reshape(z.shape)


def _join(one: _Leg, two: _Leg) -> _Leg:
    cc = two.e**2 * one.cc + two.cc
    ca = two.e * (one.ca + two.a * one.cc) + two.ca
    aa = one.aa + two.a * (2 * one.ca + two.a * one.cc) + two.aa
    lack = None
    if one.lack is not None and two.lack is not None:
        end, area = one.lack
        lack = np.concatenate([[two.e[:, None] * end, area + two.a[:, None] * end], two.lack], axis=2)
        lack = compressed(lack, np.array([cc, aa]))
    e, h = two.e * one.e, two.e * one.h + two.h
    return _Leg(e, h, one.a + two.a * one.e, one.g + two.a * one.h + two.g, cc, ca, aa, lack)


def _leg(modes: Modes, length: float) -> _Leg:
    """Built by doubling a short leg, since the closed forms for the area cancel badly at small k."""
    k, s, quiet = modes
    if s:
        repeats, weights = int(length), np.array([s])
        e, h = 1 - k * s, np.full_like(k, s)
        a, g, kick = e, h, np.ones((2, len(k), 1))
    else:
        repeats = 2 ** math.ceil(math.log2(max(k.max() * length, 1)))
        short = length / repeats
        weights = WEIGHTS * short / 2
        kick = np.array(decay(k[:, None], 0, (NODES + 1) * short / 2))
        e, h = decay(k, 0, short)
        a, g = h, kick[1] @ weights
    kick = kick * np.sqrt(weights)
    cc, ca, aa = ((kick[i] * kick[j]).sum(axis=1) for i, j in ((0, 0), (0, 1), (1, 1)))
    leg = unit = _Leg(e, h, a, g, cc, ca, aa, None if quiet is None else kick * quiet[:, None])
    for bit in bin(repeats)[3:]:
        leg = _join(leg, leg)
        if bit == "1":
            leg = _join(leg, unit)
    return leg


def _noise(leg: _Leg, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The noise on end and area from standard normals z (2, modes): F(1 − MMᵀ)^½ z, with M = F⁻¹L.

    F is each mode's Cholesky factor.
    """
    end, slope = np.sqrt(leg.cc), leg.ca / leg.cc
    rest = leg.aa - slope * leg.ca
    rest = np.sqrt(np.where(rest > 1e-12 * leg.aa, rest, 0))
    if leg.lack is not None:
        inverse = np.where(rest > 0, 1 / rest, 0)[:, None]
        M = np.concatenate([leg.lack[0] / end[:, None], (leg.lack[1] - slope[:, None] * leg.lack[0]) * inverse])
        z = without_quiet(z, M)
    return end * z[0], slope * end * z[0] + rest * z[1]


class Itinerary:
    """The legs that lead through the times asked for and the starts of their averaging windows.

    Time i ends after `last[i]` legs, and its window starts after `first[i]`. The way to time inf is leg
    `to_steady`, whose length depends on the modes.
    """

    def __init__(self, times: tuple[float, ...], averaging_time: float, step: float) -> None:
        def count(time: float) -> float:
            return nearest_step(time, step) if step else time

        self.step, window = step, count(averaging_time)
        ends = [count(t) for t in times if t < math.inf]
        starts = [max(end - window, 0) for end in ends]
        marks = sorted({0, *starts, *ends})
        place = {mark: i for i, mark in enumerate(marks)}
        self.lengths = [b - a for a, b in pairwise(marks)]
        self.first, self.last = [place[t] for t in starts], [place[t] for t in ends]
        widths = [end - start for start, end in zip(starts, ends, strict=True)]
        self.to_steady = None
        if len(ends) < len(times):
            self.to_steady = len(self.lengths)
            self.lengths += [0, window] if window else [0]
            self.first.append(self.to_steady + 1)
            self.last.append(len(self.lengths))
            widths.append(window)
            ends.append(math.inf)
        self.ends, self.widths = np.array(ends, float), np.array(widths, float)
        self.averaged = np.zeros(len(self.lengths), bool)
        for first, last in zip(self.first, self.last, strict=True):
            self.averaged[first:last] = True

    def read(self, c: np.ndarray, area: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What `sample` gives, from the modes (leg, part, mode) after 0, 1, ... legs and the area over each leg."""
        path = mean = c[self.last]
        if self.averaged.any():
            area, widths = area.cumsum(axis=0), self.widths[:, None, None]
            under = area[self.last] - area[self.first]
            mean = (c[self.first] + under) / (widths + 1) if self.step else np.where(widths > 0, under / widths, path)
        return path.swapaxes(0, 1), np.ascontiguousarray(mean.swapaxes(0, 1))


def sample(
    modes: Modes, way: Itinerary, start: np.ndarray, drive: np.ndarray, z: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The modes at each time, and their averages over its window: each (part, time, mode).

    Part 0 is the path without noise. Part 1, to be scaled by the noise's amplitude and added, comes from
    the standard normals z (end or area, leg, mode), if they are given.
    """
    k, s, quiet = modes
    lengths = list(way.lengths)
    if way.to_steady is not None:
        lengths[way.to_steady] = modes.forever()
    c = np.zeros((len(lengths) + 1, 1 if z is None else 2, len(k)))
    c[0, 0] = start
    area = np.zeros_like(c) if way.averaged.any() else c[:0]
    with np.errstate(all="ignore"):
        spans = np.array(lengths, float)[:, None]
        e, h = decay(k, s, spans)
        c[1:, 0] = h * drive
        if z is not None:
            variance = h * (1 + e) / (2 - k * s)
            c[1:, 1] = np.sqrt(np.where(k * s == 2, spans * s, variance) if s else variance) * z[0]
        legs: dict[float, _Leg] = {}
        for i, length in enumerate(lengths):
            if length and (way.averaged[i] or (quiet is not None and z is not None)):
                if length not in legs:
                    legs = {length: _leg(modes if z is not None else Modes(k, s), length)}
                leg = legs[length]
                if z is not None:
                    c[i + 1, 1], area_noise = _noise(leg, z[:, i])
                if way.averaged[i]:
                    area[i + 1] = leg.a * c[i]
                    area[i + 1, 0] += leg.g * drive
                    if z is not None:
                        area[i + 1, 1] += area_noise
            c[i + 1] += e[i] * c[i]
        return way.read(c, area)
