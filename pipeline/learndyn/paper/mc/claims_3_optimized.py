"""Section 3: optimized learning rates and rules. Their power laws and eqs. 50 to 52 are in claims_7_tables.py."""

import math

import numpy as np
import xarray as xr

from learndyn.api import solve
from learndyn.complete_set import flow_field
from learndyn.model.builtin_rules import optimal
from learndyn.model.rules import rule
from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, agree, compare, judge, known, listed, mean_and_error, saying
from learndyn.paper.mc import laws, printed
from learndyn.paper.mc.checks import best_rate, by_rule, follows_theory

_ERRORS = np.linspace(0.02, 0.48, 12)
_LATE = 1e9
_B = 2 * math.sqrt(2 * math.pi)  # the schedule inverse_time is η = eta · _B · J/(t + 1)


@rule
def forbidden(x: float, label: float, error: float) -> float:
    """(y − ωx)/ω at |J| = 1, given the teacher's field y as the label"""
    return label / math.cos(math.pi * error) - x


def _inverse_time_amplitude(B: np.ndarray) -> np.ndarray:
    late = solve(time=1e12, mode="online", rule="perceptron", schedule="inverse_time", eta=(B / _B).tolist())
    return 1e12 * known(late.gen_error)


@claim("Section 3.1", stated="A = B²/(π √(2π) (B − √(2π)))")
def inverse_time_decay() -> Finding:
    """With η = BJ/t the perceptron's error decays as A/t."""
    B = np.array([4.0, 5.0, 8.0])
    stated = B**2 / (np.pi * np.sqrt(2 * np.pi) * (B - np.sqrt(2 * np.pi)))
    evidence = "tE at t = 1e12 for B = 4, 5 and 8. The law needs B > √(2π)."
    return compare(_inverse_time_amplitude(B), stated, of="A", rtol=1e-5, evidence=evidence)


@claim("Eq. 31", stated="B = 2√(2π) = 5.01326, A = 4/π = 1.27324")
def inverse_time_best() -> Finding:
    """One value of B gives the least A."""
    B = np.array([4.9, 4.97, 5.04, 5.11])
    fit = np.polynomial.Polynomial.fit(B, _inverse_time_amplitude(B), 3)
    best = min(fit.deriv().roots().real, key=lambda root: abs(root - B.mean()))
    evidence = "The minimum of a cubic through four values of B."
    finding = compare([best, fit(best)], [_B, 4 / np.pi], of="B or A", rtol=1e-4, evidence=evidence)
    return saying(finding, f"B = {best:.5f}, A = {fit(best):.5f}")


@claim("Eqs. 32 and 33", stated="dJ/dt = 0, and dE/dt")
def normalizing_rate() -> Finding:
    """The rate of eq. 32 holds the perceptron's length, and the error then obeys eq. 33."""
    norm, a = 1.7, np.pi * _ERRORS
    rates = np.sqrt(2 / np.pi) * norm / _ERRORS * (1 - np.cos(a))
    ours = np.transpose([flow_field(E, norm, "perceptron", eta=eta) for E, eta in zip(_ERRORS, rates, strict=True)])
    stated = [-((1 - np.cos(a)) ** 2) / (np.pi**2 * _ERRORS * np.sin(a)), 0 * a]
    evidence = "The solver's flow at that rate, for 12 errors and J = 1.7."
    return compare(ours, stated, of="dE/dt or dJ/dt", atol=1e-10, evidence=evidence)


@claim("Eq. 34", stated="t(E)")
def normalizing_solution(mc_fig11: xr.DataTree) -> Finding:
    """With that rate the time to reach an error is known explicitly."""
    error = mc_fig11["theory"].dataset.gen_error.sel(case="normalizing").drop_sel(time=0)
    stated = printed.time_to_reach("perceptron_normalized", error, printed.Setting())
    return compare(
        error.time,
        stated,
        of="the time to reach an error",
        rtol=1e-6,
        evidence="The times of Fig. 11, against the formula at their errors.",
    )


@claim("Eq. 35", stated="ηt/J → 2√(2π) = 5.01326")
def normalizing_late_rate(mc_tables: xr.DataTree) -> Finding:
    """At late times that rate is the one of eq. 31."""
    error = laws.curve(mc_tables, "perceptron_normalized")[0].gen_error.sel(time=laws.LATE[0]).item()
    small, large = 1e-11, 2e-11  # near the root, so that neither term of dJ/dt = η (bη − a) is lost to rounding
    one, two = (flow_field(error, 1.0, "perceptron", eta=eta)[1] / eta for eta in (small, large))
    root = small - one * (large - small) / (two - one)
    return compare(
        root * laws.LATE[0], _B, of="ηt/J", rtol=1e-5, evidence="The η at which dJ/dt = 0, at the error of t = 1e11."
    )


@claim("Section 3.1", stated="(3/2)/(4/π) = 1.17810")
def hard_and_soft_normalization(mc_tables: xr.DataTree) -> Finding:
    """Holding the perceptron's length at every step is not the same as holding it on average: it is slower."""
    hard = solve(time=_LATE, mode="online", rule="adatron", eta=2).gen_error.item() * _LATE
    ratio = hard / laws.prefactor(mc_tables, "perceptron_normalized")
    return compare(
        ratio,
        3 * np.pi / 8,
        of="the ratio of the late errors",
        rtol=1e-5,
        evidence="The late error of AdaTron at η = 2 over that of eq. 32.",
    )


@claim("Section 3.2; eqs. 36 to 39", stated="identical")
def spherical_methods(mc_spherical: xr.DataTree) -> Finding:
    """A tuned weight decay and normalizing after each step give the same learning curve."""
    error = mc_spherical["simulation"].dataset.gen_error
    scaled = (error.sel(constraint="decay") - error.sel(constraint="normalize")) * error.N
    mean, sem = mean_and_error(scaled)
    z = (mean.isel(N=1) - mean.isel(N=0)) / np.sqrt((sem**2).sum("N"))
    gaps = abs(mean / error.N).max(["rule", "time"], skipna=False)
    evidence = (
        "Three rules at η = 1 up to t = 5, in pairs of runs that see the same examples. Pairs resolve a difference "
        "of order 1/N, so we test that it extrapolates to 0 at N = ∞. The decay is set in advance: it holds |J| only "
        "on average, and only while single steps are small."
    )
    ours = f"the two methods' mean errors are apart by up to {listed(gaps, '.1e')} at N = {listed(error.N, '.0f')}"
    return saying(agree(z, error.sizes["seed"], evidence, between="extrapolated to N = ∞, they"), ours)


@claim("Eq. 40", stated="one equation for E")
def spherical_flow(mc_spherical: xr.DataTree) -> Finding:
    """Both spherical methods follow the flow of the error with J held at 1."""
    from scipy.integrate import solve_ivp

    summary = mc_spherical["summary"].dataset.isel(N=-1).transpose("rule", "constraint", "time")
    times = summary.time.values
    stated = [
        solve_ivp(flow, (0, times[-1]), [0.5], t_eval=times, rtol=1e-9, atol=1e-12).y
        for flow in (lambda _, E, name=name: printed.FLOWS[name](E, 1.0, 1.0)[0] for name in summary.rule.values)
    ]
    z = (summary.gen_error_mean.values - stated) / summary.gen_error_sem.values
    evidence = "Those simulations at the larger N, against eqs. 18, 25 and 29 at J = 1."
    return agree(z, int(summary.n_seeds.min()), evidence, between="the simulated errors and those of the flow")


@claim("Eq. 48; section 3.3", stated="η_opt(E) of three rules")
def optimal_rates() -> Finding:
    """These learning rates lower the error fastest."""
    ours = [best_rate(_ERRORS, name) for name in laws.NAMES]
    stated = [printed.optimal_rate(name, _ERRORS) for name in laws.NAMES]
    return compare(
        ours,
        stated,
        of="the best η",
        rtol=1e-7,
        evidence="The minimum over η of the solver's dE/dt, at 12 errors and J = 1.",
    )


@claim("Section 3.3", stated="√(π/2)/t, 2√(2π)/t and 3/2")
def optimal_late_rates() -> Finding:
    """At late times the optimal Hebbian and perceptron rates fall as 1/t, and AdaTron's becomes constant."""
    t = 1e7
    error = solve(time=t, mode="online", rule=list(laws.NAMES), schedule="optimal", init_error=0.4).gen_error
    ours = known([best_rate(error.sel(rule=name).item(), name) for name in laws.NAMES]) * [t, t, 1]
    evidence = "The best rate at J = 1, at the error of t = 1e7."
    finding = compare(ours, [np.sqrt(np.pi / 2), _B, 1.5], of="ηt or η", rtol=1e-4, evidence=evidence)
    return saying(finding, f"ηt = {ours[0]:.5f} (Hebbian) and {ours[1]:.5f} (perceptron), η = {ours[2]:.5f} (AdaTron)")


@claim("Sections 3.3 and 3.4", stated="the same E(t)")
def spherical_optimum(mc_tables: xr.DataTree) -> Finding:
    """The optimal rates and the optimal rule give the same errors with and without the spherical constraint."""
    cases = {f"{name}_optimal": {"rule": name, "schedule": "optimal"} for name in laws.NAMES}
    cases["optimal_rule"] = {"rule": "optimal"}
    times, start = [1, 10, 100], mc_tables["theory"]["init_error"].item()
    spherical = solve(time=times, mode="online", constraint="normalize", init_error=start, cases=cases).gen_error
    free = mc_tables["theory"].dataset.gen_error.sel(case=list(cases), time=times)
    return compare(
        spherical.values,
        free.values,
        of="the error on the sphere",
        rtol=1e-6,
        evidence="The solver at t = 1, 10 and 100.",
    )


@claim("Section 3.3", stated="the perceptron rule")
def best_rule_at_optimal_rate(mc_tables: xr.DataTree) -> Finding:
    """With optimal rates, the rule that was slowest at a constant rate ends up fastest of the three."""
    late = mc_tables["theory"].dataset.gen_error.sel(case=[f"{name}_optimal" for name in laws.NAMES])
    scaled = known(late.sel(time=laws.LATE[-1])) * laws.LATE[-1]
    evidence = "The solver at t = 1e12."
    return judge(scaled.argmin() == 1, f"tE = {by_rule(scaled, '.4g')}", "the least of the three", evidence)


@claim("Eq. 53; Table 1", stated="0.44…")
def lower_bound() -> Finding:
    """No student that is computed from αN examples has an error below this number over α, at large α."""
    evidence = "The paper quotes it. We solve the equation of the Bayes-optimal student at α = 1e5."
    amplitude = laws.bayes_amplitude()
    return judge(0.44 <= amplitude < 0.45, f"αE is {amplitude:.5f}", "the printed digits", evidence)


@claim("Eq. 53", stated="tE ≥ 0.44…")
def no_rule_beats_bound(mc_tables: xr.DataTree) -> Finding:
    """No on-line rule beats that bound."""
    late = mc_tables["theory"].dataset.gen_error.sel(time=laws.LATE[-1])
    least = known(late.where(late["mode"] == "online", drop=True)).min() * laws.LATE[-1]
    ours = f"tE is at least {least:.5f}, or {least / laws.bayes_amplitude():.4f} times the bound"
    return judge(least >= 0.45, ours, "above the bound", "All on-line rows of Table 1, at t = 1e12.")


@claim("Section 3.4", stated="dE/dt = −tan(πE)/(2π)")
def forbidden_rule() -> Finding:
    """A rule that sees the size of the teacher's field would make the error decay exponentially."""
    ours = flow_field(_ERRORS, 1.0, forbidden, labels="linear")[0]
    evidence = "The solver's flow for that rule at 12 errors. Near E = 0 the rate of decay is 1/2."
    return compare(ours, -np.tan(np.pi * _ERRORS) / (2 * np.pi), of="dE/dt", rtol=1e-7, evidence=evidence)


@claim("Eqs. 57 and 58", stated="dE/dt")
def optimal_rule_flow() -> Finding:
    """The optimal rule's error obeys eq. 58, at any length."""
    ours = [flow_field(_ERRORS, norm, "optimal")[0] for norm in (1.0, 3.0)]
    evidence = "The solver's flow for the force of eq. 57, at 12 errors and J = 1 and 3."
    return compare(ours, [printed.optimal_rule_flow(_ERRORS)] * 2, of="dE/dt", rtol=1e-7, evidence=evidence)


@claim("Section 3.4", stated="0.883…")
def optimal_amplitude(mc_tables: xr.DataTree) -> Finding:
    """The optimal on-line rule's error decays as this number over t."""
    amplitude = laws.prefactor(mc_tables, "optimal_rule")
    return judge(
        0.883 <= amplitude < 0.884, f"tE is {amplitude:.6f}", "the printed digits", "The solver's tE at t = 1e12."
    )


@claim("Section 3.4", stated="J √(2/π) tan(πE); J|x| θ(−xy)")
def optimal_rule_limits() -> Finding:
    """The optimal rule starts as a Hebbian rule with a diverging rate, and ends as AdaTron with η = 1."""
    norm, fields, near = 1.7, np.array([-2, -0.5, 0.5, 2]), 1e-6
    first = [optimal(x, 1.0, norm, 0.5 - near) * np.tan(np.pi * near) for x in fields]
    last = [optimal(x, 1.0, norm, near) for x in fields]
    stated = [np.full(4, norm * np.sqrt(2 / np.pi)), np.maximum(-fields, 0)]
    evidence = "The force on four fields at J = 1.7, within 1e-06 of E = 1/2 (over tan πE) and of E = 0."
    return compare([first, last], stated, of="the force", atol=1e-4, evidence=evidence)


@claim("Figs. 11 and 12", stated="optimal rule < optimal rate < eq. 32")
def fastest_order(mc_fig11: xr.DataTree, mc_fig12: xr.DataTree) -> Finding:
    """At every time the optimal rule beats the optimal perceptron rate, which beats the normalizing one."""
    errors = [store["theory"].dataset.gen_error.drop_sel(time=0, errors="ignore") for store in (mc_fig11, mc_fig12)]
    order = ["normalizing", "optimal_rate", "optimal_rule"]
    gains = np.concatenate([known(-np.log(error.sel(case=order)).diff("case")) for error in errors])
    ours = f"ln E of each lies between {gains.min():.1e} and {gains.max():.2f} below that of the next"
    return judge(gains.min() > 0, ours, "above 0", "The theory's curves in both figures.")


@claim("Figs. 11 and 12", stated="eqs. 34, 51 and 58")
def fastest_simulation(mc_fig11: xr.DataTree) -> Finding:
    """Students that are told their rate or error in advance, as functions of time, realize these curves."""
    evidence = (
        "Our simulations in Fig. 11 from t = 1 on. The optimal rates diverge at t = 0, where steps are not small."
    )
    return follows_theory(mc_fig11, evidence, time=slice(1, None))
