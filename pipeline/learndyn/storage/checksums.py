"""A store's checksums, by which a changed or lost file shows.

They are one more entry of `.zmetadata`, which other readers pass over. A program that adds to the store
consolidates it again, and so leaves a store without checksums and not one that seems damaged.
"""

import json
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from learndyn.exceptions import InputError
from learndyn.storage.files import read_json, write_json

# These are rewritten in place by a run that changes no number.
_ROOT_FILES = (".zmetadata", ".zattrs")


class DamagedStoreError(InputError):
    def __init__(self, store: Path, cause: object) -> None:
        super().__init__(
            f"{store}: is damaged, or was rewritten while it was read ({cause}). "
            "Run its config again, or repeat its merge, to mend it."
        )


def _checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True).encode())


def add_checksums(store: Path) -> None:
    """To a store that has just been written."""
    paths = {path.relative_to(store).as_posix(): path for path in sorted(store.rglob("*")) if path.is_file()}
    files = {name: zlib.crc32(path.read_bytes()) for name, path in paths.items() if name not in _ROOT_FILES}
    metadata = read_json(store / ".zmetadata")
    write_json(
        store / ".zmetadata", metadata | {"checksums": {"metadata": _checksum(metadata["metadata"]), "files": files}}
    )


def update_attributes(store: Path, attributes: Mapping[str, Any]) -> None:
    """Change root attributes of a sound store with checksums."""
    consolidated = read_json(store / ".zmetadata")
    consolidated["metadata"][".zattrs"] |= attributes
    consolidated["checksums"]["metadata"] = _checksum(consolidated["metadata"])
    write_json(store / ".zattrs", consolidated["metadata"][".zattrs"])
    write_json(store / ".zmetadata", consolidated)


@dataclass(frozen=True)
class CheckedFiles:
    """The files of a store as they were when it was opened. `checksums` is None if it has none."""

    store: Path
    attributes: dict[str, Any]
    checksums: dict[str, int] | None

    @classmethod
    def of(cls, store: Path) -> "CheckedFiles":
        try:
            consolidated = json.loads((store / ".zmetadata").read_bytes())
            metadata, checksums = consolidated["metadata"], consolidated.get("checksums")
            if checksums and checksums["metadata"] != _checksum(metadata):
                raise ValueError("it fails its checksum")
            return cls(store, metadata.get(".zattrs", {}), checksums and checksums["files"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise DamagedStoreError(store, f".zmetadata: {error}") from None

    def __iter__(self) -> Iterator[str]:
        return iter([*_ROOT_FILES, *(self.checksums or ())])

    def read(self, name: str) -> bytes | None:
        """None for a file that was never written, as Zarr leaves out a chunk that is all NaN."""
        try:
            data = (self.store / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            data = None
        except OSError as error:
            raise InputError(f"{self.store / name}: cannot be read ({error.strerror}). Check the file.") from None
        if self.checksums is None or name in _ROOT_FILES:
            return data
        if self.checksums.get(name) != (None if data is None else zlib.crc32(data)):
            raise DamagedStoreError(self.store, f"{name} {'is missing' if data is None else 'fails its checksum'}")
        return data

    def verify(self) -> None:
        """Read every file."""
        for name in self:
            self.read(name)

    @property
    def content(self) -> int:
        """Changes with any value or label."""
        return _checksum(self.checksums)


def attributes_of(store: Path) -> dict[str, Any]:
    """The root attributes, from whichever of their two copies is sound. Empty if neither can be read."""
    try:
        return CheckedFiles.of(store).attributes
    except InputError:
        return read_json(store / ".zattrs")


def is_damaged(store: Path) -> bool:
    """Whether any reader, ours or another, could get something else than was written."""
    try:
        files = CheckedFiles.of(store)
        files.verify()
    except InputError:
        return True
    return not files.attributes.items() <= read_json(store / ".zattrs").items()
