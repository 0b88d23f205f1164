"""The cores and memory that this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _slurm(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdigit() else 0


def cores() -> int:
    """What SLURM granted on this node, or else what the machine allows."""
    from dask.system import cpu_count

    if _slurm("STEP_NUM_TASKS") > 1:  # srun has started this process beside others
        return _slurm("CPUS_PER_TASK") or 1
    return _slurm("CPUS_ON_NODE") or _slurm("CPUS_PER_TASK") or cpu_count()


def _cgroup_limits() -> Iterator[int]:
    """The limits on memory of this process's control group and those above it.

    Dask reads only the topmost, which misses those that batch systems and systemd set for a job or a user.
    """
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        file = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)  # versions 2 and 1
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents) if file else ():
            with suppress(OSError, ValueError):  # no limit is no file, or the word "max"
                yield int(Path(_CGROUPS, controller, folder, str(file)).read_text())


def memory() -> float:
    """Bytes that SLURM granted for `cores`, or else the machine's; but no more than the control groups allow."""
    share = cores() / (_slurm("CPUS_ON_NODE") or cores())
    megabytes = _slurm("MEM_PER_NODE") * share or _slurm("MEM_PER_CPU") * cores()
    return min([megabytes * 2**20 or psutil.virtual_memory().total, *_cgroup_limits()])
