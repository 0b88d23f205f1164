"""Find the figures, tables and claims by file name.

Every run of Snakemake lists them, so a module is imported only when its entries are needed.
"""

import functools
import hashlib
import importlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from learndyn.exceptions import InputError, suggest
from learndyn.paper.entries import Entry

PARTS = {"mc": "Mace & Coolen (1998)", "wlt": "Wong, Li & Tong (1999)", "beyond": "Beyond the papers"}
_KINDS = {"figure": "fig", "table": "table", "claims": "claims"}  # and how their modules' names start
_NUMERICAL = ("complete_set.py", *(f"{layer}/**/*.py" for layer in ("model", "theory", "simulation", "analysis")))
_HERE = Path(__file__).parent


@functools.cache
def _digest(files: tuple[Path, ...]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


@dataclass(frozen=True)
class Item:
    """A module that makes one figure, one table or some claims."""

    part: str
    kind: str
    path: Path

    @property
    def name(self) -> str:
        return f"{self.part}_{self.path.stem}"

    @functools.cached_property
    def entries(self) -> list[Entry]:
        module = importlib.import_module(f"learndyn.paper.{self.part}.{self.path.stem}")
        found = [e for e in vars(module).values() if isinstance(e, Entry) and e.function.__module__ == module.__name__]
        if {entry.kind for entry in found} != {self.kind} or (self.kind != "claims" and len(found) > 1):
            wanted = "claims, and nothing else" if self.kind == "claims" else f"one {self.kind}, and nothing else"
            raise InputError(f"{self.path}: by its name it must define {wanted}. Mark or move its functions.")
        return found

    @property
    def configs(self) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries for name in entry.configs))

    @property
    def caption(self) -> str:
        """As reStructuredText, for Snakemake's report."""
        text = "Claims, with our values and verdicts." if self.kind == "claims" else self.entries[0].text
        return re.sub(r"([|*_\\])", r"\\\1", text.replace("`", ""))

    def code_digest(self) -> str:
        """Changes with the code that the item may run. A figure reads only stores; the others may call solvers."""
        imports = "".join(re.findall(r"^ *(?:from|import) .*", self.path.read_text("utf-8"), re.MULTILINE))
        others = {item.path for item in items() if item.path.stem not in imports} - {self.path}
        own = [file for folder in (_HERE, self.path.parent) for file in folder.glob("*.py") if file not in others]
        patterns = ("figures/*.py",) if self.kind == "figure" else _NUMERICAL
        below = [file for pattern in patterns for file in _HERE.parent.glob(pattern)]
        return _digest(tuple(sorted(own))) + _digest(tuple(sorted(below)))


@functools.cache
def items() -> tuple[Item, ...]:
    """In the order of the report."""
    return tuple(
        Item(part, kind, path)
        for part in PARTS
        for kind, prefix in _KINDS.items()
        for path in sorted((_HERE / part).glob(f"{prefix}*.py"))
    )


def select(starts: Iterable[str]) -> list[Item]:
    """The items whose names start with one of the words; all if there are no words."""
    starts = tuple(starts)
    names = [item.name for item in items()]
    for start in starts:
        if not any(name.startswith(start) for name in names):
            raise InputError(f"only: no figure, table or claims are called '{start}'. {suggest(start, names)}")
    return [item for item in items() if not starts or item.name.startswith(starts)]
