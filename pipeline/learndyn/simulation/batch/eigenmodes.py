"""Batch Adaline at finite α, sampled exactly in the eigenbasis of its training set.

The force is linear (Wong, Li & Tong 1999): dJ/dt = ηκ⟨(S − θ)ξ⟩ − (ηκ⟨ξξᵀ⟩ + λ)J + noise. Each eigenvector of
⟨ξξᵀ⟩ is an Ornstein-Uhlenbeck mode, so one decomposition serves every η, λ, T, label and time. A bias
that learns is one more weight, θ/√bias_rate on the constant input √bias_rate. It has no decay, so λ then
enters the matrix. With a spectrum, the modes are those of the inputs before whitening, where the heat is isotropic.
With momentum, each mode is a damped oscillator.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from learndyn.engine.base import (
    ANY_MOMENTUM,
    ANY_SPECTRUM,
    CLUSTER_SHAPE,
    MOMENTUM,
    SPECTRUM,
    Context,
    Cost,
    Engine,
    choices,
)
from learndyn.engine.curves import BLOWN_UP, LARGEST_Q, Curves, Request, Status
from learndyn.engine.reasons import DIFFUSES, UNAVERAGED, UNSTABLE_STEP
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.components import Trait
from learndyn.model.inputs import spectrum_of
from learndyn.model.measures import measure
from learndyn.model.point import Point
from learndyn.simulation import problem
from learndyn.simulation.batch.oscillators import Oscillators
from learndyn.simulation.batch.relaxation import Itinerary, Modes, decay, sample
from learndyn.simulation.batch.training_set import TrainingSet, labelling, set_refusal, top_eigenvalue, with_data
from learndyn.simulation.observe import field_density, measure_weights, on_set

_ADALINE = BUILTIN_RULES["adaline"]

# Ratios of the largest to the smallest variance, up to which slow modes stand clear of the fastest one's rounding.
_WIDEST_FOR_EIGH = 1e9
_WIDEST = 1e20

# Of ηκτ, with heat and a bias that learns. The more often modes swing, the higher the rank of their shared noise.
_LONGEST_MEMORY = 100


def _bias_setting(point: Point) -> tuple[float, float] | None:
    """(bias_rate, λ/ηκ), on which the modes depend if the bias learns."""
    if point.bias_rate == 0 or point.eta == 0:
        return None
    return point.bias_rate, point.weight_decay / (point.eta * point.kappa)


def _range(point: Point) -> float:
    """The largest variance of the inputs, the bias's included, over the smallest above 0. Not for data."""
    s = spectrum_of(point).variances
    return max(top_eigenvalue(point), point.bias_rate) / float(s[s > 0].min())


def _decompose(X: np.ndarray, ridge: float, N: int, is_structured: bool) -> tuple[np.ndarray, np.ndarray]:
    """The ascending eigenvalues and the eigenvectors of ⟨ξξᵀ⟩, with `ridge` added for the first N inputs."""
    matrix, rounding = X.T @ X / len(X), 32 * np.finfo(float).eps
    matrix[range(N), range(N)] += ridge
    # The matrix is symmetric, and its transpose lies in memory as LAPACK wants it.
    u, V = np.linalg.eigh(matrix.T)  # SciPy's holds the GIL, and Dask kills a worker that is silent for long
    unseen = 0 if ridge else max(len(V) - len(X), 0)
    if is_structured and u[unseen] * _WIDEST_FOR_EIGH < u[-1]:
        # Singular values resolve twice as many decades, as the inputs are never squared.
        root = np.vstack([X / math.sqrt(len(X)), math.sqrt(ridge) * np.eye(N if ridge else 0, len(V))])
        _, singular, axes = np.linalg.svd(np.linalg.qr(root, "r"))
        u, V, rounding = np.pad(singular[::-1] ** 2, (unseen, 0)), axes[::-1].T.copy(), rounding**2
    u[u < rounding * u[-1]] = 0
    u[:unseen] = 0
    return u, V


class _Basis:
    """The eigenvalues u and eigenvectors V (weight, mode) of the set, and the set as the modes see it.

    Inputs of variance 0 are left out. `whitened` takes the modes to the whitened weights; it is None where it is
    a rotation, which no measurement sees.
    """

    def __init__(self, point: Point) -> None:
        self.set = TrainingSet(point)
        s = problem.variances(point)
        self._varying, self._widths = s > 0, np.sqrt(s[s > 0])
        X, N = self.set.X, len(self._widths)
        if point.has_spectrum:
            X = X * self._widths if N == point.N else X[:, self._varying] * self._widths
        self.learns_bias = _bias_setting(point) is not None
        rate, ridge = _bias_setting(point) or (0.0, 0.0)
        if self.learns_bias:
            X = np.column_stack([X, np.full(len(X), math.sqrt(rate))])
        self.u, V = _decompose(X, ridge, N, point.is_structured)
        self.V, self.quiet = V[:N], V[N] if self.learns_bias else None
        self.fields = V.T @ X.T
        self.fields[self.u == 0] = 0
        self.whitened = self.V if self.learns_bias else None
        self.shares = np.ones(len(V)) if self.quiet is None else 1 - self.quiet**2  # Σ s V² of each mode
        if point.has_spectrum:
            self.whitened = np.zeros((point.N, len(V)))
            self.whitened[self._varying] = self._widths[:, None] * self.V
            self.shares = np.einsum("nm,nm->m", self.whitened, self.whitened)
        self.teacher = self.set.B @ self.V if self.whitened is None else self.set.B
        self._starts: dict[Hashable, np.ndarray] = {}
        self._drives: dict[Hashable, np.ndarray] = {}
        self._normals: dict[Hashable, np.ndarray] = {}

    def modes(self, point: Point) -> Modes:
        k = point.eta * point.kappa * self.u + (0 if self.learns_bias else point.weight_decay)
        return Modes(k, point.step, self.quiet)

    def start(self, point: Point) -> np.ndarray:
        key = point.start, point.start_overlaps
        if key not in self._starts:
            self._starts[key] = problem.start(point, self.set.B)[self._varying] / self._widths @ self.V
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
        averages = bool(way.averaged.any())
        parts = 2 + averages if point.has_momentum else 1 + (averages or self.learns_bias)
        key = point.noise_seed, parts, len(way.lengths)
        if key not in self._normals:
            z = problem.generator(point, problem.Stream.HEAT).standard_normal((*key[1:], len(self.u)))
            V = self.V if self.quiet is None else np.vstack([self.V, self.quiet])
            self._normals = {key: z @ V}
        return self._normals[key]


def _response(modes: Modes, way: Itinerary, share: np.ndarray) -> np.ndarray:
    """G(t, s), from each mode's share in the mean over the weights. With steps, a field at s first acts at s + step."""
    k, step, _ = modes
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
    oscillators = Oscillators(modes, point, way) if point.has_momentum else None
    start, drive = basis.start(point), basis.drive(point)
    path, c = oscillators.sample(start, drive, z) if oscillators else sample(modes, way, start, drive, z)
    mix = np.column_stack([np.ones(len(points)), amplitudes])[:, : len(c)]

    x = (c.reshape(-1, c.shape[2]) @ basis.fields).reshape(*c.shape[:2], -1)
    x[0] += basis.held_bias(point)
    bias = np.full((len(points), c.shape[1]), basis.held_bias(point))
    if basis.quiet is not None:
        bias = mix @ (c @ basis.quiet) * math.sqrt(point.bias_rate)
    if basis.whitened is not None:
        c = c @ basis.whitened.T
    along = c @ basis.teacher
    across = c - along[..., None] * basis.teacher
    R = mix @ along
    P = np.sqrt(np.abs(np.einsum("pa,abt,pb->pt", mix, np.einsum("atn,btn->abt", across, across), mix)))
    norm = np.hypot(R, P)
    if not point.data:
        curves.put(rows, measure(point, R, P, bias))
    curves.put(rows, {"time_reached": way.ends * (point.step or 1)})
    if "two_time" in request.outputs:
        share = basis.shares / point.N
        curves.put(rows, {"response": oscillators.response(share) if oscillators else _response(modes, way, share)})

    for i, (row, member) in enumerate(zip(rows, points, strict=True)):
        fields = x[0] + amplitudes[i] * x[1] if amplitudes[i] else x[0]
        curves.put(row, on_set(member, request, fields, S, norm[i]))
        if point.data:
            curves.put(row, measure_weights(member, np.tensordot(mix[i], c, 1), basis.teacher, bias[i]))
        if "fields" in request.outputs:
            y = basis.set.z + point.teacher_bias
            curves.put(row, {"field_density": [field_density(request, fields[t], y, n) for t, n in enumerate(norm[i])]})
        if "two_time" in request.outputs:
            J = np.tensordot(mix[i], path, 1)
            J = J if basis.whitened is None else J @ basis.whitened.T
            curves.put(row, {"correlation": J @ J.T})
            if point.averaging_time:
                curves.flag(row, Status.OK, UNAVERAGED)
        blown_up = ~(norm[i] ** 2 + bias[i] ** 2 <= LARGEST_Q)
        if blown_up.any():
            curves.flag(row, Status.DIVERGED, BLOWN_UP, slice(blown_up.argmax(), None))
        if request.wants_steady_state and not (oscillators or modes).stable:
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
        | {"teacher_noise", "data", *MOMENTUM, *SPECTRUM, *CLUSTER_SHAPE}
    )
    accepts = choices(
        labels=problem.LABELS | {Trait.MIXTURE},
        start=problem.STARTS,
        inputs={"gaussian", "binary"},
        **ANY_MOMENTUM,
        **ANY_SPECTRUM,
    )

    def refusal(self, point: Point, request: Request) -> str | None:
        if reason := set_refusal(point):
            return reason
        if point.rule != _ADALINE:
            return "it simulates the rule adaline only"
        if point.is_structured and not point.data and _range(point) > _WIDEST:
            return (
                f"rounding drowns the slow modes of variances that differ by over {_WIDEST:g}. Use a flatter spectrum"
            )
        if point.temperature and point.bias_rate and point.eta * point.kappa * point.memory_time > _LONGEST_MEMORY:
            return "with heat and a bias that learns, so long a memory couples too many modes. Lower the momentum"
        return None

    def shared(self, point: Point) -> Hashable:
        return problem.inputs_key(point), _bias_setting(point)

    def cost(self, point: Point, request: Request) -> Cost:
        N, p, times = point.N, point.alpha * point.N, len(request.times)
        seconds = 1e-4 + times * (4e-11 * N * p + 1e-8 * N + (2e-8 if point.input_noise else 3e-9) * p)
        if point.averaging_time:
            seconds += times * (2e-4 + 3e-7 * N)
        if point.bias_rate and point.temperature:
            seconds += times * (1e-3 + 3e-6 * N)
        if point.has_momentum:
            seconds += times * (4e-4 + 5e-7 * N) * (1 + 30 * bool(point.bias_rate and point.temperature))
        if request.has_large_outputs:
            seconds += times * (1e-7 * p + 1e-8 * N * times)
        setup = 1e-3 + 1.2e-10 * N**3 + 7e-11 * N * N * p + 1e-8 * N * p
        memory = 8 * (3 * N * p + 5 * N * N + times * (32 * N + 6 * p))
        if point.has_spectrum:
            seconds, memory = seconds + 4e-11 * times * N * N, memory + 8 * (N * p + 2 * N * N)
        if point.is_structured and (point.data or 100 * _range(point) > _WIDEST_FOR_EIGH):
            setup, memory = 4 * setup, memory + 8 * (2 * N * p + 4 * N * N)
        return with_data(Cost(seconds, setup, memory), point, times)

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
            with np.errstate(all="ignore"):  # an unstable step is flagged
                _family(basis, [points[row] for row in rows], rows, ways[clock], curves)
        return curves
