import collections
import itertools
import math

import numpy as np
import pytest
from scipy import stats

from learndyn.theory.dmft import draws
from tests.theory.dmft.compare import online


def test_the_normals_of_a_large_sample():
    table = draws._quantiles().astype(float)
    assert [np.mean(table**power) for power in (1, 2, 3, 4)] == pytest.approx([0, 1, 0, 3], abs=5e-4)
    normals = draws.random_normals(np.random.default_rng(0), 2**16)
    assert stats.kstest(normals, "norm").pvalue > 1e-3
    assert abs(np.mean(normals[1:] * normals[:-1])) < 4 / 2**8


def test_presentations_are_counted_by_example():
    one = online("hebb", alpha=0.5)
    hits, stream = draws.Draws(one, 3, 64).hits(), draws._generator(3, draws._HITS)
    stream.random()
    for time in (1.0, 2.0):
        expected = np.bincount((64 * stream.random(128)).astype(int), minlength=64)
        chosen, counts = hits(time)
        assert dict(zip(chosen, counts, strict=True)) == {i: count for i, count in enumerate(expected) if count}
        assert len(chosen) == np.count_nonzero(expected)


def test_a_large_sample_has_its_later_sobol_normals_to_16_bits():
    exact, ours = (draws.sobol_normals(1, draws.LARGE_SAMPLE, exact=count) for count in (26, 2))
    assert (ours[:2] == exact[:2]).all()
    assert 0 < np.abs(stats.norm.cdf(ours.astype(float)) - stats.norm.cdf(exact.astype(float))).max() < 2**-16


@pytest.mark.parametrize("count", [0, 1, 3, 5, 6])
def test_every_mini_batch_is_equally_likely(count):
    """Each way that the uniform numbers can fall is tried once."""
    taken = np.zeros(6, np.int32)
    ways = itertools.product(*((np.arange(n) + 0.5) / n for n in range(7 - count, 7)))
    found = collections.Counter(tuple(sorted(draws._subset(np.array(way), taken))) for way in ways)
    assert found == dict.fromkeys(itertools.combinations(range(6), count), math.factorial(count))
