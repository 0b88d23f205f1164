import pytest

from learndyn.cluster.cluster_file import read_cluster_file
from tests.commands import ROOT, invoke


def test_init_writes_files_that_work_and_replaces_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invoke("init")
    assert invoke("plan", "sweep.yaml").stdout.splitlines()[1].split()[:5] == ["simulation", "chain", "24", "0", "24"]
    invoke("init", "--template", "cluster")
    assert read_cluster_file(tmp_path / "slurm.yaml").walltime == 3600
    (tmp_path / "sweep.yaml").write_text("mine")
    assert invoke("init").exit_code == 2
    assert (tmp_path / "sweep.yaml").read_text() == "mine"


def test_rules_lists_the_solvers_of_each():
    lines = [" ".join(line.split()) for line in invoke("rules", ROOT / "configs/my_rules.py").stdout.splitlines()]
    adaline = lines.index("adaline: S − x (Wong, Li & Tong)")
    assert lines[adaline + 4].startswith("batch, finite alpha spectral, dmft, replica*")
    hinge = next(i for i, line in enumerate(lines) if line.startswith("hinge(width=1)"))
    assert lines[hinge + 4].startswith("batch, finite alpha dmft")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_script(shell):
    assert f"_LEARNDYN_COMPLETE={shell}_complete" in invoke("completion", shell).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--workers", "0"], "at least 1"),
        (["--scheduler", "nonsense"], "is not an address"),
        (["--scheduler", "tcp://127.0.0.1:1", "--workers", "2"], "Leave out"),
        (["--cluster", "absent.yaml"], "cannot be read"),
    ],
)
def test_bad_flags_of_run(flags, message):
    result = invoke("run", ROOT / "configs/starter.yaml", *flags)
    assert result.exit_code == 2
    assert message in result.stderr


def test_init_suggests_only_commands_that_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "learndyn run 'my sweep.yaml'" in invoke("init", "my sweep.yaml").stdout
    assert "End the name in .yaml" in invoke("init", "sweep.toml").stderr


@pytest.mark.parametrize(
    ("command", "path", "message"),
    [("rules", "configs/starter.yaml", "Python file"), ("status", "configs", "config file")],
)
def test_the_wrong_kind_of_file(command, path, message):
    result = invoke(command, ROOT / path)
    assert result.exit_code == 2
    assert message in result.stderr
