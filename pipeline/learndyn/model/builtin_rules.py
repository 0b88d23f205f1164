"""The built-in learning rules. The first line of each docstring is what `learndyn rules` prints."""

import math

from learndyn.model.rules import RuleFunction, rule


@rule
def hebb(x: float, label: float) -> float:
    """S (Mace & Coolen eq. 16)"""
    return label


@rule
def perceptron(x: float, label: float, margin: float = 0.0) -> float:
    """S if S x ≤ margin, else 0 (Mace & Coolen eq. 23)"""
    return label if label * x <= margin else 0.0


@rule
def adatron(x: float, label: float, margin: float = 0.0) -> float:
    """S max(margin − S x, 0) (Mace & Coolen eq. 27)"""
    return label * max(margin - label * x, 0.0)


@rule(output="linear")
def adaline(x: float, label: float) -> float:
    """S − x (Wong, Li & Tong)"""
    return label - x


@rule
def logistic(x: float, label: float) -> float:
    """S / (1 + exp(S x))"""
    return label / (1.0 + math.exp(min(label * x, 700.0)))


@rule(output="tanh")
def backprop(x: float, label: float) -> float:
    """(S − tanh x)(1 − tanh² x)"""
    output = math.tanh(x)
    return (label - output) * (1.0 - output * output)


def _gaussian_hazard(z: float) -> float:
    """φ(z)/H(z). Both underflow in the far tail, where Laplace's continued fraction takes over."""
    if z < 8.0:
        return math.sqrt(2 / math.pi) * math.exp(-0.5 * z * z) / math.erfc(z / math.sqrt(2))
    fraction = z
    for depth in range(16, 0, -1):
        fraction = z + depth / fraction
    return fraction


@rule
def optimal(x: float, label: float, norm: float, error: float) -> float:
    """S w φ(u)/Φ(u), with w = |J| tan πE and u = S x/w (Mace & Coolen eq. 57)"""
    width = norm * math.tan(math.pi * error)
    if width == 0.0:  # the limit is AdaTron
        return label * max(-label * x, 0.0)
    return label * width * _gaussian_hazard(-label * x / width)


RULE_FUNCTIONS = {name: value for name, value in list(globals().items()) if isinstance(value, RuleFunction)}
BUILTIN_RULES = {name: function.freeze() for name, function in RULE_FUNCTIONS.items()}
