"""Measurements on a simulated perceptron."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from learndyn.engine.curves import Request
from learndyn.model.data import rows_of
from learndyn.model.force import compiled_loss
from learndyn.model.measures import loss_function, measure
from learndyn.model.point import Point
from learndyn.simulation import problem


def overlaps(J: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(R, P) of weights (..., N). P comes from the part across B itself, so it is accurate when small."""
    R = J @ B
    return R, np.linalg.norm(J - R[..., None] * B, axis=-1)


def set_errors(point: Point, x: np.ndarray, S: np.ndarray, norm: np.ndarray) -> dict[str, np.ndarray]:
    """`train_error` and `test_error` from the fields x (..., p), bias included, of students of length `norm` (...).

    Input noise adds a Gaussian of width Δ|J| to each field, and is averaged over exactly.
    """
    train_error = 0.5 - 0.5 * (np.einsum("...p,...p->...", np.sign(x), np.sign(S)) / x.shape[-1])
    if point.input_noise == 0:
        return {"train_error": train_error, "test_error": train_error}
    with np.errstate(divide="ignore", invalid="ignore"):
        noisy = ndtr(-np.sign(S) * x / (point.input_noise * np.asarray(norm)[..., None])).mean(axis=-1)
    return {"train_error": train_error, "test_error": np.where(norm == 0, train_error, noisy)}


def mean_loss(point: Point, x: np.ndarray, S: np.ndarray) -> np.ndarray:
    """The mean loss of the examples with the fields x (..., p), for a rule that has a loss."""
    if point.rule.loss:
        return compiled_loss(point)(x, S).mean(axis=-1)
    return 0.5 * np.mean((S - (np.tanh(x) if point.rule.output == "tanh" else x)) ** 2, axis=-1)


def on_set(point: Point, request: Request, x: np.ndarray, S: np.ndarray, norm: np.ndarray) -> dict[str, np.ndarray]:
    """`set_errors`, and `train_loss` where it is wanted."""
    errors = set_errors(point, x, S, norm)
    return errors | {"train_loss": mean_loss(point, x, S)} if request.wants_train_loss(point) else errors


def held_out(point: Point, x: np.ndarray) -> dict[str, np.ndarray]:
    """`gen_error` and `loss` on the rows that were left out, from the outputs x (..., rows) on all of the data."""
    assert point.data
    rows, flip = problem.split(point)[1], point.label_noise
    x, S = x[..., rows], rows_of(point.data).labels[rows]
    loss: Any = np.full(x.shape[:-1], np.nan)
    if point.rule.has_loss:
        loss = sum(chance * mean_loss(point, x, turn * S) for turn, chance in ((1, 1 - flip), (-1, flip)) if chance)
    return {"gen_error": 0.5 - 0.5 * np.sign(S * x).mean(axis=-1), "loss": loss}


def measure_weights(point: Point, J: np.ndarray, B: np.ndarray, bias: ArrayLike = 0.0) -> dict[str, np.ndarray]:
    """`measure` for weights (..., N). Data have no formula for their errors, but rows to test on."""
    R, P = overlaps(J, B)
    if not point.data:
        return measure(point, R, P, bias)
    bias = np.broadcast_to(np.asarray(bias, float), R.shape)
    x = J @ rows_of(point.data).inputs.T + bias[..., None]
    return {"Q": R**2 + P**2, "R": R, "bias": bias} | held_out(point, x)


def loss_seconds(point: Point) -> float:
    """About what one student's `loss` costs in a model that needs nested integrals. The teacher's noise adds one."""
    if not loss_function(point):
        return 0.0
    return (8e-3 if point.labels.asks else 6e-4) if point.labels.function else 1e-4


def field_density(request: Request, x: np.ndarray, y: np.ndarray, norm: float) -> np.ndarray:
    """The density of (x/|J|, y) over the training set. NaN for a student of length 0."""
    if not 0 < norm < np.inf:
        return np.full((request.field_bins,) * 2, np.nan)
    edges = request.field_edges
    return np.histogram2d(x / norm, y, (edges, edges))[0] / (len(x) * (edges[1] - edges[0]) ** 2)
