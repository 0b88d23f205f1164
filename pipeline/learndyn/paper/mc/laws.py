"""The entries of Tables 1 and 2, and how each is read off a curve of the store mc_tables."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy import pi, sin, sqrt

from learndyn.paper.findings import known
from learndyn.paper.mc import printed
from learndyn.paper.mc.printed import Setting
from learndyn.paper.tables import Cell, Formula

NAMES = {"hebb": "Hebbian", "perceptron": "perceptron", "adatron": "AdaTron"}
HEADER = ("Rule", "Learning rate", "Printed formula", "Quantity", "Printed value", "Computed value")
LATE = [1e11, 1e12]
_EXPONENTIAL = [60, 100]


class PowerLaw(NamedTuple):
    """E ~ prefactor · t^exponent."""

    source: str
    formula: Formula
    exponent: float
    prefactor: Callable[[Setting], float]


_HEBB = Formula("E ~ t^(−1/2)/√(2π)", r"E \sim \frac{1}{\sqrt{2\pi}}\,t^{-1/2}"), -1 / 2, lambda s: 1 / sqrt(2 * pi)
_FOUR_OVER_PI = Formula("E ~ (4/π)/t", r"E \sim \frac{4}{\pi}\,t^{-1}"), -1, lambda s: 4 / pi
_FOUR_THIRDS = Formula("E ~ (4/3)/t", r"E \sim \frac{4}{3}\,t^{-1}"), -1, lambda s: 4 / 3

POWER_LAWS = {
    "hebb": PowerLaw("Table 1; eq. 22", *_HEBB),
    "perceptron": PowerLaw(
        "Table 1; eq. 26",
        Formula("E ~ (2/3)^(1/3) t^(−1/3)/π", r"E \sim \left(\frac{2}{3}\right)^{1/3} \pi^{-1}\,t^{-1/3}"),
        -1 / 3,
        lambda s: (2 / 3) ** (1 / 3) / pi,
    ),
    "adatron": PowerLaw(
        "Table 1; eq. 30",
        Formula("E ~ 3/((3η − η²) t)", r"E \sim \frac{3}{3\eta - \eta^2}\,t^{-1}"),
        -1,
        lambda s: 3 / (3 * s.eta - s.eta**2),
    ),
    "adatron_best": PowerLaw("Table 1; section 2.4", *_FOUR_THIRDS),
    "perceptron_normalized": PowerLaw("Table 1; eq. 35", *_FOUR_OVER_PI),
    "adatron_normalized": PowerLaw(
        "Table 1; section 2.4", Formula("E ~ (3/2)/t", r"E \sim \frac{3}{2}\,t^{-1}"), -1, lambda s: 3 / 2
    ),
    "hebb_optimal": PowerLaw("Table 1; section 3.3", *_HEBB),
    "perceptron_optimal": PowerLaw("Table 1; section 3.3", *_FOUR_OVER_PI),
    "adatron_optimal": PowerLaw("Table 1; section 3.3", *_FOUR_THIRDS),
    "optimal_rule": PowerLaw("Table 1; section 3.4", Formula("E ~ 0.88/t", r"E \sim 0.88\,t^{-1}"), -1, lambda s: 0.88),
    "hebb_batch": PowerLaw(
        "Table 2",
        Formula("E ~ J₀ sin(πE₀)/(η √(2π) t)", r"E \sim \frac{J_0 \sin(\pi E_0)}{\eta \sqrt{2\pi}}\,t^{-1}"),
        -1,
        lambda s: s.J0 * sin(pi * s.E0) / (s.eta * sqrt(2 * pi)),
    ),
    "adatron_batch": PowerLaw(
        "Table 2", Formula("E ~ 1/(η t)", r"E \sim \frac{1}{\eta}\,t^{-1}"), -1, lambda s: 1 / s.eta
    ),
}


def _solution(factor: Formula, clock: Formula) -> Formula:
    latex = rf"t = {factor.latex} \left[{clock.latex}\right]_{{E_0}}^{{E}}"
    return Formula(f"t = {factor.text} [{clock.text}] from E₀ to E", latex)


_COTANGENT = Formula("1/tan(πE)", r"\frac{1}{\tan(\pi E)}")
SOLUTIONS = {
    "hebb_optimal": _solution(Formula("(π/2)", r"\frac{\pi}{2}"), Formula("1/sin²(πE)", r"\frac{1}{\sin^2(\pi E)}")),
    "perceptron_optimal": _solution(
        Formula("2", "2"),
        Formula("(πE + sin(πE) cos(πE))/sin²(πE)", r"\frac{\pi E + \sin(\pi E)\cos(\pi E)}{\sin^2(\pi E)}"),
    ),
    "adatron_optimal": _solution(
        Formula("(π/8)", r"\frac{\pi}{8}"),
        Formula("(4πE − sin(4πE))/sin⁴(πE)", r"\frac{4\pi E - \sin(4\pi E)}{\sin^4(\pi E)}"),
    ),
    "hebb_batch": _solution(
        Formula("(J₀/η) √(π/2) sin(πE₀)", r"\frac{J_0 \sin(\pi E_0)}{\eta} \sqrt{\frac{\pi}{2}}"), _COTANGENT
    ),
    "perceptron_batch": _solution(
        Formula("−(J₀/η) √(π/2) (1 + cos(πE₀))", r"-\frac{J_0}{\eta} \sqrt{\frac{\pi}{2}}\,(1 + \cos(\pi E_0))"),
        Formula("ln tan(πE/2) + 1/(1 + cos(πE))", r"\ln\tan\frac{\pi E}{2} + \frac{1}{1 + \cos(\pi E)}"),
    ),
    "adatron_batch": _solution(Formula("(π/η)", r"\frac{\pi}{\eta}"), _COTANGENT),
}


def curve(store: xr.DataTree, case: str) -> tuple[xr.Dataset, Setting]:
    theory = store["theory"].dataset.sel(case=case)
    return theory, Setting(*(theory[name].item() for name in ("eta", "init_norm", "init_error")))


def exponent(store: xr.DataTree, case: str) -> float:
    """The slope of ln E against ln t over the last decade."""
    errors = known(curve(store, case)[0].gen_error.sel(time=LATE))
    return (np.diff(np.log(errors)) / np.diff(np.log(LATE))).item()


def prefactor(store: xr.DataTree, case: str) -> float:
    """E at the last time, over the printed power of t."""
    return known(curve(store, case)[0].gen_error.sel(time=LATE[-1])).item() / LATE[-1] ** POWER_LAWS[case].exponent


def decay_rate(store: xr.DataTree, case: str) -> float:
    """The late slope of −ln E against t."""
    errors = known(curve(store, case)[0].gen_error.sel(time=_EXPONENTIAL))
    return -(np.diff(np.log(errors)) / np.diff(_EXPONENTIAL)).item()


def bayes_amplitude(alpha: float = 1e5) -> float:
    """αE of the best student that αN examples allow (Opper & Haussler 1991), which the paper quotes.

    E = arccos(√q)/π, where q is the overlap of two students that fit all examples:
    q/√(1 − q) = (α/π) ∫Dx exp(−qx²/2)/Φ(√q x).
    """
    from scipy.optimize import brentq
    from scipy.special import log_ndtr

    x, step = np.linspace(-12, 12, 481, retstep=True)

    def imbalance(a: float) -> float:
        q = np.cos(a) ** 2
        average = step * np.exp(-(1 + q) * x**2 / 2 - log_ndtr(sqrt(q) * x)).sum() / sqrt(2 * pi)
        return q - sin(a) * alpha / pi * average

    return alpha * brentq(imbalance, 0, pi / 2, xtol=1e-15) / pi


def power_law_rows(store: xr.DataTree, case: str, rule: str, rate: str) -> list[list[Cell]]:
    law, setting = POWER_LAWS[case], curve(store, case)[1]
    return [
        [rule, rate, law.formula, "exponent", law.exponent, exponent(store, case)],
        [rule, rate, law.formula, "prefactor", law.prefactor(setting), prefactor(store, case)],
    ]


def solution_row(store: xr.DataTree, case: str, rule: str, rate: str, time: float = 10) -> list[Cell]:
    theory, setting = curve(store, case)
    error = known(theory.gen_error.sel(time=time)).item()
    return [rule, rate, SOLUTIONS[case], f"t at E = {error:.6g}", printed.time_to_reach(case, error, setting), time]
