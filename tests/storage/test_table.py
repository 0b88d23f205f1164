"""A store that is streamed from the cache's files must equal the one that is built in memory."""

import pickle
import uuid

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.execution.worker import TaskSpec, run_task
from learndyn.planning.tasks import make_tasks
from learndyn.runner.job import Job
from learndyn.runner.stages import gather_datasets, write_results
from learndyn.storage import chunks, table

CONFIG = """\
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  seed: {count: 4}
  alpha: [0.5, 2]
  lambda: [0, 0.3, 1]
  T: [0, 0.1]
  N: [20, 30]
cases: {plain: {}, twin: {}, uncovered: {network: two_layer}}
time: [0.5, 2, inf]
outputs: [two_time, fields]
field_bins: 3
phase: [gen_error]
"""


@pytest.mark.slow
def test_streaming_changes_nothing(tmp_path, monkeypatch):
    (tmp_path / "sweep.yaml").write_text(CONFIG)
    job = Job(tmp_path / "sweep.yaml", tmp_path)
    # Every 17th point stays pending.
    work = [(engine_plan, np.arange(len(engine_plan.keys)) % 17 != 5) for engine_plan in job.plan.engine_plans()]
    for task in make_tasks(work):
        order = TaskSpec(
            task, job.cache.cache_folder(task.engine, task.request), tmp_path / uuid.uuid4().hex, np.inf, 0
        )
        assert not run_task(pickle.dumps(order)).failures
    record = write_results(job, gather_datasets(job), tmp_path / "whole.zarr")

    monkeypatch.setattr(table, "MOST_IN_MEMORY", 0)
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 500)
    lazy = pickle.loads(pickle.dumps(gather_datasets(job)))
    assert lazy["simulation"]["Q"].data.npartitions > 1
    assert write_results(job, lazy, tmp_path / "streamed.zarr") == record

    whole, streamed = (learndyn.open(tmp_path / f"{name}.zarr").load() for name in ("whole", "streamed"))
    assert set(np.unique(whole["simulation"]["status"])) == {0, 1, 3, 4}
    for group in whole.children:
        xr.testing.assert_allclose(streamed[group].to_dataset(), whole[group].to_dataset(), rtol=1e-10)
