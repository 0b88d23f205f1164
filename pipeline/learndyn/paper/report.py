"""The report, one HTML page that needs no other file, and claims.csv."""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from learndyn.paper.catalogue import PARTS, Item
from learndyn.paper.tables import to_csv
from learndyn.runner.job import Job
from learndyn.storage.files import read_json, write_atomically

COLUMNS = ("id", "source", "statement", "stated", "ours", "tolerance", "verdict", "expected", "evidence", "configs")

_SUBSCRIPT = re.compile(r"(?<![A-Za-z_])([A-Za-zα-ω])_([A-Za-z0-9]+)")
_SUPERSCRIPT = re.compile(r"\^(?:\(([^()]*)\)|([−-]?[\w.]*\w))")


def claims_csv(claims: Iterable[Mapping[str, str]]) -> str:
    return to_csv([COLUMNS, *([claim[column] for column in COLUMNS] for claim in claims)])


def typeset(text: str) -> Markup:
    """Escaped text in which `code`, λ_opt and t^(−1/3) are set as such."""

    def mathematics(piece: str) -> str:
        piece = _SUPERSCRIPT.sub(lambda match: f"<sup>{match[1] or match[2] or ''}</sup>", piece)
        return _SUBSCRIPT.sub(r"\1<sub>\2</sub>", piece)

    pieces = str(escape(text)).split("`")
    return Markup("".join(f"<code>{p}</code>" if i % 2 else mathematics(p) for i, p in enumerate(pieces)))


def _origin(job: Job, out: Path) -> dict[str, Any]:
    """A config as it was run, its store, and what made that."""
    attributes = job.store_attributes()
    return {
        "config": job.config.read_text(encoding="utf-8"),
        "store": job.store.relative_to(out).as_posix(),
        "versions": json.loads(attributes["versions"]),
        "engines": json.loads(attributes["engines"]),
        "commit": attributes.get("commit", ""),
        "remarks": read_json(job.record("aggregate")).get("remarks", []),
    }


def write_report(
    records: Sequence[tuple[Item, dict[str, Any]]], jobs: Mapping[str, Job], out: Path, quick: bool, only: Sequence[str]
) -> None:
    """Write report.html and claims.csv into `out`."""
    parts: dict[str, dict[str, Any]] = {}
    for item, record in records:
        part = parts.setdefault(item.part, {"title": PARTS[item.part], "exhibits": [], "claims": []})
        part["claims"] += record["claims"]
        if item.kind != "claims":
            image = b"".join((out / name).read_bytes() for name in record["files"] if name.endswith(".png"))
            part["exhibits"].append({"cells": [], **record, "name": item.name, "png": base64.b64encode(image).decode()})
    claims = [claim for part in parts.values() for claim in part["claims"]]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("learndyn.paper"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["typeset"] = typeset
    page = environment.get_template("report.html.jinja").render(
        parts=parts,
        claims=claims,
        verdicts=Counter(claim["verdict"] for claim in claims),
        failed=[item.name for item, record in records if record["error"]],
        origins={name: _origin(jobs[name], out) for _, record in records for name in record["configs"]},
        quick=quick,
        only=only,
    )
    write_atomically(out / "claims.csv", claims_csv(claims).encode())
    write_atomically(out / "report.html", page.encode())
