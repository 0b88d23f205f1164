"""A learning rate that rises linearly for a time `ramp`, and then follows a cosine down to 0 at `horizon`."""

import math

import learndyn


@learndyn.schedule
def cosine(time, ramp=2.0, horizon=30.0):
    if time < ramp:
        return time / ramp
    return (1 + math.cos(math.pi * min((time - ramp) / (horizon - ramp), 1.0))) / 2
