"""What the rules of workflow/rules/paper.smk do.

Snakemake deletes declared outputs and reads braces in their names as wildcards. So, as for a sweep, the rules declare
only files below its working folder, and the real ones are written into the output folder.
"""

import functools
import hashlib
import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from learndyn.bundled import bundled
from learndyn.exceptions import InputError, suggest
from learndyn.paper import catalogue
from learndyn.paper.catalogue import Item
from learndyn.paper.quick import reduced
from learndyn.runner.job import STATE
from learndyn.runner.session import MARKERS, Session, reported
from learndyn.storage.files import read_json, write_atomically, write_json

DECLARED = {"figure": "figure.png", "table": "table.csv", "claims": "claims.csv"}


def default_folder(quick: bool) -> Path:
    return Path("results", "paper-quick" if quick else "paper")


def _digest(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()[:16]


def _keep(path: Path, data: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == data):
        write_atomically(path, data)


class Build:
    """The papers in one output folder. Making one reads and writes nothing: that waits until a target is asked for."""

    def __init__(self, session: Session, out: Path, quick: bool = False, only: Sequence[str] = ()) -> None:
        self.session, self.quick, self.only = session, quick, tuple(only)
        self.shown, self.out = out, out.expanduser().absolute()
        self.markers = f"{MARKERS}/paper-{_digest(str(self.out))}"
        self.items = {item.name: item for item in catalogue.items()}
        self.sources = {path.stem: path for path in sorted(bundled("configs/paper").glob("*.yaml"))}
        self.jobs = {name: session.add(out / "configs" / f"{name}.yaml", out / "stores") for name in self.sources}
        self._inputs: dict[str, list[str]] = {}

    @classmethod
    def of(cls, session: Session, config: Mapping[str, Any]) -> "Build":
        """From Snakemake's config: `quick`, `out`, and `only` as words separated by commas."""
        quick = session.switch(config, "quick")
        only = [word for word in str(config.get("only", "")).split(",") if word]
        return cls(session, Path(str(config.get("out", default_folder(quick)))), quick, only)

    def selected(self) -> list[Item]:
        with reported():
            return catalogue.select(self.only)

    def declared(self, item: Item) -> str:
        return f"{self.markers}/{item.name}/{DECLARED[item.kind]}"

    @functools.cached_property
    def _stores(self) -> dict[str, Any]:
        """The input function of each config's store."""
        self.session.verbose = False
        for name in self.items:
            Path(self.markers, name).mkdir(parents=True, exist_ok=True)
        return {n: self.session.target(job.config, job.out, "aggregate") for n, job in self.jobs.items()}

    def _place(self, name: str, item: Item) -> None:
        """Put a config in the output folder as it is to be run."""
        if name not in self.sources:
            raise InputError(f"{item.path}: there is no configs/paper/{name}.yaml. {suggest(name, self.sources)}")
        text = self.sources[name].read_text(encoding="utf-8")
        _keep(self.jobs[name].config, (reduced(text) if self.quick else text).encode())
        for rules in self.sources[name].parent.glob("*.py"):
            _keep(self.out / "configs" / rules.name, rules.read_bytes())

    def _fingerprint(self, item: Item) -> str:
        return _digest(item.code_digest(), *(self.jobs[name].fingerprint for name in item.configs))

    def _record_file(self, item: Item) -> Path:
        return self.out / STATE / f"{item.name}.json"

    def record(self, item: Item) -> dict[str, Any]:
        return read_json(self._record_file(item))

    def _is_current(self, item: Item) -> bool:
        record = self.record(item)
        return (
            record.get("fingerprint") == self._fingerprint(item)
            and not record["error"]
            and all(claim["verdict"] != "error" for claim in record["claims"])
            and all((self.out / name).exists() for name in record["files"])
        )

    def inputs(self, name: str) -> list[str]:
        """An item's stores, and a stamp that is renewed when the item is out of date."""
        if name not in self._inputs:
            item, stamp = self.items[name], Path(self.markers, name, "request")
            with reported():
                for config in item.configs if self.session.is_main else ():
                    self._place(config, item)
                self._inputs[name] = [str(stamp), *(self._stores[config](None) for config in item.configs)]
                if self.session.is_main:
                    wanted = self._fingerprint(item)
                    if not (self._is_current(item) and read_json(stamp).get("fingerprint") == wanted):
                        # Snakemake overlooks a new file with the old content.
                        write_json(stamp, {"fingerprint": wanted, "asked_at": time.time()})
        return self._inputs[name]

    def targets(self, items: Sequence[Item]) -> list[str]:
        """The declared outputs of some items. Their stamps are renewed now, before Snakemake lists any folder."""
        for item in items:
            self.inputs(item.name)
        return [self.declared(item) for item in items]

    def make(self, name: str, log: str) -> None:
        self.session.work(functools.partial(self._make, self.items[name]), log)

    def _make(self, item: Item) -> None:
        from learndyn.paper.render import make
        from learndyn.paper.report import claims_csv
        from learndyn.storage.store import open_store

        record = make(item, {name: open_store(self.jobs[name].store).load() for name in item.configs}, self.out)
        write_json(self._record_file(item), record | {"fingerprint": self._fingerprint(item)})
        declared = Path(self.declared(item))
        copies = [(self.out / name).read_bytes() for name in record["files"] if name.endswith(declared.suffix)]
        write_atomically(declared, claims_csv(record["claims"]).encode() if item.kind == "claims" else b"".join(copies))
        self.session.display.say(f"{item.name}: {'failed' if record['error'] else 'made'}")

    def write_report(self, log: str) -> None:
        from learndyn.paper.report import write_report

        records = [(item, self.record(item)) for item in self.selected()]
        self.session.work(lambda: write_report(records, self.jobs, self.out, self.quick, self.only), log)

    def summarise(self, items: Sequence[Item], *, with_report: bool) -> bool:
        """Print what was made and what went wrong. False if anything did."""
        records = {item.name: self.record(item) for item in items}
        claims = [claim for record in records.values() for claim in record["claims"]]
        changed = [claim for claim in claims if claim["verdict"] != claim["expected"]]
        failed = {name: record["error"] for name, record in records.items() if record["error"]}
        if with_report:
            made = Counter(item.kind for item in items if item.name not in failed)
            verdicts = ", ".join(f"{word} {n}" for word, n in Counter(c["verdict"] for c in claims).most_common())
            print(f"figures: {made['figure']}, tables: {made['table']}, claims: {len(claims)} ({verdicts or 'none'})")
            print(f"  report: {self.shown / 'report.html'}\n  claims: {self.shown / 'claims.csv'}")
        else:
            lines = [str(self.shown / name) for record in records.values() for name in record["files"]]
            print("\n".join(lines + [f"{c['id']}: {c['verdict']}: {c['ours']}" for c in claims]))
        for name, error in failed.items():
            print(f"{name} could not be made: {error}")
        for claim in changed:
            if claim["verdict"] == "error":
                print(f"{claim['id']} could not be computed: {claim['evidence']}")
            else:
                print(
                    f"{claim['id']}: the verdict is '{claim['verdict']}', and '{claim['expected']}' was expected. "
                    f"Stated: {claim['stated']}. Found: {claim['ours']}. Tolerance: {claim['tolerance']}."
                )
        return not (changed or failed)

    def conclude(self, items: Sequence[Item], *, with_report: bool = False) -> None:
        """End a target of plain `snakemake`. A job that raised would bury the cause under a traceback."""
        if not self.session.is_launched and not self.summarise(items, with_report=with_report):
            self.session.report()
            print(end="", flush=True)
            self.session.stop("Error: not everything came out as expected; see above.")
