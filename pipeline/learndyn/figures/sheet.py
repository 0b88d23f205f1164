"""A picture's frame: a grid of panels, with a title, a legend, and a caption that says what is shown."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from learndyn.figures import labels
from learndyn.figures.style import GREY, Figure, style
from learndyn.figures.view import View
from learndyn.model.curves import Status

_WIDEST = 4  # panels in a row
_NARROWEST = 6.0  # inches
_LETTER = 0.059  # inches, on average, in a caption
_LINE = 0.145  # inches
_LONGEST_REASON = 170


@dataclass
class Sheet:
    """A picture still to be drawn. `draw` fills an array (rows, columns) of Axes and returns legend entries."""

    draw: Callable[[np.ndarray], Sequence[Artist]]
    shape: tuple[int, int]
    title: str
    view: View
    notes: list[str] = field(default_factory=list)
    panel: tuple[float, float] = (3.3, 2.7)
    beside: float = 1.4  # inches for the legend or the colour bar; 0 puts the legend below the panels
    share_y: bool = False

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
        return width, scale * self.panel[1] * rows + 0.65 + _LINE * (len(self.caption(width)) + 2 * (not self.beside))

    def caption(self, width: float) -> list[str]:
        sentences = [f"Shown: {'; '.join(self.view.slices)}."] * bool(self.view.slices)
        remarks = self.view.remarks
        for side, status, reason in remarks[:2]:
            reason = labels.plain(textwrap.shorten(reason, _LONGEST_REASON, placeholder=" …")).rstrip(".")
            word = "caveat" if status == Status.OK else status.name.lower()
            sentences.append(f"{side.capitalize()}, {word}{f': {reason}' if reason else ''}.")
        sentences += ["'learndyn info' lists further remarks."] * (len(remarks) > 2)
        texts = " ".join(self.notes), " ".join(dict.fromkeys(sentences))  # shortened reasons may coincide
        return [line for text in texts for line in wrapped(text, width / _LETTER)]


def wrapped(text: str, letters: float) -> list[str]:
    """Lines of about so many letters as they are drawn, never broken inside mathtext or around an equals sign."""
    lines: list[str] = []
    room = 0.0
    for word in re.findall(r"(?:\\\$|\$[^$]*\$| = |: |\S)+", text):
        length = len(re.sub(r"\\[a-z]+\{|[${}_]", "", re.sub(r"\\[a-z]+(?![a-z{])", "x", word))) + 1
        if length > room:
            lines.append(word)
            room = letters - 4 - length
        else:
            lines[-1] += f" {word}"
            room -= length
    return lines


def say(ax: Axes, text: str) -> None:
    """Words in the middle of a panel that has nothing to show."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY)
    ax.set_yticks([])


def _fill(host: Any, sheet: Sheet, width: float) -> None:
    panels = host.subplots(*sheet.grid, squeeze=False, sharey=sheet.share_y)
    count = math.prod(sheet.shape)
    for spare in panels.ravel()[count:]:
        spare.remove()
    keys = sheet.draw(panels.ravel()[:count].reshape(sheet.shape))
    for ax in panels[:, 1:].ravel():
        ax.set_ylabel("")
    held = labels.settings(sheet.view.held)
    title = f"{sheet.title}: {held}" if sheet.title and held else sheet.title or held
    host.suptitle("\n".join(wrapped(title, width / _LETTER / 1.5)))
    caption = sheet.caption(width)
    host.supxlabel(
        "\n".join([" ", " "] * (not sheet.beside) + caption), x=0.08 / width, ha="left", color=GREY, linespacing=1.3
    )
    if unique := {key.get_label(): key for key in keys}:
        if sheet.beside:
            host.legend(unique.values(), unique, loc="outside right center")
        else:
            anchor = 0.5, _LINE * len(caption) / sheet.size[1]
            host.legend(unique.values(), unique, loc="lower center", bbox_to_anchor=anchor, ncols=len(unique))


@style()
def compose(*sheets: Sheet) -> Figure:
    """A figure of one picture, or of several above each other."""
    widths, heights = zip(*(sheet.size for sheet in sheets), strict=True)
    figure = Figure(figsize=(max(widths), sum(heights)), layout="constrained")
    hosts: Any = [figure] if len(sheets) == 1 else figure.subfigures(len(sheets), height_ratios=heights)
    for host, sheet in zip(hosts, sheets, strict=True):
        _fill(host, sheet, max(widths))
    return figure
