"""Restricted training sets: the end of section 4.3, and section 5. Its theories are tested in beyond/claims.py."""

import xarray as xr

from learndyn.api import solve
from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, agree, judge, known, listed, mean_and_error, saying, z_limit
from learndyn.paper.mc.checks import falls_as_root, follows_theory, z_score


def _equation_111(store: xr.DataTree, equation: xr.DataTree, case: str, remark: str) -> Finding:
    runs = store["simulation"].dataset.sel(case=case).isel(N=-1)
    mean, error = mean_and_error(runs.train_error)
    stated = equation["theory"].dataset.train_error.sel(case=case, time=runs.time)
    evidence = f"The Hebbian training error at α = 1, N = {runs.N.item()} and t = {listed(runs.time)}. {remark}"
    finding = agree((mean - stated) / error, runs.sizes["seed"], evidence)
    return saying(finding, f"the simulated E_t is {listed(mean, '.3f')} against {listed(stated, '.3f')}")


@claim("Section 4; Fig. 13", stated="E_t < E_g")
def training_error_is_smaller(mc_fig13: xr.DataTree) -> Finding:
    """With αN examples the training error is no longer the generalization error."""
    runs = mc_fig13["simulation"].dataset.sel(time=slice(2, None))
    gap = runs.gen_error - runs.train_error
    z = known(z_score(gap))
    limit = z_limit(z.size, runs.sizes["seed"])
    last = listed(gap.mean("seed").isel(time=-1))
    ours = f"E_g − E_t ends at {last}, and is always {z.min():.0f} standard errors or more above 0"
    return judge(z.min() > limit, ours, f"{limit:.1f} standard errors", "Fig. 13 from t = 2 on, at α = 0.5, 1 and 2.")


@claim("Fig. 13; section 5.1", stated="a function of α and t")
def fig13_simulation(mc_fig13: xr.DataTree) -> Finding:
    """The curves depend only on the relative size of the training set."""
    evidence = "Both errors of Fig. 13, against the exact Hebbian solution, which knows no single set."
    return follows_theory(mc_fig13, evidence, ("gen_error", "train_error"))


@claim("Sections 4.3 and 5.1", stated="exponent −1/2")
def self_averaging(mc_restricted: xr.DataTree) -> Finding:
    """At finite α too, Q, R and both errors become deterministic, and the same for every training set."""
    runs = mc_restricted["simulation"].dataset.sel(time=2)
    samples = [
        runs[name].sel(case=case) for case in runs.case.values for name in ("Q", "R", "gen_error", "train_error")
    ]
    evidence = (
        "Slopes of ln σ against ln N for Q, R, E_g and E_t of the Hebbian rule, on-line and then in batch, "
        f"at α = 1, t = 2 and N = {listed(runs.N, '.0f')}. Each run has its own training set."
    )
    return falls_as_root(samples, evidence)


@claim("Eqs. 83 to 86, 109 and 110", stated="by η² ⟨F²⟩ in dQ/dt only")
def modes_differ_by_noise(mc_restricted: xr.DataTree) -> Finding:
    """At any α the laws for Q and R differ between on-line and batch learning by the term in η²."""
    runs = mc_restricted["simulation"].dataset.isel(N=-1)
    excess = runs[["Q", "R"]].sel(case="online") - runs[["Q", "R"]].sel(case="batch")
    evidence = "Hebbian runs on the same training sets at α = η = 1, for which it adds t to Q and nothing to R."
    z = [z_score(excess.Q - excess.time), z_score(excess.R)]
    finding = agree(z, runs.sizes["seed"], evidence, between="the excesses of Q and R and their stated values")
    return saying(finding, f"on-line Q exceeds batch Q by {listed(excess.Q.mean('seed'))} at t = {listed(excess.time)}")


@claim("Sections 4.3 and 5.1", stated="not closed")
def no_closure() -> Finding:
    """At finite α the values of Q and R do not fix their own future."""
    hebb = {"mode": "online", "rule": "hebb", "alpha": 1}
    trained = solve(time=[2, 3], **hebb)
    now = trained.sel(time=2)
    twin = solve(time=1, init_norm=now.Q.item() ** 0.5, init_error=now.gen_error.item(), **hebb)
    old, new = known([trained.Q.sel(time=3).item(), twin.Q.item()])
    evidence = "A Hebbian student at α = 1 and t = 2, and one with the same Q and R that has not yet seen the set."
    ours = f"two students with the same Q and R have Q = {old:.4g} and {new:.4g} a unit of time later"
    return judge(abs(old / new - 1) > 1e-3, ours, "over 0.1%", evidence)


@claim("Eq. 111", stated="Δ = 0")
def field_equation_batch(mc_restricted: xr.DataTree, mc_field_equation: xr.DataTree) -> Finding:
    """In batch learning the distribution of the fields obeys eq. 111."""
    return _equation_111(mc_restricted, mc_field_equation, "batch", "For this rule the replica closure is exact.")


@claim("Eq. 111", stated="Δ = 1", expected="differs")
def field_equation_online(mc_restricted: xr.DataTree, mc_field_equation: xr.DataTree) -> Finding:
    """In on-line learning the distribution of the fields obeys eq. 111, with its diffusion term."""
    runs = mc_restricted["simulation"].dataset
    exact = solve(time=runs.time.values.tolist(), mode="online", rule="hebb", alpha=runs.alpha.item()).train_error
    remark = (
        "An example's own step moves its field by ηF, which is not small, and eq. 111 keeps only the first order of "
        f"that jump. The exact solution, with the whole jump, gives {listed(exact, '.3f')}."
    )
    return _equation_111(mc_restricted, mc_field_equation, "online", remark)
