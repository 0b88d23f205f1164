"""The script of one job of a batch system, as dask-jobqueue writes it. Every path in it is quoted."""

import math
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from distributed import Security

from learndyn.cluster.cluster_file import ClusterFile
from learndyn.cluster.workers import LOOPBACK_PORT

# The script redirects its own output, since the directives for that cannot quote a path.
_NO_OUTPUT = {
    "slurm": ["-o /dev/null"],
    "pbs": ["-j oe", "-o /dev/null"],
    "sge": ["-o /dev/null"],
    "lsf": ["-o /dev/null"],
}


def share_key(security: Security, folder: Path) -> list[str]:
    """Write the cluster's key where its workers, and nobody else, can read it. Returns their flags."""
    flags = []
    for name, text in security.get_tls_config_for_role("worker").items():
        if name != "ciphers":
            path = folder / f"{name}.pem"
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(text)
            flags += [f"--tls-{name.replace('_', '-')}", shlex.quote(str(path))]
    return flags


def _resources(file: ClusterFile) -> dict[str, Any]:
    minutes, seconds = divmod(file.walltime, 60)
    walltime = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    megabytes = math.ceil(file.memory / 2**20)
    by_system: dict[str, dict[str, Any]] = {
        "slurm": {"walltime": walltime, "account": file.account, "job_mem": f"{megabytes}M"},
        "pbs": {"walltime": walltime, "account": file.account},
        "sge": {"walltime": walltime, "project": file.account},
        "lsf": {"walltime": "{:02}:{:02}".format(*divmod(math.ceil(file.walltime / 60), 60)), "project": file.account},
    }
    return by_system[file.system]


def _sge_directives(file: ClusterFile) -> list[str]:
    """dask-jobqueue asks SGE for neither cores nor memory. Their names vary by site, so the file's own come first."""
    own = " ".join(file.directives)
    usual = {
        r"-S\b": "-S /bin/bash",
        r"-pe\b": f"-pe smp {file.cores}" if file.cores > 1 else "",
        r"(mem\w*|h_rss|h_data)=": f"-l mem_free={math.ceil(file.memory / file.cores / 2**20)}M",  # for each slot
    }
    return [line for pattern, line in usual.items() if line and not re.search(pattern, own)]


def job_script(file: ClusterFile, scheduler: str, name: str, key_flags: list[str], log: Path) -> str:
    """A job of `cores` single-threaded workers, named `name` or `name-<number>`."""
    from dask_jobqueue import lsf, pbs, sge, slurm

    kind = {"slurm": slurm.SLURMJob, "pbs": pbs.PBSJob, "sge": sge.SGEJob, "lsf": lsf.LSFJob}[file.system]
    missing = _sge_directives(file) if file.system == "sge" else []
    job = kind(
        scheduler,
        name=name,
        job_name="learndyn",
        cores=file.cores,
        processes=file.cores,
        memory=str(file.memory),
        queue=file.queue,
        interface=file.interface,
        python=shlex.quote(sys.executable),
        job_extra_directives=[*_NO_OUTPUT[file.system], *missing, *file.directives],
        job_script_prologue=[
            f"exec >> {shlex.quote(str(log))} 2>&1",
            "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]' DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=False",
            *file.prologue,
        ],
        worker_extra_args=[*key_flags, "--no-dashboard", "--dashboard-address", LOOPBACK_PORT, "--memory-limit", "0"],
        **_resources(file),
    )
    return f"{job.job_script()}\n"
