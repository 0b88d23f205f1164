import numpy as np
import pytest
from scipy.signal import lfilter

from learndyn.engine.curves import Status
from learndyn.simulation.stationarity import judge, sample_times

WINDOWS = 14
TIMES = np.array([sample_times(1.0, window) for window in range(WINDOWS)])


def verdict(Q, may_grow=True):
    for count in range(1, WINDOWS + 1):
        if found := judge({"Q": Q[:count]}, last=count == WINDOWS, may_grow=may_grow):
            return found


def noise(seed, memory):
    """Unit variance with a correlation time, or a random walk if that is inf."""
    kicks = np.random.default_rng(seed).standard_normal(2**WINDOWS * 8 + 1)
    kept = np.exp(-1 / (8 * memory))
    return lfilter([np.sqrt(1 - kept**2) or 1], [1, -kept], kicks)[(8 * TIMES).astype(int)]


def test_relaxation_is_followed_to_its_end():
    assert verdict(2 + np.exp(-TIMES / 100)).values["Q"] == pytest.approx(2, rel=1e-6)


def test_noisy_relaxation_gives_unbiased_time_averages():
    means = [verdict(2 + np.exp(-TIMES / 30) + 0.05 * noise(seed, 5)).values["Q"] for seed in range(50)]
    assert abs(np.mean(means) - 2) < 4 * np.std(means) / np.sqrt(50)
    assert np.std(means) < 0.05 / 4


@pytest.mark.parametrize("Q", [TIMES, TIMES**0.1, np.log(TIMES)])
def test_endless_growth_diverges_unless_it_may_be_a_transient(Q):
    assert verdict(Q).status == Status.DIVERGED
    assert verdict(Q, may_grow=False).status == Status.UNSUPPORTED


@pytest.mark.parametrize("Q", [1 - 1 / TIMES, 1 + 1e-7 / TIMES, 1 - TIMES**-0.3, np.exp(-1e-9 * TIMES)])
def test_ageing_and_slow_drift_are_not_steady(Q):
    assert verdict(Q).status == Status.UNSUPPORTED


def test_neither_a_random_walk_nor_a_noisy_power_law_is_steady():
    for seed in range(30):
        assert verdict(1000 + noise(seed, np.inf)).status != Status.OK
        assert verdict(TIMES ** (-1 / 3) * (1 + 0.1 * noise(seed, 0.01))).status != Status.OK
