"""Compute a sweep in this process, with no cluster, cache or store."""

import logging

import numpy as np
import xarray as xr

from learndyn.cluster import allocation
from learndyn.config.sweep import Sweep
from learndyn.engine.curves import Curves, Status
from learndyn.execution.evaluate import evaluate
from learndyn.functions.compiled import compile_function
from learndyn.planning.keys import row_ids
from learndyn.planning.plan import EnginePlan, GroupPlan, make_plan
from learndyn.planning.tasks import make_tasks, too_large
from learndyn.storage.datasets import squeeze_scalars, to_dataset
from learndyn.storage.status import abridged, remarks
from learndyn.storage.table import Table

logger = logging.getLogger("learndyn")


def compute_engine_plan(engine_plan: EnginePlan) -> Curves:
    curves = Curves(len(engine_plan.keys), engine_plan.request)
    position = {row_id: row for row, row_id in enumerate(row_ids(engine_plan.keys))}
    memory = allocation.memory()
    for task in make_tasks([(engine_plan, np.ones(len(curves), bool))]):
        rows = [position[row_id] for row_id in row_ids(task.keys)]
        if reason := too_large(task, memory):
            curves.flag(rows, Status.FAILED, reason)
        else:
            curves.insert(rows, evaluate(task))
    return curves


def compute_group_plan(sweep: Sweep, group_plan: GroupPlan) -> xr.Dataset:
    table = Table(group_plan, in_memory=True)
    for engine_plan in group_plan.engine_plans:
        table.fill(engine_plan, [(np.arange(len(engine_plan.keys)), compute_engine_plan(engine_plan))])
    return to_dataset(sweep, group_plan, table)


def compute_group(sweep: Sweep) -> xr.Dataset:
    """The one group that the sweep asks for. Whatever is not `ok` is logged as a warning."""
    plan = make_plan(sweep)
    for function in sweep.user_functions():
        compile_function(function)
    (group_plan,) = plan.group_plans
    dataset = compute_group_plan(sweep, group_plan)
    for line in plan.notes + abridged(remarks(dataset)):
        logger.warning("learndyn %s: %s", group_plan.group, line)
    return squeeze_scalars(sweep, dataset).assign_attrs(config=sweep.resolved())
