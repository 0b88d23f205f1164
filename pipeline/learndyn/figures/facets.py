"""A picture that is still to be drawn, with the title and caption that say what it shows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from learndyn.config.values import written
from learndyn.engine.curves import Status
from learndyn.figures import labels
from learndyn.figures.layers import END, VALUE
from learndyn.figures.style import grey
from learndyn.figures.view import View

_LONGEST_CAVEAT = 110  # letters
_MISSING = {
    Status.DIVERGED: "learning diverges",
    Status.FAILED: "its computation failed",
    Status.UNSUPPORTED: "it is out of reach",
    Status.PENDING: "the run is unfinished",
    Status.FLAT: "the steady-state error does not depend on the decay",
}
_NOT_FOUND = {Status.FLAT: "the searched variable is constant", Status.UNBOUNDED: "none lies within the range"}


@dataclass
class Facets:
    """`draw` fills an array (rows, columns) of Axes, labels each, and returns legend entries."""

    draw: Callable[[np.ndarray], Sequence[Artist]]
    shape: tuple[int, int]
    subject: str
    view: View
    notes: list[str] = field(default_factory=list)  # clauses of the caption's first sentence
    panel: tuple[float, float] = (3.3, 2.7)  # width and height in inches
    beside: float = 1.4  # inches of room for the legend or the colour bar
    rows: Sequence[str] = ()  # what they show

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.subject, labels.settings(self.view.held)]))

    @property
    def caption(self) -> str:
        """At most two sentences: how to read the picture, and what it leaves out."""
        slices = [f"{labels.setting(dim, value)} (one of {size:,} values)" for dim, value, size in self.view.slices]
        slices += [f"{count} of {size:,} values of {labels.symbol(dim)}" for dim, count, size in self.view.thinned]
        left_out = [f"shown: {', '.join(slices)}"] * bool(slices) + _missing(self.view) + _caveat(self.view)
        sentences = ("; ".join(clauses) for clauses in (self.notes, left_out) if clauses)
        return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences)

    @property
    def omissions(self) -> str:
        """What the picture leaves out, for the log of one that lacks our caption."""
        slices = [f"{dim} = {written(value)} (one of {size:,} values)" for dim, value, size in self.view.slices]
        slices += [f"{count} of {size:,} values of {dim}" for dim, count, size in self.view.thinned]
        clauses = [f"shown are {', '.join(slices)}, and a filter chooses others"] * bool(slices) + _missing(self.view)
        caveats = [reason for _, status, reason in self.view.remarks if status == Status.OK]
        return "; ".join(clauses + [f"caveat on some values: {reason}" for reason in caveats[:1]])

    @property
    def why_several(self) -> str:
        """What the panels stand for, for a message."""
        reasons = [" and ".join(self.rows)] * (len(self.rows) > 1)
        if (count := len(self.view.values("col"))) > 1:
            reasons.append(f"{count} values of {self.view.roles['col']}")
        return f" ({', at '.join(reasons)})" if reasons else ""


def _missing(view: View) -> list[str]:
    missing: dict[str, dict[str, None]] = {}
    has_gaps = any(layer.data[VALUE].isnull().any() for layer in view.layers[0])
    on_ends = any(END in layer.data and layer.data[END].any() for layer in view.layers[0])
    for side, status, _ in view.remarks:
        if side == "search" and (not has_gaps or (on_ends and status == Status.UNBOUNDED)):
            continue
        if cause := (_MISSING | _NOT_FOUND if side == "search" else _MISSING).get(status):
            missing.setdefault({"phase": "a boundary", "search": "a result"}.get(side, f"the {side}"), {})[cause] = None
    return [f"{side} is missing where {' or '.join(causes)}" for side, causes in missing.items()]


def _caveat(view: View) -> list[str]:
    """The commonest. A reason begins with its cause; its mend is for the terminal, and is left out."""
    caveats = [re.split(r"[.;] ", reason)[0] for _, status, reason in view.remarks if status == Status.OK]
    if not caveats:
        return []
    if len(caveats[0]) > _LONGEST_CAVEAT or re.search(r"--[a-z]|learndyn ", caveats[0]):
        return ["some values carry a caveat"]
    heading = "caveat on some values" if len(set(caveats)) == 1 else "commonest caveat"
    return [f"{heading}: {labels.with_symbols(caveats[0].rstrip('.'))}"]


def say(ax: Axes, text: str) -> None:
    """Words in the middle of a panel that has nothing to show."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=grey(), in_layout=False)
    ax.tick_params(axis="y", which="both", left=False, right=False, labelleft=False)
