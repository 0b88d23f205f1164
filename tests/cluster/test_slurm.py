"""Against a real SLURM, which .ci/with-slurm starts."""

import os
import signal
import subprocess

import pytest

from tests.commands import MANY_TASKS, ROOT, SMALL_GRID, Project, finish, wait_for, with_learndyn_on_path

pytestmark = pytest.mark.skipif(
    not os.environ.get("LEARNDYN_TEST_SLURM"), reason="there is no test SLURM: run under .ci/with-slurm"
)


def jobs(folder):
    """The ids of the jobs submitted from a folder that SLURM still holds."""
    listing = subprocess.run(["squeue", "--noheader", "--format=%i %Z"], capture_output=True, text=True, check=True)
    return [line.split()[0] for line in listing.stdout.splitlines() if str(folder) in line]


def cluster_file(folder, **changes):
    """The shipped file, made small."""
    lines = (ROOT / "configs/clusters/slurm.yaml").read_text().splitlines()
    changes = {"cores": 1, "memory": "1GB", "max_jobs": 2, "host": "127.0.0.1"} | changes
    kept = [line for line in lines if line.partition(":")[0] not in changes]
    (folder / "slurm.yaml").write_text("\n".join(kept + [f"{key}: {value}" for key, value in changes.items()]))
    return "--cluster", "slurm.yaml"


def none_left(folder):
    wait_for(lambda: not jobs(folder), pause=0.2)


def test_cluster_file(tmp_path):
    project = Project(tmp_path, SMALL_GRID, out="r {x} $(touch pwned) 'q' %j")
    project.run(*cluster_file(tmp_path, cores=2))
    project.assert_undisturbed()
    logs = "".join(path.read_text() for path in project.out.glob(".learndyn/*/jobs/*.log"))
    assert "Start worker at:" in logs
    assert "tcp://" not in logs
    assert not list(tmp_path.rglob("pwned")) + list(tmp_path.rglob("*.pem"))
    none_left(tmp_path)


@pytest.mark.slow
def test_cancelled_jobs_are_replaced(tmp_path):
    project = Project(tmp_path, MANY_TASKS)
    process = project.start(*cluster_file(tmp_path, max_jobs=1))
    wait_for(project.cache_files, process)
    subprocess.run(["scancel", "--signal=KILL", "--full", *jobs(tmp_path)], check=True)
    finish(process)
    assert len(list(project.out.glob(".learndyn/*/jobs/*.log"))) == 2
    project.assert_undisturbed()
    none_left(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_no_job_outlives_a_stopped_run(tmp_path, number):
    project = Project(tmp_path, MANY_TASKS)
    process = project.start(*cluster_file(tmp_path))
    wait_for(project.cache_files, process)
    assert jobs(tmp_path)
    process.send_signal(number)
    finish(process, -number if number == signal.SIGKILL else 1)
    none_left(tmp_path)
    kept = project.cached_points()
    project.run(*cluster_file(tmp_path))
    assert project.tree().attrs["points_reused"] == kept
    project.assert_undisturbed()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"queue": "nowhere"}, "nvalid partition"),
        ({"queue": "closed", "wait": "00:00:05"}, "PENDING (PartitionDown)"),
        ({"prologue": "[echo no such module, exit 1]"}, "ends with: no such module"),
    ],
)
def test_says_why_no_worker_arrives(tmp_path, changes, cause):
    output = Project(tmp_path, SMALL_GRID).run(*cluster_file(tmp_path, **changes), expect=1)
    assert "no worker arrived" in output
    assert cause in output
    none_left(tmp_path)


@pytest.mark.slow
def test_a_point_longer_than_the_wall_time_finishes(tmp_path):
    """The worker is made to crawl in the first job, so that this job meets its wall time on any machine."""
    project = Project(tmp_path, "grid: {mode: online, rule: perceptron}\ntime: [1, 5e5]\ncompute: simulation\n")
    (tmp_path / "crawl.py").write_text(
        "import time\nfrom learndyn.storage.cache import FileCheckpoints\n"
        "def dask_setup(worker):\n    if worker.name == 'job0':\n        save = FileCheckpoints.save\n"
        "        FileCheckpoints.save = lambda *arguments: (save(*arguments), time.sleep(600))\n"
    )
    env = {"LEARNDYN_CHECKPOINT_SECONDS": "0", "DASK_DISTRIBUTED__WORKER__PRELOAD": f'["{tmp_path}/crawl.py"]'}
    project.run(*cluster_file(tmp_path, walltime="00:01:00", max_jobs=1), env=env)
    assert len(list(project.out.glob(".learndyn/*/jobs/*.log"))) >= 2
    project.assert_undisturbed()


@pytest.mark.slow
def test_whole_run_in_one_allocation(tmp_path):
    project = Project(tmp_path, SMALL_GRID)
    script = ROOT / "configs/clusters/allocation.sbatch"
    command = ["sbatch", "--wait", "--cpus-per-task=2", "--mem=3G", script, "sweep.yaml"]
    subprocess.run(command, cwd=tmp_path, env=with_learndyn_on_path(), check=True, timeout=400)
    assert "96 points computed" in next(tmp_path.glob("slurm-*.out")).read_text()
    project.assert_undisturbed()


@pytest.mark.slow
def test_snakemake_slurm_executor(tmp_path):
    project = Project(tmp_path, SMALL_GRID)
    command = ["snakemake", "--snakefile", ROOT / "Snakefile", "--profile", ROOT / "workflow/profiles/slurm"]
    command += ["--set-threads", "simulate=2", "solve=1", "--slurm-init-seconds-before-status-checks", "10"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": with_learndyn_on_path()}
    output = finish(subprocess.Popen([*command, "--config", "sweep=sweep.yaml"], cwd=tmp_path, **options))
    assert output.count("has been submitted with SLURM jobid") == 2
    project.assert_undisturbed()
