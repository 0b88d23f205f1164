"""Run the stages one after another in a Python caller's process, without Snakemake.

That process is not ours. Nothing here ends it, changes its folder, or handles its signals.
"""

import logging
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import xarray as xr

from learndyn.cluster.choice import ClusterChoice
from learndyn.config.sweep import Sweep
from learndyn.execution.in_process import all_tasks, compute_group_plan
from learndyn.functions.compiled import compile_function
from learndyn.planning.plan import Plan, make_plan
from learndyn.runner import stages
from learndyn.runner.computing import GROUPS_OF, SMALL_SECONDS, Host, Observer, compute
from learndyn.runner.job import CALLS, Call, Job
from learndyn.runner.launch import explained
from learndyn.runner.progress import Display
from learndyn.runner.report import Report
from learndyn.runner.shared_files import await_results
from learndyn.storage.datasets import squeeze_scalars
from learndyn.storage.files import read_json
from learndyn.storage.provenance import attributes
from learndyn.storage.status import abridged, remarks
from learndyn.storage.store import open_store

logger = logging.getLogger("learndyn")


class _Caller(Host):
    def __init__(self, choice: ClusterChoice, display: Display, seconds_here: float) -> None:
        super().__init__(display, 0.0 if choice.is_given else seconds_here)
        self.choice = choice

    def dispatch(self, report: Report, observer: Observer) -> None:
        from learndyn.runner.cluster_process import dispatch_in_cluster_process

        dispatch_in_cluster_process(report, self.choice, observer, self.display.say)

    @contextmanager
    def holding(self, job: Job) -> Iterator[None]:
        """Keep a sweep locked, and no longer than this, however it ends."""
        try:
            self.claim(job)
            self.display.begin("working")
            yield
        except Exception as error:
            if (known := explained(error, job.out)) is error:
                raise
            raise known from error
        finally:
            job.unlock()

    def fill_cache(self, job: Job) -> None:
        stages.plan(job, self)
        compute(job, self, *GROUPS_OF)
        with self.display.doing("waiting for the file system to show new results"):
            for stage in GROUPS_OF:
                await_results(job, stage)


def run_job(job: Job, choice: ClusterChoice, *, progress: bool) -> xr.DataTree:
    """Every stage, as `learndyn run` has them done. Returns the store, loaded."""
    with closing(Display(is_silent=not progress)) as display:
        caller = _Caller(choice, display, SMALL_SECONDS)
        caller.verbose = progress
        with caller.holding(job):
            caller.fill_cache(job)
            for stage in ("collect", "aggregate", "plot"):
                with display.doing(f"{job.name}: {stage}"):
                    stages.STAGES[stage](job, caller)
            tree, lines = open_store(job.store).load(), job.summary()
            warnings = [] if progress else [*job.plan.notes, *read_json(job.record("aggregate"))["remarks"]]
    if progress:
        with suppress(OSError):  # nobody reads it, which is no reason to lose the result
            print("\n".join(lines))
    for line in warnings:
        logger.warning("learndyn %s: %s", job.name, line)
    return tree


def _in_memory(plan: Plan, display: Display) -> dict[str, xr.Dataset]:
    for function in plan.sweep.user_functions():
        compile_function(function)
    tasks = [] if display.is_silent else [task for one in plan.engine_plans() for task in all_tasks(one)]
    title = "simulate" if "simulation" in plan.sweep.compute else "solve"
    with display.track(title, sum(task.size for task in tasks), sum(task.seconds for task in tasks)) as activity:
        return {
            part.name: compute_group_plan(plan.sweep, part, lambda task: activity.advance(task.size, task.seconds))
            for part in plan.group_plans
        }


def _through_cache(call: Call, caller: _Caller) -> tuple[dict[str, xr.Dataset], dict[str, int], int]:
    """The parts of the plan, the numbers of points computed by group, and the number of those continued."""
    try:
        with caller.holding(call):
            try:
                caller.fill_cache(call)
            finally:  # so that `cache --prune` keeps what is finished
                with suppress(OSError):
                    (calls := call.state.with_name(CALLS)).mkdir(exist_ok=True)
                    (call.state / "wanted.npz").replace(calls / f"wanted-{call.fingerprint}.npz")
            parts = {name: part.load(scheduler="synchronous") for name, part in stages.gather_datasets(call).items()}
            return parts, stages.counted(call, "computed"), sum(stages.counted(call, "continued").values())
    finally:
        shutil.rmtree(call.state, ignore_errors=True)


def compute_sweep(
    sweep: Sweep, cache: Path | None = None, workers: int | None = None, *, progress: bool = False
) -> xr.Dataset | xr.DataTree:
    """The one group that the sweep computes, or all its groups if it also has searches. No store is written.

    Whatever is not `ok` is logged as a warning.
    """
    plan, has_searches = make_plan(sweep), bool(sweep.phase or sweep.searches)
    with ExitStack() as stack:
        display = stack.enter_context(closing(Display(is_silent=not progress)))
        if cache is None and workers is None:
            parts, computed, continued = _in_memory(plan, display), None, 0
        else:
            caller = _Caller(ClusterChoice(workers), display, math.inf)
            caller.verbose = False
            out = cache or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="learndyn-")))
            parts, computed, continued = _through_cache(Call(plan, out), caller)
        if has_searches:
            from learndyn.storage.aggregate import aggregate

            groups = aggregate(sweep, parts, plan.judging.get("best_by", "gen_error"))
        else:
            groups = {name: squeeze_scalars(sweep, part) for name, part in parts.items()}
        tallies = {name: remarks(dataset) for name, dataset in groups.items() if "status" in dataset}
        counts = stages.point_counts(plan, computed, continued, tallies)
        if cache is not None:
            display.say(Job.counts_in_words(counts, computed or {}))
    for number, (name, found) in enumerate(tallies.items()):
        for line in plan.notes * (number == 0) + abridged(found):
            logger.warning("learndyn %s: %s", name, line)
    attrs: dict[str, Any] = {**attributes(plan), **counts}
    if has_searches:
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
    ((group, dataset),) = groups.items()
    return dataset.assign_attrs(attrs, group=group)
