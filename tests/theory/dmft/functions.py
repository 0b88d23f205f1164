"""Teachers, schedules and rules as a user would write them."""

import math

import learndyn


@learndyn.teacher
def own_sign(y):
    return 1.0 if y > 0 else -1.0


@learndyn.teacher
def noisy_line(y, noise, blur=0.0):
    return y + blur * noise


@learndyn.teacher
def probit(y, noise, blur=0.5):
    return 1.0 if y + blur * noise > 0 else -1.0


@learndyn.teacher
def outliers(y, noise, size=5.0):
    return y + size * (noise - 1) if noise > 1.2816 else y


@learndyn.teacher
def square(y):
    return y * y


@learndyn.teacher
def blurred_size(y, noise):
    return abs(y + 0.3 * noise)


@learndyn.teacher
def relu(y):
    return max(y, 0.0)


@learndyn.teacher
def soft(y):
    return math.tanh(2 * y)


@learndyn.teacher
def wedge(y, a=0.6):
    return 1.0 if y * (y * y - a * a) > 0 else -1.0


@learndyn.schedule
def steady(time):
    return 1.0


@learndyn.schedule
def own_inverse(time, norm):
    return 2 * math.sqrt(2 * math.pi) * norm / (time + 4.0)


@learndyn.schedule
def cosine(time, ramp=1.0, end=6.0):
    return min(time / ramp, 1.0) * 0.5 * (1 + math.cos(math.pi * min(time / end, 1.0)))


@learndyn.schedule
def stairs(time):
    return 0.0 if time < 0.7 else 1.0 if time < 2.3 else 0.2


@learndyn.schedule
def pulse(time):
    return 300.0 if 3.1 < time < 3.103 else 0.05


@learndyn.schedule
def bump(time):
    return 0.05 + 20 * math.exp(-(((time - 3.1) / 0.02) ** 2))


@learndyn.schedule
def power(time):
    return 0.5 / math.sqrt(time)


@learndyn.schedule
def ending(time):
    return math.sqrt(1 - time / 6)


def half_square(x, label):
    return 0.5 * (label - x) ** 2


@learndyn.rule(loss=half_square)
def ridge(x, label):
    return label - x


def huber_loss(x, label, clip):
    gap = abs(label - x)
    return 0.5 * gap * gap if gap < clip else clip * (gap - 0.5 * clip)


@learndyn.rule(loss=huber_loss)
def huber(x, label, clip=0.5):
    return max(-clip, min(clip, label - x))


def distance(x, label):
    return abs(label - x)


@learndyn.rule(loss=distance)
def absolute(x, label):
    return 1.0 if label > x else -1.0


def quartic(x, label):
    return 0.25 * (label - x * x) ** 2


@learndyn.rule(loss=quartic)
def retrieval(x, label):
    return (label - x * x) * x


def bounded_loss(x, label):
    return 0.25 * (label - x * x) ** 2 / (1 + label)


@learndyn.rule(loss=bounded_loss)
def weighted_retrieval(x, label):
    return (label - x * x) * x / (1 + label)
