"""A group's statuses in words."""

from __future__ import annotations

import json
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from learndyn.engine.curves import Status
from learndyn.storage.chunks import chunks

if TYPE_CHECKING:
    import xarray as xr


class Tally(NamedTuple):
    """How many points have a status for a reason, at some time or at all."""

    status: Status
    reason: str
    points: int

    def __str__(self) -> str:
        word = "with a caveat" if self.status == Status.OK else self.status.name.lower()
        return f"{self.points:,} {word}" + (f": {self.reason}" if self.reason else "")


def remarks(dataset: xr.Dataset) -> list[Tally]:
    """All that is not plainly `ok`, by status and then by frequency."""
    texts = json.loads(dataset["reason"].attrs["texts"])
    kinds = len(Status) * len(texts)
    status, reason = (
        dataset[name].variable.transpose(..., "time", missing_dims="ignore") for name in ("status", "reason")
    )
    counts: Counter[int] = Counter()
    for block in chunks(status.dims, status.shape):
        codes = reason[block].values.astype(np.int64) * len(Status) + status[block].values
        rows = codes.reshape(-1, dataset.sizes.get("time", 1))
        point, time = np.nonzero(rows)
        counts.update((np.unique(point * kinds + rows[point, time]) % kinds).tolist())
    tallies = [Tally(Status(code % len(Status)), texts[code // len(Status)], counts[code]) for code in sorted(counts)]
    return sorted(tallies, key=lambda tally: (tally.status, -tally.points))


def unfinished(tallies: list[Tally]) -> int:
    """The number of points that another run would try."""
    return sum(tally.points for tally in tallies if tally.status in (Status.FAILED, Status.PENDING))


def abridged(tallies: list[Tally], most: int = 3) -> list[str]:
    """Lines for a terminal: the commonest reasons of each status."""
    lines: list[str] = []
    for status in Status:
        same = [tally for tally in tallies if tally.status == status]
        lines += map(str, same[:most])
        if rest := same[most:]:
            lines.append(
                str(Tally(status, f"{len(rest)} other reasons, kept in the store", sum(t.points for t in rest)))
            )
    return lines
