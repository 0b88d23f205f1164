"""Show and prune the cache of an output folder."""

import os
import shutil
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from learndyn.planning.keys import KEY
from learndyn.runner.job import STATE, state_folder
from learndyn.runner.lock import take_lock
from learndyn.runner.report import size, table
from learndyn.storage.cache import Cache, CacheFolder
from learndyn.storage.checksums import attributes_of
from learndyn.storage.files import read_arrays, read_json, recover, size_on_disk


def _cache_folders(cache: Cache) -> list[CacheFolder]:
    return [CacheFolder(folder) for folder in sorted(cache.folder.glob("*/"))]


def describe(cache: Cache) -> list[str]:
    """Points, files and bytes by engine."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for cache_folder in _cache_folders(cache):
        files, length = size_on_disk(cache_folder.folder)
        indexes = filter(None, (read_arrays(path, "key") for path in cache_folder.folder.glob("*.npz")))
        points = sum(len(index["key"]) for index in indexes)
        for name in (cache_folder.folder.name.partition("-")[0], "total"):
            totals[name].update(points=points, files=files, bytes=length)
    if not totals:
        return [f"{cache.folder.parent} is empty"]
    order = sorted(totals, key=lambda name: (name == "total", name))
    rows = [(n, f"{totals[n]['points']:,}", f"{totals[n]['files']:,}", size(totals[n]["bytes"])) for n in order]
    return table([("engine", "points", "files", "size"), *rows], 1)


def _stores(out: Path) -> dict[str, Path]:
    """The stores that a config's run may have left here, by their sweeps' names. Copies and merges are none."""
    stores = {}
    for path in sorted(out.glob("*.zarr")):
        attributes = attributes_of(path)
        if not attributes or Path(attributes.get("config_file", "")).stem == path.stem:
            stores[path.stem] = path
    return stores


def _wanted(states: list[Path], out: Path) -> dict[str, list[np.ndarray]]:
    """By cache folder, the keys of each sweep's latest run, unless that run ended and its store has been deleted.

    Raises LookupError, with what has no record, if that is not known.
    """
    for name, store in _stores(out).items():
        if not (state_folder(out, name) / "wanted.npz").exists():
            raise LookupError(store)
    wanted, is_known = defaultdict(list), False
    for state in states:
        records = sorted(state.glob("wanted*.npz"))  # calls from Python leave one each
        if not records and not any((state / name).exists() for name in ("simulate.json", "solve.json", "running")):
            continue  # no run came as far as computing
        is_known = True
        if written := read_json(state / "aggregate.json").get("store"):
            recover(out / written)
            if not os.path.lexists(out / written):
                continue
        for record in records or [state / "wanted.npz"]:
            if (cache_folders := read_arrays(record)) is None:
                raise LookupError(state)
            for cache_folder, keys in cache_folders.items():
                wanted[cache_folder].append(keys)
    if not is_known:
        raise LookupError(out)
    return wanted


def prune(cache: Cache, *, everything: bool = False) -> str:
    """Drop what no sweep of the folder needs, and pack the rest into few files. Stores are never touched."""
    states = sorted((cache.out / STATE).glob("*/"))
    with ExitStack() as locks:
        for state in states:
            locks.callback(take_lock(state, str(cache.out)).release)
        before = size_on_disk(cache.folder)
        try:
            wanted = {} if everything or not _cache_folders(cache) else _wanted(states, cache.out)
        except LookupError as unknown:
            return (
                f"kept everything, as there is no readable record of which points {unknown} needs. "
                "Run its config again and then prune, or use --clear."
            )
        for cache_folder in _cache_folders(cache):
            if cache_folder.folder.name in wanted:
                cache_folder.repack(np.concatenate(wanted[cache_folder.folder.name], dtype=KEY))
            else:
                shutil.rmtree(cache_folder.folder)
        files, length = np.subtract(before, size_on_disk(cache.folder))
    return f"freed {size(length)} and {files:,} files"
