"""The moments of a point's force over fresh examples, and what probing tells about that force.

u = Ĵ·ξ is the field along the student and v the one across it towards the teacher: B·ξ = u cos a + v sin a.
"""

import functools
import math
from contextlib import suppress

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.exceptions import RuleError
from learndyn.functions.compiled import ERROR, NORM, TIME
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.model.rules import Rule
from learndyn.model.teachers import LINEAR
from learndyn.theory import tails
from learndyn.theory.ode import quadrature as q
from learndyn.theory.ode.plane import integrate_plane

ROUGH = "the force varies too finely, or grows too fast, to be averaged over the fields; smooth or bound the rule"
_INFINITE = "divides by 0, or grows too fast, at fields that examples have; make it finite there"


class Averages:
    """⟨f⟩, ⟨fu⟩, ⟨fv⟩, ⟨f²⟩ and the higher moments, in the order of `quadrature`'s columns.

    `fineness` multiplies the number of panels with which the search for the force's features starts.
    """

    def __init__(self, point: Point, fineness: int = 1) -> None:
        self.point, self.fineness = point, fineness
        self.force = Force(point)
        self._total = np.zeros(q.COLUMNS)
        self._scratch = (_marks(point.rule, point.rule_arguments), *_scratch(), self._total)
        self._flip = float(point.label_noise) if point.has_teacher else 0.5
        self._asks = bool(point.rule.asks)
        self._linear = point.labels == LINEAR
        self._slopes = _affine_slopes(point.rule, point.rule_arguments) if self._linear else None
        self._faulty = self._linear and not self._slopes and tails.has_faults(point)

    def __call__(self, norm: float, cos: float, sin: float, bias: float, time: float, error: float) -> list[float]:
        address, state, phi = self.force.address, self.force.state, self.point.teacher_bias
        if self._asks:
            state[NORM], state[TIME], state[ERROR] = norm, time, error
        if self._slopes:
            return _affine_moments(self._slopes, norm, cos, sin, bias, phi, self._flip)
        if self._linear:
            student = (norm * cos, norm * sin, float(bias), float(phi), self._flip)
            converged = integrate_plane(address, state, student, self._faulty, self.fineness, *self._scratch)
        else:
            if self._flip == 0.5:
                line = (0.0, norm, float(bias), 1.0, 0.0, 2 * q.REACH, 0.5)
            elif sin < abs(cos) and abs(phi) < 2 * q.REACH * abs(cos):
                line = (-phi / cos, norm, bias - norm * phi / cos, 1.0, cos / sin, 0.0, self._flip)
            else:
                line = (0.0, norm, float(bias), 1.0, cos / sin, phi / sin, self._flip)
            converged = q.integrate_line(address, state, line, 0.0, 1.0, self.fineness, *self._scratch)
        moments = self._total[: q.SIZE].tolist()
        if not (converged and moments[q.FF] < math.inf):
            self.force.check()
            if self._total[q.LOST] > tails.NEGLIGIBLE:
                self.force(self._total[q.LOST_AT], self._total[q.LOST_LABEL], norm, time, error)  # reports a NaN
                raise Unsupported(f"rule '{self.point.rule.name}' {_INFINITE}")
            raise Unsupported(ROUGH)
        return _rotated(moments, cos, sin) if self._linear else moments


def _scratch() -> tuple[np.ndarray, np.ndarray]:
    return np.empty((q.MOST_PANELS, q.COLUMNS)), np.empty((2, q.ORDER))


@functools.lru_cache(maxsize=256)
def _marks(rule: Rule, arguments: tuple[float, ...]) -> np.ndarray:
    """0, and the fields at which a fine scan finds features. With these, narrow windows in f are never skipped."""
    force, (panels, f), found = Force(Point("online", rule, arguments)), _scratch(), [0.0]
    force.state[[NORM, TIME, ERROR]] = 1.0, 1.0, 0.25
    for norm in (0.03, 1.0, 10.0):
        panels[:, q.SPLIT_AT] = np.nan
        line = (0.0, norm, 0.0, 1.0, 0.0, 2 * q.REACH, 0.5)
        q.integrate_line(
            force.address, force.state, line, 0.0, 1.0, 100, np.array(found), panels, f, np.empty(q.COLUMNS)
        )
        found += panels[np.isfinite(panels[:, q.SPLIT_AT]), q.SPLIT_AT][:60].tolist()
    return np.unique(found)


def _rotated(moments: list[float], c: float, s: float) -> list[float]:
    """From moments in (w, z) to those in u = cz + sw and v = sz − cw."""
    f, fw, fz, ff, ffw, ffz, ww, wz, zz, fff, fffw, fffz, ffff = moments
    return [
        *(f, c * fz + s * fw, s * fz - c * fw),
        *(ff, c * ffz + s * ffw, s * ffz - c * ffw),
        c * c * zz + 2 * c * s * wz + s * s * ww,
        c * s * (zz - ww) + (s * s - c * c) * wz,
        s * s * zz - 2 * c * s * wz + c * c * ww,
        *(fff, c * fffz + s * fffw, s * fffz - c * fffw),
        ffff,
    ]


def _affine_moments(
    slopes: tuple[float, float], norm: float, cos: float, sin: float, bias: float, phi: float, flip: float
) -> list[float]:
    """If f is linear in x and S = ±y, then f = m + au + bv is Gaussian for each sign."""
    total = [0.0] * q.SIZE
    for chance, k in ((1 - flip, slopes[1]), (flip, -slopes[1])):
        if chance:
            m, a, b = slopes[0] * bias + k * phi, slopes[0] * norm + k * cos, k * sin
            var = a * a + b * b
            ff = m * m + var
            moments = (m, a, b, ff, 2 * m * a, 2 * m * b, ff + 2 * a * a, 2 * a * b, ff + 2 * b * b)
            higher = (m * (ff + 2 * var), 3 * ff * a, 3 * ff * b, 3 * ff * ff - 2 * m**4)
            total = [t + chance * value for t, value in zip(total, moments + higher, strict=True)]
    return total


def _probes(decades: int, count: int) -> np.ndarray:
    """Numbers of both signs, evenly spread in their logarithm and free of round values."""
    sizes = np.geomspace(10.0**-decades, 10.0**decades, count) * math.e / 2.7
    return np.r_[-sizes[::-1], sizes]


@functools.lru_cache(maxsize=256)
def _affine_slopes(rule: Rule, arguments: tuple[float, ...]) -> tuple[float, float] | None:
    """(a, b) if f = ax + bS everywhere, as for Adaline."""
    if rule.asks:
        return None
    force = Force(Point("online", rule, arguments))
    x, S = np.r_[_probes(14, 200), np.linspace(-10, 10, 401)][:, None], np.r_[_probes(6, 30), np.linspace(-9, 9, 37)]
    with np.errstate(all="ignore"), suppress(RuleError):  # the probes go further than any student
        a, b = float(force(1.0, 0.0)), float(force(0.0, 1.0))
        if np.all(abs(force(x, S) - a * x - b * S) <= 1e-14 * (abs(a * x) + abs(b * S))):
            return a, b
    return None


@functools.lru_cache(maxsize=256)
def homogeneity(rule: Rule, arguments: tuple[float, ...], real_labels: bool) -> float | None:
    """k if f(Ju, S) = J^k f(u, S) for a student of any length J (Mace & Coolen 1998, eq. 45).

    NaN if the factor is some other function of J, and None if there is no such factor.
    """
    force = Force(Point("online", rule, arguments))
    u, S = _probes(2, 100)[:, None], _probes(1, 4) if real_labels else np.array([-1.0, 1.0])
    u, norms, powers = u[abs(u[:, 0]) < q.REACH], np.array([1e-6, 1e-3, 0.1, 0.5, 2.0, 10.0, 1e3, 1e6]), []
    chance = np.exp(-u * u / 2)
    with np.errstate(all="ignore"), suppress(RuleError):
        for time, error in ((0.3, 0.4), (30.0, 0.05)):
            unit = tails.weighted(force, u, S, chance, 1.0, time, error)
            if not unit.any():
                continue
            for norm in norms:
                scaled = tails.weighted(force, norm * u, S, chance, norm, time, error)
                factor = np.sum(scaled * unit) / np.sum(unit * unit)
                if not (factor > 0 and np.abs(scaled / factor - unit).max() <= 1e-9 * np.abs(unit).max()):
                    return None
                powers.append(math.log(factor) / math.log(norm))
        return round(powers[0], 9) + 0.0 if powers and np.ptp(powers) < 1e-8 else math.nan
    return None
