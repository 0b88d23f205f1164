"""The results of one GroupPlan, by their places in the grid.

A table holds only where each row is: in which piece, at which position. The pieces of a large table stay in
their cache files, and its arrays are Dask arrays that read one block at a time, so a store may exceed memory.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from learndyn.engine.curves import Curves, Status
from learndyn.model.variables import OBSERVABLES, VARIABLES
from learndyn.planning.blocks import grouped
from learndyn.planning.plan import EnginePlan, GroupPlan
from learndyn.storage.chunks import chunk_shape

MOST_IN_MEMORY = 2**25  # bytes


def bytes_per_point(group_plan: GroupPlan) -> int:
    """About what one point's results take, uncompressed."""
    names = [*OBSERVABLES, "time_reached", *(n for n, v in VARIABLES.items() if v.output in group_plan.request.outputs)]
    return 5 * len(group_plan.request.times) + 8 * sum(math.prod(group_plan.request.shape(name)) for name in names)


@dataclass(frozen=True)
class _Piece:
    arrays: dict[str, Any]  # each can be indexed by an array of positions
    reasons: list[str]


class Table:
    """Filled engine by engine. A row that nothing is placed in is `pending`."""

    def __init__(self, group_plan: GroupPlan, *, in_memory: bool = False) -> None:
        self._request = group_plan.request  # and not the plan, whose points a pickle would write out
        self.is_lazy = (
            not in_memory
            and bytes_per_point(group_plan) * group_plan.cell_count * group_plan.seed_count > MOST_IN_MEMORY
        )
        self.names: set[str] = set()  # of the variables that some row has
        self._pieces: list[_Piece] = []
        self._texts = {""}
        self._places = np.zeros((group_plan.cell_count, group_plan.seed_count, 2), np.int32)  # (piece, position)
        self._pending = self._flagged(Status.PENDING, "not computed yet; run the config again")
        for reason, cells in group_plan.unsupported.items():
            self._places[cells] = self._flagged(Status.UNSUPPORTED, reason), 0
            self._texts.add(reason)

    def _add(self, arrays: dict[str, Any], reasons: list[str]) -> int:
        self._pieces.append(_Piece(arrays, reasons))
        return len(self._pieces) - 1

    def _flagged(self, status: Status, reason: str) -> int:
        flags = Curves(1, self._request)
        flags.flag(0, status, reason)
        return self._add(flags.arrays(), flags.reasons)

    def fill(self, engine_plan: EnginePlan, found: Any, failures: dict[int, str] | None = None) -> None:
        """Place results: each of `found` is (rows, Curves), and may add (their file's arrays, positions)."""
        places = np.zeros((len(engine_plan.keys), 2), np.int32)
        for rows, curves, *stored in found:
            arrays, positions = stored[:2] if stored and self.is_lazy else (curves.arrays(), np.arange(len(curves)))
            places[rows, 0], places[rows, 1] = self._add(arrays, curves.reasons), positions
            self.names.update(curves.values)
            self._texts.update(curves.reasons[code] for code in np.unique(curves.reason))
        pieces: dict[str, int] = {}
        for row, reason in (failures or {}).items():
            if places[row, 0] == self._pending:
                places[row, 0] = pieces[reason] = pieces.get(reason) or self._flagged(Status.FAILED, reason)
        self._texts.update(pieces, self._pieces[self._pending].reasons * bool((places[:, 0] == self._pending).any()))
        self._places[engine_plan.cells] = places.reshape(-1, engine_plan.seed_count, 2)[engine_plan.sources]

    @property
    def has_pending(self) -> bool:
        return bool((self._places[..., 0] == self._pending).any())

    @property
    def texts(self) -> list[str]:
        """The reasons that occur, which `reason` indexes. Sorted, so that it does not matter what finished first."""
        return sorted(self._texts)

    def take(self, name: str, rows: np.ndarray, inner: tuple[int, ...], dtype: type) -> np.ndarray:
        """A variable's values in some rows of the grid."""
        pieces, positions = self._places.reshape(-1, 2)[rows].T
        values: np.ndarray = np.full((len(rows), *inner), np.nan if dtype is float else 0, dtype)
        numbers = {text: number for number, text in enumerate(self.texts)} if name == "reason" else {}
        for chosen in grouped(np.arange(len(rows)), pieces):
            piece = self._pieces[pieces[chosen[0]]]
            if name in piece.arrays:
                found = piece.arrays[name][positions[chosen]]
                found = np.array([numbers.get(text, 0) for text in piece.reasons])[found] if numbers else found
                if found.ndim != values.ndim:
                    found = found.reshape(-1, *inner)
                place: Any = chosen, *map(slice, found.shape[1:])  # a machine with fewer units leaves NaN
                values[place] = found
        return values

    def array(self, name: str, sizes: dict[str, int], inner: dict[str, int]) -> Any:
        """A variable over the grid's dimensions and those within a point."""
        dtype = {"status": np.int8, "reason": np.int32}.get(name, float)
        column = _Column(self, name, tuple(sizes.values()), tuple(inner.values()), dtype)
        if not self.is_lazy:
            return column[(slice(None),) * column.ndim]
        import dask.array

        chunks = chunk_shape((*sizes, *inner), column.shape)
        return dask.array.from_array(column, chunks, name=False, fancy=False, meta=np.empty((0,) * column.ndim, dtype))


class _Column:
    """One variable of a table, as an array that can be sliced."""

    def __init__(self, table: Table, name: str, outer: tuple[int, ...], inner: tuple[int, ...], dtype: type) -> None:
        self.table, self.name, self.outer, self.inner, self.kind = table, name, outer, inner, dtype
        self.shape, self.ndim, self.dtype = outer + inner, len(outer + inner), np.dtype(dtype)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        rows = np.zeros((), int)
        for size, chosen in zip(self.outer, index, strict=False):
            rows = np.add.outer(rows * size, np.arange(size)[chosen])
        values = self.table.take(self.name, rows.ravel(), self.inner, self.kind).reshape(rows.shape + self.inner)
        return values[(..., *index[len(self.outer) :])]
