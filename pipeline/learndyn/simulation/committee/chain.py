"""On-line learning of fresh Gaussian examples by a committee machine, as an exact Markov chain in (R, P, a).

The parts of the K units across the teachers span K axes, on which they have coordinates L, so that P = L Lᵀ. An input
has standard normal components y along the teachers and z on those axes. Of its other N − K − M components only the
length matters, which takes one new axis. With d = 1 − λ/N and v_k = η f a_k g′(x_k)/N:

    x = R y + L z        R ← d R + v yᵀ        L ← (d L + v zᵀ,  v χ(N − K − M))

Heat adds normals of variance 2T/N² to R and L, and on K new axes the Bartlett factor of the remaining components.
Plane rotations of the axes then make L a K × K triangle again. So P stays positive, however near singular it is.
This holds at every N ≥ K + M, and a step costs the same at every N. A cluster only adds its centre to y.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from learndyn.engine.base import Context, Cost, choices
from learndyn.engine.curves import Request
from learndyn.functions.jit import kernel
from learndyn.model.point import Point
from learndyn.simulation.committee import common, problem
from learndyn.simulation.committee.online import Committee, CommitteeSimulator, backpropagate, label
from learndyn.simulation.online.draws import chi_square, helper, normal, word
from learndyn.simulation.online.kernel_parameters import GOOD, displacement, ending, rates
from learndyn.simulation.online.simulator import Start
from learndyn.simulation.online.trajectory import Learner

_NEGLIGIBLE = 1e-290  # a square near underflow, and far below those of weights that have not vanished


@helper()
def _rotate(J: np.ndarray, axis: int, other: int, cosine: float, sine: float, first_unit: int) -> None:
    for k in range(np.uint64(first_unit), np.uint64(J.shape[1])):
        i, j = np.uint64(axis), np.uint64(other)  # unsigned, or each access would test for a negative index
        J[i, k], J[j, k] = cosine * J[i, k] + sine * J[j, k], cosine * J[j, k] - sine * J[i, k]


@helper()
def _eliminate(J: np.ndarray, axis: int, other: int, k: int) -> None:
    """Rotate two axes, on which the units before k are 0, until unit k is 0 on the other one."""
    square = J[axis, k] ** 2 + J[other, k] ** 2
    if not square < _NEGLIGIBLE:
        length = math.sqrt(square)
        _rotate(J, axis, other, J[axis, k] / length, J[other, k] / length, k + 1)
        J[axis, k] = length
    J[other, k] = 0.0


@helper()
def _learn(J: np.ndarray, M: int, d: float, v: np.ndarray, xi: np.ndarray, rest: float) -> None:
    """J ← d J + ξ vᵀ, where ξ has the squared length `rest` on a new axis. It takes O(K²) (Golub & Van Loan, 6.5.1)."""
    K = len(v)
    for i in range(M + K):
        for k in range(K):
            J[i, k] *= d
    length = math.sqrt(rest)
    for k in range(K - 1, -1, -1):  # turn the part of ξ across the teachers onto the first axis
        z, shorter = xi[M + k], length
        rest += z * z
        length = math.sqrt(rest)
        if length > 0:
            _rotate(J, M + k, M + k + 1, z / length, shorter / length, k)
    for k in range(K):
        J[M, k] += length * v[k]
    for m in range(M):
        for k in range(K):
            J[m, k] += xi[m] * v[k]
    for k in range(K):
        _eliminate(J, M + k, M + k + 1, k)


@helper(inline=False)
def _heat(J: np.ndarray, M: int, N: int, width: float, key: np.uint64) -> None:
    K = J.shape[1]
    axes = min(M + 2 * K, N)
    for i in range(axes):
        first = max(i - M - K, 0)
        for k in range(first, K):
            bits, is_length = word(key, i * K + k), k == i - M - K
            J[i, k] += width * (math.sqrt(chi_square(bits, N - i)) if is_length else normal(bits))
    for k in range(K):
        for other in range(M + k + 1, min(M + K + k + 1, axes)):
            _eliminate(J, M + k, other, k)


@helper(fastmath={"reassoc"})
def _mean_square(values: np.ndarray, K: int) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * values[i]
    return total / K


@kernel(_nrt=False)
def _walk(
    record: np.ndarray,
    table: np.ndarray,
    force: int,
    rule: np.ndarray,
    teacher: np.ndarray,
    schedule: np.ndarray,
    network_record: np.ndarray,
    unit: np.ndarray,
    teacher_unit: np.ndarray,
    J: np.ndarray,
    a: np.ndarray,
    weights: np.ndarray,
    xi: np.ndarray,
    x: np.ndarray,
    v: np.ndarray,
    first: int,
    last: int,
) -> int:
    """J is (axis, unit), and `weights` a flat view of its first M + K axes. `xi`, `x` and `v` are room for work."""
    point: Any = record[0]
    network, N, K, M = network_record[0], point.N, len(a), len(xi) - len(a)
    eta, d, width = point.eta, 1 - point.weight_decay / N, math.sqrt(2 * point.temperature) / N
    y, outcome = xi[:M], GOOD
    for step in range(first, last):
        if point.varying:
            eta = rates(point, table, 0, rule, schedule, (step + 0.5) / N, _mean_square(weights, K))[0]
        for i in range(M + K):
            xi[i] = normal(word(point.input_key, (M + K) * step + i))
        y[0] += displacement(point, step)
        rest = chi_square(word(point.rest_key, step), N - K - M) if N > K + M else 0.0
        for k in range(K):
            field = 0.0
            for i in range(M + k + 1):
                field += J[i, k] * xi[i]
            x[k] = field
        S = label(point, network, teacher, teacher_unit, step, y, 0.0)
        backpropagate(network, force, rule, unit, x, S, eta / N, a, v, a)
        _learn(J, M, d, v, xi, rest)
        if width > 0:
            _heat(J, M, N, width, word(point.heat_key, step))
        outcome = ending(_mean_square(weights, K), math.sqrt(_mean_square(a, K)))
        if outcome != GOOD:
            break
    return outcome


class _Walker(Committee):
    """The rows of J are those of Rᵀ and Lᵀ, and then K axes that are empty between steps."""

    def __init__(self, point: Point) -> None:
        super().__init__(point)
        R, L = problem.start_coordinates(point)
        self.state = {
            "J": np.ascontiguousarray(np.vstack([R.T, L.T, np.zeros_like(L)])),
            "a": problem.start_head(point),
        }

    def advance(self, first: int, last: int) -> int:
        (K, M), (J, a) = self.point.units, self.state.values()
        return self.run(_walk, J, a, J[: M + K].reshape(-1), np.empty(M + K), np.empty(K), np.empty(K), first, last)

    def student(self) -> np.ndarray:
        (K, M), (J, a) = self.point.units, self.state.values()
        R, L = J[:M].T, J[M : M + K].T
        return np.concatenate([R.ravel(), (L @ L.T).ravel(), a])


class CommitteeChain(CommitteeSimulator):
    name = "committee_chain"
    summary = "Committee machines on-line, fresh Gaussian inputs: the exact Markov chain of the overlaps, at any N"
    rank = 40
    uses = common.PARAMETERS
    accepts = common.ACCEPTS | choices(labels=common.ACCEPTS["labels"] - {"parity"}, inputs={"gaussian"})

    def refusal(self, point: Point, request: Request) -> str | None:
        return common.refusal(point, keeps_weights=False) or super().refusal(point, request)

    def step_seconds(self, point: Point) -> float:
        K, M = point.units
        heat = K * (3e-9 * M + K * (1.5e-8 + 2e-10 * K)) if point.temperature else 0.0
        return 3e-8 + 1.5e-8 * M + K * (4e-8 + 1e-9 * (K + M)) + heat

    def cost(self, point: Point, request: Request) -> Cost:
        return Cost(self.seconds(point, request, common.measuring_seconds(point)), memory=common.memory(point, request))

    def starter(self, point: Point, request: Request, context: Context) -> Start:
        def start(point: Point, steps: int, earlier: Sequence[np.ndarray] | None) -> Learner:
            return _Walker(point)

        return start
