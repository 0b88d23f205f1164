"""A choice of the model, such as a teacher or a schedule, as an object.

A component holds a definition and no method of solution. An engine lists the names and traits that it can treat.
"""

from __future__ import annotations

import enum
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from learndyn.functions.definition import UserFunction


class Trait(enum.StrEnum):
    """What engines may rely on. The values go into messages."""

    HAS_TEACHER = "labels that come from the teacher"
    SINGLE_INDEX = "a function of the teacher's field"
    MULTI_INDEX = "a function of several fields"
    ACTIVATION = "an activation of your own"
    EXPLICIT = "a function of time"
    FROM_THEORY = "a rate that the theory supplies"
    MIXTURE = "labels that are drawn together with the inputs"
    TABLE = "a table of your own"
    CLASSES = "data with two classes"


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


def digest_of(numbers: np.ndarray) -> str:
    digest = hashlib.sha256(repr(numbers.shape).encode())
    digest.update(np.ascontiguousarray(numbers, "<f8").data)
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class InMemory:
    """Numbers that this process holds. `storage.copies` hands them to others through a file."""

    numbers: np.ndarray
    digest: str

    def __call__(self) -> np.ndarray:
        return self.numbers


@dataclass(frozen=True, kw_only=True)
class Tabulated(Component):
    """A spectrum or a data set of the user's. `read` gives its checked numbers, and can be pickled.

    A spectrum's columns are the variance and the teacher's power. Those of data are the inputs that vary, and then the
    label, which is ±1 for classes.
    """

    digest: str  # of those numbers
    shape: tuple[int, int]
    read: Callable[[], np.ndarray] = field(compare=False, repr=False)
    positive_share: float | None = field(default=None, compare=False)  # of the rows of data with two classes

    @property
    def key(self) -> object:
        return self.digest

    def is_among(self, accepted: frozenset[str]) -> bool:
        return not self.traits.isdisjoint(accepted)

    @classmethod
    def in_memory(cls, name: str, numbers: np.ndarray, *traits: Trait) -> Tabulated:
        numbers = np.ascontiguousarray(numbers, "<f8")
        digest, (rows, columns) = digest_of(numbers), numbers.shape
        read = InMemory(numbers, digest)
        return cls(name, frozenset({Trait.TABLE, *traits}), digest=digest, shape=(rows, columns), read=read)
