import json
import math
import shutil
import tracemalloc

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn import InputError
from learndyn.model.variables import Mechanism
from learndyn.results.layout import words
from tests.commands import invoke
from tests.released.pins import RELEASED
from tests.results.stores import main_job, make_store


def assert_same(merged, whole):
    """The merged store holds what one run of the joint grid gives."""
    assert merged.children.keys() == whole.children.keys()
    for group in whole.children:
        expected = whole[group].to_dataset()
        found = merged[group].to_dataset().transpose(*expected.dims)
        xr.testing.assert_allclose(found, expected.transpose(*expected.dims), rtol=1e-7, atol=1e-10)
        assert {n: v.attrs for n, v in found.variables.items()} == {n: v.attrs for n, v in expected.variables.items()}


def in_words(group, name):
    return group[name].copy(data=words(group[name])[group[name].values])


def edited(store, group, **changes):
    return xr.DataTree.from_dict(store.to_dict() | {f"/{group}": store[group].to_dataset().assign(changes)})


@pytest.mark.parametrize(
    ("common", "first", "second", "whole"),
    [
        ({"phase": "gen_error"}, {"alpha": 5}, {"alpha": 2}, {"alpha": [2, 5]}),
        ({}, {}, {"eta": 0.5}, {"eta": [0.5, 1]}),
        ({}, {"seed": [0, 1]}, {"seed": [1, 2, 3]}, {"seed": [0, 1, 2, 3]}),
        ({}, {}, {"seed": 1}, {"seed": [0, 1]}),
        ({"outputs": ["two_time"]}, {"time": 1, "N": 30}, {"time": 1}, {"time": 1, "N": [30, 40]}),
        ({}, {"time": 1}, {"time": [2, math.inf]}, {"time": [1, 2, math.inf]}),
        ({"seed": [0, 1]}, {"compute": "theory"}, {"compute": "simulation"}, {}),
        (
            {"compute": "theory"},
            {"phase": "gen_error"},
            {"phase": "train_error"},
            {"phase": ["gen_error", "train_error"]},
        ),
        ({}, {"cases": {"a": {}}}, {"cases": {"b": {"eta": 2}}}, {"cases": {"a": {}, "b": {"eta": 2}}}),
    ],
)
def test_merging_parts_gives_the_whole(common, first, second, whole):
    first, second, whole = (make_store(weight_decay=0.2, **common | keys) for keys in (first, second, whole))
    merged = learndyn.merge(first, second)
    assert_same(merged, whole)
    assert json.loads(merged.attrs["config"])["time"] == json.loads(whole.attrs["config"])["time"]


def test_a_merged_store_is_written_and_can_be_merged_again(tmp_path):
    path = tmp_path / "both.zarr"
    learndyn.merge([main_job(), main_job()], out=path)
    assert_same(learndyn.merge(path, main_job()), main_job())
    with pytest.raises(InputError, match="--overwrite"):
        learndyn.merge(path, path, out=path)
    (notes := tmp_path / "notes.zarr").mkdir()
    with pytest.raises(InputError, match="is no store"):
        learndyn.merge(path, path, out=notes, overwrite=True)


def test_absent_points_are_pending_and_each_point_keeps_its_seeds_and_reason():
    few = make_store(alpha=0.5, temperature=0.1, seed=[0, 1])  # has no steady state
    many = make_store(alpha=2, seed=[0, 1, 2])
    merged = learndyn.merge(many, few)
    status, reason = (in_words(merged["theory"], name).sel(time=math.inf) for name in ("status", "reason"))
    assert status.transpose("alpha", ...).values.tolist() == [["pending", "diverged"], ["ok", "pending"]]
    assert reason.sel(alpha=0.5, temperature=0.1) == in_words(few["theory"], "reason").values[-1] != ""
    assert np.isnan(merged["theory"]["Q"].sel(alpha=2, temperature=0.1)).all()
    for part, at in ((few, {"alpha": 0.5, "temperature": 0.1}), (many, {"alpha": 2, "temperature": 0})):
        for name in ("gen_error_mean", "gen_error_z", "n_seeds", "best_time"):
            np.testing.assert_allclose(merged["summary"][name].sel(at), part["summary"][name])


def test_a_computed_point_replaces_a_failed_one_in_either_order():
    good = make_store(compute="theory")
    theory = good["theory"]
    failed = edited(good, "theory", status=xr.full_like(theory["status"], 2), Q=theory["Q"] * np.nan)
    assert_same(learndyn.merge(failed, good), good)
    assert_same(learndyn.merge(good, failed), good)


def test_different_values_or_statuses_at_one_point_are_refused():
    store, theory = main_job(), main_job()["theory"]
    other = edited(store, "theory", Q=theory["Q"].where(theory["alpha"] != 5, theory["Q"] * 1.001))
    with pytest.raises(InputError, match=r"store 2: conflicts .* At alpha=5, weight_decay=0.1, .* Q = "):
        learndyn.merge(store, other)
    with pytest.raises(InputError, match="status = diverged, and the other has ok"):
        learndyn.merge(store, edited(store, "theory", status=xr.ones_like(theory["status"])))


@pytest.mark.parametrize(("group", "name"), [("theory", "Q"), ("phase", "lambda_opt")])
def test_sampled_values_need_agree_only_within_their_uncertainty(group, name):
    def sampled(shift, uncertainty):
        values = main_job()[group][name]
        return edited(main_job(), group, **{name: values + shift, f"{name}_uncertainty": 0 * values + uncertainty})

    first = sampled(0, 0.003)
    assert_same(learndyn.merge(first, sampled(0.024, 0.004)), learndyn.merge(first, first))
    with pytest.raises(InputError, match=f"store 2: conflicts .* {name} = "):
        learndyn.merge(first, sampled(0.026, 0.004))


@pytest.mark.parametrize(("name", "uncertainty"), [("lambda_ot", np.nan), ("lambda_ot_estimate", 0.001)])
def test_a_sampled_boundary_hides_no_conflict_in_another(name, uncertainty):
    def store(value):
        zero = xr.zeros_like(main_job()["phase"]["lambda_opt"])
        errors = {"lambda_opt_uncertainty": zero + 0.01, "lambda_ot_uncertainty": zero + uncertainty}
        return edited(main_job(), "phase", **errors, **{name: zero + value})

    with pytest.raises(InputError, match=f"store 2: conflicts .* {name} = "):
        learndyn.merge(store(0.5), store(0.6))


@pytest.mark.parametrize(("group", "name"), [("theory", "Q"), ("phase", "lambda_opt")])
def test_a_value_that_fills_a_gap_brings_its_own_uncertainty(group, name):
    def store(value, uncertainty):
        zero = xr.zeros_like(main_job()[group][name])
        return edited(main_job(), group, **{name: zero + value, f"{name}_uncertainty": zero + uncertainty})

    merged = learndyn.merge(store(np.nan, 0.001), store(0.5, 0.02))[group]
    assert (merged[name] == 0.5).all()
    assert (merged[f"{name}_uncertainty"] == 0.02).all()


def test_estimates_from_different_seeds_are_withdrawn_and_give_way_to_theory():
    def estimated(shift):
        phase = main_job()["phase"].to_dataset()
        method = phase["method"].copy(data=np.full(phase["method"].shape, "simulation"))
        return edited(main_job(), "phase", lambda_opt=phase["lambda_opt"] + shift, method=method)

    phase = learndyn.merge(estimated(0.1), estimated(0.2))["phase"]
    assert np.isnan(phase["lambda_opt"]).all()
    assert (in_words(phase, "status") == "pending").all()
    assert_same(learndyn.merge(estimated(0.1), estimated(0.2), main_job()), main_job())


def with_rule(scale=1, default=1.5, **grid):
    def mine(x, label, width=default):
        return scale * width * label

    return make_store({"mode": "online", "rule": mine}, compute="theory", time=[0.1], **grid)


def test_a_rule_must_be_the_same_in_its_code_constants_and_defaults():
    plain = with_rule()
    assert learndyn.merge(plain, with_rule(width=3.0))["theory"]["width"].values.tolist() == [1.5, 3.0]
    assert learndyn.query(plain, width=1.5)["width"] == 1.5
    for other in (with_rule(scale=2), with_rule(default=2)):
        with pytest.raises(InputError, match="rule 'mine': differs between store 1 and store 2"):
            learndyn.merge(plain, other)


def test_stores_that_cannot_share_a_grid_are_refused():
    def store(**keys):
        return make_store(compute="theory", **keys)

    with pytest.raises(InputError, match="case 'a': has eta = 1 in store 1 and 2 in store 2"):
        learndyn.merge(store(cases={"a": {}}), store(cases={"a": {"eta": 2}}))
    with pytest.raises(InputError, match="store 2: has no cases"):
        learndyn.merge(store(cases={"a": {}}), store())
    newer = store()
    newer.attrs["engines"] = json.dumps({"spectral": 999})
    with pytest.raises(InputError, match="revision of the engine 'spectral'"):
        learndyn.merge(store(), newer)
    with pytest.raises(InputError, match="at least two"):
        learndyn.merge(store())


def boundaries(**keys):
    return make_store(compute="theory", temperature=0.1, **{"phase": "gen_error"} | keys)


@pytest.mark.slow
def test_a_phase_group_of_the_first_release_merges_with_one_that_has_more_variables(tmp_path):
    shutil.unpack_archive(RELEASED / "format1.zip", tmp_path)
    old = learndyn.open(tmp_path / "boundaries.zarr").load()
    new = boundaries(alpha=[2, 3], time=[1, math.inf])
    mechanism = new["phase"]["lambda_ot_mechanism"].copy(data=[Mechanism.HEAT, math.nan])
    new = edited(new, "phase", lambda_ot_mechanism=mechanism)
    for order in ((old, new), (new, old)):
        phase = learndyn.merge(*order, out=tmp_path / "both.zarr", overwrite=True)["phase"].dataset
        np.testing.assert_array_equal(phase["lambda_ot_mechanism"].sel(rule="adaline"), mechanism)
        np.testing.assert_allclose(phase["lambda_ot"].sel(rule="adaline"), new["phase"]["lambda_ot"])
        assert phase["error_opt"].sel(rule="hebb", alpha=2) == old["phase"]["error_opt"].sel(rule="hebb")

    def printed(*options):
        return invoke("query", tmp_path / "both.zarr", "-v", "lambda_ot_mechanism", *options).stdout

    rows = json.loads(printed("-w", "rule=adaline", "-f", "json"))
    assert [row["lambda_ot_mechanism"] for row in rows] == ["heat", None]
    for condition, count in (("=heat", 1), ("=outlier", 0), ("!=outlier", 1), ("=nan", 1), ("!=nan", 1)):
        assert (
            len(json.loads(printed("-w", "rule=adaline", "-w", f"lambda_ot_mechanism{condition}", "-f", "json")))
            == count
        )
    assert "heat" in printed() and "heat" in printed("-f", "csv")
    assert "lambda_ot_mechanism 1 heat" in invoke("info", tmp_path / "both.zarr").stdout
    assert "lambda_ot_mechanism" not in learndyn.query(new, group="phase", reduce="mean:alpha")


def test_each_boundary_comes_from_the_best_store_that_sought_it():
    def with_dip(depth):
        store = boundaries(phase={"error": "gen_error", "find": "lambda_dip", "dip_depth": depth})
        phase = store["phase"].to_dataset()
        method = phase["method"].copy(data=np.array("simulation"))
        return edited(store, "phase", lambda_dip=phase["lambda_dip"].copy(data=0.25), method=method)

    best = boundaries()
    phase = best["phase"].to_dataset()
    method = phase["method"].copy(data=np.array("general_phase"))
    rough = edited(best, "phase", lambda_opt=phase["lambda_opt"] + 0.01, method=method)
    for order in ((with_dip(1e-3), rough, best), (best, rough, with_dip(1e-3))):
        merged = learndyn.merge(*order)
        assert (merged["phase"]["lambda_opt"], merged["phase"]["lambda_dip"]) == (phase["lambda_opt"], 0.25)
        assert merged["phase"]["lambda_dip"].attrs["dip_depth"] == 1e-3
        assert json.loads(merged.attrs["config"])["phase"]["find"] == ["lambda_opt", "lambda_ot", "lambda_dip"]
    with pytest.raises(InputError, match=r"dip_depth: is 0\.001 in one store and 0\.01 in another"):
        learndyn.merge(with_dip(1e-3), with_dip(1e-2))


def test_values_that_are_equal_to_12_digits_are_one_label():
    first = make_store(compute="theory", weight_decay=[0.1 + 0.2, 1], time=[0.1 + 0.7])
    second = make_store(compute="theory", weight_decay=[0.3, 2], time=[0.8])
    theory = learndyn.merge(first, second)["theory"]
    assert (theory["weight_decay"].values.tolist(), theory.sizes["time"]) == ([0.1 + 0.2, 1, 2], 1)
    assert not theory["status"].any()


def test_unrelated_grids_are_refused_before_anything_is_made():
    grid = np.arange(1, 21) / 10
    one = make_store(compute="theory", alpha=grid, weight_decay=grid)
    other = make_store(compute="theory", eta=grid, temperature=grid, time=np.arange(1, 9))
    tracemalloc.start()
    with pytest.raises(InputError, match=r"20 alpha × 21 weight_decay × .* GB of memory, and the stores fill only 0\."):
        learndyn.merge(one, other)
    assert tracemalloc.get_traced_memory()[1] < 5e6
    tracemalloc.stop()


def test_a_grid_beyond_memory_is_refused(monkeypatch):
    store = main_job()
    monkeypatch.setattr("learndyn.cluster.allocation.memory", lambda: 1e4)
    with pytest.raises(InputError, match="the limit here is 5e-06 GB"):
        learndyn.merge(store, store)


@pytest.mark.parametrize("modes", [4, [4, 8]])
def test_white_inputs_merge_with_a_power_law(modes):
    model = {"time": [1, 2], "mode": "batch", "rule": "adaline", "reduction": "mean", "alpha": 2}
    law = {"spectrum": "power_law", "modes": modes, "spectrum_exponent": 1, "teacher_exponent": 1.5}
    merged = learndyn.merge(learndyn.solve(**model), learndyn.solve(**model, **law))["theory"]["gen_error"]
    together = learndyn.solve(**model, **law | {"spectrum": ["flat", "power_law"]})["gen_error"]
    np.testing.assert_allclose(merged.transpose(*together.dims), together)
