"""What a point's inputs are like: their spectrum, and for clusters and data the law of the teacher's field.

Across the teacher B̂ the whitened inputs are always standard normal, so a student's field is x = θ + R z + P e.
"""

import functools
from typing import NamedTuple

import numpy as np

from learndyn.model.components import Tabulated
from learndyn.model.data import gaussian_model
from learndyn.model.point import Point
from learndyn.model.spectra import POWER_LAW, WHITE, Spectrum, power_law


class Mixture(NamedTuple):
    """With the chance weights[m], the label before any flip is labels[m], and z is normal about centres[m]."""

    centres: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    width: float  # of z about its centre


@functools.lru_cache(8)
def _tabulated(spectrum: Tabulated) -> Spectrum:
    return Spectrum.scaled(*spectrum.read().T)


def spectrum_of(point: Point) -> Spectrum:
    """White inputs have one mode. Data have the spectrum of their Gaussian model."""
    if point.data:
        return gaussian_model(point.data).spectrum
    if point.spectrum == POWER_LAW:
        return power_law(point.modes, point.spectrum_exponent, point.teacher_exponent)
    return _tabulated(point.spectrum) if isinstance(point.spectrum, Tabulated) else WHITE


def mixture_of(point: Point) -> Mixture:
    """For a point that `is_mixture`. Clusters lie at ±μ, and the whitened μ is `separation` times B̂."""
    if point.data:
        _, z, S = gaussian_model(point.data)
        return Mixture(z, S, np.full(len(z), 1 / len(z)), 0.0)
    C = np.array([1.0, -1.0])
    return Mixture(point.separation * C, C, np.array([point.class_fraction, 1 - point.class_fraction]), 1.0)
