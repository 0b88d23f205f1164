"""Appending later times continues the simulations from their kept states, whatever has happened to those."""

import math
import shutil

import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import learndyn
from learndyn.runner.job import Job
from learndyn.runner.report import Report
from learndyn.simulation.online import chain
from learndyn.storage import states
from learndyn.storage.cache import Cache
from learndyn.storage.files import write_arrays
from tests.commands import Project, invoke

GRID = {"mode": "online", "rule": "perceptron", "weight_decay": 0.1, "N": 100, "seed": [0, 1, 2]}
CONFIG = "grid: {{mode: online, rule: perceptron, weight_decay: 0.1, N: 100, seed: {seeds}}}\ntime: {times}\n"


@pytest.fixture
def costly(monkeypatch):
    """Every point counts as costly, whatever the clock says."""
    monkeypatch.setattr(states, "SURE_SECONDS", 0)
    monkeypatch.setattr(states, "LEAST_SECONDS", 0)


def continued(out, times, **parameters):
    """How many points of a call were continued. Its numbers must be those of a run without a cache."""
    result = learndyn.simulate(times, cache=out, **GRID | parameters)
    xr.testing.assert_equal(result, learndyn.simulate(times, **GRID | parameters))
    return result.attrs["points_continued"]


def kept(out):
    """(times, number of points) of each file of states."""
    found = states.States(Cache(out).folder)
    return sorted((file.times, len(file.progress)) for folder in found.folders() for file in found.files(folder))


def config(out, times, seeds=(0, 1, 2), name="sweep"):
    path = out / f"{name}.yaml"
    path.write_text(CONFIG.format(seeds=list(seeds), times=times) + "compute: simulation\n")
    return path


def test_each_extension_takes_only_the_new_steps_and_replaces_the_state(tmp_path, costly, monkeypatch):
    assert continued(tmp_path, [1, 2]) == 0
    assert continued(tmp_path, [1, 2, 5, math.inf]) == 3
    assert kept(tmp_path) == [((1, 2, 5), 3)]
    walk, steps = chain._walk, []
    monkeypatch.setattr(chain, "_walk", lambda *arguments: steps.append(arguments[-2:]) or walk(*arguments))
    result = learndyn.simulate([1, 2, 5, 7, math.inf], cache=tmp_path, **GRID)
    assert steps == [(500, 700)] * 3
    xr.testing.assert_equal(result, learndyn.simulate([1, 2, 5, 7, math.inf], **GRID))


@pytest.mark.slow
def test_batch_flows_are_continued(tmp_path, costly):
    flow = {"mode": "batch", "reduction": "mean", "rule": "logistic", "alpha": 2, "N": 24, "averaging_time": 0.5}
    assert [continued(tmp_path, times, **flow, outputs=["two_time"]) for times in ([1, 2], [1, 2, 2.2, 9])] == [0, 3]


@pytest.mark.parametrize(
    ("times", "change"),
    [
        ([1, 1.5, 2, 5], {}),
        ([2, 5], {}),
        ([1], {}),
        ([1, 2, 5], {"eta": 0.5}),
        ([1, 2, 5], {"outputs": ["train_loss"]}),
    ],
)
def test_no_other_run_uses_the_state(tmp_path, costly, times, change):
    continued(tmp_path, [1, 2])
    assert continued(tmp_path, times, **change) == 0
    assert continued(tmp_path, [1, 2, 3]) == 3


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(st.tuples(st.sets(st.integers(1, 3), min_size=1), st.sets(st.integers(0, 2), min_size=1)), max_size=4))
def test_any_series_of_calls_gives_fresh_numbers(tmp_path_factory, calls):
    out = tmp_path_factory.mktemp("calls")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(states, "SURE_SECONDS", 0)
        patch.setattr(states, "LEAST_SECONDS", 0)
        for times, seeds in calls:
            continued(out, sorted(times), seed=sorted(seeds))


def test_sweeps_that_share_a_folder_replace_only_their_own_states(tmp_path, costly):
    continued(tmp_path, [1])
    assert continued(tmp_path, [1, 2], seed=[1, 7]) == 1
    assert kept(tmp_path) == [((1,), 2), ((1, 2), 2)]
    assert continued(tmp_path, [1, 3]) == 2
    assert continued(tmp_path, [1, 2, 4], seed=[1, 7]) == 2


@pytest.mark.parametrize("damage", ["cut short", "one bit", "gone", "from before a mend"])
def test_a_point_without_a_sound_state_is_computed_again(tmp_path, costly, damage):
    continued(tmp_path, [1], seed=[0])
    (path,) = tmp_path.glob("cache/states/v1/*/*")
    data = bytearray(path.read_bytes())
    data[data.rindex(b"]]]\n") + 30] ^= 1  # in the arrays of the state
    if damage == "gone":
        shutil.rmtree(tmp_path / "cache/states")
    elif damage == "from before a mend":
        path.rename(path.with_name("0-0.m0.npz"))
    else:
        path.write_bytes(data if damage == "one bit" else data[:-100])
    assert continued(tmp_path, [1, 2], seed=[0]) == 0
    assert continued(tmp_path, [1, 2, 3], seed=[0]) == 1


def test_a_run_goes_on_if_its_states_cannot_be_written(tmp_path, costly):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/states").touch()
    assert [continued(tmp_path, times) for times in ([1], [1, 2])] == [0, 0]


def test_cheap_points_keep_no_state(tmp_path, monkeypatch):
    monkeypatch.setattr(states, "LEAST_SECONDS", 1e6)
    assert [continued(tmp_path, times) for times in ([1], [1, 2])] == [0, 0]
    assert not (tmp_path / "cache/states").exists()


def test_the_oldest_states_give_way_at_the_limit(tmp_path, costly, monkeypatch):
    continued(tmp_path, [1], eta=0.1)
    (path,) = tmp_path.glob("cache/states/v1/*/*")
    monkeypatch.setenv("LEARNDYN_STATES_GB", str(2.5e-9 * path.stat().st_size))
    continued(tmp_path, [1], eta=0.2)
    continued(tmp_path, [1], eta=0.3)
    assert [continued(tmp_path, [1, 2], eta=eta) for eta in (0.3, 0.2, 0.1)] == [3, 3, 0]
    monkeypatch.setenv("LEARNDYN_STATES_GB", "0")
    continued(tmp_path, [1], eta=0.4)
    assert kept(tmp_path) == []


@pytest.mark.parametrize("text", ["1GB", "-1", "nan"])
def test_a_bad_limit_is_named(tmp_path, monkeypatch, text):
    monkeypatch.setenv("LEARNDYN_STATES_GB", text)
    with pytest.raises(learndyn.RunError, match="LEARNDYN_STATES_GB"):
        learndyn.simulate([1], cache=tmp_path, **GRID)


def test_the_plan_counts_only_the_time_that_remains(tmp_path, costly):
    def seconds(times, out=tmp_path):
        return sum(task.seconds for task in Report.of(Job(config(tmp_path, times), out)).tasks())

    continued(tmp_path, [3000])
    assert seconds([3000, 4000]) == pytest.approx(seconds([1000], tmp_path / "empty"), rel=0.01)
    text = invoke("plan", config(tmp_path, [3000, 4000], seeds=range(5)), "--out", tmp_path).stdout
    assert "chain: 3 of the 5 points to do will be continued from kept states at t = 3000\n" in text
    assert "states kept for running longer: < 1 MB, of at most 1 GB" in text
    text = invoke("plan", config(tmp_path, [4000]), "--out", tmp_path).stdout
    assert "3 points start again at t = 0" in text
    assert "will be continued" not in text


def test_pruning_keeps_the_states_that_a_sweep_can_still_use(tmp_path, costly):
    continued(tmp_path, [1])
    continued(tmp_path, [2])
    continued(tmp_path, [1], outputs=["train_loss"])
    assert invoke("cache", "--out", tmp_path).stdout.split()[-6:-3] == ["chain", "9", "3"]
    # The only sweep that is known was stopped as it set out to extend two of the points.
    shutil.rmtree(tmp_path / ".learndyn")
    job = Job(config(tmp_path, [1, 5], seeds=(0, 2)), tmp_path)
    write_arrays(job.state / "wanted.npz", Report.of(job).wanted())
    (next(tmp_path.glob("cache/states/v1/*")) / ".half-written.tmp").touch()

    invoke("cache", "--prune", "--out", tmp_path)
    assert kept(tmp_path) == [((1,), 2)]
    assert len(list(tmp_path.glob("cache/states/v1/*/*"))) == 1
    assert continued(tmp_path, [1, 5]) == 2
    invoke("cache", "--clear", "--out", tmp_path)
    assert "is empty" in invoke("cache", "--out", tmp_path).stdout


@pytest.mark.slow
def test_workers_continue_a_sweep(tmp_path):
    """Each point takes 5e7 steps, far more than any machine takes in LEAST_SECONDS."""
    text = CONFIG + "compute: simulation\n"
    project = Project(tmp_path, text.format(seeds=[0, 1], times=[10, 500_000]))
    project.run("--workers", "2")
    project.config.write_text(text.format(seeds=[0, 1, 2], times=[10, 500_000, 510_000]))
    assert "3 points computed (2 of them continued)" in project.run("--workers", "2")
    project.assert_undisturbed()
    invoke("cache", "--prune", "--out", project.out)
    assert {times for times, _ in kept(project.out)} == {(10, 500_000, 510_000)}
    assert sum(count for _, count in kept(project.out)) == 3
