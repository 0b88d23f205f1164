"""Run the real command in a folder of its own, and look at what it leaves."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import psutil
import xarray as xr
from click.testing import CliRunner

import learndyn
from learndyn.bundled import script_of, writes_data
from learndyn.cli import main
from learndyn.config.parse import load
from learndyn.execution.in_process import compute_group_plan
from learndyn.planning.plan import make_plan
from learndyn.storage.datasets import squeeze_scalars
from learndyn.storage.files import read_arrays

ROOT = Path(__file__).parents[1]
LIMIT = 400  # seconds; only so that a hang fails

# rule × eta × alpha × lambda × T × seed: 64 simulations and 32 solutions, all cheap.
SMALL_GRID = """\
grid:
  mode: batch
  reduction: sum
  step: 0.05
  rule: [hebb, adaline]
  eta: [0.5, 1]
  alpha: [0.8, 2]
  weight_decay: [0.1, 0.5]
  temperature: [0, 0.1]
  N: 60
  seed: {count: 2}
time: [0.5, 2]
"""

# A few seconds of work in many tasks, so that there is a middle at which to disturb it.
MANY_TASKS = """\
grid: {mode: online, rule: perceptron, eta: [0.5, 1], N: 1000, seed: {count: 32}}
time: [10, 3000]
compute: simulation
"""

# The cheapest run that can occupy two workers: it compiles nothing.
FEW_TASKS = """\
grid: {mode: batch, reduction: mean, rule: adaline, alpha: [2, 3], N: 800, seed: {count: 4}}
time: [1, 2]
compute: simulation
"""


def stand_ins(folder, **scripts):
    """A PATH on which these commands are shell scripts."""
    (folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"


def with_learndyn_on_path():
    """An environment in which `learndyn` and `snakemake` are the commands of this Python."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def preload(folder, code):
    """An environment in which each worker first runs some code. It sees `folder`, `worker` and `dask_worker`."""
    (folder / "preload.py").write_text(
        "import os, pathlib, time\nfrom learndyn.execution import worker\n"
        f"folder = pathlib.Path({str(folder)!r})\ndef dask_setup(dask_worker):\n{textwrap.indent(code, '    ')}"
    )
    return {"DASK_DISTRIBUTED__WORKER__PRELOAD": json.dumps([str(folder / "preload.py")])}


def invoke(*arguments):
    """A command that starts no run, in this process."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def with_data(config, folder):
    """The path of a shipped config, ready to run.

    If a script writes its data, the script is run in the folder, and the path is that of a copy of the config there.
    """
    if not writes_data(config):
        return config
    runpy.run_path(shutil.copy(script_of(config), folder))
    return Path(shutil.copy(config, folder))


def compute_group(sweep):
    """The first group of a sweep, with no cluster and no cache."""
    return squeeze_scalars(sweep, compute_group_plan(sweep, make_plan(sweep).group_plans[0]))


class Project:
    """A folder with sweep.yaml in it."""

    def __init__(self, folder, config, out="results"):
        self.folder = folder
        self.config = folder / "sweep.yaml"
        self.out = folder / out
        self.store = self.out / "sweep.zarr"
        folder.mkdir(exist_ok=True)
        self.config.write_text(config)

    def start(self, *flags, env=None, prefix=(), **options):
        command = [*prefix, sys.executable, "-m", "learndyn", "run", "sweep.yaml", "--out", str(self.out), *flags]
        return subprocess.Popen(
            command, cwd=self.folder, env=os.environ | (env or {}), text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options,
        )  # fmt: skip

    def run(self, *flags, expect=0, **options):
        return finish(self.start(*flags, **options), expect)

    def cache_files(self):
        return sorted(self.out.glob("cache/v1/*/*.npz"))

    def cached_points(self):
        return sum(len(read_arrays(path, "key")["key"]) for path in self.cache_files())

    def running_tasks(self):
        return [path for path in self.out.glob(".learndyn/*/running/*/*") if len(path.name) == 32]

    def tree(self):
        return learndyn.open(self.store).load()

    def assert_undisturbed(self):
        """The store holds what one process computes, with no cluster and no cache."""
        sweep, tree = load(self.config), self.tree()
        for group in sweep.compute:
            plain = compute_group(type(sweep)(**vars(sweep) | {"compute": (group,), "phase": ()}))
            assert np.isfinite(plain["Q"]).all()
            xr.testing.assert_allclose(tree[group].to_dataset(), plain, rtol=1e-9, atol=1e-12)


def finish(process, expect=0):
    """The output of a command that must end with this status, and with no traceback."""
    try:
        output = process.communicate(timeout=LIMIT)[0]
    finally:
        process.kill()
    assert process.returncode == expect, output
    assert "Traceback" not in output, output
    return output


def wait_for(condition, process=None, pause=0.005):
    """The first true value of a function, which must come while the process still runs."""
    deadline = time.monotonic() + LIMIT
    while not (value := condition()):
        assert process is None or process.poll() is None, f"the run ended too soon:\n{process.stdout.read()}"
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return value


def children(process):
    return psutil.Process(process.pid).children(recursive=True)


def workers_of(process):
    return [child for child in children(process) if "--multiprocessing-fork" in child.cmdline()]


def all_ended(processes):
    def has_ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))
