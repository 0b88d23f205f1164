"""A table's cells as they were given, and the limits on its size. ValueError's text continues the table's name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from learndyn.model.spectra import MOST_MODES

MOST_NUMBERS = 10**8  # 0.8 GB
MOST_ROWS = MOST_MODES
MOST_COLUMNS = 5000  # decomposing the data takes rows × columns² steps
MOST_BYTES = 30 * MOST_NUMBERS  # unpacked; numpy.savetxt writes 26 for each number
BLOCK = 2**21  # cells that are converted at a time

_MOST_TEXT_COLUMNS = 10  # more cannot all be labels and ids, and text is slow to look through
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?"}
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand in some countries and one in others


def check_size(rows: int, columns: int, size: int = 0, *, is_whole: bool = True) -> None:
    """`size` is in bytes. Unless it `is_whole`, the table may go on."""
    has = "has" if is_whole else "has at least"
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Keep fewer, and give each example a row."
        )
    if rows > MOST_ROWS:
        raise ValueError(f"{has} {rows:,} rows, and the limit is {MOST_ROWS:,}. Keep fewer.")
    if rows * columns > MOST_NUMBERS:
        raise ValueError(
            f"{has} {rows:,} rows of {columns:,} columns, and the limit is {MOST_NUMBERS:,} numbers. "
            f"Keep at most {MOST_NUMBERS // columns:,} rows."
        )
    if size > MOST_BYTES:
        raise ValueError(f"{has} {size:,} bytes of content, and the limit is {MOST_BYTES:,}. Keep fewer rows.")


def cell(raw: Any, decimal: str = "") -> float | str:
    """A cell's number, NaN if it is missing, or else its text. 1,234 is a number only with this `decimal` mark."""
    text = unicodedata.normalize("NFC", raw.decode() if isinstance(raw, bytes) else str(raw)).strip()
    plain = text.lower().replace("−", "-")
    if plain in _MISSING:
        return np.nan
    if plain in ("true", "false"):
        return float(plain == "true")
    if not _NUMBER.fullmatch(plain) or (decimal not in plain and GROUPED.fullmatch(plain)):
        return text
    return float(plain.replace(",", "."))


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


@dataclass
class Sheet:
    """`numbers` is NaN where a cell is missing or holds text. That text is in `words`, by column, and "" elsewhere."""

    names: Sequence[str]  # "" for a column without one
    numbers: np.ndarray
    places: np.ndarray  # of the rows, in the `unit`
    unit: str = "row"
    words: dict[int, np.ndarray] = field(default_factory=dict)
    has_label: bool = False  # whether the last column was given as the label, as y is

    def column(self, column: int) -> str:
        """How messages name it."""
        if self.has_label:
            return "y" if column == len(self.names) - 1 else f"column {column + 1} of X"
        return f"column {quoted(self.names[column]) if self.names[column] else column + 1}"

    def text(self, column: int) -> np.ndarray:
        return self.words[column][: len(self.numbers)] if column in self.words else np.full(len(self.numbers), "")

    def error(self, row: int, column: int, message: str) -> ValueError:
        return ValueError(f"{self.unit} {self.places[row]}, {self.column(column)}: {message}")

    def bad_cell(self, row: int, column: int, mend: str = "") -> ValueError:
        """The complaint about a cell that holds no finite number. `mend` is for a column of text."""
        text, number = str(self.text(column)[row]), self.numbers[row, column]
        if np.isinf(number):
            return self.error(row, column, "is infinite. Write a finite number, or remove the row.")
        if not text:
            is_short = self.unit == "line" and np.isnan(self.numbers[row, column:]).all()
            cause = "has no value, or the line has too few cells" if is_short else "has no value"
            return self.error(row, column, f"{cause}. Fill it in, or remove the row.")
        if re.fullmatch(r"[-+]?\d{1,3}([.,' ]\d{3})+([.,]\d+)?", text):
            mend = "Write decimals with a point, no separator of thousands, and commas between the cells."
            return self.error(row, column, f"{quoted(text)} is ambiguous, or has a separator of thousands. {mend}")
        if row == 0 and self.unit == "line" and not any(self.names) and np.isfinite(self.numbers[1:, column]).all():
            mend = "If this line has the columns' names, begin each with a letter."
        elif not mend or np.isfinite(self.numbers[:, column]).any():
            mend = "Write one, or remove the row."
        return self.error(row, column, f"{quoted(text)} is not a number. {mend}")

    def check_numbers(self, columns: Sequence[int], mend: str = "") -> None:
        """Raise for the first cell of these columns that holds no finite number."""
        bad = ~np.isfinite(self.numbers)[:, columns]
        if bad.any():
            row, place = divmod(int(bad.argmax()), len(columns))
            raise self.bad_cell(row, columns[place], mend)

    def fill(self, blocks: Iterable[pd.DataFrame], decimal: str = ".") -> "Sheet":
        """Take the cells from blocks of rows, which may be fewer than there is room for."""
        end = 0
        for block in blocks:
            rows = slice(end, end := end + len(block))
            is_plain = np.array([dtype.kind in "biuf" for dtype in block.dtypes], bool)
            self.numbers[rows, is_plain] = block.iloc[:, is_plain].to_numpy(float, na_value=np.nan)
            for column in np.flatnonzero(~is_plain).tolist():
                self._convert(rows, column, block.iloc[:, column], decimal)
            if len(self.words) > _MOST_TEXT_COLUMNS:
                self.numbers, column = self.numbers[:end], sorted(self.words)[len(self.words) // 2]
                raise self.bad_cell(int(np.argmax(self.text(column) != "")), column, "Code the inputs as numbers.")
        self.numbers, self.places = self.numbers[:end], self.places[:end]
        return self

    def _convert(self, rows: slice, column: int, values: pd.Series, decimal: str) -> None:
        codes, distinct = pd.factorize(values.astype(object).map(_hashable, na_action="ignore"))
        cells = [*(one if isinstance(one, float) else cell(one, decimal) for one in distinct), np.nan]  # code -1
        self.numbers[rows, column] = np.array([np.nan if isinstance(one, str) else one for one in cells])[codes]
        if any(words := [one if isinstance(one, str) else "" for one in cells]):
            if column not in self.words:
                self.words[column] = np.full(len(self.numbers), "", object)
            self.words[column][rows] = np.array(words, object)[codes]

    @classmethod
    def empty(cls, names: Iterable[Any], rows: int) -> "Sheet":
        """With room for so many rows, if that is within the limits."""
        names = [unicodedata.normalize("NFC", str(name)).strip() for name in names]
        check_size(rows, len(names))
        return cls(names, np.empty((rows, len(names))), np.arange(1, rows + 1))


def _hashable(value: Any) -> Any:
    return value if isinstance(value, float | str | bytes) else str(value)
