"""Everyday waits, beside those of the first release, which is taken from the git history."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.pipeline import ALPHAS, CHEAP, DECAYS, TEN_POINTS, command, sweep
from benchmarks.row import Row
from benchmarks.scale import SOLVED, TIMES

ROOT, RELEASE, NAME = Path(__file__).parents[1], "9ef86fa", "the first release"

_SOLVE = """
import json, sys, time, learndyn
model, times = json.loads(sys.argv[1])
learndyn.solve(times[1:2], **model, tolerance=0.1)
start = time.process_time()
last = learndyn.solve(times, **model)
print(json.dumps([time.process_time() - start, last.gen_error.data.tolist(), last.gen_error_uncertainty.data.tolist()]))
"""


@functools.cache
def _release() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder.name], input=archive, check=True)
    return folder


def _in_turns(rounds, measure):
    """Our quickest (seconds, ...), and the release's. A first round fills the caches of kernels and bytecode."""
    both = [
        {"PYTHONPATH": str(Path(root, "pipeline")), "PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
        for root in (ROOT, _release().name)
    ]
    found = [[measure(env) for env in both] for _ in range(1 + rounds)]
    return [min(results, key=lambda result: result[0]) for results in zip(*found[1:], strict=True)]


def ten_points():
    (ours, tree), (theirs, old) = _in_turns(3, lambda env: sweep(TEN_POINTS, env=env))
    for group in ("simulation", "theory"):
        xr.testing.assert_allclose(tree[group]["gen_error"], old[group]["gen_error"])
    with tempfile.TemporaryDirectory() as folder:
        cold, _ = sweep(TEN_POINTS, env={"XDG_CACHE_HOME": folder, "PYTHONDONTWRITEBYTECODE": ""})
    note = f"{cold:.1f} s the first time after installing, when the kernels are compiled"
    return Row("Ten points, their theory and the plot", ours, theirs, NAME, least_ratio=2, note=note)


def plan():
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "sweep.yaml")
        config.write_text(SOLVED.replace("THOUSANDS", "1000") + TIMES)
        (ours,), (theirs,) = _in_turns(1, lambda env: [command("plan", config, "--out", folder, env=env)])
    return Row("`learndyn plan` of 1e6 points", ours, theirs, NAME, least_ratio=4, note="start-up included")


def per_point():
    def seconds(config):
        return _in_turns(2, lambda env: sweep(config, "--workers", 1, one_core=True, env=env))

    fixed, whole = seconds(CHEAP.format([1, 2], [0.1, 0.2])), seconds(CHEAP.format(ALPHAS.tolist(), DECAYS.tolist()))
    xr.testing.assert_allclose(*(tree["theory"]["gen_error"] for _, tree in whole))
    ours, theirs = ((a[0] - b[0]) / (ALPHAS.size * DECAYS.size) for a, b in zip(whole, fixed, strict=True))
    note = f"without a fixed {fixed[0][0]:.1f} s, and {fixed[1][0]:.1f} s for the release"
    return Row("Pipeline, per point of 1e5", ours, theirs, NAME, least_ratio=2.5, note=note)


def _dmft(work, times, **model):
    def solve(env):
        arguments = [sys.executable, "-c", _SOLVE, json.dumps([model | {"solver": "dmft"}, times.tolist()])]
        return json.loads(subprocess.run(arguments, check=True, capture_output=True, env=os.environ | env).stdout)

    (ours, new, error), (theirs, old, old_error) = _in_turns(3, solve)
    assert max(*error, *old_error) <= 1e-3
    assert (np.abs(np.subtract(new, old)) <= 4 * np.hypot(error, old_error)).all()
    note = f"{len(times)} times; gen_error ± {max(error):.1e} at worst, and ± {max(old_error):.1e} for the release"
    return Row(f"dmft, {work}", ours, theirs, NAME, least_ratio=2, note=note)


def online_perceptron():
    times = np.linspace(0, 10, 21)
    return _dmft("on-line perceptron, α = 2, to t = 10", times, mode="online", rule="perceptron", alpha=2)


def mini_batches():
    model = {"mode": "batch", "rule": "adaline", "reduction": "sum", "alpha": 3, "weight_decay": 0.1}
    work = "Adaline, α = 3, λ = 0.1, step 0.05, mini-batches of a tenth, to t = 4.8"
    return _dmft(work, np.linspace(0, 4.8, 13), **model, step=0.05, batch_fraction=0.1)


ROWS = [ten_points, plan, per_point, online_perceptron, mini_batches]
