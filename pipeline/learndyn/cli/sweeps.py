"""The commands that run sweeps and look after them."""

import sys
from pathlib import Path

import click

from learndyn.cli import options
from learndyn.exceptions import InputError


@click.command()
@options.config
@options.out
@options.cluster
@click.option("--overwrite", is_flag=True, help="Replace a store that another config of the same name made.")
def run(
    config: Path, out: Path, workers: int | None, cluster: Path | None, scheduler: str | None, overwrite: bool
) -> None:
    """Compute a sweep, and leave its store and plots.

    Points that are already in the cache are not computed again, so a run that was stopped goes on where it was.
    A few seconds of work start no workers, unless one of --workers, --cluster and --scheduler asks for them.
    """
    from learndyn.cluster.choice import ClusterChoice
    from learndyn.runner.launch import launch_sweep
    from learndyn.runner.session import Session

    ClusterChoice(workers, cluster, scheduler).check()
    session = Session(ClusterChoice(workers, cluster and cluster.absolute(), scheduler), force=True)
    job = session.add(config, out, overwrite=overwrite)
    session.claim(job)
    launch_sweep(session, job)
    sys.exit(0 if session.report() else 1)


@click.command()
@options.config
@options.out
def plan(config: Path, out: Path) -> None:
    """Check a config, and estimate what running it takes."""
    from learndyn.runner.job import Job
    from learndyn.runner.report import Report

    job = Job(config, out)
    report = Report.of(job).with_store()
    report.check_rules()
    click.echo("\n".join(report.estimate()))


@click.command()
@options.config
@options.out
@click.option("--partial", is_flag=True, help="Also write what is done to <name>.partial.zarr.")
def status(config: Path, out: Path, partial: bool) -> None:
    """Count the done, pending and failed points, during or after a run."""
    from learndyn.runner.job import Job
    from learndyn.runner.report import Report

    job = Job(config, out)
    lines, failed = Report.of(job).with_store().progress()
    if job.has_its_store():
        store = "is up to date"
    elif job.store.exists():
        store = "is damaged, and the next run mends it" if job.is_damaged() else "is not up to date"
    else:
        store = "does not exist yet"
    click.echo(
        "\n".join([*lines, f"{'a' if job.is_running() else 'no'} run is active; {job.shown(job.store)} {store}"])
    )
    if partial:
        from learndyn.runner.stages import write_partial_store

        write_partial_store(job)
        click.echo(f"partial store: {job.shown(job.partial_store)}")
    sys.exit(1 if failed else 0)


@click.command()
@options.out
@click.option("--prune", is_flag=True, help="Keep only what the folder's sweeps last asked for, in few files.")
@click.option("--clear", is_flag=True, help="Delete every cached point. The stores stay.")
def cache(out: Path, prune: bool, clear: bool) -> None:
    """Show the size of the point cache, or prune it."""
    from learndyn.runner import cache_commands
    from learndyn.storage.cache import Cache

    if not out.is_dir():
        raise InputError(f"{out}: is not a folder. Give the --out of a run.")
    if prune or clear:
        click.echo(cache_commands.prune(Cache(out), everything=clear))
    click.echo("\n".join(cache_commands.describe(Cache(out))))


COMMANDS = (run, plan, status, cache)
