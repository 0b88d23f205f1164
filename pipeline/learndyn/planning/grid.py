"""The points of a Sweep, made on demand from their places in the grid."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np

from learndyn.config.sweep import Sweep
from learndyn.model.parameters import PARAMETERS, SEEDS
from learndyn.model.point import Point

SLAB = 20_000  # points in memory at a time
_DEFAULTS = Point._field_defaults


def seeds(sweep: Sweep, group: str) -> np.ndarray:
    """The (seed, noise_seed) pairs that each point of a group is run with."""
    values = [sweep.axes.get(name, [sweep.fixed.get(name, 0)]) if group == "simulation" else [0] for name in SEEDS]
    return np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(-1, 2)


class Grid:
    """The cells of a group in C order, seeds aside."""

    def __init__(self, sweep: Sweep, group: str) -> None:
        self.sweep = sweep
        self.axes = {name: values for name, values in sweep.dims(group).items() if name not in ("case", *SEEDS)}
        self.cases = [
            {n: v for n, v in (sweep.fixed | case).items() if sweep.belongs(n, group) and n not in SEEDS}
            for case in sweep.cases.values() or [{}]
        ]
        self.shape = (len(self.cases), *map(len, self.axes.values()))
        self.size = math.prod(self.shape)
        self.scopes = [(n, scope) for n in sweep.given() if n in PARAMETERS and (scope := PARAMETERS[n].scope)]

    def as_written(self, cells: np.ndarray) -> list[Point]:
        """The points with the values that the config gives them."""
        cases, *places = (index.tolist() for index in np.unravel_index(cells, self.shape))
        along = dict(zip(self.axes, places, strict=True))

        def column(name: str, default: Any = None) -> Iterator[Any]:
            if name in along:
                return map(self.axes[name].__getitem__, along[name])
            values = [case.get(name, default) for case in self.cases]
            return map(values.__getitem__, cases) if len(values) > 1 else itertools.repeat(values[0], len(cases))

        rules = [self.sweep.rules[name] for name in column("rule")]
        keywords = {name: list(column(name)) for rule in self.sweep.rules.values() for name in rule.keywords}
        arguments = [
            tuple([default if keywords[k][i] is None else keywords[k][i] for k, default in rule.keywords.items()])
            for i, rule in enumerate(rules)
        ]
        others = (column(name, _DEFAULTS[name]) for name in Point._fields[3:])
        return list(map(Point._make, zip(column("mode"), rules, arguments, *others, strict=True)))

    def idle(self, point: Point) -> list[str]:
        """The parameters that are set on a point but have no effect on it."""
        return [name for name, scope in self.scopes if not scope.holds(point)]

    def plain(self, point: Point) -> Point:
        """The point as engines get it: with whatever has no effect on it at its default."""
        idle = self.idle(point)
        return point._replace(**{name: _DEFAULTS[name] for name in idle}) if idle else point


class Points(Sequence[Point]):
    """Some cells of a grid, as points. A million of them take 8 MB here, and 400 MB as a list."""

    def __init__(self, grid: Grid, cells: np.ndarray) -> None:
        self.grid, self.cells = grid, cells

    def __len__(self) -> int:
        return len(self.cells)

    @overload
    def __getitem__(self, index: int) -> Point: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> Points: ...
    def __getitem__(self, index: Any) -> Point | Points:
        some = Points(self.grid, np.atleast_1d(self.cells[index]))
        return some if isinstance(index, slice | np.ndarray) else next(iter(some))

    def __iter__(self) -> Iterator[Point]:
        for start in range(0, len(self), SLAB):
            cells, order = np.unique(self.cells[start : start + SLAB], return_inverse=True)
            distinct = list(map(self.grid.plain, self.grid.as_written(cells)))
            yield from map(distinct.__getitem__, order.tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the points themselves, and not the whole grid."""
        return list, (list(self),)
