"""Committee machines through configs, stores and searches."""

import math
import shutil

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn import InputError
from learndyn.config.parse import parse
from learndyn.planning.plan import make_plan

MACHINE = {
    "network": "committee",
    "mode": "online",
    "rule": "adaline",
    "labels": "linear",
    "hidden": 2,
    "teacher_hidden": 2,
    "init_norm": 0.5,
    "init_overlap": 0.2,
}


@learndyn.activation
def scaled_erf(x, gain=1.0):
    return math.erf(gain * x / math.sqrt(2))


@learndyn.teacher(fields=3)
def product(y):
    return y[0] + y[1] * y[2]


def plan(compute=("simulation", "theory"), **grid):
    grid = {name: value for name, value in (MACHINE | grid).items() if value is not None}
    return make_plan(parse({"grid": grid, "time": [1], "compute": list(compute)}))


@pytest.mark.slow
def test_units_are_axes_and_their_overlaps_are_padded(tmp_path):
    def config(hidden):
        grid = MACHINE | {"hidden": hidden, "teacher_hidden": [1, 2], "N": 100, "seed": [0, 1]}
        return {"grid": grid, "time": [0, 2], "outputs": ["overlaps"]}

    first = learndyn.run(config([1, 2]), tmp_path, name="units")
    shutil.rmtree(tmp_path / "cache")
    wider = learndyn.run(config([1, 2, 3]), tmp_path, name="units")
    assert (wider.attrs["points_computed"], wider.attrs["points_reused"]) == (6, 12)
    assert (tmp_path / "units_plots/overlaps.png").exists()
    for group in ("simulation", "theory"):
        data = wider[group].to_dataset()
        assert ((data.unit < data.hidden) & (data.teacher_unit < data.teacher_hidden) == data.R_matrix.notnull()).all()
        np.testing.assert_allclose(data.Q_matrix.sel(other_unit=data.unit).mean("unit"), data.Q)
        xr.testing.assert_equal(data.R_matrix.sel(hidden=[1, 2], unit=[0, 1]), first[group]["R_matrix"])
    alone = learndyn.solve([0, 2], **MACHINE | {"hidden": 3, "teacher_hidden": [1, 2]}, outputs=["overlaps"])
    merged = learndyn.merge(first["theory"], alone)["theory"]
    np.testing.assert_array_equal(merged["R_matrix"], wider["theory"]["R_matrix"].transpose(*merged["R_matrix"].dims))


@pytest.mark.slow
def test_an_activations_keyword_is_an_axis_and_reaches_the_teacher():
    own = learndyn.solve(3, **MACHINE, activation=scaled_erf, gain=[1, 2])
    built_in = learndyn.solve(3, **MACHINE)
    errors = abs(own.loss - built_in.loss) / (own.loss_uncertainty + 1e-6)
    assert errors[0] < 4 < errors[1]
    assert "def scaled_erf" in own.attrs["rule_source"]


def test_a_store_restores_teachers_with_different_numbers_of_fields(tmp_path):
    grid = MACHINE | {"labels": ["linear", product], "N": 20}
    del grid["teacher_hidden"]
    config = {"grid": grid, "time": 1, "compute": "simulation"}
    assert learndyn.run(config, tmp_path, progress=False).attrs["points_computed"] == 2
    shutil.rmtree(tmp_path / "cache")
    assert learndyn.run(config, tmp_path, progress=False).attrs["points_computed"] == 0


def test_a_teacher_of_several_fields_sets_teacher_hidden():
    sweep = plan(labels=product, teacher_hidden=None)
    assert sweep.sweep.fixed["teacher_hidden"] == 3
    (mixed,) = plan(["simulation"], labels=["linear", product], teacher_hidden=None).engine_plans()
    assert [point.units for point in mixed.points] == [(2, 1), (2, 3)]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"labels": product}, "teacher_hidden: must be 3 for product"),
        ({"labels": product, "network": None, "hidden": None, "teacher_hidden": None}, "needs 'network: committee'"),
        ({"hidden": 257}, "at most 256 hidden units"),
        ({"teacher_hidden": 257}, "at most 256"),
        ({"activation": lambda x: 1.0 if x > 0.3 else 0.0}, "jumps at x = 0.3"),
        ({"activation": "sigmoid"}, "erf"),
        ({"labels": lambda y: y[0] * y[1], "teacher_hidden": None}, r"@teacher\(fields=2\)"),
        ({"network": "perceptron", "hidden": None}, "teacher_hidden: has no effect"),
    ],
)
def test_what_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        plan(**grid)


def test_notes_on_the_plateau():
    assert "never leaves the plateau" in " ".join(plan(init_overlap=None).notes)
    assert "as small as 0.1/sqrt(N)" in " ".join(plan(init_overlap=[0.01, 0.5], N=[100, 10_000]).notes)
    assert "never leaves the plateau" in " ".join(plan(init_overlap=None, teacher_hidden=1, activation="square").notes)
    assert "no random start" in " ".join(plan(init_overlap=None, start="random").notes)
    assert not plan(N=1000).notes and not plan(init_overlap=None, teacher_hidden=1).notes


@pytest.mark.slow
@pytest.mark.parametrize("mode", [{}, {"mode": "batch", "alpha": 2, "step": 0.5, "reduction": "mean"}])
def test_noisy_signs_of_a_positive_output_are_not_taken_for_even(mode):
    model = MACHINE | {"hidden": 1, "teacher_hidden": 1, "init_overlap": 0, "labels": "sign", "teacher_noise": 1} | mode
    model |= {"teacher_activation": lambda x: math.log1p(math.exp(x)), "outputs": ["overlaps"]}
    theory, runs = learndyn.solve(2, **model).squeeze(), learndyn.simulate(2, **model, N=500, seed=range(24)).R_matrix
    error = math.hypot(runs.std(ddof=1) / math.sqrt(24), theory.R_matrix_uncertainty)
    assert abs(runs.mean() - theory.R_matrix) < 5 * error < runs.mean() / 2


def test_the_error_of_measuring_a_simulation_differs_between_seeds():
    runs = learndyn.simulate(0, **MACHINE | {"rule": "perceptron", "labels": "sign"}, N=10, seed=range(4))
    assert np.ptp(runs.Q.values) < 1e-12 < np.ptp(runs.gen_error.values) < 0.01


def test_a_keyword_called_unit_is_an_axis_like_any_other():
    def scaled(x, label, unit=1.0):
        return unit * label

    parts = [learndyn.solve([1, 2], mode="online", rule=scaled, unit=unit, init_norm=0) for unit in ([1, 2], 3)]
    merged = learndyn.merge(parts)
    np.testing.assert_allclose(learndyn.query(merged, time=1).R, np.array([1, 2, 3]) * math.sqrt(2 / math.pi), 1e-6)
    assert learndyn.info(merged)["groups"]["theory"]["points"] == 3
    with pytest.raises(InputError, match="'unit', which is also your keyword"):
        learndyn.solve(1, **MACHINE | {"rule": scaled}, outputs=["overlaps"])


def test_a_rules_keyword_keeps_a_name_of_ours():
    def scaled(x, label, activation=1.0, head_rate=1.0):
        return activation * head_rate * label

    curves = learndyn.solve(2, mode="online", rule=scaled, activation=[0.5, 2], head_rate=2, init_norm=0)
    np.testing.assert_allclose(curves.R, 2 * np.array([1, 4]) * math.sqrt(2 / math.pi), rtol=1e-6)
