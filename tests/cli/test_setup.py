import runpy

import pytest

from learndyn.bundled import examples
from learndyn.cluster.cluster_file import read_cluster_file
from learndyn.config.parse import load
from tests.commands import ROOT, invoke


def test_init_writes_files_that_work_and_replaces_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invoke("init")
    assert invoke("plan", "sweep.yaml").stdout.splitlines()[1].split()[:5] == ["simulation", "chain", "24", "0", "24"]
    invoke("init", "--template", "cluster")
    assert read_cluster_file(tmp_path / "slurm.yaml").walltime == 3600
    assert invoke("init", "--template", "notebook").stdout == "wrote rule_to_figure.ipynb\n"
    assert (tmp_path / "rule_to_figure.ipynb").read_bytes() == (ROOT / "notebooks/rule_to_figure.ipynb").read_bytes()
    assert "End the name in .ipynb" in invoke("init", "--template", "notebook", "x.yaml").stderr
    (tmp_path / "sweep.yaml").write_text("mine")
    assert invoke("init").exit_code == 2
    assert (tmp_path / "sweep.yaml").read_text() == "mine"


@pytest.mark.parametrize("name", examples())
def test_an_example_comes_with_all_that_it_needs(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    *scripts, last = invoke("init", "--example", name).stdout.strip().partition("next: ")[2].split(" && ")
    for script in scripts:
        runpy.run_path(script.removeprefix("python "))
    assert last == f"learndyn run {name}.yaml"
    assert load(tmp_path / f"{name}.yaml").rules


def test_an_example_shares_its_python_file_and_replaces_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "End the name in .yaml" in invoke("init", "my_rules.py", "--example", "own_rule").stderr
    assert "wrote own_rule.yaml and my_rules.py;" in invoke("init", "--example", "own_rule").stdout
    assert "wrote second.yaml;" in invoke("init", "second.yaml", "--example", "phase_by_alpha").stdout
    (tmp_path / "my_rules.py").write_text("mine")
    assert "my_rules.py: exists already" in invoke("init", "--example", "phase_by_alpha").stderr
    assert (tmp_path / "my_rules.py").read_text() == "mine" and not (tmp_path / "phase_by_alpha.yaml").exists()
    assert "Did you mean 'plateau'?" in invoke("init", "--example", "plateu").stderr
    assert "Leave one out" in invoke("init", "--example", "plateau", "--template", "sweep").stderr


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


def test_a_plan_tells_how_to_see_the_loss_where_the_picture_will_not_show_it(tmp_path):
    config = tmp_path / "sweep.yaml"
    for noise, is_told in ((0, True), (0.5, False)):
        config.write_text(f"grid: {{mode: online, rule: adaline, labels: linear, teacher_noise: {noise}}}\ntime: [1]")
        assert ("--var loss" in invoke("plan", config, "--out", tmp_path).stdout) == is_told
