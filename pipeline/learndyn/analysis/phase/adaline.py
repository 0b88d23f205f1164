"""λ_opt and λ_ot of batch Adaline by root finding (WLT, insets of figures 1 and 2)."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from learndyn.analysis.phase import reasons, tails
from learndyn.analysis.phase.approach import NEGLIGIBLE, Approach, time_span
from learndyn.analysis.phase.rowwise import RowFunction, last_negative, lowest, roots, scan
from learndyn.engine.base import Context, Cost, Engine, choices
from learndyn.engine.curves import Curves, Request, Status
from learndyn.model.components import Trait
from learndyn.model.labels import gives_signs, moments
from learndyn.model.point import Point
from learndyn.model.variables import Mechanism
from learndyn.theory.spectral.band import Band, bands, scales
from learndyn.theory.spectral.engine import Spectral, solve
from learndyn.theory.spectral.errors import loss, with_input_noise
from learndyn.theory.spectral.rates import without_steady_state
from learndyn.theory.spectral.setting import Setting

_SPECTRAL = Spectral()
# In units of ηκ/α. A boundary below the grid is reported as 0.
_GRID = 10.0 ** np.r_[-8:-3:0.5, -3:14.1:0.2]
_WEAKEST, _STRONGEST = 1e-14, 1e60  # these stand for the limits λ → 0 and λ → inf
_LEAST_GAIN = 1e-13


def _error(s: Setting, error: str, t: np.ndarray) -> np.ndarray:
    x = solve(s, t)
    if error == "loss":
        return loss(s, x)
    if error == "gen_error":
        return tails.error(True, 0 * s.flips, 0 * x.R, x.R, np.maximum(x.P**2, 1e-300))
    x = with_input_noise(s, x) if error == "test_error" else x
    field = s.flips, x.a, x.b, np.maximum(x.sigma**2, 1e-300)
    return np.where(s.linear, tails.error(True, *field), tails.error(False, *field))


def _steady_error(s: Setting, error: str, decay: np.ndarray) -> np.ndarray:
    return _error(s._replace(decay=decay[:, None]), error, np.array([[np.inf]]))[:, 0]


class _Boundaries:
    """The searches over λ, for points with one size of band."""

    def __init__(self, s: Setting, band: Band, error: str) -> None:
        self._s, self._band, self._error = s, band, error
        low, high = s.edges
        # Beyond every scale of the problem, nothing changes sign any more.
        drive = high * (1 + s.input_noise**2) / np.where(s.c == 0, 1, s.c**2)
        start = np.where(s.R0 == 0, 0, high / np.abs(s.R0)) + np.where(s.P0 == 0, 0, (s.T + high) / s.P0**2)
        top = 1e3 * (drive + start)
        # The null modes hand over to the edge at λ = u₋, where the late approach can change sides.
        handover = np.where((s.alpha < 1) & (low > _GRID[0]), low * np.array([1 - 1e-9, 1 + 1e-9]), np.nan)
        self._grid = np.sort(np.hstack([np.where(top >= _GRID, _GRID, np.nan), handover]), axis=1)

    def _function(self, measure: Callable[[Approach], np.ndarray], piece: int) -> RowFunction:
        def f(decay: np.ndarray, rows: np.ndarray) -> np.ndarray:
            values = np.empty(len(rows))
            for part in (slice(i, i + piece) for i in range(0, len(rows), piece)):
                s = self._s.take(rows[part])._replace(decay=decay[part, None])
                values[part] = measure(Approach(s, Band(*(a[:, rows[part]] for a in self._band)), self._error))
            if np.isnan(values).any():
                raise FloatingPointError("a criterion of the phase boundaries left the range of floating point")
            return values

        return f

    def optimum(self) -> np.ndarray:
        """The best of the local minima over λ > 0, the limits at both ends included."""
        slope, grid = self._function(Approach.slope, 256), self._grid
        values, everyone = scan(slope, grid), np.arange(len(grid))
        rows, columns = np.nonzero((values[:, :-1] < 0) & (values[:, 1:] >= 0))
        inner = roots(slope, rows, grid[rows, columns], grid[rows, columns + 1])
        weak = np.flatnonzero(values[:, 0] >= 0)
        strong = np.flatnonzero(values[everyone, np.nanargmax(grid, axis=1)] < 0)
        rows = np.r_[rows, weak, strong]
        candidates = np.r_[inner, np.full(len(weak), _WEAKEST), np.full(len(strong), _STRONGEST)]
        order = np.lexsort((_steady_error(self._s.take(rows), self._error, candidates), rows))
        return candidates[order][np.searchsorted(rows[order], everyone)]

    def onset(self) -> tuple[np.ndarray, np.ndarray]:
        """λ_ot and its mechanism: the last λ with a late approach from below, unless the curve still dips beyond it."""
        at_start = _error(self._s, self._error, np.zeros((1, 1)))[:, 0]
        steady = self._function(lambda approach: approach.error[:, 0], 256)
        good_start = last_negative(
            lambda decay, rows: at_start[rows] * (1 + 1e-13) + NEGLIGIBLE - steady(decay, rows), self._grid
        )
        late = last_negative(self._function(Approach.late, 256), self._grid)
        known = np.maximum(good_start, late)[:, None]
        close = np.where((known > 0) & np.isfinite(known), known * np.array([1 + 1e-8, 1.1]), np.nan)
        beyond = np.sort(np.hstack([close, np.where(self._grid > 1.2 * known, self._grid, np.nan)]), axis=1)
        onset = np.maximum(known[:, 0], last_negative(self._function(Approach.dip, 128), beyond))
        inside = np.clip(late * (1 - 1e-7), _GRID[0], np.nanmax(self._grid, axis=1))
        mechanism = self._function(Approach.mechanism, 256)(inside, np.arange(len(late)))
        return onset, np.select([onset == 0, onset > late * (1 + 1e-6)], [np.nan, Mechanism.DIP], mechanism)


def _early_stopping(s: Setting, error: str, steady: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(gain, time) at the least error of each curve: (0, inf) if that is the steady one."""
    first, last = time_span(s)
    log_times = np.log(first) + np.log(last / first) * np.linspace(0, 1, 96)
    log_time, least = lowest(lambda x: _error(s, error, np.exp(x)), log_times)
    at_start = _error(s, error, np.zeros((1, 1)))[:, 0]
    gain, time = steady - np.minimum(least, at_start), np.where(at_start <= least, 0, np.exp(log_time))
    return np.where(gain > _LEAST_GAIN, gain, 0), np.where(gain > _LEAST_GAIN, time, np.inf)


def _in_units(s: Setting) -> tuple[Setting, np.ndarray]:
    """With ηκ/α = 1 and labels of order 1, and the labels' unit. Without a bias, their mean is one more residual."""
    residual = s.residual + s.m**2
    unit = 2.0 ** np.round(np.log2(np.where(residual + s.c**2 > 0, residual + s.c**2, 1)) / 2)
    s = s._replace(m=0 * s.m, c=s.c / unit, residual=residual / unit**2, R0=s.R0 / unit, P0=s.P0 / unit)
    return s._replace(g=np.ones(s.g.shape), T=s.T / s.g / unit**2, decay=np.full(s.g.shape, _GRID[0])), unit[:, 0]


def _phase(s: Setting, error: str, with_curves: bool) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The phase variables, and where λ_opt = 0 is only a limit."""
    g, (s, unit) = s.g[:, 0], _in_units(s)
    size = unit**2 if error == "loss" else 1.0
    optimum, onset, mechanism = np.empty((3, len(g)))
    least, greatest = scales(s, 0)
    for rows, band in bands(s, np.minimum(least, 1e-4), greatest, s.linear, budget=2**16):
        boundaries = _Boundaries(s.take(rows), band, error)
        optimum[rows] = boundaries.optimum()
        if with_curves:
            onset[rows], mechanism[rows] = boundaries.onset()

    # At exactly λ = 0 the null modes keep their start, for better or worse.
    best, undecayed = _steady_error(s, error, optimum), _steady_error(s, error, 0 * optimum)
    exists = ~np.any(list(without_steady_state(s._replace(decay=0 * s.g)).values()), axis=0)[:, 0]
    at_zero = exists & (undecayed < np.where(optimum == _WEAKEST, best + 1e-9, best * (1 - 1e-9)))
    optimum, best = np.where(at_zero, 0, optimum), np.where(at_zero, undecayed, best)
    limit, unbounded = optimum == _WEAKEST, optimum == _STRONGEST
    values = {"lambda_opt": g * np.select([limit, unbounded], [0, np.inf], optimum), "error_opt": size * best}
    if not with_curves:
        return values, limit
    gain, time = _early_stopping(s._replace(decay=optimum[:, None]), error, best)
    return values | {
        "lambda_ot": g * onset,
        "lambda_ot_mechanism": mechanism,
        "early_stopping_gain": np.where(unbounded, np.nan, size * gain),
        "early_stopping_time": np.where(unbounded, np.nan, time / g),
    }, limit


class AdalinePhase(Engine):
    """λ_opt is a root of dE∞/dλ. λ_ot is the last root of the late-time criterion or of the depth of the dip."""

    name = "adaline_phase"
    kind = "phase"
    summary = "lambda_opt and lambda_ot of batch Adaline's gradient flow at finite alpha, by root finding"
    revision = 1 + 1000 * Spectral.revision
    rank = 10
    uses = frozenset({
        "eta", "alpha", "weight_decay", "temperature", "reduction", "init_norm", "init_error", "label_noise",
        "teacher_noise", "input_noise", "solver",
    })  # fmt: skip
    accepts = choices(labels={"sign", "linear", "random", "parity", Trait.SINGLE_INDEX})

    def refusal(self, point: Point, request: Request) -> str | None:
        if request.find == "lambda_dip":
            return reasons.NOT_LAMBDA_DIP
        if point.solver not in ("auto", _SPECTRAL.name):
            return "it stands on solver spectral"
        if reason := reasons.undefined(point, request) or _SPECTRAL.refusal(point, request):
            return reason
        if point.is_extended and request.error not in ("gen_error", "loss"):
            return "with teacher_noise or a teacher of your own it covers gen_error and loss alone"
        if request.error == "gen_error" and point.labels.function and gives_signs(point.labels):
            return "the gen_error of a teacher of your own that gives signs is no function of one angle"
        if request.error == "loss" and not point.eta:
            return "it needs eta above 0"
        size = math.sqrt(moments(point)[2]) if point.is_extended else 1.0
        if not 1e-4 <= point.alpha <= 1e4 or 0 < point.init_norm < 1e-4 * size:
            return "rounding hides the boundaries unless alpha is within 1e-4 to 1e4, and init_norm is 0 or above 1e-4"
        return None

    def cost(self, point: Point, request: Request) -> Cost:
        return Cost(2e-3 if request.error in ("gen_error", "loss") else 3e-3, setup=0.1, memory=5e7)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        s, curves = Setting.of(points), Curves(len(points), request)
        flat = ((s.g == 0) | ((s.c == 0) & (request.error == "gen_error")))[:, 0]
        curves.put(flat, {"error_opt": 0.5})
        curves.flag(flat, Status.FLAT, reasons.FLAT)
        learning = np.flatnonzero(~flat)
        for rows in (learning[i : i + 4096] for i in range(0, len(learning), 4096)):
            with np.errstate(all="ignore"):  # 0/0 in branches not taken
                values, limit = _phase(s.take(rows), request.error, request.find != "lambda_opt")
            curves.put(rows, values)
            remarks = {
                reasons.OPTIMUM_UNBOUNDED: np.isinf(values["lambda_opt"]),
                reasons.ALWAYS_OVERTRAINED: np.isinf(curves["lambda_ot"][rows]),
                reasons.LIMIT: limit,
                reasons.NO_GAIN: np.isinf(curves["early_stopping_time"][rows]) & (request.error == "loss"),
                reasons.UNDERFLOW: values["error_opt"] < NEGLIGIBLE,
            }
            unbounded = remarks[reasons.OPTIMUM_UNBOUNDED] | remarks[reasons.ALWAYS_OVERTRAINED]
            for i, row in enumerate(rows):
                reason = reasons.joined(*(text for text, holds in remarks.items() if holds[i]))
                curves.flag(row, Status.UNBOUNDED if unbounded[i] else Status.OK, reason)
        return curves
