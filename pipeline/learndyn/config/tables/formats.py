"""A Sheet from a file of any format, or from Python's objects. Nothing is unpickled."""

import lzma
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learndyn.config.tables.delimited import NOT_TEXT, read_delimited
from learndyn.config.tables.sheet import BLOCK, Sheet, check_size, quoted
from learndyn.exceptions import missing_extra

ARRAYS = {"data": ("X", "y"), "spectrum": ("variance", "teacher_power")}  # of an npz file, or of a pair
_NEVER_READ = (".pkl", ".pickle", ".joblib", ".pt", ".npy", ".mat", ".h5", ".hdf5", ".xlsx", ".xls", ".ods", ".zip")


def _cut(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    rows = BLOCK // max(frame.shape[1], 1)
    return (frame.iloc[start : start + rows] for start in range(0, len(frame), rows))


def _frame(name: str, values: Any, dimensions: int) -> pd.DataFrame:
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} is sparse. Give {name}.toarray().")
    if not isinstance(values, pd.DataFrame | pd.Series | np.ndarray):
        try:
            values = np.asarray(values)
        except ValueError:
            raise ValueError(f"the rows of {name} differ in length. Give each the same columns.") from None
    if values.ndim != dimensions and values.shape[1:] != (1,):
        wanted = "a row for each example" if dimensions == 2 else "one value for each row"
        raise ValueError(f"{name} has the shape {values.shape}, and needs {wanted}. Reshape it.")
    check_size(len(values), math.prod(values.shape[1:]))
    if isinstance(values, np.ndarray):
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    return pd.DataFrame(values, copy=False)


def from_table(table: Any) -> Sheet:
    """From a DataFrame, whose index is no column, or from a matrix."""
    frame = _frame("the table", table, 2)
    names = frame.columns if isinstance(table, pd.DataFrame) else [""] * frame.shape[1]
    return Sheet.empty(names, len(frame)).fill(_cut(frame))


def from_pair(parameter: str, first: Any, second: Any) -> Sheet:
    """From the two `ARRAYS` of a parameter."""
    (one, other), is_data = ARRAYS[parameter], parameter == "data"
    left, right = _frame(one, first, 1 + is_data), _frame(other, second, 1)
    if len(left) != len(right):
        raise ValueError(f"{one} has {len(left):,} rows and {other} has {len(right):,}. Give both the same.")
    if all(isinstance(part, pd.DataFrame | pd.Series) for part in (first, second)) and not (
        left.index.equals(right.index)
    ):
        raise ValueError(f"{one} and {other} have different indexes. Put their rows in one order, and reset both.")
    names = left.columns if isinstance(first, pd.DataFrame) else [""] * left.shape[1]
    sheet = Sheet.empty([*names, other] if is_data else [one, other], len(left))
    sheet.has_label = is_data
    blocks = zip(_cut(left), range(0, len(left), BLOCK // max(left.shape[1], 1)), strict=True)
    return sheet.fill(
        pd.concat([part.reset_index(drop=True) for part in (block, right.iloc[start : start + len(block)])], axis=1)
        for block, start in blocks
    )


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Its header is checked before any of it is unpacked."""
    members = {member.removesuffix(".npy"): member for member in archive.namelist()}
    if (member := members.get(name) or members.get(name.swapcase())) is None:
        held = ", ".join(map(quoted, list(members)[:8])) or "none"
        raise ValueError(f"has no array {name}, but {held}. Name the arrays, as in numpy.savez(file, {name}=...).")
    npy = np.lib.format
    with archive.open(member) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError(f"{name} holds pickled objects, which are never read. Save {name}.astype(float), or (str).")
    if dtype.names:
        raise ValueError(f"{name} is an array of records. Save a plain array.")
    check_size(math.prod(shape[:1]), math.prod(shape[1:]), math.prod(shape) * dtype.itemsize)
    with archive.open(member) as file:
        return npy.read_array(file, allow_pickle=False)


def _read_npz(parameter: str, path: Path) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        return from_pair(parameter, *(_array(archive, name) for name in ARRAYS[parameter]))


def _read_parquet(path: Path) -> Sheet:
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        raise missing_extra("reading Parquet", "parquet") from None
    try:
        with parquet.ParquetFile(path) as file:
            facts, schema = file.metadata, file.schema_arrow
            size = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
            check_size(facts.num_rows, len(schema), size)
            for column in schema:
                if pa.types.is_nested(column.type):
                    raise ValueError(f"column {quoted(column.name)} holds lists or records. Give each input a column.")
            sheet = Sheet.empty(schema.empty_table().to_pandas().columns, facts.num_rows)
            return sheet.fill(batch.to_pandas() for batch in file.iter_batches(BLOCK // max(len(schema), 1)))
    except pa.ArrowException as error:
        raise OSError(str(error)) from None


def _signature(path: Path) -> tuple[int, ...]:
    facts = path.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


def from_file(parameter: str, path: Path) -> Sheet:
    """The format goes by the name. Whatever is not Parquet or npz is text."""
    suffix = path.suffix.lower()
    try:
        before = _signature(path)
        if not path.is_file():
            raise ValueError("is not a file. Name a CSV, Parquet or npz file.")
        if suffix in _NEVER_READ:
            raise ValueError(f"{suffix} files are not read. Save the table as CSV, Parquet or npz.")
        check_size(0, 0, before[1])
        try:
            if suffix == ".npz":
                return _read_npz(parameter, path)
            return _read_parquet(path) if suffix in (".parquet", ".pq") else read_delimited(path)
        finally:
            if _signature(path) != before:
                raise ValueError("changed while it was read. Try again once it is written.")
    except UnicodeDecodeError:
        raise ValueError(NOT_TEXT) from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        if cause := getattr(error, "strerror", None):
            raise ValueError(
                f"cannot be read ({cause}). Check the path, which is taken as {path.absolute()}."
            ) from None
        raise ValueError(f"is damaged, or is no {suffix} file ({error}). Save it again.") from None
