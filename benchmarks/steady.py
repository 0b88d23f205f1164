"""Steady states and λ_opt with spectra, clusters and data, from the static cavity equations."""

from benchmarks.row import Row, best_of
from tests.analysis.phase.convex.cases import flow, phase
from tests.structured import CLUSTERS, POWER_LAW, data, digits
from tests.theory.dmft.compare import INF, batch, solve


def on_a_spectrum() -> Row:
    point = batch("logistic", alpha=2, weight_decay=0.1, **POWER_LAW)
    seconds, curves = best_of(3, lambda: solve(point, [INF]))
    note = f"gen_error = {curves['gen_error'].item():.6f}"
    return Row("Logistic steady state, 50 modes, α = 2", seconds, most_seconds=0.5, note=note)


def optimum() -> Row:
    points = {
        "50 modes": flow("logistic", 2, 0.1, **POWER_LAW),
        "10⁵ modes": flow("logistic", 2, 0.1, **POWER_LAW | {"modes": 10**5, "spectrum_exponent": 1.5}),
        "clusters": flow("logistic", 2, **CLUSTERS),
        "digits": flow("logistic", 3, bias_rate=1.0, **data(*digits())),
    }
    seconds = {name: best_of(2, lambda p=p: phase(p, find="lambda_opt"))[0] for name, p in points.items()}
    note = f"the slowest of {len(seconds)} points: {max(seconds, key=seconds.get)}"
    return Row("λ_opt of logistic with spectra, clusters and data", max(seconds.values()), most_seconds=3, note=note)


ROWS = [on_a_spectrum, optimum]
