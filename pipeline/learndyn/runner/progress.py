"""Progress on standard error: bars on a terminal, plain lines in a log, and never a long silence.

One thread does all the writing, so a reader that stalls holds up no work.
"""

import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from learndyn.runner.report import duration

SILENCE_SECONDS = 20.0  # we promise 30, and a busy process may be late
REDRAW_SECONDS = 1.0


@dataclass(eq=False)
class _Activity:
    """Something under way. If it computes points, `cost` is their estimated seconds and `spent` that of those done."""

    title: str
    points: int = 0
    cost: float = 0.0
    done: int = 0
    spent: float = 0.0
    began: float = field(default_factory=time.monotonic)
    expected_end: float = 0.0

    def advance(self, points: int, cost: float) -> None:
        self.done, self.spent = self.done + points, self.spent + cost
        # The first tasks are the cheapest, and their time is mostly the workers' start.
        if self.spent > min(self.cost / 10, 60):
            self.expected_end = self.began + (time.monotonic() - self.began) * self.cost / self.spent


class Display:
    """Shared by the stages that run at the same time."""

    def __init__(self, lacks_workers: Callable[[], bool] = bool) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._lacks_workers = lacks_workers
        self._activities: list[_Activity] = []
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # safe in a signal handler
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def say(self, text: str) -> None:
        if self._writer.is_alive():
            self._lines.put(text)
        else:
            self._console.print(text)

    def close(self, timeout: float | None = None) -> None:
        """Write what is left, and give the terminal its cursor back."""
        self._lines.put(None)
        self._writer.join(timeout)

    def begin(self, title: str) -> None:
        """Give signs of life from now until the end, under this title when nothing more specific is under way."""
        self._activities.append(_Activity(title))

    def doing(self, title: str) -> AbstractContextManager[None]:
        """Name some work in the signs of life."""
        return self._showing(_Activity(title))

    @contextmanager
    def track(self, title: str, points: int, cost: float) -> Iterator[Callable[[int, float], None]]:
        """Yields a function to call with the points and the estimated cost of each task that ends."""
        activity = _Activity(title, points, cost)
        with self._showing(activity):
            yield activity.advance
        self.say(f"{title}: {activity.done:,} points in {duration(time.monotonic() - activity.began)}")

    @contextmanager
    def _showing(self, activity: _Activity) -> Iterator[None]:
        self._activities.append(activity)
        try:
            yield
        finally:
            self._activities.remove(activity)

    def _detail(self, activity: _Activity) -> str:
        now = time.monotonic()
        parts = [f"{duration(now - activity.began)} so far"]
        if activity.points:
            parts.insert(0, f"{activity.done:,}/{activity.points:,} points")
            if self._lacks_workers():
                parts.append("waiting for workers")
            elif activity.expected_end > now:
                parts.append(f"about {duration(activity.expected_end - now)} left")
        return ", ".join(parts)

    def _bars(self, activities: list[_Activity]) -> Table:
        table = Table.grid(padding=(0, 1))
        for each in activities:
            table.add_row(Text(each.title), ProgressBar(each.cost, each.spent, width=20), Text(self._detail(each)))
        return table

    def _write(self) -> None:
        has_bars = sys.stderr.isatty() and not self._console.is_dumb_terminal
        live = Live(console=self._console, auto_refresh=False, transient=True)
        last_sign = time.monotonic()
        while True:
            try:
                line = self._lines.get(timeout=REDRAW_SECONDS)
            except queue.Empty:
                line = ""
            activities = list(self._activities)
            computing = [activity for activity in activities if activity.points]
            if has_bars and computing and line is not None:
                live.start()
                live.update(self._bars(computing), refresh=True)
            else:
                live.stop()
            if line is None:
                return
            if not line and not live.is_started and time.monotonic() - last_sign > SILENCE_SECONDS:
                line = "\n".join(f"{each.title}: {self._detail(each)}" for each in computing or activities[-1:])
            if line:
                self._console.print(line)
            if line or live.is_started:
                last_sign = time.monotonic()
