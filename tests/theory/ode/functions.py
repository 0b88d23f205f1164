"""Teachers, schedules and rules such as people write."""

import math

from learndyn import rule, schedule, teacher


@teacher
def own_sign(y: float) -> float:
    return 1.0 if y > 0 else -1.0


@teacher
def own_linear(y: float) -> float:
    return y


@teacher
def square(y: float) -> float:
    return y * y


@teacher
def magnitude(y: float) -> float:
    return abs(y)


@teacher
def soft(y: float) -> float:
    return math.tanh(y)


@teacher
def relu(y: float) -> float:
    return max(y, 0.0)


@teacher
def wedge(y: float, a: float = 0.6) -> float:
    return 1.0 if y * (y * y - a * a) > 0 else -1.0


@teacher
def band(y: float) -> float:
    return -1.0 if -1.3 < y < 0.2 else 1.0


@teacher
def probit(y: float, noise: float, s: float = 0.5) -> float:
    return 1.0 if y + s * noise > 0 else -1.0


@teacher
def blurred(y: float, noise: float, s: float = 0.5) -> float:
    return y + s * noise


@teacher
def outliers(y: float, noise: float) -> float:
    return y + (3.0 * noise if abs(noise) > 1.7 else 0.0)


@rule
def retrieval(x: float, label: float) -> float:
    return (label - x * x) * x


@rule
def huber(x: float, label: float, clip: float = 1.0) -> float:
    return min(max(label - x, -clip), clip)


@rule
def fading_adaline(x: float, label: float, time: float) -> float:
    return (label - x) * 0.5 * (1 + math.cos(math.pi * time / 10))


@schedule
def one(time: float) -> float:
    return 1.0


@schedule
def own_inverse_time(time: float, norm: float) -> float:
    return 2 * math.sqrt(2 * math.pi) * norm / (time + 1.0)


@schedule
def cosine(time: float, ramp: float = 1.0, period: float = 8.0) -> float:
    if time < ramp:
        return time / ramp
    return 0.5 * (1 + math.cos(math.pi * min((time - ramp) / (period - ramp), 1.0)))


@schedule
def stairs(time: float, first: float = 1.0, at: float = 2.0, last: float = 0.1) -> float:
    return first if time < at else 0.5 if time < 2.5 * at else last


@schedule
def pulse(time: float, at: float = 3.14159, width: float = 1e-3, floor: float = 0.0, area: float = 0.01) -> float:
    return floor + (area / width if at <= time < at + width else 0.0)


@schedule
def bump(time: float, at: float = 3.14159, width: float = 1e-3) -> float:
    return 0.2 + 0.01 / width * math.exp(-(((time - at) / width) ** 2))


@schedule
def power_law(time: float, power: float = 0.5) -> float:
    return (1.0 + time) ** -power


@schedule
def wave(time: float, mean: float = 1.0) -> float:
    return 0.5 * (mean - math.cos(time))
