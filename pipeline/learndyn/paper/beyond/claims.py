"""What the further figures show, as checks. The papers suggest these statements without giving numbers."""

import numpy as np
import xarray as xr

from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, agree, compare, judge, known, listed, summary_agrees

_ROUTES = "E_g and E_t of the on-line perceptron and of on-line and batch AdaTron, at α = 2 up to t = 10"


def _route(store: xr.DataTree, solver: str, evidence: str) -> Finding:
    summary = store["summary"].dataset.sel(solver=solver).drop_sel(time=0)
    return summary_agrees(summary, ("gen_error", "train_error"), evidence, f"the solver {solver}")


@claim("Wong, Li & Tong, aspect 1", stated="for sufficiently large α")
def order_needs_many_examples(beyond_fig01: xr.DataTree) -> Finding:
    """Heat puts λ_opt below λ_ot only if α is large enough; other orders are possible."""
    phase = beyond_fig01["phase"].dataset.sel(temperature=0.2)
    gap = (phase.lambda_ot - phase.lambda_opt).where(phase.lambda_ot > 0, drop=True)
    alpha, inside = gap.alpha.values, known(gap) > 0
    flips = np.flatnonzero(np.diff(inside))
    return judge(
        len(flips) == 1 and inside[-1],
        "the order flips "
        + (", ".join(f"between α = {alpha[i]:.2f} and {alpha[i + 1]:.2f}" for i in flips) or "nowhere"),
        "one flip, to λ_opt < λ_ot",
        f"At T = 0.2. Beyond α = {alpha[-1]:.3g} both boundaries are 0, so α must not be too large either.",
    )


@claim("Mace & Coolen, section 5.1", stated="exact as N → ∞")
def generating_functional(beyond_fig02: xr.DataTree) -> Finding:
    """The generating functional describes learning from a restricted training set."""
    return _route(beyond_fig02, "dmft", f"{_ROUTES}, against simulation.")


@claim("Mace & Coolen, section 5.1", stated="exact if the closure is", expected="approximate")
def replica_closure(beyond_fig02: xr.DataTree) -> Finding:
    """Dynamical replica theory, closed on the distribution of the fields, describes restricted training sets."""
    replica = beyond_fig02["theory"].dataset.gen_error.sel(solver="replica")
    miss = abs(replica - beyond_fig02["summary"].dataset.gen_error_mean).max("time")
    worst = listed(miss, ".3f")
    evidence = f"{_ROUTES}. E_g is off by up to {worst} in turn. The paper does not assert that the closure is exact."
    exact = _route(beyond_fig02, "replica", evidence)
    tolerance = f"{exact.tolerance}; approximate within 0.05 in E_g"
    return judge(exact.verdict == "holds", exact.ours, tolerance, evidence, approximately=known(miss).max() < 0.05)


@claim("Mace & Coolen, section 4", stated="diffusion of order 1/N")
def fokker_planck_spread(beyond_fig03: xr.DataTree) -> Finding:
    """The Fokker-Planck equation predicts the size of the fluctuations between runs, and not only their order."""
    runs = beyond_fig03["summary"].dataset.isel(N=slice(1, None)).sel(time=slice(0.5, None))
    theory, error = beyond_fig03["theory"].dataset, (2 * (runs.n_seeds - 1)) ** -0.5
    names = ("gen_error_spread", "R_spread", "Q_spread")
    evidence = "The standard deviations of E, R and Q for three rules from t = 0.5 to 10, at the two larger sizes."
    z = [np.log(runs[name] / theory[name]) / error for name in names]
    return agree(z, None, evidence, between="the simulated and the predicted spreads")


@claim("Wong, Li & Tong, aspect 1", stated="λ_ot = λ_opt at T = 0")
def boundaries_coincide_for_adaline(beyond_fig04: xr.DataTree) -> Finding:
    """Without heat, Adaline's two boundaries coincide at every α, with label noise too."""
    phase = beyond_fig04["phase"].dataset.sel(rule="adaline")
    return compare(phase.lambda_ot, phase.lambda_opt, of="λ_ot", rtol=1e-6, evidence="At every point of the figure.")


@claim("Wong, Li & Tong, aspect 1", stated="shown for Adaline alone")
def other_rules_fall_on_either_side(beyond_fig04: xr.DataTree) -> Finding:
    """For other convex rules λ_ot can lie above λ_opt or below it."""
    phase = beyond_fig04["phase"].dataset.drop_sel(rule="adaline")
    finite = np.isfinite(known(phase.lambda_ot))
    z = (phase.lambda_ot - phase.lambda_opt) / np.hypot(phase.lambda_ot_uncertainty, phase.lambda_opt_uncertainty)
    z, ratio = (known(values.values.ravel()[finite]) for values in (z, phase.lambda_ot / phase.lambda_opt))
    return judge(
        (z > 5).any() and (z < -5).any(),
        f"λ_ot is above λ_opt at {(z > 5).sum()} of {len(z)} points, and below it at {(z < -5).sum()}",
        "5 standard errors on each side",
        f"The finite values of λ_ot/λ_opt run from {ratio.min():.2f} to {ratio.max():.2f}.",
    )


@claim("Wong, Li & Tong, aspect 1", stated="not treated")
def adatron_always_overtrains_on_few_examples(beyond_fig04: xr.DataTree) -> Finding:
    """AdaTron with a margin overtrains at every weight decay if α < 1, and not otherwise."""
    phase = beyond_fig04["phase"].dataset.sel(rule="adatron")
    unbounded, few = np.isinf(known(phase.lambda_ot)), known(phase.alpha.broadcast_like(phase.lambda_ot)) < 1
    return judge(
        few.any() and (unbounded == few).all(),
        f"λ_ot is unbounded at {unbounded[few].sum()} of {few.sum()} points with α < 1, "
        f"and at {unbounded[~few].sum()} others",
        "every point",
        "At every weight decay for which the effect can be resolved, and beyond that to leading order.",
    )
