"""The file that describes the jobs to ask of a batch system."""

import re
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from learndyn.config import values
from learndyn.config.files import blame, read_mapping, read_text
from learndyn.exceptions import InputError, missing_extra, suggest
from learndyn.model.parameters import Parameter

_PREFIXES = {"slurm": "#SBATCH", "pbs": "#PBS", "sge": "#$", "lsf": "#BSUB"}  # of the directives in a script
SYSTEMS = tuple(_PREFIXES)


@dataclass(frozen=True)
class ClusterFile:
    """`cores`, `memory` (bytes) and `walltime` (seconds) are those of one job."""

    system: str
    cores: int
    memory: int
    walltime: int
    max_jobs: int
    queue: str | None = None
    account: str | None = None
    interface: str | None = None
    host: str | None = None
    wait: int = 24 * 3600
    directives: tuple[str, ...] = ()
    prologue: tuple[str, ...] = ()


def _name(raw: Any) -> str:
    if not isinstance(raw, str) or not re.fullmatch(r"\w[\w.,:@+-]*", raw):
        raise ValueError(f"'{raw}' is not a plain name. Use letters, digits and . , : @ + - _ only.")
    return str(raw)


def _count(raw: Any) -> int:
    return values.scalar(Parameter("count", "", int, low=1, high=10**5), raw)


def _bytes(raw: Any) -> int:
    """Sizes are binary, as batch systems take them."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])(?:I?B)?", str(raw).upper())
    if not found or float(found[1]) == 0:
        raise ValueError(f"'{raw}' is not a size with a unit. Write it as 8GB or 500MB.")
    return round(float(found[1]) * 1024 ** ("MGT".index(found[2]) + 2))


def _seconds(raw: Any) -> int:
    """Only the full form: batch systems disagree on what 1:30 means."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", str(raw))
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups()) if found else (0, 0, 0, 0)
    if not (total := ((days * 24 + hours) * 60 + minutes) * 60 + seconds):
        raise ValueError(f"'{raw}' is not a duration. Write hours:minutes:seconds, as in 01:30:00.")
    return total


def _lines(raw: Any) -> tuple[str, ...]:
    items = raw if isinstance(raw, list) else [raw]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("must be a list of lines. Put quotes round a line that holds a colon or a #.")
    return tuple(line for item in items for line in item.splitlines() if line.strip())


def _prefix(line: str) -> str:
    """The mark with which a line of a script begins if it is a directive, or else nothing."""
    return next((prefix for prefix in _PREFIXES.values() if line.strip().upper().startswith(prefix)), "")


def _directives(lines: tuple[str, ...], system: str) -> tuple[str, ...]:
    """The options alone. Written after a second #, they would be a comment."""
    for line in lines:
        if _prefix(line) not in ("", _PREFIXES[system]):
            raise ValueError(f"'{line}' is not for {system}, whose directives begin with {_PREFIXES[system]}.")
    return tuple(line.strip()[len(_prefix(line)) :].strip() for line in lines)


def _prologue(raw: Any) -> tuple[str, ...]:
    for line in filter(_prefix, _lines(raw)):
        raise ValueError(f"'{line}' would have no effect here. Move it to 'directives'.")
    return _lines(raw)


def _refuse_unquoted_directives(path: Path) -> None:
    """To YAML they are comments, so the parsed values do not show them."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (item := re.match(r"\s*(?:-|directives\s*:)\s+(#.*)", line)) and _prefix(item[1]):
            raise InputError(f"{path}, line {number}: directives: '{item[1]}' is a comment. Put quotes round it.")


_READERS: dict[str, Callable[[Any], Any]] = {
    "system": lambda raw: values.choice(raw, SYSTEMS),
    **dict.fromkeys(("cores", "max_jobs"), _count),
    "memory": _bytes,
    **dict.fromkeys(("walltime", "wait"), _seconds),
    **dict.fromkeys(("queue", "account", "interface", "host"), _name),
    "directives": _lines,
    "prologue": _prologue,
}
_REQUIRED = {"system": "slurm", "cores": "8", "memory": "16GB", "walltime": "01:00:00", "max_jobs": "10"}


def _import_jobqueue() -> None:
    """Importing dask-jobqueue takes over SIGINT, so it must first happen in the main thread, and be undone."""
    if "dask_jobqueue" not in sys.modules:
        handler = signal.getsignal(signal.SIGINT)
        try:
            import dask_jobqueue  # noqa: F401
        except ImportError:
            raise missing_extra("A cluster file", "cluster") from None
        signal.signal(signal.SIGINT, handler)


def read_cluster_file(path: Path) -> ClusterFile:
    """Read and check a cluster file."""
    settings: dict[str, Any] = {}
    mapping = read_mapping(path)
    _refuse_unquoted_directives(path)
    for key, raw in mapping.items():
        with blame(key):
            if key not in _READERS:
                raise ValueError(f"is not a key of a cluster file. {suggest(key, _READERS)}")
            if {key, *settings} >= {"host", "interface"}:
                raise ValueError("'host' and 'interface' both say where to listen. Keep one.")
            settings[str(key)] = _READERS[key](raw)
    for name, example in _REQUIRED.items():
        if name not in settings:
            raise InputError(f"{path}, line 1: {name}: is missing. Add a line such as '{name}: {example}'.")
    for key in mapping:
        if key == "directives":
            with blame(key):
                settings["directives"] = _directives(settings["directives"], settings["system"])
    _import_jobqueue()
    return ClusterFile(**settings)
