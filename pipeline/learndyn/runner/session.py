"""What the rules of one Snakemake process share: its sweeps, one cluster and one display."""

from __future__ import annotations

import atexit
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from learndyn.cluster.choice import ClusterChoice
from learndyn.config import values
from learndyn.config.files import blame
from learndyn.exceptions import InputError, RunError
from learndyn.runner.computing import SMALL_SECONDS, Host, Observer
from learndyn.runner.job import Job
from learndyn.runner.progress import Display
from learndyn.runner.report import Report
from learndyn.runner.streams import protect_streams
from learndyn.storage.files import read_json, write_atomically

if TYPE_CHECKING:
    from learndyn.cluster.workers import Workers

MARKERS = ".snakemake/learndyn"  # the declared outputs of the stages, below Snakemake's working folder


class Session(Host):
    """`learndyn run` makes one before it starts Snakemake; under plain `snakemake`, the rules do."""

    current: ClassVar[Session | None] = None

    def __init__(self, choice: ClusterChoice, *, is_main: bool = True, force: bool = False) -> None:
        """`force` is for `learndyn run`, whose one sweep passes through every stage."""
        display = Display(lambda: bool(self._workers and self._workers.lacks_workers))
        super().__init__(display, SMALL_SECONDS if force and not choice.is_given else 0.0)
        self.choice, self.is_main, self.force = choice, is_main, force
        self.jobs: dict[str, Job] = {}
        self.requested: dict[str, Job] = {}
        self._workers: Workers | None = None
        self.is_launched = False  # by `learndyn`, which then reports and handles signals itself
        self.error: Exception | None = None
        Session.current = self
        atexit.register(self.close)

    @classmethod
    def of(cls, config: Mapping[str, Any], workflow: Any) -> Session:
        """The process's session, made from Snakemake's config if there is none yet."""
        if cls.current:
            return cls.current
        from learndyn.cluster import allocation

        with reported():
            file, address, workers = config.get("cluster"), config.get("scheduler"), config.get("workers")
            if workers is not None:
                with blame("workers"):
                    workers = int(values.number(workers))
            elif not (file or address):
                workers = min(workflow.resource_settings.cores or sys.maxsize, allocation.cores())
            choice = ClusterChoice(workers, Path(file).absolute() if file else None, address)
            choice.check()
        return cls(choice, is_main=workflow.is_main_process)

    def add(self, config: str | Path, out: str | Path, *, overwrite: bool = False) -> Job:
        """Make a sweep known to the rules. Its config is not read until a target needs it."""
        job = Job(Path(str(config)), Path(str(out)), overwrite=overwrite, settled=not self.is_main)
        known = self.jobs.setdefault(job.id, job)
        if known.config != job.config:
            with reported():
                raise InputError(f"{known.shown_config} and {config} would share {job.shown(job.store)}. Rename one.")
        return known

    @staticmethod
    def switch(config: Mapping[str, Any], name: str) -> bool:
        """A yes-or-no key of Snakemake's config, which may arrive as text."""
        yes, no = ("true", "yes", "1"), ("false", "no", "0")
        with reported(), blame(name):
            return values.choice(str(config.get(name, False)), yes + no) in yes

    def target(
        self, config: str | Path, out: str | Path, stage: str, *, overwrite: bool = False
    ) -> Callable[[Any], str]:
        """A Snakemake input function for a sweep, up to a stage."""
        job = self.add(config, out, overwrite=overwrite)
        Path(MARKERS, job.id).mkdir(parents=True, exist_ok=True)  # before Snakemake lists the folders, once

        def marker(wildcards: Any) -> str:
            self._request(job, stage)
            return f"{MARKERS}/{job.id}/{stage}.done"

        return marker

    def _request(self, job: Job, stage: str) -> None:
        """Renew the input of the plan stage if the store is out of date or unfinished, so that every stage reruns."""
        if not self.is_main or job.id in self.requested:
            return
        self.requested[job.id] = job
        stamp = Path(MARKERS, job.id, "request")
        with reported():
            self.claim(job)
            # Another process may have rewritten the store, which the rules downstream must then hear of.
            seen = stamp.with_name("aggregate.done")
            written = read_json(job.record("aggregate")).get("finished_at", 0)
            is_seen = stamp.exists() and seen.exists() and seen.stat().st_mtime > written - 0.05
            if self.force or not (is_seen and job.is_current(stage)):
                job.snapshot_config()
                for marker in stamp.parent.glob("*.done"):
                    marker.unlink()
                write_atomically(stamp, f"{job.fingerprint} {time.time()}".encode())

    def dispatch(self, report: Report, observer: Observer) -> None:
        """The cluster starts when the first point needs it."""
        job = report.job
        with self.exclusive:
            from learndyn.execution.dispatch import dispatch

            workers = self._workers = self._workers or self.choice.start(job.state, self.display.say)
            tasks = report.tasks(workers.size)
        observer.expect(sum(task.seconds for task in tasks))
        dispatch(tasks, workers, job.cache, job.running, observer.note, job.copies)

    def work(self, action: Callable[[], None], log: str, *, title: str = "working", waits: bool = False) -> None:
        """Do a rule's work, keeping the first error for the user and its traceback for the log."""
        began = time.monotonic()
        try:
            with nullcontext() if waits else self.exclusive, self.display.doing(title):
                try:
                    action()
                except SystemExit as error:  # Snakemake would wait for ever for the thread that it ends
                    raise RuntimeError(f"something called exit({error.code})") from error
        except Exception as error:
            self.error = self.error or error
            with suppress(OSError):
                Path(log).write_text(traceback.format_exc())
            if self._workers:
                self._workers.abort()  # so that the stages beside this one end too
            raise
        Path(log).write_text(f"done in {time.monotonic() - began:.2f} s\n")

    def close(self) -> None:
        workers, self._workers = self._workers, None
        if workers:
            workers.close()
        for job in self.jobs.values():
            job.unlock()
        self.display.close()

    def stop(self, message: str, status: int = 1) -> NoReturn:
        """End the process now. Every write is atomic, so nothing needs to finish first."""
        try:
            if self._workers:
                self._workers.abort()
            self.display.say(message)
            self.display.close(timeout=5)
            for job in self.jobs.values():
                job.unlock()  # or a lease would keep the next run waiting
        finally:
            os._exit(status)

    def begin(self, *, is_local: bool = True) -> None:
        """Take charge of the process's output, and of its signals unless Snakemake has jobs elsewhere to cancel."""
        protect_streams()
        self.display.begin("working" if is_local else "waiting for Snakemake's jobs")
        if is_local:
            self._stop_on_signals()

    def _stop_on_signals(self) -> None:
        """Snakemake's own answer to a signal is to wait for its jobs, which may take days."""

        def handle(number: int, frame: object) -> None:
            for caught in signals:
                signal.signal(caught, signal.SIG_IGN)
            self.stop(
                f"Stopped by {signal.Signals(number).name}. Finished points are kept: run the same command to go on."
            )

        # nohup ignores SIGHUP, and must go on doing so.
        signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signals.append(signal.SIGHUP)
        if threading.current_thread() is threading.main_thread():
            for caught in signals:
                signal.signal(caught, handle)

    def report(self) -> bool:
        """Print what came of each sweep and where it is. False if points failed."""
        finished = True
        for job in self.requested.values():
            record = read_json(job.record("aggregate"))
            finished &= record["finished"]
            if self.verbose or not record["finished"]:
                print("\n".join(job.summary()))
        if not finished:
            print("Some points failed; the rest are kept. The next run tries them again.")
        return finished

    def conclude(self) -> None:
        """End a run of plain `snakemake`, whose jobs succeed even if points fail."""
        if not self.is_launched:
            self.close()
            if not self.report():
                sys.exit(1)


@contextmanager
def reported() -> Iterator[None]:
    """Leave a Snakefile with one message, in place of Snakemake's traceback."""
    try:
        yield
    except (InputError, RunError) as error:
        if Session.current:
            Session.current.stop(f"Error: {error}", error.exit_status)
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(error.exit_status)
