"""The stages collect and aggregate: from the cache to the store."""

from __future__ import annotations

import pickle
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learndyn.runner.job import Job
from learndyn.runner.survey import recorded_failures
from learndyn.sweep.files import read_json, size_on_disk, write_atomically, write_json

if TYPE_CHECKING:
    import xarray as xr

    from learndyn.runner.session import Session


def gather_datasets(job: Job) -> dict[str, xr.Dataset]:
    """What the cache holds for the job, by the names of its parts."""
    from learndyn.sweep.collect import gather
    from learndyn.sweep.datasets import to_dataset

    failures = recorded_failures(job)
    return {part.name: to_dataset(job.plan.sweep, part, gather(job.cache, part, failures)) for part in job.plan.parts}


def _computed(job: Job) -> dict[str, int]:
    """By group, the number of points that this run has computed."""
    records = [read_json(job.record(stage)) for stage in ("simulate", "solve")]
    return {group: count for record in records for group, count in record.get("computed", {}).items()}


def _outline(job: Job) -> list[list[int]]:
    """Files and bytes of each group of the store, by which most damage to it shows."""
    return [list(size_on_disk(group)) for group in sorted(job.store.glob("*/"))]


def _is_unchanged(job: Job) -> bool:
    """Whether writing the store again would change nothing but its counts of points."""
    outline = read_json(job.record("aggregate")).get("outline")
    is_whole = outline == _outline(job) and bool(read_json(job.store / ".zmetadata"))
    return is_whole and job.is_current() and not any(_computed(job).values()) and not recorded_failures(job)


def _recount(job: Job) -> None:
    """Note in the store, and in its consolidated copy of the attributes, that this run reused everything."""
    record, consolidated = read_json(job.record("aggregate")), read_json(job.store / ".zmetadata")
    reused = record["points_computed"] + record["points_reused"]
    counts = {"points_computed": 0, "points_reused": reused, "boundaries_computed": 0, "config_file": job.source}
    consolidated["metadata"][".zattrs"] |= counts
    write_json(job.store / ".zattrs", consolidated["metadata"][".zattrs"])
    write_json(job.store / ".zmetadata", consolidated)
    write_json(job.record("aggregate"), record | counts)


def collect(job: Job, session: Session) -> None:
    """Verify and label the results. Of a large sweep, only their places in the cache are handed on."""
    if not _is_unchanged(job):
        write_atomically(job.state / "collected.pickle", pickle.dumps(gather_datasets(job)))


def write_results(job: Job, collected: dict[str, xr.Dataset], path: Path) -> dict[str, Any]:
    """Write the whole store, block by block. Returns what there is to say of it."""
    import dask
    import xarray as xr

    from learndyn.sweep.aggregate import aggregate
    from learndyn.sweep.provenance import attributes
    from learndyn.sweep.status import abridged, remarks, unfinished
    from learndyn.sweep.store import write_store

    sweep, counts = job.plan.sweep, _computed(job)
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
    if _is_unchanged(job):
        _recount(job)
        return
    handed_on = job.state / "collected.pickle"  # gone if Snakemake is made to rerun this stage alone
    collected = pickle.loads(handed_on.read_bytes()) if handed_on.exists() else gather_datasets(job)
    record = write_results(job, collected, job.store)
    shutil.rmtree(job.store.with_suffix(".partial.zarr"), ignore_errors=True)
    write_json(
        job.record("aggregate"),
        record | {"store": job.store.name, "outline": _outline(job), "finished_at": time.time()},
    )
    handed_on.unlink(missing_ok=True)
