"""Batch systems as their commands answer, played by shell scripts; and what we ask of them."""

import socket

import dask
import pytest

from learndyn import InputError, RunError
from learndyn.cluster import address
from learndyn.cluster.batch_system import JobWorkers
from learndyn.cluster.cluster_file import read_cluster_file
from learndyn.cluster.job_commands import COMMANDS, JobId
from learndyn.cluster.job_script import job_script
from learndyn.cluster.workers import DASK_SETTINGS
from tests.commands import stand_ins, wait_for

BANNER = "echo 'Welcome to Hall 9. 2400 core-hours are left'; "


def cluster_file(folder, **changes):
    keys = {"system": "slurm", "cores": 1, "memory": "2GB", "walltime": "00:01:00", "max_jobs": 3} | changes
    (folder / "c.yaml").write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
    return read_cluster_file(folder / "c.yaml")


def header(folder, **changes):
    script = job_script(cluster_file(folder, **changes), "tls://127.0.0.1:1", "job0", [], folder / "log")
    return [line for line in script.splitlines() if line.startswith("#")]


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Put commands on the path. Returns a function that lists how one of them has been called."""

    def install(**commands):
        noting = {name: f'echo "$@" >> "$0.calls"; {text}' for name, text in commands.items()}
        monkeypatch.setenv("PATH", stand_ins(tmp_path, **noting))
        return lambda name: (tmp_path / "bin" / f"{name}.calls").read_text().splitlines()

    return install


@pytest.fixture
def start(tmp_path):
    started = []

    def workers(say=print, **changes):
        started.append(JobWorkers(cluster_file(tmp_path, host="127.0.0.1", **changes), None, tmp_path, say))
        return started[-1]

    with dask.config.set(DASK_SETTINGS):  # so that they are undone
        yield workers
    for each in started:
        each.close()


@pytest.mark.parametrize(
    ("system", "command", "answer", "expected"),
    [
        ("slurm", "sbatch", "71", JobId("71")),
        ("slurm", "sbatch", "71;hall9", JobId("71", "hall9")),
        ("slurm", "sbatch", "Submitted batch job 71 on cluster hall9", JobId("71", "hall9")),
        ("pbs", "qsub", "71.head-1.site", JobId("71.head-1.site")),
        ("sge", "qsub", "71", JobId("71")),
        ("sge", "qsub", 'Your job 71 ("learndyn") has been submitted', JobId("71")),
        ("lsf", "bsub", "Job <71> is submitted to queue <q1>.", JobId("71")),
    ],
)
def test_job_ids_are_found_among_a_sites_messages(tmp_path, play, system, command, answer, expected):
    play(**{command: f"{BANNER}echo '{answer}'; echo '3 jobs are ahead of yours'"})
    (tmp_path / "job.sh").touch()
    assert COMMANDS[system].submit(tmp_path / "job.sh") == expected


@pytest.mark.parametrize(
    ("system", "command", "listing", "state"),
    [
        ("slurm", "squeue", "echo 'CLUSTER: a'; echo '71 PENDING (Priority)'", "PENDING (Priority)"),
        (
            "pbs",
            "qstat",
            "echo '71.head-1* learndyn me 0 Q workq'; echo '72.head learndyn me 00:00:01 C workq'; "
            "echo 'qstat: 73.head Job has finished, use -x or -H' >&2; exit 35",
            "Q",
        ),
        ("sge", "qstat", "echo '  71 0.5 learndyn me qw 01/02/2026'; echo '  72 0.5 learndyn me Eqw 01/02/2026'", "qw"),
        (
            "lsf",
            "bjobs",
            "echo '71 me PEND normal'; echo '72 me EXIT normal'; echo 'Job <73> is not found' >&2; exit 255",
            "PEND",
        ),
    ],
)
def test_only_live_jobs_have_a_state_and_silence_is_not_death(play, system, command, listing, state):
    ids = [JobId("71"), JobId("72"), JobId("73")]
    play(**{command: listing})
    assert COMMANDS[system].states(ids) == {JobId("71"): state}
    play(**{command: "echo 'cannot reach the server' >&2; exit 1"})
    assert COMMANDS[system].states(ids) is None


NUMBER = '$(wc -l < "$0.calls")'


def test_jobs_are_listed_and_cancelled_on_their_own_cluster(play, start):
    calls = play(
        sbatch=f'{BANNER}echo "{NUMBER};hall9"', squeue="printf '%s PENDING (Priority)\\n' 1 2 3", scancel="true"
    )
    workers = start()
    workers.tend("stage", 10)
    workers.tend("stage", 10)
    workers.abort()
    assert [call.split()[0] for call in calls("sbatch")] == ["--parsable"] * 3
    assert calls("squeue")[0].endswith("--jobs=1,2,3 --clusters=hall9")
    assert calls("scancel") == ["--clusters=hall9 1 2 3"]


def test_a_job_that_cannot_be_cancelled_is_not_forgotten(play, start):
    calls = play(sbatch=f"echo {NUMBER}", squeue="exit 1", scancel="exit 1")
    said = []
    workers = start(said.append)
    workers.tend("stage", 3)
    workers.tend("stage", 1)
    workers.abort()
    assert calls("scancel") == ["3 2", "3 2 1"]
    assert said == ["note: some jobs could not be cancelled. Run: scancel 3 2 1"]


def test_a_submission_without_an_id_is_not_repeated(play, start):
    calls = play(sbatch=BANNER)
    with pytest.raises(RunError, match="printed no job id, but 'Welcome"):
        start().tend("stage", 10)
    assert len(calls("sbatch")) == 1


def test_jobs_that_die_early_are_noticed_outside_slurm(play, start):
    calls = play(qsub=f'sh "$2"; echo {NUMBER}', qstat="true", qdel="true")
    workers = start(system="sge", prologue="[echo no such module, exit 1]")
    with pytest.raises(RunError, match="ends with: no such module"):
        wait_for(lambda: workers.tend("stage", 10))
    assert calls("qdel") == ["1", "2", "3"]


def test_sge_jobs_ask_for_cores_and_memory_unless_the_file_does(tmp_path):
    assert {"#$ -pe smp 4", "#$ -l mem_free=512M"} <= set(header(tmp_path, system="sge", cores=4))
    own = header(tmp_path, system="sge", cores=4, directives='["-pe shared 4", "#$ -l h_vmem=1G"]')
    assert [line for line in own if "-pe" in line or "mem" in line] == ["#$ -pe shared 4", "#$ -l h_vmem=1G"]


def test_a_directive_may_keep_its_prefix(tmp_path):
    assert header(tmp_path, directives='["#SBATCH --partition=closed"]')[-1] == "#SBATCH --partition=closed"
    with pytest.raises(InputError, match="line 6: directives: '#PBS -q long' is not for slurm"):
        cluster_file(tmp_path, directives='["#PBS -q long"]')
    with pytest.raises(InputError, match="Move it to 'directives'"):
        cluster_file(tmp_path, prologue='["#SBATCH --qos=long"]')


def test_a_directive_that_yaml_reads_as_a_comment_is_not_dropped(tmp_path):
    with pytest.raises(InputError, match=r"line 8: directives: .*quotes"):
        cluster_file(tmp_path, directives="\n  - --qos=long\n  - #SBATCH --partition=closed")


@pytest.mark.parametrize(
    ("changes", "resolved", "expected", "notes"),
    [
        ({}, "10.0.0.9", "10.0.0.9", 0),
        ({}, "127.0.1.1", "10.0.0.1", 1),
        ({"host": "login1"}, "127.0.1.1", "10.0.0.1", 1),
        ({"host": "0.0.0.0"}, "0.0.0.0", "10.0.0.1", 1),
        ({"host": "127.0.0.1"}, "127.0.0.1", "127.0.0.1", 0),
    ],
)
def test_workers_get_loopback_only_if_it_is_asked_for(tmp_path, monkeypatch, changes, resolved, expected, notes):
    monkeypatch.setattr(socket, "gethostbyname", lambda name: resolved)
    monkeypatch.setattr(address, "_interfaces", lambda: {"lo": "127.0.0.1", "eth0": "10.0.0.1"})
    said = []
    assert address.scheduler_host(cluster_file(tmp_path, **changes), said.append) == expected
    assert len(said) == notes
