"""Section 2: three on-line rules at a constant learning rate. Their power laws are in claims_7_tables.py."""

import numpy as np
import xarray as xr

from learndyn.api import simulate, solve
from learndyn.complete_set import flow_field
from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, agree, compare, judge, known, listed, mean_and_error, z_limit
from learndyn.paper.mc import laws, printed
from learndyn.paper.mc.checks import ETA, PLANE, E, J, best_rate, by_rule, follows_theory, gain_and_noise

_SMALL_ERROR = 1e-5


@claim("Eqs. 14 and 15", stated="E = arccos(ω)/π")
def error_from_overlap() -> Finding:
    """With many binary inputs, the chance of a wrong answer is fixed by the overlap ω."""
    random, N, count = np.random.default_rng(0), 1000, 10_000
    B, across = random.uniform(-1, 1, (2, N))
    students = B + np.outer([0.2, 0.5, 1, 3], across)
    fields = (2 * random.integers(2, size=(count, N), dtype=np.int8) - 1) @ np.vstack([B, students]).T.astype("f4")
    counted = np.mean(fields[:, :1] * fields[:, 1:] < 0, axis=0)
    stated = np.arccos(students @ B / np.linalg.norm(students, axis=1) / np.linalg.norm(B)) / np.pi
    evidence = f"Wrong answers of four students, counted on {count:,} inputs at N = {N}, with B drawn from [−1, 1]^N."
    z = (counted - stated) / np.sqrt(stated * (1 - stated) / count)
    return agree(z, None, evidence, between="the counted errors and arccos(ω)/π")


@claim("Section 2.1, footnote", stated="not Gaussian for γ > 1/2")
def non_gaussian_fields() -> Finding:
    """Weights such as δ_k1, exp(−k) and k^(−γ) keep the field from becoming Gaussian, however large N is."""

    def excess_kurtosis(weights: np.ndarray) -> float:
        """Of Σ w_k ξ_k with binary ξ, whose fourth cumulant is −2."""
        return -2 * np.sum(weights**4) / np.sum(weights**2) ** 2

    k = np.arange(1.0, 1e5 + 1)
    shapes = [k == 1, np.exp(-np.minimum(k, 100)), k**-0.75, k**-0.25]
    small, large = np.array([[excess_kurtosis(1.0 * w[:N]) for w in shapes] for N in (1000, k.size)])
    return judge(
        np.all(large[:3] / small[:3] > 0.9) and large[3] / small[3] < 0.1,
        f"the field's excess kurtosis is {listed(large[:3], '.2g')} for such weights, and {large[3]:.2g} for γ = 1/4",
        "it keeps 90% of its size from N = 1e3 to 1e5, and 10% or less for γ = 1/4",
        "For δ_k1, exp(−k), γ = 3/4 and γ = 1/4, at N = 1e5.",
    )


@claim("Eqs. 17, 18, 24, 25, 28 and 29", stated="dE/dt and dJ/dt of three rules")
def flow_equations() -> Finding:
    """The Hebbian, perceptron and AdaTron flows are what the general equations give for their forces."""
    ours = [flow_field(E, J, rule, eta=ETA) for rule in printed.FLOWS]
    stated = [flow(E, J, ETA) for flow in printed.FLOWS.values()]
    return compare(ours, stated, of="dE/dt or dJ/dt", atol=1e-10, rtol=1e-8, evidence=f"By quadrature, {PLANE}.")


@claim("Sections 2.2 and 2.3; Figs. 5 and 6", stated="J_c, J_c,1 and J_c,2")
def nullclines() -> Finding:
    """The error or the length stands still on the dashed lines."""
    from scipy.optimize import brentq

    def root(error: float, rule: str, rate: int) -> float:
        return brentq(lambda norm: flow_field(error, norm, rule, eta=ETA)[rate], 1e-3, 1e3, xtol=1e-12)

    errors = np.linspace(0.05, 0.45, 5)
    lines = {
        ("hebb", 0): printed.hebb_steady_error,
        ("perceptron", 1): printed.perceptron_steady_length,
        ("perceptron", 0): printed.perceptron_steady_error,
    }
    ours = [[root(error, *line) for error in errors] for line in lines]
    evidence = f"Roots in J of the solver's flow at five errors, for η = {ETA}."
    return compare(
        ours,
        [ETA * line(errors) for line in lines.values()],
        of="the length on a nullcline",
        rtol=1e-7,
        evidence=evidence,
    )


@claim("Section 2.2; Fig. 5", stated="dJ/dt > 0")
def hebb_length_grows(mc_fig05: xr.DataTree) -> Finding:
    """The Hebbian student's length always grows."""
    theory = mc_fig05["theory"].dataset
    slowest = known(np.sqrt(theory.Q).diff("time") / theory.time.diff("time")).min()
    return judge(slowest > 0, f"dJ/dt ≥ {slowest:.3f}", "above 0", "Along every trajectory of Fig. 5.")


@claim("Section 2.3; Fig. 6", stated="J_c,2 ≤ J ≤ J_c,1")
def perceptron_gully(mc_fig06: xr.DataTree) -> Finding:
    """The perceptron's flow is drawn into the gully between its two dashed lines."""
    late = mc_fig06["theory"].dataset.sel(time=slice(1000, None))
    low, high = printed.perceptron_steady_error(late.gen_error), printed.perceptron_steady_length(late.gen_error)
    place = known((np.sqrt(late.Q) - low) / (high - low))
    return judge(
        known(high - low).min() > 0 and place.min() > 0 and place.max() < 1,
        f"J lies {place.min():.1e} to {place.max():.1e} of the way from J_c,2 to J_c,1",
        "between 0 and 1",
        "Every trajectory of Fig. 6, from t = 1000 on. It hugs the lower line.",
    )


@claim("Sections 2.2 and 2.3", stated="J ~ ηt √(2/π); J ~ η √(2π)/(2π²E)")
def late_lengths(mc_tables: xr.DataTree) -> Finding:
    """The Hebbian length grows like t, and the perceptron's like 1/E."""
    t = laws.LATE[-1]
    hebb, perceptron = (laws.curve(mc_tables, rule)[0].sel(time=t) for rule in ("hebb", "perceptron"))
    ours = [hebb.Q**0.5 / (hebb.eta * t), perceptron.Q**0.5 * perceptron.gen_error / perceptron.eta]
    stated = [np.sqrt(2 / np.pi), np.sqrt(2 * np.pi) / (2 * np.pi**2)]
    return compare(ours, stated, of="J/(ηt) or JE/η", rtol=1e-5, evidence=f"J/(ηt) and JE/η at t = {t:g}.")


@claim("Sections 2.2 and 2.3", stated="only J/η matters")
def rate_rescales_length() -> Finding:
    """For the Hebbian and perceptron rules the learning rate can be removed by rescaling the length."""
    cases = {"slow": {"eta": 0.3, "init_norm": 0.6}, "fast": {"eta": 5, "init_norm": 10}}
    error = solve(time=[1, 10, 100], mode="online", rule=["hebb", "perceptron"], cases=cases).gen_error
    slow, fast = (error.sel(case=case).values for case in cases)
    return compare(
        slow, fast, of="the error", rtol=1e-7, evidence="E at t = 1, 10 and 100 from J = 2η, for η = 0.3 against η = 5."
    )


@claim("Section 2.3; Fig. 10", stated="perceptron > Hebbian > AdaTron")
def late_order(mc_fig10: xr.DataTree) -> Finding:
    """At a constant rate the perceptron rule ends up slower than the Hebbian rule, and AdaTron is fastest."""
    end = mc_fig10["summary"].dataset.isel(time=-1).sel(rule=["perceptron", "hebb", "adatron"])
    mean, error = known(end.gen_error_mean), known(end.gen_error_sem)
    gap, limit = (-np.diff(mean) / np.hypot(error[1:], error[:-1])).min(), z_limit(2, int(end.n_seeds.min()))
    ours = f"E = {by_rule(mean, rules=end.rule.values)}, at least {gap:.0f} standard errors apart"
    return judge(gap > limit, ours, f"{limit:.1f} standard errors", f"The simulations of Fig. 10 at t = {end.time:g}.")


@claim("Section 2.4", stated="η < 3")
def adatron_stability(mc_adatron: xr.DataTree) -> Finding:
    """AdaTron's state E = 0 is stable only below a critical learning rate."""
    late = mc_adatron["summary"].dataset.gen_error_mean.sel(time=[100, 200])
    evidence = (
        f"The η at which dE/dt changes sign, at E = {_SMALL_ERROR:g}. From t = 100 to 200 the simulated error is "
        f"{listed(late.sel(eta=2.5))} at η = 2.5, and {listed(late.sel(eta=3.25))} at η = 3.25."
    )
    return compare(2 * best_rate(_SMALL_ERROR, "adatron"), 3, of="the critical η", atol=1e-6, evidence=evidence)


@claim("Section 2.4", stated="dE/dt < 0 for η < 3")
def adatron_error_falls() -> Finding:
    """Below that rate AdaTron's error falls all the way."""
    gain, noise = gain_and_noise(np.geomspace(1e-3, 0.499, 60), "adatron")
    least = known(gain / noise).min()
    evidence = "The least η that stops the error from falling, over 60 errors from 0.001 to 0.499."
    return judge(least >= 3, f"the error falls for η < {least:.6f}", "at least 3", evidence)


@claim("Section 2.4", stated="η = 3/2")
def adatron_best_rate(mc_adatron: xr.DataTree) -> Finding:
    """One constant learning rate gives AdaTron its fastest late decay."""
    late = 200 * mc_adatron["summary"].dataset.gen_error_mean.sel(time=200, eta=[1, 1.5, 2])
    evidence = (
        f"The η with the least dE/dt, at E = {_SMALL_ERROR:g}. Simulations at η = 1, 3/2 and 2 have tE = "
        f"{listed(late)} at t = 200."
    )
    return compare(best_rate(_SMALL_ERROR, "adatron"), 1.5, of="the best η", atol=1e-6, evidence=evidence)


@claim("Section 2.4", stated="tE → 3/2")
def adatron_standard_decay() -> Finding:
    """AdaTron has the same late decay at η = 1 and at η = 2."""
    late = solve(time=1e9, mode="online", rule="adatron", eta=[1, 2])
    return compare(1e9 * late.gen_error, 1.5, of="tE", rtol=1e-5, evidence="The solver at t = 1e9.")


@claim("Sections 2.4 and 3.1", stated="J(t) = J(0) at η = 2")
def adatron_constant_length(mc_adatron: xr.DataTree) -> Finding:
    """At η = 2 AdaTron keeps the length, and does so at each single step: it is the perceptron rule with hard
    normalization.
    """
    theory, runs = (mc_adatron[group].dataset.Q.sel(eta=2) for group in ("theory", "simulation"))
    evidence = "Q in the theory and in every single run with binary inputs, up to t = 200."
    return compare(np.r_[known(theory), known(runs)], 1, of="Q", atol=1e-9, evidence=evidence)


@claim("Section 2.4; Fig. 7", stated="J falls for η < 2, grows for η > 2")
def adatron_length_changes(mc_adatron: xr.DataTree) -> Finding:
    """On either side of η = 2 AdaTron's length changes monotonically."""
    theory, runs = (mc_adatron[group].dataset.Q.sel(eta=[1, 1.5, 2.5]) for group in ("theory", "simulation"))
    wrong = sum(np.count_nonzero(known(Q.diff("time") * (Q.eta - 2)) <= 0) for Q in (theory, runs))
    ours = f"J = {listed(theory.isel(time=-1) ** 0.5)} at t = 200; {wrong} changes of the wrong sign"
    return judge(wrong == 0, ours, "none", "The theory and every single run, at η = 1, 1.5 and 2.5 from J = 1.")


@claim("Section 2.4", stated="eq. 29 at any η")
def adatron_simulation(mc_adatron: xr.DataTree) -> Finding:
    """Simulations of AdaTron follow the theory on both sides of the critical rate."""
    return follows_theory(mc_adatron, "E at η = 1, 1.5, 2, 2.5 and 3.25, up to t = 200.")


@claim("Section 2.5; Fig. 8", stated="symbols on the lines")
def fig08_simulation(mc_fig08: xr.DataTree) -> Finding:
    """From random guessing, N = 1000 is large enough for the N = ∞ theory."""
    return follows_theory(mc_fig08, "E, Q and R of three rules.", ("gen_error", "Q", "R"), inputs="binary")


@claim("Section 2, footnote", stated="no relevance")
def real_inputs(mc_fig08: xr.DataTree) -> Finding:
    """Real-valued inputs give the same curves as binary ones."""
    mean, error = mean_and_error(mc_fig08["simulation"].dataset.gen_error.drop_sel(time=0))
    z = mean.diff("inputs").squeeze("inputs", drop=True) / np.sqrt((error**2).sum("inputs"))
    between = "the errors with Gaussian and with binary inputs"
    return agree(z, mc_fig08["simulation"].sizes["seed"], "Simulations in the setting of Fig. 8.", between=between)


@claim("Section 2.5; Fig. 9", stated="symbols on the lines")
def fig09_simulation(mc_fig09: xr.DataTree) -> Finding:
    """The theory holds from an almost perfect start too."""
    return follows_theory(mc_fig09, "E of three rules from t = 0.1 on.", time=slice(0.1, None))


@claim("Section 2.5; Fig. 9", stated="Hebbian and perceptron, not AdaTron")
def initial_rise(mc_fig09: xr.DataTree) -> Finding:
    """From a small error, rules with steps of fixed size first make it larger."""
    peak = known(mc_fig09["theory"].dataset.gen_error.sel(rule=list(laws.NAMES)).max("time", skipna=False))
    rises = peak > 0.025 + 1e-9
    evidence = "The largest error of the theory's curves in Fig. 9, which start at 0.025."
    ours = f"the largest error is {by_rule(peak)}"
    return judge(rises.tolist() == [True, True, False], ours, "a rise counts above 1e-09", evidence)


@claim("Section 2.5", stated="independent of J")
def adatron_ignores_length(mc_fig07: xr.DataTree) -> Finding:
    """AdaTron's error, and so the stability of E = 0, does not depend on the length."""
    error = mc_fig07["theory"].dataset.gen_error
    evidence = "E(t) of the trajectories of Fig. 7, against that from J = 1."
    return compare(error, error.sel(init_norm=1, drop=True), of="the error", rtol=1e-7, evidence=evidence)


@claim("Section 2.5", stated="E stays 0")
def perfect_start() -> Finding:
    """At finite N a perceptron or AdaTron student that starts at E = 0 never moves."""
    runs = simulate(time=5, mode="online", rule=["perceptron", "adatron"], init_error=0, N=200, seed=range(4))
    return compare(runs.gen_error, 0, of="the error", evidence="Four runs of each rule at N = 200, after 1000 steps.")


@claim("Section 2.5; Fig. 10", stated="symbols on the lines")
def fig10_simulation(mc_fig10: xr.DataTree) -> Finding:
    """The theory holds at late times, where it follows the power laws."""
    end = mc_fig10["summary"].dataset.gen_error_mean.isel(time=-1)
    stated = [laws.POWER_LAWS[rule] for rule in end.rule.values]
    power = [law.prefactor(printed.Setting()) * 1000**law.exponent for law in stated]
    evidence = f"E of three rules up to t = 1000, where it is {listed(end / power)} times the power law."
    return follows_theory(mc_fig10, evidence)
