"""Batch Adaline at finite α, sampled exactly in the eigenbasis of its training set.

The force is linear (Wong, Li & Tong 1999): dJ/dt = ηκ⟨(S − θ)ξ⟩ − (ηκ⟨ξξᵀ⟩ + λ)J + noise. Each eigenvector of
⟨ξξᵀ⟩ is an Ornstein-Uhlenbeck mode, so one decomposition serves every η, λ, T, label and time. A bias
that learns is one more weight, θ/√bias_rate on the constant input √bias_rate. It has no decay, so λ then
enters the matrix.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from learndyn.engine.base import Context, Cost, Engine, choices
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Curves, Request, Status
from learndyn.engine.reasons import DIFFUSES, UNAVERAGED, UNSTABLE_STEP
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.simulation import problem
from learndyn.simulation.batch.relaxation import Itinerary, Modes, decay, sample
from learndyn.simulation.batch.training_set import TrainingSet, labelling, set_refusal
from learndyn.simulation.observe import field_density, on_set

_ADALINE = BUILTIN_RULES["adaline"]


def _bias_setting(point: Point) -> tuple[float, float] | None:
    """(bias_rate, λ/ηκ), on which the modes depend if the bias learns."""
    if point.bias_rate == 0 or point.eta == 0:
        return None
    return point.bias_rate, point.weight_decay / (point.eta * point.kappa)


class _Basis:
    """The eigenvalues u and eigenvectors V (weight, mode) of the set, and the set as the modes see it."""

    def __init__(self, point: Point) -> None:
        self.set = TrainingSet(point)
        X, N = self.set.X, point.N
        self.learns_bias = _bias_setting(point) is not None
        rate, ridge = _bias_setting(point) or (0.0, 0.0)
        if self.learns_bias:
            X = np.column_stack([X, np.full(len(X), math.sqrt(rate))])
        matrix = X.T @ X / len(X)
        matrix[range(N), range(N)] += ridge
        self.u, V = np.linalg.eigh(matrix)  # SciPy's holds the GIL, and Dask kills a worker that is silent for long
        self.u[self.u < 32 * np.finfo(float).eps * self.u[-1]] = 0
        if ridge == 0:
            self.u[: max(len(V) - len(X), 0)] = 0
        self.V, self.quiet = V[:N], V[N] if self.learns_bias else None
        self.fields = V.T @ X.T
        self.fields[self.u == 0] = 0
        self.teacher = self.set.B @ self.V
        self._starts: dict[Hashable, np.ndarray] = {}
        self._drives: dict[Hashable, np.ndarray] = {}
        self._normals: dict[Hashable, np.ndarray] = {}

    def modes(self, point: Point) -> Modes:
        k = point.eta * point.kappa * self.u + (0 if self.learns_bias else point.weight_decay)
        return Modes(k, point.step, self.quiet)

    def start(self, point: Point) -> np.ndarray:
        key = point.start, point.start_overlaps
        if key not in self._starts:
            self._starts[key] = problem.start(point, self.set.B) @ self.V
        c = self._starts[key]
        return c if self.quiet is None else c + self.quiet * point.init_bias / math.sqrt(point.bias_rate)

    def held_bias(self, point: Point) -> float:
        return 0.0 if self.learns_bias else point.init_bias

    def drive(self, point: Point) -> np.ndarray:
        key = labelling(point), self.held_bias(point)
        if key not in self._drives:
            self._drives[key] = self.fields @ (self.set.labels(point) - self.held_bias(point)) / len(self.set.z)
        return point.eta * point.kappa * self._drives[key]

    def normals(self, point: Point, way: Itinerary) -> np.ndarray:
        """Drawn for the weights and rotated, since degenerate eigenvectors differ between machines."""
        parts = 2 if way.averaged.any() or self.learns_bias else 1
        key = point.noise_seed, parts, len(way.lengths)
        if key not in self._normals:
            z = problem.generator(point, problem.Stream.HEAT).standard_normal((*key[1:], len(self.u)))
            V = self.V if self.quiet is None else np.vstack([self.V, self.quiet])
            self._normals = {key: z @ V}
        return self._normals[key]


def _response(modes: Modes, way: Itinerary, N: int) -> np.ndarray:
    """G(t, s), the mean over the weights. With steps, a field at s first moves them at s + step."""
    k, step, quiet = modes
    share = np.full(len(k), 1 / N) if quiet is None else (1 - quiet**2) / N
    G = np.zeros((len(way.ends),) * 2)
    for i, t in enumerate(way.ends):
        lag = np.where(way.ends == t, 0, t - way.ends) - (step > 0)
        G[i, lag >= 0] = (
            decay(k, step, np.where(lag == math.inf, float(modes.forever()), lag)[lag >= 0, None])[0] @ share
        )
    return G


def _family(basis: _Basis, points: list[Point], rows: list[int], way: Itinerary, curves: Curves) -> None:
    """Compute points that differ in T and input noise alone. Weights and fields are linear in √T."""
    point, request = points[0], curves.request
    modes, S = basis.modes(point), basis.set.labels(point)
    amplitudes = np.sqrt([2 * p.temperature / p.N for p in points])
    z = basis.normals(point, way) if amplitudes.any() else None
    path, c = sample(modes, way, basis.start(point), basis.drive(point), z)
    mix = np.column_stack([np.ones(len(points)), amplitudes])[:, : len(c)]

    x = (c.reshape(-1, c.shape[2]) @ basis.fields).reshape(*c.shape[:2], -1)
    x[0] += basis.held_bias(point)
    bias = np.full((len(points), c.shape[1]), basis.held_bias(point))
    if basis.quiet is not None:
        bias = mix @ (c @ basis.quiet) * math.sqrt(point.bias_rate)
        c = c @ basis.V.T
    teacher = basis.teacher if basis.quiet is None else basis.set.B
    along = c @ teacher
    across = c - along[..., None] * teacher
    R = mix @ along
    P = np.sqrt(np.abs(np.einsum("pa,abt,pb->pt", mix, np.einsum("atn,btn->abt", across, across), mix)))
    norm = np.hypot(R, P)
    curves.put(rows, measure(point, R, P, bias))
    curves.put(rows, {"time_reached": way.ends * (point.step or 1)})
    if "two_time" in request.outputs:
        curves.put(rows, {"response": _response(modes, way, point.N)})

    for i, (row, member) in enumerate(zip(rows, points, strict=True)):
        fields = x[0] + amplitudes[i] * x[1] if amplitudes[i] else x[0]
        curves.put(row, on_set(member, request, fields, S, norm[i]))
        if "fields" in request.outputs:
            y = basis.set.z + point.teacher_bias
            curves.put(row, {"field_density": [field_density(request, fields[t], y, n) for t, n in enumerate(norm[i])]})
        if "two_time" in request.outputs:
            J = np.tensordot(mix[i], path, 1)
            J = J if basis.quiet is None else J @ basis.V.T
            curves.put(row, {"correlation": J @ J.T})
            if point.averaging_time:
                curves.flag(row, Status.OK, UNAVERAGED)
        blown_up = ~(norm[i] ** 2 + bias[i] ** 2 <= LARGEST_Q)
        if blown_up.any():
            curves.flag(row, Status.DIVERGED, BLOWN_UP, slice(blown_up.argmax(), None))
        if request.wants_steady_state and not modes.stable:
            curves.flag(row, Status.DIVERGED, UNSTABLE_STEP, -1)
        elif request.wants_steady_state and amplitudes[i] and modes.k.min() == 0:
            curves.flag(row, Status.DIVERGED, DIFFUSES, -1)


class Eigenmodes(Engine):
    name = "eigenmodes"
    kind = "simulation"
    summary = "batch Adaline at finite alpha: exact sampling of each eigenmode of the training set"
    rank = 10
    outputs = frozenset({"fields", "two_time", "train_loss"})
    uses = frozenset(
        {"eta", "alpha", "weight_decay", "temperature", "reduction", "N", "init_norm", "init_error"}
        | {"label_noise", "teacher_bias", "bias_rate", "init_bias", "step", "input_noise", "averaging_time"}
        | {"teacher_noise"}
    )
    accepts = choices(labels=problem.LABELS, start=problem.STARTS, inputs={"gaussian", "binary"})

    def refusal(self, point: Point, request: Request) -> str | None:
        return set_refusal(point) or (None if point.rule == _ADALINE else "it simulates the rule adaline only")

    def shared(self, point: Point) -> Hashable:
        return point.N, point.alpha, point.inputs, _bias_setting(point)

    def cost(self, point: Point, request: Request) -> Cost:
        N, p, times = point.N, point.alpha * point.N, len(request.times)
        seconds = 1e-4 + times * (4e-11 * N * p + 1e-8 * N + (2e-8 if point.input_noise else 3e-9) * p)
        if point.averaging_time:
            seconds += times * (2e-4 + 3e-7 * N)
        if point.bias_rate and point.temperature:
            seconds += times * (1e-3 + 3e-6 * N)
        if request.has_large_outputs:
            seconds += times * (1e-7 * p + 1e-8 * N * times)
        setup = 1e-3 + 1.2e-10 * N**3 + 7e-11 * N * N * p + 1e-8 * N * p
        return Cost(seconds, setup, 8 * (3 * N * p + 5 * N * N + times * (32 * N + 6 * p)))

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        curves, basis = Curves(len(points), request), _Basis(points[0])
        families = defaultdict(list)
        for row, point in enumerate(points):
            families[point._replace(temperature=0.0, input_noise=0.0)].append(row)
        ways: dict[tuple[float, float], Itinerary] = {}
        for point in sorted(families, key=lambda p: (p.noise_seed, p.averaging_time, p.step)):
            clock, rows = (point.averaging_time, point.step), families[point]
            if clock not in ways:
                ways = {clock: Itinerary(request.times, *clock)}
            with np.errstate(over="ignore", invalid="ignore"):  # an unstable step is flagged
                _family(basis, [points[row] for row in rows], rows, ways[clock], curves)
        return curves
