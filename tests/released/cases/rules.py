"""A user's rules, whose digests are pinned: with a keyword, a helper, a constant, NumPy and the weights' length."""

import math

import numpy as np

from learndyn import rule

SLOPE = 1.5


def bell(u):
    return math.exp(-u * u / 2)


@rule
def near_boundary(x, label, norm, width=1.0):
    return label * bell(x / (width * norm))


@rule(output="linear")
def saturating(x, label):
    return np.tanh(SLOPE * (label - x))
