"""The cavity theory itself, eqs. 5 to 9."""

import numpy as np
import xarray as xr

from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, agree, compare, summary_agrees

_OBSERVABLES = ("Q", "R", "gen_error", "train_error")
_SETTING = "α = 2, λ = 0.3, T = 0.1, t = 0.5 to 2"


def _cavity_against_closed_form(store: xr.DataTree, rule: str, evidence: str) -> Finding:
    cavity, closed = (store["theory"].dataset.sel(case=f"{rule}_{way}") for way in ("cavity", "closed"))
    z = [(cavity[name] - closed[name]) / cavity[f"{name}_uncertainty"] for name in _OBSERVABLES]
    return agree(z, None, evidence, between="the sampled cavity equations and the closed form")


@claim("Abstract; eqs. 5 to 9", stated="exact for large N")
def cavity_any_cost(wlt_cost_functions: xr.DataTree) -> Finding:
    """The cavity equations describe gradient descent on any cost function of the activation."""
    summary = wlt_cost_functions["summary"].dataset
    return summary_agrees(
        summary,
        (*_OBSERVABLES, "test_error"),
        "Q, R and the three errors against simulation, for the logistic and back-propagation costs at α = 2, "
        "λ = 0.3, T = 0.05 and Δ = 0.5.",
    )


@claim("After eq. 9", stated="identical results")
def cavity_hebb(wlt_cavity: xr.DataTree) -> Finding:
    """For the Hebb rule the cavity equations give the known solution of restricted Hebbian learning."""
    evidence = f"Q, R, E_g and E_t from the sampling solver against the closed form, at {_SETTING}."
    return _cavity_against_closed_form(wlt_cavity, "hebb", evidence)


@claim("After eq. 9", stated="solvable by Laplace transform")
def cavity_adaline(wlt_cavity: xr.DataTree) -> Finding:
    """For Adaline the cavity equations reduce to a superposition of relaxation modes."""
    evidence = f"Q, R, E_g and E_t from the sampling solver against the integrals over the spectrum, at {_SETTING}."
    return _cavity_against_closed_form(wlt_cavity, "adaline", evidence)


@claim("After eq. 9", stated="G(t, s) = G(t − s)")
def green_function_stationary(wlt_cavity: xr.DataTree) -> Finding:
    """Adaline's Green's function depends on the difference of its two times alone."""
    cavity = wlt_cavity["theory"].dataset.sel(case="adaline_cavity")
    later = np.tril_indices(cavity.sizes["time"] - 1, -1)
    G, error = cavity.response.values, cavity.response_uncertainty.values
    return agree(
        (G[1:, 1:] - G[:-1, :-1])[later] / np.hypot(error[1:, 1:], error[:-1, :-1])[later],
        None,
        f"From the general solver, which does not assume it, at {_SETTING}.",
        between="G(t + 0.5, s + 0.5) and G(t, s)",
    )


@claim("After eq. 9", stated="ε_test = ε_t at Δ = 0")
def test_error_without_noise(wlt_input_noise: xr.DataTree) -> Finding:
    """Without input noise the test error is the training error."""
    best = wlt_input_noise["phase"].dataset.error_opt.sel(input_noise=0)
    evidence = "The least steady-state errors at five values of α, with and without a teacher."
    return compare(
        best.sel(error="test_error"), best.sel(error="train_error"), of="the test error", atol=1e-12, evidence=evidence
    )
