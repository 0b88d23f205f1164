"""Sums over a few nodes against sums over every mode."""

import numpy as np
import pytest

from learndyn.theory.binning import nodes


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_nodes_sum_a_smooth_function_as_all_the_modes_do(shuffled):
    i = np.arange(1.0, 200_001)
    s, w = i**-1.5, i**-0.5
    if shuffled:  # with ties, in no order, and with uneven weights
        random = np.random.default_rng(0)
        s, w = random.choice(s, len(s)), random.exponential(size=len(s))
    few = nodes(s, w, 16)
    assert len(few.weights) < 140
    for t in np.geomspace(1, 1e8, 9):
        assert few.weights @ np.exp(-t * few.variances) == pytest.approx(w @ np.exp(-t * s), rel=1e-10)
