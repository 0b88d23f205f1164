"""Write the answer to a query as a file."""

import importlib
import uuid
from collections.abc import Collection
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import xarray as xr

from learndyn.exceptions import InputError, missing_extra
from learndyn.results import tables

_ENDINGS = {".csv": "csv", ".json": "json", ".txt": "table", ".nc": "netcdf", ".parquet": "parquet"}
_EXTRAS = {"netcdf": ("NetCDF", ("h5netcdf", "h5py")), "parquet": ("Parquet", ("pyarrow",))}


def choose_format(path: Path | None, format: str | None) -> str:
    """The format asked for, or the one that the file's name implies. Its extra must be installed."""
    implied = _ENDINGS.get(path.suffix.lower()) if path else None
    if path and format and implied not in (None, format, "table"):
        raise InputError(f"{path}: is not the name of a {format} file. Change its ending, or leave out --format.")
    if path and not (format or implied):
        raise InputError(f"{path}: does not say its format. End it in one of {', '.join(_ENDINGS)}, or give --format.")
    format = format or implied or "table"
    title, modules = _EXTRAS.get(format, ("", ()))
    try:
        for module in modules:
            importlib.import_module(module)
    except ImportError:
        raise missing_extra(f"Writing {title}", format) from None
    return format


def write_text(dataset: xr.Dataset, file: TextIO, format: str, hidden: Collection[Any] = ()) -> None:
    """Write a table, CSV or JSON. Only the table leaves out the `hidden` columns."""
    if format == "table":
        tables.write_table(dataset, file, hidden)
    else:
        {"csv": tables.write_csv, "json": tables.write_json}[format](dataset, file)


def _write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    flags = {  # CF wants them in the variable's own type
        name: variable.assign_attrs(flag_values=np.array(variable.attrs["flag_values"], variable.dtype))
        for name, variable in dataset.data_vars.items()
        if "flag_values" in variable.attrs
    }
    dataset.assign(flags).to_netcdf(path, engine="h5netcdf")


def _write_parquet(dataset: xr.Dataset, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    def table(block: tables.Block) -> pa.Table:
        columns = {
            name: pa.array(column, pa.string(), from_pandas=True) if column.dtype.kind in "UO" else pa.array(column)
            for name, column in block.items()
        }
        return pa.table(columns, metadata={key: str(value) for key, value in dataset.attrs.items()})

    blocks = tables.blocks(dataset)
    first = table(next(blocks))
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for block in blocks:
            writer.write_table(table(block))


def write_file(dataset: xr.Dataset, path: Path, format: str, hidden: Collection[Any] = ()) -> None:
    """Afterwards the file is whole, or as it was."""
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if format in _EXTRAS:
                {"netcdf": _write_netcdf, "parquet": _write_parquet}[format](dataset, temporary)
            else:
                with temporary.open("w", encoding="utf-8", newline="") as file:
                    write_text(dataset, file, format, hidden)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> InputError:
    """The complaint about an output that cannot be written."""
    return InputError(f"{path}: cannot be written ({error.strerror or error}). Name another place with -o.")
