"""One pass of the effective process over a grid, with its measurements."""

import numpy as np
from scipy.special import ndtr

from learndyn.engine.curves import Request
from learndyn.model.force import Force
from learndyn.model.point import Point
from learndyn.theory.dmft.draws import Draws
from learndyn.theory.dmft.grid import Grid
from learndyn.theory.dmft.process import Process, is_stochastic
from learndyn.theory.dmft.response import response
from learndyn.theory.dmft.spectrum_process import new_process
from learndyn.theory.set_loss import mean_loss

Record = dict[str, np.ndarray]  # R, P, bias, train_error, test_error and the requested outputs; time comes first
UNRESOLVED = "unresolved"  # in a record, see `_unresolved`


class Crowded(Exception):
    """A run had too few samples for some node of the spectrum. `load` says by what factor."""

    def __init__(self, load: float) -> None:
        self.load = load


def field_density(
    request: Request, x: np.ndarray, y: np.ndarray, norm: float, weights: np.ndarray | None = None
) -> np.ndarray:
    """The density of (x/|J|, y), from samples whose weights have mean 1."""
    if not norm > 0:
        return np.full((request.field_bins,) * 2, np.nan)
    edges = request.field_edges
    return np.histogram2d(x / norm, y, (edges, edges), weights=weights)[0] / (len(x) * (edges[1] - edges[0]) ** 2)


def stacked(vectors: list[np.ndarray]) -> np.ndarray:
    """Vectors as rows, the shorter ones padded with zeros."""
    rows = np.zeros((len(vectors), max(map(len, vectors))))
    for row, vector in zip(rows, vectors, strict=True):
        row[: len(vector)] = vector
    return rows


def _window_means(point: Point, grid: Grid, history: dict[int, np.ndarray], count: int) -> np.ndarray:
    """The mean of a vector over each of the first windows: of the iterates, or else by the trapezoid rule."""
    row_of, rows = {k: row for row, k in enumerate(history)}, stacked(list(history.values()))
    means = np.empty((count, rows.shape[1]))
    for mean, start, mark in zip(means, grid.starts, grid.marks, strict=False):
        shares = np.ones(mark + 1 - start)
        if not point.step and mark > start:
            shares = np.convolve(np.diff(grid.nodes[start : mark + 1]), [1, 1])
        mean[:] = shares / shares.sum() @ rows[row_of[start] : row_of[mark] + 1]
    return means


def set_errors(point: Point, stability: np.ndarray, norm: float) -> tuple[float, float]:
    """The training and test errors. Input noise adds a Gaussian of width Δ|J| to each field."""
    train_error = 0.5 + 0.5 * (np.count_nonzero(stability < 0) - np.count_nonzero(stability > 0)) / len(stability)
    width = point.input_noise * norm
    return train_error, ndtr(-stability / width).mean() if width > 0 else train_error


def _unresolved(process: Process, h: float) -> float:
    """The share of P² that steps of length h miss when noise drives a velocity.

    It is no polynomial in steps much longer than τ, so some of it survives extrapolation, and A3 − A2 does not show it.
    """
    tau = process.point.memory_time
    return process.diffusion * tau * h / (2 * (h + 2 * tau)) / (process.W @ process.W + 1e-300)


def run(
    point: Point, force: Force, draws: Draws, grid: Grid, request: Request, merged: int = 1, most_load: float = np.inf
) -> Record:
    """The measurements at the grid's marks. They are NaN from where the weights have blown up."""
    process = new_process(point, force, draws, grid.steps, merged)
    process.damping = grid.damping
    watched = np.zeros(grid.steps + 1, bool)
    for start, mark in zip(grid.starts, grid.marks, strict=True):
        watched[start : mark + 1] = True
    states, weights, steps, unresolved = {}, {}, [], np.zeros(grid.steps + 1)
    is_blurred = point.has_momentum and is_stochastic(point) and not point.step
    for k, time in enumerate(grid.nodes):
        if k:
            step = process.advance(time)
            if step is None:
                break
            if "two_time" in request.outputs:
                steps.append(step)
            if is_blurred and watched[k]:
                unresolved[k] = _unresolved(process, np.diff(grid.nodes[: k + 1]).max())
        if watched[k]:
            states[k], weights[k] = np.concatenate([[process.bias, process.R], process.W]), process.weights
    if (load := np.max(process.load)) > most_load:
        raise Crowded(load)

    size = len(grid.marks)
    record = {name: np.full(size, np.nan) for name in ("R", "P", "bias", "train_error", "test_error")}
    if is_blurred:
        record[UNRESOLVED] = unresolved[grid.marks]
    if request.wants_train_loss(point):
        record["train_loss"] = np.full(size, np.nan)
    if "fields" in request.outputs:
        record["field_density"] = np.full((size, request.field_bins, request.field_bins), np.nan)
    if "two_time" in request.outputs:
        record |= {name: np.full((size, size), np.nan) for name in ("correlation", "response")}
    marks = [mark for mark in grid.marks if mark in states]
    if not marks:
        return record

    count, side = len(marks), np.sign(draws.label)
    state, weight = (_window_means(point, grid, history, count) for history in (states, weights))
    bias, R, P = state[:, 0], state[:, 1], np.linalg.norm(state[:, 2:], axis=1)
    record["bias"][:count], record["R"][:count], record["P"][:count] = bias, R, P
    for i, x in enumerate(process.basis.each_vector(weight)):
        x, norm = x + bias[i], np.hypot(R[i], P[i])
        record["train_error"][i], record["test_error"][i] = set_errors(point, side * x, norm)
        if "train_loss" in record:
            record["train_loss"][i] = mean_loss(point, x, draws.label, 1 / len(x))
        if "fields" in request.outputs:
            record["field_density"][i] = field_density(request, x, draws.z + point.teacher_bias, norm)
    if "two_time" in request.outputs:
        J = stacked([states[mark][1:] for mark in marks])
        record["correlation"][:count, :count] = J @ J.T
        record["response"][:count, :count] = response(point, force, draws, steps, np.array(marks))
    return record
