import pytest

from learndyn.config.parse import parse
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
