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
