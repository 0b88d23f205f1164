"""The costs of built-in rules. Each rule's force is minus the slope of its cost."""

import dataclasses
import functools
import math
from collections.abc import Callable

from learndyn.model.builtin_rules import BUILTIN_RULES
from learndyn.model.rules import LossFunction, Rule


def perceptron_cost(x: float, label: float, margin: float) -> float:
    return max(margin - label * x, 0.0)


def adatron_cost(x: float, label: float, margin: float) -> float:
    return 0.5 * max(margin - label * x, 0.0) ** 2


def logistic_cost(x: float, label: float) -> float:
    return max(-label * x, 0.0) + math.log1p(math.exp(-abs(label * x)))


def tanh_cost(x: float, label: float) -> float:
    return 0.5 * (label - math.tanh(x)) ** 2


TANH_COST = LossFunction(tanh_cost, {}).freeze()
_COSTS: dict[Rule, Callable[..., float]] = {
    BUILTIN_RULES["perceptron"]: perceptron_cost,
    BUILTIN_RULES["adatron"]: adatron_cost,
    BUILTIN_RULES["logistic"]: logistic_cost,
}


@functools.cache
def _with_cost(rule: Rule) -> Rule:
    return dataclasses.replace(rule, loss=LossFunction(_COSTS[rule], rule.keywords).freeze())


def with_cost(rule: Rule) -> Rule:
    """The same rule, with its cost as its loss if it has one.

    Only requests that the first release could not make get this, since its cached rows have NaN for that loss.
    """
    return _with_cost(rule) if rule in _COSTS else rule
