import functools

import numpy as np
import pytest
from scipy import stats

import learndyn
from learndyn import InputError
from learndyn.results.extrapolation import fit_inverse
from tests.results.stores import make_store

N = np.array([50.0, 100, 200, 400])
TRIALS = 4000


def samples(seeds, curvature=0.0):
    """Means and their errors about 0.3 + 2/N + curvature/N², with a variance of 1/N a run."""
    runs = np.random.default_rng(0).normal(0.3 + 2 / N + curvature / N**2, N**-0.5, (TRIALS, seeds, len(N)))
    return runs.mean(axis=1), runs.std(axis=1, ddof=1) / np.sqrt(seeds)


@functools.cache
def sizes():
    return make_store(N=[20, 40, 80], seed=range(48), weight_decay=[0.1, 1], time=[1, np.inf])


def test_the_fit_is_weighted_least_squares():
    N, values = np.array([50.0, 100, 200, 400, 800]), np.array([0.35, 0.31, 0.32, 0.3, 0.304])
    (slope, limit), covariance = np.polyfit(1 / N, values, 1, w=np.sqrt(N), cov=True)
    fit = fit_inverse(N, values)
    np.testing.assert_allclose([fit.limit, fit.slope, fit.uncertainty], [limit, slope, covariance[1, 1] ** 0.5])


@pytest.mark.parametrize("seeds", [2, 16])
def test_the_stated_error_is_the_scatter_of_the_limit(seeds):
    fit = fit_inverse(N, *samples(seeds), seeds)
    assert abs(fit.limit.mean() - 0.3) < 4 * fit.limit.std() / np.sqrt(TRIALS)
    assert np.mean(fit.uncertainty**2) == pytest.approx(fit.limit.var(), rel=4 * np.sqrt(3 / TRIALS))
    assert fit.is_poor.sum() <= stats.poisson.isf(1e-4, 1e-3 * TRIALS)


def test_a_curve_that_is_no_line_is_noticed():
    fit = fit_inverse(N, *samples(16, curvature=1e4), 16)
    assert fit.is_poor.all()
    assert (fit.uncertainty > fit_inverse(N, *samples(16), 16).uncertainty).all()


def test_a_missing_value_is_left_out_and_one_value_is_no_fit():
    values = np.array([[np.nan, 0.32, 0.31, 0.305], [np.nan, np.nan, np.nan, 0.305]])
    np.testing.assert_allclose(fit_inverse(N, values).limit, [0.3, np.nan])


def test_the_limit_of_a_simulation_is_the_theory():
    limit = learndyn.query(sizes(), var="Q,gen_error", reduce="extrapolate:N")
    assert limit.Q.dims == ("weight_decay", "time")
    for name in ("Q", "gen_error"):
        assert (abs(limit[name] - limit[f"{name}_theory"]) < 4 * limit[f"{name}_uncertainty"]).all()
    by_hand = learndyn.query(sizes(), group="simulation", var="Q", reduce=["mean:seed", "extrapolate"])
    np.testing.assert_allclose(by_hand.Q, limit.Q)
    assert learndyn.query(sizes(), var="Q_mean", reduce="extrapolate").Q_uncertainty.equals(limit.Q_uncertainty)


def test_naming_the_standard_error_changes_no_fit():
    named, usual = (learndyn.query(sizes(), var=var, reduce="extrapolate") for var in ("Q_mean,Q_sem", "Q"))
    assert named.Q_uncertainty.equals(usual.Q_uncertainty)
    assert learndyn.query(sizes(), var="Q_mean,Q_sem", reduce=["max:time", "extrapolate"]).Q.notnull().all()


def test_further_reductions_follow():
    limit = learndyn.query(sizes(), var="gen_error", reduce="extrapolate:N")
    best = learndyn.query(sizes(), var="gen_error", reduce=["extrapolate:N", "argmin:lambda"])
    np.testing.assert_array_equal(best.weight_decay, limit.gen_error.idxmin("weight_decay"))
    assert "gen_error_uncertainty" in best
    assert "gen_error_uncertainty" not in learndyn.query(sizes(), var="gen_error", reduce=["extrapolate", "mean:t"])


@pytest.mark.parametrize("question", [{"seed": 0, "reduce": "extrapolate"}, {"reduce": ["min:time", "extrapolate"]}])
def test_the_scatter_of_few_sizes_gives_no_error(question, caplog):
    limit = learndyn.query(sizes(), var="Q", **question)
    assert "Q_theory_slope" not in limit
    assert limit.Q.notnull().all() and limit.Q_uncertainty.isnull().all()
    assert "has no error. That takes 5" in caplog.text


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"reduce": "extrapolate:lambda"}, "Write extrapolate:N"),
        ({"reduce": "extrapolate:N", "N": [80]}, "at least two values of N"),
        ({"reduce": "extrapolate:N", "N": 80}, "N is not an axis"),
        ({"reduce": "extrapolate:N", "var": "Q_sem"}, "needs a simulated value"),
    ],
)
def test_what_cannot_be_extrapolated(question, message):
    with pytest.raises(InputError, match=message):
        learndyn.query(sizes(), **question)
