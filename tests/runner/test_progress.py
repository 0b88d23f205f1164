"""What a user sees of a long run: early results, and signs of life."""

import heapq
import math
import sys
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from learndyn import RunError
from learndyn.config.parse import parse
from learndyn.engine.base import Cost
from learndyn.execution.dispatch import dispatch
from learndyn.planning.plan import make_plan
from learndyn.planning.tasks import make_tasks
from learndyn.runner import progress
from learndyn.storage.cache import Cache
from tests.commands import FEW_TASKS, Project, preload, wait_for


def tasks_costing(seconds, workers, monkeypatch):
    """Points of one engine, whose estimates are these."""
    grid = {"mode": "online", "rule": "hebb", "eta": list(range(1, len(seconds) + 1))}
    (engine_plan,) = make_plan(parse({"grid": grid, "time": [1], "compute": "theory"})).engine_plans()
    monkeypatch.setattr(
        type(engine_plan.engine), "cost", lambda self, point, request: Cost(seconds[int(point.eta) - 1])
    )
    monkeypatch.setattr(type(engine_plan.engine), "shared", lambda self, point: None)
    monkeypatch.setattr(type(engine_plan.engine), "best_task_size", 1)
    return make_tasks([(engine_plan, np.ones(len(seconds), bool))], workers)


def wall_time(seconds, workers):
    ends = [0.0] * workers
    for each in seconds:
        heapq.heapreplace(ends, ends[0] + each)
    return max(ends)


def test_cheap_points_go_first_and_alone(monkeypatch):
    tasks = tasks_costing([5, 60, 60, 5, 60, 60], 2, monkeypatch)
    assert [task.seconds for task in tasks] == [5, 5, 60, 60, 60, 60]


def test_a_large_run_still_ends_evenly(monkeypatch):
    """Taken cheapest first, these tasks need over 1.3 times as long as longest first."""
    random = np.random.default_rng(0)
    planned = np.array([task.seconds for task in tasks_costing(5 + random.lognormal(2, 1.5, 1000), 24, monkeypatch)])
    assert np.median(planned[:24]) < np.quantile(planned, 0.1)
    assert wall_time(planned, 24) == pytest.approx(wall_time(np.sort(planned)[::-1], 24))
    assert wall_time(np.sort(planned), 24) > 1.3 * wall_time(planned, 24)
    # What starts in the second half is too short for a wrong estimate to hold up the end.
    assert planned[np.cumsum(planned) > planned.sum() / 2].max() < wall_time(planned, 24) / 10


def test_cheap_points_overtake_the_long_ones_of_another_stage(tmp_path, monkeypatch):
    def priorities(seconds):
        workers = Mock(size=1, memory=math.inf, **{"tend.side_effect": RunError})
        with pytest.raises(RunError):
            dispatch(tasks_costing(seconds, 1, monkeypatch), workers, Cache(tmp_path), tmp_path, print)
        return [call.kwargs["priority"] for call in workers.client.submit.call_args_list]

    long, cheap = priorities([600, 600]), priorities([3, 3, 3])
    assert cheap[0] > cheap[1] > cheap[2] > long[0] > long[1]


@pytest.fixture
def log(monkeypatch):
    """A standard error that is no terminal, and takes text only while `is_read` is set."""
    log = SimpleNamespace(lines=[], is_read=threading.Event(), flush=lambda: None, isatty=lambda: False)
    log.write = lambda text: log.is_read.wait() and log.lines.append(text)
    monkeypatch.setattr(progress, "SILENCE_SECONDS", 0.02)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0.01)
    return log


def test_every_kind_of_work_gives_signs_of_life(log, monkeypatch):
    def is_repeated(start):
        return wait_for(lambda: sum(line.startswith(start) for line in log.lines) > 1)

    monkeypatch.setattr(sys, "stderr", log)
    log.is_read.set()
    display = progress.Display()
    display.begin("working")
    assert is_repeated("working: ")
    with display.doing("s: aggregate"):
        assert is_repeated("s: aggregate: ")
    with display.track("s: solve", 9, 100.0) as activity:
        assert is_repeated("s: solve: 0/9 points")
        activity.advance(3, 1.0)
        assert is_repeated("s: solve: 3/9 points")
        monkeypatch.setattr(progress, "is_compiling", lambda: True)
        assert wait_for(lambda: log.lines[-1].endswith("so far, compiling for the first use\n"))
    display.close()
    assert log.lines[-1].startswith("s: solve: 3 points in")


def test_a_reader_that_stalls_holds_up_no_work(log, monkeypatch):
    monkeypatch.setattr(sys, "stderr", log)
    display = progress.Display()
    stage = threading.Thread(target=lambda: [display.say(word) for word in ("one", "two")], daemon=True)
    stage.start()
    wait_for(lambda: not stage.is_alive())
    log.is_read.set()
    display.close()
    assert log.lines == ["one\n", "two\n"]


# The first worker dies. The second takes longer to start than Dask would wait or we may be silent, and then closes
# with its nanny, as it would on losing the scheduler.
BAD_RESTARTS = """
start = len(list(folder.glob("start*")))
(folder / f"start{start}").touch()
if start == 0:
    worker.evaluate = lambda *arguments: os._exit(1)
if start == 1:
    time.sleep(25)
    worker.evaluate = lambda *arguments: (
        dask_worker.loop.add_callback(dask_worker.close, executor_wait=False), time.sleep(600)
    )
"""


@pytest.mark.slow
def test_a_worker_that_restarts_badly_is_awaited_aloud_and_replaced(tmp_path):
    project = Project(tmp_path, FEW_TASKS)
    output = project.run("--workers", "1", env=preload(tmp_path, BAD_RESTARTS))
    assert (tmp_path / "start2").exists()
    assert "so far, waiting for workers" in output
    project.assert_undisturbed()
