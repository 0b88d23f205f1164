"""Steady states with spectra, clusters and data."""

import numpy as np
import pytest
from scipy.special import expit

import learndyn
from learndyn.engine.curves import Status
from learndyn.model.inputs import mixture_of, spectrum_of
from learndyn.theory.dmft import convergence, site
from learndyn.theory.dmft.examples import Examples
from learndyn.theory.dmft.weight_sums import Modes
from tests.analysis.phase.convex.cases import huber
from tests.structured import CLUSTERS, POWER_LAW, data, digits, table
from tests.theory.dmft.compare import INF, assert_small, batch, scores, simulated, solve
from tests.theory.dmft.test_recovery import absolute

NAMES = ("Q", "R", "bias", "gen_error", "train_error")
UNEVEN = table([6, 1, 0.15, 0], [1, 2, 3, 0])


def values(point, *outputs):
    curves = solve(point, [INF], *outputs)
    assert curves.status.item() == Status.OK, curves.reasons
    return {name: array[0, 0] for name, array in curves.values.items() if array.ndim > 1}


def training_set(point, N, rng):
    """Inputs and labels in the original coordinates, the variances, and the teacher in the whitened ones."""
    s, w = (np.repeat(a, N // len(a)) for a in spectrum_of(point))
    B, p = np.sqrt(w / w.sum()), round(point.alpha * N)
    white = rng.standard_normal((p, N))
    z = white @ B
    if point.is_mixture:
        centres, labels, shares, width = mixture_of(point)
        chosen = rng.choice(len(shares), p, p=shares)
        white, S = white + np.outer(centres[chosen] + (width - 1) * z, B), labels[chosen]
    else:
        S = np.sign(z + point.teacher_bias + point.teacher_noise * rng.standard_normal(p))
    return white * np.sqrt(s), S * np.where(rng.random(p) < point.label_noise, -1, 1), s, B


def logistic_minimum(point, N, rng):
    """Q, R, the bias and the training error, by Newton's method on Σ ln(1 + exp(−Sx))/N + λ|J|²/2."""
    X, S, s, B = training_set(point, N, rng)
    X, decay = np.c_[X, np.full(len(X), point.bias_rate)], np.r_[np.full(N, point.weight_decay), 0]
    J = np.zeros(N + 1)
    for _ in range(9):
        f = expit(-S * (X @ J))
        J += np.linalg.solve(X.T * (f * (1 - f)) @ X / N + np.diag(decay + 1e-12), (S * f) @ X / N - decay * J)
    u = np.sqrt(s) * J[:N]
    return u @ u, point.teacher_length * u @ B, J[N], np.mean(S * (X @ J) < 0)


def test_published_values_on_a_power_law():
    """The first two are from IdePHICS/GCMProject (Loureiro et al. 2021), whose tolerance for logistic was 1e-4.

    The others are the residues of Adaline's Laplace transforms.
    """
    logistic = values(batch("logistic", alpha=2, weight_decay=0.1, **POWER_LAW))
    assert logistic["gen_error"] == pytest.approx(0.11521, abs=2e-5)
    ridge = {"alpha": 0.5, "weight_decay": 0.01} | POWER_LAW
    assert values(batch("adaline", labels="linear", **ridge))["loss"] == pytest.approx(0.06026735285, abs=1e-11)
    warm = values(batch("adaline", temperature=0.002, label_noise=0.1, **ridge), "train_loss")
    found = [warm[name] for name in ("gen_error", "Q", "R", "train_loss")]
    np.testing.assert_allclose(found, [0.32672, 1.05115, 0.53096, 0.00174], atol=6e-6)


@pytest.mark.parametrize("settings", [{"weight_decay": 0.1, "temperature": 0.05}, {"alpha": 8, "bias_rate": 1.0}])
def test_a_flat_table_is_white_noise(settings):
    settings = {"alpha": 2, "label_noise": 0.2, "teacher_bias": 0.3} | settings
    white, flat = (values(batch("logistic", **settings | more)) for more in ({}, table([2, 2, 2], [1, 0, 3])))
    np.testing.assert_allclose([flat[name] for name in NAMES], [white[name] for name in NAMES], 1e-9)


def test_the_nodes_give_the_sums_over_all_modes():
    point = batch("logistic", **POWER_LAW | {"modes": 5000, "spectrum_exponent": 1.5})
    (s, w), decay, gamma = spectrum_of(point), 0.03, 0.4
    a = s / (decay + gamma * s)
    plain = a.mean(), w @ a, decay * w @ (a / s), np.mean(a * a) / a.mean() ** 2, w @ a**2 / (w @ a) ** 2 - 1
    np.testing.assert_allclose(Modes(point).sums(a[0], decay), plain, 1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    "inputs",
    [
        lambda: UNEVEN | {"teacher_bias": 0.5, "teacher_noise": 0.3, "bias_rate": 1.0},
        lambda: UNEVEN | CLUSTERS,
        lambda: UNEVEN | {"weight_decay": 0.0, "alpha": 6, "label_noise": 0.25},
        lambda: data(*digits()) | {"label_noise": 0.1, "bias_rate": 1.0},
    ],
    ids=["teacher", "clusters", "no decay", "data"],
)
def test_logistic_against_the_minimum_of_a_finite_cost(inputs):
    point, rng = batch("logistic", **{"alpha": 2, "weight_decay": 0.3} | inputs()), np.random.default_rng(0)
    found = np.array([logistic_minimum(point, 244, rng) for _ in range(12)])
    names, errors = ("Q", "R", "bias", "train_error"), found.std(axis=0, ddof=1) / np.sqrt(len(found))
    means, errors = (dict(zip(names, a[:, None], strict=True)) for a in (found.mean(axis=0), errors))
    assert_small(scores(solve(point, [INF]), means, errors))


def test_modes_without_variance_do_not_count_towards_separability():
    """Random labels are separable up to two examples for each weight that has an input (Cover 1965)."""
    half = {"labels": "random"} | table([1, 0.01, 0, 0], [1, 1, 0, 0])
    curves = solve([batch("logistic", alpha=alpha, **half) for alpha in (0.9, 1.1)], [INF])
    assert curves.status[:, 0].tolist() == [Status.DIVERGED, Status.OK]
    assert curves["Q"][1, 0] == pytest.approx(values(batch("logistic", alpha=2.2, labels="random"))["Q"], 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("is_real", [False, True])
def test_merged_rows_stand_for_all_of_them(is_real, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_t(5, (3000, 6)) * np.arange(1, 7)
    y = X[:, 0] + np.abs(X[:, 1]) / 2 + rng.standard_normal(len(X))
    point = batch(huber if is_real else "logistic", alpha=3, weight_decay=0.2, bias_rate=1.0)
    point = point._replace(**data(X, y if is_real else np.sign(y)))
    merged = solve(point, [INF])
    monkeypatch.setattr(site, "data_examples", lambda *_: Examples(*mixture_of(point)[:3]))
    monkeypatch.setattr(site, "axes", lambda _: 3)  # for fewer nodes in w
    plain = values(point)
    assert_small(scores(merged, *({name: plain[name + end][None] for name in NAMES} for end in ("", "_uncertainty"))))
    assert merged["Q_uncertainty"].item() < 1e-3 * plain["Q"]


def test_the_fields_of_clusters_hold_the_training_error():
    point = batch("logistic", alpha=2, weight_decay=0.3, **UNEVEN | CLUSTERS | {"separation": 1.0, "label_noise": 0.0})
    curves = solve([point, point._replace(class_fraction=1.0, bias_rate=0.0)], [INF], "fields")
    edges = curves.request.field_edges
    chances, middles = curves["field_density"][:, 0] * np.diff(edges)[0] ** 2, (edges[1:] + edges[:-1]) / 2
    assert chances[1, middles < 0].sum() == pytest.approx(curves["train_error"][1, 0], abs=1e-3)
    np.testing.assert_allclose(chances.sum(axis=1) @ middles, [0.3 - 0.7, 1], atol=0.02)


@pytest.mark.slow
def test_heat_against_a_simulation():
    point = batch("logistic", alpha=2, weight_decay=1.0, temperature=0.3, **UNEVEN | CLUSTERS)
    assert_small(scores(solve(point, [INF]), *simulated(point._replace(step=0.02), [15], 240, 12, NAMES)))


@pytest.mark.slow
def test_recovery_ends_where_the_error_of_the_cavity_equations_vanishes():
    """The two are separate calculations. Above the threshold, the error rises linearly."""
    point = batch(learndyn.rule(absolute), alpha=2, labels="linear", label_noise=0.1, **UNEVEN)
    decays = np.array([0.0866, 0.0872, 0.0879])
    recovered, *errors = (values(point._replace(weight_decay=decay))["gen_error"] for decay in decays)
    assert recovered == 0 and decays[0] < np.polyfit(errors, decays[1:], 1)[1] < 1.005 * decays[0]


@pytest.mark.parametrize("inputs", [UNEVEN, UNEVEN | CLUSTERS | {"separation": 4.0, "bias_rate": 0.0}])
def test_the_greatest_curvature_is_that_of_a_finite_set(inputs):
    point, rng = batch("adaline", alpha=1.5, **inputs), np.random.default_rng(0)
    sets = (training_set(point, 400, rng)[0] for _ in range(4))
    found = np.mean([np.linalg.eigvalsh(X.T @ X / 400)[-1] for X in sets])
    assert convergence.greatest_curvature(point) == pytest.approx(found, rel=0.05)
