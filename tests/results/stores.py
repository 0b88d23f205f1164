"""Small stores, computed in this process without a cluster or a cache."""

import functools
import math

import xarray as xr

from learndyn.config.parse import parse
from learndyn.execution.in_process import compute_group_plan
from learndyn.planning.plan import make_plan
from learndyn.storage.aggregate import aggregate
from learndyn.storage.provenance import attributes

ADALINE = {"mode": "batch", "rule": "adaline", "reduction": "sum", "init_norm": 0, "alpha": 2, "N": 40}
SETTINGS = ("time", "compute", "phase", "cases", "outputs", "field_bins", "rules", "search")


def make_store(base=ADALINE, **keys):
    """A store in memory from a config's keys, those of the grid among them. Batch Adaline needs no compiling."""
    settings = {key: keys.pop(key) for key in SETTINGS if key in keys}
    grid = {key: value for key, value in (base | keys).items() if value is not None}
    plan = make_plan(parse({"time": [0.5, 2, math.inf], "grid": grid} | settings))
    collected = {part.name: compute_group_plan(plan.sweep, part) for part in plan.group_plans}
    groups = aggregate(plan.sweep, collected, plan.judging.get("best_by", "gen_error"))
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes(plan)), **groups})


@functools.cache
def main_job():
    """A miniature of configs/overtraining.yaml. Do not change what this returns."""
    return make_store(
        alpha=[0.8, 2, 5],
        weight_decay=[0.1, 0.3, 1],
        temperature=[0, 0.2],
        seed=[0, 1, 2, 3],
        time=[0.1, 1, 10, 100, math.inf],
        phase="gen_error",
    )
