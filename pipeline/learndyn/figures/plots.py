"""`learndyn.plot`: from a user's options to a picture."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from learndyn.figures.facets import compose
from learndyn.figures.overview import overview
from learndyn.figures.pictures import PlotOptions, picture
from learndyn.figures.style import Figure, picture_format, save
from learndyn.results import layout
from learndyn.results.conditions import axis_name, gather
from learndyn.results.export import unwritable
from learndyn.results.queries import names_in


def plot(
    store: layout.Store,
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
    **values: Any,
) -> Figure:
    """Draw a store, theory and simulation together. With no options, this is the overview that `run` leaves.

    Parameters
    ----------
    store
        A store's path, or what `open`, `run` or `merge` returned.
    var
        The quantity. Several make rows of panels.
    kind
        ``"curves"``, ``"parameter"``, ``"heatmap"``, ``"phase"``, ``"phase-ratio"`` or ``"two-time"``. By default,
        what the other options imply.
    x, y, hue, col
        The axes that run along the abscissa, up a heat map, through the colours and through the panels. Any
        other axis is held at one value, which the picture names.
    where, **values
        Filters on parameters and time, as in `query`.
    group
        ``"theory"`` or ``"simulation"``, to draw only that.
    log_x, log_y
        By default, the scale that suits the values.
    out
        A PNG, PDF or SVG file to write.

    Returns
    -------
    matplotlib.figure.Figure
        It shows in a notebook as the value of a cell, and is not known to pyplot.
    """
    tree = layout.as_tree(store)
    path = None if out is None else Path(out).expanduser()
    if path:
        picture_format(path)
    own = layout.keywords(tree)
    x, y, hue, col = (name and axis_name(name, own) for name in (x, y, hue, col))
    options = PlotOptions(
        tuple(names_in(var)), kind, x, y, hue, col, tuple(gather(where, values, own)), group, log_x, log_y
    )
    figure = compose(*overview(tree).values()) if options == PlotOptions() else compose(picture(tree, options))
    if path:
        try:
            save(figure, path)
        except OSError as error:
            raise unwritable(path, error) from None
    return figure
