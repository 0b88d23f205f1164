"""The marks that make a function a figure, a table or a claim."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import xarray as xr

Verdict = Literal["holds", "approximate", "differs"]


@dataclass(frozen=True)
class Entry:
    """A marked function, with what the report says of it."""

    kind: str
    function: Callable[..., Any]
    title: str = ""
    source: str = ""
    stated: str = ""
    expected: Verdict = "holds"

    @property
    def configs(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)

    @property
    def text(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    def __call__(self, stores: Mapping[str, xr.DataTree]) -> Any:
        return self.function(*(stores[name] for name in self.configs))


Mark = Callable[[Callable[..., Any]], Entry]


def figure(title: str) -> Mark:
    """Mark a function that returns a Matplotlib figure. It runs inside the project's style."""
    return lambda function: Entry("figure", function, title)


def table(title: str) -> Mark:
    """Mark a function that returns a `tables.Table`."""
    return lambda function: Entry("table", function, title)


def claim(source: str, stated: str, expected: Verdict = "holds") -> Mark:
    """Mark a function that returns a `findings.Finding`. The claim's id is `<part>_<function's name>`.

    `source` is the place in the paper and `stated` the value printed there. `expected` has no part in the
    verdict: the run fails if the two disagree.
    """
    return lambda function: Entry("claims", function, source=source, stated=stated, expected=expected)
