"""A rule that is not built in, for beyond_fig04.yaml."""

import math

from learndyn import rule


@rule(output="linear")
def pseudo_huber(x: float, label: float) -> float:
    return (label - x) / math.sqrt(1.0 + (label - x) ** 2)
