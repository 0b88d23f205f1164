"""Solver `spectral` against adaptive quadrature, and Adaline's phase diagram against the clock."""

import math

import numpy as np

from benchmarks.row import Row, best_of
from learndyn.analysis.phase.adaline import AdalinePhase
from learndyn.theory.spectral.engine import Spectral
from tests.points import compute, point
from tests.theory.spectral.plain import by_quad, by_talbot


def _adaline(**parameters):
    return point("batch", "adaline", reduction="sum", init_norm=0, **parameters)


def spectral_grid() -> Row:
    points = [
        _adaline(alpha=alpha, weight_decay=decay, temperature=temperature)
        for alpha in np.geomspace(0.1, 10, 20).tolist()
        for decay in np.geomspace(0.01, 10, 50).tolist()
        for temperature in np.linspace(0, 0.5, 10).tolist()
    ]
    times, sample = np.geomspace(0.01, 100, 50).tolist(), slice(None, None, 101)
    ours, curves = best_of(3, lambda: compute(Spectral(), points, times))
    part, plain = best_of(2, lambda: [[by_quad(p, t, 1.5e-8, breaks=False) for t in times] for p in points[sample]])
    worst = max(
        np.abs(curves[name][sample] - [[values[name] for values in curve] for curve in plain]).max()
        for name in plain[0][0]
    )
    assert worst < 1e-7
    return Row(
        "`spectral`, 10,000 points × 50 times",
        ours,
        part * len(points) / len(plain),
        "scipy.integrate.quad per value at its default tolerance, scaled up from 100 points",
        least_ratio=200,
        note=f"{1e6 * ours / curves.status.size:.2f} µs a point and time; the two differ by at most {worst:.0e}",
    )


def phase_grid() -> Row:
    points = [
        _adaline(alpha=alpha, temperature=temperature)
        for alpha in np.geomspace(0.1, 10, 50).tolist()
        for temperature in np.linspace(0, 0.5, 50).tolist()
    ]
    compute(AdalinePhase(), points[0], [math.inf], error="gen_error")
    ours, found = best_of(1, lambda: compute(AdalinePhase(), points, [math.inf], error="gen_error"))
    worst = max(np.abs(found[name][::50] - (math.pi / 2 - 1)).max() for name in ("lambda_opt", "lambda_ot"))
    assert worst < 1e-7
    assert not found.status.any()
    return Row(
        "λ_opt and λ_ot on a 50 × 50 (α, T) grid",
        ours,
        most_seconds=20,
        note=f"with early stopping; at T = 0 both are within {worst:.0e} of π/2 − 1",
    )


def power_law_grid() -> Row:
    spectrum = {"spectrum": "power_law", "modes": 10**6, "spectrum_exponent": 1.5, "teacher_exponent": 1.75}
    points = [_adaline(alpha=alpha, **spectrum) for alpha in np.geomspace(1e-5, 10, 12).tolist()]
    times = [*np.geomspace(0.01, 1e6, 25).tolist(), math.inf]
    ours, curves = best_of(1, lambda: compute(Spectral(), points, times))
    assert not curves.status.any()
    return Row(
        "`spectral`, 10⁶ modes, 12 values of α from 1e-5 to 10, 25 times and inf",
        ours,
        most_seconds=10,
        note="binning the spectrum included",
    )


def power_law_curve() -> Row:
    p = _adaline(
        alpha=0.5, weight_decay=0.01, spectrum="power_law", modes=1000, spectrum_exponent=1.5, teacher_exponent=1.75
    )
    times = np.geomspace(0.01, 1e4, 50).tolist()
    ours, curves = best_of(3, lambda: compute(Spectral(), p, times))
    part, plain = best_of(1, lambda: [by_talbot(p, t)["loss"] for t in times[::5]])
    worst = np.abs(curves["loss"][0, ::5] - plain).max()
    assert worst < 1e-8
    return Row(
        "`spectral`, 1,000 modes, 50 times",
        ours,
        5 * part,
        "Talbot's inversion over every mode at each time, scaled up from 10 times",
        least_ratio=10,
        note=f"the losses differ by at most {worst:.0e}",
    )


ROWS = [spectral_grid, phase_grid, power_law_grid, power_law_curve]
