"""The `learndyn` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
from typing import Any

import click

import learndyn
from learndyn.cli import paper, setup, stores, sweeps
from learndyn.exceptions import InputError, RunError
from learndyn.runner.streams import lost_output, protect_streams

# What these print is a report on the files that they make. What the others print is their result.
_MAKE_FILES = ("init", "merge", "paper", "plot", "run")


class _Commands(click.Group):
    _invoked: str | None = None

    def main(self, *arguments: Any, **keywords: Any) -> Any:
        protect_streams()
        try:
            return super().main(*arguments, **keywords)
        except SystemExit as ending:
            if error := lost_output():
                is_result = self._invoked not in _MAKE_FILES
                click.echo(
                    f"{'Error' if is_result else 'note'}: cannot write to standard output ({error.strerror}).", err=True
                )
                ending.code = ending.code or int(is_result)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        # Importing the stack makes a million lasting objects, and searching them for cycles costs a fifth of the time.
        gc.set_threshold(100_000, 50)  # with 50, a short run searches each object only once
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_status)
        finally:
            self._invoked = ctx.invoked_subcommand


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(learndyn.__version__, prog_name="learndyn")
def main() -> None:
    """Simulation and N = inf theory of perceptron learning, swept over parameter grids.

    Exit status: 0 when done; 1 if points failed, a claim's verdict changed or the run was cut short; 2 on bad input.
    """


for _module in (setup, sweeps, stores, paper):
    for _command in _module.COMMANDS:
        main.add_command(_command)
