"""Look a plan's points up in the cache."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from learndyn.planning.keys import row_ids
from learndyn.planning.plan import EnginePlan, GroupPlan
from learndyn.storage.cache import Cache
from learndyn.storage.table import Table


def failure_id(cache_folder: str, row_id: bytes) -> str:
    """Names a point of a cache folder in the record of failures."""
    return f"{cache_folder}/{row_id.hex()}"


def find_missing(cache: Cache, engine_plan: EnginePlan, damaged: list[Path]) -> np.ndarray:
    """A mask of the engine plan's rows that are in no sound file."""
    missing = np.ones(len(engine_plan.keys), bool)
    for rows, *_ in cache.results(engine_plan, damaged):
        missing[rows] = False
    return missing


def find_failures(engine_plan: EnginePlan, missing: np.ndarray, failures: Mapping[str, str]) -> dict[int, str]:
    """The reasons of those missing rows that failed in the last run."""
    rows = np.flatnonzero(missing) if failures else np.empty(0, int)
    cache_folder = engine_plan.folder_name
    ids = (failure_id(cache_folder, row_id) for row_id in row_ids(engine_plan.keys[rows]))
    return {row: failures[name] for row, name in zip(rows.tolist(), ids, strict=True) if name in failures}


def gather(cache: Cache, group_plan: GroupPlan, failures: Mapping[str, str]) -> Table:
    """A group's results. Rows that are not in the cache are `failed` or `pending`."""
    table = Table(group_plan)
    for engine_plan in group_plan.engine_plans:
        found = cache.results(engine_plan, [])
        table.fill(engine_plan, found, find_failures(engine_plan, np.ones(len(engine_plan.keys), bool), failures))
    return table
