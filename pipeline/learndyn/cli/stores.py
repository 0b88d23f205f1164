"""The commands that take a store."""

import sys
from pathlib import Path
from typing import Any

import click

from learndyn.cli import options
from learndyn.runner.streams import while_read

_store = click.argument("store", type=options.PATH)
_where = click.option(
    "--where",
    "-w",
    multiple=True,
    metavar="FILTER",
    help="Such as alpha=5, rule=hebb,adaline, lambda=0.1:1 or time=last. Repeat it for several.",
)


@click.command()
@_store
@click.option("--format", type=click.Choice(["text", "json"]), default="text", show_default=True)
def info(store: Path, format: str) -> None:
    """Describe a store: axes, variables, statuses and provenance."""
    from learndyn.results.description import info

    description = info(store)
    with while_read():
        click.echo(description.to_json() if format == "json" else description)


@click.command()
@_store
@click.option(
    "--group",
    "-g",
    metavar="GROUP",
    help="simulation, theory, summary, phase or a search's name.  [default: what fits]",
)
@click.option("--var", "-v", multiple=True, metavar="NAME", help="Variables, such as gen_error,Q.  [default: all]")
@_where
@click.option(
    "--reduce",
    "-r",
    multiple=True,
    metavar="OP:AXIS",
    help="mean, median, std, sem, min, max, count, argmin or argmax over axes, as in argmin:lambda; or extrapolate:N.",
)
@click.option("--skip-missing", is_flag=True, help="Reduce what there is. Otherwise a missing value gives NaN.")
@click.option("--format", "-f", type=click.Choice(["table", "csv", "json"]), help="[default: table]")
@click.option("--out", "-o", type=options.PATH, metavar="FILE", help="Write a .csv, .json, .txt, .nc or .parquet file.")
def query(store: Path, format: str | None, out: Path | None, **question: Any) -> None:
    """Select from a store, reduce, and print or export.

    A filter can also test a variable, as in 'abs(z)>4' or status=diverged. Notes go to standard error.

    \b
    learndyn query S.zarr --var gen_error --where alpha=5 --where lambda=0.1:1 --where time=last
    learndyn query S.zarr --group theory --var gen_error --where time=inf --reduce argmin:lambda
    learndyn query S.zarr --where 'abs(z)>4'
    """
    from learndyn.results import export, layout, queries
    from learndyn.results.sources import as_tree

    format = export.choose_format(out, format)
    tree = as_tree(store)
    answer = queries.query(tree, **question)
    fixed = [name for name, values in tree[answer.attrs["group"]].coords.items() if not values.ndim]
    hidden = [name for name in fixed if name not in layout.inner(layout.keywords(tree))]
    if out:
        export.write_file(answer, out, format, hidden)
    else:
        with while_read():
            export.write_text(answer, sys.stdout, format, hidden)


@click.command()
@click.argument("stores", type=options.PATH, nargs=-1, required=True)
@click.option("--out", "-o", type=options.PATH, required=True, metavar="STORE", help="The store to write.")
@click.option("--overwrite", is_flag=True, help="Replace a store of that name.")
def merge(stores: tuple[Path, ...], out: Path, overwrite: bool) -> None:
    """Merge stores into one on their joint grid. Conflicts are refused."""
    from learndyn.results.layout import groups
    from learndyn.results.merging import merge
    from learndyn.storage.status import abridged, remarks

    merged = merge(*stores, out=out, overwrite=overwrite)
    for name in groups(merged):
        for line in abridged(remarks(merged[name].to_dataset())) if "status" in merged[name] else ():
            click.echo(f"{name}: {line}", err=True)
    click.echo(out)


@click.command()
@_store
@click.option("--var", "-v", multiple=True, metavar="NAME", help="The quantity. Several make rows of panels.")
@click.option(
    "--kind",
    "-k",
    type=click.Choice(["curves", "parameter", "heatmap", "phase", "phase-ratio", "two-time", "overlaps"]),
)
@click.option("--x", metavar="AXIS", help="The horizontal axis. 1/N adds the fit that extrapolates in N.")
@click.option("--y", metavar="AXIS", help="The vertical axis of a heat map.")
@click.option("--hue", metavar="AXIS", help="One colour for each value.")
@click.option("--col", metavar="AXIS", help="One panel for each value.")
@_where
@click.option("--group", "-g", metavar="GROUP", help="Draw only the theory, only the simulation, or a search.")
@click.option("--log-x/--linear-x", default=None, help="[default: what suits the values]")
@click.option("--log-y/--linear-y", default=None, help="[default: what suits the values]")
@click.option("--xlim", metavar="LOW:HIGH", help="Limits of the horizontal axis. Either may be left out, as in 0:")
@click.option("--ylim", metavar="LOW:HIGH", help="Limits of the vertical axis.")
@click.option("--clim", metavar="LOW:HIGH", help="Limits of a heat map's colours.")
@click.option("--title", metavar="TEXT", help="Your title, with mathematics between dollars; '' for none.")
@click.option("--caption", metavar="TEXT", help="Your caption; '' for none.")
@click.option("--figsize", metavar="WIDTH[,HEIGHT]", help="The file's size in inches, such as 3.4,2.6")
@click.option(
    "--style",
    multiple=True,
    metavar="STYLE",
    help="An .mplstyle file, a Matplotlib style's name, or 'current' for your matplotlibrc. Repeat it for several.",
)
@click.option(
    "--out", "-o", type=options.PATH, metavar="FILE", help="A .png, .pdf or .svg file.  [default: in <store>_plots/]"
)
def plot(store: Path, out: Path | None, **choices: Any) -> None:
    """Draw a store, and print the picture's path. With no options, draw the overview that `run` leaves.

    \b
    learndyn plot S.zarr --var gen_error --x lambda --hue alpha --where time=inf -o steady.pdf
    learndyn plot S.zarr --kind heatmap --x T --y lambda --col alpha
    learndyn plot S.zarr --where alpha=2 --figsize 3.4,2.6 --style paper.mplstyle --title '' --caption '' -o fig1.pdf
    """
    from learndyn.figures import overview, plots
    from learndyn.results import export
    from learndyn.results.sources import as_tree

    tree = as_tree(store)
    named = store if store.suffix else store.resolve()
    folder = named.with_name(f"{named.stem}_plots")
    if out or any(value not in (None, ()) for value in choices.values()):
        paths = [out or folder / "plot.png"]
        plots.draw(tree, paths[0], {}, **choices | {"style": choices["style"] or None})
    else:
        try:
            paths = overview.save_overview(tree, folder)
        except OSError as error:
            raise export.unwritable(folder, error) from None
    click.echo("\n".join(map(str, paths)))


COMMANDS = (info, query, merge, plot)
