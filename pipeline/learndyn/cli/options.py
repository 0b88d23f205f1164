"""Arguments and options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)

config = click.argument("config", type=PATH)
out = click.option(
    "--out", type=PATH, default="results", show_default=True, metavar="DIR", help="Folder of the results."
)


def cluster(command: Callable[..., Any]) -> Callable[..., Any]:
    """--workers, --cluster and --scheduler."""
    for option in (
        click.option("--scheduler", metavar="ADDRESS", help="Use a Dask cluster that is already running."),
        click.option("--cluster", type=PATH, metavar="FILE", help="Start workers as jobs of a batch system."),
        click.option("--workers", type=int, metavar="N", help="Most workers to start.  [default: one per core]"),
    ):
        command = option(command)
    return command
