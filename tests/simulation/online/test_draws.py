import numpy as np
import pytest
from numba import njit
from scipy import stats

from learndyn.simulation.online import draws
from tests.simulation.online.plain import normals, splitmix


@njit
def chi_squares(keys, freedom):
    out = np.empty(len(keys))
    for i in range(len(keys)):
        out[i] = draws.chi_square(keys[i], freedom)
    return out


def assert_follows(samples, distribution):
    """Pearson's test, on bins that get finer towards both tails."""
    tail = np.geomspace(20 / len(samples), 0.005, 12)[:-1]
    levels = np.r_[0, tail, np.linspace(0.005, 0.995, 199), 1 - tail[::-1], 1]
    counts = np.bincount(np.searchsorted(distribution.ppf(levels[1:-1]), samples), minlength=len(levels) - 1)
    assert stats.chisquare(counts, np.diff(levels) * len(samples)).pvalue > 1e-3


def test_normals_are_normal_far_into_the_tails_and_uncorrelated():
    x = normals(splitmix(1, 8_000_000))
    assert_follows(x, stats.norm())
    beyond = np.abs(x[np.abs(x) > 3.66])
    assert stats.kstest(beyond, stats.truncnorm(3.66, np.inf).cdf).pvalue > 1e-3
    for series in (x, x**2 - 1):
        for lag in (1, 2, 1000):
            assert abs(series[lag:] @ series[:-lag]) / series.var() < 4 * np.sqrt(len(x))


@pytest.mark.parametrize("freedom", [1, 2, 3, 998, 10**9])
def test_chi_square(freedom):
    assert_follows(chi_squares(splitmix(freedom, 400_000), freedom), stats.chi2(freedom))
