"""A worker answers Dask from another thread, and is killed if that thread cannot run for some minutes."""

import threading
import time
from itertools import pairwise

import numpy as np

import learndyn


def test_the_eigendecomposition_lets_other_threads_run():
    """The clock is the computing thread's CPU time, which load does not advance."""
    clock, seen, done = time.pthread_getcpuclockid(threading.get_ident()), [], threading.Event()

    def watch():
        while not done.wait(0.001):
            seen.append(time.clock_gettime(clock))

    settings = {"time": 1, "mode": "batch", "rule": "adaline", "reduction": "mean", "alpha": 1}
    learndyn.simulate(N=10, **settings)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        assert np.isfinite(learndyn.simulate(N=1500, **settings)["Q"])
    finally:
        done.set()
        watcher.join()
    # The decomposition is over half of the work.
    assert max(later - earlier for earlier, later in pairwise(seen)) < (seen[-1] - seen[0]) / 3
