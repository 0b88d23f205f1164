"""A quadrature over the pairs (z, S) of a data set, whose size does not grow with the number of rows.

The rows are sorted into cells by z, by the part of S that z does not explain, and by the sign of S. Each cell keeps
its mass, mean and covariance on two nodes, or on four if the labels are real.
"""

import functools

import numpy as np

from learndyn.model.components import Tabulated, Trait
from learndyn.model.data import gaussian_model
from learndyn.theory.dmft.examples import Examples


def _bin(values: np.ndarray, count: int) -> np.ndarray:
    """Bins widen away from the mean, for outliers."""
    place = np.arcsinh((values - values.mean()) / (values.std() + 1e-9))
    return np.digitize(place, np.linspace(place.min(), place.max(), count + 1)[1:-1])


@functools.lru_cache(16)
def _merged(data: Tabulated, n: int) -> Examples:
    _, z, S = gaussian_model(data)
    is_real = Trait.CLASSES not in data.traits
    across = _bin(S - np.mean(S * z) * z, n // 2) if is_real else 0
    _, cell, count = np.unique((S > 0) + 2 * (_bin(z, n // 2) + n * across), return_inverse=True, return_counts=True)
    a, b = np.array([[1, -1, 1, -1], [1, 1, -1, -1]] if is_real else [[1, -1], [0, 0]])[..., None]
    if len(z) <= len(a) * len(count):
        return Examples(z, S, np.full(len(z), 1 / len(z)))

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values) / count

    dz, dS = z - mean(z)[cell], S - mean(S)[cell]
    width = np.sqrt(mean(dz * dz))
    tilt = np.divide(mean(dz * dS), width, out=0 * width, where=width > 0)
    label = mean(S) + a * tilt + b * np.sqrt(np.maximum(mean(dS * dS) - tilt**2, 0))
    return Examples((mean(z) + a * width).ravel(), label.ravel(), np.tile(count / (len(a) * len(z)), len(a)))


def data_examples(data: Tabulated, flip: float, n: int) -> Examples:
    """With about n values of z, and labels that are flipped with the chance `flip`."""
    z, label, weight = _merged(data, n)
    z, label, weight = np.r_[z, z], np.r_[label, -label], np.r_[(1 - flip) * weight, flip * weight]
    return Examples(z[weight > 0], label[weight > 0], weight[weight > 0])
