"""Stop a search in the middle."""

import io

import numpy as np

from learndyn.engine.base import Checkpoints


class Stop(Exception):
    pass


class StoppingCheckpoints(Checkpoints):
    """Keeps every state in the format of a file, and stops the work once, after so many."""

    def __init__(self, after):
        self._left, self._files = after, {}

    def due(self):
        return True

    def save(self, point, state):
        self._files[point] = io.BytesIO()
        np.savez(self._files[point], **state)
        self._left -= 1
        if self._left == 0:
            raise Stop

    def load(self, point):
        return dict(np.load(io.BytesIO(self._files[point].getvalue()))) if point in self._files else None
