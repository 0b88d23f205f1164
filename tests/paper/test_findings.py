import numpy as np
import pytest
import xarray as xr

from learndyn.paper.findings import FALSE_ALARM, agree, compare, judge, summary_agrees, z_limit


@pytest.mark.parametrize(
    ("ours", "verdict"), [(2.001, "holds"), (1.9, "approximate"), (2.5, "differs"), (-2, "differs")]
)
def test_the_verdict_follows_the_distance(ours, verdict):
    assert compare(ours, 2, rtol=1e-3, rough=0.1).verdict == verdict


def test_one_bad_value_decides_and_is_the_one_shown():
    finding = compare([100.05, 1.01, 0], [100, 1, 0], of="Q", rtol=1e-3)
    assert finding.verdict == "differs"
    assert finding.ours.startswith("Q is 1.01 against 1 in the worst of 3")


def test_a_finding_can_be_read_alone():
    assert compare(0.5, 1, of="the exponent").ours == "the exponent is 0.5 against 1"
    summary = xr.Dataset({"gen_error_z": ("time", [1, -2.0]), "Q_z": ("time", [0, 1.0]), "n_seeds": 8})
    assert summary_agrees(summary, ("gen_error", "Q"), "").ours == (
        "in E_g and Q, the simulations and the theory differ by at most 2.0 standard errors in 4 comparisons (rms 1.2)"
    )


def test_labelled_values_are_matched_by_dimension():
    grid = xr.DataArray([[1.0, 2.0], [3.0, 4.0]], dims=("a", "b"))
    assert compare(grid, grid.T).verdict == "holds"


@pytest.mark.parametrize("values", [[1, np.nan], []])
def test_a_missing_value_is_no_verdict(values):
    for reach_verdict in (lambda: compare(values, 1), lambda: agree(values, 8)):
        with pytest.raises(ValueError, match="missing"):
            reach_verdict()


def test_an_infinite_value_differs():
    assert compare(np.inf, 1, rough=0.5).verdict == agree(np.inf, 8).verdict == "differs"


def test_conditions_give_each_verdict():
    verdicts = [judge(holds, "", "", approximately=near).verdict for holds, near in [(1, 0), (0, 1), (0, 0)]]
    assert verdicts == ["holds", "approximate", "differs"]


def test_noise_alone_fails_at_the_stated_rate():
    samples = np.random.default_rng(0).standard_normal((100_000, 3, 6))
    z = samples.mean(-1) / samples.std(-1, ddof=1) * 6**0.5
    alarms = (abs(z).max(-1) > z_limit(3, 6)).sum()
    assert abs(alarms - 100_000 * FALSE_ALARM) < 3 * (100_000 * FALSE_ALARM) ** 0.5


def test_a_real_difference_is_caught():
    assert [agree([0.5, z], None).verdict for z in (-3, -4)] == ["holds", "differs"]
