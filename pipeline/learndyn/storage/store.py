"""Write and open Zarr stores.

Zarr's format 2, consolidated, with text only in fixed-width coordinates: format 3's strings either warn
or break `idxmin` and `merge`.
"""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from learndyn.exceptions import InputError
from learndyn.storage.checksums import CheckedFiles, DamagedStoreError, add_checksums, attributes_of
from learndyn.storage.chunks import chunk_shape
from learndyn.storage.files import replacing

FORMAT_VERSION = 1
_SMALL = 2**24  # bytes of a store that is put together in memory


def _encode(tree: xr.DataTree, target: Any) -> None:
    tree = tree.copy()
    encoding: dict[str, dict[Hashable, Any]] = {}
    for node in tree.descendants:
        encoding[node.path] = {}
        for name, variable in node.variables.items():
            variable.encoding = {}
            # Only floats have a fill value. To zarr-python 2, any other chunk that is left out is undefined.
            encoding[node.path][name] = {"write_empty_chunks": variable.dtype.kind != "f"}
            if variable.ndim:
                chunks = encoding[node.path][name]["chunks"] = chunk_shape(variable.dims, variable.shape)
                if variable.chunks:  # each chunk must have one writer
                    variable.data = variable.data.rechunk(chunks)
    tree.to_zarr(target, mode="w", zarr_format=2, consolidated=True, encoding=encoding)


def _write(tree: xr.DataTree, path: Path) -> None:
    """Zarr hands each access to a file to another thread, which is over half of the time for a small store."""
    from zarr.storage import MemoryStore

    if tree.nbytes > _SMALL:
        return _encode(tree, path)
    files: dict[str, Any] = {}
    _encode(tree.compute(), MemoryStore(files))  # lazy parts might be written by workers, to their own memory
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.to_bytes())


def write_store(tree: xr.DataTree, path: Path, add_files: Callable[[Path], None] | None = None) -> None:
    """Write a store. One that is already there stays readable until the new one is whole."""
    with replacing(path) as new:
        _write(tree, new)
        if add_files:
            add_files(new)
        add_checksums(new)


@dataclass(frozen=True)
class _Buffers(Mapping[str, Any]):
    """A store's files for Zarr, each checked when it is read."""

    files: CheckedFiles

    def __getitem__(self, name: str) -> Any:
        from zarr.buffer.cpu import Buffer

        if (data := self.files.read(name)) is None:
            raise KeyError(name)
        return Buffer.from_bytes(data)

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(list(self.files))


def open_store(path: str | os.PathLike[str]) -> xr.DataTree:
    """Open a store lazily. Reading a damaged part of it raises InputError."""
    from zarr.storage import MemoryStore

    path = Path(path).expanduser().absolute()
    if not (path / ".zmetadata").is_file() and "format_version" not in attributes_of(path):
        cause = "is not a learndyn store" if path.exists() else "does not exist"
        raise InputError(f"{path}: {cause}. Give the .zarr folder that 'learndyn run' printed.")
    files = CheckedFiles.of(path)
    version = files.attributes.get("format_version")
    if not isinstance(version, int):
        raise InputError(f"{path}: was not written by learndyn. Open it with xarray.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade learndyn."
        )
    try:
        source: Any = MemoryStore(_Buffers(files), read_only=True)  # type: ignore[arg-type]
        tree = xr.open_datatree(source, engine="zarr", zarr_format=2, consolidated=True)
    except InputError:
        raise
    except Exception as error:
        raise DamagedStoreError(path, error) from None
    tree.attrs |= files.attributes  # the copy that was checked
    for node in tree.subtree:
        for variable in node.variables.values():
            variable.encoding = {}  # format 2's codecs would stop `to_zarr`
    return tree
