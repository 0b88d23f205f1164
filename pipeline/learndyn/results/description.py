"""Describe a store: its axes, variables, statuses and provenance."""

import json
import math
import os
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from learndyn.config.functions import KINDS
from learndyn.config.values import listed, written
from learndyn.engine.curves import Status
from learndyn.results import layout
from learndyn.results.selection import ordered_dims
from learndyn.results.sources import Store, as_tree
from learndyn.results.tables import json_value, printable
from learndyn.storage.checksums import CheckedFiles
from learndyn.storage.status import Tally, abridged, remarks

_AS_JSON: tuple[str, ...] = ("config", "versions", "engines", "rule_digests", "merged_from", "tables")
_AS_JSON += tuple(kind.attribute for kind in KINDS.values())
_WIDTH = 110
_MAIN_DEFAULTS = ("N", "eta", "alpha", "weight_decay", "temperature", "init_norm", "inputs", "labels")


def _flag_counts(flags: xr.DataArray) -> dict[str, int]:
    codes = flags.values
    return {word: count for code, word in enumerate(layout.words(flags)) if (count := int(np.sum(codes == code)))}


def _group(dataset: xr.Dataset, inner: list[str]) -> dict[str, Any]:
    dims = ordered_dims(dataset)
    names = layout.in_order(dataset.data_vars)
    by_case = [n for n, c in dataset.coords.items() if c.dims == ("case",) and n not in ("case", *layout.SOLVED_BY)]
    facts: dict[str, Any] = {
        "points": math.prod(dataset.sizes[dim] for dim in dims if dim == "error" or dim not in inner),
        "axes": {dim: dataset[dim].values.tolist() for dim in dims},
        "fixed": {name: value for name, value in layout.fixed(dataset).items() if not dataset[name].ndim},
        "cases": {name: dataset[name].values.tolist() for name in by_case},
        "variables": {name: dataset[name].attrs.get("long_name", "") for name in names},
    }
    facts |= {"search": dict(dataset.attrs)} if "over" in dataset.attrs else {}
    flagged = [name for name in names if name not in ("status", "reason") and layout.is_coded(dataset[name])]
    facts["flags"] = {name: _flag_counts(dataset[name]) for name in flagged}
    if "status" in dataset:
        dataset = dataset[["status", "reason", *(name for name in layout.SOLVED_BY if name in dataset.coords)]].load()
        status = dataset["status"].values
        times = dataset["status"].dims.index("time") if "time" in dataset.dims else ()
        counts = {flag.name.lower(): int(np.sum(np.any(status == flag, axis=times))) for flag in Status}
        counts["ok"] = int(np.sum(np.all(status == Status.OK, axis=times)))
        facts["status"] = {word: count for word, count in counts.items() if count or word == "ok"}
        facts["remarks"] = [t._asdict() | {"status": t.status.name.lower()} for t in remarks(dataset)]
        for name in {"solver_used", "method"} & set(dataset.coords):
            solvers = dataset[name].values
            rough = dataset["approximate"].values if "approximate" in dataset.coords else np.zeros(solvers.shape, bool)
            facts["solved_by"] = [s for s in np.unique(solvers).tolist() if s != "none"]
            facts["approximate"] = np.unique(solvers[rough]).tolist()
    return facts


def _line(name: str, text: str) -> str:
    start = f"  {name:<19} "
    return textwrap.fill(printable(text), _WIDTH, initial_indent=start, subsequent_indent=" " * 22) or start


def _pairs(values: dict[str, Any], joint: str = " = ") -> str:
    return ", ".join(f"{name}{joint}{written(value)}" for name, value in values.items())


def _counts(name: str, counts: dict[str, int]) -> str:
    return _line(name, ", ".join(f"{count:,} {word}" for word, count in counts.items()))


def _question(search: dict[str, Any]) -> str:
    low, high = map(written, search["within"])
    at = f", at time {written(search['at'])}" if "at" in search else ""
    return f"{search['kind']} {search['target']} over {search['over']} from {low} to {high}{at}"


def _group_lines(name: str, facts: dict[str, Any]) -> list[str]:
    lines = ["", f"{name}: {facts['points']:,} point{'s' * (facts['points'] != 1)}"]
    lines += [_line("search", _question(facts["search"]))] if "search" in facts else []
    lines += [_line(dim, f"({len(values):,}) {listed(values)}") for dim, values in facts["axes"].items()]
    lines += [_line(name, f"by case: {listed(values)}") for name, values in facts["cases"].items()]
    lines += [_line("fixed", _pairs(facts["fixed"], "="))] * bool(facts["fixed"])
    lines.append(_line("variables", ", ".join(facts["variables"])))
    if solvers := facts.get("solved_by"):
        lines.append(_line("solved by", ", ".join(s + " (approximate)" * (s in facts["approximate"]) for s in solvers)))
    lines += [_counts(name, counts) for name, counts in facts["flags"].items() if counts]
    if "status" in facts:
        lines.append(_counts("status", facts["status"]))
        tallies = [Tally(Status[r["status"].upper()], r["reason"], r["points"]) for r in facts["remarks"]]
        lines += [_line("", line) for line in abridged(tallies)]
    return lines


def _table_line(record: dict[str, Any]) -> str:
    rows, columns = record["shape"]
    size = f"{rows:,} modes"
    if record["parameter"] == "data":
        kind = "two classes" if record["classes"] else "a real target"
        size = f"{rows:,} rows, N = {columns - 1:,}, {kind} (label_column={record['label_column']})"
    return _line(record["parameter"], f"{record['name']}: {size}, digest {record['digest'][:12]}")


def _provenance_lines(provenance: dict[str, Any], defaults: dict[str, Any]) -> list[str]:
    """What a reader asks first. The digests, revisions and counts are for programs, and are left to the JSON."""
    version, commit = provenance.get("versions", {}).get("learndyn"), provenance.get("commit", "")[:12]
    texts = {
        "config_file": provenance.get("config_file"),
        "merged_from": ", ".join(source["store"] for source in provenance.get("merged_from", ())),
        "learndyn": version and f"{version}, commit {commit}" if commit else version,
        "main defaults": _pairs({name: defaults[name] for name in _MAIN_DEFAULTS if name in defaults}, "="),
    }
    return [
        *(_line(name, text) for name, text in texts.items() if text),
        *map(_table_line, provenance.get("tables", ())),
        _line("the rest", "every default and version is in --format json, or under the keys of learndyn.info()"),
    ]


class Description(dict[str, Any]):
    """A dictionary of `groups`, `defaults` and `provenance` that prints as ``learndyn info`` does."""

    def __repr__(self) -> str:
        lines = [line for name, facts in self["groups"].items() for line in _group_lines(name, facts)]
        lines += ["", "provenance", *_provenance_lines(self["provenance"], self["defaults"])]
        if source := self["provenance"].get("rule_source"):
            lines += [
                "",
                "rule_source",
                *(f"  {printable(line.expandtabs(4))}".rstrip() for line in source.splitlines()),
            ]
        return "\n".join(lines[1:])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def to_json(self) -> str:
        """All of it, with inf as "inf" and NaN as null."""

        def valid(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: valid(item) for key, item in value.items()}
            return list(map(valid, value)) if isinstance(value, list) else json_value(value)

        return json.dumps(valid(self), indent=2, allow_nan=False)


def info(store: Store) -> Description:
    """Describe a store: axes, variables, counts of each status, and provenance. A path is checked for damage.

    Returns
    -------
    dict
        With the keys `groups`, `defaults` and `provenance`. It prints as ``learndyn info`` does. A point
        counts as ``ok`` if it is so at every time, and under each other status that it has at some time.
    """
    tree = as_tree(store)
    if isinstance(store, str | os.PathLike):
        CheckedFiles.of(Path(store).expanduser().absolute()).verify()
    inner = layout.inner(layout.keywords(tree))
    return Description(
        groups={group: _group(tree[group].to_dataset(), inner) for group in layout.groups(tree)},
        defaults=layout.defaults(tree),
        provenance={key: json.loads(value) if key in _AS_JSON else value for key, value in tree.attrs.items()},
    )
