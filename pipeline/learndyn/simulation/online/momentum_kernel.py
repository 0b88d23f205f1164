"""The kernel that keeps all N weights and their velocities. Momentum moves them all, so every step writes them all.

    Δ = −(λ/N) Y + (η f/N) s ξ + heat        V ← βV + (1 − β) Δ        J ← J + V

The force and the decay act at Y, which is J for the heavy ball and J + βV for Nesterov. The examples and the kicks of
the heat are those of `sgd_kernel`.
"""

import math
from typing import Any

import numpy as np

from learndyn.functions.jit import kernel
from learndyn.model.force import force_at
from learndyn.simulation.online import packed
from learndyn.simulation.online.draws import helper, sign, word
from learndyn.simulation.online.kernel_parameters import (
    DECAY,
    GOOD,
    NORMALIZE,
    PARITY,
    SMALLEST_VELOCITY,
    displacement,
    ending,
    fresh_label,
    holding_decay,
    rates,
)
from learndyn.simulation.online.packed import BLOCK
from learndyn.simulation.online.sgd_kernel import add, chosen, dot, draw, fill_block, heated, parity

_sums = helper(inline=False, fastmath={"reassoc", "contract"})


@_sums
def _square_ahead(J: np.ndarray, V: np.ndarray, lookahead: float) -> float:
    total = 0.0
    for i in range(len(J)):
        total += (J[i] + lookahead * V[i]) ** 2
    return total


@_sums
def _products(point: Any, J: np.ndarray, V: np.ndarray, push: float, s: np.ndarray, xi: np.ndarray) -> Any:
    """X·X, X·Y and Y·Y, where X is what J would become without decay and heat."""
    beta, lookahead, XX, XY, YY = point.beta, point.lookahead, 0.0, 0.0, 0.0
    for i in range(len(J)):
        X, Y = J[i] + beta * V[i] + push * s[i] * xi[i], J[i] + lookahead * V[i]
        XX, XY, YY = XX + X * X, XY + X * Y, YY + Y * Y
    return XX, XY, YY


@_sums
def _move(J: np.ndarray, V: np.ndarray, kept: float, pull: float, push: float, s: np.ndarray, xi: np.ndarray) -> float:
    """V ← kept V − pull J + push s ξ and J ← J + V. Returns the new Q."""
    Q = 0.0
    for i in range(len(J)):
        velocity = kept * V[i] - pull * J[i] + push * s[i] * xi[i]
        weight = J[i] + velocity
        V[i], J[i] = velocity, weight
        Q += weight * weight
    return Q


@kernel(_nrt=False)
def descend(
    record: np.ndarray,
    table: np.ndarray,
    force: int,
    rule: np.ndarray,
    teacher: np.ndarray,
    schedule: np.ndarray,
    B: np.ndarray,
    words: np.ndarray,
    reals: np.ndarray,
    labels: np.ndarray,
    shifts: np.ndarray,
    s: np.ndarray,
    sums: np.ndarray,
    guide: np.ndarray,
    room: np.ndarray,
    student: np.ndarray,
    velocity: np.ndarray,
    total: np.ndarray,
    square: np.ndarray,
    block: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Take steps. Without `labels`, examples are fresh. Inputs that are not in `reals` are written out in `room`.

    The student, its velocity and the `total` of its iterates, which may be empty, end with the bias. `square` holds Q.
    """
    point = record[0]
    N, step, p, beta, lookahead = point.N, 1 / point.N, len(labels), point.beta, point.lookahead
    J, V, Q = student[:N], velocity[:N], square[0]
    kick = (1 - beta) * math.sqrt(2 * point.temperature * step)
    eta, decay, row = point.eta, point.weight_decay, 0
    for k in range(first, last):
        if k & 255 == 0:
            for i in range(N + 1):
                velocity[i] *= abs(velocity[i]) > SMALLEST_VELOCITY
        if point.varying:
            ahead = _square_ahead(J, V, lookahead) if lookahead else Q
            eta, decay, row = rates(point, table, row, rule, schedule, (k + 0.5) / N, ahead)

        mu, j = chosen(point, k, p) if p else 0, k & (BLOCK - 1)
        xi = reals[mu] if len(reals) else room[:N]
        if point.binary:
            if j == 0:
                fill_block(point, k, words, block)
            packed.unpack(block, j, room)
        elif not p:
            draw(point.input_key, k * N, xi)
        shift = shifts[mu] if len(shifts) else 0.0 if p else displacement(point, k)
        if shift != 0:
            add(B[:N], shift, xi)
        if p:
            S = labels[mu]
        else:
            S = fresh_label(
                point, teacher, k, dot(xi, B), parity(point, block, j, xi) if point.labels == PARITY else 0.0
            )
        x = dot(xi, J) + student[N]
        if lookahead:
            x += lookahead * (dot(xi, V) + velocity[N])

        push, pull = (1 - beta) * eta * step * force_at(force, rule, x, S), (1 - beta) * decay * step
        if point.constraint == DECAY:
            XX, XY, YY = _products(point, J, V, push, s, xi)
            pull = holding_decay(point, XX + kick * kick, XY, YY)
        Q = _move(J, V, beta - pull * lookahead, pull, push, s, xi)
        velocity[N] = beta * velocity[N] + point.bias_rate * push
        student[N] += velocity[N]
        if kick > 0:
            heat = word(point.heat_key, k)
            i, change = heated(point, heat, sums, guide), kick * sign(heat)
            Q = abs(Q + change * (2 * J[i] + change))
            J[i], V[i] = J[i] + change, V[i] + change
        if point.constraint == NORMALIZE:
            shrink, Q = point.init_norm / math.sqrt(Q), point.init_norm * point.init_norm
            for i in range(N):
                J[i] *= shrink
        if len(total):
            add(student, 1.0, total)
        if ending(Q, student[N]) != GOOD:
            break
    square[0] = Q
    return ending(Q, student[N])
