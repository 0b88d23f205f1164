"""Aspect 2 of the paper: the training error, and overtraining of the test error."""

import numpy as np
import xarray as xr

from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, compare, judge, known, listed

_GRID = "α from 0.5 to 10 and Δ from 0.1 to 2"


def _training_optimum(store: xr.DataTree) -> xr.DataArray:
    return store["phase"].dataset.lambda_opt.sel(error="train_error", input_noise=0)


def _noisy(store: xr.DataTree, labels: str) -> xr.Dataset:
    return store["phase"].dataset.sel(error="test_error", labels=labels, input_noise=slice(0.1, None))


@claim("Aspect 2", stated="λ = 0")
def training_optimum_few_examples(wlt_input_noise: xr.DataTree) -> Finding:
    """For α < 1 the steady-state training error is least without weight decay."""
    found = _training_optimum(wlt_input_noise).sel(alpha=slice(1))
    return compare(
        found,
        0,
        of="the best λ",
        atol=1e-8,
        evidence="α = 0.5 and 0.9 at T = 0, with a teacher and with random labels.",
    )


@claim("Aspect 2", stated="a small λ > 0", expected="approximate")
def training_optimum_many_examples(wlt_input_noise: xr.DataTree) -> Finding:
    """For α > 1 the steady-state training error is least at a small weight decay above 0."""
    found = _training_optimum(wlt_input_noise).sel(alpha=slice(1, None))
    teacher, random = (known(found.sel(labels=labels)) for labels in ("sign", "random"))
    with_teacher, without = (np.all((decay > 1e-8) & (decay < np.pi / 2 - 1)) for decay in (teacher, random))
    return judge(
        with_teacher and without,
        f"the best λ is {teacher.min():.3f} to {teacher.max():.3f} with a teacher, "
        f"and at most {random.max():g} with random labels",
        "between 0 and π/2 − 1",
        "α = 1.5, 3 and 10 at T = 0. It needs a teacher: with random labels the paper's own λ_opt = αΔ² gives 0.",
        approximately=with_teacher,
    )


@claim("Aspect 2", stated="λ_opt = αΔ²")
def test_optimum_random(wlt_input_noise: xr.DataTree) -> Finding:
    """With random labels at T = 0, the weight decay with the least test error is α times the noise's variance."""
    phase = _noisy(wlt_input_noise, "random")
    return compare(phase.lambda_opt, phase.alpha * phase.input_noise**2, of="λ_opt", rtol=1e-6, evidence=f"{_GRID}.")


@claim("Aspect 2", stated="λ_opt ∝ Δ², approximately", expected="approximate")
def test_optimum_teacher(wlt_fig02_inset: xr.DataTree) -> Finding:
    """With a teacher at T = 0, the weight decay with the least test error grows about as the noise's variance."""
    optimum = wlt_fig02_inset["phase"].dataset.lambda_opt.sel(temperature=0)
    slope = optimum / optimum.input_noise**2
    return compare(
        slope.sel(input_noise=slice(0.5, None)),
        slope.sel(input_noise=1),
        of="λ_opt/Δ²",
        rtol=1e-3,
        rough=0.15,
        evidence="λ_opt/Δ² for Δ from 0.5 to 1 against its value at Δ = 1, at α = 3. With weak noise it fails: λ_opt "
        f"tends to the training error's {optimum.sel(input_noise=0):.3f}, and λ_opt/Δ² is "
        f"{slope.sel(input_noise=0.1):.1f} at Δ = 0.1.",
    )


@claim("Aspect 2", stated="λ_ot = λ_opt")
def test_onset_random(wlt_input_noise: xr.DataTree) -> Finding:
    """With random labels at T = 0, overtraining of the test error sets in at the best weight decay."""
    phase = _noisy(wlt_input_noise, "random")
    return compare(phase.lambda_ot, phase.lambda_opt, of="λ_ot", rtol=1e-6, evidence=f"{_GRID}.")


@claim("Aspect 2", stated="λ_ot ≈ λ_opt", expected="approximate")
def test_onset_teacher(wlt_input_noise: xr.DataTree) -> Finding:
    """With a teacher at T = 0, overtraining of the test error sets in near the best weight decay."""
    phase = _noisy(wlt_input_noise, "sign")
    ratio = phase.lambda_ot / phase.lambda_opt
    return compare(
        ratio.sel(input_noise=slice(0.5, None)),
        1,
        of="λ_ot/λ_opt",
        rtol=1e-6,
        rough=0.02,
        evidence="λ_ot/λ_opt for α from 0.5 to 10 and Δ from 0.5 to 2. "
        f"With weaker noise it falls, to {known(ratio.sel(input_noise=0.1)).min():.2f} at Δ = 0.1.",
    )


@claim("Aspect 2", stated="increasingly distinct")
def test_boundaries_part(wlt_fig02_inset: xr.DataTree) -> Finding:
    """The two boundaries of the test error move apart as the temperature rises."""
    phase = wlt_fig02_inset["phase"].dataset.sel(input_noise=slice(0.5, None))
    ratio = phase.lambda_ot / phase.lambda_opt
    return judge(
        known(ratio.diff("temperature")).min() > 0,
        f"λ_ot/λ_opt = {listed(ratio.sel(input_noise=1), '.2f')} at Δ = 1",
        "rising with T",
        "T = 0, 0.03, 0.1 and 0.3 at α = 3, for each Δ from 0.5 to 1.",
    )


@claim("Aspect 2; inset of Fig. 2", stated="λ_opt < λ_ot")
def test_optimum_overtrains(wlt_fig02_inset: xr.DataTree) -> Finding:
    """At α = 3 and T = 0.3, wherever the test error overtrains, its best weight decay is among those that do."""
    phase = wlt_fig02_inset["phase"].dataset.sel(temperature=0.3)
    present = (known(phase.lambda_ot) > 0) | (known(phase.lambda_opt) > 0)
    gaps = known((phase.lambda_ot - phase.lambda_opt)[present])
    return judge(
        gaps.min() > 1e-6,
        f"λ_ot − λ_opt from {gaps.min():.3f} to {gaps.max():.3f}",
        "above 1e-06",
        f"Δ from {phase.input_noise[present].min():g} to 1. With weaker noise both boundaries are 0.",
    )
