"""One point with a spectrum, clusters or data: where its rates lie, and its student, checked at two resolutions."""

import functools
import math
from typing import NamedTuple

import numpy as np

from learndyn.model.point import Point
from learndyn.theory.spectral.contour import MOST_PANELS, Loop, corners, loop, residue_at_zero
from learndyn.theory.spectral.modes import evolve
from learndyn.theory.spectral.momentum import growth
from learndyn.theory.spectral.resolvent import covariance, edge_decays, eigenvalue, root_beyond
from learndyn.theory.spectral.response import Response
from learndyn.theory.spectral.setting import Setting
from learndyn.theory.spectral.student import Student
from learndyn.theory.spectral.two_time import heat_and_response

_RESOLUTIONS = (14, 10), (17, 12), (20, 24), (23, 48)  # nodes in a panel of the path, and in a decade of the spectrum
_TOLERANCE = 1e-7  # relative to the size of the student's field
_SMALL_TOLERANCE = 1e-4  # relative to a loss or a variance, however small it is
_NEGLIGIBLE = 1e-20  # an error in a loss that needs no caveat, relative to the squares of the field and the label
_BLOWN_UP = 100.0  # the logarithm of a mode's growth
_TIMES_AT_ONCE = 256


class Solution(NamedTuple):
    """Arrays over the times."""

    student: Student
    loss: np.ndarray
    train_loss: np.ndarray
    converged: np.ndarray
    rounded: np.ndarray  # whether a loss or P is so small that only its absolute error is small


class Structured:
    """The setting holds single numbers, and g is above 0."""

    def __init__(self, point: Point, s: Setting) -> None:
        self._point, self._s, self._alpha = point, s, float(s.alpha)
        # The last paths that were used, their resolution, and the number of times that they serve.
        self._finest: tuple[list[np.ndarray], int, int] | None = None
        self.inputs = covariance(point, _RESOLUTIONS[1][1])
        self._zero = residue_at_zero(s.g * min(s.alpha, 1) * self.inputs.noise.variances[0])

    @functools.cached_property
    def _edge_decays(self) -> tuple[float, float]:
        return edge_decays(self.inputs, self._alpha)

    @functools.cached_property
    def band(self) -> tuple[float, float]:
        """The slowest and the fastest rate of the band."""
        s = self._s
        low, high = (s.decay + s.g * max(eigenvalue(self.inputs, self._alpha, kappa), 0) for kappa in self._edge_decays)
        return low, high

    def _fastest(self, bias_rate: float) -> float:
        """The fastest rate of all. The clusters' direction and the bias can each put one above the band.

        Above them, the matrix of the equations for R and θ in `response` has positive leading minors.
        """
        s, (variances, w) = self._s, self.inputs.teacher

        def minor(size: float) -> float:
            u, learnt = eigenvalue(self.inputs, self._alpha, -size), (w * variances) @ (1 / (variances - size))
            stiffness = 1 + (s.z_mean**2 + s.z_variance - 1) * learnt
            coupling = bias_rate * s.g * u / (size * (s.decay + s.g * u))
            return min(stiffness, stiffness - coupling * (stiffness - s.z_mean**2 * learnt))

        return s.decay + s.g * eigenvalue(self.inputs, self._alpha, -root_beyond(minor, -self._edge_decays[1]))

    @functools.cached_property
    def _top(self) -> float:
        return self._fastest(float(self._s.bias_rate * self._s.bias_moves))

    def rates(self) -> tuple[float, ...]:
        """The fields of `rates.Rates`. The bias modes below the band are not looked for."""
        s = self._s
        fastest = self._top if s.bias_moves or not s.bias_rate else self._fastest(float(s.bias_rate))
        return *self.band, math.nan, fastest, self._top, self.inputs.rank

    def _paths(self, horizon: float) -> list[np.ndarray] | None:
        """Around 0, the unconstrained modes at λ and the band, apart where that keeps a small transient accurate."""
        s, groups = self._s, [[0.0, 0.0]]
        horizon = max(horizon, 1 / self._top)
        unconstrained = [(float(s.decay), float(s.decay))] * bool(s.alpha <= self.inputs.rank)
        for low, high in [(0.0, self._top)] if s.bias_moves else [*unconstrained, (self.band[0], self._top)]:
            if low * horizon > 1 and low > 4 * groups[-1][1]:
                groups.append([low, high])
            groups[-1][1] = high
        found = [corners(low, high, horizon, s) for low, high in groups if high]
        paths = [path for path in found if path is not None]
        return paths if len(paths) == len(found) and sum(map(len, paths)) <= MOST_PANELS else None

    def _response(self, paths: list[np.ndarray], level: int, *others: Loop) -> Response:
        order, per_decade = _RESOLUTIONS[level]
        loops = [self._zero] * bool(paths[0][0].real > 0) + [loop(path, order) for path in paths]
        return Response(self._s, covariance(self._point, per_decade), [*loops, *others])

    def _heat(self, response: Response, v: np.ndarray) -> np.ndarray:
        added = np.zeros((7, v.shape[1]))
        added[[1, 6]] = 2 * self._s.T * np.array([response.trace(v), response.trace(v, on_the_set=True)])
        return added

    def _two_ways(self, response: Response, t: np.ndarray) -> np.ndarray:
        """The moments and misfits, as (2, 9, times).

        With h they are accurate while little has been learnt. With −e/k in its place, whose pole is the steady state,
        they are accurate when little is left to learn.
        """
        pieces = []
        for some in np.array_split(t, math.ceil(len(t) / _TIMES_AT_ONCE)):
            e, h, v = evolve(response.k, some, self._s)
            heat, misfits = self._heat(response, v), response.misfits(e)
            pieces.append([np.vstack([response.moments(e, f) + heat, misfits]) for f in (h, -e / response.k)])
        return np.concatenate(pieces, axis=-1)

    def _judged(self, values: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """With two more rows, for `Solution.converged` and `Solution.rounded`."""
        s, (R, P2, theta, *_, variance, fresh, on_the_set) = self._s, values
        field, label = np.sqrt(R**2 + abs(P2) + theta**2), np.sqrt(s.m**2 + s.c**2 + s.residual)
        scales = [field, field**2, field, field, field / label, field, field**2, *[(field + label) ** 2] * 2]
        converged = (errors <= _TOLERANCE * np.array(scales)).all(axis=0)
        small = np.array([P2, fresh + P2, on_the_set + variance])
        doubts = np.array([errors[1], errors[7] + errors[1], errors[8] + errors[6]])
        rounded = doubts > np.maximum(_SMALL_TOLERANCE * abs(small), _NEGLIGIBLE * (field + label) ** 2)
        return np.vstack([values, converged, rounded.any(axis=0)])

    def _finite(self, t: np.ndarray) -> np.ndarray:
        found = np.zeros((11, len(t)))
        count = int(np.count_nonzero(t * max(growth(np.array(self._top), self._s).item(), 0) <= _BLOWN_UP))
        found[1, count:], found[9, count:], paths = np.inf, True, None
        while count and not (paths := self._paths(t[count - 1] + self._s.step)):
            count -= 1
        if paths:
            coarse = self._two_ways(self._response(paths, 0), t[:count])
            for level in range(1, len(_RESOLUTIONS)):
                fine = self._two_ways(self._response(paths, level), t[:count])
                errors, coarse, self._finest = abs(fine - coarse), fine, (paths, level, count)
                found[:, :count] = self._judged(np.where(errors[0] <= errors[1], *fine), errors.min(axis=0))
                if found[9, :count].all():
                    break
        return found

    def _steady(self) -> np.ndarray:
        """The residues at k = 0. Only heat in steps or in a window needs a path."""
        s, one = self._s, np.ones((1, 1))
        response, converged = Response(s, self.inputs, [self._zero]), True
        values = response.moments(one, -1 / response.k)
        if s.T and (s.step or s.window):
            slowest = self.band[0] if s.alpha > self.inputs.rank else float(s.decay)
            exists = slowest > 0 and self.band[1] * s.effective_step < 2
            path = corners(slowest, self.band[1], math.inf, s) if exists else None
            if converged := path is not None:
                around = (
                    Response(s, covariance(self._point, n), [loop(path, order)]) for order, n in _RESOLUTIONS[1:3]
                )
                coarse, fine = (self._heat(one, evolve(one.k, np.array([math.inf]), s).v) for one in around)
                values, converged = values + fine, np.allclose(coarse, fine, _TOLERANCE, 0)
        elif s.T:
            values += self._heat(response, -0.5 / response.k)
        values = np.vstack([values, response.misfits(one)])
        if not s.decay:  # a perfect fit, but for the node's distance from 0
            values[[1, 6, 7, 8]] *= values[[1, 6, 7, 8]] > 1e-45 * (s.c**2 + s.m**2 + s.R0**2 + s.P0**2)
        return np.vstack([values, [converged and np.isfinite(values).all()], [False]])

    def solve(self, times: np.ndarray) -> Solution:
        finite = times[np.isfinite(times)]
        pieces = [self._finite(finite)] if len(finite) else []
        found = np.hstack(pieces if len(finite) == len(times) else [*pieces, self._steady()])
        R, P2, theta, mu, a, b, variance, fresh, on_the_set, converged, rounded = found
        P2, variance = np.maximum(P2, 0), np.maximum(variance, 0)
        student = Student(R, np.sqrt(P2), theta, mu, a, b, np.sqrt(variance))
        return Solution(student, (fresh + P2) / 2, (on_the_set + variance) / 2, converged > 0, rounded > 0)

    def two_time(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """The correlation and the response, for a setting without a window. NaN at times that no path serves."""
        s, solution = self._s, self.solve(times)
        C, G = np.full((2, len(times), len(times)), np.nan)
        steady = np.isinf(times)
        if self._finest:
            paths, level, count = self._finest
            response = self._response(paths, level, self._zero)  # whose last node serves time inf alone
            is_last = np.arange(len(response.k))[:, None] == len(response.k) - 1
            e, h, _ = evolve(response.k, times[:count], s)
            e, h = np.hstack([e * ~is_last, is_last]), np.hstack([h * ~is_last, is_last / -response.k])
            R = 2 * response.student(e, h)[0].sum(axis=0).real
            heat, impulse = heat_and_response(s, response.k, times[:count], lambda f: response.trace(f * ~is_last))
            whole = np.outer(R, R) + response.across(response.amplitudes(e, h), pairs=True) + np.pad(heat, (0, 1))
            served = np.r_[:count, np.flatnonzero(steady)]
            C[np.ix_(served, served)], G[:count, :count] = whole[: len(served), : len(served)], impulse
            G[:count, steady] = 0
            G[steady, :count] = 0 if s.decay or s.alpha >= self.inputs.rank else response.trace(is_last).item()
        G[steady, steady] = not (s.step or s.memory)
        np.fill_diagonal(C, solution.student.R**2 + solution.student.P**2)
        served = np.outer(solution.converged, solution.converged)
        return {"correlation": np.where(served, C, np.nan), "response": np.where(served, G, np.nan)}
