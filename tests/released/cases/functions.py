"""Never edit these: their text is part of pinned keys."""

import learndyn


@learndyn.teacher
def rectified(y, leak=0.1):
    return max(y, leak * y)


@learndyn.schedule
def falling(time, rate=1.0):
    return 1 / (1 + rate * time)


def huber_loss(x, label, clip):
    gap = abs(label - x)
    return gap * gap / 2 if gap < clip else clip * (gap - clip / 2)


@learndyn.rule(loss=huber_loss)
def huber(x, label, clip=1.0):
    return max(-clip, min(clip, label - x))
