"""The ways to reach a verdict. A value that is missing raises, so that it can never pass for `differs`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from learndyn.paper.entries import Verdict

FALSE_ALARM = 1e-3  # chance that a true statistical claim is rejected, over all of its comparisons
_SYMBOLS = {"gen_error": "E_g", "train_error": "E_t", "test_error": "the test error", "bias": "θ"}


@dataclass(frozen=True)
class Finding:
    """What we find for a claim. `evidence` says at which settings, and how."""

    ours: str
    tolerance: str
    verdict: Verdict
    evidence: str = ""


def known(values: ArrayLike) -> np.ndarray:
    """The values as a flat array. Raises if there are none, or if one is NaN."""
    flat = np.asarray(values, float).ravel()
    if not flat.size or np.isnan(flat).any():
        raise ValueError(f"{np.isnan(flat).sum()} of the {flat.size} values that it needs are missing")
    return flat


def listed(values: Any, style: str = ".3g") -> str:
    return ", ".join(f"{value:{style}}" for value in known(values))


def saying(finding: Finding, ours: str) -> Finding:
    """The finding, with a measured value before its own text."""
    return replace(finding, ours=f"{ours}: {finding.ours}")


def _aligned(*arrays: Any) -> list[np.ndarray]:
    """Flat arrays of one length. Labelled ones are matched by dimension."""
    zero = sum(np.isnan(array) * 0.0 for array in arrays)
    return [known(zero + array) for array in arrays]


def judge(holds: object, ours: str, tolerance: str, evidence: str = "", *, approximately: object = False) -> Finding:
    """A verdict from conditions. Pass their numbers through `known`: a comparison with NaN is just false."""
    verdict: Verdict = "holds" if holds else "approximate" if approximately else "differs"
    return Finding(ours, tolerance, verdict, evidence)


def compare(
    ours: ArrayLike, stated: ArrayLike, *, of: str = "the value", atol: float = 0, rtol: float = 0, rough: float = 0,
    evidence: str = "", style: str = ".6g",
) -> Finding:  # fmt: skip
    """`holds` if every value is within atol + rtol·|stated|; else `approximate` if within the fraction `rough`.

    `of` names the quantity, so that the finding can be read alone. `style` is the format of its numbers.
    """
    found, wanted = _aligned(ours, stated)
    miss, allowed = abs(found - wanted), atol + rtol * abs(wanted)
    worst = int(np.argmax(miss / np.maximum(allowed, 1e-150)))
    text = f"{of} is {found[worst]:{style}} against {wanted[worst]:{style}}"
    if found.size > 1:
        text += f" in the worst of {found.size} comparisons"
        text += f" (off by {miss[worst]:.2g})" if miss[worst] else ""
    limits = [f"{atol:g}"] * bool(atol) + [f"{rtol:g} relative"] * bool(rtol)
    tolerance = (" + ".join(limits) or "exact") + (f"; approximate within {rough:.0%}" if rough else "")
    is_near = np.all(miss <= allowed + rough * abs(wanted))
    return judge(np.all(miss <= allowed), text, tolerance, evidence, approximately=is_near)


def mean_and_error(runs: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """The mean over seeds, and its standard error."""
    return runs.mean("seed", skipna=False), runs.std("seed", ddof=1, skipna=False) / np.sqrt(runs.sizes["seed"])


def z_limit(comparisons: int, seeds: int | None) -> float:
    """The |z| that noise exceeds with chance FALSE_ALARM: Student's t, with Bonferroni's correction."""
    from scipy import special

    tail = FALSE_ALARM / (2 * comparisons)
    return float(-special.ndtri(tail) if seeds is None else -special.stdtrit(seeds - 1, tail))


def agree(z: ArrayLike, seeds: int | None, evidence: str = "", *, between: str = "the two") -> Finding:
    """`holds` if differences `z`, in standard errors from `seeds` runs (None: known errors), could be noise.

    `between` names the two things that are compared, so that the finding can be read alone.
    """
    sizes = abs(known(z))
    limit = z_limit(sizes.size, seeds)
    ours = f"{between} differ by {'at most ' * (sizes.size > 1)}{sizes.max():.1f} standard errors"
    if sizes.size > 1:
        ours += f" in {sizes.size} comparisons (rms {np.sqrt(np.mean(sizes**2)):.1f})"
    return judge(sizes.max() <= limit, ours, f"{limit:.1f} standard errors", evidence)


def summary_agrees(summary: xr.Dataset, names: Sequence[str], evidence: str, theory: str = "the theory") -> Finding:
    """Whether the simulations of a store's group `summary` agree with its theory in these variables."""
    *others, last = (_SYMBOLS.get(name, name) for name in names)
    between = f"in {' and '.join(filter(None, [', '.join(others), last]))}, the simulations and {theory}"
    return agree([summary[f"{name}_z"] for name in names], int(summary.n_seeds.min()), evidence, between=between)
