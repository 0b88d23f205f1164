"""What an engine is asked for, and what it hands back."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from learndyn.model.point import Point
from learndyn.model.variables import OBSERVABLES, VARIABLES

# A point whose Q passes this has blown up. Unstable AdaTron has a good error at Q = 1e17.
LARGEST_Q = 1e30
BLOWN_UP = f"the weights blew up (Q > {LARGEST_Q:g}); lower eta or step, or raise weight_decay"


class Status(enum.IntEnum):
    """The numbers are part of the formats of stores and cache."""

    OK = 0
    DIVERGED = 1  # blew up, or has no steady state
    FAILED = 2  # an accident or a fault: never cached, so the next run tries again
    UNSUPPORTED = 3  # outside an engine's coverage or reach
    PENDING = 4
    UNBOUNDED = 5  # phase only: a boundary lies at λ = inf
    FLAT = 6  # phase only: the steady-state error does not depend on λ


@dataclass(frozen=True)
class Request:
    """What is wanted of every point.

    `times` ascend without repeats; only the last can be inf, the steady state. `field_density` is a
    histogram of (x/|J|, y) over `field_edges` in both. A phase engine gets times = (inf,) and an `error`.
    It finds λ_opt and λ_ot, unless `find` names one boundary: "lambda_opt", or "lambda_dip" with a `dip_depth`.
    A solver that gets an `error` may leave out the other errors.
    With the output "overlaps", `units` is the (K, M) of every point.
    """

    times: tuple[float, ...]
    outputs: frozenset[str] = frozenset()
    field_bins: int = 40
    field_range: float = 5.0
    error: str = ""
    find: str = ""
    dip_depth: float = 0.0
    units: tuple[int, int] = (1, 1)

    @property
    def wants_steady_state(self) -> bool:
        return self.times[-1] == np.inf

    @property
    def finite_times(self) -> tuple[float, ...]:
        return self.times[:-1] if self.wants_steady_state else self.times

    @property
    def horizon(self) -> float:
        """The last finite time, or 0."""
        return self.times[-1] if not self.wants_steady_state else (0.0, *self.times[-2:])[-2]

    @property
    def field_edges(self) -> np.ndarray:
        return np.linspace(-self.field_range, self.field_range, self.field_bins + 1)

    @property
    def has_large_outputs(self) -> bool:
        """Whether each time has an array, and not only numbers."""
        return not self.outputs.isdisjoint(("fields", "two_time"))

    def wants_train_loss(self, point: Point) -> bool:
        """Whether an engine is to measure `train_loss` on a finite set. At α = inf it is copied from `loss` later."""
        return point.rule.has_loss and (point.is_extended or "train_loss" in self.outputs)

    def shape(self, variable: str) -> tuple[int, ...]:
        """The shape of one point's values of a variable."""
        return tuple(len(DIMENSIONS[dim].labels(self)) for dim in VARIABLES[variable].dims)


class Dimension(NamedTuple):
    """A dimension within one point."""

    long_name: str
    labels: Callable[[Request], Any]


def _bin_centres(request: Request) -> np.ndarray:
    return np.round((request.field_edges[1:] + request.field_edges[:-1]) / 2, 12)


DIMENSIONS = {
    "time": Dimension("time", lambda request: request.times),
    "waiting_time": Dimension("earlier time s of a two-time function", lambda request: request.times),
    "x": Dimension("student's field over the length of the weights", _bin_centres),
    "y": Dimension("teacher's field", _bin_centres),
    "unit": Dimension("hidden unit", lambda request: range(request.units[0])),
    "other_unit": Dimension("second hidden unit of a pair", lambda request: range(request.units[0])),
    "teacher_unit": Dimension("teacher's hidden unit", lambda request: range(request.units[1])),
}


class Curves:
    """The results for a list of points, one row each. Whatever is not put stays NaN.

    `rows` and `when` are NumPy indices (an integer, a slice, a mask) into the points and the times.
    `reason` indexes `reasons`, whose first entry is empty.
    """

    def __init__(self, size: int, request: Request) -> None:
        self.request = request
        self.values: dict[str, np.ndarray] = {}
        self.status = np.zeros((size, len(request.times)), np.int8)
        self.reason = np.zeros(self.status.shape, np.int32)
        self.reasons = [""]
        self._codes = {"": 0}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], reasons: Sequence[str]) -> Curves:
        """Curves from stored arrays, `status` and `reason` among them. Their request is not known."""
        curves = cls(0, Request(()))
        curves.values = dict(arrays)
        curves.status, curves.reason = curves.values.pop("status"), curves.values.pop("reason")
        for text in reasons:
            curves.code(text)
        return curves

    @classmethod
    def joined(cls, parts: Sequence[Curves]) -> Curves:
        """The rows of several Curves of one request, in order."""
        ends = np.cumsum([len(part) for part in parts])
        shape = ends[-1], parts[0].status.shape[1]
        whole = cls.of({"status": np.zeros(shape, np.int8), "reason": np.zeros(shape, np.int32)}, ())
        whole.request = parts[0].request
        for part, end in zip(parts, ends, strict=True):
            whole.insert(slice(end - len(part), end), part)
        return whole

    def arrays(self) -> dict[str, np.ndarray]:
        """The inverse of `of`."""
        return {"status": self.status, "reason": self.reason, **self.values}

    def select(self, rows: np.ndarray) -> Curves:
        """A copy of some rows, given as a mask or as positions."""
        some = Curves.of({name: array[rows] for name, array in self.arrays().items()}, self.reasons)
        some.request = self.request
        return some

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, name: str) -> np.ndarray:
        """The array (rows, ...) of a variable, made if it is new."""
        if name not in self.values:
            self.values[name] = np.full((len(self), *self.request.shape(name)), np.nan)
        return self.values[name]

    def put(self, rows: Any, values: Mapping[str, ArrayLike], when: Any = slice(None)) -> None:
        """Store values. `when` does not apply to variables without a time."""
        for name, value in values.items():
            self[name][(rows, when) if VARIABLES[name].dims else rows] = value

    def code(self, reason: str) -> int:
        """The index of a text in `reasons`, to which it is added if new."""
        if reason not in self._codes:
            self._codes[reason] = len(self.reasons)
            self.reasons.append(reason)
        return self._codes[reason]

    def flag(self, rows: Any, status: Status, reason: str, when: Any = slice(None)) -> None:
        """Give a status with its cause and, if there is one, the mend. With OK this is a caveat on good values."""
        self.status[rows, when] = status
        self.reason[rows, when] = self.code(reason)

    def insert(self, rows: Any, other: Curves, chosen: Any = slice(None)) -> None:
        """Copy the `chosen` rows of `other` into `rows`."""
        for name, value in other.values.items():
            if name not in self.values:
                self.values[name] = np.full((len(self), *value.shape[1:]), np.nan)
            self.values[name][rows] = value[chosen]
        self.status[rows] = other.status[chosen]
        self.reason[rows] = np.array([self.code(text) for text in other.reasons])[other.reason[chosen]]

    def seal(self) -> Curves:
        """Apply what holds for all engines: the meaning of `diverged`, and no number without status OK."""
        if self.request.error:
            return self
        blown_up = np.maximum.accumulate(self["Q"] > LARGEST_Q, axis=1) & (self.status == Status.OK)
        if blown_up.any():
            self.status[blown_up] = Status.DIVERGED
            self.reason[blown_up] = self.code(BLOWN_UP)
        empty = np.isnan([self[name] for name in OBSERVABLES]).all(axis=0) & (self.status == Status.OK)
        if empty.any():
            self.status[empty] = Status.FAILED
            self.reason[empty] = self.code("the engine returned no number")
        if "time_reached" not in self.values:
            self["time_reached"][:] = self.request.times
        for name, value in self.values.items():
            dims = VARIABLES[name].dims
            if dims:
                value[self.status != Status.OK] = np.nan
            if "waiting_time" in dims:
                value.swapaxes(1, 2)[self.status != Status.OK] = np.nan
        return self
