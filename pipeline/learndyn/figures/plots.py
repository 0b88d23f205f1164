"""`learndyn.plot`: from a user's options to a picture."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from learndyn.config.conditions import axis_name, gather
from learndyn.config.values import number
from learndyn.exceptions import InputError
from learndyn.figures import labels, style
from learndyn.figures.axis_scale import Span
from learndyn.figures.frame import Frame, compose
from learndyn.figures.overview import overview
from learndyn.figures.pictures import PlotOptions, picture
from learndyn.figures.style import Style
from learndyn.figures.users_axes import draw_on, scale_of
from learndyn.results import layout
from learndyn.results.export import unwritable
from learndyn.results.queries import names_in
from learndyn.results.selection import unrounded
from learndyn.results.sources import Store, as_tree

Limits = Sequence[float | None]
_LARGEST = 100  # inches


def plot(
    store: Store,
    *,
    var: str | Iterable[str] | None = None,
    kind: str | None = None,
    x: str | None = None,
    y: str | None = None,
    hue: str | None = None,
    col: str | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    group: str | None = None,
    log_x: bool | None = None,
    log_y: bool | None = None,
    out: str | os.PathLike[str] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
    title: str | None = None,
    caption: str | bool | None = None,
    figsize: float | Sequence[float] | None = None,
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    clim: Limits | None = None,
    style: Style | None = None,
    **values: Any,
) -> matplotlib.figure.Figure:
    """Draw a store, theory and simulation together. With no options, this is the overview that `run` leaves.

    Parameters
    ----------
    store
        A store's path, or what a function of learndyn returned.
    var
        The quantity. Several make rows of panels.
    kind
        ``"curves"``, ``"parameter"``, ``"heatmap"``, ``"phase"``, ``"phase-ratio"``, ``"two-time"`` or
        ``"overlaps"``. By default, what the other options imply.
    x, y, hue, col
        The axes that run along the abscissa, up a heat map, through the colours and through the panels. Any
        other axis is held at one value, which the picture names. ``x="1/N"`` adds a fit, and the theory at 0.
    where, **values
        Filters on parameters and time, as in `query`.
    group
        ``"theory"`` or ``"simulation"``, to draw only that; or the name of a search.
    log_x, log_y
        By default, the scale that suits the values.
    out
        A PNG, PDF or SVG file to write.
    ax
        Matplotlib Axes to draw on, one for each panel. The picture then follows your Matplotlib settings, and has
        a title and a caption only if you ask for them.
    title, caption
        Your text in place of ours, with mathematics between dollars. ``""`` or False leaves it out.
    figsize
        The width and height in inches, or the width alone.
    xlim, ylim, clim
        The limits of the axes, and of a heat map's colours, as (low, high). An end that is None is left as it is.
    style
        ``"current"`` follows your Matplotlib settings. A style's name, an .mplstyle file, a dict of settings, or
        a list of these is laid over them. The default is ``"learndyn"``, which ignores them.

    Returns
    -------
    matplotlib.figure.Figure
        It shows in a notebook as the value of a cell, and is not known to pyplot. With `ax`, it is your figure.
    """
    tree = as_tree(store)
    looks: dict[str, Any] = {"ax": ax, "title": title, "caption": caption, "figsize": figsize, "style": style}
    looks |= {"xlim": xlim, "ylim": ylim, "clim": clim}
    for name in layout.keywords(tree).keys() & looks.keys():  # a keyword of the user's function stays a filter
        if looks[name] is not None:
            values[name] = looks.pop(name)
    roles = {"x": x, "y": y, "hue": hue, "col": col}
    return draw(
        tree, out, values, var=var, kind=kind, where=where, group=group, log_x=log_x, log_y=log_y, **roles, **looks
    )


def _numbers(given: Any) -> list[float | None]:
    """From a number or several, or from text such as "3.4,2.5" or "0:". Empty if it is none of these."""
    items = re.split(r"[,:x×]", given) if isinstance(given, str) else given if np.iterable(given) else [given]
    try:
        return [None if item is None or not str(item).strip() else number(item) for item in items]
    except ValueError:
        return []


def _span(name: str, log: bool | None, limits: Any) -> Span:
    if limits is None:
        return Span(log)
    if len(ends := _numbers(limits)) != 2:
        example = "0.1:0.5, or 0.1:" if isinstance(limits, str) else "(0.1, 0.5), or (0.1, None)"
        raise InputError(
            f"{name}: {limits!r} is not a lower and an upper limit. Write them as {example} for one alone."
        )
    if None not in ends and not ends[0] < ends[1]:  # type: ignore[operator]
        raise InputError(f"{name}: the lower limit must come first, and be below the upper.")
    low, high = (end if end is not None and math.isfinite(end) else None for end in ends)
    if any(end is not None and end <= 0 for end in (low, high)):
        if log:
            raise InputError(f"{name}: a log scale has no place for 0 and below. Give limits above 0.")
        log = False
    return Span(log, low, high)


def _size(figsize: Any) -> list[Any]:
    sizes = _numbers(figsize)
    if not 1 <= len(sizes) <= 2 or not sizes[0] or not all(size is None or 0 < size <= _LARGEST for size in sizes):
        raise InputError(
            f"figsize: {figsize!r} is not a size. Give the width and the height, or the width alone, "
            f"in inches and at most {_LARGEST}."
        )
    return sizes


def _text(name: str, given: Any) -> str | None:
    if given is None or given is True:
        return None
    if given is not False and not isinstance(given, str):
        raise InputError(f"{name}: must be text, or False for none.")
    return labels.with_maths(name, given or "")


def _axes(ax: Any) -> np.ndarray:
    axes = np.array(list(ax.values()) if isinstance(ax, Mapping) else list(ax) if np.iterable(ax) else [ax], object)
    if not axes.size or not all(isinstance(one, Axes) for one in axes.flat):
        raise InputError("ax: must be Matplotlib Axes, one or several, as subplots() returns them.")
    if len(set(axes.flat)) < axes.size or len({one.get_figure(root=True) for one in axes.flat}) > 1:
        raise InputError("ax: must be different Axes of one figure.")
    return axes


def draw(tree: xr.DataTree, out: str | os.PathLike[str] | None, values: Mapping[str, Any], **given: Any) -> Any:
    """`plot`, with the filters in `values` kept apart from its other arguments, whatever their names."""
    path = None if out is None else Path(out).expanduser()
    if path:
        style.picture_format(path)
    get, own = given.get, layout.keywords(tree)
    axes = None if get("ax") is None else _axes(get("ax"))
    if axes is not None and get("figsize") is not None:
        raise InputError("figsize: has no meaning with ax, whose figure has a size already. Leave it out.")
    size = [] if get("figsize") is None else _size(get("figsize"))
    x, y, hue, col = (get(role) and axis_name(given[role], own) for role in ("x", "y", "hue", "col"))
    log_x, log_y = (
        get(f"log_{letter}") if axes is None else scale_of(axes, letter, get(f"log_{letter}")) for letter in "xy"
    )
    spans = _span("xlim", log_x, get("xlim")), _span("ylim", log_y, get("ylim")), _span("clim", None, get("clim"))
    conditions = tuple(unrounded(tree, gather(get("where"), values, own)))
    options = PlotOptions(tuple(names_in(get("var"))), get("kind"), x, y, hue, col, conditions, get("group"), *spans)

    usual = style.OURS if axes is None else style.CURRENT
    with style.style(usual if get("style") is None else given["style"]):
        frame = Frame(_text("title", get("title")), _text("caption", get("caption")), *size)
        if axes is not None:
            facets = picture(tree, options)
            title = facets.title if get("title") is True else frame.title
            draw_on(axes, facets, Frame(title, "" if get("caption") is None else frame.caption), *spans[:2])
            figure = axes.flat[0].get_figure(root=True)
        else:
            is_overview = options == PlotOptions() and not (size or frame.title or frame.caption)
            wanted = overview(tree).values() if is_overview else [options]
            figure = compose([picture(tree, one) for one in wanted], frame)
        if path:
            try:
                style.save(figure, path)
            except OSError as error:
                raise unwritable(path, error) from None
    return figure
