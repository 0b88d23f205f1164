import dask
import numpy as np
import pytest
import xarray as xr

from learndyn.storage import chunks, store


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("lazy", [False, True])
def test_a_store_put_together_in_memory_has_the_files_that_zarr_writes(tmp_path, monkeypatch, lazy):
    values = np.random.default_rng(0).random((6, 50))
    values[:2] = np.nan
    dims = "alpha", "time"
    group = xr.Dataset({"Q": (dims, values), "status": (dims, np.zeros((6, 50), "u1"))}, {"rule": "hebb"})
    group = group.assign_coords(alpha=np.arange(6.0)).chunk(time=7) if lazy else group
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs={"format_version": 1}), "theory": group, "empty": xr.Dataset()})
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 100)
    with dask.config.set(scheduler="synchronous"):
        store.write_store(tree, tmp_path / "small.zarr")
        monkeypatch.setattr(store, "_SMALL", 0)
        store.write_store(tree, tmp_path / "large.zarr")
    assert files_of(tmp_path / "small.zarr") == files_of(tmp_path / "large.zarr")
    assert len(list((tmp_path / "small.zarr/theory/status").glob("*.0"))) == 3
    xr.testing.assert_equal(store.open_store(tmp_path / "small.zarr"), tree)
