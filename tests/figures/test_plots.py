import json
import math

import numpy as np
import pytest
import xarray as xr

import learndyn
from learndyn import InputError
from learndyn.engine.curves import Status
from learndyn.figures.overview import save_overview
from tests.figures.looking import bars, finite, legend, symbols, texts, theory_lines
from tests.results.stores import main_job, make_store
from tests.structured import POWER_LAW


def test_the_main_job_leaves_its_two_pictures(tmp_path):
    paths = save_overview(main_job(), tmp_path / "plots")
    assert [path.name for path in paths] == ["learning_curves.png", "phase_diagram.png"]
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in paths)


@pytest.mark.parametrize("decays", [[1e-3], [0], [3, 1e-3]], ids=["weak", "no steady state", "second panel"])
def test_a_thinned_axis_keeps_the_curve_that_ends_on_a_peak(decays):
    alphas = [0.1, 0.3, 0.5, 0.7, 1, 1.3, 1.6, 2, 2.5, 3]
    regression = {"labels": "linear", "teacher_noise": 0.6, "weight_decay": decays, "time": [1, 10, 1000, math.inf]}
    store = make_store(alpha=alphas, compute="theory", **regression)
    figure = learndyn.plot(store, var="loss", x="time", col="weight_decay")
    assert legend(figure)[:5] == [rf"$\alpha$ = {alpha}" for alpha in (0.1, 0.7, 1, 1.6, 3)]
    assert r"5 of 10 values of $\alpha$" in texts(figure)


def test_a_plot_takes_a_value_from_its_legend(caplog):
    store = make_store(weight_decay=[0.1, 1 / 3], compute="theory")
    assert legend(learndyn.plot(store))[1] == r"$\lambda$ = 0.333"
    assert r"$\lambda$ = 0.3333" in texts(learndyn.plot(store, weight_decay=0.333))
    assert caplog.text.count("is rounded") == 1


def test_the_overview_shows_the_stores_numbers_and_names_its_slice():
    figure = learndyn.plot(main_job())
    curves, phase = (part.axes[2] for part in figure.subfigs)
    at = {"alpha": 5, "weight_decay": 0.3, "temperature": 0}
    summary = main_job()["summary"].to_dataset().sel(at)
    mean, sem = summary["gen_error_mean"].values, summary["gen_error_sem"].values
    assert curves.get_title() == phase.get_title() == r"$\alpha$ = 5"
    assert legend(figure.subfigs[0])[1] == r"$\lambda$ = 0.3"
    np.testing.assert_array_equal(finite(theory_lines(curves)[1])[:-1], main_job()["theory"]["gen_error"].sel(at))
    np.testing.assert_array_equal(finite(symbols(curves)[1]), mean)
    np.testing.assert_allclose(bars(curves)[1].T, [mean - sem, mean + sem])
    for line, name in zip(theory_lines(phase), ("lambda_opt", "lambda_ot"), strict=True):
        np.testing.assert_array_equal(finite(line), main_job()["phase"][name].sel(alpha=5))
    assert "$T$ = 0 (one of 2 values)" in texts(figure)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"time": 2}, "a single run"),
        ({"time": math.inf, "weight_decay": [0.1, 1], "compute": "theory"}, "$t$ = ∞"),
        ({"labels": "random", "compute": "simulation", "seed": [0, 1]}, "training error"),
        ({"cases": {"_a": {}, "$b$": {"eta": 2}}, "time": 1, "compute": "theory"}, r"\$b\$"),
        ({"step": 1, "eta": 1e3, "time": [50, 100], "compute": "theory"}, "missing where learning diverges."),
        ({"step": 1, "eta": [1e3, 0.1], "time": [50, 99], "alpha": [1, 2], "λ": [0, 0.1], "compute": "theory"},
         r"$\eta$ = 0.1 (one of 2 values)"),
        ({"eta": list(range(1, 11)), "time": [1, 2, 3, 4], "compute": "theory"}, r"4 of 10 values of $\eta$"),
        ({"compute": "theory", "phase": "gen_error", "labels": "random"}, "no boundaries"),
        ({"time": 1, "outputs": ["two_time"], "compute": "theory"}, "response"),
    ],
)  # fmt: skip
def test_the_overview_suits_any_store(config, words):
    assert words in texts(learndyn.plot(make_store(**config)))


def test_an_approximate_theory_is_dashed_and_named():
    theory = make_store(compute="theory", time=[1, 2, 3, 4])["theory"].to_dataset()
    theory = theory.expand_dims(solver=["dmft", "replica"]).assign_coords(approximate=("solver", [False, True]))
    figure = learndyn.plot(xr.DataTree.from_dict({"theory": theory}))
    assert legend(figure) == ["dmft", "replica\n(approximate)"]
    assert [line.get_linestyle() for line in theory_lines(figure.axes[0])] == ["-", "--"]


def test_a_decade_is_enough_for_log_scales_with_a_power_law():
    model = {"mode": "batch", "rule": "adaline", "labels": "linear", "time": [0.125, 0.25, 0.5, 1, 2]}
    for inputs, scale in [({}, "linear"), (POWER_LAW | {"modes": 2}, "log")]:
        (ax,) = learndyn.plot(learndyn.solve(**model, **inputs), var="loss").axes
        assert (ax.get_xscale(), ax.get_yscale()) == (scale, scale)


def test_a_quantity_against_a_parameter():
    figure = learndyn.plot(main_job(), var="Q,R", x="λ", hue="T", where=["alpha=2", "time=10"], log_y=True, N=40)
    expected = main_job()["theory"]["R"].sel(alpha=2, time=10, temperature=0.2)
    np.testing.assert_array_equal(theory_lines(figure.axes[1])[1].get_data(), [[0.1, 0.3, 1], expected])
    assert [ax.get_yscale() for ax in figure.axes] == ["log", "log"]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_single_runs_are_drawn_when_a_seed_is_named():
    at = {"alpha": 2, "weight_decay": 1, "temperature": 0}
    (ax,) = learndyn.plot(main_job(), hue="seed", **at).axes
    np.testing.assert_array_equal(finite(symbols(ax)[3]), main_job()["simulation"]["gen_error"].sel(seed=3, **at))
    assert (len(theory_lines(ax)), bars(ax)) == (1, [])


def test_a_heat_map_puts_each_value_in_its_cell_on_one_scale():
    store = make_store(alpha=[5, 1, 2], weight_decay=[0.1, 1], time=2)
    theory, simulation = (ax.collections[0] for ax in learndyn.plot(store, x="alpha", y="lambda").axes[:2])
    np.testing.assert_array_equal(theory.get_array(), store["theory"]["gen_error"].sortby("alpha").T)
    np.testing.assert_array_equal(simulation.get_array(), store["summary"]["gen_error_mean"].sortby("alpha").T)
    np.testing.assert_allclose(theory.get_coordinates()[0, :, 0], [0.5, 1.5, 3.5, 6.5])
    assert theory.norm is simulation.norm


def test_the_field_density_is_a_heat_map_of_x_and_y():
    store = make_store(compute="simulation", outputs=["fields"], field_bins=6, time=[1, 2])
    density = store["simulation"]["field_density"].sel(time=2).transpose("y", "x")
    np.testing.assert_array_equal(learndyn.plot(store, var="field_density").axes[1].collections[0].get_array(), density)


def test_two_time_functions_start_at_their_waiting_time():
    store = make_store(compute="theory", outputs=["two_time"], time=[1, 2, 3, 4])
    response = store["theory"]["response"].sel(waiting_time=2, time=[2, 3, 4])
    np.testing.assert_array_equal(finite(theory_lines(learndyn.plot(store, kind="two-time").axes[1])[1]), response)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"var": "gen_eror"}, "Did you mean 'gen_error'"),
        ({"var": "status"}, "no quantity"),
        ({"kind": "heat"}, "Did you mean 'heatmap'"),
        ({"kind": "two-time"}, r"outputs: \[two_time\]"),
        ({"kind": "phase", "var": "Q"}, "no meaning"),
        ({"y": "gen_error"}, "--var"),
        ({"x": "eta"}, "Its axes are: alpha, weight_decay"),
        ({"x": "T", "hue": "temperature"}, "named twice"),
        ({"alpha": 3}, "The nearest are 2 and 5"),
        ({"where": "abs(z)>4"}, "learndyn query"),
        ({"group": "theory", "N": 40}, "simulation alone"),
        ({"var": "best_time", "time": 1}, "does not depend on time"),
        ({"kind": "heatmap", "alpha": 2, "T": 0, "time": 1}, "two axes"),
    ],
)
def test_bad_options_name_the_mend(options, message):
    with pytest.raises(InputError, match=message):
        learndyn.plot(main_job(), **options)


def test_infinite_values_are_owned_up_to():
    tree = main_job().copy(deep=True)
    assert "nfinite values" not in texts(learndyn.plot(tree, var="best_error"))
    tree["summary"]["best_error"].values[:, 0] = np.inf
    assert "infinite values are not drawn" in texts(learndyn.plot(tree, var="best_error"))


def with_reasons(*remarks):
    """A theory whose first times have these statuses and reasons."""
    theory = make_store(compute="theory", time=[1, 2, 3, 4])["theory"].to_dataset().copy(deep=True)
    theory["reason"].attrs["texts"] = json.dumps(["", *(reason for _, reason in remarks)])
    for place, (status, _) in enumerate(remarks):
        theory["status"][place], theory["reason"][place] = status, place + 1
    return xr.DataTree.from_dict({"theory": theory})


@pytest.mark.parametrize(
    ("remarks", "expected"),
    [
        ([(Status.DIVERGED, "it blew up; lower eta"), (Status.UNSUPPORTED, "too far. " + "Ask for less. " * 40),
          (Status.PENDING, "run it again")],
         "The theory is missing where learning diverges or it is out of reach or the run is unfinished."),
        ([(Status.OK, "weight_decay is too weak. Raise it")], r"Caveat on some values: $\lambda$ is too weak."),
        ([(Status.OK, "a very " * 40 + "long cause")], "Some values carry a caveat."),
    ],
)  # fmt: skip
def test_a_caption_names_causes_whole_and_gives_no_advice(remarks, expected):
    assert learndyn.plot(with_reasons(*remarks)).get_supxlabel().replace("\n", " ") == expected


def test_wide_letters_stay_on_the_page():
    tree = with_reasons((Status.OK, "WWWWW MMMMM " * 9))
    figure = learndyn.plot(tree.map_over_datasets(lambda data: data.assign_coords(case="WM " * 30)))
    figure.draw_without_rendering()
    assert len(figure.texts) == 2
    for text in figure.texts:
        assert 0 <= text.get_window_extent().x0 < text.get_window_extent().x1 <= figure.bbox.x1
