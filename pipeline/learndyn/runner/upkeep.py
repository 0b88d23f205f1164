"""Show and prune the cache of an output folder."""

import shutil
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from learndyn.runner.job import STATE
from learndyn.runner.lock import take_lock
from learndyn.runner.survey import size, table
from learndyn.sweep.cache import KEY, Cache, Shelf
from learndyn.sweep.files import read_arrays, read_json, size_on_disk


def _shelves(cache: Cache) -> list[Shelf]:
    return [Shelf(folder) for folder in sorted(cache.folder.glob("*/"))]


def describe(cache: Cache) -> list[str]:
    """Points, files and bytes by engine."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for shelf in _shelves(cache):
        files, length = size_on_disk(shelf.folder)
        indexes = filter(None, (read_arrays(path, "key") for path in shelf.folder.glob("*.npz")))
        points = sum(len(index["key"]) for index in indexes)
        for name in (shelf.folder.name.partition("-")[0], "total"):
            totals[name].update(points=points, files=files, bytes=length)
    if not totals:
        return [f"{cache.folder.parent} is empty"]
    order = sorted(totals, key=lambda name: (name == "total", name))
    rows = [(n, f"{totals[n]['points']:,}", f"{totals[n]['files']:,}", size(totals[n]["bytes"])) for n in order]
    return table([("engine", "points", "files", "size"), *rows], 1)


def _wanted(states: list[Path], out: Path) -> dict[str, list[np.ndarray]]:
    """By shelf, the keys of each sweep's latest run, unless that run ended and its store has been deleted."""
    wanted = defaultdict(list)
    for state in states:
        last = read_json(state / "aggregate.json")
        if last and not (out / last["store"]).exists():
            continue
        for shelf, keys in (read_arrays(state / "wanted.npz") or {}).items():
            wanted[shelf].append(keys)
    return wanted


def prune(cache: Cache, *, everything: bool = False) -> str:
    """Drop what no sweep of the folder needs, and pack the rest into few files. Stores are never touched."""
    states = sorted((cache.out / STATE).glob("*/"))
    with ExitStack() as locks:
        for state in states:
            locks.callback(take_lock(state, str(cache.out)).release)
        before = size_on_disk(cache.folder)
        wanted = {} if everything else _wanted(states, cache.out)
        for shelf in _shelves(cache):
            if shelf.folder.name in wanted:
                shelf.repack(np.concatenate(wanted[shelf.folder.name], dtype=KEY))
            else:
                shutil.rmtree(shelf.folder)
        files, length = np.subtract(before, size_on_disk(cache.folder))
    return f"freed {size(length)} and {files:,} files"
