"""Teachers and losses as users write them."""

import math

import learndyn


@learndyn.teacher
def own_sign(y):
    return 1.0 if y > 0 else -1.0


@learndyn.teacher
def own_linear(y):
    return y


@learndyn.teacher
def wedge(y, a=1.0):
    return 1.0 if y * (y * y - a * a) > 0 else -1.0


@learndyn.teacher
def probit(y, noise, width=0.5):
    return 1.0 if y + width * noise > 0 else -1.0


@learndyn.teacher
def blurred(y, noise, width=0.5):
    return y + width * noise


@learndyn.teacher
def square(y):
    return y * y


@learndyn.teacher
def relu(y):
    return max(y, 0.0)


@learndyn.teacher
def outliers(y, noise):
    return y + (5.0 if noise > 1.5 else 0.0)


def huber_loss(x, label, clip):
    gap = abs(label - x)
    return gap * gap / 2 if gap < clip else clip * (gap - clip / 2)


@learndyn.rule(loss=huber_loss)
def huber(x, label, clip=1.0):
    return max(-clip, min(clip, label - x))


@learndyn.rule(loss=lambda x, label: (label - x * x) ** 2 / 4)
def quartic(x, label):
    return (label - x * x) * x


@learndyn.rule(loss=lambda x, label: max(1 - label * x, 0.0))
def hinge(x, label):
    return label if label * x < 1 else 0.0


@learndyn.rule(loss=lambda x, label: -math.log(math.erfc(-label * x / math.sqrt(2)) / 2))
def textbook_probit(x, label):
    return label * math.sqrt(2 / math.pi) * math.exp(-x * x / 2) / math.erfc(-label * x / math.sqrt(2))
