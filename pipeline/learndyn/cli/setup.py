"""The commands that help a user to begin."""

import json
import shlex
from pathlib import Path

import click

from learndyn.bundled import bundled
from learndyn.cli import options
from learndyn.exceptions import InputError

_TEMPLATES = {"sweep": "starter.yaml", "cluster": "clusters/slurm.yaml", "sbatch": "clusters/allocation.sbatch"}


@click.command()
@click.argument("file", type=options.PATH, required=False)
@click.option(
    "--template", type=click.Choice(list(_TEMPLATES)), default="sweep", help="What to write instead of a sweep."
)
def init(file: Path | None, template: str) -> None:
    """Write a commented starter config, by default to sweep.yaml."""
    source = bundled(f"configs/{_TEMPLATES[template]}")
    file = file or Path("sweep.yaml" if template == "sweep" else source.name)
    if file.suffix.lower() in (".toml", ".json"):
        raise InputError(f"{file}: the template is no {file.suffix} file. End the name in {source.suffix}.")
    try:
        with file.open("xb") as target:
            target.write(source.read_bytes())
    except FileExistsError:
        raise InputError(
            f"{file}: exists already. Give another name, as in: learndyn init other{file.suffix}"
        ) from None
    except OSError as error:
        raise InputError(f"{file}: cannot be written ({error.strerror}). Choose another place.") from None
    click.echo(f"wrote {file}" + (f"; next: learndyn run {shlex.quote(str(file))}" if template == "sweep" else ""))


@click.command()
@click.argument("file", type=options.PATH, required=False)
def rules(file: Path | None) -> None:
    """List the built-in rules and the functions of FILE, with the solvers that cover each rule."""
    from learndyn.config.rule_file import load_functions
    from learndyn.model.builtin_rules import RULE_FUNCTIONS
    from learndyn.model.rules import Rule
    from learndyn.theory.solvers import solvers, solvers_of

    for name, function in (*RULE_FUNCTIONS.items(), *(load_functions(file) if file else {}).items()):
        rule = function.freeze()
        keywords = ", ".join(f"{keyword}={default:g}" for keyword, default in rule.keywords.items())
        summary = (function.__doc__ or "").strip().partition("\n")[0]
        click.echo(name + (f"({keywords})" if keywords else "") + (f": {summary}" if summary else ""))
        if not isinstance(rule, Rule):
            click.echo(f"    a {rule.signature.kind}")
            continue
        for scenario, engines in solvers_of(rule).items():
            names = ", ".join(engine.name + "*" * (not engine.exact) for engine in engines)
            click.echo(f"    {scenario:<22}{names or 'none'}")
    if not all(engine.exact for engine in solvers()):
        click.echo("* approximate, and used only when named")


@click.command()
def schema() -> None:
    """Print the JSON schema of a config, for editors."""
    from learndyn.config.schema import schema as make_schema

    click.echo(json.dumps(make_schema(), separators=(",", ":")))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script. For bash: eval "$(learndyn completion bash)"."""
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "learndyn", "_LEARNDYN_COMPLETE", f"{shell}_source")


COMMANDS = (init, rules, schema, completion)
