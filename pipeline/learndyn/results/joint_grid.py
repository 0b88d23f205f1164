"""The smallest grid that holds the points of several stores."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from learndyn.cluster import allocation
from learndyn.config.sweep import FIND
from learndyn.config.values import label, written
from learndyn.exceptions import InputError
from learndyn.model.parameters import PARAMETERS, SEEDS
from learndyn.results import layout
from learndyn.results.selection import ordered_dims

LEAST_FILLED = 0.05  # of a joint grid that is not small
_SMALL = 2e8  # bytes
_BYTES, _BYTES_WITH_SUMMARY = 9, 32  # of memory per value at the peak of a merge, as measured


@dataclass(frozen=True)
class Source:
    """A store to be merged, with the name that messages give it."""

    name: str
    tree: xr.DataTree
    keywords: Collection[str]  # of the functions of all the stores

    @property
    def inner(self) -> list[str]:
        return layout.inner(self.keywords)

    def datasets(self) -> dict[str, xr.Dataset]:
        """All groups but `summary`, which is computed afresh."""
        return {group: self.tree[group].to_dataset() for group in layout.groups(self.tree) if group != "summary"}

    def lacks(self, name: str, group: str) -> bool:
        """Whether a parameter cannot be a coordinate of a group."""
        return bool(layout.why_not_in(name, self.tree, group, self.keywords))

    def phase_settings(self) -> dict[str, Any]:
        """Which boundaries the store's config asks to `find`, and their `dip_depth` if it has one."""
        phase = json.loads(self.tree.attrs.get("config", "{}")).get("phase")
        return phase if isinstance(phase, dict) else {"find": list(FIND) if "phase" in self.tree.children else []}

    def coordinate(self, name: str) -> xr.Variable | None:
        """A coordinate, or a default as if it were one. None if it means nothing in this store."""
        datasets = self.datasets()
        for dataset in datasets.values():
            if name in dataset.coords:
                return dataset[name].variable.to_base_variable()
        is_idle = name in ("case", *self.inner, *layout.set_by_data(self.tree), *layout.of_absent_power_law(self.tree))
        if is_idle or all(self.lacks(name, group) for group in datasets):
            return None
        return xr.Variable((), self._default(name))

    def _default(self, name: str) -> Any:
        if name in self.keywords and name not in (*layout.keywords(self.tree), "margin"):
            return math.nan  # the keyword of a function that this store lacks
        defaults = layout.defaults(self.tree)
        if name in defaults:
            return defaults[name]
        if name == "reduction":
            return "none"
        if name == "batch_size" and (N := self.coordinate("N")) is not None and N.size == 1:
            return 10 * N.values.item()
        spellings = {name, *(p.name for p in PARAMETERS.values() if p.is_spelling_of(name))}
        spellings |= {sets[0]} if name in PARAMETERS and (sets := PARAMETERS[name].sets) else set()
        instead = "".join(f", in place of any {other}," for other in spellings - {name})
        raise InputError(
            f"{self.name}: has no single value of {name}, which another store sets. "
            f"Set {name} in its config{instead} and run that again."
        )


def _key(value: Any) -> Any:
    """Equal for values that are one label. NaN, which stands for "does not apply", is equal to itself here."""
    return None if value != value else label(value)


def _union(coordinates: Sequence[xr.Variable]) -> np.ndarray:
    """The first value of each label: numbers ascending, and words in the order of their first appearance."""
    values = np.concatenate([np.ravel(coordinate.values) for coordinate in coordinates])
    first: dict[Any, Any] = {}
    for value in values.tolist():
        first.setdefault(_key(value), value)
    return np.sort([*first.values()]) if values.dtype.kind in "iuf" else np.array([*first.values()])


def _by_case(name: str, sources: Sequence[Source], cases: np.ndarray) -> np.ndarray:
    found: dict[str, tuple[Any, str]] = {}
    for source in sources:
        own, coordinate = source.coordinate("case"), source.coordinate(name)
        if own is None or coordinate is None:
            continue
        if coordinate.dims == (name,):
            raise InputError(
                f"{name}: is an axis of {source.name}, and another store's cases set it. They cannot merge."
            )
        for case, value in zip(
            own.values.tolist(), np.broadcast_to(coordinate.values, own.shape).tolist(), strict=True
        ):
            known, origin = found.setdefault(case, (value, source.name))
            if _key(known) != _key(value):
                raise InputError(
                    f"case '{case}': has {name} = {written(known)} in {origin} and {written(value)} "
                    f"in {source.name}. Rename one of the two cases and run its config again."
                )
    absent = "" if name in PARAMETERS and PARAMETERS[name].kind is str else math.nan
    return np.array([found.get(case, (absent,))[0] for case in cases.tolist()])


def joint_coordinates(sources: Sequence[Source]) -> dict[str, xr.Variable]:
    """Every coordinate of the merged store, the axes in their order. What differs between stores becomes an axis."""
    attrs: dict[str, dict[str, Any]] = {}
    for dataset in (dataset for source in sources for dataset in source.datasets().values()):
        for name in [*ordered_dims(dataset), *dataset.coords]:
            attrs.setdefault(name, dataset[name].attrs)
    for source in sources:
        coordinates = {name for dataset in source.datasets().values() for name in dataset.coords}
        for name in coordinates.intersection(source.keywords) - {"margin", *layout.keywords(source.tree)}:
            raise InputError(f"{name}: is a parameter in {source.name}, and a keyword in another store. Rename that.")
    without = [source.name for source in sources if source.coordinate("case") is None]
    if "case" in attrs and without:
        raise InputError(f"{without[0]}: has no cases, and another store has. Give its config a case and run it again.")

    order = {"case": -1} | {name: place for place, name in enumerate((*SEEDS, *sources[0].inner), 1)}
    joint: dict[str, xr.Variable] = {}
    for name in sorted(attrs.keys() - set(layout.SOLVED_BY), key=lambda n: (order.get(n, 0), list(attrs).index(n))):
        found = [c for source in sources if (c := source.coordinate(name)) is not None]
        if name != "case" and any(c.dims == ("case",) for c in found):
            joint[name] = xr.Variable("case", _by_case(name, sources, joint["case"].values), attrs[name])
            continue
        if name in ("x", "y") and not all(c.equals(found[0]) for c in found):
            raise InputError(
                "field_density: has different bins in two stores. Give both the same field_bins and field_range."
            )
        values = _union([c for c in found if not _is_unset(c)])
        is_axis = len(values) > 1 or any(c.ndim for c in found)
        joint[name] = xr.Variable(name if is_axis else (), values if is_axis else values[0], attrs[name])
    if "waiting_time" in joint:
        joint["waiting_time"] = xr.Variable(
            ["waiting_time"] * joint["time"].ndim, joint["time"].values, attrs["waiting_time"]
        )
    return joint


def _is_unset(coordinate: xr.Variable) -> bool:
    return coordinate.ndim == 0 and _key(coordinate.values.item()) is None


def places(source: Source, name: str, axis: np.ndarray) -> np.ndarray:
    """Where a store's values lie on a joint axis. A keyword that its rules lack changes nothing, so it has them all."""
    coordinate = source.coordinate(name)
    if coordinate is None or _is_unset(coordinate):
        return np.arange(len(axis))
    position = {_key(value): place for place, value in enumerate(axis.tolist())}
    return np.array([position[_key(value)] for value in np.ravel(coordinate.values).tolist()])


def check_size(sources: Sequence[Source], coords: dict[str, xr.Variable]) -> None:
    """Refuse a joint grid that would not fit into memory, or is large and nearly empty, before any of it is made."""
    counts: dict[tuple[str, Any], int] = {}  # the values of each variable of each group
    axes: dict[str, dict[str, int]] = {}
    given = 0
    for source in sources:
        for group, dataset in source.datasets().items():
            grid = {n: c.size for n, c in coords.items() if c.dims == (n,) and not source.lacks(n, group)}
            axes[group] = {
                n: size for n, size in grid.items() if n not in source.inner or n in dataset["status"].coords
            }
            for name, variable in dataset.data_vars.items():
                dims = {*variable.dims, *dataset["status"].coords}
                counts[group, name] = math.prod(s for n, s in grid.items() if n not in source.inner or n in dims)
                given += variable.size
    values = sum(counts.values())
    needed = sum(n * (_BYTES_WITH_SUMMARY if group == "simulation" else _BYTES) for (group, _), n in counts.items())
    limit = allocation.memory() / 2
    is_sparse = needed > _SMALL and given < LEAST_FILLED * values
    if is_sparse or needed > limit:
        largest = axes[max(counts, key=counts.__getitem__)[0]]
        sizes = " × ".join(f"{size:,} {name}" for name, size in largest.items() if size > 1)
        cause = (
            f"the stores fill only {100 * given / values:.2g}% of it. Merge stores that differ in fewer parameters"
            if is_sparse
            else f"the limit here is {limit / 1e9:.2g} GB. Run one config with the whole grid, which reuses the cache"
        )
        raise InputError(f"The joint grid has {sizes}. It needs {needed / 1e9:,.1f} GB of memory, and {cause}.")
