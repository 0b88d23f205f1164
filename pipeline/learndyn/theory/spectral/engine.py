"""Batch Adaline on a restricted training set, solved in the eigenbasis of the inputs' covariance."""

from collections.abc import Sequence

import numpy as np

from learndyn.engine.base import Context, Cost, Engine, Unsupported, choices
from learndyn.engine.curves import Curves, Request, Status
from learndyn.engine.reasons import DIFFUSES, UNAVERAGED, UNSTABLE_STEP
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.components import Trait
from learndyn.model.point import Point
from learndyn.model.teachers import SIGN
from learndyn.theory.linear_field import has_two_dimensions
from learndyn.theory.spectral.band import bands, scales
from learndyn.theory.spectral.bias import BiasModes, isolated_rates
from learndyn.theory.spectral.errors import field_density, observables, own_errors, train_loss
from learndyn.theory.spectral.modes import nearest_steps
from learndyn.theory.spectral.setting import PARAMETERS, Setting
from learndyn.theory.spectral.student import Student, parts, student
from learndyn.theory.spectral.two_time import two_time
from learndyn.theory.time_change import NO_STEADY_STATE, changed_times, why_no_change_of_time

_ADALINE = BUILTIN_RULES["adaline"]
_CACHED = 2**14  # elements of an array, so that a dozen of them stay in the processor's cache

CRITICAL = "no steady state: at alpha = 1 the weights grow without bound. Set weight_decay above 0"
UNSEEDED = "the bias mode is unstable at this step, though nothing excites it at N = inf. Lower step or bias_rate"
TOO_LATE = "rounding blurs the slowest modes of a learning bias at such times. Raise weight_decay, or use time inf"


def solve(s: Setting, t: np.ndarray) -> Student:
    """The students at times (points or 1, times), of which only the last column can be inf."""
    finite = int(np.isfinite(t[0]).sum())
    result = np.empty((len(Student._fields), len(s.alpha), t.shape[1]))
    kinds = (s.step > 0) + 2 * (s.window > 0) + 4 * s.bias_moves
    least, greatest = scales(s, t[:, :finite].max(axis=1, initial=0, keepdims=True))
    spans = [slice(i, min(i + 512, finite)) for i in range(0, finite, 512)] + [slice(finite, None)]
    for rows, band in bands(s, least, greatest, kinds, _CACHED // min(max(finite, 1), 512)):
        some, times = s.take(rows), t if len(t) == 1 else t[rows]
        bias = BiasModes(some, band) if kinds[rows[0], 0] >= 4 else None
        for span in spans:
            if times[:, span].size:
                result[:, rows, span] = student(some, band, parts(some, band, times[:, span], bias))
    return Student(*result)


def rates(s: Setting) -> dict[str, np.ndarray]:
    """The relaxation rates k of the flow. A step multiplies a mode by 1 − k·step."""
    low, high = s.edges
    return {
        "rate_min": s.g * low + s.decay,
        "rate_max": s.g * high + s.decay,
        "rate_decay": np.where(s.alpha < 1, s.decay, np.nan),
        "rate_bias": np.fmin(*isolated_rates(s)),
    }


def without_steady_state(s: Setting) -> dict[str, np.ndarray]:
    """For each cause, the points that it leaves without a steady state."""
    free = s.decay == 0
    unfitted = (s.residual > 0) | ((s.bias_rate == 0) & (s.theta0 != s.m))
    return {
        CRITICAL: free & (s.alpha == 1) & (s.g > 0) & (unfitted | (s.T > 0)),
        DIFFUSES: free & ((s.alpha < 1) | (s.g == 0)) & (s.T > 0),
        UNSTABLE_STEP: s.step * np.fmax(s.g * s.edges[1] + s.decay, isolated_rates(s)[1]) >= 2,
    }


def _blurred(s: Setting, times: np.ndarray) -> np.ndarray:
    """Where the bias is coupled to modes too slow for an eigensolver to tell apart, at times that they rule."""
    low, high = s.edges
    fastest = s.g * (high + s.bias_rate * s.alpha) + s.decay
    return s.bias_moves & (s.g * low + s.decay < 1e-9 * fastest) & (fastest * times > 1e9) & np.isfinite(times)


class Spectral(Engine):
    """The solution of WLT eqs. 5-9 for g″ = −1, as integrals over the Marchenko-Pastur law."""

    name = "spectral"
    kind = "theory"
    summary = "Batch Adaline at finite alpha, exactly, by quadrature over the Marchenko-Pastur spectrum"
    rank = 20
    outputs = frozenset({"two_time", "fields", "train_loss"})
    uses = PARAMETERS | {"solver"}
    accepts = choices(
        labels={"sign", "linear", "random", "parity", Trait.SINGLE_INDEX}, schedule={"constant", Trait.EXPLICIT}
    )

    def refusal(self, point: Point, request: Request) -> str | None:
        if point.mode != "batch" or (point.rule is not _ADALINE and point.rule != _ADALINE):
            return "spectral solves only the built-in adaline rule in batch mode"
        if not 1e-12 <= point.alpha <= 1e12:
            return "spectral needs a finite alpha, between 1e-12 and 1e12"
        return why_no_change_of_time(point) if point.schedule.function else None

    def cost(self, point: Point, request: Request) -> Cost:
        count = len(request.times)
        seconds = 3e-6 + count * (4e-6 if point.step or point.averaging_time else 1e-6)
        if point.bias_rate:
            seconds += 1e-4 + 3e-6 * count
        if point.labels.function and request.error not in ("gen_error", "loss"):
            seconds += count * (0.02 if has_two_dimensions(point) else 1e-3)
        if not request.has_large_outputs:
            return Cost(seconds, memory=250.0 * count)
        pairs = count**2 if "two_time" in request.outputs else 0
        bins = count * (request.field_bins + 1) ** 2 if "fields" in request.outputs else 0
        if point.labels.function or (point.teacher_noise and point.labels == SIGN):
            seconds += bins * (2e-4 if has_two_dimensions(point) else 2e-5)
        return Cost(seconds + 1e-3 + 1e-4 * count + 3e-7 * pairs + 2e-6 * bins, memory=50.0 * pairs + 200.0 * bins)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        s, times, curves = Setting.of(points), np.array(request.times), Curves(len(points), request)
        everyone, scheduled = slice(None), [row for row, point in enumerate(points) if point.schedule.function]
        clocks, faults = times[None].repeat(len(points) if scheduled else 1, axis=0), {}
        for row in scheduled:
            try:
                clocks[row, : len(request.finite_times)] = changed_times(points[row].schedule, request.finite_times)
            except Unsupported as fault:
                faults[row] = str(fault)
        with np.errstate(all="ignore"):  # 0/0 in branches not taken, and overflow, which `seal` reports
            students = solve(s, clocks)
            curves.put(everyone, observables(s, students))
            if rows_with_loss := [row for row, point in enumerate(points) if request.wants_train_loss(point)]:
                curves.put(rows_with_loss, {"train_loss": train_loss(s, students)[rows_with_loss]})
            for row in np.flatnonzero(s.own).tolist():
                one, on_the_set = Student(*(a[row] for a in students)), request.error not in ("gen_error", "loss")
                curves.put(row, own_errors(points[row], s.take(row), one, on_the_set))
            curves.put(everyone, {name: rate[:, 0] for name, rate in rates(s).items()})
            curves.put(scheduled, dict.fromkeys(("rate_min", "rate_max", "rate_decay", "rate_bias"), np.nan))
            curves.put(everyone, {"time_reached": np.where(s.step > 0, nearest_steps(times, s.step) * s.step, times)})
            if "fields" in request.outputs:
                for row, point in enumerate(points):
                    one = Student(*(a[row] for a in students))
                    curves.put(row, {"field_density": field_density(point, s.take(row), one, request.field_edges)})
            if "two_time" in request.outputs:
                horizons = clocks[:, : len(request.finite_times)].max(axis=1, initial=0, keepdims=True)
                for rows, band in bands(s, *scales(s, horizons), budget=1):
                    curves.put(rows[0], two_time(s.take(rows), band, clocks[rows[0] if scheduled else 0]))
                curves.flag(s.window[:, 0] > 0, Status.OK, UNAVERAGED)
            curves.flag(((s.step * isolated_rates(s)[1] > 2) & ~s.bias_moves)[:, 0], Status.OK, UNSEEDED)
            rows, when = np.nonzero(_blurred(s, clocks))
            curves.flag(rows, Status.UNSUPPORTED, TOO_LATE, when)
            if request.wants_steady_state:
                for reason, chosen in without_steady_state(s).items():
                    curves.flag(chosen[:, 0], Status.DIVERGED, reason, -1)
                curves.flag(scheduled, Status.UNSUPPORTED, NO_STEADY_STATE, -1)
            for row, reason in faults.items():
                curves.flag(row, Status.UNSUPPORTED, reason)
        return curves
