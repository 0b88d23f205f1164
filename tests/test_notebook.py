"""The shipped notebook, and an interrupt, in a real Jupyter kernel."""

import re
import time

import nbformat
import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

from tests.commands import LIMIT, ROOT, all_ended, invoke, wait_for

pytestmark = pytest.mark.slow

CHECKS = """
import numpy as np, psutil, xarray as xr

assert not psutil.Process().children(recursive=True)
assert curves.attrs["points_computed"] == study.attrs["points_continued"] == 16
fresh = learndyn.simulate(times, **sweep | {"seed": [0]})
xr.testing.assert_allclose(study["simulation"]["Q"].sel(seed=[0]), fresh["Q"], rtol=1e-10)

found = best["search/best_eta"]
assert (found["status"] == 0).all()
eta = found["value"].sel(alpha=4).item()
scan = learndyn.solve(5, **model | {"alpha": 4}, eta=[eta / 2, eta, 2 * eta], tolerance=0.002)["gen_error"]
assert scan.argmin("eta") == 1

error = np.hypot(limit["gen_error_uncertainty"].item(), theory["gen_error_uncertainty"].item())
assert abs(limit["gen_error"].item() - theory["gen_error"].item()) < 4 * error < 0.02
"""


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("jupyter")))


def test_the_notebook_goes_from_a_rule_to_a_figure(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/rule_to_figure.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    NotebookClient(notebook, timeout=LIMIT, resources={"metadata": {"path": str(tmp_path)}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    assert re.search(r"\rsimulate .*━.* \d+/16 points", "".join(output.get("text", "") for output in outputs))
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
    pdf = (tmp_path / "results/figure.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(3.4 * 72)
    assert b"DejaVuSerif" in pdf


def test_an_interrupt_keeps_what_is_finished_and_the_kernel_goes_on(tmp_path):
    manager, client = start_new_kernel(cwd=str(tmp_path), startup_timeout=LIMIT)

    def reply():
        while (message := client.get_shell_msg(timeout=LIMIT))["msg_type"] != "execute_reply":
            pass
        return message["content"]

    try:
        for workers in (1, None):
            out = tmp_path / str(workers)
            call = f"learndyn.simulate(1000, mode='online', rule='perceptron', cache='{out.name}', workers={workers}"
            cell = f"import learndyn; {call}, N=[10, 10**6], eta=[1, 2, 3, 4], progress=True)"
            client.execute(cell, stop_on_error=False)  # or the kernel may drop the cell that follows at once
            wait_for(lambda out=out: list(out.glob("cache/v1/*/*.npz")))
            time.sleep(0.5)  # well into a compiled loop
            assert bool(psutil.Process(manager.provisioner.pid).children()) == bool(workers)
            family = psutil.Process(manager.provisioner.pid).children(recursive=True)
            manager.interrupt_kernel()
            assert reply().get("ename") == "KeyboardInterrupt"
            assert all_ended(family)

            client.execute(f"assert {call}, N=10, eta=[1, 2, 3, 4]).points_reused == 4")
            assert reply()["status"] == "ok"
            assert "freed" in invoke("cache", "--clear", "--out", out).stdout  # which takes every lock
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
