"""The teachers, the start and the labels of a committee machine. With K = M = 1 they are those of the perceptron."""

import numpy as np

from learndyn.model.committee import aligned_start, teacher_input
from learndyn.model.point import Point
from learndyn.simulation import problem
from learndyn.simulation.problem import Stream


def orthonormalized(rows: np.ndarray) -> np.ndarray:
    """The result of Gram and Schmidt's method. A row that depends on those before it gives some further direction."""
    basis, triangle = np.linalg.qr(rows.T)
    return np.ascontiguousarray((basis * np.where(triangle.diagonal() < 0, -1.0, 1.0)).T)


def teachers(point: Point) -> np.ndarray:
    """B (M, N), with orthonormal rows."""
    return orthonormalized(problem.generator(point, Stream.TEACHER).standard_normal((point.units[1], point.N)))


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
    """J(0) (K, N), with exactly those coordinates."""
    directions = problem.generator(point, Stream.START).standard_normal((point.hidden, point.N))
    return np.hstack(start_coordinates(point)) @ orthonormalized(np.vstack([B, directions]))


def start_head(point: Point) -> np.ndarray:
    """a(0)."""
    return np.full(point.hidden, float(point.init_head))


def labels(
    point: Point, y: np.ndarray, parity: np.ndarray | None = None, fresh: np.random.Generator | None = None
) -> np.ndarray:
    """`problem.labels` for the fields y (examples, M). The teacher network's output takes the place of z."""
    return problem.labels(point, teacher_input(point, y), parity, fresh)
