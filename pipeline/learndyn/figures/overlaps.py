"""A committee machine's overlaps, for every pair of units: Q among the student's, and R with the teacher's."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from learndyn.figures.axis_scale import Span
from learndyn.figures.curves import Curves
from learndyn.figures.layers import VALUE, Layer
from learndyn.figures.view import View

MATRICES = {"Q_matrix": ("unit", "other_unit"), "R_matrix": ("unit", "teacher_unit")}
MOST_UNITS = 12
_MOST_NAMED = 7  # series, which is what a cycle of colours tells apart


class Overlaps(Curves):
    """Each pair has a colour if they are few. Otherwise Q has two, and R one for each of the teacher's units."""

    def __init__(self, view: View, names: Sequence[str], across: Span, up: Span) -> None:
        super().__init__(view, names, across, up)
        self.pairs = [self._pairs(name, layers) for name, layers in zip(names, view.layers, strict=True)]
        are_few = sum(map(len, self.pairs)) <= _MOST_NAMED
        self.pair_names = [
            [self._name(name, pair, are_few) for pair in pairs] for name, pairs in zip(names, self.pairs, strict=True)
        ]
        self.headings = list(dict.fromkeys(name for own in self.pair_names for name in own))

    def _pairs(self, name: str, layers: Sequence[Layer]) -> list[dict[str, int]]:
        """Those that exist in some panel. Q is symmetric, so a pair counts once."""
        dims = MATRICES[name]
        first, second = (self.view.axes[dim].tolist() for dim in dims)
        known = [np.isfinite(layer.data[VALUE].transpose(*dims, ...).values) for layer in layers]
        return [
            dict(zip(dims, (i, j), strict=True))
            for (i, k), (j, m) in product(enumerate(first), enumerate(second))
            if any(own[i, j].any() for own in known)
            and not (name == "Q_matrix" and m < k and m in first and k in second)
        ]

    def _name(self, name: str, pair: dict[str, int], are_few: bool) -> str:
        k, m = (self.view.axes[dim][at] for dim, at in pair.items())
        if are_few:
            return f"${name[0]}_{{{k}{',' * int(max(k, m) > 9)}{m}}}$"
        if name == "Q_matrix":
            return "$Q_{kk}$" if k == m else r"$Q_{kl}$, $k \neq l$"
        return f"$R_{{k{m}}}$" if len(self.view.axes["teacher_unit"]) <= _MOST_NAMED - 2 else "$R_{km}$"

    def _series(self, layer: Layer, row: int) -> Iterator[tuple[Layer, int | None]]:
        for pair, name in zip(self.pairs[row], self.pair_names[row], strict=True):
            yield layer.isel(pair), self.headings.index(name)
