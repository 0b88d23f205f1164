"""Aspect 3 of the paper: thermal averaging and the rates of relaxation."""

import numpy as np
import xarray as xr

from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, agree, compare, known, saying

_TRACY_WIDOM_MEAN = -1.2065336  # of the real ensemble (Tracy & Widom 1996)
_LEAST_COUNT = 100  # of errors expected in all runs; the mean of fewer is not Gaussian


def _last_crossing(curve: xr.DataArray, level: float) -> float:
    """Where a curve along one logarithmic axis falls below a level for good."""
    x, y = np.log(curve[curve.dims[0]].values), known(curve)
    i = np.flatnonzero(y > level)[-1]
    return float(np.exp(np.interp(level, y[[i + 1, i]], x[[i + 1, i]])))


def _exponent(times: list[float], rates: np.ndarray) -> float:
    """n, if the two times go as rate^(−n)."""
    return float(-np.log(times[1] / times[0]) / np.log(rates[1] / rates[0]))


def _has_exponent(exponent: float, stated: float, law: str, evidence: str) -> Finding:
    """The crossings are interpolated, so only three decimals are shown."""
    return compare(exponent, stated, of=f"the exponent n of {law}", atol=0.01, evidence=evidence, style="z.3f")


def _monitoring(store: xr.DataTree, name: str, examples: str) -> tuple[float, str]:
    """The exponent of the period that removes half of the heat from a variable, and the periods in words."""
    theory = store["theory"].dataset.sel(case=[f"{examples}_slow", f"{examples}_slower"])
    excess = theory[name].sel(temperature=0.1) - theory[name].sel(temperature=0)
    shares = (excess / excess.sel(averaging_time=0)).drop_sel(averaging_time=0)
    periods = [_last_crossing(share, 0.5) for share in shares]
    rates = (theory.weight_decay + (theory.alpha > 1) * (theory.alpha**0.5 - 1) ** 2).values
    words = f"τ = {periods[0]:.4g} and {periods[1]:.4g} at the rates {rates[0]:.2g} and {rates[1]:.2g}"
    return _exponent(periods, rates), words


def _late_response(store: xr.DataTree, case: str) -> tuple[xr.Dataset, xr.DataArray]:
    """A case's runs, and the rate at which G(t, 0) dies in each."""
    runs = store["simulation"].dataset.sel(case=case, waiting_time=0)
    early, late = runs.isel(time=1, drop=True), runs.isel(time=2, drop=True)
    return runs, np.log(early.response / late.response) / (late.time_reached - early.time_reached)


def _edge(runs: xr.Dataset, rates: xr.DataArray, side: int) -> Finding:
    """Hold the rates against λ + (√α ± 1)², moved inwards by the mean of the Tracy-Widom law."""
    root, N, seeds = runs.alpha.item() ** 0.5, runs.N.item(), runs.sizes["seed"]
    edge = runs.weight_decay.item() + (root + side) ** 2
    shift = side * _TRACY_WIDOM_MEAN * (root + side) * (1 + side / root) ** (1 / 3) * N ** (-2 / 3)
    mean, error = known(rates).mean(), known(rates).std(ddof=1) / seeds**0.5
    evidence = (
        f"From the simulated Green's function at α = 2, λ = 1 and N = {N}. The formula gives {edge:.4f}, and the "
        f"Tracy-Widom law of an extreme eigenvalue adds {shift:+.4f} at this N."
    )
    ours = f"the edge is {mean:.4f} ± {error:.4f} against {edge + shift:.4f}"
    return saying(agree((mean - edge - shift) / error, seeds, evidence), ours)


@claim("Aspect 3", stated="the perceptron at T = 0")
def averaging_removes_heat(wlt_averaging: xr.DataTree) -> Finding:
    """Averaging the weights of a hot perceptron for long enough gives the cold one, with its errors."""
    names, hot, cold = ["Q", "R", "gen_error", "train_error"], [], []
    for group in ("simulation", "theory"):
        values = wlt_averaging[group].dataset[names].to_dataarray()
        hot += [*known(values.sel(temperature=0.5).isel(averaging_time=-1))]
        cold += [*known(values.sel(temperature=0, averaging_time=0))]
    evidence = (
        "Q, R, E_g and E_t at T = 0.5 and τ = 1e14 against T = 0, in the theory and run by run, at α = 0.5 and 2."
    )
    return compare(hot, cold, of="the averaged value", atol=1e-6, evidence=evidence)


@claim("Fig. 2", stated="symbols on the lines")
def fig02_simulation(wlt_fig02: xr.DataTree) -> Finding:
    """Simulations confirm how the training error falls with the monitoring period."""
    runs, summary = wlt_fig02["simulation"].dataset, wlt_fig02["summary"].dataset
    examples = runs.alpha * runs.N * runs.sizes["seed"] * runs.sizes["noise_seed"]
    counted = wlt_fig02["theory"].dataset.train_error * examples >= _LEAST_COUNT
    return agree(
        summary.train_error_z.values[counted.transpose(*summary.train_error_z.dims).values],
        int(summary.n_seeds.min()),
        f"The points of Fig. 2 at which the theory expects at least {_LEAST_COUNT} errors in all runs together.",
        between="in E_t, the simulations and the theory",
    )


@claim("Aspect 3", stated="k_min = λ + (√α − 1)²")
def slowest_rate(wlt_rates: xr.DataTree) -> Finding:
    """The band of relaxation rates has this lower edge."""
    return _edge(*_late_response(wlt_rates, "slowest"), side=-1)


@claim("Aspect 3", stated="k_max = λ + (√α + 1)²")
def fastest_rate(wlt_rates: xr.DataTree) -> Finding:
    """The band of relaxation rates has this upper edge."""
    runs, dying = _late_response(wlt_rates, "fastest")
    return _edge(runs, (1 + np.exp(-dying * runs.step)) / runs.step, side=1)  # a step multiplies by 1 − k·step < 0


@claim("Aspect 3", stated="rate λ, in N − p directions")
def decay_mode(wlt_rates: xr.DataTree) -> Finding:
    """For α < 1 there is one more mode: weight decay alone, in the directions that no example constrains."""
    runs, rates = _late_response(wlt_rates, "unconstrained")
    last = runs.isel(time=-1)
    shares = last.response * np.exp(last.weight_decay * last.time)
    return compare(
        np.array([rates / runs.weight_decay, shares / (1 - runs.alpha)]),
        1,
        of="the mode's rate or weight over its stated value",
        rtol=1e-6,
        evidence="The late rate of the simulated Green's function over λ, and its weight over 1 − α, at α = 0.5.",
    )


@claim("Aspect 3", stated="τ ∝ 1/k_min: exponent 1")
def monitoring_many_examples(wlt_monitoring: xr.DataTree) -> Finding:
    """For α > 1 the period over which the weights must be averaged scales as the band's slowest time."""
    exponent, words = _monitoring(wlt_monitoring, "Q", "many")
    return _has_exponent(
        exponent,
        1,
        "τ ∝ 1/k_min^n",
        f"Half of the thermal part of Q is gone after {words}.",
    )


@claim("Aspect 3", stated="τ ∝ 1/λ: exponent 1")
def monitoring_few_examples(wlt_monitoring: xr.DataTree) -> Finding:
    """For α < 1 that period scales as the time of the weight decay, and so diverges without decay."""
    exponent, words = _monitoring(wlt_monitoring, "Q", "few")
    return _has_exponent(
        exponent,
        1,
        "τ ∝ 1/λ^n",
        f"At α = 0.5 half of the thermal part of Q is gone after {words}.",
    )


@claim("Aspect 3; Fig. 2", stated="τ ∝ 1/λ: exponent 1", expected="differs")
def monitoring_training_error(wlt_monitoring: xr.DataTree) -> Finding:
    """For α < 1 the training error, which Fig. 2 shows, needs an averaging period that scales as 1/λ."""
    exponent, words = _monitoring(wlt_monitoring, "train_error", "few")
    return _has_exponent(
        exponent,
        1,
        "τ ∝ 1/λ^n",
        f"At α = 0.5 half of the thermal part of E_t is gone after {words}. The modes of rate λ are "
        "orthogonal to every training example, so the training error never sees them. The paper's scaling is that of "
        "the weights and of the generalization error.",
    )


@claim("Aspect 3", stated="independent of λ: exponent 0")
def transient_time(wlt_transient: xr.DataTree) -> Finding:
    """For α < 1 at T = 0, most of the training error goes in a time that stays finite as the weight decay vanishes."""
    error = wlt_transient["theory"].dataset.train_error.drop_sel(time=np.inf)
    times = [_last_crossing(curve, 0.05) for curve in error]
    evidence = (
        f"At α = 0.5 it falls from 0.5 to 0.05 by t = {times[0]:.4f} at λ = 1e-4, and {times[1]:.4f} at λ = 1e-5."
    )
    exponent = _exponent(times, error.weight_decay.values)
    return _has_exponent(exponent, 0, "t ∝ 1/λ^n", evidence)


@claim("Aspect 3", stated="∝ 1/λ: exponent 1")
def asymptotic_time(wlt_transient: xr.DataTree) -> Finding:
    """Meanwhile the time of the late relaxation diverges."""
    Q = wlt_transient["theory"].dataset.Q
    times = [_last_crossing(curve, 0.01) for curve in abs(Q - Q.sel(time=np.inf)).drop_sel(time=np.inf)]
    evidence = (
        f"From |J| = 1 at α = 0.5, Q comes within 0.01 of its steady value at t = {times[0]:.3g} for λ = 1e-4, and "
        f"{times[1]:.3g} for λ = 1e-5. From J = 0 at T = 0 the slow modes are never excited."
    )
    exponent = _exponent(times, Q.weight_decay.values)
    return _has_exponent(exponent, 1, "t ∝ 1/λ^n", evidence)
