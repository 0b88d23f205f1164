"""Teachers, schedules and losses as users write them. Each is compiled once for all the simulators' tests."""

import math

import numpy as np

from learndyn.model.rules import rule
from learndyn.model.schedules import schedule
from learndyn.model.teachers import teacher


@teacher
def squared(y, noise, blur=0.0, largest=math.inf):
    return (y + blur * noise) ** 2 if y < largest else math.nan


@teacher
def wedge(y, noise, width=0.0, blur=0.0):
    """At its defaults this is `sign`."""
    y += blur * noise
    return 1.0 if y * (y * y - width * width) > 0 else -1.0


@schedule
def pulse(time, on=1.0, length=0.01, height=50.0, before=0.0, after=0.0):
    return before if time < on else height if time < on + length else after


@schedule
def cosine(time, ramp=1.0, period=4.0):
    return min(time / ramp, 1.0) * 0.5 * (1 + math.cos(math.pi * min(time / period, 1.0)))


@schedule
def power_law(time, norm, factor=1.0, offset=0.0, exponent=0.5, norm_power=0.0):
    return factor * norm**norm_power / (time + offset) ** exponent


def huber_loss(x, label, clip):
    return 0.5 * (label - x) ** 2 if abs(label - x) < clip else clip * (abs(label - x) - clip / 2)


@rule(loss=huber_loss)
def huber(x, label, clip=1.0):
    return min(max(label - x, -clip), clip)


def losses(point, x, S):
    """The loss of each example, in plain Python."""
    if point.rule.name == "huber":
        return np.vectorize(huber_loss)(x, S, *point.rule_arguments)
    return (S - {"linear": x, "tanh": np.tanh(x)}[point.rule.output]) ** 2 / 2


INVERSE_TIME = {"schedule": power_law, "factor": math.sqrt(8 * math.pi), "offset": 1, "exponent": 1, "norm_power": 1}
