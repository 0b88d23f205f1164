"""A picture's frame: a grid of panels, with a title, a legend, and a caption that says what is shown."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from learndyn.engine.curves import Status
from learndyn.figures import labels
from learndyn.figures.style import GREY, Figure, style
from learndyn.figures.view import View

_WIDEST = 4  # panels in a row
_NARROWEST = 6.0  # inches
_CAPTION_SIZE, _TITLE_SIZE = 8.0, 11.5  # points
_LINE = 0.145  # inches
_LONGEST_CAVEAT = 110  # letters
_MISSING = {
    Status.DIVERGED: "learning diverges",
    Status.FAILED: "its computation failed",
    Status.UNSUPPORTED: "it is out of reach",
    Status.PENDING: "the run is unfinished",
    Status.FLAT: "the steady-state error does not depend on the decay",
}


@dataclass
class Facets:
    """A picture still to be drawn. `draw` fills an array (rows, columns) of Axes and returns legend entries."""

    draw: Callable[[np.ndarray], Sequence[Artist]]
    shape: tuple[int, int]
    title: str
    view: View
    notes: list[str] = field(default_factory=list)  # clauses of the caption's first sentence
    panel: tuple[float, float] = (3.3, 2.7)
    beside: float = 1.4  # inches for the legend or the colour bar

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns on paper: a long single row is wrapped."""
        rows, columns = self.shape
        lines = math.ceil(columns / _WIDEST) if rows == 1 else rows
        return (lines, math.ceil(columns / lines)) if rows == 1 else self.shape

    @property
    def size(self) -> tuple[float, float]:
        rows, columns = self.grid
        scale = 1.35 if self.grid == (1, 1) else 1.0
        width = max(scale * self.panel[0] * columns + self.beside + 0.5, _NARROWEST)
        return width, scale * self.panel[1] * rows + 0.65 + _LINE * len(self.caption(width))

    def caption(self, width: float) -> list[str]:
        """The lines of at most two sentences: how to read the picture, and what it leaves out."""
        slices = [f"shown: {', '.join(self.view.slices)}"] * bool(self.view.slices)
        sentences = ("; ".join(clauses) for clauses in (self.notes, slices + _remarks(self.view)) if clauses)
        return wrapped(" ".join(f"{text[0].upper()}{text[1:]}." for text in sentences), width, _CAPTION_SIZE)


def _remarks(view: View) -> list[str]:
    """Why values are missing, and the commonest caveat. A reason begins with its cause; its mend is left out."""
    missing: dict[str, dict[str, None]] = {}
    for side, status, _ in view.remarks:
        if status in _MISSING:
            missing.setdefault("a boundary" if side == "phase" else f"the {side}", {})[_MISSING[status]] = None
    clauses = [f"{side} is missing where {' or '.join(causes)}" for side, causes in missing.items()]
    caveats = [re.split(r"[.;] ", reason)[0] for _, status, reason in view.remarks if status == Status.OK]
    if caveats and len(caveats[0]) > _LONGEST_CAVEAT:
        clauses.append("some values carry a caveat")
    elif caveats:
        heading = "caveat on some values" if len(set(caveats)) == 1 else "commonest caveat"
        clauses.append(f"{heading}: {labels.with_symbols(caveats[0].rstrip('.'))}")
    return clauses


@functools.lru_cache(1024)
def _inches(word: str, size: float) -> float:
    font = FontProperties(family="DejaVu Sans", size=size)
    return text_to_path.get_text_width_height_descent(f"{word}i", font, is_math_text(word))[0] / 72


def wrapped(text: str, width: float, size: float) -> list[str]:
    """Lines that fit a figure so many inches wide, never broken inside mathtext or around an equals sign."""
    lines: list[str] = []
    room = 0.0
    for word in re.findall(r"(?:\\\$|\$[^$]*\$| = |\S)+", text):
        length = _inches(word, size)
        if length > room:
            lines.append(word)
            room = 0.94 * width - length  # hinting widens small text
        else:
            lines[-1] += f" {word}"
            room -= length
    return lines


def say(ax: Axes, text: str) -> None:
    """Words in the middle of a panel that has nothing to show."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY)
    ax.set_yticks([])


def _fill(host: Any, facets: Facets, width: float) -> None:
    panels = host.subplots(*facets.grid, squeeze=False)
    count = math.prod(facets.shape)
    for spare in panels.ravel()[count:]:
        spare.remove()
    keys = facets.draw(panels.ravel()[:count].reshape(facets.shape))
    for first, *others in panels:
        for ax in others:
            if ax.get_ylabel() == first.get_ylabel():
                ax.set_ylabel("")
    host.align_ylabels()
    held = labels.settings(facets.view.held)
    title = f"{facets.title}: {held}" if facets.title and held else facets.title or held
    host.suptitle("\n".join(wrapped(title, width, _TITLE_SIZE)), size=_TITLE_SIZE)
    caption = "\n".join(facets.caption(width))
    host.supxlabel(caption, x=0.08 / width, ha="left", size=_CAPTION_SIZE, color=GREY, linespacing=1.3)
    if unique := {key.get_label(): key for key in keys}:
        host.legend(unique.values(), unique, loc="outside right center")


@style()
def compose(*sheets: Facets) -> Figure:
    """A figure of one picture, or of several above each other."""
    widths, heights = zip(*(facets.size for facets in sheets), strict=True)
    figure = Figure(figsize=(max(widths), sum(heights)), layout="constrained")
    hosts: Any = [figure] if len(sheets) == 1 else figure.subfigures(len(sheets), height_ratios=heights)
    for host, facets in zip(hosts, sheets, strict=True):
        _fill(host, facets, max(widths))
    return figure
