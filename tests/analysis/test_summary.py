import numpy as np
import pytest
import xarray as xr

from learndyn.analysis.summary import summarise
from learndyn.model.variables import OBSERVABLES


def curves(values, dims=("seed", "time"), **coords):
    values = np.array(values, float)
    variables = dict.fromkeys(OBSERVABLES, (dims, values)) | {"status": (dims, np.isnan(values).astype("i1"))}
    return xr.Dataset(variables, {dim: range(size) for dim, size in zip(dims, values.shape, strict=True)} | coords)


def theory(values, uncertainty=np.nan):
    return curves(values, ("time",)).assign(Q_uncertainty=("time", np.full(len(values), uncertainty)))


def test_mean_error_z_and_spread():
    summary = summarise(curves([[0.5, 1, 4], [0.5, 3, np.nan]], N=100), theory([0.5, 0.5, 4]))
    expected = {
        "Q_mean": [0.5, 2, np.nan],
        "Q_sem": [0, 1, np.nan],
        "Q_z": [np.nan, 1.5, np.nan],
        "Q_spread": [0, 10 * np.sqrt(2), np.nan],
        "n_seeds": [2, 2, 1],
        "best_time": 0,
        "best_error": 0.5,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(summary[name], values, err_msg=name)


def test_z_includes_the_uncertainty_of_the_theory():
    assert summarise(curves([[0], [6]]), theory([-7], uncertainty=4))["Q_z"].item() == pytest.approx(10 / 5)


def test_rounding_is_no_error_bar():
    assert np.isnan(summarise(curves([[1], [1 + 2e-16]]), theory([1 - 1e-15]))["Q_z"].item())


def test_one_seed_has_no_error_and_no_finite_curve_has_no_best_time():
    assert summarise(curves([[1]]), theory([2]))[["Q_sem", "Q_z"]].isnull().all().to_dataarray().all()
    assert np.isnan(summarise(curves([[np.nan], [1]]))["best_time"].item())


def test_runs_on_the_same_data_count_as_one():
    dims = ("seed", "noise_seed", "time")
    summary = summarise(curves([[[1], [1], [1]], [[3], [3], [3]]], dims))
    assert (summary["Q_sem"].item(), summary["n_seeds"].item()) == (1, 2)
    for alpha, z in ((2.0, np.nan), (np.inf, 2.0)):
        one_set = summarise(curves([[[1], [3]]], dims, alpha=alpha), theory([0]))
        np.testing.assert_allclose([one_set["Q_sem"].item(), one_set["Q_z"].item()], [1, z])
