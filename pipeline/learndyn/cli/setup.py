"""The commands that help a user to begin."""

import filecmp
import json
import shlex
from pathlib import Path

import click

from learndyn.bundled import bundled, examples, script_of, writes_data
from learndyn.cli import options
from learndyn.exceptions import InputError, suggest

_TEMPLATES = {
    "sweep": "configs/starter.yaml",
    "cluster": "configs/clusters/slurm.yaml",
    "sbatch": "configs/clusters/allocation.sbatch",
    "notebook": "notebooks/rule_to_figure.ipynb",
}


def _create(path: Path, source: Path) -> None:
    try:
        with path.open("xb") as target:
            target.write(source.read_bytes())
    except FileExistsError:
        raise InputError(
            f"{path}: exists already. Give another name, as in: learndyn init other{path.suffix}"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from None


@click.command()
@click.argument("file", type=options.PATH, required=False)
@click.option("--template", type=click.Choice(list(_TEMPLATES)), help="What to write instead of a sweep.")
@click.option("--example", metavar="NAME", help=f"One of the manual's configs: {', '.join(examples())}.")
def init(file: Path | None, template: str | None, example: str | None) -> None:
    """Write a commented starter config, by default to sweep.yaml, or an example with its Python file."""
    if template and example:
        raise InputError("--template and --example each choose what to write. Leave one out.")
    if example is not None and example not in examples():
        raise InputError(f"--example: '{example}' is unknown. {suggest(example, examples())}")
    template = template or "sweep"
    source = examples()[example] if example else bundled(_TEMPLATES[template])
    file = file or Path("sweep.yaml" if template == "sweep" and not example else source.name)
    if file.suffix.lower() in (".toml", ".json") or (template == "notebook" and file.suffix != ".ipynb"):
        raise InputError(f"{file}: the template is no {file.suffix or 'plain'} file. End the name in {source.suffix}.")
    files, steps = {file: source}, [f"learndyn run {shlex.quote(str(file))}"] * (template == "sweep")
    if example and (script := script_of(source)):
        copy = file.parent / script.name
        if copy == file:
            raise InputError(f"{file}: is the name of the example's Python file. End the name in {source.suffix}.")
        if not copy.exists():
            files[copy] = script
        elif not filecmp.cmp(copy, script, shallow=False):
            raise InputError(f"{copy}: exists already, and the example needs that name. Work in another folder.")
        if writes_data(source):
            steps.insert(0, f"python {shlex.quote(str(copy))}")
    for path, original in files.items():
        _create(path, original)
    click.echo(f"wrote {' and '.join(map(str, files))}" + (f"; next: {' && '.join(steps)}" if steps else ""))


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
