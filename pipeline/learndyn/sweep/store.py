"""Write and open Zarr stores.

Zarr's format 2, consolidated, with text only in fixed-width coordinates: format 3's strings either warn
or break `idxmin` and `merge`.
"""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import xarray as xr

from learndyn.model.exceptions import InputError
from learndyn.sweep.blocks import block_shape
from learndyn.sweep.files import replacing

FORMAT_VERSION = 1


def _write(tree: xr.DataTree, path: Path) -> None:
    tree = tree.copy()
    encoding: dict[str, dict[Hashable, Any]] = {}
    for node in tree.children.values():
        encoding[node.path] = {}
        for name, variable in node.variables.items():
            variable.encoding = {}
            if variable.ndim:
                chunks = encoding[node.path][name] = {"chunks": block_shape(variable.dims, variable.shape)}
                if variable.chunks:  # each chunk must have one writer
                    variable.data = variable.data.rechunk(chunks["chunks"])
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
