"""Batch Adaline on a restricted training set, solved in the eigenbasis of the inputs' covariance."""

import functools
from collections.abc import Hashable, Sequence

import numpy as np

from learndyn.engine.base import (
    ANY_MOMENTUM,
    ANY_SPECTRUM,
    CLUSTER_SHAPE,
    SPECTRUM,
    Context,
    Cost,
    Engine,
    Unsupported,
    choices,
)
from learndyn.engine.curves import Curves, Request, Status
from learndyn.engine.reasons import UNAVERAGED
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.components import Trait
from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, SIGN
from learndyn.theory.binning import spectrum_key
from learndyn.theory.linear_field import has_two_dimensions
from learndyn.theory.spectral.band import bands, scales, swings
from learndyn.theory.spectral.bias import BiasModes
from learndyn.theory.spectral.errors import field_density, observables, own_errors, train_loss
from learndyn.theory.spectral.modes import nearest_steps
from learndyn.theory.spectral.rates import Rates, variables, without_steady_state
from learndyn.theory.spectral.setting import PARAMETERS, Setting
from learndyn.theory.spectral.structured import Structured
from learndyn.theory.spectral.student import Student, parts, student
from learndyn.theory.spectral.two_time import two_time
from learndyn.theory.time_change import NO_STEADY_STATE, changed_times, why_no_change_of_time

_ADALINE = BUILTIN_RULES["adaline"]
_CACHED = 2**15  # elements of an array: larger ones leave the cache, and with smaller ones the calls cost too much

UNSEEDED = "the bias mode is unstable at this step, though nothing excites it at N = inf. Lower step or bias_rate"
TOO_LATE = "rounding blurs the slowest modes of a learning bias at such times. Raise weight_decay, or use time inf"
UNCONVERGED = "the integrals over the rates do not converge at this time. Ask for earlier times, or use solver: dmft"
ROUNDED = "a loss or an error is so close to 0 here that rounding hides its digits. Its absolute error is still small"
SWINGING = "momentum swings the fastest modes too often for spectral's quadrature. Lower it, or use solver: dmft"


def solve(s: Setting, t: np.ndarray) -> Student:
    """The students on white inputs at times (points or 1, times), of which only the last column can be inf."""
    finite = int(np.isfinite(t[0]).sum())
    result = np.empty((len(Student._fields), len(s.alpha), t.shape[1]))
    kinds = (s.step > 0) + 2 * (s.window > 0) + 4 * s.bias_moves
    horizon = t[:, :finite].max(axis=1, initial=0, keepdims=True)
    for rows, band in bands(s, *scales(s, horizon), kinds, _CACHED // min(max(finite, 1), 512), horizon):
        some, times = s.take(rows), t if len(t) == 1 else t[rows]
        bias = BiasModes(some, band) if kinds[rows[0], 0] >= 4 else None
        at_once = min(512, 1 + 4 * _CACHED // len(band.u))
        for span in [slice(i, min(i + at_once, finite)) for i in range(0, finite, at_once)] + [slice(finite, None)]:
            if times[:, span].size:
                result[:, rows, span] = student(some, band, parts(some, band, times[:, span], bias))
    return Student(*result)


def _blurred(s: Setting, times: np.ndarray) -> np.ndarray:
    """Where the bias is coupled to modes too slow for an eigensolver to tell apart, at times that they rule."""
    low, high = s.edges
    fastest = s.g * (high + s.bias_rate * s.alpha) + s.decay
    return s.bias_moves & (s.g * low + s.decay < 1e-9 * fastest) & (fastest * times > 1e9) & np.isfinite(times)


def _put_students(curves: Curves, points: Sequence[Point], s: Setting, students: Student) -> None:
    request = curves.request
    curves.put(slice(None), observables(s, students))
    if rows_with_loss := [row for row, point in enumerate(points) if request.wants_train_loss(point)]:
        curves.put(rows_with_loss, {"train_loss": train_loss(s, students)[rows_with_loss]})
    for row in np.flatnonzero(s.own).tolist():
        one, on_the_set = Student(*(a[row] for a in students)), request.error not in ("gen_error", "loss")
        curves.put(row, own_errors(points[row], s.take(row), one, on_the_set))
    if "fields" in request.outputs:
        for row, point in enumerate(points):
            one = Student(*(a[row] for a in students))
            curves.put(row, {"field_density": field_density(point, s.take(row), one, request.field_edges)})
    if "two_time" in request.outputs:
        curves.flag(s.window[:, 0] > 0, Status.OK, UNAVERAGED)


def _put_white(curves: Curves, points: Sequence[Point], s: Setting, clocks: np.ndarray) -> Rates:
    _put_students(curves, points, s, solve(s, clocks))
    if "two_time" in curves.request.outputs:
        horizons = clocks[:, : len(curves.request.finite_times)].max(axis=1, initial=0, keepdims=True)
        for rows, band in bands(s, *scales(s, horizons), budget=1, horizon=horizons):
            curves.put(rows[0], two_time(s.take(rows), band, clocks[rows[0] if len(clocks) > 1 else 0]))
    return Rates.white(s)


def _put_structured(
    curves: Curves, points: Sequence[Point], s: Setting, clocks: np.ndarray
) -> tuple[Rates, np.ndarray]:
    """Also gives the times at which nothing is known."""
    solvers = [Structured(point, s.take((row, 0))) for row, point in enumerate(points)]
    clocks = np.broadcast_to(clocks, curves.status.shape)
    students, loss, on_the_set, converged, rounded = map(
        np.array, zip(*map(Structured.solve, solvers, clocks), strict=True)
    )
    _put_students(curves, points, s, Student(*students.swapaxes(0, 1)))
    curves.put(slice(None), {"loss": loss})  # these keep their digits when they are small
    if wanted := [row for row, point in enumerate(points) if curves.request.wants_train_loss(point)]:
        curves.put(wanted, {"train_loss": on_the_set[wanted]})
    rows, when = np.nonzero(rounded)
    curves.flag(rows, Status.OK, ROUNDED, when)
    if "two_time" in curves.request.outputs:
        for row, point in enumerate(points):
            unaveraged = s._replace(window=0 * s.window).take((row, 0))
            curves.put(row, Structured(point, unaveraged).two_time(clocks[row]))
    return Rates(*np.array([solver.rates() for solver in solvers]).T[..., None]), ~converged


def _needs_contours(point: Point) -> bool:
    """Without a force, the inputs do not matter."""
    return point.is_structured and point.eta > 0


@functools.lru_cache(64)
def _largest_variance(inputs: Point) -> float:
    return spectrum_of(inputs).variances.max()


def _swings(point: Point, request: Request) -> float:
    """Roughly, for the fastest mode. The number of nodes grows in proportion."""
    if not point.has_momentum:
        return 0.0
    variance = _largest_variance(spectrum_key(point))
    variance *= 1 + point.separation**2 * (point.labels == CLUSTERS)
    spread = (1 + (point.alpha * variance) ** 0.5) ** 2 if _needs_contours(point) else 4 * point.alpha**0.5
    rates = point.eta * point.kappa / point.alpha * spread
    return float(swings(rates, point.memory_time, request.horizon + point.averaging_time))


class Spectral(Engine):
    """The solution of WLT eqs. 5-9 for g″ = −1, as integrals over the spectrum of the training inputs."""

    name = "spectral"
    kind = "theory"
    summary = "Batch Adaline at finite alpha, exactly, by quadrature over the spectrum of the training inputs"
    rank = 20
    outputs = frozenset({"two_time", "fields", "train_loss"})
    uses = PARAMETERS | SPECTRUM | CLUSTER_SHAPE | {"data", "solver"}
    accepts = ANY_MOMENTUM | ANY_SPECTRUM | choices(
        labels={"sign", "linear", "random", "parity", Trait.SINGLE_INDEX, Trait.MIXTURE},
        schedule={"constant", Trait.EXPLICIT},
    )  # fmt: skip

    def refusal(self, point: Point, request: Request) -> str | None:
        if point.mode != "batch" or (point.rule is not _ADALINE and point.rule != _ADALINE):
            return "spectral solves only the built-in adaline rule in batch mode"
        if not 1e-12 <= point.alpha <= 1e12:
            return "spectral needs a finite alpha, between 1e-12 and 1e12"
        if point.has_momentum:
            if point.schedule.function:
                return "with momentum, a schedule is no mere change of time; use solver 'dmft'"
            if _swings(point, request) > (25 if _needs_contours(point) else 40 if point.bias_rate else 1000):
                return SWINGING
        return why_no_change_of_time(point)

    def shared(self, point: Point) -> Hashable:
        return tuple(point.input_settings.values()) if point.has_spectrum else None

    def cost(self, point: Point, request: Request) -> Cost:
        count, setup, memory = len(request.times), 0.0, 0.0
        seconds = 3e-6 + count * (4e-6 if point.step or point.averaging_time else 1e-6)
        if point.bias_rate:
            seconds += 1e-4 + 3e-6 * count
        if _needs_contours(point):
            size = 1 + _swings(point, request) / 5 if request.horizon else 0.0
            seconds += 2e-3 + size**2 * (0.015 + 1e-3 * count)
            setup, memory = 1.5e-6 * point.mode_count, 100.0 * point.mode_count + 2e7 * size**2
        elif point.has_momentum:
            seconds += 2e-3 + 2e-5 * count * (1 + _swings(point, request))
        if point.labels.function and request.error not in ("gen_error", "loss"):
            seconds += count * (0.02 if has_two_dimensions(point) else 1e-3)
        if not request.has_large_outputs:
            return Cost(seconds, setup, memory + 250.0 * count)
        pairs = count**2 if "two_time" in request.outputs else 0
        bins = count * (request.field_bins + 1) ** 2 if "fields" in request.outputs else 0
        if pairs and (point.has_momentum or point.is_structured):
            seconds *= 2 + count / 10
        if point.labels.function or (point.teacher_noise and point.labels == SIGN):
            seconds += bins * (2e-4 if has_two_dimensions(point) else 2e-5)
        seconds += 1e-3 + 1e-4 * count + 3e-7 * pairs + 2e-6 * bins
        return Cost(seconds, setup, memory + 50.0 * pairs + 200.0 * bins)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        by_contours = np.array([_needs_contours(point) for point in points])
        if by_contours.any() and not by_contours.all():
            curves = Curves(len(points), request)
            for rows in np.flatnonzero(by_contours), np.flatnonzero(~by_contours):
                curves.insert(rows, self.compute([points[row] for row in rows.tolist()], request, context))
            return curves

        s, times, curves = Setting.of(points), np.array(request.times), Curves(len(points), request)
        scheduled = [row for row, point in enumerate(points) if point.schedule.function]
        clocks, faults = times[None].repeat(len(points) if scheduled else 1, axis=0), {}
        for row in scheduled:
            try:
                clocks[row, : len(request.finite_times)] = changed_times(points[row].schedule, request.finite_times)
            except Unsupported as fault:
                faults[row] = str(fault)
        with np.errstate(all="ignore"):  # 0/0 in branches not taken, and overflow, which `seal` reports
            if by_contours.any():
                (rates, unknown), why = _put_structured(curves, points, s, clocks), UNCONVERGED
            else:
                rates, unknown, why = _put_white(curves, points, s, clocks), _blurred(s, clocks), TOO_LATE
            curves.put(slice(None), variables(s, rates))
            curves.put(scheduled, dict.fromkeys(("rate_min", "rate_max", "rate_decay", "rate_bias"), np.nan))
            curves["time_reached"][:] = np.where(s.step > 0, nearest_steps(times, s.step) * s.step, times)
            unseeded = (s.effective_step * rates.fastest > 2) & (rates.fastest > rates.excited)
            curves.flag(unseeded[:, 0], Status.OK, UNSEEDED)
            rows, when = np.nonzero(unknown)
            curves.flag(rows, Status.UNSUPPORTED, why, when)
            if request.wants_steady_state:
                for reason, chosen in without_steady_state(s, rates).items():
                    curves.flag(chosen[:, 0], Status.DIVERGED, reason, -1)
                curves.flag(scheduled, Status.UNSUPPORTED, NO_STEADY_STATE, -1)
            for row, reason in faults.items():
                curves.flag(row, Status.UNSUPPORTED, reason)
        return curves
