"""The points of a Sweep, made on demand from their places in the grid."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from learndyn.config.functions import Choice
from learndyn.config.sweep import Sweep
from learndyn.config.tables.chooser import TableName
from learndyn.engine.curves import Request
from learndyn.model.components import Component
from learndyn.model.costs import with_cost
from learndyn.model.data import size_of
from learndyn.model.parameters import COMPONENTS, LAST_COLUMN, NO_DATA, SEEDS, SET_BY_DATA
from learndyn.model.point import Point
from learndyn.model.teachers import FROM_DATA, fields_of
from learndyn.planning.blocks import Result, Rows, in_blocks, points_of

SLAB = 20_000  # points in memory at a time
_DEFAULTS = Point._field_defaults


def seeds(sweep: Sweep, group: str) -> np.ndarray:
    """The (seed, noise_seed) pairs that each point of a group is run with."""
    values = [sweep.axes.get(name, [sweep.fixed.get(name, 0)]) if group == "simulation" else [0] for name in SEEDS]
    return np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(-1, 2)


@functools.lru_cache(4096)
def _bound(component: Component, arguments: tuple[float, ...]) -> Component:
    return dataclasses.replace(component, arguments=arguments)


class Grid:
    """The cells of a group in C order, seeds aside."""

    def __init__(self, sweep: Sweep, group: str, request: Request) -> None:
        self.sweep, self.group = sweep, group
        self.axes = {name: values for name, values in sweep.dims(group).items() if name not in ("case", *SEEDS)}
        self.cases = [
            {n: v for n, v in (sweep.fixed | case).items() if sweep.belongs(n, group) and n not in SEEDS}
            for case in sweep.cases.values() or [{}]
        ]
        self.shape = (len(self.cases), *map(len, self.axes.values()))
        self.size = math.prod(self.shape)
        names = [name for name in sweep.given() if group not in sweep.searches or sweep.belongs(name, group)]
        if (search := sweep.searches.get(group)) and search.over != "time":
            # Whether a model is defined, and what has an effect on it, is the same throughout the range's inside.
            self.cases = [case | {search.over: search.middle} for case in self.cases]
            names.append(search.over)
        given = [sweep.parameters[name] for name in names]
        self.scopes = [(p.name, p.scope) for p in given if p.scope and (sweep.has_data or p.name not in SET_BY_DATA)]
        self.search = search
        self._fields = {p.name: p.sets[0] if p.sets else p.name for p in given}
        self._spellings = {p.sets[0]: (p.name, p.sets[1]) for p in given if p.sets}
        self._components: dict[str, Mapping[str, Any]] = {
            name: built_in | sweep.choices.get(name, {}) | {k.name: t for k, t in sweep.tables.items() if k[0] == name}
            for name, built_in in COMPONENTS.items()
        }
        self._real_axes = {
            name: np.array(values, float)
            for name, values in self.axes.items()
            if name in _DEFAULTS.keys() - {*sweep.keywords, *self._spellings} and sweep.parameters[name].kind is float
        }
        self._rules = sweep.rules
        if "train_loss" in request.outputs or request.error in ("loss", "train_loss"):
            self._rules = {name: with_cost(rule) for name, rule in self._rules.items()}

    def as_written(self, cells: np.ndarray) -> list[Point]:
        """The points with the values that the config gives them."""
        cases, *places = (index.tolist() for index in np.unravel_index(cells, self.shape))
        along = dict(zip(self.axes, places, strict=True))

        def column(name: str, default: Any = None) -> Iterator[Any]:
            if name in along:
                return map(self.axes[name].__getitem__, along[name])
            values = [case.get(name, default) for case in self.cases]
            return map(values.__getitem__, cases) if len(values) > 1 else itertools.repeat(values[0], len(cases))

        keywords = {name: list(column(name)) for name in self.sweep.keywords}

        def arguments(i: int, choice: Choice) -> tuple[float, ...]:
            return tuple([value if keywords[k][i] is None else keywords[k][i] for k, value in choice.keywords.items()])

        def field(name: str) -> Iterable[Any]:
            if name in keywords:  # the name is a function's, and so the parameter cannot be set
                return itertools.repeat(_DEFAULTS[name], len(cases))
            if name in COMPONENTS:
                chosen = enumerate(map(self._components[name].__getitem__, column(name, _DEFAULTS[name].name)))
                return [_bound(one, arguments(i, one)) if one.arguments else one for i, one in chosen]
            if name == "data" and self.sweep.has_data:
                labels = (
                    [LAST_COLUMN] * len(cases) if "label_column" in keywords else column("label_column", LAST_COLUMN)
                )
                names = zip(column(name, NO_DATA), labels, strict=True)
                return [self.sweep.tables.get(TableName(name, *pair)) for pair in names]
            if name == "data":
                return itertools.repeat(None, len(cases))
            if name == "teacher_hidden" and self.sweep.user_functions("labels"):
                teachers = zip(column(name), field("labels"), strict=True)
                return [given or fields_of(teacher) or _DEFAULTS[name] for given, teacher in teachers]
            if name in self._spellings:
                other, convert = self._spellings[name]
                pairs = zip(column(name, _DEFAULTS[name]), column(other), strict=True)
                return [value if spelt is None else convert(spelt) for value, spelt in pairs]
            return column(name, _DEFAULTS[name])

        rules = list(map(self._rules.__getitem__, column("rule")))
        columns = column("mode"), rules, itertools.starmap(arguments, enumerate(rules)), *map(field, Point._fields[3:])
        points = map(Point._make, zip(*columns, strict=True))
        return list(map(self._with_data, points) if self.sweep.has_data else points)

    def in_blocks(self, function: Callable[[Point], Result], cells: np.ndarray) -> Iterator[tuple[Rows, Result]]:
        """What a function gives for the points as written, by their places in `cells`. It may be given blocks."""
        kinds, *places = np.unravel_index(cells, self.shape)
        numbers = {}
        for (name, values), along in zip(self.axes.items(), places, strict=True):
            if name in self._real_axes:
                numbers[name] = self._real_axes[name][along]
            else:
                kinds = kinds * len(values) + along

        def points(rows: np.ndarray) -> Iterator[Point]:
            for start in range(0, len(rows), SLAB):
                yield from self.as_written(cells[rows[start : start + SLAB]])

        return in_blocks(function, kinds, numbers, points)

    def _with_data(self, point: Point) -> Point:
        """With what its data decide, if it has any."""
        if not point.data:
            return point
        _, N = size_of(point.data)
        point = point._replace(**{name: _DEFAULTS[name] for name in (*SET_BY_DATA, "teacher_hidden")})
        return point._replace(labels=FROM_DATA, N=N if self.group == "simulation" else point.N)

    def idle(self, point: Point) -> list[str]:
        """The parameters that are set on a point but have no effect on it."""
        return [name for name, scope in self.scopes if not scope.holds(point)]

    def plain(self, point: Point) -> Point:
        """The point as engines get it: with whatever has no effect on it at its default."""
        fields = [self._fields[name] for name in self.idle(point) if name != "label_column"]
        return self._with_data(point._replace(**{name: _DEFAULTS[name] for name in fields})) if fields else point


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

    def map(self, function: Callable[[Point], Result]) -> Iterator[tuple[Rows, Result]]:
        """What a function gives for the points, by their places. It may be given blocks."""
        return self.grid.in_blocks(lambda point: function(self.grid.plain(point)), self.cells)

    def _packed(self) -> tuple[list[tuple[Rows, Point]], np.ndarray]:
        cells, order = np.unique(self.cells, return_inverse=True)
        return list(self.grid.in_blocks(self.grid.plain, cells)), order

    def __iter__(self) -> Iterator[Point]:
        slabs = (self[start : start + SLAB] for start in range(0, len(self), SLAB))
        return itertools.chain.from_iterable(_unpacked(*slab._packed()) for slab in slabs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the blocks, and not the whole grid."""
        return _unpacked, self._packed()


def _unpacked(blocks: list[tuple[Rows, Point]], order: np.ndarray) -> list[Point]:
    distinct: dict[int, Point] = {}
    for rows, block in blocks:
        if isinstance(rows, int):
            distinct[rows] = block
        else:
            distinct.update(zip(rows.tolist(), points_of(block, len(rows)), strict=True))
    return list(map(distinct.__getitem__, order.tolist()))
