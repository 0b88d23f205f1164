"""What runs on a Dask worker: one task, from its description to its file in the cache."""

import ctypes
import functools
import gc
import pickle
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import learndyn
from learndyn.cluster.shared_folder import seconds_from_environment, wait_until
from learndyn.cluster.tls import isolate_failures
from learndyn.engine.curves import Status
from learndyn.exceptions import RunError
from learndyn.execution.evaluate import evaluate, seeded
from learndyn.planning.keys import cache_folder_name, row_ids, state_folder_name
from learndyn.planning.tasks import Task
from learndyn.storage.cache import CacheFolder, FileCheckpoints
from learndyn.storage.files import storage_error
from learndyn.storage.states import TaskStates, disk_limit

CHECKPOINT_SECONDS = 30.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_importing = threading.Lock()  # two threads of a worker that import one engine can deadlock


def checkpoint_interval() -> float:
    """Seconds between checkpoints, which LEARNDYN_CHECKPOINT_SECONDS overrides."""
    return seconds_from_environment("LEARNDYN_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS)


@dataclass(frozen=True)
class TaskSpec:
    """A task and where its results go. The file `marker` exists from its start until it ends well."""

    task: Task
    cache_folder: CacheFolder
    marker: Path
    checkpoint_seconds: float
    lag_seconds: float
    version: str = learndyn.__version__
    state_bytes: float = field(default_factory=disk_limit)  # as the run's environment has it, not the worker's


@dataclass(frozen=True)
class TaskResult:
    """What became of a task: its file and why rows failed, or that an earlier start never ended."""

    file: Path | None = None
    failures: dict[bytes, str] = field(default_factory=dict)
    was_cut_short: bool = False
    continued: int = 0  # points that went on from the kept state of a shorter run


@functools.cache
def _prepare_process() -> None:
    """One thread, as there is one worker per core; and memory that NumPy frees is kept for its next array."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    isolate_failures()
    gc.set_threshold(100_000)  # or making a task's points would spend most of its time on a search for cycles
    # Dask makes glibc return all but 64 kB at once, so that every temporary array would fault its pages in again.
    with suppress(AttributeError, OSError):
        for setting, size in ((_M_TRIM_THRESHOLD, 2**28), (_M_MMAP_THRESHOLD, 2**25)):
            ctypes.CDLL(None).mallopt(setting, size)


def _check_in(spec: TaskSpec) -> None:
    """Workers join at any time, so each task checks its own."""
    here = cache_folder_name(spec.task.engine, spec.task.request)
    if spec.version != learndyn.__version__ or here != spec.cache_folder.folder.name:
        raise RunError(
            f"a worker has another version of learndyn ({learndyn.__version__}, {here}) than this run "
            f"({spec.version}, {spec.cache_folder.folder.name}). Start the workers from the same environment."
        )
    if not wait_until(spec.marker.parent.is_dir, spec.lag_seconds):
        raise RunError(f"a worker cannot see {spec.marker.parent}. Choose an output folder that all nodes share.")


def run_task(pickled_spec: bytes) -> TaskResult:
    """What a Dask worker does with a task. The spec comes as bytes, which Dask does not search through."""
    with _importing:
        spec: TaskSpec = pickle.loads(pickled_spec)
        _prepare_process()
    _check_in(spec)
    return compute_task(spec)


def _checkpoints(spec: TaskSpec, ids: list[bytes]) -> FileCheckpoints | None:
    task = spec.task
    if task.engine.kind == "theory":
        return None
    rows = dict(zip((point for call in task.calls for point in seeded(call)), ids, strict=True))
    if task.engine.kind != "simulation":
        return FileCheckpoints(spec.cache_folder, rows, spec.checkpoint_seconds)
    folder, times = state_folder_name(task.engine, task.request), task.request.finite_times
    earlier = {row: file for call in task.calls for row, file in call.earlier.items()}
    return TaskStates(spec.cache_folder, rows, spec.checkpoint_seconds, folder, times, earlier, spec.state_bytes)


def compute_task(spec: TaskSpec) -> TaskResult:
    """Compute a task and write it to the cache, in whichever process."""
    if (file := spec.cache_folder.file(spec.marker.name)).exists():  # done, but the result was lost with its worker
        return TaskResult(file)
    try:
        spec.marker.touch(exist_ok=False)
    except FileExistsError:
        return TaskResult(was_cut_short=True)
    except OSError as error:
        raise storage_error(spec.marker.parent, error) from None
    task, keys = spec.task, spec.task.keys
    ids = row_ids(keys)
    checkpoints = _checkpoints(spec, ids)
    curves = evaluate(task, checkpoints)

    failed = curves.status == Status.FAILED
    good = ~failed.any(axis=1)
    name = spec.marker.name if good.all() else uuid.uuid4().hex
    if good.any():
        spec.cache_folder.write(keys[good], curves.select(good), name)
    continued: set[bytes] = set()
    if isinstance(checkpoints, TaskStates):
        checkpoints.flush()
        continued = checkpoints.continued
    if checkpoints:
        checkpoints.discard()
    spec.marker.unlink(missing_ok=True)
    failures = {ids[row]: curves.reasons[curves.reason[row, failed[row]][0]] for row in np.flatnonzero(~good)}
    written = spec.cache_folder.file(name) if good.any() else None
    return TaskResult(written, failures, continued=len(continued.difference(failures)))
