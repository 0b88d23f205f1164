import logging
import math

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import learndyn
from learndyn import InputError
from tests.results.stores import main_job, make_store


def theory():
    return main_job()["theory"].to_dataset()


def with_theory(dataset):
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=main_job().attrs), "theory": dataset})


@pytest.fixture
def holed():
    """One steady state is missing, at the best λ of α = 2 and T = 0."""
    dataset = theory().copy(deep=True)
    hole = {"alpha": 2, "weight_decay": 0.3, "temperature": 0, "time": math.inf}
    dataset["gen_error"].loc[hole], dataset["status"].loc[hole] = np.nan, 1
    return with_theory(dataset)


@pytest.mark.parametrize(
    ("where", "selection"),
    [
        ("α=5", {"alpha": 5}),
        (["alpha=5", "α=5.0"], {"alpha": 5}),
        ("alpha = [5]", {"alpha": [5]}),
        ("alpha=0.8,5", {"alpha": [0.8, 5]}),
        ("alpha!=2", {"alpha": [0.8, 5]}),
        ("lambda=0.1:0.3", {"weight_decay": [0.1, 0.3]}),
        ("λ=0.2..", {"weight_decay": [0.3, 1]}),
        ("lambda<0.3", {"weight_decay": [0.1]}),
        ("lambda<=0.3", {"weight_decay": [0.1, 0.3]}),
        ("lambda>0.3", {"weight_decay": [1]}),
        ("time=last", {"time": math.inf}),
        ("t=last_finite", {"time": 100}),
        ("time=first,∞", {"time": [0.1, math.inf]}),
        ({"T": 0.2, "lambda": 0.1 + 0.2}, {"temperature": 0.2, "weight_decay": 0.3}),
        ({"alpha": slice(2, None), "time": np.array([1, 10])}, {"alpha": [2, 5], "time": [1, 10]}),
        (["rule=adaline", "init_norm=0"], {}),
    ],
)
def test_filters_select_what_xarray_selects(where, selection):
    answer = learndyn.query(main_job(), group="theory", var="gen_error", where=where)
    xr.testing.assert_equal(answer["gen_error"], theory()["gen_error"].sel(selection))


def test_a_bare_name_in_summary_brings_its_statistics_and_the_theory():
    answer = learndyn.query(main_job(), var="gen_error", alpha=5, T=0)
    assert list(answer) == ["gen_error_mean", "gen_error_sem", "gen_error_theory", "gen_error_z", "n_seeds"]
    z = (answer["gen_error_mean"] - answer["gen_error_theory"]) / answer["gen_error_sem"]
    xr.testing.assert_allclose(z, answer["gen_error_z"])


@pytest.mark.parametrize(
    ("question", "group"),
    [
        ({"var": "lambda_opt"}, "phase"),
        ({"var": "rate_min"}, "theory"),
        ({"var": "Q", "seed": 1}, "simulation"),
        ({"var": "Q", "reduce": "max:seed"}, "simulation"),
        ({"where": "status!=ok"}, "simulation"),
    ],
)
def test_the_group_follows_from_the_question(question, group):
    assert learndyn.query(main_job(), **question).attrs["group"] == group


def test_defaults_and_the_parameters_of_cases_can_be_selected():
    store = make_store(compute="theory", cases={"clean": {}, "a=b, c": {"label_noise": 0.1}})
    assert learndyn.query(store, label_noise=0.1)["case"].item() == "a=b, c"
    assert learndyn.query(store, where="case=a=b, c")["label_noise"].item() == 0.1
    assert learndyn.query(store, where="η=1")["eta"].item() == 1
    with pytest.raises(InputError, match=r"only eta = 1\."):
        learndyn.query(store, eta=2)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"alpha": 3}, "The nearest are 2 and 5"),
        ({"where": "alpha=2,7"}, "The nearest is 5"),
        ({"where": "lambda=0.3000001"}, "The nearest are 0.3 and 1"),
        ({"where": "alpha=3:4"}, "It has 0.8, 2, 5"),
        ({"where": "alpha=5:2"}, "backwards"),
        ({"where": "alpha=1:5:2"}, "no step"),
        ({"where": "alpha>1,2"}, "one number"),
        ({"where": "alpah=2"}, "Did you mean 'alpha'"),
        ({"where": "rule=adalin"}, "Did you mean 'adaline'"),
        ({"where": "rule>a"}, "no order"),
        ({"where": "alpha=2 and T=0"}, "its own --where"),
        ({"where": ["alpha=2", "α=5"]}, "For both, write alpha=2,5"),
        ({"where": "alpha=1+1"}, "not a number"),
        ({"where": "len('ab')>1"}, "not a filter"),
        ({"where": "status=divergd"}, "Did you mean 'diverged'"),
        ({"group": "summary", "seed": 0}, "statistics over the seeds"),
        ({"group": "theory", "N": 40}, "simulation alone"),
        ({"group": "phase", "weight_decay": 0}, "boundaries in weight_decay"),
        ({"group": "theroy"}, "Did you mean 'theory'"),
        ({"var": "gen_eror"}, "Did you mean 'gen_error'"),
        ({"var": "field_density"}, r"outputs: \[fields\]"),
        ({"group": "theory", "var": "lambda_ot"}, "Use the group 'phase'"),
        ({"var": "Q", "reduce": "meen:alpha"}, "Did you mean 'mean'"),
        ({"var": "Q", "alpha": 2, "reduce": "mean:alpha"}, "not an axis of what was selected"),
        ({"reduce": "argmin:lambda"}, "Name it with --var"),
    ],
)
def test_bad_questions_name_the_mend(question, message):
    with pytest.raises(InputError, match=message):
        learndyn.query(main_job(), **question)


@given(
    st.sampled_from(["alpha", "rule", "abs(z)", "status", "time", "eta", "solver_used", ""]),
    st.sampled_from(["=", "!=", "<", ">=", ""]),
    st.lists(st.sampled_from([*"2:,[]'-.e( ", "last", "nan", "inf", "ok"]), max_size=4).map("".join),
)
def test_any_filter_is_answered_or_refused(name, relation, value):
    try:
        assert isinstance(learndyn.query(main_job(), var="Q", where=name + relation + value), xr.Dataset)
    except InputError as error:
        assert "\n" not in str(error)


def test_a_condition_on_a_variable_gives_one_row_for_each_match():
    z = main_job()["summary"]["gen_error_z"]
    rows = learndyn.query(main_job(), where="abs(z) > 1")
    assert 0 < rows.sizes["row"] == int((abs(z) > 1).sum()) < z.size
    assert (rows["gen_error_z"] < 0).any()
    np.testing.assert_array_equal(z.sel({dim: rows[dim].variable for dim in z.dims}), rows["gen_error_z"])
    assert learndyn.query(main_job(), where="abs(z) > 1e9").sizes["row"] == 0


def test_statuses_are_selected_by_word_and_untestable_values_are_reported(holed, caplog):
    assert learndyn.query(holed, where="status=diverged")["weight_decay"].item() == 0.3
    assert learndyn.query(holed, where="gen_error=nan")["alpha"].item() == 2
    assert not caplog.records
    assert learndyn.query(holed, where="gen_error!=7").sizes["row"] == theory()["gen_error"].size - 1
    assert "1 of 90 values" in caplog.text


@pytest.mark.parametrize("operation", ["mean", "median", "min", "max", "count", "std", "sem"])
def test_reductions_agree_with_xarray(operation):
    values = main_job()["simulation"]["Q"]
    spread = values.std(["seed", "alpha"], ddof=1)
    expected = {"std": spread, "sem": spread / math.sqrt(12)}.get(operation)
    expected = getattr(values, operation)(["seed", "alpha"]) if expected is None else expected
    xr.testing.assert_allclose(learndyn.query(main_job(), var="Q", reduce=f"{operation}:seeds,α")["Q"], expected)


@pytest.mark.parametrize(("operation", "index"), [("argmin", "idxmin"), ("argmax", "idxmax")])
def test_argmin_gives_the_place_and_every_variable_there(operation, index):
    answer = learndyn.query(main_job(), group="theory", var="gen_error,Q", reduce=f"{operation}:lambda")
    best = getattr(theory()["gen_error"], index)("weight_decay")
    np.testing.assert_array_equal(answer["weight_decay"], best)
    np.testing.assert_array_equal(answer["Q"], theory()["Q"].sel(weight_decay=best))


def test_t_stands_for_time_in_reductions_and_keywords():
    question = {"group": "theory", "var": "Q"}
    xr.testing.assert_equal(learndyn.query(main_job(), reduce="max:t", **question)["Q"], theory()["Q"].max("time"))
    assert learndyn.query(main_job(), t=100, **question)["time"].item() == 100


def test_a_reduction_takes_only_what_passes_the_conditions():
    steady = theory().sel(time=math.inf, temperature=0, alpha=5)
    limit = steady["Q"].sel(weight_decay=0.3).item()
    question = {"group": "theory", "var": "gen_error", "time": "inf", "T": 0, "alpha": 5, "reduce": "argmin:lambda"}
    assert learndyn.query(main_job(), **question)["weight_decay"].item() == 0.3
    assert learndyn.query(main_job(), where=f"Q<{limit!r}", **question)["weight_decay"].item() == 1


@pytest.mark.parametrize(("reduce", "result"), [("mean:lambda", "gen_error"), ("argmin:lambda", "weight_decay")])
def test_missing_values_are_never_hidden(holed, caplog, reduce, result):
    question = {"var": "gen_error", "time": "last", "T": 0, "reduce": reduce}
    for skip in (False, True):
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            answer = learndyn.query(holed, skip_missing=skip, **question)
        assert np.isnan(answer[result].values).tolist() == [False, not skip, False]
        assert answer["gen_error_missing"].values.tolist() == [0, 1, 0]
        assert "1 of 9 values of gen_error are missing" in caplog.text
    twice = learndyn.query(holed, **question | {"reduce": [reduce, "max:alpha"]}, skip_missing=True)
    assert twice["gen_error_missing"].item() == 1


@pytest.mark.parametrize(
    ("where", "times"),
    [("time=5620", 5623.41), ("t=5623", 5623.41), ("time=[5.62e3]", [5623.41]), ("time=1,5620", [1, 5623.41]),
     ("time=5620,0:1", [1, 5623.41]), ("time!=5620", [1, 1.001, 100.1, 100.2])],
)  # fmt: skip
def test_a_value_may_be_rounded_as_in_a_legend(where, times, caplog):
    store = make_store(compute="theory", time=[1, 1.001, 100.1, 100.2, 5623.41])
    assert learndyn.query(store, where=where)["time"].values.tolist() == times
    assert caplog.text.count("is rounded, and is taken as") == 1 and "5623.41" in caplog.text and "'" not in caplog.text


@pytest.mark.parametrize("time", [5600, 5621, 100])
def test_a_value_that_is_rounded_too_far_or_ambiguous_is_refused(time):
    with pytest.raises(InputError, match="The nearest are"):
        learndyn.query(make_store(compute="theory", time=[1, 100.1, 100.2, 5623.41, math.inf]), time=time)


def test_info_prints_the_main_provenance_and_holds_all():
    description = learndyn.info(main_job())
    text = repr(description).partition("provenance")[2]
    assert learndyn.__version__ in text and "eta=1" in text and "hidden" not in text and "numba" not in text
    assert "hidden" in description["defaults"] and "numba" in description["provenance"]["versions"]


def test_info_counts_points_by_status(holed):
    description = learndyn.info(holed)
    assert description["groups"]["theory"]["status"] == {"ok": 17, "diverged": 1}
    assert description["groups"]["theory"]["axes"]["alpha"] == [0.8, 2, 5]
    assert description["defaults"]["eta"] == 1
    assert "17 ok, 1 diverged" in repr(description)


def test_a_second_argmin_goes_by_the_same_variable():
    question = {"group": "theory", "var": "gen_error", "alpha": 2, "T": 0}
    in_turn = learndyn.query(main_job(), reduce=["argmin:lambda", "argmin:time"], **question)
    assert in_turn["gen_error"] == theory()["gen_error"].sel(alpha=2, temperature=0).min()
    xr.testing.assert_equal(in_turn, learndyn.query(main_job(), reduce="argmin:lambda,time", **question))


def test_words_may_be_spelt_as_in_configs():
    tree = with_theory(theory().assign_coords(rule="hebb", mode="online"))
    assert learndyn.query(tree, var="Q", rule="Hebbian", mode="on-line")["rule"].item() == "hebb"
