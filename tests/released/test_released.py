"""What earlier releases stored must go on opening, and a cache must never serve numbers that have changed.

cases/format1.zip is an output folder of the first release. It is never made again: a new format adds its own.
"""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.config.parse import parameter_table
from learndyn.engine.groups import GROUPS
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.parameters import SEEDS
from learndyn.model.point import Point
from learndyn.planning.engines import engines
from learndyn.runner.job import Job
from learndyn.runner.stages import gather_datasets
from tests.released.pins import CONFIGS, PINS, RELEASED, numbers, places, points

PINNED = json.loads(PINS.read_text())


def test_released_points_keep_their_place_in_the_cache():
    now = {name: place for config in CONFIGS for name, place in places(config).items()}
    assert now.keys() <= PINNED.keys(), "pin the new points: python -m tests.released.pins"
    assert {name: now.get(name) for name in PINNED} == {name: pin["place"] for name, pin in PINNED.items()}


def relative_tolerance(pin, name):
    """Rounding an error E by εE moves the time of a dip of depth d by about √(εE/d)."""
    if name == "early_stopping_time" and (depth := float(pin["early_stopping_gain"])):
        return max(1e-6, np.sqrt(np.finfo(float).eps * float(pin["error_opt"]) / depth))
    return 1e-6


@pytest.mark.every_python
@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.stem)
def test_released_points_keep_their_numbers(config):
    for point, now in numbers(config).items():
        pin = PINNED[point]["numbers"]
        for name, text in pin.items():
            was, values = np.array(text.split(), float), np.array(now.get(name, "nan").split(), float)
            np.testing.assert_allclose(
                values, was, rtol=relative_tolerance(pin, name), atol=1e-8, err_msg=f"{point}: {name}"
            )


def test_every_engine_parameter_and_choice_is_pinned():
    engine_plans = [plan for config in CONFIGS for _, plan, _ in points(config) if plan.engine.kind != "search"]
    everyone = {engine.name for name, group in GROUPS.items() if group.package for engine in engines(name)}
    assert {
        engine_plan.engine.name for engine_plan in engine_plans if engine_plan.request.wants_steady_state
    } == everyone
    pinned = [point for engine_plan in engine_plans for point in engine_plan.points]
    assert {point.rule for point in pinned} > set(BUILTIN_RULES.values())
    for name, parameter in parameter_table().items():
        if name in Point._fields and name not in ("rule", *SEEDS):
            values = {getattr(value := getattr(point, name), "name", value) for point in pinned}
            assert values - {parameter.default} and values >= set(parameter.choices), name


@pytest.mark.parametrize("name", ["engines", "boundaries"])
def test_format_1_opens_whole(tmp_path, name):
    shutil.unpack_archive(RELEASED / "format1.zip", tmp_path)
    tree = learndyn.open(tmp_path / f"{name}.zarr").load()
    assert set(tree.children) == {"simulation", "theory", "summary"} | ({"phase"} if name == "boundaries" else set())
    shutil.rmtree(tmp_path / f"{name}.zarr")
    job = Job(tmp_path / f"{name}.yaml", tmp_path)
    from_cache = gather_datasets(job)
    for part in job.plan.group_plans:
        variable = "lambda_opt" if part.group == "phase" else "gen_error"
        cached, stored = from_cache[part.name][variable], tree[part.group][variable]
        np.testing.assert_array_equal(cached.values.ravel(), stored.values.ravel())


@pytest.mark.every_python
def test_format_1_is_extended(tmp_path):
    shutil.unpack_archive(RELEASED / "format1.zip", tmp_path)
    config = tmp_path / "boundaries.yaml"
    before = learndyn.open(tmp_path / "boundaries.zarr").load()
    config.write_text(config.read_text().replace("seed: [1, 2]", "seed: [1, 2, 3]"))
    after = learndyn.run(config, tmp_path, workers=1)
    assert np.isfinite(after["simulation"]["Q"].sel(seed=3, time=1)).all()
    assert (after.attrs["points_computed"], after.attrs["points_reused"]) == (2, 6)
    kept = after["simulation"].to_dataset().drop_vars(["overlap", "abs_overlap"]).sel(seed=[1, 2])
    xr.testing.assert_equal(kept, before["simulation"].to_dataset())
