"""Put a picture on paper: its panels, legend, title and caption, in a figure of ours or on a user's Axes."""

import logging
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from learndyn.exceptions import InputError
from learndyn.figures import labels
from learndyn.figures.facets import Facets
from learndyn.figures.style import Figure, grey

logger = logging.getLogger("learndyn")

# Lengths in em, the size of the style's font.
_NARROWEST_FIGURE, _NARROWEST_PANEL, _SMALLEST_AXES = 48, 12, 3
_WIDEST = 4  # panels in a row
_PAD = 0.05  # inches
_PLACES: Any = (
    "upper right",
    "upper left",
    "lower left",
    "lower right",
    "upper center",
    "lower center",
    "center right",
)


@dataclass(frozen=True)
class Frame:
    """What surrounds the panels. Text is ready for Matplotlib; None is ours, and "" is none. Sizes are in inches."""

    title: str | None = None
    caption: str | None = None
    width: float | None = None
    height: float | None = None


class NoRoomError(InputError):
    """The size that was asked for cannot hold the picture."""


def _em() -> float:
    return mpl.rcParams["font.size"] / 72


def font_points(size: str | float) -> float:
    return FontProperties(size=size).get_size_in_points()


def inches(artist: Artist) -> np.ndarray:
    return np.array(artist.get_window_extent().size) / artist.figure.dpi


def title_of(ax: Axes) -> str:
    return ax.get_title(mpl.rcParams["axes.titlelocation"])


def caption_size() -> float:
    return mpl.rcParams["font.size"] * 8 / 9


def _title(facets: Facets, frame: Frame, width: float) -> str:
    text = facets.title if frame.title is None else frame.title
    return labels.wrapped(text, width, font_points(mpl.rcParams["figure.titlesize"]))


def caption_text(facets: Facets, frame: Frame, width: float) -> str:
    if frame.caption is not None and facets.omissions:
        logger.warning(f"learndyn plot: {facets.omissions}")
    return labels.wrapped(facets.caption if frame.caption is None else frame.caption, width, caption_size())


def _grid(shape: tuple[int, int], most: int = _WIDEST) -> np.ndarray:
    """Which panel goes where, and -1 for none. A long single row is wrapped, and several long rows become columns."""
    rows, columns = shape
    panels = np.arange(rows * columns)
    if rows > 1 and columns <= most:
        return panels.reshape(shape)
    if rows > 1:
        return panels.reshape(shape).T if rows <= most else panels[:, None]
    lines = math.ceil(columns / most)
    return np.append(panels, [-1] * (-columns % lines)).astype(int).reshape(lines, -1)


def _natural_grid(facets: Facets) -> np.ndarray:
    return _grid(facets.shape, _WIDEST if facets.shape[0] == 1 else facets.shape[1])


def _natural_size(facets: Facets, frame: Frame) -> tuple[float, float]:
    rows, columns = (grid := _natural_grid(facets)).shape
    scale, fonts = 1.35 if grid.size == 1 else 1.0, _em() * 8
    width = max(fonts * (scale * facets.panel[0] * columns + facets.beside + 0.5), _NARROWEST_FIGURE * _em())
    caption = labels.wrapped(facets.caption if frame.caption is None else frame.caption, width, caption_size())
    return width, fonts * (scale * facets.panel[1] * rows + 0.65 + 0.145 * len(caption.splitlines()))


def _neighbour(ax: Axes, panels: Sequence[Axes], right: int, up: int) -> Axes | None:
    """The nearest panel in a direction, in the same row or column."""
    steps = np.array([other.get_position(original=True).p0 for other in panels]) - ax.get_position(original=True).p0
    along, across = steps @ (right, up), steps @ (up, right)
    found = [i for i in np.argsort(along) if along[i] > 1e-6 > abs(across[i]) and panels[i].figure is ax.figure]
    return panels[found[0]] if found else None


def label_once(panels: Sequence[Axes], link: bool) -> None:
    """Leave out the labels that a neighbour has too. With `link`, equal vertical axes become one."""
    texts = {ax: (title_of(ax), ax.get_xlabel(), ax.get_ylabel()) for ax in panels}
    for ax, (title, xlabel, ylabel) in texts.items():
        above, below, left = (_neighbour(ax, panels, *direction) for direction in ((0, 1), (0, -1), (-1, 0)))
        if above and texts[above][0] == title:
            ax.set_title("")
        if below and texts[below][1] == xlabel:
            ax.set_xlabel("")
        if left and texts[left][2] == ylabel:
            ax.set_ylabel("")
            is_same = (left.get_ylim(), left.get_yscale()) == (ax.get_ylim(), ax.get_yscale())
            if link and is_same and ax.has_data() and left.has_data():
                if not ax.get_shared_y_axes().joined(ax, left):
                    ax.sharey(left)
                ax.tick_params(labelleft=False)


def _draw(host: Any, facets: Facets, grid: np.ndarray) -> tuple[list[Axes], list[Artist]]:
    """The panels, drawn in a figure of ours, and the legend's entries."""
    cells = host.add_gridspec(*grid.shape)
    panels = [host.add_subplot(cells[*np.argwhere(grid == index)[0]]) for index in range(grid.max() + 1)]
    keys = facets.draw(np.array(panels).reshape(facets.shape))
    label_once(panels, link=True)
    host.align_ylabels()
    return panels, list({key.get_label(): key for key in keys}.values())


def add_legend(host: Any, keys: Sequence[Artist], **look: Any) -> Legend:
    return host.legend(keys, [key.get_label() for key in keys], **look)


def _write(host: Any, facets: Facets, frame: Frame, width: float) -> tuple[Text, Text]:
    look = {"ha": "left", "size": caption_size(), "color": grey(), "linespacing": 1.3}
    title = host.suptitle(_title(facets, frame, width))
    caption = host.supxlabel(caption_text(facets, frame, width), x=0.08 / width, **look)
    for text in (title, caption):
        text.set_in_layout(bool(text.get_text()))
    return title, caption


def _shorten(text: Text, room: float) -> None:
    """Fit a label into so many inches: without the words that its symbol repeats, and in several lines."""
    words, size = text.get_text().replace("\n", " "), float(text.get_fontsize())
    if labels.width(words, size) > room:
        text.set_text(labels.wrapped(labels.brief(words), room, size))


def fit_labels(panels: Sequence[Axes]) -> None:
    """Keep each panel's labels within its own width and height, and words along an axis apart."""
    for ax in panels:
        width, height = inches(ax)
        title = title_of(ax)
        if labels.width(title, size := font_points(mpl.rcParams["axes.titlesize"])) > width:
            ax.set_title(labels.wrapped(title, width, size))
        _shorten(ax.xaxis.label, width + _em())
        _shorten(ax.yaxis.label, height + _em())
        if isinstance(ax.xaxis.get_major_locator(), FixedLocator) and len(ax.get_xticks()) > 1:
            _fit_words(ax)


def _fit_words(ax: Axes) -> None:
    """Words along the horizontal axis go into several lines, or upright if that is not enough."""
    texts = ax.get_xticklabels()
    room, size = inches(ax)[0] / np.ptp(ax.get_xlim()), float(texts[0].get_fontsize())
    words = [text.get_text().replace("\n", " ") for text in texts]
    is_flat = all(labels.width(part, size) <= 0.94 * room for word in words for part in word.split())
    lines = [labels.wrapped(word, room if is_flat else 9 * _em(), size) for word in words]
    ax.set_xticks(ax.get_xticks(), lines, rotation=0 if is_flat else 90, ha="center")


def _ink(ax: Axes) -> np.ndarray:
    """Points of the page along all that a panel shows. Lines that are no data lie at the bottom, and do not count."""
    lines = [line for line in ax.lines if line.get_zorder() > 0]
    points = [line.get_transform().transform(line.get_xydata()) for line in lines]
    joined = [own for own, line in zip(points, lines, strict=True) if line.get_linestyle() != "None"]
    for shapes in ax.collections:
        points.append(shapes.get_offset_transform().transform(shapes.get_offsets()))
        joined += [shapes.get_transform().transform(path.vertices) for path in shapes.get_paths()]
    for other in (*ax.texts, *ax.images, *(patch for patch in ax.patches if patch.get_in_layout())):
        joined.append(other.get_window_extent().corners()[[0, 1, 3, 2, 0, 3]])
    with np.errstate(invalid="ignore"):
        points += [np.linspace(own[:-1], own[1:], 2 + 400 // len(own)).reshape(-1, 2) for own in joined if len(own) > 1]
    return np.concatenate([np.zeros((0, 2)), *points])


def legend_within(panels: Sequence[Axes], keys: Sequence[Artist], **look: Any) -> bool:
    """Put the legend on a panel where it hides nothing, if there is such a place."""
    if not mpl.rcParams["legend.frameon"]:  # it still has to cover such a line
        look |= {"frameon": True, "edgecolor": "none", "framealpha": 1}
    for columns, ax in product((1, 2), panels):
        legend, ink = add_legend(ax, keys, loc=_PLACES[0], ncols=columns, columnspacing=1, **look), _ink(ax)
        legend.set_in_layout(False)
        for place in _PLACES:
            legend.set_loc(place)
            box = legend.get_window_extent()
            if not (ax.bbox.contains(*box.p0) and ax.bbox.contains(*box.p1)):
                break
            if not box.padded(mpl.rcParams["lines.markersize"] * ax.figure.dpi / 144).count_contains(ink):
                return True
        legend.remove()
    return False


def _legend_below(figure: Figure, keys: Sequence[Artist], width: float) -> Legend:
    """In as few rows as fit the width."""
    room = width - 2 * _PAD - 4 * _em()
    keys = [key for key in keys if str(key.get_label()).strip()]
    for key in keys:
        key.set_label(
            labels.wrapped(str(key.get_label()).replace("\n", " "), room, font_points(mpl.rcParams["legend.fontsize"]))
        )
    for columns in sorted({math.ceil(len(keys) / rows) for rows in range(1, len(keys) + 1)}, reverse=True):
        legend = add_legend(figure, keys, loc="lower center", ncols=columns, columnspacing=1, borderaxespad=0)
        if columns == 1 or inches(legend)[0] <= width - 2 * _PAD:
            break
        legend.remove()
    return legend


def _lay_out(figure: Figure) -> bool:
    """Whether the panels have room."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    return not any("collapsed" in str(warning.message) for warning in caught)


def _sized(facets: Facets, frame: Frame, width: float) -> Figure:
    """A figure of the given width. The legend goes on a panel if it hides nothing there, and else below them."""
    rows, columns = (grid := _grid(facets.shape, max(int((width / _em() - 4) / _NARROWEST_PANEL), 1))).shape
    panel = (
        min(0.85 * facets.panel[1] / facets.panel[0] * width / columns, 22 * _em()) + (2 + 1.5 * (columns > 1)) * _em()
    )
    figure = Figure(figsize=(width, frame.height or rows * panel), layout="constrained", exact=True)
    panels, keys = _draw(figure, facets, grid)
    title, caption = _write(figure, facets, frame, width)
    above, below = (inches(text)[1] + 2 * _PAD if text.get_text() else 0 for text in (title, caption))

    def arrange(legend: float) -> bool:
        height = frame.height or round(rows * panel + above + below + legend + 1.5 * _em(), 2)
        figure.set_figheight(height)
        if legend >= height:
            return False
        figure.get_layout_engine().set(rect=(0, legend / height, 1, 1 - legend / height))  # type: ignore[union-attr, call-arg]
        for _ in range(2):  # shorter labels leave more room, and labels in two lines less
            _lay_out(figure)
            fit_labels(figure.axes)
        return _lay_out(figure) and all(inches(ax).min() >= _SMALLEST_AXES * _em() for ax in panels)

    fits = arrange(0)
    if fits and keys and not legend_within(panels, keys):
        legend = _legend_below(figure, keys, width)
        fits = arrange(inches(legend)[1] + _PAD)
        legend.set_bbox_to_anchor((width / 2, max(below, _PAD)), figure.dpi_scale_trans)
    if not fits:
        size = f"{width:g} × {frame.height:g}" if frame.height else f"{width:g}"
        mend = "Give the width alone, leave out the title and caption," if frame.height else "Make it wider,"
        raise NoRoomError(
            f"figsize: {size} inches leave no room for {panels_counted(len(panels))} with "
            f"{mpl.rcParams['font.size']:g} pt text. {mend} or select less."
        )
    return figure


def panels_counted(panels: int) -> str:
    return f"{panels} panel{'s' * (panels > 1)}"


def compose(pictures: Sequence[Facets], frame: Frame) -> Figure:
    """A figure of one picture, or of several above each other. Call it inside `style()`."""
    if frame.width:
        return _sized(pictures[0], frame, frame.width)
    if len(pictures) == 1 and (size := list(mpl.rcParams["figure.figsize"])) != mpl.rcParamsDefault["figure.figsize"]:
        try:
            return _sized(pictures[0], replace(frame, height=size[1]), size[0])
        except NoRoomError:  # a style's size is meant for one plain panel
            return _sized(pictures[0], frame, size[0])
    widths, heights = zip(*(_natural_size(facets, frame) for facets in pictures), strict=True)
    figure = Figure(figsize=(max(widths), sum(heights)), layout="constrained")
    hosts: Any = [figure] if len(pictures) == 1 else figure.subfigures(len(pictures), height_ratios=heights)
    for host, facets in zip(hosts, pictures, strict=True):
        _, keys = _draw(host, facets, _natural_grid(facets))
        _write(host, facets, frame, max(widths))
        if keys:
            add_legend(host, keys, loc="outside right center")
    return figure
