"""Spectra, clusters and data for tests. Each function gives parameters for `tests.points.point`."""

import functools

import numpy as np

from learndyn.model.components import Tabulated, Trait
from learndyn.model.teachers import FROM_DATA

POWER_LAW = {"spectrum": "power_law", "modes": 50, "spectrum_exponent": 1.0, "teacher_exponent": 1.5}
CLUSTERS = {"labels": "clusters", "separation": 1.5**0.5, "class_fraction": 0.3, "label_noise": 0.05, "bias_rate": 1.0}


def table(variances, powers):
    return {"spectrum": Tabulated.in_memory("table", np.column_stack([variances, powers]))}


def data(X, y, simulated=False):
    """y is ±1 for classes. Only a simulated point has an N."""
    X = X[:, X.std(axis=0) > 0]
    rows = Tabulated.in_memory("rows", np.column_stack([X, y]), *[Trait.CLASSES] * (set(y) == {-1, 1}))
    return {"data": rows, "labels": FROM_DATA} | ({"N": X.shape[1]} if simulated else {})


@functools.cache
def digits():
    """Odd against even on the digits that scikit-learn bundles: E. Alpaydin and C. Kaynak (1998), UCI, CC BY 4.0."""
    from sklearn.datasets import load_digits

    X, digit = load_digits(return_X_y=True)
    return X, 2.0 * (digit % 2) - 1
