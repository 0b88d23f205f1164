"""Turn the values of `data` and `spectrum` into names, and keep the tables that they stand for.

pandas is slow to import, so the modules that need it are imported only once there is a table.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from learndyn.config import values
from learndyn.model.components import Tabulated
from learndyn.model.parameters import LAST_COLUMN, NO_DATA
from learndyn.model.spectra import SPECTRA

if TYPE_CHECKING:
    from learndyn.config.tables.sheet import Sheet

BUILT_IN = {"data": (NO_DATA,), "spectrum": (*SPECTRA,)}
_FORMS = {
    "data": "a CSV, Parquet or npz file. In Python, a DataFrame or a pair (X, y) will do too",
    "spectrum": "flat, power_law or a CSV file. In Python, a table with variance and teacher_power will do too",
}


class TableName(NamedTuple):
    """What a config says to get a table."""

    parameter: str
    name: str
    label_column: str = LAST_COLUMN


def _dimensions(raw: Any) -> int:
    if isinstance(raw, list | tuple | range):
        return 1 + (_dimensions(raw[0]) if len(raw) else 0)
    return getattr(raw, "ndim", 0)


def _is_pair(parameter: str, raw: Any) -> bool:
    """Two arrays that make one table, and not two tables."""
    if not isinstance(raw, list | tuple) or len(raw) != 2:
        return False
    first, second = map(_dimensions, raw)
    if parameter == "spectrum":  # in lists, [[1, 2], [3, 4]] could as well be two rows
        return (first, second) == (1, 1) and (isinstance(raw, tuple) or hasattr(raw[0], "ndim"))
    is_column = second == 1 or getattr(raw[1], "shape", ())[1:] == (1,)
    return first > 0 and (is_column or (isinstance(raw, tuple) and first == second == 2))


def _holds_arrays(raw: Mapping[Any, Any]) -> bool:
    """Whether it is one table by its arrays, and not several by their names."""
    return any(name in raw for name in ("X", "y", "variance", "teacher_power"))


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        joint = ", " if re.match(r"(line|row) \d", str(error)) else ": "
        raise ValueError(f"{printable(name)}{joint}{error}" if name else str(error)) from None


def printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)


class Tables:
    """Reads each file once, however often it is named. A table that is `known` is not read at all."""

    def __init__(self, folder: Path = Path(), known: Mapping[TableName, Tabulated] | None = None) -> None:
        self.folder, self.tables = folder, dict(known or {})
        self.notes: dict[TableName, list[str]] = {}
        self._sheets: dict[tuple[str, str], Sheet] = {}
        self._objects: dict[tuple[str, str, int], tuple[Any, str]] = {}  # each is kept, so that its id stays its own

    def names(self, parameter: str, raw: Any) -> str | list[str]:
        """The name of one value, or those of an axis. A mapping names its values itself."""
        if isinstance(raw, Mapping) and not _holds_arrays(raw):
            return [self._name(parameter, one, str(name)) for name, one in raw.items()]
        is_one = isinstance(raw, Mapping) or getattr(raw, "ndim", 0) > 1 or _is_pair(parameter, raw)
        if is_one or not values.is_axis(raw):
            return self._name(parameter, raw)
        return [self._name(parameter, one) for one in raw]

    def _name(self, parameter: str, raw: Any, name: str = "") -> str:
        raw = values.unboxed(raw)
        if isinstance(raw, str | os.PathLike) and not name:
            return self._file_name(parameter, str(os.fspath(raw)))
        if (parameter, name, id(raw)) not in self._objects:
            with _about(name):
                sheet = self._sheet(parameter, raw)
            rows, columns = sheet.numbers.shape
            text = repr([sheet.names, *(sheet.text(column).tolist() for column in sorted(sheet.words))])
            digest = hashlib.sha256(text.encode())
            digest.update(np.ascontiguousarray(sheet.numbers).data)
            size = f"{rows}x{columns - 1}" if parameter == "data" else f"{rows}"
            own = name or f"{parameter}_{size}_{digest.hexdigest()[:6]}"
            if own in BUILT_IN[parameter] or (name and (parameter, own) in self._sheets):
                raise ValueError(f"the name '{own}' is taken. Give the table another.")
            self._sheets[parameter, own], self._objects[parameter, name, id(raw)] = sheet, (raw, own)
        return self._objects[parameter, name, id(raw)][1]

    def _file_name(self, parameter: str, text: str) -> str:
        """A file goes by its path as it is written."""
        if (parameter, text) in self._sheets or any(key[:2] == (parameter, text) for key in self.tables):
            return text
        if not text or "\0" in text:
            raise ValueError(f"needs {_FORMS[parameter]}.")
        if values.plain_spelling(text) in BUILT_IN[parameter]:
            return values.plain_spelling(text)
        if parameter == "spectrum" and re.fullmatch(r"[\w -]+", text) and not self._path(text).exists():
            return values.choice(text, [*SPECTRA, "the name of a CSV file"])
        if re.search("[\ud800-\udfff]", text):
            raise ValueError(f"{text!a} is a name that is not valid UTF-8, which a store cannot hold. Rename the file.")
        with _about(text):
            self._sheets[parameter, text] = self._sheet(parameter, text)
        return text

    def _path(self, text: str) -> Path:
        return self.folder / Path(text.replace("\\", "/")).expanduser()

    def _sheet(self, parameter: str, raw: Any) -> Sheet:
        from learndyn.config.tables import formats

        if isinstance(raw, str | os.PathLike):
            return formats.from_file(parameter, self._path(str(os.fspath(raw))))
        if isinstance(raw, Mapping) and all(name in raw for name in formats.ARRAYS[parameter]):
            return formats.from_pair(parameter, *(raw[name] for name in formats.ARRAYS[parameter]))
        if _is_pair(parameter, raw):
            return formats.from_pair(parameter, *raw)
        if getattr(raw, "ndim", 0) > 1:
            return formats.from_table(raw)
        raise ValueError(f"needs {_FORMS[parameter]}.")

    def get(self, key: TableName) -> Tabulated:
        """The table of a name that `names` gave."""
        if key not in self.tables:
            from learndyn.config.tables import contents

            sheet = self._sheets[key[:2]]
            with _about(key.name):
                if key.parameter == "data":
                    self.tables[key], notes = contents.data_set(key.name, sheet, key.label_column)
                else:
                    self.tables[key], notes = contents.spectrum(key.name, sheet)
            self.notes[key] = [f"{printable(key.name)}: {note}" for note in notes]
        return self.tables[key]
