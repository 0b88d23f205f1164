"""A sweep on data, from its files to its store and all that can be done with that."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.text import Text

import learndyn
from learndyn.config.parse import parse
from learndyn.exceptions import InputError, RunError
from learndyn.execution.in_process import all_tasks
from learndyn.model.components import Tabulated
from learndyn.model.data import rows_of
from learndyn.planning.plan import make_plan
from learndyn.runner import stages
from learndyn.storage.copies import pickled
from tests.commands import Project, invoke, preload

GRID = {"mode": "batch", "rule": "adaline", "reduction": "mean", "step": 0.1, "alpha": 3, "weight_decay": 0.1}
ODD = "=$_^$ {a};b.csv"  # a formula to a spreadsheet, broken maths to Matplotlib, a wildcard to Snakemake


def rows(N, seed=0, count=200):
    X = np.random.default_rng(seed).normal(size=(count, N))
    return pd.DataFrame(X).add_prefix("x").assign(label=np.sign(X[:, 0] + X[:, 1]))


def run(data):
    config = {"grid": GRID | {"data": data, "seed": [0, 1, 2]}, "time": [1, 2], "compute": "simulation"}
    return learndyn.run(config, name="study", progress=False)


def simulate(**grid):
    return learndyn.simulate(**GRID | {"time": [1, 2], "seed": [0, 1, 2]} | grid)


def spread_sizes(tree):
    """The N with which the spread of Q was scaled."""
    return (tree["summary"]["Q_spread"] / tree["simulation"]["Q"].std("seed", ddof=1)).isel(time=0) ** 2


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(stages.STAGES, "plot", lambda job, host: None)  # for speed
    rows(4).to_csv("a.csv", index=False)
    rows(9).to_csv(ODD, index=False)


def test_only_an_edit_of_the_numbers_recomputes_and_only_that_file_s_points():
    def computed():
        return simulate(data=["a.csv", ODD], cache="results").attrs["points_computed"]

    assert computed() == 6
    rows(4).to_csv("a.csv", sep=";", decimal=",")
    assert computed() == 0
    rows(4, seed=1).to_csv("a.csv", index=False)
    assert computed() == 3


@pytest.mark.slow
def test_the_store_restores_what_the_cache_lost_but_for_an_edited_file():
    first = run({"file": "a.csv", "frame": rows(9)})
    assert [(one["name"], one["shape"]) for one in json.loads(first.attrs["tables"])] == [
        ("file", [200, 5]),
        ("frame", [200, 10]),
    ]
    shutil.rmtree("results/cache")
    rows(4, seed=1).to_csv("a.csv", index=False)
    edited = run({"file": "a.csv", "frame": rows(9)})
    assert (edited.attrs["points_computed"], edited.attrs["points_reused"]) == (3, 3)
    assert edited.attrs["tables"] != first.attrs["tables"]
    np.testing.assert_allclose(edited["simulation"]["Q"].sel(data="file"), simulate(data="a.csv")["Q"], 1e-12)
    np.testing.assert_allclose(spread_sizes(edited), [4, 9])


def test_merging_and_the_N_of_each_data_set():
    parts = simulate(data="a.csv"), simulate(data=ODD), simulate(N=16)
    merged = learndyn.merge(parts)
    assert merged["simulation"]["data"].values.tolist() == ["a.csv", ODD, "none"]
    np.testing.assert_array_equal(merged["simulation"]["Q"].sel(data=ODD), parts[1]["Q"])
    np.testing.assert_allclose(spread_sizes(merged), [4, 9, 16])
    assert "N" not in learndyn.info(parts[0])["defaults"]
    rows(4, seed=1).to_csv("a.csv", index=False)
    with pytest.raises(InputError, match=r"table 'a.csv': differs between store 1 and store 2"):
        learndyn.merge(merged, simulate(data="a.csv", alpha=4))


def test_a_merged_config_has_one_spelling_of_momentum():
    merged = learndyn.merge(simulate(N=8), simulate(N=8, momentum_time=1))
    assert parse(json.loads(merged.attrs["config"])).axes["momentum_time"] == (0, 1)


@pytest.mark.slow
def test_a_file_s_name_stays_text():
    tree = run(["a.csv", ODD])
    assert f"{ODD}: 200 rows, N = 9, two classes" in invoke("info", "results/study.zarr").output
    assert f"'{ODD}" in invoke("query", "results/study.zarr", "--var", "Q", "--format", "csv").output
    assert "a.csv" in invoke("query", "results/study.zarr", "--where", "data=a.csv", "--format", "csv").output
    figure = learndyn.plot(tree)
    figure.canvas.draw()
    assert any(r"\$_^\$" in text.get_text() for text in figure.findobj(Text))


@pytest.mark.slow
def test_the_theory_is_marked_approximate_where_there_are_data():
    grid = GRID | {"step": 0, "data": ["none", "a.csv"]}
    tree = learndyn.solve(**grid, time="inf", phase={"error": "gen_error", "find": "lambda_opt"})
    for group in ("theory", "phase"):
        assert tree[group]["approximate"].values.tolist() == [False, True]


def test_a_task_carries_no_table(tmp_path):
    sweep = parse({"grid": GRID | {"data": rows(50, count=2000)}, "time": 1, "compute": "simulation"})
    (task,) = all_tasks(*make_plan(sweep).engine_plans())
    message = pickled(task, tmp_path / "copies")
    assert len(message) < 20_000
    data, (table,) = pickle.loads(message).calls[0].points[0].data, sweep.tables.values()
    np.testing.assert_array_equal(data.read(), table.read())
    (tmp_path / "copies" / table.digest).write_bytes(table.read()[::-1].tobytes())
    with pytest.raises(RunError, match="damaged"):
        data.read()


@pytest.mark.parametrize("shape", [(25_000, 6), (5, 6)])
def test_the_whitened_rows_keep_every_scalar_product(shape):
    X = np.random.default_rng(0).normal(3, 1, shape) * np.logspace(0, -4, 6)
    X[:, 1] = X[:, 0]
    whitened = rows_of(Tabulated.in_memory("rows", np.c_[X, X[:, 2]]))
    X = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).mean())
    covariance = whitened.inputs.T @ whitened.inputs / len(X)
    np.testing.assert_allclose(covariance, np.diag(np.arange(6) < min(5, len(X) - 1)), atol=1e-9)
    some = whitened.inputs[:50]
    np.testing.assert_allclose(some * whitened.variances @ some.T, X[:50] @ X[:50].T, atol=1e-10)


@pytest.mark.slow
def test_a_worker_reads_each_table_once(tmp_path):
    rows(6).to_csv("c.csv", index=False)
    grid = GRID | {"data": ["a.csv", ODD, "c.csv"], "alpha": [2, 3], "seed": [0, 1, 2]}
    project = Project(tmp_path, json.dumps({"grid": grid, "time": [1, 2], "compute": "simulation"}))
    counting = (
        "from learndyn.storage.copies import Copy\n"
        "read = Copy.__call__\n"
        "Copy.__call__ = lambda self: print(self.shape, file=open(folder / 'reads', 'a'), flush=True) or read(self)\n"
    )
    project.run("--workers", "1", env=preload(tmp_path, counting))
    assert sorted((tmp_path / "reads").read_text().splitlines()) == ["(200, 10)", "(200, 5)", "(200, 7)"]
    xr.testing.assert_allclose(project.tree()["simulation"].to_dataset(), simulate(**grid))


def test_a_search_solves_the_model_of_the_data():
    model = {"mode": "batch", "rule": "adaline", "reduction": "mean", "alpha": 3, "data": "a.csv"}
    search = {"minimize": "gen_error", "over": "weight_decay", "at": "inf", "within": [0.001, 10]}
    best = learndyn.solve(**model, search={"best": search})["search/best"]
    there = learndyn.solve("inf", **model, weight_decay=best["value"].item())
    assert best["objective"].item() == pytest.approx(there["gen_error"].item(), rel=1e-6)


def test_a_table_with_too_few_rows_for_a_fit_has_no_theory(caplog):
    theory = learndyn.solve(1, **GRID | {"alpha": 0.5}, data={"wide": rows(40, count=50), "long": rows(40, count=51)})
    assert np.isnan(theory["gen_error"].values.ravel()).tolist() == [True, False]
    assert "at least 51 rows" in caplog.text


def test_labels_that_no_input_is_correlated_with():
    X = np.tile([[a, b, c] for a in (-1, 1) for b in (-1, 1) for c in (-1, 1)], (5, 1))
    xor = X, X[:, 0] * X[:, 1]
    assert not simulate(data=xor)["status"].any()
    assert learndyn.solve(1, **GRID, data=xor)["gen_error"].item() == pytest.approx(0.5)
