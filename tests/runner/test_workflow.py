"""The real workflow on a real local Dask cluster."""

import json
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
import xarray as xr

import learndyn
from tests.commands import ROOT, SMALL_GRID, Project, finish, invoke

WITH_PHASE = """\
grid:
  mode: batch
  rule: adaline
  reduction: sum
  init_norm: 0
  α: [0.8, 5]
  lambda: [0.1, 0.5]
  T: [0, 0.1]
  N: 80
  seeds: {count: 3}
time: [0, 1, inf]
phase: gen_error
"""

RULES = """\
from learndyn import rule
from shapes import gate

@rule
def hinge(x, label, width=1.0):
    return label * gate(label * x - width)

@rule
def half_hebb(x, label):
    return label / 2
"""


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("run") / "a {b} $c 'd'", WITH_PHASE, out="out {x}; é")
    return project, project.run("--workers", "2"), project.tree()


def test_run_leaves_a_store_and_plots_and_says_where(first_run):
    project, output, tree = first_run
    assert set(tree.children) == {"simulation", "theory", "summary", "phase"}
    assert (tree.attrs["points_computed"], tree.attrs["points_reused"]) == (24 + 8, 0)
    assert str(project.store) in output
    for name in ("learning_curves.png", "phase_diagram.png"):
        picture = project.out / "sweep_plots" / name
        assert picture.stat().st_size > 10_000
        assert str(picture) in output
    assert tree["phase"]["lambda_ot"].sel(temperature=0).values == pytest.approx(np.pi / 2 - 1, abs=1e-5)
    project.assert_undisturbed()


def test_plain_xarray_opens_and_works_on_every_group(first_run):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tree = xr.open_datatree(first_run[0].store, engine="zarr")
        assert not tree.coords
        assert all(isinstance(value, str | int) for value in tree.attrs.values())
        assert json.loads(tree.attrs["config"])["time"] == [0, 1, "inf"]
        for name in tree.children:
            group = xr.open_zarr(first_run[0].store, group=name)
            assert all("long_name" in variable.attrs for variable in group.variables.values())
            xr.testing.assert_equal((group + group) / 2, group.astype(float))
            xr.testing.assert_equal(xr.merge([group, group], compat="no_conflicts"), group)
            assert group.where(group["alpha"] > 1).idxmin("alpha").compute().sizes.get("alpha") is None
    assert tree["theory"]["solver_used"].dims == ("alpha", "weight_decay", "temperature")
    assert tree["phase"]["lambda_opt"].dims == ("alpha", "temperature")
    assert tree["phase"]["error"].item() == "gen_error"
    assert tree["simulation"]["status"].attrs["flag_meanings"] == "ok diverged failed unsupported pending"


@pytest.mark.every_python
def test_only_new_points_are_computed_and_one_worker_gives_the_same(first_run):
    project, _, first = first_run
    project.run()
    again = project.tree()
    assert (again.attrs["points_computed"], again.attrs["boundaries_computed"]) == (0, 0)
    xr.testing.assert_equal(again, first)

    next((project.store / "simulation" / "Q").glob("0*")).unlink()  # Zarr would read a lost chunk as NaN
    project.run()
    xr.testing.assert_equal(project.tree(), first)

    project.config.write_text(WITH_PHASE.replace("[0.1, 0.5]", "[0.1, 0.3, 0.5]").replace("count: 3", "count: 4"))
    tree = learndyn.run(project.config, project.out, workers=1)
    assert (tree.attrs["points_computed"], tree.attrs["points_reused"]) == (48 + 12 - 32, 32)
    project.assert_undisturbed()


def test_another_config_with_the_same_stem_is_refused(first_run, tmp_path):
    project = first_run[0]
    other = Project(tmp_path, SMALL_GRID, out=project.out)
    before = project.tree()
    assert "--overwrite" in other.run(expect=2)
    with pytest.raises(learndyn.InputError, match="holds the results of another config"):
        learndyn.run(other.config, other.out)
    xr.testing.assert_identical(project.tree(), before)


@pytest.mark.every_python
def test_editing_a_helper_recomputes_its_rule_and_no_other(tmp_path):
    config = "rules: rules.py\ngrid: {mode: online, rule: [hinge, half_hebb], width: [0.5, 1], N: 50}\ntime: [1]\n"
    project = Project(tmp_path, config + "compute: simulation\n")
    (tmp_path / "rules.py").write_text(RULES)
    (tmp_path / "shapes.py").write_text("EDGE = 0.0\ndef gate(u):\n    return 1.0 if u < EDGE else 0.0\n")
    project.run("--workers", "1")
    assert project.tree().attrs["points_computed"] == 3  # half_hebb does not depend on width
    assert "EDGE = 0.0" in project.tree().attrs["rule_source"]
    project.assert_undisturbed()

    def pending():
        return int(invoke("status", project.config, "--out", project.out).stdout.splitlines()[1].split()[-2])

    (tmp_path / "rules.py").write_text("# A comment changes nothing.\n" + RULES)
    assert pending() == 0
    (tmp_path / "shapes.py").write_text("EDGE = 0.1\ndef gate(u):\n    return 1.0 if u < EDGE else 0.0\n")
    assert pending() == 2


def snakemake(folder, *arguments, expect=0):
    command = [sys.executable, "-m", "snakemake", "--cores", "2", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return finish(subprocess.Popen(command, cwd=folder, env=os.environ, **options), expect)


@pytest.mark.every_python
def test_plain_snakemake(tmp_path):
    project = Project(tmp_path, SMALL_GRID)
    arguments = "--snakefile", str(ROOT / "Snakefile"), "--config", "sweep=sweep.yaml"
    assert "results/sweep.zarr" in snakemake(tmp_path, *arguments)
    project.assert_undisturbed()
    assert "Nothing to be done" in snakemake(tmp_path, *arguments)
    project.config.write_text(SMALL_GRID.replace("eta:", "etta:"))
    assert "line 6: etta" in snakemake(tmp_path, *arguments, expect=2)


@pytest.mark.slow
def test_rules_as_a_module_of_a_users_snakefile(tmp_path):
    project = Project(tmp_path, SMALL_GRID)
    (tmp_path / "Snakefile").write_text(
        "import learndyn\n"
        "module sweep:\n    snakefile: learndyn.SNAKEFILE\n    config: {'sweep': 'sweep.yaml'}\n"
        "use rule * from sweep as learndyn_*\n"
        "rule count:\n    input: rules.learndyn_all.input\n    output: 'count.txt'\n"
        "    run: open(output[0], 'w').write(str(learndyn.open('results/sweep.zarr')['simulation'].sizes['seed']))\n"
    )
    snakemake(tmp_path, "count.txt")
    assert (tmp_path / "count.txt").read_text() == "2"
    project.config.write_text(SMALL_GRID.replace("count: 2", "count: 3"))
    project.run()  # behind Snakemake's back
    snakemake(tmp_path, "count.txt", "--force-use-threads")
    assert (tmp_path / "count.txt").read_text() == "3"
    project.assert_undisturbed()
