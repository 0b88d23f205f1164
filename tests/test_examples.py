"""The studies of configs/examples/ run, leave their pictures, and show what their comments say."""

import numpy as np
import pytest
from scipy import stats

import learndyn
from tests.commands import ROOT, with_data

pytestmark = pytest.mark.slow


def run(name, out):
    config = with_data(ROOT / f"configs/examples/{name}.yaml", out)
    assert len(config.read_text().splitlines()) < 25
    tree = learndyn.run(config, out)
    assert (out / f"{name}_plots/learning_curves.png").exists()
    assert not any(tree[group]["status"].any() for group in tree.children.keys() & {"simulation", "theory"})
    return tree


def study(name, out, judged):
    tree = run(name, out)
    z, seeds = tree["summary"][f"{judged}_z"], tree["simulation"].sizes["seed"]
    assert z.count() > 0.9 * z.size and abs(z).max() < stats.t.isf(1e-5, seeds - 1)
    return tree["theory"].to_dataset()


def test_double_descent(tmp_path):
    loss = study("double_descent", tmp_path, "loss")["loss"]
    late = loss.sel(time=np.inf)
    assert late.idxmax("alpha") == 1 and late.sel(alpha=0.35) < late.sel(alpha=0.05)
    slopes = np.sign(loss.sel(alpha=0.8).diff("time").values[:-2])
    assert slopes[0] < 0 and np.count_nonzero(np.diff(slopes)) == 2
    assert (tmp_path / "double_descent_plots/against_alpha.png").exists()


def test_phase_retrieval(tmp_path):
    overlap = study("phase_retrieval", tmp_path, "abs_overlap")["abs_overlap"]
    assert (overlap.isel(time=-1) > 0.99).all()
    escapes = [np.interp(0.5, curve, overlap["time"]) for curve in overlap.values]
    delays = -np.diff(escapes) / np.diff(np.log(overlap["init_overlap"]))
    assert delays[0] == pytest.approx(delays[1], rel=0.1)


def test_cosine_schedule(tmp_path):
    last = study("cosine_schedule", tmp_path, "loss")["loss"].isel(time=-1)
    eta = last["eta"]
    np.testing.assert_allclose(last.sel(schedule="constant"), 0.125 * 2 / (2 - eta), rtol=1e-3)
    assert (last.sel(schedule="cosine") < last.sel(schedule="constant")).all()


def test_plateau(tmp_path):
    assert (study("plateau", tmp_path, "loss")["specialization"].isel(time=-1) > 0.9).all()
    escape = learndyn.query(tmp_path / "plateau.zarr", group="escape")["value"]
    delays = -np.diff(escape) / np.diff(np.log(escape["init_overlap"]))
    assert delays[0] == pytest.approx(delays[1], rel=0.1)
    assert (tmp_path / "plateau_plots/search_escape.png").exists()


def test_overparameterization(tmp_path):
    excess = study("overparameterization", tmp_path, "loss")["loss"].isel(time=-1) - 0.3**2 / 2
    assert (excess > 0).all()
    assert (excess.sel(case="fixed").diff("hidden") > 0).all()
    assert (excess.sel(case="trained").diff("hidden") < 0).all()
    assert (tmp_path / "overparameterization_plots/against_hidden.png").exists()


def test_relu_overfitting(tmp_path):
    last = study("relu_overfitting", tmp_path, "train_loss").isel(time=-1)
    assert (last["train_loss"].diff("alpha") > 0).all() and (last["loss"].diff("alpha") < 0).all()


def test_scaling_laws(tmp_path):
    loss = run("scaling_laws", tmp_path)["theory"]["loss"]
    against_time, against_alpha = loss.isel(alpha=-1).sel(time=slice(1e-5, 1e-3)), loss.sel(time=np.inf)[1:]
    for curve, exponent in [(against_time, 0.75 / 1.5), (against_alpha, 0.75)]:
        assert -np.polyfit(np.log(curve[curve.dims[0]]), np.log(curve), 1)[0] == pytest.approx(exponent, rel=0.04)
    assert (tmp_path / "scaling_laws_plots/against_alpha.png").exists()


def test_imbalanced_clusters(tmp_path):
    error = study("imbalanced_clusters", tmp_path, "gen_error")["gen_error"].isel(time=-1)
    assert np.ptp(error.sel(bias_rate=0).values) < 2e-3  # twice the solver's tolerance
    assert error.sel(class_fraction=0.05, bias_rate=1) < 0.05 < error.sel(class_fraction=0.05, bias_rate=0)


def test_best_momentum(tmp_path):
    last = study("best_momentum", tmp_path, "loss")["loss"].isel(time=-1)
    best = learndyn.query(tmp_path / "best_momentum.zarr", group="best_momentum")
    assert (best["value"].diff("alpha") < 0).all()
    assert (best["objective"] <= last.min("momentum")).all()


def test_digits(tmp_path):
    """The theory is an approximation. A separate program found it off by up to 0.021 on five such tasks."""
    tree = run("digits", tmp_path)
    assert tree["theory"]["approximate"].all()
    assert abs(tree["summary"]["gen_error_mean"] - tree["theory"]["gen_error"]).max() < 0.021
