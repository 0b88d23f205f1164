"""A store's root attributes: what made it."""

import functools
import json
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import learndyn
from learndyn.config.functions import KINDS
from learndyn.config.sweep import Sweep, spell_infinity
from learndyn.config.tables import records
from learndyn.engine.base import MENDS
from learndyn.functions.definition import UserFunction
from learndyn.planning.engines import schedule_table_revision
from learndyn.planning.plan import Plan
from learndyn.storage.store import FORMAT_VERSION

_PACKAGES = ("numpy", "scipy", "numba", "xarray", "zarr", "dask", "distributed", "snakemake")


@functools.cache
def commit() -> str:
    """The commit of learndyn's checkout, or the one it was installed from. Empty if unknown."""
    root = Path(learndyn.__file__).parents[2]
    try:
        if (root / ".git").exists() and (root / "Snakefile").exists():
            describe = ["git", "--no-optional-locks", "-C", str(root), "rev-parse", "HEAD"]
            return subprocess.run(describe, capture_output=True, text=True, check=False).stdout.strip()
        origin = json.loads(metadata.distribution("learndyn").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id", "")
    except (OSError, metadata.PackageNotFoundError):
        return ""


def _facts(function: UserFunction) -> dict[str, Any]:
    fields = {"fields": function.signature.fields} if function.signature.fields else {}
    return {"digest": function.digest, "keywords": function.keywords, **fields}


def rule_attributes(sweep: Sweep) -> dict[str, str]:
    """The user's functions: as text for people, and as digests and defaults for `merge`."""
    attrs = {"rule_source": "\n\n".join(function.source for function in sweep.user_functions())}
    for parameter, kind in KINDS.items():
        facts = {function.name: _facts(function) for function in sweep.user_functions(parameter)}
        if facts or parameter == "rule":
            attrs[kind.attribute] = json.dumps(spell_infinity(facts))
    return attrs


@functools.cache
def _versions() -> str:
    versions = {"learndyn": learndyn.__version__, "python": platform.python_version()}
    return json.dumps(versions | {name: metadata.version(name) for name in _PACKAGES})


def attributes(plan: Plan) -> dict[str, str | int]:
    """All but the counts of points, which only the run knows."""
    attrs: dict[str, str | int] = {
        "format_version": FORMAT_VERSION,
        "config": plan.sweep.resolved(),
        **rule_attributes(plan.sweep),
        **records.as_attributes(plan.sweep.tables),
        **plan.judging,
        "versions": _versions(),
        "engines": json.dumps({name: number for one in plan.engine_plans() for name, number in one.revisions.items()}),
        "mends": MENDS,
        "rule_digests": json.dumps({name: rule.digest for name, rule in plan.sweep.rules.items()}),
    }
    if plan.engine_plans("simulation"):
        attrs["timetable_revision"] = schedule_table_revision()
    return attrs | ({"commit": found} if (found := commit()) else {})
