"""The teachers, the start and the labels of a committee machine. With K = M = 1 they are those of the perceptron."""

import itertools

import numpy as np

from learndyn.model.committee import aligned_start, teacher_input
from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point
from learndyn.simulation import problem
from learndyn.simulation.problem import Stream

_TURNS, _SIGNED = 30, 256  # of `_nearly_with_powers`: its turns, and the modes whose signs it chooses


def orthonormalized(rows: np.ndarray) -> np.ndarray:
    """The result of Gram and Schmidt's method. A row that depends on those before it gives some further direction."""
    basis, triangle = np.linalg.qr(rows.swapaxes(-1, -2))
    signs = np.where(triangle.diagonal(axis1=-2, axis2=-1) < 0, -1.0, 1.0)
    return np.ascontiguousarray(basis.swapaxes(-1, -2) * signs[..., None])


def has_few_copies(point: Point) -> bool:
    """Whether a mode of the spectrum has too few copies to hold M orthogonal parts."""
    return point.has_spectrum and point.units[1] * point.mode_count > point.N


def _with_powers(B: np.ndarray, powers: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(B, axis=-1, keepdims=True)
    return B * np.sqrt(powers)[:, None] / np.where(lengths, lengths, 1)


def _nearly_with_powers(B: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Orthonormal rows from B (M, mode, copy): give it its powers and go to the nearest such rows, by turns.

    No turn can change a sign, so those in the strongest modes are first chosen to cancel the teachers' overlaps.
    """
    B, strongest = _with_powers(B, powers), np.argsort(-powers, kind="stable")[:_SIGNED]
    others = np.delete(B, strongest, axis=1).reshape(len(B), -1)
    overlaps = others @ others.T
    for mode, m in itertools.product(strongest, range(1, len(B))):
        added = B[:m, mode] @ B[m, mode]
        sign = -1.0 if overlaps[m, :m] @ added > 0 else 1.0
        B[m, mode] *= sign
        overlaps[m, :m] += sign * added
    for _ in range(_TURNS if B.shape[-1] > 1 else 1):
        left, _, right = np.linalg.svd(_with_powers(B, powers).reshape(len(B), -1), full_matrices=False)
        B = (left @ right).reshape(B.shape)
    return B


def teachers(point: Point) -> np.ndarray:
    """B (M, N), with orthonormal rows. With a spectrum their parts within each mode are orthogonal, and of power w."""
    if point.data:
        return problem.teacher(point)[None]
    B = problem.generator(point, Stream.TEACHER).standard_normal((point.units[1], point.N))
    if not point.has_spectrum:
        return orthonormalized(B)
    powers = spectrum_of(point).powers
    B = B.reshape(len(B), len(powers), -1)
    if has_few_copies(point):
        return _nearly_with_powers(B, powers).reshape(len(B), -1)
    return (orthonormalized(B.swapaxes(0, 1)).swapaxes(0, 1) * np.sqrt(powers)[:, None]).reshape(len(B), -1)


def start_coordinates(point: Point) -> tuple[np.ndarray, np.ndarray]:
    """R and a lower triangular L, the coordinates of J(0) along the teachers and along K axes across them.

    A random direction is that of N normal numbers: some on the axes in use, and a length χ on one new axis.
    """
    if point.start == "exact":
        R, P, _ = aligned_start(point)
        return R, np.sqrt(P)
    (K, M), random = point.units, problem.generator(point, Stream.START_ANGLE)
    J = np.zeros((K, M + K))
    for k in range(K):
        J[k, : M + k] = random.standard_normal(M + k)
        J[k, M + k] = np.sqrt(random.chisquare(point.N - M - k))
    J *= point.init_norm / np.linalg.norm(J, axis=1, keepdims=True)
    return J[:, :M].copy(), J[:, M:].copy()


def start(point: Point, B: np.ndarray) -> np.ndarray:
    """J(0) (K, N), with exactly those coordinates. With a spectrum, what is random is isotropic before whitening."""
    directions = problem.generator(point, Stream.START).standard_normal((point.hidden, point.N))
    if point.has_spectrum:
        directions *= np.sqrt(problem.variances(point))
        if point.start == "random" or not point.init_norm:
            return point.init_norm * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.hstack(start_coordinates(point)) @ orthonormalized(np.vstack([B, directions]))


def start_head(point: Point) -> np.ndarray:
    """a(0)."""
    return np.full(point.hidden, float(point.init_head))


def labels(
    point: Point, y: np.ndarray, given: np.ndarray | None = None, fresh: np.random.Generator | None = None
) -> np.ndarray:
    """`problem.labels` for the fields y (examples, M). The teacher network's output takes the place of z."""
    return problem.labels(point, y[:, 0] if point.is_mixture else teacher_input(point, y), given, fresh)
