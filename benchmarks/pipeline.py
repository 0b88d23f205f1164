"""The pipeline itself, through the real command. These are wall times."""

import functools
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import xarray as xr

import learndyn
from benchmarks.row import Row

ALPHAS, DECAYS = np.arange(1, 401) / 40, np.arange(1, 251) / 100
CHEAP = (
    "grid: {{mode: batch, rule: adaline, reduction: sum, alpha: {}, weight_decay: {}}}\ntime: [1]\ncompute: theory\n"
)
TEN_POINTS = "grid: {mode: online, rule: perceptron, eta: [0.5, 1], seed: {count: 5}}\ntime: [1, 2, 5, 10]\n"
LONG = "grid: {mode: online, rule: perceptron, seed: {count: 240}}\ntime: [10, 25000]\n"


def command(*arguments, one_core=False, env=None):
    """The seconds that the command takes."""
    pin = functools.partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))]) if one_core else None
    start = time.perf_counter()
    line = [sys.executable, "-m", "learndyn", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True, preexec_fn=pin, env=os.environ | (env or {}))
    return time.perf_counter() - start


def sweep(config, *flags, runs=1, **options):
    """The seconds of the last of several runs into an empty folder, and the store."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "sweep.yaml").write_text(config)
        for _ in range(runs):
            seconds = command("run", Path(folder) / "sweep.yaml", "--out", folder, *flags, **options)
        return seconds, learndyn.open(Path(folder) / "sweep.zarr").load()


def _slowest_rate(alpha, weight_decay):
    return weight_decay + (1 - alpha**0.5) ** 2


def _xyzpy(alphas, decays, folder):
    import xyzpy

    harvester = xyzpy.Harvester(xyzpy.Runner(_slowest_rate, "rate"), data_name=f"{folder}/rates.h5")
    harvester.harvest_combos({"alpha": alphas.tolist(), "weight_decay": decays.tolist()}, verbosity=0)
    return harvester.full_ds["rate"].values


def _xyzpy_in_batches(alphas, decays, folder):
    """As xyzpy runs on a cluster: batches go through files, and a stopped sweep can go on."""
    import xyzpy

    harvester = xyzpy.Harvester(xyzpy.Runner(_slowest_rate, "rate"), data_name=f"{folder}/rates.h5")
    crop = harvester.Crop(name="rates", parent_dir=folder, batchsize=1000)
    crop.sow_combos({"alpha": alphas.tolist(), "weight_decay": decays.tolist()}, verbosity=0)
    crop.grow_missing(verbosity=0)
    with redirect_stderr(io.StringIO()):  # its progress bar cannot be turned off
        return crop.reap()["rate"].values


def _pipefunc(alphas, decays, folder):
    from pipefunc import PipeFunc, Pipeline
    from pipefunc.map import load_xarray_dataset

    pipeline = Pipeline([PipeFunc(_slowest_rate, "rate", mapspec="alpha[i], weight_decay[j] -> rate[i, j]")])
    inputs = {"alpha": alphas.tolist(), "weight_decay": decays.tolist()}
    pipeline.map(inputs, run_folder=folder, parallel=False, show_progress=False)
    return load_xarray_dataset(run_folder=folder)["rate"].values.astype(float)


@functools.cache
def _our_cost_per_point():
    small = CHEAP.format([1, 2], [0.1, 0.2])
    sweep(small)  # fills the compiler's disk cache
    fixed = min(sweep(small, "--workers", 1, one_core=True)[0] for _ in range(2))
    seconds, tree = sweep(CHEAP.format(ALPHAS.tolist(), DECAYS.tolist()), "--workers", 1, one_core=True)
    return (seconds - fixed) / (ALPHAS.size * DECAYS.size), fixed, tree["theory"]["rate_min"].values


def _per_point(name, other):
    ours, fixed, rates = _our_cost_per_point()
    times = []
    for alphas, decays in ((ALPHAS[:2], DECAYS[:2]), (ALPHAS[:2], DECAYS[:2]), (ALPHAS, DECAYS)):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            theirs = other(alphas, decays, folder)
            times.append(time.perf_counter() - start)
    np.testing.assert_allclose(rates, theirs, rtol=1e-10)
    note = f"without a fixed {fixed:.1f} s; ours solves a whole `spectral` point, the baseline one formula of it"
    return Row("Pipeline, per point of 1e5", ours, (times[2] - times[1]) / rates.size, name, least_ratio=1, note=note)


def against_xyzpy():
    return _per_point("xyzpy, in one process", _xyzpy)


def against_xyzpy_in_batches():
    return _per_point("xyzpy, in batches on disk", _xyzpy_in_batches)


def against_pipefunc():
    return _per_point("pipefunc", _pipefunc)


def two_workers():
    sweep(TEN_POINTS)
    (one, alone), (two, shared) = sweep(LONG, "--workers", 1), sweep(LONG, "--workers", 2)
    xr.testing.assert_equal(alone, shared)
    return Row("Two workers on two cores", two, one, "one worker", least_ratio=1.8, note="start-up and plots included")


def help_text():
    return Row("`learndyn --help`", min(command("--help") for _ in range(5)), most_seconds=0.3)


def rerun():
    return Row("A rerun with nothing to do", sweep(TEN_POINTS, runs=2)[0], most_seconds=4)


def per_task():
    """What the run's own process spends on a task bounds how many workers it can feed."""
    from learndyn.cluster.local import LocalWorkers
    from learndyn.config.parse import parse
    from learndyn.execution.dispatch import dispatch
    from learndyn.planning.plan import make_plan
    from learndyn.planning.tasks import make_tasks
    from learndyn.storage.cache import Cache
    from learndyn.storage.collect import gather

    count = 3000
    grid = {"mode": "online", "rule": "hebb", "N": 10, "seed": range(count)}
    (part,) = make_plan(parse({"grid": grid, "time": [1], "compute": "simulation"})).group_plans
    (engine_plan,) = part.engine_plans
    tasks = [piece for task in make_tasks([(engine_plan, np.ones(count, bool))]) for piece in task.split(count)]
    folder, workers = Path(tempfile.mkdtemp()), LocalWorkers(1)
    try:
        dispatch(tasks[:1], workers, Cache(folder), folder, lambda *_: None)
        cpu = time.process_time()
        dispatch(tasks[1:], workers, Cache(folder), folder, lambda *_: None)
        cpu = time.process_time() - cpu
        marks = [time.perf_counter()]
        table = gather(Cache(folder), part, {})
        marks.append(time.perf_counter())
        assert table.texts == [""]
        first = next(
            Cache(folder).cache_folder(engine_plan.engine, engine_plan.request).read(engine_plan.keys, [])
        ).curves
        for _ in range(count):
            Cache(folder).cache_folder(engine_plan.engine, engine_plan.request).write(engine_plan.keys[:1], first)
        read, write = np.diff([*marks, time.perf_counter()]) / count * 1e3
    finally:
        workers.close()
        shutil.rmtree(folder)
    note = f"its cache file takes {write:.2f} ms to write and {read:.2f} ms to read, on a local disk"
    return Row("Scheduler and client, CPU per task", cpu / count, note=note)


ROWS = [against_xyzpy, against_xyzpy_in_batches, against_pipefunc, two_workers, help_text, rerun, per_task]
