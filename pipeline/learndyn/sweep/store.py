"""Write and open Zarr stores.

Zarr's format 2, consolidated, with text only in fixed-width coordinates: format 3's strings either warn
or break `idxmin` and `merge`.
"""

import math
import os
from pathlib import Path

import xarray as xr

from learndyn.model.exceptions import InputError
from learndyn.sweep.files import replacing

FORMAT_VERSION = 1
CHUNK_VALUES = 2**19  # 4 MB: one curve is read at once, and a large store is still few files


def _chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Whole along the last dimensions, so that a curve lies in one chunk."""
    return tuple(max(1, min(size, CHUNK_VALUES // math.prod(shape[i + 1 :]))) for i, size in enumerate(shape))


def _write(tree: xr.DataTree, path: Path) -> None:
    tree = tree.copy()
    encoding = {}
    for node in tree.children.values():
        for variable in node.variables.values():
            variable.encoding = {}
        encoding[node.path] = {name: {"chunks": _chunks(v.shape)} for name, v in node.variables.items() if v.ndim}
    tree.to_zarr(path, mode="w", zarr_format=2, consolidated=True, encoding=encoding)


def write_store(tree: xr.DataTree, path: Path) -> None:
    """Write a store. One that is already there stays readable until the new one is whole."""
    with replacing(path) as new:
        _write(tree, new)


def open_store(path: str | os.PathLike[str]) -> xr.DataTree:
    """Open a store lazily."""
    path = Path(path).expanduser().absolute()
    if not (path / ".zmetadata").is_file():
        cause = "is not a learndyn store" if path.exists() else "does not exist"
        raise InputError(f"{path}: {cause}. Give the .zarr folder that 'learndyn run' printed.")
    try:
        tree = xr.open_datatree(path, engine="zarr", zarr_format=2, consolidated=True)
    except Exception as error:
        raise InputError(f"{path}: is damaged ({error}). Run its config again to rebuild it from the cache.") from None
    version = tree.attrs.get("format_version")
    if not isinstance(version, int):
        raise InputError(f"{path}: was not written by learndyn. Open it with xarray.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade learndyn."
        )
    return tree
