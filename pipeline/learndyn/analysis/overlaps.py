"""`overlap` and `abs_overlap`, which follow from R and Q."""

from collections.abc import Collection

import xarray as xr

from learndyn.model.variables import OVERLAPS, VARIABLES


def with_overlaps(dataset: xr.Dataset, keywords: Collection[str]) -> xr.Dataset:
    """They are NaN at J = 0, which has no direction. One that is among the `keywords` of a function is left out."""
    Q = dataset["Q"].where(dataset["Q"] > 0)
    overlap = (dataset["R"] / Q**0.5).clip(-1, 1)
    found = {"overlap": overlap, "abs_overlap": abs(overlap)}
    if "R_uncertainty" in dataset:  # how the errors of R and Q go together is not known, so this is the worst case
        error = dataset["R_uncertainty"] / Q**0.5 + abs(overlap) * dataset["Q_uncertainty"] / (2 * Q)
        found |= {f"{name}_uncertainty": error for name in OVERLAPS}
    names = [name for name in found if {name, name.removesuffix("_uncertainty")}.isdisjoint(keywords)]
    return dataset.assign({name: (Q.dims, found[name].data, VARIABLES[name].attributes) for name in names})
