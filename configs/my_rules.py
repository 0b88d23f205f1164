"""Rules of one's own, for own_rule.yaml and phase_by_alpha.yaml."""

import math

from learndyn import rule


@rule
def hinge(x: float, label: float, width: float = 1.0) -> float:
    """Hebbian learning of the examples whose stability is below `width`."""
    return label if label * x < width else 0.0


def bell(u: float) -> float:
    return math.exp(-u * u / 2)


@rule
def near_boundary(x: float, label: float, norm: float, width: float = 1.0) -> float:
    """Hebbian learning of the examples within about `width` of the student's decision boundary."""
    return label * bell(x / (width * norm))


@rule(output="linear")
def pseudo_huber(x: float, label: float) -> float:
    """Adaline for small errors, with a force that levels off for large ones."""
    return (label - x) / math.sqrt(1.0 + (label - x) ** 2)
