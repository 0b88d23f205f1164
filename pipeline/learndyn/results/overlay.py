"""Lay one group of several stores over their joint grid."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from learndyn.model.curves import Status
from learndyn.model.exceptions import InputError
from learndyn.model.variables import VARIABLES
from learndyn.results import layout
from learndyn.results.joint_grid import Source, places
from learndyn.sweep.datasets import coordinate, status_variables

MOST_VALUES = 10**8  # of one variable: merging works in memory
ABSENT = "none of the merged stores has this point"
OUTDATED = "the merged stores' simulations give different estimates. Run one config with all of their seeds"

# What a store knows of a point. Where two differ in this, the higher counts; where they are equal, they must agree.
_NOTHING, _PENDING, _FAILED, _UNSUPPORTED, _ESTIMATED, _COMPUTED = range(6)
_KNOWLEDGE = {Status.PENDING: _PENDING, Status.FAILED: _FAILED, Status.UNSUPPORTED: _UNSUPPORTED}
_RANKS = np.array([_KNOWLEDGE.get(status, _COMPUTED) for status in Status], np.int8)
_RELATIVE, _ABSOLUTE = 1e-6, 1e-9  # rounding differs between machines, and grows along a trajectory


class _Overlay:
    """The arrays of the merged group, to which the stores are added in turn."""

    def __init__(self, group: str, coords: dict[str, xr.Variable]) -> None:
        self.group = group
        self.coords = {name: c for name, c in coords.items() if not layout.why_not_in(name, group)}
        self.axes = {n: np.atleast_1d(c.values) for n, c in self.coords.items() if c.dims == (n,) or n in layout.INNER}
        self.grid = tuple(name for name in self.axes if name not in layout.INNER)
        self.values: dict[str, np.ndarray] = {}
        self.attrs: dict[str, dict[str, Any]] = {}
        self.texts = [ABSENT, OUTDATED]
        self.status = self._filled("status", Status.PENDING, np.int8)
        self.reason = self._filled("status", 0, np.int32)
        self.rank = self._filled("status", _NOTHING, np.int8)
        self.outdated = self._filled("status", False, bool)
        self.label = "method" if group == "phase" else "solver_used"
        self.solvers: list[str] = []
        self.solved_by = self._filled(self.label, 0, np.int64)  # one bit for each of `solvers`
        self.approximate = self._filled(self.label, False, bool)

    def dims(self, name: str) -> tuple[str, ...]:
        if self.group == "phase":
            return (*self.grid, "error")
        return self.grid + (
            () if name in layout.SOLVED_BY else VARIABLES[name].dims if name in VARIABLES else ("time",)
        )

    def _filled(self, name: str, value: Any, dtype: Any) -> np.ndarray:
        shape = [len(self.axes[dim]) for dim in self.dims(name)]
        if math.prod(shape) > MOST_VALUES:
            sizes = " × ".join(f"{size:,} {dim}" for dim, size in zip(self.dims(name), shape, strict=True))
            raise InputError(
                f"The joint grid has {sizes}, and the limit is {MOST_VALUES:,} values. "
                "Merge stores that differ in fewer parameters."
            )
        return np.full(shape, value, dtype)

    def _read(self, dataset: xr.Dataset, name: str, at: dict[str, np.ndarray]) -> tuple[Any, np.ndarray]:
        """A store's variable in the shape of the block that it fills, and that block's index."""
        dims = self.dims(name)
        values = dataset.variables[name].to_base_variable().set_dims(dims).values
        return np.ix_(*(at[dim] for dim in dims)), np.broadcast_to(values, [len(at[dim]) for dim in dims])

    def _conflict(self, source: Source, name: str, at: Any, differ: np.ndarray, old: Any, new: Any) -> InputError:
        first = tuple(np.argwhere(differ)[0])
        point = [
            f"{d}={layout.written(self.axes[d][at[d][i]].item())}" for d, i in zip(self.dims(name), first, strict=True)
        ]
        ours, theirs = (Status(v[first]).name.lower() if name == "status" else f"{v[first]:.9g}" for v in (new, old))
        return InputError(
            f"{source.name}: conflicts with an earlier store. At {', '.join(point)} its {self.group} has "
            f"{name} = {ours}, and the other has {theirs}. A point's value can depend on its list of times: "
            "run both with the same, or leave one out."
        )

    def add(self, source: Source) -> None:
        dataset = source.datasets()[self.group]
        at = {name: places(source, name, axis) for name, axis in self.axes.items()}
        block, status = self._read(dataset, "status", at)
        rank = _RANKS[status]
        if self.group == "phase":
            rank = np.where(self._read(dataset, "method", at)[1] == "simulation", _ESTIMATED, rank)
        better, equal = rank > self.rank[block], rank == self.rank[block]

        def compare(name: str, differ: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
            if name == "status" or self.group == "phase":
                self.outdated[block] |= differ & equal & (rank == _ESTIMATED)
                differ = differ & equal & (rank == _COMPUTED)
            if differ.any():
                raise self._conflict(source, name, at, differ, old, new)

        compare("status", status != self.status[block], self.status[block], status)
        for name in (str(name) for name in dataset.data_vars if name not in ("status", "reason")):
            if name not in self.values:
                self.values[name], self.attrs[name] = self._filled(name, np.nan, float), dataset[name].attrs
            index, new = self._read(dataset, name, at)
            old = self.values[name][index]
            compare(name, ~(np.isclose(old, new, _RELATIVE, _ABSOLUTE) | np.isnan(old) | np.isnan(new)), old, new)
            self.values[name][index] = np.where(better if self.group == "phase" else np.isnan(old), new, old)

        reason = len(self.texts) + self._read(dataset, "reason", at)[1]
        self.texts += layout.words(dataset["reason"]).tolist()
        for array, new in ((self.status, status), (self.reason, reason), (self.rank, rank)):
            array[block] = np.where(better, new, array[block])
        if self.group != "simulation":
            self._add_solvers(dataset, at, better)

    def _add_solvers(self, dataset: xr.Dataset, at: dict[str, np.ndarray], better: np.ndarray) -> None:
        index, labels = self._read(dataset, self.label, at)
        bits = np.zeros(labels.shape, np.int64)
        for label in np.unique(labels).tolist():
            for solver in sorted(set(label.split("+")) - {"none"}):
                self.solvers += [solver] * (solver not in self.solvers)
                bits[labels == label] |= 1 << self.solvers.index(solver)
        old = self.solved_by[index]
        # `auto` may take different solvers for different lists of times, and then a curve names both.
        self.solved_by[index] = np.where(better, bits, old) if self.group == "phase" else old | bits
        if "approximate" in dataset.coords:
            self.approximate[index] |= self._read(dataset, "approximate", at)[1]

    def dataset(self) -> xr.Dataset:
        outdated = self.outdated & (self.rank == _ESTIMATED)
        if outdated.any():
            self.status[outdated], self.reason[outdated] = Status.PENDING, self.texts.index(OUTDATED)
            for values in self.values.values():
                values[outdated] = np.nan
        variables = {name: xr.Variable(self.dims(name), v, self.attrs[name]) for name, v in self.values.items()}
        variables |= status_variables(self.group, self.dims("status"), self.status, self.reason, self.texts)
        used = {dim for variable in variables.values() for dim in variable.dims}
        coords = {name: c for name, c in self.coords.items() if name not in self.axes}
        coords |= {dim: xr.Variable(dim, self.axes[dim], self.coords[dim].attrs) for dim in self.axes if dim in used}
        if self.group != "simulation":
            codes, inverse = np.unique(self.solved_by, return_inverse=True)
            names = ["+".join(s for bit, s in enumerate(self.solvers) if code >> bit & 1) or "none" for code in codes]
            labels = np.array(names)[inverse].reshape(self.solved_by.shape)
            coords[self.label] = coordinate(self.label, self.dims(self.label), labels)
            if self.approximate.any():
                coords["approximate"] = coordinate("approximate", self.dims(self.label), self.approximate)
        return xr.Dataset(variables, coords)


def overlay(group: str, sources: Sequence[Source], coords: dict[str, xr.Variable]) -> xr.Dataset:
    """A merged group, in which `time` and `error` are dimensions even if they have a single value."""
    merged = _Overlay(group, coords)
    for source in sources:
        if group in source.tree.children:
            merged.add(source)
    return merged.dataset()
