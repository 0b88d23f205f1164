"""A group's statuses in words."""

import json
from typing import NamedTuple

import numpy as np
import xarray as xr

from learndyn.model.curves import Status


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
    codes = dataset["reason"].astype(np.int64) * len(Status) + dataset["status"]
    rows = codes.transpose(..., "time", missing_dims="ignore").values.reshape(-1, dataset.sizes.get("time", 1))
    point, time = np.nonzero(rows)
    found, counts = np.unique(np.unique(point * kinds + rows[point, time]) % kinds, return_counts=True)
    tallies = [
        Tally(Status(code % len(Status)), texts[code // len(Status)], count)
        for code, count in zip(found.tolist(), counts.tolist(), strict=True)
    ]
    return sorted(tallies, key=lambda tally: (tally.status, -tally.points))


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
