"""Each accident really happens. Then the same command must finish, with the numbers of an undisturbed run."""

import contextlib
import json
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.storage.files import read_arrays
from learndyn.storage.status import remarks
from tests.commands import MANY_TASKS, SMALL_GRID, Project, all_ended, children, finish, invoke, wait_for, workers_of

SIGNALS = [
    pytest.param(signal.SIGINT, marks=pytest.mark.slow),
    pytest.param(signal.SIGTERM, marks=pytest.mark.slow),
    signal.SIGKILL,
]


def stop(process, number):
    """Send a signal, and see that nothing stays behind."""
    family = children(process)
    process.send_signal(number)
    output = finish(process, -number if number == signal.SIGKILL else 1)
    assert number == signal.SIGKILL or f"Stopped by {number.name}" in output
    wait_for(lambda: all_ended(family))


def resume(project, total):
    """Run again: what was in the cache stays there, and only the rest is computed."""
    files, kept = project.cache_files(), project.cached_points()
    project.run()
    assert set(files) <= set(project.cache_files())
    attrs = project.tree().attrs
    assert (attrs["points_computed"], attrs["points_reused"]) == (total - kept, kept)
    project.assert_undisturbed()


@pytest.mark.every_python
@pytest.mark.parametrize("number", SIGNALS)
def test_signal_during_compute(tmp_path, number):
    project = Project(tmp_path, MANY_TASKS)
    process = project.start("--workers", "2")
    wait_for(project.cache_files, process)
    stop(process, number)
    kept = project.cached_points()
    assert 0 < kept < 64

    status = invoke("status", project.config, "--out", project.out, "--partial").stdout
    assert status.splitlines()[1].split()[-4:] == ["64", str(kept), str(64 - kept), "0"]
    partial = learndyn.open(project.out / "sweep.partial.zarr")["simulation"].isel(time=0).load()
    assert (partial["status"] == 4).sum() == partial["Q"].isnull().sum() == 64 - kept
    resume(project, 64)


@pytest.mark.every_python
@pytest.mark.parametrize("number", SIGNALS)
def test_signal_while_the_store_is_written(tmp_path, number):
    project = Project(tmp_path, SMALL_GRID)
    project.run()
    good = project.tree()
    project.config.write_text(SMALL_GRID.replace("count: 2", "count: 1"))
    process = project.start()
    wait_for((project.out / ".sweep.zarr.new" / "simulation").exists, process, pause=0.001)
    stop(process, number)
    xr.testing.assert_identical(project.tree(), good)

    project.run()
    assert project.tree().attrs["points_computed"] == 0
    assert not list(project.out.glob(".sweep.zarr.*"))
    project.assert_undisturbed()


@pytest.mark.every_python
def test_a_killed_worker_and_a_second_run_do_not_disturb_a_run(tmp_path):
    project = Project(tmp_path, MANY_TASKS)
    process = project.start("--workers", "2")
    wait_for(project.running_tasks, process)
    for worker in workers_of(process):
        worker.kill()
    process.send_signal(signal.SIGSTOP)  # hold it in the middle
    try:
        assert "another run is working on" in project.run(expect=1)
        assert "a run is active" in invoke("status", project.config, "--out", project.out).stdout
        assert "another run" in invoke("cache", "--clear", "--out", project.out).stderr
    finally:
        process.send_signal(signal.SIGCONT)
    finish(process)
    project.assert_undisturbed()


@pytest.mark.slow
def test_two_sweeps_share_a_folder(tmp_path):
    project = Project(tmp_path, MANY_TASKS)
    (tmp_path / "twin.yaml").write_text(MANY_TASKS)
    process = project.start()
    twin = learndyn.run(tmp_path / "twin.yaml", project.out)
    finish(process)
    xr.testing.assert_equal(twin, project.tree())
    project.assert_undisturbed()


@pytest.mark.every_python
def test_a_point_that_raises_fails_alone_and_is_tried_again(tmp_path):
    config = "rules: rules.py\ngrid: {mode: online, rule: root, floor: [-1, 0, 1], N: 50}\ntime: [1]\n"
    project = Project(tmp_path, config + "compute: simulation\n")
    rule = "import math\nfrom learndyn import rule\n\n@rule\ndef root(x, label, floor=0.0):\n"
    (tmp_path / "rules.py").write_text(rule + "    return label * math.sqrt(max(x, floor))\n")
    assert "1 failed: rule 'root' (rules.py, line 5) returned NaN" in project.run(expect=1)
    simulation = project.tree()["simulation"].isel(time=0)
    assert simulation["status"].values.tolist() == [2, 0, 0]
    assert np.isnan(simulation["Q"].values).tolist() == [True, False, False]
    status = invoke("status", project.config, "--out", project.out)
    assert (status.exit_code, status.stdout.splitlines()[1].split()[-3:]) == (1, ["2", "0", "1"])
    assert "simulate: 1 points" in project.run(expect=1)


@pytest.mark.slow
def test_a_point_that_keeps_killing_its_worker_fails_alone(tmp_path):
    project = Project(tmp_path, "grid: {mode: online, rule: hebb, eta: [0.5, 0.7, 1, 2], N: 50}\ntime: [1]\n")
    preload = json.dumps([str(Path(__file__).with_name("sabotage.py"))])
    project.run("--workers", "2", expect=1, env={"DASK_DISTRIBUTED__WORKER__PRELOAD": preload})
    for group in ("simulation", "theory"):
        dataset = project.tree()[group].to_dataset()
        assert dataset["status"].values.ravel().tolist() == [0, 2, 0, 0]
        assert "its worker died" in remarks(dataset)[0].reason
    resume(project, 8)


@pytest.mark.every_python
def test_damaged_cache_files_are_recomputed(tmp_path):
    project = Project(tmp_path, SMALL_GRID)
    project.run()
    truncated, flipped, *_ = project.cache_files()
    lost = sum(len(read_arrays(path, "key")["key"]) for path in (truncated, flipped))
    truncated.write_bytes(truncated.read_bytes()[:-100])
    data = bytearray(flipped.read_bytes())
    data[data.index(read_arrays(flipped, "Q")["Q"].tobytes())] ^= 1  # the last digit of one number
    flipped.write_bytes(data)
    shutil.rmtree(project.store)
    assert "2 damaged cache files" in project.run()
    assert project.tree().attrs["points_computed"] == lost
    project.assert_undisturbed()


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 4 MB."""
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("only root can mount a file system to fill")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with open(folder / "ballast", "wb", buffering=0) as file, pytest.raises(OSError, match="No space"):  # noqa: PTH123
        while True:
            file.write(bytes(4096))


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["cache/v1/*/*.npz", ".sweep.zarr.new/simulation"])
def test_full_disk(tmp_path, small_disk, moment):
    project = Project(tmp_path, MANY_TASKS, out=small_disk)
    process = project.start()
    wait_for(lambda: list(project.out.glob(moment)), process, pause=0.001)
    fill(small_disk)
    assert "No space left on device" in finish(process, 1)
    assert not project.store.exists()
    (small_disk / "ballast").unlink()
    resume(project, 64)


def test_a_quota_cuts_the_run_short_with_one_message(tmp_path):
    project = Project(tmp_path, SMALL_GRID)
    output = project.run(expect=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert "cannot write in" in output


@pytest.mark.every_python
def test_a_long_point_goes_on_from_its_checkpoint(tmp_path):
    config = "grid: {mode: online, rule: perceptron, N: 1000}\ntime: [1, 3e5]\ncompute: simulation\n"
    project = Project(tmp_path, config)
    often = {"LEARNDYN_CHECKPOINT_SECONDS": "0"}
    process = project.start(env=often)
    (checkpoint,) = wait_for(lambda: list(project.out.glob("cache/v1/*/checkpoints/*.npz")), process)
    earliest = checkpoint.read_bytes()
    wait_for(lambda: checkpoint.read_bytes() != earliest, process)
    stop(process, signal.SIGKILL)
    assert not project.cache_files()

    process, seen = project.start(env=often), set()
    with contextlib.suppress(FileNotFoundError):  # collect checkpoints until the finished point deletes its file
        wait_for(lambda: seen.add(checkpoint.read_bytes()), process)
    finish(process)
    assert len(seen) > 1
    assert earliest not in seen  # a run from t = 0 would have passed through it again
    project.assert_undisturbed()
