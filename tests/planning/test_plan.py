import math

import pytest

import learndyn
from learndyn.config.parse import parse
from learndyn.engine.curves import Status
from learndyn.planning.plan import SAMPLING_NOISE, make_plan


@pytest.mark.parametrize(
    ("settings", "is_noted"),
    [
        ({}, True),
        ({"step": 0.1}, True),
        ({"step": 0.1, "batch_ratio": 10}, False),
        ({"alpha": 2, "reduction": "mean"}, False),
        ({"mode": "online"}, False),
    ],
)
def test_noise_that_only_the_simulation_has_is_pointed_out(settings, is_noted):
    plan = make_plan(parse({"grid": {"mode": "batch", "rule": "hebb"} | settings, "time": 1}))
    assert (SAMPLING_NOISE in plan.notes) == is_noted


@pytest.mark.parametrize(("name", "side"), [("batch_size", "theory"), ("batch_ratio", "simulation")])
def test_a_sample_size_meant_for_the_other_side_is_pointed_out(name, side):
    plan = make_plan(
        parse({"grid": {"mode": "batch", "rule": "hebb", "step": 0.1, name: 5}, "time": 1, "compute": side})
    )
    assert any(note.startswith(f"{name} applies only to") for note in plan.notes)


def test_cells_that_define_no_model_are_left_out_with_a_note():
    grid = {"mode": "batch", "rule": "adaline", "alpha": 2, "reduction": "mean", "N": 20, "batch_fraction": [0.1, 1]}
    notes = make_plan(parse({"grid": grid | {"step": [0, 0.1]}, "time": 1})).notes
    assert [note for note in notes if "define no model" in note and "batch_fraction" in note]
    curves = learndyn.simulate(time=1, **grid, step=[0, 0.1])
    assert curves.status.values.tolist() == [[Status.UNSUPPORTED, Status.OK], [Status.OK, Status.OK]]
    assert "mini-batches need discrete steps" in curves.reason.texts
    assert curves.Q.sel(step=0.1).values.tolist() == learndyn.simulate(time=1, **grid, step=0.1).Q.values.tolist()
    with pytest.raises(learndyn.InputError, match="mini-batches need discrete steps"):
        learndyn.simulate(time=1, **grid | {"batch_fraction": [0.1, 0.5]})
    with pytest.raises(learndyn.InputError, match=r"reduction: .* must state it"):
        learndyn.solve(time=1, mode="batch", rule="adaline", alpha=[2, math.inf])
