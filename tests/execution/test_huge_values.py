"""A value whose square overflows costs only its own points."""

import json

import pytest
from matplotlib.figure import Figure

import learndyn
from learndyn.engine.curves import Status
from learndyn.figures.axis_scale import AxisScale


@pytest.mark.parametrize("compute", [learndyn.simulate, learndyn.solve])
@pytest.mark.parametrize(("name", "huge"), [("eta", 1e300), ("weight_decay", 1e300), ("teacher_bias", -1e300)])
def test_they_are_unsupported_and_the_others_are_computed(compute, name, huge):
    result = compute(mode="batch", rule="adaline", reduction="mean", alpha=2, time=1, **{name: [0.0, huge]})
    assert result["status"].values.tolist() == [Status.OK, Status.UNSUPPORTED]
    assert result["gen_error"].isnull().values.tolist() == [False, True]
    assert any(text.startswith(f"{name} is too large") for text in json.loads(result["reason"].attrs["texts"]))


def test_an_axis_with_one_can_be_drawn():
    ax = Figure().subplots()
    AxisScale([0.1, 1, 1e300]).apply(ax)
    ax.figure.draw_without_rendering()
    assert 0 < ax.get_xlim()[0] < 0.1 and 1e300 < ax.get_xlim()[1] < 1e308
