"""The values of λ among which a search looks."""

from learndyn.model.point import Point

MOST_DECAY_PER_STEP = 0.25  # near 1, every step overshoots, and that dip is no overtraining


def typical_decay(point: Point) -> float:
    """The strength with which the examples hold one weight."""
    return (point.eta or 1.0) * point.kappa / (1.0 if point.complete_set else max(point.alpha, 1.0))
