"""A login node and two compute nodes, each a network namespace of this test's own with no route to anything else."""

import os
import re
import shutil
import signal
import subprocess
import uuid
from contextlib import ExitStack, suppress

import pytest

from tests.commands import FEW_TASKS, Project, finish, preload, stand_ins, wait_for

# The second job runs on node 2, and all others on node 1. A job's id is that of its process group.
SLURM = {
    "sbatch": """node=1; case "$2" in */job1.sh) node=2;; esac
                 setsid ip netns exec "$HOSTS-$node" bash "$2" < /dev/null > /dev/null 2>&1 &
                 echo $!""",
    "squeue": """for id in $(echo "${3#--jobs=}" | tr , ' ')
                 do [ ! -e /proc/$id ] || echo "$id RUNNING (None)"; done""",
    "scancel": """for id; do kill -KILL -$id; done; true""",
}

# Each task waits for the file "go". The test makes it once both nodes have a task, and after any cut of the link.
HOLD = """
def evaluate(*arguments):
    (folder / f"{dask_worker.name}.began").touch()
    while not (folder / "go").exists():
        time.sleep(0.1)
    return original(*arguments)

original, worker.evaluate = worker.evaluate, evaluate
"""


def ip(words):
    return subprocess.run(["ip", *words.split()], capture_output=True, text=True, check=True).stdout


def remove(namespace):
    """All that runs in it was started by this test. Its links go with it."""
    for pid in ip(f"netns pids {namespace}").split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    ip(f"netns delete {namespace}")


@pytest.fixture
def hosts():
    """The stem of the namespaces' names. Number 0 is the login node, at 10.77.0.10."""
    if not shutil.which("ip"):
        pytest.skip("there is no 'ip' to make network namespaces: install iproute2")
    stem = f"learndyn-{uuid.uuid4().hex[:8]}"
    with ExitStack() as cleanup:
        try:
            for node in range(3):
                ip(f"netns add {stem}-{node}")
                cleanup.callback(remove, f"{stem}-{node}")
                ip(f"-n {stem}-{node} link set lo up")
            for node in (1, 2):
                ip(f"-n {stem}-0 link add link{node} type veth peer name link0 netns {stem}-{node}")
                for near, far in ((0, node), (node, 0)):
                    ip(f"-n {stem}-{near} address add 10.77.0.1{near} peer 10.77.0.1{far} dev link{far}")
                    ip(f"-n {stem}-{near} link set link{far} up")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces cannot be made here: {error.stderr.strip()}")
        yield stem


@pytest.mark.slow
@pytest.mark.parametrize("is_cut", [False, True], ids=["whole", "cut"])
def test_workers_on_other_hosts_give_the_same_numbers(tmp_path, hosts, is_cut):
    project = Project(tmp_path, FEW_TASKS)
    (tmp_path / "c.yaml").write_text("system: slurm\ncores: 1\nmemory: 4GB\nwalltime: 01:00:00\nmax_jobs: 2\n")
    env = preload(tmp_path, HOLD) | {"PATH": stand_ins(tmp_path, **SLURM), "HOSTS": hosts}
    # The login node's name stands for loopback, as on Debian.
    login = [
        "ip",
        "netns",
        "exec",
        f"{hosts}-0",
        "unshare",
        "--uts",
        "sh",
        "-c",
        'hostname localhost && exec "$@"',
        "-",
    ]
    process = project.start("--cluster", "c.yaml", env=env, prefix=login)
    wait_for(lambda: len(list(tmp_path.glob("*.began"))) == 2, process, pause=0.1)
    if is_cut:  # at the far end, so that the login node hears nothing of it
        ip(f"-n {hosts}-2 link set link0 down")
    (tmp_path / "go").touch()
    assert "Listening on 10.77.0.10" in finish(process)

    project.assert_undisturbed()
    logs = "".join(path.read_text() for path in project.out.glob(".learndyn/*/jobs/*.log"))
    assert set(re.findall(r"Start worker at: +tls://([\d.]+)", logs)) == {"10.77.0.11", "10.77.0.12"}
    wait_for(lambda: not any(ip(f"netns pids {hosts}-{node}") for node in range(3)), pause=0.2)
