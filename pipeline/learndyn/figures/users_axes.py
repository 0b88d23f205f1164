"""Draw a picture on Axes of a user's figure, and keep what they have set or drawn there."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from learndyn.exceptions import InputError
from learndyn.figures import labels
from learndyn.figures.axis_scale import Span
from learndyn.figures.facets import Facets
from learndyn.figures.frame import (
    Frame,
    add_legend,
    caption_size,
    caption_text,
    fit_labels,
    font_points,
    inches,
    label_once,
    legend_within,
    panels_counted,
    title_of,
)
from learndyn.figures.style import grey
from learndyn.figures.ticks import TickLabels

logger = logging.getLogger("learndyn")

_OUR_LIMITS: WeakKeyDictionary[Axis, tuple[float, float]] = WeakKeyDictionary()  # to tell them from the user's


def _sharing(ax: Axes, letter: str) -> list[Axes]:
    return getattr(ax, f"get_shared_{letter}_axes")().get_siblings(ax)


def scale_of(axes: np.ndarray, letter: str, asked: bool | None) -> bool | None:
    """Whether an axis is to be logarithmic. One that the user made so, or that shows something, keeps its scale."""
    if asked is not None:
        return asked
    if any(getattr(ax, f"get_{letter}scale")() == "log" for ax in axes.flat):
        return True
    return False if any(other.has_data() for ax in axes.flat for other in _sharing(ax, letter)) else None


@contextmanager
def _keeping_limits(panels: Sequence[Axes], letter: str, asked: Span) -> Iterator[None]:
    """Limits that the user set stay, and others only widen, so that nothing drawn earlier is lost."""
    before = {}
    for ax in panels:
        axis, limits, sharing = getattr(ax, f"{letter}axis"), getattr(ax, f"get_{letter}lim")(), _sharing(ax, letter)
        is_ours = any(_OUR_LIMITS.get(getattr(other, f"{letter}axis")) == limits for other in sharing)
        is_set = not (is_ours or getattr(ax, f"get_autoscale{letter}_on")())
        if is_set or any(other.has_data() for other in sharing):
            before[ax] = limits, is_set, _apart(axis)
        if not is_set:
            ax.autoscale(axis="x" if letter == "x" else "y")
    yield
    for ax in panels:
        axis, now = getattr(ax, f"{letter}axis"), getattr(ax, f"get_{letter}lim")()
        limits, is_set, apart = before.get(ax, (now, False, {}))
        if apart and apart != _apart(axis):
            logger.warning(
                f"learndyn plot: the {letter} axis had other places for {' and '.join(apart.values())}, so the earlier "
                "marks there now seem to be at numbers. Merge the stores, and draw them at once"
            )
        low, high = limits if is_set else (min(*limits, *now), max(*limits, *now))
        low = now[0] if low <= 0 and axis.get_scale() == "log" else low
        if (low, high) != now:
            ends = low if asked.low is None else asked.low, high if asked.high is None else asked.high
            ax.set(**{f"{letter}lim": ends})
        _OUR_LIMITS.pop(axis, None)
        if not is_set and asked.low is None and asked.high is None:
            _OUR_LIMITS[axis] = getattr(ax, f"get_{letter}lim")()


def _apart(axis: Axis) -> dict[float, str]:
    formatter = axis.get_major_formatter()
    return formatter.apart if isinstance(formatter, TickLabels) else {}


def _place_legend(panels: Sequence[Axes], keys: Sequence[Artist], can_grow: bool) -> None:
    """Outside the panels it would disturb the user's layout. So it shrinks, and then the axis makes room for it."""
    compact = {
        "fontsize": 0.85 * font_points(mpl.rcParams["legend.fontsize"]),
        "handlelength": 1.5,
        "labelspacing": 0.25,
    }
    if legend_within(panels, keys) or legend_within(panels, keys, **compact):
        return
    ax, limits = panels[0], panels[0].get_ylim()
    for top in (
        (ax.transAxes - ax.transData).transform([(0, 1.25), (0, 1.5), (0, 1.8), (0, 2.2)])[:, 1] if can_grow else ()
    ):
        ax.set_ylim(top=top)
        if legend_within(panels, keys, **compact):
            _OUR_LIMITS[ax.yaxis] = ax.get_ylim()
            return
        ax.set_ylim(limits)
    add_legend(ax, keys, loc="best", **compact).set_in_layout(False)
    logger.warning("learndyn plot: the legend finds no free place. Move it with ax.legend(...), or widen ylim")


def draw_on(axes: np.ndarray, facets: Facets, frame: Frame, across: Span, up: Span) -> None:
    """Draw on a user's Axes, row by row. Nothing is added to their figure but a heat map's colour bar."""
    rows, columns = facets.shape
    if axes.size != rows * columns:
        raise InputError(
            f"ax: this picture has {panels_counted(rows * columns)}{facets.why_several}, and {axes.size} Axes "
            f"{'is' if axes.size == 1 else 'are'} given. Pass those of subplots({rows}, {columns})"
            + (", or select less." if axes.size < rows * columns else ", or name an axis with col.")
        )
    panels = axes.ravel().tolist()
    theirs = [{"title": title_of(ax), "xlabel": ax.get_xlabel(), "ylabel": ax.get_ylabel()} for ax in panels]
    with _keeping_limits(panels, "x", across), _keeping_limits(panels, "y", up):
        keys = facets.draw(axes.reshape(facets.shape))
    label_once(panels, link=False)
    fit_labels(panels)
    for ax, texts in zip(panels, theirs, strict=True):
        ax.set(**{name: text for name, text in texts.items() if text})
    first, last = panels[0], min(panels, key=lambda ax: (round(ax.bbox.y0), ax.bbox.x0))
    if frame.title:
        heading = title_of(first) * (len(panels) > 1)
        size = font_points(mpl.rcParams["axes.titlesize"])
        first.set_title(f"{labels.wrapped(frame.title, inches(first)[0], size)}\n{heading}".strip())
    if caption := caption_text(facets, frame, (max(ax.bbox.x1 for ax in panels) - last.bbox.x0) / last.figure.dpi):
        look = {"va": "top", "size": caption_size(), "color": grey(), "textcoords": "offset points"}
        last.annotate(caption, (0, 0), (0, -4), xycoords=("axes fraction", last.xaxis.label), **look)

    # As artists of the Axes, the entries are there for the user's own call of `legend` too.
    known = set(first.get_legend_handles_labels()[1])
    for key in {key.get_label(): key for key in keys if key.get_label() not in known}.values():
        first.add_artist(key).set_in_layout(False)
    if keys:
        can_grow = len(panels) == 1 and first.yaxis in _OUR_LIMITS and not _apart(first.yaxis)
        _place_legend(panels, first.get_legend_handles_labels()[0], can_grow and len(_sharing(first, "y")) == 1)
