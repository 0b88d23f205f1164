"""Writes that a kill or a full disk cannot leave half done."""

import ctypes
import errno
import io
import json
import math
import os
import shutil
import struct
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from learndyn.exceptions import RunError

_MENDS = {
    errno.ENOSPC: "Free some space",
    errno.EDQUOT: "Free some space within your quota",
    errno.EFBIG: "Raise the limit on the size of a file (ulimit -f)",
    errno.EMFILE: "Raise the limit on open files (ulimit -n)",
    errno.ENAMETOOLONG: "Choose a shorter name",
    **dict.fromkeys((errno.EACCES, errno.EPERM), "Mend the permissions or choose another folder"),
    errno.EROFS: "Choose a folder on a file system that can be written",
    **dict.fromkeys((errno.EEXIST, errno.ENOTDIR, errno.EISDIR), "Move away what stands in its place"),
    **dict.fromkeys((errno.EIO, errno.ESTALE), "Check the disk or the network file system"),
}


def storage_error(path: Path, error: OSError) -> RunError:
    """The complaint about a failed write, with a mend only where the error shows one."""
    mend = _MENDS.get(error.errno or 0)
    return RunError(
        f"cannot write in {path}: {error.strerror or error}. "
        f"{f'{mend}, and run' if mend else 'Run'} the same command again; finished points are kept."
    )


def write_atomically(path: Path, data: bytes | memoryview) -> None:
    """Afterwards the file is whole, or as it was."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise storage_error(path.parent, error) from None


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value).encode())


def read_json(path: Path) -> dict[str, Any]:
    """A record of our own; empty if it is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """An npz file that also lists its members, so that the loss of one shows."""
    buffer = io.BytesIO()
    by_rows: dict[str, Any] = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    np.savez(buffer, allow_pickle=False, members=np.array(list(arrays), str), **by_rows)
    write_atomically(path, buffer.getbuffer())


def read_arrays(path: Path, *names: str) -> dict[str, np.ndarray] | None:
    """The named arrays, or all, with their checksums verified. None if the file is damaged or gone."""
    try:
        with zipfile.ZipFile(path) as archive:

            def member(name: str) -> np.ndarray:
                return np.load(io.BytesIO(archive.read(f"{name}.npy")))

            return {name: member(name) for name in names or member("members").tolist()}
    except Exception:  # damage surfaces as any of a dozen types
        return None


@dataclass(frozen=True)
class StoredArray:
    """An array inside an npz file, of which some rows can be read without the rest. Nothing is verified."""

    path: Path
    offset: int
    row_shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        first, width = int(rows.min()), math.prod(self.row_shape)
        count, start = (int(rows.max()) + 1 - first) * width, self.offset + first * width * self.dtype.itemsize
        return np.fromfile(self.path, self.dtype, count, offset=start).reshape(-1, *self.row_shape)[rows - first]


def locate_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> dict[str, StoredArray]:
    """Where in their file the arrays lie that were just read from it. Members are not compressed."""
    located = {}
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        for name, array in arrays.items():
            member = archive.getinfo(f"{name}.npy")
            file.seek(member.header_offset + 26)  # the lengths of the name and the extra field end the zip header
            end = member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4))) + member.file_size
            located[name] = StoredArray(path, end - array.nbytes, array.shape[1:], array.dtype)
    return located


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can (renameat2 with RENAME_EXCHANGE)."""
    try:
        return ctypes.CDLL(None).renameat2(-100, os.fsencode(first), -100, os.fsencode(second), 2) == 0
    except (AttributeError, OSError, TypeError):
        return False


def _beside(folder: Path, suffix: str) -> Path:
    return folder.with_name(f".{folder.name}.{suffix}")


def remove(folder: Path) -> None:
    """Delete a folder if it is there. Of a link, only the link goes."""
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def recover(folder: Path) -> None:
    """Put back a folder that was moved aside by a `replacing` that was killed between its two renames."""
    folder = folder.resolve()
    if not folder.exists() and _beside(folder, "old").exists():
        _beside(folder, "old").rename(folder)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yields where to build a folder, which takes the place of the old one only if the building ends well.

    A link stays, and the folder that it leads to is replaced.
    """
    folder = folder.resolve()
    new, old = _beside(folder, "new"), _beside(folder, "old")
    try:
        recover(folder)
        for leftover in (new, old):
            remove(leftover)
        yield new
        if not (folder.exists() and _exchange(new, folder)):
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        remove(old)
    except OSError as error:
        raise storage_error(folder.parent, error) from None
    finally:
        shutil.rmtree(new, ignore_errors=True)


def is_blocked_by_file(folder: Path) -> bool:
    """Whether a file stands in the place of a folder, or of one above it."""
    return any(path.exists() and not path.is_dir() for path in (folder, *folder.parents))


def size_on_disk(folder: Path) -> tuple[int, int]:
    """The number of files below a folder, and their bytes."""
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    return len(sizes), sum(sizes)
