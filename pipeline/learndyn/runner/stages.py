"""The stages of a sweep: plan → simulate, solve → collect → aggregate → plot.

Each may run in a process of its own, so all that one leaves for the next is on disk.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING

from learndyn.planning.tasks import Batch, make_batches
from learndyn.runner.job import Job
from learndyn.runner.report import Survey
from learndyn.runner.storing import aggregate, collect, restore
from learndyn.storage.files import read_json, recover, storage_error, write_arrays, write_json

if TYPE_CHECKING:
    from learndyn.runner.session import Session


def plan(job: Job, session: Session) -> None:
    """Clear what an earlier run left, and say what is to be done."""
    recover(job.store)
    survey = Survey.of(job)
    # The store is about to be replaced, also where the config no longer asks for its points.
    is_all_cached = survey.is_complete and job.store_attributes().get("fingerprint") == job.fingerprint
    if restored := 0 if is_all_cached else restore(job):
        survey = Survey.of(job)
    survey.check_rules()
    for stage in ("simulate", "solve"):
        job.record(stage).unlink(missing_ok=True)
    if not job.store.exists():
        job.record("aggregate").unlink(missing_ok=True)
    shutil.rmtree(job.state / "running", ignore_errors=True)
    (job.state / "collected.pickle").unlink(missing_ok=True)
    for path in survey.damaged:
        if path.exists():
            path.replace(path.with_suffix(".damaged"))
    shelves = {job.cache.shelf(share.engine, share.request).folder.name: share.keys for share in job.plan.shares()}
    write_arrays(job.state / "wanted.npz", shelves)
    if session.verbose:
        notes = [f"note: {restored:,} points that the cache had lost were taken from the store"] * bool(restored)
        notes += [f"note: {job.shown(job.store)} is damaged, and is written again"] * job.is_damaged()
        session.display.say("\n".join([*survey.estimate(), *notes]))


def _compute(stage: str, groups: tuple[str, ...], job: Job, session: Session) -> None:
    with session.exclusive:
        work = Survey.of(job, *groups).missing
    counts = {group: sum(int(mask.sum()) for part, _, mask in work if part.group == group) for group in groups}
    failures: dict[str, str] = {}
    written: list[str] = []
    if sum(counts.values()):
        with session.exclusive:
            from learndyn.execution.dispatch import dispatch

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

            written = dispatch(batches, workers, job.cache, job.state / "running", note)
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
