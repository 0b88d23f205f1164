"""Writes that a kill or a full disk cannot leave half done."""

import io
import json
import os
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from learndyn.model.exceptions import RunError


def storage_error(path: Path, error: OSError) -> RunError:
    return RunError(
        f"cannot write in {path}: {error.strerror or error}. Free some space or mend the permissions, "
        "and run the same command again; finished points are kept."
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
    np.savez(buffer, allow_pickle=False, members=np.array(list(arrays), str), **arrays)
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


def size_on_disk(folder: Path) -> tuple[int, int]:
    """The number of files below a folder, and their bytes."""
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    return len(sizes), sum(sizes)
