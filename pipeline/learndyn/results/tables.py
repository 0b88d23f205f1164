"""A dataset as rows of text: an aligned table, CSV or JSON. Rows are made in blocks, so memory stays small."""

import csv
import json
import math
from collections.abc import Callable, Collection, Iterator
from typing import Any, TextIO

import numpy as np
import xarray as xr

from learndyn.config.values import written
from learndyn.results.layout import fixed, in_order, is_coded, look_up, words
from learndyn.results.selection import ordered_dims

_BLOCK = 50_000
Block = dict[str, np.ndarray]


def blocks(dataset: xr.Dataset) -> Iterator[Block]:
    """Columns of consecutive rows: coordinates first, and flags and reasons in words. There is at least one."""
    dims = ordered_dims(dataset)
    shape = tuple(dataset.sizes[dim] for dim in dims)
    axes = [dim for dim in dims if dim in dataset.coords]
    settings = [name for name in fixed(dataset) if not dataset[name].ndim]
    others = in_order(name for name in dataset.coords if name not in (*settings, *axes))
    names = [*settings, *axes, *others, *dataset.data_vars]
    for start in range(0, max(math.prod(shape), 1), _BLOCK):
        rows = np.arange(start, min(start + _BLOCK, math.prod(shape)))
        index = dict(zip(dims, np.unravel_index(rows, shape) if dims else (), strict=True))
        block = {}
        for name in names:
            variable = dataset[name]
            column = np.broadcast_to(variable.values[tuple(index[dim] for dim in variable.dims)], rows.shape)
            block[str(name)] = look_up(words(variable), column, math.nan) if is_coded(variable) else column
        yield block


def _rows(block: Block, cell: Callable[[Any], Any]) -> Iterator[tuple[Any, ...]]:
    return zip(*(map(cell, column.tolist()) for column in block.values()), strict=True)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run it as a formula
        return f"'{value}" if value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else value
    return "" if value != value else value


def write_csv(dataset: xr.Dataset, file: TextIO) -> None:
    """With every digit. A missing number is an empty cell."""
    writer = csv.writer(file, lineterminator="\n")
    for number, block in enumerate(blocks(dataset)):
        if not number:
            writer.writerow(block)
        writer.writerows(_rows(block, _csv_cell))


def json_value(value: Any) -> Any:
    """A number or text as JSON has it: inf is the string "inf", and NaN is null."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def write_json(dataset: xr.Dataset, file: TextIO) -> None:
    """A list with one object per row."""
    separator = "\n"
    file.write("[")
    for block in blocks(dataset):
        for row in _rows(block, json_value):
            file.write(separator + json.dumps(dict(zip(block, row, strict=True)), allow_nan=False))
            separator = ",\n"
    file.write("\n]\n")


def printable(text: str) -> str:
    """Text without the characters that would break a line or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _table_cells(column: np.ndarray, exact: bool) -> list[str]:
    if column.dtype.kind == "f":
        return [written(value) if exact else f"{value:.6g}" for value in column.tolist()]
    return [printable(str(value)) for value in column.tolist()]


def write_table(dataset: xr.Dataset, file: TextIO, hidden: Collection[Any] = ()) -> None:
    """For reading: values to 6 digits, and without the `hidden` columns or a `reason` that is empty throughout."""
    if "reason" in dataset and not dataset["reason"].values.any():
        hidden = [*hidden, "reason"]
    widths: dict[str, int] = {}
    for number, block in enumerate(blocks(dataset)):
        columns = []
        for name, column in block.items():
            if name not in hidden:
                cells = [name] * (not number) + _table_cells(column, exact=name in dataset.coords)
                width = widths[name] = max(widths.get(name, 0), *map(len, cells))
                columns.append(
                    [cell.rjust(width) if column.dtype.kind in "iuf" else cell.ljust(width) for cell in cells]
                )
        file.writelines("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))
