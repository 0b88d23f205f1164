"""Refuse points that define no model or are past the limits, and parameters that are set in vain."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from learndyn.model.parameters import PARAMETERS, contradiction
from learndyn.model.point import Point
from learndyn.planning.grid import SLAB, Grid

LARGEST_SET = 1e11  # N × p: 12.5 GB even as bits


def _is_harmless(name: str, value: Any) -> bool:
    # The mean is what on-line learning and the complete set take anyway.
    return (name, value) == ("reduction", "mean") or (name in PARAMETERS and value == PARAMETERS[name].default)


class Audit:
    """Looks at each point of a group as the planner walks over them."""

    def __init__(self, grid: Grid, simulated: bool) -> None:
        self.grid, self.sweep, self.simulated = grid, grid.sweep, simulated
        self.keywords = [name for name in self.sweep.given() if name not in Point._fields]
        self._situations: set[tuple[int, str, tuple[str, ...]]] = set()  # (case, rule, idle parameters)

    def points(self) -> Iterator[Point]:
        """Every cell's point, as engines get it."""
        grid, per_case = self.grid, self.grid.size // len(self.grid.cases)
        for start in range(0, grid.size, SLAB):
            for cell, point in enumerate(grid.as_written(np.arange(start, min(start + SLAB, grid.size))), start):
                if problem := contradiction(point):
                    raise self.sweep.error(*problem)
                if self.simulated and not point.complete_set and point.alpha * point.N**2 > LARGEST_SET:
                    raise self.sweep.error(
                        "N" if "N" in self.sweep.given() else "alpha",
                        f"a training set of N × p = {point.alpha * point.N**2:.3g} numbers is past the limit of "
                        f"{LARGEST_SET:.0e}. Lower N or alpha, or use 'compute: theory'.",
                    )
                idle = grid.idle(point)
                self._situations.add((cell // per_case, point.rule.name, tuple(idle)))
                yield grid.plain(point) if idle else point

    def _reach(self, name: str) -> str:
        if name in self.keywords:
            takers = [rule.name for rule in self.sweep.rules.values() if name in rule.keywords]
            return ", ".join(takers) or "rules that take it, such as perceptron"
        return dict(self.grid.scopes)[name].text

    def notes(self) -> list[str]:
        """After `points`: which parameters affect only some. Raises for a value that affects none."""
        notes = []
        own_settings = list(self.sweep.cases.values()) or [{}]
        for name in [*dict(self.grid.scopes), *self.keywords]:
            acts: dict[int | None, set[bool]] = {}  # by the case that sets it; None is the grid
            for case, rule, idle in self._situations:
                takes = name in self.sweep.rules[rule].keywords if name in self.keywords else name not in idle
                acts.setdefault(case if name in own_settings[case] else None, set()).add(takes)
            for setter, outcomes in acts.items():
                settings = self.sweep.fixed if setter is None else own_settings[setter]
                values = [settings[name]] if name in settings else self.sweep.axes.get(name, ())
                known = name in self.grid.axes or any(name in case for case in self.grid.cases)
                if known and outcomes == {False} and not all(_is_harmless(name, value) for value in values):
                    place = "here" if setter is None else f"in the case '{list(self.sweep.cases)[setter]}'"
                    raise self.sweep.error(
                        name, f"has no effect {place}, as it applies only to {self._reach(name)}. Remove it."
                    )
                if known and values and len(outcomes) == 2:
                    notes.append(f"{name} applies only to {self._reach(name)}; the other points do not depend on it")
        return notes
