"""One row of the benchmark table, and the clock that fills it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    """Our time and the baseline's for the same work, in seconds.

    The target is `least_ratio` where there is a baseline, else `most_seconds`. `note` holds what else was
    measured, such as the distance from the machine's limit.
    """

    work: str
    ours: float
    baseline: float | None = None
    baseline_name: str = ""
    least_ratio: float | None = None
    most_seconds: float | None = None
    note: str = ""


def best_of(repeats: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """The least CPU time of several runs, and the last run's result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result
