"""Output that nobody reads, folders that cannot be written, and the advice that comes with each."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from learndyn import RunError
from learndyn.cluster.choice import ClusterChoice
from learndyn.runner import launch
from learndyn.runner.session import Session
from learndyn.storage.files import storage_error
from tests.commands import FEW_TASKS, LIMIT, Project


@pytest.mark.parametrize(
    ("number", "advice"),
    [(errno.ENOSPC, "Free some space"), (errno.EACCES, "permissions"), (errno.EMFILE, "ulimit -n"), (errno.EPIPE, "")],
)
def test_advice_fits_the_error(number, advice):
    message = str(storage_error(Path("results"), OSError(number, os.strerror(number))))
    assert os.strerror(number) in message
    assert advice in message
    assert ("Free some space" in message) == (number == errno.ENOSPC)


def in_shell(words, redirections):
    command = ["sh", "-c", f'exec "$@" {redirections}', "-", sys.executable, "-m", "learndyn", *words]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_result_that_cannot_be_printed_is_an_error_and_a_report_is_not(tmp_path):
    full = in_shell(["completion", "bash"], "> /dev/full")
    assert (full.returncode, full.stderr) == (1, "Error: cannot write to standard output (No space left on device).\n")
    for number, redirections in enumerate(["> /dev/full 2>&1", ">&- 2>&-"]):
        assert in_shell(["init", tmp_path / f"{number}.yaml"], redirections).returncode == 0
        assert "grid:" in (tmp_path / f"{number}.yaml").read_text()
    assert in_shell(["init", tmp_path / "0.yaml"], "2> /dev/full").returncode == 2


@pytest.mark.slow
def test_a_run_whose_reader_has_left_finishes(tmp_path):
    project = Project(tmp_path, FEW_TASKS)
    process = project.start("--workers", "1")
    process.stdout.close()
    try:
        assert process.wait(LIMIT) == 0
    finally:
        process.kill()
    project.assert_undisturbed()


def test_a_stage_that_calls_exit_fails_like_any_other(tmp_path, monkeypatch):
    """Libraries do so on a broken pipe, and Snakemake never learns that the stage's thread has ended."""
    monkeypatch.setattr(Session, "current", None)
    session = Session(ClusterChoice())
    with pytest.raises(RuntimeError, match=r"exit\(3\)"):
        session.work(lambda: sys.exit(3), tmp_path / "log")
    session.close()


@pytest.mark.slow
def test_a_home_folder_that_cannot_be_written(tmp_path, monkeypatch):
    """Not even root can write below a file."""
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    project = Project(tmp_path, FEW_TASKS)
    project.run("--workers", "1", env={"HOME": os.devnull})
    project.assert_undisturbed()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (PermissionError(errno.EACCES, "Permission denied", "/else/where/file"), "cannot write in /else/where: Perm"),
        (ConnectionResetError(errno.ECONNRESET, "Connection reset"), "the run stopped on ConnectionResetError"),
    ],
)
def test_the_output_folder_is_not_blamed_for_other_errors(tmp_path, monkeypatch, error, message):
    monkeypatch.setattr(launch, "_snakemake", Mock(side_effect=error))
    with pytest.raises(RunError, match=message):
        launch.launch(Mock(error=None), "all", tmp_path, {})
