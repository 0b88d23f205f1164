"""The cores and memory that this process may use."""

import os

import psutil


def _slurm(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0


def cores() -> int:
    """What SLURM granted on this node, or else what the machine allows."""
    from dask.system import cpu_count

    return _slurm("SLURM_CPUS_PER_TASK") or _slurm("SLURM_CPUS_ON_NODE") or cpu_count()


def memory() -> float:
    """Bytes that SLURM granted on this node, or else the machine's."""
    megabytes = _slurm("SLURM_MEM_PER_NODE") or _slurm("SLURM_MEM_PER_CPU") * cores()
    return megabytes * 2**20 or psutil.virtual_memory().total
