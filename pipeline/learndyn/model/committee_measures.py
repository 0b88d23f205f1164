"""What a committee machine scores on fresh examples. Its fields are x = R y + u, with u Gaussian of covariance P.

- The square loss on a teacher network's linear labels comes from the table G of `pairs`, to about 1e-11 of ⟨S²⟩.
- Any other loss is a mean over fixed Sobol points. Up to K + M = 8 it is good to 0.1% to 0.5% of its value.
- An error is integrated along fixed Sobol lines that cross both decision boundaries. Up to K + M = 8 it is good to
  0.2% to 0.4% of its value, however small. An output of exactly 0 is half an error.

For clusters the one field y has the mean C·separation, and each cluster C = ±1 takes half of the points and lines.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from learndyn.functions.compiled import call_at, call_on_fields
from learndyn.functions.jit import kernel
from learndyn.model import labels, pairs
from learndyn.model.committee import specialization, teacher_activation, unflipped
from learndyn.model.force import compiled, compiled_loss
from learndyn.model.point import Point
from learndyn.model.teachers import CLUSTERS, LINEAR
from learndyn.model.units import Activation, value_at

POINTS = 2**14
LINES = 2**10
_SCAN = 16  # intervals of a line, at whose ends the signs are first compared
_REACH = 8.0  # of a line through a cluster, in its widths
_PARTS = 15.5  # a whole number would tie with the bisection's own lengths, and let rounding decide
_NETWORK, _ONE_FIELD, _FIELDS = range(3)


@functools.lru_cache(40)
def sobol_normals(count: int, dimensions: int, scrambling: int = 0) -> np.ndarray:
    """Quasi-random standard normals, one point in each row, with exactly the right means and covariances."""
    from scipy.stats import qmc  # slow to import

    z = ndtri(qmc.Sobol(dimensions, seed=scrambling).random(count) + 2.0**-31)
    z -= z.mean(axis=0)
    if count >= 8 * dimensions:
        z = z @ np.linalg.inv(root(z.T @ z / count))
    z.flags.writeable = False
    return z


def root(P: np.ndarray) -> np.ndarray:
    """The symmetric square root, which treats all units alike and is continuous where P is singular."""
    values, vectors = np.linalg.eigh(P)
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


def noises(point: Point) -> int:
    """How many standard normals a label needs besides its fields: a teacher's `noise`, and ν."""
    return bool(point.labels.asks) + bool(point.teacher_noise)


def labels_of(point: Point, y: np.ndarray, extra: np.ndarray) -> np.ndarray:
    """S before any flip, from the fields and a column for each of `noises`. Without a teacher it is 1."""
    if not point.has_teacher:
        return np.ones(len(y))
    return unflipped(point, y, extra[:, 0] if point.labels.asks else 0.0, extra[:, -1] if point.teacher_noise else 0.0)


def flip_chance(point: Point) -> float:
    return point.label_noise if point.has_teacher else 0.5


def has_pair_loss(point: Point) -> bool:
    """Whether `loss` is the squared error on the teacher network's output."""
    return point.labels == LINEAR and point.rule.output == "linear" and not point.rule.loss


def _pair_losses(point: Point, R: np.ndarray, P: np.ndarray, a: np.ndarray) -> list[float]:
    tables, (K, M), found = pairs.Pairs(point), point.units, []
    for i in range(len(R)):
        G = tables(pairs.covariance(R[i], P[i]), slopes=False)[0]
        w = np.concatenate((-a[i], np.full(M, point.teacher_head)))
        flipped = 4 * point.label_noise * (a[i] @ G[:K, K:] @ w[K:])
        found.append((max(w @ G @ w + flipped, 0.0) + point.teacher_noise**2) / 2)
    return found


def _clusters(point: Point) -> list[tuple[float, float]]:
    """Each cluster C that occurs, with its share."""
    return [(C, share) for C, share in ((1.0, point.class_fraction), (-1.0, 1 - point.class_fraction)) if share]


def _sampled_losses(point: Point, R: np.ndarray, P: np.ndarray, a: np.ndarray, scrambling: int) -> list[float]:
    (K, M), g, flip = point.units, Activation.of(point.activation), flip_chance(point)
    if point.labels == CLUSTERS:
        z, centre = sobol_normals(POINTS // 2, 1 + K, scrambling), point.separation * np.eye(1 + K)[0]
        samples = [(share, z + C * centre, np.full(len(z), C)) for C, share in _clusters(point)]
    else:
        z = sobol_normals(POINTS, M + K + noises(point), scrambling)
        samples = [(1.0, z[:, : M + K], labels_of(point, z[:, :M], z[:, M + K :]))]
    own = compiled_loss(point) if point.rule.loss else None

    def mean(o: np.ndarray, S: np.ndarray) -> float:
        return np.mean(own(o, S) if own else (S - (np.tanh(o) if point.rule.output == "tanh" else o)) ** 2 / 2)

    found = [0.0] * len(R)
    for i, (share, z, S) in itertools.product(range(len(R)), samples):
        o = g(z @ np.vstack((R[i].T, root(P[i])))) @ a[i]
        found[i] += share * ((1 - flip) * mean(o, S) + (flip * mean(o, -S) if flip else 0.0))
    return found


class _Side(NamedTuple):
    """A student or a teacher along some lines. On line i its fields are starts[i] + t·slopes."""

    kind: int
    address: int
    state: np.ndarray
    heads: np.ndarray
    starts: np.ndarray
    slopes: np.ndarray
    noise: np.ndarray
    added: np.ndarray


@kernel(_nrt=False)
def _output(side: _Side, line: int, t: float, fields: np.ndarray) -> float:
    total = side.added[line]
    for k in range(len(side.slopes)):
        h = side.starts[line, k] + t * side.slopes[k]
        if side.kind == _NETWORK:
            total += side.heads[k] * value_at(side.address, side.state, h)
        else:
            fields[k] = h
    if side.kind == _ONE_FIELD:
        return total + call_at(side.address, side.state, fields[0], side.noise[line])
    return total + call_on_fields(side.address, side.state, fields, side.noise[line]) if side.kind == _FIELDS else total


@kernel
def _disagreement(student: _Side, teacher: _Side, scans: np.ndarray) -> float:
    """The mean over the lines of the chance that the signs differ, with t standard normal.

    Each change of sign is bisected to a small part of its distance from the next, so that a thin wedge is resolved.
    """
    total, fields = 0.0, np.empty(len(teacher.slopes))
    for line in range(len(scans)):
        low, below = scans[line, 0], 0.0
        o, S = np.sign(_output(student, line, low, fields)), _output(teacher, line, low, fields) > 0
        for end in scans[line, 1:]:
            end_o, end_S = np.sign(_output(student, line, end, fields)), _output(teacher, line, end, fields) > 0
            while (o, S) != (end_o, end_S):
                start, next_change, high, high_o, high_S = low, end, end, end_o, end_S
                while high - low > max(min(low - start, next_change - high) / _PARTS, 1e-13):
                    t = (low + high) / 2
                    new_o = np.sign(_output(student, line, t, fields)) if high_o != o else o
                    new_S = _output(teacher, line, t, fields) > 0 if high_S != S else S
                    if (new_o, new_S) == (o, S):
                        low = t
                    else:
                        if high_o != o and high_S != S:  # the other change may lie just beyond t
                            next_change = t
                        high, high_o, high_S = t, new_o, new_S
                above = 0.5 * math.erfc(-(low + high) / math.sqrt(8))
                total += (1 - (o if S else -o)) / 2 * (above - below)
                low, below, o, S = high, above, high_o, high_S
            low = end
        total += (1 - (o if S else -o)) / 2 * (1 - below)
    return total / len(scans)


def _cluster_errors(point: Point, R: np.ndarray, P: np.ndarray, a: np.ndarray, scrambling: int) -> list[float]:
    """The lines through a cluster follow the output's mean gradient, and the label is the same all along them."""
    g, normals = Activation.of(point.activation), sobol_normals(LINES // 2, point.hidden + 2, scrambling)
    z, none, empty = normals[:, :-1], np.zeros(len(normals)), np.empty(0)
    scans = np.linspace(-_REACH, _REACH, 2 * _SCAN + 1) + (ndtr(normals[:, -1:]) - 0.5) * _REACH / _SCAN
    found = [0.0] * len(R)
    for i, (C, share) in itertools.product(range(len(R)), _clusters(point)):
        J, centre = np.hstack((R[i], root(P[i]))), C * point.separation * R[i, :, 0]
        direction = _unit(g(centre + z @ J.T) @ a[i] @ z)
        starts = centre + (z - np.outer(z @ direction, direction)) @ J.T
        student = _Side(_NETWORK, g.address, g.state, a[i], starts, J @ direction, none, none)
        label = _Side(_NETWORK, g.address, g.state, empty, starts, empty, none, none + C)
        found[i] += share * _disagreement(student, label, scans)
    g.check()
    return found


def _errors(point: Point, R: np.ndarray, P: np.ndarray, a: np.ndarray, scrambling: int, noisy: bool) -> list[float]:
    """The chance that the output and the label differ in sign, before any flip."""
    if point.labels == CLUSTERS:
        return _cluster_errors(point, R, P, a, scrambling)
    (K, M), g, none = point.units, Activation.of(point.activation), np.zeros(LINES)
    normals = sobol_normals(LINES, M + K + 2, scrambling)
    z, noise, added = normals[:, :-2], none, none
    if noisy:
        noise, added = normals[:, -1].copy(), point.teacher_noise * normals[:, -2]
    function = point.labels.function
    T = compiled(point.labels) if function else Activation.of(teacher_activation(point))
    kind = _NETWORK if not function else _FIELDS if function.signature.fields else _ONE_FIELD
    # Each line's scan is shifted, so that the errors of stopping after a few halvings cancel.
    inner = 1.5 * ndtri((np.arange(_SCAN - 1) + ndtr(normals[:, :1] * 1e3 % 6 - 3)) / (_SCAN - 1))
    scans = np.column_stack((none - 6.5, inner.clip(-6, 6), none + 6.5))
    leaning = np.r_[np.sqrt(np.arange(M) + M) if function else np.ones(M), np.zeros(K)]
    found = []
    for i in range(len(R)):
        J = np.hstack((R[i], root(P[i])))
        mean = _unit(a[i] @ J)
        direction = _unit(_unit(leaning) + math.copysign(1, mean @ leaning) * mean)  # between the boundaries' normals
        starts = z - np.outer(z @ direction, direction)
        student = _Side(_NETWORK, g.address, g.state, a[i], starts @ J.T, J @ direction, none, none)
        heads, fields = np.full(M, point.teacher_head), starts[:, :M].copy()
        teacher = _Side(kind, T.address, T.state, heads, fields, direction[:M].copy(), noise, added)
        found.append(_disagreement(student, teacher, scans))
    g.check()
    T.check()
    return found


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1.0)


def seconds(point: Point) -> float:
    """Roughly what `measure` takes for each time."""
    if point.data:
        return 2e-5
    K, M = point.units
    loss = pairs.seconds(point) if has_pair_loss(point) else 3e-8 * POINTS * (K + 1) * point.rule.has_loss
    return 2e-5 + loss + (0.0 if labels.are_real(point) else 7e-7 * LINES * (K + M) * (1 + bool(noises(point))))


def measure(
    point: Point, R: ArrayLike, P: ArrayLike, a: ArrayLike, overlaps: bool = False, scrambling: int = 0
) -> dict[str, np.ndarray]:
    """Every variable that the students R (times, K, M), P (times, K, K) and a (times, K) fix.

    `gen_error` is there if the labels are signs, and then at α = inf `train_error` too. `loss` is there if the rule has
    one. `overlaps` adds `Q_matrix`, `R_matrix` and `head_weights`. A student that has blown up has only its Q.
    Another `scrambling` takes other Sobol points, so the scatter over several shows their error.
    R is taken with unit vectors, and reported times `teacher_length`. The errors and the loss of data need their rows.
    """
    R, P, a = (np.array(part, float, order="C") for part in (R, P, a))
    with np.errstate(over="ignore", invalid="ignore"):
        Q = P + R @ R.swapaxes(1, 2)
        values = {
            "Q": np.einsum("tkk->t", Q) / Q.shape[1],
            "head": a.mean(axis=1),
            "specialization": specialization(R, P),
        }
        finite = abs(Q).sum(axis=(1, 2)) + abs(a).sum(axis=1) < 1e50
    if overlaps:
        values |= {"Q_matrix": Q, "R_matrix": point.teacher_length * R, "head_weights": a}
    if point.data:
        return values
    students, found = (R[finite], P[finite], a[finite]), {}
    if point.rule.has_loss:
        exact = has_pair_loss(point)
        found["loss"] = np.array(
            _pair_losses(point, *students) if exact else _sampled_losses(point, *students, scrambling)
        )
    if not labels.are_real(point):
        error = np.zeros(finite.sum())
        if point.has_teacher:
            error = found["gen_error"] = np.array(_errors(point, *students, scrambling, noisy=False))
        if point.complete_set:
            error = np.array(_errors(point, *students, scrambling, noisy=True)) if noises(point) else error
            found["train_error"] = flip_chance(point) + (1 - 2 * flip_chance(point)) * error
    for name, value in found.items():
        values[name] = np.full(len(R), np.nan)
        values[name][finite] = value
    return values
