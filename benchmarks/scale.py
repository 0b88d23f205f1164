"""Sweeps of 1e5 and 1e6 cheap points at 20 times, on every core: wall time, memory and files."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import learndyn
from benchmarks.row import Row
from learndyn.storage.files import size_on_disk

TIMES = "time: {start: 0.1, stop: 2, step: 0.1}\n"
SOLVED = (
    "grid:\n  mode: batch\n  rule: adaline\n  reduction: sum\n  T: {start: 0, stop: 1, num: THOUSANDS}\n"
    "  alpha: {start: 1.2, stop: 9, num: 40}\n  lambda: {start: 0.1, stop: 1, num: 25}\ncompute: theory\n"
)
SIMULATED = (
    "grid:\n  mode: online\n  rule: perceptron\n  N: 20\n  eta: {start: 0.1, stop: 1, num: THOUSANDS}\n"
    "  lambda: {start: 0.1, stop: 1, num: 10}\n  seed: {count: 100}\ncompute: simulation\n"
)


def _run(config, thousands):
    """Seconds, the most bytes that any one process held, the files left, and the seconds to query one curve."""
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder) / "sweep.yaml", Path(folder) / "results"
        path.write_text(config.replace("THOUSANDS", str(thousands)) + TIMES)
        start, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "learndyn"]
        run = psutil.Popen([*command, "run", path, "--out", out], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for process in (run, *run.children(recursive=True)):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peak = max(peak, 1024 * int(status.split("VmHWM:")[1].split()[0]))
            time.sleep(0.2)
        seconds, tree = time.perf_counter() - start, learndyn.open(out / "sweep.zarr")
        assert (run.returncode, tree.attrs["points_computed"]) == (0, 1000 * thousands)

        group = "theory" if "theory" in tree else "simulation"
        where = [f"--where={dim}={tree[group][dim].values[-1]}" for dim in tree[group].dims if dim != "time"]
        start = time.perf_counter()
        query = [*command, "query", out / "sweep.zarr", "--group", group, "--var", "gen_error", *where]
        subprocess.run(query, check=True, stdout=subprocess.DEVNULL)
        return seconds, peak, size_on_disk(out)[0], time.perf_counter() - start


def _row(work, config):
    small, (seconds, peak, files, query) = _run(config, 100), _run(config, 1000)
    assert peak < 2e9
    assert files < 5000
    note = (
        f"largest process {peak / 1e9:.2f} GB, {files:,} files, one curve queried in {query:.1f} s; "
        f"1e5 points take {small[0]:.0f} s and {small[1] / 1e9:.2f} GB"
    )
    return Row(work, seconds, 10 * small[0], "10 × the time of 1e5", least_ratio=1, note=note)


def solved():
    return _row("1e6 `spectral` points × 20 times, two cores", SOLVED)


def simulated():
    return _row("1e6 `chain` points × 20 times, two cores", SIMULATED)


ROWS = [solved, simulated]
