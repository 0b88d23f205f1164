"""The functions that `import learndyn` offers."""

import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from learndyn.config.parse import TOP_KEYS, parse
from learndyn.config.sweep import Sweep
from learndyn.config.tables.chooser import Tables
from learndyn.exceptions import InputError, RunError, reraise_interrupt, suggest, underlying
from learndyn.storage.store import open_store

_SEARCHES = ("phase", "search")
_OPTIONS = ("cache", "workers", "progress")
_OTHER_NAMES = {"out": "cache", "cache_dir": "cache", "n_jobs": "workers", "verbose": "progress"}


@contextmanager
def _with_causes() -> Iterator[None]:
    """The command shows only our message. A program also gets what led to it."""
    try:
        yield
    except Exception as error:
        reraise_interrupt(error)
        if isinstance(error, InputError | RunError) and error.__cause__ is None:
            error.__cause__ = underlying(error)
        raise


def _path(name: str, value: Any, example: str) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in os.fspath(value):
        raise InputError(f"{name}: {value!r} is not a path. Give one, as in {name}={example!r}.")
    return Path(value)


def _workers(value: Any) -> int | None:
    if value is not None and (not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < 1):
        raise InputError(f"workers: must be a whole number of at least 1, not {value!r}. Give one, or leave it out.")
    return None if value is None else int(value)


def _switch(name: str, value: Any) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_ | None) or value not in (None, False, True):
        raise InputError(f"{name}: must be True or False, not {value!r}.")
    return bool(value)


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value


@contextmanager
def _suggesting_options(names: Iterable[str]) -> Iterator[None]:
    """A config has no options, so its complaint about an unknown name cannot suggest one."""
    try:
        yield
    except InputError as error:
        for name in names:
            mend = suggest(_OTHER_NAMES.get(name, name), _OPTIONS)
            if str(error).startswith(f"{name}: is not a parameter") and mend.startswith("Did you mean"):
                raise InputError(f"{name}: is not an argument. {mend}") from None
        raise


def _sweep(group: str, arguments: dict[str, Any]) -> tuple[Sweep, dict[str, Any]]:
    """The sweep that the arguments describe, and the options among them.

    A name that one of the user's functions has as a keyword is that function's, which only parsing can tell.
    """
    if "grid" in arguments or (isinstance(arguments["time"], Mapping) and "grid" in arguments["time"]):
        raise InputError("grid: is not an argument here. Pass its keys, as in **grid, or the config to learndyn.run.")
    if "compute" in arguments:
        raise InputError("compute: is not an argument here. For simulation and theory together, call learndyn.run.")
    arguments = {name: _listed(value) for name, value in arguments.items() if name != "time" or value is not None}
    doubtful = {name: value for name in (*_SEARCHES, *_OPTIONS) if (value := arguments.pop(name, None)) is not None}
    top = {name: arguments.pop(name) for name in TOP_KEYS if name in arguments and name != "grid"} | {"compute": group}
    tables = Tables()
    sweep = parse(({"time": 1} if "search" in doubtful else {}) | top | {"grid": arguments}, tables=tables)
    theirs = {name: doubtful.pop(name) for name in list(doubtful) if name in sweep.keywords}
    searches = {name: doubtful.pop(name) for name in _SEARCHES if name in doubtful}
    if theirs or searches:
        sweep = parse(top | searches | {"grid": arguments | theirs}, tables=tables)
    return sweep, doubtful


def _compute(group: str, arguments: dict[str, Any]) -> Any:
    from learndyn.runner.direct import compute_sweep

    with _with_causes(), _suggesting_options(arguments):
        sweep, options = _sweep(group, arguments)
        cache = _path("cache", options["cache"], "results") if options.get("cache", False) is not False else None
        workers, progress = _workers(options.get("workers")), _switch("progress", options.get("progress"))
        return compute_sweep(sweep, cache, workers, progress=progress)


def simulate(
    time: Any = None, *, cache: Any = None, workers: Any = None, progress: Any = None, **parameters: Any
) -> Any:
    """Simulate at finite N.

    Parameters
    ----------
    time
        A time, a list, or a range such as ``{"start": 0, "stop": 10, "num": 11}``. ``inf`` is the steady state.
        `solve` needs none if only a `search` is wanted.
    cache : path, optional
        An output folder, shared with `run`. Points found there are reused, and new ones are kept as they finish.
    workers : int, optional
        The most local processes to compute on. Without it, all is computed in this process.
    progress : bool, optional
        Whether to show a progress bar.
    **parameters
        The keys of a config's grid, and its other keys, such as `cases`, `outputs`, `phase` and `search`.
        A list or a range becomes a dimension. `rule`, `labels` and `schedule` may be functions.
        `data` may be a file, a DataFrame or a pair (X, y), and `spectrum` a file or a table.
        If a function has a keyword named `cache`, `workers`, `progress` or `search`, that argument goes to it.

    Returns
    -------
    xarray.Dataset
        As the `simulation` group of a store. Points that are not ``ok`` are NaN, and are logged as warnings.
        With `phase` or `search` it is an xarray.DataTree, with the groups that `run` would store.

    Examples
    --------
    >>> curves = simulate(time=[1, 10], mode="online", rule="hebb", seed=range(4))
    >>> curves.gen_error.dims
    ('seed', 'time')
    """
    return _compute(
        "simulation", {"time": time, **parameters, "cache": cache, "workers": workers, "progress": progress}
    )


def solve(time: Any = None, *, cache: Any = None, workers: Any = None, progress: Any = None, **parameters: Any) -> Any:
    """Solve the N = inf theory. The arguments and the result are those of `simulate`.

    Examples
    --------
    >>> round(solve(time=10, mode="online", rule="hebb").gen_error.item(), 6)
    0.125397
    """
    return _compute("theory", {"time": time, **parameters, "cache": cache, "workers": workers, "progress": progress})


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] = "results",
    *,
    name: str | None = None,
    workers: int | None = None,
    cluster: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.DataTree:
    """Run a config as ``learndyn run`` does, and return its store, loaded.

    Parameters
    ----------
    config
        A file, or a dict with the same keys, in which `rule`, `labels` and `schedule` may be functions.
    out
        The output folder, for the store, the plots and the cache.
    name
        Of a dict's store and plots; "sweep" by default. Running another dict under the same name replaces them.
    workers, cluster, scheduler, overwrite
        As the command's flags. Without the first three, a sweep of a few seconds is computed in this process,
        and a larger one on every core.
    progress
        Whether to show the plan, a progress bar and where the results are.

    Notes
    -----
    Points that failed have that `status` in the store. Bad input raises `InputError`, and a run that is
    cut short raises `RunError`.
    """
    from learndyn.cluster.choice import ClusterChoice
    from learndyn.planning.plan import make_plan
    from learndyn.runner.direct import run_job
    from learndyn.runner.job import Job, PythonJob

    with _with_causes():
        folder = Path() if out == "" else _path("out", out, "results")
        file = _path("cluster", cluster, "slurm.yaml").absolute() if cluster else None
        choice = ClusterChoice(_workers(workers), file, scheduler)
        choice.check()
        if isinstance(config, Mapping):
            name = "sweep" if name is None else name
            if not isinstance(name, str) or not re.fullmatch(r"[^./\0][^/\0]{0,99}", name):
                raise InputError(
                    f"name: {name!r} cannot name a store. Give up to 100 characters, with no slash and no leading dot."
                )
            job: Job = PythonJob(make_plan(parse(config)), name.removesuffix(".zarr"), folder, overwrite=overwrite)
        elif not isinstance(config, str | os.PathLike):
            raise InputError(f"config: must be a dict or the path of a file, not a {type(config).__name__}.")
        elif name not in (None, Path(config).stem):
            raise InputError("name: is for a config given as a dict. A file's store has the name of that file.")
        else:
            job = Job(Path(config), folder, overwrite=overwrite)
        return run_job(job, choice, progress=_switch("progress", progress))


def open(store: str | os.PathLike[str]) -> xr.DataTree:
    """Open a store lazily. Reading a damaged part of it raises `InputError`.

    Call ``.load()`` on it if its config may be run again while you use it.
    """
    return open_store(store)
