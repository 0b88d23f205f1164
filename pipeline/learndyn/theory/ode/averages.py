"""The moments of a point's force over fresh examples, and what probing tells about that force.

u = Ĵ·ξ is the field along the student and v the one across it towards the teacher: B·ξ = u cos a + v sin a.
"""

import functools
import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.exceptions import RuleError
from learndyn.functions.compiled import ERROR, NORM, TIME
from learndyn.model.force import Force
from learndyn.model.inputs import mixture_of
from learndyn.model.point import Point
from learndyn.model.rules import Rule
from learndyn.model.teachers import LINEAR
from learndyn.theory import tails
from learndyn.theory.ode import polynomial, teacher
from learndyn.theory.ode import quadrature as q
from learndyn.theory.ode.plane import integrate_plane

ROUGH = "the force varies too finely, or grows too fast, to be averaged over the fields; smooth or bound the rule"
_INFINITE = "divides by 0, or grows too fast, at fields that examples have; make it finite there"
_TRIALS = 600


class Averages:
    """⟨f⟩, ⟨fu⟩, ⟨fv⟩, ⟨f²⟩ and the higher moments, in the order of `quadrature`'s columns.

    `fineness` multiplies the number of panels with which the search for the force's features starts. `nodes` is the
    size of the Gauss rule for a label that is random at a given y; such labels are `sampled` unless it is exact.
    """

    def __init__(self, point: Point, fineness: int = 1, nodes: int = 3) -> None:
        self.point, self.fineness, self.nodes = point, fineness, nodes
        self.force, rule, sigma = Force(point), (point.rule, point.rule_arguments), point.teacher_noise
        self._total = np.zeros(q.COLUMNS)
        self._scratch = (_marks(*rule), *_scratch(), self._total)
        self._flip = float(point.label_noise) if point.has_teacher else 0.5
        self._asks = bool(point.rule.asks)
        self.steps, self.sampled = teacher.steps(point), False
        self._blur = 0.0 if point.labels.function else sigma  # the noise on the teacher's field
        self._is_plain = bool(self.steps and self.steps.is_threshold and not (self._blur or point.is_mixture))
        if self.steps:
            return
        self._gain = math.hypot(1, self._blur)
        self._slopes = _affine_slopes(*rule) if point.labels == LINEAR else None
        self._degrees, self._probed_at = _degrees(*rule), math.nan
        self._source: teacher.Source | None = None
        self._features, self._jitter = np.empty(0), 0.0
        if point.labels.function:
            self._jitter = sigma if _is_of_residual(*rule) else 0.0  # noise on the label is then noise on x
            self._source = teacher.source(point.labels, sigma - self._jitter, nodes, fineness)
            self._features = self._examples(1).features
            self.sampled = self._degrees == polynomial.NONE and bool(point.labels.asks or sigma - self._jitter)
        self._faulty = not self._slopes and self._degrees == polynomial.NONE and tails.has_faults(point)

    def __call__(self, norm: float, cos: float, sin: float, bias: float, time: float, error: float) -> list[float]:
        if self._asks:
            state = self.force.state
            state[NORM], state[TIME], state[ERROR] = norm, time, error
        if self.steps and self._is_plain:  # the commonest case, in which Python's own calls count
            return self._on_line(norm, cos, sin, float(bias), self.steps.biases[0], 1.0)
        if self.point.is_mixture:
            return self._on_clusters(norm, cos, sin, float(bias))
        average = self._on_lines if self.steps else self._on_plane
        if not self._blur:
            return average(norm, cos, sin, float(bias), float(self.point.teacher_bias))
        # The noisy field y + σg is that of another teacher, whose v has the correlation sin a/`across` with ours.
        across, length = math.hypot(sin, self._blur), math.hypot(1, self._blur)
        moments = average(norm, cos / length, across / length, float(bias), self.point.teacher_bias / length)
        return _diluted(moments, 1.0, sin / across)

    def _checked(self, converged: bool) -> list[float]:
        moments, state = self._total[: q.SIZE].tolist(), self.force.state
        if converged and moments[q.FF] < math.inf:
            return moments
        self.force.check()
        if self._total[q.LOST] > tails.NEGLIGIBLE:
            self.force(self._total[q.LOST_AT], self._total[q.LOST_LABEL], *state[[NORM, TIME, ERROR]])  # reports a NaN
            raise Unsupported(f"rule '{self.point.rule.name}' {_INFINITE}")
        if not self.steps and self._source:
            teacher.rough(self.point.labels, self._source)  # likewise
        raise Unsupported(ROUGH)

    def _on_line(self, norm: float, cos: float, sin: float, bias: float, phi: float, label: float) -> list[float]:
        """For the labels `label`·sgn(z + φ)."""
        if self._flip == 0.5:
            line = (0.0, norm, bias, 1.0, 0.0, 2 * q.REACH, 0.5)
        elif sin < abs(cos) and abs(phi) < 2 * q.REACH * abs(cos):
            line = (-phi / cos, norm, bias - norm * phi / cos, label, cos / sin, 0.0, self._flip)
        else:
            line = (0.0, norm, bias, label, cos / sin, phi / sin, self._flip)
        force = self.force
        return self._checked(
            q.integrate_line(force.address, force.state, line, 0.0, 1.0, self.fineness, *self._scratch)
        )

    def _on_lines(self, norm: float, cos: float, sin: float, bias: float, phi: float) -> list[float]:
        """The moments are linear in the chance of a label, which is an alternating sum over the teacher's jumps."""
        assert self.steps
        side, biases = self.steps
        moments = self._on_line(norm, cos, sin, bias, phi if self._blur else biases[0], side)
        for k in range(1, len(biases), 2):
            down, up = (self._on_line(norm, cos, sin, bias, shift, side) for shift in biases[k : k + 2])
            moments = [total - a + b for total, a, b in zip(moments, down, up, strict=True)]
            moments[q.FF] = max(moments[q.FF], 0.0)
        return moments

    def _on_clusters(self, norm: float, cos: float, sin: float, bias: float) -> list[float]:
        """A cluster centred at z = c shifts u by c cos a and v by c sin a. Its label does not depend on the noise.

        Only the first four moments are found. The others, which the spreads need, are NaN.
        """
        force, (centres, labels, chances, _), total = self.force, mixture_of(self.point), np.zeros(q.FF + 1)
        for c, label, chance in zip(centres.tolist(), labels.tolist(), chances.tolist(), strict=True):
            if chance:
                line = (0.0, norm, bias + c * norm * cos, label, 0.0, 2 * q.REACH, self._flip)
                converged = q.integrate_line(force.address, force.state, line, 0.0, 1.0, self.fineness, *self._scratch)
                f, fu, _, ff = self._checked(converged)[: q.FF + 1]
                total += chance * np.array([f, fu + c * cos * f, c * sin * f, ff])
        return total.tolist() + [math.nan] * (q.SIZE - len(total))

    def _on_plane(self, norm: float, cos: float, sin: float, bias: float, phi: float) -> list[float]:
        if self._slopes:
            slopes = self._slopes[0], self._slopes[1] * self._gain
            return _affine_moments(slopes, norm, cos, sin, bias, phi, self._flip)
        address, state, R, P = self.force.address, self.force.state, norm * cos, norm * sin
        in_x, in_label = self._degrees_now(R, P, bias) if self._asks and self.fineness == 1 else self._degrees
        if in_x >= 0:  # f⁴w has the highest degree
            nodes = *self._examples(in_label)[:3], *teacher.hermite(2 * max(in_x, 1) + 1)
            polynomial.integrate_examples(address, state, (R, P, bias, phi, self._flip), *nodes, self._total)
            return _rotated(self._checked(True), cos, sin)
        student = (R, math.hypot(P, self._jitter), bias, phi, self._flip)
        labels = self._source, self._gain, self._features
        moments = self._checked(
            integrate_plane(address, state, student, *labels, self._faulty, self.fineness, *self._scratch)
        )
        return _rotated(_diluted(moments, P / student[1], 1.0) if self._jitter else moments, cos, sin)

    @functools.cached_property
    def _examples(self) -> Callable[[int], teacher.Examples]:
        """By the force's degree in the label."""
        law = self.point.labels, self.point.teacher_bias, self.point.teacher_noise
        return functools.cache(lambda degree: teacher.examples(*law, 2 * max(degree, 1) + 1))

    @functools.cached_property
    def _trials(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(z, w, S) of examples from the centre to the tails. The golden ratio spreads w evenly."""
        z, labels, _, _ = self._examples(3)
        order = np.arange(_TRIALS)
        picked = ((order + 0.5) * len(z) / _TRIALS).astype(int)
        signs = np.where((order % 2 == 1) & (self._flip > 0), -1.0, 1.0)
        return z[picked], 7 * (2 * (order * (math.sqrt(5) - 1) / 2 % 1) - 1), signs * labels[picked]

    def _degrees_now(self, R: float, P: float, bias: float) -> tuple[int, int]:
        """A rule that asks for something may change its form at any moment, so it is tried on this student's fields."""
        state = self.force.state
        if state[TIME] != self._probed_at or self.point.rule.asks != {"time"}:
            z, w, labels = self._trials
            self._found = polynomial.degrees(self.force.address, state.copy(), R * z + P * w + bias, labels)
            self._probed_at = state[TIME]
        return self._found


def _diluted(moments: list[float], a: float, b: float) -> list[float]:
    """The moments in two standard normals that have the correlations a with U and b with V, and no other with f."""
    f, fu, fv, ff, ffu, ffv, uu, uv, vv, fff, fffu, fffv, ffff = moments
    squares = ff + a * a * (uu - ff), a * b * uv, ff + b * b * (vv - ff)
    return [f, a * fu, b * fv, ff, a * ffu, b * ffv, *squares, fff, a * fffu, b * fffv, ffff]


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


def _pairs() -> list[np.ndarray]:
    """Fields and real labels, further out than any student goes."""
    x, S = np.r_[_probes(14, 200), np.linspace(-10, 10, 401)][:, None], np.r_[_probes(6, 30), np.linspace(-9, 9, 37)]
    return [column.flatten() for column in np.broadcast_arrays(x, S)]


@functools.lru_cache(maxsize=256)
def _affine_slopes(rule: Rule, arguments: tuple[float, ...]) -> tuple[float, float] | None:
    """(a, b) if f = ax + bS everywhere, as for Adaline."""
    if rule.asks:
        return None
    force, (x, S) = Force(Point("online", rule, arguments)), _pairs()
    with np.errstate(all="ignore"), suppress(RuleError):
        a, b = float(force(1.0, 0.0)), float(force(0.0, 1.0))
        if np.all(abs(force(x, S) - a * x - b * S) <= 1e-14 * (abs(a * x) + abs(b * S))):
            return a, b
    return None


@functools.lru_cache(maxsize=256)
def _degrees(rule: Rule, arguments: tuple[float, ...]) -> tuple[int, int]:
    """Those of a force that is one polynomial everywhere and always. A finer scan must have found no feature."""
    if rule.asks or len(_marks(rule, arguments)) > 1:
        return polynomial.NONE
    force = Force(Point("online", rule, arguments))
    return polynomial.degrees(force.address, force.state, *_pairs())


@functools.lru_cache(maxsize=256)
def _is_of_residual(rule: Rule, arguments: tuple[float, ...]) -> bool:
    """Whether the force depends on S − x alone, as in robust regression."""
    if rule.asks:
        return False
    force = Force(Point("online", rule, arguments))
    x, S = (np.round(column * 2.0**20) / 2.0**20 for column in _pairs())  # so that S − x is exact
    x, S = x[abs(x) < 1e9], S[abs(x) < 1e9]
    with np.errstate(all="ignore"), suppress(RuleError):
        return np.allclose(force(x, S), force(0.0, S - x), 1e-12, 0)
    return False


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
