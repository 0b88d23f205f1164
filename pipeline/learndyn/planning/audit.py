"""The checks on each point of a grid: whether it defines a model, and which of its settings have an effect."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from learndyn.config.tables.chooser import TableName
from learndyn.model.parameters import LAST_COLUMN, NO_DATA, Parameter, beyond_rows, contradiction
from learndyn.model.point import Point
from learndyn.model.students import COMMITTEE
from learndyn.planning.blocks import Result, Rows, first_row, last_row
from learndyn.planning.grid import Grid, Points

LARGEST_SET = 1e11  # N × p: 12.5 GB even as bits
_HIDDEN = "is a keyword of one of your functions, and this model needs the parameter of that name. Rename the keyword."


def _is_harmless(parameter: Parameter, value: Any) -> bool:
    # The mean is what on-line learning and the complete set take anyway.
    return (parameter.name, value) == ("reduction", "mean") or value == parameter.default


class _Seen(NamedTuple):
    idle: tuple[str, ...]
    kind: Hashable
    result: Any


def _kind(point: Point) -> Hashable:
    """What the notes on a model depend on."""
    names = point.rule.name, point.labels.name, point.schedule.name
    kind = names, point.teacher_noise > 0, point.is_extended, point.spectrum, point.data
    if point.network != COMMITTEE:
        return kind
    # The notes on plateaus read the start and N. float() divides a block whose cells start differently.
    start = float(point.init_error), point.N
    return kind, start, point.activation, point.teacher_activation, point.units[1] > 1, point.complete_set


class Audit:
    """Looks at each point of a group as the planner walks over them."""

    def __init__(self, grid: Grid, simulated: bool) -> None:
        self.grid, self.sweep, self.simulated = grid, grid.sweep, simulated
        self.keywords = [name for name in self.sweep.given() if name in self.sweep.keywords or name == "margin"]
        # The last cell of each case, set of idle parameters and kind of model.
        self._situations: dict[tuple[int, tuple[str, ...], Hashable], int] = {}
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

    def _contradiction(self, point: Point) -> tuple[str, str] | None:
        """Why a cell defines no model. Raises where the whole sweep is at fault."""
        if problem := contradiction(point, self.simulated):
            if problem[0] == "reduction" and point.reduction is None:  # not stated, so no cell is at fault
                raise self.sweep.error(*problem)
            if problem[0] in self.sweep.keywords:
                raise self.sweep.error(problem[0], _HIDDEN)
        elif self.simulated and not point.complete_set and point.alpha > LARGEST_SET / point.N**2:
            raise self.sweep.error(
                "N" if "N" in self.sweep.given() else "alpha",
                f"a training set of N × p = {point.alpha * point.N**2:.3g} numbers is past the limit of "
                f"{LARGEST_SET:.0e}. Lower N or alpha, or use 'compute: theory'.",
            )
        return problem

    def map(self, function: Callable[[Point], Result]) -> Iterator[tuple[Rows, Result | str]]:
        """For all cells, in blocks: what a function gives for the point as engines get it, or why there is no model.

        Raises if no cell defines a model.
        """
        grid, per_case = self.grid, self.grid.size // len(self.grid.cases)

        def look(point: Point) -> tuple[str, str] | _Seen:
            if problem := self._contradiction(point):
                return problem
            idle = grid.idle(point)
            point = grid.plain(point) if idle else point
            return _Seen((*idle,), _kind(point), function(point))

        self._check_rows()
        for cells, seen in grid.in_blocks(look, np.arange(grid.size)):
            if isinstance(seen, _Seen):
                situation = first_row(cells) // per_case, seen.idle, seen.kind
                self._situations[situation] = max(last_row(cells), self._situations.get(situation, 0))
                yield cells, seen.result
            else:
                self._undefined[seen] = None
                yield cells, f"defines no model. {seen[0]}: {seen[1].rstrip('.')}"
        if not self._situations:
            raise self.sweep.error(*next(iter(self._undefined)))

    @functools.cached_property
    def typical(self) -> list[Point]:
        """After `map`: one point of each kind."""
        return list(Points(self.grid, np.array([*self._situations.values()])))

    def reach(self, name: str) -> str:
        """To which points a parameter applies."""
        if name in self.sweep.keywords or name == "margin":
            takers = [choice.name for choice in self.sweep.keywords.get(name, ())]
            return ", ".join(takers) or "rules that take it, such as perceptron"
        return dict(self.grid.scopes)[name].text

    def notes(self, refuse: bool = True) -> list[str]:
        """After `map`: which parameters affect only some. It may `refuse` a value that affects none."""
        notes = [
            f"some cells of the grid define no model and are left out, because of {name}" for name, _ in self._undefined
        ]
        own_settings = list(self.sweep.cases.values()) or [{}]
        for name in [*dict(self.grid.scopes), *self.keywords]:
            acts: dict[int | None, set[bool]] = {}  # by the case that sets it; None is the grid
            for (case, idle, _), point in zip(self._situations, self.typical, strict=True):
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
