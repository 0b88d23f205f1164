"""Submit, list and cancel jobs with the commands of SLURM, PBS, SGE or LSF.

dask-jobqueue takes the first digits that a submission prints for the job's id, which a site's banner defeats.
"""

import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from learndyn.exceptions import RunError


class JobId(NamedTuple):
    text: str
    cluster: str | None = None  # of a SLURM that has several

    @property
    def number(self) -> str:
        """What listings show. PBS adds its server's name, which they cut short."""
        return self.text.partition(".")[0]


class Refused(Exception):
    """A submission failed, with this answer."""


def _run(command: list[str], timeout: float, text: str = "") -> subprocess.CompletedProcess[str]:
    """In a session of its own, so that Ctrl-C cannot end a submission before it has told the job's id."""
    try:
        return subprocess.run(
            command, input=text, capture_output=True, errors="replace", timeout=timeout, start_new_session=True
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"no answer in {timeout} s")
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", f"it cannot be run here: {error.strerror}")


def _by_cluster(ids: Iterable[JobId]) -> Iterator[tuple[list[str], list[JobId]]]:
    """The ids of each cluster, with the flags that name it."""
    groups = defaultdict(list)
    for job in ids:
        groups[job.cluster].append(job)
    return (([f"--clusters={cluster}"] if cluster else [], jobs) for cluster, jobs in groups.items())


@dataclass(frozen=True)
class JobCommands:
    """One batch system. The patterns are matched against the start of each line that a command prints."""

    submit_command: str
    submitted: str  # finds `id`, and `cluster` if there are several
    list_command: str  # {} stands for the ids, separated by commas, and a word {...} for each as a word
    listed: str  # finds `number` and `state`
    unknown: tuple[str, ...]  # how the listing says on standard error that a job is no more
    ended: tuple[str, ...]  # the states of jobs that are still listed, and will never run
    cancel_command: str
    reads_script: bool = False  # from standard input

    def submit(self, script: Path) -> JobId:
        """Raises Refused if no job came of it, and RunError if one may have."""
        command = self.submit_command.split()
        result = _run(command, 120, script.read_text()) if self.reads_script else _run([*command, str(script)], 120)
        if result.returncode == 127:
            raise RunError(
                f"no worker arrived: there is no working '{command[0]}' here ({result.stderr.strip()}). "
                "Run on a node that can submit jobs."
            )
        if result.returncode:
            raise Refused(f"{command[0]} refused the job ({' '.join((result.stderr or result.stdout).split())})")
        found = [match for line in result.stdout.splitlines() if (match := re.match(self.submitted, line.strip()))]
        if not found:
            raise RunError(
                f"{command[0]} printed no job id, but '{' '.join(result.stdout.split())}'. "
                "Look in the queue for a job named learndyn, and cancel it."
            )
        return JobId(found[-1]["id"], found[-1].groupdict().get("cluster"))

    def states(self, ids: Iterable[JobId]) -> dict[JobId, str] | None:
        """The states of those jobs that wait or run. None if the system does not answer."""
        states: dict[JobId, str] = {}
        for flags, jobs in _by_cluster(ids):
            texts, command = [job.text for job in jobs], []
            for word in shlex.split(self.list_command):
                command += texts if word == "{...}" else [word.format(",".join(texts))]
            result = _run(command + flags, 30)
            if result.returncode and not any(words in result.stderr for words in self.unknown):
                return None
            rows = filter(None, (re.match(self.listed, line.strip()) for line in result.stdout.splitlines()))
            alive = {row["number"]: row["state"] for row in rows if row["state"] not in self.ended}
            states |= {job: alive[job.number] for job in jobs if job.number in alive}
        return states

    def cancel(self, ids: Iterable[JobId]) -> list[JobId]:
        """Returns the jobs that may still be there."""
        left = []
        for flags, jobs in _by_cluster(ids):
            if _run([self.cancel_command, *flags, *(job.text for job in jobs)], 30).returncode:
                states = self.states(jobs)  # some systems complain of a job that has already ended
                left += jobs if states is None else list(states)
        return left

    def cancel_line(self, ids: Iterable[JobId]) -> str:
        """What a user would type to cancel them."""
        lines = ([self.cancel_command, *flags, *(job.text for job in jobs)] for flags, jobs in _by_cluster(ids))
        return "; ".join(map(" ".join, lines))


COMMANDS = {
    "slurm": JobCommands(
        submit_command="sbatch --parsable",
        # A site's wrapper may drop the flag.
        submitted=r"(Submitted batch job )?(?P<id>\d+)((;| on cluster )(?P<cluster>\S+))?$",
        list_command="squeue --noheader '--format=%i %T (%r)' --jobs={}",
        listed=r"(?P<number>\d+) (?P<state>.+)",
        unknown=("Invalid job id",),
        ended=(),
        cancel_command="scancel",
    ),
    "pbs": JobCommands(
        submit_command="qsub",
        submitted=r"(?P<id>\d+(\.[\w.-]+)?)$",
        list_command="qstat {...}",
        listed=r"(?P<number>\d+)\b.*\s(?P<state>[A-Z])\s+\S+$",
        unknown=("Unknown Job Id", "Job has finished"),
        ended=("C", "F"),
        cancel_command="qdel",
    ),
    "sge": JobCommands(
        submit_command="qsub -terse",
        submitted=r"(Your job )?(?P<id>\d+)( \(.*)?$",
        list_command="qstat",
        listed=r"(?P<number>\d+)\s+\S+\s+\S+\s+\S+\s+(?P<state>\S+)",
        unknown=(),
        ended=("Eqw",),
        cancel_command="qdel",
    ),
    "lsf": JobCommands(
        submit_command="bsub",
        submitted=r"Job <(?P<id>\d+)> is submitted",
        list_command="bjobs {...}",
        listed=r"(?P<number>\d+)\s+\S+\s+(?P<state>[A-Z]+)",
        unknown=("is not found",),
        ended=("DONE", "EXIT"),
        cancel_command="bkill",
        reads_script=True,
    ),
}
