"""Compute in this process, with no cluster: into memory, or into the cache as a worker would."""

import shutil
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

from learndyn.cluster import allocation
from learndyn.config.sweep import Sweep
from learndyn.engine.curves import Curves, Status
from learndyn.execution.evaluate import evaluate
from learndyn.execution.outcome import Listener, Outcome
from learndyn.execution.worker import TaskSpec, checkpoint_interval, compute_task
from learndyn.planning.keys import row_ids
from learndyn.planning.plan import EnginePlan, GroupPlan
from learndyn.planning.tasks import Task, make_tasks, too_large
from learndyn.storage.cache import Cache
from learndyn.storage.datasets import to_dataset
from learndyn.storage.files import write_atomically
from learndyn.storage.table import Table


def all_tasks(engine_plan: EnginePlan) -> list[Task]:
    return make_tasks([(engine_plan, np.ones(len(engine_plan.keys), bool))])


def compute_engine_plan(engine_plan: EnginePlan, on_end: Callable[[Task], object] = bool) -> Curves:
    curves = Curves(len(engine_plan.keys), engine_plan.request)
    position = {row_id: row for row, row_id in enumerate(row_ids(engine_plan.keys))}
    memory = allocation.memory()
    for task in all_tasks(engine_plan):
        rows = [position[row_id] for row_id in row_ids(task.keys)]
        if reason := too_large(task, memory):
            curves.flag(rows, Status.FAILED, reason)
        else:
            curves.insert(rows, evaluate(task))
        on_end(task)
    return curves


def compute_group_plan(sweep: Sweep, group_plan: GroupPlan, on_end: Callable[[Task], object] = bool) -> xr.Dataset:
    table = Table(group_plan, in_memory=True)
    for engine_plan in group_plan.engine_plans:
        table.fill(engine_plan, [(np.arange(len(engine_plan.keys)), compute_engine_plan(engine_plan, on_end))])
    return to_dataset(sweep, group_plan, table)


def compute_into_cache(tasks: list[Task], cache: Cache, scratch: Path, listener: Listener, seconds: float) -> bool:
    """Do what `dispatch` has workers do. False if it gave up after so many seconds, with several tasks left."""
    markers, memory, deadline = scratch / uuid.uuid4().hex, allocation.memory(), time.monotonic() + seconds
    write_atomically(markers / "probe", b"")
    try:
        for task in tasks:
            if time.monotonic() > deadline and task is not tasks[-1]:
                return False
            if reason := too_large(task, memory):
                listener(Outcome.failed(task, reason))
                continue
            cache_folder = cache.cache_folder(task.engine, task.request)
            spec = TaskSpec(task, cache_folder, markers / uuid.uuid4().hex, checkpoint_interval(), 0.0)
            listener(Outcome.of(task, compute_task(spec)))
    finally:
        shutil.rmtree(markers, ignore_errors=True)
    return True
