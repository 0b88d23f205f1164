"""A choice of the model, such as a teacher or a schedule, as an object.

A component holds a definition and no method of solution. An engine lists the names and traits that it can treat.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from learndyn.functions.definition import UserFunction


class Trait(enum.StrEnum):
    """What engines may rely on. The values go into messages."""

    HAS_TEACHER = "labels that come from the teacher"
    SINGLE_INDEX = "a function of the teacher's field"
    MULTI_INDEX = "a function of several fields"
    ACTIVATION = "an activation of your own"
    EXPLICIT = "a function of time"
    FROM_THEORY = "a rate that the theory supplies"


@dataclass(frozen=True)
class Component:
    """One value of a choice, such as `labels` or `schedule`. Engines know one without a `function` by its name."""

    name: str
    traits: frozenset[Trait] = field(default=frozenset(), compare=False)
    function: UserFunction | None = None
    arguments: tuple[float, ...] = ()  # the values of the function's keywords

    @classmethod
    def of(cls, function: UserFunction, *traits: Trait) -> Component:
        """The component that a function defines, with its keywords at their defaults."""
        return cls(function.name, frozenset(traits), function, tuple(function.keywords.values()))

    def __str__(self) -> str:
        return self.name

    @property
    def keywords(self) -> dict[str, float]:
        return self.function.keywords if self.function else {}

    @property
    def asks(self) -> frozenset[str]:
        """What its function asks for: `noise` or `norm`."""
        return self.function.asks if self.function else frozenset()

    @property
    def key(self) -> object:
        """What stands for it in the cache."""
        return (self.function.digest, self.arguments) if self.function else self.name

    def is_among(self, accepted: frozenset[str]) -> bool:
        """Whether it is one of some names and traits."""
        return (self.function is None and self.name in accepted) or not self.traits.isdisjoint(accepted)
