"""On-line learning in a network with one layer of tanh units: x = J·y with y = tanh Wξ (Mace & Coolen 1998, Fig. 3).

    J ← (1 − ηλ) J + η f y          W_i ← (1 − ηλ) W_i + η f J_i (1 − y_i²) ξ

For the `backprop` rule, f = −∂E/∂x with E = ½(S − tanh x)², so this is gradient descent on E. A step takes the time η.
A schedule multiplies f, and so changes neither that time nor the decay.
Errors on fresh examples are means over all 2^N inputs if these are binary and few, and otherwise over a fixed probe.
For data they are means over the rows left out. With a spectrum W is whitened, so the force on it is s times as large.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import ANY_MOMENTUM, ANY_SPECTRUM, CLUSTER_SHAPE, MOMENTUM, SPECTRUM, Context, Cost, choices
from learndyn.engine.curves import Curves, Request
from learndyn.functions.jit import kernel
from learndyn.model.components import Trait
from learndyn.model.data import rows_of
from learndyn.model.force import force_at
from learndyn.model.inputs import mixture_of
from learndyn.model.labels import gives_signs, unflipped
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, RANDOM
from learndyn.simulation import problem
from learndyn.simulation.layers import Momentum, accelerate, move, scale
from learndyn.simulation.observe import held_out, mean_loss
from learndyn.simulation.online.draws import normal, sign, word
from learndyn.simulation.online.kernel_parameters import GOOD, displacement, ending, fresh_label, rates
from learndyn.simulation.online.sgd_kernel import add, chosen, dot
from learndyn.simulation.online.simulator import Simulator, Start
from learndyn.simulation.online.trajectory import Learner
from learndyn.simulation.problem import MOST_WEIGHTS, Stream
from learndyn.simulation.stationarity import Verdict

START_NORM = 0.3  # the root mean square length of J(0), and of each hidden unit's weights
LARGEST_CUBE = 16
PROBE_SIZE = 2**LARGEST_CUBE
_CHUNK = 2**18  # numbers of the probe or of hidden units in one piece


@kernel(_nrt=False)
def backpropagate(
    record: np.ndarray,
    table: np.ndarray,
    force: int,
    rule: np.ndarray,
    teacher: np.ndarray,
    schedule: np.ndarray,
    momentum: Momentum,
    B: np.ndarray,
    variances: np.ndarray,
    inputs: np.ndarray,
    labels: np.ndarray,
    W: np.ndarray,
    J: np.ndarray,
    W_velocity: np.ndarray,
    J_velocity: np.ndarray,
    y: np.ndarray,
    scaled: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Take steps. Without `labels`, examples are fresh and made in row 0 of `inputs`.

    Without `variances` they are white. `y` and `scaled` are room for work.
    """
    point = record[0]
    N, p, decay = point.N, len(labels), point.eta * point.weight_decay
    for k in range(first, last):
        mu = chosen(point, k, p) if p else 0
        xi = inputs[mu]
        if p:
            S = labels[mu]
        else:
            parity = 1.0
            for j in range(N):
                bits = word(point.input_key, k * N + j)
                xi[j] = sign(bits) if point.binary else normal(bits)
                parity *= math.copysign(1.0, xi[j])
            shift = displacement(point, k)
            if shift != 0:
                add(B, shift, xi)
            S = fresh_label(point, teacher, k, dot(B, xi), parity)
        for i in range(len(J)):
            y[i] = math.tanh(dot(W[i], xi))
        eta = rates(point, table, 0, rule, schedule, (k + 0.5) * point.eta, dot(J, J))[0]
        a = eta * force_at(force, rule, dot(J, y), S)
        if len(variances):
            scale(xi, variances, scaled)
            xi = scaled
        if momentum.beta:
            for i in range(len(J)):
                accelerate(momentum, W[i], W_velocity[i], decay, a * J[i] * (1 - y[i] * y[i]), xi)
            accelerate(momentum, J, J_velocity, decay, a, y)
        else:
            for i in range(len(J)):
                move(W[i], decay, a * J[i] * (1 - y[i] * y[i]), xi)
            move(J, decay, a, y)
        if ending(dot(J, J), 0.0) != GOOD:
            break
    return ending(dot(J, J), 0.0)


class _Sample(NamedTuple):
    """Inputs, with z = B·ξ and the parity of each."""

    inputs: np.ndarray
    z: np.ndarray
    parity: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, B: np.ndarray) -> "_Sample":
        z = np.concatenate([piece @ B for piece in _pieces(inputs, len(B))])
        return cls(inputs, z, problem.parities(inputs))

    def targets(self, point: Point) -> tuple[np.ndarray, np.ndarray]:
        """What gen_error compares with, and the labels before `label_noise`. Noisy ones fill PROBE_SIZE by repeats."""
        if not point.has_teacher:  # random labels are any signs, flipped with chance 1/2
            return self.parity, self.parity
        repeats = PROBE_SIZE // len(self.z) if point.teacher_noise or point.labels.asks else 1
        random = problem.generator(point, Stream.PROBE_LABELS)
        S = problem.labels(point._replace(label_noise=0.0), np.tile(self.z, repeats), fresh=random)
        return unflipped(point, self.z) if gives_signs(point.labels) else self.z + point.teacher_bias, S


def _pieces(inputs: np.ndarray, width: int) -> list[np.ndarray]:
    rows = max(1, _CHUNK // width)
    return [inputs[first : first + rows] for first in range(0, len(inputs), rows)]


def _probe_size(point: Point) -> int:
    """A probe of clusters is used twice, once about each centre."""
    if point.data:
        return point.data.shape[0]
    if point.inputs == "binary" and point.N <= LARGEST_CUBE:
        return 2**point.N
    return PROBE_SIZE // 2 if point.labels == CLUSTERS else PROBE_SIZE


def _probe(point: Point) -> np.ndarray:
    """The inputs that stand for all, in a narrow type."""
    if point.data:
        return rows_of(point.data).inputs
    random, shape = problem.generator(point, Stream.PROBE), (_probe_size(point), point.N)
    if point.inputs == "gaussian":
        return random.standard_normal(shape, np.float32)
    if point.N > LARGEST_CUBE:
        return 2 * random.integers(2, size=shape, dtype=np.int8) - 1
    return problem.unpack(np.arange(2**point.N, dtype=np.uint64)[:, None], point.N)


class _Examples:
    """What a seed decides: the teacher, the probe and the training set."""

    def __init__(self, point: Point) -> None:
        self.B = problem.teacher(point)
        self.probe = _Sample.of(_probe(point), self.B)
        self.set = None if point.complete_set else _Sample.of(problem.inputs(point), self.B)


def _error(x: np.ndarray, S: np.ndarray) -> float:
    return 0.5 - 0.5 * float(np.mean(np.sign(S * x)))


def _fresh_scores(point: Point, x: np.ndarray, truth: np.ndarray, S: np.ndarray) -> np.ndarray:
    """gen_error, the error on noisy labels and the loss, from the outputs x on a probe and its `targets`."""
    gen_error = np.nan if point.labels == RANDOM else _error(x, truth)
    x, flipped = np.tile(x, len(S) // len(x)), 0.5 if point.labels == RANDOM else point.label_noise
    chances = [(chance, flip) for chance, flip in ((1 - flipped, 1), (flipped, -1)) if chance]
    loss = sum(chance * mean_loss(point, x, flip * S) for chance, flip in chances) if point.rule.has_loss else np.nan
    return np.array([gen_error, flipped + (1 - 2 * flipped) * _error(x, S), loss])


class _Network(Learner):
    """The student is W and J, flattened.

    A measurement is (sum of squared weights, gen_error, train_error, loss), and train_loss where it is wanted.
    """

    def __init__(self, point: Point, request: Request, examples: _Examples) -> None:
        super().__init__(point)
        self.examples, self.wants_train_loss = examples, request.wants_train_loss(point) and not point.complete_set
        if not point.is_mixture:
            self.targets = examples.probe.targets(point)
        self.inputs, self.S = np.zeros((1, point.N)), np.empty(0)
        if examples.set is not None:
            self.inputs, self.S = examples.set.inputs, problem.labels(point, examples.set.z, examples.set.parity)
        start = START_NORM * problem.generator(point, Stream.START).standard_normal((point.hidden, point.N + 1))
        self.state = {"W": start[:, 1:] / np.sqrt(point.N), "J": start[:, 0] / np.sqrt(point.hidden)}
        self.variances = problem.variances(point) if point.has_spectrum else np.empty(0)
        if point.has_spectrum:
            self.state["W"] *= np.sqrt(self.variances)
        self.momentum, self.velocities = Momentum.of(point, point.eta), (np.empty((0, 0)), np.empty(0))
        if point.has_momentum:
            self.velocities = np.zeros((point.hidden, point.N)), np.zeros(point.hidden)
            self.state |= dict(zip(("W_velocity", "J_velocity"), self.velocities, strict=True))

    def advance(self, first: int, last: int) -> int:
        data = self.examples.B, self.variances, self.inputs, self.S
        weights = self.state["W"], self.state["J"], *self.velocities
        room = np.empty(self.point.hidden), np.empty_like(self.variances)
        return backpropagate(*self.parameters.arguments, self.momentum, *data, *weights, *room, first, last)

    def student(self) -> np.ndarray:
        w, lookahead = np.column_stack([self.state["J"], self.state["W"]]), self.momentum.lookahead
        return (w - lookahead * np.column_stack(self.velocities[::-1]) if lookahead else w).ravel()

    def observe(self, student: np.ndarray) -> np.ndarray:
        point, probe = self.point, self.examples.probe
        weights = student.reshape(point.hidden, -1)
        J, W = weights[:, 0], weights[:, 1:]

        def fields(inputs: np.ndarray, centre: float = 0.0) -> np.ndarray:
            """x for the inputs plus centre · B."""
            products = (piece @ W.T for piece in _pieces(inputs, max(weights.shape)))
            shift = centre * (W @ self.examples.B)
            return np.concatenate([np.tanh(h + shift if centre else h) @ J for h in products])

        if point.data:
            found = held_out(point, fields(probe.inputs))
            scores = np.array([found["gen_error"], np.nan, found["loss"]])
        elif point.labels == CLUSTERS:
            centres, classes, shares, _ = mixture_of(point)
            labels = np.outer(classes, np.ones(len(probe.z)))
            scores = shares @ [
                _fresh_scores(point, fields(probe.inputs, z), S, S) for z, S in zip(centres, labels, strict=True)
            ]
        else:
            scores = _fresh_scores(point, fields(probe.inputs), *self.targets)
        if point.complete_set:
            return np.array([student @ student, *scores])
        x, (gen_error, _, loss) = fields(self.inputs), scores
        train_loss = [mean_loss(point, x, self.S)] if self.wants_train_loss else []
        return np.array([student @ student, gen_error, _error(x, self.S), loss, *train_loss])


class TwoLayer(Simulator):
    name = "two_layer"
    summary = "On-line, network: two_layer: back-propagation of the rule's force through a layer of tanh units"
    rank = 30
    outputs = frozenset({"train_loss"})
    uses = frozenset(
        {"hidden", "eta", "weight_decay", "alpha", "N", "label_noise", "teacher_noise", "teacher_bias"}
        | {"schedule_offset", "data", *MOMENTUM, *SPECTRUM, *CLUSTER_SHAPE}
    )
    accepts = (
        ANY_MOMENTUM
        | ANY_SPECTRUM
        | choices(
            network={"two_layer"},
            labels=problem.LABELS | {Trait.MIXTURE},
            inputs={"gaussian", "binary"},
            schedule={"constant", "inverse_time", Trait.EXPLICIT},
            start=problem.STARTS,  # its start is always random
        )
    )

    def refusal(self, point: Point, request: Request) -> str | None:
        if point.eta == 0:
            return "a step of a two-layer network takes the time eta. Set eta above 0"
        if "error" in point.rule.asks:
            return "no theory tells a two-layer network its error. Use a rule that does not ask for it"
        if point.hidden * point.N > MOST_WEIGHTS:
            return f"it keeps at most {MOST_WEIGHTS:g} weights. Lower N or hidden"
        return super().refusal(point, request)

    def step(self, point: Point) -> float:
        return point.eta

    def step_seconds(self, point: Point) -> float:
        return 5e-8 + 2e-9 * point.N + point.hidden * (2.5e-8 + 4e-10 * point.N * (1 + point.has_momentum))

    def shared(self, point: Point) -> Hashable:
        return problem.inputs_key(point)

    def cost(self, point: Point, request: Request) -> Cost:
        N, probe, p = point.N, _probe_size(point), 0 if point.complete_set else point.alpha * point.N
        measurement = 1e-4 + (probe + p) * (2e-8 + 5e-10 * N + point.hidden * (3e-9 + 5e-11 * N))
        memory = (
            ((32 if point.data else 5) * probe + 17 * p + 40 * point.hidden * (1 + point.has_momentum)) * N
            + 100 * (probe + p)
            + 32 * _CHUNK
        )
        return Cost(self.seconds(point, request, measurement), setup=1e-8 * (probe + p) * N, memory=memory)

    def starter(self, point: Point, request: Request, context: Context) -> Start:
        examples = _Examples(point)

        def start(point: Point, steps: int, earlier: Sequence[np.ndarray] | None) -> Learner:
            return _Network(point, request, examples)

        return start

    def variables(self, point: Point, request: Request, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Here Q is the sum of all squared weights. It is not reported, but keeps a plateau from passing as steady."""
        values = dict(zip(("Q", "gen_error", "train_error", "loss", "train_loss"), rows.T, strict=False))
        return values | {"test_error": values["train_error"]}

    def report(self, curves: Curves, row: int, point: Point, rows: np.ndarray) -> None:
        super().report(curves, row, point, rows)
        curves["Q"][row] = np.nan

    def conclude(self, curves: Curves, row: int, verdict: Verdict) -> None:
        verdict.record(curves, row)
        curves["Q"][row] = np.nan


ENGINES = (TwoLayer(),)
