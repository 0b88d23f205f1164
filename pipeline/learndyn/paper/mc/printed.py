"""The paper's formulas, as it gives them. No solver uses them: they are what our results are held against.

E is the error, J the length of the weights, and a = πE.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy import cos, log, pi, sin, sqrt, tan

Values = Any  # a number, an array or a labelled array


class Setting(NamedTuple):
    """The learning rate and the start."""

    eta: float = 1.0
    J0: float = 1.0
    E0: float = 0.5


def hebb_flow(E: Values, J: Values, eta: float) -> tuple[Values, Values]:
    """(dE/dt, dJ/dt): eqs. 18 and 17."""
    a = pi * E
    return (
        -eta * sin(a) / (pi * J) * sqrt(2 / pi) + eta**2 / (2 * pi * J**2 * tan(a)),
        eta * cos(a) * sqrt(2 / pi) + eta**2 / (2 * J),
    )


def perceptron_flow(E: Values, J: Values, eta: float) -> tuple[Values, Values]:
    """(dE/dt, dJ/dt): eqs. 25 and 24."""
    a = pi * E
    return (
        -eta * sin(a) / (pi * sqrt(2 * pi) * J) + eta**2 * E / (2 * pi * J**2 * tan(a)),
        -eta * (1 - cos(a)) / sqrt(2 * pi) + eta**2 * E / (2 * J),
    )


def adatron_flow(E: Values, J: Values, eta: float) -> tuple[Values, Values]:
    """(dE/dt, dJ/dt): eqs. 29 and 28."""
    a = pi * E
    return (
        -eta * sin(a) ** 2 / pi**2 + eta**2 * E / (2 * pi * tan(a)) - eta**2 * cos(a) ** 2 / (2 * pi**2),
        J * (eta**2 / 2 - eta) * (E - cos(a) * sin(a) / pi),
    )


FLOWS = {"hebb": hebb_flow, "perceptron": perceptron_flow, "adatron": adatron_flow}


def batch_flow(rule: str, E: Values, J: Values, eta: float) -> tuple[Values, Values]:
    """(dE/dt, dJ/dt): eqs. 89 and 91, and AdaTron's above eq. 93."""
    a = pi * E
    return {
        "hebb": (-eta * sin(a) / (pi * J) * sqrt(2 / pi), eta * cos(a) * sqrt(2 / pi)),
        "perceptron": (-eta * sin(a) / (pi * sqrt(2 * pi) * J), -eta * (1 - cos(a)) / sqrt(2 * pi)),
        "adatron": (-eta * sin(a) ** 2 / pi**2, -eta * J * E + eta * J * cos(a) * sin(a) / pi),
    }[rule]


def hebb_steady_error(E: Values) -> Values:
    """J_c/η, where dE/dt = 0 (section 2.2)."""
    return cos(pi * E) / (2 * sin(pi * E) ** 2) * sqrt(pi / 2)


def perceptron_steady_length(E: Values) -> Values:
    """J_c,1/η, where dJ/dt = 0 (section 2.3)."""
    return sqrt(pi / 2) * E / (1 - cos(pi * E))


def perceptron_steady_error(E: Values) -> Values:
    """J_c,2/η, where dE/dt = 0 (section 2.3)."""
    return sqrt(pi / 2) * E * cos(pi * E) / (1 - cos(pi * E) ** 2)


def optimal_rate(rule: str, E: Values) -> Values:
    """The best learning rate at J = 1 (section 3.3)."""
    a = pi * E
    return {
        "hebb": sqrt(2 / pi) * sin(a) ** 2 / cos(a),
        "perceptron": sin(a) ** 2 / (sqrt(2 * pi) * E * cos(a)),
        "adatron": sin(a) ** 3 / pi / (E * cos(a) - cos(a) ** 2 * sin(a) / pi),
    }[rule]


def optimal_rule_flow(E: np.ndarray) -> np.ndarray:
    """dE/dt: eq. 58, with 1 + erf(x/√2) = 2Φ(x)."""
    from scipy.special import log_ndtr

    x, step = np.linspace(-12, 12, 2401, retstep=True)
    exponent = -0.5 * np.multiply.outer(1 + cos(pi * E) ** -2, x**2) - log_ndtr(x)
    return -(tan(pi * E) ** 2) / (pi**2 * sqrt(2 * pi)) * step * np.exp(exponent).sum(-1) / 2


# Each explicit solution is t(E) = clock(πE) − clock(πE₀).
_CLOCKS: dict[str, Callable[[Values, Setting], Values]] = {
    "perceptron_normalized": lambda a, s: (a + sin(a)) / (1 - cos(a)),
    "hebb_optimal": lambda a, s: pi / 2 / sin(a) ** 2,
    "perceptron_optimal": lambda a, s: 2 * (a + sin(a) * cos(a)) / sin(a) ** 2,
    "adatron_optimal": lambda a, s: pi / 8 * (4 * a - sin(4 * a)) / sin(a) ** 4,
    "hebb_batch": lambda a, s: s.J0 * sin(pi * s.E0) / s.eta * sqrt(pi / 2) / tan(a),
    "perceptron_batch": lambda a, s: (
        -s.J0 / s.eta * sqrt(pi / 2) * (1 + cos(pi * s.E0)) * (log(tan(a / 2)) + 1 / (1 + cos(a)))
    ),
    "adatron_batch": lambda a, s: pi / s.eta / tan(a),
}


def time_to_reach(case: str, E: Values, setting: Setting) -> Values:
    """t(E): eqs. 34, 50, 51, 52, 90, 92 and 93."""
    return _CLOCKS[case](pi * E, setting) - _CLOCKS[case](pi * setting.E0, setting)


def batch_perceptron_rate(setting: Setting) -> float:
    """k in E ~ exp(−kt), from eq. 92 at small E."""
    return sqrt(2 / pi) * setting.eta / (setting.J0 * (1 + cos(pi * setting.E0)))


def spectrum_edges(alpha: float) -> tuple[float, float]:
    """Eq. 81."""
    return -1 if alpha <= 1 else 1 / alpha - 2 / sqrt(alpha), 1 / alpha + 2 / sqrt(alpha)
