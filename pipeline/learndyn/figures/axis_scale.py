"""An axis that has a place for every value of a coordinate: for inf, for 0 on a log scale, and for words."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from learndyn.exceptions import InputError
from learndyn.figures import ticks
from learndyn.figures.labels import shown
from learndyn.figures.style import grey, guide

_GAP = 0.13  # between the scale and a value set apart from it, as a share of the scale's length
_FAIR_PART = 0.2


def spans_decades(values: ArrayLike, least: float = 25) -> bool:
    """Whether numbers are spread more evenly on a log scale, and the largest is `least` times the smallest."""
    numbers = np.unique(np.asarray(values, float))
    positive = numbers[np.isfinite(numbers) & (numbers > 0)]
    if len(positive) < 3 or numbers[0] < 0 or positive[-1] < least * positive[0]:
        return False
    return bool(np.diff(np.log(positive)).max() / np.ptp(np.log(positive)) < np.diff(positive).max() / np.ptp(positive))


class Span(NamedTuple):
    """What a user asks of an axis. None is for us to choose."""

    log: bool | None = None
    low: float | None = None
    high: float | None = None

    def limit(self, ax: Axes, letter: str, words: bool = False) -> None:
        """Set the limits that are given, once all is drawn."""
        if self.low is None and self.high is None:
            return
        if words:
            raise InputError(f"{letter}lim: this axis holds words. Choose among them with a filter.")
        ours = getattr(ax, f"get_{letter}lim")()
        low, high = ours[0] if self.low is None else self.low, ours[1] if self.high is None else self.high
        if low >= high:
            raise InputError(
                f"{letter}lim: leaves nothing to show, as all lies between {ours[0]:.3g} and {ours[1]:.3g}."
            )
        ax.set(**{f"{letter}lim": (low, high)})


AUTOMATIC = Span()


def can_share(panels: Sequence[np.ndarray], log: bool) -> bool:
    """Whether the values of each panel would still fill a fair part of a scale that holds them all."""
    finite = [values[np.isfinite(values) & ((values > 0) | (not log))] for values in panels]
    finite = [np.log(values) if log else values for values in finite if values.size]
    if not finite:
        return False
    whole = np.ptp(np.concatenate(finite))
    return all(np.ptp(values) >= _FAIR_PART * whole or not np.ptp(values) for values in finite)


def log_axis(axis: Axis) -> None:
    """Give our ticks to a log scale that has nothing set apart."""
    axis.set_major_locator(ticks.Ticks(ticks.log_ticks, log=True))
    axis.set_major_formatter(ticks.TickLabels({}))
    axis.set_minor_formatter(ticker.NullFormatter())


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

    def apply(self, ax: Axes, *, vertical: bool = False, cells: bool = False, minor: bool = False) -> "AxisScale":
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
            self._set_ticks(
                axis, ends, minor or mpl.rcParams["ytick.minor.visible" if vertical else "xtick.minor.visible"]
            )
            for end in ends if len(self._on_scale) else ():
                look = guide(color=grey(0), linewidth=2, zorder=2) if cells else guide(linestyle=":")
                (ax.axhline if vertical else ax.axvline)(self._edge(end), **look)
        ax.set(**{f"{letter}lim": self.cells()[0][[0, -1]] if cells else limits})
        return self

    def _set_scale(self, set_scale: Callable[..., None]) -> None:
        set_scale("log" if self.log else "linear")

    def _edge(self, end: float) -> float:
        """Where the scale ends, and the room of a value that is set apart begins."""
        half = _GAP * self._length / 2
        return float(self._back(self._high + half if end > 0 else self._low - half))

    def _choices(self, low: float, high: float) -> Iterator[np.ndarray]:
        if len(only := np.unique(self._on_scale)) < 2 and (not len(only) or low <= only[0] <= high):
            return iter([only.astype(float)])
        if self.log:
            return ticks.log_ticks(low, high)
        return ticks.even_ticks(low, high, self.values.dtype.kind != "f", 5 if self.apart(self.values).any() else 8)

    def _set_ticks(self, axis: Axis, ends: np.ndarray, minor: bool) -> None:
        margin = 0.02 * self._length
        low, high = self._back([self._low - margin, self._high + margin])
        span = low if (ends <= 0).any() else -np.inf, high if (ends > 0).any() else np.inf
        names = {float(place): shown(float(end)) for place, end in zip(self.places(ends), ends, strict=True)}
        axis.set_major_locator(ticks.Ticks(self._choices, span, list(names), self.log))
        if self.log or names:
            axis.set_major_formatter(ticks.TickLabels(names))
            is_plain_log = axis.get_scale() == "log"
            axis.set_minor_locator(ticks.MinorLogTicks(span) if minor and is_plain_log else ticker.NullLocator())
            axis.set_minor_formatter(ticker.NullFormatter())


class RatioScale(AxisScale):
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

    def _choices(self, low: float, high: float) -> Iterator[np.ndarray]:
        for least in np.ptp(self._forward([low, high])) * np.array([0.07, 0.12, 0.18, 0.3]):
            chosen: list[float] = []
            for tick in self._TICKS:
                if low <= tick <= high and (np.abs(self._forward(chosen) - self._forward(tick)) > least).all():
                    chosen.append(tick)
            yield from [np.sort(chosen).astype(float)] if len(chosen) > 1 else ticks.log_ticks(low, high)
