"""The stages of a sweep: plan → simulate, solve → collect → aggregate → plot.

Each may run in a process of its own, so all that one leaves for the next is on disk.
"""

from __future__ import annotations

import pickle
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learndyn.runner.job import Job
from learndyn.runner.survey import Survey, recorded_failures
from learndyn.sweep.batches import Batch, make_batches
from learndyn.sweep.files import read_json, recover, storage_error, write_arrays, write_atomically, write_json

if TYPE_CHECKING:
    import xarray as xr

    from learndyn.runner.session import Session


def plan(job: Job, session: Session) -> None:
    """Clear what an earlier run left, and say what is to be done."""
    survey = Survey.of(job)
    survey.check_rules()
    for stage in ("simulate", "solve"):
        job.record(stage).unlink(missing_ok=True)
    recover(job.store)
    if not job.store.exists():
        job.record("aggregate").unlink(missing_ok=True)
    shutil.rmtree(job.state / "running", ignore_errors=True)
    for path in survey.damaged:
        if path.exists():
            path.replace(path.with_suffix(".damaged"))
    shelves = {job.cache.shelf(share.engine, share.request).folder.name: share.keys for share in job.plan.shares()}
    write_arrays(job.state / "wanted.npz", shelves)
    if session.verbose:
        session.display.say("\n".join(survey.estimate()))


def _compute(stage: str, groups: tuple[str, ...], job: Job, session: Session) -> None:
    with session.exclusive:
        work = Survey.of(job, *groups).missing
    counts = {group: sum(int(mask.sum()) for part, _, mask in work if part.group == group) for group in groups}
    failures: dict[str, str] = {}
    if sum(counts.values()):
        with session.exclusive:
            from learndyn.sweep.dispatch import dispatch

            workers = session.workers(job)
            batches = make_batches([(share, mask) for _, share, mask in work], workers.size)
        cost = sum(batch.seconds for batch in batches)
        with session.display.track(f"{job.name}: {stage}", sum(counts.values()), cost) as advance:

            def note(batch: Batch, failed: dict[str, str]) -> None:
                advance(batch.size, batch.seconds)
                if failed:
                    failures.update(failed)
                    counts[batch.engine.kind] -= len(failed)
                    write_json(job.record(stage), {"failures": failures})

            dispatch(batches, workers, job.cache, job.state / "running", note)
    write_json(job.record(stage), {"failures": failures, "computed": counts})


def simulate(job: Job, session: Session) -> None:
    _compute("simulate", ("simulation",), job, session)


def solve(job: Job, session: Session) -> None:
    _compute("solve", ("theory", "phase"), job, session)


def gather_datasets(job: Job) -> dict[str, xr.Dataset]:
    """What the cache holds for the job: by group, and for `phase` by error."""
    from learndyn.sweep.collect import gather
    from learndyn.sweep.datasets import to_dataset

    failures = recorded_failures(job)
    return {
        part.request.error or part.group: to_dataset(job.plan.sweep, gather(job.cache, part, failures))
        for part in job.plan.parts
    }


def collect(job: Job, session: Session) -> None:
    """Verify and label the results. Of a large sweep, only their places in the cache are handed on."""
    write_atomically(job.state / "collected.pickle", pickle.dumps(gather_datasets(job)))


def write_results(job: Job, collected: dict[str, xr.Dataset], path: Path) -> dict[str, Any]:
    """Write the whole store, block by block. Returns what there is to say of it."""
    import dask
    import xarray as xr

    from learndyn.sweep.aggregate import aggregate
    from learndyn.sweep.provenance import attributes
    from learndyn.sweep.status import abridged, remarks, unfinished
    from learndyn.sweep.store import write_store

    sweep, records = job.plan.sweep, [read_json(job.record(stage)) for stage in ("simulate", "solve")]
    counts = {group: count for record in records for group, count in record.get("computed", {}).items()}
    with dask.config.set(scheduler="synchronous"):
        groups = aggregate(sweep, collected)
        tallies = {name: remarks(dataset) for name, dataset in groups.items() if "status" in dataset}
        computed = sum(counts.get(group, 0) for group in sweep.compute)
        covered = sum(len(share.cells) * share.seed_count for share in job.plan.shares(*sweep.compute))
        facts = {
            "config_file": job.source,
            "fingerprint": job.fingerprint,
            "points_computed": computed,
            "points_reused": covered - computed - sum(unfinished(tallies[group]) for group in sweep.compute),
            "boundaries_computed": counts.get("phase", 0),
        }
        write_store(xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes(job.plan) | facts), **groups}), path)
    lines = [f"{name}: {line}" for name, found in tallies.items() for line in abridged(found)]
    return facts | {"remarks": lines, "finished": not any(map(unfinished, tallies.values()))}


def aggregate(job: Job, session: Session) -> None:
    """Add the statistics and the boundaries, and swap the new store in."""
    handed_on = job.state / "collected.pickle"  # gone if Snakemake is made to rerun this stage alone
    collected = pickle.loads(handed_on.read_bytes()) if handed_on.exists() else gather_datasets(job)
    record = write_results(job, collected, job.store)
    shutil.rmtree(job.store.with_suffix(".partial.zarr"), ignore_errors=True)
    write_json(job.record("aggregate"), record | {"store": job.store.name, "finished_at": time.time()})
    handed_on.unlink(missing_ok=True)


def plot(job: Job, session: Session) -> None:
    """Draw the store's overview, unless the pictures there are already of these numbers."""
    drawn, stored = read_json(job.record("plot")), read_json(job.record("aggregate"))
    content = [stored["fingerprint"], stored["finished"] or stored["finished_at"]]
    if drawn.get("content") == content and all((job.plots / name).exists() for name in drawn["files"]):
        return
    from learndyn.figures.overview import save_overview
    from learndyn.sweep.store import open_store

    try:
        for name in drawn.get("files", []):
            (job.plots / name).unlink(missing_ok=True)
        files = save_overview(open_store(job.store), job.plots)
    except OSError as error:
        raise storage_error(job.plots, error) from None
    write_json(job.record("plot"), {"content": content, "files": [path.name for path in files]})


STAGES: dict[str, Callable[[Job, Session], None]] = {
    stage.__name__: stage for stage in (plan, simulate, solve, collect, aggregate, plot)
}
