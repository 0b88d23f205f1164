"""Read back what a figure shows."""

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
