"""Never edit these: their text is part of pinned keys."""

import learndyn


@learndyn.activation
def leaky(x, leak=0.1):
    return max(x, leak * x)


@learndyn.teacher(fields=2)
def product(y):
    return y[0] + y[0] * y[1]
