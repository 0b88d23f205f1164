"""Hand tables to other processes through a file each, so that no task carries their numbers.

A copy holds the numbers as they were checked. So a run is not disturbed if the user's own file is edited meanwhile,
and workers need not be able to see that file.
"""

import copyreg
import io
import math
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from learndyn.cluster.shared_folder import longest_lag, wait_until
from learndyn.exceptions import RunError
from learndyn.model.components import InMemory, digest_of
from learndyn.storage.files import write_atomically


@dataclass(frozen=True)
class Copy:
    """Numbers in a file that is named for their digest."""

    path: Path
    shape: tuple[int, ...]

    def __call__(self) -> np.ndarray:
        numbers = np.fromfile(self.path, "<f8") if wait_until(self.path.exists, longest_lag()) else np.empty(0)
        if numbers.size != math.prod(self.shape) or digest_of(numbers.reshape(self.shape)) != self.path.name:
            raise RunError(f"the run's copy of a table, {self.path}, is lost or damaged. Run the same command again.")
        return numbers.reshape(self.shape)


def pickled(value: object, folder: Path) -> bytes:
    """A pickle in which each table's numbers are a Copy in that folder. Those that it lacks are written."""

    def as_copy(part: InMemory) -> tuple[Any, ...]:
        if not (path := folder / part.digest).exists():
            write_atomically(path, part.numbers.data)
        return Copy, (path, part.numbers.shape)

    pickler = pickle.Pickler(buffer := io.BytesIO())
    pickler.dispatch_table = copyreg.dispatch_table | {InMemory: as_copy}
    pickler.dump(value)
    return buffer.getvalue()
