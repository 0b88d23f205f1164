"""On-line learning by a committee machine with all its weights: either kind of input, fresh or from a set.

As in the perceptron's kernel, heat is a kick of ±√(2T/N) to one random weight of each unit in each step. It has the
mean and the covariance of Gaussian noise on every weight, and its higher cumulants reach a field at order 1/N.
With a spectrum the weights are whitened, and the kick takes each with the chance s/N.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from learndyn.engine.base import Context, Cost
from learndyn.engine.curves import Request
from learndyn.functions.jit import kernel
from learndyn.model.point import Point
from learndyn.model.teachers import PARITY
from learndyn.simulation.committee import common, problem
from learndyn.simulation.committee.online import Committee, CommitteeSimulator, backpropagate, label
from learndyn.simulation.layers import Momentum, accelerate, move, scale
from learndyn.simulation.online import kernel_parameters
from learndyn.simulation.online.draws import helper, sign, word
from learndyn.simulation.online.examples import Examples, set_bytes
from learndyn.simulation.online.kernel_parameters import GOOD, displacement, ending, is_packed, rates
from learndyn.simulation.online.sgd_kernel import add, chosen, dot, draw, heated
from learndyn.simulation.online.simulator import Start
from learndyn.simulation.online.trajectory import Learner

_PARITY = kernel_parameters.PARITY
_CHECK_EVERY = 16  # steps, since Q takes a pass over the weights


@helper(inline=False)
def _unpack(bits: np.uint64, signs: np.ndarray) -> None:
    for j in range(len(signs)):
        signs[j] = 1.0 if (bits >> np.uint64(j)) & np.uint64(1) else -1.0


@helper(inline=False)
def _parity(xi: np.ndarray) -> float:
    negatives = 0
    for j in range(len(xi)):
        negatives += xi[j] < 0
    return 1.0 - 2.0 * (negatives % 2)


@helper(inline=False)
def _mean_square(J: np.ndarray) -> float:
    total = 0.0
    for k in range(len(J)):
        total += dot(J[k], J[k])
    return total / len(J)


@kernel(_nrt=False)
def _descend(
    record: np.ndarray,
    table: np.ndarray,
    force: int,
    rule: np.ndarray,
    teacher: np.ndarray,
    schedule: np.ndarray,
    network_record: np.ndarray,
    unit: np.ndarray,
    teacher_unit: np.ndarray,
    momentum: Momentum,
    B: np.ndarray,
    variances: np.ndarray,
    heat_sums: np.ndarray,
    heat_guide: np.ndarray,
    words: np.ndarray,
    reals: np.ndarray,
    shifts: np.ndarray,
    labels: np.ndarray,
    J: np.ndarray,
    a: np.ndarray,
    V: np.ndarray,
    head_velocity: np.ndarray,
    made: np.ndarray,
    scaled: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    v: np.ndarray,
    head_step: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Without `labels`, examples are fresh, and without `variances` white. From `made` on, arrays are room for work."""
    point: Any = record[0]
    network, N, K, p, size = network_record[0], point.N, len(a), len(labels), words.shape[1]
    eta, decay, beta = point.eta, point.weight_decay / N, momentum.beta
    kick = (1 - beta) * math.sqrt(2 * point.temperature / N)
    for step in range(first, last):
        if point.varying:
            eta = rates(point, table, 0, rule, schedule, (step + 0.5) / N, _mean_square(J))[0]
        mu, xi = chosen(point, step, p), made
        if point.binary:
            for i in range(size):
                _unpack(words[mu, i] if p else word(point.input_key, step * size + i), xi[64 * i : 64 * i + 64])
        elif p:
            xi = reals[mu]
        else:
            draw(point.input_key, step * N, xi)
        if shift := (shifts[mu] if len(shifts) else 0.0 if p else displacement(point, step)):
            add(B[0], shift, xi)
        if p:
            S = labels[mu]
        else:
            for m in range(len(y)):
                y[m] = dot(B[m], xi)
            S = label(point, network, teacher, teacher_unit, step, y, _parity(xi) if point.labels == _PARITY else 0.0)
        for k in range(K):
            x[k] = dot(J[k], xi)
        backpropagate(network, force, rule, unit, x, S, eta / N, a, v, head_step if beta else a)
        if beta:
            accelerate(momentum, a, head_velocity, 0.0, 1.0, head_step)
            head_step[:] = 0.0
        if len(variances):
            scale(xi, variances, scaled)
            xi = scaled
        for k in range(K):
            if beta:
                accelerate(momentum, J[k], V[k], decay, v[k], xi)
            elif v[k] != 0 or decay != 0:
                move(J[k], decay, v[k], xi)
            if kick > 0:
                bits = word(point.heat_key, step * K + k)
                j = heated(point, bits, heat_sums, heat_guide)
                J[k, j] += (1 + momentum.lookahead) * kick * sign(bits)
                if beta:
                    V[k, j] += kick * sign(bits)
        if step % _CHECK_EVERY == 0 and ending(_mean_square(J), math.sqrt(dot(a, a) / K)) != GOOD:
            break
    return ending(_mean_square(J), math.sqrt(dot(a, a) / K))


def _fields(examples: Examples, vectors: np.ndarray) -> np.ndarray:
    """(example, vector)."""
    if examples.binary:
        return np.column_stack([examples.fields(vector) for vector in vectors])
    return examples.reals @ vectors.T


class _Network(Committee):
    """The student is J, flattened, and a."""

    def __init__(self, point: Point, request: Request, examples: Examples) -> None:
        super().__init__(point)
        self.request, self.examples, self.B, self.S = request, examples, problem.teachers(point), np.empty(0)
        if not point.complete_set:
            parity = examples.parity if point.labels == PARITY else None
            self.S = problem.labels(point, _fields(examples, self.B), parity)
        self.state = {"J": problem.start(point, self.B), "a": problem.start_head(point)}
        self.momentum, self.velocities = Momentum.of(point, 1 / point.N), (np.empty((0, 0)), np.empty(0))
        if point.has_momentum:
            self.velocities = np.zeros((point.hidden, point.N)), np.zeros(point.hidden)
            self.state |= dict(zip(("V", "head_velocity"), self.velocities, strict=True))

    def advance(self, first: int, last: int) -> int:
        (K, M), examples = self.point.units, self.examples
        variances = examples.variances if self.point.has_spectrum else np.empty(0)
        data = self.B, variances, *examples.heat_table, examples.words, examples.reals, examples.shifts, self.S
        weights = self.state["J"], self.state["a"], *self.velocities
        room = (np.zeros(size) for size in (self.point.N, len(variances), M, K, K, K))
        return self.run(_descend, self.momentum, *data, *weights, *room, first, last)

    def student(self) -> np.ndarray:
        w, lookahead = np.append(self.state["J"], self.state["a"]), self.momentum.lookahead
        return w - lookahead * np.append(*self.velocities) if lookahead else w

    def observe(self, student: np.ndarray) -> np.ndarray:
        point, K = self.point, self.point.hidden
        J, a, of_set = student[:-K].reshape(K, -1), student[-K:], {}
        R, P = common.overlaps(J, self.B)
        if not point.complete_set:
            of_set = common.on_set(point, self.request, self.activations[0](_fields(self.examples, J)) @ a, self.S)
        held_out = common.on_held_out(point, J[None], a[None])
        return np.concatenate([R.ravel(), P.ravel(), a, list(of_set.values()), *held_out.values()])


class CommitteeWeights(CommitteeSimulator):
    name = "committee_weights"
    summary = "Committee machines on-line, any inputs and any alpha, with or without momentum: all the weights"
    rank = 41
    uses = common.WEIGHTS_PARAMETERS | {"alpha"}
    accepts = common.WEIGHTS_ACCEPTS

    def refusal(self, point: Point, request: Request) -> str | None:
        return common.refusal(point) or super().refusal(point, request)

    def step_seconds(self, point: Point) -> float:
        K, M = point.units
        per_input = 2.5e-9 if point.complete_set and point.inputs == "gaussian" else 3e-10
        per_input += 2e-10 * point.is_structured + 3.5e-10 * K * point.has_momentum
        return 3e-8 + 3e-8 * K + point.N * (per_input + 3.5e-10 * K + 1e-10 * M * point.complete_set)

    def cost(self, point: Point, request: Request) -> Cost:
        N, units, p = point.N, sum(point.units), 0 if point.complete_set else point.alpha * point.N
        fields = p * (units * 2e-8 + N * (5e-10 + 5e-11 * units))
        measurement = common.measuring_seconds(point) + fields + N * units * (2e-9 + 1e-10 * units)
        return Cost(
            seconds=5e-4 + N * units * (3e-8 + 5e-10 * units) + fields + self.seconds(point, request, measurement),
            setup=p * N * (1e-10 if is_packed(point) else 1e-8),
            memory=set_bytes(point)
            + 8 * units * ((8 + 3 * point.has_momentum) * N + 4 * p)
            + common.memory(point, request),
        )

    def starter(self, point: Point, request: Request, context: Context) -> Start:
        shared = None if point.complete_set else Examples(point)

        def start(point: Point, steps: int, earlier: Sequence[np.ndarray] | None) -> Learner:
            return _Network(point, request, shared or Examples(point))

        return start
