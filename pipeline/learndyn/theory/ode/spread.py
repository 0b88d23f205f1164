"""The seed-to-seed spread of on-line learning at finite N (Mace & Coolen 1998, section 4).

One step moves the state y by d/N. To leading order y is Gaussian about the theory's curve, with covariance Σ/N:

    dΣ/dt = AΣ + ΣAᵀ + ⟨d dᵀ⟩ − ⟨d⟩⟨d⟩ᵀ

A is the Jacobian of the flow for a student that is told its rate, its constraint's decay and its error in advance.
"""

import math

import numpy as np
from scipy.special import ndtr

from learndyn.theory.ode import quadrature as q
from learndyn.theory.ode.flow import ANGLE, BIAS, LENGTH, ON_AXIS, Flow, Terms
from learndyn.theory.ode.linear import propagate, stage_times, subdivide
from learndyn.theory.ode.trajectory import Trajectory

NAMES = ("Q_spread", "R_spread", "gen_error_spread")
_MOST_INTERVALS = 3000
# The means and the products of (fu, fv, f², f).
_MEANS = np.array([q.FU, q.FV, q.FF, q.F])
_PRODUCTS = np.array(
    [
        [q.FFUU, q.FFUV, q.FFFU, q.FFU],
        [q.FFUV, q.FFVV, q.FFFV, q.FFV],
        [q.FFFU, q.FFFV, q.FFFF, q.FFF],
        [q.FFU, q.FFV, q.FFF, q.FF],
    ]
)


def _diffusion(flow: Flow, states: np.ndarray, terms: list[Terms]) -> np.ndarray:
    """The covariance of d, which is linear in (fu, fv, f², f) and in the thermal kicks along u and v."""
    norm, cos, sin, bias, eta = np.array([(*t[:4], t.eta) for t in terms]).T
    moments = np.array([t.moments for t in terms])
    means, step = moments[:, _MEANS], eta / norm
    sources = np.zeros((len(terms), 6, 6))
    sources[:, :4, :4] = moments[:, _PRODUCTS] - means[:, :, None] * means[:, None]
    sources[:, 4, 4] = sources[:, 5, 5] = 2 * flow.point.temperature
    d = np.zeros((len(terms), 3, 6))
    if flow.point.constraint != "normalize":
        d[:, LENGTH, 0], d[:, LENGTH, 2], d[:, LENGTH, 4] = step, step**2 / 2, 1 / norm
    turning = 1 / sin
    d[:, ANGLE, 1], d[:, ANGLE, 2], d[:, ANGLE, 5] = -step * turning, (step * turning) ** 2 * cos / 2, turning / norm
    if flow.point.bias_rate:
        d[:, BIAS] = -np.tanh(states[:, BIAS, None]) * d[:, LENGTH]
        d[:, BIAS, 3] = flow.point.bias_rate * eta / np.hypot(norm, bias)
    if flow.unbounded:
        d[:, LENGTH] = 0
    d[abs(states[:, ANGLE]) > ON_AXIS / 2] = 0  # a student stays there only if no example moves it
    return d @ sources @ d.swapaxes(1, 2)


def _coefficients(path: Trajectory, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A and the covariance of d, each (intervals, 3, 3, 3)."""
    flow, times = path.flow, stage_times(grid).ravel()
    states = path(times)[:, :3]
    places = list(zip(times.tolist(), states.tolist(), strict=True))
    terms = [flow.at(*place) for place in places]
    A = np.array([flow.jacobian(*place, t.told) for place, t in zip(places, terms, strict=True)])
    if flow.unbounded or flow.point.constraint == "normalize":
        A[:, LENGTH] = A[:, :, LENGTH] = 0
    return A.reshape(-1, 3, 3, 3), _diffusion(flow, states, terms).reshape(-1, 3, 3, 3)


def _grid(path: Trajectory, times: np.ndarray) -> np.ndarray:
    """Times that follow the solver's own steps. Whatever happens in a tiny first part of the time is left out."""
    skipped = 1e-8 * min(1.0, times[0])
    begin = skipped if path.first_unit < skipped else 0.0
    low = min(max(begin, path.first_unit / 4), times[-1])
    ladder = np.geomspace(low, times[-1], 2 + int(math.log(times[-1] / low) / 0.5))
    knots = np.array(path.knots[:: 2 if "time" in path.flow.point.rule.asks else 10])
    knots = np.r_[knots, path.stops]
    if 0 < path.departure < times[-1]:  # until then nothing has moved
        ends = np.r_[path.stops, times] - path.departure
        first = max(1e-8 * min(1.0, ends[ends > 1e-10 * path.departure].min(initial=1.0)), 1e-11 * path.departure)
        last = max(times[-1] - path.departure, first)
        ladder = path.departure + np.geomspace(first, last, 2 + int(math.log(last / first) / 0.3))[:-1]
        begin = low = ladder[0]
        times = times[times > low]
    return np.unique(np.r_[begin, ladder, times, knots[(knots > low) & (knots < times[-1])]])


def _gradients(flow: Flow, rows: np.ndarray) -> np.ndarray:
    """The derivatives (times, 3, 3) of Q, R and E by y."""
    length, angle, tilt, bias = rows.T
    norm, cos, sin = np.exp(length), -np.tanh(angle), 1 / np.cosh(angle)
    side, biases = flow.boundary or (math.nan, (0.0,))
    phi, signs = np.array(biases)[:, None], side * (-1.0) ** np.arange(len(biases))
    h = np.sinh(tilt) if flow.point.bias_rate else bias / norm if flow.narrow and not flow.unbounded else 0 * tilt
    across = np.where(phi == cos * h, 0.0, (phi - cos * h) / sin)
    by_angle = signs @ np.exp(-(h**2 + across**2) / 2) / np.pi
    by_offset = np.exp(-(h**2) / 2) / np.sqrt(2 * np.pi) * (signs @ (1 - 2 * ndtr(across)))
    gradients = np.zeros((len(rows), 3, 3))
    gradients[:, 0, LENGTH] = 2 * norm**2
    gradients[:, 1, LENGTH], gradients[:, 1, ANGLE] = norm * cos, -norm * sin**2
    gradients[:, 2, ANGLE] = by_angle * sin
    if flow.point.bias_rate:
        gradients[:, 2, BIAS] = by_offset * np.hypot(1, h)
    else:
        gradients[:, 2, LENGTH] = -by_offset * h
    return gradients


def spreads(path: Trajectory, times: np.ndarray) -> np.ndarray:
    """√N × the standard deviations (times, 3) of Q, R and E at ascending times above 0. NaN where unknown."""
    flow = path.flow
    unknown = np.full((len(times), 3), np.nan)
    if flow.singular and flow.point.constraint == "decay":  # its first steps miss |J| by an amount of order 1
        return unknown
    rows = path(times)
    if np.isinf(rows[:, LENGTH]).all():  # nothing ever moves a student of length 0
        return unknown if flow.point.bias_rate else np.zeros(unknown.shape)
    grid = _grid(path, times)
    A, D = _coefficients(path, grid)
    e_folds = 2 * np.diff(grid) * np.linalg.eigvals(A).real.max(axis=(1, 2))
    if e_folds.max() > 0.5:  # collocation would damp a growing mode that it does not resolve
        reached = np.cumsum(np.maximum(e_folds, 0.5)) < _MOST_INTERVALS / 2
        grid = subdivide(grid[: reached.sum() + 1], 2 * e_folds[reached])
        A, D = _coefficients(path, grid)
    n, eye = len(flow.moving), np.eye(len(flow.moving))
    A, D = A[..., :n, :n], D[..., :n, :n]
    lyapunov = np.einsum("ksab,cd->ksacbd", A, eye) + np.einsum("ab,kscd->ksacbd", eye, A)
    maps = propagate(grid, lyapunov.reshape(-1, 3, n * n, n * n), D.reshape(-1, 3, n * n))
    known = times <= grid[-1]
    maps, gradients = maps[np.searchsorted(grid, times[known])], _gradients(flow, rows[known])[..., :n]

    def variances(flat: np.ndarray) -> np.ndarray:
        return np.einsum("tia,tab,tib->ti", gradients, flat.reshape(-1, n, n), gradients)

    result = unknown.copy()
    result[known] = np.sqrt(np.maximum(variances(maps[:, :-1, -1]), 0))
    result[times <= path.departure] = 0.0
    if flow.point.constraint == "normalize":
        result[:, 0] = 0.0
    if flow.singular:  # the first steps are not small: their variance, of order 1, must have been forgotten
        remembered = variances(maps[:, :-1, ANGLE * n + ANGLE])
        result[known] = np.where(remembered <= 1e-3 * result[known] ** 2, result[known], np.nan)
    return np.where(np.isfinite(result), result, np.nan)


def steady_spreads(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The limit, from the spreads at two very late times a factor 10 apart."""
    fading = (later < 0.9 * earlier) & (later < 1e-3)
    return np.select([np.abs(later - earlier) <= 1e-4 * later, fading], [later, 0.0], np.nan)
