"""Aspect 1 of the paper: overtraining of the generalization error."""

import numpy as np
import xarray as xr

from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, compare, judge, known, summary_agrees

_BEST_DECAY = np.pi / 2 - 1
_ROUNDING = 1e-12
_ALPHAS = "seven values of α from 0.1 to 20"


def _dip(error: xr.DataArray) -> xr.DataArray:
    """How far each curve falls below its steady value."""
    return error.sel(time=np.inf) - error.min("time", skipna=False)


@claim("Fig. 1", stated="symbols on the lines")
def fig01_simulation(wlt_fig01: xr.DataTree) -> Finding:
    """Simulations of batch Adaline follow the theory's generalization error at every time."""
    summary = wlt_fig01["summary"].dataset
    return summary_agrees(summary, ("gen_error",), "Every time and weight decay of Fig. 1.")


@claim("Aspect 1; Fig. 1", stated="a minimum for weak λ only")
def overtraining(wlt_fig01: xr.DataTree) -> Finding:
    """With weak weight decay the generalization error passes through a minimum, and with strong decay it does not."""
    dips = _dip(wlt_fig01["theory"].dataset.gen_error)
    weak, strong = known(dips.sel(weight_decay=slice(0.5))), known(dips.sel(weight_decay=slice(0.5, None)))
    return judge(
        weak.min() > _ROUNDING >= strong.max(),
        f"dips of {weak.min():.2g} to {weak.max():.2g} for λ ≤ 0.25, and at most {strong.max():.1g} for λ ≥ π/2 − 1",
        f"a dip counts above {_ROUNDING:g}",
        "The theory's curves in Fig. 1.",
    )


@claim("Aspect 1", stated="one length |J*|", expected="approximate")
def optimal_length(wlt_early_stopping: xr.DataTree) -> Finding:
    """The error is least when the weights pass through one particular length, whatever the weight decay."""
    theory = wlt_early_stopping["theory"].dataset.sel(alpha=0.8)
    weak = theory.sel(weight_decay=slice(0.5))
    at_minimum = weak.Q.isel(time=weak.gen_error.argmin("time")) ** 0.5
    best = theory.Q.sel(time=np.inf).sel(weight_decay=_BEST_DECAY, method="nearest") ** 0.5
    return compare(
        at_minimum,
        best,
        of="the length at the minimum",
        rtol=0.02,
        rough=0.3,
        evidence="|J| at the minimum for λ = 0.01 to 0.4 against |J| of the best steady state, at α = 0.8. "
        "The paper offers this as a picture: the length at the minimum grows as λ falls.",
    )


@claim("Aspect 1", stated="λ_opt = π/2 − 1 = 0.570796")
def lambda_opt(wlt_early_stopping: xr.DataTree) -> Finding:
    """At T = 0 the weight decay with the least steady-state error is the same for every α."""
    found = wlt_early_stopping["phase"].dataset.lambda_opt
    return compare(found, _BEST_DECAY, of="λ_opt", atol=1e-6, evidence=f"The root of dE/dλ, at {_ALPHAS}.")


@claim("Aspect 1", stated="λ_ot = π/2 − 1 = 0.570796")
def lambda_ot(wlt_early_stopping: xr.DataTree) -> Finding:
    """At T = 0 overtraining sets in at that same weight decay, for every α."""
    found = wlt_early_stopping["phase"].dataset.lambda_ot
    evidence = (
        f"Where the late approach changes sides, at {_ALPHAS}. It needs the start J = 0, which the paper implies."
    )
    return compare(found, _BEST_DECAY, of="λ_ot", atol=1e-6, evidence=evidence)


@claim("Aspect 1", stated="no gain")
def early_stopping_no_better(wlt_early_stopping: xr.DataTree) -> Finding:
    """At T = 0 no weight decay and stopping time beat the best steady state."""
    least = wlt_early_stopping["theory"].dataset.gen_error.min(["time", "weight_decay"], skipna=False)
    gain = known(wlt_early_stopping["phase"].dataset.error_opt - least).max()
    evidence = f"The best of nine weight decays and 402 times, at {_ALPHAS}."
    return judge(gain <= _ROUNDING, f"a gain of at most {max(gain, 0):.1g}", f"{_ROUNDING:g}", evidence)


@claim("Aspect 1", stated="faster")
def early_stopping_faster(wlt_early_stopping: xr.DataTree) -> Finding:
    """Stopping early with λ < λ_opt reaches its error sooner than learning with λ_opt does."""
    error = wlt_early_stopping["theory"].dataset.gen_error.sel(alpha=0.8)
    weak, best = error.sel(weight_decay=slice(0.5)), error.sel(weight_decay=_BEST_DECAY, method="nearest", drop=True)
    ratios = known((best <= weak.min("time")).idxmax("time") / weak.idxmin("time"))
    return judge(
        ratios.min() > 1,
        f"λ_opt takes {ratios.min():.2f} to {ratios.max():.2f} times as long",
        "a ratio above 1",
        "The time of the minimum for λ = 0.01 to 0.4, against the time at which λ_opt reaches that error, at α = 0.8.",
    )


@claim("Aspect 1; inset of Fig. 1", stated="λ_opt < λ_ot")
def optimum_overtrains(wlt_fig01_inset: xr.DataTree) -> Finding:
    """At α = 5 and 0 < T ≤ 0.5 the best weight decay lies inside the region of overtraining."""
    hot = wlt_fig01_inset["phase"].dataset.sel(temperature=slice(1e-9, 0.5))
    gaps, example = known(hot.lambda_ot - hot.lambda_opt), hot.sel(temperature=0.1)
    return judge(
        gaps.min() > 1e-6,
        f"λ_ot − λ_opt from {gaps.min():.3f} to {gaps.max():.3f}",
        "above 1e-06",
        f"At T = 0.1, λ_opt = {example.lambda_opt:.4f} and λ_ot = {example.lambda_ot:.4f}.",
    )


@claim("Aspect 1", stated="marginal")
def early_stopping_marginal(wlt_fig01_inset: xr.DataTree) -> Finding:
    """There, stopping early does beat the best steady state, but only just."""
    hot = wlt_fig01_inset["phase"].dataset.sel(temperature=slice(1e-9, 0.5))
    shares = known(hot.early_stopping_gain / hot.error_opt)
    return judge(
        shares.min() > 0 and shares.max() < 1e-3,
        f"a gain of at most {hot.early_stopping_gain.max():.1e}, or {shares.max():.3%} of the error",
        "above 0 and below 0.1%",
        "The steady-state error at λ_opt less the least error on the way to it, for 0 < T ≤ 0.5.",
    )
