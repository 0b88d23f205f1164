"""The workflow and the configs, which lie in the package when installed and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """The path of `Snakefile`, or of something under `workflow/` or `configs/`."""
    return (_PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]) / name
