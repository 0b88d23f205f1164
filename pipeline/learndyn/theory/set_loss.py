"""The loss on the training set, from the density of its fields."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from learndyn.model.force import Force, compiled_loss
from learndyn.model.point import Point
from learndyn.theory.tails import weighted


def mean_loss(point: Point, x: np.ndarray, label: ArrayLike, chance: ArrayLike) -> float:
    """The mean of ℓ(x, S) over examples with the given chances, for a rule that has a loss."""
    if point.rule.loss:
        losses = weighted(cast(Force, compiled_loss(point)), x, label, chance)
    else:
        losses = 0.5 * ((np.tanh(x) if point.rule.output == "tanh" else x) - label) ** 2
    return float(np.multiply(losses, chance).sum())
