"""Sections 4.1 to 4.3: the Fokker-Planck equation for Q and R."""

import numpy as np
import xarray as xr

from learndyn.complete_set import flow_field
from learndyn.paper.entries import claim
from learndyn.paper.findings import Finding, agree, compare, listed, mean_and_error, saying
from learndyn.paper.mc import printed
from learndyn.paper.mc.checks import gaussian_fields

_SIZES = np.array([40, 80, 160, 320])
_SETS = 12


def _binary_sets(random: np.random.Generator, alpha: float, N: int, count: int) -> np.ndarray:
    return 2.0 * random.integers(2, size=(count, round(alpha * N), N), dtype=np.int8) - 1


def _extreme_eigenvalues(random: np.random.Generator, alpha: float, N: int) -> np.ndarray:
    """The least and the largest eigenvalue of M in eq. 81, for each of several training sets."""
    inputs = _binary_sets(random, alpha, N, _SETS)
    M = inputs.swapaxes(1, 2) @ inputs / inputs.shape[1] - np.eye(N)
    return np.linalg.eigvalsh(M)[:, [0, -1]]


@claim("Eqs. 61 and 62", stated="⟨m⟩ = var(m) = Nt")
def poisson_clock() -> Finding:
    """If steps take random times, their number at time t is Nt, up to an error of order N^(−1/2) in t."""
    N, t, runs = 100, 2.0, 2000
    steps = (np.random.default_rng(0).exponential(1 / N, (runs, 4 * N)).cumsum(axis=1) < t).sum(axis=1)
    z = [(moment.mean() - N * t) / (moment.std() / np.sqrt(runs)) for moment in (steps, (steps - N * t) ** 2)]
    evidence = f"{runs} clocks with exponential waiting times, at Nt = {N * t:g}. Our simulators keep a regular clock."
    finding = agree(z, runs, evidence, between=f"they and Nt = {N * t:g}")
    return saying(finding, f"⟨m⟩ = {steps.mean():.1f} and var(m) = {steps.var():.1f}")


@claim("Eq. 81", stated="1/α ± 2/√α")
def spectrum_edges() -> Finding:
    """The inputs' correlation matrix, less its diagonal, has these extreme eigenvalues (the lower one for α > 1)."""
    random, ours, z = np.random.default_rng(0), [], []
    for alpha in (0.5, 2, 4):
        extremes = np.array([_extreme_eigenvalues(random, alpha, N) for N in _SIZES])
        for side in (0, 1) if alpha > 1 else (1,):
            # An edge's shift and its scatter both fall as N^(−2/3) (Tracy and Widom).
            scale = np.repeat(_SIZES ** (-2 / 3), _SETS)
            (_, edge), covariance = np.polyfit(scale, extremes[..., side].ravel(), 1, w=1 / scale, cov=True)
            ours.append(f"{edge:.3f} against {printed.spectrum_edges(alpha)[side]:.3f}")
            z.append((edge - printed.spectrum_edges(alpha)[side]) / np.sqrt(covariance[1, 1]))
    evidence = (
        f"Binary training sets with α = 0.5, 2 and 4 and N = {listed(_SIZES, '.0f')}, extrapolated in N^(−2/3). "
        "Exchanging examples and weights turns α into 1/α."
    )
    return saying(agree(z, _SIZES.size * _SETS - 1, evidence), "the edges are " + ", ".join(ours))


@claim("Eq. 81", stated="−1")
def spectrum_floor() -> Finding:
    """For α ≤ 1 its least eigenvalue does not depend on α."""
    random = np.random.default_rng(0)
    least = [_extreme_eigenvalues(random, alpha, 160)[:, 0].mean() for alpha in (0.25, 0.5, 1)]
    evidence = "Means over binary training sets at N = 160 and α = 0.25, 0.5 and 1; at α = 1 the gap is of order 1/N²."
    return compare(least, -1, of="the least eigenvalue", atol=1e-3, evidence=evidence)


@claim("Eq. 82; section 4.3", stated="⟨x²⟩ = ⟨y²⟩ = 1, ⟨xy⟩ = ω, ⟨γ²⟩ = 1/α²")
def field_moments() -> Finding:
    """A large training set has the second moments of the complete one. The bound γ on its first moments vanishes."""
    alpha, N, count, omega = 10, 100, 100, 0.6
    random = np.random.default_rng(0)
    inputs, (B, across) = _binary_sets(random, alpha, N, count), np.linalg.qr(random.normal(size=(N, 2)))[0].T
    x, y = inputs @ (omega * B + np.sqrt(1 - omega**2) * across), inputs @ B
    gamma = (inputs.mean(axis=1) ** 2).sum(axis=1)
    moments = np.array([(x * x).mean(1), (y * y).mean(1), (x * y).mean(1), (alpha * gamma) ** 2 / (1 + 2 / N)])
    z = (moments.mean(1) - [1, 1, omega, 1]) / (moments.std(1, ddof=1) / np.sqrt(count))
    evidence = f"{count} sets at α = {alpha}, N = {N} and ω = {omega}. The paper's O(1/N) in ⟨γ²⟩ is a factor 1 + 2/N."
    return agree(z, count, evidence, between="the sets' moments and their stated values")


def _step_moment(store: xr.DataTree, pair: str, *, complete: bool) -> tuple[xr.DataArray, xr.DataArray, np.ndarray]:
    """N² ⟨δa δb⟩ of one simulated step for the observables `pair`, its standard error, and its predicted value.

    With steps at rate N that is N·G. At Q = η = 1 the step is N·δ(Q, R) = (2fx + f², fy); the printed G lacks the f².
    """
    runs = store["simulation"].dataset
    steps = runs.N.item() * runs[["Q", "R"]].diff("time").squeeze("time")
    x, y, weights = gaussian_fields(np.cos(np.pi * runs.init_error.item()))
    forces = {"hebb": np.sign(y), "perceptron": np.sign(y) * (x * y < 0)}
    f = np.array([forces[rule] for rule in runs.rule.values])
    d = {"Q": 2 * f * x + complete * f**2, "R": f * y}
    a, b = pair[0], pair[1]
    return *mean_and_error(steps[a] * steps[b]), np.sum(weights * d[a] * d[b], axis=(1, 2))


def _diffusion(store: xr.DataTree, pairs: tuple[str, ...], remark: str, *, complete: bool = False) -> Finding:
    mean, error, stated = np.concatenate([_step_moment(store, pair, complete=complete) for pair in pairs], axis=1)
    seeds = store["simulation"].sizes["seed"]
    evidence = f"{seeds:,} single Hebbian and perceptron steps, from E = 1/4 and Q = η = 1. {remark}".strip()
    return saying(agree((mean - stated) / error, seeds, evidence), f"N·G = {listed(mean)} against {listed(stated)}")


@claim("Section 4.3", stated="N·G_RR = η² ⟨y² F²⟩")
def diffusion_of_overlap(mc_diffusion: xr.DataTree) -> Finding:
    """On-line, the diffusion term of R has the stated form."""
    return _diffusion(mc_diffusion, ("RR",), "")


@claim("Section 4.3", stated="N·G_QQ = 4η²Q ⟨x² F²⟩, N·G_QR = 2η² √Q ⟨xy F²⟩", expected="differs")
def diffusion_of_length(mc_diffusion: xr.DataTree) -> Finding:
    """On-line, the diffusion terms that involve Q have the stated form."""
    remark = (
        "The stated terms leave out the part η²F²/N of a step in Q, which is of the same order as the rest. "
        "Eq. 71 does allow for terms that vanish as N → ∞, so the conclusion G = O(1/N) stands, but not its prefactor."
    )
    return _diffusion(mc_diffusion, ("QQ", "QR"), remark)


@claim("Section 4.3", stated="G = O(1/N)")
def diffusion_order(mc_diffusion: xr.DataTree) -> Finding:
    """All on-line diffusion terms are of order 1/N."""
    remark = "G_QQ and G_QR, against the second moments of the whole step N·δ(Q, R) = (2ηfx + η²f², ηfy)."
    return _diffusion(mc_diffusion, ("QQ", "QR"), remark, complete=True)


@claim("Section 4.3", stated="G_QQ, G_QR and G_RR")
def batch_diffusion() -> Finding:
    """In batch, the diffusion terms are those of a deterministic flow on a random clock: N·G = (dQ/dt, dR/dt)²."""
    error, norm, eta = 0.25, 1.7, 0.7
    omega, sine = np.cos(np.pi * error), np.sin(np.pi * error)
    x, y, weights = gaussian_fields(omega)
    ours, stated = [], []
    for rule, F in {"hebb": 1.0, "perceptron": x * y < 0, "adatron": norm * abs(x) * (x * y < 0)}.items():
        dE, dJ = flow_field(error, norm, rule, "batch", eta=eta)
        dQ, dR = 2 * norm * dJ, omega * dJ - np.pi * norm * sine * dE
        along, towards = np.sum(weights * x * np.sign(y) * F), np.sum(weights * abs(y) * F)
        ours.append([dQ * dQ, dQ * dR, dR * dR])
        stated.append(eta**2 * np.array([4 * norm**2 * along**2, 2 * norm * along * towards, towards**2]))
    return compare(
        ours,
        stated,
        of="N·G",
        rtol=1e-7,
        evidence="The solver's flow of three rules at E = 1/4, J = 1.7, η = 0.7.",
    )
