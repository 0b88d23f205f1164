"""Tables 1 and 2: a claim for each exponent, prefactor and explicit solution.

The bound 0.44 of Table 1 is in claims_3_optimized.py.
"""

from collections.abc import Callable

import xarray as xr

from learndyn.paper.entries import Entry, claim
from learndyn.paper.findings import Finding, compare
from learndyn.paper.mc import laws, printed

_SUBJECTS = {
    "hebb": "the on-line Hebbian rule at a constant rate",
    "perceptron": "the on-line perceptron rule at a constant rate",
    "adatron": "on-line AdaTron at a constant rate",
    "adatron_best": "on-line AdaTron at η = 3/2",
    "perceptron_normalized": "the on-line perceptron rule at the rate that holds its length",
    "adatron_normalized": "on-line AdaTron at the rate that holds its length",
    "hebb_optimal": "the on-line Hebbian rule at its optimal rate",
    "perceptron_optimal": "the on-line perceptron rule at its optimal rate",
    "adatron_optimal": "on-line AdaTron at its optimal rate",
    "optimal_rule": "the optimal on-line rule",
    "hebb_batch": "the batch Hebbian rule",
    "perceptron_batch": "the batch perceptron rule",
    "adatron_batch": "batch AdaTron",
}


def _named(name: str, statement: str, source: str, stated: str, check: Callable[[xr.DataTree], Finding]) -> Entry:
    check.__name__, check.__doc__ = name, statement
    return claim(source, stated)(check)


def _where(store: xr.DataTree, case: str) -> str:
    theory, setting = laws.curve(store, case)
    rate = f" and η = {setting.eta:g}" if theory.schedule.item() == "constant" else ""
    return f"for J₀ = {setting.J0:g}, E₀ = {setting.E0:g}{rate}"


def _power_law(case: str, rounding: float = 0) -> tuple[Entry, Entry]:
    law = laws.POWER_LAWS[case]

    def exponent(mc_tables: xr.DataTree) -> Finding:
        evidence = f"The solver's slope of ln E against ln t from t = 1e11 to 1e12, {_where(mc_tables, case)}."
        found = laws.exponent(mc_tables, case)
        return compare(found, law.exponent, of="the exponent n of E ∝ t^n", atol=1e-5, evidence=evidence)

    def prefactor(mc_tables: xr.DataTree) -> Finding:
        stated = law.prefactor(laws.curve(mc_tables, case)[1])
        evidence = f"The solver at t = 1e12, {_where(mc_tables, case)}."
        return compare(
            laws.prefactor(mc_tables, case),
            stated,
            of="the prefactor A of E = A t^n",
            atol=rounding,
            rtol=1e-5,
            evidence=evidence,
        )

    late = f"of the late error of {_SUBJECTS[case]}."
    return (
        _named(f"{case}_exponent", f"The exponent {late}", law.source, f"{law.exponent:.6g}", exponent),
        _named(f"{case}_prefactor", f"The prefactor {late}", law.source, law.formula.text, prefactor),
    )


def _solution(case: str, source: str) -> Entry:
    def solution(mc_tables: xr.DataTree) -> Finding:
        theory, setting = laws.curve(mc_tables, case)
        error = theory.gen_error.sel(time=slice(0.1, 100))
        evidence = f"Times from 0.1 to 100, against the formula at the solver's errors, {_where(mc_tables, case)}."
        return compare(
            error.time,
            printed.time_to_reach(case, error, setting),
            of="the time to reach an error",
            rtol=1e-6,
            evidence=evidence,
        )

    statement = f"The time that {_SUBJECTS[case]} takes to reach an error."
    return _named(f"{case}_solution", statement, source, laws.SOLUTIONS[case].text, solution)


hebb_exponent, hebb_prefactor = _power_law("hebb")
perceptron_exponent, perceptron_prefactor = _power_law("perceptron")
adatron_exponent, adatron_prefactor = _power_law("adatron")
adatron_best_exponent, adatron_best_prefactor = _power_law("adatron_best")
perceptron_normalized_exponent, perceptron_normalized_prefactor = _power_law("perceptron_normalized")
adatron_normalized_exponent, adatron_normalized_prefactor = _power_law("adatron_normalized")

hebb_optimal_solution = _solution("hebb_optimal", "Table 1; eq. 50")
hebb_optimal_exponent, hebb_optimal_prefactor = _power_law("hebb_optimal")
perceptron_optimal_solution = _solution("perceptron_optimal", "Table 1; eq. 51")
perceptron_optimal_exponent, perceptron_optimal_prefactor = _power_law("perceptron_optimal")
adatron_optimal_solution = _solution("adatron_optimal", "Table 1; eq. 52")
adatron_optimal_exponent, adatron_optimal_prefactor = _power_law("adatron_optimal")
optimal_rule_exponent, optimal_rule_prefactor = _power_law("optimal_rule", rounding=0.005)

hebb_batch_solution = _solution("hebb_batch", "Table 2; eq. 90")
hebb_batch_exponent, hebb_batch_prefactor = _power_law("hebb_batch")
adatron_batch_solution = _solution("adatron_batch", "Table 2; eq. 93")
adatron_batch_exponent, adatron_batch_prefactor = _power_law("adatron_batch")
perceptron_batch_solution = _solution("perceptron_batch", "Table 2; eq. 92")


@claim("Table 2; eq. 92", stated="E ~ exp(−kt), k = √(2/π) η/(J₀ (1 + cos(πE₀)))")
def perceptron_batch_exponential(mc_tables: xr.DataTree) -> Finding:
    """The batch perceptron rule's error decays exponentially."""
    case = "perceptron_batch"
    stated = printed.batch_perceptron_rate(laws.curve(mc_tables, case)[1])
    evidence = (
        f"The solver's slope of −ln E from t = 60 to 100, {_where(mc_tables, case)}. "
        "We take k from eq. 92, since the exponent is garbled in our copy of the paper."
    )
    return compare(
        laws.decay_rate(mc_tables, case), stated, of="the rate k of E ∝ exp(−kt)", rtol=1e-6, evidence=evidence
    )
