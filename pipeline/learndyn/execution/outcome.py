"""What a run hears of each task that ends, wherever it was computed."""

from collections.abc import Callable
from typing import NamedTuple

from learndyn.execution.worker import TaskResult
from learndyn.planning.keys import cache_folder_name, row_ids
from learndyn.planning.tasks import Task
from learndyn.storage.collect import failure_id


class Outcome(NamedTuple):
    """Small enough to pass between processes, which a task with its points is not."""

    group: str
    points: int
    seconds: float  # as forecast
    failures: dict[str, str]  # the reasons, by `failure_id`
    file: str  # below the cache's folder; empty if every point failed
    continued: int  # points that went on from a kept final state

    @classmethod
    def of(cls, task: Task, result: TaskResult) -> "Outcome":
        folder = cache_folder_name(task.engine, task.request)
        failures = {failure_id(folder, row): reason for row, reason in result.failures.items()}
        file = f"{folder}/{result.file.name}" if result.file else ""
        return cls(task.engine.kind, task.size, task.seconds, failures, file, result.continued)

    @classmethod
    def failed(cls, task: Task, reason: str) -> "Outcome":
        return cls.of(task, TaskResult(failures=dict.fromkeys(row_ids(task.keys), reason)))


Listener = Callable[[Outcome], None]
