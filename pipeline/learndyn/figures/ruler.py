"""An axis that has a place for every value of a coordinate: for inf, for 0 on a log scale, and for words."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from learndyn.figures.labels import shown

_GAP = 0.13  # between the scale and a value set apart from it, as a share of the scale's length


def spans_decades(values: ArrayLike) -> bool:
    """Whether numbers are spread more evenly on a log scale, and widely enough to need one."""
    numbers = np.unique(np.asarray(values, float))
    positive = numbers[np.isfinite(numbers) & (numbers > 0)]
    if len(positive) < 3 or numbers[0] < 0 or positive[-1] < 25 * positive[0]:
        return False
    return bool(np.diff(np.log(positive)).max() / np.ptp(np.log(positive)) < np.diff(positive).max() / np.ptp(positive))


def log_ticks(low: float, high: float) -> np.ndarray:
    """Round numbers between two positive ones, few enough to label."""
    decades = np.log10(high / low)
    if decades < 1:
        ticks = np.asarray(ticker.MaxNLocator(5).tick_values(low, high))
    else:
        powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        ticks = np.outer(10.0 ** powers[powers % np.ceil(decades / 6) == 0], (1, 2, 5) if decades < 2.3 else 1).ravel()
    return ticks[(ticks >= low * (1 - 1e-9)) & (ticks <= high * (1 + 1e-9))]


class Ruler:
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
        return 10.0 ** np.asarray(distances) if self.log else np.asarray(distances)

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

    def apply(self, ax: Axes) -> "Ruler":
        """Make this the horizontal axis."""
        if self.words:
            slanted = sum(len(str(word)) + 2 for word in self.values) > 36
            look: dict[str, Any] = {"rotation": 30, "ha": "right"} if slanted else {}
            ax.set_xticks(self.places(self.values), [shown(word) for word in self.values], **look)
            ax.set_xlim(-0.6, self._high + 0.6)
            return self
        ax.set_xscale("log" if self.log else "linear")
        ends = np.unique(self.values[self.apart(self.values)])
        reach = self._forward(self.places(self.values))
        margins = [0.06 if (ends <= 0).any() else 0.03, 0.06 if (ends > 0).any() else 0.03]
        ax.set_xlim(*self._back([reach.min() - margins[0] * self._length, reach.max() + margins[1] * self._length]))
        if self.log or len(ends):
            self._set_ticks(ax, ends)
        elif self.values.dtype.kind != "f":
            ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        return self

    def _set_ticks(self, ax: Axes, ends: np.ndarray) -> None:
        ticks = np.unique(self._on_scale)
        low, high = self._back([self._low - 0.02 * self._length, self._high + 0.02 * self._length])
        if len(ticks) > 1:
            even = np.asarray(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
            ticks = log_ticks(low, high) if self.log else even[(even >= low) & (even <= high)]
            for end in ends:
                edge = self._high + _GAP * self._length / 2 if end > 0 else self._low - _GAP * self._length / 2
                ax.axvline(float(self._back(edge)), color="0.6", linewidth=0.7, linestyle=":", zorder=0)
        labels = [shown(float(tick), 6) for tick in (*ticks, *ends)]
        ax.set_xticks([*ticks, *self.places(ends)], labels)
        ax.xaxis.set_minor_locator(ticker.NullLocator())
