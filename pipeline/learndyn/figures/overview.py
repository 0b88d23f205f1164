"""The pictures that `learndyn run` leaves beside a store."""

from pathlib import Path

import xarray as xr

from learndyn.figures.frame import Frame, compose
from learndyn.figures.pictures import ENOUGH, PlotOptions, picture
from learndyn.figures.style import save, style
from learndyn.results import layout

# By file name: the variable that a picture needs, and what to draw.
PICTURES = {
    "learning_curves": ("gen_error", PlotOptions()),
    "against_alpha": ("loss", PlotOptions(kind="parameter", x="alpha", hue="time")),
    "phase_diagram": ("lambda_opt", PlotOptions(kind="phase")),
    "field_density": ("field_density", PlotOptions(var=("field_density",))),
    "two_time": ("correlation", PlotOptions(kind="two-time")),
}


def overview(tree: xr.DataTree) -> dict[str, PlotOptions]:
    """Learning curves, and a picture of each further thing that the store holds, by file name."""
    names = {name for group in tree.children.values() for name in group.data_vars}
    sizes = tree[layout.groups(tree)[0]].sizes
    if "best_by" not in tree.attrs or min(sizes.get("alpha", 1), sizes.get("time", 1)) < ENOUGH:
        names.discard("loss")  # only regression is read along alpha as often as along time
    return {stem: options for stem, (needed, options) in PICTURES.items() if needed in names}


def save_overview(tree: xr.DataTree, folder: Path) -> list[Path]:
    """Write the overview as PNG files."""
    with style():
        return [
            save(compose([picture(tree, options)], Frame()), folder / f"{stem}.png")
            for stem, options in overview(tree).items()
        ]
