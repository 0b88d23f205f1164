"""Make one item from its stores. An item that raises is recorded as such, so that the others and the report go on."""

import dataclasses
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from learndyn.paper.catalogue import Item
from learndyn.paper.entries import Entry
from learndyn.storage.files import write_atomically

Stores = Mapping[str, xr.DataTree]


def _describe(error: Exception, item: Item) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(item.path)]
    place = f" ({item.part}/{item.path.name}, line {lines[-1]})" if lines else ""
    return f"{type(error).__name__}: {error}{place}"


def _write(files: Mapping[str, bytes], out: Path) -> dict[str, Any]:
    for name, data in files.items():
        write_atomically(out / name, data)
    return {"files": list(files)}


def _figure(item: Item, stores: Stores, out: Path) -> dict[str, Any]:
    from learndyn.figures.style import render, style

    with style():
        figure = item.entries[0](stores)
    return _write({f"figures/{item.name}.{suffix}": render(figure, suffix) for suffix in ("png", "pdf")}, out)


def _table(item: Item, stores: Stores, out: Path) -> dict[str, Any]:
    table = item.entries[0](stores)
    files = {f"tables/{item.name}.{suffix}": text.encode() for suffix, text in table.formats().items()}
    return _write(files, out) | {"cells": table.cells()}


def _claim(item: Item, entry: Entry, stores: Stores) -> dict[str, str]:
    try:
        finding = dataclasses.asdict(entry(stores))
    except Exception as error:
        finding = {"ours": "", "tolerance": "", "verdict": "error", "evidence": _describe(error, item)}
    return finding | {
        "id": f"{item.part}_{entry.function.__name__}",
        "source": entry.source,
        "statement": entry.text,
        "stated": entry.stated,
        "expected": entry.expected,
        "configs": " ".join(entry.configs),
    }


def make(item: Item, stores: Stores, out: Path) -> dict[str, Any]:
    """Write the item's files below `out`, and return what the report needs to know."""
    record: dict[str, Any] = {"configs": item.configs, "files": [], "claims": [], "error": ""}
    if item.kind == "claims":
        return record | {"claims": [_claim(item, entry, stores) for entry in item.entries]}
    record |= {"title": item.entries[0].title, "caption": item.entries[0].text}
    for stale in out.glob(f"{item.kind}s/{item.name}.*"):
        stale.unlink()
    try:
        return record | (_figure if item.kind == "figure" else _table)(item, stores, out)
    except Exception as error:
        return record | {"error": _describe(error, item)}
