"""A run that blows up must not pass its NaN on to others."""

import numpy as np

from learndyn.engine.curves import Request
from learndyn.theory.dmft import dynamics
from learndyn.theory.dmft.estimate import four_estimates
from tests.theory.dmft.compare import batch

POINT, REQUEST = batch("adaline", alpha=2.0, step=0.1), Request((1.0, 2.0))


def test_the_quarter_sample_outlives_a_blow_up_of_the_whole():
    def run(size, grid, merged):
        return {"R": np.array([1.0, np.nan if size == 2048 else 2.0])}

    record = four_estimates(POINT, REQUEST, None, 2048, None, lambda size: size, run, None)
    np.testing.assert_array_equal(record["R"], [[1, np.nan]] * 3 + [[1, 2]])


def test_an_earlier_run_that_blew_up_does_not_give_the_bias():
    solver = dynamics._Solver(dynamics.PERCEPTRONS, POINT, None, REQUEST, None, 1.0, slice(None))
    solver.earlier = 2048, [{"R": np.ones((4, 2))}, {"R": np.tile([1.0, np.nan], (4, 1))}]
    assert solver._smaller(8192, 0).ratio == 4
    assert solver._smaller(8192, 1) is None
