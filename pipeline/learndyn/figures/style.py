"""The one style of every picture, and figures that carry it. Nothing here touches pyplot or leaves state changed.

What goes on a figure is beside this file: `labels` (symbols and users' text), `marks` (theory as a line,
simulation as symbols), `axis_scale` (axes that hold inf, 0 or words) and `phase` (phase diagrams on given Axes)::

    with style():
        figure, axes = new_figure(columns=2)
        axis_scale = AxisScale(time).apply(axes[0, 0])  # gives the steady state its place
        theory_line(axes[0, 0], time, theory, colour(0), axis_scale=axis_scale, label=setting("alpha", 2))
        simulation_points(axes[0, 0], time, mean, sem, colour(0), axis_scale=axis_scale, marker=marker(0))
        axes[0, 0].set(xlabel=label("time"), ylabel=label("gen_error"))
        phase_diagram(axes[0, 1], phase.sel(alpha=2), "temperature")
    save(figure, folder / "curves.png")
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.figure
import matplotlib.style
import numpy as np
from cycler import cycler
from matplotlib.colors import to_hex

from learndyn.exceptions import InputError

# Okabe and Ito's palette for colour-blind readers, without its yellow, which is too faint on white.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK = COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000",
)  # fmt: skip
GREY = "#555555"
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

_SETTINGS: dict[str, Any] = {
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.useoffset": False,
    "axes.labelsize": 10.5,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.titlesize": 10.5,
    "font.size": 9.0,
    "figure.titlesize": 11.5,
    "figure.labelsize": 8.0,
    "image.cmap": SEQUENTIAL,
    "legend.frameon": False,
    "legend.handlelength": 2.2,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.0,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 170,
    "svg.hashsalt": "learndyn",
    "xtick.direction": "in",
    "xtick.top": True,
    "ytick.direction": "in",
    "ytick.right": True,
}

# Without dates, the same numbers give the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None},
}


@contextmanager
def style() -> Iterator[None]:
    """Matplotlib's defaults with our changes, whatever the user's own settings. Also works as a decorator."""
    with matplotlib.style.context(["default", _SETTINGS]):
        yield


class Figure(matplotlib.figure.Figure):
    """A figure that keeps its style wherever it is drawn, and shows in a notebook without pyplot."""

    def draw(self, renderer: Any) -> None:
        with style():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=110)


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = (3.4, 2.8), **subplots: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its Axes as an array (rows, columns). `panel` is in inches. Call it inside `style()`."""
    figure = Figure(figsize=(panel[0] * columns + 0.6, panel[1] * rows + 0.6), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **subplots)


def colour(index: int, count: int = 0) -> str:
    """The colour of a series. More than the palette holds are shades of one scale, in their order."""
    if count <= len(COLOURS):
        return COLOURS[index % len(COLOURS)]
    return to_hex(mpl.colormaps[SEQUENTIAL](0.88 * index / (count - 1)))


def marker(index: int) -> str:
    """The symbol of a series, which tells it apart in grey print too."""
    return MARKERS[index % len(MARKERS)]


def picture_format(path: Path) -> str:
    """The format that a file's name asks for."""
    if (suffix := path.suffix.lower()[1:]) not in _METADATA:
        raise InputError(f"{path}: is not the name of a picture. End it in .png, .pdf or .svg.")
    return suffix


def render(figure: matplotlib.figure.Figure, format: str, **options: Any) -> bytes:
    """The bytes of a picture file."""
    buffer = io.BytesIO()
    with style():
        figure.savefig(buffer, format=format, metadata=_METADATA[format], **options)
    return buffer.getvalue()


def save(figure: matplotlib.figure.Figure, path: Path) -> Path:
    """Write a PNG, PDF or SVG file, by the name's ending, and make its folder."""
    data = render(figure, picture_format(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
