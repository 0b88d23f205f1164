"""Linear equations dz/dt = A(t) z + b(t) along a known trajectory, by Radau IIA collocation.

The method has order 5 and damps stiff modes, and all intervals are solved at once (Hairer & Wanner 1996, IV.5).
"""

import math

import numpy as np

_NODES = np.array([(4 - math.sqrt(6)) / 10, (4 + math.sqrt(6)) / 10, 1.0])
_POWERS = np.arange(1, 4)
_TABLEAU = (_NODES[:, None] ** _POWERS / _POWERS) @ np.linalg.inv(_NODES[:, None] ** (_POWERS - 1))


def stage_times(grid: np.ndarray) -> np.ndarray:
    """The times (intervals, 3) at which A and b are needed."""
    return np.minimum(grid[:-1, None] + np.diff(grid)[:, None] * _NODES, grid[1:, None])


def subdivide(grid: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The grid with each interval cut into that many equal parts."""
    parts = np.maximum(np.ceil(parts), 1).astype(int)
    within = np.arange(parts.sum()) - np.repeat(np.cumsum(parts) - parts, parts)
    return np.unique(np.r_[np.repeat(grid[:-1], parts) + within * np.repeat(np.diff(grid) / parts, parts), grid[-1]])


def propagate(grid: np.ndarray, A: np.ndarray, b: np.ndarray) -> np.ndarray:
    """At each time of the grid, the matrix that takes (z, 1) at the first time to (z, 1) there.

    A is (intervals, 3, n, n) and b is (intervals, 3, n).
    """
    count, _, n = b.shape
    weights = np.diff(grid)[:, None, None] * _TABLEAU
    system = np.eye(3 * n) - np.einsum("kij,kjab->kiajb", weights, A).reshape(count, 3 * n, 3 * n)
    sources = np.empty((count, 3 * n, n + 1))
    sources[:, :, :n] = np.tile(np.eye(n), (3, 1))
    sources[:, :, n] = (weights @ b).reshape(count, 3 * n)
    maps = np.tile(np.eye(n + 1), (count + 1, 1, 1))
    maps[1:, :n] = np.linalg.solve(system, sources)[:, 2 * n :]
    for k in range(count):
        maps[k + 1] = maps[k + 1] @ maps[k]
    return maps
