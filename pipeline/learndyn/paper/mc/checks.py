"""What several of the claims share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from learndyn.complete_set import flow_field
from learndyn.paper.findings import Finding, agree, known, listed, mean_and_error, saying, summary_agrees
from learndyn.paper.mc.laws import NAMES

# Places in the (E, J) plane, and a learning rate that is not special.
E, J = (axis.ravel() for axis in np.meshgrid(np.linspace(0.02, 0.48, 12), [0.3, 1.0, 4.0]))
ETA = 0.7
PLANE = f"at {E.size} places with 0.02 ≤ E ≤ 0.48 and 0.3 ≤ J ≤ 4, for η = {ETA}"


def by_rule(values: Any, style: str = ".3g", rules: Iterable[str] = NAMES) -> str:
    """A value for each rule, with the rule's name in brackets."""
    return ", ".join(f"{value:{style}} ({NAMES[rule]})" for value, rule in zip(known(values), rules, strict=True))


def follows_theory(store: xr.DataTree, evidence: str, names: Sequence[str] = ("gen_error",), **where: Any) -> Finding:
    """Whether the simulations agree with the theory at every time after the start."""
    summary = store["summary"].dataset.drop_sel(time=0, errors="ignore").sel(where)
    return summary_agrees(summary, names, evidence)


def z_score(differences: xr.DataArray) -> xr.DataArray:
    """The mean over seeds, in standard errors."""
    mean, error = mean_and_error(differences)
    return mean / error


def falls_as_root(samples: Sequence[xr.DataArray], evidence: str) -> Finding:
    """Whether the standard deviation over seeds of each (N, seed) array falls as N^(−1/2)."""
    x, seeds = np.log(samples[0].N.values), samples[0].sizes["seed"]
    slopes = np.array([np.polyfit(x, np.log(known(runs.std("seed", skipna=False))), 1)[0] for runs in samples])
    error = (2 * (seeds - 1) * np.sum((x - x.mean()) ** 2)) ** -0.5  # ln s of Gaussian samples has variance 1/2(n − 1)
    ours = f"the spread's exponents in N are {listed(slopes, '.3f')}, each ± {error:.3f}"
    return saying(agree((slopes + 0.5) / error, None, evidence, between="they and −1/2"), ours)


def gain_and_noise(error: Any, rule: str) -> tuple[np.ndarray, np.ndarray]:
    """(g, n) of the solver's on-line flow at J = 1, which is dE/dt = −gη + nη²."""
    one, two = (flow_field(error, 1.0, rule, eta=eta)[0] for eta in (1.0, 2.0))
    return (two - 4 * one) / 2, (two - 2 * one) / 2


def best_rate(error: Any, rule: str) -> np.ndarray:
    """The η at which the solver's dE/dt is least, at J = 1."""
    gain, noise = gain_and_noise(error, rule)
    return gain / (2 * noise)


def gaussian_fields(omega: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes x, y and weights for averages over eq. 14. Each quadrant has its own, as the rules jump at the axes."""
    nodes, weights = np.polynomial.legendre.leggauss(80)
    half, weights = 4.5 * (nodes + 1), np.tile(4.5 * weights, 2)
    x, y = np.meshgrid(np.r_[-half, half], np.r_[-half, half], indexing="ij")
    return x, y, np.outer(weights, weights) * field_density(x, y, omega)


def field_density(x: Any, y: Any, omega: float) -> np.ndarray:
    """Eq. 14."""
    return np.exp(-(x**2 + y**2 - 2 * omega * x * y) / (2 * (1 - omega**2))) / (2 * np.pi * np.sqrt(1 - omega**2))
