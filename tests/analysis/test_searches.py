"""The config key `search`, against known answers and against plain scans."""

import json
import math
import shutil

import numpy as np
import pytest
import xarray as xr
from scipy.optimize import brentq

import learndyn
from learndyn.analysis import theory_search
from learndyn.config.parse import parse
from learndyn.engine.base import Checkpoints, Context
from learndyn.engine.curves import Curves, Status
from learndyn.planning.plan import make_plan
from tests.commands import Project, invoke

ADATRON = {"mode": "online", "rule": "adatron"}
ADALINE = {"mode": "online", "rule": "adaline", "labels": "linear"}
DESCENT = {"mode": "batch", "rule": "adaline", "reduction": "sum", "alpha": 2, "init_norm": 0, "weight_decay": 0.1}
UNSTABLE = {"threshold": "status = diverged", "at": math.inf}
FOUR_DIGITS = 1e-4


def search(grid, top=(), compute=learndyn.solve, **definition):
    """The search's group, with its reasons as text."""
    found = compute(**grid, **dict(top), search={"s": definition})["search/s"].to_dataset()
    return found.assign(reason=found.reason.copy(data=np.array(json.loads(found.reason.texts))[found.reason.values]))


@pytest.fixture
def calls(monkeypatch):
    """The requests that searches make of solvers."""
    made, solve = [], theory_search.curves_of
    monkeypatch.setattr(theory_search, "curves_of", lambda *arguments: made.append(arguments[2]) or solve(*arguments))
    return made


@pytest.fixture
def pretend(monkeypatch):
    """Makes the solver give `f(eta)` as the loss, where f may return a status instead. Gives the values asked for."""

    def install(f, noise=0.0):
        rng, asked = np.random.default_rng(0), []

        def solve(solver, points, request, *_):
            asked.append(points[0].eta)
            curves, value = Curves(1, request), f(points[0].eta)
            if isinstance(value, Status):
                curves.flag(0, value, f"pretended {value.name}")
            else:
                curves.put(0, {"loss": value + noise * rng.standard_normal(), "loss_uncertainty": noise})
            return curves

        monkeypatch.setattr(theory_search, "curves_of", solve)
        return asked

    return install


# At late times AdaTron's error is 1/(t (η − η²/3)), and Adaline's loss falls at the rate 2η − η².
# Descent is stable while step × (λ + the upper edge of the Marchenko-Pastur law) < 2.
@pytest.mark.parametrize(
    ("grid", "definition", "known"),
    [
        (ADATRON, {"minimize": "gen_error", "over": "eta", "at": 1e6, "within": [0.01, 10]}, 1.5),
        (ADATRON, UNSTABLE | {"over": "eta", "within": [0.1, 100]}, 3),
        (ADALINE, UNSTABLE | {"over": "η", "within": [0.1, 100]}, 2),
        (ADALINE, {"minimize": "train_loss", "over": "eta", "at": 5, "within": [0.99, 100]}, 1),
        (DESCENT, UNSTABLE | {"over": "step", "within": [0, 10]}, 2 / (0.1 + (1 + math.sqrt(2)) ** 2)),
        (DESCENT | {"step": 0.2}, UNSTABLE | {"over": "alpha", "within": [0.1, 50]}, (math.sqrt(9.9) - 1) ** 2),
        (DESCENT, {"maximize": "overlap", "over": "lambda", "at": "inf", "within": [0, 10]}, math.pi / 2 - 1),
    ],
)
def test_known_answers_to_four_digits_in_25_evaluations(calls, grid, definition, known):
    found = search(grid, **definition)
    assert found.status == Status.OK
    assert abs(found.value - known) < FOUR_DIGITS * known
    assert 0 < found.value_uncertainty < 10 * FOUR_DIGITS * known
    assert len(calls) <= 25


def test_a_search_over_time_takes_few_calls(calls):
    # With η = 1, R = 1 − e^−t.
    found = search(ADALINE | {"init_norm": 0}, threshold="abs(R) > 0.75", over="time", within=[0, 500])
    assert found.value.item() == pytest.approx(math.log(4), rel=1e-6)
    assert (found.objective, len(calls)) == (0.75, 3)


@pytest.mark.parametrize("step", [0, 0.05])
def test_the_best_stopping_time_is_that_of_a_fine_scan(calls, step):
    grid = DESCENT | {"step": step}
    times = np.arange(0, 400) * step if step else np.linspace(1, 2, 10001)
    curve = learndyn.solve(time=times, **grid).gen_error
    found = search(grid, minimize="gen_error", over="t", within=[0.01, 1000])
    assert found.value.item() == pytest.approx(curve.idxmin().item(), rel=1e-12 if step else FOUR_DIGITS)
    assert found.objective.item() == pytest.approx(curve.min().item(), rel=1e-8)
    assert len(calls) <= 3


def test_a_curve_is_stopped_early_only_if_it_has_a_dip():
    # Adaline overtrains at weak decay only. The range is far longer than any of its time scales.
    found = search(DESCENT | {"weight_decay": [0.1, 2]}, minimize="gen_error", over="time", within=[0, 1e12])
    assert found.status.values.tolist() == [Status.OK, Status.UNBOUNDED]
    assert 1 < found.value[0] < 2 and "no longer changes" in found.reason.values[1]


def test_with_steps_a_threshold_is_the_first_step_after_the_change():
    grid = DESCENT | {"step": 0.5}
    status = learndyn.solve(time=np.arange(200) * 0.5, **grid).status
    assert search(grid, threshold="status != ok", over="time", within=[0, 1e4]).value == status.idxmax()


@pytest.mark.slow
def test_over_a_keyword_of_a_teacher_and_over_a_second_spelling():
    def scaled(y, gain=1.0):
        return gain * y

    # R(t) = R(0) e^−t + gain (1 − e^−t).
    reached = {"threshold": "R > 0.8", "at": math.log(2)}
    by_gain = search(ADALINE | {"labels": scaled}, **reached, over="gain", within=[0, 5])
    by_start = search(ADALINE | {"init_error": [0.1, 0.2]}, **reached, over="init_overlap", within=[-1, 1])
    assert [by_gain.value.item(), by_start.value.item()] == pytest.approx([1.6, 0.6], rel=1e-6)


def test_the_grid_gives_the_other_axes_whatever_it_says_of_the_parameter():
    definition = {"minimize": "gen_error", "over": "weight_decay", "at": 2, "within": [0, 10]}
    grid = DESCENT | {"alpha": [4, 2], "label_noise": 0.2, "N": [10, 20]}
    plain = search(grid, **definition)
    assert (plain.value.dims, plain.method.values.tolist()) == (("alpha",), ["spectral_search"] * 2)
    assert plain.attrs == {
        "kind": "minimize",
        "target": "gen_error",
        "over": "weight_decay",
        "within": [0, 10],
        "at": 2,
    }
    xr.testing.assert_identical(search(grid | {"weight_decay": [1, 2]}, **definition), plain)
    by_case = search(grid, {"cases": {"a": {"weight_decay": 3}, "b": {}}}, **definition)
    xr.testing.assert_identical(by_case.sel(case="a", drop=True), plain)


@pytest.mark.slow
def test_a_setting_that_acts_only_inside_the_range_is_kept():
    grid = {"mode": "batch", "rule": "adaline", "labels": "linear", "batch_ratio": [1, 3]}
    # The squared distance to the teacher changes by (1 − step)² + step²/batch_ratio in each step.
    assert search(grid, **UNSTABLE, over="step", within=[0.1, 5]).value.values == pytest.approx(
        [1, 1.5], rel=FOUR_DIGITS
    )


def test_points_on_which_the_parameter_has_no_effect_or_that_have_no_theory_are_marked():
    cases = {"own": {}, "idle": {"rule": "hebb"}, "layers": {"network": "two_layer"}}
    grid = {"mode": "online", "rule": "perceptron"}
    found = search(grid, {"cases": cases}, minimize="gen_error", over="margin", at=10, within=[0, 5])
    assert found.status.values.tolist() == [Status.OK, Status.FLAT, Status.UNSUPPORTED]
    assert found.value.notnull().values.tolist() == [True, False, False]
    assert found.reason.values[1] == "margin has no effect here"


LEAST, LOW = {"minimize": "loss"}, {"threshold": "loss < 1"}
NOTHING = math.nan


@pytest.mark.parametrize(
    ("definition", "f", "value", "status", "words"),
    [
        (LEAST, lambda x: x, 0.1, "unbounded", "least at the lower end"),
        ({"maximize": "loss"}, lambda x: x, 10, "unbounded", "greatest at the upper end"),
        (LEAST | {"within": [0, 10]}, lambda x: 1 + x * x, 0, "ok", "least at the lower end"),
        (LEAST | {"within": [0, 1e6]}, lambda x: 1 + (x - 0.02) ** 2, 0.02, "ok", ""),
        (LEAST, lambda x: 1 + (x - 9.9) ** 2, 9.9, "ok", ""),
        (LEAST, lambda x: 1.0, NOTHING, "flat", "does not vary"),
        (LEAST, lambda x: max(abs(x - 2), 1), NOTHING, "flat", "a whole range of eta"),
        (LEAST, lambda x: min(2 + (x - 0.3) ** 2 * 9, 1 + (x - 5) ** 2), 5, "ok", "several local minima"),
        (LEAST, lambda x: 1 / x if x < 3 else Status.DIVERGED, NOTHING, "diverged", "at the edge of where"),
        (LEAST, lambda x: 1 + (x - 2.9) ** 2 if x < 3 else Status.DIVERGED, 2.9, "ok", "pretended DIVERGED"),
        (LEAST, lambda x: Status.UNSUPPORTED, NOTHING, "unsupported", "no part of the range"),
        (LEAST, lambda x: x if x < 5 else Status.FAILED, NOTHING, "failed", "pretended FAILED"),
        (LOW, lambda x: 0.5, NOTHING, "unbounded", "holds everywhere"),
        (LOW, lambda x: 2.0, NOTHING, "unbounded", "holds nowhere"),
        (LOW, lambda x: abs(x - 2), 1, "ok", "changes several times"),
        (LOW, lambda x: x / 2.9 if x < 3 else Status.DIVERGED, 2.9, "ok", "pretended DIVERGED"),
        (LOW, lambda x: x / 2.9 if x > 2.8 else Status.DIVERGED, 2.9, "ok", "pretended DIVERGED"),
        (LOW, lambda x: 0.5 if x < 3 else Status.DIVERGED, NOTHING, "diverged", "in the part of the range"),
        (LOW | {"within": [0, 1]}, lambda x: 0.5 if x else 2.0, 0, "ok", "changes at once"),
        ({"threshold": "loss = 0"}, lambda x: max(x - 2, 0), 2, "ok", ""),
        (UNSTABLE, lambda x: 1.0 if x < 3 else Status.UNSUPPORTED, NOTHING, "unsupported", "pretended UNSUPPORTED"),
    ],
)
def test_every_outcome_is_said(pretend, definition, f, value, status, words):
    pretend(f)
    found = search(ADALINE, **{"over": "eta", "at": 1, "within": [0.1, 10]} | definition)
    assert (Status(found.status.item()).name.lower(), words in found.reason.item()) == (status, True), found.reason
    assert bool(words) == bool(found.reason.item())
    assert found.value.item() == pytest.approx(value, rel=FOUR_DIGITS, nan_ok=True)


def test_a_change_among_values_that_are_out_of_reach_has_their_width(pretend):
    pretend(lambda x: 1.0 if x < 2 else Status.UNSUPPORTED if x < 2.5 else Status.DIVERGED)
    found = search(ADALINE, **UNSTABLE, over="eta", within=[0.1, 10])
    assert 1.95 < found.value - found.value_uncertainty < 2 and 2.5 <= found.value + found.value_uncertainty < 2.55
    assert "where there is no value" in found.reason.item()


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_are_resolved_within_their_uncertainty(pretend, seed):
    rng = np.random.default_rng(seed)
    place, left, right = np.exp(rng.uniform(-4, 2.2)), *rng.uniform(0.3, 3, 2)
    definition = {"over": "eta", "at": 1, "within": [0.01 * (seed % 2), 10]}

    def smooth(x):
        return (max(x, 1e-9) / place) ** -left / left + (x / place) ** right / right

    for kind, f, most in (
        (LEAST, smooth, 25),
        (LEAST, lambda x: 1 + max(left * (1 - x / place), right * (x / place - 1)), 40),
        (LOW, lambda x: (x / place) ** right, 26),
    ):
        asked = pretend(f)
        found = search(ADALINE, **kind, **definition)
        assert abs(found.value - place) <= min(found.value_uncertainty, FOUR_DIGITS * place)
        assert len(asked) == len(set(asked)) <= most


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "f"), [(LEAST, lambda x: x / 2 + 2 / x), (LOW, lambda x: 2 * x / (x + 2))])
def test_with_a_solver_that_samples_the_uncertainty_is_the_scatter(pretend, kind, f):
    pretend(f, noise=0.002)
    found = search(ADALINE | {"init_norm": np.arange(1.0, 41)}, **kind, over="eta", at=1, within=[0.01, 10])
    assert (found.status == Status.OK).all()
    assert 0.5 < np.sqrt((((found.value - 2) / found.value_uncertainty) ** 2).mean()) < 1.5


@pytest.mark.slow
def test_a_shallow_noisy_valley_has_steady_and_honest_uncertainties(pretend):
    pretend(lambda x: 0.2 + 0.02 * np.log(x / 0.85) ** 2, noise=3e-4)
    found = search(ADALINE | {"init_norm": np.arange(1.0, 101)}, **LEAST, over="eta", at=1, within=[0.1, 2])
    low, high = np.percentile(found.value_uncertainty, [10, 90])
    assert high < 5 * low
    assert (abs(found.value - 0.85) > 3 * found.value_uncertainty).mean() <= 0.05


def test_an_equality_that_is_only_passed_is_not_said_to_hold_nowhere():
    found = search(ADALINE, threshold="loss = 0.2", over="time", within=[0, 100])
    assert "Write 'loss < 0.2'" in found.reason.item()


def test_a_simulation_speaks_only_of_what_it_has_simulated():
    grid = ADATRON | {"N": 50, "seed": range(8), "time": [1, 1.5, 2]}
    found = search(grid, compute=learndyn.simulate, threshold="gen_error < 0.1", over="time", within=[0, 100])
    assert "nowhere in the simulated time, from 1 to 2. Add values" in found.reason.item()


@pytest.mark.slow
@pytest.mark.parametrize(
    "definition",
    [
        {"minimize": "gen_error", "over": "time", "within": [0.1, 10]},
        {"minimize": "gen_error", "over": "eta", "at": 1, "within": [0.1, 5]},
        {"threshold": "gen_error < 0.2", "over": "time", "within": [0.01, 1]},
    ],
)
def test_dmft_agrees_with_the_exact_solver(definition):
    exact, sampled = (search(DESCENT | {"solver": solver}, **definition) for solver in ("spectral", "dmft"))
    assert abs(sampled.value - exact.value) < 4 * sampled.value_uncertainty < 0.2 * exact.value


def test_a_stopped_search_goes_on_from_what_it_had_solved(pretend):
    class Kept(Checkpoints):
        state = None

        def due(self):
            return True

        def save(self, point, state):
            self.state = dict(state)

        def load(self, point):
            return self.state

    def f(x):
        if len(asked) == 12 and not stopped:
            raise KeyboardInterrupt
        return 1 + math.log(x / 2) ** 2

    asked, stopped, context = pretend(f), False, Context(checkpoints=Kept())
    config = {"grid": ADALINE, "search": {"s": LEAST | {"over": "eta", "at": 1, "within": [0.1, 10]}}}
    (part,) = make_plan(parse(config)).engine_plans()
    with pytest.raises(KeyboardInterrupt):
        part.engine.compute(list(part.points), part.request, context)
    stopped = True
    assert part.engine.compute(list(part.points), part.request, context)["value"] == pytest.approx(2, rel=FOUR_DIGITS)
    assert len(asked) == len(set(asked)) + 1


ETAS = [0.5, 0.75, 1, 1.25, 1.5, 1.75, 2.25, 4]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("definition", "known"),
    [
        ({"minimize": "loss", "over": "eta", "at": 4, "within": [0, 5]}, 1),
        ({"threshold": "loss > 1", "over": "eta", "at": 4, "within": [0, 5]}, 2),
        ({"threshold": "loss < 0.2", "over": "time", "within": [0, 4]}, math.log(5)),
    ],
)
def test_an_estimate_from_simulation_agrees_with_the_theory(definition, known):
    # The loss is exp(−(2η − η²) t), up to terms of order 1/N.
    grid = ADALINE | {"eta": ETAS, "N": [50, 1000], "seed": range(8)}
    found = search(grid, {"time": np.arange(0, 4.1, 0.25)}, learndyn.simulate, **definition)
    found = found.sel(eta=1) if "eta" in found.dims else found
    assert (found.method, found.status) == ("simulation", Status.OK)
    assert abs(found.value - known) < 4 * found.value_uncertainty < 0.6 * known


@pytest.mark.slow
def test_the_simulation_stands_in_where_there_is_no_theory(tmp_path):
    grid = DESCENT | {"init_norm": 1, "step": [0.05, 0.1, 0.2, 0.3, 0.5, 1], "N": 40, "seed": range(4)}
    cases = {"solved": {}, "simulated": {"solver": "ode"}}
    searches = {"s": UNSTABLE | {"over": "step", "within": [0.01, 2]}}
    config = {"grid": grid | {"noise_seed": [0, 1]}, "time": math.inf, "cases": cases, "search": searches}
    found = learndyn.run(config, tmp_path, name="both", workers=1)["search/s"]
    assert found.method.values.tolist() == ["spectral_search", "simulation"]
    assert abs(found.value[1] - found.value[0]) < found.value_uncertainty[1] < 0.15


def test_a_keyword_keeps_its_name():
    def own(x, label, search=1.0, value=1.0, t=1.0):
        return search * value * t * (label - x)

    definition = {"minimize": "gen_error", "over": "t", "at": 1, "within": [0.1, 3]}
    grid = {"mode": "online", "rule": own, "search": [1, 2]}
    sweep = parse({"grid": grid, "search": {"s": definition}})
    assert (sweep.searches["search/s"].over, sweep.dims("search/s")) == ("t", {"search": (1, 2)})
    with pytest.raises(learndyn.InputError, match="value: is also the name of a result"):
        parse({"grid": grid | {"value": 2}, "search": {"s": definition}})


def test_a_threshold_agrees_with_a_root_of_solve():
    grid = {"mode": "online", "rule": "perceptron", "label_noise": 0.05}
    root = brentq(lambda m: learndyn.solve(time=3, **grid, margin=m).Q.item() - 5, 0, 5)
    found = search(grid, threshold="Q ≥ 5", over="margin", at=3, within=[-1, 5])
    assert found.value.item() == pytest.approx(root, rel=1e-6)


CONFIG = """\
grid: {mode: batch, reduction: sum, rule: adaline, alpha: [0.5, 2], weight_decay: 0.1, init_norm: 0}
search:
  stop: {minimize: gen_error, over: time, within: [0.01, 1000]}
  Δt_max: {threshold: status = diverged, over: step, at: inf, within: [0.01, 10]}
"""


@pytest.mark.slow
def test_searches_are_cached_by_their_definition_and_restored_from_a_store(tmp_path):
    def run(config):
        project.config.write_text(config, encoding="utf-8")
        return learndyn.run(project.config, project.out, workers=1)

    project = Project(tmp_path, "")
    first = run(CONFIG)
    assert (set(first.children), first.attrs["points_computed"]) == ({"search"}, 4)
    assert first["search/Δt_max"].value.values == pytest.approx(2 / (0.1 + (1 + np.sqrt([0.5, 2])) ** 2), rel=1e-4)
    assert xr.open_zarr(project.store, group="search/stop").value.notnull().all()
    assert "search/stop" in invoke("info", project.store).stdout

    shutil.rmtree(project.out / "cache")
    second = run(CONFIG.replace("stop:", "best:").replace("[0.5, 2]", "[0.5, 2, 3]").replace("status = ", "status=="))
    assert (second.attrs["points_computed"], second.attrs["points_reused"]) == (2, 4)
    xr.testing.assert_identical(
        second["search/best"].to_dataset().isel(alpha=[0, 1]), first["search/stop"].to_dataset()
    )
    project.config.write_text(CONFIG.replace("1000]", "999]"), encoding="utf-8")
    table = [line.split() for line in invoke("plan", project.config, "--out", project.out).stdout.splitlines()[1:3]]
    assert [(row[0], row[3]) for row in table] == [("search/stop", "0"), ("search/Δt_max", "2")]  # those cached


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stop:", "a/b:", "line 3: a/b: cannot name a search"),
        ("stop:", "'..':", "cannot name a search"),
        ("stop:", "δT_MAX:", "only in case"),
        ("stop: {minimize: gen_error, over: time, within: [0.01, 1000]}", "over: time", "must hold searches by name"),
        ("minimize: gen_error", "minimize: gen_eror", "line 3: minimize: 'gen_eror' is not a variable. Did you mean"),
        ("minimize: gen_error", "minimize: correlation", "not a single number"),
        ("minimize: gen_error", "minimize: status", "Write 'threshold: status = diverged'"),
        ("minimize: gen_error", "minimize: rate_min", "does not depend on time"),
        ("minimize: gen_error", "minimize: Q, maximize: R", "exactly one of"),
        ("status = diverged", "status = divergd", "Did you mean 'diverged'?"),
        ("status = diverged", "status > 0", "no order"),
        ("status = diverged", "diverged", "needs one condition"),
        ("status = diverged", "Q > 1 and R > 0", "more than one condition"),
        ("status = diverged", "Q > big", "is not a number"),
        ("over: step", "over: N", "N is not a real number"),
        ("over: step", "over: tolerance", "not a real parameter of the model"),
        ("over: step", "over: stpe", "Did you mean 'step'?"),
        ("over: step", "over: [step, eta]", "one at a time"),
        ("over: step", "over: margin", "line 4: search/Δt_max: margin has no effect here"),
        ("over: step, at: inf", "over: step", "has no 'at'"),
        ("over: time", "over: time, at: 3", "no meaning in a search over time"),
        ("at: inf", "at: [1, 2]", "takes one time"),
        ("at: inf", "when: inf", "when: is not a key of a search"),
        ("[0.01, 10]", "[10, 0.01]", "runs backwards"),
        ("[0.01, 10]", "[-1, 10]", "must be at least 0"),
        ("[0.01, 10]", "[0.01, inf]", "needs finite ends"),
        ("[0.01, 10]", "[1, 1]", "has no width"),
        ("[0.01, 10]", "10", "needs the two ends"),
        ("search:", "compute: simulation\nsearch:", "time: is missing"),
        ("search:", "compute: simulation\ntime: 1\nsearch:", "from simulation alone needs an axis of seeds"),
        (", reduction: sum", "", "must state it"),
    ],
)
def test_bad_searches_get_one_message(tmp_path, old, new, message):
    (tmp_path / "c.yaml").write_text(CONFIG.replace(old, new), encoding="utf-8")
    result = invoke("plan", tmp_path / "c.yaml", "--out", tmp_path / "out")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1), result.output
    assert message in result.stderr
