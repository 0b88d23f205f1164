"""A store that is damaged says so, and what a store holds is never computed again or lost."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.engine.base import Engine
from learndyn.execution.in_process import compute_engine_plan
from learndyn.planning.engines import engines
from learndyn.runner import stages
from learndyn.runner.job import Job
from learndyn.runner.report import Report
from learndyn.storage import chunks, table
from learndyn.storage.checksums import is_damaged, update_attributes
from learndyn.storage.files import read_json, write_json
from tests.commands import Project, invoke
from tests.released.pins import RELEASED

THEORY = "grid: {mode: batch, reduction: mean, rule: adaline, alpha: [2, 3]}\ntime: [1, 2]\ncompute: theory\n"
EVERYTHING = """\
grid: {mode: batch, rule: adaline, reduction: sum, init_norm: 0, noise_seed: [4, 5], T: [0.1, 0], seed: [2, 1],
       alpha: [2, 0.5], N: 20}
cases: {plain: {}, twin: {}, noisy: {label_noise: 0.1}, uncovered: {network: two_layer}}
time: [0.5, inf]
outputs: [two_time]
phase: [test_error, gen_error]
"""
WITH_DIP = "phase: {error: gen_error, find: [lambda_ot, lambda_dip]}"
QUIET = SimpleNamespace(verbose=False)


def job_of(folder, config=None, name="s"):
    if config:
        (folder / f"{name}.yaml").write_text(config)
    return Job(folder / f"{name}.yaml", folder)


def run(job, plot=False):
    """The stages, in this process and without workers. Returns the number of points that had to be computed."""
    job.check()
    stages.plan(job, QUIET)
    work = [(engine_plan, np.flatnonzero(mask)) for _, engine_plan, mask in Report.of(job).missing if mask.any()]
    for engine_plan, rows in work:
        job.cache.cache_folder(engine_plan.engine, engine_plan.request).write(
            engine_plan.keys[rows], compute_engine_plan(engine_plan).select(rows)
        )
    write_json(job.record("solve"), {"computed": {plan.engine.kind: len(rows) for plan, rows in work}})
    for stage in ("collect", "aggregate", *["plot"] * plot):
        stages.STAGES[stage](job, QUIET)
    return sum(len(rows) for _, rows in work)


def loaded(job):
    return learndyn.open(job.store).load()


def clear(job):
    shutil.rmtree(job.cache.folder)


def flip(path, place=-2):
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


@pytest.fixture
def job(tmp_path):
    run(job := job_of(tmp_path, THEORY))
    return job


def test_damage_to_any_file_is_noticed(job):
    assert not is_damaged(job.store)
    for path in [path for path in job.store.rglob("*") if path.is_file()]:
        sound = path.read_bytes()
        flip(path, sound.index(b"format_version") if path.parent == job.store and path.name != ".zgroup" else -1)
        assert is_damaged(job.store), path
        path.unlink()
        assert is_damaged(job.store), path
        path.write_bytes(sound)


@pytest.mark.parametrize(
    "damage",
    [
        lambda store: flip(store / "theory/gen_error/0.0"),
        lambda store: (store / "theory/gen_error/0.0").unlink(),
        lambda store: flip(store / "theory/alpha/0"),
        lambda store: flip(store / ".zmetadata", (store / ".zmetadata").read_bytes().index(b"<f8") + 2),
    ],
)
def test_every_reader_tells_of_damage_and_a_run_mends_it(job, damage):
    good = loaded(job)
    damage(job.store)
    other = job.out / "merged.zarr"
    for command in (["info"], ["query", "-v", "gen_error"], ["plot"], ["merge", job.store, "-o", other]):
        result = invoke(command[0], job.store, *command[1:])
        assert (result.exit_code, result.stdout) == (2, "") and "is damaged" in result.stderr, command
    with pytest.raises(learndyn.InputError, match="Run its config again"):
        loaded(job)
    assert "is damaged" in invoke("status", job.config, "--out", job.out).stdout
    assert run(job) == 0
    xr.testing.assert_equal(loaded(job), good)


def test_a_store_that_is_replaced_while_open_gives_no_wrong_numbers(job):
    lazy = learndyn.open(job.store)
    run(job_of(job.out, THEORY.replace("[2, 3]", "[4, 5]")))
    with pytest.raises(learndyn.InputError, match="rewritten while it was read"):
        lazy.load()


def test_a_store_that_xarray_has_added_to_is_not_damaged(job):
    xr.Dataset({"mine": ("alpha", [7.0, 8.0])}).to_zarr(job.store, group="theory", mode="a", zarr_format=2)
    assert loaded(job)["theory"]["mine"].values.tolist() == [7, 8]


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning", "ignore:Consolidated metadata")
def test_a_slice_can_be_saved(job, tmp_path):
    part = learndyn.open(job.store)["theory"].to_dataset().isel(alpha=[1])
    part.to_zarr(tmp_path / "part.zarr")
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "part.zarr").load(), part.load())


@pytest.mark.parametrize(
    "config",
    [
        pytest.param(EVERYTHING, marks=pytest.mark.slow),
        THEORY.replace("[1, 2]", "1").replace("alpha: [2, 3]", "alpha: 2"),
        pytest.param(THEORY.replace("alpha:", "init_norm: 0, alpha:") + WITH_DIP, marks=pytest.mark.slow),
    ],
    ids=["everything", "one value", "two requests"],
)
def test_the_store_counts_as_computed(tmp_path, monkeypatch, config):
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 100)
    job = job_of(tmp_path, config)
    assert run(job) > 0
    good = loaded(job)
    clear(job)
    assert Report.of(job).with_store().is_complete and not job.cache.folder.exists()
    job.record("aggregate").unlink()  # so that the store is written again
    assert run(job) == 0
    for group in good.children:
        xr.testing.assert_identical(loaded(job)[group].to_dataset(), good[group].to_dataset())


@pytest.mark.slow
def test_points_that_the_config_drops_outlive_their_store(job):
    good = loaded(job)
    clear(job)
    assert run(job_of(job.out, THEORY.replace("[2, 3]", "[3, 4]"))) == 1
    assert run(job_of(job.out, THEORY)) == 0
    xr.testing.assert_equal(loaded(job), good)


@pytest.mark.slow
def test_only_the_damaged_block_is_computed_again(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 2)
    run(job := job_of(tmp_path, THEORY))
    good = loaded(job)
    clear(job)
    flip(job.store / "theory/gen_error/1.0")
    assert run(job) == 1
    xr.testing.assert_equal(loaded(job), good)


@pytest.mark.slow
def test_a_store_of_another_revision_does_not_count(job, monkeypatch):
    clear(job)
    (spectral,) = {engine_plan.engine for engine_plan in job.plan.engine_plans()}
    monkeypatch.setattr(type(spectral), "revision", spectral.revision + 1)
    assert run(job_of(job.out)) == 2


@pytest.mark.slow
def test_a_users_rule_counts_only_with_the_same_code_and_mends(tmp_path, monkeypatch):
    def job_with(body):
        (tmp_path / "r.py").write_text(f"from learndyn import rule\n@rule\ndef mine(x, label, a=1.0):\n return {body}")
        return job_of(tmp_path, "rules: r.py\ngrid: {mode: online, rule: mine, a: [1, 2]}\ntime: 0.1\ncompute: theory")

    run(first := job_with("a * label"))
    good = loaded(first)
    clear(first)
    assert run(job_with("2 * a * label")) == 2
    assert run(job_with("a * label")) == 0
    xr.testing.assert_equal(loaded(first), good)

    clear(first)
    update_attributes(first.store, {"mends": 0})
    for engine in {Engine, *map(type, engines("theory"))}:
        monkeypatch.setattr(engine, "is_outdated", lambda self, point, *_: point.rule_arguments == (2,))
    assert run(first) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["engines", "boundaries"])
def test_a_store_of_the_first_release_counts_as_computed(tmp_path, name):
    shutil.unpack_archive(RELEASED / "format1.zip", tmp_path)
    job = job_of(tmp_path, name=name)
    before = loaded(job)
    clear(job)
    assert run(job) == 0
    for group in before.children:
        xr.testing.assert_allclose(loaded(job)[group].to_dataset()[list(before[group])], before[group].to_dataset())


@pytest.mark.slow
def test_a_lost_chunk_of_the_first_release_is_not_taken_for_a_result(tmp_path):
    shutil.unpack_archive(RELEASED / "format1.zip", tmp_path)
    job = job_of(tmp_path, name="boundaries")
    before = loaded(job)
    clear(job)
    (job.store / "theory/gen_error/0.0").unlink()
    assert run(job) == 2
    xr.testing.assert_allclose(loaded(job)["theory"]["gen_error"], before["theory"]["gen_error"])


@pytest.mark.slow
def test_a_store_that_was_cut_down_does_not_count(job):
    good = loaded(job)
    good.isel(time=[1]).to_zarr(job.store, mode="w", zarr_format=2)
    clear(job)
    assert run(job) == 2
    xr.testing.assert_equal(loaded(job), good)


@pytest.mark.slow
def test_a_store_without_checksums_does_not_count_once_it_has_lost_a_chunk(job):
    good, metadata = loaded(job), read_json(job.store / ".zmetadata")
    del metadata["checksums"]
    write_json(job.store / ".zmetadata", metadata)
    files = [path for path in job.store.glob("theory/**/*") if path.is_file()]
    outline = [[len(files), sum(path.stat().st_size for path in files)]]
    write_json(job.record("aggregate"), read_json(job.record("aggregate")) | {"outline": outline})
    clear(job)
    assert Report.of(job).with_store().is_complete
    (job.store / "theory/gen_error/0.0").unlink()
    assert run(job) == 2
    xr.testing.assert_equal(loaded(job), good)


@pytest.mark.slow
def test_a_smaller_machine_loses_no_value(tmp_path):
    project, small = Project(tmp_path, THEORY.replace("theory", "simulation")), {"SLURM_MEM_PER_NODE": "50"}
    project.run("--workers", "1")
    good = project.tree()
    shutil.rmtree(project.out / "cache")
    assert "0 points computed, 2 reused" in project.run("--workers", "1", env=small)
    xr.testing.assert_equal(project.tree(), good)

    shutil.rmtree(project.out / "cache")
    flip(project.store / "simulation/Q/0.0")
    assert "was damaged, and is kept" in project.run("--workers", "1", env=small, expect=1)
    (kept,) = project.out.glob("sweep.zarr.damaged-*")
    xr.testing.assert_equal(learndyn.open(kept)["simulation"]["gen_error"], good["simulation"]["gen_error"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss",
    [
        lambda job: shutil.rmtree(job.state.parent),
        lambda job: shutil.rmtree(job.state),
        lambda job: (job.state / "wanted.npz").unlink(),
        lambda job: (job.state / "wanted.npz").write_text("?"),
        lambda job: (shutil.rmtree(job.state.parent), shutil.rmtree(job.store)),
        lambda job: (shutil.rmtree(job.store), job.store.symlink_to("unmounted/s.zarr")),
    ],
)
def test_pruning_keeps_what_it_has_no_record_of(job, loss):
    run(job_of(job.out, THEORY.replace("[2, 3]", "4"), "other"))
    loss(job)
    assert invoke("cache", "--prune", "--out", job.out).exit_code == 0
    assert Report.of(job).is_complete


def test_pruning_keeps_a_file_that_it_cannot_read(job):
    (path,) = job.cache.folder.glob("*/*.npz")
    path.write_text("?")
    invoke("cache", "--prune", "--out", job.out)
    assert path.exists()


@pytest.mark.slow
def test_a_config_called_partial_keeps_its_store(tmp_path):
    run(namesake := job_of(tmp_path, THEORY, "s.partial"))
    job = job_of(tmp_path, THEORY.replace("[2, 3]", "4"))
    assert "Move it away" in invoke("status", job.config, "--out", tmp_path, "--partial").stderr
    run(job)
    assert loaded(namesake)["theory"].sizes["alpha"] == 2

    shutil.rmtree(namesake.store)
    invoke("status", job.config, "--out", tmp_path, "--partial")
    assert job.partial_store.exists()
    run(job_of(tmp_path, THEORY))
    assert not job.partial_store.exists()


@pytest.mark.slow
def test_pictures_of_a_killed_run_are_drawn_again(job):
    run(job, plot=True)
    picture = job.plots / "learning_curves.png"
    good = picture.read_bytes()
    assert job.is_current()
    # What a run of an edited config leaves if it is killed before it records its pictures.
    for name in ("learning_curves.png", "two_time.png"):
        (job.plots / name).write_text("of another config")
    assert not job.is_current()
    run(job, plot=True)
    assert list(job.plots.iterdir()) == [picture] and picture.read_bytes() == good


@pytest.mark.slow
def test_a_linked_store_is_replaced_where_it_lies(job, tmp_path):
    (tmp_path / "disk").mkdir()
    job.store.symlink_to(job.store.rename(tmp_path / "disk" / "big.zarr"))
    for alphas in ([4], [5, 6]):
        run(job_of(tmp_path, THEORY.replace("[2, 3]", str(alphas))))
        assert learndyn.open(tmp_path / "disk" / "big.zarr")["theory"]["alpha"].values.tolist() == alphas
    assert job.store.is_symlink() and not list(tmp_path.rglob(".*.zarr.*"))
    shutil.rmtree(tmp_path / "disk")
    with pytest.raises(learndyn.InputError, match="Mount that disk"):
        run(job)


ZARR_2_READER = """
import glob, json, sys, zarr
assert zarr.__version__.startswith("2.18")
store = zarr.open_consolidated(sys.argv[1], mode="r")
arrays = {array.path: array for _, group in store.groups() for _, array in group.arrays()}
for path, array in arrays.items():  # what a missing chunk reads as is left to chance
    assert array.fill_value is not None or len(glob.glob(f"{sys.argv[1]}/{path}/[0-9]*")) == array.nchunks, path
print(json.dumps({path: array[...].tolist() for path, array in arrays.items()}))
"""


@pytest.mark.slow
@pytest.mark.parametrize("most_in_memory", [0, table.MOST_IN_MEMORY])
def test_zarr_2_reads_the_same(tmp_path, monkeypatch, most_in_memory):
    monkeypatch.setattr(table, "MOST_IN_MEMORY", most_in_memory)
    if not (reader := os.environ.get("ZARR_2_PYTHON")):
        pytest.skip("set ZARR_2_PYTHON to a Python that has zarr 2.18, as .ci/run does")
    run(job := job_of(tmp_path, EVERYTHING.replace(", uncovered: {network: two_layer}", "").replace(", inf", ", 1")))
    read = json.loads(subprocess.run([reader, "-c", ZARR_2_READER, job.store], capture_output=True, check=True).stdout)
    tree = loaded(job)
    assert not tree["theory"]["status"].any()
    for group in tree.children:
        for name, variable in tree[group].variables.items():
            np.testing.assert_array_equal(read[f"{group}/{name}"], variable.values)
