"""Run the workflow in this process: through Snakemake's API, unless starting that would be much of the work."""

import errno
import logging
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from learndyn.bundled import bundled
from learndyn.exceptions import InputError, RunError, causes
from learndyn.runner.job import Job
from learndyn.runner.session import MARKERS, Session
from learndyn.runner.stages import STAGES, run_stage
from learndyn.storage.files import storage_error

STAGES_AT_ONCE = 4  # they mostly wait for the workers


def _snakemake(target: str, workdir: Path, config: Mapping[str, Any]) -> None:
    from snakemake.api import SnakemakeApi
    from snakemake.logging import logger
    from snakemake.scheduling.greedy import SchedulerSettings as GreedySchedulerSettings
    from snakemake.settings import types as settings

    # Otherwise Snakemake copies the Snakefile to below the home folder, which may be read-only.
    shared = frozenset(settings.SharedFSUsage.all()) - {settings.SharedFSUsage.SOURCE_CACHE}
    with SnakemakeApi(settings.OutputSettings(enable_file_logging=False)) as api:
        logger.handlers, logger.propagate = [logging.NullHandler()], False  # the stages speak for themselves
        workflow = api.workflow(
            snakefile=bundled("Snakefile"),
            workdir=workdir,
            resource_settings=settings.ResourceSettings(cores=STAGES_AT_ONCE),
            storage_settings=settings.StorageSettings(shared_fs_usage=shared),
            config_settings=settings.ConfigSettings(config=dict(config)),
        )
        dag = workflow.dag(settings.DAGSettings(targets=frozenset([target]), force_incomplete=True))
        dag.execute_workflow(
            execution_settings=settings.ExecutionSettings(lock=False, use_threads=True),
            scheduling_settings=settings.SchedulingSettings(scheduler="greedy"),
            scheduler_settings=GreedySchedulerSettings(),
        )


def launch(session: Session, target: str, workdir: Path, config: Mapping[str, Any]) -> None:
    """Build a target. Raises InputError or RunError, with one message, if that cannot be done."""
    _supervise(session, workdir, lambda: _snakemake(target, workdir, config))


def launch_sweep(session: Session, job: Job) -> None:
    """`launch` for every stage of one sweep."""

    def build() -> None:
        if not session.is_brief(job):
            _snakemake("all", job.state, {"sweep": str(job.config), "out": str(job.out)})
            return
        session.requested[job.id], logs = job, job.state / MARKERS / job.id
        logs.mkdir(parents=True, exist_ok=True)
        job.snapshot_config()
        for stage in STAGES:
            run_stage(session, stage, job.id, str(logs / f"{stage}.log"))

    _supervise(session, job.state, build)


def _supervise(session: Session, workdir: Path, work: Callable[[], None]) -> None:
    session.is_launched = True
    session.begin()
    errors: list[Exception] = []

    def build() -> None:
        try:
            workdir.mkdir(parents=True, exist_ok=True)
            work()
        except Exception as error:
            errors.append(error)

    # The main thread stays free for signals.
    thread = threading.Thread(target=build, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(1)
    session.close()
    if failure := session.error or next(iter(errors), None):
        raise explained(failure, workdir, f"; the logs are in {workdir / MARKERS}")


def explained(error: Exception, folder: Path, more: str = "") -> InputError | RunError:
    """Whatever stopped a run that works in a folder, as one message."""
    if isinstance(error, InputError | RunError):
        return error
    cause = next((link for link in causes(error) if isinstance(link, OSError)), None)
    if cause and isinstance(cause.filename, str | Path):
        return storage_error(folder / Path(cause.filename).parent, cause)
    if cause and cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return storage_error(folder, cause)
    return RunError(f"the run stopped on {type(error).__name__}: {error}. Finished points are kept{more}.")
