"""Progress on standard error: bars on a terminal or in a notebook, plain lines in a log, and never a long silence.

One thread does all the writing, so a reader that stalls holds up no work.
"""

import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from learndyn.functions.jit import is_compiling
from learndyn.runner.report import duration

SILENCE_SECONDS = 20.0  # we promise 30, and a busy process may be late
REDRAW_SECONDS = 1.0


@dataclass(eq=False)
class Activity:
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


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would close standard output too, and exit."""
        self.quiet = True


class _NotebookLive:
    """rich's Live for a notebook, where that one needs widgets. A carriage return works in every front end."""

    def __init__(self, console: Console) -> None:
        self._console, self._width = console, 0

    @property
    def is_started(self) -> bool:
        return bool(self._width)

    def start(self) -> None:
        """The first update does."""

    def update(self, bars: Table, refresh: bool) -> None:
        with self._console.capture() as captured:
            self._console.print(bars)
        line = captured.get().replace("\n", " ")
        self._width = max(self._width, len(line))
        print(f"\r{line:{self._width}}", end="", file=self._console.file, flush=refresh)

    def stop(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=self._console.file, flush=True)
        self._width = 0


class Display:
    """Shared by the stages that run at the same time."""

    def __init__(self, lacks_workers: Callable[[], bool] = bool, *, is_silent: bool = False) -> None:
        self.is_silent, self._lacks_workers = is_silent, lacks_workers
        self._activities: list[Activity] = []
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # safe in a signal handler
        if is_silent:
            return
        plain: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, "soft_wrap": True}
        self._console = _Console(stderr=True, **plain)
        self._is_notebook = self._console.is_jupyter
        if self._is_notebook:  # where standard error is shown in red
            self._console = _Console(force_jupyter=False, color_system="256", width=120, **plain)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def say(self, text: str) -> None:
        if self.is_silent:
            return
        if self._writer.is_alive():
            self._lines.put(text)
        else:
            with suppress(OSError):
                self._console.print(text)

    def close(self, timeout: float | None = None) -> None:
        """Write what is left, and give the terminal its cursor back."""
        if not self.is_silent:
            self._lines.put(None)
            self._writer.join(timeout)

    def begin(self, title: str) -> None:
        """Give signs of life from now until the end, under this title when nothing more specific is under way."""
        self._activities.append(Activity(title))

    def doing(self, title: str) -> AbstractContextManager[None]:
        """Name some work in the signs of life."""
        return self._showing(Activity(title))

    @contextmanager
    def track(self, title: str, points: int, cost: float = 0.0) -> Iterator[Activity]:
        """Yields what to `advance` by the points and the estimated cost of each task that ends."""
        activity = Activity(title, points, cost)
        with self._showing(activity):
            self.say("")  # the bar shows at once
            yield activity
        self.say(f"{title}: {activity.done:,} points in {duration(time.monotonic() - activity.began)}")

    @contextmanager
    def _showing(self, activity: Activity) -> Iterator[None]:
        self._activities.append(activity)
        try:
            yield
        finally:
            self._activities.remove(activity)

    def _detail(self, activity: Activity) -> str:
        now = time.monotonic()
        parts = [f"{duration(now - activity.began)} so far"]
        if activity.points:
            parts.insert(0, f"{activity.done:,}/{activity.points:,} points")
            if self._lacks_workers():
                parts.append("waiting for workers")
            elif is_compiling():
                parts.append("compiling for the first use")
            elif activity.expected_end > now + 1:
                parts.append(f"about {duration(activity.expected_end - now)} left")
        return ", ".join(parts)

    def _bars(self, activities: list[Activity]) -> Table:
        table = Table.grid(padding=(0, 1))
        for each in activities:
            bar = ProgressBar(each.cost or 1, each.spent, width=20)
            table.add_row(Text(each.title), bar, Text(self._detail(each)))
        return table

    def _write(self) -> None:
        with suppress(OSError):  # nobody reads it, which is no reason to stop the work
            if self._is_notebook:
                self._keep_writing(_NotebookLive(self._console), has_bars=True)
            else:
                is_terminal = bool(sys.stderr) and sys.stderr.isatty() and not self._console.is_dumb_terminal
                self._keep_writing(Live(console=self._console, auto_refresh=False, transient=True), is_terminal)

    def _keep_writing(self, live: Live | _NotebookLive, has_bars: bool) -> None:
        last_sign, has_told_of_compiling = time.monotonic(), False
        while True:
            try:
                line = self._lines.get(timeout=REDRAW_SECONDS)
            except queue.Empty:
                line = ""
            activities = list(self._activities)
            computing = [activity for activity in activities if activity.points]
            if has_bars and computing and line is not None and not (line and self._is_notebook):
                live.start()
                live.update(self._bars(computing), refresh=True)
            else:
                live.stop()
            if line is None:
                return
            is_news = bool(computing) and not has_told_of_compiling and is_compiling()
            if not line and not live.is_started and (is_news or time.monotonic() - last_sign > SILENCE_SECONDS):
                has_told_of_compiling |= is_news
                line = "\n".join(f"{each.title}: {self._detail(each)}" for each in computing or activities[-1:])
            if line:
                self._console.print(line)
            if line or live.is_started:
                last_sign = time.monotonic()
