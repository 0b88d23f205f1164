"""What several of the figures share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from learndyn.figures.labels import label
from learndyn.figures.marks import key, simulation_points, theory_line
from learndyn.figures.style import BLUE, GREEN, ORANGE, PURPLE, VERMILION, Figure, new_figure


class Look(NamedTuple):
    name: str
    colour: str
    marker: str
    line: Any = "-"

    def key(self) -> Line2D:
        return key(self.name, self.colour, line=self.line, marker=self.marker)


# Symbols and dashes are the paper's, where it has them.
RULES = {
    "hebb": Look("Hebbian", BLUE, "D"),
    "perceptron": Look("perceptron", VERMILION, "^"),
    "adatron": Look("AdaTron", GREEN, "s"),
}
FASTEST = {
    "normalizing": Look("perceptron, rate that holds $J = 1$", ORANGE, "^"),
    "optimal_rate": Look("perceptron, optimal rate", PURPLE, "v", "--"),
    "optimal_rule": Look("optimal rule", BLUE, "o", ":"),
}
TALLEST = 4.0  # the top of a phase portrait


def one_panel() -> tuple[Figure, Axes]:
    picture, ((ax,),) = new_figure(panel=(4.2, 3.2))
    return picture, ax


def error_curves(
    ax: Axes, store: xr.DataTree, dim: str, looks: Mapping[str, Look], every: int, first: int = 0, **where: Any
) -> list[Line2D]:
    """Theory and simulation of E(t) along `dim`, with a symbol at one time in `every`. Returns the legend's keys."""
    theory = store["theory"].dataset
    theory = theory.sel({name: value for name, value in where.items() if name in theory.dims})
    for i, (value, look) in enumerate(looks.items()):
        theory_line(ax, theory.time, theory.gen_error.sel({dim: value}), look.colour, linestyle=look.line)
        staggered = slice(first + i * every // len(looks), None, every)
        runs = store["summary"].dataset.sel({dim: value} | where).isel(time=staggered)
        simulation_points(ax, runs.time, runs.gen_error_mean, runs.gen_error_sem, look.colour, marker=look.marker)
    ax.set(xlabel=label("time"), ylabel=label("gen_error"))
    return [look.key() for look in looks.values()]


def _arrow(ax: Axes, E: np.ndarray, J: np.ndarray, colour: str) -> None:
    """A head part of the way along what is visible of a trajectory."""
    visible = J < TALLEST
    E, J = E[visible], J[visible]
    way = np.r_[0, np.cumsum(np.hypot(np.diff(E) / 0.5, np.diff(J) / TALLEST))] if E.size else np.zeros(1)
    if way[-1] > 0.05:
        tail, tip = ((np.interp(s, way, E), np.interp(s, way, J)) for s in 0.3 * way[-1] + np.array([0, 0.004]))
        head = {"arrowstyle": "-|>", "color": colour, "linewidth": 0.6, "mutation_scale": 8, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tip, tail, arrowprops=head)


def portrait(store: xr.DataTree, colour: str) -> tuple[Figure, Axes]:
    """Every trajectory of the store in the (E, J) plane."""
    picture, ax = one_panel()
    theory = store["theory"].dataset.transpose(..., "time")
    shape = (-1, theory.sizes["time"])
    for E, J in zip(theory.gen_error.values.reshape(shape), theory.Q.values.reshape(shape) ** 0.5, strict=True):
        ax.plot(E, J, color=colour, linewidth=0.8)
        _arrow(ax, E, J, colour)
    ax.set(xlim=(0, 0.5), ylim=(0, TALLEST), xlabel=label("gen_error"), ylabel="length $J$")
    return picture, ax
