"""The real commands, from an empty folder."""

import csv
import os
import shutil
import subprocess
import sys

import pytest
import xarray as xr

import learndyn
from learndyn.paper.catalogue import items, select
from tests.commands import ROOT

pytestmark = pytest.mark.slow


def run(folder, *command, expect=0):
    """Run a module of Python in a folder, with the package that lies there if there is one."""
    env = os.environ | {"PYTHONPATH": str(folder / "pipeline")}
    result = subprocess.run(
        [sys.executable, "-m", *map(str, command)], cwd=folder, env=env, text=True, timeout=1800,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False,
    )  # fmt: skip
    assert result.returncode == expect, result.stdout
    assert "Traceback" not in result.stdout, result.stdout
    return result.stdout


def snakemake(folder, *arguments, expect=0):
    profile = ROOT / "profiles/default"
    return run(folder, "snakemake", "--workflow-profile", profile, "--cores", 1, *arguments, expect=expect)


def claims(out):
    return {row["id"]: row for row in csv.DictReader((out / "claims.csv").read_text("utf-8").splitlines())}


def made(output):
    return {line.removesuffix(": made") for line in output.splitlines() if line.endswith(": made")}


def ages(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


def test_both_papers_are_rebuilt_and_a_second_run_gives_the_same_numbers(tmp_path):
    first, second = tmp_path / "results/paper-quick", tmp_path / "a {folder}"
    assert made(run(tmp_path, "learndyn", "paper", "--quick", "--workers", 2)) == {item.name for item in items()}
    assert all(row["verdict"] == row["expected"] for row in claims(first).values())
    figures = [item.name for item in items() if item.kind == "figure"]
    assert {path.name for path in first.glob("figures/*")} == {f"{n}.{end}" for n in figures for end in ("png", "pdf")}
    page = (first / "report.html").read_text("utf-8")
    assert page.count("data:image/png;base64,iVBOR") == len(figures)
    assert "N: 250  # in full: 1000" in page

    before = ages(first / "stores")
    assert not made(run(tmp_path, "learndyn", "paper", "--quick"))
    assert ages(first / "stores") == before

    # Again from nothing, by plain Snakemake on one worker: a part that takes in every kind of engine.
    part = ["wlt", "beyond_fig02", "mc_fig03", "mc_fig05", "mc_fig11", "mc_table1"]
    workflow = ["--snakefile", ROOT / "Snakefile", "--config", "quick=true", f"out={second}", f"only={','.join(part)}"]
    snakemake(tmp_path, "paper", *workflow)
    for store in second.glob("stores/*.zarr"):
        for name, group in learndyn.open(store).children.items():
            runs = group.to_dataset(), learndyn.open(first / "stores" / store.name)[name].to_dataset()
            scores = [n for n in group.data_vars if n.endswith("_z")]  # which magnify rounding
            xr.testing.assert_allclose(*(each.drop_vars(scores).load() for each in runs), rtol=1e-7, atol=1e-9)
    assert (second / "tables/mc_table1.csv").read_bytes() == (first / "tables/mc_table1.csv").read_bytes()
    assert all(row["verdict"] == claims(first)[name]["verdict"] for name, row in claims(second).items())

    snakemake(tmp_path, "paper", "--report", "snakemake.html", *workflow)
    page = (tmp_path / "snakemake.html").read_text("utf-8")
    assert all(item.name in page for item in select(part))


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project that may be edited."""
    for name in ("pipeline", "workflow", "configs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "Snakefile", tmp_path)
    return tmp_path


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert text.count(old) == 1
    path.write_text(text.replace(old, new), "utf-8")


def test_only_what_is_out_of_date_is_made_again(checkout):
    out = checkout / "results/paper-quick"

    def paper(expect=0):
        only = ["--only=wlt_fig01", "--only=wlt_fig03", "--only=wlt_claims_4"]
        return run(checkout, "learndyn", "paper", "--quick", "--workers=1", *only, expect=expect)

    paper()
    stores, picture = ages(out / "stores"), (out / "figures/wlt_fig03.png").read_bytes()
    edit(checkout / "pipeline/learndyn/paper/wlt/fig03.py", "(b) approach to the steady state", "(b) tails")
    (out / "figures/wlt_fig01.pdf").unlink()
    assert made(paper()) == {"wlt_fig03", "wlt_fig01"}
    assert (out / "figures/wlt_fig03.png").read_bytes() != picture
    assert ages(out / "stores") == stores

    edit(checkout / "configs/paper/wlt_fig03.yaml", "quick: {count: 24}", "quick: {count: 25}")
    assert made(paper()) == {"wlt_fig03", "wlt_claims_4_bias"}
    assert learndyn.open(out / "stores/wlt_fig03.zarr").attrs["points_computed"] == 1

    edit(checkout / "pipeline/learndyn/paper/wlt/fig03.py", "theory.rate_bias", "theory.no_such_rate")
    assert "wlt_fig03 could not be made: AttributeError" in paper(expect=1)
    assert "could not be made" in snakemake(checkout, "wlt_fig03", "--config", "quick=true", expect=1)


def test_a_broken_rule_fails_every_run(checkout):
    out = checkout / "results/paper-quick"
    paper = ["learndyn", "paper", "--quick", "--workers=1", "--only=wlt_claims_0"]
    run(checkout, *paper)
    assert claims(out)["wlt_cavity_hebb"]["verdict"] == "holds"

    edit(checkout / "pipeline/learndyn/model/builtin_rules.py", "    return label\n", "    return 1.05 * label\n")
    for _ in range(2):
        (out / "report.html").unlink()
        assert "wlt_cavity_hebb: the verdict is 'differs', and 'holds' was expected" in run(checkout, *paper, expect=1)
        assert "has the verdict “differs”" in (out / "report.html").read_text("utf-8")
    assert [name for name, row in claims(out).items() if row["verdict"] != "holds"] == ["wlt_cavity_hebb"]
    assert "wlt_cavity_hebb" in snakemake(checkout, "paper", "--config", "quick=true", "only=wlt_claims_0", expect=1)
