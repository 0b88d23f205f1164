"""Wait until this node sees every file that the workers have said they wrote."""

from pathlib import Path

from learndyn.cluster.shared_folder import longest_lag, wait_until
from learndyn.exceptions import RunError
from learndyn.runner.job import Job
from learndyn.storage.files import read_json, write_json


def _unseen(job: Job, record: Path) -> list[Path]:
    """A stage's record may itself come from another node. The cache is read by listing, so its files must be listed."""
    content = read_json(record)
    if "computed" not in content:
        return [record]
    files = [job.cache.folder / name for name in content.get("written", [])]
    listed = {path for folder in {file.parent for file in files} for path in folder.glob("*.npz")}
    return [file for file in files if file not in listed]


def await_results(job: Job, stage: str) -> None:
    """RunError if some of a stage's files never appear."""
    record = job.record(stage)
    if not wait_until(lambda: not _unseen(job, record), longest_lag()) and (unseen := _unseen(job, record)):
        raise RunError(
            f"a worker wrote {unseen[0]}, but it has not appeared here in {longest_lag():.0f} s. "
            "Was it deleted? If the file system is only slow, run the same command again."
        )
    if (content := read_json(record)).pop("written", None):  # from now on they may be pruned
        write_json(record, content)
