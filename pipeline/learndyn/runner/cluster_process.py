"""The process that runs a Python caller's Dask cluster.

In the caller's own process, Dask would change its environment and logging, its workers would import a calling script
again, and an interrupt would have to wait for them. This one leads a process group, with its workers. All of them end
as soon as the caller closes the connection, or dies.
"""

from __future__ import annotations

import gc
import multiprocessing.connection
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import psutil

from learndyn.exceptions import InputError, RunError, underlying

if TYPE_CHECKING:
    from learndyn.cluster.choice import ClusterChoice
    from learndyn.cluster.workers import Workers
    from learndyn.runner.computing import Observer
    from learndyn.runner.job import Job
    from learndyn.runner.report import Report

ENDING_SECONDS = 60.0  # cancelling a batch system's jobs may be slow
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def _started() -> Iterator[multiprocessing.connection.Connection]:
    """Yields the connection to a new process. Afterwards neither it nor any of its workers is left."""
    ours, theirs = multiprocessing.Pipe()
    with ours:
        with theirs:
            command = [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True
            )
        try:
            yield ours
        finally:
            family = psutil.Process(process.pid).children(recursive=True) if psutil.pid_exists(process.pid) else []
            ours.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(ENDING_SECONDS)
            deadline = time.monotonic() + 2
            while any(map(_is_running, family)) and time.monotonic() < deadline:
                time.sleep(0.01)
            if process.poll() is None or any(map(_is_running, family)):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def dispatch_in_cluster_process(
    report: Report, choice: ClusterChoice, observer: Observer, say: Callable[[str], None]
) -> None:
    """Have workers compute a report's missing points. An error over there is raised here, with its cause."""
    job = report.job
    job.snapshot_config()
    groups = sorted({group_plan.group for group_plan, *_ in report.missing})
    handlers: dict[str, Callable[[Any], None]] = {"expect": observer.expect, "note": observer.note, "say": say}
    with _started() as connection:
        connection.send((job.as_settled(), groups, choice))
        while True:
            try:
                kind, content = connection.recv()
            except (EOFError, ConnectionError):
                raise RunError(
                    "the process that runs the workers was killed. Was memory short? "
                    "Call again; finished points are kept."
                ) from None
            if kind == "done":
                return
            if kind == "error":
                raise content[0] from content[1]
            handlers[kind](content)


class _Server:
    """The other end of the connection."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.connection = multiprocessing.connection.Connection(descriptor)
        self.workers: Workers | None = None
        self.sending = threading.Lock()

    def send(self, kind: str, content: object) -> None:
        try:
            with self.sending:
                self.connection.send((kind, content))
        except OSError:  # the caller has left, and this process is about to end
            if kind == "say":  # such as which jobs could not be cancelled
                print(content, file=sys.stderr, flush=True)

    def say(self, text: str) -> None:
        self.send("say", text)

    def work(self, request: bytes) -> None:
        try:
            job, groups, choice = pickle.loads(request)
            self.compute(job, groups, choice)
            self.send("done", None)
        except BaseException as error:
            if not isinstance(error, InputError | RunError):
                error.add_note(f"In the process that runs the workers:\n{traceback.format_exc()}")
            try:
                self.send("error", pickle.loads(pickle.dumps((error, underlying(error)))))
            except Exception:
                self.send("error", (RunError(f"{error}"), None))

    def compute(self, job: Job, groups: list[str], choice: ClusterChoice) -> None:
        from learndyn.execution.dispatch import dispatch
        from learndyn.runner.report import Report

        self.workers = choice.start(job.state, self.say)
        tasks = Report.of(job, *groups).tasks(self.workers.size)
        self.send("expect", sum(task.seconds for task in tasks))
        dispatch(tasks, self.workers, job.cache, job.running, lambda outcome: self.send("note", outcome), job.copies)


def serve(descriptor: int) -> None:
    """The main thread only waits for the end, so that it is never too busy for it."""
    gc.set_threshold(100_000)  # as the command does, to import faster
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    server = _Server(descriptor)
    try:
        threading.Thread(target=server.work, args=[server.connection.recv_bytes()], daemon=True).start()
        server.connection.poll(None)
    finally:
        try:
            if server.workers:
                server.workers.abort()
        finally:  # every write is atomic, so nothing needs to finish first
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.killpg(os.getpid(), signal.SIGTERM)
