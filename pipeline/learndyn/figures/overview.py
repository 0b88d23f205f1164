"""The pictures that `learndyn run` leaves beside a store."""

from collections.abc import Collection
from pathlib import Path

import xarray as xr

from learndyn.engine.groups import GROUPS
from learndyn.figures.frame import Frame, compose
from learndyn.figures.layers import quantities
from learndyn.figures.overlaps import MATRICES
from learndyn.figures.pictures import ENOUGH, PlotOptions, picture
from learndyn.figures.style import save, style
from learndyn.model.variables import BOUNDARIES, QUANTITIES
from learndyn.results import layout

# By file name: the variables of which a picture needs one, and what to draw.
PICTURES: dict[str, tuple[Collection[str], PlotOptions]] = {
    "learning_curves": (QUANTITIES.keys() - MATRICES.keys(), PlotOptions()),
    "against_alpha": (("loss",), PlotOptions(kind="parameter", x="alpha", hue="time")),
    "against_hidden": (("specialization",), PlotOptions(kind="parameter", x="hidden")),
    "phase_diagram": (BOUNDARIES, PlotOptions(kind="phase")),
    "field_density": (("field_density",), PlotOptions(var=("field_density",))),
    "two_time": (("correlation", "response"), PlotOptions(kind="two-time")),
    "overlaps": ((*MATRICES,), PlotOptions(kind="overlaps")),
}


def overview(tree: xr.DataTree) -> dict[str, PlotOptions]:
    """Learning curves, and a picture of each further thing that the store holds, by file name."""
    names, groups = set(quantities(tree)), layout.groups(tree)
    found = {stem: options for stem, (needed, options) in PICTURES.items() if not names.isdisjoint(needed)}
    sizes = tree[groups[0]].sizes
    if "best_by" not in tree.attrs or min(sizes.get("alpha", 1), sizes.get("time", 1)) < ENOUGH:
        found.pop("against_alpha", None)  # only regression is read along alpha as often as along time
    if sizes.get("hidden", 1) < ENOUGH:
        found.pop("against_hidden", None)
    found |= {group.replace("/", "_"): PlotOptions(group=group) for group in groups if group not in GROUPS}
    return found or {"plot": PlotOptions()}


def save_overview(tree: xr.DataTree, folder: Path) -> list[Path]:
    """Write the overview as PNG files."""
    with style():
        return [
            save(compose([picture(tree, options)], Frame()), folder / f"{stem}.png")
            for stem, options in overview(tree).items()
        ]
