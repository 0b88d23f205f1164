"""The weight vector's side of the static cavity equations.

The examples pull the whitened weights along the teacher, push them at random, and hold each with one stiffness γ.
A mode of variance s answers with the susceptibility a = 1/(λ/s + γ). The equations need a few means of a: over the
modes, written [·], and over the teacher's powers, written {·}.
"""

from typing import NamedTuple

import numpy as np

from learndyn.model.inputs import spectrum_of
from learndyn.model.point import Point
from learndyn.theory.binning import binned

_PER_DECADE = 8  # nodes. The poles of a lie at a distance π in ln s, so the sums are good to 1e-12


class Sums(NamedTuple):
    """For white inputs the first two are χ, and the others λχ, 1 and 0."""

    chi: float  # [a]
    along: float  # {a}
    decayed: float  # {λa/s}
    unevenness: float  # [a²]/[a]²
    distortion: float  # {a²}/{a}² − 1, the square of the tangent by which the decay turns the student


class Modes:
    """A point's spectrum. `share` is that of the modes whose variance is not 0; the others have no field."""

    def __init__(self, point: Point, *, whitened: bool = False) -> None:
        """Without decay the variances drop out of the equilibrium, which `whitened` modes then give."""
        self.largest = self.share = 1.0
        self._is_white = whitened or not point.has_spectrum
        if point.has_spectrum:
            s = spectrum_of(point).variances
            self.share = np.count_nonzero(s) / len(s)
            if not whitened:
                self.largest, (self._teacher, self._noise) = float(s.max()), binned(point, _PER_DECADE)

    def sums(self, top: float, decay: float) -> Sums:
        """`top` is the a of the largest variance. Any positive value stands for a γ at which all modes are stable."""
        if self._is_white:
            return Sums(self.share * top, top, decay * top, 1 / self.share, 0.0)
        (s, w), (variances, nu) = self._teacher, self._noise
        a, b = (top / (1 + top * decay * (1 / v - 1 / self.largest)) for v in (s, variances))
        along, chi = w @ a, nu @ (b / variances)
        return Sums(chi, along, decay * w @ (a / s), nu @ ((b / chi) ** 2 / variances), w @ (a / along - 1) ** 2)

    def inverse_variance(self) -> tuple[float, float]:
        """The mean and the standard deviation of 1/s over the teacher's powers."""
        if self._is_white:
            return 1.0, 0.0
        s, w = self._teacher
        return w @ (1 / s), np.sqrt(w @ (1 / s - w @ (1 / s)) ** 2)
