"""Cells in u that follow the density and the force's breakpoints."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import Unsupported
from learndyn.theory.replica.breakpoints import Breakpoints

_MOST_CELLS = 4000
_GROWTH = 0.03  # of the width, from one cell to the next
_BULK = 0.06  # width within three standard deviations of a mean, in standard deviations
_FINEST = 0.004  # width at a breakpoint, over √C


class Layout(NamedTuple):
    """The cells that a state calls for: `finest` within `radii` of `centres`, and growing with the distance."""

    centres: np.ndarray
    radii: np.ndarray
    finest: np.ndarray
    sharp: np.ndarray  # these must be faces, and so must 0

    @classmethod
    def of(
        cls, y: np.ndarray, mean: np.ndarray, spread: np.ndarray, marks: Breakpoints, scale: float, at_zero: float
    ) -> "Layout":
        """For densities P(u|y) of a given mean and spread, with scale = √C. Rare y make do with wider cells.

        `at_zero` bounds the width at a breakpoint at u = 0.
        """
        spread = np.clip(spread, scale * _FINEST / _BULK, scale)
        places = np.concatenate(marks)
        finest = np.minimum(_FINEST * scale, np.where(places == 0, at_zero, np.inf))
        return cls(
            np.r_[mean, places],
            np.r_[3 * spread, finest / (2 * _GROWTH)],
            np.r_[_BULK * spread * (1 + y**2 / 8), finest],
            marks.sharp,
        )

    def widths(self, u: np.ndarray) -> np.ndarray:
        distance = np.maximum(np.abs(u[:, None] - self.centres) - self.radii, 0)
        return (self.finest + _GROWTH * distance).min(axis=1)

    def faces(self, low: float, high: float) -> np.ndarray:
        """Faces from `low` to `high`, evenly spaced in ∫du/width between anchors."""
        margin = self.widths(np.array([low, high]))
        anchors = np.union1d(self.sharp, [0.0])
        inside = anchors[(anchors > low + margin[0]) & (anchors < high - margin[1])]
        ends = np.r_[low, inside, high]
        extent = np.arcsinh((high - low) / self.radii.min())
        offsets = np.sinh(np.linspace(-extent, extent, 2 * int(8 * extent) + 1))
        u = np.union1d(np.clip(self.centres[:, None] + self.radii[:, None] * offsets, low, high), ends)
        count = np.r_[0, np.cumsum(np.diff(u) / self.widths((u[1:] + u[:-1]) / 2))]
        if not count[-1] < _MOST_CELLS:
            raise Unsupported("the fields spread over too many scales for the grid; lower eta, or use solver 'dmft'")
        at = np.asarray(np.interp(ends, u, count))
        faces = [ends]
        for first, last in pairwise(at):
            faces.append(np.interp(np.linspace(first, last, max(round(last - first), 1) + 1)[1:-1], count, u))
        return np.unique(np.concatenate(faces))


def remap(masses: np.ndarray, faces: np.ndarray, new_faces: np.ndarray) -> np.ndarray:
    """The masses (cell, y) in other cells, by monotone cubic interpolation of the cumulative mass.

    Each tail is summed from its own end, so that rounding does not swamp it. What lies outside is dropped.
    """
    from scipy.interpolate import PchipInterpolator

    none = np.zeros((1, masses.shape[1]))
    sums = np.hstack([np.r_[none, masses.cumsum(axis=0)], np.r_[masses[::-1].cumsum(axis=0)[::-1], none]])
    unit = faces[-1] - faces[0]
    interpolated = PchipInterpolator(faces / unit, sums)(np.clip(new_faces, faces[0], faces[-1]) / unit)
    below, above = np.hsplit(interpolated, 2)
    moved = np.maximum(np.where(below[1:] < 0.5, np.diff(below, axis=0), -np.diff(above, axis=0)), 0)
    return np.ascontiguousarray(moved / moved.sum(axis=0))
