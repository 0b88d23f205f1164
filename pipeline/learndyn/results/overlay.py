"""Lay one group of several stores over their joint grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from learndyn.config.values import written
from learndyn.engine.curves import Status
from learndyn.engine.groups import Group, group_of
from learndyn.exceptions import InputError
from learndyn.model.variables import BOUNDARIES, OVERLAPS, VARIABLES
from learndyn.planning.engines import engines
from learndyn.results import layout
from learndyn.results.joint_grid import Source, places
from learndyn.storage.datasets import coordinate, status_variables

ABSENT = "none of the merged stores has this point"
OUTDATED = "the merged stores' simulations give different estimates. Run one config with all of their seeds"

# What a store knows of a point. Where two differ in this, the higher counts; where they are equal, they must agree.
_NOTHING, _PENDING, _FAILED, _UNSUPPORTED, _ESTIMATED, _COMPUTED = range(6)
_KNOWLEDGE = {Status.PENDING: _PENDING, Status.FAILED: _FAILED, Status.UNSUPPORTED: _UNSUPPORTED}
_RANKS = np.array([_KNOWLEDGE.get(status, _COMPUTED) for status in Status], np.int8)
_RELATIVE, _ABSOLUTE = 1e-6, 1e-9  # rounding differs between machines, and grows along a trajectory
_STANDARD_ERRORS = 5  # another machine or release may draw other samples
_ANSWERS = (*BOUNDARIES, "lambda_ot_estimate", "value")  # of `phase` and of a search: they can have an uncertainty


def _differ(old: Any, new: Any, uncertainty: Any = 0.0) -> np.ndarray:
    allowed = _ABSOLUTE + _STANDARD_ERRORS * np.nan_to_num(uncertainty, posinf=1e300)
    return ~(np.isclose(old, new, _RELATIVE, allowed) | np.isnan(old) | np.isnan(new))


def _uncertainties_last(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: name.endswith("_uncertainty"))


def _boundary_of(variable: str) -> str:
    """The boundary that a variable of `phase` comes with."""
    named = (boundary for boundary in BOUNDARIES if variable.startswith(boundary))
    return next(named, "lambda_ot" if variable == "dip_threshold" else "lambda_opt")


def _search_rank(rank: np.ndarray, method: np.ndarray) -> np.ndarray:
    """An earlier release may have given a point to another engine. The one that is tried first counts higher."""
    for preference, engine in enumerate(reversed(engines("phase"))):
        rank = rank + preference * ((method == engine.name) & (rank == _COMPUTED))
    return np.where(method == "simulation", _ESTIMATED, rank)


class _Overlay:
    """The arrays of the merged group, to which the stores are added in turn."""

    def __init__(
        self, group: str, kind: Group, coords: dict[str, xr.Variable], inner: list[str], same_boundaries: bool
    ) -> None:
        self.group, self.kind, self.same_boundaries = group, kind, same_boundaries
        self.coords = coords
        self.axes = {n: np.atleast_1d(c.values) for n, c in self.coords.items() if c.dims == (n,) or n in inner}
        self.grid = tuple(name for name in self.axes if name not in inner)
        self.values: dict[str, np.ndarray] = {}
        self.attrs: dict[str, dict[str, Any]] = {}
        self.texts = [ABSENT, OUTDATED]
        self.status = self._filled("status", Status.PENDING, np.int8)
        self.reason = self._filled("status", 0, np.int32)
        self.rank = self._filled("status", _NOTHING, np.int8)
        self.boundary_ranks = {name: self.rank.copy() for name in BOUNDARIES if group == "phase"}
        self.outdated = self._filled("status", False, bool)
        self.label = kind.engine_label
        self.solvers: list[str] = []
        self.solved_by = self._filled("method", 0, np.int64)  # one bit for each of `solvers`
        self.approximate = self._filled("method", False, bool)

    def dims(self, name: str) -> tuple[str, ...]:
        if self.group == "phase":
            return (*self.grid, "error")
        if self.kind.is_search:
            return self.grid
        return self.grid + (
            () if name in layout.SOLVED_BY else VARIABLES[name].dims if name in VARIABLES else ("time",)
        )

    def _filled(self, name: str, value: Any, dtype: Any) -> np.ndarray:
        return np.full([len(self.axes[dim]) for dim in self.dims(name)], value, dtype)

    def _read(self, dataset: xr.Dataset, name: str, at: dict[str, np.ndarray]) -> tuple[Any, np.ndarray]:
        """A store's variable in the shape of the block that it fills, and that block's index."""
        dims = self.dims(name)
        values = dataset.variables[name].to_base_variable().set_dims(dims).values
        return np.ix_(*(at[dim] for dim in dims)), np.broadcast_to(values, [len(at[dim]) for dim in dims])

    def _conflict(self, source: Source, name: str, at: Any, differ: np.ndarray, old: Any, new: Any) -> InputError:
        first = tuple(np.argwhere(differ)[0])
        point = [f"{d}={written(self.axes[d][at[d][i]].item())}" for d, i in zip(self.dims(name), first, strict=True)]
        ours, theirs = (Status(v[first]).name.lower() if name == "status" else f"{v[first]:.9g}" for v in (new, old))
        return InputError(
            f"{source.name}: conflicts with an earlier store. At {', '.join(point)} its {self.group} has "
            f"{name} = {ours}, and the other has {theirs}. A point's value can depend on its list of times: "
            "run both with the same, or leave one out."
        )

    def _block(self, at: dict[str, np.ndarray]) -> Any:
        return np.ix_(*(at[dim] for dim in self.dims("status")))

    def _compare(self, source: Source, name: str, at: Any, differ: Any, rank: Any, ours: np.ndarray, new: Any) -> None:
        """Where two stores of equal rank differ, estimates are withdrawn and computed values are refused."""
        self.outdated[self._block(at)] |= differ & (rank == _ESTIMATED)
        if (differ := differ & (rank >= _COMPUTED)).any():
            raise self._conflict(source, name, at, differ, ours[self._block(at)], new)

    def _uncertainty(self, dataset: xr.Dataset, name: str, at: dict[str, np.ndarray]) -> Any:
        """Of the difference between a store's variable and ours; 0 if it has none."""
        if (name := f"{name.removesuffix('_estimate')}_uncertainty") not in dataset.data_vars:
            return 0.0
        index, new = self._read(dataset, name, at)
        return np.hypot(self.values[name][index], new)

    def _fill_gaps(self, name: str, index: Any, new: Any, where: Any = True) -> None:
        """Take the values that we lack. Our uncertainty there is cleared, so that the store's own fills it later."""
        is_taken = where & np.isnan(self.values[name][index]) & ~np.isnan(new)
        self.values[name][index] = np.where(is_taken, new, self.values[name][index])
        if (uncertainty := self.values.get(f"{name}_uncertainty")) is not None:
            uncertainty[index] = np.where(is_taken, np.nan, uncertainty[index])

    def _add_curves(self, source: Source, at: dict[str, np.ndarray], names: list[str]) -> None:
        """Where two stores agree, the earlier one's value stays, with its uncertainty."""
        dataset = source.datasets()[self.group]
        for name in _uncertainties_last(names):
            index, new = self._read(dataset, name, at)
            old = self.values[name][index]
            differ = _differ(old, new, self._uncertainty(dataset, name, at))
            if differ.any() and not name.endswith("_uncertainty"):
                raise self._conflict(source, name, at, differ, old, new)
            self._fill_gaps(name, index, new)

    def _add_found(self, source: Source, at: Any, rank: Any, names: list[str], better: Any, equal: Any) -> None:
        """Variables that go together: they replace ours where the store knows `better`."""
        dataset, block = source.datasets()[self.group], self._block(at)
        uncertainties = {
            name: np.where(rank >= _COMPUTED, self._uncertainty(dataset, name, at), 0.0) for name in self.values
        }
        is_sampled = np.any([uncertainty > 0 for uncertainty in uncertainties.values()], axis=0)
        for name in _uncertainties_last(names):
            old = self.values[name][block]
            new = self._read(dataset, name, at)[1] if name in dataset.data_vars else np.nan
            # What comes with a sampled answer moves with it, by an amount that is not known.
            is_compared = equal & (~is_sampled | (name in _ANSWERS))
            differ = is_compared & _differ(old, new, uncertainties[name])
            self._compare(source, name, at, differ, rank, self.values[name], new)
            self.values[name][block] = np.where(better, new, old)
            self._fill_gaps(name, block, new, equal)

    def _add_boundaries(self, source: Source, at: dict[str, np.ndarray], rank: np.ndarray) -> None:
        """The variables of one boundary go together, and a store that has not sought it leaves them alone."""
        dataset, block = source.datasets()["phase"], self._block(at)
        for boundary, ranks in self.boundary_ranks.items():
            names = [name for name in self.values if _boundary_of(name) == boundary]
            given = [self._read(dataset, name, at)[1] for name in names if name in dataset.data_vars]
            is_sought = np.isfinite(given).any(axis=0) | (boundary in source.phase_settings()["find"])
            better, equal = is_sought & (rank > ranks[block]), is_sought & (rank == ranks[block])
            self._add_found(source, at, rank, names, better, equal)
            ranks[block] = np.where(better, rank, ranks[block])

    def add(self, source: Source) -> None:
        dataset = source.datasets()[self.group]
        at = {name: places(source, name, axis) for name, axis in self.axes.items()}
        block, status = self._read(dataset, "status", at)
        rank = _RANKS[status]
        if self.kind.is_search:
            rank = _search_rank(rank, self._read(dataset, "method", at)[1])
        better, equal = rank > self.rank[block], rank == self.rank[block]
        if self.same_boundaries:
            self._compare(source, "status", at, equal & (status != self.status[block]), rank, self.status, status)
        else:  # a status may speak of a boundary that the other store has not sought
            better |= equal & (self.status[block] == Status.OK) & (status != Status.OK)

        derived = ("status", "reason", *OVERLAPS)
        names = [name for name in map(str, dataset.data_vars) if name.removesuffix("_uncertainty") not in derived]
        for name in names:
            if name not in self.values:
                self.values[name] = self._filled(name, np.nan, float)
            self.attrs[name] = dataset[name].attrs | self.attrs.get(name, {})
        if self.group == "phase":
            self._add_boundaries(source, at, rank)
        elif self.kind.is_search:
            self._add_found(source, at, rank, names, better, equal)
        else:
            self._add_curves(source, at, names)

        reason = len(self.texts) + self._read(dataset, "reason", at)[1]
        self.texts += layout.words(dataset["reason"]).tolist()
        for array, new in ((self.status, status), (self.reason, reason), (self.rank, rank)):
            array[block] = np.where(better, new, array[block])
        if self.label:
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
        self.solved_by[index] = np.where(better, bits, old) if self.kind.is_search else old | bits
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
        if self.label:
            codes, inverse = np.unique(self.solved_by, return_inverse=True)
            names = ["+".join(s for bit, s in enumerate(self.solvers) if code >> bit & 1) or "none" for code in codes]
            labels = np.array(names)[inverse].reshape(self.solved_by.shape)
            coords[self.label] = coordinate(self.label, self.dims(self.label), labels)
            if self.approximate.any():
                coords["approximate"] = coordinate("approximate", self.dims(self.label), self.approximate)
        return xr.Dataset(variables, coords)


def overlay(group: str, sources: Sequence[Source], coords: dict[str, xr.Variable]) -> xr.Dataset:
    """A merged group, in which `time` and `error` are dimensions even if they have a single value."""
    sources = [source for source in sources if group in layout.groups(source.tree)]
    attrs = sources[0].tree[group].attrs
    sought = {tuple(source.phase_settings()["find"]) for source in sources}
    coords = {name: c for name, c in coords.items() if not sources[0].lacks(name, group)}
    merged = _Overlay(
        group, group_of(group, attrs), coords, sources[0].inner, same_boundaries=group != "phase" or len(sought) == 1
    )
    for source in sources:
        merged.add(source)
    return merged.dataset().assign_attrs(attrs)
