"""Aspect 1 of the paper: overtraining of the generalization error."""

import numpy as np
import xarray as xr

from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, agree, compare


@claim("Fig. 1", stated="symbols on the lines")
def fig01_simulation(wlt_fig01: xr.DataTree) -> Finding:
    """Simulations of batch Adaline follow the theory's generalization error at every time."""
    summary = wlt_fig01["summary"].dataset
    return agree(summary.gen_error_z, int(summary.n_seeds.min()), "Every time and weight decay of Fig. 1.")


@claim("Aspect 1", stated="λ_opt = π/2 − 1 = 0.570796")
def lambda_opt(wlt_fig01_inset: xr.DataTree) -> Finding:
    """At T = 0 the best weight decay does not depend on α."""
    return compare(wlt_fig01_inset["phase"].dataset.lambda_opt.sel(temperature=0), np.pi / 2 - 1, atol=1e-6)
