"""Look a plan's points up in the cache."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from learndyn.model.curves import Curves, Status
from learndyn.sweep.cache import Cache, row_ids
from learndyn.sweep.plan import Share


def failure_id(shelf: str, row_id: bytes) -> str:
    """Names a point of a shelf in the record of failures."""
    return f"{shelf}/{row_id.hex()}"


def find_missing(cache: Cache, share: Share, damaged: list[Path]) -> np.ndarray:
    """A mask of the share's rows that are in no sound file."""
    missing = np.ones(len(share.keys), bool)
    for rows, _ in cache.shelf(share.engine, share.request).read(share.keys, damaged):
        missing[rows] = False
    return missing


def find_failures(cache: Cache, share: Share, missing: np.ndarray, failures: Mapping[str, str]) -> dict[int, str]:
    """The reasons of those missing rows that failed in the last run."""
    rows = np.flatnonzero(missing) if failures else np.empty(0, int)
    shelf = cache.shelf(share.engine, share.request).folder.name
    ids = (failure_id(shelf, row_id) for row_id in row_ids(share.keys[rows]))
    return {row: failures[name] for row, name in zip(rows.tolist(), ids, strict=True) if name in failures}


def gather(cache: Cache, share: Share, failures: Mapping[str, str]) -> Curves:
    """A share's results. Rows that are not in the cache are `failed` or `pending`."""
    curves = Curves(len(share.keys), share.request)
    missing = np.ones(len(curves), bool)
    for rows, found in cache.shelf(share.engine, share.request).read(share.keys, []):
        curves.insert(rows, found)
        missing[rows] = False
    if missing.any():
        curves.flag(missing, Status.PENDING, "not computed yet; run the config again")
    for row, reason in find_failures(cache, share, missing, failures).items():
        curves.flag(row, Status.FAILED, reason)
    return curves
