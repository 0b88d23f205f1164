"""Ticks that follow an axis's limits and its length on paper, and name the places of 0 and ∞."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from learndyn.figures import labels

Choices = Callable[[float, float], Iterator[np.ndarray]]  # sets of ticks between two limits, the fullest first


def even_ticks(low: float, high: float, integer: bool = False, most: int = 5) -> Iterator[np.ndarray]:
    for bins in range(most, 0, -1):
        yield np.asarray(ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer=integer).tick_values(low, high))


def log_ticks(low: float, high: float) -> Iterator[np.ndarray]:
    decades = np.log10(high) - np.log10(low)
    if decades < 1:
        yield from even_ticks(low, high)
        return
    powers = np.arange(np.floor(np.log10(low)), min(np.ceil(np.log10(high)), 307) + 1)
    if decades < 2.3:
        yield np.outer(10.0**powers, (1, 2, 5)).ravel()
        yield np.outer(10.0**powers, (1, 3)).ravel()
    for stride in range(int(np.ceil(decades / 6)), int(decades) + 2):
        yield from (10.0 ** powers[powers % stride == offset] for offset in range(min(stride, 3)))


class Ticks(ticker.Locator):
    """Round numbers within `span`, as many as have room for their labels, and the places in `apart`."""

    axis: Axis

    def __init__(
        self,
        choices: Choices,
        span: Sequence[float] = (-np.inf, np.inf),
        apart: Sequence[float] = (),
        log: bool = False,
    ) -> None:
        self.choices, self.span, self.apart, self.log = choices, span, np.array(apart, float), log

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        usual = ticker.LogLocator() if self.log else ticker.AutoLocator()
        usual.set_axis(self.axis)
        return usual.nonsingular(v0, v1)

    def _collide(self, ticks: np.ndarray) -> np.ndarray:
        """Which pairs of labels would touch."""
        axis, horizontal = self.axis, self.axis is self.axis.axes.xaxis
        scale, box = axis.get_transform(), axis.axes.bbox
        em = float(axis.majorTicks[0].label1.get_fontsize()) * axis.axes.figure.dpi / 72
        length = (box.width if horizontal else box.height) / em
        places = scale.transform(ticks) / np.ptp(scale.transform(axis.get_view_interval())) * length
        texts = axis.get_major_formatter().format_ticks(ticks.tolist())
        sizes = np.array([0.64 * labels.letters(text) + 0.5 if horizontal else 1.4 for text in texts])
        return (np.abs(places[:, None] - places) < (sizes[:, None] + sizes) / 2) & ~np.eye(len(ticks), dtype=bool)

    def __call__(self) -> Any:
        first, last = sorted(self.axis.get_view_interval())
        apart = self.apart[(self.apart >= first) & (self.apart <= last)]
        low, high = max(first, self.span[0]), min(last, self.span[1])
        if not low < high or (self.log and low <= 0):
            return apart
        best = np.zeros(0)
        for ticks in self.choices(low, high):
            slack = 1e-9 * (ticks if self.log else high - low)
            ticks = ticks[(ticks >= low - slack) & (ticks <= high + slack)]
            collide = self._collide(np.concatenate([ticks, apart]))[: len(ticks)]
            clear = ticks[~collide[:, len(ticks) :].any(axis=1)]
            best = max(best, clear[:1] if collide[:, : len(ticks)].any() else clear, key=len)
            if len(best) > 1:  # it takes two to read a scale
                break
        return np.sort(np.concatenate([best, apart]))


class MinorLogTicks(ticker.LogLocator):
    """Only within `span`, which leaves out the room of what is set apart."""

    def __init__(self, span: Sequence[float]) -> None:
        super().__init__(subs="auto", numticks=99)
        self.span = span

    def __call__(self) -> Any:
        return [tick for tick in super().__call__() if self.span[0] <= tick <= self.span[1]]


class TickLabels(ticker.Formatter):
    """Short numbers, or powers of ten if any would be long. `apart` has the labels of places that are no numbers."""

    def __init__(self, apart: Mapping[float, str]) -> None:
        self.apart, self.minus = dict(apart), labels.plain("−")  # now, while the picture's fonts are set

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        sizes = np.abs([value for value in values if value and value not in self.apart])
        powers = bool(((sizes < 0.99e-3) | (sizes > 1.01e4)).any())
        return [self.apart.get(value) or self._number(value, powers) for value in values]

    def _number(self, value: float, as_power: bool) -> str:
        if not (as_power and value and np.isfinite(value)):
            return f"{value + 0.0:.10g}".replace("-", self.minus)
        digits, _, power = f"{value:.9e}".partition("e")
        factor = digits.rstrip("0").rstrip(".")
        factor = "" if factor == "1" else rf"{factor}{{\times}}"
        return rf"$\mathdefault{{{factor}10^{{{int(power)}}}}}$"
