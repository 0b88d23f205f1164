"""On-line learning by a committee machine with all its weights: either kind of input, fresh or from a set.

As in the perceptron's kernel, heat is a kick of ±√(2T/N) to one random weight of each unit in each step. It has the
mean and the covariance of Gaussian noise on every weight, and its higher cumulants reach a field at order 1/N.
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
from learndyn.simulation.online import kernel_parameters
from learndyn.simulation.online.draws import helper, normal, sign, uniform, word
from learndyn.simulation.online.examples import Examples, set_bytes
from learndyn.simulation.online.kernel_parameters import GOOD, ending, rates
from learndyn.simulation.online.sgd_kernel import chosen, dot
from learndyn.simulation.online.simulator import Start
from learndyn.simulation.online.trajectory import Learner

_PARITY = kernel_parameters.PARITY
_CHECK_EVERY = 16  # steps, since Q takes a pass over the weights


@helper(inline=False)
def _unpack(bits: np.uint64, signs: np.ndarray) -> None:
    for j in range(len(signs)):
        signs[j] = 1.0 if (bits >> np.uint64(j)) & np.uint64(1) else -1.0


@helper(inline=False)
def _draw(key: np.uint64, first: int, xi: np.ndarray) -> None:
    for j in range(len(xi)):
        xi[j] = normal(word(key, first + j))


@helper(inline=False)
def _update(weights: np.ndarray, d: float, v: float, xi: np.ndarray) -> None:
    for j in range(len(xi)):
        weights[j] = d * weights[j] + v * xi[j]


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
    B: np.ndarray,
    words: np.ndarray,
    reals: np.ndarray,
    labels: np.ndarray,
    J: np.ndarray,
    a: np.ndarray,
    made: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    v: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Without `labels`, examples are fresh. `made` is room for an input, and `y`, `x` and `v` for its fields."""
    point: Any = record[0]
    network, N, K, p, size = network_record[0], point.N, len(a), len(labels), words.shape[1]
    eta, d, kick = point.eta, 1 - point.weight_decay / N, math.sqrt(2 * point.temperature / N)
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
            _draw(point.input_key, step * N, xi)
        if p:
            S = labels[mu]
        else:
            for m in range(len(y)):
                y[m] = dot(B[m], xi)
            S = label(point, network, teacher, teacher_unit, step, y, _parity(xi) if point.labels == _PARITY else 0.0)
        for k in range(K):
            x[k] = dot(J[k], xi)
        backpropagate(network, force, rule, unit, x, S, eta / N, a, v)
        for k in range(K):
            if v[k] != 0 or d != 1:
                _update(J[k], d, v[k], xi)
            if kick > 0:
                bits = word(point.heat_key, step * K + k)
                J[k, int(uniform(bits) * N)] += kick * sign(bits)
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

    def advance(self, first: int, last: int) -> int:
        (K, M), data = self.point.units, (self.B, self.examples.words, self.examples.reals, self.S)
        room = (np.empty(size) for size in (self.point.N, M, K, K))
        return self.run(_descend, *data, *self.state.values(), *room, first, last)

    def student(self) -> np.ndarray:
        return np.append(self.state["J"], self.state["a"])

    def observe(self, student: np.ndarray) -> np.ndarray:
        point, K = self.point, self.point.hidden
        J, a, of_set = student[:-K].reshape(K, -1), student[-K:], {}
        R, P = common.overlaps(J, self.B)
        if not point.complete_set:
            of_set = common.on_set(point, self.request, self.activations[0](_fields(self.examples, J)) @ a, self.S)
        return np.concatenate([R.ravel(), P.ravel(), a, list(of_set.values())])


class CommitteeWeights(CommitteeSimulator):
    name = "committee_weights"
    summary = "Committee machines on-line, any inputs and any alpha: all the weights"
    rank = 41
    uses = common.PARAMETERS | {"alpha"}
    accepts = common.ACCEPTS

    def refusal(self, point: Point, request: Request) -> str | None:
        return common.refusal(point) or super().refusal(point, request)

    def step_seconds(self, point: Point) -> float:
        K, M = point.units
        per_input = 2.5e-9 if point.complete_set and point.inputs == "gaussian" else 3e-10
        return 3e-8 + 3e-8 * K + point.N * (per_input + 3.5e-10 * K + 1e-10 * M * point.complete_set)

    def cost(self, point: Point, request: Request) -> Cost:
        N, units, p = point.N, sum(point.units), 0 if point.complete_set else point.alpha * point.N
        fields = p * (units * 2e-8 + N * (5e-10 + 5e-11 * units))
        measurement = common.measuring_seconds(point) + fields + N * units * (2e-9 + 1e-10 * units)
        return Cost(
            seconds=5e-4 + N * units * (3e-8 + 5e-10 * units) + fields + self.seconds(point, request, measurement),
            setup=p * N * (1e-10 if point.inputs == "binary" else 1e-8),
            memory=set_bytes(point) + 8 * units * (8 * N + 4 * p) + common.memory(point, request),
        )

    def starter(self, point: Point, request: Request, context: Context) -> Start:
        shared = None if point.complete_set else Examples(point)

        def start(point: Point, steps: int, earlier: Sequence[np.ndarray] | None) -> Learner:
            return _Network(point, request, shared or Examples(point))

        return start
