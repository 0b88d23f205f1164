"""The finished pieces of a long search, kept across a stop."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from learndyn.engine.base import Checkpoints
from learndyn.model.point import Point

_WORTH_KEEPING = 1.0  # seconds of work


class Pieces:
    """One point's pieces by name. A search is deterministic, so a resumed one asks for the same pieces again."""

    def __init__(self, point: Point, checkpoints: Checkpoints) -> None:
        self._point, self._checkpoints = point, checkpoints
        self._kept = checkpoints.load(point) or {}
        self._saved_at = time.monotonic()

    def get(self, name: str, compute: Callable[[], ArrayLike]) -> np.ndarray:
        """The array (of numbers or of text) kept under a name, or else computed and kept."""
        if name not in self._kept:
            self._kept[name] = np.asarray(compute())
            if self._checkpoints.due() or time.monotonic() - self._saved_at > _WORTH_KEEPING:
                self._checkpoints.save(self._point, self._kept)
                self._saved_at = time.monotonic()
        return self._kept[name]
