"""Compute a sweep in this process, with no cluster, cache or store."""

import logging

import numpy as np
import xarray as xr

from learndyn.cluster import allocation
from learndyn.config.sweep import Sweep
from learndyn.engine.curves import Curves, Status
from learndyn.execution.evaluate import evaluate
from learndyn.model.force import compile_rule
from learndyn.planning.keys import row_ids
from learndyn.planning.plan import Part, Share, make_plan
from learndyn.planning.tasks import make_batches, too_large
from learndyn.storage.datasets import squeeze_scalars, to_dataset
from learndyn.storage.status import abridged, remarks
from learndyn.storage.table import Table

logger = logging.getLogger("learndyn")


def compute_share(share: Share) -> Curves:
    curves = Curves(len(share.keys), share.request)
    position = {row_id: row for row, row_id in enumerate(row_ids(share.keys))}
    memory = allocation.memory()
    for batch in make_batches([(share, np.ones(len(curves), bool))]):
        rows = [position[row_id] for row_id in row_ids(batch.keys)]
        if reason := too_large(batch, memory):
            curves.flag(rows, Status.FAILED, reason)
        else:
            curves.insert(rows, evaluate(batch))
    return curves


def compute_part(sweep: Sweep, part: Part) -> xr.Dataset:
    table = Table(part, in_memory=True)
    for share in part.shares:
        table.fill(share, [(np.arange(len(share.keys)), compute_share(share))])
    return to_dataset(sweep, part, table)


def compute_group(sweep: Sweep) -> xr.Dataset:
    """The one group that the sweep asks for. Whatever is not `ok` is logged as a warning."""
    plan = make_plan(sweep)
    for rule in sweep.user_rules():
        compile_rule(rule)
    (part,) = plan.parts
    dataset = compute_part(sweep, part)
    for line in plan.notes + abridged(remarks(dataset)):
        logger.warning("learndyn %s: %s", part.group, line)
    return squeeze_scalars(sweep, dataset).assign_attrs(config=sweep.resolved())
