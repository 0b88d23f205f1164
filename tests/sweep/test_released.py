"""What earlier releases stored must go on opening, and a cache must never serve numbers that have changed.

released/format1.zip is an output folder of the first release. It is never made again: a new format adds its own.
"""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.runner.job import Job
from learndyn.runner.storing import gather_datasets
from learndyn.sweep.engines import GROUPS, engines
from tests.sweep.pins import PINS, RELEASED, numbers_now


def test_changed_numbers_have_a_new_revision():
    pinned, now = json.loads(PINS.read_text()), numbers_now()
    everyone = {f"{engine.name}-r{engine.revision}" for group in GROUPS for engine in engines(group)}
    assert set(pinned) == set(now) == everyone, "give each engine a case, and run: python -m tests.sweep.pins"
    for engine, variables in pinned.items():
        assert variables.keys() == now[engine].keys(), engine
        for name, text in variables.items():
            was, values = np.array(text.split(), float), np.array(now[engine][name].split(), float)
            np.testing.assert_allclose(
                values, was, rtol=1e-6, atol=1e-8, err_msg=f"raise the revision of {engine}: {name}"
            )


@pytest.mark.parametrize("name", ["engines", "boundaries"])
def test_format_1_opens_whole(tmp_path, name):
    shutil.unpack_archive(RELEASED / "format1.zip", tmp_path)
    tree = learndyn.open(tmp_path / f"{name}.zarr").load()
    assert set(tree.children) == {"simulation", "theory", "summary"} | ({"phase"} if name == "boundaries" else set())
    job = Job(tmp_path / f"{name}.yaml", tmp_path)
    from_cache = gather_datasets(job)
    for part in job.plan.parts:
        # The cache gives back the store's numbers for every engine whose revision has not risen since.
        kept = [share for share in part.shares if job.cache.shelf(share.engine, share.request).folder.exists()]
        revisions = json.loads(tree.attrs["engines"])
        assert kept == [share for share in part.shares if revisions.get(share.engine.name) == share.engine.revision]
        variable = "lambda_opt" if part.group == "phase" else "gen_error"
        cached, stored = from_cache[part.request.error or part.group][variable], tree[part.group][variable]
        cells = [cell for share in kept for cell in share.cells]
        cached, stored = (xr.DataArray(v.values.reshape(part.cell_count, -1)[cells]) for v in (cached, stored))
        xr.testing.assert_equal(cached, stored)


def test_format_1_is_extended(tmp_path):
    shutil.unpack_archive(RELEASED / "format1.zip", tmp_path)
    config = tmp_path / "boundaries.yaml"
    before = learndyn.open(tmp_path / "boundaries.zarr").load()
    config.write_text(config.read_text().replace("seed: [1, 2]", "seed: [1, 2, 3]"))
    after = learndyn.run(config, tmp_path, workers=1)
    assert np.isfinite(after["simulation"]["Q"].sel(seed=3, time=1)).all()
    if after.attrs["engines"] == before.attrs["engines"]:
        assert (after.attrs["points_computed"], after.attrs["points_reused"]) == (2, 6)
        xr.testing.assert_equal(after["simulation"].dataset.sel(seed=[1, 2]), before["simulation"].to_dataset())
