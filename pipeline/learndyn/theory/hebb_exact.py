"""Hebbian learning from a fixed set of αN examples, in closed form (after Rae, Sollich & Coolen 1999).

The force does not depend on J, so J(t) = g J(0) + Σ c S ξ/N + thermal noise, where c is all that an example
has been given so far, decayed. With g = exp(−λt), a₁ = ∫g, a₂ = ∫g², and Δ = 1 on-line, 0 in batch learning:

    R = g R₀ + ηκ a₁ ⟨S z⟩        P² = g² P₀² + ⟨S²⟩ (ηκ a₁)²/α + (Δη²⟨S²⟩ + 2T) a₂        θ = θ₀ + bias_rate·ηκ t ⟨S⟩

An example of the set has the field x = θ + R z + P w + c S, with z and w standard normal. In batch learning
c = ηκ a₁/α. On-line, c is shot noise with that mean: kicks η arrive at rate 1/α and decay at rate λ.
With a finite `step`, g = (1 − λ·step)^k and the integrals are sums.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel, ndtr, sici

from learndyn.engine.base import Context, Cost, Engine, Unsupported, choices
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Curves, Request, Status
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.clock import nearest_step
from learndyn.model.components import Trait
from learndyn.model.labels import are_real, moments
from learndyn.model.measures import disagreement, measure
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR, SIGN
from learndyn.theory import linear_field
from learndyn.theory.time_change import NO_STEADY_STATE, changed_times, why_no_change_of_time

_MOST_NODES = 2**16
_LEGENDRE = np.polynomial.legendre.leggauss(16)
_NO_SET_ERRORS = "on-line with real labels, hebb_exact gives no train_error or test_error. For those use solver: dmft"
_TOO_EARLY = "single kicks dwarf the length of the weights; ask for later times, raise init_norm or lower weight_decay"


class _Student(NamedTuple):
    """The solution at one time. `drive` is ηκ a₁, and `noise` is (Δη²⟨S²⟩ + 2T) a₂."""

    time: float
    g: float
    drive: float
    noise: float
    R: float
    P: float
    bias: float


class _Shifts(NamedTuple):
    """The law of cS + Pw, as a mixture of normals with means `c`·S and one `width`."""

    c: np.ndarray
    weights: np.ndarray
    width: float


def _kept(point: Point) -> float:
    """The correlation between a training label and sgn y."""
    return 1 - 2 * point.label_noise if point.has_teacher else 0.0


def _bias_speed(point: Point) -> float:
    return point.bias_rate * point.eta * point.kappa * moments(point)[0]


def _decay(point: Point, t: float) -> tuple[float, float, float]:
    """(g, a₁, a₂) at a time that is a whole number of steps."""
    rate, step = point.weight_decay, point.step
    if rate == 0:
        return (1.0, t, t) if t < math.inf else (1.0, 0.0, 0.0)  # at inf, only if nothing moves
    if t == math.inf:
        return 0.0, 1 / rate, 1 / (rate * (2 - rate * step))
    if rate * step < 1:
        decay = rate if step == 0 else -math.log1p(-rate * step) / step
        a1, a2 = t * exprel(-decay * t) * decay / rate, t * exprel(-2 * decay * t) * decay / rate
        return math.exp(-decay * t), a1, a2 / (1 - rate * step / 2)
    g = np.float64(1 - rate * step) ** round(t / step)
    return g, (1 - g) / rate, t if rate * step == 2 else (1 - g * g) / (rate * (2 - rate * step))


def _student(point: Point, time: float) -> _Student:
    t = nearest_step(time, point.step) * point.step if point.step and time < math.inf else time
    (R0, P0), eta = np.array(point.start_overlaps), np.float64(point.eta)
    with np.errstate(over="ignore", invalid="ignore"):
        g, a1, a2 = _decay(point, t)
        drive, (_, overlap, square) = eta * point.kappa * a1, moments(point)
        noise = (eta**2 * square * (point.mode == "online") + 2 * point.temperature) * a2
        R, P = g * R0 + drive * overlap, np.sqrt((g * P0) ** 2 + square * drive**2 / point.alpha + noise)
    speed = _bias_speed(point)
    return _Student(t, g, drive, noise, R, P, point.init_bias + (speed * t if speed else 0.0))


def _no_steady_state(point: Point) -> str | None:
    if point.weight_decay == 0 and (point.eta > 0 or point.temperature > 0):
        return "Hebbian weights grow for ever without decay; set weight_decay above 0"
    if point.weight_decay * point.step >= 2:
        return "gradient descent does not settle; keep weight_decay·step below 2"
    if _bias_speed(point):
        return "the Hebbian bias grows for ever when one label is more common; set bias_rate to 0"
    return None


def _shot_cumulant(point: Point, student: _Student, k: np.ndarray) -> np.ndarray:
    """ln⟨exp ik(c − ⟨c⟩)⟩ = (k⟨c⟩) × the mean of (exp(iu) − 1 − iu)/u over kηg < u < kη, for k > 0."""
    high, low = k * point.eta, k * point.eta * student.g
    nodes, weights = _LEGENDRE
    u = low[:, None] + (high - low)[:, None] * (nodes + 1) / 2
    mean = (-2 * np.sin(u / 2) ** 2 / u + 1j * (np.sin(u) / u - 1)) @ weights / 2
    wide = high - low > 8  # too many oscillations for the quadrature, and no cancellation in the closed form
    high, low = high[wide], np.maximum(low[wide], 1e-100)
    (si_high, ci_high), (si_low, ci_low) = sici(high), sici(low)
    mean[wide] = (ci_high - ci_low - np.log(high / low) + 1j * (si_high - si_low)) / (high - low) - 1j
    return k * student.drive / point.alpha * mean


def _shifts(point: Point, student: _Student) -> _Shifts | None:
    """On-line, c takes half of the variance P², which makes its density smooth enough for a Fourier sum.

    The other half makes the trapezoidal rule over that density exact to rounding. None if it needs too many nodes.
    """
    mean = student.drive / point.alpha
    if point.mode == "batch" or mean < 1e-14 * point.eta or mean == 0:
        return _Shifts(np.array([mean]), np.ones(1), student.P)
    width = student.P / math.sqrt(2)
    variance = point.eta**2 * _decay(point, student.time)[2] / point.alpha
    # Bennett's inequality leaves less than exp(−32) outside ± reach.
    reach = 8 * math.sqrt(variance + width**2) + 22 * point.eta
    if not reach < _MOST_NODES * width / 6:
        return None
    size, spacing = 2 * math.ceil(3 * reach / width), width / 3
    k = 2 * np.pi * np.fft.rfftfreq(size, spacing)[1:]
    characteristic = np.exp(np.r_[0, _shot_cumulant(point, student, k) - (k * width) ** 2 / 2])
    weights = np.fft.irfft(characteristic.conj(), size)
    held = weights > 1e-15
    return _Shifts(mean + np.fft.fftfreq(size, 1 / (size * spacing))[held], weights[held], width)


def _below(point: Point, student: _Student, shifts: _Shifts, S: int, x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """The chance that an example has the label S, a field below x, and a teacher's field below y.

    Two events both hold with chance [P(one) + P(other) − P(they disagree)]/2.
    """
    mean = student.bias + S * shifts.c - np.asarray(x)[..., None]
    norm = math.hypot(student.R, shifts.width)
    x_below = ndtr(-mean / norm) if norm else 0.5 - 0.5 * np.sign(mean)

    def both(y: ArrayLike) -> np.ndarray:
        phi = point.teacher_bias - np.asarray(y)[..., None]
        return (x_below + ndtr(-phi) - disagreement(student.R, shifts.width, mean, phi)) @ shifts.weights / 2

    everywhere = both(y) if np.all(np.isfinite(y)) else x_below @ shifts.weights
    negative = both(np.minimum(y, 0))
    return (1 + S * _kept(point)) / 2 * everywhere - S * _kept(point) * negative


def _needs_quadrature(point: Point) -> bool:
    return point.has_teacher and bool(point.teacher_noise or point.labels != SIGN)


def _field(student: _Student, shifts: _Shifts) -> linear_field.Field:
    return linear_field.Field(student.bias, shifts.c, student.R, shifts.width, shifts.weights)


def _set_error(point: Point, student: _Student, shifts: _Shifts) -> float:
    """P(S = 1, x < 0) + P(S = −1, x > 0)."""
    if _needs_quadrature(point):
        return linear_field.set_error(point, _field(student, shifts))
    negative_label = (1 - _kept(point) * math.erf(point.teacher_bias / math.sqrt(2))) / 2
    plus, minus = (_below(point, student, shifts, S, 0.0, np.inf) for S in (1, -1))
    return float(np.clip(plus + negative_label - minus, 0, 1))


def _field_density(point: Point, student: _Student, shifts: _Shifts, edges: np.ndarray) -> np.ndarray:
    norm = math.hypot(student.R, student.P)
    if _needs_quadrature(point):
        return linear_field.field_density(point, _field(student, shifts), norm, edges)
    below = np.sum([[_below(point, student, shifts, S, norm * x, edges) for x in edges] for S in (1, -1)], axis=0)
    return np.maximum(np.diff(np.diff(below, axis=0), axis=1), 0) / (edges[1] - edges[0]) ** 2


def _two_time(point: Point, students: list[_Student]) -> dict[str, np.ndarray]:
    """C(t, s) and G(t, s). With discrete steps, a field applied at s shows one step later."""
    t, g, drive, noise, R = np.array(students).T[:5]
    with np.errstate(over="ignore", invalid="ignore"):
        lags = np.where(t[:, None] == t, 0.0, np.abs(t[:, None] - t))
        distinct, index = np.unique(lags, return_inverse=True)
        memory, response = (
            np.array([_decay(point, lag - delay)[0] if lag >= delay / 2 else 0.0 for lag in distinct])[index]
            for delay in (0.0, point.step)
        )
        earlier = np.minimum.outer(np.arange(t.size), np.arange(t.size))
        across = (
            point.start_overlaps[1] ** 2 * np.outer(g, g)
            + moments(point)[2] * np.outer(drive, drive) / point.alpha
            + memory * noise[earlier]
        )
        return {"correlation": np.outer(R, R) + across, "response": np.tril(response)}


def _solve(point: Point, curves: Curves, row: int) -> None:
    request = curves.request
    curves.put(row, {"time_reached": request.times})
    # The smoothing in `_shifts` takes the same share of P² from every example, which holds only for S = ±1.
    if lacks_set_errors := point.mode == "online" and linear_field.has_real_labels(point):
        curves.flag(row, Status.OK, _NO_SET_ERRORS)
    times = request.times
    if point.schedule.function:
        times = tuple(changed_times(point.schedule, request.finite_times))
        curves.flag(row, Status.UNSUPPORTED, NO_STEADY_STATE, slice(len(times), None))
    elif request.wants_steady_state and (obstacle := _no_steady_state(point)):
        times = request.finite_times
        curves.flag(row, Status.DIVERGED, obstacle, -1)
    students = [_student(point, time) for time in times]
    for when, student in enumerate(students):
        norm = math.hypot(student.R, student.P)
        if not norm <= math.sqrt(LARGEST_Q):
            curves.flag(row, Status.DIVERGED, BLOWN_UP, slice(when, None))
            break
        curves.put(row, measure(point, student.R, student.P, student.bias), when)
        if point.step:
            curves.put(row, {"time_reached": student.time}, when)
        if lacks_set_errors or (request.error == "gen_error" and _needs_quadrature(point)):
            continue
        shifts = _shifts(point, student)
        if shifts is None:
            curves.flag(row, Status.UNSUPPORTED, _TOO_EARLY, when)
            continue
        train_error = test_error = _set_error(point, student, shifts)
        if point.input_noise:
            noisy = shifts._replace(width=math.hypot(shifts.width, point.input_noise * norm))
            test_error = _set_error(point, student, noisy)
        curves.put(row, {"train_error": train_error, "test_error": test_error}, when)
        if "fields" in request.outputs and norm > 0:
            curves.put(row, {"field_density": _field_density(point, student, shifts, request.field_edges)}, when)
    if "two_time" in request.outputs and students:
        for name, value in _two_time(point, students).items():
            curves[name][row, : len(students), : len(students)] = value


class HebbExact(Engine):
    name = "hebb_exact"
    kind = "theory"
    summary = "Closed solution for the Hebb rule at finite alpha, on-line and batch, with the steady state"
    rank = 30
    outputs = frozenset({"fields", "two_time", "train_loss"})  # the rule has no loss, so there is none to give
    uses = frozenset({
        "eta", "alpha", "weight_decay", "temperature", "reduction", "step", "init_norm", "init_error",
        "label_noise", "teacher_noise", "teacher_bias", "bias_rate", "init_bias", "input_noise",
    })  # fmt: skip
    accepts = choices(
        labels={"sign", "linear", "random", "parity", Trait.SINGLE_INDEX}, schedule={"constant", Trait.EXPLICIT}
    )

    def refusal(self, point: Point, request: Request) -> str | None:
        if point.rule != BUILTIN_RULES["hebb"]:
            return "it solves only the built-in rule 'hebb'; use solver 'dmft'"
        if point.complete_set:
            return "it needs a finite alpha; use solver 'ode' at alpha = inf"
        if point.labels == LINEAR and not point.is_extended and point.solver == "auto":  # as the first release did
            return "it takes linear labels without teacher_noise only when it is named; use solver 'dmft'"
        if point.mode == "online" and "fields" in request.outputs and are_real(point):
            return "on-line with real labels it has no fields; use solver 'dmft'"
        return why_no_change_of_time(point)

    def cost(self, point: Point, request: Request) -> Cost:
        times, online = len(request.times), point.mode == "online"
        cells = request.field_bins**2 * ("fields" in request.outputs)
        pairs = times * ("two_time" in request.outputs)
        seconds = times * (1e-3 + cells * (1e-4 if online else 1e-5) + 1e-6 * pairs)
        if _needs_quadrature(point) and request.error != "gen_error":
            seconds *= 20 if linear_field.has_two_dimensions(point) else 4
        return Cost(seconds, memory=1e6 + times * (8 * cells + 64 * pairs))

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves = Curves(len(points), request)
        for row, point in enumerate(points):
            try:
                _solve(point, curves, row)
            except Unsupported as fault:
                curves.flag(row, Status.UNSUPPORTED, str(fault))
        return curves


ENGINES = (HebbExact(),)
