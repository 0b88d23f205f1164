"""`solve`, `simulate` and `run` in the caller's process: one cache, errors with causes, and nothing left behind."""

import errno
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.config.parse import parse
from learndyn.execution import worker
from learndyn.planning.plan import make_plan
from learndyn.runner import cluster_process, computing
from tests.commands import (
    FEW_TASKS,
    MANY_TASKS,
    SMALL_GRID,
    Project,
    all_ended,
    children,
    finish,
    invoke,
    wait_for,
    workers_of,
)

GRID = {"mode": "batch", "rule": "adaline", "reduction": "sum", "alpha": [2, 3], "N": 30, "seed": [0, 1]}
TIME = [0.5, 1]


def counts(result):
    return result.attrs["points_computed"], result.attrs["points_reused"]


@pytest.fixture
def no_workers(monkeypatch):
    monkeypatch.setattr(cluster_process, "_started", lambda: pytest.fail("a small sweep started a cluster"))


@pytest.mark.usefixtures("no_workers")
def test_calls_and_runs_share_one_cache(tmp_path, capsys):
    first = learndyn.simulate(TIME, cache=tmp_path, **GRID)
    xr.testing.assert_identical(first, learndyn.simulate(TIME, **GRID))
    assert (first.attrs["group"], counts(first)) == ("simulation", (4, 0))
    assert capsys.readouterr() == ("", "")

    tree = learndyn.run({"grid": GRID | {"seed": range(3)}, "time": TIME}, tmp_path, name="a.b {c}")
    assert counts(tree) == (2 + 2, 4)
    assert (tmp_path / "a.b {c}_plots" / "learning_curves.png").exists()
    assert "a.b {c}: 4 points computed, 4 reused" in capsys.readouterr().out
    xr.testing.assert_identical(learndyn.open(tmp_path / "a.b {c}.zarr").load(), tree)

    theory = learndyn.solve(TIME, cache=str(tmp_path), progress=True, **GRID)
    assert capsys.readouterr().err == "0 points computed, 2 reused\n"
    xr.testing.assert_equal(theory, tree["theory"].to_dataset())
    assert set(theory.attrs) >= set(tree.attrs) - {"config_file", "fingerprint", "timetable_revision"}

    learndyn.solve(2, cache=tmp_path, **GRID)  # in no store
    invoke("cache", "--prune", "--out", tmp_path)
    assert counts(learndyn.solve(2, cache=tmp_path, **GRID)) == (0, 2)

    (tmp_path / "a.b {c}.yaml").write_text(MANY_TASKS)
    with pytest.raises(learndyn.InputError, match="holds the results of a config written in Python"):
        learndyn.run(tmp_path / "a.b {c}.yaml", tmp_path)


def test_phase_makes_the_result_a_tree(tmp_path, capsys):
    model = GRID | {"init_norm": 0, "phase": "gen_error"}
    tree = learndyn.solve(1, **model)
    assert set(tree.children) == {"theory", "phase"}
    assert tree["phase"]["lambda_opt"].values == pytest.approx(np.pi / 2 - 1)
    for computed in (2, 0):
        cached = learndyn.solve(1, cache=tmp_path, progress=True, **model)
        assert ("0 reused; 2 more computed for phase boundaries" in capsys.readouterr().err) == bool(computed)
        xr.testing.assert_equal(cached, tree)
        assert cached.attrs["boundaries_computed"] == computed
    assert learndyn.query(tree, group="phase", var="lambda_ot")["lambda_ot"].dims == ("alpha",)


def test_a_search_alone_needs_no_times_and_is_cached_for_a_run(tmp_path):
    """The loss of on-line Adaline with linear labels falls as exp(-eta (2 - eta) t)."""
    grid = {"mode": "online", "rule": "adaline", "labels": "linear"}
    search = {"best": {"minimize": "loss", "over": "eta", "at": 2, "within": (0.1, 1.5)}}
    tree = learndyn.solve(**grid, search=search, cache=tmp_path)
    assert tree["search/best"]["value"].item() == pytest.approx(1, abs=1e-3)
    assert counts(tree) == (1, 0)
    assert counts(learndyn.solve(**grid, search=search)) == (1, 0)
    stored = learndyn.run({"grid": grid, "search": search}, tmp_path, progress=False)
    assert counts(stored) == (0, 1)
    xr.testing.assert_equal(stored, tree)


def test_a_keyword_named_like_an_option_stays_the_functions(tmp_path, monkeypatch):
    def scaled(x, label, cache=1.0, workers=1.0, progress=1.0, search=1.0):
        return label * cache * workers * progress * search

    monkeypatch.chdir(tmp_path)
    fixed = {"time": 1, "mode": "online", "N": 30}
    own = learndyn.simulate(rule=scaled, cache=iter([1, 2]), workers=3, progress=0.25, search=2, **fixed)
    np.testing.assert_allclose(own["Q"], learndyn.simulate(rule="hebb", eta=[1.5, 3], **fixed)["Q"], rtol=1e-12)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cache": True}, "cache: True is not a path"),
        ({"cache": __file__}, "is a file"),
        ({"workers": 0}, "workers: must be a whole number"),
        ({"workers": "all"}, "workers: must be a whole number"),
        ({"progress": "no"}, "progress: must be True or False"),
        ({"compute": "theory"}, "call learndyn.run"),
        ({"cahce": "results"}, "Did you mean 'cache'"),
        ({"n_jobs": 2}, "Did you mean 'workers'"),
        ({"time": {"grid": GRID}}, "or the config to learndyn.run"),
        ({"time": None}, "time: is missing"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(learndyn.InputError, match=message):
        learndyn.solve(**GRID | {"time": 1} | options)


@pytest.mark.parametrize(
    ("config", "name", "message"),
    [
        ({"grid": GRID, "time": 1}, "../up", "cannot name a store"),
        ({"grid": GRID, "time": 1}, "", "cannot name a store"),
        (GRID, None, "mode: belongs in the grid"),
        ([GRID], None, "must be a dict or the path"),
        ("sweep.yaml", "other", "is for a config given as a dict"),
    ],
)
def test_bad_runs_leave_nothing(tmp_path, config, name, message):
    with pytest.raises(learndyn.InputError, match=message):
        learndyn.run(config, tmp_path / "out", name=name)
    assert not list(tmp_path.iterdir())


def test_errors_come_with_their_causes(tmp_path):
    (tmp_path / "rules.py").write_text("1 / 0\n")
    with pytest.raises(learndyn.InputError, match="line 1") as raised:
        learndyn.run({"rules": tmp_path / "rules.py", "grid": GRID, "time": 1}, tmp_path)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)

    (tmp_path / "cache").touch()
    with pytest.raises(learndyn.RunError, match="cannot write in") as raised:
        learndyn.solve(1, cache=tmp_path, **GRID)
    assert raised.value.__cause__.errno == errno.ENOTDIR


@pytest.mark.parametrize("in_a_kernel", [False, True])
def test_an_interrupt_keeps_what_is_finished_and_frees_the_lock(tmp_path, monkeypatch, in_a_kernel):
    def interrupted(*arguments):
        if in_a_kernel:  # what numba makes of it
            raise SystemError("returned a result with an exception set") from KeyboardInterrupt()
        raise KeyboardInterrupt

    cases = {"batch": {"mode": "batch", "reduction": "sum"}, "online": {"mode": "online", "N": 4000}}
    config = {"grid": {"rule": "adaline", "alpha": 2, "N": 30}, "cases": cases, "time": 1, "compute": "simulation"}
    with monkeypatch.context() as patch:
        online = make_plan(parse(config)).engine_plans()[1].engine  # whose task is the longer, and so comes second
        patch.setattr(type(online), "compute", interrupted)
        with pytest.raises(KeyboardInterrupt):
            learndyn.run(config, tmp_path, progress=False)
    assert len(list(tmp_path.glob("cache/v1/*/*.npz"))) == 1
    assert "freed" in invoke("cache", "--clear", "--out", tmp_path).stdout  # which takes every lock


SCRIPT = """\
import os, signal, sys
import psutil, xarray as xr
import learndyn

print("started", flush=True)
GAIN = 0.5

@learndyn.rule
def half(x, label):
    return GAIN * label

def surroundings():
    return os.getcwd(), dict(os.environ), [signal.getsignal(s) for s in (signal.SIGINT, signal.SIGTERM)]

before, grid = surroundings(), {"mode": "online", "rule": half, "N": 50, "seed": range(4)}
result = learndyn.simulate([1, 2], workers=2, **grid)
assert not psutil.Process().children(recursive=True)
assert surroundings() == before
assert not {"snakemake", "distributed"} & set(sys.modules)
xr.testing.assert_allclose(result, learndyn.simulate([1, 2], **grid), rtol=1e-12)
"""


def python(folder, script):
    (folder / "script.py").write_text(script)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "script.py"], cwd=folder, **options)


@pytest.mark.slow
def test_a_script_without_a_main_guard_uses_workers(tmp_path):
    assert finish(python(tmp_path, SCRIPT)) == "started\n"
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


@pytest.mark.slow
def test_the_workers_end_with_a_caller_that_is_killed(tmp_path):
    project = Project(tmp_path, MANY_TASKS.replace("3000", "1e6"))
    process = python(tmp_path, "import learndyn\nlearndyn.run('sweep.yaml', workers=1)\n")
    wait_for(project.running_tasks, process)
    family = children(process)
    assert workers_of(process)
    process.kill()
    wait_for(lambda: all_ended(family))
    finish(process, -signal.SIGKILL)


@pytest.mark.slow
def test_a_callers_own_cluster_is_used_and_left_running(tmp_path):
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **addresses) as cluster, Client(cluster) as client:
        config = {"grid": GRID, "time": TIME, "compute": "theory"}
        tree = learndyn.run(config, tmp_path, scheduler=cluster.scheduler_address)
        xr.testing.assert_allclose(tree["theory"].to_dataset(), learndyn.solve(TIME, **GRID))
        assert any(client.run(lambda: "learndyn.execution.worker" in sys.modules).values())
        assert client.submit(abs, -1).result() == 1


@pytest.mark.slow
def test_an_error_on_a_worker_arrives_with_its_cause(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(learndyn.RunError, match="cannot write in") as raised:
        learndyn.solve(1, cache=tmp_path, workers=1, **GRID)
    assert raised.value.__cause__.errno == errno.ENOTDIR


@pytest.mark.slow
def test_a_small_sweep_that_overruns_its_forecast_goes_on_with_workers(tmp_path, monkeypatch):
    computed_here, evaluate = [], worker.evaluate

    def slowly(task, checkpoints):
        computed_here.append(task.size)
        time.sleep(computing.OVERRUN * computing.SMALL_SECONDS)
        return evaluate(task, checkpoints)

    monkeypatch.setattr(computing, "OVERRUN", 0.2)
    monkeypatch.setattr(worker, "evaluate", slowly)
    project = Project(tmp_path, SMALL_GRID)
    assert counts(learndyn.run(project.config, project.out)) == (96, 0)
    assert len(computed_here) == 1
    project.assert_undisturbed()


@pytest.mark.slow
def test_after_a_crash_in_its_own_process_a_run_uses_workers(tmp_path):
    project = Project(tmp_path, FEW_TASKS)
    crash = "from learndyn.execution import worker\nworker.evaluate = lambda *arguments: os._exit(9)\n"
    script = f"import os, learndyn\n{crash}learndyn.run('sweep.yaml')\n"
    finish(python(tmp_path, script), 9)
    finish(python(tmp_path, script))
    project.assert_undisturbed()
