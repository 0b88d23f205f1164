"""How far a sweep has come, and what the rest will take."""

from __future__ import annotations

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from learndyn.engine.curves import Status
from learndyn.functions.compiled import compile_function
from learndyn.planning.keys import KEY, row_ids, state_folder_name
from learndyn.planning.plan import EnginePlan, GroupPlan
from learndyn.planning.probing import judging_notes
from learndyn.planning.tasks import Task, Work, make_tasks
from learndyn.runner.job import Job
from learndyn.storage.chunks import CHUNK_VALUES
from learndyn.storage.collect import find_failures, find_missing
from learndyn.storage.files import read_json
from learndyn.storage.states import States, disk_limit
from learndyn.storage.status import Tally, abridged
from learndyn.storage.table import bytes_per_point

if TYPE_CHECKING:
    from learndyn.storage.restore import Restored

FILES_PER_GROUP = 80  # three for each variable and coordinate
TIMES_OF = "times of "  # begins the names of those entries of `Report.wanted` that are not keys


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "< 1 s"


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB" if count >= 1e6 else "< 1 MB"


def table(rows: list[tuple[str, ...]], text_columns: int) -> list[str]:
    """Aligned lines: text to the left, numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    align = [str.ljust] * text_columns + [str.rjust] * (len(widths) - text_columns)
    return ["  ".join(pad(cell, width) for pad, cell, width in zip(align, row, widths, strict=True)) for row in rows]


def recorded_failures(job: Job) -> dict[str, str]:
    """The reasons of the points that failed in the latest run."""
    return {
        k: v for stage in ("simulate", "solve") for k, v in read_json(job.record(stage)).get("failures", {}).items()
    }


def only_in_store(job: Job) -> Iterator[Restored]:
    """The finished points of the job's present store that the cache lacks, be they wanted now or not."""
    # Without checksums, there is no telling which values a lost chunk has turned into NaN.
    if job.store.exists() and not job.has_another_outline():
        from learndyn.storage.restore import lost_results

        yield from lost_results(job.store, job.cache, job.plan.sweep.user_functions(), job.plan.sweep.tables.values())


def _engine_label(engine_plan: EnginePlan) -> str:
    units = " (K = {}, M = {})".format(*engine_plan.request.units)
    return engine_plan.engine.name + units * ("overlaps" in engine_plan.request.outputs)


def _label(group_plan: GroupPlan) -> str:
    return f"phase of {group_plan.name}" if group_plan.group == "phase" else group_plan.name


@dataclass
class Report:
    """A plan held against the cache."""

    job: Job
    missing: list[tuple[GroupPlan, EnginePlan, np.ndarray]]
    damaged: list[Path]

    @classmethod
    def of(cls, job: Job, *groups: str) -> Report:
        damaged: list[Path] = []
        group_plans = [group_plan for group_plan in job.plan.group_plans if not groups or group_plan.group in groups]
        missing = [
            (group_plan, engine_plan, find_missing(job.cache, engine_plan, damaged))
            for group_plan in group_plans
            for engine_plan in group_plan.engine_plans
        ]
        return cls(job, missing, damaged)

    @property
    def is_complete(self) -> bool:
        return not any(mask.any() for *_, mask in self.missing)

    def with_store(self) -> Report:
        """Count as done what a run would take back from the store."""
        held: dict[str, set[bytes]] = defaultdict(set)
        for engine_plan, keys, *_ in () if self.is_complete else only_in_store(self.job):
            held[engine_plan.folder_name].update(row_ids(keys))
        for _, engine_plan, mask in self.missing:
            if ids := held[engine_plan.folder_name]:
                mask &= [row_id not in ids for row_id in row_ids(engine_plan.keys)]
        return self

    @property
    def states(self) -> States:
        return States(self.job.cache.folder)

    @functools.cached_property
    def _work(self) -> tuple[list[Work], int]:
        """The missing rows with their kept states, and the number of rows whose states are all of other times."""
        work, unusable = [], 0
        for _, engine_plan, mask in self.missing:
            engine, request, kept = engine_plan.engine, engine_plan.request, {}
            if engine.kind == "simulation" and mask.any():
                usable, others = self.states.find(state_folder_name(engine, request), request.finite_times)
                rows = np.flatnonzero(mask) if usable or others else np.empty(0, int)
                ids = row_ids(engine_plan.keys[rows])
                kept = {row: usable[name] for row, name in zip(rows.tolist(), ids, strict=True) if name in usable}
                unusable += len(others.intersection(ids))
            work.append(Work(engine_plan, mask, kept))
        return work, unusable

    def tasks(self, workers: int = 1) -> list[Task]:
        """The missing points, in the order in which to start them."""
        return make_tasks(self._work[0], workers)

    def tidy_states(self) -> None:
        """After computing: drop the states that the run has replaced, and the oldest of those beyond the limit."""
        if simulated := [plan for _, plan, _ in self.missing if plan.engine.kind == "simulation"]:
            with suppress(OSError):  # they may be another user's
                for plan in simulated:
                    self.states.drop_replaced(state_folder_name(plan.engine, plan.request))
                self.states.shrink_to(disk_limit())

    def wanted(self) -> dict[str, np.ndarray]:
        """From this `cache --prune` knows what to keep: the keys by cache folder, and a simulation's times."""
        record = {}
        for _, plan, _ in self.missing:
            record[plan.folder_name] = plan.keys
            if plan.engine.kind == "simulation":
                name = f"{TIMES_OF}{plan.folder_name} {state_folder_name(plan.engine, plan.request)}"
                record[name] = np.array(plan.request.finite_times)
        return record

    def check_rules(self) -> None:
        """Compile the user's functions that have work left, so that a mistake is reported before anything starts."""
        if own := set(self.job.plan.sweep.user_functions()):
            for _, engine_plan, mask in self.missing:
                points = engine_plan.points[np.unique(np.flatnonzero(mask) // engine_plan.seed_count)]
                used = {found for _, found in points.map(lambda p: (p.rule, p.labels.function, p.schedule.function))}
                for function in own.intersection(itertools.chain(*used)):
                    compile_function(function)

    def _remarks(self) -> list[str]:
        lines = [f"note: {note}" for note in self.job.plan.notes]
        if self.damaged:
            lines.append(f"note: {len(self.damaged)} damaged cache files are passed over")
        for group_plan in self.job.plan.group_plans:
            tallies = [
                Tally(Status.UNSUPPORTED, r, len(cells) * group_plan.seed_count)
                for r, cells in group_plan.unsupported.items()
            ]
            lines += [f"{_label(group_plan)}: {line}" for line in abridged(tallies)]
        return lines

    def _continuation(self) -> list[str]:
        (work, unusable), lines = self._work, []
        if stored := sum(self.states.sizes().values()):
            lines.append(f"states kept for running longer: {size(stored)}, of at most {disk_limit() / 1e9:g} GB")
        for engine_plan, mask, kept in work:
            if kept:
                times = sorted(state.progress.time for state in kept.values() if state.progress.time < np.inf)
                span = " to ".join(dict.fromkeys(f"{time:.5g}" for time in times[:1] + times[-1:]))
                lines.append(
                    f"{engine_plan.engine.name}: {len(kept):,} of the {mask.sum():,} points to do will be continued "
                    f"from kept states{f' at t = {span}' if span else ''}"
                )
        if unusable:
            lines.append(
                f"note: {unusable:,} points start again at t = 0, although they have states from other times. "
                "To continue a run, leave its times in the list and add only later ones"
            )
        return lines

    def estimate(self) -> list[str]:
        """The text of `learndyn plan`."""
        rows: list[tuple[str, ...]] = [("group", "engine", "points", "cached", "to do", "core time", "memory")]
        files = 0
        for (group_plan, engine_plan, mask), work in zip(self.missing, self._work[0], strict=True):
            tasks = make_tasks([work])
            files += len(tasks)
            counts = (f"{count:,}" for count in (len(mask), (~mask).sum(), mask.sum()))
            seconds, memory = sum(task.seconds for task in tasks), max((task.memory for task in tasks), default=0)
            needs = (duration(seconds), size(memory)) if tasks else ("-", "-")
            rows.append((_label(group_plan), _engine_label(engine_plan), *counts, *needs))
        store = sum(
            bytes_per_point(group_plan) * group_plan.cell_count * group_plan.seed_count
            for group_plan in self.job.plan.group_plans
        )
        store += sum(
            3 * bytes_per_point(group_plan) * group_plan.cell_count
            for group_plan in self.job.plan.group_plans[:1]
            if group_plan.group == "simulation"
        )
        cache = sum((KEY.itemsize + bytes_per_point(group_plan)) * mask.sum() for group_plan, _, mask in self.missing)
        chunks = FILES_PER_GROUP * (len(self.job.plan.group_plans) + ("simulation" in self.job.plan.sweep.compute))
        chunks += store // (6 * CHUNK_VALUES)
        growth = f"cache grows by {size(cache)} in {files:,} files" if files else "nothing to compute"
        totals = f"disk, before compression: store {size(store)} in about {chunks:,} files; {growth}"
        judging = [f"note: {note}" for note in judging_notes(self.job.plan.group_plans[0].typical)]
        return [*table(rows, 2), totals, *self._continuation(), *self._remarks(), *judging]

    def progress(self) -> tuple[list[str], int]:
        """The text of `learndyn status`, and the number of failed points."""
        failures = recorded_failures(self.job)
        rows: list[tuple[str, ...]] = [("group", "engine", "points", "done", "pending", "failed")]
        reasons: Counter[str] = Counter()
        for group_plan, engine_plan, mask in self.missing:
            failed = find_failures(engine_plan, mask, failures)
            reasons.update(failed.values())
            counts = (len(mask), (~mask).sum(), mask.sum() - len(failed), len(failed))
            rows.append((_label(group_plan), _engine_label(engine_plan), *(f"{count:,}" for count in counts)))
        tallies = [Tally(Status.FAILED, reason, count) for reason, count in reasons.most_common()]
        return [*table(rows, 2), *abridged(tallies, 10), *self._remarks()], reasons.total()
