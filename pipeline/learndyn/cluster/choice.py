"""Where a run's workers come from."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from learndyn.cluster.cluster_file import read_cluster_file
from learndyn.exceptions import InputError

if TYPE_CHECKING:
    from learndyn.cluster.workers import Workers


@dataclass(frozen=True)
class ClusterChoice:
    """At most one of: a number of local workers, a cluster file, a scheduler's address."""

    workers: int | None = None
    file: Path | None = None
    scheduler: str | None = None

    @property
    def is_given(self) -> bool:
        """Whether the user asked for workers, who then compute even a small sweep."""
        return self != ClusterChoice()

    def check(self) -> None:
        """Raise InputError for what can be seen to be wrong before anything starts."""
        if self.scheduler is not None and (self.file or self.workers is not None):
            raise InputError("scheduler: uses a cluster as it is. Leave out 'cluster' and 'workers'.")
        if self.scheduler is not None and not re.fullmatch(r"((tcp|tls)://)?[\w.\[\]:-]+:\d+", self.scheduler):
            raise InputError(f"scheduler: '{self.scheduler}' is not an address. Write it as tls://host:8786.")
        if self.workers is not None and self.workers < 1:
            raise InputError("workers: must be at least 1. Leave it out to use every core.")
        if self.file:
            read_cluster_file(self.file)

    def start(self, scratch: Path, say: Callable[[str], None]) -> Workers:
        """Start or join the cluster. `scratch` is a folder that the workers can see."""
        if self.scheduler:
            from learndyn.cluster.running import RunningWorkers

            return RunningWorkers(self.scheduler)
        if self.file:
            from learndyn.cluster.batch_system import JobWorkers

            return JobWorkers(read_cluster_file(self.file), self.workers, scratch, say)
        from learndyn.cluster.local import LocalWorkers

        return LocalWorkers(self.workers)
