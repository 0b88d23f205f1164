import subprocess
import sys
import types

import numpy as np
import psutil
import pytest
import xarray as xr

import learndyn
from learndyn.config.parse import parse
from learndyn.storage.aggregate import aggregate
from learndyn.storage.status import remarks

ADALINE = {"mode": "batch", "rule": "adaline", "reduction": "sum", "alpha": 2}


def test_lists_are_axes_and_single_values_are_scalar_coordinates():
    given = ADALINE | {
        "eta": [0.5],
        "λ": np.array([0.1, 1]),
        "N": [40, 50],
        "seed": range(2),
        "solver": ["auto", "spectral"],
    }
    simulated, solved = learndyn.simulate(time=[2, 1], **given), learndyn.solve(time=1, **given)
    assert simulated["Q"].dims == ("eta", "weight_decay", "N", "seed", "time")
    assert solved["Q"].dims == ("eta", "weight_decay", "solver")
    assert (solved["alpha"].item(), solved["time"].item(), list(simulated["time"])) == (2, 1, [1, 2])
    assert set(solved["solver_used"].values.flat) == {"spectral"}


def test_cases_form_a_dimension_with_their_settings_as_coordinates():
    cases = {"clean": {}, "noisy": {"label_noise": 0.1, "eta": 0.5}}
    both = learndyn.solve(time=[1], cases=cases, eta=2, **ADALINE)
    assert (list(both["eta"]), list(both["label_noise"])) == ([2, 0.5], [0, 0.1])
    alone = learndyn.solve(time=[1], **ADALINE, **cases["noisy"])
    assert both["Q"].sel(case="noisy").item() == pytest.approx(alone["Q"].item(), rel=1e-13)


@pytest.mark.parametrize("compute", [learndyn.simulate, learndyn.solve])
@pytest.mark.parametrize("mode", ["online", "batch"])
def test_a_value_does_not_depend_on_the_rest_of_the_grid(compute, mode):
    fixed = {"time": [0.5, 1], "mode": mode, "reduction": "mean", "N": 40, "temperature": 0.1, "tolerance": 0.02}
    grid = compute(rule=["adaline", "logistic"], alpha=[1, np.inf], weight_decay=[0, 0.3], seed=[0, 5], **fixed)
    for rule, alpha in (("adaline", 1), ("logistic", 1), ("logistic", np.inf)):
        alone = compute(rule=rule, alpha=alpha, weight_decay=0.3, seed=5, **fixed)
        place = {"rule": rule, "alpha": alpha, "weight_decay": 0.3} | ({"seed": 5} if "seed" in grid.dims else {})
        assert np.isfinite(alone["Q"]).all()
        xr.testing.assert_allclose(
            grid.sel(place)[["Q", "R", "train_error"]], alone[["Q", "R", "train_error"]], rtol=1e-9
        )


@pytest.mark.parametrize("compute", [learndyn.simulate, learndyn.solve])
def test_a_point_that_blows_up_is_diverged_and_the_rest_go_on(compute, caplog):
    curves = compute(time=[0.1, 50], mode="online", rule="adaline", eta=[0.5, 5], N=100)
    assert curves["status"].values.tolist() == [[0, 0], [0, 1]]
    assert curves["gen_error"].isnull().values.tolist() == [[False, False], [False, True]]
    assert "1 diverged" in caplog.text


def test_a_point_without_an_engine_is_unsupported_and_says_why():
    curves = learndyn.solve(time=[1], mode="online", rule="backprop", network=["perceptron", "two_layer"])
    assert curves["status"].values.tolist() == [[0], [3]]
    assert list(map(str, remarks(curves))) == ["1 unsupported: there is no theory for network: two_layer"]
    named = learndyn.solve(time=[1], **ADALINE, solver="spectral", schedule="inverse_time")
    assert "schedule" in remarks(named)[0].reason


def test_approximations_are_labelled_and_never_chosen():
    curves = learndyn.solve(time=[0.5], mode="online", rule="hebb", alpha=2, solver=["auto", "replica_gaussian"])
    assert list(curves["solver_used"]) == ["hebb_exact", "replica_gaussian"]
    assert list(curves["approximate"]) == [False, True]


def test_a_point_too_large_for_the_machine_fails_alone(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(total=1e9))
    curves = learndyn.simulate(time=[1], **ADALINE, N=[20, 10**4])
    assert curves["status"].values.tolist() == [[0], [2]]
    assert "GB of memory" in remarks(curves)[0].reason


def test_a_datasets_own_coordinates_can_be_passed_back():
    first = learndyn.solve(time=[1], mode="online", rule=["hebb", "adatron"], eta=0.5)
    again = learndyn.solve(time=first["time"], mode=first["mode"], rule=first["rule"].values, eta=first["eta"])
    xr.testing.assert_equal(again, first)


def test_a_time_between_steps_is_the_same_step_on_both_sides():
    reached = [
        f(time=[0.26], step=0.1, N=40, **ADALINE)["time_reached"].item() for f in (learndyn.simulate, learndyn.solve)
    ]
    assert reached == pytest.approx([0.3, 0.3])


@pytest.mark.parametrize("compute", [learndyn.simulate, learndyn.solve])
def test_a_users_copy_of_a_rule_gives_the_same_numbers(compute):
    def copy(x, label, margin=0.0):
        return label if label * x <= margin else 0.0

    curves = compute(
        time=[1], mode="online", rule=["perceptron", copy], margin=0.2, alpha=[2, np.inf], N=50, tolerance=0.02
    )
    xr.testing.assert_equal(curves.sel(rule="copy", drop=True), curves.sel(rule="perceptron", drop=True))
    assert np.isfinite(curves["Q"]).all()


def test_phase_from_simulation_alone():
    grid = ADALINE | {"init_norm": 0, "weight_decay": [0.1, 0.3, 0.5, 0.7, 1, 1.5], "N": [20, 200], "seed": range(16)}
    time = [0.3, 0.6, 1, 2, 4, np.inf]
    sweep = parse({"grid": grid, "time": time, "compute": "simulation", "phase": ["gen_error"]})
    phase = aggregate(sweep, {"simulation": learndyn.simulate(time=time, **grid)})["phase"]
    assert (phase["lambda_opt"].dims, phase["method"].item()) == (("error",), "simulation")
    assert abs(phase["lambda_opt"] - (np.pi / 2 - 1)) < 4 * phase["lambda_opt_uncertainty"] < 0.5
    assert phase["lambda_ot"].isnull()


def test_help_imports_nothing_heavy():
    code = "import sys, learndyn.cli; print(sorted({'numpy', 'numba', 'xarray', 'snakemake'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
