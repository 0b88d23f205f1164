import errno
import os

import pytest
from numba.core import caching

from learndyn.functions import jit


def double(x):
    return 2 * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_cache_folder", lambda _: str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_cache_is_passed_over_and_mended(folder, suffix):
    jit.kernel(double)(1.0)
    (path,) = folder.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:100])
    first, second = jit.kernel(double), jit.kernel(double)
    assert first(2.0) == second(2.0) == 4
    assert not first.stats.cache_hits and second.stats.cache_hits


def test_only_a_kernel_that_is_not_cached_counts_as_compiling(folder, monkeypatch):
    monkeypatch.setattr(jit, "_caches", lambda: folder)
    assert not jit.is_compiling()
    jit.kernel(double)(1.0)
    assert jit.is_compiling()
    os.utime(folder / "compiling", (0, 0))
    jit.kernel(double)(1.0)
    assert not jit.is_compiling()


def test_a_full_disk_costs_only_the_cache(folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert jit.kernel(double)(2.0) == 4


@pytest.mark.parametrize(
    ("owner", "name", "value"), [(jit.llvm, "get_host_cpu_name", lambda: "another"), (jit.numba, "__version__", "0")]
)
def test_other_machines_have_other_folders(tmp_path, monkeypatch, owner, name, value):
    here = jit._cache_folder.__wrapped__(tmp_path)
    monkeypatch.setattr(owner, name, value)
    assert jit._cache_folder.__wrapped__(tmp_path) != here
