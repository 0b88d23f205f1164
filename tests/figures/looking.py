"""Read back what a figure shows."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text


def texts(figure):
    """All its words, as one line."""
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def finite(line):
    y = np.asarray(line.get_ydata(), float)
    return y[np.isfinite(y)]


def theory_lines(ax):
    return [line for line in ax.lines if line.get_linestyle() in ("-", "--") and line.get_linewidth() > 1]


def symbols(ax):
    return [line for line in ax.lines if line.get_linestyle() == "None" and line.get_marker() != "_"]


def bars(ax):
    """Of each series, an array of (low, high)."""
    return [line.get_ydata().reshape(-1, 3)[:, :2] for line in ax.lines if line.get_linewidth() == 0.9]


def _tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    slack = 1e-9 * (high - low) * (axis.get_scale() == "linear")
    ticks = zip(axis.get_majorticklocs(), axis.get_major_ticks(), strict=False)
    inside = [
        tick for place, tick in ticks if low - slack - 1e-9 * abs(low) <= place <= high + slack + 1e-9 * abs(high)
    ]
    return [label for tick in inside for label in (tick.label1, tick.label2) if label.get_visible()]


def ticks(axis):
    """The labels along an axis, as they are drawn now."""
    axis.figure.draw_without_rendering()
    return [label.get_text() for label in _tick_labels(axis)]


def faults(figure):
    """All that is cut off by the figure's edge or lies on something else."""
    figure.draw_without_rendering()
    parts = [*figure.texts, *figure.legends]
    for ax in figure.axes:
        parts += [ax.title, ax.xaxis.label, ax.yaxis.label, *_tick_labels(ax.xaxis), *_tick_labels(ax.yaxis), *ax.texts]
        parts += [ax.get_legend()] if ax.get_legend() else []
    parts = [part for part in parts if part.get_visible() and (not isinstance(part, Text) or part.get_text())]
    boxes = {part: part.get_window_extent().padded(-0.25) for part in parts}
    found = [
        f"{part} is cut off" for part, box in boxes.items() if (box.min < 0).any() or (box.max > figure.bbox.max).any()
    ]
    found += [f"{a} lies on {b}" for a, b in combinations(parts, 2) if boxes[a].overlaps(boxes[b])]
    for ax in figure.axes:
        inner = [*ax.texts, ax.get_legend()]
        found += [f"{part} lies on a panel" for part in parts if part not in inner and boxes[part].overlaps(ax.bbox)]
        for line in ax.lines if ax.get_legend() else ():
            points = line.get_transform().transform(line.get_xydata())
            found += ["the legend hides data"] * bool(boxes[ax.get_legend()].count_contains(points))
    return found
