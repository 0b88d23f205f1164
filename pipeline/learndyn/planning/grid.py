"""The points of a Sweep, made on demand from their places in the grid, and the checks on each."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from learndyn.config.functions import Choice
from learndyn.config.sweep import Sweep
from learndyn.config.tables.chooser import TableName
from learndyn.engine.curves import Request
from learndyn.model.components import Component
from learndyn.model.costs import with_cost
from learndyn.model.data import size_of
from learndyn.model.parameters import (
    COMPONENTS,
    LAST_COLUMN,
    NO_DATA,
    SEEDS,
    SET_BY_DATA,
    Parameter,
    beyond_rows,
    contradiction,
)
from learndyn.model.point import Point
from learndyn.model.students import COMMITTEE
from learndyn.model.teachers import FROM_DATA, fields_of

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

    def __iter__(self) -> Iterator[Point]:
        for start in range(0, len(self), SLAB):
            cells, order = np.unique(self.cells[start : start + SLAB], return_inverse=True)
            distinct = list(map(self.grid.plain, self.grid.as_written(cells)))
            yield from map(distinct.__getitem__, order.tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the points themselves, and not the whole grid."""
        return list, (list(self),)


LARGEST_SET = 1e11  # N × p: 12.5 GB even as bits
_HIDDEN = "is a keyword of one of your functions, and this model needs the parameter of that name. Rename the keyword."


def _is_harmless(parameter: Parameter, value: Any) -> bool:
    # The mean is what on-line learning and the complete set take anyway.
    return (parameter.name, value) == ("reduction", "mean") or value == parameter.default


class Audit:
    """Looks at each point of a group as the planner walks over them."""

    def __init__(self, grid: Grid, simulated: bool) -> None:
        self.grid, self.sweep, self.simulated = grid, grid.sweep, simulated
        self.keywords = [name for name in self.sweep.given() if name in self.sweep.keywords or name == "margin"]
        self._situations: dict[tuple[Any, ...], Point] = {}  # by the case, the idle parameters and the kind of model
        self._undefined: dict[tuple[str, str], None] = {}  # the contradictions met, in order

    def _check_rows(self) -> None:
        """Refuse an alpha that none of its data sets can give. Where only some cannot, their cells are left out."""
        sweep, search = self.sweep, self.grid.search
        is_searched = search is not None and search.over == "alpha"
        reasons: dict[float, list[str | None]] = {}
        for case in self.grid.cases if sweep.has_data else ():
            given = {name: (value,) for name, value in case.items() if name not in sweep.keywords}
            given |= {name: axis for name, axis in self.grid.axes.items() if name not in sweep.keywords}
            alphas = search.within if search and is_searched else given.get("alpha", [math.inf])
            for pair in itertools.product(given.get("data", [NO_DATA]), given.get("label_column", [LAST_COLUMN])):
                data = sweep.tables.get(TableName("data", *pair))
                for alpha in alphas:
                    reasons.setdefault(alpha, []).append(beyond_rows(data, alpha) if data else None)
        for found in reasons.values():
            if is_searched and any(found):
                raise sweep.error(self.grid.group, f"within: alpha = {next(filter(None, found))}")
            if all(found):
                raise sweep.error("alpha", str(found[0]))

    def points(self) -> Iterator[Point | str]:
        """Every cell's point, as engines get it, or why it defines no model. Raises if none defines one."""
        grid, per_case = self.grid, self.grid.size // len(self.grid.cases)
        self._check_rows()
        for start in range(0, grid.size, SLAB):
            for cell, point in enumerate(grid.as_written(np.arange(start, min(start + SLAB, grid.size))), start):
                if problem := contradiction(point, self.simulated):
                    if problem[0] == "reduction" and point.reduction is None:  # not stated, so no cell is at fault
                        raise self.sweep.error(*problem)
                    if problem[0] in self.sweep.keywords:
                        raise self.sweep.error(problem[0], _HIDDEN)
                    self._undefined[problem] = None
                    yield f"defines no model. {problem[0]}: {problem[1].rstrip('.')}"
                    continue
                if self.simulated and not point.complete_set and point.alpha * point.N**2 > LARGEST_SET:
                    raise self.sweep.error(
                        "N" if "N" in self.sweep.given() else "alpha",
                        f"a training set of N × p = {point.alpha * point.N**2:.3g} numbers is past the limit of "
                        f"{LARGEST_SET:.0e}. Lower N or alpha, or use 'compute: theory'.",
                    )
                idle = grid.idle(point)
                point = grid.plain(point) if idle else point
                kind: Any = point.rule.name, point.labels.name, point.schedule.name, point.teacher_noise > 0
                kind += point.is_extended, point.spectrum, point.data
                if point.network == COMMITTEE:
                    kind += point.activation, point.teacher_activation, point.units[1] > 1, point.init_error, point.N
                    kind += (point.complete_set,)
                self._situations[cell // per_case, (*idle,), kind] = point
                yield point
        if not self._situations:
            raise self.sweep.error(*next(iter(self._undefined)))

    @property
    def typical(self) -> list[Point]:
        """After `points`: one of each kind."""
        return list(self._situations.values())

    def reach(self, name: str) -> str:
        """To which points a parameter applies."""
        if name in self.sweep.keywords or name == "margin":
            takers = [choice.name for choice in self.sweep.keywords.get(name, ())]
            return ", ".join(takers) or "rules that take it, such as perceptron"
        return dict(self.grid.scopes)[name].text

    def notes(self, refuse: bool = True) -> list[str]:
        """After `points`: which parameters affect only some. It may `refuse` a value that affects none."""
        notes = [
            f"some cells of the grid define no model and are left out, because of {name}" for name, _ in self._undefined
        ]
        own_settings = list(self.sweep.cases.values()) or [{}]
        for name in [*dict(self.grid.scopes), *self.keywords]:
            acts: dict[int | None, set[bool]] = {}  # by the case that sets it; None is the grid
            for (case, idle, _), point in self._situations.items():
                taken = {keyword for part in point.parts for keyword in part.keywords}
                takes = name in taken if name in self.keywords else name not in idle
                acts.setdefault(case if name in own_settings[case] else None, set()).add(takes)
            for setter, outcomes in acts.items():
                settings = self.sweep.fixed if setter is None else own_settings[setter]
                values = [settings[name]] if name in settings else self.sweep.axes.get(name, ())
                known = name in self.grid.axes or any(name in case for case in self.grid.cases)
                is_harmless = all(map(functools.partial(_is_harmless, self.sweep.parameters[name]), values))
                if known and outcomes == {False} and not is_harmless:
                    place = "here" if setter is None else f"in the case '{list(self.sweep.cases)[setter]}'"
                    if refuse:
                        raise self.sweep.error(
                            name, f"has no effect {place}, as it applies only to {self.reach(name)}. Remove it."
                        )
                    outcomes = {True, False}
                if known and values and len(outcomes) == 2:
                    notes.append(f"{name} applies only to {self.reach(name)}; the other points do not depend on it")
        return notes
