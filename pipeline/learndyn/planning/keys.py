"""The names under which the cache holds results. They are part of its format."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from learndyn.engine.base import Engine
from learndyn.engine.coverage import settings
from learndyn.engine.curves import Request
from learndyn.model.point import Point
from learndyn.model.rates import needs_schedule_table
from learndyn.planning.blocks import Column
from learndyn.planning.engines import schedule_table_revision

KEY = np.dtype([("point", "V16"), ("seed", "<u4"), ("noise_seed", "<u4")])


class _Gap:
    """Holds the place of a Column in a key's text. No other repr has a null character in it."""

    def __repr__(self) -> str:
        return "\0"


def _texts(column: Column) -> list[bytes]:
    distinct, places = np.unique(column.values, return_inverse=True)
    return list(map([repr(value).encode() for value in distinct.tolist()].__getitem__, places.tolist()))


def _digest(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=16).digest()


def point_key(engine: Engine, point: Point) -> bytes:
    """A digest of what the engine reads of a point, seeds aside. Defaults are left out, so new parameters are free.

    For a block it is the digests of all its cells, joined; or only one, if the engine reads none of its columns.
    """
    named = point._replace(solver="auto") if point.solver == engine.name else point  # the cache folder names it already
    used: list[tuple[str, Any]] = sorted(
        (name, getattr(value, "key", value)) for name, value in settings(named).items() if name in engine.reads
    )
    if engine.kind == "simulation" and needs_schedule_table(point):
        used.append(("timetable", schedule_table_revision()))
    for other in engine.relies_on(point):
        used.append((other.name, other.revision))
    if columns := [value for _, value in used if isinstance(value, Column)]:
        used = [(name, _Gap() if isinstance(value, Column) else value) for name, value in used]
    text = repr((point.mode, point.rule.digest, point.rule_arguments, used)).encode()
    if not columns:
        return _digest(text)
    template = text.replace(b"%", b"%%").replace(b"\0", b"%b")
    return b"".join(map(_digest, map(template.__mod__, zip(*map(_texts, columns), strict=True))))


def row_ids(keys: np.ndarray) -> list[bytes]:
    """Keys in a form that can be looked up."""
    return np.ascontiguousarray(keys).view(f"V{KEY.itemsize}").tolist()


def cache_folder_name(engine: Engine, request: Request) -> str:
    """The folder of the results of one revision of an engine for one request."""
    bins = (request.field_bins, request.field_range) if "fields" in request.outputs else None
    boundary = (request.find, request.dip_depth) if request.find else ()
    units = request.units if "overlaps" in request.outputs else ()
    described = request.times, sorted(request.outputs), bins, request.error, *boundary, *units
    digest = hashlib.sha256(repr(described).encode())
    return f"{engine.name}-r{engine.revision}-{digest.hexdigest()[:16]}"


def state_folder_name(engine: Engine, request: Request) -> str:
    """The folder of kept states, which requests share if they differ only in their times."""
    return cache_folder_name(engine, dataclasses.replace(request, times=()))
