"""`overlap` and `abs_overlap`, which follow from R and Q."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from learndyn.model.variables import OVERLAPS, VARIABLES

if TYPE_CHECKING:
    import xarray as xr


def overlaps(arrays: Mapping[Any, Any]) -> dict[str, Any]:
    """Both, with their uncertainties if R and Q have any. They are NaN at J = 0, which has no direction."""
    Q = np.where(arrays["Q"] > 0, arrays["Q"], np.nan)
    overlap = arrays["R"] / Q**0.5
    overlap = np.where(abs(overlap) < 1 + 1e-9, overlap.clip(-1, 1), overlap)  # for clusters it reaches `separation`
    found = {"overlap": overlap, "abs_overlap": abs(overlap)}
    if "R_uncertainty" in arrays:  # how the errors of R and Q go together is not known, so this is the worst case
        error = arrays["R_uncertainty"] / Q**0.5 + abs(overlap) * arrays["Q_uncertainty"] / (2 * Q)
        found |= {f"{name}_uncertainty": error for name in OVERLAPS}
    return found


def with_overlaps(dataset: xr.Dataset, keywords: Collection[str]) -> xr.Dataset:
    """One that is among the `keywords` of a function is left out."""
    found = overlaps({name: variable.data for name, variable in dataset.data_vars.items()})
    names = [name for name in found if {name, name.removesuffix("_uncertainty")}.isdisjoint(keywords)]
    return dataset.assign({name: (dataset["Q"].dims, found[name], VARIABLES[name].attributes) for name in names})
