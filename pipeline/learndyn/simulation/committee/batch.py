"""Batch learning by a committee machine, on a fixed set or on fresh samples, with the perceptron's integrators.

    dJ_k/dt = ηκ ⟨f a_k g′(x_k) ξ⟩ − λ J_k + heat        da_k/dt = head_rate ηκ ⟨f g(x_k)⟩

A state is J, flattened, and then a. The K units are the columns of a point's own matrix products. `Learner` applies
a spectrum's variances to the force, and the integrators supply the momentum.
"""

import abc
import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from learndyn.engine.base import Context, Cost, Engine, Unsupported
from learndyn.engine.curves import Curves, Request
from learndyn.engine.reasons import DIFFUSES
from learndyn.exceptions import RuleError
from learndyn.model.activations import RELU
from learndyn.model.components import Component
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, PARITY
from learndyn.model.units import Activation
from learndyn.simulation.batch.fixed_set import expected_evaluations, is_single, stepper_of
from learndyn.simulation.batch.fresh_batch import fresh_evaluations, fresh_refusal, fresh_run
from learndyn.simulation.batch.fresh_samples import batch_size
from learndyn.simulation.batch.learner import Learner, Work
from learndyn.simulation.batch.lockstep import Lockstep
from learndyn.simulation.batch.reasons import UNDERFLOW
from learndyn.simulation.batch.run import MOST_EVALUATIONS, Run, steady_budget, stepping_refusal
from learndyn.simulation.batch.training_set import diffuses, longest_input, set_curvature, set_refusal, top_eigenvalue
from learndyn.simulation.caveats import PERCEPTRON_ONLY, add_caveat
from learndyn.simulation.committee import common, problem
from learndyn.simulation.problem import Stream, classes, generator, inputs, inputs_key, parities, unpack
from learndyn.simulation.stationarity import SAMPLES

_PIECE = 2**17  # inputs' components that stay in the cache from one product to the next
_PROBE = 1024  # fresh examples that are enough for `stiffness`
_NARROWEST = 1e-5  # for a difference of slopes, which may themselves be differences


def _piece(K: int, width: int) -> int:
    """How many examples are taken at once. With many units, a product needs many to be efficient."""
    return max(_PIECE // width, 8 * K)


@functools.lru_cache(maxsize=256)
def _has_kinks(activation: Component) -> bool:
    """Whether the slope jumps. On this grid, a smooth slope has second differences of the order of 1e-7."""
    with contextlib.suppress(RuleError):  # it matters only if the run meets that field
        slope = Activation.of(activation).with_slope(np.linspace(-12, 12.01, 2**16))[1]
        return bool((abs(np.diff(slope, 2)) > 1e-3 * (abs(slope[1:-1]) + np.median(abs(slope))) + 1e-6).any())
    return False


class _Committee(Learner):
    """A subclass supplies the examples."""

    saved = (*Learner.saved, "examples")
    latest: tuple[np.ndarray, np.ndarray, np.ndarray]  # x, a and S of the last `gradient`, for `stiffness`

    def __init__(self, point: Point) -> None:
        super().__init__(point)
        self.undecayed, self.g = point.hidden, Activation.of(point.activation)
        self.B, self.examples = problem.teachers(point), generator(point, Stream.EXAMPLES)
        self.start = np.append(problem.start(point, self.B), problem.start_head(point))
        self.top = top_eigenvalue(point)

    def layers(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """J and a of states (..., size)."""
        K = self.point.hidden
        return w[..., :-K].reshape(*w.shape[:-1], K, -1), w[..., -K:]

    def overlap(self, w: np.ndarray, other: np.ndarray) -> float:
        K = self.point.hidden
        return w[:-K].dot(other[:-K]) / K

    def typical_labels(self, size: int) -> np.ndarray:
        if self.point.is_mixture:
            return super().typical_labels(size)
        random = np.random.default_rng(0)
        return np.sort(problem.labels(self.point, random.standard_normal((size, len(self.B))), fresh=random))

    @functools.cached_property
    def jumps(self) -> bool:
        """Whether the signal of a unit is discontinuous in the fields."""
        return _has_kinks(self.point.activation) or super().jumps

    @abc.abstractmethod
    def gradient(self, J: np.ndarray, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """⟨f a_k g′(x_k) ξ⟩ and ⟨f g(x_k)⟩."""

    def signals(self, x: np.ndarray, a: np.ndarray, S: np.ndarray, weight: float) -> tuple[np.ndarray, np.ndarray]:
        """f a_k g′(x_k) for the fields x (example, K), and the sum of f g(x_k). Each f is multiplied by `weight`."""
        g, slope = self.g.with_slope(x)
        f = weight * self.forces(g @ a, 0.0, S)[0]
        return f[:, None] * slope * a, f @ g

    def mean_force(self, w: np.ndarray, scale: float) -> Work[np.ndarray]:
        yield from ()  # there is no shared product to wait for
        if 0 < self.norm(w) < self.smallest_norm:  # the second layer hides this from the run
            raise Unsupported(UNDERFLOW)
        on_weights, on_head = self.gradient(*self.layers(w))
        return scale * np.append(on_weights, self.point.head_rate * on_head)

    def stiffness(self, width: float, skip_jumps: bool = False) -> float:
        """From a bound on each example's Hessian: |f′| Σ (a g′)² + |f| max |a g″|, and the second layer's terms."""
        (x, a, S), head_rate, width = self.latest, self.point.head_rate, max(width, _NARROWEST)

        def steepness(left: np.ndarray, middle: np.ndarray, right: np.ndarray) -> np.ndarray:
            return (np.minimum if skip_jumps else np.maximum)(abs(left - middle), abs(right - middle)) / width

        g, slope = self.g.with_slope(x)
        left, f, right = (self.force.unchecked(g @ a + shift, S) for shift in (-width, 0.0, width))
        df = steepness(left, f, right)
        ddg = steepness(self.g.with_slope(x - width)[1], slope, self.g.with_slope(x + width)[1])
        first = df * (slope**2 @ a**2) + abs(f) * abs(ddg * a).max(axis=1)
        second = head_rate * (df @ g**2).sum() / len(x)
        mixed = math.sqrt(head_rate * self.top * (f**2 @ slope**2).max() / len(x))
        return self.point.weight_decay + self.rate * float(self.curvature(first.mean(), first.max()) + second + mixed)

    def on_set(self, J: np.ndarray, a: np.ndarray, request: Request) -> dict[str, np.ndarray]:
        return {}

    def observe(self, w: np.ndarray, request: Request) -> dict[str, np.ndarray]:
        J, a = self.layers(w)
        on_examples = self.on_set(J, a, request) | common.on_held_out(self.point, J, a)
        return common.variables(self.point, request, *common.overlaps(J, self.B), a.copy(), on_examples)


class _SetLearner(_Committee):
    """`X` is the set's inputs, and `rounded` the same in the precision of the products. See `longest_input`."""

    def __init__(self, point: Point, X: np.ndarray, rounded: np.ndarray, longest: float) -> None:
        super().__init__(point)
        self.X, self.S = rounded, problem.labels(point, X @ self.B.T, parities(X) if point.labels == PARITY else None)
        self.longest = longest
        self.deterministic = point.temperature == 0 and point.batch_fraction == 1
        if is_single(point):
            self.smallest_norm = 1e-25

    def gradient(self, J: np.ndarray, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p, fraction, piece = len(self.S), self.point.batch_fraction, _piece(*J.shape)
        joined = np.flatnonzero(self.examples.random(p) < fraction) if fraction < 1 else None
        S = self.S if joined is None else self.S[joined]
        x, on_weights, on_head = np.empty((len(S), len(J))), np.zeros_like(J), np.zeros_like(a)
        J = J.astype(self.X.dtype, copy=False)
        for first in range(0, len(S), piece):
            rows = slice(first, first + piece)
            X = self.X[rows if joined is None else joined[rows]]
            x[rows] = X @ J.T
            d, head = self.signals(x[rows], a, S[rows], 1 / (p * fraction))
            on_weights += d.T.astype(X.dtype, copy=False) @ X
            on_head += head
        self.latest = x, a, S
        return on_weights, on_head

    def curvature(self, mean: float, steepest: float) -> float:
        return set_curvature(mean, steepest, self.top, self.longest, len(self.S))

    def no_steady_state(self) -> str | None:
        return DIFFUSES if diffuses(self.point, len(self.S)) else None

    def on_set(self, J: np.ndarray, a: np.ndarray, request: Request) -> dict[str, np.ndarray]:
        output = [self.g(self.X @ units.T.astype(self.X.dtype)) @ head for units, head in zip(J, a, strict=True)]
        return common.on_set(self.point, request, np.array(output), self.S)


class _FreshLearner(_Committee):
    """Fresh inputs in full: binary ones, and those whose label is their parity."""

    def curvature(self, mean: float, steepest: float) -> float:
        """No example comes back, so only the mean acts; twice that covers the directions of the units."""
        return 2 * mean * self.top

    def draw(self, size: int, width: int) -> np.ndarray:
        if self.point.inputs == "binary":
            return unpack(self.examples.bit_generator.random_raw((size, -(-width // 64))), width)
        return self.examples.standard_normal((size, width))

    def sample(
        self, J: np.ndarray, a: np.ndarray, B: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Pieces of a fresh sample in the coordinates of J and B: its inputs, and its `signals`."""
        point, total, width = self.point, batch_size(self.point), J.shape[1]
        piece = _piece(*J.shape)
        probe: list[tuple[np.ndarray, np.ndarray]] = []
        for done in range(0, total, piece):
            X = self.draw(min(piece, total - done), width)
            given = parities(X) if point.labels == PARITY else None
            if point.labels == CLUSTERS:
                given = classes(point, len(X), self.examples)
                X += np.outer(given, point.separation * B[0])
            x, S = X @ J.T, problem.labels(point, X @ B.T, given, self.examples)
            if done < _PROBE:
                probe.append((x[:_PROBE], S[:_PROBE]))
            yield X, *self.signals(x, a, S, 1 / total)
        x, S = map(np.concatenate, zip(*probe, strict=True))
        self.latest = x, a, S

    def gradient(self, J: np.ndarray, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        on_weights, on_head = np.zeros_like(J), np.zeros_like(a)
        for X, d, head in self.sample(J, a, self.B):
            on_weights += d.T @ X
            on_head += head
        return on_weights, on_head


class _GaussianLearner(_FreshLearner):
    """Fresh Gaussian inputs at a cost per example that is free of N, with the very same distribution.

    The signals d depend on an input only through its K + M components in the span of B and J. Given them, the rest of
    Σ d ξ is an isotropic Gaussian across that span, with the covariance Σ d dᵀ between units.
    """

    def gradient(self, J: np.ndarray, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        K, axes = len(J), problem.orthonormalized(np.vstack([self.B, J]))
        along, covariance, on_head = np.zeros((K, len(axes))), np.zeros((K, K)), np.zeros(K)
        for X, d, head in self.sample(J @ axes.T, a, np.eye(len(self.B), len(axes))):
            along += d.T @ X
            covariance += d.T @ d
            on_head += head
        if not np.isfinite(covariance).all():  # a blow-up, which the run flags
            return np.full_like(J, np.inf), on_head
        variances, vectors = np.linalg.eigh(covariance)
        rest = (vectors * np.sqrt(variances.clip(0))) @ vectors.T @ self.examples.standard_normal(J.shape)
        return rest + (along - rest @ axes.T) @ axes, on_head


def _held_states(point: Point) -> int:
    """About how many vectors of weights an integrator holds. The Brownian tree has two for each of its levels."""
    return (12 if point.step else 60 if point.temperature else 25) * (1 + point.has_momentum)


class _BatchSimulator(Engine):
    kind = "simulation"
    outputs = common.OUTPUTS
    accepts = common.WEIGHTS_ACCEPTS

    def run_all(
        self, points: Sequence[Point], request: Request, context: Context, begin: Callable[[Point, Request], Run]
    ) -> Curves:
        """Compute the points one by one, each with the Run that `begin` makes for it."""
        curves = Curves(len(points), request)
        possible = dataclasses.replace(request, outputs=request.outputs & self.outputs)
        for row, point in enumerate(points):
            Lockstep(lambda point: begin(point, possible), curves, context.checkpoints).alone(row, point)
            if request.has_large_outputs:
                add_caveat(curves, row, PERCEPTRON_ONLY)
            common.add_caveats(curves, row, point)
        return curves

    def total(self, point: Point, request: Request, evaluations: float, each: float, measurement: float) -> float:
        """The estimated seconds of a point. A steady state typically takes six windows."""
        N, units, times = point.N, sum(point.units), len(request.times)
        if request.wants_steady_state:
            evaluations, times = 16 * evaluations + steady_budget(each) / 2, times + 6 * SAMPLES
        measurement += common.measuring_seconds(point) + N * units * (2e-9 + 1e-10 * units)
        return 1e-3 + N * units * (3e-8 + 5e-10 * units) + evaluations * each + times * measurement


class CommitteeDescent(_BatchSimulator):
    name = "committee_descent"
    summary = "Committee machines in batch at finite alpha: gradient descent, its mini-batches or its flow"
    rank = 42
    uses = common.WEIGHTS_PARAMETERS | {"alpha", "step", "reduction", "batch_fraction", "flow_tolerance", "precision"}

    def refusal(self, point: Point, request: Request) -> str | None:
        return set_refusal(point) or common.refusal(point) or stepping_refusal(point, request, point.step)

    def shared(self, point: Point) -> Hashable:
        return inputs_key(point), is_single(point)

    def evaluation_seconds(self, point: Point) -> float:
        """It sets the budget of a steady-state run, so a change needs a revision."""
        K, N, p = point.hidden, point.N, point.alpha * point.N * point.batch_fraction
        products = p * N * (8e-10 + 1.4e-10 * K) * (0.5 if is_single(point) else 1.0)
        return 5e-5 + products + K * (p * (4e-8 if point.step else 9e-8) + 1e-8 * N)

    def cost(self, point: Point, request: Request) -> Cost:
        N, units, p, each = point.N, sum(point.units), point.alpha * point.N, self.evaluation_seconds(point)
        evaluations = expected_evaluations(point, request.horizon, len(request.times), point.activation == RELU)
        seconds = self.total(point, request, evaluations, each, each / point.batch_fraction / 2)
        copies = 1.15 + 0.5 * is_single(point)
        memory = 8 * (copies * N * p + units * (12 * p + (_held_states(point) + 8) * N)) + common.memory(point, request)
        return Cost(seconds, 1e-8 * N * p, memory)

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        X = inputs(points[0])
        rounded, longest = X.astype(np.float32) if is_single(points[0]) else X, longest_input(points[0], X)

        def begin(point: Point, request: Request) -> Run:
            learner, budget = _SetLearner(point, X, rounded, longest), steady_budget(self.evaluation_seconds(point))
            return Run(stepper_of(learner), request, budget, math.inf if point.step else MOST_EVALUATIONS)

        return self.run_all(points, request, context, begin)


def _needs_whole_inputs(point: Point) -> bool:
    return point.inputs == "binary" or point.labels == PARITY


class CommitteeFreshBatch(_BatchSimulator):
    name = "committee_fresh_batch"
    summary = "Committee machines in batch at alpha = inf: a fresh sample of batch_size examples at every step"
    rank = 43
    uses = common.WEIGHTS_PARAMETERS | {"step", "batch_size"}

    def refusal(self, point: Point, request: Request) -> str | None:
        return fresh_refusal(point, request) or common.refusal(point)

    def evaluation_seconds(self, point: Point) -> float:
        """It sets the budget of a steady-state run, so a change needs a revision."""
        N, units = point.N, sum(point.units)
        width, per_input = (
            (N, 2e-9 if point.inputs == "binary" else 1.2e-8) if _needs_whole_inputs(point) else (units, 1e-8)
        )
        per_example = 3.5e-8 * units + width * (per_input + 1e-10 * units)
        return 2e-4 + batch_size(point) * per_example + N * units * (2e-8 + 5e-10 * units)

    def cost(self, point: Point, request: Request) -> Cost:
        seconds = self.total(point, request, fresh_evaluations(point, request), self.evaluation_seconds(point), 0.0)
        weights = point.N * sum(point.units) * (_held_states(point) + 24 * _needs_whole_inputs(point))
        return Cost(seconds, 0.0, 8 * (12 * _PIECE + weights) + common.memory(point, request))

    def compute(self, points: Sequence[Point], request: Request, context: Context) -> Curves:
        def begin(point: Point, request: Request) -> Run:
            learner = (_FreshLearner if _needs_whole_inputs(point) else _GaussianLearner)(point)
            return fresh_run(learner, request, self.evaluation_seconds(point))

        return self.run_all(points, request, context, begin)
