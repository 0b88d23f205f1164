"""Roots and minima of many one-dimensional functions at once. A row's result does not depend on the others."""

from collections.abc import Callable

import numpy as np

# f(λ, rows) for flat arrays of the same length.
RowFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


def scan(f: RowFunction, grid: np.ndarray) -> np.ndarray:
    """f on a grid (rows, λ), skipping its NaNs."""
    values = np.full(grid.shape, np.nan)
    rows, columns = np.nonzero(~np.isnan(grid))
    values[rows, columns] = f(grid[rows, columns], rows)
    return values


def roots(f: RowFunction, rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where f changes sign in each bracket, by Chandrupatla's method. A jump counts as a root."""
    from scipy.optimize.elementwise import find_root

    if not len(rows):
        return low
    found = find_root(f, (low, high), args=(rows,), tolerances={"xrtol": 1e-10}, maxiter=200)
    # A bracket is lost only if f is 0 to rounding at one end.
    nearer = np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), *found.bracket)
    return np.where(found.success, found.x, nearer)


def vertex(x: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest point of the parabola through each three neighbours along the last axis, kept between them."""
    slopes = np.diff(f) / np.diff(x)
    left, middle, right = x[..., :-2], x[..., 1:-1], x[..., 2:]
    curvature = np.diff(slopes) / (right - left)
    slope = slopes[..., :-1] + curvature * (middle - left)
    shift = np.clip(np.where(curvature > 0, -slope / (2 * curvature), 0), left - middle, right - middle)
    return middle + shift, f[..., 1:-1] + shift * (slope + curvature * shift)


def _valleys(f: np.ndarray) -> np.ndarray:
    return (f[:, 1:-1] < f[:, :-2]) & (f[:, 1:-1] <= f[:, 2:])


def lowest(f: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(x, f) at the least value of a smooth f in each row of an even grid x. Its deepest valley is refined."""
    values, row = f(x), np.arange(len(x))
    places, depths = vertex(x, values)
    centre = places[row, np.where(_valleys(values), depths, np.inf).argmin(axis=1), None]
    width = x[:, 1:2] - x[:, :1]
    for shrink in (2, 8, 64, 1024):
        triple = centre + width / shrink * np.array([-1, 0, 1])
        found = f(triple)
        x, values = np.hstack([x, triple]), np.hstack([values, found])
        centre = np.clip(vertex(triple, found)[0], centre - width / shrink, centre + width / shrink)
    best = values.argmin(axis=1)
    return x[row, best], values[row, best]


def last_negative(f: RowFunction, grid: np.ndarray) -> np.ndarray:
    """The largest λ with f < 0: 0 if there is none, and inf if f is negative at the end of the grid.

    Each row of the grid ascends and is padded with NaN. A window of negative values that falls between two
    grid points is found from the valley that it leaves in f.
    """
    from scipy.optimize.elementwise import find_minimum

    values = scan(f, grid)
    inside = np.where(values < 0, grid, 0).max(axis=1)
    near_miss = _valleys(values) & (vertex(np.log(grid), values)[1] < 0.8 * values[:, 1:-1])
    rows, columns = np.nonzero(near_miss & (grid[:, :-2] > inside[:, None]))
    if len(rows):
        bracket = tuple(grid[rows, columns + i] for i in range(3))
        floor = find_minimum(f, bracket, args=(rows,), tolerances={"xrtol": 1e-5}, maxiter=40)
        np.maximum.at(inside, rows, np.where(floor.f_x < 0, floor.x, 0))
    outside = np.where(grid > inside[:, None], grid, np.inf).min(axis=1)
    rows = np.flatnonzero((inside > 0) & np.isfinite(outside))
    result = np.where(inside > 0, np.inf, 0)
    result[rows] = roots(f, rows, inside[rows], outside[rows])
    return result
