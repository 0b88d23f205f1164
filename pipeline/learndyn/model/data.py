"""A real data set as it is learnt from, and the Gaussian model of it that the theory solves.

The columns are centred, and all are divided by one number so that their mean variance is 1. A real target is
standardised. The teacher is the least-squares fit of the label, and z its fitted value at variance 1.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from learndyn.model.components import Tabulated, Trait
from learndyn.model.spectra import Spectrum

_SMALL = 2 * 10**6  # numbers
_BLOCK = 10_000  # rows
_NO_FIT = 1e-12  # a correlation that is only rounding
_LEAST_SPARE = 0.25  # rows beyond the columns, per column. With fewer, the fit cannot be told from chance


class Rows(NamedTuple):
    """All rows, whitened along their principal axes. A direction without variance is a column of zeros."""

    inputs: np.ndarray  # (rows, N)
    labels: np.ndarray
    variances: np.ndarray  # of the axes, descending
    fit: np.ndarray  # the covariance of each whitened input with the label

    @property
    def teacher(self) -> np.ndarray:
        """Where no input is correlated with the label, as for XOR, the first axis stands in."""
        length = np.linalg.norm(self.fit)
        return self.fit / length if length > _NO_FIT else np.eye(1, len(self.fit))[0]


class GaussianModel(NamedTuple):
    """The rows' own pairs (z, S), with Gaussian inputs across the teacher."""

    spectrum: Spectrum
    z: np.ndarray
    labels: np.ndarray


def size_of(data: Tabulated) -> tuple[int, int]:
    """The number of rows, and N."""
    return data.shape[0], data.shape[1] - 1


def too_wide(data: Tabulated) -> str | None:
    """Why the data have no Gaussian model."""
    rows, N = size_of(data)
    if rows - 1 >= (1 + _LEAST_SPARE) * N:
        return None
    return (
        f"the theory of data fits a teacher to all rows, and {rows:,} rows are too few to fit {N:,} inputs. "
        f"Use at least {math.ceil((1 + _LEAST_SPARE) * N) + 1:,} rows, or fewer columns, or set compute: simulation"
    )


def _whitened(data: Tabulated) -> Rows:
    table = data.read()
    X, S = table[:, :-1] - table[:, :-1].mean(axis=0), table[:, -1].copy()
    del table
    if Trait.CLASSES not in data.traits:
        S = (S - S.mean()) / S.std()
    triangle = X[:0]  # R of X = QR has the axes of X, and block by block it takes little memory
    for start in range(0, len(X), _BLOCK):
        triangle = np.linalg.qr(np.vstack([triangle, X[start : start + _BLOCK]]), "r")
    _, singular, axes = np.linalg.svd(triangle, full_matrices=False)
    rank = np.count_nonzero(singular > 1e-12 * singular[0])
    whitening, variances = np.zeros((X.shape[1],) * 2), np.zeros(X.shape[1])
    whitening[:, :rank] = axes[:rank].T * (math.sqrt(len(X)) / singular[:rank])
    variances[:rank] = (singular[:rank] / singular[0]) ** 2
    inputs = X @ whitening
    inputs *= np.where(S @ inputs < 0, -1.0, 1.0)  # an axis has no sign of its own
    return Rows(inputs, S, variances / variances.mean(), S @ inputs / len(S))


_of_small, _of_large = functools.lru_cache(32)(_whitened), functools.lru_cache(2)(_whitened)


def rows_of(data: Tabulated) -> Rows:
    """A process keeps those of many small data sets, and of the last two large ones."""
    return (_of_small if math.prod(data.shape) <= _SMALL else _of_large)(data)


@functools.lru_cache(8)
def gaussian_model(data: Tabulated) -> GaussianModel:
    """Write S = mean + c z + σ r. The fit overstates c, since each mode explains σ²/(rows − rank − 1) by chance.

    That much is taken from the powers in each decade of the variance, and z is turned away from r to match.
    """
    rows = rows_of(data)
    S, s, explained = rows.labels, rows.variances, rows.fit**2
    rank, width = np.count_nonzero(s), S.std()
    z, c = rows.inputs @ rows.teacher, math.sqrt(explained.sum())
    residual = S - S.mean() - c * z
    if c <= _NO_FIT:
        return GaussianModel(Spectrum.scaled(s, rows.teacher**2), z, S)
    if residual.std() < 1e-9 * width:
        return GaussianModel(Spectrum.scaled(s, explained), z, S)
    decade = np.log10(s[0] / s[:rank]).astype(int)
    chance = np.bincount(decade) * residual.var() / (len(S) - rank - 1)
    powers, found = np.zeros(len(s)), np.bincount(decade, explained[:rank])
    powers[:rank] = explained[:rank] * np.maximum(1 - chance[decade] / found[decade], 0)
    turn = math.acos(math.sqrt(powers.sum()) / width) - math.acos(c / width)
    z = z * math.cos(turn) - residual / residual.std() * math.sin(turn)
    return GaussianModel(Spectrum.scaled(s, powers if powers.any() else explained), z, S)
