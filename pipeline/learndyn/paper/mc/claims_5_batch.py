"""Section 4.4: batch learning from a complete training set. Its solutions and power laws are in claims_7_tables.py."""

import numpy as np
import xarray as xr

from learndyn.api import solve
from learndyn.complete_set import flow_field
from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, compare, judge, known, z_limit
from learndyn.paper.mc import laws, printed
from learndyn.paper.mc.checks import ETA, PLANE, E, J, by_rule


def _conserved(tables: xr.DataTree, runs: xr.DataTree, rule: str, shape: np.ufunc, offset: float) -> Finding:
    """Whether J (offset + shape(πE)) keeps its first value."""

    def relative(curve: xr.Dataset) -> xr.DataArray:
        quantity = np.sqrt(curve.Q) * (offset + shape(np.pi * curve.gen_error))
        return quantity / quantity.sel(time=0, drop=True)

    simulated = relative(runs["simulation"].dataset.sel(mode="batch", rule=rule)).mean("seed", skipna=False)
    evidence = (
        "Its ratio to its first value, along the solver's curve up to t = 100. In the simulations of Fig. 14, whose "
        f"samples are finite, it moves by at most {known(abs(simulated - 1)).max():.2%}."
    )
    theory = laws.curve(tables, f"{rule}_batch")[0].sel(time=slice(100))
    return compare(relative(theory), 1, of="the ratio to its first value", rtol=1e-7, evidence=evidence)


@claim("Eqs. 87 to 89 and 91", stated="dE/dt and dJ/dt of three rules")
def batch_flow_equations() -> Finding:
    """The batch flows are the on-line ones without their terms in η²."""
    ours = [flow_field(E, J, rule, "batch", eta=ETA) for rule in printed.FLOWS]
    stated = [printed.batch_flow(rule, E, J, ETA) for rule in printed.FLOWS]
    odd_part = [np.subtract(flow(E, J, ETA), flow(E, J, -ETA)) / 2 for flow in printed.FLOWS.values()]
    evidence = f"The solver's flow against the printed ones, and against the on-line ones' linear part, {PLANE}."
    return compare(
        [ours, ours], np.array([stated, odd_part]), of="dE/dt or dJ/dt", atol=1e-10, rtol=1e-8, evidence=evidence
    )


@claim("Section 4.4", stated="J sin(πE) is constant")
def hebb_conserved(mc_tables: xr.DataTree, mc_fig14: xr.DataTree) -> Finding:
    """Batch Hebbian learning has a conserved quantity."""
    return _conserved(mc_tables, mc_fig14, "hebb", np.sin, 0)


@claim("Section 4.4", stated="J (1 + cos(πE)) is constant")
def perceptron_conserved(mc_tables: xr.DataTree, mc_fig14: xr.DataTree) -> Finding:
    """Batch perceptron learning has a conserved quantity."""
    return _conserved(mc_tables, mc_fig14, "perceptron", np.cos, 1)


@claim("Section 4.4; Fig. 14", stated="the batch flow equations")
def batch_simulation(mc_fig14: xr.DataTree) -> Finding:
    """Students that descend on very many fresh examples follow the batch theory."""
    runs = mc_fig14["summary"].dataset.sel(mode="batch").drop_sel(time=0)
    miss = known(abs(runs.gen_error_mean - mc_fig14["theory"].dataset.gen_error.sel(mode="batch")))
    limit, N = z_limit(miss.size, int(runs.n_seeds.min())), mc_fig14["simulation"]["N"].item()
    return judge(
        np.all(miss <= 1 / N + limit * known(runs.gen_error_sem)),
        f"the error is off by at most {miss.max():.1e} in {miss.size} comparisons",
        f"1/N = {1 / N:g}, plus {limit:.1f} standard errors",
        "Our simulations in Fig. 14. A finite sample leaves up to 1/N of the η² terms, which the runs resolve.",
    )


@claim("Fig. 14", stated="batch below on-line")
def batch_is_faster(mc_fig14: xr.DataTree) -> Finding:
    """For each rule batch learning has the smaller error at every time."""
    error = mc_fig14["theory"].dataset.gen_error.drop_sel(time=0)
    ratio = error.sel(mode="batch") / error.sel(mode="online")
    last = by_rule(ratio.isel(time=-1), ".2g", ratio.rule.values)
    ours = f"the batch error over the on-line error is at most {known(ratio).max():.4f}, and ends at {last}"
    return judge(known(ratio).max() < 1, ours, "below 1", "The theory's Hebbian, perceptron and AdaTron curves.")


@claim("Section 4.4; Fig. 14", stated="almost identical", expected="approximate")
def batch_hebb_like_adatron(mc_fig14: xr.DataTree) -> Finding:
    """In batch, the Hebbian rule and AdaTron have nearly the same learning curve."""
    error = mc_fig14["theory"].dataset.gen_error.sel(mode="batch")
    longer = solve(time=error.time.values.tolist(), mode="batch", rule="hebb", init_norm=np.sqrt(2 * np.pi)).gen_error
    gap, matched = (known(abs(hebb - error.sel(rule="adatron"))).max() for hebb in (error.sel(rule="hebb"), longer))
    return judge(
        gap < 0.02,
        f"the errors differ by up to {gap:.3f} from J₀ = 1, and by {matched:.0e} from J₀ = √(2π)",
        "0.02 from J₀ = 1; approximate if from another length",
        "Both have t ∝ cot(πE) − cot(πE₀), on clocks that differ by the factor J₀ sin(πE₀)/√(2π). So it depends on the "
        "start, which the paper does not give for this figure; elsewhere it uses J₀ = 1.",
        approximately=matched < 0.02,
    )
