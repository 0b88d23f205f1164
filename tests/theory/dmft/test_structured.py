"""dmft at finite times with spectra, clusters, data and momentum."""

import numpy as np
import pytest

from learndyn.engine.curves import Request, Status
from learndyn.model.force import Force
from learndyn.model.inputs import spectrum_of
from learndyn.planning.engines import choose
from learndyn.simulation.batch.eigenmodes import Eigenmodes
from learndyn.theory.binning import Nodes
from learndyn.theory.dmft import nodes, pilot_run, run, spectrum_process
from learndyn.theory.dmft.draws import Draws
from learndyn.theory.dmft.spectrum_process import new_process
from learndyn.theory.spectral.engine import Spectral
from tests.marks import slow
from tests.points import compute
from tests.structured import CLUSTERS, POWER_LAW, data, digits, table
from tests.theory.dmft.committees import committee
from tests.theory.dmft.compare import assert_agree, assert_small, batch, online, scores, simulated, solve

SETTING = {"alpha": 2.0, "weight_decay": 0.1, **POWER_LAW}
FEW_MODES = table([6, 1, 0.3, 0.05, 0], [1, 2, 1, 0.5, 0])
NAMES = ("gen_error", "train_error", "Q", "R", "bias")


# NAMES with their standard errors, from a separate program for the same equations, with 2^13 or 2^14 samples.
# Simulations at N = 800 agreed with them.
REFERENCES = [
    pytest.param(
        batch("logistic", step=0.1, **SETTING), 5,
        [(0.12398, 1e-5), (0.0287, 3e-4), (8.177, 1e-3), (2.6454, 1e-4)], id="batch",
    ),
    slow(
        batch("logistic", step=0.1, batch_fraction=0.2, temperature=0.05, label_noise=0.1, **SETTING), 5,
        [(0.1813, 2e-4), (0.1184, 7e-4), (4.305, 7e-3), (1.747, 2e-3)], id="mini-batch",
    ),
    slow(
        online("perceptron", alpha=2.0, tolerance=3e-3, **POWER_LAW), 3,
        [(0.1997, 8e-4), (0.1133, 12e-4), (1.69, 0.02), (1.053, 7e-3)], id="on-line perceptron",
    ),
    pytest.param(
        batch("logistic", step=0.1, **SETTING, **CLUSTERS), 5,
        [(0.14220, 2e-5), (0.0830, 4e-4), (2.978, 2e-3), (1.7302, 6e-4), (-0.3955, 4e-4)], id="clusters",
    ),
    pytest.param(
        batch("logistic", step=0.4, momentum_time=1.6, **SETTING), 6,
        [(0.12395, 2e-5), (0.0297, 4e-4), (13.157, 7e-3), (3.3557, 8e-4)], id="heavy ball",
    ),
    pytest.param(
        batch("logistic", step=0.4, momentum=0.8, momentum_kind="nesterov", **SETTING), 6,
        [(0.12315, 2e-5), (0.0283, 4e-4), (11.227, 4e-3), (3.1030, 6e-4)], id="nesterov",
    ),
    slow(
        online("logistic", momentum_time=1.0, **SETTING), 3,
        [(0.1774, 8e-4), (0.124, 2e-3), (6.48, 0.06), (2.160, 8e-3)], id="on-line momentum",
    ),
]  # fmt: skip


@pytest.mark.parametrize(("one", "time", "known"), REFERENCES)
def test_reference_values(one, time, known):
    values, errors = (dict(zip(NAMES, np.array(part)[:, None], strict=False)) for part in zip(*known, strict=True))
    assert_small(scores(solve(one, [time]), values, errors))


@pytest.mark.parametrize(
    "one",
    [
        batch("logistic", alpha=2.0, step=0.25, batch_fraction=0.5, temperature=0.1, init_error=0.3, bias_rate=1.0),
        online("logistic", alpha=1.0, weight_decay=0.1, tolerance=0.01),
    ],
    ids=["steps", "on-line"],
)
def test_a_flat_table_gives_the_numbers_of_white_inputs(one):
    white, tabled = (solve(p, [0.5, 1], "two_time") for p in (one, one._replace(**table([3, 3, 3], [1, 0, 2]))))
    for name in (*NAMES, "correlation", "response", "Q_uncertainty"):
        assert tabled[name] == pytest.approx(white[name], abs=1e-6)


def _final(one, size, steps, h, replica=0):
    process = new_process(one, Force(one), Draws(one, replica, size), steps)
    for k in range(steps):
        process.advance((k + 1) * h)
    return process


def test_each_node_takes_its_own_correction_for_sampling_noise():
    """A separate program gives Q = 1.84 in the limit. With 2048 samples, one ρ for all nodes would give 2.04."""
    one = online("perceptron", alpha=2.0, **POWER_LAW)
    Q = np.array([_final(one, 2048, 30, 0.1, replica).norm ** 2 for replica in range(24)])
    assert abs(Q.mean() - 1.84) < 3 * Q.std(ddof=1) / len(Q) ** 0.5 < 0.15


def test_samples_are_added_until_every_load_is_below_1(monkeypatch):
    seen = []
    monkeypatch.setattr(run, "new_process", lambda *given: seen.append(new_process(*given)) or seen[-1])
    solve(batch("logistic", alpha=4.0, step=0.002, **POWER_LAW | {"modes": 400}), [0.02])
    assert seen[0].load.max() > 1
    assert max(process.load.max() for process in seen[-16::2]) < 1  # every other run has a quarter of the samples


@pytest.mark.parametrize("momentum", [0.0, 0.9])
def test_the_nodes_give_what_all_the_modes_give(monkeypatch, momentum):
    one = batch("adaline", alpha=2.0, reduction="mean", step=0.1 + 2 * momentum, momentum=momentum, **POWER_LAW)
    (s, w), bins = spectrum_of(one), nodes.binning(one)
    ours = _final(one, 4096, 20, one.step)
    every = nodes.Binning(Nodes(s, w), Nodes(s, s / len(s)), 0.0)
    monkeypatch.setattr(spectrum_process, "binning", lambda _: every)
    plain = _final(one, 4096, 20, one.step)
    assert len(bins.shares) < len(s) / 2
    assert (ours.R, ours.norm) == pytest.approx((plain.R, plain.norm), rel=bins.error)


@pytest.mark.slow
def test_damped_steps_reach_late_times_of_a_stiff_flow():
    """The value is exact, by a Laplace transform. Plain steps would number 10,000."""
    steep = {"spectrum": "power_law", "modes": 1000, "spectrum_exponent": 1.5, "teacher_exponent": 1.75}
    ours = solve(batch("adaline", alpha=0.5, weight_decay=0.01, init_norm=0.0, tolerance=5e-3, **steep), [100])
    assert abs(ours["gen_error"][0, 0] - 0.1806) < 2 * ours["gen_error_uncertainty"][0, 0] < 0.01


def test_damped_steps_agree_with_plain_ones(monkeypatch):
    one = batch(
        "logistic", alpha=1.0, weight_decay=0.3, bias_rate=1.0, teacher_bias=0.5, **table([30, 1, 1, 1, 1], [1] * 5)
    )
    plain = solve(one, [1, 2], "two_time")
    monkeypatch.setattr(pilot_run, "_STIFF", 0)
    damped, names = solve(one, [1, 2], "two_time"), (*NAMES, "response")
    assert (damped["Q"] != plain["Q"]).all()
    assert_agree(damped, plain, names)


def test_the_uncertainty_covers_a_memory_much_shorter_than_the_steps():
    """Heat alone moves free weights by Q = 2T[t − 2τ(1 − e^(−t/τ)) + τ(1 − e^(−2t/τ))/2]."""
    tau, t = 0.005, np.array([2.0])
    ours = solve(batch("hebb", alpha=1.0, eta=0.0, temperature=0.5, momentum_time=tau, tolerance=0.1), t)
    exact = 1 + t + 2 * tau * np.expm1(-t / tau) - tau * np.expm1(-2 * t / tau) / 2
    assert abs(ours["Q"][0] - exact) < 2 * ours["Q_uncertainty"][0] < 0.1


BIASED = {"teacher_bias": 0.5, "bias_rate": 0.7, "init_error": 0.4}
NESTEROV = {"step": 0.4, "momentum": 0.7, "momentum_kind": "nesterov"}
CURVES = [
    pytest.param(
        batch("logistic", alpha=2.0, batch_fraction=0.3, temperature=0.05, weight_decay=0.2, averaging_time=1.2,
              input_noise=0.4, **NESTEROV, **BIASED, **FEW_MODES),
        id="Nesterov's mini-batches, averaged",
    ),
    pytest.param(
        batch("logistic", alpha=1.5, constraint="normalize", temperature=0.05, **NESTEROV, **CLUSTERS, **FEW_MODES),
        id="Nesterov's steps on clusters, normalized",
    ),
    pytest.param(
        batch("logistic", alpha=2.0, constraint="decay", temperature=0.05, **NESTEROV | {"step": 0.2}, **FEW_MODES),
        id="Nesterov's steps held by decay",
    ),
    slow(batch("logistic", alpha=2.0, momentum_time=0.7, weight_decay=0.3, **CLUSTERS, **FEW_MODES), id="flow"),
    slow(
        batch("logistic", alpha=1.0, momentum_time=0.5, temperature=0.1, constraint="decay", **FEW_MODES),
        id="hot flow on the sphere",
    ),
    slow(
        online("logistic", alpha=1.0, momentum_time=0.5, temperature=0.05, **CLUSTERS, **FEW_MODES),
        id="on-line clusters",
    ),
    slow(
        online("adaline", alpha=2.0, eta=0.3, labels="linear", schedule="inverse_time", **BIASED, **FEW_MODES),
        id="on-line schedule",
    ),
    slow(online("logistic", alpha=1.0, momentum_time=0.5, constraint="normalize"), id="on-line normalized"),
]  # fmt: skip


@pytest.mark.parametrize("one", CURVES)
def test_learning_curves_against_simulation(one):
    times = [0.8, 2.4]
    ours = solve(one._replace(tolerance=0.02 if one.rule.name == "adaline" else 3e-3), times)
    assert_small(scores(ours, *simulated(one, times, N=400, seeds=16)))


@pytest.mark.parametrize(
    "setting",
    [
        {"step": 0.1, **FEW_MODES},
        {**NESTEROV, **FEW_MODES},
        slow({"momentum_time": 0.5, **CLUSTERS, **FEW_MODES}, id="flow"),
    ],
)
def test_correlation_and_response_against_eigenmodes(setting):
    one, times = batch("adaline", alpha=2.0, eta=0.3, weight_decay=0.2, **setting), [0, 0.8, 2]
    runs = [
        compute(Eigenmodes(), one._replace(N=300, seed=k), times, outputs=frozenset({"two_time"})) for k in range(12)
    ]
    stacks = {name: np.array([run[name][0] for run in runs]) for name in ("correlation", "response")}
    errors = {name: np.hypot(stack.std(axis=0, ddof=1) / 12**0.5, 1 / 300) for name, stack in stacks.items()}  # O(1/N)
    assert_small(scores(solve(one, times, "two_time"), {name: a.mean(axis=0) for name, a in stacks.items()}, errors))


@pytest.mark.parametrize(("rule", "reach", "known"), [slow("adaline", 5, 0.112, id="adaline"), ("logistic", 20, 0.113)])
def test_the_gaussian_model_of_digits(rule, reach, known):
    """The test errors are those of a separate program, to its three digits."""
    one = batch(rule, alpha=3.0, reduction="mean", weight_decay=0.01, init_norm=0.0, bias_rate=1.0, **data(*digits()))
    one = one._replace(step=reach / spectrum_of(one).variances.max(), momentum=0.8)
    assert solve(one, [100 * one.step])["gen_error"][0, 0] == pytest.approx(known, abs=1e-3)


def test_a_top_variance_among_very_many_modes_is_unsupported():
    ours = solve(batch("logistic", alpha=2.0, **POWER_LAW | {"modes": 10**5}), [1])
    assert (ours.status == Status.UNSUPPORTED).all()
    assert pilot_run.TOO_UNEVEN in ours.reasons


@pytest.mark.parametrize("setting", [POWER_LAW, {"labels": "clusters"}, {"momentum_time": 1.0}])
def test_committee_dmft_refuses_spectra_clusters_and_momentum(setting):
    one = committee("online", alpha=2.0, solver="committee_dmft", teacher_hidden=1)
    assert not isinstance(choose("theory", one, Request((1.0,))), str)
    assert isinstance(
        choose("theory", committee("online", alpha=2.0, teacher_hidden=1, **setting), Request((1.0,))), str
    )


@pytest.mark.parametrize("inputs", [{}, FEW_MODES], ids=["white", "spectrum"])
def test_noisy_momentum_stays_right_over_many_steps(inputs):
    """The directions of the weights are then nearly dependent, and lose their orthogonality unless it is watched."""
    one = batch(
        "adaline", alpha=2.0, reduction="mean", weight_decay=0.1, temperature=0.1, step=0.5, momentum=0.9, **inputs
    )
    process = _final(one, 8192, 100, one.step)
    assert process.norm**2 == pytest.approx(compute(Spectral(), one, [50])["Q"].item(), rel=0.01)
