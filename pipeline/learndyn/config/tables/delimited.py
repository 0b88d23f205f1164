"""Read a table from a text file as people save it. Its first lines show the layout, and pandas reads the rest."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from learndyn.config.tables.sheet import BLOCK, GROUPED, MOST_COLUMNS, Sheet, cell, check_size

NOT_TEXT = "holds text that is not UTF-8, or no text. Save it as 'CSV UTF-8', or give it the ending of its format."
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = ",;\t| "
_HEAD = 200 * MOST_COLUMNS  # characters that show the layout
_HEAD_CELLS = 20_000
# Before 3.1, pandas gets a number's last digit right only when asked. Later it warns if it is asked.
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}


class _Layout(NamedTuple):
    separator: str
    decimal: str
    names: list[str]
    start: int  # the number of lines above the first row


def _open(path: Path) -> TextIO:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig")


def _split(head: str, separator: str) -> dict[int, list[str]]:
    """The cells of the first lines that hold any, by the number of lines above them."""
    lines = (f"{line.strip()}\n" for line in io.StringIO(head)) if separator == " " else io.StringIO(head)
    reader, found = csv.reader(lines, delimiter=separator, skipinitialspace=True), {}
    above = count = 0
    try:
        for cells in reader:
            cells = [text.strip() for text in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                found[above] = cells
            above, count = reader.line_num, count + len(cells)
            if count > _HEAD_CELLS and len(found) > 20:
                break
    except csv.Error:  # a line that this separator does not cut is too long for a cell
        pass
    return found


def _numbers(cells: list[str]) -> list[float]:
    return [value for value in map(cell, cells) if isinstance(value, float) and value == value]


def _is_header(cells: list[str]) -> bool:
    """Names are mostly text, but pandas calls the columns of an array 0, 1, 2, ..."""
    numbers, words = _numbers(cells), sum(isinstance(cell(text), str) for text in cells)
    counted = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], enumerate(numbers)))
    is_whole = all(text.isdigit() for text in cells if _numbers([text]))
    return words > len(numbers) or (is_whole and counted >= max(3, len(numbers) - 1))


def _decimal_mark(cells: list[str], separator: str) -> str:
    """The one that most numbers show beyond doubt. Where none does, a 1,234 or 1.234 is left to be refused."""
    marked = [text for text in cells if ("," in text or "." in text) and _numbers([text])]
    sure = Counter("," if "," in text else "." for text in marked if not GROUPED.fullmatch(text))
    if sure:
        return sure.most_common(1)[0][0]
    return "," if separator == ";" and any("." in text for text in marked) else "."


def _layout(head: str) -> _Layout:
    splits = {separator: _split(head, separator) for separator in _SEPARATORS}

    def merit(separator: str) -> tuple[int, int]:
        """The most numbers, with the least left over: commas too cut two numbers out of 1,5;2,5."""
        cells = [text for row in list(splits[separator].values())[-10:] for text in row]
        numbers = len(_numbers(cells))
        return numbers, -len(cells) if numbers else len(cells)

    separator = max(_SEPARATORS, key=merit)
    if not (lines := splits[separator]):
        raise ValueError("holds no table. Give a file with a row on each line.")
    width = Counter(map(len, reversed(lines.values()))).most_common(1)[0][0]
    check_size(0, width)
    names: list[str] = []
    start = 0
    for start, cells in lines.items():  # noqa: B007
        filled = [text for text in cells if text]
        is_title = isinstance(cell(filled[0]), str) and 2 * len(_numbers(cells)) < width
        if names and not (is_title and names[0].startswith("#")):  # a later comment may be the header
            break
        if len(filled) >= max(width - 1, 2) - (cells[0] == "" and width > 3) and _is_header(cells):
            if len(cells) <= 1.5 * width:
                names = cells
        elif not is_title:
            break
    else:
        raise ValueError("has no rows of numbers. Give a file with a row on each line.")
    if names:
        names = [names[0].lstrip("# ") or names[0], *names[1:]][names[0] == "#" and len(names) > width :]
        if len(names) == width - 1:  # R gives the row names no heading
            names = ["", *names]
    cells = [text for above, row in lines.items() if above >= start for text in row]
    return _Layout(separator, _decimal_mark(cells, separator), names or [""] * width, start)


def _count_lines(path: Path, layout: _Layout) -> int:
    """It stops at the limits, so that too large a file is neither parsed nor unpacked to its end."""
    lines = size = 0
    with _open(path) as file:
        while text := file.read(2**22):
            if "\0" in text:
                raise ValueError("is damaged: it holds zero bytes among its text. Save it again.")
            lines, size = lines + text.count("\n"), size + len(text)
            check_size(lines - layout.start, len(layout.names), size, is_whole=False)
    return lines - layout.start + 1


def _blocks(file: TextIO, layout: _Layout, places: np.ndarray) -> Iterator[pd.DataFrame]:
    """The rows that are not empty. The numbers of their lines are written into `places`."""
    width = len(layout.names)

    def too_long(line: int) -> ValueError:
        return ValueError(
            f"line {line}: has more than the table's {width} cells. Remove the others, and put quotes around any "
            f"cell that holds a {layout.separator!r}."
        )

    for _ in range(layout.start):
        file.readline()
    above, end = layout.start, 0
    while lines := list(itertools.islice(file, BLOCK // width)):
        # pandas takes the width from the first line. One cell to spare allows a separator at the end of each.
        spare = layout.separator.join("0" * (width + 1))
        try:
            block = pd.read_csv(
                io.StringIO("".join([f"{spare}\n", *lines])),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal,
                header=0,
                names=range(width + 1),
                index_col=False,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                **_EXACT,
            )
        except pd.errors.ParserError as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise too_long(above + int(found[1]) - 1) from None
            found = re.search(r"starting at row (\d+)", str(error))
            raise ValueError(f"line {above + int(found[1] if found else 1)}: a quote is not closed. Mend it.") from None
        given = block.notna().to_numpy()
        if given[:, width].any():
            raise too_long(above + 1 + int(given[:, width].argmax()))
        rows = np.flatnonzero(given.any(axis=1))
        places[end : end + len(rows)] = above + 1 + rows
        above, end = above + len(lines), end + len(rows)
        yield block.iloc[rows, :width]


def read_delimited(path: Path) -> Sheet:
    with _open(path) as file:
        head = file.read(_HEAD)
    if "\0" in head:
        raise ValueError(NOT_TEXT)
    if len(head) == _HEAD:
        head = head.rpartition("\n")[0]
        if not head:
            raise ValueError(f"has a line of over {_HEAD:,} characters. The limit is {MOST_COLUMNS:,} columns.")
    layout = _layout(head)
    sheet = Sheet.empty(layout.names, _count_lines(path, layout))
    sheet.unit = "line"
    with _open(path) as file:
        return sheet.fill(_blocks(file, layout, sheet.places), layout.decimal)
