"""Our style or a user's, and figures that carry it. Nothing here touches pyplot or leaves state changed.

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
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.figure
import matplotlib.style
import numpy as np
from cycler import cycler
from matplotlib.colors import to_hex, to_rgb

from learndyn.exceptions import InputError, suggest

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


# Whatever the style: journals refuse Type 3 fonts and fonts that are not embedded, and our labels hold mathematics.
_ALWAYS: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "pdf.use14corefonts": False, "text.parse_math": True}

OURS, CURRENT = "learndyn", "current"
_OneStyle = str | os.PathLike[str] | Mapping[str, Any]
Style = _OneStyle | Sequence[_OneStyle]


def _use(chosen: Any) -> None:
    if not isinstance(chosen, str | os.PathLike | Mapping):
        raise InputError(
            f"style: {chosen!r} is no style. Give '{CURRENT}' for your Matplotlib settings, the name of a Matplotlib "
            "style, an .mplstyle file, or a dict of settings."
        )
    if chosen == CURRENT:
        return
    try:
        if chosen == OURS:
            matplotlib.style.use(["default", _SETTINGS])
        elif isinstance(chosen, Mapping):
            matplotlib.style.use(dict(chosen))
        elif chosen not in matplotlib.style.library and (path := Path(chosen).expanduser()).is_file():
            matplotlib.style.use(_read(path))
        else:
            matplotlib.style.use(os.fspath(chosen))
    except OSError:
        names = [OURS, CURRENT, "default", *matplotlib.style.available]
        raise InputError(f"style {chosen}: is neither a file nor a style. {suggest(str(chosen), names)}") from None
    except (KeyError, ValueError) as error:
        raise InputError(f"style: {error.args[0]}") from None


def _read(path: Path) -> dict[str, str]:
    """The settings of an .mplstyle file. Matplotlib's own reader passes over those that it does not understand."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"style {path}: cannot be read as UTF-8 text ({error}). Save it as that.") from None
    settings = {}
    for number, line in enumerate(lines, 1):
        if line := re.sub(r'("[^"]*")|#.*', lambda found: found[1] or "", line).strip():
            name, _, value = (part.strip() for part in line.partition(":"))
            settings[name] = value[1:-1] if re.fullmatch('".*"', value) else value
            if name not in mpl.rcParams:
                mend = suggest(name, list(mpl.rcParams)) if value else "Write one such as 'font.size: 8'."
                raise InputError(f"style {path}, line {number}: '{name}' is no setting of Matplotlib. {mend}")
            try:
                mpl.RcParams({name: settings[name]})
            except ValueError as error:
                raise InputError(f"style {path}, line {number}: {error}") from None
    if not settings:
        raise InputError(f"style {path}: holds no settings. Write one on each line, such as 'font.size: 8'.")
    return settings


@contextmanager
def style(chosen: Style = OURS) -> Iterator[None]:
    """Draw in a style, or in several laid over each other. Ours starts from Matplotlib's defaults, and the others
    from the user's settings."""
    with mpl.rc_context():
        for one in chosen if isinstance(chosen, list | tuple) else [chosen]:
            _use(one)
        if mpl.rcParams["font.size"] != _SETTINGS["font.size"]:  # laid over ours, it holds for our larger text too
            larger: list[Any] = ["axes.labelsize", "axes.titlesize", "figure.titlesize"]
            is_ours = all(mpl.rcParams[name] == _SETTINGS[name] for name in larger)
            mpl.rcParams.update(dict.fromkeys(larger * is_ours, "medium"))
        mpl.rcParams.update(_ALWAYS)
        if mpl.rcParams["text.usetex"] and not shutil.which("latex"):
            raise InputError("style: text.usetex is set, and LaTeX is not installed. Install it, or unset that.")
        if isinstance(shades := mpl.rcParams["image.cmap"], str) and shades not in mpl.colormaps:
            raise InputError(f"style: image.cmap '{shades}' is no colour map. {suggest(shades, list(mpl.colormaps))}")
        yield


class Figure(matplotlib.figure.Figure):
    """A figure that keeps the style in which it was made, and shows in a notebook without pyplot.

    If it is `exact`, no setting crops the files that are saved of it.
    """

    def __init__(self, *args: Any, exact: bool = False, **options: Any) -> None:
        super().__init__(*args, **options)
        self.settings: dict[Any, Any] = {name: mpl.rcParams[name] for name in mpl.rcParams if "backend" not in name}
        self._cropping: dict[Any, Any] = {"savefig.bbox": None} if exact else {}
        self.settings |= self._cropping

    def draw(self, renderer: Any) -> None:
        with _settings(self.settings):
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        """Fonts are chosen and embedded after drawing. How to save is the caller's choice, unless the style says."""
        own = {
            name: value
            for name, value in self.settings.items()
            if not name.startswith("savefig.") or value != _SETTINGS.get(name, mpl.rcParamsDefault[name])
        }
        with _settings(own | self._cropping):
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=110 if self.get_figwidth() > 5 else 170)


def _settings(settings: Mapping[Any, Any]) -> Any:
    """Checking all of Matplotlib's settings again would take longer than comparing them."""
    return mpl.rc_context({name: value for name, value in settings.items() if mpl.rcParams[name] != value})


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = (3.4, 2.8), **subplots: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its Axes as an array (rows, columns). `panel` is in inches. Call it inside `style()`."""
    figure = Figure(figsize=(panel[0] * columns + 0.6, panel[1] * rows + 0.6), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **subplots)


def colour(index: int, count: int = 0) -> str:
    """The colour of a series. More than the style's cycle holds are shades of one scale, in their order."""
    cycle = list(dict.fromkeys(map(to_hex, mpl.rcParams["axes.prop_cycle"].by_key().get("color", COLOURS))))
    if count <= len(cycle):
        return cycle[index % len(cycle)]
    return to_hex(mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])(0.88 * index / (count - 1)))


def inked(shade: Any, share: float) -> str:
    """A colour mixed with a share of the text's."""
    return to_hex(tuple((1 - share) * np.array(to_rgb(shade)) + share * np.array(to_rgb(mpl.rcParams["text.color"]))))


def grey(share: float = 2 / 3) -> str:
    """Between the paper's colour and the text's, which is at 1."""
    paper = mpl.rcParams["figure.facecolor"]
    return inked("white" if paper == "none" else paper, share)


def line_width(ours: float) -> float:
    """What a width in our style is in the present one."""
    return ours * (mpl.rcParams["lines.linewidth"] / _SETTINGS["lines.linewidth"])


def marker_size(ours: float) -> float:
    """Likewise for a symbol's size."""
    return ours * (mpl.rcParams["lines.markersize"] / _SETTINGS["lines.markersize"])


def guide(**look: Any) -> dict[str, Any]:
    """The look of a line that is no data, such as that at 0."""
    return {"color": grey(0.4), "linewidth": line_width(0.7), "linestyle": "-", "marker": "none", "zorder": 0} | look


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
    with _settings(figure.settings if isinstance(figure, Figure) else _ALWAYS):
        figure.savefig(buffer, format=format, metadata=_METADATA[format], **options)
    return buffer.getvalue()


def save(figure: matplotlib.figure.Figure, path: Path) -> Path:
    """Write a PNG, PDF or SVG file, by the name's ending, and make its folder."""
    data = render(figure, picture_format(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
