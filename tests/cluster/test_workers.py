"""Local clusters, clusters that are already running, and cluster files."""

import shlex
import socket
import ssl
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

from learndyn import InputError
from learndyn.cluster import allocation
from learndyn.cluster.cluster_file import SYSTEMS, read_cluster_file
from learndyn.cluster.job_script import job_script
from tests.commands import MANY_TASKS, ROOT, SMALL_GRID, Project, children, finish, wait_for

SHIPPED = (ROOT / "configs/clusters/slurm.yaml").read_text()


@pytest.mark.every_python
def test_a_local_cluster_is_on_loopback_and_admits_no_stranger(tmp_path):
    project = Project(tmp_path, MANY_TASKS)
    process = project.start("--workers", "2")
    wait_for(project.running_tasks, process)
    family = [psutil.Process(process.pid), *children(process)]
    ports = [c.laddr for member in family for c in member.net_connections() if c.status == psutil.CONN_LISTEN]
    assert {address.ip for address in ports} == {"127.0.0.1"}

    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    for address in ports:
        # A Dask port would greet a client that it admits; the status pages speak no TLS.
        with socket.create_connection(address, timeout=60) as plain:
            plain.sendall(b"GET /info/main/workers.html HTTP/1.0\r\n\r\n")
            try:
                answer = plain.recv(100)
            except ConnectionError:
                answer = b""
        if answer.startswith(b"HTTP"):
            assert b" 404 " in answer
            continue
        with pytest.raises(OSError), stranger.wrap_socket(socket.create_connection(address, timeout=60)) as tls:
            if not tls.recv(100):
                raise ConnectionResetError
    finish(process)


@pytest.fixture(scope="module")
def running():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **addresses) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.every_python
def test_a_running_scheduler(tmp_path, running):
    project = Project(tmp_path, SMALL_GRID)
    project.run("--scheduler", running.scheduler.address)
    project.assert_undisturbed()
    assert running.submit(abs, -1).result() == 1


@pytest.mark.every_python
def test_a_worker_of_another_version_is_found_before_work_starts(tmp_path, running):
    def set_version(version):
        import learndyn

        previous, learndyn.__version__ = learndyn.__version__, version
        return previous

    project = Project(tmp_path, SMALL_GRID)
    (previous,) = running.run(set_version, "0.0.1").values()
    try:
        assert "has learndyn version 0.0.1" in project.run("--scheduler", running.scheduler.address, expect=1)
    finally:
        running.run(set_version, previous)
    assert not project.cache_files()


@pytest.mark.slow
def test_a_worker_without_the_shared_folder_is_found_before_work_starts(tmp_path, running):
    """/proc/self/cwd is another folder in each process, as a node's own disk is on each node."""
    project = Project(tmp_path, SMALL_GRID)
    project.out = Path("/proc/self/cwd/results")
    output = project.run("--scheduler", running.scheduler.address, expect=1, env={"LEARNDYN_LAG_SECONDS": "2"})
    assert "all nodes share" in output
    assert not (tmp_path / "results/cache").exists()


@pytest.mark.slow
def test_no_scheduler_at_the_address(tmp_path):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        hurry = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
        output = Project(tmp_path, SMALL_GRID).run("--scheduler", address, expect=1, env=hurry)
    assert f"cannot join the scheduler at {address}" in output


def test_an_allocation_sets_cores_and_memory(monkeypatch):
    monkeypatch.delenv("SLURM_MEM_PER_NODE", raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "5")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    assert (allocation.cores(), allocation.memory()) == (5, 500 * 2**20)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "300")
    assert allocation.memory() == 300 * 2**20


@pytest.mark.parametrize(
    ("granted", "cores", "megabytes"),
    [
        ({"CPUS_PER_TASK": 1, "MEM_PER_CPU": 10}, 32, 320),  # sbatch --ntasks-per-node=32
        ({"CPUS_PER_TASK": 2, "MEM_PER_NODE": 320, "STEP_NUM_TASKS": 16}, 2, 20),  # srun, with a run in each task
    ],
)
def test_an_allocation_of_many_tasks(monkeypatch, granted, cores, megabytes):
    for name, value in (granted | {"CPUS_ON_NODE": 32}).items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (allocation.cores(), allocation.memory()) == (cores, megabytes * 2**20)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/memory.max": 5000, "job/step/memory.max": "max"}),
        (
            "4:memory:/job/step",
            {"memory/job/memory.limit_in_bytes": 9000, "memory/job/step/memory.limit_in_bytes": 5000},
        ),
    ],
)
def test_memory_is_within_the_limits_of_the_control_groups(tmp_path, monkeypatch, line, files):
    for name, content in (files | {"own": f"2:cpu:/other\n{line}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(allocation, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(allocation, "_CGROUPS", tmp_path)
    assert allocation.memory() == 5000


@pytest.mark.parametrize("system", SYSTEMS)
def test_job_scripts_keep_paths_as_text(tmp_path, system):
    path = tmp_path / "cluster.yaml"
    path.write_text(SHIPPED.replace("system: slurm", f"system: {system}").replace("01:00:00", "1-02:30:00"))
    log = Path("/a b/$(c)/'d'.log")
    script = job_script(read_cluster_file(path), "tls://127.0.0.1:1", "job0", [], log)
    (redirection,) = (line for line in script.splitlines() if line.startswith("exec"))
    assert shlex.split(redirection)[2] == str(log)
    assert "26:30" in script
    assert "--nworkers 4" in script


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("01:00:00", "1:30", "line 7: walltime: '1:30' is not a duration"),
        ("8GB", "8", "line 6: memory: '8' is not a size with a unit"),
        ("max_jobs", "maxjobs", "Did you mean 'max_jobs'"),
        ("max_jobs: 10", "", "max_jobs: is missing"),
        ("# queue: short", 'queue: "a\\nrm x"', "is not a plain name"),
    ],
)
def test_bad_cluster_files(tmp_path, old, new, message):
    (tmp_path / "c.yaml").write_text(SHIPPED.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_cluster_file(tmp_path / "c.yaml")
