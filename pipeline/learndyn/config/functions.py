"""The values of `rule`, `labels`, `schedule` and the activations, each of which may be a user's function."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from learndyn.config import values
from learndyn.functions.definition import Decorated, UserFunction
from learndyn.model.activations import ACTIVATIONS, TEACHER_ACTIVATIONS, activation, as_activation
from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.components import Component
from learndyn.model.rules import Rule, rule
from learndyn.model.schedules import SCHEDULES, as_schedule, schedule
from learndyn.model.teachers import TEACHERS, as_teacher, teacher

Choice = Rule | Component


class Kind(NamedTuple):
    """One kind of function. A store describes the user's ones in its `attribute`."""

    noun: str
    attribute: str
    builtins: Mapping[str, Choice]
    decorator: Callable[[Any], Decorated]
    as_choice: Callable[[Any], Choice]


KINDS = {
    "rule": Kind("rule", "rules", BUILTIN_RULES, rule, lambda frozen: frozen),
    "labels": Kind("teacher", "teachers", TEACHERS, teacher, as_teacher),
    "schedule": Kind("schedule", "schedules", SCHEDULES, schedule, as_schedule),
    "activation": Kind("activation", "activations", ACTIVATIONS, activation, as_activation),
    "teacher_activation": Kind("activation", "teacher_activations", TEACHER_ACTIVATIONS, activation, as_activation),
}


class Chooser:
    """Turns the values of one parameter into names, and keeps what they stand for."""

    def __init__(self, kind: Kind, from_file: Mapping[str, Decorated]) -> None:
        self.kind, self.from_file = kind, from_file
        self.own = [name for name, function in from_file.items() if function.signature.kind == kind.noun]
        self.used: dict[str, Choice] = {}

    def names(self, raw: Any) -> str | list[str]:
        """The name of one value, or those of an axis."""
        return list(map(self.name, raw)) if values.is_axis(raw) else self.name(raw)

    def name(self, raw: Any) -> str:
        raw = values.unboxed(raw)
        if isinstance(raw, UserFunction):
            return self._keep(self.kind.as_choice(raw))
        if callable(raw):
            return self.name(self.kind.decorator(raw).freeze())
        if isinstance(raw, str) and raw in self.from_file and raw not in (*self.own, *self.kind.builtins):
            noun = self.from_file[raw].signature.kind
            raise ValueError(f"'{raw}' is marked with @{noun}. Name a function with @{self.kind.noun} above it.")
        hint = "" if self.from_file else "For your own, name its file, as in 'rules: my_rules.py'."
        name = values.choice(raw, [*self.kind.builtins, *self.own], hint)
        if name in self.own:
            return self.name(dataclasses.replace(self.from_file[name].freeze(), name=name))
        return self._keep(self.kind.builtins[name])

    def _keep(self, choice: Choice) -> str:
        if isinstance(choice, Component) and self.kind.builtins.get(choice.name, choice) != choice:
            raise ValueError(f"'{choice.name}' is the name of a built-in {self.kind.noun}. Rename yours.")
        if self.used.setdefault(choice.name, choice) != choice:
            raise ValueError(f"two different {self.kind.noun}s are called '{choice.name}'. Rename one.")
        return choice.name
