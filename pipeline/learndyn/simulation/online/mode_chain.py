"""The chain of `chain`, with a spectrum or momentum: five numbers for each mode, whatever its number K of copies.

Inputs and heat are isotropic within a mode. So take one axis along the mode's part of B, a second along the rest of J,
and a third along the rest of V. Then J = (R, P, 0) and V = (V₀, V₁, V₂). A step needs the input and the heat on these
axes, and the length of their sum across them, which is a χ(K − 3). After it the axes are turned back into place.
"""

import math
from typing import Any

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.model.force import force_at
from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point
from learndyn.model.rates import ScheduleTable
from learndyn.simulation import problem
from learndyn.simulation.observe import overlaps
from learndyn.simulation.online.draws import chi_square, helper, normal, word
from learndyn.simulation.online.kernel_parameters import (
    GOOD,
    NORMALIZE,
    SMALLEST_VELOCITY,
    displacement,
    ending,
    fresh_label,
    rates,
)
from learndyn.simulation.online.trajectory import Learner


@helper()
def _square_ahead(modes: np.ndarray, lookahead: float) -> float:
    """|J + lookahead V|²."""
    Q = 0.0
    for m in range(len(modes)):
        R, P, V0, V1, V2 = modes[m, 0], modes[m, 1], modes[m, 2], modes[m, 3], modes[m, 4]
        Q += (R + lookahead * V0) ** 2 + (P + lookahead * V1) ** 2 + (lookahead * V2) ** 2
    return Q


@helper()
def _flushed(velocity: float) -> float:
    return 0.0 if abs(velocity) < SMALLEST_VELOCITY else velocity


@kernel(_nrt=False)
def _walk(
    record: np.ndarray,
    table: np.ndarray,
    force: int,
    rule: np.ndarray,
    teacher: np.ndarray,
    schedule: np.ndarray,
    s: np.ndarray,
    B: np.ndarray,
    xi: np.ndarray,
    modes: np.ndarray,
    bias: np.ndarray,
    first: int,
    last: int,
) -> int:
    """`modes` has the rows (R, P, V₀, V₁, V₂), `bias` is θ and its velocity, and `xi` is room for an input."""
    point = record[0]
    N, step, beta, lookahead = point.N, 1 / point.N, point.beta, point.lookahead
    across = N // len(s) - (3 if beta else 2)  # without momentum there is no third axis
    heat = (1 - beta) * math.sqrt(2 * point.temperature) * step
    eta, decay, row, Q = point.eta, point.weight_decay, 0, _square_ahead(modes, 0.0)
    for k in range(first, last):
        if point.varying:
            eta, decay, row = rates(point, table, row, rule, schedule, (k + 0.5) / N, _square_ahead(modes, lookahead))
        key, shift, x, z = word(point.input_key, k), displacement(point, k), bias[0] + lookahead * bias[1], 0.0
        for m in range(len(s)):
            xi[m, 0], xi[m, 1] = normal(word(key, 3 * m)) + shift * B[m], normal(word(key, 3 * m + 1))
            x, z = x + modes[m, 0] * xi[m, 0] + modes[m, 1] * xi[m, 1], z + B[m] * xi[m, 0]
            if beta:
                xi[m, 2] = normal(word(key, 3 * m + 2))
                x += lookahead * (modes[m, 2] * xi[m, 0] + modes[m, 3] * xi[m, 1] + modes[m, 4] * xi[m, 2])
        push = (1 - beta) * eta * step * force_at(force, rule, x, fresh_label(point, teacher, k, z, 0.0))
        if push == 0 and decay == 0 and heat == 0 and beta == 0:
            continue
        pull = (1 - beta) * decay * step
        kept, heat_key, rest_key, Q = beta - pull * lookahead, word(point.heat_key, k), word(point.rest_key, k), 0.0
        for m in range(len(s)):
            R, P, a, sigma = modes[m, 0], modes[m, 1], push * s[m], 0.0
            V0 = kept * modes[m, 2] - pull * R + a * xi[m, 0]
            V1 = kept * modes[m, 3] - pull * P + a * xi[m, 1]
            V2 = kept * modes[m, 4] + a * xi[m, 2]
            if heat > 0:
                sigma = heat * math.sqrt(s[m])
                V0, V1 = V0 + sigma * normal(word(heat_key, 3 * m)), V1 + sigma * normal(word(heat_key, 3 * m + 1))
                V2 += sigma * normal(word(heat_key, 3 * m + 2)) if beta else 0.0
            outward = V2 * V2  # the square of V's part across B and J
            if a != 0 or sigma > 0:
                outward += (a * a + sigma * sigma) * chi_square(word(rest_key, m), across)
            square = (P + V1) ** 2 + outward
            modes[m, 0], modes[m, 1] = R + V0, math.sqrt(square)
            Q += (R + V0) ** 2 + square
            if beta:
                turn = 1 / modes[m, 1] if square > 0 else 0.0
                V1, V2 = (V1 * (P + V1) + outward) * turn if turn else V1, P * math.sqrt(outward) * turn
                modes[m, 2], modes[m, 3], modes[m, 4] = _flushed(V0), _flushed(V1), _flushed(V2)
        bias[1] = _flushed(beta * bias[1] + point.bias_rate * push)
        bias[0] += bias[1]
        if point.constraint == NORMALIZE:
            shrink, Q = point.init_norm / math.sqrt(Q), point.init_norm * point.init_norm
            for m in range(len(s)):
                modes[m, 0], modes[m, 1] = shrink * modes[m, 0], shrink * modes[m, 1]
        if ending(Q, bias[0]) != GOOD:
            break
    return ending(Q, bias[0])


def _start(point: Point) -> np.ndarray:
    """(R, P) of each mode, from the same J(0) as in every other simulator."""
    if not point.has_spectrum:
        return np.array([problem.start_overlaps(point)])
    B = problem.teacher(point)
    J, B = (vector.reshape(point.mode_count, -1) for vector in (problem.start(point, B), B))
    B[~B.any(axis=1), 0] = 1.0  # any axis will do where the teacher has no part
    B /= np.linalg.norm(B, axis=1, keepdims=True)
    R = np.einsum("ij,ij->i", J, B)
    return np.column_stack([R, np.linalg.norm(J - R[:, None] * B, axis=1)])


class ModeWalker(Learner):
    """The student is (R, P, θ) of all modes together."""

    def __init__(self, point: Point, table: ScheduleTable | None) -> None:
        super().__init__(point, table)
        s, powers = spectrum_of(point)
        self.B = np.sqrt(powers)
        self.data = s, self.B, np.zeros((len(s), 3))
        modes = np.column_stack([_start(point), np.zeros((len(s), 3))])
        self.state = {"modes": modes, "bias": np.array([point.init_bias, 0.0])}

    def advance(self, first: int, last: int) -> int:
        arguments: tuple[Any, ...] = *self.parameters.arguments, *self.data, *self.state.values(), first, last
        return _walk(*arguments)

    def student(self) -> np.ndarray:
        modes = self.state["modes"]
        R, P = overlaps(modes[:, 0], self.B)
        return np.array([R, math.hypot(P, np.linalg.norm(modes[:, 1])), self.state["bias"][0]])
