"""python -m benchmarks [MODULE ...]: each row beside its baseline, as a Markdown table and in results/bench.json."""

import dataclasses
import importlib
import json
import os
import platform
import sys
from pathlib import Path

import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.row import Row

MODULES = (
    "online",
    "batch",
    "structured_batch",
    "longer",
    "ode",
    "spectral",
    "dmft",
    "steady",
    "phase",
    "replica",
    "committee_simulation",
    "committee_ode",
    "committee_dmft",
    "pipeline",
    "scale",
    "released",
)


def is_met(row: Row) -> bool | None:
    if row.least_ratio is not None and row.baseline is not None:
        return bool(row.baseline / row.ours >= row.least_ratio)
    return None if row.most_seconds is None else bool(row.ours <= row.most_seconds)


def seconds(value: float) -> str:
    unit, length = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if value >= s), ("ns", 1e-9))
    return f"{value / length:,.0f} {unit}" if value / length >= 100 else f"{value / length:.3g} {unit}"


def line(row: Row) -> str:
    baseline = f"{row.baseline_name}: {seconds(row.baseline)}" if row.baseline else ""
    ratio = f"{row.baseline / row.ours:,.{0 if row.baseline > 30 * row.ours else 2}f}×" if row.baseline else ""
    target = (
        f"≥ {row.least_ratio:.3g}×" if row.least_ratio else f"≤ {seconds(row.most_seconds)}" if row.most_seconds else ""
    )
    verdict = " **missed**" if is_met(row) is False else ""
    return f"| {row.work} | {seconds(row.ours)} | {baseline} | {ratio} | {target}{verdict} | {row.note} |"


def main(modules: list[str]) -> None:
    threadpool_limits(1)
    blas = sorted({f"{pool['internal_api']} {pool.get('architecture', '')}" for pool in threadpool_info()})
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {', '.join(blas)}"
    print(f"{machine}\n\n| Work | learndyn | Baseline | Ratio | Target | Notes |\n|---|---|---|---|---|---|")
    records = []
    for module in modules:
        for measure in importlib.import_module(f"benchmarks.{module}").ROWS:
            row = measure()
            print(line(row), flush=True)
            ratio = row.baseline and row.baseline / row.ours
            records.append(dataclasses.asdict(row) | {"ratio": ratio, "met": is_met(row)})
    path = Path("results/bench.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"machine": machine, "rows": records}, indent=1, default=lambda value: value.item()))
    print(f"\nas JSON: {path}")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(MODULES):
        sys.exit(f"No benchmarks called {', '.join(sorted(unknown))}. Use: {', '.join(MODULES)}")
    main(sys.argv[1:] or list(MODULES))
