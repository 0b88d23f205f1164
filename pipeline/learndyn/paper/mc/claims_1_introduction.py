"""Section 1: the two simulated examples, and what makes a training set complete."""

import numpy as np
import xarray as xr

from learndyn.api import solve
from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, compare, judge, known, listed
from learndyn.paper.mc.checks import falls_as_root


@claim("Fig. 2; section 4.3", stated="exponent −1/2")
def fluctuations(mc_fig02: xr.DataTree) -> Finding:
    """The fluctuations of ω, Q and R between runs fall as 1/√N."""
    runs = mc_fig02["simulation"].dataset.sel(N=slice(100, None), time=5)
    evidence = f"The perceptron rule at t = 5: slopes of ln σ against ln N, for N = {listed(runs.N, '.0f')}."
    return falls_as_root([np.cos(np.pi * runs.gen_error), runs.Q, runs.R], evidence)


@claim("Fig. 3", stated="E → 0 and E ≈ 1/2")
def two_tasks(mc_fig03: xr.DataTree) -> Finding:
    """Back-propagation learns the linearly separable task. On parity it does no better than zero weights."""
    loss = mc_fig03["simulation"].dataset.loss.sel(eta=0.001)
    separable, parity = known(loss.sel(labels="sign").isel(time=-1)), known(loss.sel(labels="parity"))
    return judge(
        separable.max() < 0.1 and abs(parity - 0.5).max() < 0.02,
        f"E is at most {separable.max():.3f} by t = {loss.time[-1]:g} on the separable task, "
        f"and stays between {parity.min():.3f} and {parity.max():.3f} on parity",
        "below 0.1; within 0.02 of 1/2",
        "Every run of Fig. 3 with ε = 0.001.",
    )


@claim("Section 1.2; Fig. 3", stated="vanishing")
def two_layer_fluctuations(mc_fig03: xr.DataTree) -> Finding:
    """In a two-layer network too, the fluctuations vanish in a suitable limit."""
    loss = mc_fig03["simulation"].dataset.loss.sel(labels="parity", time=slice(10, None))
    jitter = known((loss.diff("time", n=2) ** 2).mean(["seed", "time"], skipna=False) ** 0.5)
    return judge(
        np.all(jitter[1:] < jitter[:-1] / 2),
        f"jitter {listed(jitter, '.1e')} at ε = {listed(loss.eta)}",
        "less than half at each smaller ε",
        "The root mean square second difference of the parity curves from t = 10 on.",
    )


@claim("Section 1.2", stated="L ≥ N = 15", expected="differs")
def parity_needs_hidden_units() -> Finding:
    """The two-layer network can learn the parity of N inputs only with at least N hidden units."""
    N, L = 15, 8
    inputs = 1 - 2 * (np.arange(2**N)[:, None] >> np.arange(N) & 1)
    # The output is odd in s = Σξ, and |s| takes only (N + 1)/2 values: as many units can fit them all.
    slopes, sums = np.geomspace(0.05, 1, L), np.arange(1, N + 1, 2)
    J = np.linalg.solve(np.tanh(np.outer(sums, slopes)), 10 * (-1.0) ** ((N - sums) // 2))
    output = np.tanh(np.tanh(inputs @ np.tile(slopes, (N, 1))) @ J)
    loss = known(np.mean((inputs.prod(axis=1) - output) ** 2) / 2).item()
    return judge(
        loss > 1e-6,
        f"L = {L} units reach E = {loss:.0e} on all {len(inputs):,} inputs",
        "a task counts as learnable below E = 1e-06",
        "Unit i has all its weights equal to w_i, and the output weights solve a linear system. So L = 10 can "
        f"represent parity too, though back-propagation does not find it: our output weights reach {abs(J).max():.0e}.",
    )


@claim("Section 1.3; eq. 82", stated="as α → ∞")
def completeness() -> Finding:
    """A set with many more examples than weights teaches like the complete set, and E_t = E_g."""
    theory = solve(time=[1, 10, 100], mode="online", rule="hebb", alpha=[1e8, np.inf])
    large, complete = theory.sel(alpha=1e8), theory.gen_error.sel(alpha=np.inf).values
    evidence = "The exact Hebbian E_g and E_t at α = 1e8, against the flow equations, at t = 1, 10 and 100."
    return compare(
        [large.gen_error, large.train_error], [complete, complete], of="the error", atol=1e-6, evidence=evidence
    )
