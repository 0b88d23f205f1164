"""Network file systems: some show new files late, and some have no flock."""

import errno
import fcntl
import os
import subprocess
import sys

import pytest

from learndyn import RunError
from learndyn.runner import lock
from learndyn.runner.job import Job
from learndyn.runner.shared_files import await_results
from learndyn.storage.files import write_json
from tests.commands import FEW_TASKS, Project, preload

LATE_FILES = """
def write(cache_folder, keys, curves, name):
    hidden = CacheFolder(folder / "hidden")
    original(hidden, keys, curves, name)
    cache_folder.folder.mkdir(parents=True, exist_ok=True)
    threading.Timer(8, hidden.file(name).rename, [cache_folder.file(name)]).start()

import threading
from learndyn.storage.cache import CacheFolder
original, CacheFolder.write = CacheFolder.write, write
"""


@pytest.mark.slow
def test_results_that_appear_late_are_awaited(tmp_path):
    project = Project(tmp_path, FEW_TASKS)
    assert "8 points computed, 0 reused" in project.run("--workers", "1", env=preload(tmp_path, LATE_FILES))
    project.assert_undisturbed()


def test_a_result_that_never_appears_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNDYN_LAG_SECONDS", "0")
    job = Job(tmp_path / "s.yaml", tmp_path)
    write_json(job.record("solve"), {"computed": {"theory": 1}, "written": ["cache_folder/one.npz"]})
    with pytest.raises(RunError, match=r"one\.npz, but it has not appeared"):
        await_results(job, "solve")


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def no_flock(request, monkeypatch):
    def flock(*arguments):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 2.0)


@pytest.mark.every_python
@pytest.mark.usefixtures("no_flock")
def test_without_flock_a_run_that_died_on_another_node_locks_nobody_out(tmp_path):
    script = (
        "import filelock, os, socket, sys; socket.gethostname = lambda: 'another-node'; "
        "lease = filelock.SoftFileLease(sys.argv[1], lease_duration=2.0); lease.acquire(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "lease"], check=True)
    assert "another-node" in (tmp_path / "lease").read_text()
    held = lock.take_lock(tmp_path, "s.zarr")
    assert "another-node" not in (tmp_path / "lease").read_text()
    held.release()
    assert not lock.is_locked(tmp_path)


@pytest.mark.every_python
@pytest.mark.usefixtures("no_flock")
@pytest.mark.parametrize("no_flock", [errno.ENOLCK], indirect=True)
def test_without_flock_a_second_run_is_still_refused(tmp_path):
    held = lock.take_lock(tmp_path, "s.zarr")
    with pytest.raises(RunError, match="another run is working"):
        lock.take_lock(tmp_path, "s.zarr")
    assert lock.is_locked(tmp_path)
    held.release()
