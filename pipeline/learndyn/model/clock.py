"""What a time means when learning goes in steps.

Step k leads from t = k·step to (k + 1)·step; on-line, step = 1/N. Whatever depends on time during
a step (a schedule, a rule's `time` and `error`) is taken at its middle, since optimal rates diverge
at t = 0. Averaged weights at step k are the plain mean of the iterates k − m, ..., k.
"""

import math


def nearest_step(time: float, step: float) -> int:
    """The number of steps that comes nearest to a finite `time`. Ties go up, whatever the rounding."""
    return math.floor(time / step * (1 + 1e-13) + 0.5)


def window_steps(steps: int, averaging_time: float, step: float) -> int:
    """m: how far the averaging window reaches back from step `steps`. It ends at t = 0 at the latest."""
    return min(steps, nearest_step(averaging_time, step))
