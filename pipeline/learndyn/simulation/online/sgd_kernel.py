"""The kernel that keeps all N weights: J ← (1 − λ/N) J + (η f/N) s ξ + heat, whitened as in `problem`.

A step writes the weights only if f ≠ 0. Whatever else acts on every weight costs O(1):

- Decay and normalization change only the scale in J = scale · w, and Q follows from the fields.
- Heat is a kick of ±√(2T/N) to one weight per step, chosen with the chance s/N. Its mean and its covariance 2Ts/N²
  are those of Gaussian noise on every weight. Higher cumulants reach a field, a sum over all weights, at order 1/N.
  That holds for any spectrum, since a dominant mode is kicked more often, and not harder.
- The sum of the iterates is kept as offset + scale_sum · w, whose offset changes only when w does.

Binary inputs come in blocks, whose fields w·ξ are found together in one pass over w. An update by ξ then corrects
them by the products ξ·sξ′, which are counts of bits, one for each run of equal s. If runs or updates are too many for
that to pay, each step finds its own field. With a spectrum or binary clusters, Q comes from the pass that updates w.
"""

import math
from typing import Any

import numpy as np

from learndyn.functions.jit import kernel, prefetch
from learndyn.model.force import force_at
from learndyn.simulation.online import packed
from learndyn.simulation.online.draws import helper, normal, sign, uniform, word
from learndyn.simulation.online.kernel_parameters import (
    CLUSTERS,
    DECAY,
    GOOD,
    NORMALIZE,
    PARITY,
    displacement,
    ending,
    fresh_label,
    rates,
)
from learndyn.simulation.online.packed import BLOCK

SCALE, SQUARE, BIAS, SCALE_SUM, BIAS_SUM = range(5)  # places in `scalars`
OVERLAP, UPDATES, COUNTS = range(5, 8)  # and those that it has only where there is an s


@helper(inline=False, fastmath={"reassoc", "contract"})
def dot(u: np.ndarray, v: np.ndarray) -> float:
    total = 0.0
    for i in range(len(u)):
        total += u[i] * v[i]
    return total


@helper(inline=False)
def add(xi: np.ndarray, amount: float, vector: np.ndarray) -> None:
    for i in range(len(xi)):
        vector[i] += amount * xi[i]


@helper()
def _add_input(point: Any, block: np.ndarray, j: int, xi: np.ndarray, amount: float, vector: np.ndarray) -> None:
    if point.binary:
        packed.add(block, j, amount, vector)
        for i in range(np.uint64(point.N), np.uint64(len(vector))):
            vector[i] = 0.0
    else:
        add(xi, amount, vector)


@helper(inline=False, fastmath={"reassoc", "contract"})
def _add_weighted_reals(xi: np.ndarray, amount: float, vector: np.ndarray, s: np.ndarray) -> float:
    square = 0.0
    for i in range(len(xi)):
        moved = vector[i] + amount * s[i] * xi[i]
        vector[i], square = moved, square + moved * moved
    return square


@helper(inline=False)
def _add_weighted(
    point: Any,
    block: np.ndarray,
    j: int,
    xi: np.ndarray,
    shift: float,
    B: np.ndarray,
    s: np.ndarray,
    amount: float,
    vector: np.ndarray,
) -> tuple[float, float]:
    """Add amount · s ξ. Returns vector·vector, and vector·B for binary clusters, whose ξ is its bits plus shift · B."""
    if not point.binary:
        return _add_weighted_reals(xi, amount, vector, s), 0.0
    if point.labels != CLUSTERS:
        return packed.add_weighted(block, j, amount, vector, s, 0.0, None)
    return packed.add_weighted(block, j, amount, vector, s, shift, B)


@helper(inline=False)
def parity(point: Any, block: np.ndarray, j: int, xi: np.ndarray) -> float:
    """The product of the signs of an input."""
    odd = np.uint64(0)
    if point.binary:
        for i in range(len(block)):
            odd ^= block[i, j]
        for half in range(6):
            odd ^= odd >> np.uint64(32 >> half)
        odd ^= np.uint64(point.N)  # set bits are the positive signs
    else:
        for i in range(len(xi)):
            odd ^= np.uint64(xi[i] < 0)
    return -sign(odd)


@helper()
def chosen(point: Any, k: int, p: int) -> int:
    """Which of p examples step k takes."""
    return int(uniform(word(point.input_key, k)) * p)


@helper()
def heated(point: Any, bits: np.uint64, sums: np.ndarray, guide: np.ndarray) -> int:
    """Which weight a kick takes: each with the chance s/N. The arrays are `Examples.heat_table`."""
    place = uniform(bits) * point.N
    i = int(place)
    if len(sums):
        i = guide[i]
        while sums[i] <= place:
            i += 1
    return i


@helper(inline=False)
def fill_block(point: Any, first: int, words: np.ndarray, block: np.ndarray) -> None:
    """The binary inputs of the steps from `first` on: from the set, or else fresh."""
    key, size = point.input_key, len(block)
    if len(words):
        for j in range(BLOCK):
            example = words[chosen(point, first + j, len(words))]
            for i in range(size):
                block[i, j] = example[i]
    else:
        for i in range(size):
            for j in range(BLOCK):
                block[i, j] = word(key, first * size + i * BLOCK + j)
    packed.clear_spare_bits(block, point.N)


@helper(inline=False)
def draw(key: np.uint64, first: int, xi: np.ndarray) -> None:
    for i in range(len(xi)):
        xi[i] = normal(word(key, first + i))


@helper()
def _holding_factor(point: Any, Q: float, along: float, kick_square: float) -> float:
    """The d at which |d J + a ξ|² + heat = init_norm², given along = a J·ξ and kick_square = a² ξ·ξ.

    To first order, d = 1 − λ/N with λ Q = η f J·ξ + η² f²/2 + T: Mace & Coolen's eq. 36 for one example.
    """
    room = point.init_norm * point.init_norm - kick_square - 2 * point.temperature / point.N
    return (math.sqrt(max(along * along + Q * room, 0.0)) - along) / Q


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
    squares: np.ndarray,
    labels: np.ndarray,
    shifts: np.ndarray,
    s: np.ndarray,
    sums: np.ndarray,
    guide: np.ndarray,
    runs: np.ndarray,
    target: np.ndarray,
    room: np.ndarray,
    w: np.ndarray,
    offset: np.ndarray,
    scalars: np.ndarray,
    block: np.ndarray,
    ahead: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Take steps. Without `labels`, examples are fresh, and Gaussian ones are made in row 0 of `reals`.

    Without `offset`, iterates are not summed. White noise needs no s, unless it is binary and in clusters. `ahead` has
    three rows with a number for the bits ξ of each input in the `block`: w·ξ, target·ξ and room for work. `target` is
    B, or for clusters sB, along which their centres move w. Vectors are `packed.padded`.
    """
    point = record[0]
    N, step, p = point.N, 1 / point.N, len(labels)
    scale, Q, theta = scalars[SCALE], scalars[SQUARE], scalars[BIAS]
    scale_sum, bias_sum = scalars[SCALE_SUM], scalars[BIAS_SUM]
    fields, teacher_fields, distances = ahead[0], ahead[1], ahead[2]
    weighted, clusters = len(s) > 0, point.labels == CLUSTERS
    # w·B for binary clusters, the updates in this block, and whether its fields are kept up to date by counting bits.
    overlap, updates, counts = 0.0, 0.0, point.binary != 0
    if weighted:
        overlap, updates, counts = scalars[OVERLAP], scalars[UPDATES], scalars[COUNTS] != 0
    kick = math.sqrt(2 * point.temperature * step)
    force_alone = kick == 0 and len(offset) == 0  # else a step has work to do even where f = 0
    eta, decay, row = point.eta, point.weight_decay, 0
    for k in range(first, last):
        if k & 1023 == 0:  # rounding errors in Q must not pile up
            Q = scale * scale * dot(w, w)
        if point.varying:
            eta, decay, row = rates(point, table, row, rule, schedule, (k + 0.5) / N, Q)

        mu, j = chosen(point, k, p) if p else 0, k & (BLOCK - 1)
        xi = reals[0 if point.binary else mu]
        shift = 0.0 if not clusters else shifts[mu] if len(shifts) else displacement(point, k)
        if point.binary:
            if j == 0:
                fill_block(point, k, words, block)
                if weighted:  # a run costs about as much at an update as a word does at every step
                    counts, updates = 0 < (updates + 1) * len(runs) < BLOCK * len(block), 0.0
                if not counts:
                    if not (p or clusters):
                        packed.fields(block, (B,), teacher_fields)
                elif p and not clusters:
                    packed.fields(block, (w,), ahead)
                else:
                    packed.fields(block, (w, target), ahead)
            if p:
                coming = words[chosen(point, k + BLOCK, p)]
                for i in range(0, len(coming), 8):
                    prefetch(coming, i)
            h, z, square = fields[j], teacher_fields[j], float(N)
            if weighted:
                h = (h if counts else packed.field(block, j, w)) + shift * overlap
        elif p:
            h, z, square = dot(xi, w), 0.0, squares[mu]
        else:
            draw(point.input_key, k * N, xi)
            if clusters:
                add(B[:N], shift, xi)
            h, z, square = dot(xi, w), dot(xi, B), dot(xi, xi)
        S = (
            labels[mu]
            if p
            else fresh_label(point, teacher, k, z, parity(point, block, j, xi) if point.labels == PARITY else 0.0)
        )
        h *= scale

        f = force_at(force, rule, h + theta, S)
        if f == 0 and decay == 0 and force_alone:
            continue
        d = 1 - decay * step
        if point.constraint == DECAY:
            along = h
            if weighted and f != 0:
                room[:] = 0.0
                square = _add_weighted(point, block, j, xi, shift, B, s, 1.0, room)[0]
                along = scale * dot(room, w)
            d = _holding_factor(point, Q, eta * step * f * along, (eta * step * f) ** 2 * square)
        scale, Q = d * scale, d * d * Q
        if not 1 / 16 < abs(scale) < 16:
            if len(offset):
                add(w, scale_sum, offset)
            for i in range(len(w)):
                w[i] *= scale
            for other in range(BLOCK):
                fields[other] *= scale
            scale, scale_sum, overlap = 1.0, 0.0, scale * overlap
        if f != 0 and weighted:
            a = eta * step * f
            square, overlap = _add_weighted(point, block, j, xi, shift, B, s, a / scale, w)
            Q, theta, updates = scale * scale * square, theta + point.bias_rate * a, updates + 1
            if counts:
                packed.weighted_distances(runs, block, j, s, distances)
                for other in range(BLOCK):
                    fields[other] += a / scale * (N - 2 * distances[other] + shift * teacher_fields[other])
            if len(offset):
                _add_weighted(point, block, j, xi, shift, B, s, -scale_sum * a / scale, offset)
        elif f != 0:
            a = eta * step * f
            amount = a / scale
            Q = abs(Q + a * (2 * d * h + a * square))  # rounding can take a Q of 0 below it
            theta += point.bias_rate * a
            _add_input(point, block, j, xi, amount, w)
            if point.binary:
                packed.distances(block, j, distances)
                for other in range(BLOCK):
                    fields[other] += amount * (N - 2 * distances[other])
            if len(offset):
                _add_input(point, block, j, xi, -scale_sum * amount, offset)
        if kick > 0:
            heat = word(point.heat_key, k)
            i, change = heated(point, heat, sums, guide), kick * sign(heat)
            Q = abs(Q + change * (2 * scale * w[i] + change))
            w[i] += change / scale
            if weighted:
                overlap += change / scale * B[i]
            if counts:
                for other in range(BLOCK):
                    fields[other] += change / scale * sign(block[i >> 6, other] >> np.uint64(i & 63))
            if len(offset):
                offset[i] -= scale_sum * change / scale
        if point.constraint == NORMALIZE:
            scale, Q = scale * point.init_norm / math.sqrt(Q), point.init_norm * point.init_norm
        scale_sum, bias_sum = scale_sum + scale, bias_sum + theta
        if ending(Q, theta) != GOOD:
            break
    scalars[SCALE], scalars[SQUARE], scalars[BIAS] = scale, Q, theta
    scalars[SCALE_SUM], scalars[BIAS_SUM] = scale_sum, bias_sum
    if weighted:
        scalars[OVERLAP], scalars[UPDATES], scalars[COUNTS] = overlap, updates, counts
    return ending(Q, theta)
