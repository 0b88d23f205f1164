"""Expand a Sweep into points, and refuse those that define no model or set a parameter in vain."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any

from learndyn.config.sweep import Sweep
from learndyn.model.parameters import PARAMETERS, SEEDS, contradiction
from learndyn.model.point import Point

_DEFAULTS = Point._field_defaults


def seeds(sweep: Sweep, group: str) -> list[tuple[int, ...]]:
    """The (seed, noise_seed) pairs that each point of a group is run with."""
    if group != "simulation":
        return [(0, 0)]
    return list(itertools.product(*(sweep.axes.get(name, [sweep.fixed.get(name, 0)]) for name in SEEDS)))


def _as_written(sweep: Sweep, group: str) -> Iterator[Point]:
    """The points in C order of the group's dimensions, seeds aside."""
    axes = {name: values for name, values in sweep.dims(group).items() if name not in ("case", *SEEDS)}
    for case in sweep.cases.values() or [{}]:
        fixed = {n: v for n, v in (sweep.fixed | case).items() if sweep.belongs(n, group) and n not in SEEDS}
        constants = {n: v for n, v in (_DEFAULTS | fixed).items() if n not in axes}
        position = {name: i for i, name in enumerate([*axes, *constants])}
        tail = tuple(constants.values())
        mode, rule_name = position["mode"], position["rule"]
        others = operator.itemgetter(*(position[name] for name in Point._fields[3:]))
        for head in itertools.product(*axes.values()):
            row = head + tail
            rule = sweep.rules[row[rule_name]]
            arguments = [row[position[k]] if k in position else default for k, default in rule.keywords.items()]
            yield Point._make((row[mode], rule, tuple(arguments), *others(row)))


def _is_harmless(name: str, value: Any) -> bool:
    # The mean is what on-line learning and the complete set take anyway.
    return value == PARAMETERS[name].default or (name, value) == ("reduction", "mean")


def expand(sweep: Sweep, group: str) -> tuple[list[Point], list[str]]:
    """A group's points, with the parameters that have no effect on each at their defaults; and notes on those."""
    scopes = [(n, scope) for n in sweep.given() if n in PARAMETERS and (scope := PARAMETERS[n].scope)]
    effective, idle = set(), set()
    points = []
    for written in _as_written(sweep, group):
        if problem := contradiction(written):
            raise sweep.error(*problem)
        point = written
        for name, scope in scopes:
            if scope.holds(written):
                effective.add(name)
            elif (value := getattr(written, name)) != _DEFAULTS[name]:
                point = point._replace(**{name: _DEFAULTS[name]})
                if not _is_harmless(name, value):
                    idle.add(name)
        points.append(point)
    notes = []
    for name, scope in scopes:
        if name in idle and name not in effective:
            raise sweep.error(name, f"has no effect here, as it applies only to {scope.text}. Remove it.")
        if name in idle:
            notes.append(f"{name} applies only to {scope.text}; the other points do not depend on it")
    return points, notes + _keyword_notes(sweep)


def _keyword_notes(sweep: Sweep) -> list[str]:
    notes = []
    for name in sweep.given():
        if name not in PARAMETERS or name == "margin":
            takers = [rule.name for rule in sweep.rules.values() if name in rule.keywords]
            values = [*sweep.axes.get(name, ()), *(s[name] for s in (sweep.fixed, *sweep.cases.values()) if name in s)]
            if not takers and any(values):
                raise sweep.error(name, "has no effect here, as no rule in use takes it. Remove it.")
            if takers and len(takers) < len(sweep.rules):
                notes.append(f"{name} applies only to {', '.join(takers)}; the other rules do not depend on it")
    return notes
