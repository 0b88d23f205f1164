"""Running longer: a sweep that goes on from its kept states, against a fresh run to the same last time."""

import tempfile
from pathlib import Path

import xarray as xr

import learndyn
from benchmarks.row import Row, best_of


def _extension(work, times, later, least_ratio, **grid):
    with tempfile.TemporaryDirectory() as folder:
        kept, fresh = Path(folder, "kept"), Path(folder, "fresh")
        learndyn.simulate(times, cache=kept, **grid)  # this also compiles the kernels
        size = sum(path.stat().st_size for path in kept.glob("cache/states/*/*/*"))
        ours, extended = best_of(1, lambda: learndyn.simulate([*times, later], cache=kept, **grid))
        baseline, whole = best_of(1, lambda: learndyn.simulate([*times, later], cache=fresh, **grid))
    xr.testing.assert_allclose(extended["gen_error"], whole["gen_error"], rtol=1e-5)
    count = extended.attrs["points_continued"]
    note = f"{count} of {extended.attrs['points_computed']} points continued; {size / count / 1e3:.1f} kB a state"
    return Row(work, ours, baseline, "a fresh run", least_ratio=least_ratio, note=note)


def online():
    grid = {"mode": "online", "rule": "adatron", "inputs": "binary", "N": 1000, "seed": range(4)}
    return _extension("On-line weights, from t = 8000 to 10000", [10, 100, 8000], 10000, 4, **grid)


def batch():
    grid = {"mode": "batch", "reduction": "mean", "rule": "logistic", "alpha": 2, "N": 500, "step": 0.1}
    decays = [0.01 * k for k in range(1, 33)]
    return _extension("Gradient descent, from t = 160 to 200", [1, 10, 160], 200, 4, weight_decay=decays, **grid)


ROWS = [online, batch]
