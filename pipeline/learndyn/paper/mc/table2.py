"""Table 2."""

import xarray as xr

from learndyn.paper.entries import table
from learndyn.paper.mc.laws import HEADER, NAMES, curve, decay_rate, power_law_rows, solution_row
from learndyn.paper.mc.printed import batch_perceptron_rate
from learndyn.paper.tables import Formula, Table

_EXPONENTIAL = Formula(
    "E ~ exp(−kt), k = √(2/π) η/(J₀ (1 + cos(πE₀)))",
    r"E \sim e^{-kt},\ k = \sqrt{\frac{2}{\pi}}\,\frac{\eta}{J_0\,(1 + \cos(\pi E_0))}",
)


@table("Table 2: batch learning from a complete training set")
def tabulate(mc_tables: xr.DataTree) -> Table:
    """Each printed law beside the value that we get by integrating the general flow equations, from J₀ = 1.7 and
    E₀ = 0.4 (our choice), and read off as in Table 1. The perceptron's rate k is the slope of −ln E between t = 60
    and 100. Its formula is the limit of eq. 92, since that exponent is garbled in our copy of the paper.
    """
    rows = []
    for rule, name in NAMES.items():
        case = f"{rule}_batch"
        setting = curve(mc_tables, case)[1]
        rate = f"constant, η = {setting.eta:g}"
        rows += [solution_row(mc_tables, case, name, rate)]
        if rule == "perceptron":
            rows += [[name, rate, _EXPONENTIAL, "rate k", batch_perceptron_rate(setting), decay_rate(mc_tables, case)]]
        else:
            rows += power_law_rows(mc_tables, case, name, rate)
    return Table(HEADER, rows)
