"""The stages of a sweep: plan → simulate, solve → collect → aggregate → plot.

Each may run in a process of its own, so all that one leaves for the next is on disk.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING

from learndyn.planning.tasks import Task, make_tasks
from learndyn.runner.job import Job
from learndyn.runner.report import Report
from learndyn.runner.storing import aggregate, collect, restore
from learndyn.storage.files import read_json, recover, storage_error, write_arrays, write_json

if TYPE_CHECKING:
    from learndyn.runner.session import Session


def plan(job: Job, session: Session) -> None:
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
    shutil.rmtree(job.state / "running", ignore_errors=True)
    (job.state / "collected.pickle").unlink(missing_ok=True)
    for path in report.damaged:
        if path.exists():
            path.replace(path.with_suffix(".damaged"))
    cache_folders = {
        job.cache.cache_folder(engine_plan.engine, engine_plan.request).folder.name: engine_plan.keys
        for engine_plan in job.plan.engine_plans()
    }
    write_arrays(job.state / "wanted.npz", cache_folders)
    if session.verbose:
        notes = [f"note: {restored:,} points that the cache had lost were taken from the store"] * bool(restored)
        notes += [f"note: {job.shown(job.store)} is damaged, and is written again"] * job.is_damaged()
        session.display.say("\n".join([*report.estimate(), *notes]))


def _compute(stage: str, groups: tuple[str, ...], job: Job, session: Session) -> None:
    with session.exclusive:
        work = Report.of(job, *groups).missing
    counts = {
        group: sum(int(mask.sum()) for group_plan, _, mask in work if group_plan.group == group) for group in groups
    }
    failures: dict[str, str] = {}
    written: list[str] = []
    if sum(counts.values()):
        with session.exclusive:
            from learndyn.execution.dispatch import dispatch

            workers = session.workers(job)
            tasks = make_tasks([(engine_plan, mask) for _, engine_plan, mask in work], workers.size)
        cost = sum(task.seconds for task in tasks)
        with session.display.track(f"{job.name}: {stage}", sum(counts.values()), cost) as advance:

            def note(task: Task, failed: dict[str, str]) -> None:
                advance(task.size, task.seconds)
                if failed:
                    failures.update(failed)
                    counts[task.engine.kind] -= len(failed)
                    write_json(job.record(stage), {"failures": failures})

            written = dispatch(tasks, workers, job.cache, job.state / "running", note)
    write_json(job.record(stage), {"failures": failures, "computed": counts, "written": written})


def simulate(job: Job, session: Session) -> None:
    _compute("simulate", ("simulation",), job, session)


def solve(job: Job, session: Session) -> None:
    _compute("solve", ("theory", "phase"), job, session)


def plot(job: Job, session: Session) -> None:
    """Draw the store's overview, unless the pictures there are already of these numbers."""
    if job.has_its_plots():
        return
    from learndyn.figures.overview import PICTURES, save_overview
    from learndyn.storage.store import open_store

    try:
        for stem in PICTURES:
            (job.plots / f"{stem}.png").unlink(missing_ok=True)
        files = [path.name for path in save_overview(open_store(job.store), job.plots)]
    except OSError as error:
        raise storage_error(job.plots, error) from None
    stored = read_json(job.record("aggregate"))
    content = [stored["fingerprint"], stored.get("content")]
    write_json(job.record("plot"), {"content": content, "files": files, "checksums": job.picture_checksums(files)})


STAGES: dict[str, Callable[[Job, Session], None]] = {
    stage.__name__: stage for stage in (plan, simulate, solve, collect, aggregate, plot)
}
