"""The stages of a sweep: plan → simulate, solve → collect → aggregate → plot.

Each may run in a process of its own, so all that one leaves for the next is on disk.
"""

from __future__ import annotations

import functools
import pickle
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learndyn.exceptions import InputError
from learndyn.planning.plan import Plan
from learndyn.runner.computing import Host, compute
from learndyn.runner.job import Job
from learndyn.runner.report import Report, only_in_store, recorded_failures
from learndyn.runner.session import Session
from learndyn.runner.shared_files import await_results
from learndyn.storage.checksums import CheckedFiles, attributes_of, update_attributes
from learndyn.storage.files import read_json, recover, remove, storage_error, write_arrays, write_atomically, write_json
from learndyn.storage.status import Tally, abridged, remarks, unfinished

if TYPE_CHECKING:
    import xarray as xr


def plan(job: Job, host: Host) -> None:
    """Clear what an earlier run left, and say what is to be done."""
    recover(job.store)
    report = Report.of(job)
    # The store is about to be replaced, also where the config no longer asks for its points.
    is_all_cached = report.is_complete and job.store_attributes().get("fingerprint") == job.fingerprint
    if restored := 0 if is_all_cached else restore(job):
        report = Report.of(job)
    report.check_rules()
    for stage in ("simulate", "solve"):
        job.record(stage).unlink(missing_ok=True)
    if not job.store.exists():
        job.record("aggregate").unlink(missing_ok=True)
    shutil.rmtree(job.running, ignore_errors=True)
    (job.state / "collected.pickle").unlink(missing_ok=True)
    for path in report.damaged:
        if path.exists():
            path.replace(path.with_suffix(".damaged"))
    write_arrays(job.state / "wanted.npz", report.wanted())
    if host.verbose:
        notes = [f"note: {restored:,} points that the cache had lost were taken from the store"] * bool(restored)
        notes += [f"note: {job.shown(job.store)} is damaged, and is written again"] * job.is_damaged()
        host.display.say("\n".join([*report.estimate(), *notes]))


def simulate(job: Job, host: Host) -> None:
    compute(job, host, "simulate")


def solve(job: Job, host: Host) -> None:
    compute(job, host, "solve")


def restore(job: Job) -> int:
    """Put back into the cache what only the store still holds. Returns the number of points."""
    count = 0
    for engine_plan, keys, curves, mends in only_in_store(job):
        job.cache.cache_folder(engine_plan.engine, engine_plan.request).write(keys, curves, mends=mends)
        count += len(keys)
    return count


def gather_datasets(job: Job) -> dict[str, xr.Dataset]:
    """What is finished of the job, by the names of its parts."""
    from learndyn.storage.collect import gather
    from learndyn.storage.datasets import to_dataset

    failures, plan = recorded_failures(job), job.plan
    tables = [gather(job.cache, group_plan, failures) for group_plan in plan.group_plans]
    if any(table.has_pending for table in tables) and restore(job):
        tables = [gather(job.cache, group_plan, failures) for group_plan in plan.group_plans]
    return {
        group_plan.name: to_dataset(plan.sweep, group_plan, table)
        for group_plan, table in zip(plan.group_plans, tables, strict=True)
    }


def counted(job: Job, what: str) -> dict[str, int]:
    """By group, the number of points that this run has `computed`, or `continued`."""
    records = [read_json(job.record(stage)) for stage in ("simulate", "solve")]
    return {group: count for record in records for group, count in record.get(what, {}).items()}


def point_counts(
    plan: Plan, computed: dict[str, int] | None, continued: int, tallies: dict[str, list[Tally]]
) -> dict[str, int]:
    """A result's attributes that say what it cost. `computed` is by group, or None if there was no cache."""
    groups = plan.sweep.compute or ("search",)
    covered = sum(len(one.cells) * one.seed_count for one in plan.engine_plans(*groups))
    finished = covered - sum(unfinished(found) for name, found in tallies.items() if name.partition("/")[0] in groups)
    if computed is None:
        computed = {groups[0]: finished, "phase": sum(len(one.keys) for one in plan.engine_plans("phase"))}
    new = sum(computed.get(group, 0) for group in groups)
    return {
        "points_computed": new,
        "points_continued": continued,
        "points_reused": finished - new,
        "boundaries_computed": computed.get("phase", 0),
    }


def _is_unchanged(job: Job) -> bool:
    """Whether writing the store again would change nothing but its counts of points."""
    if any(counted(job, "computed").values()) or recorded_failures(job) or not job.has_its_store():
        return False
    return CheckedFiles.of(job.store).content == read_json(job.record("aggregate")).get("content")


def _recount(job: Job) -> None:
    """Note in the store that this run reused everything."""
    record = read_json(job.record("aggregate"))
    reused = record["points_computed"] + record["points_reused"]
    counts = {"points_computed": 0, "points_continued": 0, "points_reused": reused, "boundaries_computed": 0}
    counts["config_file"] = job.source
    update_attributes(job.store, counts)
    write_json(job.record("aggregate"), record | counts | {"computed": {}})


def collect(job: Job, host: Host) -> None:
    """Verify and label the results. Of a large sweep, only their places in the cache are handed on."""
    if not _is_unchanged(job):
        write_atomically(job.state / "collected.pickle", pickle.dumps(gather_datasets(job)))


def write_results(job: Job, collected: dict[str, xr.Dataset], path: Path) -> dict[str, Any]:
    """Write the whole store. Returns what there is to say of it."""
    import dask
    import xarray as xr

    from learndyn.storage.aggregate import aggregate
    from learndyn.storage.provenance import attributes
    from learndyn.storage.restore import keep_boundaries
    from learndyn.storage.store import write_store

    sweep = job.plan.sweep
    with dask.config.set(scheduler="synchronous"):
        groups = aggregate(sweep, collected, job.plan.judging.get("best_by", "gen_error"))
        tallies = {name: remarks(dataset) for name, dataset in groups.items() if "status" in dataset}
        counts = point_counts(job.plan, counted(job, "computed"), sum(counted(job, "continued").values()), tallies)
        facts = {"config_file": job.source, "fingerprint": job.fingerprint, **counts}
        tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes(job.plan) | facts), **groups})
        write_store(tree, path, functools.partial(keep_boundaries, job.plan, job.cache))
    lines = [f"{name}: {line}" for name, found in tallies.items() for line in abridged(found)]
    return facts | {"remarks": lines, "finished": not any(map(unfinished, tallies.values()))}


def _has_partial_store(job: Job) -> bool:
    """The name is also that of the store of a config called <name>.partial.yaml."""
    return Path(attributes_of(job.partial_store).get("config_file", "")).stem == job.name


def write_partial_store(job: Job) -> None:
    """Write what is finished so far, beside the store."""
    if job.partial_store.exists() and not _has_partial_store(job):
        raise InputError(
            f"{job.shown(job.partial_store)} holds other results than those of {job.shown_config}. Move it away."
        )
    write_results(job, gather_datasets(job), job.partial_store)


def _save_damaged_store(job: Job) -> list[str]:
    """Its sound files may hold the only values of points that have now failed. Returns what to say of that."""
    if not (recorded_failures(job) and job.is_damaged()):
        return []
    copy = job.store.with_name(f"{job.store.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    shutil.copytree(job.store, copy, dirs_exist_ok=True)
    return [f"the earlier store was damaged, and is kept as {job.shown(copy)}"]


def aggregate(job: Job, host: Host) -> None:
    """Add the statistics and the boundaries, and swap the new store in."""
    if _is_unchanged(job):
        _recount(job)
        return
    handed_on = job.state / "collected.pickle"  # gone if Snakemake is made to rerun this stage alone
    collected = pickle.loads(handed_on.read_bytes()) if handed_on.exists() else gather_datasets(job)
    saved = _save_damaged_store(job)
    record = write_results(job, collected, job.store)
    record["remarks"] += saved
    if _has_partial_store(job):
        remove(job.partial_store)
    record["computed"] = counted(job, "computed")
    record |= {"store": job.store.name, "content": CheckedFiles.of(job.store).content}
    write_json(job.record("aggregate"), record | {"finished_at": time.time()})
    handed_on.unlink(missing_ok=True)
    if record["finished"]:
        job.crash_marker.unlink(missing_ok=True)


def plot(job: Job, host: Host) -> None:
    """Draw the store's overview, unless the pictures there are already of these numbers."""
    if job.has_its_plots():
        return
    from learndyn.figures.overview import PICTURES, save_overview
    from learndyn.storage.store import open_store

    try:
        earlier = read_json(job.record("plot")).get("files", [])  # a search may have been renamed since
        for name in {*(f"{stem}.png" for stem in PICTURES), *(Path(file).name for file in earlier)}:
            (job.plots / name).unlink(missing_ok=True)
        files = [path.name for path in save_overview(open_store(job.store), job.plots)]
    except OSError as error:
        raise storage_error(job.plots, error) from None
    stored = read_json(job.record("aggregate"))
    content = [stored["fingerprint"], stored.get("content")]
    write_json(job.record("plot"), {"content": content, "files": files, "checksums": job.picture_checksums(files)})


STAGES: dict[str, Callable[[Job, Host], None]] = {
    stage.__name__: stage for stage in (plan, simulate, solve, collect, aggregate, plot)
}


def run_stage(session: Session, stage: str, sweep: str, log: str) -> None:
    """Do what Snakemake's rule of that name stands for."""
    job = session.jobs[sweep]
    title, waits = f"{job.name}: {stage}", stage in ("simulate", "solve")
    for earlier in ("simulate", "solve") if stage == "collect" else ():
        action = functools.partial(await_results, job, earlier)
        session.work(action, log, title=f"{job.name}: waiting for the file system to show new results", waits=True)
    session.work(lambda: STAGES[stage](job, session), log, title=title, waits=waits)
