"""The phase boundaries of convex rules, a point at a time."""

import itertools
import statistics

from benchmarks.row import Row, best_of
from tests.analysis.phase.convex.cases import flow, huber, phase

_RULES = ("logistic", "adatron")


def _seconds(points, variable, **request):
    phase(points[0], find="lambda_opt")  # compiles
    timed = [best_of(1, lambda p=p: phase(p, **request)) for p in points]
    assert all(variable in found for _, found in timed)
    names = [f"{p.rule.name}, α = {p.alpha:g}, ε = {p.label_noise:g}, T = {p.temperature:g}" for p in points]
    return {name: seconds for name, (seconds, _) in zip(names, timed, strict=True)}


def _slowest(work, seconds, most_seconds):
    worst = max(seconds, key=seconds.get)
    return Row(work, seconds[worst], most_seconds=most_seconds, note=f"the slowest of {len(seconds)} points: {worst}")


def optimum() -> Row:
    grid = itertools.product((*_RULES, huber), (0.8, 2, 5), (0, 0.1, 0.5))
    points = [flow(rule, alpha, temperature=temperature) for rule, alpha, temperature in grid]
    phase(points[-1], find="lambda_opt")
    phase(points[len(points) // 2], find="lambda_opt")
    return _slowest("λ_opt of a convex rule", _seconds(points, "lambda_opt", find="lambda_opt"), 1)


def typical_onset() -> Row:
    seconds = _seconds([flow(*point) for point in itertools.product(_RULES, (0.8, 2, 5))], "lambda_ot")
    note = f"the median of {len(seconds)} points without label noise, which is the harder case; λ_opt included"
    return Row("λ_ot at T = 0, typically", statistics.median(seconds.values()), most_seconds=10, note=note)


def hard_onset() -> Row:
    points = [flow("logistic", 20), flow("adatron", 10), flow(huber, 0.8), flow(huber, 3, 0.1, labels="linear")]
    return _slowest("λ_ot at T = 0, at worst", _seconds(points, "lambda_ot"), 30)


def onset_with_heat() -> Row:
    points = [flow(rule, 2, noise, temperature=0.1) for rule in _RULES for noise in (0, 0.1)]
    return _slowest("The bound on λ_ot and its estimate, T > 0", _seconds(points, "lambda_ot_lower_bound"), 60)


ROWS = [optimum, typical_onset, hard_onset, onset_with_heat]
