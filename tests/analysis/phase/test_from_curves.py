import math

import numpy as np
import pytest
import xarray as xr

from learndyn.analysis.phase import ENGINES, estimate_from_curves
from learndyn.analysis.phase.dip import DipPhase
from learndyn.engine.curves import Status
from learndyn.exceptions import InputError
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.theory.spectral import ENGINES as SOLVERS
from tests.points import compute, point

INF = math.inf
TIMES = [*np.geomspace(0.2, 20, 12), INF]
DECAYS = np.geomspace(0.02, 5, 13)


def adaline(**parameters):
    return point("batch", "adaline", reduction="sum", init_norm=0, **parameters)


def labelled(errors, decays=DECAYS):
    dims = ("repeat", "seed", "weight_decay", "time")[-np.ndim(errors) :]
    return xr.DataArray(errors, {"weight_decay": decays, "time": TIMES}, dims)


def theory(decays=DECAYS, **parameters):
    return compute(SOLVERS[0], [adaline(weight_decay=decay, **parameters) for decay in decays], TIMES)["gen_error"]


def noisy(decays=DECAYS, seeds=8, **parameters):
    """Exact curves, each seed with an offset of its own that pairing must remove."""
    rng, curves = np.random.default_rng(0), theory(decays, **parameters)
    return labelled(curves + rng.normal(0, 0.02, (seeds, 1, 1)) + rng.normal(0, 1e-6, (seeds, *curves.shape)), decays)


@pytest.mark.parametrize(("alpha", "temperature"), [(0.8, 0), (2, 0.1), (0.8, 0.3)])
def test_simulated_adaline_covers_the_optimum_and_stays_below_the_onset(alpha, temperature):
    p = adaline(alpha=alpha, temperature=temperature, N=250)
    runs = [[p._replace(weight_decay=decay, seed=seed) for decay in DECAYS] for seed in range(24)]
    found = estimate_from_curves(labelled([compute(Eigenmodes(), points, TIMES)["gen_error"] for points in runs]))
    exact = compute(ENGINES[0], p, [INF], error="gen_error")
    assert found.status == Status.OK
    assert abs(found.lambda_opt - exact["lambda_opt"][0]) < 3 * found.lambda_opt_uncertainty < 0.6 * found.lambda_opt
    assert found.lambda_ot_lower_bound < exact["lambda_ot"][0]
    assert found.lambda_ot_lower_bound > 0 or alpha > 1
    assert found.dip_threshold > 0


@pytest.mark.parametrize("independent", [1e-4, 1e-3])
def test_the_uncertainty_covers_as_often_as_it_claims_and_noise_fakes_no_dip(independent):
    rng, shape = np.random.default_rng(1), (150, 12, len(DECAYS), len(TIMES))
    tilt = rng.normal(0, 2e-3, (*shape[:2], 1, 1)) * np.log(DECAYS)[:, None]
    found = estimate_from_curves(labelled(theory(alpha=0.8) + tilt + rng.normal(0, independent, shape)))
    z = (found.lambda_opt - (math.pi / 2 - 1)) / found.lambda_opt_uncertainty
    assert (found.status == Status.OK).all()
    assert 0.6 < z.std() < 1.3
    assert (abs(z) < 2).mean() > 0.88
    assert (found.lambda_ot_lower_bound < math.pi / 2 - 1).mean() > 0.97


def test_pairing_resolves_a_dip_a_thousand_times_below_the_spread_of_the_seeds():
    found = estimate_from_curves(noisy(alpha=5, temperature=0.1))
    assert found.lambda_opt == pytest.approx(0.2657, abs=2e-3)
    assert found.early_stopping_gain == pytest.approx(2.7e-5, abs=3e-6)
    assert found.early_stopping_time == pytest.approx(1.7, rel=0.2)
    curves = theory(alpha=5, temperature=0.1)
    depths = (curves[:, -1] - curves.min(axis=1)) / found.dip_threshold.item()
    assert 0 < DECAYS[depths > 2].max() <= found.lambda_ot_lower_bound <= DECAYS[depths > 0.5].max()


def test_an_optimum_at_zero_needs_zero_on_the_axis():
    decays = np.linspace(0, 1, 6)
    found = estimate_from_curves(noisy(decays, alpha=5, temperature=0.4))
    assert (found.status, found.lambda_opt, found.lambda_opt_uncertainty) == (Status.OK, 0, 0.1)
    assert np.isnan(estimate_from_curves(noisy(decays[1:], alpha=5, temperature=0.4)).lambda_opt)


def test_an_optimum_next_to_zero_is_interpolated():
    found = estimate_from_curves(noisy(np.linspace(0, 1, 5), alpha=5, temperature=0.1))
    assert abs(found.lambda_opt - 0.2657) < 2 * found.lambda_opt_uncertainty < 0.05


def test_an_optimum_beyond_the_axis_is_missing_but_the_bound_stays():
    found = estimate_from_curves(noisy(DECAYS[:5], alpha=0.8))
    assert found.status == Status.UNSUPPORTED
    assert "not bracketed" in found.reason.item()
    assert np.isnan(found.lambda_opt)
    assert found.lambda_ot_lower_bound == DECAYS[4]


@pytest.mark.parametrize(
    ("selection", "word"),
    [({"seed": 0}, "seeds"), ({"seed": [0, 1, 2]}, "seeds"), ({"weight_decay": [6, 7]}, "values")],
)
def test_too_little_data_gives_a_reason_and_no_number(selection, word):
    found = estimate_from_curves(noisy(alpha=2).isel(selection))
    assert found.status == Status.UNSUPPORTED
    assert word in found.reason.item()
    assert found.drop_vars(["status", "reason"]).to_dataarray().isnull().all()


def test_a_finite_last_time_stands_in_with_a_caveat():
    found = estimate_from_curves(noisy(alpha=2).isel(time=slice(-1)))
    assert found.lambda_opt == pytest.approx(math.pi / 2 - 1, abs=3e-3)
    assert "stands in" in found.reason.item()


def test_the_steady_state_alone_gives_the_optimum_and_no_bound():
    found = estimate_from_curves(noisy(alpha=2).isel(time=-1))
    assert found.lambda_opt == pytest.approx(math.pi / 2 - 1, abs=3e-3)
    assert np.isnan([found.lambda_ot_lower_bound, found.early_stopping_gain]).all()


def test_other_dimensions_are_kept_whatever_the_order():
    good = noisy(alpha=2)
    holed = good.where((good.weight_decay > 0.03) | (good.seed > 0))
    errors = xr.concat([good, holed, 0 * good + 0.3], xr.Variable("case", ["good", "holed", "flat"]))
    found = estimate_from_curves(errors.assign_coords(alpha=2).isel(weight_decay=slice(None, None, -1)).T)
    assert found.status.to_series().to_dict() == {"good": Status.OK, "holed": Status.OK, "flat": Status.FLAT}
    assert found.lambda_opt[0] == found.lambda_opt[1] == estimate_from_curves(good).lambda_opt
    assert set(found.coords) == {"case", "alpha"}


def test_errors_without_an_axis_of_decay_are_refused():
    with pytest.raises(InputError, match="weight_decay"):
        estimate_from_curves(noisy(alpha=2).isel(weight_decay=0, drop=True))


def exact_dip(p, depth):
    return compute(DipPhase(), p, [INF], error="gen_error", find="lambda_dip", dip_depth=depth)["lambda_dip"][0]


def test_the_optimum_alone_comes_without_a_bound():
    found = estimate_from_curves(noisy(alpha=2), "lambda_opt")
    assert found.lambda_opt == estimate_from_curves(noisy(alpha=2)).lambda_opt
    assert np.isnan([found.lambda_ot_lower_bound, found.early_stopping_gain, found.lambda_dip]).all()
    assert "bound" not in found.reason.item()


@pytest.mark.parametrize(("alpha", "temperature"), [(0.8, 0), (1, 0.05)])
def test_simulated_adaline_covers_lambda_dip(alpha, temperature):
    p = adaline(alpha=alpha, temperature=temperature, N=250)
    runs = [[p._replace(weight_decay=decay, seed=seed) for decay in DECAYS] for seed in range(24)]
    errors = labelled([compute(Eigenmodes(), points, TIMES)["gen_error"] for points in runs])
    found = estimate_from_curves(errors, "lambda_dip", depth := 2e-3)
    if temperature:  # heat differs between times, so its noise is not paired
        assert np.isnan(found.lambda_dip)
        depth = float(found.reason.item().split("Raise dip_depth to about ")[1].split(";")[0])
        found = estimate_from_curves(errors, "lambda_dip", depth)
    exact = exact_dip(p._replace(N=1000), depth)
    assert abs(found.lambda_dip - exact) < 3 * found.lambda_dip_uncertainty < exact
    assert np.isnan(found.lambda_opt)


def test_the_uncertainty_of_lambda_dip_covers_as_often_as_it_claims():
    errors = theory(alpha=0.8) + np.random.default_rng(2).normal(0, 4e-4, (100, 12, len(DECAYS), len(TIMES)))
    found = estimate_from_curves(labelled(errors), "lambda_dip", 2e-3)
    exact = exact_dip(adaline(alpha=0.8), 2e-3)
    z = (found.lambda_dip - exact) / found.lambda_dip_uncertainty
    assert (abs(z) < 2).mean() > 0.88
    assert found.lambda_dip_uncertainty.max() < 0.2 * exact


@pytest.mark.parametrize(
    ("decays", "depth", "value", "words"),
    [
        (np.linspace(0, 1, 6), 0.1, 0, "estimated"),
        (DECAYS, 0.1, np.nan, "Add 0 to the axis"),
        (DECAYS[:4], 1e-4, np.nan, "Extend the axis"),
        (np.linspace(0.1, 0.58, 5), 1e-7, np.nan, "Raise dip_depth"),
    ],
)
def test_lambda_dip_needs_a_bracket_and_little_noise(decays, depth, value, words):
    found = estimate_from_curves(noisy(decays, alpha=2), "lambda_dip", depth)
    np.testing.assert_equal(found.lambda_dip.item(), value)
    assert words in found.reason.item()
