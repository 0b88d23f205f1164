import csv
import io
import json
import math
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn.results import tables
from learndyn.storage.store import write_store
from tests.commands import invoke
from tests.results.stores import main_job, make_store

CASES = ["=1+1", "-x", 'a, "b"\nc']


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    write_store(main_job(), path := tmp_path_factory.mktemp("stores") / "main.zarr")
    return path


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Has awkward names, a negative parameter, and no steady state."""
    tree = make_store(compute="theory", alpha=0.5, temperature=0.1, init_bias=-0.5, cases={name: {} for name in CASES})
    write_store(tree, path := tmp_path_factory.mktemp("stores") / "odd.zarr")
    return path


def test_the_three_formats_hold_the_stores_numbers(store, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK", 7)
    question = ["query", store, "--group", "theory", "--var", "gen_error", "--where", "alpha=5", "--format"]
    expected = main_job()["theory"]["gen_error"].sel(alpha=5)
    header, *lines = (line.split() for line in invoke(*question, "table").stdout.splitlines())
    for rows, tolerance in (
        (strict_json(invoke(*question, "json").stdout), 0),
        (list(csv.DictReader(io.StringIO(invoke(*question, "csv").stdout))), 0),
        ([dict(zip(header, line, strict=True)) for line in lines], 1e-5),
    ):
        assert len(rows) == expected.size
        for row in rows:
            value = expected.sel({dim: float(row[dim]) for dim in expected.dims}).item()
            assert float(row["gen_error"]) == pytest.approx(value, rel=tolerance, abs=0)
            assert (row["status"], float(row["alpha"])) == ("ok", 5)


def test_json_is_valid_and_statuses_are_words(odd):
    row = strict_json(invoke("query", odd, "--var", "Q", "--where", "time=last", "--format", "json").stdout)[0]
    assert (row["case"], row["time"], row["Q"], row["status"]) == ("=1+1", "inf", None, "diverged")
    assert "steady state" in row["reason"]
    assert strict_json(invoke("query", odd, "--where", "Q<0", "--format", "json").stdout) == []
    assert strict_json(invoke("info", odd, "--format", "json").stdout)["groups"]["theory"]["axes"]["time"][-1] == "inf"


def test_csv_keeps_text_from_being_a_formula_and_numbers_as_they_are(odd):
    text = invoke("query", odd, "--var", "Q", "--where", "time=last", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["case"] for row in rows] == ["'=1+1", "'-x", CASES[2]]
    assert (rows[0]["init_bias"], rows[0]["time"], rows[0]["Q"]) == ("-0.5", "inf", "")


def test_a_table_has_one_line_for_each_row(odd):
    assert len(invoke("query", odd, "--var", "Q").stdout.splitlines()) == 1 + 9


def test_netcdf_and_parquet_hold_the_answer(odd, tmp_path):
    pytest.importorskip("h5netcdf")
    parquet = pytest.importorskip("pyarrow.parquet")
    for name in ("q.nc", "q.parquet"):
        assert invoke("query", odd, "--var", "Q", "-o", tmp_path / "new" / name).output == ""
    answer = learndyn.query(odd, var="Q")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "new/q.nc"), answer)
    table = parquet.read_table(tmp_path / "new/q.parquet")
    np.testing.assert_array_equal(table["Q"], answer["Q"].values.ravel())
    assert table.slice(2, 1).select(["case", "time", "status"]).to_pylist() == [
        {"case": "=1+1", "time": math.inf, "status": "diverged"}
    ]
    assert table.schema.metadata[b"config"].decode() == answer.attrs["config"]


@pytest.mark.parametrize(("module", "name", "extra"), [("h5py", "q.nc", "netcdf"), ("pyarrow", "q.parquet", "parquet")])
def test_a_missing_extra_names_its_command(odd, tmp_path, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    result = invoke("query", odd, "-o", tmp_path / name)
    assert result.exit_code == 2
    assert f"[{extra}]" in result.stderr


def test_bad_input_gives_one_line_and_status_2(store, tmp_path):
    (tmp_path / "file").touch()
    for arguments, message in [
        (["info", tmp_path / "none.zarr"], "does not exist"),
        (["query", store, "--where", "alpha=3"], "The nearest are 2 and 5"),
        (["query", store, "-o", tmp_path / "q.xlsx"], "does not say its format"),
        (["query", store, "-o", tmp_path / "q.nc", "--format", "csv"], "not the name of a csv file"),
        (["query", store, "-o", tmp_path / "file/q.csv"], "cannot be written"),
        (["plot", store, "-o", tmp_path / "p.doc"], ".png"),
        (["merge", store, store, "-o", store], "--overwrite"),
    ]:
        result = invoke(*arguments)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert message in result.stderr


def test_merge_reports_the_points_that_no_store_has(tmp_path):
    write_store(make_store(compute="theory"), tmp_path / "a.zarr")
    write_store(make_store(compute="theory", alpha=3, eta=2), tmp_path / "b.zarr")
    result = invoke("merge", tmp_path / "a.zarr", tmp_path / "b.zarr", "-o", tmp_path / "c.zarr")
    assert "theory: 2 pending" in result.stderr
    assert "2 ok, 2 pending" in invoke("info", result.stdout.strip()).stdout


def test_plot_prints_the_paths_of_its_pictures(odd, tmp_path):
    assert invoke("plot", odd).stdout == f"{odd.parent / 'odd_plots/learning_curves.png'}\n"
    assert invoke("plot", odd, "--var", "Q", "--log-y", "-o", tmp_path / "q.pdf").stdout == f"{tmp_path / 'q.pdf'}\n"
    assert (tmp_path / "q.pdf").read_bytes().startswith(b"%PDF")


def test_a_query_loads_no_engine_and_is_quiet_when_its_reader_leaves(store):
    script = (
        "import sys; from learndyn.cli import main; main(sys.argv[1:], standalone_mode=False); "
        "sys.exit(' '.join({'numba', 'matplotlib', 'learndyn.theory', 'learndyn.simulation'} & set(sys.modules)) or 0)"
    )
    command = [sys.executable, "-c", script, "query", store, "--group", "simulation", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"[\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
