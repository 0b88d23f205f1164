"""An axis that has a place for every value of a coordinate: for inf, for 0 on a log scale, and for words."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from learndyn.figures.labels import shown

_GAP = 0.13  # between the scale and a value set apart from it, as a share of the scale's length


def spans_decades(values: ArrayLike, least: float = 25) -> bool:
    """Whether numbers are spread more evenly on a log scale, and the largest is `least` times the smallest."""
    numbers = np.unique(np.asarray(values, float))
    positive = numbers[np.isfinite(numbers) & (numbers > 0)]
    if len(positive) < 3 or numbers[0] < 0 or positive[-1] < least * positive[0]:
        return False
    return bool(np.diff(np.log(positive)).max() / np.ptp(np.log(positive)) < np.diff(positive).max() / np.ptp(positive))


def log_ticks(low: float, high: float) -> np.ndarray:
    """Round numbers between two positive ones, few enough to label."""
    decades = np.log10(high) - np.log10(low)
    if decades < 1:
        ticks = np.asarray(ticker.MaxNLocator(5).tick_values(low, high))
    else:
        powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        ticks = np.outer(10.0 ** powers[powers % np.ceil(decades / 6) == 0], (1, 2, 5) if decades < 2.3 else 1).ravel()
    return ticks[(ticks >= low * (1 - 1e-9)) & (ticks <= high * (1 + 1e-9))]


class AxisScale:
    """Where the values of a coordinate go along an axis.

    inf, such as the steady state, is set apart at the far end behind a dotted line, and so is 0 at the near end
    of a log scale. Words take equal steps. Without `log`, the scale is the one that suits the values.
    """

    def __init__(self, values: ArrayLike, log: bool | None = None) -> None:
        self.values = np.atleast_1d(np.asarray(values))
        self.words = self.values.dtype.kind not in "iuf"
        self.log = not self.words and (spans_decades(self.values) if log is None else log)
        on_scale = self._on_scale = self.values[~self.apart(self.values)]
        if self.words or not len(on_scale):
            self._low, self._high = 0.0, float(len(self.values) - 1 if self.words else 0)
        else:
            self._low, self._high = self._forward(on_scale.min()), self._forward(on_scale.max())
        self._length = self._high - self._low or (1.0 if self.log or self.words else abs(self._high) or 1.0)

    def _forward(self, values: Any) -> Any:
        return np.log10(values) if self.log else np.asarray(values, float)

    def _back(self, distances: Any) -> Any:
        # The margin round a huge value must not overflow.
        return 10.0 ** np.clip(distances, -307, 307) if self.log else np.asarray(distances)

    def apart(self, values: ArrayLike) -> np.ndarray:
        """Which values have no place on the scale, so that no line may lead to them."""
        values = np.atleast_1d(np.asarray(values))
        if self.words:
            return np.ones(values.shape, bool)
        return np.isinf(values) | (self.log & (values <= 0))

    def places(self, values: ArrayLike) -> np.ndarray:
        """Positions in the Axes' data coordinates."""
        values = np.atleast_1d(np.asarray(values))
        if self.words:
            return np.array([self.values.tolist().index(value) for value in values.tolist()], float)
        ends = self._back([self._low - _GAP * self._length, self._high + _GAP * self._length])
        return np.where(self.apart(values), np.where(values > 0, ends[1], ends[0]), values)

    def around(self, value: Any) -> np.ndarray:
        """The ends of a short dash through a value that is set apart."""
        half = 0.3 if self.words else 0.035 * self._length
        return self._back(self._forward(self.places(value)) + np.array([-half, half]))

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The edges of a heat map's cells, and for each cell the position of its value among the values."""
        order = np.argsort(self.places(self.values))
        centres = self._forward(self.places(self.values))[order]
        if len(centres) == 1:
            return self._back(centres + np.array([-0.5, 0.5]) * self._length), order
        inner = (centres[1:] + centres[:-1]) / 2
        edges = np.concatenate([[2 * centres[0] - inner[0]], inner, [2 * centres[-1] - inner[-1]]])
        return self._back(edges), order

    def apply(self, ax: Axes, *, vertical: bool = False, cells: bool = False) -> "AxisScale":
        """Make this the horizontal axis, or the vertical. With `cells`, it ends where a heat map does."""
        axis, letter = (ax.yaxis, "y") if vertical else (ax.xaxis, "x")
        self._set_scale(ax.set_yscale if vertical else ax.set_xscale)
        ends = np.unique(self.values[self.apart(self.values)])
        if self.words:
            slanted = not vertical and sum(len(str(word)) + 2 for word in self.values) > 36
            look: dict[str, Any] = {"rotation": 30, "ha": "right"} if slanted else {}
            axis.set_ticks(self.places(self.values), [shown(word) for word in self.values], **look)
            limits = np.array([-0.6, self._high + 0.6])
        else:
            reach = self._forward(self.places(self.values))
            margins = self._length * np.array(
                [-0.06 if (ends <= 0).any() else -0.03, 0.06 if (ends > 0).any() else 0.03]
            )
            limits = self._back(np.array([reach.min(), reach.max()]) + margins * (1 if np.ptp(reach) else 4))
            if self.log or len(ends) or len(self.values) == 1:
                self._set_ticks(axis, ends)
            elif self.values.dtype.kind != "f":
                axis.set_major_locator(ticker.MaxNLocator(6, integer=True))
            for end in ends if len(self._on_scale) else ():
                edge = self._high + _GAP * self._length / 2 if end > 0 else self._low - _GAP * self._length / 2
                look = (
                    {"color": "white", "linewidth": 2}
                    if cells
                    else {"color": "0.6", "linewidth": 0.7, "linestyle": ":"}
                )
                (ax.axhline if vertical else ax.axvline)(float(self._back(edge)), **look)
        ax.set(**{f"{letter}lim": self.cells()[0][[0, -1]] if cells else limits})
        return self

    def _set_scale(self, set_scale: Callable[..., None]) -> None:
        set_scale("log" if self.log else "linear")

    def _round_values(self, low: float, high: float) -> np.ndarray:
        if self.log:
            return log_ticks(low, high)
        even = np.asarray(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
        return even[(even >= low) & (even <= high)]

    def _set_ticks(self, axis: Axis, ends: np.ndarray) -> None:
        ticks = np.unique(self._on_scale)
        if len(ticks) > 1:
            ticks = self._round_values(*self._back([self._low - 0.02 * self._length, self._high + 0.02 * self._length]))
        axis.set_ticks([*ticks, *self.places(ends)], [shown(float(tick), 6) for tick in (*ticks, *ends)])
        axis.set_minor_locator(ticker.NullLocator())


class RatioRuler(AxisScale):
    """A log scale that is stretched around 1, so that a few percent show beside large factors."""

    _LINEAR = 0.1  # the stretch holds for ratios this close to 1
    _TICKS = (1, 2, 0.5, 1.1, 0.9, 10, 0.1, 1.2, 0.8, 1e3, 1e-3, 100, 0.01, 5, 0.2, 1.5, 1.05, 0.95, 3)  # best first

    def __init__(self, values: ArrayLike) -> None:
        super().__init__(values, log=True)

    def _forward(self, values: Any) -> Any:
        return np.arcsinh(np.log(np.maximum(values, 1e-300)) / self._LINEAR)

    def _back(self, distances: Any) -> Any:
        return np.exp(np.clip(self._LINEAR * np.sinh(np.clip(distances, -20, 20)), -700, 700))

    def _set_scale(self, set_scale: Callable[..., None]) -> None:
        set_scale("function", functions=(self._forward, self._back))

    def _round_values(self, low: float, high: float) -> np.ndarray:
        ticks: list[float] = []
        for tick in self._TICKS:
            gaps = np.abs(self._forward(ticks) - self._forward(tick))
            if low <= tick <= high and (gaps > 0.08 * self._length).all():
                ticks.append(tick)
        return np.sort(ticks)
