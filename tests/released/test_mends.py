"""Results that a mend has changed are computed once more, and all others are reused.

cases/before_mends.zip holds four configs with their rules, the cache that the first release wrote for them, and its
store of `curves`. It is never made again.
"""

import shutil

import numpy as np
import pytest

import learndyn
from learndyn.analysis.explosion import EXPLODING
from learndyn.execution.in_process import compute_engine_plan
from learndyn.runner.job import Job
from learndyn.runner.stages import gather_datasets, restore
from learndyn.storage import table
from learndyn.storage.collect import find_missing
from learndyn.storage.status import remarks
from tests.released.pins import RELEASED


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(RELEASED / "before_mends.zip", tmp_path)
    return tmp_path


def to_do(job):
    return {
        (part.group, point.rule.name, point.weight_decay)
        for part in job.plan.group_plans
        for engine_plan in part.engine_plans
        for point in engine_plan.points[
            np.flatnonzero(find_missing(job.cache, engine_plan, [])) // engine_plan.seed_count
        ]
    }


def repack(job):
    for engine_plan in job.plan.engine_plans():
        job.cache.cache_folder(engine_plan.engine, engine_plan.request).repack(engine_plan.keys)


@pytest.mark.parametrize(
    ("name", "outdated"),
    [
        # `sound` has harmless powers, and `rough` stays unsupported.
        ("curves", {("simulation", "by_power", 0), ("theory", "by_power", 0), ("theory", "probit", 0)}),
        ("recovery", {("theory", "absolute", 0.1)}),
        ("phase", {("theory", "probit", 0), ("phase", "probit", 0)}),
        ("explosion", set()),
    ],
)
def test_only_what_a_mend_changed_is_missing(folder, name, outdated):
    job = Job(folder / f"{name}.yaml", folder)
    assert to_do(job) == outdated
    repack(job)
    assert to_do(job) == outdated


def test_a_new_result_takes_the_old_ones_place_for_good(folder):
    job = Job(folder / "curves.yaml", folder)
    (engine_plan,) = job.plan.engine_plans("simulation")
    job.cache.cache_folder(engine_plan.engine, engine_plan.request).write(
        engine_plan.keys, compute_engine_plan(engine_plan), "z"
    )
    for _ in range(2):
        assert {group for group, *_ in to_do(job)} == {"theory"}
        repack(job)


@pytest.mark.parametrize("cache_is_gone", [False, True])
def test_an_old_rule_may_be_edited_and_changed_back(folder, cache_is_gone):
    """The store then holds points of a rule whose code is no longer there to be reviewed."""
    if cache_is_gone:
        shutil.rmtree(folder / "cache")
    rules = folder / "rules.py"
    old = rules.read_text()
    rules.write_text(old.replace("DIGITS = 2", "DIGITS = 3"))
    restore(Job(folder / "curves.yaml", folder))
    rules.write_text(old)
    outdated = {("simulation", "by_power", 0), ("theory", "by_power", 0), ("theory", "probit", 0)}
    assert to_do(Job(folder / "curves.yaml", folder)) == outdated


@pytest.mark.parametrize("in_memory", [0, 2**25])
def test_old_results_get_the_caveat_for_exploding_weights(folder, monkeypatch, in_memory):
    monkeypatch.setattr(table, "MOST_IN_MEMORY", in_memory)
    for dataset in gather_datasets(Job(folder / "explosion.yaml", folder)).values():
        assert [tally.reason for tally in remarks(dataset)] == [EXPLODING]
        assert (dataset["reason"].values > 0).tolist() == [[False, False], [False, True]]


@pytest.mark.slow
@pytest.mark.parametrize("cache_is_gone", [False, True])
def test_a_run_mends_an_old_store_once(folder, cache_is_gone):
    before = learndyn.open(folder / "curves.zarr").load()
    if cache_is_gone:
        shutil.rmtree(folder / "cache")
    after = learndyn.run(folder / "curves.yaml", folder, workers=1).load()
    assert (after.attrs["points_computed"], after.attrs["points_reused"]) == (4, 11)
    old, new = (tree["theory"]["gen_error"].sel(time=2) for tree in (before, after))
    right = learndyn.solve(mode="online", rule="perceptron", margin=0.01, eta=0.5, time=2).gen_error.item()
    assert new.sel(rule="by_power").item() == pytest.approx(right, rel=1e-7)
    assert old.sel(rule="by_power").item() != pytest.approx(right, rel=1e-4)
    assert old.sel(rule="probit").isnull() and new.sel(rule="probit").notnull()
    assert learndyn.run(folder / "curves.yaml", folder, workers=1).attrs["points_computed"] == 0
