"""The functions that `import learndyn` offers."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from learndyn.config.parse import SETTINGS, parse
from learndyn.exceptions import InputError, RunError
from learndyn.execution.in_process import compute_group
from learndyn.storage.store import open_store

_BESIDE_THE_GRID = (SETTINGS.keys() - {"compute", "phase"}) | {"rules", "cases"}


def _in_process(group: str, arguments: dict[str, Any]) -> xr.Dataset:
    for name in arguments.keys() & {"compute", "phase"}:
        raise InputError(f"{name}: is not an argument here. Put it in a config file, and call learndyn.run.")
    config = {name: value for name, value in arguments.items() if name in _BESIDE_THE_GRID}
    grid = {name: value for name, value in arguments.items() if name not in _BESIDE_THE_GRID}
    return compute_group(parse(config | {"grid": grid, "compute": group}))


def simulate(time: Any, **parameters: Any) -> xr.Dataset:
    """Simulate at finite N, in this process.

    Parameters
    ----------
    time
        A time, a list, or a range such as ``{"start": 0, "stop": 10, "num": 11}``. ``inf`` is the steady state.
    **parameters
        The keys of a config's grid, and `cases`, `outputs`, `rules`. A list or a range becomes a dimension.
        `rule`, `labels` and `schedule` may be functions.

    Returns
    -------
    xarray.Dataset
        As the `simulation` group of a store. Points that are not ``ok`` are NaN, and are logged as warnings.

    Examples
    --------
    >>> curves = simulate(time=[1, 10], mode="online", rule="hebb", seed=range(4))
    >>> curves.gen_error.dims
    ('seed', 'time')
    """
    return _in_process("simulation", {"time": time, **parameters})


def solve(time: Any, **parameters: Any) -> xr.Dataset:
    """Solve the N = inf theory, in this process. The arguments are those of `simulate`.

    Examples
    --------
    >>> round(solve(time=10, mode="online", rule="hebb").gen_error.item(), 6)
    0.125397
    """
    return _in_process("theory", {"time": time, **parameters})


def run(
    config: str | os.PathLike[str],
    out: str | os.PathLike[str] = "results",
    *,
    workers: int | None = None,
    cluster: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> xr.DataTree:
    """Run a config file as ``learndyn run`` does, and return its store, loaded.

    Points that failed have that `status` in the store. Bad input raises `InputError`, and a run that is
    cut short raises `RunError`.
    """
    from learndyn.cluster.choice import ClusterChoice
    from learndyn.runner.job import Job
    from learndyn.storage.files import read_json

    if not isinstance(config, str | os.PathLike):
        raise InputError("config: must be the path of a file. For a grid written in Python, use simulate and solve.")
    job = Job(Path(config), Path(out), overwrite=overwrite)
    ClusterChoice(workers, Path(cluster) if cluster else None, scheduler).check()
    job.check()
    options = {"out": out, "workers": workers, "cluster": cluster, "scheduler": scheduler}
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None] + ["--overwrite"] * overwrite
    before = read_json(job.record("aggregate")).get("finished_at")
    # Its own process: Snakemake changes the working folder, and Dask's workers would import a calling script again.
    command = [sys.executable, "-m", "learndyn", "run", *flags, "--", os.fspath(config)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        last = ""
        try:
            for line in process.stderr:
                with suppress(OSError):  # nobody reads it, which is no reason to stop
                    print(last := line, end="", file=sys.stderr)
        except KeyboardInterrupt:
            process.terminate()
            raise
    if process.returncode and read_json(job.record("aggregate")).get("finished_at") == before:
        raise (InputError if process.returncode == 2 else RunError)(last.strip().removeprefix("Error: "))
    return open_store(job.store).load()


def open(store: str | os.PathLike[str]) -> xr.DataTree:
    """Open a store lazily. Reading a damaged part of it raises `InputError`.

    Call ``.load()`` on it if its config may be run again while you use it.
    """
    return open_store(store)
