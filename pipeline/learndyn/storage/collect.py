"""Look a plan's points up in the cache."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from learndyn.planning.keys import row_ids
from learndyn.planning.plan import Part, Share
from learndyn.storage.cache import Cache
from learndyn.storage.table import Table


def failure_id(shelf: str, row_id: bytes) -> str:
    """Names a point of a shelf in the record of failures."""
    return f"{shelf}/{row_id.hex()}"


def find_missing(cache: Cache, share: Share, damaged: list[Path]) -> np.ndarray:
    """A mask of the share's rows that are in no sound file."""
    missing = np.ones(len(share.keys), bool)
    for rows, *_ in cache.results(share, damaged):
        missing[rows] = False
    return missing


def find_failures(cache: Cache, share: Share, missing: np.ndarray, failures: Mapping[str, str]) -> dict[int, str]:
    """The reasons of those missing rows that failed in the last run."""
    rows = np.flatnonzero(missing) if failures else np.empty(0, int)
    shelf = cache.shelf(share.engine, share.request).folder.name
    ids = (failure_id(shelf, row_id) for row_id in row_ids(share.keys[rows]))
    return {row: failures[name] for row, name in zip(rows.tolist(), ids, strict=True) if name in failures}


def gather(cache: Cache, part: Part, failures: Mapping[str, str]) -> Table:
    """A part's results. Rows that are not in the cache are `failed` or `pending`."""
    table = Table(part)
    for share in part.shares:
        found = cache.results(share, [])
        table.fill(share, found, find_failures(cache, share, np.ones(len(share.keys), bool), failures))
    return table
