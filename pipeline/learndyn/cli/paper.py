"""The command that rebuilds both papers."""

import sys
from pathlib import Path

import click

from learndyn.cli import options


@click.command()
@click.option("--quick", is_flag=True, help="Use smaller systems and fewer points. The verdicts are the same.")
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    help="Folder of the results.  [default: results/paper, or results/paper-quick]",
)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="Make only what starts with NAME: wlt, mc_fig05, mc_claims. Repeatable.",
)
@options.cluster
def paper(
    quick: bool,
    out: Path | None,
    only: tuple[str, ...],
    workers: int | None,
    cluster: Path | None,
    scheduler: str | None,
) -> None:
    """Make every figure, table and claim of both papers, and a report.

    Only what is out of date is made again. Exits with 1 if a claim's verdict is not the expected one.
    """
    from learndyn.cluster.choice import ClusterChoice
    from learndyn.exceptions import InputError
    from learndyn.paper.build import Build, default_folder
    from learndyn.paper.catalogue import select
    from learndyn.runner.launch import launch
    from learndyn.runner.session import Session
    from learndyn.storage.files import is_blocked_by_file

    ClusterChoice(workers, cluster, scheduler).check()
    items = select(only)
    out = (out or default_folder(quick)).expanduser()
    if is_blocked_by_file(out):
        raise InputError(f"{out}: is a file, or lies below one. Give a folder for the results.")
    session = Session(ClusterChoice(workers, cluster and cluster.absolute(), scheduler))
    build = Build(session, out, quick, only)
    launch(session, "paper", build.out, {"out": str(build.out), "quick": quick, "only": ",".join(only)})
    finished = session.report()
    sys.exit(0 if build.summarise(items, with_report=True) and finished else 1)


COMMANDS = (paper,)
