"""Code that is written for one point, run on many points at once.

A block is a Point in which some numbers are Columns, each with one value for every cell of the block. A comparison
with a Column is an ordinary bool if it holds for all its values or for none. Any other use divides the block, and
the code runs again on each part. So the result is that of running it on every point, and an engine that only asks
whether `alpha < inf` is asked once for a million points.
"""

from __future__ import annotations

import functools
import heapq
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, TypeVar

import numpy as np

from learndyn.model.point import Point

Result = TypeVar("Result")
Rows = np.ndarray | int  # the places of a block's cells in some list, or of a single cell

SMALLEST_BLOCK = 64  # cells. Fewer are quicker one by one

_COMPARISONS = "eq ne lt le gt ge"
_OTHER_USES = (
    "abs neg pos add sub mul truediv floordiv mod divmod pow radd rsub rmul rtruediv rfloordiv rmod rdivmod rpow "
    "float int round trunc floor ceil hash repr format array"
)


class _Divide(BaseException):
    """The cells of a block must be treated apart, by their `labels`. No handler of errors is to catch this."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels


class Column:
    """The values of one parameter in the cells of a block. They are not all equal."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def _compare(self, other: Any, relation: Callable[[Any, Any], Any]) -> bool:
        holds = relation(self.values, other.values if isinstance(other, Column) else other)
        if holds.any() and not holds.all():
            raise _Divide(holds)
        return bool(holds[0])

    def _divide(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise _Divide(self.values)

    def __bool__(self) -> bool:
        return self._compare(0, operator.ne)


for _name in _COMPARISONS.split():
    setattr(Column, f"__{_name}__", functools.partialmethod(Column._compare, relation=getattr(operator, _name)))
for _name in _OTHER_USES.split():
    setattr(Column, f"__{_name}__", Column._divide)


def _number_or_column(values: np.ndarray) -> float | Column:
    return float(values[0]) if values.min() == values.max() else Column(values)


def grouped(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The rows that have each label, by ascending label."""
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(labels[order][1:] != labels[order][:-1]) + 1)


def first_row(rows: Rows) -> int:
    return rows if isinstance(rows, int) else int(rows[0])


def last_row(rows: Rows) -> int:
    return rows if isinstance(rows, int) else int(rows[-1])


def in_blocks(
    function: Callable[[Point], Result],
    kinds: np.ndarray,
    numbers: Mapping[str, np.ndarray],
    points: Callable[[np.ndarray], Iterable[Point]],
) -> Iterator[tuple[Rows, Result]]:
    """What a function without side effects gives for the rows of a list of points, in the order of the first rows.

    Rows with the same value in `kinds` differ only in their `numbers`. `points` gives the points of some rows.
    """
    is_single = np.ones(len(kinds), bool)
    done: list[tuple[Rows, Result]] = []
    pending = [(np.arange(len(kinds)), kinds)]
    while pending:
        rows, labels = pending.pop()
        if len(rows) < SMALLEST_BLOCK * max(len(np.unique(labels)), 1):
            continue
        parts = grouped(rows, labels)
        for part, point in zip(parts, points(np.array([part[0] for part in parts])), strict=True):
            columns: dict[str, Any] = {name: _number_or_column(values[part]) for name, values in numbers.items()}
            try:
                done.append((part, function(point._replace(**columns))))
                is_single[part] = False
            except _Divide as divide:
                pending.append((part, divide.labels))
            except (TypeError, AttributeError):  # a use that a Column lacks. A real fault shows again on one point
                continue
    singles = np.flatnonzero(is_single)
    one_by_one = zip(singles.tolist(), map(function, points(singles)), strict=True)

    def place(found: tuple[Rows, Result]) -> int:
        return first_row(found[0])

    return heapq.merge(sorted(done, key=place), one_by_one, key=place) if done else one_by_one


def points_of(block: Point, count: int) -> Iterator[Point]:
    """The points for which a block of so many cells stands."""
    fields = (value.values.tolist() if isinstance(value, Column) else itertools.repeat(value, count) for value in block)
    return map(tuple.__new__, itertools.repeat(Point), zip(*fields, strict=True))
