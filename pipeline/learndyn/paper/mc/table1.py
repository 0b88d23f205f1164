"""Table 1."""

import xarray as xr

from learndyn.paper.entries import table
from learndyn.paper.mc.laws import HEADER, NAMES, bayes_amplitude, curve, power_law_rows, solution_row
from learndyn.paper.tables import Formula, Table


@table("Table 1: on-line learning from a complete training set")
def tabulate(mc_tables: xr.DataTree) -> Table:
    """Each printed law beside the value that we get by integrating the general flow equations, from |J| = 1.7 and
    E = 0.4 (our choice). Exponents are slopes between t = 1e11 and 1e12, and prefactors are read at t = 1e12. An
    explicit solution is evaluated at the error that the solver has at t = 10. For the Hebbian and perceptron rules
    all constant rates give one law, and no rate holds the Hebbian length. The last row solves the equation of the
    Bayes-optimal student at 1e5 examples per weight.
    """
    rows = []
    for rule, name in NAMES.items():
        rows += power_law_rows(mc_tables, rule, name, f"constant, η = {curve(mc_tables, rule)[1].eta:g}")
    rows += power_law_rows(mc_tables, "adatron_best", NAMES["adatron"], "best constant, η = 3/2")
    for rule in ("perceptron", "adatron"):
        rows += power_law_rows(mc_tables, f"{rule}_normalized", NAMES[rule], "holds the length")
    for rule, name in NAMES.items():
        rows += [solution_row(mc_tables, f"{rule}_optimal", name, "optimal")]
        rows += power_law_rows(mc_tables, f"{rule}_optimal", name, "optimal")
    rows += power_law_rows(mc_tables, "optimal_rule", "optimal on-line rule", "part of the rule")
    bound = Formula("E ~ 0.44/t", r"E \sim 0.44\,t^{-1}")
    return Table(HEADER, [*rows, ["bound for any rule", "any", bound, "prefactor", 0.44, bayes_amplitude()]])
