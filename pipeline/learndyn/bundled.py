"""The workflow, the configs and the notebook, which lie in the package when installed and beside it in a checkout."""

import functools
import re
from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """The path of `Snakefile`, or of something under `workflow/`, `configs/` or `notebooks/`."""
    return (_PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]) / name


@functools.cache
def examples() -> dict[str, Path]:
    """The gallery's studies and the manual's other configs, by name."""
    configs = bundled("configs")
    return {path.stem: path for pattern in ("examples/*.yaml", "*.yaml") for path in sorted(configs.glob(pattern))}


def writes_data(example: Path) -> bool:
    """Whether the example's script must first be run, to write its data."""
    return "  data: " in example.read_text("utf-8")


def script_of(example: Path) -> Path | None:
    """The Python file that an example needs."""
    if named := re.search(r"^rules: (\S+)", example.read_text("utf-8"), re.MULTILINE):
        return example.with_name(named[1])
    return example.with_suffix(".py") if writes_data(example) else None
