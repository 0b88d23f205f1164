"""Users' teachers, schedules and losses, regression, and the names that stay theirs: through the public functions."""

import math

import numpy as np
import pytest
import xarray as xr
from scipy.special import ndtr

import learndyn
from learndyn import InputError
from learndyn.config.parse import parse
from learndyn.figures.overview import overview
from learndyn.planning.plan import make_plan
from tests.commands import Project
from tests.figures.looking import texts
from tests.model import functions as f
from tests.results.stores import ADALINE, make_store

ONLINE = {"mode": "online", "rule": "adaline", "labels": "linear", "eta": 0.5}
RIDGE = ADALINE | {"labels": "linear", "teacher_noise": 0.5}


@learndyn.schedule
def halving(time, every=1.0):
    return 0.5 ** math.floor(time / every)


def plan(**grid):
    settings = {key: grid.pop(key) for key in ("outputs", "cases", "compute") if key in grid}
    return make_plan(parse({"grid": ONLINE | grid, "time": 1} | settings))


def keys(**grid):
    return [key.tobytes() for engine_plan in plan(**grid).engine_plans() for key in engine_plan.keys]


def test_keywords_of_teachers_and_schedules_are_axes():
    found = learndyn.simulate(time=2, **ONLINE | {"labels": ["linear", f.blurred]}, width=[0, 1], schedule=halving)
    assert found["R"].dims == ("labels", "width")
    np.testing.assert_allclose(found["Q"].sel(labels="linear"), found["Q"].sel(labels="blurred", width=0).item())
    assert found["Q"].sel(labels="blurred", width=1) > found["Q"].sel(labels="blurred", width=0)


def test_a_key_holds_the_code_and_the_keywords_of_each_function():
    def teacher(scale):
        return learndyn.teacher(lambda y: scale * y)

    def rule(scale):
        return learndyn.rule(loss=lambda x, label: scale * (x - label) ** 2)(lambda x, label: label - x)

    grids = [{}, {"labels": teacher(1.0)}, {"labels": teacher(2.0)}, {"rule": rule(0.5)}, {"rule": rule(1.0)}]
    grids += [{"schedule": halving}, {"schedule": halving, "every": 2}, {"teacher_noise": 0.1}]
    assert len({tuple(keys(**grid)) for grid in grids}) == len(grids)
    assert keys(labels=teacher(2.0)) == keys(labels=teacher(2.0))
    assert keys(init_overlap=0.5) == keys(init_error=math.acos(0.5) / math.pi)


def wrong_order(noise, y):
    return y


def no_default(time, period):
    return 1.0


def uncompilable(y):
    return {"a": y}.nothing


def text(time):
    return "fast"


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ({"labels": wrong_order}, "teacher 'wrong_order' .* first argument must be the teacher's field"),
        ({"labels": lambda y, noise=0.1: y + noise}, "its default would be ignored"),
        ({"schedule": no_default}, "'period' needs a number as default"),
        ({"labels": uncompilable}, "teacher 'uncompilable' .* does not compile at test_own_functions.py, line"),
        ({"schedule": text}, "schedule 'text' .* Return one real number"),
        ({"labels": halving}, "'halving' is a schedule, not a teacher"),
        ({"rule": f.square}, "'square' is a teacher, not a rule"),
        ({"labels": f.wedge, "width": 2}, "width: is not a parameter"),
        ({"init_overlap": 0.1, "init_error": 0.2}, "another spelling of init_error"),
        ({"init_overlap": 0.1, "start": "random"}, "a random start has no set angle"),
        ({"init_overlap": 0.1, "init_norm": 0}, "init_overlap: has no effect"),
        ({"labels": "random", "σ": 0.1}, "teacher_noise: has no effect"),
    ],
)
def test_mistakes_are_named(grid, words):
    with pytest.raises(InputError, match=words):
        learndyn.simulate(time=1, **ONLINE | grid)


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda label, x: 0.0, "looks like the other order"),
        (lambda x, label, scale: 0.0, "'scale' is no keyword of its rule"),
        (lambda x, label, clip=2.0: 0.0, "its default for 'clip' is not its rule's"),
    ],
)
def test_mistakes_in_a_loss_are_named(loss, words):
    with pytest.raises(InputError, match=words):
        learndyn.rule(loss=loss)(lambda x, label, clip=1.0: 0.0)


def test_a_teacher_that_returns_nan_fails_its_points_alone():
    root = learndyn.teacher(lambda y: math.sqrt(y))
    found = learndyn.simulate(time=1, **ONLINE | {"labels": ["linear", root]})
    assert found["status"].values.tolist() == [0, 2]
    assert "teacher 'lambda'" in found["reason"].attrs["texts"] and "at y = -" in found["reason"].attrs["texts"]


def test_notes_on_losses():
    @learndyn.rule(loss=lambda x, label: (label - x) ** 2)
    def twice(x, label):
        return label - x

    (note,) = plan(rule=twice).notes
    assert "force of twice is not minus the slope of its loss" in note
    assert plan(rule=f.huber, clip=0.3).notes == []
    assert plan(rule=["perceptron", "adatron", "logistic"], labels="sign", outputs="train_loss").notes == []
    assert "hebb has no loss" in plan(rule="hebb", outputs="train_loss").notes[0]
    assert "only some points get train_loss" in plan(teacher_noise=[0, 1]).notes[0]


@pytest.mark.parametrize("name", ["perceptron", "adatron", "logistic"])
def test_builtin_costs_come_only_when_asked_for_and_have_the_force_as_slope(name):
    grid = {"time": [1, 1.001], "mode": "batch", "rule": name, "eta": 0.7} | (
        {} if name == "logistic" else {"margin": 1}
    )
    plain, asked = learndyn.solve(**grid), learndyn.solve(**grid, outputs="train_loss")
    assert plain["loss"].isnull().all() and "train_loss" not in plain
    xr.testing.assert_equal(asked["train_loss"], asked["loss"])
    # In a gradient flow the cost falls at the rate |dJ/dt|²/η.
    R, P = asked["R"].values, np.sqrt(asked["Q"] - asked["R"] ** 2).values
    speed = (np.diff(R) ** 2 + np.diff(P) ** 2) / 1e-6
    np.testing.assert_allclose(-np.diff(asked["loss"]) / 1e-3, speed / 0.7, rtol=1e-3)


def test_notes_on_doubtful_models():
    assert "gives 0 or 1" in plan(labels=lambda y: y > 0).notes[0]
    assert "stays at an overlap of 0" in plan(labels=f.square, rule=f.quartic).notes[0]
    assert plan(labels=f.square, rule=f.quartic, init_overlap=0.1).notes == []
    assert "different defaults for clip" in plan(rule=f.huber, labels=lambda y, clip=2.0: min(y, clip)).notes[0]


def test_noise_drawn_by_its_inverse_distribution():
    """ndtr rounds to 1 far out. Exponential noise has ⟨noise²⟩ = 2, and Cauchy noise no mean."""
    start = {"time": 0, "mode": "online", "init_norm": 0}
    exponential = learndyn.simulate(**start, rule="adaline", labels=lambda y, noise: y - math.log(1 - ndtr(noise)))
    assert exponential["loss"].item() == pytest.approx(1.5, rel=1e-7)
    cauchy = learndyn.teacher(lambda y, noise: y + 0.1 * math.tan(math.pi * (ndtr(noise) - 0.5)))
    found = learndyn.simulate(**start | {"time": 5}, rule=[f.huber, "adaline"], labels=cauchy, eta=0.5)
    assert found["status"].values.tolist() == [0, 2] and "no finite variance" in found["reason"].attrs["texts"]
    assert found["loss"][0] == math.inf and found["overlap"][0] > 0.9
    assert learndyn.solve(**start | {"time": 1}, rule=f.huber, labels=cauchy, alpha=[2, math.inf])[
        "status"
    ].values.tolist() == [3, 3]


def test_ode_takes_teachers_that_are_rounding_error_in_a_tail():
    def textbook(y):
        return 0.5 * y * (1 + math.erf(y / math.sqrt(2)))

    found = learndyn.solve(time=1, **ONLINE | {"labels": [textbook, lambda y: y * ndtr(y)]})
    assert found["Q"][0].item() == pytest.approx(found["Q"][1].item(), rel=1e-7)


def test_ridge_against_its_closed_form():
    sigma, alpha = 0.5, np.array([1.5, 3])
    tree = make_store(RIDGE, alpha=alpha.tolist(), N=200, seed=range(24), time=math.inf)
    np.testing.assert_allclose(tree["theory"]["loss"], sigma**2 * alpha / (2 * (alpha - 1)), rtol=1e-8)
    np.testing.assert_allclose(tree["theory"]["train_loss"], sigma**2 * (1 - 1 / alpha) / 2, rtol=1e-8)
    assert all((abs(tree["summary"][f"{name}_z"]) < 4).all() for name in ("loss", "train_loss", "overlap"))


def test_overlaps_follow_from_r_and_q():
    found = learndyn.solve(time=[0, 1], **ONLINE, init_overlap=-0.6, init_norm=[0, 2])
    assert np.isnan(found["overlap"].sel(init_norm=0, time=0))
    assert found["overlap"].sel(init_norm=2, time=0).item() == pytest.approx(-0.6)
    assert found["abs_overlap"].sel(init_norm=2, time=0).item() == pytest.approx(0.6)
    np.testing.assert_allclose(found["overlap"].sel(time=1), np.cos(np.pi * found["gen_error"].sel(time=1)))


def test_new_regression_goes_by_the_loss_and_released_models_do_not():
    times = [0.1, 0.3, 1, 3, 10, 30]
    old, new = (make_store(RIDGE, teacher_noise=s, alpha=1.2, seed=range(4), time=times) for s in (None, 1))
    assert old["summary"]["best_error"] == old["summary"]["gen_error_mean"].min()
    assert new["summary"]["best_error"] == new["summary"]["loss_mean"].min()
    assert new["summary"]["best_time"] == new["summary"]["loss_mean"].idxmin()
    assert "generalization error" in texts(learndyn.plot(old)) and "loss" in texts(learndyn.plot(new))
    merged = learndyn.merge(old, new)["summary"]
    xr.testing.assert_equal(merged["best_error"], merged["loss_mean"].min("time"))
    assert "against_alpha" in overview(make_store(RIDGE, alpha=[0.5, 1.5, 2, 3], time=times, compute="theory"))


@pytest.mark.parametrize(
    ("labels", "rule"), [(f.square, f.quartic), ("linear", lambda x, label: (label * label - x * x) * x)]
)
def test_students_that_cannot_tell_the_sign_are_judged_by_the_size_of_their_overlap(labels, rule):
    grid = {"mode": "online", "labels": labels, "rule": rule, "eta": 0.05, "N": 30, "start": "random", "seed": range(8)}
    tree = make_store(grid, time=[0, 50, 100, 300], compute="simulation")
    last = tree["simulation"].to_dataset().isel(time=-1)
    assert set(np.round(last["overlap"].values, 3)) == {-1, 1}
    assert tree["summary"]["abs_overlap_mean"][-1] == pytest.approx(1, abs=1e-3)
    assert r"|R|/\sqrt{Q}" in texts(learndyn.plot(tree))


def test_a_query_keeps_the_simulations_optimum_apart_from_the_theorys(caplog):
    decays = np.geomspace(0.05, 1.25, 9).round(6).tolist()
    tree = make_store(RIDGE, alpha=1.2, weight_decay=decays, N=10, seed=range(2), time=[0.5, 1, 2, 4, math.inf])
    best = learndyn.query(tree, var="loss", time=math.inf, reduce="argmin:lambda")
    assert best["weight_decay_theory"] == 0.25 and best["loss_theory_min"] == tree["theory"]["loss"][:, -1].min()
    assert best["weight_decay"] == tree["summary"]["loss_mean"][:, -1].idxmin()
    assert "goes by the simulation" in caplog.text
    best = learndyn.query(tree, var="best_time")
    np.testing.assert_array_equal(best["best_time_theory"], tree["theory"]["loss"].idxmin("time"))
    assert "from the simulation, not the theory: best_time" in caplog.text


def older(x, label, start=1.0, teacher_noise=2.0, σ=3.0, overlap=4.0, init_overlap=5.0):
    """A user's rule whose keywords clash with learndyn's names. At their defaults it is Hebb's rule."""
    return start * teacher_noise * σ * overlap * init_overlap * label / 120


@pytest.mark.slow
@pytest.mark.parametrize("name", ["start", "teacher_noise", "σ", "overlap", "init_overlap"])
def test_a_later_name_stays_a_rules_keyword(name):
    default = dict(zip(older.__code__.co_varnames[2:], older.__defaults__, strict=True))[name]
    base = {"mode": "online", "rule": older, "seed": range(2)}
    tree = make_store(base, **{name: [default, 2 * default]}, time=[1, 2])
    hebb = make_store(base, rule="hebb", eta=[1, 2], time=[1, 2])
    for group in ("simulation", "theory"):
        np.testing.assert_allclose(tree[group]["Q"], hebb[group]["Q"])
    assert (
        learndyn.query(tree, var="Q", where=[f"{name}={2 * default}", "time=1"])["Q_theory"]
        == tree["theory"]["Q"][1, 0]
    )
    assert learndyn.info(tree)["defaults"].get("start", 1.0) == 1.0
    merged = learndyn.merge(make_store(base, time=[1, 2]), make_store(base, **{name: 2 * default}, time=[1, 2]))
    np.testing.assert_array_equal(merged["theory"]["Q"], tree["theory"]["Q"])


def test_an_alias_cannot_reach_a_keyword():
    with pytest.raises(InputError, match="stands for teacher_noise, which one of your functions has as a keyword"):
        plan(rule=older, output_noise=0.1)


def test_stores_merge_only_if_their_teachers_and_spellings_agree():
    def store(scale, **more):
        return make_store(ONLINE, labels=learndyn.teacher(lambda y: scale * y), time=1, compute="theory", **more)

    assert learndyn.merge(store(1.0), store(1.0, eta=0.2))["theory"].sizes["eta"] == 2
    with pytest.raises(InputError, match="teacher 'lambda': differs"):
        learndyn.merge(store(1.0), store(2.0, eta=0.2))
    assert "init_error" not in learndyn.info(store(1.0, init_overlap=0.3))["defaults"]
    with pytest.raises(InputError, match="has no single value of init_"):
        learndyn.merge(store(1.0, init_overlap=0.3), store(1.0, init_error=0.1))


FUNCTIONS = """
import learndyn

@learndyn.teacher
def scaled(y, gain=1.0):
    return gain * y

@learndyn.schedule
def falling(time):
    return 1 / (1 + time)
"""
CONFIG = """
rules: functions.py
grid: {mode: online, rule: adaline, labels: [linear, scaled], schedule: [constant, falling], gain: 2, seed: [0, 1]}
time: [1, 2]
"""


@pytest.mark.slow
def test_an_edit_recomputes_that_functions_points_and_a_store_stands_in_for_the_cache(tmp_path):
    project = Project(tmp_path, CONFIG)
    (tmp_path / "functions.py").write_text(FUNCTIONS)
    assert "12 points computed, 0 reused" in project.run("--workers", "1")
    assert "def falling" in project.tree().attrs["rule_source"]
    (tmp_path / "functions.py").write_text(FUNCTIONS.replace("1 + time", "2 + time"))
    (project.out / "cache").rename(tmp_path / "gone")
    assert "6 points computed, 6 reused" in project.run("--workers", "1")
