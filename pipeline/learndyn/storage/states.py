"""The states from which simulations go on when later times are appended. Losing one costs time and changes no number.

    <out>/cache/states/v1/<engine>-r<revision>-<digest of outputs>/<time of writing>-<unique name>.m<mends>.npz

A file holds the finite `times` of the run that wrote it, and for each point its `key`, its `progress` and its state.
"""

from __future__ import annotations

import io
import json
import math
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from learndyn.engine.base import MENDS, Progress, State
from learndyn.exceptions import RunError
from learndyn.model.point import Point
from learndyn.planning.keys import KEY, row_ids
from learndyn.planning.tasks import KeptState
from learndyn.storage.cache import CacheFolder, FileCheckpoints
from learndyn.storage.files import read_arrays, write_arrays

FORMAT = "v1"
LIMIT_GB = 1.0
FILE_BYTES = 2**25

# A state is kept if its point ran for SURE_SECONDS. From LEAST_SECONDS on, it is kept if that hardly slows its task.
SURE_SECONDS, LEAST_SECONDS = 1.0, 0.02
BYTES_PER_SECOND, OVERHEAD_BYTES = 1e7, 2e4


def disk_limit() -> float:
    """The bytes that the states of an output folder may take, which LEARNDYN_STATES_GB overrides."""
    text = os.environ.get("LEARNDYN_STATES_GB", LIMIT_GB)
    with suppress(ValueError):
        if float(text) >= 0:
            return 1e9 * float(text)
    raise RunError(f"LEARNDYN_STATES_GB is '{text}', not a number of gigabytes. Correct or unset it.")


def _packed(state: State) -> np.ndarray:
    """A line that describes the arrays, and then their bytes. A member of an npz file for each would be slow."""
    header = json.dumps([(name, array.dtype.str, array.shape) for name, array in state.items()])
    return np.frombuffer(b"".join([header.encode(), b"\n", *(array.tobytes() for array in state.values())]), np.uint8)


def _unpacked(data: np.ndarray) -> State:
    stream, state = io.BytesIO(data.data), {}
    for name, dtype, shape in json.loads(stream.readline()):
        length = math.prod(shape) * np.dtype(dtype).itemsize
        state[name] = np.frombuffer(stream.read(length), dtype).reshape(shape).copy()
    return state


def _begins_with(times: Sequence[float], first: Sequence[float]) -> bool:
    return tuple(times[: len(first)]) == tuple(first)


class StateFile(NamedTuple):
    """What a file holds, without the states themselves."""

    path: Path
    times: tuple[float, ...]
    progress: dict[bytes, Progress]  # by row id

    def write(self, packed: Mapping[bytes, np.ndarray]) -> None:
        """Write the states of some of its points. The run goes on without them if that fails."""
        keys, progress = np.frombuffer(b"".join(packed), KEY), np.array([self.progress[row] for row in packed])
        index = {"times": np.array(self.times, float), "key": keys, "progress": progress}
        with suppress(RunError):
            write_arrays(self.path, index | {row.hex(): data for row, data in packed.items()})

    def retain(self, rows: set[bytes]) -> None:
        """Drop the other states. The file keeps its name, since a running sweep may be about to read it."""
        if rows >= self.progress.keys():
            return
        if packed := _read(self.path, [row for row in self.progress if row in rows]):
            self.write(packed)
        else:
            self.path.unlink(missing_ok=True)


def _read(path: Path, rows: Sequence[bytes]) -> dict[bytes, np.ndarray]:
    """Packed states; none if one is damaged or gone."""
    arrays = read_arrays(path, *(row.hex() for row in rows)) if rows else None
    return {bytes.fromhex(name): data for name, data in (arrays or {}).items()}


@dataclass(frozen=True)
class States:
    """The kept states of an output folder. `cache_root` is its `Cache.folder`."""

    cache_root: Path

    @property
    def root(self) -> Path:
        return self.cache_root.parent / "states" / FORMAT

    def folders(self) -> list[str]:
        return sorted(folder.name for folder in self.root.glob("*/"))

    def files(self, folder: str) -> Iterator[StateFile]:
        """The sound files of a folder, newest first. Those from before a mend are passed over."""
        for path in sorted((self.root / folder).glob(f"*.m{MENDS}.npz"), reverse=True):
            if index := read_arrays(path, "times", "key", "progress"):
                progress = (Progress(reached, bool(steady)) for reached, steady in index["progress"].tolist())
                yield StateFile(
                    path, tuple(index["times"].tolist()), dict(zip(row_ids(index["key"]), progress, strict=True))
                )

    def sizes(self, folder: str = "*") -> dict[Path, int]:
        """The bytes of every file, oldest first."""
        sizes = {}
        for path in sorted(self.root.glob(f"{folder}/*"), key=lambda path: path.name):
            with suppress(OSError):  # another sweep has just removed it
                sizes[path] = path.stat().st_size
        return sizes

    def find(self, folder: str, times: Sequence[float]) -> tuple[dict[bytes, KeptState], set[bytes]]:
        """By row id, the furthest state from which a run with these finite times can go on; and who has only others."""
        usable: dict[bytes, KeptState] = {}
        others: set[bytes] = set()
        for file in sorted(self.files(folder), key=lambda file: (len(file.times), file.path.name)):
            if _begins_with(times, file.times):
                usable |= {row: KeptState(file.path.name, progress) for row, progress in file.progress.items()}
            else:
                others.update(file.progress)
        return usable, others - usable.keys()

    def drop_replaced(self, folder: str) -> None:
        """Drop the states of runs that have since been extended."""
        newer: dict[tuple[float, ...], set[bytes]] = defaultdict(set)
        for file in self.files(folder):
            longer = (rows for times, rows in newer.items() if _begins_with(times, file.times))
            file.retain(set(file.progress).difference(*(rows & file.progress.keys() for rows in longer)))
            newer[file.times].update(file.progress)

    def shrink_to(self, limit: float) -> None:
        """Drop the oldest files until the rest fit."""
        sizes = self.sizes()
        excess = sum(sizes.values()) - limit
        for path, size in sizes.items():
            if excess > 0:
                path.unlink(missing_ok=True)
                excess -= size

    def prune(self, wanted: Mapping[str, Sequence[tuple[Sequence[float], np.ndarray]]]) -> None:
        """Keep only the states that some sweep can go on from. `wanted` has their finite times and keys, by folder."""
        for folder in self.folders():
            self.drop_replaced(folder)
            sweeps = [(times, set(row_ids(keys))) for times, keys in wanted.get(folder, ())]
            unreadable = set(self.sizes(folder))
            for file in self.files(folder):
                unreadable.discard(file.path)
                users = (rows & file.progress.keys() for times, rows in sweeps if _begins_with(times, file.times))
                file.retain(set[bytes]().union(*users))
            for path in unreadable:
                path.unlink(missing_ok=True)
            with suppress(OSError):
                (self.root / folder).rmdir()


class TaskStates(FileCheckpoints):
    """The checkpoints of one task of a simulator, with the states that it goes on from and those that it keeps.

    `earlier` names the file of each point that has a state. `limit` is the `disk_limit`: until the run ends and drops
    the states that it has replaced, it may take twice that.
    """

    def __init__(
        self,
        cache_folder: CacheFolder,
        rows: dict[Point, bytes],
        interval: float,
        folder: str,
        times: tuple[float, ...],
        earlier: Mapping[bytes, str],
        limit: float,
    ) -> None:
        super().__init__(cache_folder, rows, interval)
        self.states, self.folder = States(cache_folder.folder.parent), folder
        self.times, self.earlier, self.limit = times, earlier, limit
        self.continued: set[bytes] = set()
        self._began, self._bytes = time.monotonic(), 0.0
        self._starts: dict[bytes, float] = {}  # when each point began; −inf if it had a state
        self._read_ahead: dict[bytes, np.ndarray] = {}
        self._unwritten: dict[bytes, np.ndarray] = {}
        self._unwritten_bytes = 0
        self._progress: dict[bytes, Progress] = {}

    def load(self, point: Point) -> State | None:
        row = self.rows[point]
        state = super().load(point) or self._earlier_state(row)
        self._starts[row] = -math.inf if state else time.monotonic()
        return state

    def _earlier_state(self, row: bytes) -> State | None:
        if not (name := self.earlier.get(row)):
            return None
        if row not in self._read_ahead:
            path = self.states.root / self.folder / name
            waiting = {other for other, file in self.earlier.items() if file == name and other not in self._starts}
            self._read_ahead |= _read(path, [*waiting | {row}]) or _read(path, [row])
        if row not in self._read_ahead:
            return None
        self.continued.add(row)
        return _unpacked(self._read_ahead.pop(row))

    def keep(self, point: Point, state: Callable[[], State], progress: Progress) -> None:
        row, now = self.rows[point], time.monotonic()
        seconds = now - self._starts[row]
        room = math.inf if seconds >= SURE_SECONDS else BYTES_PER_SECOND * (now - self._began) - self._bytes
        if seconds < LEAST_SECONDS or min(room, self.limit) <= 0:
            return
        data = _packed(state())
        if len(data) <= min(room, self.limit):
            self._unwritten[row], self._progress[row] = data, progress
            self._bytes += len(data) + OVERHEAD_BYTES
            self._unwritten_bytes += len(data)
            if self._unwritten_bytes > FILE_BYTES:
                self.flush()

    def save(self, point: Point, state: State) -> None:
        self.flush()  # a point that resumes from this checkpoint may not offer its state again
        super().save(point, state)

    def flush(self) -> None:
        """Write the states that have been kept since the last call."""
        if self._unwritten and sum(self.states.sizes().values()) + self._unwritten_bytes <= 2 * self.limit:
            path = self.states.root / self.folder / f"{time.time_ns():016x}-{uuid.uuid4().hex[:16]}.m{MENDS}.npz"
            StateFile(path, self.times, self._progress).write(self._unwritten)
        self._unwritten, self._unwritten_bytes = {}, 0
