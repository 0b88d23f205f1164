"""A store's root attributes: what made it."""

import json
import platform
import subprocess
from importlib import metadata
from pathlib import Path

import learndyn
from learndyn.sweep.plan import Plan
from learndyn.sweep.store import FORMAT_VERSION

_PACKAGES = ("numpy", "scipy", "numba", "xarray", "zarr", "dask", "distributed", "snakemake")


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


def attributes(plan: Plan) -> dict[str, str | int]:
    """All but the counts of points, which only the run knows."""
    versions = {"learndyn": learndyn.__version__, "python": platform.python_version()}
    attrs: dict[str, str | int] = {
        "format_version": FORMAT_VERSION,
        "config": plan.sweep.resolved(),
        "rule_source": "\n\n".join(rule.source for rule in plan.sweep.user_rules()),
        "versions": json.dumps(versions | {name: metadata.version(name) for name in _PACKAGES}),
        "engines": json.dumps({share.engine.name: share.engine.revision for share in plan.shares()}),
    }
    return attrs | ({"commit": found} if (found := commit()) else {})
