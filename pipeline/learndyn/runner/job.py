"""One config and the places of all that comes of it."""

import copy
import functools
import hashlib
import json
import os
import pickle
import re
import shutil
import uuid
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import learndyn
from learndyn.config.parse import load
from learndyn.engine.base import MENDS
from learndyn.exceptions import InputError
from learndyn.planning.plan import Plan, make_plan
from learndyn.runner.lock import Lock, is_locked, take_lock
from learndyn.storage.cache import Cache
from learndyn.storage.checksums import attributes_of, is_damaged
from learndyn.storage.copies import pickled
from learndyn.storage.files import is_blocked_by_file, read_json, size_on_disk, write_atomically

STATE = ".learndyn"
CALLS = "calls"  # the folder in it that has the keys which `solve` and `simulate` have asked for
_IN_PYTHON = ".<python>"  # ends the `config_file` of a config that had no file


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


def _plain(name: str) -> str:
    """No text of the user's may reach Snakemake's file patterns, where braces are wildcards."""
    return re.sub(r"[^A-Za-z0-9_]+", "_", name)[:40]


def state_folder(out: Path, name: str) -> Path:
    """Where the records of the sweep of this name are."""
    return out / STATE / f"{_plain(name)}-{_digest(name)}"


class Job:
    """A sweep to be run into an output folder.

    `settled` is for stages in other processes: they take the config as the run first read it, not as it may be now.
    """

    def __init__(self, config: Path, out: Path, *, overwrite: bool = False, settled: bool = False) -> None:
        self.shown_config, self.shown_out = config, out
        self.config, self.out = config.expanduser().absolute(), out.expanduser().absolute()
        self.overwrite, self.settled = overwrite, settled
        self.name = config.stem
        self.store = self.out / f"{self.name}.zarr"
        self.partial_store = self.out / f"{self.name}.partial.zarr"
        self.plots = self.out / f"{self.name}_plots"
        self.cache = Cache(self.out)
        self.id = f"{_plain(self.name)}-{_digest(str(self.store))}"
        self.state = state_folder(self.out, self.name)
        self._lock: Lock | None = None

    @property
    def running(self) -> Path:
        """Has a marker for each task under way."""
        return self.state / "running"

    @property
    def copies(self) -> Path:
        """Has the numbers of the sweep's data and spectra, for other processes."""
        return self.state / "tables"

    @property
    def crash_marker(self) -> Path:
        """Exists while points are computed without workers. If it is left behind, one may have killed the process."""
        return self.state / "computing_here"

    def shown(self, path: Path) -> Path:
        """A path below the output folder, as the user would write it."""
        return self.shown_out / path.relative_to(self.out)

    def record(self, name: str) -> Path:
        """Where a stage leaves what the next needs to know."""
        return self.state / f"{name}.json"

    @functools.cached_property
    def plan(self) -> Plan:
        if self.settled:
            return make_plan(pickle.loads((self.state / "sweep.pickle").read_bytes()))
        return make_plan(load(self.shown_config if self.shown_config.absolute() == self.config else self.config))

    def snapshot_config(self) -> None:
        shutil.rmtree(self.copies, ignore_errors=True)
        write_atomically(self.state / "sweep.pickle", pickled(self.plan.sweep, self.copies))

    def as_settled(self) -> "Job":
        """A copy for another process, to be used after `snapshot_config`."""
        other = copy.copy(self)
        other.settled, other._lock = True, None
        vars(other).pop("plan", None)
        return other

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with anything that would change the store."""
        sweep = self.plan.sweep
        cache_folders = [engine_plan.folder_name for engine_plan in self.plan.engine_plans()]
        digests = [part.digest for part in (*sweep.rules.values(), *sweep.user_functions())]
        digests += [table.digest for table in sweep.tables.values()]
        return _digest(json.dumps([learndyn.__version__, sweep.resolved(), list(sweep.axes), digests, cache_folders]))

    @property
    def source(self) -> str:
        """The config's path as seen from the store, which stays the same when a project is moved."""
        return os.path.relpath(self.config.resolve(), self.out.resolve())

    def store_attributes(self) -> dict[str, Any]:
        return attributes_of(self.store)

    def check(self) -> None:
        """Raise InputError for a bad config, or if the store's place is taken by something else."""
        fingerprint = self.fingerprint
        if is_blocked_by_file(self.out):
            raise InputError(f"{self.shown_out}: is a file, or lies below one. Give a folder for the results.")
        if self.store.is_symlink() and not Path(os.path.realpath(self.store)).parent.is_dir():
            raise InputError(
                f"{self.shown(self.store)}: is a link to {self.store.readlink()}, whose folder does not exist. "
                "Mount that disk, or remove the link."
            )
        if self.overwrite or not self.store.exists():
            return
        attributes = self.store_attributes()
        # The record stands in when the store's own attributes are damaged.
        source = attributes.get("config_file") or read_json(self.record("aggregate")).get("config_file")
        if source != self.source and attributes.get("fingerprint") != fingerprint:
            origin = f"of another config, {os.path.normpath(self.out / source)}" if source else "of something else"
            if source and source.endswith(_IN_PYTHON):
                origin = "of a config written in Python"
            raise InputError(f"{self.shown(self.store)} holds the results {origin}. {self._mend_for_taken_place()}")

    def _mend_for_taken_place(self) -> str:
        return f"Rename {self.shown_config}, choose another folder, or pass --overwrite (Python: overwrite=True)."

    def lock(self) -> None:
        """Hold this sweep. Other sweeps may share the folder meanwhile."""
        self._lock = self._lock or take_lock(self.state, str(self.shown(self.store)))

    def unlock(self) -> None:
        lock, self._lock = self._lock, None
        if lock:
            lock.release()

    def is_running(self) -> bool:
        return is_locked(self.state)

    def has_another_outline(self) -> bool:
        """Whether a store without checksums has lost or gained bytes. The run that wrote it noted their numbers."""
        last = read_json(self.record("aggregate"))
        if "outline" not in last or last.get("fingerprint") != self.store_attributes().get("fingerprint"):
            return False
        is_unchecked = "checksums" not in read_json(self.store / ".zmetadata")
        return is_unchecked and last["outline"] != [list(size_on_disk(g)) for g in sorted(self.store.glob("*/"))]

    def is_damaged(self) -> bool:
        return self.store.exists() and (self.has_another_outline() or is_damaged(self.store))

    def picture_checksums(self, names: list[str]) -> list[int | None]:
        paths = [self.plots / name for name in names]
        return [zlib.crc32(path.read_bytes()) if path.is_file() else None for path in paths]

    def has_its_plots(self) -> bool:
        """Whether the pictures are the very ones that were drawn of the store's present content."""
        drawn, stored = read_json(self.record("plot")), read_json(self.record("aggregate"))
        is_of_store = drawn.get("content") == [stored.get("fingerprint"), stored.get("content")]
        return is_of_store and drawn.get("checksums") == self.picture_checksums(drawn.get("files", []))

    def has_its_store(self) -> bool:
        """Whether the store is sound and that of this config, with nothing left to try."""
        last = read_json(self.record("aggregate"))
        return (
            bool(last.get("finished"))
            and last.get("fingerprint") == self.fingerprint == self.store_attributes().get("fingerprint")
            and self.store_attributes().get("mends") == MENDS
            and not self.is_damaged()
        )

    def is_current(self, stage: str = "plot") -> bool:
        """Whether all is done, up to a stage."""
        return (stage != "plot" or self.has_its_plots()) and self.has_its_store()

    @staticmethod
    def counts_in_words(counts: Mapping[str, Any], computed: Mapping[str, int]) -> str:
        """`computed` is by group. What it has beyond the learning curves was in the progress bar's count too."""
        continued = f" ({number:,} of them continued)" if (number := counts.get("points_continued")) else ""
        text = f"{counts['points_computed']:,} points computed{continued}, {counts['points_reused']:,} reused"
        if (more := sum(computed.values()) - counts["points_computed"]) > 0:
            aims = {"phase": "phase boundaries", "search": "searches"}
            text += f"; {more:,} more computed for {' and '.join(aims[g] for g in aims if computed.get(g))}"
        return text

    def summary(self) -> list[str]:
        """What came of the latest run, and where it is."""
        record = read_json(self.record("aggregate"))
        return [
            f"{self.name}: {self.counts_in_words(record, record.get('computed', {}))}",
            *(f"  {line}" for line in record["remarks"]),
            f"  store: {self.shown(self.store)}",
            *(f"  plot:  {self.shown(self.plots / name)}" for name in read_json(self.record("plot")).get("files", [])),
        ]


class PythonJob(Job):
    """A sweep whose config was given in Python. Its name does what the name of a config's file does."""

    def __init__(self, plan: Plan, name: str, out: Path, *, overwrite: bool = False) -> None:
        super().__init__(Path(name + _IN_PYTHON), out, overwrite=overwrite)
        self.plan = plan

    @property
    def source(self) -> str:
        return self.config.name

    def _mend_for_taken_place(self) -> str:
        return "Choose another name or out, or pass overwrite=True."


class Call(PythonJob):
    """One call of `solve` or `simulate` with a cache. It has no store, and any number of them may run at once."""

    def __init__(self, plan: Plan, out: Path) -> None:
        super().__init__(plan, f"call-{uuid.uuid4().hex}", out)
        self.name = ""

    def check(self) -> None:
        if is_blocked_by_file(self.out):
            raise InputError(f"cache: {self.shown_out} is a file, or lies below one. Give a folder.")
