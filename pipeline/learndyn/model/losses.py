"""The mean of a loss function ℓ(x, S) over fresh examples, for a student with x = Rz + Pw + θ.

The innermost integral runs along x. Gaussian variables are merged into it wherever the labels and the loss allow.
"""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from learndyn.functions.compiled import NAN_X, RAISED, Compiled, call_at
from learndyn.functions.definition import UserFunction
from learndyn.functions.jit import kernel
from learndyn.model import labels, panels
from learndyn.model.inputs import mixture_of
from learndyn.model.panels import EDGES, LAST_COEFFICIENTS, NODES, WEIGHTS
from learndyn.model.point import Point
from learndyn.model.teachers import LINEAR

_TOLERANCE = 1e-6  # of the outermost of several integrals; each one further in gets a tenth
_NEGLIGIBLE = 1e-12  # the density at which a loss may be no number
_AROUND = np.array([-8.0, -2.0, 2.0, 8.0])


@kernel(_nrt=False)
def _panel(address: int, state: np.ndarray, line: np.ndarray, low: float, high: float) -> tuple[float, float, float]:
    """The integral over a panel, that of the integrand's size, and the error."""
    centre, width, S, offset, slope = line[0], line[1], line[2], line[3], line[4]
    total = size = first = second = third = 0.0
    for k in range(len(NODES)):
        w = (high + low) / 2 + (high - low) / 2 * NODES[k]
        density = math.exp(-w * w / 2) * (1.0 if offset == math.inf else math.erfc(-(offset + slope * w) / 2**0.5) / 2)
        was_sound = math.isnan(state[NAN_X])
        value = density * call_at(address, state, centre + width * w, S)
        if not math.isfinite(value) and density < _NEGLIGIBLE and was_sound and state[RAISED] != 1:
            value, state[NAN_X] = 0.0, math.nan
        total, size = total + WEIGHTS[k] * value, size + WEIGHTS[k] * abs(value)
        first += LAST_COEFFICIENTS[0, k] * value
        second += LAST_COEFFICIENTS[1, k] * value
        third += LAST_COEFFICIENTS[2, k] * value
    scale = (high - low) / math.sqrt(8 * math.pi)
    return scale * total, scale * size, scale * (abs(first) + abs(second) + abs(third))


@kernel
def _along(address: int, state: np.ndarray, lines: np.ndarray, tolerance: float) -> np.ndarray:
    """For each row (centre, width, S, offset, slope): ⟨Φ(offset + slope·w) ℓ(centre + width·w, S)⟩ over w."""
    found, stack = np.zeros(len(lines)), np.empty((200, 4))
    for i, line in enumerate(lines):
        edges = EDGES
        if abs(line[4]) > 2:  # or a narrow peak beside the label's edge could lie between the nodes
            edges = np.append(edges, (_AROUND - line[3]) / line[4])
        if line[1] > 2:  # and so could the loss's own features, which lie near x = 0 or x = S
            edges = np.append(edges, (np.append(_AROUND, _AROUND + line[2]) - line[0]) / line[1])
        if len(edges) > len(EDGES):
            edges = np.unique(np.minimum(np.maximum(edges, EDGES[0]), EDGES[-1]))
        count, size = len(edges) - 1, 0.0
        for j in range(count):
            total, part, error = _panel(address, state, line, edges[j], edges[j + 1])
            stack[j, 0], stack[j, 1], stack[j, 2], stack[j, 3], size = edges[j], edges[j + 1], total, error, size + part
        for _ in range(10_000):
            if count == 0:
                break
            count -= 1
            low, high, total, error = stack[count, 0], stack[count, 1], stack[count, 2], stack[count, 3]
            if not error > tolerance * size or high - low < 1e-13:
                found[i] += total
                continue
            for a, b in ((low, (low + high) / 2), ((low + high) / 2, high)):
                total, part, error = _panel(address, state, line, a, b)
                stack[count, 0], stack[count, 1], stack[count, 2], stack[count, 3] = a, b, total, error
                count, size = count + 1, max(size, part)
        found[i] += stack[:count, 2].sum()  # all that is left is the rounding noise of the user's formula
    return found


@functools.lru_cache(256)
def _is_residual(loss: UserFunction, arguments: tuple[float, ...]) -> bool:
    """Whether ℓ depends on x − S alone, as in regression."""
    half = np.geomspace(1e-3, 1e3, 150)
    gap, S = np.r_[-half, half][:, None], np.r_[0, -half[::6], half[::6]]
    values = Compiled(loss, arguments).unchecked(gap + S, S)
    return np.allclose(values, values[:, :1], 1e-8, 1e-11 * abs(values[abs(gap[:, 0]) < 1]).max())


@functools.lru_cache(256)
def _is_quadratic_in_label(loss: UserFunction, arguments: tuple[float, ...]) -> bool:
    """As the squared error of any output is."""
    half = np.geomspace(1e-2, 1e2, 40)
    x, S = np.r_[-half, half][:, None, None], np.multiply.outer([0.01, 1, 100], np.linspace(-7.1, 7.3, 61))
    values = Compiled(loss, arguments).unchecked(x, S)
    return bool((abs(np.diff(values, 3)) <= 1e-11 * abs(values).max(axis=-1, keepdims=True)).all())


def mean_loss(point: Point, loss: UserFunction, R: np.ndarray, P: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """For finite students, given as arrays of one dimension. `loss` takes the keywords of the point's rule."""
    arguments = point.rule_arguments if loss.keywords else ()
    compiled, phi, sigma = Compiled(loss, arguments), point.teacher_bias, point.teacher_noise
    flip = point.label_noise if point.has_teacher else 0.5

    if labels.has_no_mean(point.labels, functools.partial(compiled.unchecked, 0.0)):
        return np.full(len(R), math.inf)

    def along(tolerance: float, *line: ArrayLike) -> np.ndarray:
        lines = np.column_stack(np.broadcast_arrays(*(*line, math.inf, 0.0)[:5])).astype(float)
        found = _along(compiled.address, compiled.state, lines, tolerance)
        compiled.check()
        return found

    def signs(turn: int) -> np.ndarray:
        """Given u = (x − θ)/|J|, the noisy y is Gaussian."""
        norm = np.hypot(R, P)
        cosine, sine = R / np.where(norm, norm, 1), np.where(norm, P, 1) / np.where(norm, norm, 1)
        width = np.maximum(np.hypot(sine, sigma), 1e-14)
        return np.add(*(along(1e-10, bias, norm, turn * S, S * phi / width, S * cosine / width) for S in (-1, 1)))

    def linear(turn: int) -> np.ndarray:
        if _is_residual(loss, arguments):
            return along(1e-10, bias - turn * phi, np.sqrt((R - turn) ** 2 + P**2 + sigma**2), 0.0)
        spread = math.hypot(1, sigma)  # given S, the field is Gaussian
        width = np.hypot(P, R * sigma / spread)
        return panels.means(
            lambda i, u: along(_TOLERANCE / 10, bias[i] + R[i] * u / spread, width[i], turn * (phi + spread * u)),
            len(R),
            _TOLERANCE,
        )

    def smoothed(gap: np.ndarray, width: ArrayLike) -> np.ndarray:
        return along(_TOLERANCE / 1000, gap, width, 0.0)

    tables: dict[float, panels.Table] = {}

    def of_gap(gap: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """`smoothed` from a table for each student, since the teacher's noise needs it at 10,000 gaps."""
        found = np.empty(len(gap))
        for width in np.unique(widths).tolist():
            own = gap[mine := widths == width]
            if width not in tables or own.min() < tables[width].edges[0] or own.max() > tables[width].edges[-1]:
                edges = np.linspace(own.min() - 1, own.max() + 1, 5)
                tables[width] = panels.resolved(functools.partial(smoothed, width=width), edges, _TOLERANCE / 10, 1e-6)
            found[mine] = tables[width](own)
        return found

    def given_output(x: np.ndarray, width: np.ndarray, T: np.ndarray) -> np.ndarray:
        """Over w and the teacher_noise."""
        inner = _TOLERANCE / 10 / (10 if point.labels.asks else 1)
        if _is_residual(loss, arguments):
            return (of_gap if point.labels.asks else smoothed)(x - T, np.hypot(width, sigma))
        if not sigma:
            return along(inner, x, width, T)
        if _is_quadratic_in_label(loss, arguments):  # two values of g then give the exact mean
            return (along(inner, x, width, T - sigma) + along(inner, x, width, T + sigma)) / 2
        return panels.means(lambda i, g: along(inner / 10, x[i], width[i], T[i] + sigma * g), len(x), inner)

    def of_function(turn: int) -> np.ndarray:
        table = None if labels.are_real(point) else labels.mean_sign(point.labels, phi, 0.0)

        def given_z(group: np.ndarray, i: np.ndarray, z: np.ndarray) -> np.ndarray:
            x, width = bias[group[i]] + R[group[i]] * z, P[group[i]]
            if table:
                return np.add(*((1 + S * table(z)) / 2 * along(_TOLERANCE / 10, x, width, turn * S) for S in (-1, 1)))
            return labels.given_z(
                point.labels, phi, z, lambda j, T: given_output(x[j], width[j], turn * T), _TOLERANCE / 10
            )

        edges = table.edges if table else labels.z_edges(point)
        groups = np.array_split(np.arange(len(R)), -(-len(R) // 8))  # nested integrals take memory
        return np.concatenate([panels.means(functools.partial(given_z, g), len(g), _TOLERANCE, edges) for g in groups])

    def of_mixture(turn: int) -> np.ndarray:
        z, S, chance, width = mixture_of(point)
        students = zip(R, np.hypot(P, width * R), bias, strict=True)
        return np.array([chance @ along(1e-10, theta + r * z, spread, turn * S) for r, spread, theta in students])

    mean = of_function if point.labels.function else linear if point.labels == LINEAR else signs
    mean = of_mixture if point.is_mixture else mean
    return np.sum([chance * mean(turn) for turn, chance in ((1, 1 - flip), (-1, flip)) if chance], axis=0)
