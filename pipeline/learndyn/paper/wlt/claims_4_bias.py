"""Aspect 4 of the paper: the dynamics of the bias."""

import numpy as np
import xarray as xr
from scipy.special import erf

from learndyn.paper.entries import claim
from learndyn.paper.findings import (
    Finding,
    agree,
    compare,
    judge,
    known,
    listed,
    mean_and_error,
    saying,
    summary_agrees,
)


def _late_rates(values: xr.DataArray) -> np.ndarray:
    """k for each weight decay, from fitting the tail with t^b·exp(a − kt + c/t): a band's edge gives a power of t."""
    rates = []
    for gap in abs(1 - values / values.sel(time=np.inf)).transpose("weight_decay", "time"):
        tail = gap[(gap > 1e-12) & (gap < 1e-5)]
        t = known(tail.time)
        rates.append(np.linalg.lstsq(np.column_stack([-t, t**0, np.log(t), 1 / t]), np.log(known(tail)))[0][0])
    return np.array(rates)


def _band_edge(theory: xr.Dataset) -> xr.DataArray:
    return theory.weight_decay + (theory.alpha**0.5 - 1) ** 2


def _bias_mode(theory: xr.Dataset) -> xr.DataArray:
    return theory.alpha * theory.weight_decay / (1 + theory.weight_decay)


def _z(samples: xr.DataArray, stated: xr.DataArray) -> xr.DataArray:
    mean, error = mean_and_error(samples)
    return (mean - stated) / error


@claim("Fig. 3", stated="symbols on the lines")
def fig03_simulation(wlt_fig03: xr.DataTree) -> Finding:
    """Simulations follow the theory's overlap and bias at every time."""
    summary = wlt_fig03["summary"].dataset.drop_sel(time=0)
    return summary_agrees(summary, ("R", "bias"), "Every time of Fig. 3 after the start.")


@claim("Aspect 4", stated="θ → erf(φ/√2)")
def bias_limit(wlt_bias_limit: xr.DataTree) -> Finding:
    """Adaline's bias ends at the mean label, and not at the teacher's bias."""
    bias = wlt_bias_limit["simulation"].dataset.bias
    example = wlt_bias_limit["summary"].dataset.sel(alpha=2, teacher_bias=1)
    return agree(
        _z(bias, erf(bias.teacher_bias / 2**0.5)),
        bias.sizes["seed"],
        between="the simulated bias and erf(φ/√2)",
        evidence=f"Simulated steady states for five values of φ at α = 0.8 and 2. At α = 2 and φ = 1, "
        f"θ = {example.bias_mean:.4f} ± {example.bias_sem:.4f} against {erf(2**-0.5):.4f}.",
    )


@claim("Aspect 4", stated="θ/|J| → φ")
def bias_backprop(wlt_bias_rules: xr.DataTree) -> Finding:
    """Back-propagation, unlike Adaline, learns the teacher's bias."""
    theory = wlt_bias_rules["theory"].dataset
    threshold = theory.bias / theory.Q**0.5
    evidence = f"With all examples and φ = 1, at t = 1e6. Adaline stays at {threshold.sel(rule='adaline'):.4f}."
    return compare(threshold.sel(rule="backprop"), theory.teacher_bias, of="θ/|J|", rtol=1e-3, evidence=evidence)


@claim("Aspect 4", stated="rate k_min for both")
def bias_weak_decay(wlt_bias_modes: xr.DataTree) -> Finding:
    """For λ < √α − 1 the bias and the weights converge at the same rate."""
    theory = wlt_bias_modes["theory"].dataset.sel(bias_rate=1, weight_decay=slice(1))
    rates = np.array([_late_rates(theory.bias), _late_rates(theory.R)])
    evidence = "Rates fitted to the tails of θ and R, at α = 4 with λ = 0.2 and 0.5."
    return compare(rates, _band_edge(theory).values, of="the late rate of θ or R", rtol=0.01, evidence=evidence)


@claim("Aspect 4", stated="rates αλ/(1 + λ) and k_min")
def bias_strong_decay(wlt_bias_modes: xr.DataTree) -> Finding:
    """For λ > √α − 1 the bias has a mode of its own, slower than any of the weights'."""
    theory = wlt_bias_modes["theory"].dataset.sel(bias_rate=1, weight_decay=slice(1, None))
    bias, overlap = _late_rates(theory.bias), _late_rates(theory.R)
    return compare(
        np.array([bias, overlap]),
        np.array([_bias_mode(theory), _band_edge(theory)]),
        of="the late rate of θ or R",
        rtol=0.01,
        evidence=f"Rates fitted to the tails at α = 4 with λ = 2 and 4: {bias[0]:.3f} and {bias[1]:.3f} for θ, "
        f"{overlap[0]:.3f} and {overlap[1]:.3f} for R.",
    )


@claim("Aspect 4; Fig. 3", stated="αλ/(1 + λ) = 0.2286")
def bias_mode_simulated(wlt_fig03: xr.DataTree) -> Finding:
    """That slow mode limits the convergence in Fig. 3."""
    runs = wlt_fig03["simulation"].dataset
    gap = runs.bias.sel(time=np.inf, drop=True) - runs.bias
    rates = np.log(gap.sel(time=50, drop=True) / gap.sel(time=70, drop=True)) / 20
    evidence = f"The simulations between t = 50 and 70. For comparison, k_min = {_band_edge(runs):.4f}."
    finding = agree(_z(rates, _bias_mode(runs)), runs.sizes["seed"], evidence, between="it and αλ/(1 + λ)")
    return saying(finding, f"the bias relaxes at the rate {rates.mean():.4f}")


@claim("Aspect 4", stated="faster")
def bias_rate_helps(wlt_bias_modes: xr.DataTree) -> Finding:
    """A larger learning rate for the bias speeds up that convergence."""
    bias = wlt_bias_modes["theory"].dataset.bias.sel(weight_decay=[4])
    rates = known([_late_rates(curve) for curve in bias.transpose("bias_rate", ...)])
    return judge(
        np.diff(rates).min() > 0,
        f"the bias's late rates are {listed(rates, '.2f')}",
        "rising",
        "`bias_rate` 1, 1.5 and 2 at α = 4 and λ = 4. The gain ends at k_min = 5.",
    )
