"""One row of the benchmark table, and the clock that fills it."""

import math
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


def race(rounds: int, *works: Callable[[], Any]) -> list[tuple[float, Any]]:
    """The least CPU time of each work, and its result. They take turns, since a shared machine's speed drifts."""
    best: list[tuple[float, Any]] = [(math.inf, None)] * len(works)
    for _ in range(rounds):
        for i, work in enumerate(works):
            start = time.process_time()
            result = work()
            best[i] = min(best[i][0], time.process_time() - start), result
    return best


def best_of(rounds: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """The same for one work."""
    return race(rounds, work)[0]
