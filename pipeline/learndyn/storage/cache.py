"""The point cache: immutable files of finished points, which need no lock.

    <out>/cache/v1/<engine>-r<revision>-<digest of times and outputs>/<unique name>.m<mends>.npz

A file holds `key` (one KEY per row), `status`, `reason`, `reasons` and one array per variable.
Rows written before the latest mend (`engine.base.MENDS`) are used only after `review`.
"""

from __future__ import annotations

import itertools
import re
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from learndyn.analysis.explosion import warn_of_explosions
from learndyn.engine.base import MENDS, Checkpoints, Engine
from learndyn.engine.curves import Curves, Request, Status
from learndyn.functions.compiled import was_miscompiled
from learndyn.model.point import Point
from learndyn.model.rules import Rule
from learndyn.planning.keys import cache_folder_name, row_ids
from learndyn.planning.plan import EnginePlan
from learndyn.storage.files import StoredArray, locate_arrays, read_arrays, write_arrays

FORMAT = "v1"
PACKED_BYTES = 2**26


class AbsentRule(Rule):
    """A user's rule that has since been edited. Its digest and keywords give its keys, but its code is another's."""


def review(engine_plan: EnginePlan, rows: np.ndarray, curves: Curves) -> np.ndarray:
    """A mask of the results from before the latest mend that still hold. They get the caveats that they lack.

    `curves` has the results of those `rows` of the engine plan. Nothing is judged while a rule is absent:
    the results keep their number of mends, and so come here again when a config asks for them.
    """
    engine, request = engine_plan.engine, engine_plan.request
    points = engine_plan.points[rows // engine_plan.seed_count]
    holds, own = np.ones(len(rows), bool), set(points.grid.sweep.user_functions("rule"))
    if any(isinstance(rule, AbsentRule) for rule in own):
        return holds
    warn_of_explosions(curves, request.times, points.__getitem__)
    if own:
        refused = (curves.status == Status.UNSUPPORTED).any(axis=1).tolist()
        for row, point in enumerate(points):
            if point.rule in own:
                holds[row] = not (was_miscompiled(point.rule) or engine.is_outdated(point, request, refused[row]))
    return holds


def _mends(path: Path) -> int:
    stamp = re.search(r"\.m(\d+)\.npz$", path.name)
    return int(stamp[1]) if stamp else 0


class Found(NamedTuple):
    """Results from one file: which of the keys asked for, their values, and where in the file those lie."""

    rows: np.ndarray
    curves: Curves
    stored: dict[str, StoredArray | np.ndarray]
    positions: np.ndarray
    mends: int


@dataclass(frozen=True)
class CacheFolder:
    """One folder of the cache."""

    folder: Path

    def file(self, name: str, mends: int = MENDS) -> Path:
        return self.folder / f"{name}.m{mends}.npz"

    def write(self, keys: np.ndarray, curves: Curves, name: str = "", mends: int = MENDS) -> None:
        """Results that were not computed just now, such as those of a store, keep the `mends` that they had."""
        record = {"key": keys, "reasons": np.array(curves.reasons), **curves.arrays()}
        write_arrays(self.file(name or uuid.uuid4().hex, mends), record)

    def read(self, keys: np.ndarray, damaged: list[Path]) -> Iterator[Found]:
        """The results that are here for `keys`, each once and from the latest mend. Unreadable files join `damaged`."""
        files = sorted(self.folder.glob("*.npz"), key=lambda path: (-_mends(path), path))
        wanted = dict(zip(row_ids(keys), range(len(keys)), strict=True)) if files else {}
        for path in files:
            index = read_arrays(path, "key")
            if index is not None and wanted.keys().isdisjoint(row_ids(index["key"])):
                continue
            if (record := read_arrays(path)) is None:
                damaged.append(path)
                continue
            rows = np.array([wanted.pop(row, -1) for row in row_ids(record.pop("key"))])
            positions, reasons = np.flatnonzero(rows >= 0), record.pop("reasons").tolist()
            curves = Curves.of({name: value[positions] for name, value in record.items()}, reasons)
            yield Found(rows[positions], curves, {**locate_arrays(path, record)}, positions, _mends(path))

    def repack(self, keys: np.ndarray) -> None:
        """Keep only these rows and their checkpoints. The old files go only when the new ones are whole."""
        old = [path for path in self.folder.iterdir() if path.is_file()]
        held: list[tuple[np.ndarray, Curves]] = []
        unfinished = set(row_ids(keys))
        unreadable: list[Path] = []  # perhaps only for now

        def flush(mends: int) -> None:
            if held:
                rows, parts = zip(*held, strict=True)
                self.write(keys[np.concatenate(rows)], Curves.joined(parts), mends=mends)
                held.clear()

        for mends, files in itertools.groupby(self.read(keys, unreadable), key=lambda found: found.mends):
            length = 0
            for rows, curves, *_ in files:
                held.append((rows, curves))
                unfinished.difference_update(row_ids(keys[rows]))
                length += sum(value.nbytes for value in curves.values.values())
                if length > PACKED_BYTES:
                    flush(mends)
                    length = 0
            flush(mends)
        needed = {self.checkpoint(row).name for row in unfinished}
        for path in {*old, *(path for path in self.checkpoints.glob("*") if path.name not in needed)} - {*unreadable}:
            path.unlink()

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    def checkpoint(self, row_id: bytes) -> Path:
        return self.checkpoints / f"{row_id.hex()}.npz"


@dataclass(frozen=True)
class Cache:
    """The cache of an output folder."""

    out: Path

    @property
    def folder(self) -> Path:
        return self.out / "cache" / FORMAT

    def cache_folder(self, engine: Engine, request: Request) -> CacheFolder:
        return CacheFolder(self.folder / cache_folder_name(engine, request))

    def results(self, engine_plan: EnginePlan, damaged: list[Path]) -> Iterator[Found]:
        """What the cache has for an engine plan, without the results that a mend has outdated."""
        for found in self.cache_folder(engine_plan.engine, engine_plan.request).read(engine_plan.keys, damaged):
            if found.mends >= MENDS:
                yield found
                continue
            rows, curves, stored, positions, mends = found
            before = curves.reason.copy()
            holds = review(engine_plan, rows, curves)
            if (curves.reason != before).any():  # the file lacks these caveats
                reason = stored["reason"] = np.zeros((positions.max() + 1, before.shape[1]), before.dtype)
                reason[positions] = curves.reason
            if holds.any():
                yield Found(rows[holds], curves.select(holds), stored, positions[holds], mends)


class FileCheckpoints(Checkpoints):
    """One file per unfinished point, so that a point resumes in whichever task it next joins."""

    def __init__(self, cache_folder: CacheFolder, rows: dict[Point, bytes], interval: float) -> None:
        self.cache_folder, self.rows, self.interval = cache_folder, rows, interval
        self.last = time.monotonic()
        self.exist = cache_folder.checkpoints.exists()

    def due(self) -> bool:
        if time.monotonic() - self.last < self.interval:
            return False
        self.last = time.monotonic()
        return True

    def save(self, point: Point, state: dict[str, np.ndarray]) -> None:
        self.exist = True
        write_arrays(self.cache_folder.checkpoint(self.rows[point]), state)

    def load(self, point: Point) -> dict[str, np.ndarray] | None:
        return read_arrays(self.cache_folder.checkpoint(self.rows[point])) if self.exist else None

    def discard(self) -> None:
        for row in self.rows.values() if self.exist else ():
            self.cache_folder.checkpoint(row).unlink(missing_ok=True)
