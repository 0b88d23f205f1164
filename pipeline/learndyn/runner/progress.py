"""Progress on standard error: bars on a terminal, plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from learndyn.runner.survey import duration

LINE_SECONDS = 10.0


class Display:
    """Shared by the stages that run at the same time."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._lock = threading.Lock()
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[detail]}")
        self._bars = Progress(*columns, console=self._console, transient=True) if sys.stderr.isatty() else None

    def say(self, text: str) -> None:
        self._console.print(text)

    def close(self) -> None:
        """Give the terminal its cursor back."""
        if self._bars and self._bars.live.is_started:
            self._bars.stop()

    @contextmanager
    def track(self, title: str, points: int, cost: float) -> Iterator[Callable[[int, float], None]]:
        """Yields a function to call with the points and the estimated cost of each batch that ends."""
        began = printed = time.monotonic()
        done, spent = 0, 0.0
        with self._lock:
            if self._bars:
                self._bars.start()
                bar = self._bars.add_task(title, total=cost, detail=f"0/{points:,} points")

        def advance(more_points: int, more_cost: float) -> None:
            nonlocal done, spent, printed
            done, spent, now = done + more_points, spent + more_cost, time.monotonic()
            left = (now - began) * max(cost - spent, 0) / max(spent, 1e-9)
            detail = f"{done:,}/{points:,} points, {duration(left)} left"
            if self._bars:
                self._bars.update(bar, completed=spent, detail=detail)
            elif now - printed > max(LINE_SECONDS, (now - began) / 20) and done < points:
                printed = now
                self.say(f"{title}: {detail}")

        try:
            yield advance
            self.say(f"{title}: {done:,} points in {duration(time.monotonic() - began)}")
        finally:
            with self._lock:
                if self._bars:
                    self._bars.remove_task(bar)
                    if not self._bars.tasks:
                        self._bars.stop()
