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
from learndyn.runner.report import TIMES_OF, size, table
from learndyn.storage.cache import Cache, CacheFolder
from learndyn.storage.checksums import attributes_of
from learndyn.storage.files import read_arrays, read_json, recover, size_on_disk
from learndyn.storage.states import States, disk_limit


def _cache_folders(cache: Cache) -> list[CacheFolder]:
    return [CacheFolder(folder) for folder in sorted(cache.folder.glob("*/"))]


def _table(totals: dict[str, Counter[str]], counted: str) -> list[str]:
    order = sorted(totals, key=lambda name: (name == "total", name))
    rows = [(n, f"{totals[n]['points']:,}", f"{totals[n]['files']:,}", size(totals[n]["bytes"])) for n in order]
    return table([("engine", counted, "files", "size"), *rows], 1)


def describe(cache: Cache) -> list[str]:
    """Points, files and bytes by engine; then the same of the kept states."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for cache_folder in _cache_folders(cache):
        files, length = size_on_disk(cache_folder.folder)
        indexes = filter(None, (read_arrays(path, "key") for path in cache_folder.folder.glob("*.npz")))
        points = sum(len(index["key"]) for index in indexes)
        for name in (cache_folder.folder.name.partition("-")[0], "total"):
            totals[name].update(points=points, files=files, bytes=length)
    states = _describe_states(States(cache.folder))
    if not totals:
        return states or [f"{cache.folder.parent} is empty"]
    return [*_table(totals, "points"), *states]


def _describe_states(states: States) -> list[str]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for folder in states.folders():
        if sizes := states.sizes(folder):
            points = sum(len(file.progress) for file in states.files(folder))
            totals[folder.partition("-")[0]].update(points=points, files=len(sizes), bytes=sum(sizes.values()))
    if not totals:
        return []
    title = f"states kept for running longer, at most {disk_limit() / 1e9:g} GB:"
    return ["", title, *_table(totals, "states")]


def _stores(out: Path) -> dict[str, Path]:
    """The stores that a config's run may have left here, by their sweeps' names. Copies and merges are none."""
    stores = {}
    for path in sorted(out.glob("*.zarr")):
        attributes = attributes_of(path)
        if not attributes or Path(attributes.get("config_file", "")).stem == path.stem:
            stores[path.stem] = path
    return stores


def _wanted(states: list[Path], out: Path) -> list[dict[str, np.ndarray]]:
    """The record (`Report.wanted`) of each sweep's latest run, unless that run ended and its store has been deleted.

    Raises LookupError, with what has no record, if that is not known.
    """
    for name, store in _stores(out).items():
        if not (state_folder(out, name) / "wanted.npz").exists():
            raise LookupError(store)
    wanted, is_known = [], False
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
            wanted.append(cache_folders)
    if not is_known:
        raise LookupError(out)
    return wanted


def _wanted_states(records: list[dict[str, np.ndarray]]) -> dict[str, list[tuple[list[float], np.ndarray]]]:
    wanted = defaultdict(list)
    for record in records:
        for name in filter(lambda name: name.startswith(TIMES_OF), record):
            results, states = name.removeprefix(TIMES_OF).split()
            wanted[states].append((record[name].tolist(), record[results]))
    return wanted


def prune(cache: Cache, *, everything: bool = False) -> str:
    """Drop what no sweep of the folder needs, and pack the rest into few files. Stores are never touched."""
    states = sorted((cache.out / STATE).glob("*/"))
    with ExitStack() as locks:
        for state in states:
            locks.callback(take_lock(state, str(cache.out)).release)
        kept, before = States(cache.folder), size_on_disk(cache.folder.parent)
        try:
            records = [] if everything or not (_cache_folders(cache) or kept.folders()) else _wanted(states, cache.out)
        except LookupError as unknown:
            return (
                f"kept everything, as there is no readable record of which points {unknown} needs. "
                "Run its config again and then prune, or use --clear."
            )
        for cache_folder in _cache_folders(cache):
            if keys := [record[cache_folder.folder.name] for record in records if cache_folder.folder.name in record]:
                cache_folder.repack(np.concatenate(keys, dtype=KEY))
            else:
                shutil.rmtree(cache_folder.folder)
        kept.prune(_wanted_states(records))
        kept.shrink_to(disk_limit())
        files, length = np.subtract(before, size_on_disk(cache.folder.parent))
    return f"freed {size(length)} and {files:,} files"
