"""The `learndyn` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
from typing import Any

import click

import learndyn
from learndyn.cli import paper, setup, stores, sweeps
from learndyn.model.exceptions import InputError, RunError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # Importing the stack makes a million lasting objects, and searching them for cycles costs a fifth of the time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(learndyn.__version__, prog_name="learndyn")
def main() -> None:
    """Simulation and N = inf theory of perceptron learning, swept over parameter grids.

    Exit status: 0 when done; 1 if points failed, a claim's verdict changed or the run was cut short; 2 on bad input.
    """


for _module in (setup, sweeps, stores, paper):
    for _command in _module.COMMANDS:
        main.add_command(_command)
