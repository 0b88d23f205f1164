"""Phase retrieval: the teacher shows only the square of its field, so J and −J are equally good."""

import learndyn


@learndyn.teacher
def intensity(y):
    return y * y


def quartic_loss(x, label):
    return (label - x * x) ** 2 / 4


@learndyn.rule(loss=quartic_loss)
def quartic(x, label):
    return (label - x * x) * x
