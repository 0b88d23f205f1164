"""The values of `spectrum`: L modes, with input variances s of mean 1 and teacher powers w = s B² of sum 1.

Each mode occurs N/L times, and the theory is the limit of many copies. In the whitened weights u = √s J the inputs
are white, Q = u·u and R = u·B̂ for a unit vector B̂ with the power w in each mode. All that the spectrum then changes
is that the force on u, and the variance of its heat and of its random start, are s times as large.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from learndyn.model.components import Component

FLAT = Component("flat")
POWER_LAW = Component("power_law")
SPECTRA = {one.name: one for one in (FLAT, POWER_LAW)}
MOST_MODES = 10**7


class Spectrum(NamedTuple):
    """s and w of each mode. A mode may have the variance 0, and then has no power."""

    variances: np.ndarray
    powers: np.ndarray

    @classmethod
    def scaled(cls, variances: ArrayLike, powers: ArrayLike) -> "Spectrum":
        s, w = np.asarray(variances, float), np.asarray(powers, float)
        s, w = s / s.max(), w / w.max()  # so that no sum overflows
        return cls(s / s.mean(), w / w.sum())


WHITE = Spectrum(np.ones(1), np.ones(1))


@functools.lru_cache(4)
def power_law(modes: int, spectrum_exponent: float, teacher_exponent: float) -> Spectrum:
    i = np.arange(1.0, modes + 1)
    return Spectrum.scaled(i**-spectrum_exponent, i**-teacher_exponent)
