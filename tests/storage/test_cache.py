import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learndyn.config.parse import parse
from learndyn.engine.curves import Curves, Request, Status
from learndyn.planning.keys import KEY, row_ids
from learndyn.planning.plan import make_plan
from learndyn.planning.tasks import make_tasks
from learndyn.runner.job import Job
from learndyn.storage.cache import CacheFolder
from learndyn.storage.files import write_arrays, write_json
from tests.commands import invoke

BASE = {"mode": "batch", "rule": "adaline", "reduction": "sum", "alpha": 2}
REQUEST = Request((1.0, 2.0))


def engine_plan(group, **grid):
    (only,) = make_plan(parse({"grid": BASE | grid, "time": [1], "compute": group})).engine_plans()
    return only


numbers = st.floats(0.01, 1)
changes = st.dictionaries(st.sampled_from(["eta", "alpha", "lambda", "T", "init_norm", "label_noise"]), numbers)


@given(changes, changes)
def test_keys_are_equal_exactly_when_the_points_are(first, second):
    a, b = engine_plan("theory", **first), engine_plan("theory", **second)
    assert (a.keys.tobytes() == b.keys.tobytes()) == (list(a.points) == list(b.points))


def test_a_key_holds_only_what_the_engine_reads():
    plain = engine_plan("theory").keys.tobytes()
    assert engine_plan("theory", N=5, seed=3, solver="spectral", tolerance=0.01, eta=1).keys.tobytes() == plain
    assert engine_plan("simulation", solver="dmft").keys.tobytes() == engine_plan("simulation").keys.tobytes()
    assert engine_plan("simulation", N=5).keys.tobytes() != engine_plan("simulation").keys.tobytes()


@given(st.integers(1, 9), st.integers(1, 4), st.integers(1, 8), st.randoms(use_true_random=False))
def test_tasks_hold_each_missing_point_once(decays, seeds, workers, random):
    work = engine_plan("simulation", alpha=[1, 2], weight_decay={"count": decays}, seed={"count": seeds})
    missing = np.array([random.random() < 0.6 for _ in work.keys])
    tasks = make_tasks([(work, missing)], workers)
    for cut in (tasks, [piece for task in tasks for piece in task.split(3)]):
        assert sorted(row for task in cut for row in row_ids(task.keys)) == sorted(row_ids(work.keys[missing]))
    for call in (call for task in tasks for call in task.calls):
        assert len(set(call.keys["seed"])) == len({point.alpha for point in call.points}) == 1


def put(cache_folder, seeds):
    keys = np.zeros(len(seeds), KEY)
    keys["seed"] = seeds
    curves = Curves(len(seeds), REQUEST)
    curves.put(slice(None), {"Q": np.outer(seeds, [1, 10])})
    curves.flag(0, Status.DIVERGED, f"reason {seeds[0]}", when=1)
    cache_folder.write(keys, curves)
    return keys


def contents(cache_folder, keys, damaged):
    return {
        int(keys["seed"][row]): (*curves["Q"][i], *curves.status[i], curves.reasons[curves.reason[i, 1]])
        for rows, curves, *_ in cache_folder.read(keys, damaged)
        for i, row in enumerate(rows)
    }


def test_no_damage_to_any_byte_changes_a_number(tmp_path):
    cache_folder = CacheFolder(tmp_path)
    keys = put(cache_folder, [1, 2])
    (path,), sound = tmp_path.glob("*.npz"), contents(cache_folder, keys, [])
    assert sound == {1: (1, 10, 0, 1, "reason 1"), 2: (2, 20, 0, 0, "")}
    data = path.read_bytes()
    for position in range(0, len(data), 3):
        for spoilt in (data[:position], data[:position] + bytes([data[position] ^ 16]) + data[position + 1 :]):
            path.write_bytes(spoilt)
            damaged = []
            assert contents(cache_folder, keys, damaged) == ({} if damaged else sound)


@pytest.mark.parametrize("flag", ["--prune", "--clear"])
def test_pruning_keeps_what_the_sweeps_need(tmp_path, flag):
    job = Job(tmp_path / "a.yaml", tmp_path)
    needed, obsolete = CacheFolder(job.cache.folder / "chain-r2-0"), CacheFolder(job.cache.folder / "chain-r1-0")
    keys = np.concatenate([put(needed, [1, 2]), put(needed, [3, 4]), put(obsolete, [5])])
    write_arrays(job.state / "wanted.npz", {needed.folder.name: keys[[0, 2, 3, 4]]})
    write_json(job.record("aggregate"), {"store": job.store.name})
    job.store.mkdir()
    for row in row_ids(keys[[0, 4]]):
        write_arrays(needed.checkpoint(row), {})
    before = contents(needed, keys, [])
    assert invoke("cache", "--out", tmp_path).stdout.split()[-5:-3] == ["5", "5"]

    assert invoke("cache", flag, "--out", tmp_path).exit_code == 0
    assert not obsolete.folder.exists()
    assert job.store.exists()
    if flag == "--prune":
        assert contents(needed, keys, []) == {seed: before[seed] for seed in (1, 3, 4)}
        assert len(list(needed.folder.glob("*.npz"))) == 1
        assert list(needed.checkpoints.iterdir()) == [needed.checkpoint(row_ids(keys)[4])]
        shutil.rmtree(job.store)
        invoke("cache", flag, "--out", tmp_path)
    assert not needed.folder.exists()
